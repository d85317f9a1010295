"""Ctrl-C ends a call, even where a library drops it."""

import signal
from contextlib import suppress

import pytest

from cliquescope.core.runtime.limits import check_time, interruptible


@pytest.fixture(autouse=True)
def usual_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_a_dropped_ctrl_c_ends_its_call_and_no_later_one():
    with interruptible():
        with interruptible(), suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            check_time()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with interruptible():
        check_time()


def test_a_programs_own_handler_stays():
    seen = []
    signal.signal(signal.SIGINT, lambda number, _: seen.append(number))
    with interruptible():
        signal.raise_signal(signal.SIGINT)
        check_time()
    assert seen == [signal.SIGINT]

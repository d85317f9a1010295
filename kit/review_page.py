"""Runs `cliquescope review` as a user does, in a process of its own."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def serving(db, *flags, environment=None):
    """Give the address that the command prints, and end it with Ctrl-C."""
    command = [sys.executable, "-m", "cliquescope", "review", db, "--no-browser", *flags]
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | (environment or {}),
        # A shell's background job would otherwise pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            yield address
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0

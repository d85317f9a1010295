"""Digests are stored, so they have to equal this plain statement of the format for ever."""

import datetime as dt
import struct
import subprocess
import sys

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from cliquescope.core.values.columns import column_of
from cliquescope.core.values.digests import digests_of

MASK = 2**64 - 1


def split_mix(salt, bits):
    bits = (salt * 0x9E3779B97F4A7C15 + bits) & MASK
    bits = ((bits ^ bits >> 30) * 0xBF58476D1CE4E5B9) & MASK
    bits = ((bits ^ bits >> 27) * 0x94D049BB133111EB) & MASK
    return bits ^ bits >> 31


def fnv1a(text):
    digest = 0xCBF29CE484222325
    for byte in text.encode():
        digest = ((digest ^ byte) * 0x100000001B3) & MASK
    return digest


def expected(value):
    match value:
        case None:
            return 0
        case bool():
            return split_mix(4, value)
        case float() if not (value.is_integer() and abs(value) < 2**63):
            return split_mix(2, struct.unpack("<Q", struct.pack("<d", value))[0])
        case int() | float():
            return split_mix(1, int(value))
        case str():
            return split_mix(3, fnv1a(value))
        case dt.date():
            return split_mix(5, (value - dt.date(1970, 1, 1)).days)
    return split_mix(11, fnv1a(str(value)))


KINDS = [
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    st.text(),
    st.dates(),
    st.lists(st.integers(0, 9), min_size=1),
]


@given(st.one_of(st.lists(st.none() | kind) for kind in [*KINDS, st.one_of(KINDS)]))
def test_digests_of_plain_and_mixed_columns(values):
    found = pl.Series(digests_of(column_of(values))).reinterpret(signed=False)
    assert found.to_list() == list(map(expected, values))


def test_digests_are_the_same_before_and_after_the_kernel_is_loaded():
    columns = [["weight", "", "Zoë"], ["long " * 1000], ["weight", "", "Zoë"]]
    script = f"""import polars as pl
from cliquescope.core.values.digests import digests_of
print([digests_of(pl.Series(texts)).view("u8").tolist() for texts in {columns!a}])"""
    printed = subprocess.check_output([sys.executable, "-W", "error", "-c", script], text=True)
    assert printed.strip() == str([list(map(expected, texts)) for texts in columns])

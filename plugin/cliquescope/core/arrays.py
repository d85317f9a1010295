"""Array types, the kernel decorator, and the few primitives that all kernels share."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Ints = NDArray[np.integer[Any]]
Bits = NDArray[np.uint64]
Hashes = NDArray[np.uint64]
Flag = NDArray[np.uint8]


def _compiled[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Name the cache after the files that the code comes from.

    Numba's own check misses a change to an imported helper, and fails on a cache that names a
    class which an upgrade removed.
    """
    in_scope = function.__globals__.values()
    helpers = (value.py_func for value in in_scope if hasattr(value, "py_func"))
    files = sorted({__file__, *(used.__code__.co_filename for used in (function, *helpers))})
    function.__qualname__ += f"_{zlib.crc32(b''.join(map(_source, files))):08x}"
    return cast(Function, numba.njit(cache=True, error_model="numpy", **options)(function))


@cache
def _source(file: str) -> bytes:
    return Path(file).read_bytes()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, once per install, and run without the GIL."""
    return _compiled(function, nogil=True)


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel that may reorder its sums, which lets them use vector instructions."""
    return _compiled(function, nogil=True, fastmath={"reassoc", "contract"})


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper for kernels' inner loops. It cannot allocate, so counts no references."""
    return _compiled(function, _nrt=False, forceinline=True)


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        place = context.cast(builder, arguments[1], signature.args[1], numba.intp)
        address = builder.bitcast(builder.gep(data, [place]), ir.IntType(8).as_pointer())
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, word(0), word(3), word(1)])

    return numba.void(array, index), generate


prefetch = cast(Callable[[NDArray[Any], Any], None], _prefetch)
"""In a kernel: start fetching an element that is needed soon. Any index is safe."""


@intrinsic
def _is_raised(_: Any, flag: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        return builder.load_atomic(data, "monotonic", 1)

    return numba.uint8(flag), generate


is_raised = cast(Callable[[Flag], int], _is_raised)
"""In a kernel: read a flag that another thread may set. A plain read could leave the loop."""


@intrinsic
def _count_bits(_: Any, word: Any) -> Any:
    return numba.int64(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


count_bits = cast(Callable[[Any], int], _count_bits)
"""In a kernel: the number of ones in a 64-bit word."""


@inlined
def lower_bound(values: Int32s, start: int, end: int, wanted: int | np.int64) -> int:
    """Find the first place in a sorted range that holds at least `wanted`, or else its end."""
    size = end - start
    while size > 0:
        half = size >> 1
        start = start + size - half if values[np.uint64(start + half)] < wanted else start
        size = half
    return start


def offsets_of(sizes: Ints) -> Int64s:
    """Where each of several runs of the given sizes starts, followed by where the last ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def mix(values: Hashes) -> Hashes:
    """Scramble the bits of each value, by the finaliser of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return values ^ values >> np.uint64(31)


def run_starts(ordered: NDArray[Any]) -> Bools:
    """Mark the first of each run of equal values."""
    starts = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def spread(starts: Ints, sizes: Ints) -> tuple[Int64s, Int64s]:
    """List every position in several ranges, each with the number of its range.

    >>> [part.tolist() for part in spread(np.array([7, 2]), np.array([1, 2]))]
    [[0, 1, 1], [7, 2, 3]]
    """
    return _spread(*(np.require(array, np.int64, ["C", "W"]) for array in (starts, sizes)))


@kernel
def _spread(starts: Int64s, sizes: Int64s) -> tuple[Int64s, Int64s]:
    """Mark where each range begins and then sum, since short inner loops mispredict."""
    total = sizes.sum()
    owners, places = np.zeros(total + 1, np.int64), np.empty(total, np.int64)
    shifts = np.empty(len(sizes), np.int64)
    begin = 0
    for owner in range(len(sizes)):
        owners[np.uint64(begin)], shifts[owner] = owner, starts[owner] - begin
        begin += sizes[owner]
    owner = 0
    for index in range(total):
        owners[index] = owner = max(owner, owners[index])
        places[index] = index + shifts[np.uint64(owner)]
    return owners[:total], places


def bucket(codes: Ints, count: int) -> tuple[Int64s, Int32s]:
    """Sort positions by their code in linear time, stably. Returns offsets and positions."""
    offsets = offsets_of(np.bincount(codes, minlength=count))
    order = np.empty(len(codes), np.int32)
    _scatter(np.ascontiguousarray(codes, np.int32), offsets.copy(), order)
    return offsets, order


@kernel
def _scatter(codes: Int32s, cursors: Int64s, order: Int32s) -> None:
    for position in range(len(codes)):
        order[cursors[codes[position]]] = position
        cursors[codes[position]] += 1

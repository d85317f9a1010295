"""A binary min-heap for kernels, whose items are nodes and whose keys can fall.

`heap[:size]` holds nodes, `places` says where each is, and equal keys go by node.
"""

from cliquescope.core.arrays import Floats, Int32s, inlined


@inlined
def _before(keys: Floats, first: int, second: int) -> bool:
    return bool(keys[first] < keys[second] or (keys[first] == keys[second] and first < second))


@inlined
def lift(heap: Int32s, places: Int32s, keys: Floats, node: int, place: int) -> None:
    """Add a node at the heap's end, or move it up from its place after its key fell."""
    while place and _before(keys, node, heap[(place - 1) >> 1]):
        heap[place] = parent = heap[(place - 1) >> 1]
        places[parent], place = place, (place - 1) >> 1
    heap[place], places[node] = node, place


@inlined
def pop(heap: Int32s, places: Int32s, keys: Floats, size: int) -> int:
    """Take the least node from a heap of `size` nodes. Its place becomes -1."""
    least, last, place = heap[0], heap[size - 1], 0
    while 2 * place + 2 < size:
        child = 2 * place + 1
        child += child + 1 < size - 1 and _before(keys, heap[child + 1], heap[child])
        if not _before(keys, heap[child], last):
            break
        heap[place], places[heap[child]], place = heap[child], place, child
    heap[place], places[last] = last, place
    places[least] = -1
    return int(least)

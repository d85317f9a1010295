"""Caches a function of a snapshot for as long as the data that it read stays the same.

    @derived("degrees", on_disk=True)
    def degrees(snapshot: Snapshot, nodes: NodeSet) -> tuple[Int64s]:
        return (snapshot.links(nodes, nodes, None).degrees,)

The first call runs the function, and records that it read these nodes and the relationships
between them. A later call, in any process, looks up the stamps of just those. If they are as they
were, it gets the kept result.

The function has to be pure: all it knows comes from its arguments, or from the snapshot on the
calling thread. An argument is a `NodeSet`, a plain hashable value, or a tuple of those.
"""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import TYPE_CHECKING, Any, cast

from cliquescope.core.graph.dependencies import Dependency, record, recording
from cliquescope.core.graph.nodes import NodeSet

if TYPE_CHECKING:
    from cliquescope.core.graph.snapshot import Snapshot

Dependencies = tuple[Dependency, ...]


def derived[Function: Callable[..., Any]](
    kind: str, *, on_disk: bool = False
) -> Callable[[Function], Function]:
    """Cache a function whose first argument is a snapshot. `kind` starts its files' names.

    A function that is kept `on_disk` returns a tuple of arrays, which comes back as a plain tuple.
    """

    def decorate(build: Function) -> Function:
        @wraps(build)
        def cached(snapshot: Snapshot, *arguments: Any) -> Any:
            entry = _Entry(snapshot, kind, arguments, on_disk)
            found = snapshot.recalled.get(entry.name) or entry.read() or entry.build(build)
            value, dependencies = snapshot.recalled[entry.name] = found
            record(*dependencies)  # Whatever is built from this value depends on them too.
            return value

        return cast(Function, cached)

    return decorate


class _Entry:
    """Where the cache has one call's result, and the list of what the call read."""

    def __init__(
        self, snapshot: Snapshot, kind: str, arguments: tuple[Any, ...], on_disk: bool
    ) -> None:
        self._snapshot, self._cache, self._on_disk = snapshot, snapshot.derived, on_disk
        self._arguments = arguments
        self._node_sets: list[NodeSet] = []
        self.name = kind, self._named(arguments)

    def _named(self, argument: Any) -> Hashable:
        """Replace each set of nodes in an argument by its labels."""
        if isinstance(argument, NodeSet):
            self._node_sets.append(argument)
            return "nodes", argument.labels
        if isinstance(argument, tuple):
            return tuple(map(self._named, argument))
        return cast(Hashable, argument)

    def _place_of_list(self) -> tuple[Hashable, frozenset[str]]:
        """Give the list the stamps of the arguments, which are known before the call."""
        stamps = frozenset[str]().union(*(nodes.stamps for nodes in self._node_sets))
        return ("dependencies", self.name), stamps

    def _place_of_result(self, dependencies: Dependencies) -> tuple[Hashable, frozenset[str]]:
        """Give the result the stamps that its dependencies have in this snapshot."""
        states = list(map(self._snapshot.state_of, dependencies))
        stamps = frozenset[str]().union(*(state.stamps for state in states))
        names = tuple(state.names for state in states)
        return (*self.name, dependencies, names), stamps

    def read(self) -> tuple[Any, Dependencies] | None:
        """Find the result of an earlier call, if what it read is still the same."""
        place = self._place_of_list()
        dependencies = self._cache.held(*place)
        if dependencies is None and self._on_disk and (note := self._cache.get_note(*place)):
            dependencies = tuple(map(Dependency._make, _as_tuples(note)))
            self._cache.hold(*place, dependencies)
        if dependencies is None:
            return None
        find = self._cache.get if self._on_disk else self._cache.held
        value = find(*self._place_of_result(dependencies))
        return None if value is None else (value, dependencies)

    def build(self, function: Callable[..., Any]) -> tuple[Any, Dependencies]:
        """Run the function, and keep its result with the list of what it read."""
        with recording() as recorded:
            record(*(Dependency("nodes", (nodes.labels,)) for nodes in self._node_sets))
            value = function(self._snapshot, *self._arguments)
        dependencies = tuple(recorded)
        self._cache.hold(*self._place_of_list(), dependencies)
        if self._on_disk:
            value = tuple(value)
            self._cache.put(*self._place_of_result(dependencies), value)
            self._cache.put_note(*self._place_of_list(), dependencies)
        else:
            self._cache.hold(*self._place_of_result(dependencies), value)
        return value, dependencies


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value

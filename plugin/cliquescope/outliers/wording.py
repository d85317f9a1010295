"""The words that reasons use for nodes, their values and counts."""

import polars as pl

from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.core.values.naming import VALUES_SHOWN, captioned, name_in, naming_properties
from cliquescope.outliers.attributes import Attribute, column_of_set
from cliquescope.outliers.bins import spelt_at


class Wording:
    """Spells the nodes of one snapshot. It reads each property once."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._columns: dict[tuple[NodeSet, str | None], pl.Series] = {}
        self._shown: dict[int, dict[str, pl.Series]] = {}

    def _node(self, id: int, label: str) -> str:
        """Name a node by a label, its key and its name."""
        snapshot, number, row = self._snapshot, int(id) >> 32, int(id) & 0xFFFFFFFF
        table = snapshot.tables[number]
        if number not in self._shown:
            properties = sorted(snapshot.reader.properties(table))
            names = naming_properties(properties) if table.key else properties
            self._shown[number] = dict(zip(names, snapshot.columns(table, names), strict=True))
        keys, columns = snapshot.keys(table), self._shown[number]
        values = {name: column[row] for name, column in columns.items()}
        present = [] if table.key else [name for name in values if values[name] is not None]
        return captioned(
            label,
            spelt_at(keys, row),
            name_in(values, keys[row], table.label),
            {name: spelt_at(columns[name], row) for name in present[:VALUES_SHOWN]},
        )

    def value(self, nodes: NodeSet, number: int, name: str | None) -> str:
        """Spell a node's property, or its key for None."""
        if (nodes, name) not in self._columns:
            self._columns[nodes, name] = column_of_set(self._snapshot, nodes, name)
        return spelt_at(self._columns[nodes, name], number)

    def holder(self, nodes: NodeSet, number: int, attribute: Attribute | None) -> str:
        """Name a node, or any node of its label that has the same value."""
        label = label_of(nodes) or "Node"
        if attribute is None or attribute.name is None:
            return self._node(nodes.ids[number], label)
        value = self.value(nodes, number, attribute.name)
        return f"{label} with {having(attribute, number, value)}"


def label_of(nodes: NodeSet) -> str:
    """Give the one label that chose some nodes. It is empty for those that have none."""
    return "".join(nodes.labels or ())


def having(attribute: Attribute, number: int, value: str) -> str:
    """Spell a property with a value, and say if it was counted with others."""
    assert attribute.descriptions is not None
    group = attribute.descriptions[int(attribute.codes[number])]
    if group is None:
        return f"{attribute.name} {value}"
    return f"{attribute.name} {'like' if group.startswith('like ') else 'near'} {value}"


def counted(subject: str, noun: str, observed: int, expected: float) -> str:
    """Say how seldom something occurs."""
    rough = f"{expected:,.0f}" if expected >= 10 else f"{expected:.1f}"
    if expected >= 1.5 * observed:
        return f"{subject}: {plural(observed, noun)} where {rough} would be expected"
    # The score also rewards rarity, for which "1 where 0.9 would be expected" explains nothing.
    if observed == 1:
        return f"{subject}: the only such {noun}"
    return f"{subject}: one of only {observed:,} such {noun}s"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"

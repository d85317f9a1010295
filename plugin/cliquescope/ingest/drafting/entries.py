"""Turns what is known of a table into its entries in the manifest."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from cliquescope.core.errors import LoadError
from cliquescope.core.names import unused_name
from cliquescope.ingest.drafting import names
from cliquescope.ingest.drafting.entities import entities_of
from cliquescope.ingest.drafting.keys import own_composite_key
from cliquescope.ingest.drafting.tables import Reference, Table
from cliquescope.ingest.header import SOURCE_NAMES, TARGET_NAMES, squash
from cliquescope.ingest.kinds import attribute_column

_MOST_LABELS_IN_CLIQUES = 3


class Entry(NamedTuple):
    section: str
    notes: list[str]
    settings: dict[str, Any]


class _End(NamedTuple):
    """A node that each row names."""

    label: str
    columns: tuple[str, ...]
    by: str | None = None
    is_made: bool = False
    """Whether the rows make these nodes, which no table lists."""

    @classmethod
    def of(cls, reference: Reference) -> _End:
        by = None if reference.key == reference.target.key else reference.key[0]
        return cls(reference.target.label, reference.columns, by)

    @property
    def name(self) -> str:
        return self.columns[0] if len(self.columns) == 1 else self.label.lower()

    @property
    def as_end(self) -> list[Any]:
        return [self.label, _one_or_list(self.columns), *filter(None, [self.by])]

    @property
    def as_entity(self) -> dict[str, Any]:
        settings = {"label": self.label, "key": _one_or_list(self.columns)}
        if self.is_made:
            settings["key_name"] = "id" if names.is_id_name(self.name) else "name"
        return settings | ({"by": self.by} if self.by else {})


def _one_or_list(values: Sequence[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else list(values)


def entries_of(table: Table, tables: list[Table]) -> Iterator[Entry]:
    """Give a table's entries: as an edge list, as links, or as nodes with their links."""
    notes = [f"{table.name}: {table.size:,} rows."]
    if table.parts[0].separator and "header" not in table.options:
        notes.append("It is taken to have a header. If that is data, set `columns`.")
    if not table.references and _is_edge_list(table):
        yield Entry("graphs", [*notes, "It is an edge list."], _source(table, {}))
        return
    ends = list(map(_End.of, table.references))
    stands_alone = not table.references and not table.is_referred_to
    if stands_alone or (len(ends) == 1 and not table.key):
        made = entities_of(table, {other.label for other in tables})
        ends += [_End(label, (name,), is_made=True) for name, label in made.items()]
    notes += map(_coverage, table.references)
    notes += [f"Doubtful: {doubt}" for doubt in table.doubts]
    if table.key or len(table.references) > 2 or len(ends) < 2 or (stands_alone and len(ends) > 2):
        yield from _node_entries(table, ends, notes)
    else:
        yield from _link_entries(table, ends[:2], notes)


def _coverage(reference: Reference) -> str:
    columns = " and ".join(f"`{name}`" for name in reference.columns)
    share = int(1000 * reference.coverage) / 10
    return (
        f"{share:g}% of {columns} are found in {reference.target.label}.{'|'.join(reference.key)}."
    )


def _source(table: Table, derive: dict[str, Any]) -> dict[str, Any]:
    """Say how to read a table."""
    return {
        "file": _one_or_list(table.files),
        **table.options,
        **({"derive": derive} if derive else {}),
    }


def _blanking(table: Table, ends: list[_End]) -> dict[str, Any]:
    """Derive the columns in which a placeholder, such as `NA`, names no node."""
    keys = {one.columns[0]: one.target.columns[one.key[0]] for one in table.references}
    derive = {}
    for name in (end.name for end in ends if len(end.columns) == 1):
        known = keys[name].placeholders if name in keys else []
        if null := [text for text in table.columns[name].placeholders if text not in known]:
            derive[name] = {"null": null}
    return derive


def _values(table: Table, ends: list[_End], notes: list[str]) -> tuple[list[str], dict[str, str]]:
    """List the columns to load as values, and give the kinds that have to be declared.

    A foreign key becomes a link. A time that is part of one stays, since rules compare it.
    """
    left_out = set()
    for end in ends:
        for name in end.columns:
            is_time = table.columns[name].is_year or table.columns[name].is_date
            if not end.is_made and not (is_time and len(end.columns) > 1):
                left_out.add(name)
    kept, kinds = [], {}
    for name in table.names:
        if name in left_out:
            continue
        try:
            for part in table.parts:
                attribute_column(part, name, None)
        except LoadError as error:
            problem = error.problem.split(": ", 1)[-1]
            if name not in table.columns:
                notes.append(f"Left out: {problem}. To load it, {error.hint}")
                continue
            notes.append(f"Loaded as text: {problem}. Otherwise {error.hint}")
            kinds[name] = "text"
        kept.append(name)
    return kept, kinds


def _link_entries(table: Table, ends: list[_End], notes: list[str]) -> Iterator[Entry]:
    """Make each row a relationship between two nodes."""
    ends = sorted(ends, key=lambda end: max(map(table.names.index, end.columns)))
    if squash(ends[0].name) in TARGET_NAMES or squash(ends[1].name) in SOURCE_NAMES:
        ends = ends[::-1]
    source, target = ends
    values, kinds = _values(table, [end._replace(is_made=False) for end in ends], notes)
    settings = {
        "type": names.type_of(table.name, (source.label, target.label)),
        "source": source.as_end,
        "target": target.as_end,
        **_properties(table, ends, values),
        **({"kinds": kinds} if kinds else {}),
        **_skipping(ends),
        "on_invalid": "clear",
    }
    reading = _source(table, _blanking(table, ends))
    yield Entry("edges", notes, reading | settings)
    if made := {end.name: end.as_entity for end in ends if end.is_made}:
        yield Entry("tables", ["No table lists these."], reading | {"entities": made})


def _properties(table: Table, ends: list[_End], values: list[str]) -> dict[str, list[str]]:
    """Choose the properties in a way that takes in the columns that a later file may add."""
    used = {name for end in ends for name in end.columns}
    if any(name not in values and name not in used for name in table.names):
        return {"properties": values}
    times = [name for name in values if name in used]
    return {"properties": [*times, "*"]} if times else {}


def _skipping(ends: list[_End]) -> dict[str, str]:
    """Let a load go on where a row names no one node. It lists such rows, and so does an audit."""
    if any(end.by for end in ends):
        return {"on_missing": "skip", "on_ambiguous": "skip"}
    return {"on_missing": "skip"}


def _node_entries(table: Table, ends: list[_End], notes: list[str]) -> Iterator[Entry]:
    """Make each row a node, with a link to each node that it names."""
    key, derive = table.key or own_composite_key(table), {}
    if not key:
        key = (unused_name("row", set(table.names)),)
        derive[key[0]] = {"digest": table.names}
        notes.append("No column is a key, so a digest of each row's cells is.")
    values, kinds = _values(table, ends, notes)
    values = [name for name in values if (name,) != key]
    settings: dict[str, Any] = {"label": table.label, "key": _one_or_list(key)}
    if len(key) > 1 and "key" in values:
        settings["key_name"] = unused_name("key", set(values))
    if left_out := [name for name in table.names if name not in values and (name,) != key]:
        settings["exclude"] = left_out
    if kinds:
        settings["kinds"] = kinds
    if unscored := [name for name in values if _is_nearly_an_id(table, name)]:
        settings["unscored"] = unscored
    settings |= {"on_conflict": "skip", "on_invalid": "clear"}
    yield Entry("nodes", notes, _source(table, derive) | settings)
    if not ends:
        return
    own = unused_name("this", {end.name for end in ends})
    links = [{"type": _type(table, end, ends), "source": own, "target": end.name} for end in ends]
    notes = [f"The links of {table.name}."]
    if not table.key and (shortcuts := _shortcuts(table, ends)):
        notes.append("The things that a row names are linked to each other too, to form cliques.")
        links += shortcuts
    entities = {own: _End(table.label, key).as_entity} | {end.name: end.as_entity for end in ends}
    reading = _source(table, derive | _blanking(table, ends))
    yield Entry("tables", notes, reading | _skipping(ends) | {"links": links, "entities": entities})


def _type(table: Table, end: _End, ends: list[_End]) -> str:
    """Name the link to an end after its column, or else after its label."""
    if end.is_made or len(end.columns) > 1:
        return f"HAS_{names.type_of(end.label)}"
    if table.has_header:
        name = names.role_of(end.name)
        has_namesake = sum(names.role_of(other.name) == name for other in ends) > 1
    else:
        name = names.type_of(end.label)
        has_namesake = sum(other.label == end.label for other in ends) > 1
    number = f"_{table.names.index(end.name) + 1}" if has_namesake else ""
    return f"HAS_{name}{number}"


def _shortcuts(table: Table, ends: list[_End]) -> list[dict[str, str]]:
    """Link the ends of a table of events pairwise, if there are enough of them for a triangle."""
    labels = list(dict.fromkeys(end.label for end in ends if end.is_made))
    chosen = [
        end for end in ends if not end.is_made or end.label in labels[:_MOST_LABELS_IN_CLIQUES]
    ]
    if len(chosen) < 3:
        return []
    return [
        {"type": _type(table, target, ends), "source": source.name, "target": target.name}
        for source, target in combinations(chosen, 2)
        if not (source.is_made and source.label == target.label)
    ]


def _is_nearly_an_id(table: Table, name: str) -> bool:
    """Say whether a column is text that hardly repeats, and so says nothing to outlier scores."""
    column = table.columns.get(name)
    if column is None or column.is_number or column.is_date:
        return False
    return len(column.distinct) > max(20, 0.9 * table.size)


def _is_edge_list(table: Table) -> bool:
    squashed = set(map(squash, table.names))
    if squashed & {*SOURCE_NAMES} and squashed & {*TARGET_NAMES} and len(squashed) <= 4:
        return True
    ends = [table.columns.get(name) for name in table.names[:2]]
    if table.key or len(squashed) not in (2, 3):
        return False
    sources, targets = ends
    if sources is None or targets is None:
        return False
    # Two ids of different things, such as `user_id` and `film_id`, share small numbers by chance.
    are_ids = names.is_id_name(sources.name) and names.is_id_name(targets.name)
    if are_ids and names.words(sources.name)[-2:] != names.words(targets.name)[-2:]:
        return False
    return bool(sources.distinct.is_in(targets.distinct.implode()).any())

"""Random loads, writes, drops, copies and other clients' edits, beside a plain dict.

`Actor` is both a primary and a further label, and sorts before `Person`. Users and procedures both
store values under `v`. CLIQUESCOPE_TEST_OPERATIONS says how many operations to run on each store.
"""

import os
from collections import Counter
from dataclasses import dataclass, field

import polars as pl
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from cliquescope import LoadError, StoreError
from tests.support import counts, rows, scratch_database

OPERATIONS = int(os.environ.get("CLIQUESCOPE_TEST_OPERATIONS", 120))
STEPS = 40
KEYS = {"Person": [0, 1, 2, 3], "Actor": [10, 11, 12]}

tables = st.sampled_from(sorted(KEYS))
further_labels = st.sampled_from(["Actor", "Star"])
# Small numbers are also what procedures write.
values = st.sampled_from([None, 0, 1, 2, 30, 40, 0.5])
picks = st.integers(0, 100)
records = st.dictionaries(st.integers(0, 3), st.tuples(values, st.sets(further_labels)), min_size=1)
link_rows = st.lists(st.tuples(picks, picks, st.integers(1, 3)), min_size=1, max_size=5)
PROCEDURES = {
    "coreness": ({}, "coreness"),
    "betweenness": ({}, "score"),
    "spreaders": ({"count": 1}, "score"),
}


@dataclass
class Node:
    table: str
    further: set = field(default_factory=set)
    v: object = None
    is_written: bool = False

    @property
    def labels(self):
        return {self.table, *self.further}


def pick(choices, number):
    return sorted(choices)[number % len(choices)]


class Network(RuleBasedStateMachine):
    operations = 0

    def __init__(self, other, folder):
        super().__init__()
        other.clear()
        self.other, self.folder, self.db = other, folder, other.connect()
        self.nodes, self.links, self.tables = {}, Counter(), set()
        self.files = 0

    def teardown(self):
        self.db.close()

    def keys_of(self, table):
        return {key for key, node in self.nodes.items() if node.table == table}

    def forget(self, keys):
        self.nodes = {key: node for key, node in self.nodes.items() if key not in keys}
        self.links = Counter({link: n for link, n in self.links.items() if not keys & {*link[:2]}})

    # Nodes

    @initialize(given=records)
    def start(self, given):
        self.load_nodes("Actor", {0: (None, set()), 1: (None, set())}, False, False)
        self.load_nodes("Person", given, True, True)

    def is_refused(self, table):
        """A label that nodes carry only as a further one is not loaded for the first time."""
        return table not in self.tables and any(
            table in each.further for each in self.nodes.values()
        )

    @rule(table=tables, given=records, with_values=st.booleans(), with_labels=st.booleans())
    def load_nodes(self, table, given, with_values, with_labels, **options):
        given = {pick(KEYS[table], number): record for number, record in given.items()}
        frame = pl.DataFrame({"id": list(given)})
        if with_values:
            frame = frame.with_columns(v=pl.Series([v for v, _ in given.values()], strict=False))
        if with_labels:
            lists = [sorted(labels) for _, labels in given.values()]
            frame = frame.with_columns(also=pl.Series(lists, dtype=pl.List(pl.String)))
            options["labels"] = "also"
        if self.is_refused(table):
            with pytest.raises(LoadError, match="beside their primary label"):
                self.db.load_nodes(frame, label=table, key="id", **options)
            return
        self.db.load_nodes(frame, label=table, key="id", **options)
        self.tables.add(table)
        if options.get("remove_absent"):
            self.forget(self.keys_of(table) - given.keys())
        for key, (v, labels) in given.items():
            node = self.nodes.setdefault(key, Node(table))
            if with_values:
                node.v, node.is_written = v, False
            if with_labels:
                node.further |= labels - {table}

    @rule(table=tables, given=records)
    def match_source(self, table, given):
        self.load_nodes(table, given, False, False, remove_absent=True)

    # Relationships

    def links_between(self, start, end):
        ends = self.keys_of(start), self.keys_of(end)
        return Counter(
            {link: n for link, n in self.links.items() if link[0] in ends[0] and link[1] in ends[1]}
        )

    def load_links(self, start, end, links, name, **options):
        path = self.folder / f"{start}-{end}-{name}.csv"
        pl.DataFrame(links, ["a", "b", "w"], orient="row").write_csv(path)
        self.db.load_edges(path, type="R", source=(start, "a"), target=(end, "b"), **options)

    def some_links(self, start, end, given):
        ends = self.keys_of(start), self.keys_of(end)
        return [(pick(ends[0], a), pick(ends[1], b), w) for a, b, w in given if all(ends)]

    @rule(start=tables, end=tables, given=link_rows, name=st.sampled_from("xy"))
    def load_more_links(self, start, end, given, name):
        """Nothing stored is overwritten. The load may stop only if it lacks a stored one."""
        links, stored = self.some_links(start, end, given), self.links_between(start, end)
        if not links:
            return
        try:
            self.load_links(start, end, links, name)
        except LoadError as error:
            is_in_doubt = stored - Counter(links) and Counter(links) - stored
            if not is_in_doubt or "append=True" not in str(error):
                raise
        else:
            self.links += Counter(links) - stored

    @rule(start=tables, end=tables, given=link_rows)
    def append_links(self, start, end, given):
        """Rows of a file that was never loaded are all added, and only once."""
        if links := self.some_links(start, end, given):
            self.files += 1
            for _ in range(2):
                self.load_links(start, end, links, self.files, append=True)
            self.links += Counter(links)

    @rule(start=tables, end=tables, given=link_rows)
    def replace_links(self, start, end, given):
        if links := self.some_links(start, end, given):
            self.load_links(start, end, links, "x", replace=True)
            self.links = self.links - self.links_between(start, end) + Counter(links)

    @rule(start=tables, end=tables, given=link_rows)
    def update_links(self, start, end, given):
        weights = {(a, b): w for a, b, w in self.some_links(start, end, given)}
        links = [(*ends, w) for ends, w in weights.items()]
        old = [link for link in self.links.elements() if link[:2] in weights]
        if len(old) > len({link[:2] for link in old}):
            with pytest.raises(LoadError, match="the key of several stored ones"):
                self.load_links(start, end, links, "x", key=[])
        elif links:
            self.load_links(start, end, links, "x", key=[])
            self.links = self.links - Counter(old) + Counter(links)

    @precondition(lambda self: self.links)
    @rule(number=picks, name=st.sampled_from("xz"))
    def reload_with_a_corrected_row(self, number, name):
        a, b, w = pick(self.links, number)
        start, end = self.nodes[a].table, self.nodes[b].table
        version = self.links_between(start, end) - Counter([(a, b, w)])
        with pytest.raises(LoadError, match="replace=True"):
            self.load_links(start, end, [*version.elements(), (a, b, 9)], name)

    # Write-backs

    @precondition(lambda self: self.nodes)
    @rule(
        procedure=st.sampled_from(sorted(PROCEDURES)),
        number=st.none() | picks,
        overwrite=st.booleans(),
    )
    def write(self, procedure, number, overwrite):
        known = set().union(*(node.labels for node in self.nodes.values()))
        labels = None if number is None else [pick(known, number)]
        options, column = PROCEDURES[procedure]
        result = getattr(self.db, procedure)(node_labels=labels, **options)
        found = {row["node"].key: row[column] for row in result}
        users = {
            key for key, node in self.nodes.items() if node.v is not None and not node.is_written
        }
        if users & found.keys() and not overwrite:
            with pytest.raises(StoreError, match="did not write"):
                result.write("v")
            return
        before = self.stored_values()
        summary = result.write("v", overwrite=overwrite)
        cleared = 0
        for key, node in self.nodes.items():
            if key in found:
                node.v, node.is_written = found[key], True
            elif node.is_written and (labels is None or labels[0] in node.labels):
                node.v, node.is_written, cleared = None, False, cleared + 1
        after = self.stored_values()
        for key in users - found.keys():  # Not even the type changes.
            assert repr(after[key]) == repr(before[key])
        changed = sum(repr(after[key]) != repr(before[key]) for key in found)
        self.check_counts(summary, changed, cleared)

    def check_counts(self, summary, changed, cleared):
        assert counts(summary) == (changed, cleared)

    # Drops

    @precondition(lambda self: any(node.is_written for node in self.nodes.values()))
    @rule()
    def drop_property(self):
        written = [node for node in self.nodes.values() if node.is_written]
        assert self.db.drop_property("v") == {"propertiesRemoved": len(written)}
        for node in written:
            node.v, node.is_written = None, False

    @precondition(lambda self: self.links)
    @rule()
    def drop_type(self):
        assert self.db.drop_type("R") == {"relationshipsDeleted": self.links.total()}
        self.links.clear()

    @precondition(lambda self: len(self.nodes) > 3)
    @rule(number=picks)
    def drop_label(self, number):
        label = pick(set().union(*(node.labels for node in self.nodes.values())), number)
        gone, links = self.keys_of(label), self.links.total()
        self.forget(gone)
        assert self.db.drop_label(label) == {
            "nodesDeleted": len(gone),
            "relationshipsDeleted": links - self.links.total(),
            "labelsRemoved": sum(label in node.further for node in self.nodes.values()),
        }
        self.tables.discard(label)
        for node in self.nodes.values():
            node.further.discard(label)

    # Copies

    @rule(table=tables, number=picks, is_written=st.booleans())
    def copy_in(self, table, number, is_written):
        if self.is_refused(table):
            return
        key = pick(KEYS[table], number)
        with scratch_database() as source:
            frame = pl.DataFrame({"id": [key]} if is_written else {"id": [key], "v": [50]})
            source.load_nodes(frame, label=table, key="id")
            if is_written:
                source.coreness().write("v")
            source.copy_to(self.db)
        self.tables.add(table)
        node = self.nodes.setdefault(key, Node(table))
        if not is_written:
            node.v, node.is_written = 50, False
        elif node.v is None or node.is_written:
            node.v, node.is_written = 0, True

    @precondition(lambda self: self.nodes)
    @rule()
    def copy_out(self):
        with scratch_database() as target:
            self.db.copy_to(target)
            self.compare(target)
            if written := sum(node.is_written for node in self.nodes.values()):
                assert target.drop_property("v") == {"propertiesRemoved": written}

    # Other clients

    @precondition(lambda self: self.nodes)
    @rule(number=picks, v=st.sampled_from([None, 100, 101]))
    def another_client_sets(self, number, v):
        node = self.nodes[key := pick(self.nodes, number)]
        self.other.set(node.table, key, "v", v)
        node.v, node.is_written = v, False

    @precondition(lambda self: self.nodes)
    @rule(number=picks, comes_back=st.booleans())
    def another_client_deletes(self, number, comes_back):
        table = self.nodes[key := pick(self.nodes, number)].table
        self.other.delete(table, key)
        self.forget({key})
        if comes_back:
            self.other.create(table, key)
            self.other.set(table, key, "v", 102)
            self.nodes[key] = Node(table, v=102)

    @precondition(lambda self: self.nodes)
    @rule(number=picks, label=st.sampled_from(["Actor", "Person", "Star"]))
    def another_client_tags(self, number, label):
        node = self.nodes[key := pick(self.nodes, number)]
        if label != node.table and self.other.tag(node.table, key, label):
            node.further.add(label)

    # What has to hold

    def stored_values(self):
        return dict(rows(self.db, "MATCH (n) RETURN n.id, n.v", strict=False))

    def compare(self, db):
        stored = {
            node.key: (node.labels[0], set(node.labels), node.get("v"))
            for (node,) in rows(db, "MATCH (n) RETURN n")
        }
        assert stored == {
            key: (each.table, each.labels, each.v) for key, each in self.nodes.items()
        }
        links = rows(db, "MATCH (a)-[r]->(b) RETURN a.id, b.id, r.w", strict=False)
        assert Counter(links) == self.links

    @invariant()
    def the_store_equals_the_dict(self):
        Network.operations += 1
        self.compare(self.db)
        filled = {key: node.v for key, node in self.nodes.items() if node.v is not None}
        assert self.other.values("v") == filled


def test_no_sequence_of_operations_loses_or_changes_a_value(other, tmp_path):
    Network.operations = 0
    options = settings(max_examples=OPERATIONS // STEPS + 1, stateful_step_count=STEPS)
    run_state_machine_as_test(lambda: Network(other, tmp_path), settings=options)
    print(f"{Network.operations} operations")
    assert Network.operations >= OPERATIONS // 2

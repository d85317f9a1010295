"""Decides which of a node's labels is its primary one, and so which table it is in.

Neo4j's labels have no order, and a name says nothing. The choice goes to, in turn:

1. the label under which a load made the node, or under which format 1 had it;
2. a label whose key the node has, at best one that no node carries by itself, since its table
   would be empty otherwise;
3. a label that some node carries by itself, tags aside;
4. the label that the database has known longest.

A tag is a label that every node with it carries beside an older one. So a new label is always a
tag, and adding it moves no node.

Format 1 took the first label by name that has a key. That holds until it is migrated.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cliquescope.core.names import in_backticks
from cliquescope.core.values.columns import flags
from cliquescope.core.values.digests import among, digests_of
from cliquescope.stores.neo4j.cypher import RESERVED_LABEL, Run
from cliquescope.stores.neo4j.records import Record, read_digests
from cliquescope.stores.neo4j.values import from_driver

LabelSet = tuple[str, ...]
"""The labels that a node carries, in name order."""


class Share(NamedTuple):
    """Nodes with the same labels and the same primary one."""

    labels: LabelSet
    primary: str
    ids: list[int] | None
    """Given where the labels name several tables. Otherwise it is all nodes with these labels."""


def share_out(
    run: Run,
    label_sets: Sequence[LabelSet],
    oldest_first: Sequence[str],
    keys: Mapping[str, str],
    records: Sequence[Record],
) -> list[Share]:
    """Divide the nodes among their primary labels.

    Most combinations of labels decide by themselves. Only the others' nodes are read.
    """
    age = {label: number for number, label in enumerate(oldest_first)}

    def rank_by_age(label: str) -> int:
        return age.get(label, len(age))

    no_tags = {min(labels, key=rank_by_age) for labels in label_sets if labels} | keys.keys()
    stripped = (no_tags.intersection(labels) for labels in label_sets)
    alone = {label for labels in stripped if len(labels) == 1 for label in labels}

    def best_first(labels: LabelSet) -> list[str]:
        return sorted(labels, key=lambda label: (label not in alone, rank_by_age(label)))

    tables = {best_first(labels)[0] for labels in label_sets if labels} | keys.keys()
    plain = [labels for labels in label_sets if len(tables.intersection(labels)) < 2]
    shares = [Share(labels, best_first(labels)[0] if labels else "", None) for labels in plain]
    if len(plain) == len(label_sets):
        return shares

    is_format_1 = any(record.format is None for record in records)
    homes = [record for record in records if record.key and (record.loaded or record.placed)]
    digests = {
        home: read_digests(run, loaded=home.loaded, placed=home.placed, key=home.key)
        for home in homes
    }
    names = sorted({*keys.values(), *(str(home.key) for home in homes)})
    for labels, ids, *columns in _read_contested(run, sorted(tables), names):
        values = dict(zip(names, map(from_driver, columns), strict=True))
        candidates = [label for label in best_first(labels) if label in tables]
        merits = np.zeros((len(candidates), len(ids)), np.int8)
        for merit, label in zip(merits, candidates, strict=True):
            if label in keys:
                merit[flags(values[keys[label]].is_not_null())] = 1 if label in alone else 2
            if is_format_1 and label == min(keys.keys() & labels, default=None):
                merit[:] = 3
            for home in homes:
                if label in (home.loaded, home.placed):
                    is_listed = among(digests_of(values[str(home.key)]), digests[home])
                    merit[is_listed] = np.maximum(merit[is_listed], 4 if home.loaded else 3)
        winners = merits.argmax(axis=0)
        for winner in np.unique(winners):
            own = np.sort(np.array(ids)[winners == winner]).tolist()
            shares.append(Share(tuple(sorted(labels)), candidates[winner], own))
    return sorted(shares, key=lambda share: (share.labels, share.primary))


def _read_contested(run: Run, tables: list[str], names: list[str]) -> list[tuple[Any, ...]]:
    """Read each combination of labels that names several tables, with its nodes' ids and values."""
    columns = "".join(
        f", [n IN items | n.{in_backticks(name)}] AS c{at}" for at, name in enumerate(names)
    )
    return run(
        f"""MATCH (n:!{RESERVED_LABEL}) WITH n, labels(n) AS labels
        WHERE size([label IN labels WHERE label IN $tables]) > 1
        WITH labels, collect(n) AS items RETURN labels, [n IN items | id(n)] AS ids{columns}""",
        tables=tables,
    )

"""Suspicions from the oddest triangles of three labels. They are rare, and not always wrong."""

from collections.abc import Iterator
from itertools import combinations

from cliquescope.core.values.spelling import written
from cliquescope.features.audit.checks.links import Links
from cliquescope.features.audit.checks.own_rules import record_of
from cliquescope.features.audit.stored import StoredRecords
from cliquescope.features.audit.suspicions import Cause, Suspicion
from cliquescope.features.findings import Finder
from cliquescope.outliers.finding_ids import id_of
from cliquescope.results.display import caption

_LISTED, _REMEMBERED = 10, 40


def odd_cliques(stored: StoredRecords, finder: Finder, links: Links) -> Iterator[Suspicion]:
    """List the oddest cliques of the labels with the most triangles, if any have one."""
    labels = finder.likely_labels()
    if len(labels) < 3:
        return
    cliques = finder.odd_cliques(labels, _REMEMBERED)
    scores = sorted((clique["score"] for clique in cliques), reverse=True)
    heading = f"Groups of {', '.join(labels)} that do not belong together, but may be right"
    members = list({node for clique in cliques for node in clique["members"]})
    places = {
        node: found
        for node, found in zip(members, stored.look_up(map(record_of, members)), strict=True)
        if found
    }
    ids = {
        node: stored.snapshot.table_number[str(record_of(node).table)] << 32 | row
        for node, (_, row) in places.items()
    }
    for clique in cliques:
        suspect = clique["suspect"]
        table, row = places[suspect["node"]]
        (subject,) = stored.subjects(table, [row])
        pairs = combinations((ids[node] for node in clique["members"]), 2)
        node, name = suspect["node"], suspect["attribute"]
        is_value = name in node and node[name] != node.key
        yield Suspicion(
            [id_of(repr((clique["finding"], name, suspect["value"])))],
            Cause(("clique", *labels), heading),
            "rare",
            subject._replace(caption="; ".join(map(caption, clique["members"]))),
            round(max(links.probability_between(*pair) for pair in pairs), 4),
            suspect["text"],
            name,
            written(node[name]) if is_value else suspect["value"],
            changes=name if is_value else None,
            related=list(map(record_of, clique["members"])),
            bar=scores[:_LISTED][-1],
            strength=clique["score"],
        )

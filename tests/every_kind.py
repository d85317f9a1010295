"""A small network with every kind of value, and a way to see all that a store holds."""

import datetime as dt

import polars as pl

from tests.support import rows

VALUES = {
    "whole": [-(2**63), 2**63 - 1, None],
    "real": [0.1 + 0.2, 2.0, float("inf")],
    "text": ["=1+1", ' "007",\n é\t', ""],
    "flag": [True, False, None],
    "day": [dt.date(1, 1, 1), dt.date(2024, 2, 29), None],
    "moment": [dt.datetime(2020, 1, 1), dt.datetime(1969, 12, 31, 23, 59, 59, 999999), None],
    "instant": [dt.datetime(2020, 1, 1, 12, 0, 0, 5, dt.UTC), None, None],
    "clock": [dt.time(0), dt.time(23, 59, 59, 1), None],
    "span": [dt.timedelta(days=2, microseconds=1), dt.timedelta(hours=-36), None],
    "tags": [["b", "a; c"], [], None],
}


def load_every_kind(db):
    people = pl.DataFrame(
        {"id": ["007", "NA", "é"], "also": [["Actor", "Star"], ["Actor"], None], **VALUES}
    )
    db.load_nodes(people, label="Person", key="id", labels="also", unscored=["text"])
    db.load_nodes(
        pl.DataFrame({"number": [7, -1], "labels": ["x", None]}), label="a film", key="number"
    )
    links = pl.DataFrame(
        {"a": ["007", "007", "NA"], "b": [7, 7, 7], "source": ["x", "x", None], **VALUES}
    )
    db.load_edges(links, type="IN", source=("Person", "a"), target=("a film", "b"))
    db.load_edges(
        pl.DataFrame({"a": ["007", "é"], "b": ["NA", "é"]}),
        type="KNOWS",
        source=("Person", "a"),
        target=("Person", "b"),
    )
    db.coreness().write("core")
    db.diverse_cliques(count=2).write("teams")
    return db


def contents(db):
    """Values are compared by their spelling, which tells 2 from 2.0 and from true."""

    def spelt(entity):
        return repr(
            sorted(
                (
                    name,
                    each.astimezone(dt.UTC)
                    if isinstance(each, dt.datetime) and each.tzinfo
                    else each,
                )
                for name, each in entity.items()
            )
        )

    described = db.info()
    return (
        described["labels"],
        described["relationships"],
        sorted(
            (node.labels, repr(node.key), spelt(node)) for (node,) in rows(db, "MATCH (n) RETURN n")
        ),
        sorted(
            (link.type, repr([link.start.key, link.end.key]), spelt(link))
            for (link,) in rows(db, "MATCH ()-[r]->() RETURN r")
        ),
    )

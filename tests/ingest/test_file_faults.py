"""Files that other tools are known to misread. Each loads as its owner meant it, or is refused."""

import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from cliquescope import LoadError
from cliquescope.cli import main
from tests.files import guesses, links
from tests.support import nodes, scratch_database


def load_cells(db, write, cells, separator=",", **options):
    """Load a column `x` of cells, and give its values with the report."""
    lines = [f"id{separator}x", *(f"n{at:02}{separator}{cell}" for at, cell in enumerate(cells))]
    report = db.load_nodes(
        write("p.txt", "\n".join(lines)), label="P", key="id", separator=separator, **options
    )
    return [each.get("x") for each in nodes(db)], report


# Dates and numbers


@pytest.mark.parametrize(
    ("cells", "format", "expected"),
    [
        (['"3/4/2022, 6:45 PM"'], "%m/%d/%Y, %I:%M %p", [dt.datetime(2022, 3, 4, 18, 45)]),
        (["04.03.2022 um 18h45"], "%d.%m.%Y um %Hh%M", [dt.datetime(2022, 3, 4, 18, 45)]),
        (["20220304184500"], "%Y%m%d%H%M%S", [dt.datetime(2022, 3, 4, 18, 45)]),
        (["3/4/2022"], "%m/%d/%Y, %I:%M %p", [dt.date(2022, 3, 4)]),
        (
            ["3/4/2022 6:45 +0200"],
            "%m/%d/%Y %H:%M %z",
            [dt.datetime(2022, 3, 4, 4, 45, tzinfo=dt.UTC)],
        ),
        (["2024-05-01 06 PM"], "%Y-%m-%d %I %p", [dt.datetime(2024, 5, 1, 18)]),
        (["2024-W05-3"], "%G-W%V-%u", [dt.date(2024, 1, 31)]),
        (["2024-05-01 10:00 EST"], "%Y-%m-%d %H:%M %Z", ["2024-05-01 10:00 EST"]),
        (
            ["2024-05-01 10:00 UTC"],
            "%Y-%m-%d %H:%M %Z",
            [dt.datetime(2024, 5, 1, 10, tzinfo=dt.UTC)],
        ),
        (
            ["2024-05-01T10:00:00.0Z"],
            "%Y-%m-%dT%H:%M:%S.%fZ",
            [dt.datetime(2024, 5, 1, 10, tzinfo=dt.UTC)],
        ),
        (["09:00-17:00", "14:00-22:00"], None, ["09:00-17:00", "14:00-22:00"]),
        (["192.168.100.200"], None, ["192.168.100.200"]),
        (["10:30:00.250000"], "%H:%M:%S.%f", [dt.time(10, 30, 0, 250_000)]),
        (
            ["1/2/2024 10:30:00.25"],
            "%d/%m/%Y %H:%M:%S.%f",
            [dt.datetime(2024, 2, 1, 10, 30, 0, 250_000)],
        ),
        (
            ['"2024-02-01 10:30:00,25"'],
            "%Y-%m-%d %H:%M:%S,%f",
            [dt.datetime(2024, 2, 1, 10, 30, 0, 250_000)],
        ),
        (["2024-05-01"], "%Y-%d-%m", [dt.date(2024, 1, 5)]),
        (["2024-05-01", "2024-05-13"], "%Y-%d-%m", ["2024-05-01", "2024-05-13"]),
        (["2024-05-01", "02/03/2024"], "%d/%m/%Y", [dt.date(2024, 5, 1), dt.date(2024, 3, 2)]),
        (["1/25/2024", "1/26/24"], None, ["1/25/2024", "1/26/24"]),
        (["1/25/2024", "1/26/24"], "%m/%d/%Y", ["1/25/2024", "1/26/24"]),
        (["1/26/24"], "%m/%d/%y", [dt.date(2024, 1, 26)]),
        (["0024-01-26"], None, [dt.date(24, 1, 26)]),
        (["9999-12-31T23:59:59-05:00"], None, ["9999-12-31T23:59:59-05:00"]),
        (["0001-01-01T00:00:00+05:00"], None, ["0001-01-01T00:00:00+05:00"]),
        (
            ["2024-03-01", "1/25/2024", "2 Feb 2024"],
            None,
            [dt.date(2024, 3, 1), dt.date(2024, 1, 25), dt.date(2024, 2, 2)],
        ),
        (
            ["25/1/2024"] * 60 + ["2024-03-01"] * 7,
            None,
            [dt.date(2024, 1, 25)] * 60 + [dt.date(2024, 3, 1)] * 7,
        ),
    ],
)
def test_dates(db, write, cells, format, expected):
    options = {"date_format": format} if format else {}
    assert load_cells(db, write, cells, **options)[0] == expected


def test_a_date_that_would_lose_its_time_or_leave_the_calendar_is_refused(db, write):
    with pytest.raises(LoadError, match=r"line 3: .* is not a valid date"):
        load_cells(db, write, ["2024-01-01 00:00", "2024-01-01 18:45"], kinds={"x": "date"})
    far = pl.DataFrame({"id": [1], "x": pl.Series([5_000_000]).cast(pl.Date)})
    with pytest.raises(LoadError, match="row 1: column `x` has a year that is not from 1 to 9999"):
        db.load_nodes(far, label="P", key="id")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id\tx\ty\na\t4.120\t17,25\nb\t730\t3\n", None),
        ("id;x;y\na;4.120;1.017,5\nb;730;NA\n", [4120, 730]),
        ("id\tx\ty\na\t4.120\t1,2\nb\t730\t3,4,5\n", [4.12, 730.0]),
        ("id;x;y\na;1.234;0.5\nb;2.500;1\n", [1.234, 2.5]),
        ("id;x;y\na;1.234;1,2\nb;2.500;3,4,5\n", None),
        ('id,x,y\na,4.120,"17,25"\nb,730,3\n', None),
    ],
)
def test_only_other_numbers_settle_the_decimal_mark(db, write, text, expected):
    file = write("p.txt", text)
    if expected is None:
        with pytest.raises(LoadError, match=r"line 2: .* two ways\nHint: set `decimal`"):
            db.load_nodes(file, label="P", key="id")
        return
    report = db.load_nodes(file, label="P", key="id")
    assert repr([each["x"] for each in nodes(db)]) == repr(expected)
    assert (("x", "decimal", 1, ",") in guesses(report)) == (expected[0] == 4120)


@pytest.mark.parametrize(
    "cells",
    [
        ["731204", "52E814"],
        ["731204", "12E3"],
        ["1.5", "1e999"],
        ["1.5", "1e-999"],
        ["1.5", "9007199254740993"],
    ],
)
def test_what_a_float_cannot_hold_stays_text(db, write, cells):
    values, report = load_cells(db, write, cells)
    assert (values, guesses(report)) == (cells, [("x", "text", 1, None)])


@pytest.mark.parametrize(
    ("decimals", "expected"),
    [
        (["1234567890123456789"], [1234567890123456789]),
        (["1.25", "3.00"], [1.25, 3.0]),
        (["1234567890123456789.25"], ["1234567890123456789.25"]),
        (["123456789012345678901234"], ["123456789012345678901234"]),
    ],
)
def test_decimals_stay_exact(db, tmp_path, decimals, expected):
    frame = pl.DataFrame({"id": range(len(decimals)), "x": list(map(Decimal, decimals))})
    frame.write_parquet(tmp_path / "p.parquet")
    db.load_nodes(tmp_path / "p.parquet", label="P", key="id")
    assert repr([each["x"] for each in nodes(db)]) == repr(expected)


# Later loads


def test_placeholders_alone_set_no_kind_and_are_counted(db, write):
    report = load_cells(db, write, ["NA", "NA", "-"])[1]
    assert guesses(report) == [("x", "placeholder", 1, "-"), ("x", "placeholder", 2, "NA")]
    assert load_cells(db, write, ["5"])[0] == [5, None, None]


def test_json_tells_null_from_a_field_that_is_left_out(db, write):
    def load(*records):
        file = write("p.json", json.dumps(records))
        return db.load_nodes(file, label="P", key="id").nodes[0].cleared

    load(*({"id": key, "age": 5, "room": "A", "home": {"city": "Rye"}} for key in "ab"))
    assert load({"id": "a", "age": None}, {"id": "b", "age": None}) == 2
    assert load({"id": "a", "room": 7, "home": None}, {"id": "b", "home": {"city": "Ely"}}) == 1
    assert [(each["age"], each["room"], each["home.city"]) for each in nodes(db)] == [
        (None, "7", None),
        (None, "A", "Ely"),
    ]
    with pytest.raises(LoadError, match=r"item 1 has two fields that give `a\.b`"):
        load({"id": "a", "a.b": 1, "a": {"b": 2}})


def test_a_keyed_relationship_keeps_what_a_json_row_leaves_out(db, write):
    for records in ([{"w": 1, "n": 2}] * 2, [{"w": 3}, {"n": None}]):
        records = [
            {"source": "a", "target": end, **each} for end, each in zip("bc", records, strict=True)
        ]
        db.load(write("e.json", json.dumps(records)), key=[])
    assert links(db, "w", "n") == [("a", "b", 3, 2), ("a", "c", 1, None)]


def test_every_bad_cell_is_named_and_its_row_can_be_set_aside(db, write):
    db.load_nodes(write("p.csv", "id,n,day\na,1,2024-01-01\n"), label="P", key="id")
    later = write("q.csv", "id,n,day\nb,x,2024-01-02\nc,2,soon\nd,007,2024-01-03\ne,4,2024-01-04\n")
    with pytest.raises(
        LoadError, match=r"line 2: 'x'.*\n.*line 3: 'soon'.*\n.*line 4: '007'.*\nHint: .*on_invalid"
    ):
        db.load_nodes(later, label="P", key="id")
    report = db.load_nodes(later, label="P", key="id", on_invalid="skip")
    assert [(each["id"], each["n"]) for each in nodes(db)] == [("a", 1), ("e", 4)]
    assert [(each.count, each.first_line) for each in report.causes] == [(1, 3), (2, 2)]
    with pytest.raises(LoadError, match=r"line 21: .*\nand 30 more cells"):
        load_cells(db, write, ["x"] * 50, kinds={"x": "integer"})


def test_rejects_are_grouped_by_cause_with_the_rarest_first(db, path, write, capsys):
    db.load_nodes(pl.DataFrame({"id": ["a"]}), label="P", key="id")
    write("e.csv", "s,t\n" + "a,\n" * 300 + "a,x\na,y\n")
    edges = '[[edges]]\nfile = "e.csv"\ntype = "R"\nsource = ["P", "s"]\ntarget = ["P", "t"]\non_missing = "skip"'
    main(["load", str(path), str(write("m.toml", edges)), "--format", "json"])
    report = json.loads(capsys.readouterr().out)
    assert [(each["cause"], each["count"]) for each in report["causes"]] == [
        ("there is no such P", 2),
        ("column `t` is empty", 300),
    ]
    assert pl.read_csv(report["rejects"])["reason"][:2].to_list() == [
        "there is no P x",
        "there is no P y",
    ]


# Sets and comments


def test_a_set_is_a_guess_in_the_report(db, write):
    values, report = load_cells(db, write, ["R|D", "R|D", "Sales", "R|D"])
    assert (values[0], report.guesses) == ("R|D", [])
    with scratch_database() as other:
        values, report = load_cells(other, write, ["R|D", "R", "D|R"])
    assert (values[0], guesses(report)) == (["R", "D"], [("x", "set", 2, "|")])


def test_joined_columns_are_text(db, write):
    file = write("p.csv", "id,first,last\n1,Ann,Lee\n2,Ann,Ray\n3,Bo,Lee\n")
    db.load_nodes(file, label="P", key="id", derive={"name": {"join": ["first", "last"]}})
    assert [each["name"] for each in nodes(db)] == ["Ann|Lee", "Ann|Ray", "Bo|Lee"]


def test_a_link_that_starts_like_a_comment_is_a_link_or_a_reject(db, write):
    report = db.load(write("e.txt", "#x a\na b\n# a remark\nb #x\n#y b\n"), header=False)
    assert links(db) == [("#x", "a"), ("a", "b"), ("b", "#x")]
    assert (report.skipped_rows["line"].to_list(), guesses(report)) == (
        [5],
        [(None, "comment", 2, None)],
    )


def test_a_last_row_with_only_a_key_is_data(db, write):
    text = "id,x\nAlien,1\n#,2\nThe Lord of the Rings,\n"
    assert db.load_nodes(write("p.csv", text), label="P", key="id").nodes[0].added == 3
    text = "id,x\na,1\nAll of the figures were rounded to thousands,\n"
    with pytest.raises(LoadError, match=r"line 3: .* may be a footnote, or a row"):
        db.load_nodes(write("p.csv", text), label="P", key="id")


def test_the_stored_kind_decides_what_a_cell_leaves_open(db, write):
    first = [{"id": "a", "f": 0.5, "v": [1], "s": ["x"], "m": {"n": 1}}]
    db.load_nodes(write("p.json", json.dumps(first)), label="P", key="id")
    db.load_nodes(write("p.json", '[{"id": "a", "v": [], "m": null}]'), label="P", key="id")
    db.load_nodes(write("p.csv", 'id,f,s\na,1E5,"[1, 2]"\n'), label="P", key="id")
    assert [nodes(db)[0].get(name) for name in ("f", "v", "s", "m.n")] == [
        1e5,
        [],
        ["1", "2"],
        None,
    ]
    structs = pl.DataFrame({"id": ["a"], "x": [{"text": "hi", "date": "2020"}]})
    with pytest.raises(LoadError, match="Column `x` of the frame has the type Struct"):
        db.load_nodes(structs, label="P", key="id")


@pytest.mark.parametrize("source", ["polars", "pandas", "json", "csv", "numpy's csv"])
def test_embeddings_are_lists_of_numbers(db, write, source):
    vectors = [[0.1, -2.0, 3e-9], [1.0, 2.0, 3.0]]
    sources = {
        "polars": lambda: pl.DataFrame(
            {"id": [1, 2], "x": pl.Series(vectors, dtype=pl.Array(pl.Float32, 3))}
        ),
        "pandas": lambda: pd.DataFrame({"id": [1, 2], "x": list(np.array(vectors))}),
        "json": lambda: write(
            "p.jsonl", '{"id": 1, "x": [0.1, -2, 3e-9]}\n{"id": 2, "x": [1, 2, 3]}'
        ),
        "csv": lambda: write("p.csv", 'id,x\n1,"[0.1, -2, 3e-9]"\n2,"[1, 2, 3]"'),
        "numpy's csv": lambda: write("p.csv", "id,x\n1,[ 1.e-01 -2.e+00  3.e-09]\n2,[1. 2. 3.]"),
    }
    db.load_nodes(sources[source](), label="P", key="id")
    assert repr([each["x"] for each in nodes(db)]) == repr(vectors)
    with pytest.raises(LoadError, match="list of numbers with a gap"):
        db.load_nodes(pl.DataFrame({"id": [3], "x": [[1.0, None]]}), label="P", key="id")

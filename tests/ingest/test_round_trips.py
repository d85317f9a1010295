"""Random typed tables, written in each format and spelling, come back as they were or are refused."""

import csv
import datetime as dt
import io
import json
import os
import re
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import networkx as nx
import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliquescope import LoadError
from cliquescope.ingest import records
from tests.support import nodes, scratch_database

EXAMPLES = int(os.environ.get("CLIQUESCOPE_TEST_TABLES", 40))
DAYS = st.dates(dt.date(1901, 1, 1), dt.date(2200, 1, 1))
CLOCKS = st.times().map(
    lambda time: time.replace(microsecond=time.microsecond // 250_000 * 250_000, fold=0)
)
# Text starts and ends with a letter that is in no number or placeholder, so it can only be text.
TEXT = st.text("ab é€,;|\t\"\\'\n#%-.019", max_size=8).map(lambda text: f"w{text}z")
KINDS = {
    "integer": st.integers(-(10**15) + 1, 10**15 - 1) | st.integers(-2000, 2000),
    "float": st.builds(
        lambda digits, places: digits / 10**places, st.integers(-(10**9), 10**9), st.integers(1, 5)
    ),
    "text": TEXT,
    "code": st.from_regex(r"0[0-9]{1,5}", fullmatch=True),
    "boolean": st.booleans(),
    "date": DAYS,
    "datetime": st.builds(dt.datetime.combine, DAYS, CLOCKS).filter(lambda each: each.hour),
    "time": CLOCKS,
}


@st.composite
def tables(draw, kinds=tuple(KINDS)):
    height = draw(st.integers(1, 6))
    columns = {"id": [f"k{row}" for row in range(height)]}
    for number, kind in enumerate(draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=4))):
        others = draw(st.lists(st.none() | KINDS[kind], min_size=height - 1, max_size=height - 1))
        columns[f"{kind}{number}"] = [draw(KINDS[kind]), *others]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


SPELLINGS = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "decimal": st.sampled_from(".,"),
        "grouped": st.booleans(),
        "day": st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]),
        "null": st.sampled_from(["", "NA", "\\N"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "newline": st.sampled_from(["\n", "\r\n"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "title": st.sampled_from(["", "# Exported today\n", "Staff list\n\n"]),
    }
)


def spelt(name, value, how):
    if value is None:
        return "" if name.startswith(("text", "code")) else how["null"]
    if type(value) in (int, float):
        text = format(value, "," * how["grouped"] + (".5f" if type(value) is float else "d"))
        text = text.rstrip("0").removesuffix(".") if type(value) is float else text
        return text.translate(str.maketrans(".,", ",.")) if how["decimal"] == "," else text
    if isinstance(value, dt.datetime):
        return f"{value:{how['day']}} {value.time()}"
    return format(value, how["day"]) if isinstance(value, dt.date) else str(value)


def check(table, load):
    """Returns whether it loaded. Text that was taken for a set has to be among the guesses."""
    with scratch_database() as db:
        try:
            report = load(db)
        except LoadError as error:
            names_the_place = re.search(r"(line|row|item) \d+", error.problem)
            assert names_the_place, error  # noqa: PT017
            return False
        sets = {each.column for each in report.guesses if each.kind == "set"}
        found = [{name: row[name] for name in table[0].keys() - sets} for row in nodes(db)]
    assert found == [{name: row[name] for name in row.keys() - sets} for row in table]
    for name in found[0]:
        assert type(found[0][name]) is type(table[0][name]) or found[0][name] % 1 == 0
    return True


def is_misleading(table, how):
    """Whether the file equals one that means something else in the usual spelling.

    So it is with 1.234 for a thousand or "1,234" for a fraction, if nothing else has a mark.
    """
    for name in table[0] if how["decimal"] == "," else ():
        cells = [spelt(name, row[name], how) for row in table if type(row[name]) in (int, float)]
        for mark in ".,":
            usual = rf"-?\d+(\{mark}\d{{3}})*"
            if mark in "".join(cells) and all(re.fullmatch(usual, cell) for cell in cells):
                return how["separator"] != ";"
    return False


def test_delimited_text():
    outcomes = Counter()

    @settings(max_examples=5 * EXAMPLES)
    @given(tables(), SPELLINGS)
    def round_trip(table, how):
        text = io.StringIO()
        writer = csv.writer(
            text, delimiter=how["separator"], quoting=how["quoting"], lineterminator=how["newline"]
        )
        writer.writerows(
            [table[0], *([spelt(*cell, how) for cell in row.items()] for row in table)]
        )
        options = {"decimal": how["decimal"]} if is_misleading(table, how) else {}
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / ("p.tsv" if how["separator"] == "\t" else "p.csv")
            file.write_bytes((how["title"] + text.getvalue()).encode(how["encoding"]))
            outcomes[
                check(table, lambda db: db.load_nodes(file, label="P", key="id", **options))
            ] += 1

    round_trip()
    assert outcomes[True] > 2 * outcomes[False]


def write_json(table, file):
    file.write_text(json.dumps(table, default=lambda value: value.isoformat()))


def write_lines(table, file):
    filled = ({name: each for name, each in row.items() if each is not None} for row in table)
    file.write_text(
        "\n".join(json.dumps(row, default=str, ensure_ascii=False) for row in filled), "utf-8"
    )


def write_workbook(table, file):
    book = openpyxl.Workbook()
    for row in [list(table[0]), *(list(row.values()) for row in table)]:
        book.active.append(row)
    book.save(file)


def write_sql(table, file):
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute(f"CREATE TABLE t ({', '.join(table[0])})")
        marks = ", ".join("?" * len(table[0]))
        cells = [
            [str(each) if isinstance(each, dt.date | dt.time) else each for each in row.values()]
            for row in table
        ]
        connection.executemany(f"INSERT INTO t VALUES ({marks})", cells)


def write_graph(table, file):
    graph = nx.Graph()
    for row in table:
        graph.add_node(
            row["id"],
            **{name: each for name, each in row.items() if each is not None and name != "id"},
        )
    if file.suffix == ".graphml":
        nx.write_graphml(graph, file)
    else:  # Its ids count from 0, and it writes an integer past 32 bits as text.
        lines = (
            re.sub(r"^    id (\d+)$", r'    id "k\1"', line) for line in nx.generate_gml(graph)
        )
        file.write_text("\n".join(re.sub(r'(integer\d) "(.*)"', r"\1 \2", line) for line in lines))


FORMATS = {
    "json": (write_json, KINDS),
    "jsonl": (write_lines, KINDS),
    "parquet": (lambda table, file: pl.DataFrame(table).write_parquet(file), KINDS),
    "xlsx": (write_workbook, KINDS),
    "sql": (write_sql, KINDS.keys() - {"boolean"}),
    "graphml": (write_graph, ["integer", "float", "text", "code", "boolean"]),
    "gml": (write_graph, ["integer", "float", "text", "code"]),
}


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=EXAMPLES)
@given(st.data())
def test_typed_formats(format, data):
    write, kinds = FORMATS[format]
    table = data.draw(tables(tuple(sorted(kinds))))
    with tempfile.TemporaryDirectory() as folder:
        write(table, file := Path(folder) / f"p.{format}")
        if format in ("graphml", "gml"):
            assert check(table, lambda db: db.load(file, label="P"))
        elif format == "sql":
            assert check(
                table, lambda db: db.load_nodes(f"sqlite:///{file}", table="t", label="P", key="id")
            )
        else:
            assert check(table, lambda db: db.load_nodes(file, label="P", key="id"))


@settings(max_examples=10 * EXAMPLES)
@given(st.text('a,"\n ', max_size=25), st.integers(1, 4))
def test_records_are_those_of_pythons_csv_module(text, lines_per_piece):
    """Also where people's quotes are loose, and wherever the text is cut into pieces."""
    reader, expected, line = (
        csv.reader(io.StringIO(text), skipinitialspace=True, strict=True),
        [],
        1,
    )
    try:
        for row in reader:
            if any(cells := [cell.strip(" ") for cell in row]):
                expected.append((line, cells))
            line = reader.line_num + 1
    except csv.Error:
        expected = None
    lines = text.splitlines(keepends=True)
    pieces = [
        "".join(lines[at : at + lines_per_piece]) for at in range(0, len(lines), lines_per_piece)
    ]
    try:
        found = [
            each
            for frame in records.split_records(pieces, ",", "text")
            for each in zip(frame["line"], records.leading_rows(frame, len(frame)), strict=True)
        ]
    except LoadError:
        found = None
    # We also take blanks after a closing quote.
    assert found == expected or (expected is None and '" ' in text)

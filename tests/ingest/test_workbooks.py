"""A workbook's cell means what the person who saved it sees."""

import datetime as dt
import zipfile

import openpyxl
import pytest

from cliquescope import LoadError
from tests.files import guesses
from tests.support import nodes


@pytest.fixture
def load_book(db, tmp_path):
    def load(cells, change=lambda sheet: None, **options):
        book = openpyxl.Workbook()
        for row in cells:
            book.active.append(row)
        change(book.active)
        book.save(tmp_path / "p.xlsx")
        report = db.load_nodes(tmp_path / "p.xlsx", label="P", key="id", **options)
        return [each.get("x") for each in nodes(db)], report

    return load


def formatted(format):
    def change(sheet):
        for (cell,) in sheet.iter_rows(min_row=2, min_col=2, max_col=2):
            cell.number_format = format

    return change


def test_a_merged_cell_gives_its_value_to_each_row(load_book):
    cells = [["Staff"], ["id", "x"], ["a", "Sales"], ["b"], ["c"], ["d"]]
    values, report = load_book(
        cells, lambda sheet: [sheet.merge_cells(each) for each in ("A1:B1", "B3:B5")]
    )
    assert (values, guesses(report)[-1]) == (["Sales"] * 3 + [None], (None, "merged", 1, None))
    with pytest.raises(LoadError, match="row 2: a merged cell of the header"):
        load_book([["id", "x"], [None, "kg"], ["a", 1]], lambda sheet: sheet.merge_cells("A1:A2"))


def test_a_formula_without_a_result_is_refused(db, load_book, tmp_path):
    with pytest.raises(LoadError, match="cell B3: the formula has no saved result"):
        load_book([["id", "x"], ["a", 1], ["b", "=B2*2"]])
    for result in (0, 2):
        with (
            zipfile.ZipFile(tmp_path / "p.xlsx") as old,
            zipfile.ZipFile(tmp_path / "q.xlsx", "w") as new,
        ):
            for name in old.namelist():
                content = old.read(name).replace(b"<v></v>", b"<v />").replace(b"<v/>", b"<v />")
                new.writestr(name, content.replace(b"<v />", b"<v>%d</v>" % result))
        if result:
            db.load_nodes(tmp_path / "q.xlsx", label="P", key="id")
        else:  # What a program that cannot calculate saves.
            with pytest.raises(LoadError, match="no saved result"):
                db.load_nodes(tmp_path / "q.xlsx", label="P", key="id")
    assert [each["x"] for each in nodes(db)] == [1, 2]


@pytest.mark.parametrize(
    ("format", "numbers", "expected"),
    [
        ("00000", [2134, 90210], ["02134", "90210"]),
        ("00000", [90210], ["90210"]),
        (r"000\-00\-0000", [12345678], ["012-34-5678"]),
        ('"A"000', [7], ["A007"]),
        ("[$-407]00000_ ;@", [2134], ["02134"]),
        ("# 0/0", [3], [3]),
        ("0 000", [1234], [1234]),
        ("00", [5, 12.5], [5, 12.5]),
        ('hh"h"mm', [1], [dt.timedelta(1)]),
        ("h:mm", [45352.5], [dt.datetime(2024, 3, 1, 12)]),
        ("#,##0.00", [1234.567], [1234.567]),
        ('0 "kg"', [5], [5]),
        ("hh:mm", [0.25], [dt.time(6)]),
        ("hh:mm", [0.25, 1], [dt.timedelta(hours=6), dt.timedelta(1)]),
        ("h:mm:ss", [1.5], [dt.timedelta(hours=36)]),
    ],
)
def test_a_cell_means_what_its_format_shows(load_book, format, numbers, expected):
    cells = [["id", "x"], *([f"n{at}", each] for at, each in enumerate(numbers))]
    assert load_book(cells, formatted(format))[0] == expected


@pytest.mark.parametrize(
    "below",
    [
        [["Source: the census"]],
        [[], ["Figures rounded"], ["2024"]],
        [["* Estimated by the office"]],
    ],
)
def test_a_footnote_is_no_node(load_book, below):
    values, report = load_book([["id", "x"], ["a", 1], ["b", 2], ["c"], *below])
    assert (values, [each.kind for each in report.guesses]) == ([1, 2, None], ["footnote"])


def test_a_footnote_below_a_table_that_starts_further_right(load_book):
    assert load_book([[None, "id", "x"], [None, "a", 1], [None, "Source: us"]])[0] == [1]


def test_a_sheets_numbers_and_dates_are_not_guessed_again(db, load_book):
    cells = [["id", "x", "y", "z"], ["a", dt.date(2024, 5, 1), 1.234, "0,5"], ["b", "2024-05-01"]]
    dates, _ = load_book(cells, date_format="%Y-%d-%m")
    assert (dates, nodes(db)[0]["y"]) == ([dt.date(2024, 5, 1), dt.date(2024, 1, 5)], 1.234)

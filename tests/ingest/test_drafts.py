"""Drafted manifests load as they are, with the true links and no others."""

import random
import tomllib
import zipfile

import openpyxl
import polars as pl
import pytest

import cliquescope
from cliquescope.cli import main
from cliquescope.cli.flights import flights_folder
from kit.faults import LOADERS
from kit.networks import SHARED_DATA
from tests.support import needs_shared, value

HETERO = SHARED_DATA / "hetero"


class Draft:
    def __init__(self, db, folder, files):
        main(["init", *map(str, files), "-o", str(path := folder / "draft.toml")])
        self.report, self.text = db.load(path), path.read_text()
        described, manifest = db.info(), tomllib.loads(self.text)
        self.keys = {each["label"]: each["key"] for each in described["labels"]}
        self.links = {
            (each["source"], each["type"], each["target"]): each["count"]
            for each in described["relationships"]
        }
        ends = [edges[end] for edges in manifest.get("edges", ()) for end in ("source", "target")]
        for table in manifest.get("tables", ()):
            ends += [
                (each["label"], each["key"])
                for name, each in table["entities"].items()
                if name != "this"
            ]
        self.references = {
            (key if isinstance(key, str) else "+".join(key), label) for label, key, *_ in ends
        }


@pytest.fixture
def draft(db, tmp_path):
    def of(**tables):
        for name, columns in tables.items():
            pl.DataFrame(columns).write_csv(tmp_path / f"{name}.csv")
        return Draft(db, tmp_path, [tmp_path / f"{name}.csv" for name in tables])

    return of


def drawn(values, count, seed=0):
    return random.Random(seed).choices(list(values), k=count)


def test_small_integers_are_no_evidence(draft):
    made = draft(
        users={
            "id": range(1, 301),
            "age": drawn(range(18, 80), 300),
            "office_id": drawn(range(1, 41), 300),
        },
        items={
            "id": range(1, 51),
            "stock": drawn(range(1, 51), 50),
            "num_users": drawn(range(1, 300), 50),
        },
        orders={
            "id": range(1, 901),
            "user_id": drawn(range(1, 301), 900),
            "itemID": drawn(range(1, 51), 900, 1),
            "quantity": drawn(range(1, 9), 900),
        },
    )
    assert made.references == {("user_id", "User"), ("itemID", "Item")}
    assert made.keys == dict.fromkeys(["User", "Item", "Order"], "id")
    assert "# Doubtful: `office_id` may refer to" in made.text


def test_values_that_chance_would_not_give_are_evidence(draft):
    staff, codes = (
        random.Random(0).sample(range(10**6), 60),
        [f"{a}{b}X" for a in "ABCDEF" for b in "KLMNO"],
    )
    made = draft(
        staff={"id": staff, "manager_id": [None, *drawn(staff[:5], 59)]},
        depots={"code": codes, "size": range(30)},
        trips={"trip_id": range(200), "driver_id": drawn(staff, 200), "origin": drawn(codes, 200)},
    )
    assert made.references == {("manager_id", "Staff"), ("driver_id", "Staff"), ("origin", "Depot")}


def test_a_composite_key_and_a_table_that_is_both(draft):
    lines = [(order, line) for order in range(1, 81) for line in (1, 2, 3)]
    made = draft(
        orders={"order_id": range(1, 81), "total": drawn(range(500), 80)},
        order_lines={
            "order_id": [each[0] for each in lines],
            "line_no": [each[1] for each in lines],
            "price": drawn(range(90), 240),
        },
        agents={"agent_id": range(1, 6)},
        returns={
            "order_id": [3, 3, 9, 40, 9],
            "line_no": [1, 2, 2, 3, 2],
            "agent_id": [1, 2, 2, 5, 4],
        },
    )
    assert made.links == {
        ("OrderLine", "HAS_ORDER", "Order"): 240,
        ("OrderLine", "RETURNS", "Agent"): 5,
    }


def test_ids_that_only_look_alike(draft):
    made = draft(
        invoices={"InvoiceId": range(1, 41), "total": drawn(range(500), 40)},
        invoice_lines={"InvoiceLineId": range(1, 201), "InvoiceId": drawn(range(1, 41), 200)},
        draft_invoices={"InvoiceId": range(1, 11), "total": drawn(range(500), 10)},
        staff={"StaffId": range(1, 9), "ReportsTo": [None, 1, 2, 2, 2, 1, 6, 6]},
    )
    assert made.links == {
        ("InvoiceLine", "HAS_INVOICE", "Invoice"): 200,
        ("Staff", "HAS_REPORTS_TO", "Staff"): 7,
    }


def test_columns_that_are_unique_by_chance_are_no_key(draft):
    days = [f"2024-{month:02}-{day:02}" for month in range(1, 13) for day in range(1, 29)]
    made = draft(
        boats={"boat_id": range(100)},
        trips={
            "boat_id": [*range(100), *range(20)],
            "left": days[:120],
            "hours": drawn(range(900), 120),
        },
        berths={"boat_id": sorted([*range(100)] * 3), "deck": [1, 2, 3] * 100},
    )
    assert (made.keys["Trip"], made.keys["Berth"]) == ("row", "key")


def test_a_wide_table_gives_entities_but_not_of_flags_dates_or_amounts(draft, db):
    made = draft(
        visits={
            "doctor": drawn(["Ann Lee", "Bo Ray", "Cy Fox", "Di Kim"], 100),
            "ward": drawn(["East", "West", "North"], 100, 1),
            "drug": drawn(["aspirin", "insulin", "codeine"], 100, 2),
            "urgent": drawn(["yes", "no"], 100),
            "day": drawn(["2024-01-01", "2024-01-02", "2024-01-03"], 100, 3),
            "dose": drawn(["5 mg", "10 mg", "20 mg"], 100, 4),
        }
    )
    assert made.keys.keys() == {"Visit", "Doctor", "Ward", "Drug"}
    assert value(db, "MATCH (v:Visit) RETURN count(v.dose)") == 100  # Equal rows too.
    assert value(db, "MATCH CLIQUE (:Doctor), (:Ward), (:Drug) RETURN count(*)") == 36


def test_parts_of_one_table_and_a_repeated_key(draft):
    made = draft(
        films_1={"film_id": [*range(20), 3], "year": range(1990, 2011)},
        films_2={"film_id": range(20, 40), "year": range(1990, 2010)},
    )
    assert made.keys == {"Film": "film_id"}
    assert made.report.skipped_rows["line"].to_list() == [22]


@pytest.mark.parametrize("above", ["Visits\nMarch 2024\n\n", "Visits,,,\n,,,\n", "Who,,What,\n"])
def test_titles_above_the_header(db, tmp_path, write, above):
    file = write(
        "visits.csv", above + "doctor,ward,age,dose\n" + "Ann,East,31,2\nBo,East,31,3\n" * 3
    )
    Draft(db, tmp_path, [file])
    assert value(db, "MATCH (v:Visit) RETURN sum(v.dose)") == 15


def test_a_workbook_with_a_title_and_two_sheets(db, tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "shops"
    for row in (["All our shops"], [], ["shop_id", "town", "staff"], [1, "Rye", 4], [2, "Ely", 6]):
        book.active.append(row)
    tills = book.create_sheet("tills")
    for row in (["till_id", "shop_id"], [1, 1], [2, 1], [3, 2]):
        tills.append(row)
    book.save(tmp_path / "chain.xlsx")
    assert Draft(db, tmp_path, [tmp_path / "chain.xlsx"]).links == {("Till", "HAS_SHOP", "Shop"): 3}


def test_the_flights(db, tmp_path):
    flights = pl.read_csv(
        zipfile.ZipFile(flights_folder() / "flights.csv.zip").read("flights.csv"),
        infer_schema=False,
    )
    flights.head(5000).write_csv(tmp_path / "flights.csv")
    made = Draft(db, tmp_path, [*flights_folder().glob("*.csv"), tmp_path / "flights.csv"])
    assert made.references == {
        ("carrier", "Airline"),
        ("tailnum", "Plane"),
        ("origin", "Airport"),
        ("dest", "Airport"),
    }
    assert value(db, "MATCH CLIQUE (:Airline), (:Plane), (:Airport) RETURN count(*)")
    with pytest.raises(SystemExit, match="exists already"):
        main(["init", str(tmp_path / "flights.csv"), "-o", str(tmp_path / "draft.toml")])


@needs_shared
@pytest.mark.parametrize(
    ("files", "references"),
    [
        ("movies-small/*", "movieId Movie; person_tmdbId Person"),
        (
            "openflights/*.dat",
            "column4 Country; column7 Country; column2 Airline; column4 Airport; column6 Airport",
        ),
        (
            "imdb5000/*",
            "actor_1_name Actor; actor_2_name Actor; actor_3_name Actor; director_name Director; country Country; language Language; content_rating ContentRating",
        ),
        (
            "lahman/2018-02-17/*",
            "playerID Person; yearID+teamID Team; year.key+team.key Team; park.key Park; schoolID School; awardID Award; franchID TeamsFranchise; NAassoc TeamsFranchise",
        ),
    ],
)
def test_public_tables(db, tmp_path, files, references):
    made = Draft(db, tmp_path, sorted(HETERO.glob(files)))
    assert made.references == {tuple(each.split()) for each in references.split("; ")}


@needs_shared
def test_ldbc_has_the_links_of_its_written_manifest(db, tmp_path):
    made = Draft(db, tmp_path, sorted(HETERO.glob("ldbc-snb-tiny/*/*.csv")))
    with cliquescope.connect(tmp_path / "written.db") as written:
        report = written.load(LOADERS / "ldbc-snb.toml", data=HETERO / "ldbc-snb-tiny")

    def sizes(report):
        return {each.table.casefold(): each.added for each in report.relationships}

    assert sizes(made.report) == sizes(report)

"""Files as people save them give the same network as clean ones, or a message with the cause."""

import bz2
import datetime as dt
import gzip
import io
import lzma
import zipfile

import pandas as pd
import polars as pl
import pytest

from cliquescope import LoadError
from cliquescope.ingest import files
from tests.support import nodes, rows, value

CLEAN = 'id,name,born,height\np1,Zoë,1950-03-24,1.75\np2,"Lee, Bo",1961-11-02,2000.5\n'
PEOPLE = [
    {"id": "p1", "name": "Zoë", "born": dt.date(1950, 3, 24), "height": 1.75},
    {"id": "p2", "name": "Lee, Bo", "born": dt.date(1961, 11, 2), "height": 2000.5},
]


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.csv", text)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.csv", CLEAN),
        ("p.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("p.csv", CLEAN.replace("\n", "\r")),
        ("p.csv", CLEAN.encode("cp1252")),
        ("p.csv", CLEAN.encode("utf-16")),
        ("p.csv", CLEAN.replace(" ", "\u00a0")),
        ("p.csv", CLEAN.replace("ë", "e\u0308")),
        ("p.csv", "People,,,\nExported: today\n\n" + CLEAN + ",,,\n  \n"),
        ("p.csv", "# a comment\n" + CLEAN.replace("id,name", "ID , name") + "# another\n"),
        ("p.csv", CLEAN.replace("\n", ",\n")),
        (
            "p.csv",
            "sep=;\nid;name;born;height\np1;Zoë;24.03.1950;1,75\np2;Lee, Bo;02.11.1961;2.000,5\n",
        ),
        (
            "p.tsv",
            "id\tname\tborn\theight\np1\tZoë\t3/24/1950\t1.75\np2\tLee, Bo\t11/2/1961\t2,000.5",
        ),
        ("p.txt", "height|born|name|id\n1.75|24 Mar 1950|Zoë|p1\n2.0005e3|2 Nov 1961|Lee, Bo|p2"),
        ("p.csv.gz", gzip.compress(CLEAN.encode())),
        ("p.csv.bz2", bz2.compress(CLEAN.encode())),
        ("p.csv.xz", lzma.compress(CLEAN.encode())),
        ("p.zip", zipped(p=CLEAN)),
    ],
    ids=lambda each: each if isinstance(each, str) and len(each) < 10 else "",
)
def test_spellings_of_one_table(db, write, name, content):
    db.load_nodes(write(name, content), label="P", key="id")
    assert nodes(db) == PEOPLE


def test_frames_and_parquet(db, tmp_path, write):
    pl.DataFrame(PEOPLE).write_parquet(parquet := tmp_path / "p.parquet", compression="zstd")
    sources = [
        parquet,
        write("p.parquet.gz", gzip.compress(parquet.read_bytes())),
        pl.DataFrame(PEOPLE).lazy(),
    ]
    sources += [
        pd.DataFrame(PEOPLE),
        pd.DataFrame(PEOPLE).set_index("id"),
        write("two.zip", zipped(p=CLEAN, q="")) / "p.csv",
    ]
    for number, source in enumerate(sources):
        db.load_nodes(source, label=f"P{number}", key="id")
        assert nodes(db, f"P{number}") == PEOPLE


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2", ""], [1, -2, None]),
        (["1", "NA", "#DIV/0!", "\\N"], [1, None, None, None]),
        (["1"] * 30_000 + ["0.25"], [1.0] * 30_000 + [0.25]),
        (["1"] * 30_000 + ["one"], ["1"] * 30_000 + ["one"]),
        (["1²", "2"], ["1²", "2"]),
        (["007", "12"], ["007", "12"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["NA", "DE", "\\N"], ["NA", "DE", None]),
        (["TRUE", "false"], [True, False]),
        (
            ["2024-01-31 18:30", "2024-02-01"],
            [dt.datetime(2024, 1, 31, 18, 30), dt.datetime(2024, 2, 1)],
        ),
        (
            ["2024-01-31T18:30:00+01:00", "2024-01-31T18:30:00Z"],
            [dt.datetime(2024, 1, 31, hour, 30, tzinfo=dt.UTC) for hour in (17, 18)],
        ),
        (["18:30", "06:00:01.5"], [dt.time(18, 30), dt.time(6, 0, 1, 500_000)]),
        (["PT1H30M", "P2D"], [dt.timedelta(minutes=90), dt.timedelta(2)]),
        (["a|b", "b", "a|b|c"], [["a", "b"], ["b"], ["a", "b", "c"]]),
        (["\"['a', 'b']\"", "[]"], [["a", "b"], []]),
        (["Up | Down", "Up | Out"], ["Up | Down", "Up | Out"]),
    ],
    ids=lambda each: str(each[-1]),
)
def test_kinds_come_from_the_whole_column(db, write, cells, expected):
    db.load_nodes(
        write("p.csv", "id,x\n" + "".join(f"n{at:05},{cell}\n" for at, cell in enumerate(cells))),
        label="P",
        key="id",
    )
    found = [each["x"] for each in nodes(db)]
    assert found == expected
    assert type(found[0]) is type(expected[0])


def test_keys_stay_as_written(db, write):
    db.load(write("e.csv", "source,target\n007,7\n7,1e5\n1e5,100000\n100000,NA\nNA,null\n"))
    assert [each["id"] for each in nodes(db, "Node")] == ["007", "100000", "1e5", "7", "NA", "null"]


def test_quotes_backslashes_and_line_breaks(db, write):
    text = 'id,note\nn1,"D:\\maps\\"\nn2,"first\n""second"", third\n"\nn3,5" disk\n#4,plain\n'
    db.load_nodes(write("p.csv", text), label="P", key="id")
    assert [each["note"] for each in nodes(db)] == [
        "plain",
        "D:\\maps\\",
        'first\n"second", third\n',
        '5" disk',
    ]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfsource, target\r\na,b\r\nb,c\r\nc,a\r\n",
        "a b\nb   c\n c a \n",
        "# made by hand\n# FromNodeId\tToNodeId\na\tb\nb\tc\n# a remark\nc\ta\n",
        "first,second,score\na,b,1\nb,c,2\nc,a,3\n",
        "Ends,,Details\nsource,target,weight\na,b,1\nb,c,1\nc,a,1\n",
        "a b NA\nb c 1\n#old edges 0\nc a 2\n",
        "a b 0,5\nb c 0,7\nc a 1,5\n",
        ",u,v,w\n0,a,b,1\n1,b,c,1\n2,c,a,1\n",
        "a, b\nb, c\nc, a\n",
        "Target;Source\nb;a\nc;b\na;c\n",
        "My network\n\nfrom,to\na,b\nb,c\nc,a\n",
    ],
)
def test_spellings_of_an_edge_list(db, write, content):
    assert db.load(write("e.txt", content)).relationships[0].added == 3
    assert rows(db, "MATCH CLIQUE (a), (b), (c) RETURN a.id, b.id, c.id") == [("a", "b", "c")]


def test_further_columns_of_an_edge_list_are_properties(db, write):
    db.load(write("e.txt", "1 2 0.5 x\n2 3 1 y\n"))
    assert db.info()["relationships"][0]["properties"] == {"weight": "float", "column4": "text"}


def test_an_ambiguous_first_row_is_not_guessed(db, write):
    file = write("e.csv", "ann,bob\ncy,di\n")
    with pytest.raises(
        LoadError, match=r"line 1: `ann` and `bob` may be column names or an edge\n.*header="
    ):
        db.load(file)
    db.load(file, header=False)
    assert value(db, "MATCH CLIQUE (), () RETURN count(*)") == 2


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("id,x\na,1\nb,2,3\nc,4\n", {}, "line 3: the table has 2 columns, but this row has 3"),
        ("id,x\na,1\nb,2\nTotal,3\n", {}, "line 4: this row holds totals"),
        (
            'id,x,y\na,"1\n2",3\n\nb,2\nc,4,5\n',
            {},
            "line 5: the table has 3 columns, but this row has 2",
        ),
        ('id,x\na,1\nb,"2\nc,3\n', {}, "line 3: a quote opens a cell and is never closed"),
        ("id,x\na,1\n,2\n", {}, "line 3: column `id` is empty"),
        (
            "id,x\na,1\nb,two\n",
            {"kinds": {"x": "integer"}},
            "line 3: 'two' in column `x` is not a valid integer",
        ),
        (
            "id,x\na,01/02/2024\n",
            {},
            "line 2: '01/02/2024' in column `x` can be read in two ways\nHint: set `date_format`",
        ),
        (
            "id;x\na;1,234\nb;7\n",
            {},
            "line 2: '1,234' in column `x` can be read in two ways\nHint: set `decimal`",
        ),
        ("id,x\n\\N,1\n", {}, "line 2: column `id` is empty"),
        ('id,x\na,"Weird Al" Y\n', {}, "line 2: text follows a closing quote"),
        ("id,x,x\na,1,2\n", {}, "two columns are named `x`"),
        ("ids,x\na,1\n", {}, "has no column `id`\nHint: did you mean `ids`"),
        (
            "id,x\na,1\nb,2\na,3\n",
            {},
            r"P 'a' has two values of `x`: 1 in .*line 2, and 3 in .*line 4",
        ),
        ("", {}, "is empty"),
        (b"PK\x03\x04\0\0", {}, "holds a NUL character"),
        (
            "id\na\n",
            {"seperator": ","},
            "`seperator` is not a setting here\nHint: did you mean `separator`",
        ),
        (
            "id\na\n",
            {"on_conflict": "newest"},
            "`on_conflict`: Input should be 'error', 'first', 'last' or 'skip'",
        ),
    ],
)
def test_a_bad_file_gets_its_place_and_cause(db, path, write, content, options, message):
    with pytest.raises(LoadError, match=message):
        db.load_nodes(write("p.csv", content), label="P", key="id", **options)
    assert not path.exists()


def test_options_settle_what_is_ambiguous(db, write):
    file = write("p.dat", "a;01/02/2024;1,234;?\n")
    db.load_nodes(
        file,
        label="P",
        key="id",
        columns=["id", "d", "x", "y"],
        separator=";",
        date_format="%d/%m/%Y",
        decimal=",",
        null=["?"],
    )
    assert nodes(db) == [{"id": "a", "d": dt.date(2024, 2, 1), "x": 1.234}]


def test_a_file_that_unpacks_past_the_limit_is_refused(db, write, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 20 << 20)
    with pytest.raises(LoadError, match="holds more than"):
        db.load(write("bomb.txt.gz", gzip.compress(b"1 2\n" * 10_000_000, 1)))


MANIFEST = """
[[nodes]]
label = "Country"
file = "data.zip/countries.csv"
columns = ["name", "code"]
key = "name"

[[tables]]
file = "data.zip/films.csv"
null = ["?"]
on_missing = "skip"
links = [
    { type = "ACTED_IN", source = "lead", target = "film" },
    { type = "ACTED_IN", source = "second", target = "film" },
    { type = "FROM", source = "film", target = "country" },
    { type = "SHOWS", source = "showing", target = "film" },
]

[tables.entities]
film = { label = "Film", key = "title", attributes = { year = "released" }, kinds = { year = "float" } }
lead = { label = "Actor", key = "actor_1", key_name = "name" }
second = { label = "Actor", key = "actor_2", key_name = "name" }
country = { label = "Country", key = "country" }
showing = { label = "Showing", row = true }
"""
FILMS = "title,released,actor_1,actor_2,country\nUp,2009,Ann,Bob,Peru\nUp,2009,Ann,Bob,Peru\nOut,?,Bob,?,Oz\n"


def test_a_manifest_with_a_wide_table(db, write):
    write("data.zip", zipped(countries="Peru,PE\nNamibia,NA\n", films=FILMS))
    manifest = write("films.toml", MANIFEST)
    assert str(db.load(manifest)).splitlines()[:7] == [
        "Country: 2 read, 2 added",
        "Film: 3 read, 2 added, 1 merged",
        "Actor: 6 read, 2 added, 3 merged, 1 skipped",
        "Showing: 3 read, 3 added",
        "(Actor)-[ACTED_IN]->(Film): 6 read, 3 added, 2 merged, 1 skipped",
        "(Film)-[FROM]->(Country): 3 read, 1 added, 1 merged, 1 skipped",
        "(Showing)-[SHOWS]->(Film): 3 read, 3 added",
    ]
    found = rows(
        db,
        "MATCH CLIQUE (a:Actor), (f:Film) RETURN a.name, f.title, f.year ORDER BY a.name, f.title",
    )
    assert found == [("Ann", "Up", 2009.0), ("Bob", "Out", None), ("Bob", "Up", 2009.0)]
    again = db.load(manifest)
    assert {each.added + each.updated for each in again.nodes + again.relationships} == {0}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            'label = "Country"\nfile',
            'lable = "Country"\nfile',
            "`nodes` #1 `lable` is not a setting here\nHint: did you mean `label`",
        ),
        ('source = "lead"', 'source = "laed"', "unknown entity `laed`; did you mean `lead`"),
        ("[[tables]]", "[[tables]", r"not valid TOML: .*line 8"),
        (
            "countries.csv",
            "country.csv",
            "holds no file country.csv\nHint: did you mean `countries.csv`",
        ),
        ('on_missing = "skip"', "", r"films.csv, line 4: there is no Country 'Oz'"),
    ],
)
def test_a_bad_manifest_gets_its_place_and_cause(db, write, old, new, message):
    write("data.zip", zipped(countries="Peru,PE\nNamibia,NA\n", films=FILMS))
    with pytest.raises(LoadError, match=message):
        db.load(write("films.toml", MANIFEST.replace(old, new)))


def test_cells_and_names_are_not_changed_by_their_neighbors(db, write):
    db.load_nodes(
        write("p.csv", '% change,id,price,sizes\n1,a,"1,234","1,2"\n2,b,"2,500",S\n'),
        label="P",
        key="id",
    )
    assert nodes(db)[0] == {"% change": 1, "id": "a", "price": 1234, "sizes": "1,2"}


def test_names_with_spaces_in_a_txt_file(db, write):
    for number, mark in enumerate([",", "\t", ";"]):
        db.load(
            write(
                f"{number}.txt", "Ann Lee|Bo Ray\nBo Ray|Cy Do\nCy Do|Ann Lee\n".replace("|", mark)
            )
        )
    assert [each["id"] for each in nodes(db, "Node")] == ["Ann Lee", "Bo Ray", "Cy Do"]


def test_options_apply_to_frames_and_keys(db, write):
    frame = pd.DataFrame(
        {"id": ["1"], "c": pd.Categorical(["?"]), "n": [-999.0], "flag": [1], "mixed": [{1: 2j}]}
    )
    frame = frame.assign(
        day=pd.to_datetime(["2020-01-02"]), at=pd.to_datetime(["2020-01-01T05:30+05:30"])
    )
    kinds = {"id": "integer", "day": "date", "flag": "boolean"}
    db.load_nodes(
        frame,
        label="P",
        key="id",
        attributes=["c", "n", "flag", "day", "at"],
        null=["?", "-999"],
        kinds=kinds,
    )
    assert nodes(db) == [
        {
            "id": 1,
            "flag": True,
            "day": dt.date(2020, 1, 2),
            "at": dt.datetime(2020, 1, 1, tzinfo=dt.UTC),
        }
    ]
    with pytest.raises(LoadError, match="`mixed` of the frame has"):
        db.load_nodes(frame, label="Q", key="id")
    db.load_nodes(write("d.csv", "id,d\na,20240131\n"), label="D", key="id", date_format="%Y%m%d")
    assert nodes(db, "D")[0]["d"] == dt.date(2024, 1, 31)

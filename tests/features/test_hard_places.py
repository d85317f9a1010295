"""Full disks, files that may not be written, and text that a terminal or a spreadsheet would obey."""

import csv
import io
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import pexpect
import polars as pl
import pytest

import cliquescope
from cliquescope import CliquescopeError, StoreError
from cliquescope.cli import main
from tests.other_clients import SqlClient
from tests.support import edge_frame, load_films, load_shops, value

pytestmark = pytest.mark.skipif(os.name != "posix", reason="It needs POSIX's limits and rights.")

NOBODY = 65534
COMMAND = [sys.executable, "-m", "cliquescope"]
TITLE = "MATCH (f:Film) RETURN min(f.title)"


@contextmanager
def room_for(size):
    """A write past this size of a file fails, as one to a full disk does."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def without_privileges():
    """Root may write whatever a file's mode says. It can come back, as its saved id stays."""
    is_root = os.getuid() == 0
    if is_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)


@pytest.fixture
def owned(db):
    """A database in a folder of the user that `without_privileges` becomes."""
    load_films(db).query(TITLE)  # That user may be unable to import anything.
    db.load(edge_frame("a b"))
    with tempfile.TemporaryDirectory() as name:
        db.backup(path := Path(name) / "owned.db")
        if os.getuid() == 0:
            for each in (name, path):
                os.chown(each, NOBODY, NOBODY)
        yield path


def test_a_file_is_writable_again_after_it_was_read_only(owned):
    with without_privileges():
        owned.chmod(0o444)
        db = cliquescope.connect(owned)
        assert value(db, TITLE) == "Alpha"
        with pytest.raises(StoreError, match="it is read-only"):
            db.load(edge_frame("c d"))
        owned.chmod(0o644)
        SqlClient(owned).run("UPDATE Film SET title = 'Z'")
        owned.chmod(0o444)
        SqlClient(owned).run("SELECT * FROM Film")  # This leaves read-only logs.
        owned.chmod(0o644)
        assert db.load(edge_frame("c d")).nodes[0].added == 2


def test_a_reader_without_locks_never_mixes_two_states(owned):
    with without_privileges():
        owned.parent.chmod(0o555)
        db = cliquescope.connect(owned)
        with db.snapshot():
            assert value(db, TITLE) == "Alpha"
            owned.parent.chmod(0o755)
            SqlClient(owned).run("UPDATE Film SET title = 'Z', year = 1")
            with pytest.raises(StoreError, match=r"changed .* while it was read"):
                db.query("MATCH (f:Film) RETURN f.title, f.year")
        assert value(db, "MATCH (f:Film) RETURN max(f.year)") == 1


@pytest.mark.parametrize("place", ["closed/x", "closed/deeper/x", "x" * 300], ids=len)
def test_a_path_that_cannot_be_used_gives_a_message(owned, place):
    db = cliquescope.connect(owned)
    path = owned.parent / place
    calls = [
        lambda: cliquescope.connect(path).info(),
        lambda: cliquescope.connect(path).load(edge_frame("a b")),
        lambda: db.load(path),
        lambda: db.load(f"{path}.toml"),
        lambda: db.load_nodes(path, label="P", key="id"),
        lambda: db.load(f"sqlite:///{path}", table="links"),
        lambda: db.load(edge_frame("a b"), rejects=path),
        lambda: db.export(path),
        lambda: db.backup(path),
        lambda: db.report(path),
    ]
    import_module("cliquescope.features.report.page")
    import_module("sqlalchemy.dialects.sqlite")
    with without_privileges():
        (owned.parent / "closed").mkdir(0o000)
        for call in calls:
            with pytest.raises(CliquescopeError, match=r"Permission denied|File name too long"):
                call()


def test_a_full_disk_leaves_the_earlier_report_and_rejects(db, tmp_path):
    load_shops(db).report(report := tmp_path / "report.html")
    report.chmod(0o600)
    ends = {"type": "R", "source": ("Shop", "a"), "target": ("Shop", "b"), "on_missing": "skip"}
    rejects = Path(db.load_edges(pl.DataFrame({"a": ["x"], "b": ["y"]}), **ends).rejects)
    before = report.read_bytes(), rejects.read_bytes()
    with room_for(40_000), pytest.raises(StoreError, match=r"report\.html: File too large"):
        db.report(report)
    with room_for(400_000):
        notes = db.load_edges(pl.DataFrame({"a": ["x"] * 20_000, "b": "y"}), **ends).notes
    assert "could not be listed" in notes[-1]
    assert (report.read_bytes(), rejects.read_bytes()) == before
    assert (db.report(report)["findings"], report.stat().st_mode & 0o777) == (20, 0o600)


@pytest.mark.parametrize("format", ["parquet", "csv", "graphml", "neo4j-admin"])
def test_an_export_to_a_full_disk(db, tmp_path, format):
    db.load_nodes(
        pl.DataFrame({"id": [os.urandom(50).hex() for _ in range(2000)]}), label="P", key="id"
    )
    with room_for(40_000), pytest.raises(StoreError, match="File too large"):
        db.export(tmp_path / "out", format)
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="There is no device that is full.")
@pytest.mark.parametrize("format", ["table", "csv"])
def test_output_to_a_full_disk(db, path, format):
    load_films(db)
    with Path("/dev/full").open("w") as full:
        command = [
            *COMMAND,
            "query",
            path,
            "UNWIND range(1, 5000) AS n RETURN n",
            "--format",
            format,
        ]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        "Error: Cannot write the output: No space left on device\n",
    )


def test_to_pandas_names_the_missing_package(db, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(CliquescopeError, match="needs pyarrow"):
        load_films(db).query(TITLE).to_pandas()


@pytest.mark.parametrize("text", ["fine\r=1+1", "fine\n=1+1", 'a",=1+1'])
def test_text_stays_one_cell_of_csv(db, path, tmp_path, capsys, text):
    db.load_nodes(pl.DataFrame({"id": [1], "t": [text]}), label="P", key="id")
    main(["query", str(path), "MATCH (n) RETURN n.id AS id, n.t AS t", "--format", "csv"])
    exported = Path(db.export(tmp_path / "out", "csv")["path"], "P.csv").read_bytes()
    for content in (capsys.readouterr().out, exported.decode("utf-8-sig")):
        assert list(csv.reader(io.StringIO(content, newline=""))) == [["id", "t"], ["1", text]]


def test_messages_spell_out_terminal_escapes(db, path, write):
    name = "\x1b]0;x\x07\x9b2J\u202e"
    report = db.load_nodes(pl.DataFrame({"id": [1]}), label=name, key="id")
    texts = [str(report), repr(db.query("MATCH (n) RETURN labels(n)[0]"))]
    for call in (
        lambda: db.drop_label("other"),
        lambda: db.query(f"MATCH (n:`{name}x`) RETURN n"),
        lambda: db.load_nodes(write("p.csv", "a,\x1b]0;x\x07\n1,2\n"), label="P", key="id"),
        lambda: main(["drop", str(path), "--label", "other"]),
    ):
        with pytest.raises((CliquescopeError, SystemExit)) as caught:
            call()
        texts.append(str(caught.value))
    for text in texts:
        assert "\\x1b]0;x\\x07" in text
        assert not {"\x1b", "\x07", "\x9b", "\u202e"} & {*text}


@pytest.mark.parametrize(("answer", "left"), [("n", 3), ("", 3), ("y", 2)])
def test_drop_shows_the_counts_and_asks_on_a_terminal(db, path, answer, left):
    load_films(db)
    main(["drop", str(path), "--label", "Film", "--dry-run"])
    child = pexpect.spawn(COMMAND[0], [*COMMAND[1:], "drop", str(path), "--label", "Film"])
    child.expect(r"nodesDeleted: 3, relationshipsDeleted: 7.*\[y/N\]", timeout=120)
    child.sendline(answer)
    child.expect(pexpect.EOF, timeout=120)
    assert len(db.info()["labels"]) == left

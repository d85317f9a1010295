"""The shell, typed into through a real terminal."""

import os
import sys
import time

import polars as pl
import pytest
from prompt_toolkit.document import Document

from cliquescope.cli.shell import QueryCompleter, is_complete
from tests.support import load_films

pexpect = pytest.importorskip("pexpect")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("MATCH (a:P", ["Person", "Place"]),
        ("MATCH (a)-[r:BORN_IN|L", ["LIVES_IN"]),
        ("MATCH CLIQUE (a), (b) VIA :A", ["ACTED_IN"]),
        ("MATCH (f:Film), (p:Person) RETURN f.", ["genres", "id", "title", "year"]),
        (
            "CALL cliquescope.coreness.st",
            ["cliquescope.coreness.stats", "cliquescope.coreness.stream"],
        ),
        ("MATCH (a) RETURN outl", ["outlierness"]),
        ("MATCH (a) ret", ["RETURN"]),
    ],
)
def test_completion(db, typed, offered):
    assert [
        each.text for each in QueryCompleter(load_films(db)).get_completions(Document(typed), None)
    ] == offered


def test_a_query_ends_at_a_semicolon_outside_quotes():
    texts = ["RETURN 1; // done", ":info", "RETURN 1", "RETURN 'a;", "RETURN 1 // a;"]
    assert list(map(is_complete, texts)) == [True, True, False, False, False]


def test_a_session(db, path, tmp_path):
    db.load(pl.DataFrame({"source": [0] * 50_000, "target": range(1, 50_001)}))
    environment = os.environ | {
        "XDG_STATE_HOME": str(tmp_path),
        "TERM": "xterm",
        "PROMPT_TOOLKIT_NO_CPR": "1",
    }

    def session(*exchanges):
        shell = pexpect.spawn(
            sys.executable,
            ["-m", "cliquescope", "shell", str(path)],
            env=environment,
            encoding="utf-8",
            timeout=90,
        )
        try:
            shell.expect("cliquescope>")
            for keys, answer in exchanges:
                shell.send(keys)
                shell.expect_exact(answer) if answer else time.sleep(2)
                time.sleep(0.3)
            shell.sendeof()
            shell.expect(pexpect.EOF)
        finally:
            shell.close()
        assert shell.exitstatus == 0

    session(
        ("MATCH (a)--()--(b) WHERE a.id < b.id RETURN count(*);\r", None),
        ("\x03", "Stopped."),
        ("MATCH (n:Nod) RETURN n;\r", "did you mean `Node`"),
        ("MATCH (n:No\t", None),
        (")\rRETURN count(*) + 1;\r", "50002"),
    )
    session(("", None), ("\x1b[A\r", "50002"))
    assert (tmp_path / "cliquescope" / "history").stat().st_mode & 0o077 == 0

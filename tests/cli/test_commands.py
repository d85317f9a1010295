"""The command line, as a shell would run it."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import sys

import pexpect
import pytest

from cliquescope.cli import main
from cliquescope.procedures.registry import PROCEDURES
from tests.graphs import load_graph, moon_moser

COUNT = "MATCH CLIQUE (a), (b), (c) RETURN count(*) AS n"


@pytest.fixture
def run(capsys):
    def run_command(*arguments):
        main([str(each) for each in arguments])
        return capsys.readouterr().out

    return run_command


@pytest.fixture
def triangle(run, path, write):
    assert "3 read, 3 added" in run(
        "load", path, write("e.txt", "=1+1 [red]\n[red] \x1b[2J\n\x1b[2J =1+1\n")
    )
    return path


def test_query_formats(run, triangle):
    assert run("query", triangle, COUNT).split()[::2] == ["n", "1"]
    assert run("query", triangle, COUNT, "--format", "csv") == "n\n1\n"
    assert json.loads(run("query", triangle, COUNT, "--format", "json")) == [{"n": 1}]


def test_scripts_and_parameters(run, triangle, write):
    script = write(
        "q.cypher", "\ufeff// two queries\r\nRETURN $a + 1 AS x;\r\nRETURN $b + ';' AS y;"
    )
    printed = run(
        "query", triangle, "--file", script, "--param", "a=1", "--param", "b=x=y", "--format", "csv"
    )
    assert printed.split() == ["x", "2", "y", "x=y;"]


def test_stored_text_stays_text(run, triangle):
    query = "MATCH CLIQUE (a), (b), (c) RETURN a.id, b.id, c.id, -1"
    table = run("query", triangle, query)
    assert table.split()[-4:] == ["\\x1b[2J", "=1+1", "[red]", "-1"]
    assert list(csv.reader(io.StringIO(run("query", triangle, query, "--format", "csv"))))[1][
        1:
    ] == ["'=1+1", "[red]", "-1"]


def test_info(run, triangle):
    assert re.search(r"Node +3 +id +id \(text\)", run("info", triangle))
    assert json.loads(run("info", triangle, "--format", "json"))["relationships"][0]["count"] == 3


def test_a_mistake_is_one_message_and_a_failing_exit(triangle):
    command = [
        sys.executable,
        "-m",
        "cliquescope",
        "query",
        str(triangle),
        "MATCH CLIQUE (a:Nod), (b) RETURN a",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.splitlines()[::3] == [
        "Error: There is no label `Nod` (line 1, column 17)",
        "Hint: did you mean `Node`?",
    ]


def test_the_demo_finds_known_errors_in_the_flights(run):
    printed = run("demo")
    planes = re.findall(r"^ ?\d+\. .* flew (N\w+)", printed, re.MULTILINE)
    assert len(planes) == 10
    assert len(set(planes)) >= 8
    assert len({"N315AT", "N537JB", "N381AA"} & set(planes)) >= 2
    assert run("demo") == printed


def test_help_lists_every_command_without_importing_the_libraries(run):
    script = "import sys; from cliquescope.cli import main; main(['--help']); print(sorted({'numpy', 'polars'} & set(sys.modules)))"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    listed = re.findall(r"(?m)^\W ([a-z][a-z-]+) ", printed)
    assert printed.endswith("[]\n")
    assert {each.python_name.replace("_", "-") for each in PROCEDURES.values()} < set(listed)
    for name in listed:
        assert f"Usage: cliquescope {name}" in run(name, "--help")


def test_a_long_call_shows_progress_and_stops_at_ctrl_c(db, path):
    load_graph(db, moon_moser(30))
    arguments = ["-m", "cliquescope", "maximal-cliques", str(path), "--stats"]
    terminal = pexpect.spawn(
        sys.executable,
        arguments,
        env=os.environ | {"TERM": "xterm"},
        timeout=120,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    terminal.expect(r"Counting cliques.*0:00:0")
    terminal.sendintr()
    terminal.expect(pexpect.EOF)
    terminal.close()
    assert b"Traceback" not in terminal.before
    assert terminal.exitstatus == 130

"""Runs the manual's examples, in a folder that holds the demo's `flights.db`.

A `python`, `sh` or `cypher` block is an example, and an `output` block after it shows what it
prints. A block such as `csv staff.csv` is a file for the examples after it.
`python -m kit.manual PAGE...` rewrites the outputs of pages such as `docs/queries.md`.
"""

import glob
import gzip
import io
import re
import shlex
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import cliquescope
from cliquescope.cli import main
from cliquescope.cli.flights import flights_folder
from kit import ROOT

PAGES = {page.stem: page for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))}
_BLOCK = re.compile(
    r"^```(\w*) ?(.*)\n((?s:.*?))^```\n(\n```output\n((?s:.*?))^```\n)?", re.MULTILINE
)
_TRIANGLE = gzip.compress(b"1 2\n2 3\n1 3\n")
_TERMINAL_WIDTH = 110


class Example(NamedTuple):
    code: str
    shown: str
    printed: str
    output_span: tuple[int, int]
    """Where the page has its output block, or would have."""


def blocks(page, language):
    return [found[3] for found in _BLOCK.finditer(PAGES[page].read_text()) if found[1] == language]


def load_flights(path):
    with cliquescope.connect(path) as db:
        db.load(ROOT / "loaders" / "nycflights13.toml", data=flights_folder())


def _run_command(line):
    """Run the command line in this process, with the shell's patterns and `>`."""
    command, _, target = line.partition(" > ")
    words = shlex.split(command, comments=True)[1:]
    arguments = [name for word in words for name in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
    if not target:
        return main(arguments)
    with Path(target).open("w") as file, redirect_stdout(file):
        return main(arguments)


def run_page(page, replaced=("", "")):
    """Run a page's examples in the current folder. Lines that install something are left out."""
    for name in ("edges.txt.gz", "part-1.gz", "part-2.gz"):
        Path(name).write_bytes(_TRIANGLE)
    names = {"cliquescope": cliquescope, "db": cliquescope.connect("flights.db")}
    examples = []
    for found in _BLOCK.finditer(PAGES[page].read_text()):
        language, file, code = found[1], found[2], found[3].replace(*replaced)
        screen = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
        with redirect_stdout(screen), patch("cliquescope.cli.output._PIPE_WIDTH", _TERMINAL_WIDTH):
            if file:
                Path(file).write_text(code)
            elif language == "python":
                exec(code, names)
            elif language == "cypher":
                main(["query", "flights.db", code])
            elif language == "sh":
                for line in re.findall(r"(?m)^cliquescope .*", code.replace("\\\n", "")):
                    _run_command(line)
        printed = screen.buffer.getvalue().decode().replace(f"{Path.cwd()}/", "")
        printed = "".join(f"{line.rstrip()}\n" for line in printed.splitlines())
        span = found.span(4) if found[4] else (found.end(), found.end())
        examples.append(Example(code, found[5] or "", printed, span))
    names["db"].close()
    return examples


def rewrite(page):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if page != "tutorial":
            load_flights("flights.db")
        examples = run_page(page)
    text = PAGES[page].read_text()
    for example in reversed(examples):
        start, end = example.output_span
        block = f"\n```output\n{example.printed}```\n" if example.printed else ""
        text = text[:start] + block + text[end:]
    PAGES[page].write_text(text)


if __name__ == "__main__":
    for path in sys.argv[1:]:
        rewrite(Path(path).stem)

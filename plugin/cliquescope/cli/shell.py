"""The interactive shell."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from cliquescope.cli import output
from cliquescope.core.errors import CliquescopeError
from cliquescope.database import Database
from cliquescope.query.catalog import procedure_names
from cliquescope.query.expressions.calls import function_names
from cliquescope.query.parsing.parser import keywords

_HELP = """End a query with ; to run it. Tab completes, Ctrl-C stops a query, and Ctrl-D leaves.
:info shows the labels and properties, :help shows this, and :exit leaves."""
_ROWS_SHOWN = 200
_QUOTED_OR_COMMENT = re.compile(
    r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*`|//.*|/\*[\s\S]*?\*/"""
)


def is_complete(text: str) -> bool:
    """Say whether Enter should run the text: it is blank, is a `:` command, or ends with `;`."""
    bare = _QUOTED_OR_COMMENT.sub(" ", text).strip()
    unclosed = re.search(r"""['"`]|/\*""", bare)
    return not text.strip() or bare.startswith(":") or (bare.endswith(";") and not unclosed)


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name.replace('`', '``')}`"


class QueryCompleter(Completer):
    def __init__(self, database: Database) -> None:
        self._database = database

    def _candidates(self, before: str) -> list[str]:
        """List the types, labels or properties that may follow.

        `before` is the text up to the word that is being typed.
        """
        with self._database._session.read() as snapshot:
            if re.search(r"(\[[^\]{]*|\bVIA\s*[\w:|]*)[:|]\s*$", before, re.IGNORECASE):
                return list(snapshot.types)
            if re.search(r"[:|]\s*$", before) and not re.search(r"\{[^}]*$", before):
                return list(snapshot.labels)
            if subject := re.search(r"(\w+)\.$", before):
                label = re.search(rf"\(\s*{subject[1]}\s*:\s*(\w+)", before)
                numbers = snapshot.tables_with([label[1]] if label else None)
                tables = [snapshot.tables[number] for number in numbers]
                edges = snapshot.edge_tables if re.search(rf"\[\s*{subject[1]}\b", before) else []
                return [
                    name for table in edges or tables for name in snapshot.reader.properties(table)
                ]
        return []

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterator[Completion]:
        text = document.text_before_cursor
        if call := re.search(r"\bCALL\s+([\w.]*)$", text, re.IGNORECASE):
            word, names = call[1], procedure_names()
        else:
            word, names = re.findall(r"\w*$", text)[0], []
            with suppress(CliquescopeError):
                found = self._candidates(text.removesuffix(word))
                names = [_quoted(name) for name in found]
            if word and not names:
                names = [*keywords(), *function_names()]
        for name in sorted(set(names)):
            if name.lstrip("`").lower().startswith(word.lower()):
                yield Completion(name, -len(word))


def _history(database: Database) -> History:
    """Open the history. Queries can hold private values, so only their author may read the file."""
    if not database.may_use_disk:
        return InMemoryHistory()
    try:
        path: Path = user_state_path("cliquescope", ensure_exists=True) / "history"
        path.touch(mode=0o600)
    except OSError:
        return InMemoryHistory()
    return FileHistory(os.fspath(path))


def _session(database: Database) -> PromptSession[str]:
    keys = KeyBindings()

    @keys.add("enter")
    def run_or_continue(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if is_complete(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.insert_text("\n")

    return PromptSession(
        "cliquescope> ",
        multiline=True,
        prompt_continuation="        ...> ",
        key_bindings=keys,
        history=_history(database),
        completer=QueryCompleter(database),
        complete_while_typing=False,
        complete_in_thread=True,
    )


def _run(database: Database, text: str, strict: bool) -> None:
    if text == ":info":
        output.print_info(database.info())
    elif text.startswith(":"):
        print(_HELP)
    elif text:
        for result in database.run_script(text, strict=strict):
            output.print_result(result, "table", _ROWS_SHOWN)
            rows = len(result)
            count = "1 row" if rows == 1 else f"{rows:,} rows"
            shown = f", of which {_ROWS_SHOWN} are shown" if rows > _ROWS_SHOWN else ""
            print(f"{count}{shown} ({result.summary['seconds']:.2f} s)")


def run_shell(database: Database, strict: bool) -> None:
    """Run queries as they are typed, or all of standard input if that is no terminal."""
    database.query("RETURN 1")  # A wrong path or password shows before the first prompt.
    if not sys.stdin.isatty():
        for result in database.run_script(sys.stdin.read(), strict=strict):
            output.print_result(result, "table")
        return
    session = _session(database)
    print(_HELP)
    while True:
        try:
            text = session.prompt().strip()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        if text.rstrip(";") in (":exit", ":quit"):
            return
        try:
            _run(database, text.rstrip(";") if text.startswith(":") else text, strict)
        except KeyboardInterrupt:
            print("\nStopped.", file=sys.stderr)
        except CliquescopeError as error:
            print(output.printable(f"Error: {error}"), file=sys.stderr)

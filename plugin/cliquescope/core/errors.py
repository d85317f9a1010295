"""The errors that users see. Each is one message with the place, the cause and what to try."""

import inspect
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import NamedTuple

_EXCERPT_WIDTH = 100
_NAMES_LISTED = 12
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def spell_controls(text: str) -> str:
    r"""Spell out the characters that a terminal would obey. Line feeds stay.

    >>> print(spell_controls("\x1b[2Jgone"))
    \x1b[2Jgone
    """
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


class CliquescopeError(Exception):
    """A problem that the user can put right."""

    def __init__(self, problem: str, hint: str = "") -> None:
        super().__init__(problem, hint)
        self.problem = problem
        self.hint = hint

    def _where(self) -> str:
        return ""

    def __str__(self) -> str:
        hint = f"\nHint: {self.hint}" if self.hint else ""
        return spell_controls(self.problem + self._where() + hint)


class LoadError(CliquescopeError):
    """A source cannot be loaded as it is."""


class StoreError(CliquescopeError):
    """The database cannot be opened, read or written."""


class NotRememberedError(Exception):
    """A call that tried to do without the store needs it after all. Users never see this."""


class CliquescopeWarning(UserWarning):
    """An answer was given, but it does not describe one whole state of the network."""


def warn(message: str) -> None:
    """Issue a warning that points at the user's own line of code."""
    frame, level = inspect.currentframe(), 1
    while frame:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in ("cliquescope", "contextlib"):
            break
        frame, level = frame.f_back, level + 1
    warnings.warn(spell_controls(message), CliquescopeWarning, stacklevel=level)


@contextmanager
def file_errors(action: str, kind: type[CliquescopeError] = StoreError) -> Iterator[None]:
    """Turn what the operating system refuses into a message: "Cannot <action>: <cause>"."""
    try:
        yield
    except OSError as error:
        raise kind(f"Cannot {action}: {error.strerror or error}") from None


class Span(NamedTuple):
    """A stretch of a query's text."""

    query: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.query[self.start : self.end]

    @property
    def line(self) -> int:
        return self.query.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.query.rfind("\n", 0, self.start)


class QueryError(CliquescopeError):
    """A query cannot be run. `span` says where the cause is."""

    def __init__(self, problem: str, hint: str = "", span: Span | None = None) -> None:
        super().__init__(problem, hint)
        self.span = span

    def _where(self) -> str:
        if (span := self.span) is None:
            return ""
        skipped = max(0, span.column - _EXCERPT_WIDTH + 20)
        line = span.query.split("\n")[span.line - 1].replace("\t", " ").rstrip()
        excerpt = line[skipped : skipped + _EXCERPT_WIDTH]
        indent = span.column - 1 - skipped
        marker = " " * indent + "^" * max(1, min(span.end - span.start, len(excerpt) - indent))
        return f" (line {span.line}, column {span.column})\n  {excerpt}\n  {marker}"


class OptionError(QueryError):
    """An option or a Python argument has a value that it cannot have."""


class MemoryLimitError(QueryError):
    """A call would have to hold more than its memory limit allows."""


def unless_a_row_fails[Outcome](evaluate: Callable[[], Outcome]) -> Outcome | None:
    """Evaluate an expression early, and give None if the value in some row makes it fail.

    Such a row may yet be dropped, as in `x <> 0 AND 1 / x > 2`, so the caller tries again later.
    """
    try:
        return evaluate()
    except OptionError, MemoryLimitError:
        raise
    except QueryError:
        return None


def suggest(name: str, known: Iterable[str], plural: str) -> str:
    """Hint at the known name that is closest to a wrong one, or else list the known names.

    >>> suggest("flim", ["Film", "Person"], "labels")
    'did you mean `Film`?'
    """
    names = sorted(set(known))
    folded = {candidate.casefold(): candidate for candidate in names}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"did you mean `{folded[close[0]]}`?"
    if not names:
        return f"there are no {plural}."
    listed = ", ".join(f"`{candidate}`" for candidate in names[:_NAMES_LISTED])
    if len(names) > _NAMES_LISTED:
        listed += " and more"
    return f"the {plural} are {listed}."

"""Names the valid Cypher that this language lacks, so that it is not reported as a typing error."""

import re
from typing import NamedTuple

from cliquescope.core.errors import QueryError, Span
from cliquescope.query.parsing.marks import without_quotes

_READ_ONLY = "queries only read. Load data with `load`."
_IN_NEO4J = "run this in Neo4j itself."
_LOOK_BACK = 200


class _Form(NamedTuple):
    pattern: str
    """Matches text that holds the place at which parsing fails."""
    name: str
    """With `{}` for the text that matched."""
    hint: str


_FORMS = [
    _Form(r"CREATE|MERGE|SET|DELETE|(NO)?DETACH|REMOVE|FOREACH|INSERT|LOAD", "{}", _READ_ONLY),
    _Form(r"DROP|ALTER|RENAME|GRANT|DENY|REVOKE|TERMINATE|START|STOP", "{}", _IN_NEO4J),
    _Form(r"SHOW\s+(?!PROCEDURES?\b)\w+", "{}", "`db.info()` describes the network."),
    _Form(r"USE", "USE", "name the database when you connect."),
    _Form(r"CYPHER", "The prefix CYPHER", "leave it out, with its options."),
    _Form(r"IN\s+(\w+\s+){0,2}TRANSACTIONS", "CALL { } IN TRANSACTIONS", _READ_ONLY),
    _Form(r"(^|;|UNION(\s+ALL)?)\s*\{", "A query in braces", "write `CALL () { ... } RETURN *`."),
    _Form(r"(RETURN|WITH|\()\s*ALL\s+\w+", "ALL before a value", "leave it out."),
    _Form(r"NEXT", "NEXT", "write WITH in place of RETURN."),
    _Form(r"FINISH", "FINISH", "end the query with RETURN."),
    _Form(r"SEARCH", "SEARCH", _IN_NEO4J),
    _Form(r"(IS\s+(NOT\s+)?)?::|IS\s+(NOT\s+)?TYPED", "A type predicate", "convert the value."),
    _Form(r"IS\s+(NOT\s+)?(NFK?[CD]\s+)?NORMALIZED", "IS NORMALIZED", _IN_NEO4J),
    _Form(
        r"WHEN\s*([<>=]|(IS|STARTS|ENDS|IN)\b)\s*\w*",
        "A comparison after WHEN",
        "repeat its subject.",
    ),
    _Form(
        r"(^|[{;]|UNION(\s+ALL)?)\s*WHEN\b.*?THEN", "A conditional query", "use CASE, or UNION ALL."
    ),
    _Form(r"[:|&!]\s*\$(any|all)?\(", "A dynamic label or type", "test `$name IN labels(n)`."),
    _Form(r"[(\[]\s*\w*\s*IS\s+(?!NULL|NOT)", "IS before a label or type", "write `:`."),
    _Form(r"trim\s*\([^()]*\bFROM", "trim(... FROM ...)", "use btrim, ltrim or rtrim."),
    _Form(r"allReduce\s*\([^)]*", "allReduce", "use `all` and `reduce`."),
    _Form(r"\(\s*\{\s*\w+\s*\}|[=:]\s*\{\s*\w+\s*\}", "A parameter in braces", "write `$name`."),
]
_COMPILED = [
    (re.compile(rf"(?:(?<!\w)|(?!\w))(?:{form.pattern})(?:(?!\w)|(?<!\w))", re.IGNORECASE), form)
    for form in _FORMS
]


def unsupported_at(text: str, position: int) -> QueryError | None:
    """Give the refusal of the form that stands where parsing failed, if it is a known one."""
    plain = without_quotes(text)
    for pattern, form in _COMPILED:
        for found in pattern.finditer(plain, max(0, position - _LOOK_BACK), position + _LOOK_BACK):
            if found.start() <= position < found.end():
                name = form.name.replace("{}", " ".join(found[0].upper().split()))
                span = Span(text, found.start(), found.end())
                return QueryError(f"{name} is not supported", form.hint, span)
    return None

"""Saves a learned rule among the user's own, so that it is checked however the data changes."""

import re
from pathlib import Path

from cliquescope.core.errors import OptionError, file_errors
from cliquescope.core.paths import drafting, expanded, new_path
from cliquescope.features.audit.causes import cause_id
from cliquescope.features.audit.checks.values import rule_cause
from cliquescope.features.loading import FilePath
from cliquescope.features.session import Session
from cliquescope.procedures.cleaning import rules
from cliquescope.procedures.context import ProcedureContext

_LONGEST_NAME = 60


def save_rule(session: Session, rule: str, folder: FilePath) -> Path:
    """Write a rule's query to a new file. `rule` is its words, its id, or the id of its cause."""
    chosen = []
    for row in rules.run(ProcedureContext(session.read, session.write)):
        type = re.fullmatch(r"\(.*?\)-\[(.*)\]->\(.*\)", row["records"])
        cause = rule_cause(type[1] if type else row["records"], row["rule"])
        if rule in (row["finding"], row["rule"], cause_id(cause.key)):
            chosen.append((row, cause))
    if len(chosen) != 1:
        problem = "Several tables have the rule" if chosen else "There is no learned rule"
        raise OptionError(f"{problem} {rule!r}", "take its id from `rules`.")
    ((row, cause),) = chosen
    words = f"{cause.key[1]} {row['rule']}".replace("<=", "at most").replace("=", "is")
    name = "-".join(re.findall(r"\w+", words))[:_LONGEST_NAME]
    with file_errors(f"write {folder}"):
        expanded(folder).mkdir(exist_ok=True)
    target = new_path(expanded(folder) / f"{name}.cypher")
    with drafting(target) as draft:
        draft.write_text(f"// {' '.join(cause.heading.splitlines())}\n{row['query']}\n", "utf-8")
    return target

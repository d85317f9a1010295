"""Runs scenarios of the openCypher TCK: Neo4j runs the set-up, and cliquescope the query.

`python -m kit.tck FOLDER` prints the counts for any folder of the kit.
"""

import ast
import datetime as dt
import re
import sys
from collections import Counter
from pathlib import Path

from gherkin.parser import Parser
from gherkin.pickles.compiler import Compiler
from lark import Lark, Transformer, v_args

import cliquescope
from cliquescope.core.values.spelling import to_text
from kit.servers import VERSIONS, any_server

_WRITING = re.compile(r"\b(CREATE|MERGE|SET|DELETE|REMOVE)\b")
_NANOSECONDS = re.compile(r"(?<=\d)(\.\d{6})\d{1,3}(?=[-+ZS'])")
_VALUES = r"""
?value: NUMBER -> number | STRING -> string | WORD -> word | node | relationship | map
    | "[" (value ("," value)*)? "]" -> list
    | "<" node (step node)* ">" -> path
step: "-" relationship "->" -> forward | "<-" relationship "-" -> backward
node: "(" labels [map] ")"
labels: (":" KEY)*
relationship: "[:" KEY [map] "]"
map: "{" (KEY ":" value ("," KEY ":" value)*)? "}"
NUMBER.2: /-?(\d*\.?\d+([eE][+-]?\d+)?|Inf\b)/
WORD: /true|false|null|NaN/
KEY: /\w+|`[^`]*`/
STRING: /'([^'\\]|\\.)*'/s
%ignore /\s+/
"""


@v_args(inline=True)
class _Values(Transformer):
    def number(self, text):
        return int(text) if text.lstrip("-").isdigit() else float(text)

    def string(self, text):
        return ast.literal_eval(text.replace("\n", "\\n"))

    def word(self, text):
        return {"true": True, "false": False, "null": None, "NaN": float("nan")}[text]

    def list(self, *items):
        return [*items]

    labels = list

    def map(self, *parts):
        return {name.strip("`"): value for name, value in zip(parts[::2], parts[1::2], strict=True)}

    def node(self, labels, properties):
        return "node", sorted(map(str, labels)), properties or {}

    def relationship(self, name, properties):
        return "relationship", str(name), properties or {}

    def forward(self, relationship):
        return True, relationship

    def backward(self, relationship):
        return False, relationship

    def path(self, *parts):
        return "path", *parts


parse_value = Lark(_VALUES, start="value", parser="lalr", transformer=_Values()).parse


def canonical(value, sort_lists=False):
    """Text that is equal for equal values, and tells 1 from 1.0 and true."""
    match value:
        case cliquescope.Node():
            value = "node", sorted(value.labels), dict(value)
        case cliquescope.Relationship():
            value = "relationship", value.type, dict(value)
        case cliquescope.Path(nodes, relationships):
            steps = [
                [(each.start is nodes[at], each), nodes[at + 1]]
                for at, each in enumerate(relationships)
            ]
            value = "path", nodes[0], *(part for step in steps for part in step)
        case dt.date() | dt.time() | dt.timedelta() | cliquescope.Duration():
            value = to_text(value)
            value = re.sub(
                r"(?<![:+\-\d])(\d\d:\d\d):00(?![.\d])", r"\1", value
            )  # As the kit does.
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{name}: {canonical(value[name], sort_lists)}" for name in sorted(value))
            + "}"
        )
    if isinstance(value, list | tuple):
        items = [canonical(each, sort_lists) for each in value]
        return f"{type(value).__name__}({', '.join(sorted(items) if sort_lists and type(value) is list else items)})"
    return repr(value + 0.0 if isinstance(value, float) else value)


def scenarios(folder):
    for file in sorted(Path(folder).rglob("*.feature")):
        document = Parser().parse(file.read_text())
        for each in Compiler().compile({**document, "uri": file.name}):
            yield f"{file.stem} {each['name']}", each["steps"]


def _table(step):
    return [
        [cell["value"] for cell in row["cells"]] for row in step["argument"]["dataTable"]["rows"]
    ]


def set_up_of(steps, folder):
    """The statements that make a scenario's graph."""
    statements = []
    for step in steps:
        if named := re.fullmatch(r"the (\S+) graph", step["text"]):
            statements.append(next(Path(folder).rglob(f"{named[1]}.cypher")).read_text())
        elif step["text"].startswith("having executed"):
            statements.append(step["argument"]["docString"]["content"])
    return statements


def writes(steps):
    queries = [step for step in steps if step["text"].startswith("executing query")]
    return bool(_WRITING.search(queries[0]["argument"]["docString"]["content"]))


def _to_microseconds(table, is_ordered):
    """Write a table with all times cut to whole microseconds."""

    def cut(row):
        text = _NANOSECONDS.sub(lambda found: found[1].rstrip("0").rstrip("."), str(row))
        return re.sub(r"(?<=\d[HM])-?0S", "", text)

    return list(map(cut, table)) if is_ordered else sorted(map(cut, table))


def outcome(db, steps):
    """`passed`, `refused`, `imprecise` (only below a microsecond) or `wrong`, with what was seen."""
    parameters, result = {}, None
    for step in steps:
        text = step["text"]
        if text.startswith("parameters are"):
            parameters = {name: parse_value(value) for name, value in _table(step)}
        elif text.startswith("executing query"):
            try:
                result = db.query(
                    step["argument"]["docString"]["content"], parameters, strict=False
                )
            except cliquescope.QueryError as error:
                if error.span is None:
                    return "wrong", f"no position: {error}"
                return "passed" if any(
                    "should be raised" in each["text"] for each in steps
                ) else "refused", error.problem
        elif "should be raised" in text:
            return "wrong", f"no error, but {list(result)}"
        elif text.startswith("the result should be"):
            names, *expected = _table(step) if "argument" in step else [result.columns]
            loose = "ignoring element order" in text
            expected = [[canonical(parse_value(cell), loose) for cell in row] for row in expected]
            found = [[canonical(row.get(name), loose) for name in names] for row in result]
            if "in order" not in text:
                expected.sort(), found.sort()
            if (found, sorted(result.columns)) != (expected, sorted(names)):
                rounded = _to_microseconds(expected, "in order" in text)
                if _to_microseconds(found, "in order" in text) == rounded and found != expected:
                    return "imprecise", ""
                return "wrong", f"{result.columns} {found} instead of {names} {expected}"
    return "passed", ""


def run_kit(server, folder, wanted=""):
    """Run the read-only scenarios whose names match `wanted`."""
    outcomes, loaded = [], None
    with cliquescope.connect(server.uri, auth=server.auth) as db:
        for name, steps in scenarios(folder):
            if writes(steps) or not re.search(wanted, name):
                continue
            if (set_up := set_up_of(steps, folder)) != loaded:
                for statement in ["MATCH (n) DETACH DELETE n", *set_up]:
                    server.run(statement)
                loaded = set_up
            outcomes.append((name, *outcome(db, steps)))
    return outcomes


if __name__ == "__main__":
    with any_server(next(iter(VERSIONS))) as started:
        outcomes = run_kit(started, sys.argv[1])
    for each in outcomes:
        if each[1] != "passed":
            print(*each, sep=": ")
    print(dict(Counter(each[1] for each in outcomes)))

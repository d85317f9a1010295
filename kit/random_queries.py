"""Seeded random graphs and queries, answered by both Neo4j and cliquescope.

`python -m kit.random_queries COUNT [FIRST_SEED]` prints every difference.
"""

import datetime as dt
import math
import random
import re
import sys

import neo4j

import cliquescope
from kit.servers import VERSIONS, any_server

QUERIES_PER_GRAPH = 50
_BIG = 2**63 - 1
# Each property has one type, except `m`. Any may be missing.
_VALUES = {
    "i": [-7, -1, 0, 1, 2, 3, 7],
    "f": [-1.5, 0.0, 0.5, 1.0, 2.0, math.nan, math.inf],
    "big": [_BIG, -_BIG, 2**53 + 1, 2**31, 2],
    "s": ["", "a", "ab", "B", " é😀", "12"],
    "b": [True, False],
    "l": [[], ["a"], ["a", "b"], ["B", "a"]],
    "d": [dt.date(1999, 12, 31), dt.date(2020, 1, 31), dt.date(2020, 2, 29)],
    "m": [1, 1.5, "a", True, [1, 2], math.nan],
}


def fill(server, rng):
    """Few nodes and many relationships, so that loops and parallel ones are common."""

    def properties():
        return {name: rng.choice(values) for name, values in _VALUES.items() if rng.random() < 0.8}

    server.run("MATCH (n) DETACH DELETE n")
    count, loops = rng.randint(3, 7), rng.random() < 0.6
    nodes = [
        f"(n{at}{rng.choice([':A', ':A', ':B', ':B', ':A:B', ':C', ''])} $n{at})"
        for at in range(count)
    ]
    ends = [
        rng.choices(range(count), k=2) if loops else rng.sample(range(count), 2)
        for _ in range(rng.randint(6, 18))
    ]
    edges = [f"(n{a})-[:{rng.choice('RRS')} $r{at}]->(n{b})" for at, (a, b) in enumerate(ends)]
    given = {f"n{at}": properties() | {"id": at} for at in range(count)}
    given |= {f"r{at}": properties() | {"id": at} for at in range(len(edges))}
    server.run("CREATE " + ", ".join(nodes + edges), **given)


class Writer:
    """Only RETURN may overflow or divide by zero: elsewhere, whether that shows depends on the plan."""

    def __init__(self, rng):
        self.rng, self.nodes, self.links, self.names, self.risky = rng, [], [], 0, False
        self.locals = {}
        self.compound = rng.choice(
            [":A:B", ":A|C"]
        )  # Neo4j takes only one of these forms per clause.

    def pick(self, *choices):
        choice = self.rng.choice(choices)
        return choice() if callable(choice) else choice

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def stored(self, name):
        owners = self.nodes + self.links
        return f"{self.rng.choice(owners)}.{name}" if owners else "null"

    def of(self, kind, depth):
        if depth <= 0 or self.rng.random() < 0.2:
            named = [name for name, own in self.locals.items() if own == kind]
            return self.rng.choice(named) if named and self.rng.random() < 0.5 else self.leaf(kind)
        template = self.pick(
            *_TEMPLATES[kind], *(_RISKY.get(kind, []) if self.risky else []), *_GENERIC
        )

        def inner(match):
            wanted = {"same": kind, "any": self.pick(*_TEMPLATES)}.get(match[1], match[1])
            return self.of(wanted, depth - 1)

        return "(" + re.sub(r"<(\w+)>", inner, template) + ")"

    def leaf(self, kind):
        stored, literals = _LEAVES[kind]
        return (
            self.stored(self.rng.choice(stored))
            if self.rng.random() < 0.65
            else self.rng.choice(literals)
        )

    def node(self, named):
        if self.nodes and self.rng.random() < 0.15:
            return f"({self.rng.choice(self.nodes)})"
        name = self.name("n") if named and self.rng.random() < 0.8 else ""
        self.nodes += [name] * bool(name)
        inline = self.pick(*[""] * 16, " {b: true}", " {i: 1}")
        return f"({name}{self.pick('', '', '', '', '', '', ':A', ':B', self.compound)}{inline})"

    def link(self, named):
        name = self.name("r") if named and self.rng.random() < 0.4 else ""
        self.links += [name] * bool(name)
        detail = (
            f"[{name}{self.pick('', '', ':R', ':S', ':R|S')}{self.pick(*[''] * 16, ' {b: false}')}]"
        )
        return self.pick("-{}->", "<-{}-", "-{}-", "-{}-").format(detail)

    def path(self, hops, named=True):
        return self.node(named) + "".join(self.link(named) + self.node(named) for _ in range(hops))

    def triangle(self):
        first = self.name("n")
        self.nodes.append(first)
        return f"({first}){self.link(True)}{self.path(1)}{self.link(True)}({first})"

    def condition(self):
        def exists():
            return (
                f"{self.pick('', 'NOT ')}EXISTS {{ {self.path(self.pick(1, 1, 2), named=False)} }}"
            )

        def nodes():
            return f"{self.rng.choice(self.nodes)} {self.pick('<>', '<>', '=')} {self.rng.choice(self.nodes)}"

        def equality():
            return f"{self.stored(name := self.pick('i', 'f', 'm', 's'))} = {self.stored(self.pick(name, 'i'))}"

        plain = [lambda: self.of("bool", 2), lambda: self.of("bool", 1), exists, equality]
        return self.pick(*plain, *[nodes] * bool(self.nodes))

    def match(self, keyword="MATCH"):
        shapes = [lambda: self.path(self.pick(0, 1, 1, 1, 2, 2, 3))] * 4 + [self.triangle]
        paths = [self.pick(*shapes) for _ in range(self.pick(1, 1, 1, 2) if self.names < 4 else 1)]
        conditions = [self.condition() for _ in range(self.pick(0, 0, 0, 1, 1, 2))]
        return f"{keyword} {', '.join(paths)}" + (
            f" WHERE {' AND '.join(conditions)}" if conditions else ""
        )

    def unwind(self):
        kind, name = self.pick("int", "float", "text", "mixed"), self.name("x")
        source = f"[{', '.join(self.of(kind, 1) for _ in range(self.pick(0, 2, 3)))}]"
        if kind == "text":
            source = self.pick(source, lambda: self.of("list", 1))
        self.locals[name] = kind
        return f"UNWIND {source} AS {name}"

    def narrow(self):
        value, name = self.pick(lambda: self.of("int", 1), "count(*)"), self.name("x")
        self.nodes = self.rng.sample(self.nodes, min(len(self.nodes), self.pick(1, 2)))
        self.links, self.locals = [], {name: "int"}
        where = self.pick("", lambda: f" WHERE {self.of('bool', 1)}")
        return f"WITH {self.pick('', 'DISTINCT ')}{', '.join([*self.nodes, f'{value} AS {name}'])}{where}"

    def aggregate(self):
        template = self.pick(*_AGGREGATES)
        kind = template[template.find("<") + 1 : template.find(">")] if "<" in template else None
        return template.replace(f"<{kind}>", self.of(kind, 1)) if kind else template

    def query(self):
        clauses = [self.match()]
        for _ in range(self.pick(0, 0, 1, 1, 2)):
            clauses.append(
                self.pick(
                    self.match, lambda: self.match("OPTIONAL MATCH"), self.unwind, self.narrow
                )
            )
        style = self.pick("plain", "plain", "distinct", "grouped", "grouped", "ordered")
        self.risky = style == "plain"
        count = self.pick(0, 1, 2) if style == "grouped" else self.pick(1, 2, 3)
        # Grouping 1 with 1.0, or 0.0 with -0.0, may keep either. How NaN groups depends on Neo4j's plan.
        kinds = list(_TEMPLATES) if style == "plain" else ["int", "text", "bool", "list", "date"]
        items = [
            self.pick(
                *[lambda: self.of(self.pick(*kinds), self.pick(1, 2, 3))] * 4,
                lambda: self.stored("id"),
                lambda: self.stored("m" if style in ("plain", "ordered") else "i"),
            )
            for _ in range(count)
        ]
        if self.risky and self.rng.random() < 0.5:
            operands = (
                self.stored(self.pick(*names)) for names in (("i", "big", "f"), ("i", "i", "big"))
            )
            items.append(f" {self.pick(*'+-*//')} ".join(operands))
        items += [self.aggregate() for _ in range(self.pick(1, 1, 2) * (style == "grouped"))]
        text = f"RETURN {'DISTINCT ' * (style == 'distinct')}" + ", ".join(
            f"{each} AS c{at}" for at, each in enumerate(items)
        )
        if style == "ordered":
            text += " ORDER BY " + ", ".join(
                f"c{at}{self.pick('', ' DESC')}" for at in range(len(items))
            )
            text += self.pick("", " LIMIT 3", " SKIP 2 LIMIT 5", " SKIP 1")
        return " ".join([*clauses, text]), style == "ordered"


_LEAVES = {
    "int": (["i", "id"], ["0", "1", "2", "-3", "5"]),
    "float": (["f"], ["0.0", "1.0", "-2.5", "0.1", "1e10"]),
    "text": (["s"], ["''", "'a'", "'b'", "'A b'"]),
    "bool": (["b"], ["true", "false", "null"]),
    "list": (["l"], ["['a', 'B']", "['a', null]", "['']"]),
    "date": (["d"], ["date('2020-03-31')", "date({year: 2000})"]),
    "mixed": (["m"], ["null"]),
}
_GENERIC = ["CASE WHEN <bool> THEN <same> ELSE <same> END", "coalesce(<same>, <same>)"]
_COMPARISONS = ["=", "<>", "<", "<=", ">", ">="]
_TEMPLATES = {
    "int": [
        *[
            "<int> + <int>",
            "<int> - <int>",
            "<int> * <int>",
            "<int> / 2",
            "<int> % -3",
            "-<int>",
            "abs(<int>)",
            "sign(<float>)",
        ],
        *[
            "size(<text>)",
            "size(<list>)",
            "toInteger(<text>)",
            "[<int>, <int>][<int>]",
            "CASE <int> WHEN 1 THEN <int> WHEN <int> THEN 9 END",
        ],
        *[
            "<date>.month",
            "<date>.dayOfWeek",
            "duration.between(<date>, <date>).months",
            "duration.between(<date>, <date>).days",
        ],
        *["duration.inDays(<date>, <date>).days", "size([y IN range(0, 4) WHERE y > <int>])"],
    ],
    "float": [
        *[
            "<float> + <int>",
            "<float> - <float>",
            "<int> * <float>",
            "<float> / <float>",
            "<float> % <float>",
            "<int> ^ 2",
            "-<float>",
        ],
        *[
            "toFloat(<int>)",
            "toFloat(<text>)",
            "abs(<float>)",
            "sqrt(<float>)",
            "floor(<float>)",
            "ceil(<float>)",
            "round(<float>)",
            "round(<float>, 1)",
        ],
    ],
    "text": [
        *[
            "<text> + <text>",
            "<text> + toString(<int>)",
            "toUpper(<text>)",
            "toLower(<text>)",
            "trim(<text>)",
            "left(<text>, 1)",
            "right(<text>, 2)",
        ],
        *[
            "substring(<text>, 1, 2)",
            "replace(<text>, 'a', <text>)",
            "reverse(<text>)",
            "toString(<bool>)",
            "toString(<date>)",
            "head(<list>)",
        ],
        *["toString(duration.between(<date>, <date>))", "last(<list>)"],
    ],
    "bool": [
        *[
            "<bool> AND <bool>",
            "<bool> OR <bool>",
            "<bool> XOR <bool>",
            "NOT <bool>",
            "<any> IS NULL",
            "<any> IS NOT NULL",
            "isNaN(<float>)",
        ],
        *[
            f"<{a}> {sign} <{b}>"
            for sign in _COMPARISONS
            for a, b in (
                ("int", "int"),
                ("float", "int"),
                ("float", "float"),
                ("text", "text"),
                ("mixed", "any"),
            )
        ],
        *[
            "<date> < <date>",
            "<list> = <list>",
            "<list> <= <list>",
            "<bool> > <bool>",
            "<int> < <int> <= <int>",
            "<text> IN <list>",
            "<int> IN [1, 2.0, null]",
        ],
        *[
            "<float> IN [0, 1]",
            "<mixed> IN [<any>, <any>]",
            "<text> STARTS WITH <text>",
            "<text> ENDS WITH <text>",
            "<mixed> CONTAINS <text>",
        ],
        *[
            "<text> =~ '(?i)[ab].*'",
            "any(y IN <list> WHERE y = <text>)",
            "all(y IN <list> WHERE y > <text>)",
            "single(y IN <list> WHERE y = 'a')",
            "none(y IN <list> WHERE y = <text>)",
        ],
    ],
    "list": [
        "<list> + <list>",
        "[<text>, <text>]",
        "<list>[<int>..]",
        "<list>[..-1]",
        "tail(<list>)",
        "split(<text>, 'a')",
        "[y IN <list> WHERE y <> 'b' | y + <text>]",
    ],
    "date": [
        "<date> + duration({months: 1, days: -2})",
        "<date> - duration('P1Y1MT50H')",
        "date.truncate('week', coalesce(<date>, date('2021-01-03')))",
    ],
    "mixed": ["[<any>, <any>][<int>]", "{a: <any>}.a"],
}
# Neo4j 5.26 drops the connection on an integer `% 0`.
_RISKY = {"int": ["<int> / <int>", "<int> % (abs(<int>) + 1)"] * 2, "text": ["toString(<float>)"]}
_AGGREGATES = [
    *["count(*)"] * 6,
    *[
        "count(<mixed>)",
        "count(DISTINCT <list>)",
        "count(DISTINCT <int>)",
        "sum(<int>)",
        "sum(DISTINCT <int>)",
        "avg(<int>)",
        "min(<int>)",
    ],
    *[
        "max(<text>)",
        "min(<float>)",
        "max(<float>)",
        "max(<date>)",
        "size(collect(<text>))",
        "stDev(<int>)",
        "percentileDisc(<int>, 0.4)",
        "percentileCont(<int>, 0.3)",
    ],
]


def comparable(value):
    """Floats agree to nine digits, since sums are taken in another order."""
    if isinstance(value, list | tuple):
        return [comparable(each) for each in value]
    if isinstance(value, float):
        return f"float {0.0 if abs(value) < 1e-12 else value:.9g}"
    return str(value) if isinstance(value, dt.date | neo4j.time.Date) else repr(value)


def _answer(run, errors, ordered):
    try:
        found = comparable(run())
    except errors as error:
        return "error", str(error).partition("\n")[0][:160]
    return "rows", found if ordered else sorted(found, key=repr)


def compare(server, seed):
    """For each query on one graph: its text, and both answers."""
    fill(server, rng := random.Random(seed))
    with cliquescope.connect(server.uri, auth=server.auth) as db, db.snapshot():
        for _ in range(QUERIES_PER_GRAPH):
            text, ordered = Writer(rng).query()
            theirs = _answer(
                lambda text=text: server.run(text), neo4j.exceptions.Neo4jError, ordered
            )
            ours = _answer(
                lambda text=text: [tuple(row.values()) for row in db.query(text, strict=False)],
                cliquescope.QueryError,
                ordered,
            )
            yield text, theirs, ours


def differs(theirs, ours):
    """Both may fail on an overflow or a division by zero, but no query may be invalid."""
    return theirs != ours and not (
        theirs[0] == ours[0] == "error" and "ArithmeticError" in theirs[1]
    )


def report(server, queries, first_seed):
    counts = {"queries": 0, "with rows": 0, "errors": 0, "differences": 0}
    for seed in range(first_seed, first_seed + queries // QUERIES_PER_GRAPH):
        for text, theirs, ours in compare(server, seed):
            outcomes = (
                True,
                theirs[0] == "rows" and bool(theirs[1]),
                theirs[0] == "error",
                differs(theirs, ours),
            )
            counts = {
                name: count + each
                for (name, count), each in zip(counts.items(), outcomes, strict=True)
            }
            if differs(theirs, ours):
                print(
                    f"seed {seed}: {text}\n  Neo4j: {str(theirs)[:300]}\n  ours:  {str(ours)[:300]}",
                    flush=True,
                )
    print(counts)


if __name__ == "__main__":
    with any_server(next(iter(VERSIONS))) as started:
        report(started, int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0)

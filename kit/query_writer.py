"""Writes random queries for the graphs of `random_queries`."""

import re

from kit.random_expressions import AGGREGATES, GENERIC, LEAVES, RISKY, TEMPLATES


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
            *TEMPLATES[kind], *(RISKY.get(kind, []) if self.risky else []), *GENERIC
        )

        def inner(match):
            wanted = {"same": kind, "any": self.pick(*TEMPLATES)}.get(match[1], match[1])
            return self.of(wanted, depth - 1)

        return "(" + re.sub(r"<(\w+)>", inner, template) + ")"

    def leaf(self, kind):
        stored, literals = LEAVES[kind]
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
        template = self.pick(*AGGREGATES)
        kind = template[template.find("<") + 1 : template.find(">")] if "<" in template else None
        return template.replace(f"<{kind}>", self.of(kind, 1)) if kind else template

    def later_clause(self):
        return self.pick(self.match, lambda: self.match("OPTIONAL MATCH"), self.unwind, self.narrow)

    def further_items(self):
        return []

    def query(self):
        clauses = [self.match(), *(self.later_clause() for _ in range(self.pick(0, 0, 1, 1, 2)))]
        style = self.pick("plain", "plain", "distinct", "grouped", "grouped", "ordered")
        self.risky = style == "plain"
        count = self.pick(0, 1, 2) if style == "grouped" else self.pick(1, 2, 3)
        # Grouping 1 with 1.0, or 0.0 with -0.0, may keep either. How NaN groups depends on Neo4j's plan.
        kinds = list(TEMPLATES) if style == "plain" else ["int", "text", "bool", "list", "date"]
        items = [
            self.pick(
                *[lambda: self.of(self.pick(*kinds), self.pick(1, 2, 3))] * 4,
                lambda: self.stored("id"),
                lambda: self.stored("m" if style in ("plain", "ordered") else "i"),
            )
            for _ in range(count)
        ]
        items += self.further_items()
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


class PathWriter(Writer):
    """Adds paths of variable length, shortest paths, subqueries and label expressions.

    Of a shortest path that is one of several, only the length is read.
    """

    def __init__(self, rng):
        super().__init__(rng)
        self.compound = rng.choice([":A&B", ":!A", ":(A|C)&!B", ":%", ":B|!%"])
        self.values = []
        """Expressions that read the paths and lists in scope."""

    def repeated(
        self, lengths=("*", "*0..1", "*1..2", "*..3", "*2", "*0..2", "*2..3"), inline=" {b: true}"
    ):
        name = self.pick("", "", lambda: self.name("l"))
        length = self.pick(*lengths)
        types = self.pick(":S", ":R") if length == "*" else self.pick("", "", ":R", ":R|S")
        if name:
            self.values += [f"size({name})", f"[y IN {name} | y.id]"]
        detail = f"[{name}{types}{length}{self.pick(*[''] * 6, inline)}]"
        return self.pick("-{}->", "<-{}-", *["-{}-"] * (length != "*")).format(detail)

    def quantified(self, outside=()):
        first, link, last = (self.name(prefix) for prefix in "gqg")
        arrow = self.pick("-[{}]->", "<-[{}]-", "-[{}]-").format(link + self.pick("", ":R", ":!R"))
        tests = [f"{first}.id < {last}.id", f"{link}.i > 0", f"{last}.b"]
        tests += [f"{last}.id <> {node}.id" for node in outside]
        where = self.pick("", f" WHERE {self.pick(*tests)}")
        more = self.pick("", "", "", "-->()")
        self.values += [f"[y IN {name} | y.id]" for name in (first, link, last)]
        quantifier = self.pick("{1,2}", "{0,2}", "{2}", "{,1}", "{1,3}")
        return f" (({first}{self.pick('', '', ':A')}){arrow}({last}){more}{where}){quantifier} "

    def walk(self, between):
        """A pattern with a part that repeats. Neo4j allows the two syntaxes only apart."""
        text = self.node(True) + between() + self.node(True)
        return text + self.pick(
            "", "", lambda: self.pick(between, lambda: self.link(True)) + self.node(True)
        )

    def named(self, pattern):
        name = self.name("p")
        self.values += [f"length({name})", f"[y IN nodes({name}) | y.id]"]
        self.values.append(f"[y IN relationships({name}) | y.id]")
        return name, f"{name} = {pattern}"

    def path_test(self, name):
        return self.pick(
            f"all(y IN relationships({name}) WHERE y.i >= 0)",
            f"none(y IN nodes({name}) WHERE y.id = 2)",
            f"length({name}) > 1",
        )

    def walking(self, keyword):
        outside = self.nodes[:1]
        short = lambda: self.pick("-->", "<-[:R]-", "--") + self.pick("{1,2}", "{0,3}")  # noqa: E731
        pattern = self.walk(
            self.pick(
                *[lambda: self.repeated] * 2,
                lambda: short,
                lambda: lambda: self.quantified(outside),
            )
        )
        tests = [self.condition() for _ in range(self.pick(0, 0, 1))]
        if self.rng.random() < 0.3:
            name, pattern = self.named(pattern)
            tests += self.pick([], [self.path_test(name)])
        return f"{keyword} {pattern}" + (f" WHERE {' AND '.join(tests)}" if tests else "")

    def shortest_function(self, keyword):
        first, last, before = self.name("n"), self.name("n"), list(self.values)
        function = self.pick("shortestPath", "allShortestPaths")
        link = self.repeated(("*", "*..2", "*0..3", "*1..4"), inline="")
        name, pattern = self.named(f"{function}(({first}){link}({last}))")
        if function == "shortestPath":
            self.values = [*before, f"length({name})"]
        self.nodes += [first, last]
        ends = f"MATCH ({first}{self.pick('', ':A')}), ({last}) WHERE {first} <> {last}"
        where = self.pick("", "", f" WHERE {self.path_test(name)}")
        return f"{ends} {keyword} {pattern}{where}"

    def selected(self, keyword):
        selector = self.pick("ANY SHORTEST", "SHORTEST 2", "ALL SHORTEST", "SHORTEST 2 GROUPS")
        before, first, last = list(self.values), self.node(True), self.node(True)
        short = self.pick("-->+", "-[:R]-+", "--{0,3}", "<--{2,3}")
        between = self.pick(short, short, self.quantified) + self.pick("", "", "", "()-[:S]-")
        name, pattern = self.named(f"{selector} {first}{between}{last}")
        if selector in ("ANY SHORTEST", "SHORTEST 2"):
            self.values = [*before, f"length({name})"]
        return f"{keyword} {pattern}" + self.pick("", "", f" WHERE length({name}) > 1")

    def match(self, keyword="MATCH"):
        if self.names > 5:
            return super().match(keyword)
        forms = [self.walking] * 4 + [self.shortest_function, self.selected, super().match]
        return self.rng.choice(forms)(keyword)

    def inside(self, node):
        """The clauses of a subquery on a node, which return one integer as `v`."""
        far = self.name("m")
        link = self.pick("-->", "--", "<-[:R]-", "-[*1..2]->", "-[:S*0..2]-")
        match = f"{self.pick('', '', 'OPTIONAL ')}MATCH ({node}){link}({far}{self.pick('', ':A')})"
        match += self.pick(
            "", "", f" WHERE {far}.i <> {node}.i", f" WHERE EXISTS {{ ({far})-[:S]->() }}"
        )
        return match + self.pick(
            f" RETURN {far}.id AS v",
            # After a `*` in a subquery, Neo4j 5.26 forgets this DISTINCT of a property.
            f" RETURN DISTINCT {far}.{'id' if '*' in link else 'i'} AS v",
            f" RETURN {far}.id AS v ORDER BY v DESC {self.pick('LIMIT 1', 'SKIP 1 LIMIT 2')}",
            f" RETURN {self.pick('count(*)', f'sum({far}.i)', f'max({far}.id)', f'count(DISTINCT {far})')} AS v",
            f" WITH {far}.b AS k, count(*) AS n WHERE n > 1 RETURN n AS v",
            f" RETURN {far}.i AS v {self.pick('UNION', 'UNION ALL')} RETURN 1 AS v",
        )

    def subquery(self):
        node, name = self.rng.choice(self.nodes), self.name("x")
        body = self.inside(node).replace("AS v", f"AS {name}").replace("BY v", f"BY {name}")
        self.locals[name] = "int"
        self.values.append(name)
        return (
            self.pick(f"CALL ({node}) {{ ", f"OPTIONAL CALL ({node}) {{ ", f"CALL {{ WITH {node} ")
            + f"{body} }}"
        )

    def among_collected(self):
        node, name, again = self.rng.choice(self.nodes), self.name("c"), self.name("n")
        self.nodes, self.links, self.locals, self.values = [again], [], {}, [f"size({name})"]
        test = self.pick(f"{again} IN {name}", f"NOT {again} IN {name}")
        return f"WITH {node}.b AS {self.name('k')}, collect({node}) AS {name} MATCH ({again}) WHERE {test}"

    def narrow(self):
        self.values = []
        return super().narrow()

    def later_clause(self):
        on_nodes = [self.subquery, self.subquery, self.among_collected] if self.nodes else []
        return self.pick(super().later_clause, super().later_clause, *on_nodes)

    def further_items(self):
        choices = list(self.values)
        for node in self.nodes[-1:]:
            inside = self.inside(node)
            choices += [
                f"COUNT {{ {inside} }}",
                f"EXISTS {{ {inside} }}",
                f"COLLECT {{ CALL ({node}) {{ {inside} }} RETURN v ORDER BY v }}",
                f"size([({node})-[e]-(y) WHERE e.i > 0 | y.id])",
                f"{node} {{.id, k: 1}}.id",
                f"{node}{self.compound}",
            ]
        return self.rng.sample(choices, min(len(choices), self.pick(0, 1, 1, 2)))

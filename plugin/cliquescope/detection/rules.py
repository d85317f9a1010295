"""Lists the rules that a network obeys, without those that follow from the others."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import polars as pl

from cliquescope.core.arrays import Flag
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.snapshot import Snapshot
from cliquescope.detection import reading, structure
from cliquescope.detection.comparisons import FEWEST_RECORDS, Comparison, comparisons_of
from cliquescope.detection.dependencies import dependencies_of
from cliquescope.detection.reading import Scope
from cliquescope.detection.records import Field, Records
from cliquescope.detection.screening import Screen
from cliquescope.detection.structure import Constraint

_MOST_EXCEPTIONS = 0.005
_LEAST_TESTED = 0.2
"""A dependency is listed if this share of the records could have broken it."""
COLUMNS = {
    "records": pl.String,
    "rule": pl.String,
    "kind": pl.String,
    "support": pl.Int64,
    "exceptions": pl.Int64,
    "query": pl.String,
}


class Fact(NamedTuple):
    """One step of reasoning between two fields, which are named by their expressions."""

    relation: Literal["at most", "determines"]
    first: str
    second: str


class Rule(NamedTuple):
    title: str
    kind: Literal["comparison", "dependency", "structure"]
    support: int
    exceptions: int
    query: str
    gives: tuple[Fact, ...] = ()
    """What others may be derived from."""
    follows_from: tuple[tuple[Fact, ...], ...] = ()
    """It is implied if all the facts of any one of these can be derived."""
    is_own: bool = True
    """Whether it is about the records' own values, and not only their neighbors'."""


def learned_rules(snapshot: Snapshot, scope: Scope, tables: reading.Tables) -> pl.DataFrame:
    """List the rules of some tables, table by table."""
    found = [_node_rules(snapshot, scope, table.label) for table in tables.nodes]
    found += [_relationship_rules(snapshot, scope, table.name) for table in tables.relationships]
    titles = [table.label or "Node" for table in tables.nodes] + [*map(str, tables.relationships)]
    rows = [
        (records, rule.title, rule.kind, rule.support, rule.exceptions, rule.query)
        for records, rules in zip(titles, found, strict=True)
        for rule in rules
    ]
    return pl.DataFrame(rows, COLUMNS, orient="row")


@derived("node rules")
def _node_rules(snapshot: Snapshot, scope: Scope, label: str) -> list[Rule]:
    records = reading.node_records(snapshot, scope, snapshot.table(label))
    rules = _value_rules(snapshot, records)
    for links in reading.links_of(snapshot, scope, label):
        rules += map(_of_constraint, structure.link_counts(records, links))
    return _without_implied(rules, list(_facts_of_identity(records)))


@derived("relationship rules")
def _relationship_rules(snapshot: Snapshot, scope: Scope, name: tuple[str, str, str]) -> list[Rule]:
    table = snapshot.edge_table_named[name]
    records = reading.relationship_records(snapshot, scope, table)
    (edges,) = snapshot.edges([table], properties=True)
    constraints = structure.relationship_constraints(records, table, edges.source, edges.target)
    rules = _value_rules(snapshot, records) + list(map(_of_constraint, constraints))
    known = list(_facts_of_identity(records))
    for end, label in zip(("source", "target"), table.ends, strict=True):
        for rule in _node_rules(snapshot, scope, label):
            known += (_at_end(fact, end) for fact in rule.gives)
    return _without_implied(rules, known)


def _at_end(fact: Fact, end: str) -> Fact:
    """Restate a fact about a node for one end of a relationship."""
    first, second = (
        end + name.removeprefix("node") if name.startswith("node") else f"{end} {name}"
        for name in (fact.first, fact.second)
    )
    return Fact(fact.relation, first, second)


def _value_rules(snapshot: Snapshot, records: Records) -> list[Rule]:
    rules = [_of_comparison(records, comparison) for comparison in comparisons_of(records)]
    if records.own and records.size >= FEWEST_RECORDS:
        shared = snapshot.runner.sharing(Screen(records))
        for of_field in shared.map(_dependency_rules, range(len(records.own))):
            rules += of_field
    return rules + list(map(_of_constraint, structure.unique_properties(records)))


def _of_constraint(constraint: Constraint) -> Rule:
    title, support, exceptions, query, _, field, _ = constraint
    return Rule(title, "structure", support, len(exceptions), query, _facts_of_unique(field))


def _facts_of_unique(field: Field | None) -> tuple[Fact, ...]:
    return (Fact("determines", str(field.expression), "node"),) if field else ()


def _facts_of_identity(records: Records) -> Iterator[Fact]:
    """A neighbor determines its values, and any of them that is unique determines it."""
    for field in records.context:
        if field.neighbor and not field.is_identity:
            yield Fact("determines", field.neighbor.variable, str(field.expression))
            if len(field.column.counts) == field.column.present:
                yield Fact("determines", str(field.expression), field.neighbor.variable)


def _of_comparison(records: Records, comparison: Comparison) -> Rule:
    fields = [term.field for term in comparison.terms]
    *left, right = (
        f"{term.field.expression}{'.year' if term.is_year_of_date else ''}"
        for term in comparison.terms
    )
    gives: list[Fact] = []
    follows_from = []
    if len(left) == 1:
        both_ways = [(left[0], right), (right, left[0])]
        pairs = both_ways if comparison.relation == "=" else both_ways[:1]
        gives += [Fact("at most", *pair) for pair in pairs]
        follows_from.append(tuple(gives))
        if comparison.right.field.column.is_dated and comparison.family != "year":
            gives += [Fact("at most", f"{first}.year", f"{second}.year") for first, second in pairs]
        if comparison.relation == "=":
            gives += [Fact("determines", *pair) for pair in pairs]
    else:
        if comparison.relation == "=":
            for name in (*left, right):
                gives.append(Fact("determines", _jointly({*left, right} - {name}), name))
        # An operand is at most the result, unless the other one can shrink it.
        neutral = 0 if comparison.operator == "+" else 1
        for name, other in zip(left, reversed(comparison.left), strict=True):
            if (other.numbers() < neutral).mean() <= _MOST_EXCEPTIONS:
                gives.append(Fact("at most", name, right))
    return Rule(
        comparison.title,
        "comparison",
        comparison.support,
        len(comparison.exceptions),
        records.query(fields, f"WITH * WHERE {comparison.broken}", records.returned),
        tuple(gives),
        tuple(follows_from),
        any(field.is_own for field in fields),
    )


def _jointly(names: Iterable[str]) -> str:
    """Name several fields as one side of a fact."""
    return " & ".join(sorted(names))


def _dependency_rules(screen: Screen, number: int, _: Flag) -> list[Rule]:
    """List what determines one property, where the exceptions are few or misspellings."""
    dependent, rules = screen.fields[number], []
    for dependency in dependencies_of(screen, dependent, screen.likeness(dependent).agreement):
        determinants = dependency.determinants
        is_tested = dependency.trials >= _LEAST_TESTED * dependent.column.present
        is_kept = dependency.unexplained <= _MOST_EXCEPTIONS * dependency.trials + 1
        if not (is_tested and is_kept) or any(field.echoes for field in determinants):
            continue
        names = [str(field.expression) for field in determinants]
        fact = Fact("determines", _jointly(names), str(dependent.expression))
        verb = "determines" if len(determinants) == 1 else "determine"
        rule = Rule(
            f"{dependency.title} {verb} {dependent.title}",
            "dependency",
            int(dependency.sizes.sum()),
            dependency.exception_count,
            _minorities(screen.records, determinants, dependent),
            (fact,),
            tuple((fact._replace(first=name),) for name in {fact.first, *names}),
            all(field.is_own or field.is_identity for field in determinants),
        )
        rules.append(rule)
    return rules


def _minorities(records: Records, determinants: tuple[Field, ...], dependent: Field) -> str:
    """Write the query for the records whose value is not the most frequent in their group."""
    fields, record = [*determinants, dependent], records.variable
    groups = [f"group{number}" for number in range(1, len(fields))]
    named = zip(fields, [*groups, "value"], strict=True)
    return records.query(
        fields,
        "WITH * WHERE " + " AND ".join(f"{field.expression} IS NOT NULL" for field in fields),
        "WITH " + ", ".join(f"{field.expression} AS {name}" for field, name in named) + ",",
        f"collect({record}) AS records ORDER BY size(records) DESC",
        f"WITH {', '.join(groups)}, collect(records) AS ranked",
        f"UNWIND tail(ranked) AS minority UNWIND minority AS {record}",
        records.returned,
    )


def _without_implied(rules: list[Rule], known: list[Fact]) -> list[Rule]:
    """Drop each rule that the rest imply. The least useful are tried first."""
    import networkx as nx  # Slow to import.

    steps: nx.MultiDiGraph = nx.MultiDiGraph()

    def as_edges(facts: tuple[Fact, ...] | list[Fact], owner: int) -> list[tuple[object, ...]]:
        return [((relation, first), (relation, second), owner) for relation, first, second in facts]

    def is_derived(fact: Fact) -> bool:
        start, end = (fact.relation, fact.first), (fact.relation, fact.second)
        return start in steps and end in steps and nx.has_path(steps, start, end)

    steps.add_edges_from(as_edges(known, -1))
    for number, rule in enumerate(rules):
        steps.add_edges_from(as_edges(rule.gives, number))
    implied = set()
    for number, rule in sorted(enumerate(rules), key=lambda numbered: _usefulness(numbered[1])):
        steps.remove_edges_from(as_edges(rule.gives, number))
        if any(all(map(is_derived, facts)) for facts in rule.follows_from):
            implied.add(number)
        else:
            steps.add_edges_from(as_edges(rule.gives, number))
    return [rule for number, rule in enumerate(rules) if number not in implied]


def _usefulness(rule: Rule) -> tuple[bool, bool, int, int]:
    return rule.kind == "comparison", rule.is_own, rule.support, -rule.exceptions

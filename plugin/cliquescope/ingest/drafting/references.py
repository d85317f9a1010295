"""Finds the foreign keys among some tables, and settles each table's key by them.

A foreign key needs values that another table has, and one more reason: a name that says so, or
values that chance would not give. What has only the first is a doubt.
"""

from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Int64s
from cliquescope.core.values.columns import locate
from cliquescope.ingest.drafting import evidence, keys, names
from cliquescope.ingest.drafting.columns import Column
from cliquescope.ingest.drafting.tables import Reference, Table

_LEAST_IF_NAMED = 0.6
_NEARLY_ALL = 0.95
_LEAST_IF_UNNAMED = evidence.Overlap(rows=0.9, values=0.5, known=2)
_LEAST_LOG_ODDS = 8
_FEWEST_UNNAMED_INTEGERS = 20
_FEWEST_FOR_OTHER_NAME = 100
"""Beside a table's key, only many codes are evidence. An address may be unique by chance."""
_LEAST_TO_MENTION, _MOST_NAMED = 0.2, 3


class _Naming(IntEnum):
    """How clearly a column's name points to a table."""

    NOT = 0
    BY_ROLE = 1
    IN_PART = 2
    BY_KEY = 3
    BY_LABEL = 4


class _Match(NamedTuple):
    reference: Reference
    naming: _Naming
    is_sure: bool
    log_odds: float

    @property
    def rank(self) -> tuple[float, ...]:
        _, target, key, coverage = self.reference
        is_main = key == target.key
        return self.is_sure, self.naming, round(coverage, 2), is_main, self.log_odds, target.size


def find_references(tables: list[Table]) -> None:
    """Give each table its `references`, its `doubts` and its final `key`."""
    for table in tables:
        if _has_borrowed_key(table, tables):
            table.key = ()
    targets = [(table, column) for table in tables for column in keys.referable(table)]
    targets = [target for target in targets if not _is_borrowed(*target, tables)]
    for table in tables:
        _add_single_references(table, targets)
    for target in tables:
        if not target.key:
            _add_composite_references(target, tables)
    for table in tables:
        _settle_key(table, [one for other in tables for one in other.references])


def _naming(table: Table, column: Column, target: Table, key: Column) -> _Naming:
    name, label = column.name, target.label.lower()
    is_id = names.is_id_name(name)
    # A count is often named after what it counts, as `max_orders` is.
    may_be_part = is_id or not column.is_number
    is_plural = any(word != names.singular(word) for word in names.words(name)[-1:])
    if column.is_number and is_plural:
        return _Naming.NOT
    if names.stem(name) == label or (may_be_part and names.ends_in(name, label)):
        return _Naming.BY_LABEL
    is_telling_key = key.name in target.key or names.is_id_name(key.name)
    if is_telling_key and names.same_thing(name, key.name):
        return _Naming.BY_KEY
    noun = names.words(target.label)[-1]
    is_part = names.ends_in(name, noun) or names.ends_in(name, names.stem(key.name))
    if is_id and (is_part or names.abbreviates(name, noun)):
        return _Naming.IN_PART
    has_role = names.names_a_superior(name) if target is table else names.is_end_name(name)
    return _Naming.BY_ROLE if has_role and key.name in target.key else _Naming.NOT


def _matches(table: Table, column: Column, targets: list[tuple[Table, Column]]) -> Iterator[_Match]:
    """List the keys that hold many of a column's values."""
    for target, key in targets:
        naming = _naming(table, column, target, key)
        if key is column or (not naming and not _could_refer_unnamed(table, column, key)):
            continue
        if not evidence.may_overlap(column, key):
            continue
        overlap = evidence.overlap(column, key)
        if overlap.rows < (_LEAST_TO_MENTION if naming else _LEAST_IF_NAMED):
            continue
        log_odds = evidence.log_odds(column, key)
        if naming > _Naming.BY_ROLE:
            is_sure = overlap.rows >= _LEAST_IF_NAMED
        elif naming:
            is_spread = target is table or not key.is_integer or evidence.spans(column, key)
            is_sure = overlap.rows >= _LEAST_IF_NAMED and (is_spread or len(targets) == 1)
        else:
            fewest = _FEWEST_UNNAMED_INTEGERS if key.is_integer else 0
            if target.key and key.name not in target.key:
                fewest = _FEWEST_FOR_OTHER_NAME if key.is_code else len(key.distinct) + 1
            is_covered = all(
                own >= least for own, least in zip(overlap, _LEAST_IF_UNNAMED, strict=True)
            )
            is_sure = is_covered and overlap.known >= fewest and log_odds >= _LEAST_LOG_ODDS
        reference = Reference((column.name,), target, (key.name,), overlap.rows)
        yield _Match(reference, naming, is_sure, log_odds)


def _could_refer_unnamed(table: Table, column: Column, key: Column) -> bool:
    """Rule out dates, which any calendar has, and numbers whose name says that they are no ids."""
    if column.is_date or column.is_integer != key.is_integer:
        return False
    return not column.is_integer or names.is_id_name(column.name) or not table.has_header


def _add_single_references(table: Table, targets: list[tuple[Table, Column]]) -> None:
    """Take each column's likeliest match for a foreign key, or note it as a doubt."""
    sure, unsure = [], []
    for column in table.columns.values():
        if column.name in table.key or not column.can_identify:
            continue
        matches = sorted(_matches(table, column, targets), key=lambda one: one.rank, reverse=True)
        if matches and matches[0].is_sure and not _has_rival(*matches):
            sure.append(matches[0].reference)
        elif matches:
            unsure.append(matches)
    for matches in unsure:
        # A column that finds the same rows as a sure one is borne out by it.
        twins = (one for one, *_ in matches if any(_are_twins(table, one, it) for it in sure))
        if twin := next(twins, None):
            sure.append(twin)
        elif matches[0].naming or matches[0].log_odds > 0 or table.has_header:
            table.doubts.append(_doubt(matches))
    itself = [Reference(table.key, table, table.key, 1.0)] if table.key else []
    kept: list[Reference] = []
    for reference in sorted(sure, key=lambda one: one.key != one.target.key):
        if not any(_are_twins(table, reference, other) for other in (*itself, *kept)):
            kept.append(reference)
    table.references = sorted(kept, key=lambda one: table.names.index(one.columns[0]))


def _has_rival(best: _Match, *others: _Match) -> bool:
    """Say whether only a role such as `source` speaks for a match, and as much for another."""
    is_guess = best.naming == _Naming.BY_ROLE and best.log_odds < _LEAST_LOG_ODDS
    return is_guess and any(other.rank[:3] == best.rank[:3] for other in others)


def _doubt(matches: list[_Match]) -> str:
    """Word a doubt about a column."""
    (column,), _, _, coverage = matches[0].reference
    likeliest = (match.reference for match in matches if match.rank[:3] == matches[0].rank[:3])
    found = [f"{one.target.label}.{one.key[0]}" for one in likeliest]
    targets = " or ".join(found) if len(found) <= _MOST_NAMED else f"any of {len(found)} tables"
    return f"`{column}` may refer to {targets}, since {coverage:.0%} of its rows are found there."


def _are_twins(table: Table, first: Reference, second: Reference) -> bool:
    """Say whether two foreign keys are two names for the same row, in most rows.

    Two that use the same key and have clear names are two roles, as buyer and payer are.
    """
    if first.target is not second.target:
        return False
    is_id = all(names.is_id_name(one.columns[0]) for one in (first, second))
    if is_id and first.key == second.key and table.key not in (first.columns, second.columns):
        return False
    ours, theirs = (_rows_found(table, reference) for reference in (first, second))
    return bool(2 * np.count_nonzero((ours == theirs) & (ours >= 0)) > np.count_nonzero(ours >= 0))


def _rows_found(table: Table, reference: Reference) -> Int64s:
    """Give the target's row that each row refers to, or -1."""
    known = reference.target.cells(reference.key).fill_null("")
    firsts = known.arg_unique()
    places = locate(table.cells(reference.columns), known.gather(firsts))
    return np.append(firsts.to_numpy().astype(np.int64), -1)[places]


def _is_borrowed(table: Table, column: Column, tables: list[Table]) -> bool:
    """Say whether a unique column holds the keys of another table, which has the better claim."""
    own_claim = keys.claim_to(table, column.name)
    if own_claim == 2 or (own_claim and column.counts_up):
        return False

    def claim(owner: Table, key: str) -> tuple[int, ...]:
        return keys.claim_to(owner, key), owner.size, len(owner.names), -tables.index(owner)

    others = [(other, other.columns[key]) for other in tables for key in other.key]
    for match in _matches(table, column, others):
        _, other, (key,), _ = match.reference
        if match.is_sure and other is not table and claim(other, key) > claim(table, column.name):
            return True
    return False


def _has_borrowed_key(table: Table, tables: list[Table]) -> bool:
    return any(_is_borrowed(table, table.columns[name], tables) for name in table.key)


def _add_composite_references(target: Table, tables: list[Table]) -> None:
    """Find the composite key of a table that others refer to, by columns of the same names.

    One part has to be the table's own. Two tables that only share some foreign keys and a time
    describe the same things, and neither refers to the other.
    """
    own = {
        name
        for name, column in target.columns.items()
        if name not in target.referring
        and not (column.is_date or column.is_year)
        and (keys.claim_to(target, name) or names.is_id_name(name))
    }
    if len(target.references) >= 2:  # It links others, unless a part is named after it.
        own = {name for name in own if names.stem(name) in names.words(target.label)}
    found: dict[tuple[str, ...], list[tuple[Table, Reference]]] = {}
    for table in tables:
        if table is not target and own:
            for reference in _composite_matches(table, target, own):
                found.setdefault(reference.key, []).append((table, reference))
    if not found:
        return
    target.key = max(found, key=lambda key: (-len(key), len(found[key])))
    for table, reference in found[target.key]:
        # A part that the target has as a foreign key is reached through it.
        singles = [one for one in table.references if not {*one.columns} <= {*reference.columns}]
        both = [*singles, reference]
        table.references = sorted(both, key=lambda one: max(map(table.names.index, one.columns)))


def _composite_matches(table: Table, target: Table, own: set[str]) -> Iterator[Reference]:
    counterparts = {
        key: name
        for key, column in target.columns.items()
        for name in reversed(table.columns)
        if column.can_identify and names.same_thing(name, key)
    }
    if any(reference.target is table for reference in target.references):
        return
    likeliest_first = sorted(counterparts, key=lambda key: not names.is_id_name(key))
    for key in keys.composite_keys(target, likeliest_first):
        if own.isdisjoint(key):
            continue
        key = tuple(sorted(key, key=target.names.index))
        known = target.cells(key).drop_nulls().unique()
        if keys.is_nearly_unique(target, len(known)):
            columns = tuple(counterparts[name] for name in key)
            cells = table.cells(columns).drop_nulls()
            coverage = int(cells.is_in(known.implode()).sum()) / max(len(cells), 1)
            is_named = any(keys.claim_to(target, name) for name in key)
            if coverage >= (_LEAST_IF_NAMED if is_named else _NEARLY_ALL):
                yield Reference(columns, target, key, coverage)


def _settle_key(table: Table, references: list[Reference]) -> None:
    """Prefer the key that others refer to. Drop one that is unique only by chance."""
    used = Counter(reference.key for reference in references if reference.target is table)
    table.is_referred_to = bool(used)
    if used and table.key not in used:
        full = [key for key in used if all(table.columns[name].is_full for name in key)]
        table.key = max(full, key=used.__getitem__, default=table.key or next(iter(used)))
    elif not used and len(table.references) >= 2 and not all(map(names.is_id_name, table.key)):
        table.key = ()

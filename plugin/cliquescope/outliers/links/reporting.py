"""Puts a suspect link into words, with the end that was likelier meant."""

from collections.abc import Iterator
from typing import NamedTuple

from cliquescope.core.arrays import Int64s
from cliquescope.core.runtime.limits import check_time
from cliquescope.core.values.spelling import written
from cliquescope.outliers.attributes import column_of_set
from cliquescope.outliers.label_pair import LabelPair
from cliquescope.outliers.links.explaining import Verdicts
from cliquescope.outliers.links.model import link_models
from cliquescope.outliers.links.suggestions import Namesakes, Suggestion, suggestions
from cliquescope.outliers.wording import Wording

_LINKS_AT_ONCE = 50
_REMARKS_GIVEN = 2


class Report(NamedTuple):
    """All but the `reason` are about the end to change, and None without a suggestion."""

    attribute: str | None = None
    value: str | None = None
    usual: str | None = None
    reason: str = ""
    suggestion: str | None = None
    suspectEnd: str | None = None  # noqa: N815 (It is a column's name.)


COLUMNS = Report._fields


def reports(pair: LabelPair, model: int, links: Int64s) -> Iterator[Report]:
    """Report on some links of one of a pair's models."""
    wording = Wording(pair.snapshot)
    namesakes = [Namesakes(pair.snapshot, nodes) for nodes in pair.nodes]
    for start in range(0, len(links), _LINKS_AT_ONCE):
        check_time()
        verdicts = Verdicts(link_models(pair)[model], links[start : start + _LINKS_AT_ONCE])
        for row, suggestion in enumerate(suggestions(verdicts, namesakes)):
            reason = _reason(verdicts, row, wording)
            if suggestion:
                yield _with_suggestion(pair, verdicts, row, suggestion, reason, wording)
            else:
                yield Report(reason=reason)


def _reason(verdicts: Verdicts, row: int, wording: Wording) -> str:
    kinds = verdicts.strongest(row)[:_REMARKS_GIVEN]
    remarks = [verdicts.remark(row, kind, wording).text for kind in kinds]
    return ". ".join(remarks) or "Nothing about this link stands out"


def likelier(role: str, meant: str) -> str:
    """Give the end of a reason that has a suggestion."""
    return f". A likelier {role} is {meant}"


def _with_suggestion(
    pair: LabelPair,
    verdicts: Verdicts,
    row: int,
    suggestion: Suggestion,
    reason: str,
    wording: Wording,
) -> Report:
    end, number = suggestion
    nodes, stored = pair.nodes[end], int(verdicts.trials.pairs[end][row])
    _, is_source = verdicts.model.typed.step(end)
    role, meant = "source" if is_source else "target", wording.holder(nodes, number, None)
    keys = column_of_set(pair.snapshot, nodes, None)
    return Report(
        attribute=pair.snapshot.tables[nodes.ids[stored] >> 32].key,
        value=written(keys[stored]),
        usual=meant,
        reason=reason + likelier(role, meant),
        suggestion=written(keys[number]),
        suspectEnd=role,
    )

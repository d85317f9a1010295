"""Lays the report out. The template escapes every value, and charts are embedded pictures."""

import base64
import io
import math
import warnings
from collections.abc import Callable
from itertools import combinations, islice
from typing import Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cliquescope.algorithms.cores import coreness
from cliquescope.algorithms.leiden import leiden
from cliquescope.core.graph.adjacency import Csr
from cliquescope.features import pages
from cliquescope.features.audit.evidence.pictures import Bar, Bars
from cliquescope.results import plots
from cliquescope.results.display import caption, name_of, shown
from cliquescope.results.entities import Node
from cliquescope.results.procedure import ProcedureResult

_MATRIX_CELLS = 300
_COMMUNITIES_LISTED, _MEMBERS_LISTED = 8, 3


def _picture(draw: Callable[[Axes], object]) -> str:
    figure, file = Figure((5.2, 3.8), layout="constrained"), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # Of a label's glyph that the font lacks.
        draw(figure.subplots())
        figure.savefig(file, format="png", dpi=150, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _core_matrix(axes: Axes, graph: Csr) -> None:
    depths = coreness(graph)
    core = graph.among(np.flatnonzero(depths == depths.max(initial=0)))[0]
    places = np.argsort(np.lexsort((-core.degrees, leiden(core, None, 1.0, 0))))
    size = max(1, core.row_count)
    cells = np.histogram2d(
        places[core.rows], places[core.neighbors], min(size, _MATRIX_CELLS), [(0, size)] * 2
    )[0]
    axes.imshow(cells, cmap="Blues", vmin=0, extent=(0, size, size, 0), interpolation="nearest")
    axes.set_xlabel("members, by community and degree")


def _drawing(members: list[Node], suspect: Node) -> dict[str, Any]:
    """The members on a circle, in a box of 300 by 200."""
    turn = 2 * math.pi / len(members)
    start = math.pi / 2 if len(members) == 2 else 0
    points = [
        {
            "x": round(150 + 95 * math.sin(start + at * turn), 1),
            "y": round(108 - 62 * math.cos(start + at * turn), 1),
            "label": node.labels[0],
            "name": name_of(node) or shown(node.key),
            "caption": caption(node),
            "is_suspect": node == suspect,
        }
        for at, node in enumerate(members)
    ]
    return {"points": points, "lines": list(combinations(points, 2))}


def _largest(communities: ProcedureResult, graph: Csr) -> list[dict[str, Any]]:
    found = np.asarray(next(iter(communities.batches()))["community"])
    listed = []
    for number in range(min(_COMMUNITIES_LISTED, communities.stats["communityCount"])):
        members = np.flatnonzero(found == number)
        busiest = members[np.argsort(-graph.degrees[members], kind="stable")[:_MEMBERS_LISTED]]
        listed.append({"size": len(members), "busiest": communities.node_keys.nodes(busiest)})
    return listed


def _bars_of(suspect: dict[str, Any]) -> Bars:
    """Picture how often each value occurs where a clique's suspect has its own."""
    what = " ".join(filter(None, [suspect["label"], suspect["attribute"]]))
    bars = [
        Bar(usual["value"], usual["count"], "suspect" if usual["isOwn"] else "")
        for usual in suspect["counts"]
    ]
    return Bars(f"How often each {what} occurs beside {suspect['beside']}", bars)


def render(
    *,
    anomalies: ProcedureResult,
    communities: ProcedureResult,
    graph: Csr,
    **values: Any,
) -> str:
    environment = pages.set_up(jinja2.Environment(), "cliquescope.features.report")
    environment.filters["caption"] = caption
    return environment.get_template("report.html").render(
        bars_of=_bars_of,
        drawing=_drawing,
        link_count=len(graph.neighbors) // 2,
        anomalies=list(islice((row for row in anomalies if row["degree"]), plots.MARKED)),
        anomaly_chart=_picture(anomalies.plot),
        core_chart=_picture(lambda axes: _core_matrix(axes, graph)),
        communities=communities.stats,
        largest=_largest(communities, graph),
        community_chart=_picture(communities.plot),
        **values,
    )

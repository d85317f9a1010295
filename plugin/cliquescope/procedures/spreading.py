"""Procedures that find and test influential nodes."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np

from cliquescope.algorithms.cascades import Contagion, influences
from cliquescope.algorithms.cores import coreness
from cliquescope.algorithms.eigenvectors import epidemic_threshold, leading_eigenvector
from cliquescope.algorithms.influence import maximize_influence as choose_seeds
from cliquescope.core.errors import OptionError
from cliquescope.core.options import About, NamesNode, Seed
from cliquescope.procedures.clustering import require_nodes
from cliquescope.procedures.context import ProcedureContext, best_first
from cliquescope.procedures.cores import DEPTHS
from cliquescope.procedures.declaration import Writes, procedure
from cliquescope.procedures.network import Network, NodeLabels, RelationshipTypes, Selection
from cliquescope.results.procedure import Batch, Output, ProcedureResult

SpreaderMethod = Annotated[
    Literal["coreS", "core", "truss", "eigenvector"],
    About(
        "Core-S, or a rival: coreness, trussness, or eigenvector centrality in the whole network."
    ),
]
Count = Annotated[int | None, About("How many to give. By default, all.", 1, 2**31)]
Seeds = Annotated[Sequence[NamesNode], About("The nodes that start infected.")]
Probability = Annotated[
    float | None,
    About("The chance that a link passes it on. By default the epidemic threshold, 1/λ₁.", 0, 1),
]
ProbabilityProperty = Annotated[
    str | None,
    About(
        "The relationship property that holds each link's own chance instead.", names_property=True
    ),
]
SeedCount = Annotated[int | None, About("How many seeds to choose. By default 10.", 1, 2**31)]
Epsilon = Annotated[float, About("Sample until the guarantee is 1 - 1/e - epsilon.", 0.01, 0.5)]
Runs = Annotated[int, About("How many outbreaks to average.", 2, 10**8)]


@procedure(
    yields={"node": "node", "score": "float"},
    stats={"spreaderCount": "integer"},
    writes=Writes("the score, on the listed nodes", column="score"),
    chart="best scores",
)
def spreaders(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    method: SpreaderMethod = "coreS",
    count: Count = None,
) -> ProcedureResult:
    """Rank the nodes from which something spreads furthest (Core-S).

    Core-S lists only the deepest core, by eigenvector centrality inside it, from 1 for the
    best. The rivals list every node. Equal scores go by degree.
    """
    network = context.network(Selection(node_labels, relationship_types))
    graph, nodes = network.graph, np.arange(len(network.nodes))
    if method == "coreS":
        depths = coreness(graph)
        nodes = np.flatnonzero(depths == depths.max(initial=0))
        scores = leading_eigenvector(graph.among(nodes)[0])[1]
    elif method == "eigenvector":
        scores = leading_eigenvector(graph)[1]
    else:
        scores = DEPTHS[method](graph).astype(np.float64)
    order = best_first(scores, graph.degrees[nodes])[:count]
    rows = {"node": nodes[order], "score": scores[order]}
    return context.some_nodes(network, rows, rows["score"], spreaderCount=len(order))


@procedure(
    yields={"node": "node", "influence": "float", "standardError": "float"},
    stats={"influence": "float", "standardError": "float", "probability": "float"},
)
def simulate_spread(
    context: ProcedureContext,
    *,
    seeds: Seeds,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    probability: Probability = None,
    probability_property: ProbabilityProperty = None,
    runs: Runs = 1000,
    seed: Seed = 0,
) -> ProcedureResult:
    """Simulate how many nodes an outbreak from given seeds reaches (SIR).

    An infected node has one chance to infect each neighbor, and then recovers. Influence is
    the mean number ever infected, seeds included. Each row is for one seed alone, and the
    statistics are for all of them together.
    """
    network = context.network(
        Selection(node_labels, relationship_types, probability_property, meaning="probability")
    )
    numbers = np.array(list(dict.fromkeys(network.keys.find(list(seeds)).tolist())), np.int32)
    contagion, probability = _contagion(network, probability)

    @cache
    def each_alone() -> list[Batch]:
        found = np.array(
            list(influences(network.runner.sharing(contagion), list(numbers[:, None]), runs, seed))
        ).reshape(-1, 2)
        return [{"node": numbers, "influence": found[:, 0], "standardError": found[:, 1]}]

    def together() -> dict[str, Any]:
        ((mean, error),) = influences(
            network.runner.sharing(contagion), [np.sort(numbers)], runs, seed
        )
        return {"influence": mean, "standardError": error, "probability": probability}

    return context.result(network, Output(each_alone, together))


@procedure(
    yields={"node": "node", "gain": "float"},
    stats={
        "influence": "float",
        "guarantee": "float",
        "sampleCount": "integer",
        "probability": "float",
    },
    writes=Writes("the gain, on the seeds", column="gain"),
)
def maximize_influence(
    context: ProcedureContext,
    *,
    node_labels: NodeLabels = None,
    relationship_types: RelationshipTypes = None,
    k: SeedCount = None,
    probability: Probability = None,
    probability_property: ProbabilityProperty = None,
    epsilon: Epsilon = 0.1,
    seed: Seed = 0,
) -> ProcedureResult:
    """Choose k seeds that together reach the most nodes, under independent cascade.

    `gain` estimates what each adds to those before it, and `influence` is the sum. That is at
    least the share `guarantee` of the best possible, except with a chance of 1 in the number
    of nodes, and at most 1%. `simulateSpread` runs the same model.
    """
    network = context.network(
        Selection(node_labels, relationship_types, probability_property, meaning="probability")
    )
    require_nodes(network, k)
    contagion, probability = _contagion(network, probability)
    found = choose_seeds(contagion, k or min(10, len(network.nodes)), epsilon, seed, network.runner)
    return context.some_nodes(
        network,
        {"node": found.nodes, "gain": found.gains},
        found.gains,
        influence=float(found.gains.sum()),
        guarantee=found.guarantee,
        sampleCount=found.samples,
        probability=probability,
    )


def _contagion(network: Network, probability: float | None) -> tuple[Contagion, float | None]:
    if network.weights is None:
        chance = epidemic_threshold(network.graph) if probability is None else probability
        return Contagion.of(network.graph, chance), chance
    if probability is not None:
        raise OptionError("Give either `probability` or `probabilityProperty`")
    return Contagion.of(network.graph, network.weights), None

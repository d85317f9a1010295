"""The settings of an association score."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cliquescope.graph.options import About, Seed

Method = Literal["learned", "blend", "surprise", "calibrated", "peakedness", "entity", "community"]


@dataclass(frozen=True)
class ScoreOptions:
    method: Annotated[Method, About("The score.")] = "learned"
    attributes: Annotated[tuple[str, ...] | None, About("The attributes to score.")] = None
    ignore: Annotated[tuple[str, ...], About("Attributes or keys to leave out.")] = ()
    keys: Annotated[bool, About("Score each node's key as a category.")] = True
    binning: Annotated[Literal["quantiles", "kmeans"], About("How numbers are grouped.")] = (
        "quantiles"
    )
    clusters: Annotated[int, About("Groups per numeric or set attribute.", 2, 1000)] = 10
    scope: Annotated[Literal["network", "matches"], About("Whose links are counted.")] = "network"
    normalize: Annotated[bool, About("Divide the published ratio by the total.")] = True
    gamma: Annotated[float, About("The share of its margin that makes a peak.", 0, 1)] = 0.3
    beta: Annotated[float, About("The cost of each further peak.", 0, 1)] = 0.5
    min_support: Annotated[float, About("The smallest margin that is scored.", 0, 1)] = 0.01
    seed: Seed = 0

    @property
    def preparation(self) -> tuple[object, ...]:
        """The settings that decide the clusters, and that several methods can therefore share."""
        return self.attributes, self.ignore, self.keys, self.binning, self.clusters, self.seed

"""The settings of an association score."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

from cliquescope.core.options import About, Seed
from cliquescope.outliers.tuning import Tuning, current_tuning

DEFAULT_METHOD = "learned"


class Preparation(NamedTuple):
    """The settings that decide the attributes and their bins, which methods can share."""

    attributes: tuple[str, ...] | None
    ignore: tuple[str, ...]
    keys: bool
    binning: str
    bins: int
    seed: int
    tuning: Tuning
    is_default: bool
    """The default method counts a number with those near it, and screens wide labels."""


@dataclass(frozen=True)
class ScoreOptions:
    method: Annotated[str, About("The name of one of the `METHODS`.")] = DEFAULT_METHOD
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
    tuning: Tuning = field(default_factory=current_tuning)

    @property
    def preparation(self) -> Preparation:
        return Preparation(
            self.attributes,
            self.ignore,
            self.keys,
            self.binning,
            self.clusters,
            self.seed,
            self.tuning,
            self.method == DEFAULT_METHOD,
        )

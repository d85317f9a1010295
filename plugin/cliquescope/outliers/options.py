"""The settings of an association score."""

from dataclasses import dataclass, fields
from typing import Any, Literal, get_args, get_origin

from cliquescope.graph.errors import QueryError, suggest

_RANGES = {
    "clusters": (2, 1000),
    "gamma": (0, 1),
    "beta": (0, 1),
    "min_support": (0, 1),
    "seed": (0, 2**31 - 1),
}


@dataclass(frozen=True)
class ScoreOptions:
    method: Literal["blend", "surprise", "calibrated", "peakedness"] = "blend"
    attributes: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    keys: bool = True
    binning: Literal["quantiles", "kmeans"] = "quantiles"
    clusters: int = 10
    scope: Literal["network", "matches"] = "network"
    normalize: bool = True
    gamma: float = 0.3
    beta: float = 0.5
    min_support: float = 0.01
    seed: int = 0

    @property
    def preparation(self) -> tuple[object, ...]:
        """The settings that decide the clusters, and that several methods can therefore share."""
        return self.attributes, self.ignore, self.keys, self.binning, self.clusters, self.seed

    @classmethod
    def from_map(cls, given: dict[str, Any]) -> "ScoreOptions":
        """Read the options as a query spells them, in camel case."""
        known = {each.name.replace("_s", "S"): each for each in fields(cls)}
        settings = {}
        for spelling, value in given.items():
            if spelling not in known:
                raise QueryError(
                    f"A score has no option `{spelling}`", suggest(spelling, known, "options")
                )
            field = known[spelling]
            settings[field.name] = _checked(spelling, field.name, field.type, value)
        return cls(**settings)


def _checked(spelling: str, name: str, annotation: Any, value: Any) -> Any:
    if get_origin(annotation) is Literal:
        if value not in get_args(annotation):
            hint = suggest(str(value), get_args(annotation), "choices")
            raise QueryError(f"`{spelling}` cannot be {value!r}", hint)
    elif name in _RANGES:
        low, high = _RANGES[name]
        if type(value) not in (int, annotation) or not low <= value <= high:
            number = "a whole number" if annotation is int else "a number"
            raise QueryError(f"`{spelling}` must be {number} from {low} to {high}")
        return annotation(value)
    elif annotation is bool:
        if not isinstance(value, bool):
            raise QueryError(f"`{spelling}` must be true or false")
    elif isinstance(value, list) and all(isinstance(each, str) for each in value):
        return tuple(sorted(set(value)))
    else:
        raise QueryError(
            f"`{spelling}` must be a list of names", "write it like ['Film.year', 'country']."
        )
    return value

"""The scoring methods, each a `Model` in a file of its own. `METHODS` gives them their names."""

from cliquescope.core.errors import OptionError, suggest
from cliquescope.outliers.methods.baselines import Community, Entity
from cliquescope.outliers.methods.calibrated import Blend, Calibrated
from cliquescope.outliers.methods.learned import Learned
from cliquescope.outliers.methods.model import Model
from cliquescope.outliers.methods.unfitted import Peakedness, Surprise

METHODS: dict[str, type[Model]] = {
    "learned": Learned,
    "blend": Blend,
    "calibrated": Calibrated,
    "surprise": Surprise,
    "peakedness": Peakedness,
    "entity": Entity,
    "community": Community,
}


def method_named(name: str) -> type[Model]:
    if name not in METHODS:
        raise OptionError(f"`method` cannot be {name!r}", suggest(name, METHODS, "choices"))
    return METHODS[name]

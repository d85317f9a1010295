"""Find the linked groups in a typed network that do not belong together, and see why."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cliquescope.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `cliquescope --help` does not wait for numba and polars."""
    if (name == "__all__" or not name.startswith("_")) and not find_spec(f"{__name__}.{name}"):
        return getattr(import_module("cliquescope.public"), name)
    raise AttributeError(f"module 'cliquescope' has no attribute '{name}'")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))

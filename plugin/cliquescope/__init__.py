"""Find the linked groups in a typed network that do not belong together, and see why."""

from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cliquescope.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `cliquescope --help` does not wait for numba and polars."""
    is_public = name == "__all__" or (name.isidentifier() and not name.startswith("_"))
    if is_public and not find_spec(f"{__name__}.{name}"):
        with suppress(AttributeError):
            return getattr(import_module("cliquescope.public"), name)
    raise AttributeError(f"module 'cliquescope' has no attribute '{name}'")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))

"""One decision process a module. Each is imported, and compiled, only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

from hierddm.errors import InputError

if TYPE_CHECKING:
    from hierddm.families.contract import Family

REGISTRY = {
    "wiener": "wiener:WIENER",
    "ou": "ou:OU",
    "accumulator": "accumulator:ACCUMULATOR",
    "poisson": "poisson:POISSON",
    "lca": "neural:LCA",
    "leaky": "neural:LEAKY",
    "leaky_relative": "neural:LEAKY_RELATIVE",
}


def get_family(name: str) -> "Family":
    location = REGISTRY.get(str(name).strip().lower())
    if location is None:
        raise InputError(f"There is no family {name!r}. Choose one of: {', '.join(REGISTRY)}.")
    module, attribute = location.split(":")
    return getattr(import_module(f"{__name__}.{module}"), attribute)

"""The Wiener model's parameters as other programs write them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hierddm.errors import InputError

type Values = dict[str, Any]


def _scaled(p: Values, noise: Any) -> Values:
    return p | {name: p[name] * noise for name in ("v", "a", "sv")}


def _absolute(p: Values) -> Values:
    return p | {"z": p["z"] * p["a"], "sz": p["sz"] * p["a"]}


def _relative(p: Values) -> Values:
    return p | {"z": p["z"] / p["a"], "sz": p["sz"] / p["a"]}


def _to_edge(p: Values) -> Values:
    return p | {"t": p["t"] - p["st"] / 2}


def _to_middle(p: Values) -> Values:
    return p | {"t": p["t"] + p["st"] / 2}


@dataclass(frozen=True)
class Convention:
    names: str
    """Theirs for v, a, z, t, sv, sz and st, and then for the noise, if they have one."""
    outward: Callable[[Values], Values]
    inward: Callable[[Values], Values]
    noise: float = 1.0


CONVENTIONS = {
    "ratcliff": Convention("v a z Ter eta sz st s", _absolute, _relative, noise=0.1),
    "hddm": Convention("v a z t sv sz st", dict, dict),
    # HSSM's a runs from the centre to one boundary.
    "hssm": Convention(
        "v a z t sv sz st", lambda p: p | {"a": p["a"] / 2}, lambda p: p | {"a": p["a"] * 2}
    ),
    "rtdists": Convention(
        "v a z t0 sv sz st0 s", lambda p: _absolute(_to_edge(p)), lambda p: _to_middle(_relative(p))
    ),
    "stan": Convention("delta alpha beta tau var_delta var_beta var_tau", _to_edge, _to_middle),
    # PyDDM's bounds are at +-bound, and its starts run from -1 to 1 between them.
    "pyddm": Convention(
        "drift bound starting_position nondecision drift_sd start_halfwidth nondecision_halfwidth "
        "noise",
        lambda p: p | {"a": p["a"] / 2, "z": 2 * p["z"] - 1, "st": p["st"] / 2},
        lambda p: p | {"a": p["a"] * 2, "z": (p["z"] + 1) / 2, "st": p["st"] * 2},
    ),
}
OURS = ("v", "a", "z", "t", "sv", "sz", "st", "s")


def _convention(name: str) -> tuple[Convention, dict[str, str]]:
    if (convention := CONVENTIONS.get(name.lower())) is None:
        raise InputError(f"There is no convention {name!r}. Choose from: {', '.join(CONVENTIONS)}.")
    return convention, dict(zip(OURS, convention.names.split(), strict=False))


def to_convention(name: str, ours: Mapping[str, Any]) -> Values:
    convention, names = _convention(name)
    values = convention.outward(_scaled(dict(ours), convention.noise)) | {"s": convention.noise}
    return {theirs: values[own] for own, theirs in names.items()}


def from_convention(name: str, theirs: Mapping[str, Any]) -> Values:
    convention, names = _convention(name)
    required = {names[own] for own in ("v", "a", "t")}
    if not required <= theirs.keys() <= set(names.values()):
        raise InputError(
            f"The {name} convention takes {', '.join(names.values())} and needs "
            f"{', '.join(sorted(required))}; it was given {', '.join(theirs) or 'nothing'}."
        )
    given = {own: np.asarray(theirs[key], float) for own, key in names.items() if key in theirs}
    noise = given.pop("s", convention.noise)
    values = convention.inward({"z": np.nan, "sv": 0.0, "sz": 0.0, "st": 0.0} | given)
    return _scaled(values, 1 / noise) | ({} if "z" in given else {"z": 0.5})

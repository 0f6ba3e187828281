"""A family with its options chosen and the parameters that all families share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hierddm.errors import InputError
from hierddm.families import get_family
from hierddm.families.contract import Family, Lattice, Parameter, Prior
from hierddm.likelihood.contaminants import EVEN_SHARE, UNUSED, Contaminants
from hierddm.likelihood.layout import CONTAMINANTS, FAST_SHARE, OMISSIONS, OWN, ST, T

DECISIONS_ONLY = {"contaminants": 0.0, "fast_share": EVEN_SHARE, "omissions": 0.0}
"""The parameters for what is no decision, at values that turn it off."""


def _shared_parameters(family: Family) -> tuple[Parameter, ...]:
    """In the order of the columns of theta."""
    rare = {"low": 0.0, "high": 1.0, "may_equal_low": True, "by_subject": True}
    seconds: dict[str, Any] = {"low": 0.0, "may_equal_low": True, "by_subject": True}
    return (
        Parameter("t", "non-decision time, the middle of its window", "seconds", "log",
                  Prior(family.non_decision_median, 0.4, 0.15, 0.25), **seconds),
        Parameter("st", "width of the non-decision window", "seconds", "log",
                  Prior(0.13, 0.6, 0.3, 0.4), **seconds),
        Parameter("contaminants", "share of responses that are no decision", "share", "logit",
                  Prior(0.01, 1.0, 0.5, 0.8), **rare),  # type: ignore[arg-type]
        Parameter("fast_share", "share of contaminants that are fast guesses", "share", "logit",
                  Prior(0.4, 1.0, 0.5, 1.0), **rare),  # type: ignore[arg-type]
        Parameter("omissions", "share of trials lost to a lapse", "share", "logit",
                  Prior(0.003, 1.0, 0.5, 0.8), **rare),  # type: ignore[arg-type]
    )  # fmt: skip


@dataclass(frozen=True)
class Process:
    """What gives meaning to a matrix `theta`: a row for each cell, a column for each of `names`."""

    family_name: str
    chosen: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for option, choice in self.chosen.items():
            if option not in self.family.options:
                raise InputError(f"The {self.family.title} model has no option {option!r}.")
            if choice not in self.family.options[option]:
                choices = ", ".join(map(repr, self.family.options[option]))
                raise InputError(f"{option} must be one of {choices}, not {choice!r}.")

    @classmethod
    def named(cls, family: str, keywords: Mapping[str, Any]) -> "Process":
        """With whichever of the family's options stand among the keywords."""
        found = get_family(family)
        return cls(found.name, {name: keywords[name] for name in found.options if name in keywords})

    @cached_property
    def family(self) -> Family:
        return get_family(self.family_name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Process, (self.family_name, dict(self.chosen))

    @cached_property
    def options(self) -> dict[str, str]:
        return {name: self.chosen.get(name, all_[0]) for name, all_ in self.family.options.items()}

    @cached_property
    def option_codes(self) -> np.ndarray:
        codes = [self.family.options[name].index(choice) for name, choice in self.options.items()]
        return np.array(codes, np.int64)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return {p.name: p for p in (*_shared_parameters(self.family), *self.family.parameters)}

    @property
    def names(self) -> list[str]:
        return list(self.parameters)

    @property
    def is_lattice(self) -> bool:
        return isinstance(self.family.solver, Lattice)

    @cached_property
    def kernels(self) -> tuple[Any, Any, Any]:
        """The three kernels whose addresses the engine takes. A spare place repeats the last."""
        solver = self.family.solver
        if solver is None:
            raise InputError(
                f"The {self.family.title} model has a simulator but no density, so it has no "
                "likelihood. Fit it with `fit_quantiles` (`hierddm quantiles`)."
            )
        if isinstance(solver, Lattice):
            return solver.masses, solver.masses, solver.masses
        return solver.prepare, solver.density, solver.abreast or solver.density

    def theta(self, values: Mapping[str, Any]) -> np.ndarray:
        """Check and broadcast named values. The columns of theta are the result's last axis."""
        values = {**DECISIONS_ONLY, **values}
        for name, parameter in self.parameters.items():
            parameter.check(values[name])
        if np.any(np.greater(values["st"], np.multiply(values["t"], 2 + 1e-12))):
            raise InputError("st must lie in [0, 2 * t], or non-decision times would be negative.")
        if self.family.has_start_range:
            z, sz = np.broadcast_arrays(values["z"], values["sz"])
            if (bad := sz >= 2 * np.minimum(z, 1 - z)).any():
                raise InputError(
                    f"sz must be less than 2 * min(z, 1 - z), so that every start lies between the "
                    f"boundaries: z is {z[bad].flat[0]:g} and sz is {sz[bad].flat[0]:g}."
                )
        columns = np.broadcast_arrays(*(np.asarray(values[name], float) for name in self.names))
        return np.stack(columns, axis=-1)

    def simulate(
        self,
        theta: np.ndarray,
        cell: np.ndarray,
        rng: np.random.Generator,
        contaminants: Contaminants = UNUSED,
    ) -> tuple[np.ndarray, np.ndarray]:
        """An RT and a response for each entry of `cell`. An omission has an infinite RT."""
        own = np.ascontiguousarray(theta[:, OWN:])
        rt, upper = self.family.simulate(own, np.array(cell, np.int64), self.option_codes, rng)
        rt += theta[:, T][cell]
        if theta[:, ST].any():
            rt += theta[:, ST][cell] * (rng.random(len(cell)) - 0.5)
        if theta[:, CONTAMINANTS].any():
            lost = np.flatnonzero(rng.random(len(cell)) < theta[:, CONTAMINANTS][cell])
            rt[lost] = contaminants.draw(theta[cell[lost], FAST_SHARE], rng)
            upper[lost] = rng.random(len(lost)) < 0.5
        if theta[:, OMISSIONS].any():
            rt[rng.random(len(cell)) < theta[:, OMISSIONS][cell]] = np.inf
        return rt, upper

"""How a fit is sampled, and what is said of its convergence."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from hierddm.errors import InputError

SAMPLERS = ("nuts", "slice")
MOST_R_HAT, LEAST_ESS = 1.01, 400
_RANGES = {
    "draws": (4, 1_000_000),
    "max_draws": (4, 1_000_000),
    "tune": (10, 1_000_000),
    "chains": (1, 64),
    "cores": (1, 4096),
    "seed": (0, 2**63 - 1),
}


@dataclass(frozen=True)
class Settings:
    draws: int | None = None
    """For each chain. None goes on until the fit has converged or has `max_draws`."""
    tune: int | None = None
    chains: int = 4
    cores: int | None = None
    seed: int | None = None
    sampler: str = "nuts"
    max_draws: int = 4000
    target_accept: float = 0.8

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is None and name not in ("chains", "max_draws"):
                continue
            if not (isinstance(value, Integral) and low <= int(value) <= high):
                raise InputError(
                    f"{name} must be a whole number, {low} to {high:,}, not {value!r}."
                )
            object.__setattr__(self, name, int(value))
        if self.sampler not in SAMPLERS:
            raise InputError(f'sampler must be "nuts" or "slice", not {self.sampler!r}.')
        if not (isinstance(self.target_accept, float) and 0 < self.target_accept < 1):
            raise InputError(f"target_accept must lie in (0, 1), not {self.target_accept!r}.")


@dataclass(frozen=True)
class Diagnostics:
    """R-hat and ESS cover every group-level quantity: cells, coefficients, SDs and correlations."""

    converged: bool
    max_r_hat: float
    min_ess_bulk: float
    divergences: int
    worst: str
    """The quantity in which the chains lie apart, or else the one with the largest R-hat."""
    chains: int
    draws: int
    separate_modes: bool
    """Whether the chains stayed around different values, for the group or for one subject."""

    def __getitem__(self, name: str) -> object:
        return vars(self)[name]

    def __str__(self) -> str:
        # Rounded toward the worse, so that a figure which fails never looks like one that passes.
        r_hat, ess = np.ceil(1000 * self.max_r_hat) / 1000, np.floor(self.min_ess_bulk)
        figures = (
            f"R-hat at most {r_hat:.3f}, bulk ESS at least {ess:,.0f}, "
            f"{self.divergences} divergences, {self.chains} x {self.draws:,} draws"
        )
        if self.converged:
            return f"Converged: {figures}."
        return (
            f"NOT CONVERGED, so do not report these estimates: {figures}. Convergence needs R-hat "
            f"up to {MOST_R_HAT}, ESS from {LEAST_ESS} and no divergence. {self.advice}"
        )

    @property
    def advice(self) -> str:
        if self.converged:
            return ""
        if self.separate_modes:
            return (
                f"The chains found separate modes, most clearly in {self.worst}. Pool or fix that "
                "parameter or narrow its prior, and look for fast guesses with `hierddm check`. "
                "If chains cross between the modes now and then, fit.extend() will also do."
            )
        if self.divergences:
            return (
                "Raise target_accept, or simplify the model: pool or fix a parameter that the data "
                "say little about, or keep contaminants on if some RTs are very fast."
            )
        return f"Add draws with fit.extend(), or raise max_draws. The slowest is {self.worst}."

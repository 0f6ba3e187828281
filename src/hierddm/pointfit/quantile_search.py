"""The search for one subject's, or one group's, best quantile fit."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hierddm.errors import InputError
from hierddm.likelihood.contaminants import Contaminants
from hierddm.likelihood.process import Process
from hierddm.pointfit.ceilings import minimise_under
from hierddm.pointfit.distributions import distribution_of
from hierddm.pointfit.objectives import IMPOSSIBLE, X2_SCALE, Comparison
from hierddm.pointfit.optimisers import Minimum, descend, lowest, simplex
from hierddm.pointfit.quantile_data import QuantileData
from hierddm.pointfit.space import Equations, Space
from hierddm.pointfit.starts import beginning_at
from hierddm.pointfit.whole_criteria import make_whole

METHODS = ("gradient", "simplex", "none")
TOLERANCE, ROUGH_TOLERANCE, NOISY_TOLERANCE = 1e-7, 1e-2, 500.0
"""In units of X2. The last is divided by the number of simulated trials."""
X2_PER_SSE = 1000.0
FEWER, MORE = 5, 4
"""How the simulations of the rough search, and of the final score, compare with the search's."""


class Outcome(NamedTuple):
    x: np.ndarray
    converged: bool
    statistics: dict[str, float]
    probability: np.ndarray
    rt: np.ndarray


@dataclass(frozen=True)
class Search:
    process: Process
    contaminants: Contaminants
    data: QuantileData
    cell: np.ndarray
    space: Space
    ceilings: Equations
    given: np.ndarray | None
    """The user's start, which the result is never worse than."""
    starts: list[np.ndarray]
    objective: str
    method: str
    whole_criteria: bool
    simulations: int
    seed: int

    @property
    def noisy(self) -> bool:
        return self.process.family.solver is None

    @property
    def tolerance(self) -> float:
        per_x2 = {"x2": 1.0, "wls": 1 / X2_PER_SSE}.get(self.objective)
        scale = per_x2 or self.data.trials.mean() / X2_SCALE
        return scale * (NOISY_TOLERANCE / self.simulations if self.noisy else TOLERANCE)

    def _comparison(self, simulations: int, seed: int) -> Comparison:
        slowest = np.nanmax(self.data.rt)
        model = distribution_of(self.process, self.contaminants, slowest, simulations, seed)
        return Comparison(self.data, self.cell, model)

    def _promising(self) -> list[np.ndarray]:
        """The distinct places to which a rough, forgiving search leads from the starts."""
        comparison = self._comparison(self.simulations // FEWER, self.seed)
        objective = partial(comparison.objective, "hellinger")
        tolerance = ROUGH_TOLERANCE * (FEWER if self.noisy else 1)
        search = partial(descend, tolerance=tolerance, noisy=self.noisy)
        found = [
            minimise_under(self.ceilings, objective, search, self.space, y) for y in self.starts
        ]
        found.sort(key=lambda minimum: minimum.value)
        gaps = np.diff(np.nan_to_num([minimum.value for minimum in found]), prepend=-np.inf)
        places = [m.at for m, gap in zip(found, gaps, strict=True) if gap > 5 * ROUGH_TOLERANCE]
        return [self._possible(comparison, y) for y in (places[:1] if self.noisy else places)]

    def _possible(self, comparison: Comparison, y: np.ndarray) -> np.ndarray:
        """The forgiving search may give up on the fastest bin, which X2 and G2 cannot."""
        if self.objective == "wls" or comparison.objective("x2", self.space)(y, False).value < 1e4:
            return y
        return beginning_at(self.space, y, 0.8 * np.nanmin(self.data.rt))

    def _minimise(self) -> tuple[Space, Minimum]:
        comparison, tolerance = self._comparison(self.simulations, self.seed), self.tolerance

        search = partial(descend, tolerance=tolerance, noisy=self.noisy)
        if self.method == "simplex":
            search = partial(simplex, tolerance=tolerance * (1 if self.noisy else 100))
        objective = partial(comparison.objective, self.objective)
        refit = partial(minimise_under, self.ceilings, objective, search)
        places = self.starts if self.method == "simplex" else self._promising()
        places = places if self.given is None else [self.given, *places]
        space, best = self.space, lowest([refit(self.space, y) for y in places], tolerance / 100)
        searched = True
        if self.whole_criteria and np.isfinite(best.value):
            gap = tolerance * ROUGH_TOLERANCE / TOLERANCE
            space, best, searched = make_whole(space, best, refit, gap)
        return space, best._replace(converged=best.converged and searched)

    def run(self) -> Outcome:
        if self.method == "none" and self.given is not None:
            space, best = self.space, Minimum(self.given, 0.0, True)
        else:
            space, best = self._minimise()
        # Fresh random numbers, since the search has adapted to its own.
        comparison = self._comparison(MORE * self.simulations, self.seed + 1)
        theta = space.theta(best.at)
        shares = comparison.bin_shares(theta, False)[0]
        who = self.data.conditions.get("subject")
        whose = "" if who is None else f" of subject {who.iloc[0]}"
        if not np.isfinite(best.value + shares.sum()):
            raise InputError(
                f"The {self.process.family.title} model cannot be evaluated at any start for the "
                f"data{whose}. Check the fixed values and the unit of time, or give start=."
            )
        impossible = (shares <= IMPOSSIBLE) & (comparison.bins.observed > 0)
        if impossible.any() and self.objective != "wls" and self.method != "none":
            raise InputError(
                f"The model gives no chance to RTs{whose} as short as "
                f"{comparison.bins.high[impossible].min():.3f} s. Free t or st, or use "
                'objective="wls".'
            )
        statistics = comparison.statistics(theta, self.space.identified())
        with np.errstate(invalid="ignore"):
            return Outcome(space.x(best.at), best.converged, statistics, *comparison.predict(theta))

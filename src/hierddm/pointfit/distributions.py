"""What a quantile fit asks of a model, answered by the likelihood engine or by simulation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hierddm.errors import InputError
from hierddm.likelihood import functions
from hierddm.likelihood.contaminants import Contaminants
from hierddm.likelihood.process import Process
from hierddm.likelihood.rows import Densities, Intervals, Rows
from hierddm.pointfit.simulated import Simulated

NEWTON_STEPS = 6
SETTLED = 1e-6
"""Seconds. The error left after a Newton step is about its square."""

type Masses = Callable[[np.ndarray, bool], tuple[np.ndarray, np.ndarray]]
"""From theta: each interval's probability and, if asked for, its gradient by its cell's row."""


class Distribution(Protocol):
    """Every answer is NaN where the model cannot be evaluated."""

    def masses(self, intervals: Intervals, cells: int) -> Masses: ...

    def density(self, theta: np.ndarray, at: Densities) -> np.ndarray: ...

    def quantile(
        self, theta: np.ndarray, cell: np.ndarray, upper: np.ndarray, p: np.ndarray
    ) -> np.ndarray: ...


@dataclass
class Exact:
    process: Process
    contaminants: Contaminants
    latest: np.ndarray | None = None
    """The last quantiles found. In a search they are close to the next."""

    def masses(self, intervals: Intervals, cells: int) -> Masses:
        rows = Rows.build(self.process, cells, intervals=intervals, contaminants=self.contaminants)

        def evaluate(theta: np.ndarray, gradient: bool) -> tuple[np.ndarray, np.ndarray]:
            result = rows.evaluate(theta, gradient)
            mass = np.exp(result.logp[rows.interval_rows])
            return mass, mass[:, None] * result.jacobian[rows.jacobian_rows]

        return evaluate

    def density(self, theta: np.ndarray, at: Densities) -> np.ndarray:
        rows = Rows.build(self.process, len(theta), at, contaminants=self.contaminants)
        return np.exp(rows.evaluate(theta).logp[rows.density_rows])

    def quantile(
        self, theta: np.ndarray, cell: np.ndarray, upper: np.ndarray, p: np.ndarray
    ) -> np.ndarray:
        if self.latest is not None and len(self.latest) == len(cell):
            rt = self._refined(theta, Densities(cell, upper, self.latest), p)
        else:
            rt = None
        try:
            if rt is None:
                rt = functions.quantile(self.process, theta, cell, upper, p, self.contaminants)
        except InputError:
            return np.full(len(cell), np.nan)
        self.latest = rt
        return rt

    def _refined(self, theta: np.ndarray, at: Densities, p: np.ndarray) -> np.ndarray | None:
        """Newton steps with no safeguard, each from one solve. None if they do not settle."""
        cell, upper, rt = at
        target = p * self.masses(Intervals(cell, side=upper), len(theta))(theta, False)[0]
        for _ in range(NEWTON_STEPS):
            below = Intervals(cell, high=rt, side=upper)
            rows = Rows.build(
                self.process, len(theta), at._replace(rt=rt), below, self.contaminants
            )
            with np.errstate(all="ignore"):
                values = np.exp(rows.evaluate(theta).logp)
                step = (target - values[rows.interval_rows]) / values[rows.density_rows]
            if not (np.abs(step) < rt / 2).all():
                return None
            rt = rt + step
            if np.abs(step).max() < SETTLED:
                return rt
        return None


def distribution_of(
    process: Process, contaminants: Contaminants, slowest: float, simulations: int, seed: int
) -> Distribution:
    if process.family.solver is None:
        return Simulated(process, contaminants, slowest, simulations, seed)
    return Exact(process, contaminants)

"""What a quantile fit asks of a model, answered by the likelihood engine or by simulation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hierddm.errors import InputError
from hierddm.likelihood import functions
from hierddm.likelihood.process import Process
from hierddm.likelihood.rows import Densities, Intervals, Rows
from hierddm.pointfit.simulated import Simulated

type Masses = Callable[[np.ndarray, bool], tuple[np.ndarray, np.ndarray]]
"""From theta: each interval's probability and, if asked for, its gradient by its cell's row."""


class Distribution(Protocol):
    """Every answer is NaN where the model cannot be evaluated."""

    def masses(self, intervals: Intervals, cells: int) -> Masses: ...

    def density(self, theta: np.ndarray, at: Densities) -> np.ndarray: ...

    def quantile(
        self, theta: np.ndarray, cell: np.ndarray, upper: np.ndarray, p: np.ndarray
    ) -> np.ndarray: ...


@dataclass(frozen=True)
class Exact:
    process: Process
    longest: float

    def masses(self, intervals: Intervals, cells: int) -> Masses:
        rows = Rows.build(self.process, cells, intervals=intervals, longest=self.longest)

        def evaluate(theta: np.ndarray, gradient: bool) -> tuple[np.ndarray, np.ndarray]:
            result = rows.evaluate(theta, gradient)
            mass = np.exp(result.logp[rows.interval_rows])
            return mass, mass[:, None] * result.jacobian[rows.jacobian_rows]

        return evaluate

    def density(self, theta: np.ndarray, at: Densities) -> np.ndarray:
        rows = Rows.build(self.process, len(theta), at, longest=self.longest)
        return np.exp(rows.evaluate(theta).logp[rows.density_rows])

    def quantile(
        self, theta: np.ndarray, cell: np.ndarray, upper: np.ndarray, p: np.ndarray
    ) -> np.ndarray:
        try:
            return functions.quantile(self.process, theta, cell, upper, p, self.longest)
        except InputError:
            return np.full(len(cell), np.nan)


def distribution_of(process: Process, longest: float, simulations: int, seed: int) -> Distribution:
    if process.family.solver is None:
        return Simulated(process, longest, simulations, seed)
    return Exact(process, longest)

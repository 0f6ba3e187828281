"""Questions put to the engine: densities at RTs and probabilities of intervals, cell by cell."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hierddm.likelihood.abreast import short_runs
from hierddm.likelihood.contaminants import UNUSED, Contaminants
from hierddm.likelihood.engine import evaluate
from hierddm.likelihood.layout import EITHER
from hierddm.likelihood.process import Process
from hierddm.numerics.lanes import WIDTH
from hierddm.numerics.packing import Packed, pack_arrays


class Densities(NamedTuple):
    cell: np.ndarray
    upper: np.ndarray
    rt: np.ndarray


class Intervals(NamedTuple):
    """low < RT <= high with the response `side` (0, 1 or EITHER), or else no response by `beyond`.

    The fields broadcast. `weight` multiplies the log probability in the cell's total.
    """

    cell: np.ndarray
    low: Any = -np.inf
    high: Any = np.inf
    side: Any = EITHER
    beyond: Any = np.nan
    weight: Any = 1.0


class Evaluation(NamedTuple):
    total: np.ndarray
    """Each cell's log likelihood. NaN where the family cannot solve it."""
    gradient: np.ndarray
    """Of each total, by the cell's row of theta."""
    logp: np.ndarray
    """Index it by `Rows.density_rows` or `Rows.interval_rows`."""
    jacobian: np.ndarray
    """Of each interval's log probability. Index it by `Rows.jacobian_rows`."""


def distinct_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first stands, in sorted order, and each row's number among them."""
    order = np.lexsort(columns[::-1])
    new = np.zeros(len(order), bool)
    new[:1] = True
    for column in columns:
        ordered = column[order]
        differs = ordered[1:] != ordered[:-1]
        if ordered.dtype.kind == "f":
            differs &= ~(np.isnan(ordered[1:]) & np.isnan(ordered[:-1]))
        new[1:] |= differs
    number = np.empty(len(order), np.int64)
    number[order] = np.cumsum(new) - 1
    return order[new], number


def _starts(group: np.ndarray, groups: int) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(np.bincount(group, minlength=groups))])


def _chances(contaminants: Contaminants, low: Any, high: Any, side: Any, beyond: Any) -> np.ndarray:
    """That a contaminant of each kind falls in each interval."""
    inside = np.maximum(contaminants.cdf(high) - contaminants.cdf(low), 0.0)
    late = 1 - contaminants.cdf(np.where(np.isnan(beyond), np.inf, beyond))
    return np.where(side == EITHER, 1.0, 0.5) * inside + np.maximum(late, 0.0)


@dataclass(frozen=True)
class Rows:
    """Sorted rows, with equal ones merged, ready to be evaluated at any theta."""

    process: Process
    packed: Packed
    density_rows: np.ndarray
    interval_rows: np.ndarray
    jacobian_rows: np.ndarray

    @classmethod
    def build(
        cls,
        process: Process,
        cells: int,
        densities: Densities | None = None,
        intervals: Intervals | None = None,
        contaminants: Contaminants = UNUSED,
    ) -> "Rows":
        nothing = np.zeros(0, np.int64)
        cell, upper, rt = densities or Densities(nothing, nothing, np.zeros(0))
        run = 2 * cell + upper
        first, density_rows = distinct_rows(run, rt)
        padding = np.zeros(WIDTH)

        *keys, weight = np.broadcast_arrays(*(intervals or Intervals(nothing)))
        first_interval, jacobian_rows = distinct_rows(*keys)
        table = [key[first_interval] for key in keys[1:]]
        table += [*_chances(contaminants, *table), np.bincount(jacobian_rows, weight)]

        _ = process.kernels
        solver: Any = process.family.solver
        step_column = process.names.index("step") if process.is_lattice else -1
        packed = pack_arrays([
            np.array([solver.work_size, step_column, process.options.get("clock") == "random"]),
            process.option_codes,
            _starts(run[first], 2 * cells),
            _starts(keys[0][first_interval], cells),
            np.array([0.0 if process.is_lattice else solver.noise], float),
            np.concatenate([rt[first], padding]),
            np.concatenate([np.bincount(density_rows), padding]),
            np.column_stack(table).astype(float),
            short_runs(run[first], rt[first]) if getattr(solver, "abreast", None) else nothing,
            *(np.concatenate([x / 2, padding]) for x in contaminants.density(rt[first])),
        ])  # fmt: skip
        return cls(process, packed, density_rows, jacobian_rows + len(first) + WIDTH, jacobian_rows)

    def evaluate(self, theta: np.ndarray, gradient: bool = False) -> Evaluation:
        addresses = tuple(kernel.address for kernel in self.process.kernels)
        theta = np.require(theta, float, ["C", "W"])
        return Evaluation(*evaluate(addresses, *self.packed, theta, gradient))

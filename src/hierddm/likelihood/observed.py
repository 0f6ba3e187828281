"""The observation model of real trials: deadlines censor them and an RT range truncates them.

The likelihood and the simulator stand side by side here so that they describe the same thing.
"""

from dataclasses import dataclass

import numpy as np

from hierddm.data.trials import Trials
from hierddm.errors import InputError
from hierddm.likelihood.contaminants import Contaminants
from hierddm.likelihood.process import Process
from hierddm.likelihood.rows import Densities, Evaluation, Intervals, Rows

MOST_REDRAWS = 2000


@dataclass(frozen=True)
class Observed:
    """The rows whose total is the log likelihood of the trials."""

    rows: Rows
    own_row: np.ndarray
    normaliser_row: np.ndarray | None

    @classmethod
    def build(
        cls,
        process: Process,
        trials: Trials,
        cell: np.ndarray,
        cells: int,
        contaminants: Contaminants,
    ) -> "Observed":
        omitted, deadline = trials.omitted, trials.deadline
        if endless := int(np.sum(omitted & np.isinf(deadline))):
            raise InputError(
                f"{endless:,} simulated decisions never ended, as when an OU process is trapped "
                "near its start. Give the design a deadline, or use a smaller a or decay."
            )
        rt, upper = trials.frame["rt"].to_numpy(float), trials.frame["upper"].to_numpy(bool)
        densities = Densities(cell[~omitted], upper[~omitted], rt[~omitted])
        parts = [Intervals(cell[omitted], 0.0, 0.0, beyond=deadline[omitted])]
        low, high = trials.limits
        if truncated := trials.truncated:
            # Omissions are kept, so they count toward the chance that a trial is.
            beyond = np.where(np.isfinite(deadline), np.inf, np.nan)
            parts.append(Intervals(cell, low, high, beyond=beyond, weight=-1))
        fields = zip(*(np.broadcast_arrays(*part) for part in parts), strict=True)
        intervals = Intervals(*map(np.concatenate, fields))
        rows = Rows.build(process, cells, densities, intervals, contaminants)
        own_row = np.empty(len(cell), np.int64)
        own_row[~omitted], own_row[omitted] = rows.density_rows, rows.interval_rows[: omitted.sum()]
        return cls(rows, own_row, rows.interval_rows[omitted.sum() :] if truncated else None)

    def pointwise(self, evaluation: Evaluation) -> np.ndarray:
        """Each trial's log likelihood, in the trials' order."""
        own = evaluation.logp[self.own_row]
        return own if self.normaliser_row is None else own - evaluation.logp[self.normaliser_row]


def check_likelihood(process: Process, no_window: bool) -> None:
    """Refuse, before anything compiles, a model that has no usable likelihood."""
    _ = process.kernels
    if process.is_lattice and no_window:
        raise InputError(
            f"With st = 0 the {process.family.title} model has no continuous density, so it has "
            "no usable likelihood. Free st, fix it above 0, or use `fit_quantiles`."
        )


def simulate_trials(
    process: Process,
    trials: Trials,
    theta: np.ndarray,
    cell: np.ndarray,
    contaminants: Contaminants,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """A new RT and response for each trial, under its deadline and RT range. NaN is an omission."""
    low, high = trials.limits
    deadline = trials.deadline
    rt, upper = process.simulate(theta, cell, rng, contaminants)
    pending = np.arange(len(cell) if trials.truncated else 0)
    for _ in range(MOST_REDRAWS):
        pending = pending[(rt[pending] < low[pending]) | (rt[pending] > high[pending])]
        if len(pending) == 0:
            late = (rt > deadline) | np.isinf(rt)
            return np.where(late, np.nan, rt), upper & ~late
        rt[pending], upper[pending] = process.simulate(theta, cell[pending], rng, contaminants)
    raise InputError(
        "At these parameters almost no RT falls inside rt_range, which is "
        f"{max(low[pending[0]], 0):g} to {high[pending[0]]:g} s. "
        "Widen the range, or check the priors and fixed values."
    )

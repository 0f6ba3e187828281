"""Densities, probabilities and quantiles at rows of theta. `cell` names each question's row."""

import numpy as np

from hierddm.errors import InputError
from hierddm.likelihood.contaminants import UNUSED, Contaminants
from hierddm.likelihood.layout import CONTAMINANTS, OWN, ST, T
from hierddm.likelihood.process import Process
from hierddm.likelihood.rows import Densities, Intervals, Rows, distinct_rows


def _solved(process: Process, theta: np.ndarray, cell: np.ndarray, logp: np.ndarray) -> np.ndarray:
    if (failed := np.isnan(logp)).any():
        values = zip(process.names[OWN:], theta[cell[failed][0], OWN:], strict=True)
        raise InputError(
            f"The {process.family.title} solver is not accurate at "
            f"{', '.join(f'{name} = {value:g}' for name, value in values)}. "
            "The family's page in the manual gives its range."
        )
    return logp


def log_density(
    process: Process, theta: np.ndarray, densities: Densities, contaminants: Contaminants = UNUSED
) -> np.ndarray:
    rows = Rows.build(process, len(theta), densities, contaminants=contaminants)
    return _solved(process, theta, densities.cell, rows.evaluate(theta).logp[rows.density_rows])


def probability(
    process: Process, theta: np.ndarray, intervals: Intervals, contaminants: Contaminants = UNUSED
) -> np.ndarray:
    rows = Rows.build(process, len(theta), intervals=intervals, contaminants=contaminants)
    logp = rows.evaluate(theta).logp[rows.interval_rows]
    return np.minimum(np.exp(_solved(process, theta, intervals.cell, logp)), 1.0)


def cumulative(
    process: Process, theta: np.ndarray, at: Densities, contaminants: Contaminants = UNUSED
) -> np.ndarray:
    """The CDF, joint with the response. A cell's points share their work: each adds one step."""
    run = 2 * at.cell + at.upper
    first, number = distinct_rows(run, at.rt)
    run, rt = run[first], at.rt[first]
    opens = np.diff(run, prepend=-1) != 0
    low = np.where(opens, -np.inf, np.roll(rt, 1))
    cdf = probability(process, theta, Intervals(run // 2, low, rt, run % 2), contaminants)
    # A running sum within each run, by doubling. One sum over all runs would lose small values.
    lag = 1
    while (same := run[lag:] == run[:-lag]).any():
        cdf[lag:] += np.where(same, cdf[:-lag], 0.0)
        lag *= 2
    return np.minimum(cdf, 1.0)[number]


def quantile(
    process: Process,
    theta: np.ndarray,
    cell: np.ndarray,
    upper: np.ndarray,
    p: np.ndarray,
    contaminants: Contaminants = UNUSED,
) -> np.ndarray:
    """RT quantiles given the response, by Newton steps inside a bracket."""
    target = p * probability(process, theta, Intervals(cell, side=upper), contaminants)
    origin = theta[cell, T] - theta[cell, ST] / 2
    origin = np.where(theta[cell, CONTAMINANTS] > 0, np.minimum(origin, 0.0), origin)
    low, high = origin.copy(), np.full(len(cell), np.inf)
    rt = np.where(target > 0, theta[cell, T] + 0.1 + 0.3 * p, np.nan)
    rt[p == 0], rt[p == 1] = origin[p == 0], np.inf
    active = np.flatnonzero((target > 0) & (p < 1))
    for _ in range(200):
        if len(active) == 0:
            break
        at = Densities(cell[active], upper[active], rt[active])
        excess = cumulative(process, theta, at, contaminants) - target[active]
        low[active] = np.where(excess < 0, at.rt, low[active])
        high[active] = np.where(excess < 0, high[active], at.rt)
        with np.errstate(all="ignore"):
            newton = at.rt - excess / np.exp(log_density(process, theta, at, contaminants))
        ceiling = np.minimum(high[active], 3 * at.rt - 2 * origin[active])
        inside = (newton >= low[active]) & (newton <= ceiling)
        rt[active] = np.where(inside, newton, (low[active] + ceiling) / 2)
        active = active[np.abs(rt[active] - at.rt) > 1e-8]
    return rt

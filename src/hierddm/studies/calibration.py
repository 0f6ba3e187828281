"""Simulation-based calibration: with truths from the prior, their ranks among draws are uniform.

The test is on each quantity's empirical CDF of ranks, against a band that holds at all ranks at
once. Its level is divided among the quantities.
"""

import numpy as np
import pandas as pd
from scipy import stats

from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws, spaced
from hierddm.results.estimates import Quantities
from hierddm.studies.recovery import beside_truth, with_intervals
from hierddm.studies.simulation import Simulation

RANKED_DRAWS = 49
"""Draws are thinned to so many, since ranks among correlated draws are not uniform."""
FALSE_ALARMS = 0.05
"""The most often that a right model fails, over all its quantities together."""
SHARES = np.arange(1, RANKED_DRAWS + 1) / (RANKED_DRAWS + 1)
KEYS = ["level", "quantity", "unit"]


def _ranked(quantities: Quantities, thinned: np.ndarray) -> pd.DataFrame:
    below = thinned < quantities.labels["truth"].to_numpy()
    return with_intervals(quantities).assign(rank=below.sum(axis=0))


def measure_ranks(simulation: Simulation, model: BoundModel, draws: Draws) -> pd.DataFrame:
    quantities, kept = beside_truth(simulation, model, draws), spaced(draws.lp.size, RANKED_DRAWS)
    table = _ranked(quantities, np.concatenate(quantities.values)[kept])
    if simulation.bound.design.spec.process.family.solver is None:
        return table
    # Parameters alone would pass a fit that ignored the data and returned the prior.
    true = simulation.bound.evaluate(simulation.values.x[0, 0]).total.sum()
    fitted = np.array([[model.evaluate(x).total.sum()] for x in draws.pooled.x[kept]])
    labels = {"level": "data", "parameter": "", "quantity": "log likelihood", "unit": ""}
    own = Quantities(pd.DataFrame([labels | {"truth": true}]), fitted[None])
    return pd.concat([table, _ranked(own, fitted)], ignore_index=True)


def _tails(counts: np.ndarray, studies: int) -> np.ndarray:
    """The smaller binomial tail of a count of ranks below each of `SHARES`, on the last axis."""
    law = stats.binom(studies, SHARES)
    return np.minimum(law.cdf(counts), law.sf(counts - 1))


def _chance_outside(inside: np.ndarray) -> float:
    """That uniform ranks leave a band, given as a mask by count and share. It is exact: the counts
    of each rank are independent Poisson variables, conditioned on their total."""
    studies = len(inside) - 1
    step = stats.poisson.pmf(np.arange(studies + 1), studies / (RANKED_DRAWS + 1))
    mass = step
    for allowed in inside.T:
        mass = np.convolve(mass * allowed, step)[: studies + 1]
    return float(np.clip(1 - mass[-1] / stats.poisson.pmf(studies, studies), 0.0, 1.0))


def _all_tails(studies: int) -> np.ndarray:
    return _tails(np.arange(studies + 1)[:, None], studies)


def simultaneous_band(studies: int, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest counts of the narrowest band that is left with chance <= `level`."""
    tails = _all_tails(studies)
    cuts = np.unique(tails[tails <= tails.max(axis=0).min()])
    low, high = 0, len(cuts)
    while high - low > 1:
        middle = (low + high) // 2
        wide_enough = _chance_outside(tails >= cuts[middle]) <= level
        low, high = (middle, high) if wide_enough else (low, middle)
    inside = tails >= cuts[low]
    return inside.argmax(axis=0), studies - inside[::-1].argmax(axis=0)


def _counts_below(ranks: pd.Series) -> np.ndarray:
    return np.bincount(ranks, minlength=RANKED_DRAWS + 1).cumsum()[:-1]


def rank_curves(results: pd.DataFrame) -> pd.DataFrame:
    """Each quantity's `ecdf` of ranks at each `share`, with the band's `lower` and `upper`."""
    groups = results.groupby(KEYS, sort=False)["rank"]
    bands = {n: simultaneous_band(n, FALSE_ALARMS / len(groups)) for n in set(groups.size())}
    curves = []
    for key, ranks in groups:
        columns = np.array([_counts_below(ranks), *bands[len(ranks)]]) / len(ranks)
        named = zip(
            [*KEYS, "share", "ecdf", "lower", "upper"], [*key, SHARES, *columns], strict=True
        )
        curves.append(pd.DataFrame(dict(named)))
    return pd.concat(curves, ignore_index=True)


def calibration_table(results: pd.DataFrame) -> pd.DataFrame:
    """For each quantity: coverage, the chance `p` of ranks so uneven, and `inside` the band."""
    groups, rows = results.groupby(KEYS, sort=False), []
    tails = {n: _all_tails(n) for n in set(groups.size())}
    for key, own in groups:
        table = tails[len(own)]
        worst = table[_counts_below(own["rank"]), np.arange(RANKED_DRAWS)].min()
        p = _chance_outside(table > worst)
        rows.append((*key, len(own), own["covered"].mean(), p, p > FALSE_ALARMS / len(groups)))
    return pd.DataFrame(rows, columns=[*KEYS, "n", "coverage", "p", "inside"])

"""Pareto-smoothed importance sampling (Vehtari et al., 2024), as ArviZ does it but compiled."""

import math

import numpy as np

from hierddm.numerics.compiling import allocating, entry, inline
from hierddm.numerics.elementary import exp, log
from hierddm.numerics.lanes import WIDTH, load, splat, store, total
from hierddm.numerics.matrices import padded


@inline
def _mean_log1p(slope: float, excess: np.ndarray, size: int) -> float:
    """`excess` is padded with zeros."""
    sums = splat(0.0)
    for i in range(0, size, WIDTH):
        sums += log(1.0 + slope * load(excess, i))
    return total(sums) / size


@allocating
def _fit_pareto(excess: np.ndarray, size: int) -> tuple[float, float]:
    """Shape and scale of a generalised Pareto, from ascending values (Zhang & Stephens, 2009)."""
    quartile, points = excess[int(size / 4 - 0.5)], 30 + int(math.sqrt(size))
    if quartile <= excess[0]:
        return math.nan, math.nan
    best, mass, mean = -math.inf, 0.0, 0.0
    for j in range(points):
        b = (1.0 - math.sqrt(points / (j + 0.5))) / (3.0 * quartile) + 1.0 / excess[size - 1]
        k = _mean_log1p(-b, excess, size)
        profile = size * (math.log(-b / k) - k - 1.0)
        top = max(best, profile)
        old, new = math.exp(best - top), math.exp(profile - top)
        best, mass, mean = top, mass * old + new, mean * old + new * b
    k = _mean_log1p(-mean / mass, excess, size)
    return (size * k + 5.0) / (size + 10.0), -k * mass / mean


@entry
def leave_one_out(negated: np.ndarray, tail: int) -> np.ndarray:
    """Columns of elpd and Pareto k, from minus the log likelihoods: a row an observation.

    Each row ends with its `tail` + 1 largest values, ascending.
    """
    rows, draws = negated.shape
    result, weights = np.empty((rows, 2)), np.zeros(padded(draws))
    excess, body = np.zeros(padded(tail)), draws - tail
    for r in range(rows):
        top = negated[r, draws - 1]
        for i in range(draws):
            weights[i] = negated[r, i] - top
        for i in range(0, draws, WIDTH):
            store(weights, i, exp(load(weights, i)))
        weights[draws:] = 0.0
        cutoff = weights[body - 1]
        for i in range(tail):
            excess[i] = weights[body + i] - cutoff
        k, scale = _fit_pareto(excess, tail)
        # A raw weight times its likelihood is the same for every draw.
        mass, weighted = 0.0, float(body)
        for i in range(body):
            mass += weights[i]
        for i in range(tail):
            weight = raw = weights[body + i]
            if math.isfinite(k):
                quantile = scale * math.expm1(-k * math.log1p(-(i + 0.5) / tail)) / k
                weight = min(cutoff + quantile, 1.0)
            mass += weight
            weighted += weight / raw if raw > 0.0 else 1.0
        result[r, 0], result[r, 1] = math.log(weighted / mass) - top, k
    return result

"""Draws of the race itself. A counter's K-th count comes after a gamma time of shape K."""

import math

import numpy as np

from hierddm.families.poisson.criteria import RECTANGULAR, combs, tooth
from hierddm.numerics.compiling import allocating, entry


@allocating
def _added(kappa: float, criteria: int, rng: np.random.Generator) -> float:
    if criteria == RECTANGULAR:
        points, finer, _ = combs(kappa)
        points += rng.random() < finer
        return kappa * tooth(int(points * rng.random()), points)
    return np.floor(rng.standard_exponential() / math.log1p(1.0 / kappa))


@allocating
def _log_gamma_draw(shape: float, rng: np.random.Generator) -> float:
    """On the log scale, since draws of a small shape underflow."""
    return math.log(rng.standard_gamma(shape + 1.0)) - rng.standard_exponential() / shape


@entry
def simulate(
    theta: np.ndarray, cell: np.ndarray, options: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    times, upper = np.empty(len(cell)), np.empty(len(cell), np.bool_)
    for i, c in enumerate(cell):
        a, z, against = theta[c, 1], theta[c, 2], math.exp(-theta[c, 0])
        alpha = theta[c, 3] / (1.0 + against)
        beta = theta[c, 3] / (1.0 + 1.0 / against)
        if min(alpha, beta) > 1.0:
            odds = rng.standard_gamma(alpha) / rng.standard_gamma(beta)
        else:
            odds = math.exp(_log_gamma_draw(alpha, rng) - _log_gamma_draw(beta, rng))
        added = _added(theta[c, 4], options[0], rng)
        upper_time = rng.standard_gamma(a * (1.0 - z) + added) * (1.0 + 1.0 / odds)
        lower_time = rng.standard_gamma(a * z + added) * (1.0 + odds)
        upper[i] = upper_time < lower_time or math.isinf(odds)
        times[i] = (upper_time if upper[i] else lower_time) / theta[c, 5]
    return times, upper

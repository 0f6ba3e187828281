"""Draws of the accumulator itself, one sample at a time."""

import numpy as np

from hierddm.families.accumulator.criteria import EXPONENTIAL, RECTANGULAR, WEIBULL, standard_mean
from hierddm.numerics.compiling import allocating, entry

RANDOM_CLOCK = 0


@allocating
def _standard_draw(criteria: int, shape: float, rng: np.random.Generator) -> float:
    if criteria == WEIBULL:
        return rng.standard_exponential() ** (1.0 / shape)
    draw = -1.0
    while draw < 0.0:
        draw = shape + rng.standard_normal()
    return draw


@entry
def simulate(
    theta: np.ndarray, cell: np.ndarray, options: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    times, upper = np.empty(len(cell)), np.empty(len(cell), np.bool_)
    clock, criteria = options
    shape, mean = np.nan, np.nan
    for i, c in enumerate(cell):
        if criteria == EXPONENTIAL:
            xi = rng.standard_exponential()
        elif criteria == RECTANGULAR:
            xi = 2.0 * rng.random()
        else:
            if theta[c, 6] != shape:
                shape, mean = theta[c, 6], standard_mean(criteria, theta[c, 6])
            xi = _standard_draw(criteria, shape, rng) / mean
        a, z, added = theta[c, 1], theta[c, 2], theta[c, 4] * xi
        mu = theta[c, 0] + theta[c, 3] * rng.standard_normal()
        upper_room, lower_room, steps = a * (1.0 - z) + added, a * z + added, 0
        while min(upper_room, lower_room) > 0.0:
            sample = mu + rng.standard_normal()
            # Without a branch, whose outcome would be a coin toss.
            upper_room -= 0.5 * (abs(sample) + sample)
            lower_room -= 0.5 * (abs(sample) - sample)
            steps += 1
        upper[i] = upper_room <= 0.0
        times[i] = theta[c, 5] * (steps + (rng.random() - 0.5 if clock == RANDOM_CLOCK else 0.0))
    return times, upper

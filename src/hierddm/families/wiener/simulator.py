"""Exact draws of the Wiener first passage: no time steps, so no time-step bias."""

import math

import numpy as np

from hierddm.numerics.compiling import allocating, entry, inline


@inline
def _upper_probability(drift: float, a: float, start: float) -> float:
    if abs(drift * a) < 1e-9:
        return start / a
    against = math.exp(2.0 * drift * (a - start)) if drift < 0.0 else 1.0
    return against * math.expm1(-2.0 * abs(drift) * start) / math.expm1(-2.0 * abs(drift) * a)


@inline
def _stays_clear(time: float, distance: float, a: float) -> float:
    """The chance that a path which first meets one boundary at `time` never met the other."""
    if time > 8.0 * a * a:
        return 0.0
    chance = 1.0
    for k in range(1, 16):
        exponent = 2.0 * k * a * (k * a - distance) / time
        if exponent > 36.0:
            break
        reach = 2.0 * k * a / distance
        mirrored = math.exp(-4.0 * k * a * distance / time)
        chance += math.exp(-exponent) * ((1.0 - reach) + (1.0 + reach) * mirrored)
    return chance


@allocating
def passage_time(speed: float, distance: float, rng: np.random.Generator) -> float:
    """An inverse Gaussian draw (Michael, Schucany & Haas, 1976), stable down to speed 0."""
    y = rng.standard_normal() ** 2 / (2.0 * distance)
    time = distance / (speed + y + math.sqrt(y * (y + 2.0 * speed)))
    if rng.random() * (distance + speed * time) <= distance:
        return time
    return distance * distance / (speed * speed * time)


@entry
def simulate(
    theta: np.ndarray, cell: np.ndarray, options: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the response, then its time, by rejection from the passage through that boundary alone.

    Given the response, the time does not depend on the sign of the drift. On average a decision
    takes at most two proposals.
    """
    times, upper = np.empty(len(cell)), np.empty(len(cell), np.bool_)
    for i, c in enumerate(cell):
        a = theta[c, 1]
        drift = theta[c, 0] + theta[c, 3] * rng.standard_normal()
        start = a * (theta[c, 2] + theta[c, 4] * (rng.random() - 0.5))
        upper[i] = rng.random() < _upper_probability(drift, a, start)
        distance = a - start if upper[i] else start
        times[i] = passage_time(abs(drift), distance, rng)
        while rng.random() > _stays_clear(times[i], distance, a):
            times[i] = passage_time(abs(drift), distance, rng)
    return times, upper

"""Draws of the OU first passage, by exact transitions with a test for a crossing within each step.

On the clock tau = (exp(2 beta t) - 1) / (2 beta) the process is a Brownian motion between gently
curved boundaries. The only approximation is to take each as straight within a step. Steps shrink
near a boundary, and the line is placed so that its mean distance from the curve is zero.
"""

import math

import numpy as np

from hierddm.families.wiener.simulator import passage_time
from hierddm.numerics.compiling import allocating, entry, inline

# A deep well can hold the process for years. A decision not made by now, in seconds, is never made.
PATIENCE = 100.0
# A step's SD as a share of the distance to a boundary, and curvature * tau^1.5 in the shortest one.
STRIDE, BEND = 0.45, 0.01


@inline
def _seconds(tau: float, beta: float) -> float:
    return math.log1p(2.0 * beta * tau) / (2.0 * beta) if beta * tau > 1e-12 else tau


@allocating
def _decide(
    xi: float, beta: float, above: float, below: float, rng: np.random.Generator
) -> tuple[float, bool]:
    """`above` and `below` are the distances from the start to the boundaries."""
    curvatures = beta * (-xi - beta * below), beta * (xi - beta * above)
    curvature = max(abs(curvatures[0]), abs(curvatures[1]), 1e-12)
    longest = min((above + below) ** 2 / 25.0, 0.25 / (beta + 1e-12))
    shortest = min((BEND / curvature) ** (2.0 / 3.0), 0.1 / (beta + 1e-12), longest)
    y = banked = clock = 0.0
    while banked < PATIENCE:
        drift, gap = xi - beta * y, min(above - y, below + y)
        tau = min((STRIDE * gap) ** 2, 0.4 * gap / (abs(drift) + 1e-12), longest)
        while curvature * tau * tau > 0.1 * gap:
            tau *= 0.7
        tau = max(tau, shortest)
        growth = math.sqrt(1.0 + 2.0 * beta * tau)
        move = drift * 2.0 * tau / (1.0 + growth) + math.sqrt(tau) * rng.standard_normal()
        for side in range(2):
            before = above - y if side else below + y
            after = before * growth - (move if side else -move)
            sag = min(curvatures[side] * tau * tau / (12.0 * growth**1.5), 0.5 * before)
            before, after = before - sag, after - sag if after > 0.0 else after
            safety = 2.0 * before * after
            if safety < 18.0 * tau and safety < tau * rng.standard_exponential():
                passage = passage_time(abs(after) / tau, before, rng)
                last = _seconds(tau / (1.0 + tau / passage), beta)
                return banked + _seconds(clock, beta) + last, side == 1
        y += move / growth
        clock += tau * (1.0 + 2.0 * beta * clock)
        if clock > 1e3:
            banked, clock = banked + _seconds(clock, beta), 0.0
    return math.inf, y > 0.0


@entry
def simulate(
    theta: np.ndarray, cell: np.ndarray, options: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    times, upper = np.empty(len(cell)), np.empty(len(cell), np.bool_)
    for i, c in enumerate(cell):
        a = theta[c, 1]
        drift = theta[c, 0] + theta[c, 3] * rng.standard_normal()
        start = a * (theta[c, 2] + theta[c, 4] * (rng.random() - 0.5))
        times[i], upper[i] = _decide(drift, theta[c, 5], a - start, start, rng)
    return times, upper

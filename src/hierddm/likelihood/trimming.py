"""The chance that an RT survives trimming, as one minus the chance that it is trimmed.

What is trimmed is little, and needs only absolute accuracy. Late in a smooth family the density is
nearly exponential, so four Gauss-Laguerre nodes at its own rate give the whole tail. The identity
that f + s f' integrates to zero over a tail checks them. If a check fails, the engine integrates
what is kept instead.
"""

import math

import numpy as np

from hierddm.likelihood.layout import OWN, ST, Mixture, Scratch, T, evaluate_density
from hierddm.likelihood.quadrature import add_smooth_interval
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.gauss import NODES, WEIGHTS
from hierddm.numerics.lanes import WIDTH, Lanes, load, store, total

LEGENDRE, HALF_WEIGHTS = NODES[WIDTH, :WIDTH].copy(), WEIGHTS[WIDTH, :WIDTH] / 2
LAGUERRE, TAIL_WEIGHTS = np.polynomial.laguerre.laggauss(WIDTH)
TAIL_WEIGHTS = TAIL_WEIGHTS * np.exp(LAGUERRE)
NEGLIGIBLE, MISMATCH = 1e-9, 3e-7
"""Probabilities: a tail that is left out, and a failure of the identity (many times the error)."""
FLOOR = 3e-3
"""A density beside which a solver's error is negligible. A lower one sends it down slow routes."""


@inline
def _add(scratch: Scratch, weights: Lanes) -> None:
    scratch.row[-1] += total(weights * load(scratch.out, (0, 0)))
    for j in range(scratch.own):
        scratch.row[OWN + j] += total(weights * load(scratch.out, (2 + j, 0)))


@inline
def _add_tail(scratch: Scratch, cell: Mixture, upper: bool, high: float) -> bool:
    """The probability of this response after `high`: over the window's ramp, and beyond it."""
    out, centre, u = scratch.out, high - cell.t, load(LEGENDRE, 0)
    if not 0.02 + 1.5 * cell.st < centre < 1e6:
        return False
    store(scratch.times, 0, centre + 0.5 * cell.st * u)
    if evaluate_density(scratch, upper, WIDTH, FLOOR, out) != 0.0:
        return False
    last, rate = out[0, WIDTH - 1], -out[1, WIDTH - 1] / out[0, WIDTH - 1]
    if not rate * centre > 1.0:
        return False
    if out[0, 0] * centre < NEGLIGIBLE:
        return True
    if rate * cell.st > 2.0:
        return False
    masses = load(HALF_WEIGHTS, 0) * load(out, (0, 0))
    scratch.row[T] += total(masses)
    scratch.row[ST] -= 0.5 * total(masses * u)
    _add(scratch, load(HALF_WEIGHTS, 0) * (1.0 + u) * (0.5 * cell.st))

    lags, weights = load(LAGUERRE, 0) / rate, load(TAIL_WEIGHTS, 0) / rate
    store(scratch.times, 0, centre + 0.5 * cell.st + lags)
    if evaluate_density(scratch, upper, WIDTH, FLOOR, out) != 0.0:
        return False
    _add(scratch, weights)
    f, slope = load(out, (0, 0)), load(out, (1, 0))
    at_start = last * math.exp(-rate * 0.5 * cell.st * (1.0 - LEGENDRE[WIDTH - 1]))
    seen = abs(total(weights * slope) + at_start) < 0.02 * at_start
    return seen and abs(total(weights * (f + lags * slope))) < MISMATCH


@routine
def kept_by_complement(scratch: Scratch, cell: Mixture, low: float, high: float) -> bool:
    """Put the probability of low < RT <= high, with either response, in `row`, which must be zero.
    If it returns False, `row` is spoilt."""
    row = scratch.row
    for side in range(2):
        if high < math.inf and not _add_tail(scratch, cell, side == 0, high):
            return False
        if low > cell.t - 0.5 * cell.st:
            add_smooth_interval(scratch, cell, side == 0, -math.inf, low, 1.0)
    for j in range(len(row)):
        row[j] = -row[j]
    row[-1] += 1.0
    return row[-1] > 0.5

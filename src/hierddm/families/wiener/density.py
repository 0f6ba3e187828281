"""The Wiener first-passage density and its derivatives, four times at once.

For the boundary that is hit, x is the distance to it and mu the drift toward it. The density is
g(t, x) M(t, x): g is the density without drift, from the small-time or the large-time series, and
M = exp((eta^2 x^2 + 2 mu x - mu^2 t) / 2D) / sqrt(D), with D = 1 + eta^2 t, is the drift's factor
averaged over a normal drift. A Gauss rule averages over the start.
"""

import math

import numpy as np

from hierddm.families.contract import DENSITY, PREPARE
from hierddm.numerics.compiling import inline, native
from hierddm.numerics.elementary import exp, sin_cos_pi
from hierddm.numerics.gauss import MOST_NODES, NODES, WEIGHTS
from hierddm.numerics.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    largest,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    where,
)

WORK_SIZE = 64

# In t / a^2. Five images hold to 1e-9 below the first, and three sines above the second.
SMALL_TIME_UNTIL, LARGE_TIME_FROM = 0.5, 0.3
# Starts whose exponent lies this far below the best start's are left out.
NEGLIGIBLE = 22.0
# STEEPEST[n]: the largest k for which n Gauss nodes integrate exp(k u) over [-1, 1] well enough.
STEEPEST = np.array(
    [0, 0, 0.02, 0.25, 0.75, 1.5, 2.4, 3.5, 4.7, 6.0, 7.5, 9.1, 10.8]
    + [12.5 + 1.9 * n for n in range(MOST_NODES - 12)]
)

type Sums = tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]


@inline
def _small_time(t: Lanes, x: Lanes, a: Lanes, far: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The images k = -2..2 relative to the exponential of k = 0, and their slopes in x and a."""
    rate = 1.0 / t
    p = exp(maximum(-2.0 * a * (a - x) * rate, -60.0))
    q = far / p
    p2, q2 = p * p * far, q * q * far
    rp, rq, rp2, rq2 = x - 2.0 * a, x + 2.0 * a, x - 4.0 * a, x + 4.0 * a
    gp, gq, gp2, gq2 = rp * p, rq * q, rp2 * p2, rq2 * q2
    dp, dq = p - gp * rp * rate, q - gq * rq * rate
    dp2, dq2 = p2 - gp2 * rp2 * rate, q2 - gq2 * rq2 * rate
    by_x = 1.0 - x * x * rate + (dp + dq) + (dp2 + dq2)
    return x + (gp + gq) + (gp2 + gq2), by_x, 2.0 * (dq - dp) + 4.0 * (dq2 - dp2)


@inline
def _large_time(t: Lanes, x: Lanes, a: Lanes, slow: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The first three sines relative to the decay of the first, and the slopes of the series."""
    w = x * (1.0 / a)
    s, c = sin_cos_pi(w)
    second = slow * slow * slow
    third = second * second * slow * slow
    c2 = c * c
    g2, g3 = 4.0 * s * c * second, 3.0 * s * (4.0 * c2 - 1.0) * third
    by_x = (c + 4.0 * (2.0 * c2 - 1.0) * second + 9.0 * c * (4.0 * c2 - 3.0) * third) * (np.pi / a)
    g = s + g2 + g3
    ageing = (s + 4.0 * g2 + 9.0 * g3) * t * (np.pi**2 / (a * a))
    return g, by_x, (ageing - 2.0 * g) * (1.0 / a) - by_x * w


@inline
def _likely_starts(t: Lanes, mu: Lanes, eta: Lanes, x: Lanes, h: Lanes) -> tuple[Lanes, ...]:
    """The part of x +- h that matters at small times, as offsets from x, and its best exponent."""
    variance, centre = t * (1.0 + eta * eta * t), mu * t - x
    gap = minimum(maximum(centre, -h), h) - centre
    reach = sqrt(gap * gap + 2.0 * NEGLIGIBLE * variance)
    return maximum(-h, centre - reach), minimum(h, centre + reach), -0.5 * gap * gap / variance


@inline
def _steepness(t: Lanes, mu: Lanes, a: Lanes, eta: Lanes, x: Lanes, h: Lanes) -> Lanes:
    """How hard the integral over the start is, as the k of an integrand exp(k u)."""
    low, high, _ = _likely_starts(t, mu, eta, x, h)
    half, middle = 0.5 * (high - low), x + 0.5 * (high + low)
    precision = 1.0 / (t * (1.0 + eta * eta * t))
    slope = (mu * t - middle) * precision
    # The first image is steeper, but counts only as far as it is large.
    weight = maximum(1.0 - 2.0 * a * (a - x - high) / (t * NEGLIGIBLE), 0.0)
    image = abs(slope + 2.0 * a / t) * weight * weight
    small = maximum(abs(slope), image) + 1.7 * sqrt(precision)
    large = abs(mu + eta * eta * x) * t * precision + 1.7 * eta + 1.3 * np.pi / a
    return where(t > LARGE_TIME_FROM * a * a, maximum(large * h, small * half), small * half)


@inline
def _over_starts(
    small: bool, t: Lanes, cell: tuple[Lanes, ...], nodes: int, pieces: int, shift: float
) -> Sums:
    """The mean density over starts, and its derivatives by mu, a, x, eta and the half range h."""
    mu, a, eta, centre, h = cell
    inverse_d, rate = 1.0 / (1.0 + eta * eta * t), 1.0 / t
    inverse_h = where(h > 0.0, 1.0 / h, 0.0)
    low, high = -h, h
    if small:
        if nodes > 1:
            low, high, _ = _likely_starts(t, mu, eta, centre, h)
        decay = exp(maximum(-4.0 * a * a * rate, -140.0))
        factor, offset = rate * sqrt(inverse_d * rate * (0.5 / np.pi)), splat(-shift)
    else:
        first = -0.5 * np.pi**2 * t / (a * a)
        decay = exp(maximum(first, -40.0))
        factor, offset = sqrt(inverse_d) * np.pi / (a * a), first - shift
    half = (high - low) * (0.5 / pieces)
    factor *= where(h > 0.0, half * inverse_h, 1.0) * 0.5

    f = by_mu = spread = by_x = by_h = by_a = splat(0.0)
    for piece in range(pieces):
        for j in range(nodes):
            step = low + half * (2 * piece + 1 + NODES[nodes, j])
            x = centre + step
            d = (x - mu * t) * inverse_d
            exponent = offset - 0.5 * d * (x - mu * t) * rate
            if small:
                g, g_x, g_a = _small_time(t, x, a, decay)
            else:
                g, g_x, g_a = _large_time(t, x, a, decay)
                exponent += 0.5 * x * x * rate
            weight = WEIGHTS[nodes, j] * exp(exponent)
            term = weight * g
            slope = weight * g_x + term * (x - d) * rate
            f += term
            by_mu += term * d
            spread += term * d * d
            by_x += slope
            by_h += slope * step
            by_a += weight * g_a
    by_eta = eta * (spread - f * t * inverse_d)
    by_h *= inverse_h
    return factor * f, factor * by_mu, factor * by_a, factor * by_x, factor * by_eta, factor * by_h


@inline
def _either_series(
    t: Lanes, cell: tuple[Lanes, ...], nodes: int, pieces: int, shift: float
) -> Sums:
    a = cell[1]
    late = t > SMALL_TIME_UNTIL * a * a
    sums = (t, t, t, t, t, t)
    if any_lane(t < LARGE_TIME_FROM * a * a):
        sums = _over_starts(True, t, cell, nodes, pieces, shift)
        if not any_lane(late):
            return sums
    else:
        late = t > 0.0
    f, by_mu, by_a, by_x, by_eta, by_h = _over_starts(False, t, cell, nodes, pieces, shift)
    return (
        where(late, f, sums[0]), where(late, by_mu, sums[1]), where(late, by_a, sums[2]),
        where(late, by_x, sums[3]), where(late, by_eta, sums[4]), where(late, by_h, sums[5]),
    )  # fmt: skip


@inline
def _log_size(t: Lanes, cell: tuple[Lanes, ...]) -> Lanes:
    """The largest exponent that the series will meet."""
    mu, a, eta, x, h = cell
    best = _likely_starts(t, mu, eta, x, h)[2]
    late = best + 0.5 * (x * x / t - np.pi**2 * t / (a * a))
    return where(t > SMALL_TIME_UNTIL * a * a, late, best)


@native(PREPARE)
def prepare(theta: np.ndarray, options: np.ndarray, gradient: bool, work: np.ndarray) -> bool:
    for j in range(5):
        work[j] = theta[j]
    return True


@native(DENSITY)
def density(work: np.ndarray, upper: bool, times: np.ndarray, count: int, out: np.ndarray) -> float:
    v, a, z, eta, sz = splat(work[0]), splat(work[1]), work[2], splat(work[3]), splat(work[4])
    sign = 1.0 if upper else -1.0
    w = 1.0 - z if upper else z
    cell = (sign * v, a, eta, w * a, 0.5 * sz * a)

    nodes = pieces = 1
    if work[4] > 0.0:
        # One rule for the whole batch keeps its error smooth in time.
        steepest = splat(0.0)
        for i in range(0, count, WIDTH):
            steepest = maximum(steepest, _steepness(load(times, i), *cell))
        k = min(largest(steepest), 1e4)
        pieces = 1 + int(k / STEEPEST[MOST_NODES])
        nodes = 2
        while STEEPEST[nodes] * pieces < k:
            nodes += 1

    shift = 0.0
    while True:
        top = splat(0.0)
        for i in range(0, count, WIDTH):
            t = load(times, i)
            f, by_mu, by_a, by_x, by_eta, by_h = _either_series(t, cell, nodes, pieces, shift)
            by_v, by_a = sign * by_mu, by_a + w * by_x + 0.5 * sz * by_h
            store(out, (0, i), f)
            # Stretching space by c and time by c^2 leaves the process as it was.
            store(out, (1, i), (v * by_v + eta * by_eta - a * by_a - 2.0 * f) * (0.5 / t))
            store(out, (2, i), by_v)
            store(out, (3, i), by_a)
            store(out, (4, i), -sign * a * by_x)
            store(out, (5, i), by_eta)
            store(out, (6, i), 0.5 * a * by_h)
            top = maximum(top, f)
        if shift != 0.0 or largest(top) > 1e-200:
            return shift
        size = splat(-math.inf)
        for i in range(0, count, WIDTH):
            size = maximum(size, _log_size(load(times, i), cell))
        shift = min(largest(size), -1.0)

"""Where to evaluate the Laplace transform, and how to invert it.

The contour is the parabola s = q^2 / 2 - shift, with q = crossing + i y. Without decay that is the
path of steepest descent. The shift is the slowest rate at which the density falls, so late times
keep their relative accuracy; the crossing lies near the saddle, so early times keep theirs.
"""

import math

import numpy as np

from hierddm.families.contract import BATCH
from hierddm.families.ou.layout import (
    BY_TIME,
    COMPLEX,
    CONTOUR_NODE,
    COUNT,
    CROSSING,
    KERNEL,
    LOG_SIZE,
    MOST_CONTOUR_NODES,
    SERIES,
    SHIFT,
    SPACING,
    TABLE_ROWS,
    TIMES,
    TRANSFORMS,
    coarsened,
)
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.elementary import exp, sin_cos_pi
from hierddm.numerics.lanes import WIDTH, Lanes, any_lane, load, maximum, splat, store
from hierddm.numerics.weber import Complex, item, load_complex, lowest_level, product, store_complex

# The midpoint rule along the contour aims at a relative error of exp(-DIGITS).
DIGITS = 16.0
# Aliasing harms the slopes more than the density, since their transforms have double poles.
SLOPE_DIGITS = 4.0


@inline
def slowest_rate(work: np.ndarray, middle: Lanes, a: float, beta: float, time: float) -> Lanes:
    """The lowest eigenvalue, to about 1 / time, with drift `middle` >= 0 at the midpoint."""
    gentlest, free = maximum(middle - 0.5 * beta * a, 0.0), (math.pi / a) ** 2 - beta
    below = maximum(free + gentlest * gentlest, 0.0)
    above = free + middle * middle + 0.033 * (beta * a) ** 2
    if any_lane((above - below) * time > 2.0):
        edge = middle + 0.5 * beta * a
        below = lowest_level(edge, beta, a, below + beta, 1.0 / time, work, SERIES) - beta
    return 0.5 * below


@inline
def choose_contour(
    near: float, far: float, late_saddle: float, ratio: float, margin: float, highest: float
) -> tuple[float, float, int, float]:
    """The crossing, spacing and number of nodes, and the log of the cancellation, for times from 1
    to `ratio` and distances from `near` to `far`. The bounds are those of a Wiener process.
    The crossing stays below `highest`."""
    best, crossing, spacing, loss = math.inf, 0.0, 0.0, 0.0
    lowest = 1.85 / math.sqrt(ratio) + 0.7 * late_saddle
    for candidate in range(8):
        p = min(lowest + candidate * 0.1 * (far - late_saddle + 0.3), max(highest, lowest))
        excess = (p - late_saddle) * ratio
        period = excess + math.sqrt(excess * excess + 2.0 * (DIGITS + SLOPE_DIGITS) * ratio)
        inward = far - p + math.sqrt((far - p) ** 2 + 2.0 * DIGITS)
        poles = (DIGITS + max(0.5 * far * far, SLOPE_DIGITS)) / p
        period = max(period, inward if inward < far else poles)
        lost = 0.5 * max((p - near) ** 2, (p - far) ** 2)
        nodes = math.sqrt(2.0 * (DIGITS + margin + lost)) * period / (2.0 * math.pi)
        if nodes < best:
            best, crossing, spacing = nodes, p, 2.0 * math.pi / period
            loss = max(lost, 0.5 * excess * excess / ratio)
    count = int(best * spacing / coarsened(spacing) + 0.5)
    if count > MOST_CONTOUR_NODES:
        spacing, count = spacing * math.sqrt(count / MOST_CONTOUR_NODES), MOST_CONTOUR_NODES
    return coarsened(crossing), coarsened(spacing), count, loss


@inline
def _fill_kernel(work: np.ndarray, t: Lanes, crossing: float, spacing: float, count: int) -> None:
    """At each node, the weight of the transform in the density and in its slope by time."""
    sine, cosine = sin_cos_pi(t * (crossing * spacing / (16.0 * math.pi)))
    turn = (cosine, sine)
    for _ in range(3):
        turn = product(turn, turn)
    size, fade = exp(t * (-0.125 * spacing**2)) * (spacing / math.pi), exp(t * -(spacing**2))
    wave, step = (turn[0] * size, turn[1] * size), product(turn, turn)
    for k in range(count):
        y = (k + 0.5) * spacing
        weight = product(wave, (splat(crossing), splat(y)))
        rate = splat(0.5 * (crossing * crossing - y * y)), splat(crossing * y)
        store_complex(work, KERNEL + 2 * COMPLEX * k, weight)
        store_complex(work, KERNEL + 2 * COMPLEX * k + COMPLEX, product(weight, rate))
        step = step[0] * fade, step[1] * fade
        wave = product(wave, step)


@inline
def _add_real_part(total: Lanes, weight: Complex, work: np.ndarray, at: int) -> Lanes:
    return total + weight[0] * item(work, at) - weight[1] * item(work, at + WIDTH)


@routine
def invert(work: np.ndarray, slot: int, upper: bool, times: int, table: int) -> None:
    """Fill a table from a slot's transforms, at the first `times` of TIMES."""
    crossing, count = work[slot + CROSSING], int(work[slot + COUNT])
    growth = 0.5 * crossing * crossing - load(work, slot + SHIFT)
    top = maximum(growth * work[TIMES], growth * work[TIMES + times - 1])
    store(work, table, top)
    for i in range(0, times, WIDTH):
        t = load(work, TIMES + i)
        _fill_kernel(work, t, crossing, work[slot + SPACING], count)
        for drift in range(WIDTH):
            f = by_x = by_half = by_a = by_time = splat(0.0)
            for k in range(count):
                at = slot + TRANSFORMS + (2 * k + upper) * CONTOUR_NODE + drift
                weight = load_complex(work, KERNEL + 2 * COMPLEX * k)
                f = _add_real_part(f, weight, work, at)
                by_x = _add_real_part(by_x, weight, work, at + COMPLEX)
                by_half = _add_real_part(by_half, weight, work, at + 2 * COMPLEX)
                by_a = _add_real_part(by_a, weight, work, at + 3 * COMPLEX)
                by_time = _add_real_part(
                    by_time, load_complex(work, KERNEL + (2 * k + 1) * COMPLEX), work, at
                )
            shift, at = work[slot + SHIFT + drift], table + WIDTH + drift * TABLE_ROWS * BATCH + i
            size = exp(t * (0.5 * crossing * crossing - shift) - work[table + drift])
            for row, values in enumerate((f, by_x, by_half, by_a)):
                store(work, at + row * BATCH, values * size)
            store(work, at + BY_TIME * BATCH, (by_time - shift * f) * size)
    store(work, table, top + load(work, slot + LOG_SIZE + WIDTH * upper))

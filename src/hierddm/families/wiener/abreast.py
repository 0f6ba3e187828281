"""Trials that each have parameters of their own, one to a lane.

The start is averaged over by Gauss's rule. Integration by parts checks the rule, as the slope in
the start is known, and more nodes are taken until it holds.
"""

import math

import numpy as np

from hierddm.families.contract import ABREAST, CENTRE, FLOOR, THETA, UPPER, WINDOW
from hierddm.families.wiener.density import added, nothing, write
from hierddm.families.wiener.series import (
    LARGE_TIME_FROM,
    SMALL_TIME_UNTIL,
    Averaged,
    Path,
    Terms,
    blend,
    large_time,
    small_time,
)
from hierddm.families.wiener.window import LATEST, Edge, edge_at, window_mass
from hierddm.numerics.compiling import inline, native
from hierddm.numerics.gauss import NODES, WEIGHTS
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

MOST_STARTS = 16
# The limit on the rule's mismatch, as a share of the density, and the relative error of one term.
MISMATCH, ROUNDING = 1e-6, 2e-12
# In units of a. Nearer to a boundary, the images cancel in pairs.
NEAREST = 0.03
BY_WINDOW, ERROR = 7, 8


@inline
def _instant(t: Lanes, path: Path, x: Lanes) -> Terms:
    a, late = path[1], t > 0.0
    terms = nothing()[0]
    if any_lane(t < LARGE_TIME_FROM * a * a):
        late, terms = t > SMALL_TIME_UNTIL * a * a, small_time(t, path, x, 0.0)
    if any_lane(late):
        terms = blend(late, large_time(t, path, x), terms)
    return terms


@inline
def _likely_nodes(early: Lanes, late: Lanes, path: Path, x: Lanes, h: Lanes) -> int:
    """From the steepness in the start, at the earliest time that has much mass."""
    mu, _, eta = path
    t = minimum(late, maximum(early, 0.125 * x * x))
    precision = 1.0 / (t * (1.0 + eta * eta * t))
    steepness = h * (minimum(abs(x - mu * t) * precision, 16.0 / x) + sqrt(precision))
    return int(min(MOST_STARTS, 2.0 + 3.0 * math.sqrt(largest(maximum(steepness, 0.0)))))


@inline
def _by_parts(sums: tuple[Lanes, Lanes], u: float, g: Lanes, by_u: Lanes) -> tuple[Lanes, Lanes]:
    """Add a node to two integrals that are zero for any g."""
    bent = (1.0 - u * u) * by_u
    return sums[0] + (bent - (2.0 * u) * g), sums[1] + (u * bent + (1.0 - 3.0 * u * u) * g)


@inline
def _over_starts(
    edges: tuple[Edge, Edge], windowed: bool, path: Path, x: Lanes, h: Lanes, nodes: int
) -> tuple[Averaged, tuple[Lanes, Lanes, Lanes], Lanes]:
    """The mean terms, the mean density at each edge and the size, and the rule's mismatch."""
    sums, zero = nothing(), splat(0.0)
    at_late = at_early = size = zero
    level = rise = (zero, zero)
    for j in range(np.uint64(nodes)):
        u, weight = NODES[nodes, j], 0.5 * WEIGHTS[nodes, j]
        if windowed:
            terms, (late, early, by_x, summed) = window_mass(edges[0], edges[1], path, x + h * u)
            at_late += weight * late
            at_early += weight * early
            size += weight * summed
            rise = _by_parts(rise, u, weight * (late - early), weight * h * by_x)
        else:
            terms = _instant(edges[1][0], path, x + h * u)
        sums = added(sums, terms, weight, u)
        level = _by_parts(level, u, weight * terms[0], weight * h * terms[4])
    mismatch = abs(level[0]) + 0.2 * abs(level[1]) + 0.01 * (abs(rise[0]) + 0.2 * abs(rise[1]))
    return sums, (at_late, at_early, size), mismatch if nodes > 1 else zero


@inline
def _solve(asked: np.ndarray, i: int, out: np.ndarray) -> None:
    sign, window = 2.0 * load(asked, (UPPER, i)) - 1.0, load(asked, (WINDOW, i))
    a, z, sz = load(asked, (THETA + 1, i)), load(asked, (THETA + 2, i)), load(asked, (THETA + 4, i))
    path = sign * load(asked, (THETA, i)), a, load(asked, (THETA + 3, i))
    w = where(sign > 0.0, 1.0 - z, z)
    x, h, windowed = w * a, 0.5 * sz * a, any_lane(window > 0.0)
    t = maximum(load(asked, (CENTRE, i)) + 0.5 * window, 1e-20)
    edges, scale = ((t, t, t), (t, t, t)), splat(1.0)
    if windowed:
        edges, scale = (edge_at(t - window, path[2]), edge_at(t, path[2])), 1.0 / window
    nodes = _likely_nodes(t - window, t, path, x, h) if any_lane(h > 0.0) else 1
    while True:
        sums, (at_late, at_early, size), mismatch = _over_starts(edges, windowed, path, x, h, nodes)
        rough = mismatch * scale > MISMATCH * (sums[0][0] * scale + load(asked, (FLOOR, i)))
        if nodes == MOST_STARTS or not any_lane(rough):
            break
        nodes = min(nodes + 1 + nodes // 3, MOST_STARTS)
    write(out, i, t, path, (sign, w, sz), sums)
    error = by_window = splat(0.0)
    if windowed:
        store(out, (1, i), at_late - at_early)
        for row in range(BY_WINDOW):
            store(out, (row, i), load(out, (row, i)) * scale)
        by_window = (0.5 * (at_late + at_early) - sums[0][0] * scale) * scale
        # The slope in the window's width cancels once more, and must be as good.
        error = ROUNDING * size * scale * (1.0 + 0.1 * scale)
        error = where(minimum(LATEST - t / (a * a), x - h - NEAREST * a) > 0.0, error, math.inf)
    store(out, (BY_WINDOW, i), by_window)
    store(out, (ERROR, i), where(rough, math.inf, error))


@native(ABREAST)
def abreast(asked: np.ndarray, count: int, out: np.ndarray) -> None:
    for i in range(0, count, WIDTH):
        _solve(asked, i, out)

"""The Wiener solver: which series serves a time, and how the start is averaged over."""

import math

import numpy as np

from hierddm.families.contract import DENSITY, PREPARE
from hierddm.families.wiener.series import (
    LARGE_TIME_FROM,
    NEGLIGIBLE,
    SMALL_TIME_UNTIL,
    Averaged,
    Path,
    Terms,
    add_sines,
    blend,
    from_sines,
    harmonics,
    late_shape,
    log_size,
    no_sines,
    small_time,
    small_time_over_starts,
)
from hierddm.numerics.compiling import inline, native
from hierddm.numerics.gauss import MOST_NODES, NODES, WEIGHTS
from hierddm.numerics.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    largest,
    load,
    maximum,
    splat,
    sqrt,
    store,
    where,
)

# STEEPEST[n]: the largest k for which n Gauss nodes integrate exp(k u) over [-1, 1] well enough.
STEEPEST = np.array(
    [0, 0, 0.02, 0.25, 0.75, 1.5, 2.4, 3.5, 4.7, 6.0, 7.5, 9.1, 10.8]
    + [12.5 + 1.9 * n for n in range(MOST_NODES - 12)]
)
MOST_STARTS = 64 * MOST_NODES
# `work` holds theta, then the large-time rule over starts and the response that it was made for.
RULE_FOR, RULE_SIZE, RULE = 5, 6, 8
# Four starts make a block of the rule: a row of offsets, and a row for each of their harmonics.
BLOCK_ROWS = 9
WORK_SIZE = RULE + BLOCK_ROWS * MOST_STARTS


@inline
def added(sums: Averaged, terms: Terms, weight: float, offset: float) -> Averaged:
    (f, by_mu, by_a, by_eta, by_x), by_h = sums
    return (
        f + weight * terms[0], by_mu + weight * terms[1], by_a + weight * terms[2],
        by_eta + weight * terms[3], by_x + weight * terms[4],
    ), by_h + (weight * offset) * terms[4]  # fmt: skip


@inline
def nothing() -> Averaged:
    zero = splat(0.0)
    return (zero, zero, zero, zero, zero), zero


@inline
def _make_rule(work: np.ndarray, mu: float, w: float) -> None:
    """Gauss nodes over the start, as many as the large-time integrand's steepness needs."""
    a, eta, h = work[1], work[3], 0.5 * work[4] * work[1]
    d = 1.0 + eta * eta * LARGE_TIME_FROM * a * a
    k = h * (abs(mu + eta * eta * w * a) / d + 1.7 * eta / math.sqrt(d) + 1.3 * np.pi / a)
    k = min(k, 63.0 * STEEPEST[MOST_NODES])
    pieces, nodes = 1 + int(k / STEEPEST[MOST_NODES]), 1
    while STEEPEST[nodes] * pieces < k:
        nodes += 1
    if pieces > 1:
        nodes = MOST_NODES  # Whole blocks.
    for piece in range(pieces):
        for j in range(0, nodes, WIDTH):
            at = RULE + BLOCK_ROWS * (piece * nodes + j)
            offset = (2 * piece + 1 + load(NODES, (nodes, j))) / pieces - 1.0
            weight = load(WEIGHTS, (nodes, j)) * (0.5 / pieces)
            store(work, at, offset)
            for row, value in enumerate(harmonics(w + 0.5 * work[4] * offset, weight)):
                store(work, at + WIDTH * (1 + row), value)
    work[RULE_SIZE] = pieces * nodes


@inline
def _row(work: np.ndarray, at: np.uint64, row: int) -> Lanes:
    return splat(work[at + np.uint64(WIDTH * row)])


@inline
def _late(work: np.ndarray, t: Lanes, path: Path, x: Lanes, h: Lanes, shift: float) -> Averaged:
    sums, shape = no_sines(), late_shape(t, path, x, h, shift)
    for j in range(int(work[RULE_SIZE])):
        at = np.uint64(RULE + BLOCK_ROWS * (j & -WIDTH) + (j & (WIDTH - 1)))
        k = (
            _row(work, at, 1), _row(work, at, 2), _row(work, at, 3), _row(work, at, 4),
            _row(work, at, 5), _row(work, at, 6), _row(work, at, 7), _row(work, at, 8),
        )  # fmt: skip
        sums = add_sines(sums, shape, work[at], k)
    return from_sines(t, path, x, h, sums)


@inline
def _early(t: Lanes, path: Path, x: Lanes, h: Lanes, shift: float) -> Averaged:
    mu, a, eta = path
    nodes = 1
    if any_lane(h > 0.0):
        variance = t * (1.0 + eta * eta * t)
        # A variable drift flattens the first image in the start, but not the others.
        reflected = where(2.0 * a * (a - x - h) < NEGLIGIBLE * t, a * eta * eta * t, 0.0)
        if any_lane(h * (abs(x - mu * t) + sqrt(variance) + reflected) > 0.05 * variance):
            return small_time_over_starts(t, path, x, h, shift)
        nodes = 3
    sums = nothing()
    for j in range(nodes):
        terms = small_time(t, path, x + h * NODES[nodes, j], shift)
        sums = added(sums, terms, 0.5 * WEIGHTS[nodes, j], NODES[nodes, j])
    return sums


@inline
def write(
    out: np.ndarray, i: int, t: Lanes, path: Path, start: tuple[Lanes, ...], sums: Averaged
) -> None:
    """`start` is the response's sign, x / a, and sz."""
    (mu, a, eta), (sign, w, sz), ((f, by_mu, by_a, by_eta, by_x), by_h) = path, start, sums
    by_a += w * by_x + 0.5 * sz * by_h
    store(out, (0, i), f)
    # Stretching space by c and time by c^2 leaves the process as it was.
    store(out, (1, i), (mu * by_mu + eta * by_eta - a * by_a - 2.0 * f) * (0.5 * (1.0 / t)))
    store(out, (2, i), sign * by_mu)
    store(out, (3, i), by_a)
    store(out, (4, i), -sign * a * by_x)
    store(out, (5, i), by_eta)
    store(out, (6, i), 0.5 * a * by_h)


@native(PREPARE)
def prepare(theta: np.ndarray, options: np.ndarray, gradient: bool, work: np.ndarray) -> bool:
    for j in range(5):
        work[j] = theta[j]
    work[RULE_FOR] = 0.0
    return True


@native(DENSITY)
def density(
    work: np.ndarray, upper: bool, times: np.ndarray, count: int, floor: float, out: np.ndarray
) -> float:
    sign, w = (1.0, 1.0 - work[2]) if upper else (-1.0, work[2])
    a = splat(work[1])
    path, x, h = (splat(sign * work[0]), a, splat(work[3])), w * a, 0.5 * work[4] * a
    shift = 0.0
    while True:
        top = splat(0.0)
        for i in range(0, count, WIDTH):
            t, sums = load(times, i), nothing()
            late = t > 0.0
            if any_lane(t < LARGE_TIME_FROM * a * a):
                late = t > SMALL_TIME_UNTIL * a * a
                sums = _early(t, path, x, h, shift)
            if any_lane(late):
                if work[RULE_FOR] != sign:
                    _make_rule(work, sign * work[0], w)
                    work[RULE_FOR] = sign
                terms, by_h = _late(work, t, path, x, h, shift)
                sums = blend(late, terms, sums[0]), where(late, by_h, sums[1])
            write(out, i, t, path, (splat(sign), splat(w), splat(work[4])), sums)
            top = maximum(top, sums[0][0])
        if shift != 0.0 or any_lane(top > 1e-200):
            return shift
        size = splat(-math.inf)
        for i in range(0, count, WIDTH):
            size = maximum(size, log_size(load(times, i), path, x, h))
        shift = min(largest(size), -1.0)

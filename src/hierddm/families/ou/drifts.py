"""The average over the drift, from solves that cells share.

As a function of the drift, the density at time t is a mixture of normal curves of variance 1 / t.
So the trapezoid rule on a lattice converges very fast, and the lattice does not depend on v. Blocks
of four lattice points are solved when first needed and kept while only v changes.
"""

import math

import numpy as np

from hierddm.families.contract import BATCH
from hierddm.families.ou.contour import invert
from hierddm.families.ou.layout import (
    BY_DRIFT,
    BY_SV,
    CELL_NUMBER,
    DECAY,
    KEYS,
    POOL,
    RESULT,
    RESULT_ROWS,
    SLOT_SIZE,
    SLOTS,
    SLOTS_USED,
    SPARE_TABLE,
    SV,
    TABLE_ROWS,
    TABLE_SIZE,
    TABLES,
    TABULATED,
    TIMES,
    A,
    Band,
    V,
    coarsened,
    distance,
)
from hierddm.families.ou.transform import solve_block
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.elementary import exp
from hierddm.numerics.lanes import WIDTH, Lanes, any_lane, lane, largest, load, pack, store

# The lattice's spacing, in SDs of the narrowest curve, and the share of the sum that is left out.
SPACING, REMAINDER = 1.05, 1e-7
MOST_BLOCKS = 400
# Where sv moves the log density by less than NARROW, four Gauss-Hermite points replace the lattice.
NARROW, NARROWEST = 0.3, 0.02
INNER, OUTER = math.sqrt(3.0 - math.sqrt(6.0)), math.sqrt(3.0 + math.sqrt(6.0))

type Weights = tuple[Lanes, Lanes, Lanes]
"""Of four drifts in the density, and in its slopes by the drift toward the boundary and by sv."""


@routine
def _table(
    work: np.ndarray, band: Band, upper: bool, name: float, xi: Lanes, count: int, octave: int
) -> int:
    """Where the table of a block lies. It is kept if the times are the nodes of `octave` 0 or 1."""
    key = (name * 256.0 + band.octave) * 4.0 + (2 if band.shared else upper)
    used, index = int(work[SLOTS_USED]), 0
    while index < used and work[KEYS + index] != key:
        index += 1
    if index == used:
        index %= SLOTS
        work[KEYS + index], work[SLOTS_USED] = key, index + 1
        solve_block(work, POOL + index * SLOT_SIZE, band, upper, xi)
    slot = POOL + index * SLOT_SIZE
    table = SPARE_TABLE
    if octave >= 0:
        table = slot + TABLES + (2 * octave + upper) * TABLE_SIZE
        if work[slot + TABULATED + 2 * octave + upper]:
            return table
        work[slot + TABULATED + 2 * octave + upper] = 1.0
    invert(work, slot, upper, count, table)
    return table


@inline
def _add_row(work: np.ndarray, source: int, weights: Lanes, target: int) -> None:
    values = load(work, target)
    for drift in range(WIDTH):
        values += lane(weights, drift) * load(work, source + drift * TABLE_ROWS * BATCH)
    store(work, target, values)


@inline
def _add_block(work: np.ndarray, table: int, weights: Weights, count: int) -> None:
    for i in range(0, count, WIDTH):
        source, target = table + WIDTH + i, RESULT + i
        for row in range(TABLE_ROWS):
            _add_row(work, source + row * BATCH, weights[0], target + row * BATCH)
        _add_row(work, source, weights[1], target + BY_DRIFT * BATCH)
        _add_row(work, source, weights[2], target + BY_SV * BATCH)


@inline
def _goes_on(work: np.ndarray, table: int, weights: Lanes, rising: bool, count: int) -> bool:
    """Whether the next drift beyond the block would count, going by the trend of the last two."""
    edge, inside = (3, 2) if rising else (0, 1)
    for i in range(0, count, WIDTH):
        at = table + WIDTH + i
        last = abs(load(work, at + edge * TABLE_ROWS * BATCH)) * lane(weights, edge)
        before = abs(load(work, at + inside * TABLE_ROWS * BATCH)) * lane(weights, inside)
        if any_lane(last * (last / before) > REMAINDER * abs(load(work, RESULT + i))):
            return True
    return False


@inline
def _stencil(sv: float, step: float, sign: float) -> tuple[Lanes, Weights]:
    """Offsets from v, and weights that average the cubic through them over a normal of SD sv."""
    u = pack(-OUTER, -INNER, INNER, OUTER)
    weight, shrunk = 0.25 / (u * u), (sv / step) ** 2 - 1.0
    second, third = u * u - 1.0, u * (u * u - 3.0)
    by_drift = weight * (u + 0.5 * shrunk * third) * (sign / step)
    return u * step, (
        weight * (1.0 + 0.5 * shrunk * second),
        by_drift,
        weight * second * sv / step**2,
    )


@inline
def _effective_time(work: np.ndarray, t: float) -> float:
    """The curvature of the log density in the drift. It stops growing in a deep well."""
    depth = work[DECAY] * work[A] ** 2
    if depth < 20.0:
        return t
    return min(t, 8.0 * work[A] ** 2 + t * depth**1.5 * math.exp(-0.25 * depth))


@routine
def mixed_density(work: np.ndarray, band: Band, upper: bool, count: int, octave: int) -> float:
    """Fill RESULT, but for its slope by a or by the decay, at TIMES. Return its log scale."""
    v, a, sv, beta, sign = work[V], work[A], work[SV], work[DECAY], 1.0 if upper else -1.0
    for at in range(RESULT, RESULT + RESULT_ROWS * BATCH, WIDTH):
        store(work, at, 0.0)
    longest = _effective_time(work, band.high)
    sensitivity = a + longest * (abs(v) + 0.5 * beta * a) + math.sqrt(longest)
    if sv * sensitivity < NARROW:
        offsets, weights = _stencil(sv, max(sv, NARROWEST / sensitivity), sign)
        table = _table(work, band, upper, work[CELL_NUMBER] + 0.5, v + offsets, count, octave)
        top = largest(load(work, table))
        size = exp(load(work, table) - top)
        _add_block(work, table, (weights[0] * size, weights[1] * size, weights[2] * size), count)
        return top

    step = coarsened(SPACING / math.sqrt(longest + 1.0 / (sv * sv)))
    x, t = distance(work, upper), work[TIMES + count // 2]
    likeliest = (v + sign * sv * sv * (x + beta * t * (x - 0.5 * a))) / (1.0 + sv * sv * t)
    block = first = np.floor(likeliest / (WIDTH * step))
    top, rising, falls = -math.inf, True, False
    for _ in range(MOST_BLOCKS):
        xi = (WIDTH * block + pack(0.5, 1.5, 2.5, 3.5)) * step
        table = _table(work, band, upper, block, xi, count, octave)
        u = (xi - v) * (1.0 / sv)
        exponent = load(work, table) - 0.5 * u * u
        highest = largest(exponent)
        if highest > top + 100.0:
            before, top = top, 0.0 if highest > -200.0 else highest
            if block != first:
                for at in range(RESULT, RESULT + RESULT_ROWS * BATCH, WIDTH):
                    store(work, at, load(work, at) * math.exp(before - top))
        weight = exp(exponent - top) * (step / (sv * math.sqrt(2.0 * math.pi)))
        weights = weight, weight * u * (sign / sv), weight * (u * u - 1.0) * (1.0 / sv)
        _add_block(work, table, weights, count)
        if block == first:
            falls = _goes_on(work, table, weight, False, count)
        if _goes_on(work, table, weight, rising, count):
            block += 1.0 if rising else -1.0
        elif rising and falls:
            block, rising = first - 1.0, False
        else:
            break
    return top

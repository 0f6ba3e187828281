"""The OU first-passage density and its derivatives: the choice of route for each time."""

import math

import numpy as np

from hierddm.families.contract import BATCH, DENSITY, PREPARE, TAIL_SEEN
from hierddm.families.ou.drifts import mixed_density
from hierddm.families.ou.early import early_density, last_early_octave
from hierddm.families.ou.layout import (
    BY_A,
    BY_DECAY,
    BY_DRIFT,
    BY_HALF,
    BY_SV,
    BY_TIME,
    BY_X,
    CELL_NUMBER,
    DECAY,
    EARLY_UNTIL,
    FIRST_OCTAVE,
    GRADIENT,
    LOG_SCALES,
    RESULT,
    RESULT_ROWS,
    SLOTS_USED,
    SMALL_DECAY,
    SV,
    SZ,
    TIMES,
    A,
    Band,
    F,
    V,
    Z,
    distance,
    half_range,
)
from hierddm.numerics.compiling import inline, native
from hierddm.numerics.gauss import NODES
from hierddm.numerics.lanes import WIDTH, any_lane, load, store, where

# Accuracy holds up to these values of decay * a^2, that times sz, and (|v| + 4 sv) * distance.
DEEPEST_WELL, WIDEST_WELL, STRONGEST_DRIFT = 800.0, 240.0, 100.0
# Up to this decay * a^2, the slowest decisions end at a rate above about 0.3 / a^2 (Kramers).
SHALLOW_WELL = 20.0
# Cells with drifts up to this change route at the same time, so that they share their bands.
USUAL_DRIFT = 4.0
# Both responses share a band of two octaves while no distance exceeds this many SDs of the noise.
SHARED_REACH = 9.0
OCTAVE_NODES = 1.5 + 0.5 * NODES[BATCH, :BATCH]


@inline
def _farthest(work: np.ndarray) -> float:
    return max(distance(work, False), distance(work, True)) + half_range(work)


@native(PREPARE)
def prepare(theta: np.ndarray, options: np.ndarray, gradient: bool, work: np.ndarray) -> bool:
    changed = work[GRADIENT] != gradient
    for j in range(A, DECAY + 1):
        changed |= work[j] != theta[j]
        work[j] = theta[j]
    work[V], work[GRADIENT] = theta[V], gradient
    work[CELL_NUMBER] += 1.0
    inside = work[A] > 0.0 and 0.0 <= work[SZ] <= 2.0 * min(work[Z], 1.0 - work[Z])
    inside &= 0.0 < work[Z] < 1.0 and work[SV] >= 0.0
    depth = work[DECAY] * work[A] ** 2
    if not (inside and 0.0 <= depth <= DEEPEST_WELL and depth * work[SZ] <= WIDEST_WELL):
        return False
    work[TAIL_SEEN] = depth <= SHALLOW_WELL
    if changed:
        lower = last_early_octave(work, False, USUAL_DRIFT)
        work[SLOTS_USED] = 0.0
        work[FIRST_OCTAVE] = min(lower, last_early_octave(work, True, USUAL_DRIFT))
    if (abs(work[V]) + 4.0 * work[SV]) * _farthest(work) > STRONGEST_DRIFT:
        return False
    for side in range(2):
        octave = last_early_octave(work, side == 1, max(abs(work[V]), USUAL_DRIFT))
        work[EARLY_UNTIL + side] = math.ldexp(1.0, octave)
    return True


@inline
def _band(work: np.ndarray, t: float) -> Band:
    octave = math.frexp(t)[1] - 1
    even = octave - (octave - int(work[FIRST_OCTAVE])) % 2
    low = math.ldexp(1.0, even)
    if _farthest(work) ** 2 <= SHARED_REACH**2 * low:
        return Band(even, low, 4.0 * low, True)
    low *= 1 + octave - even
    return Band(octave, low, 2.0 * low, False)


@inline
def _which_octave(work: np.ndarray, band: Band, count: int) -> int:
    """0 or 1 if TIMES are the Gauss nodes of that octave of the band, and otherwise -1."""
    octave = int(work[TIMES] > 2.0 * band.low)
    for i in range(0, BATCH, WIDTH):
        gap = load(work, TIMES + i) - load(OCTAVE_NODES, i) * (band.low * (1 + octave))
        if count < BATCH or any_lane(abs(gap) > 1e-15 * band.low):
            return -1
    return octave


@inline
def _complete(work: np.ndarray, upper: bool, count: int, early: bool, size: float) -> None:
    """Turn RESULT into the rows of `out`, times `size`.

    Stretching space by c and time by c^2 leaves the process unchanged. That ties the slopes by
    time, by a and by the decay together, so each route supplies only two of them.
    """
    a, beta, x, h = work[A], work[DECAY], distance(work, upper), half_range(work)
    sign, true_h = 1.0 if upper else -1.0, 0.5 * work[SZ] * a
    for i in range(0, count, WIDTH):
        at, t = RESULT + i, load(work, TIMES + i)
        f, by_x = load(work, at + F * BATCH), load(work, at + BY_X * BATCH)
        by_h, by_sv = (
            load(work, at + BY_HALF * BATCH) * (true_h / h),
            load(work, at + BY_SV * BATCH),
        )
        by_v, by_time = sign * load(work, at + BY_DRIFT * BATCH), load(work, at + BY_TIME * BATCH)
        by_a = load(work, at + BY_A * BATCH) + (x / a) * by_x + (true_h / a) * by_h
        by_decay = load(work, at + (BY_DECAY if early else BY_A) * BATCH)
        rest = work[V] * by_v + work[SV] * by_sv - 2.0 * f
        if early:
            by_time = (rest + 2.0 * beta * by_decay - a * by_a) * (0.5 / t)
        elif beta < SMALL_DECAY:
            by_a = (rest + 2.0 * beta * by_decay - 2.0 * t * by_time) * (1.0 / a)
        else:
            by_decay = (2.0 * t * by_time + a * by_a - rest) * (0.5 / beta)
        # Where the density is lost in the solver's error, that error's size stands in for it.
        factor = where(f < 0.0, -size, size)
        rows = f, by_time, by_v, by_a, -sign * a * by_x, by_sv, 0.5 * a * by_h, by_decay
        for row, values in enumerate(rows):
            store(work, at + row * BATCH, values * factor)


@native(DENSITY)
def density(
    work: np.ndarray, upper: bool, times: np.ndarray, count: int, floor: float, out: np.ndarray
) -> float:
    first, highest = 0, -math.inf
    while first < count:
        early = times[first] < work[EARLY_UNTIL + upper]
        band = (
            Band(0, 0.0, work[EARLY_UNTIL + upper], False) if early else _band(work, times[first])
        )
        stop = first + 1
        while stop < count and times[stop] < band.high:
            stop += 1
        padded = (stop - first + WIDTH - 1) // WIDTH * WIDTH
        for i in range(padded):
            work[TIMES + i] = times[min(first + i, stop - 1)]
        if early:
            scale = early_density(work, upper, padded)
        else:
            scale = mixed_density(work, band, upper, padded, _which_octave(work, band, padded))
        size = 1.0
        if scale != 0.0 and scale > -400.0:
            size, scale = math.exp(scale), 0.0
        _complete(work, upper, padded, early, size)
        if stop - first == count:
            for row in range(RESULT_ROWS):
                for i in range(0, count, WIDTH):
                    store(out, (row, i), load(work, RESULT + row * BATCH + i))
            return scale
        for i in range(first, stop):
            work[LOG_SCALES + i] = scale
            for row in range(RESULT_ROWS):
                out[row, i] = work[RESULT + row * BATCH + i - first]
        first, highest = stop, max(highest, scale)
    for i in range(count):
        if work[LOG_SCALES + i] != highest:
            size = math.exp(work[LOG_SCALES + i] - highest)
            for row in range(RESULT_ROWS):
                out[row, i] *= size
    return highest

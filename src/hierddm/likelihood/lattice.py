"""Rows of a family whose decisions take a whole number of steps.

Each step's mass is spread over the non-decision window and, with a random clock, over one step as
well: a trapezoid. A single row sums the few masses that reach it, so nothing cancels. A run of RTs
takes two look-ups each in the decision time's survival function.
"""

import math

import numpy as np

from hierddm.likelihood.batches import Run, Table, mix_window
from hierddm.likelihood.layout import BEYOND, HIGH, OWN, ST, Asked, Mixture, Scratch, T
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.lanes import WIDTH, load, store

type Clock = tuple[float, bool, int, int]
"""Seconds per step, whether the clock is random, the column of `step`, and the steps solved."""


@inline
def _latest(asked: Asked, c: int) -> float:
    """The latest time that a cell's rows ask about."""
    latest, starts, intervals = 0.0, asked.starts, asked.intervals
    for run in range(2 * c, 2 * c + 2):
        if starts[run + 1] > starts[run]:
            latest = max(latest, asked.rt[starts[run + 1] - 1])
    for i in range(asked.interval_starts[c], asked.interval_starts[c + 1]):
        latest = max(latest, intervals[i, HIGH] if math.isnan(intervals[i, BEYOND]) else math.inf)
    return latest


@inline
def _differ_only_in_v(p: np.ndarray, q: np.ndarray) -> bool:
    same = True
    for j in range(OWN + 1, len(p)):
        same &= p[j] == q[j]
    return same


@inline
def shared_horizon(theta: np.ndarray, first: int, asked: Asked, column: int) -> tuple[int, float]:
    """Where the cells that share a solve with `first` end, and the most steps that any needs."""
    c, horizon = first, 1.0
    while c < len(theta) and _differ_only_in_v(theta[first], theta[c]):
        decided = _latest(asked, c) - theta[c, T] + 0.5 * theta[c, ST]
        c, horizon = c + 1, max(horizon, decided / theta[first, column] + 0.5)
    return c, horizon


@inline
def _trapezoid(y: float, wide: float, narrow: float, cumulative: bool) -> tuple[float, ...]:
    """The density or CDF at y of a sum of two centred uniforms, and its slope in each argument."""
    # The nudge gives an RT on the edge between two steps to one of them, whatever the rounding.
    gap, side = 0.5 * (wide + narrow) - abs(y + 1e-13), 1.0 if y >= 0.0 else -1.0
    if gap <= 0.0:
        return 1.0 if cumulative and y >= 0.0 else 0.0, 0.0, 0.0, 0.0
    if gap >= narrow:
        if cumulative:
            return 0.5 + y / wide, 1.0 / wide, -y / (wide * wide), 0.0
        return 1.0 / wide, 0.0, -1.0 / (wide * wide), 0.0
    slope = 1.0 / (wide * narrow)
    height = gap * slope
    if cumulative:
        tail = 0.5 * gap * height
        by_wide, by_narrow = 0.5 * height - tail / wide, 0.5 * height - tail / narrow
        return 0.5 + side * (0.5 - tail), height, -side * by_wide, -side * by_narrow
    return height, -side * slope, 0.5 * slope - height / wide, 0.5 * slope - height / narrow


@routine
def add_lattice_row(
    scratch: Scratch, cell: Mixture, clock: Clock, upper: bool, low: float, high: float
) -> None:
    """Add the probability of low < RT <= high to `row`, or the density if they are equal."""
    step, random, step_column, steps = clock
    row, masses = scratch.row, scratch.out
    base = (len(row) - OWN) * upper
    blur = step if random else 0.0
    wide, narrow, reach = max(cell.st, blur), min(cell.st, blur), 0.5 * (cell.st + blur)
    first = int(min(max((low - cell.t - reach) / step, 1.0), steps + 1.0))
    last = int(min(max((high - cell.t + reach) / step + 1e-9, 0.0), steps))
    for n in range(first, last + 1):
        middle, mass = cell.t + n * step, masses[base, n - 1]
        weight, by_y, by_wide, by_narrow = _trapezoid(high - middle, wide, narrow, low < high)
        if low < high:
            below = _trapezoid(low - middle, wide, narrow, True)
            weight, by_y = weight - below[0], by_y - below[1]
            by_wide, by_narrow = by_wide - below[2], by_narrow - below[3]
        by_st, by_blur = (by_wide, by_narrow) if cell.st >= blur else (by_narrow, by_wide)
        row[-1] += mass * weight
        row[T] -= mass * by_y
        row[ST] += mass * by_st
        row[step_column] += mass * (by_blur * random - n * by_y)
        for j in range(scratch.own):
            row[OWN + j] += masses[base + 1 + j, n - 1] * weight


@inline
def _position(cell: Mixture, clock: Clock, edge: int) -> tuple[float, float]:
    """rt * stretch + offset is how many masses lie before the late (0) or early (1) window edge."""
    stretch = 1.0 / clock[0]
    return stretch, ((0.5 - edge) * cell.st - cell.t + 1e-13) * stretch - 0.5 * clock[1]


@inline
def _survive(
    masses: np.ndarray, clock: Clock, position: tuple[float, float], run: Run, out: np.ndarray
) -> None:
    """The mass after each RT's edge, summed from the end so that the right tail stays accurate."""
    _, random, _, n = clock
    later = mass = 0.0
    for i in range(run.stop - 1, -1, -1):
        at = max(run.rt[np.uint64(i)] * position[0] + position[1], 0.0)
        while n > at:
            n -= 1
            mass = masses[np.uint64(n)]
            later += mass
        out[np.uint64(i)] = later - mass * (at - n) * random


@inline
def _pull_back(
    scratch: Scratch, base: int, cell: Mixture, clock: Clock, edge: int, run: Run,
    weights: np.ndarray, gradient: np.ndarray,
) -> None:  # fmt: skip
    """Add one edge's part of the gradient. `weights` are the slopes in the survival function."""
    _, random, step_column, steps = clock
    (stretch, offset), sign = _position(cell, clock, edge), 2.0 * edge - 1.0
    i, earlier, by_position, by_stretch = 0, 0.0, 0.0, 0.0
    for n in range(-1, steps):
        weight = moment = 0.0
        while i < run.stop:
            at = run.rt[np.uint64(i)] * stretch + offset
            if at >= n + 1:
                break
            weight += weights[np.uint64(i)]
            moment += weights[np.uint64(i)] * (at - n)
            i += 1
        earlier += weight
        if n < 0:
            continue
        by_position -= weight * scratch.out[base, n]
        by_stretch -= (moment + (n + 0.5) * weight) * scratch.out[base, n]
        by_mass = sign * (earlier - moment * random)
        for j in range(scratch.own):
            gradient[np.uint64(OWN + j)] += by_mass * scratch.out[np.uint64(base + 1 + j), n]
    if random:
        gradient[T] -= sign * stretch * by_position
        gradient[ST] += sign * stretch * by_position * (0.5 - edge)
        gradient[step_column] -= sign * stretch * by_stretch


@routine
def lattice_rows(
    scratch: Scratch, table: Table, cell: Mixture, clock: Clock, upper: bool, run: Run,
    gradient: np.ndarray,
) -> None:  # fmt: skip
    """Many RTs at once, where the window is not narrow. One whose look-ups cancel stays NaN."""
    base = (len(scratch.row) - OWN) * upper
    for edge in range(2):
        _survive(scratch.out[base], clock, _position(cell, clock, edge), run, table.cdf[edge])
        # Minus the survival function differs from the CDF by a constant, which cancels.
        for i in range(0, run.stop, WIDTH):
            later = load(table.cdf, (edge, i))
            store(table.cdf, (edge, i), -later)
            store(table.error, (edge, i), 5e-16 * abs(later))
    mix_window(table, cell, run, gradient)
    if scratch.own == 0:
        return
    for edge in range(2):
        _pull_back(scratch, base, cell, clock, edge, run, table.weight, gradient)

"""Rows of a family whose decisions take a whole number of steps.

Each step's mass is spread over the non-decision window and, with a random clock, over one step as
well: a trapezoid. A single row sums the few masses that reach it, so nothing cancels. A run of RTs
takes two look-ups each in the decision time's survival function.
"""

import math

import numpy as np

from hierddm.likelihood.batches import Run, Table, dot, mix_window
from hierddm.likelihood.layout import BEYOND, HIGH, OWN, ST, Asked, Mixture, Scratch, T
from hierddm.numerics.compiling import inline, routine

# The rows of `Table.slots`.
MASS, LATER, WEIGHT, BY_MASS, SLOT_ROWS = range(5)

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
def _locate(rt: float, position: tuple[float, float], steps: int) -> tuple[np.uint64, float]:
    """The slot that an edge falls in, and how far into it. Step n has slot n; slot 0 is all that
    comes before them, and the last slot all that comes after."""
    at = min(max(rt * position[0] + position[1] + 1.0, 0.0), steps + 1.0)
    slot = int(at)
    return np.uint64(slot), at - slot


@inline
def _look_up(table: Table, cell: Mixture, clock: Clock, edge: int, run: Run) -> None:
    """Minus the survival function, which differs from the CDF by a constant that cancels."""
    position, slots = _position(cell, clock, edge), table.slots
    for i in range(np.uint64(run.stop)):
        slot, part = _locate(run.rt[i], position, clock[3])
        mass = slots[MASS, slot]
        later = slots[LATER, slot] + mass * (1.0 - part * clock[1])
        table.cdf[edge, i], table.error[edge, i] = -later, 5e-16 * abs(later)


@inline
def _pull_back(
    table: Table, cell: Mixture, clock: Clock, edge: int, run: Run, gradient: np.ndarray
) -> None:
    """Add one edge's weights to the slots, and its part of the slopes in time."""
    _, random, step_column, steps = clock
    position, sign, slots = _position(cell, clock, edge), 2.0 * edge - 1.0, table.slots
    by_position = by_stretch = 0.0
    for i in range(np.uint64(run.stop)):
        (slot, part), weight = _locate(run.rt[i], position, steps), sign * table.weight[i]
        slots[WEIGHT, slot] += weight
        slots[BY_MASS, slot] -= weight * part * random
        by_position -= weight * slots[MASS, slot]
        by_stretch -= weight * slots[MASS, slot] * (part + slot - 0.5)
    if random:
        gradient[T] -= position[0] * by_position
        gradient[ST] += position[0] * by_position * (0.5 - edge)
        gradient[step_column] -= position[0] * by_stretch


@routine
def lattice_rows(
    scratch: Scratch, table: Table, cell: Mixture, clock: Clock, upper: bool, run: Run,
    gradient: np.ndarray,
) -> None:  # fmt: skip
    """Many RTs at once, where the window is not narrow. One whose look-ups cancel stays NaN."""
    base, steps, slots = (len(scratch.row) - OWN) * upper, clock[3], table.slots
    later = 0.0  # summed from the end, so that the right tail stays accurate
    for slot in range(steps + 1, -1, -1):
        mass = scratch.out[base, np.uint64(slot - 1)] if 0 < slot <= steps else 0.0
        slots[MASS, np.uint64(slot)], slots[LATER, np.uint64(slot)] = mass, later
        slots[WEIGHT, np.uint64(slot)] = slots[BY_MASS, np.uint64(slot)] = 0.0
        later += mass
    for edge in range(2):
        _look_up(table, cell, clock, edge, run)
    mix_window(table, cell, run, gradient)
    if scratch.own == 0:
        return
    for edge in range(2):
        _pull_back(table, cell, clock, edge, run, gradient)
    earlier = 0.0
    for slot in range(np.uint64(steps + 1)):
        earlier += slots[WEIGHT, slot]
        slots[BY_MASS, slot] += earlier
    for j in range(scratch.own):
        gradient[OWN + j] += dot(slots[BY_MASS, 1:], scratch.out[base + 1 + j], steps)

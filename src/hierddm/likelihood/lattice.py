"""Single rows of a family whose decisions take a whole number of steps.

Each step's mass is spread over the non-decision window and, with a random clock, over one step as
well: a trapezoid. A row sums the few masses that reach it, so nothing cancels.
"""

from hierddm.likelihood.layout import OWN, ST, Mixture, Scratch, T
from hierddm.numerics.compiling import inline, routine

type Clock = tuple[float, bool, int, int]
"""Seconds per step, whether the clock is random, the column of `step`, and the steps solved."""


@inline
def _trapezoid(y: float, wide: float, narrow: float, cumulative: bool) -> tuple[float, ...]:
    """The density or CDF at y of a sum of two centred uniforms, and its slope in each argument."""
    gap, side = 0.5 * (wide + narrow) - abs(y), 1.0 if y >= 0.0 else -1.0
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

"""Single rows of a smooth family, by adaptive quadrature over decision time.

This route keeps its relative accuracy in the far tails. Its error estimate is free: the family
gives the density's slope too, and integration by parts must hold on every panel. Nodes are spaced
in the fourth root of time, which moves the singularity at time zero well away from them.
"""

import math

import numpy as np

from hierddm.likelihood.layout import NO_WINDOW, OWN, ST, Mixture, Scratch, T, evaluate_density
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.gauss import NODES, WEIGHTS
from hierddm.numerics.lanes import WIDTH, Lanes, lane, load, pack, splat, sqrt, store, total

ORDER = 8
ABSCISSAE, FACTORS = NODES[ORDER, :ORDER].copy(), WEIGHTS[ORDER, :ORDER].copy()
# A panel spans at most this ratio of times, since every density is singular at time zero.
RATIO = 6.0
# Limits, as shares of the integral, on a panel's mismatch (at least ten times its error) and on
# the mass left out.
MISMATCH, REMAINDER = 1.5e-6, 2e-8
SHORTEST, LONGEST, DEEPEST = 1e-100, 1e9, 40
# Only rounding error, as from a start on the boundary, needs more splits, and none would cure it.
MOST_SPLITS = 500
# Rows of `sums`: the density and its slope, alone and times (time - centre), then the gradient.
MASS, MOMENT, RISE, RISE_MOMENT, GRADIENT = range(5)

type Panel = tuple[float, float]
"""The middle and half width of a range of times, in their fourth roots."""
type Weight = tuple[float, float, float]
"""centre, level, tilt: the gradient is weighted by level + tilt * (time - centre)."""


@inline
def _roots(start: float, stop: float) -> Panel:
    squares = sqrt(pack(start, stop, start, stop))
    roots = sqrt(squares)
    both = lane(roots, 0) + lane(roots, 1)
    return 0.5 * both, 0.5 * (stop - start) / (both * (lane(squares, 0) + lane(squares, 1)))


@inline
def _nodes(panel: Panel, i: int) -> tuple[Lanes, Lanes, Lanes]:
    """Four times, and their first and second derivatives by the abscissa."""
    root = panel[0] + panel[1] * load(ABSCISSAE, i)
    square = root * root
    return square * square, 4.0 * panel[1] * square * root, 12.0 * panel[1] * panel[1] * square


@inline
def _mismatch(out: np.ndarray, panel: Panel) -> tuple[float, float]:
    """A panel's mass, and how far it fails two integrations by parts."""
    mass = odd = even = splat(0.0)
    for i in range(0, ORDER, WIDTH):
        u, factor, (_, speed, turn) = load(ABSCISSAE, i), load(FACTORS, i), _nodes(panel, i)
        f = load(out, (0, i)) * factor * speed
        slope = load(out, (1, i)) * speed * speed + load(out, (0, i)) * turn
        bent = (1.0 - u * u) * factor * slope
        mass += f
        odd += bent - 2.0 * u * f
        even += bent * u + (1.0 - 3.0 * u * u) * f
    return total(mass), abs(total(odd)) + 0.2 * abs(total(even))


@inline
def _add_panel(scratch: Scratch, panel: Panel, size: float, weight: Weight) -> None:
    out, sums = scratch.out, scratch.sums
    for i in range(0, ORDER, WIDTH):
        time, speed, _ = _nodes(panel, i)
        factor, offset = load(FACTORS, i) * speed * size, time - weight[0]
        for row, target in ((0, MASS), (1, RISE)):
            term = load(out, (row, i)) * factor
            store(sums, (target, 0), load(sums, (target, 0)) + term)
            store(sums, (target + 1, 0), load(sums, (target + 1, 0)) + term * offset)
        factor *= weight[1] + weight[2] * offset
        for j in range(scratch.own):
            at = (GRADIENT + j, 0)
            store(sums, at, load(sums, at) + load(out, (2 + j, i)) * factor)


@inline
def _is_last(scratch: Scratch, ascending: bool, size: float, mass: float, floor: float) -> bool:
    """Whether the mass beyond the panel just evaluated is negligible, going by its outer node."""
    node = ORDER - 1 if ascending else 0
    time, f = scratch.times[node], scratch.out[0, node]
    if f <= scratch.noise:
        return mass > 1e3 * scratch.noise * time or time < 0.02
    power = (1.0 + time * scratch.out[1, node] / f) * (-1.0 if ascending else 1.0)
    return power > 0.0 and f * size * time < REMAINDER * power * (mass + floor)


@routine
def integrate(
    scratch: Scratch,
    upper: bool,
    low: float,
    high: float,
    weight: Weight,
    floor: float,
    care: float,
) -> float:
    """Fill `sums` with integrals over [low, high], and return the log of their common scale.

    The error is small beside the mass plus `floor`, and `care` times smaller. Panels run down from
    about one second and then up from there, each way until what is left is negligible. If mass is
    still left after LONGEST seconds, the result is NaN.
    """
    sums, stack = scratch.sums, scratch.stack
    for j in range(GRADIENT + scratch.own):
        store(sums, (j, 0), 0.0)
    scale, mass, scaled_floor = -math.inf, 0.0, floor
    pivot = edge = min(high, max(RATIO * low, 1.0))
    ascending, splits = False, 0
    while True:
        if ascending:
            start, stop = edge, min(high, RATIO * edge)
        else:
            start, stop = max(low, edge / RATIO), edge
        edge = stop if ascending else start
        last = edge >= high if ascending else edge <= max(low, SHORTEST)
        depth, whole = 0, True
        while True:
            panel, half = _roots(start, stop), 0.5 * (stop - start)
            for i in range(0, ORDER, WIDTH):
                store(scratch.times, i, _nodes(panel, i)[0])
            log_size = evaluate_density(scratch, upper, ORDER, floor / high, scratch.out)
            if log_size > scale:
                if mass != 0.0:
                    shrink = math.exp(scale - log_size)
                    mass *= shrink
                    for j in range(GRADIENT + scratch.own):
                        store(sums, (j, 0), load(sums, (j, 0)) * shrink)
                scale = log_size
                scaled_floor = floor * math.exp(-scale) if scale != 0.0 and floor > 0.0 else floor
            size = 1.0 if log_size == scale else math.exp(log_size - scale)
            added, mismatch = _mismatch(scratch.out, panel)
            if whole and not last:
                last = _is_last(scratch, ascending, size, mass + added * size, scaled_floor)
            whole = False
            allowed = MISMATCH / care * (mass + abs(added) * size + scaled_floor)
            noisy = mismatch <= 30.0 * scratch.noise * half
            may_split = splits < MOST_SPLITS and depth < DEEPEST and half > 1e-9 * stop
            if mismatch * size > allowed and not noisy and may_split:
                # The heavier half goes first, so that the lighter one needs less care.
                middle = panel[0] ** 4
                rising = scratch.out[0, ORDER - 1] > scratch.out[0, 0]
                stack[depth, 0], stack[depth, 1] = (start, middle) if rising else (middle, stop)
                start, stop = (middle, stop) if rising else (start, middle)
                depth, splits = depth + 1, splits + 1
                continue
            _add_panel(scratch, panel, size, weight)
            mass += added * size
            if depth == 0:
                break
            depth -= 1
            start, stop = stack[depth, 0], stack[depth, 1]
        if not last and edge > LONGEST:
            return math.nan
        if last:
            if ascending or pivot >= high:
                return scale
            ascending, edge = True, pivot


@inline
def _sum(scratch: Scratch, row: int) -> float:
    return total(load(scratch.sums, (row, 0)))


@inline
def smooth_density(scratch: Scratch, cell: Mixture, upper: bool, rt: float, floor: float) -> float:
    """Put the density of an RT in `row`, which must be zero, and return the log of its scale."""
    row, centre = scratch.row, rt - cell.t
    low, high = centre - 0.5 * cell.st, centre + 0.5 * cell.st
    if not SHORTEST < high < LONGEST:
        return 0.0
    if cell.st < NO_WINDOW:
        store(scratch.times, 0, high)
        scale = evaluate_density(scratch, upper, WIDTH, floor, scratch.out)
        row[-1], row[T] = scratch.out[0, 0], -scratch.out[1, 0]
        for j in range(scratch.own):
            row[OWN + j] = scratch.out[2 + j, 0]
        return scale

    height = 1.0 / (high - low)
    scale = integrate(
        scratch, upper, max(low, 0.0), high, (centre, height, 0.0), floor * cell.st, 1.0
    )
    mass, rise, tilt = _sum(scratch, MASS), _sum(scratch, RISE), _sum(scratch, RISE_MOMENT)
    row[-1] = mass * height
    if low > 0.0:
        row[T], row[ST] = -rise * height, tilt * height * height
    else:
        # By parts, which holds even where the density jumps at time zero.
        at_top = (tilt + centre * rise + mass) / high
        row[T], row[ST] = -at_top * height, (0.5 * at_top - row[-1]) * height
    for j in range(scratch.own):
        row[OWN + j] = _sum(scratch, GRADIENT + j)
    return scale


@inline
def _ramp(limit: float, centre: float, st: float) -> tuple[float, float, float]:
    """For a decision near `centre`: the chance that its RT - t is below `limit`, the slope of that
    chance in the limit, and its slope in st."""
    if abs(limit - centre) >= 0.5 * st:
        return 1.0 if limit > centre else 0.0, 0.0, 0.0
    return 0.5 + (limit - centre) / st, 1.0 / st, (centre - limit) / (st * st)


@routine
def add_smooth_interval(
    scratch: Scratch, cell: Mixture, upper: bool, low: float, high: float, floor: float
) -> None:
    """Add the probability of low < RT <= high to `row`, in three pieces with linear weights.
    The error is small beside that probability plus `floor`."""
    row, st = scratch.row, max(cell.st, 1e-7)
    low, high = low - cell.t, high - cell.t
    inner = (low + 0.5 * st, high - 0.5 * st)
    edges = (low - 0.5 * st, min(inner), max(inner), high + 0.5 * st)
    for piece in range(3):
        start, stop = max(edges[piece], 0.0), edges[piece + 1]
        if stop <= max(start, SHORTEST) or start == math.inf:
            continue
        centre = 0.5 * (start + stop) if stop - start < 2.0 * st else start + st
        above, below = _ramp(high, centre, st), _ramp(low, centre, st)
        level, slope = above[0] - below[0], above[1] - below[1]
        size = np.exp(integrate(scratch, upper, start, stop, (centre, level, -slope), floor, 30.0))
        mass, moment = size * _sum(scratch, MASS), size * _sum(scratch, MOMENT)
        row[-1] += level * mass - slope * moment
        row[T] -= slope * mass
        row[ST] += (above[2] - below[2]) * mass + slope / st * moment
        for j in range(scratch.own):
            row[OWN + j] += size * _sum(scratch, GRADIENT + j)

"""The accumulator's masses, averaged over the mean sample mu.

Masses are solved for blocks of four values on an even grid of mu. Cells that differ only in v share
the grid and its blocks, and differ only in their weights, which also give the slopes in v and sv.
"""

import math

import numpy as np

from hierddm.families.accumulator import criteria as rules
from hierddm.families.accumulator.convolutions import (
    MOST_EVIDENCE,
    MOST_SAMPLES,
    TABLE_SIZE,
    tabulate,
)
from hierddm.families.accumulator.counters import ENTRY, PANEL, PLACE_SIZE, fill_counter, locate
from hierddm.families.accumulator.criteria import MOST_POINTS, NORMAL, RULE_SIZE, fill_rule
from hierddm.families.accumulator.late import (
    LEAST_KAPPA,
    SPECTRUM_SIZE,
    early_steps,
    fill_spectrum,
    write_late_masses,
)
from hierddm.families.accumulator.steps import (
    BLOCK_SIZE,
    BY_KAPPA,
    BY_LOWER,
    BY_SHAPE,
    BY_UPPER,
    CHANCE,
    KINDS,
    LINE,
    SUM_SIZE,
    line,
    sum_splits,
    write_masses,
)
from hierddm.families.contract import MASSES
from hierddm.numerics.compiling import inline, native, routine
from hierddm.numerics.elementary import exp
from hierddm.numerics.lanes import (
    WIDTH,
    Lanes,
    lane,
    largest,
    load,
    maximum,
    pack,
    splat,
    store,
    total,
)

V, A, Z, SV, KAPPA, STEP, SHAPE, PARAMETERS = range(8)
# exp(mu x) is scaled to stay under exp(HEADROOM), which leaves room for mu x up to MOST_TILT.
HEADROOM, MOST_TILT, MOST_MU = 640.0, 1200.0, 30.0
LEAST_SHAPE, MOST_SHAPE = 0.3, 50.0
# In SDs of mu: how far the grid reaches.
REACH = 5.4
# Where sv * sqrt(steps) is under NARROW, one block of Gauss-Hermite nodes is enough.
NARROW, LEAST_WIDTH = 0.1, 1e-4
HERMITE_NODES, HERMITE_WEIGHTS = np.polynomial.hermite_e.hermegauss(WIDTH)
HERMITE_WEIGHTS /= HERMITE_WEIGHTS.sum()

# `work`: theta, what follows from all of it but v, each kept block's steps, and then the arrays.
POINTS, LARGEST, TYPICAL_STEPS, LAST_STEP, OPENED, LATE, SOLVED = range(PARAMETERS, PARAMETERS + 7)
BLOCKS = 32
(
    FIRST_MU, RULE, LOWER_PLACES, UPPER_PLACES, WEIGHTED,
    SPECTRUM, SUMS, LOWER, UPPER, TABLE, KEPT, WORK_SIZE,
) = np.cumsum([
    64, BLOCKS, RULE_SIZE, *[MOST_POINTS * PLACE_SIZE] * 2, 4 * WIDTH * MOST_POINTS,
    SPECTRUM_SIZE, LINE * SUM_SIZE, *[LINE * MOST_POINTS * ENTRY] * 2, TABLE_SIZE,
    BLOCKS * BLOCK_SIZE,
]).tolist()  # fmt: skip

type Weights = tuple[Lanes, Lanes, Lanes]
"""Of a block's values of mu, and their slopes in v and sv."""
type Grid = tuple[int, int, float, float, float, float]
"""A cell's first and last block, the spacing, and its weights' scale and first two moments."""


@inline
def _steps_to_finish(evidence: float, log_odds: float) -> float:
    """Steps after which the counters hold `evidence` between them, but for exp(-log_odds)."""
    steps = evidence / math.sqrt(2.0 / math.pi)
    return steps + math.sqrt(1.15 * log_odds * steps) + 0.4 * log_odds


@inline
def _prepare(theta: np.ndarray, criteria: int, work: np.ndarray) -> None:
    """What the cells of a group share. POINTS is 0 if they cannot be solved."""
    a, z, kappa, shape = theta[A], theta[Z], theta[KAPPA], theta[SHAPE]
    for j in range(BLOCKS):
        work[SOLVED + j] = 0.0
    work[POINTS] = 0.0
    if not (0.0 < a < 2 * MOST_EVIDENCE and 0.0 < z < 1.0 and 0.0 <= kappa < MOST_EVIDENCE):
        return
    if criteria >= NORMAL and not LEAST_SHAPE <= shape <= MOST_SHAPE:
        return
    rule, smaller = work[RULE:], a * min(z, 1.0 - z)
    points = fill_rule(rule, criteria, kappa, shape, smaller)
    if points > MOST_POINTS:
        return
    work[LARGEST] = a * max(z, 1.0 - z) + kappa * rule[rules.XI + points - 1]
    if work[LARGEST] >= MOST_EVIDENCE:
        return
    typical, last = _steps_to_finish(a + 2.6 * kappa, 3.5), 0.0
    for point in range(points):
        added, log_weight = kappa * rule[rules.XI + point], math.log(rule[rules.WEIGHT + point])
        locate(work[LOWER_PLACES:], point, a * z + added)
        locate(work[UPPER_PLACES:], point, a * (1.0 - z) + added)
        last = max(last, _steps_to_finish(a + 2.0 * added, max(22.0 + log_weight, 0.0)))
        # A rarer step needs less relative accuracy, so it counts as a shorter one.
        care = min(1.0 + (log_weight + 4.0) / 13.0, 1.0)
        typical = max(typical, care * _steps_to_finish(a + 2.0 * added, 0.3))
    work[POINTS], work[TYPICAL_STEPS], work[LAST_STEP] = points, typical, last
    work[LATE] = criteria == rules.EXPONENTIAL and kappa >= LEAST_KAPPA
    if work[LATE]:
        fill_spectrum(work[SPECTRUM:], a, z, kappa)


@inline
def _within_reach(work: np.ndarray, mu: Lanes, steps: float) -> tuple[int, int]:
    """How many of the rule's points a counter can reach in `steps`, and the panels they need."""
    fastest = largest(abs(mu))
    reach = steps * (fastest + 0.4 / (1.0 + fastest)) + 5.5 * math.sqrt(steps)
    panels = 0
    for point in range(int(work[POINTS])):
        at = point * PLACE_SIZE + PANEL
        lower, upper = work[LOWER_PLACES + at], work[UPPER_PLACES + at]
        if min(lower, upper) > reach:
            return point, panels
        panels = int(max(lower, upper)) + 1
    return int(work[POINTS]), panels


@routine
def _solve_counters(
    work: np.ndarray, block: np.ndarray, mu: Lanes, known: int, steps: int, kinds: int,
    extent: tuple[int, int],
) -> None:  # fmt: skip
    """The masses at steps known + 1 to `steps`, from the two counters."""
    (points, panels), gradient = extent, kinds > 1
    table, sums, lower, upper = work[TABLE:], work[SUMS:], work[LOWER:], work[UPPER:]
    tabulate(table, int(work[OPENED]), panels, steps)
    work[OPENED] = max(work[OPENED], panels)
    shift = splat(0.0)
    for entries, places, tilt in (lower, LOWER_PLACES, -mu), (upper, UPPER_PLACES, mu):
        own_shift = maximum(tilt * panels - HEADROOM, 0.0)
        fill_counter(entries, sums, table, work[places:], points, steps, tilt, own_shift, gradient)
        shift += own_shift
    rule = work[RULE:]
    for weights, span in (
        (rules.WEIGHT, (CHANCE, min(kinds, BY_SHAPE))),
        (rules.BY_SHAPE, (BY_SHAPE, kinds)),
    ):
        if span[1] > span[0]:
            sum_splits(sums, work[WEIGHTED:], upper, lower, rule[rules.XI :], rule[weights:],
                       points, known, steps, span[1] - span[0] > 1)  # fmt: skip
            write_masses(block, sums, span, known, steps, mu, shift)


@routine
def _solve(work: np.ndarray, slot: int, mu: Lanes, steps: int, kinds: int) -> None:
    """Make the block in `slot` hold the masses at `mu` for at least `steps` steps."""
    known = int(work[SOLVED + slot])
    if known > 0 and work[FIRST_MU + slot] != lane(mu, 0):
        known = 0
    if known >= steps:
        return
    block = work[KEPT + slot * BLOCK_SIZE :]
    early = int(min(early_steps(work[SPECTRUM:], mu), MOST_SAMPLES)) if work[LATE] else MOST_SAMPLES
    if known < early:
        extent = _within_reach(work, mu, early)
        _solve_counters(work, block, mu, known, min(early, steps), kinds, extent)
    if steps > early:
        write_late_masses(block, work[SPECTRUM:], max(known, early), steps, mu, kinds > 1)
    work[SOLVED + slot], work[FIRST_MU + slot] = steps, lane(mu, 0)


@inline
def _mixed(block: np.ndarray, upper: int, kind: int, n: int, weights: Lanes) -> Lanes:
    """Four steps of one kind, summed over a block's values of mu."""
    mixed = splat(0.0)
    for number in range(WIDTH):
        mixed += load(block, line(upper, kind, number) + n) * lane(weights, number)
    return mixed


@inline
def _add_block(
    out: np.ndarray, block: np.ndarray, theta: np.ndarray, steps: int, kinds: int,
    weights: Weights,
) -> None:  # fmt: skip
    weight, weight_by_v, weight_by_sv = weights
    a, z, zero = theta[A], theta[Z], splat(0.0)
    for upper in range(2):
        row = (1 + PARAMETERS) * upper
        for n in range(0, steps, WIDTH):
            store(out, (row, n), load(out, (row, n)) + _mixed(block, upper, CHANCE, n, weight))
            if kinds == 1:
                continue
            by_upper = _mixed(block, upper, BY_UPPER, n, weight)
            by_lower = _mixed(block, upper, BY_LOWER, n, weight)
            slopes = (
                _mixed(block, upper, CHANCE, n, weight_by_v),
                (1.0 - z) * by_upper + z * by_lower,
                a * (by_lower - by_upper),
                _mixed(block, upper, CHANCE, n, weight_by_sv),
                _mixed(block, upper, BY_KAPPA, n, weight),
                zero,
                _mixed(block, upper, BY_SHAPE, n, weight) if kinds == KINDS else zero,
            )
            for j in range(PARAMETERS):
                store(out, (row + 1 + j, n), load(out, (row + 1 + j, n)) + slopes[j])


@inline
def _hermite_block(v: float, sv: float) -> tuple[Lanes, Weights]:
    """The nodes keep a least width, so that their differences give the slopes even at sv = 0."""
    width, x, weight = max(sv, LEAST_WIDTH), load(HERMITE_NODES, 0), load(HERMITE_WEIGHTS, 0)
    bend = weight * (x * x - 1.0) / width**2
    return v + width * x, (weight + 0.5 * (sv**2 - width**2) * bend, weight * x / width, sv * bend)


@inline
def _grid_points(v: float, sv: float, spacing: float, number: int) -> tuple[Lanes, Lanes, Lanes]:
    """A block's values of mu, their standard scores, and the normal density up to a factor."""
    mu = spacing * (WIDTH * number + pack(0.5, 1.5, 2.5, 3.5))
    x = (mu - v) * (1.0 / sv)
    return mu, x, exp(-0.5 * x * x)


@inline
def _lay_grid(v: float, sv: float, typical_steps: float) -> Grid:
    # The mass at step n is as smooth in mu as a normal density of variance 1 / n.
    sharpness = (34.0 + 8.0 * math.log1p(0.15 / sv)) / sv**2 + 27.0 * typical_steps
    spacing = 2.0 * math.pi / math.sqrt(sharpness)
    first = math.floor(((v - REACH * sv) / spacing + 0.5) / WIDTH)
    last = math.floor(((v + REACH * sv) / spacing - 0.5) / WIDTH)
    mass = mean = square = splat(0.0)
    for number in range(first, last + 1):
        _, x, weight = _grid_points(v, sv, spacing, number)
        mass, mean, square = mass + weight, mean + weight * x, square + weight * x * x
    share = 1.0 / total(mass)
    return first, last, spacing, share, total(mean) * share, total(square) * share


@inline
def _grid_block(v: float, sv: float, grid: Grid, number: int) -> tuple[Lanes, Weights]:
    """The weights get exact moments, or a small sv would magnify their error in the slopes."""
    _, _, spacing, share, mean, square = grid
    mu, x, weight = _grid_points(v, sv, spacing, number)
    weight *= share * (1.0 - mean * x - 0.5 * (square - 1.0) * (x * x - 1.0))
    return mu, (weight, weight * x / sv, weight * (x * x - 1.0) / sv)


@native(MASSES)
def masses(
    theta: np.ndarray, options: np.ndarray, gradient: bool, horizon: float, work: np.ndarray,
    out: np.ndarray,
) -> int:  # fmt: skip
    v, sv, criteria = theta[V], theta[SV], options[1]
    same = True
    for j in (A, Z, SV, KAPPA, SHAPE):
        same &= work[j] == theta[j]
        work[j] = theta[j]
    if not same:
        _prepare(theta, criteria, work)
    furthest = abs(v) + REACH * sv
    if work[POINTS] == 0.0 or not (sv >= 0.0 and theta[STEP] > 0.0 and furthest <= MOST_MU):
        return -1
    if furthest * (work[LARGEST] + 1.0) > MOST_TILT or min(horizon, work[LAST_STEP]) > MOST_SAMPLES:
        return -1
    # An outlier is followed some way past the last step that matters, to keep its density positive.
    limit = work[LAST_STEP] if math.isinf(horizon) else 2.0 * work[LAST_STEP] + 20.0
    steps = math.ceil(min(horizon, limit, MOST_SAMPLES))
    kinds = 1 if not gradient else KINDS if criteria >= NORMAL else BY_SHAPE

    for upper in range(2):
        for row in range(1 + PARAMETERS * gradient):
            for n in range(0, steps, WIDTH):
                store(out, ((1 + PARAMETERS) * upper + row, n), 0.0)
    narrow = sv * math.sqrt(work[TYPICAL_STEPS]) < NARROW
    grid = (0, 0, 0.0, 0.0, 0.0, 0.0) if narrow else _lay_grid(v, sv, work[TYPICAL_STEPS])
    for number in range(grid[0], grid[1] + 1):
        mu, weights = _hermite_block(v, sv) if narrow else _grid_block(v, sv, grid, number)
        slot = number % BLOCKS
        _solve(work, slot, mu, steps, kinds)
        _add_block(out, work[KEPT + slot * BLOCK_SIZE :], theta, steps, kinds, weights)
    return steps

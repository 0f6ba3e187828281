"""Blocks: the masses at four values of the mean sample mu, kept while only v changes."""

import math

import numpy as np

from hierddm.families.accumulator import criteria as rules
from hierddm.families.accumulator.convolutions import (
    MOST_EVIDENCE,
    MOST_SAMPLES,
    TABLE_SIZE,
    tabulate,
)
from hierddm.families.accumulator.counters import (
    ENTRY,
    PANEL,
    PLACE_SIZE,
    fill_counter,
    locate,
    mark_edge,
)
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
    BY_SHAPE,
    CHANCE,
    LINE,
    SUM_SIZE,
    sum_splits,
    write_masses,
)
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.lanes import (
    WIDTH,
    Lanes,
    lane,
    largest,
    maximum,
    splat,
)

V, A, Z, SV, KAPPA, STEP, SHAPE, PARAMETERS = range(8)
# exp(mu x) is scaled to stay under exp(HEADROOM), which leaves room for mu x up to MOST_TILT.
HEADROOM, MOST_TILT = 640.0, 1200.0
LEAST_SHAPE, MOST_SHAPE = 0.3, 50.0
# The excess grows as exp(smaller criterion / kappa), and is lost to cancellation beyond this.
MOST_EXCESS = 5.0
# A longer span needs as many points as the whole rule.
MOST_EXCESS_SPAN = 16.0

# A plan is a rule over the added amount, and the places of each counter's criteria at its points.
LOWER_PLACES, UPPER_PLACES, PLAN_SIZE = (RULE_SIZE + k * MOST_POINTS * PLACE_SIZE for k in range(3))
# `work`: theta, what follows from all of it but v, each kept block's steps, and then the arrays.
POINTS, EXCESS_POINTS, TYPICAL_STEPS, LAST_STEP, OPENED, LATE, SOLVED = range(
    PARAMETERS, PARAMETERS + 7
)
BLOCKS = 32
(
    FIRST_MU, PLAN, EXCESS_PLAN, WEIGHTED, SPECTRUM, SUMS,
    LOWER, UPPER, TABLE, KEPT, WORK_SIZE,
) = np.cumsum([
    64, BLOCKS, PLAN_SIZE, PLAN_SIZE, 4 * WIDTH * MOST_POINTS, SPECTRUM_SIZE, LINE * SUM_SIZE,
    *[LINE * MOST_POINTS * ENTRY] * 2, TABLE_SIZE, BLOCKS * BLOCK_SIZE,
]).tolist()  # fmt: skip


@inline
def _steps_to_finish(evidence: float, log_odds: float) -> float:
    """Steps after which the counters hold `evidence` between them, but for exp(-log_odds)."""
    steps = evidence / math.sqrt(2.0 / math.pi)
    return steps + math.sqrt(1.15 * log_odds * steps) + 0.4 * log_odds


@routine
def _place(plan: np.ndarray, points: int, a: float, z: float, kappa: float) -> None:
    for point in range(points):
        added = kappa * plan[rules.XI + point]
        locate(plan[LOWER_PLACES:], point, a * z + added)
        locate(plan[UPPER_PLACES:], point, a * (1.0 - z) + added)


@inline
def prepare_group(theta: np.ndarray, criteria: int, work: np.ndarray) -> None:
    """What the cells of a group share. POINTS is 0 if they cannot be solved."""
    a, z, kappa, shape = theta[A], theta[Z], theta[KAPPA], theta[SHAPE]
    for j in range(BLOCKS):
        work[SOLVED + j] = 0.0
    work[POINTS] = work[EXCESS_POINTS] = 0.0
    if not (0.0 < a < 2 * MOST_EVIDENCE and 0.0 < z < 1.0 and 0.0 <= kappa < MOST_EVIDENCE):
        return
    if criteria >= NORMAL and not LEAST_SHAPE <= shape <= MOST_SHAPE:
        return
    rule, smaller = work[PLAN:], a * min(z, 1.0 - z)
    points = fill_rule(rule, criteria, kappa, shape, smaller)
    if points > MOST_POINTS:
        return
    typical, last = _steps_to_finish(a + 2.6 * kappa, 3.5), 0.0
    for point in range(points):
        added, log_weight = kappa * rule[rules.XI + point], math.log(rule[rules.WEIGHT + point])
        last = max(last, _steps_to_finish(a + 2.0 * added, max(22.0 + log_weight, 0.0)))
        # A rarer step needs less relative accuracy, so it counts as a shorter one.
        care = min(1.0 + (log_weight + 4.0) / 13.0, 1.0)
        typical = max(typical, care * _steps_to_finish(a + 2.0 * added, 0.3))
    work[POINTS], work[TYPICAL_STEPS], work[LAST_STEP] = points, typical, last
    _place(rule, points, a, z, kappa)
    work[LATE] = criteria == rules.EXPONENTIAL and kappa >= LEAST_KAPPA
    if work[LATE]:
        fill_spectrum(work[SPECTRUM:], a, z, kappa)
    if work[LATE] and smaller <= min(MOST_EXCESS * kappa, MOST_EXCESS_SPAN):
        excess = work[EXCESS_PLAN:]
        work[EXCESS_POINTS] = points = rules.fill_excess_rule(excess, kappa, smaller)
        _place(excess, points, a, z, kappa)
        mark_edge(excess[LOWER_PLACES if z < 0.5 else UPPER_PLACES :])


@inline
def _within_reach(plan: np.ndarray, points: int, mu: Lanes, steps: int) -> tuple[int, int]:
    """How many of a plan's points a counter can reach in `steps`, and the panels they need."""
    fastest = largest(abs(mu))
    reach = steps * (fastest + 0.4 / (1.0 + fastest)) + 6.0 * math.sqrt(steps)
    panels = 0
    for point in range(points):
        at = point * PLACE_SIZE + PANEL
        lower, upper = plan[LOWER_PLACES + at], plan[UPPER_PLACES + at]
        if min(lower, upper) > reach:
            return point, panels
        panels = int(max(lower, upper)) + 1
    return points, panels


@routine
def _solve_counters(
    work: np.ndarray, block: np.ndarray, excess: bool, mu: Lanes, span: tuple[int, int, int],
    kinds: int,
) -> bool:  # fmt: skip
    """The masses, or the correction for the excess, from the two counters, if they are in range.

    `span` holds the steps already known, the steps wanted, and the most that this route covers.
    """
    known, steps, gradient = span[0], min(span[1], span[2]), kinds > 1
    if known >= steps:
        return True
    plan = work[EXCESS_PLAN if excess else PLAN :]
    points, panels = _within_reach(
        plan, int(work[EXCESS_POINTS if excess else POINTS]), mu, span[2]
    )
    if panels > MOST_EVIDENCE or largest(abs(mu)) * panels > MOST_TILT:
        return False
    table, sums, lower, upper = work[TABLE:], work[SUMS:], work[LOWER:], work[UPPER:]
    tabulate(table, int(work[OPENED]), panels, steps)
    work[OPENED] = max(work[OPENED], panels)
    shift = splat(0.0)
    for entries, places, tilt in (lower, LOWER_PLACES, -mu), (upper, UPPER_PLACES, mu):
        own_shift = maximum(tilt * panels - HEADROOM, 0.0)
        fill_counter(entries, sums, table, plan[places:], points, steps, tilt, own_shift, gradient)
        shift += own_shift
    for weights, run in (
        (rules.WEIGHT, (CHANCE, min(kinds, BY_SHAPE))),
        (rules.BY_SHAPE, (BY_SHAPE, kinds)),
    ):
        if run[1] > run[0]:
            sum_splits(sums, work[WEIGHTED:], upper, lower, plan[rules.XI :], plan[weights:],
                       points, known, steps, run[1] - run[0] > 1)  # fmt: skip
            write_masses(block, sums, run, known, steps, mu, shift, excess)
    return True


@routine
def solve_block(work: np.ndarray, slot: int, mu: Lanes, steps: int, kinds: int) -> bool:
    """Make the block in `slot` hold the masses at `mu` for at least `steps` steps, if it can."""
    known = int(work[SOLVED + slot])
    if known > 0 and work[FIRST_MU + slot] != lane(mu, 0):
        known = 0
    if known >= steps:
        return True
    block, early, passed = work[KEPT + slot * BLOCK_SIZE :], MOST_SAMPLES, MOST_SAMPLES
    if work[LATE]:
        early, passed = early_steps(work[SPECTRUM:], mu)
        # A correction for only a few steps costs more than it saves.
        if work[EXCESS_POINTS] == 0.0 or early > 0.6 * passed:
            early = passed
    solved = _solve_counters(work, block, False, mu, (known, steps, early), kinds)
    if solved and steps > early:
        write_late_masses(block, work[SPECTRUM:], max(known, early), steps, mu, kinds > 1)
        solved = _solve_counters(work, block, True, mu, (max(known, early), steps, passed), kinds)
    work[SOLVED + slot], work[FIRST_MU + slot] = steps * solved, lane(mu, 0)
    return solved

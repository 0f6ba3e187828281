"""The log likelihood of rows of data and its gradient, for any family that has a solver.

A trial is an omission, a contaminant (either response, at a uniform RT), or a decision plus a
uniform non-decision time. The engine chooses the cheapest accurate route for each run of rows.
"""

import math

import numpy as np
from numba import types

from hierddm.families.contract import BATCH, MASSES, MOST_STEPS, PREPARE
from hierddm.likelihood.batches import (
    MOST_PANELS,
    PANEL_COLUMNS,
    Run,
    Table,
    instant_rows,
    windowed_rows,
)
from hierddm.likelihood.lattice import Clock, add_lattice_row, lattice_rows
from hierddm.likelihood.layout import (
    BEYOND,
    CONTAMINANTS,
    COUNT,
    EITHER,
    HIGH,
    LOW,
    NO_WINDOW,
    OMISSIONS,
    OWN,
    SIDE,
    ST,
    Mixture,
    Scratch,
    T,
)
from hierddm.likelihood.quadrature import DEEPEST, add_smooth_interval, smooth_density
from hierddm.numerics.compiling import Integers, Matrix, Vector, allocating, caller, inline, native
from hierddm.numerics.lanes import WIDTH
from hierddm.numerics.packing import part

EVALUATE = types.Tuple((Vector, Matrix, Vector, Matrix))(
    types.int64, types.int64, Integers, Vector, Matrix, types.boolean
)
# A table costs about as much as this many rows by quadrature, and cancels in a narrow window.
TABLE_ROWS, TABLE_WINDOW = 6, 1e-3

_prepare, _masses = caller(PREPARE), caller(MASSES)


@inline
def _density_row(
    scratch: Scratch, cell: Mixture, clock: Clock, upper: bool, rt: float, gradient: np.ndarray,
    count: float,
) -> float:  # fmt: skip
    row, share = scratch.row, cell.contaminants
    for j in range(len(row)):
        row[j] = 0.0
    guess = 0.5 / cell.longest if rt <= cell.longest else 0.0
    scale = 0.0
    if clock[2] < 0:
        scale = smooth_density(scratch, cell, upper, rt, share * guess)
    else:
        add_lattice_row(scratch, cell, clock, upper, rt, rt)
    size = 1.0
    if scale != 0.0 and share * guess > 0.0:
        size, scale = math.exp(scale), 0.0
    f = max(row[-1], 0.0) * size
    p = f + share * (guess - f)
    if p <= 0.0:
        return -math.inf
    if scratch.own > 0:
        weight = count / p
        for j in range(len(gradient)):
            gradient[j] += row[j] * (weight * size * (1.0 - share))
        gradient[CONTAMINANTS] += weight * (guess - f)
        gradient[OMISSIONS] -= count / cell.responding
    return math.log(p * cell.responding) + scale


@inline
def _interval_row(
    scratch: Scratch, cell: Mixture, clock: Clock, interval: np.ndarray, slopes: np.ndarray
) -> float:
    row, share, guess = scratch.row, cell.contaminants, 0.0
    row[:] = 0.0
    omitted = not math.isnan(interval[BEYOND])
    for late in range(1 + omitted):
        low, high = (interval[BEYOND], math.inf) if late else (interval[LOW], interval[HIGH])
        for upper in range(2):
            if low < high and (late or interval[SIDE] == EITHER or interval[SIDE] == upper):
                guess += 0.5 * max(min(high, cell.longest) - max(low, 0.0), 0.0) / cell.longest
                if clock[2] < 0:
                    add_smooth_interval(scratch, cell, upper == 1, low, high)
                else:
                    add_lattice_row(scratch, cell, clock, upper == 1, low, high)
    decided = np.maximum(row[-1], 0.0)
    responded = decided + share * (guess - decided)
    p = cell.responding * responded + (1.0 - cell.responding) * omitted
    if p <= 0.0:
        return -math.inf
    for j in range(len(slopes)):
        slopes[j] = row[j] * cell.responding * (1.0 - share) / p
    slopes[CONTAMINANTS] = cell.responding * (guess - decided) / p
    slopes[OMISSIONS] = (omitted - responded) / p
    return math.log(p)


@inline
def _latest(rt: np.ndarray, starts: np.ndarray, intervals: np.ndarray) -> float:
    """The latest time that a cell's rows ask about."""
    latest = 0.0
    for side in range(2):
        if starts[side + 1] > starts[side]:
            latest = max(latest, rt[starts[side + 1] - 1])
    for i in range(len(intervals)):
        latest = max(latest, intervals[i, HIGH] if math.isnan(intervals[i, BEYOND]) else math.inf)
    return latest


@allocating
def _allocate(
    solve: int, noise: float, work_size: int, columns: int, gradient: bool, lattice: bool, rows: int
) -> tuple[Scratch, Table]:
    own = columns - OWN
    work = np.empty(max(work_size, 64))
    work[:64] = 0.0
    out = np.empty((2 + 2 * own, MOST_STEPS if lattice else BATCH))
    scratch = Scratch(
        solve, noise, own * gradient, work, np.zeros(BATCH + 1), out, np.empty((columns, WIDTH)),
        np.empty((DEEPEST, 2)), np.empty(columns + 1),
    )  # fmt: skip
    table = Table(
        np.empty((MOST_PANELS, 2 + own, BATCH)), np.empty((MOST_PANELS + 1, PANEL_COLUMNS)),
        np.empty((BATCH + 1, WIDTH)), np.empty((2, MOST_PANELS + 1), np.int64),
        np.empty((2, rows)), np.empty((2, rows)), np.empty(rows),
    )  # fmt: skip
    return scratch, table


@native(EVALUATE, allocates=True)
def evaluate(
    prepare: int, solve: int, index: np.ndarray, values: np.ndarray, theta: np.ndarray,
    gradient: bool,
) -> tuple[np.ndarray, ...]:  # fmt: skip
    """Each cell's log likelihood and gradient, each row's log value, and each interval's gradient.

    `index` and `values` are `Rows.packed`; `prepare` and `solve` are the family's addresses.
    """
    work_size, step_column, random_clock = part(index, index, 0)
    options, starts = part(index, index, 1), part(index, index, 2)
    interval_starts = part(index, index, 3)
    longest, noise = part(values, index, 4)
    rt, count = part(values, index, 5), part(values, index, 6)
    intervals = part(values, index, 7).reshape((interval_starts[-1], COUNT + 1))

    cells, columns = theta.shape
    lattice = step_column >= 0
    most = 0
    for run in range(2 * cells):
        most = max(most, starts[run + 1] - starts[run])
    scratch, table = _allocate(solve, noise, work_size, columns, gradient, lattice, most + WIDTH)
    totals, gradients = np.zeros(cells), np.zeros((cells, columns))
    logp, jacobian = np.empty(len(rt) + len(intervals)), np.zeros((len(intervals), columns))
    outputs = totals, gradients, logp, jacobian
    solver = prepare, step_column, random_clock == 1, longest
    _sweep(scratch, table, solver, options, theta, starts, rt, count, interval_starts, intervals,
           outputs)  # fmt: skip
    return outputs


@inline
def _sweep(
    scratch: Scratch, table: Table, solver: tuple[int, int, bool, float], options: np.ndarray,
    theta: np.ndarray, starts: np.ndarray, rt: np.ndarray, count: np.ndarray,
    interval_starts: np.ndarray, intervals: np.ndarray, outputs: tuple[np.ndarray, ...],
) -> None:  # fmt: skip
    prepare, step_column, random_clock, longest = solver
    totals, gradients, logp, jacobian = outputs
    group_stop, horizon = 0, 1.0
    for c in range(len(theta)):
        p, gradient = theta[c], gradients[c]
        cell = Mixture(p[T], p[ST], p[CONTAMINANTS], 1.0 - p[OMISSIONS], longest)
        first_interval, last_interval = interval_starts[c], interval_starts[c + 1]
        clock = (0.0, False, -1, 0)
        if not math.isfinite(_checksum(p)):
            solvable = False
        elif step_column >= 0:
            # Cells that share a solve ask for their longest horizon, so that it is done once.
            if c >= group_stop:
                group_stop, horizon = c, 1.0
                while group_stop < len(theta) and _differ_only_in_v(p, theta[group_stop]):
                    k, q = group_stop, theta[group_stop]
                    asked = intervals[interval_starts[k] : interval_starts[k + 1]]
                    latest = _latest(rt, starts[2 * k :], asked)
                    horizon = max(horizon, (latest - q[T] + 0.5 * q[ST]) / p[step_column] + 0.5)
                    group_stop += 1
            arguments = (p[OWN:], options, scratch.own > 0, horizon, scratch.work, scratch.out)
            clock = (p[step_column], random_clock, step_column, _masses(scratch.density, arguments))
            solvable = clock[3] >= 0
        else:
            solvable = _prepare(prepare, (p[OWN:], options, scratch.own > 0, scratch.work))

        total = 0.0
        for side in range(2):
            first, stop = starts[2 * c + side], starts[2 * c + side + 1]
            run = Run(rt[first:], count[first:], logp[first:], stop - first)
            guessed = run.stop > 0 and rt[stop - 1] <= longest
            scratch.times[BATCH] = 0.5 * cell.contaminants / longest if guessed else 0.0
            batched = solvable and run.stop > 1
            windowed = batched and run.stop >= TABLE_ROWS and cell.st > TABLE_WINDOW
            if windowed and step_column >= 0:
                lattice_rows(scratch, table, cell, clock, side == 1, run, gradient)
            elif batched and step_column < 0 and cell.st < NO_WINDOW:
                instant_rows(scratch, cell, side == 1, run, gradient)
            elif windowed:
                windowed_rows(scratch, table, cell, side == 1, run, gradient)
            else:
                batched = False
            for i in range(first, stop):
                if not solvable:
                    logp[i] = math.nan
                elif not batched or math.isnan(logp[i]):
                    logp[i] = _density_row(
                        scratch, cell, clock, side == 1, rt[i], gradient, count[i]
                    )
                total += count[i] * logp[i]
        scratch.times[BATCH] = 0.0
        for i in range(first_interval, last_interval):
            value = math.nan
            if solvable:
                value = _interval_row(scratch, cell, clock, intervals[i], jacobian[i])
            logp[len(rt) + i] = value
            total += intervals[i, COUNT] * value
            for j in range(len(p)):
                gradient[j] += intervals[i, COUNT] * jacobian[i, j]
        totals[c] = total


@inline
def _differ_only_in_v(p: np.ndarray, q: np.ndarray) -> bool:
    same = True
    for j in range(OWN + 1, len(p)):
        same &= p[j] == q[j]
    return same


@inline
def _checksum(values: np.ndarray) -> float:
    total = 0.0
    for value in values:
        total += value
    return total

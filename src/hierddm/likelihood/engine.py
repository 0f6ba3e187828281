"""The log likelihood of rows of data and its gradient, for any family that has a solver.

A trial is an omission, a contaminant (see `contaminants`), or a decision plus a uniform
non-decision time. The engine chooses the cheapest accurate route for each run of rows.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import types

from hierddm.families.contract import BATCH, MASSES, MOST_STEPS, PREPARE, TAIL_SEEN, ZEROED
from hierddm.likelihood.abreast import FEW_ROWS, solve_abreast
from hierddm.likelihood.batches import (
    MOST_PANELS,
    PANEL_COLUMNS,
    Run,
    Table,
    dot,
    floor_at,
    instant_rows,
    windowed_rows,
)
from hierddm.likelihood.lattice import (
    SLOT_ROWS,
    Clock,
    add_lattice_row,
    lattice_rows,
    shared_horizon,
)
from hierddm.likelihood.layout import (
    BEYOND,
    CONTAMINANTS,
    COUNT,
    EITHER,
    FAST,
    FAST_SHARE,
    HIGH,
    LOW,
    NO_WINDOW,
    OMISSIONS,
    OWN,
    SIDE,
    ST,
    STRAY,
    Asked,
    Mixture,
    Scratch,
    T,
    is_finite,
    mix,
)
from hierddm.likelihood.quadrature import DEEPEST, add_smooth_interval, smooth_density
from hierddm.likelihood.trimming import kept_by_complement
from hierddm.numerics.compiling import Integers, Matrix, Vector, allocating, caller, inline, native
from hierddm.numerics.lanes import WIDTH
from hierddm.numerics.packing import part

EVALUATE = types.Tuple((Vector, Matrix, Vector, Matrix))(
    types.UniTuple(types.int64, 3), Integers, Vector, Matrix, types.boolean
)
# A table costs about as much as this many rows by quadrature, and cancels in a narrow window.
TABLE_ROWS, TABLE_WINDOW = 6, 1e-3

_prepare, _masses = caller(PREPARE), caller(MASSES)


class Solver(NamedTuple):
    prepare: int
    options: np.ndarray
    step_column: int
    """-1 unless the family has a lattice."""
    random_clock: bool
    fewest: int
    """Shorter runs were solved abreast."""


@inline
def _density_row(
    scratch: Scratch, cell: Mixture, clock: Clock, upper: bool, run: Run, i: int,
    gradient: np.ndarray,
) -> float:  # fmt: skip
    row, rt, count = scratch.row, run.rt[i], run.repeats[i]
    for j in range(len(row)):
        row[j] = 0.0
    floor, scale = floor_at(cell, run, i), 0.0
    if clock[2] < 0:
        scale = smooth_density(scratch, cell, upper, rt, floor)
    else:
        add_lattice_row(scratch, cell, clock, upper, rt, rt)
    size = 1.0
    if scale != 0.0 and floor > 0.0:
        size, scale = math.exp(scale), 0.0
    p, by_share, by_fast = mix(cell, max(row[-1], 0.0) * size, run.stray[i], run.fast[i])
    if p <= 0.0:
        return -math.inf
    if scratch.own > 0:
        weight = count / p
        for j in range(len(gradient)):
            gradient[j] += row[j] * (weight * size * (1.0 - cell.contaminants))
        gradient[CONTAMINANTS] += weight * by_share
        gradient[FAST_SHARE] += weight * by_fast
        gradient[OMISSIONS] -= count / cell.responding
    return math.log(p * cell.responding) + scale


@inline
def _decided(scratch: Scratch, cell: Mixture, clock: Clock, interval: np.ndarray) -> None:
    """Put the probability that a decision falls in the interval in `row`."""
    low, high, omitted = interval[LOW], interval[HIGH], not math.isnan(interval[BEYOND])
    seen = clock[2] < 0 and (scratch.noise == 0.0 or scratch.work[TAIL_SEEN] == 1.0)
    if seen and interval[SIDE] == EITHER and low < high and not interval[BEYOND] < math.inf:
        scratch.row[:] = 0.0
        if kept_by_complement(scratch, cell, low, high):
            return
    scratch.row[:] = 0.0
    for late in range(1 + omitted):
        low, high = (interval[BEYOND], math.inf) if late else (interval[LOW], interval[HIGH])
        for upper in range(2):
            if low < high and (late or interval[SIDE] == EITHER or interval[SIDE] == upper):
                if clock[2] < 0:
                    add_smooth_interval(scratch, cell, upper == 1, low, high, 0.0)
                else:
                    add_lattice_row(scratch, cell, clock, upper == 1, low, high)


@inline
def _interval_row(
    scratch: Scratch, cell: Mixture, clock: Clock, interval: np.ndarray, slopes: np.ndarray
) -> float:
    _decided(scratch, cell, clock, interval)
    row, omitted = scratch.row, not math.isnan(interval[BEYOND])
    decided = np.maximum(row[-1], 0.0)
    responded, by_share, by_fast = mix(cell, decided, interval[STRAY], interval[FAST])
    p = cell.responding * responded + (1.0 - cell.responding) * omitted
    if p <= 0.0:
        return -math.inf
    by_decided = cell.responding * (1.0 - cell.contaminants) / p
    for j in range(len(slopes)):
        slopes[j] = row[j] * by_decided
    slopes[CONTAMINANTS] = cell.responding * by_share / p
    slopes[FAST_SHARE] = cell.responding * by_fast / p
    slopes[OMISSIONS] = (omitted - responded) / p
    return math.log(p)


@allocating
def _allocate(
    solve: int, noise: float, work_size: int, columns: int, gradient: bool, lattice: bool, rows: int
) -> tuple[Scratch, Table]:
    own = columns - OWN
    work = np.empty(max(work_size, ZEROED))
    work[:ZEROED] = 0.0
    out = np.empty((2 + 2 * own, MOST_STEPS if lattice else BATCH))
    scratch = Scratch(
        solve, noise, own * gradient, work, np.zeros(BATCH), out, np.empty((columns, WIDTH)),
        np.empty((DEEPEST, 2)), np.empty(columns + 1),
    )  # fmt: skip
    table = Table(
        np.empty((MOST_PANELS, 2 + own, BATCH)), np.empty((MOST_PANELS + 1, PANEL_COLUMNS)),
        np.empty((BATCH + 1) * WIDTH), np.empty((2, MOST_PANELS + 1), np.int64),
        np.empty((2, rows)), np.empty((2, rows)), np.empty(rows),
        np.empty((SLOT_ROWS, lattice * MOST_STEPS + 3 * WIDTH)),
    )  # fmt: skip
    return scratch, table


@native(EVALUATE, allocates=True)
def evaluate(
    kernels: tuple[int, int, int], index: np.ndarray, values: np.ndarray, theta: np.ndarray,
    gradient: bool,
) -> tuple[np.ndarray, ...]:  # fmt: skip
    """Each cell's log likelihood and gradient, each row's log value, and each interval's gradient.

    `index` and `values` are `Rows.packed`; `kernels` are the addresses of `Process.kernels`.
    """
    work_size, step_column, random_clock = part(index, index, 0)
    options, starts = part(index, index, 1), part(index, index, 2)
    interval_starts = part(index, index, 3)
    noise = part(values, index, 4)[0]
    intervals = part(values, index, 7).reshape((interval_starts[-1], COUNT + 1))
    rt, repeats = part(values, index, 5), part(values, index, 6)
    stray, fast = part(values, index, 9), part(values, index, 10)
    asked = Asked(starts, rt, repeats, stray, fast, interval_starts, intervals)

    cells, columns = theta.shape
    most = 0
    for run in range(np.uint64(2 * cells)):
        most = max(most, starts[run + np.uint64(1)] - starts[run])
    scratch, table = _allocate(
        kernels[1], noise, work_size, columns, gradient, step_column >= 0, most + WIDTH
    )
    totals, gradients = np.empty(cells), np.zeros((cells, columns))
    logp = np.full(len(asked.rt) + len(intervals), math.nan)
    outputs = totals, gradients, logp, np.zeros((len(intervals), columns))
    listed = part(index, index, 8)
    solve_abreast(kernels[2], listed, theta, asked, logp, gradients, scratch.own)
    fewest = FEW_ROWS if len(listed) else 0
    solver = Solver(kernels[0], options, step_column, random_clock == 1, fewest)
    _sweep(scratch, table, solver, theta, asked, outputs)
    return outputs


@inline
def _run_total(
    scratch: Scratch, table: Table, cell: Mixture, clock: Clock, upper: bool, run: Run,
    batched: bool, gradient: np.ndarray,
) -> float:  # fmt: skip
    """One response's RTs: all at once where that pays, and then one by one those still NaN."""
    windowed = batched and run.stop >= TABLE_ROWS and cell.st > TABLE_WINDOW
    if windowed and clock[2] >= 0:
        lattice_rows(scratch, table, cell, clock, upper, run, gradient)
    elif windowed:
        windowed_rows(scratch, table, cell, upper, run, gradient)
    elif batched and run.stop > 1 and clock[2] < 0 and cell.st < NO_WINDOW:
        instant_rows(scratch, cell, upper, run, gradient)
    total = dot(run.repeats, run.logp, run.stop)
    if math.isnan(total):
        for i in range(run.stop):
            if math.isnan(run.logp[i]):
                run.logp[i] = _density_row(scratch, cell, clock, upper, run, i, gradient)
        total = dot(run.repeats, run.logp, run.stop)
    return total


@inline
def _settled(asked: Asked, logp: np.ndarray, c: int) -> float:
    """A cell's total if all its rows are solved already, and otherwise NaN."""
    first, stop = asked.starts[np.uint64(2 * c)], asked.starts[np.uint64(2 * c + 2)]
    intervals = asked.interval_starts[np.uint64(c + 1)] - asked.interval_starts[np.uint64(c)]
    if intervals > 0 or not 0 < stop - first < 2 * FEW_ROWS:
        return math.nan
    total = 0.0
    for i in range(np.uint64(first), np.uint64(stop)):
        total += asked.repeats[i] * logp[i]
    return total


@inline
def _sweep(
    scratch: Scratch, table: Table, solver: Solver, theta: np.ndarray, asked: Asked,
    outputs: tuple[np.ndarray, ...],
) -> None:  # fmt: skip
    totals, gradients, logp, jacobian = outputs
    group_stop, horizon, wanted = 0, 1.0, scratch.own > 0
    for c in range(len(theta)):
        totals[c] = _settled(asked, logp, c)
        if not math.isnan(totals[c]) or not is_finite(theta[c]):
            continue
        p, gradient, clock = theta[c], gradients[c], (0.0, False, -1, 0)
        if solver.step_column >= 0:
            if c >= group_stop:
                group_stop, horizon = shared_horizon(theta, c, asked, solver.step_column)
            arguments = (p[OWN:], solver.options, wanted, horizon, scratch.work, scratch.out)
            steps = _masses(scratch.density, arguments)
            clock = (p[solver.step_column], solver.random_clock, solver.step_column, steps)
            if steps < 0:
                continue
        elif not _prepare(solver.prepare, (p[OWN:], solver.options, wanted, scratch.work)):
            continue

        total, cell = 0.0, Mixture(p[T], p[ST], p[CONTAMINANTS], p[FAST_SHARE], 1.0 - p[OMISSIONS])
        for side in range(2):
            first, stop = asked.starts[2 * c + side], asked.starts[2 * c + side + 1]
            run = Run(
                asked.rt[first:], asked.repeats[first:], asked.stray[first:], asked.fast[first:],
                logp[first:], stop - first,
            )  # fmt: skip
            batched = run.stop >= solver.fewest
            total += _run_total(scratch, table, cell, clock, side == 1, run, batched, gradient)
        for i in range(asked.interval_starts[c], asked.interval_starts[c + 1]):
            value = _interval_row(scratch, cell, clock, asked.intervals[i], jacobian[i])
            logp[len(asked.rt) + i] = value
            total += asked.intervals[i, COUNT] * value
            for j in range(len(p)):
                gradient[j] += asked.intervals[i, COUNT] * jacobian[i, j]
        totals[c] = total

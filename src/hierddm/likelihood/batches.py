"""Many RTs of one cell and response at once, for a smooth family.

With a non-decision window, the density is tabulated on octaves [2^k, 2^(k+1)] s, or parts of them,
and integrated, so that an RT costs two CDF look-ups. The nodes do not follow the parameters, which
keeps the result smooth. The gradient runs backward through the look-ups to the nodes. An RT whose
error bound is too large stays NaN, and the engine hands it to the quadrature.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from hierddm.families.contract import BATCH
from hierddm.likelihood.layout import (
    CONTAMINANTS,
    FAST_SHARE,
    OMISSIONS,
    OWN,
    ST,
    Mixture,
    Scratch,
    T,
    contaminated,
    evaluate_density,
    mix,
)
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.elementary import log
from hierddm.numerics.gauss import NODES
from hierddm.numerics.lanes import WIDTH, Lanes, any_lane, load, pack, splat, store, total, where

MOST_PANELS, ROWS_TO_SPLIT = 24, 4
TOLERANCE = 4e-7
ABSCISSAE = NODES[BATCH, :BATCH].copy()
# A panel's row: its CDF as a polynomial in u = -1..1 (powers 0 to BATCH), then these.
MASS, TOP_TERMS = BATCH + 1, BATCH + 2
ERROR, START, HALF = range(BATCH + 4, BATCH + 7)
PANEL_COLUMNS = BATCH + 8


def _node_to_panel() -> np.ndarray:
    series = np.linalg.inv(legendre.legvander(ABSCISSAE, BATCH - 1))
    integrals = legendre.legint(series, lbnd=-1).T
    powers = np.array([legendre.leg2poly(column) for column in integrals])
    return np.column_stack([powers, 2.0 * series[0], series[-2], series[-1]])


NODE_TO_PANEL = np.ascontiguousarray(_node_to_panel())
PANEL_TO_NODE = NODE_TO_PANEL.T.copy()


class Table(NamedTuple):
    """Scratch. Panels are in descending order of time; an edge is an end of the window."""

    nodes: np.ndarray
    panels: np.ndarray
    moments: np.ndarray
    runs: np.ndarray
    """For each edge, the first row that falls in each panel."""
    cdf: np.ndarray
    error: np.ndarray
    weight: np.ndarray
    slots: np.ndarray
    """For a lattice, in place of panels."""


class Run(NamedTuple):
    """`stop` rows, ascending in RT, and where their log densities go. The arrays run past them."""

    rt: np.ndarray
    repeats: np.ndarray
    stray: np.ndarray
    fast: np.ndarray
    logp: np.ndarray
    stop: int


@inline
def _before(i: int, stop: int) -> Lanes:
    return pack(0.0, 1.0, 2.0, 3.0) < stop - i


@inline
def dot(x: np.ndarray, y: np.ndarray, stop: int) -> float:
    """Of the first `stop` entries. The arrays run past them."""
    sums = splat(0.0)
    for i in range(0, stop, WIDTH):
        sums += where(_before(i, stop), load(x, i) * load(y, i), 0.0)
    return total(sums)


@inline
def floor_at(cell: Mixture, run: Run, i: int) -> float:
    """The least that the density of row i, or of any before it, can be."""
    return contaminated(cell, run.stray[i], run.fast[i])


@inline
def mix_rows(
    cell: Mixture, run: Run, i: int, f: Lanes, error: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Store the log densities of those of four rows that are accurate. Return the log likelihood's
    slopes in f, `contaminants` and `fast_share`, and the number of trials accepted."""
    p, by_share, by_fast = mix(cell, f, load(run.stray, i), load(run.fast, i))
    # Lanes past the end hold whatever was in memory, so nothing in them may decide.
    accepted = where(_before(i, run.stop), TOLERANCE * p - error, 0.0) > 0.0
    store(run.logp, i, where(accepted, log(p * cell.responding), load(run.logp, i)))
    count = where(accepted, load(run.repeats, i), 0.0)
    slope = where(accepted, count / p, 0.0)
    by_share = where(accepted, slope * by_share, 0.0)
    return slope * (1.0 - cell.contaminants), by_share, slope * by_fast, count


@inline
def _add_shares(
    cell: Mixture, gradient: np.ndarray, by_share: Lanes, by_fast: Lanes, trials: Lanes
) -> None:
    gradient[CONTAMINANTS] += total(by_share)
    gradient[FAST_SHARE] += total(by_fast)
    gradient[OMISSIONS] -= total(trials) / cell.responding


@inline
def _fill_panel(
    scratch: Scratch, table: Table, k: int, upper: bool, start: float, stop: float, floor: float
) -> None:
    panels, nodes, half = table.panels, table.nodes[k], 0.5 * (stop - start)
    for i in range(0, BATCH, WIDTH):
        store(scratch.times, i, start + half * (1.0 + load(ABSCISSAE, i)))
    if evaluate_density(scratch, upper, BATCH, floor, nodes) != 0.0:
        nodes[:] = 0.0
    a = b = c = d = splat(0.0)
    for j in range(BATCH):
        f = nodes[0, j] * half
        a += load(NODE_TO_PANEL, (j, 0)) * f
        b += load(NODE_TO_PANEL, (j, 4)) * f
        c += load(NODE_TO_PANEL, (j, 8)) * f
        d += load(NODE_TO_PANEL, (j, 12)) * f
    for i, x in enumerate((a, b, c, d)):
        store(panels, (k, WIDTH * i), x)
    panels[k, ERROR] = (0.25 * abs(panels[k, TOP_TERMS]) + abs(panels[k, TOP_TERMS + 1])) / 25.0
    panels[k, START], panels[k, HALF] = start, half


@inline
def _mass_below(scratch: Scratch, nodes: np.ndarray, mass_above: float, high: float) -> float:
    """Below a rising edge, the mass left is at most that of a power law."""
    time, f, slope = scratch.times[0], nodes[0, 0], nodes[1, 0]
    if f <= scratch.noise and (mass_above > 1e3 * scratch.noise * high or time < 0.02):
        return 0.0
    return f * f * time / (f + time * slope) if slope > 0.0 else math.inf


@inline
def _mass_before(table: Table, k: int, time: float) -> float:
    """At least this much of panel k lies before `time`, if the density has a single peak."""
    panel, f = table.panels[k], table.nodes[k, 0]
    span = time - panel[START]
    if span >= 2.0 * panel[HALF]:
        return panel[MASS]
    return max(span, 0.0) * min(f[0], f[BATCH - 1])


@inline
def _tabulate(
    scratch: Scratch, table: Table, cell: Mixture, upper: bool, run: Run,
    shifts: tuple[float, float],
) -> int:  # fmt: skip
    """Fill panels from the last row's window down to the first's, or until what is left is
    negligible beside the mass in that one, contaminants included. Return how many."""
    first, last = run.rt[0], run.rt[run.stop - 1]
    high, floor = max(last + shifts[0], 1e-3), floor_at(cell, run, run.stop - 1)
    share, exponent = math.frexp(high)
    start = octave = math.ldexp(0.5, exponent)
    # Late times cost some families the most, so the table ends at the next eighth of an octave.
    stop = octave * (math.floor(16.0 * share) + 1) / 8.0
    count, mass, least, missing = 0, 0.0, cell.st * floor_at(cell, run, 0), math.inf
    while count < MOST_PANELS:
        _fill_panel(scratch, table, count, upper, start, stop, floor)
        own, error = table.panels[count, MASS], table.panels[count, ERROR]
        # Two halves cost less than the quadrature that the panel's rows would otherwise need.
        rough = error > 0.1 * TOLERANCE * cell.st * (floor + own / (stop - start))
        if rough and own * run.stop > ROWS_TO_SPLIT and stop - start > 0.3 * octave:
            start = 0.5 * (start + stop)
            continue
        mass += own
        least += _mass_before(table, count, first + shifts[0])
        missing = _mass_below(scratch, table.nodes[count], mass, high)
        count += 1
        if start <= first + shifts[1] or missing < 1e-11 + 0.1 * TOLERANCE * least:
            break
        octave *= 0.5 if start == octave else 1.0
        start, stop = octave, start
    table.panels[count, ERROR] = missing
    return count


@inline
def _look_up(table: Table, count: int, run: Run, edge: int, shift: float) -> None:
    """The CDF, counted from the lowest panel, and its error bound at each rt + shift."""
    rt, panels = run.rt, table.panels
    i, base = 0, 0.0
    while i < run.stop and rt[i] + shift < panels[count - 1, START]:
        table.cdf[edge, i], table.error[edge, i] = 0.0, panels[count, ERROR]
        i += 1
    for k in range(count - 1, -1, -1):
        c, first = panels[k], i
        table.runs[edge, k + 1] = first
        stretch, limit, error = 1.0 / c[HALF], c[START] + 2.0 * c[HALF], c[ERROR]
        error += 1e-15 * base
        offset = shift - (c[START] + c[HALF])
        while i < run.stop and rt[i] + shift < limit:
            u = (load(rt, i) + offset) * stretch
            square, even, odd = u * u, splat(c[BATCH]), splat(0.0)
            for j in range(BATCH - 2, -1, -2):
                even, odd = even * square + c[j], odd * square + c[j + 1]
            store(table.cdf, (edge, i), base + (even + odd * u))
            store(table.error, (edge, i), error)
            i += WIDTH
        i = min(i, run.stop)
        while i > first and rt[i - 1] + shift >= limit:
            i -= 1
        base += c[MASS]
    table.runs[edge, 0] = run.stop


@inline
def _pull_back(table: Table, k: int, run: Run, edge: int, shift: float) -> float:
    """Add an edge's weighted powers of u to `moments`. Return the weighted density in panel k of
    all that they then hold."""
    first, stop = table.runs[edge, k + 1], table.runs[edge, k]
    c, moments = table.panels[k], table.moments
    stretch, offset = 1.0 / c[HALF], shift - (c[START] + c[HALF])
    for i in range(first, stop, WIDTH):
        inside = _before(i, stop)
        u = where(inside, (load(run.rt, i) + offset) * stretch, 0.0)
        even = where(inside, (1.0 - 2.0 * edge) * load(table.weight, i), 0.0)
        odd, square = even * u, u * u
        for j in range(0, BATCH, 2):
            store(moments, j * WIDTH, load(moments, j * WIDTH) + even)
            store(moments, (j + 1) * WIDTH, load(moments, (j + 1) * WIDTH) + odd)
            even, odd = even * square, odd * square
        store(moments, BATCH * WIDTH, load(moments, BATCH * WIDTH) + even)
    slope = splat(0.0)
    for j in range(BATCH):
        slope += load(moments, j * WIDTH) * ((j + 1) * c[j + 1])
    return total(slope) * stretch


@inline
def _to_nodes(column: int, slope: float, sums: tuple[Lanes, ...]) -> tuple[Lanes, Lanes, Lanes]:
    """Add a slope in one of a panel's columns to the slopes in its nodes."""
    return (
        sums[0] + load(PANEL_TO_NODE, (column, 0)) * slope,
        sums[1] + load(PANEL_TO_NODE, (column, 4)) * slope,
        sums[2] + load(PANEL_TO_NODE, (column, 8)) * slope,
    )


@inline
def mix_window(table: Table, cell: Mixture, run: Run, gradient: np.ndarray) -> None:
    """From the CDF at both edges to log densities, and to each row's weight in the gradient."""
    height = 1.0 / cell.st
    by_share = by_fast = by_height = trials = splat(0.0)
    for i in range(0, run.stop, WIDTH):
        f = (load(table.cdf, (0, i)) - load(table.cdf, (1, i))) * height
        error = (load(table.error, (0, i)) + load(table.error, (1, i))) * height + 1e-190
        by_f, share, fast, accepted = mix_rows(cell, run, i, f, error)
        store(table.weight, i, by_f * height)
        by_height += where(by_f > 0.0, by_f * f, 0.0)
        by_share, by_fast, trials = by_share + share, by_fast + fast, trials + accepted
    _add_shares(cell, gradient, by_share, by_fast, trials)
    gradient[ST] -= total(by_height) * height


@routine
def windowed_rows(
    scratch: Scratch, table: Table, cell: Mixture, upper: bool, run: Run, gradient: np.ndarray
) -> None:
    shifts = (0.5 * cell.st - cell.t, -0.5 * cell.st - cell.t)
    count = _tabulate(scratch, table, cell, upper, run, shifts)
    for edge in range(2):
        _look_up(table, count, run, edge, shifts[edge])

    mix_window(table, cell, run, gradient)
    if scratch.own == 0:
        return

    later = 0.0
    for k in range(count):
        # Every look-up in a later panel includes this one's whole mass.
        a, b, c = _to_nodes(MASS, later, (splat(0.0), splat(0.0), splat(0.0)))
        if table.runs[0, k] > table.runs[0, k + 1] or table.runs[1, k] > table.runs[1, k + 1]:
            for j in range(BATCH + 1):
                store(table.moments, j * WIDTH, 0.0)
            top = _pull_back(table, k, run, 0, shifts[0])
            both = _pull_back(table, k, run, 1, shifts[1])
            gradient[T] -= both
            gradient[ST] += top - 0.5 * both
            for j in range(BATCH + 1):
                a, b, c = _to_nodes(j, total(load(table.moments, j * WIDTH)), (a, b, c))
            later += total(load(table.moments, 0))
        nodes, half = table.nodes[k], table.panels[k, HALF]
        for j in range(2, 2 + scratch.own):
            terms = a * load(nodes, (j, 0)) + b * load(nodes, (j, 4)) + c * load(nodes, (j, 8))
            gradient[OWN + j - 2] += total(terms) * half


@routine
def instant_rows(
    scratch: Scratch, cell: Mixture, upper: bool, run: Run, gradient: np.ndarray
) -> None:
    """Rows without a non-decision window: the family's density at each."""
    out, sums = scratch.out, scratch.sums
    for j in range(1 + scratch.own):
        store(sums, (j, 0), 0.0)
    by_share = by_fast = trials = splat(0.0)
    first = 0
    while first < run.stop and run.rt[first] - cell.t < 1e-9:
        first += 1
    for start in range(first, run.stop, BATCH):
        count = min(BATCH, (run.stop - start + WIDTH - 1) // WIDTH * WIDTH)
        last = min(start + count, run.stop) - 1
        for i in range(0, count, WIDTH):
            rt = where(_before(start + i, run.stop), load(run.rt, start + i), run.rt[last])
            store(scratch.times, i, rt - cell.t)
        scale = evaluate_density(scratch, upper, count, floor_at(cell, run, last), out)
        error = splat(1e-190 if scale == 0.0 else math.inf)
        for i in range(0, count, WIDTH):
            by_f, share, fast, accepted = mix_rows(cell, run, start + i, load(out, (0, i)), error)
            by_share, by_fast, trials = by_share + share, by_fast + fast, trials + accepted
            if scratch.own > 0 and any_lane(by_f > 0.0):
                for j in range(1 + scratch.own):
                    store(sums, (j, 0), load(sums, (j, 0)) + by_f * load(out, (1 + j, i)))
    _add_shares(cell, gradient, by_share, by_fast, trials)
    gradient[T] -= total(load(sums, (0, 0)))
    for j in range(scratch.own):
        gradient[OWN + j] += total(load(sums, (1 + j, 0)))

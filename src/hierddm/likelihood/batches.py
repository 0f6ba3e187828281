"""Many RTs of one cell and response at once, for a smooth family.

With a non-decision window, the density is tabulated on octaves [2^k, 2^(k+1)] s and integrated, so
that an RT costs two CDF look-ups. The nodes never move, which keeps the result smooth in the
parameters. The gradient runs backward through the look-ups to the nodes. An RT whose error bound is
too large gets NaN, and the engine hands it to the quadrature.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from hierddm.families.contract import BATCH
from hierddm.likelihood.layout import (
    CONTAMINANTS,
    OMISSIONS,
    OWN,
    ST,
    Mixture,
    Scratch,
    T,
    evaluate_density,
)
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.elementary import log
from hierddm.numerics.gauss import NODES
from hierddm.numerics.lanes import WIDTH, Lanes, any_lane, load, pack, splat, store, total, where

MOST_PANELS = 20
TOLERANCE = 4e-7
ABSCISSAE = NODES[BATCH, :BATCH].copy()
# A panel's row: its CDF as a polynomial in u = -1..1 (powers 0 to BATCH), then these.
MASS, TOP_TERMS, ERROR, START = BATCH + 1, BATCH + 2, BATCH + 4, BATCH + 5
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


class Run(NamedTuple):
    """`stop` rows, ascending in RT, and where their log densities go. The arrays run past them."""

    rt: np.ndarray
    repeats: np.ndarray
    logp: np.ndarray
    stop: int


@inline
def _before(i: int, stop: int) -> Lanes:
    return pack(0.0, 1.0, 2.0, 3.0) < stop - i


@inline
def _mix_in_guesses(
    cell: Mixture, run: Run, i: int, f: Lanes, error: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Store the log densities of four rows, or NaN. Return the log likelihood's slopes in f and in
    the contaminant share, and the number of trials accepted."""
    guess = where(load(run.rt, i) <= cell.longest, 0.5 / cell.longest, 0.0)
    p = f + cell.contaminants * (guess - f)
    # Lanes past the end hold whatever was in memory, so nothing in them may decide.
    accepted = where(_before(i, run.stop), TOLERANCE * p - error, 0.0) > 0.0
    store(run.logp, i, where(accepted, log(p * cell.responding), math.nan))
    count = where(accepted, load(run.repeats, i), 0.0)
    slope = where(accepted, count / p, 0.0)
    return slope * (1.0 - cell.contaminants), where(accepted, slope * (guess - f), 0.0), count


@inline
def _tabulate(scratch: Scratch, table: Table, upper: bool, low: float, high: float) -> int:
    """Fill panels from `high` down to `low`, or to where the density has died. Return how many."""
    panels = table.panels
    half = math.ldexp(0.25, math.frexp(high)[1])
    count, mass, missing = 0, 0.0, math.inf
    while count < MOST_PANELS:
        for i in range(0, BATCH, WIDTH):
            store(scratch.times, i, half * (3.0 + load(ABSCISSAE, i)))
        nodes = table.nodes[count]
        if evaluate_density(scratch, upper, BATCH, nodes) != 0.0:
            nodes[:] = 0.0
        a = b = c = d = splat(0.0)
        for j in range(BATCH):
            f = nodes[0, j] * half
            a += load(NODE_TO_PANEL, (j, 0)) * f
            b += load(NODE_TO_PANEL, (j, 4)) * f
            c += load(NODE_TO_PANEL, (j, 8)) * f
            d += load(NODE_TO_PANEL, (j, 12)) * f
        for i, x in enumerate((a, b, c, d)):
            store(panels, (count, WIDTH * i), x)
        top_terms = 0.25 * abs(panels[count, TOP_TERMS]) + abs(panels[count, TOP_TERMS + 1])
        panels[count, ERROR], panels[count, START] = top_terms / 25.0, 2.0 * half
        mass += panels[count, MASS]
        count += 1
        # Below a rising edge, the mass left is at most that of a power law.
        time, f, slope = scratch.times[0], nodes[0, 0], nodes[1, 0]
        if f <= scratch.noise and (mass > 1e3 * scratch.noise * high or time < 0.02):
            missing = 0.0
        else:
            missing = f * f * time / (f + time * slope) if slope > 0.0 else math.inf
        if 2.0 * half <= low or missing < 1e-11:
            break
        half *= 0.5
    panels[count, ERROR] = missing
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
        stretch, limit, error = 2.0 / c[START], 2.0 * c[START], c[ERROR] + 1e-15 * base
        while i < run.stop and rt[i] + shift < limit:
            u = (load(rt, i) + shift) * stretch - 3.0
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
    """Add an edge's weighted powers of u to `moments`. Return its weighted density in panel k."""
    first, stop = table.runs[edge, k + 1], table.runs[edge, k]
    c, moments = table.panels[k], table.moments
    stretch, sign, slope = 2.0 / c[START], 1.0 - 2.0 * edge, splat(0.0)
    for i in range(first, stop, WIDTH):
        inside = _before(i, stop)
        u = where(inside, (load(run.rt, i) + shift) * stretch - 3.0, 0.0)
        power = where(inside, sign * load(table.weight, i), 0.0)
        for j in range(BATCH):
            store(moments, (j, 0), load(moments, (j, 0)) + power)
            slope += power * ((j + 1) * c[j + 1])
            power *= u
        store(moments, (BATCH, 0), load(moments, (BATCH, 0)) + power)
    return total(slope) * stretch


@inline
def mix_window(table: Table, cell: Mixture, run: Run, gradient: np.ndarray) -> None:
    """From the CDF at both edges to log densities, and to each row's weight in the gradient."""
    height = 1.0 / cell.st
    by_share = by_height = trials = splat(0.0)
    for i in range(0, run.stop, WIDTH):
        f = (load(table.cdf, (0, i)) - load(table.cdf, (1, i))) * height
        error = (load(table.error, (0, i)) + load(table.error, (1, i))) * height + 1e-190
        by_f, share, accepted = _mix_in_guesses(cell, run, i, f, error)
        store(table.weight, i, by_f * height)
        by_height += where(by_f > 0.0, by_f * f, 0.0)
        by_share += share
        trials += accepted
    gradient[CONTAMINANTS] += total(by_share)
    gradient[OMISSIONS] -= total(trials) / cell.responding
    gradient[ST] -= total(by_height) * height


@routine
def windowed_rows(
    scratch: Scratch, table: Table, cell: Mixture, upper: bool, run: Run, gradient: np.ndarray
) -> None:
    shifts = (0.5 * cell.st - cell.t, -0.5 * cell.st - cell.t)
    high = max(run.rt[run.stop - 1] + shifts[0], 1e-3)
    count = _tabulate(scratch, table, upper, run.rt[0] + shifts[1], high)
    for edge in range(2):
        _look_up(table, count, run, edge, shifts[edge])

    mix_window(table, cell, run, gradient)
    if scratch.own == 0:
        return

    later = 0.0
    for k in range(count):
        for j in range(BATCH + 1):
            store(table.moments, (j, 0), 0.0)
        top, bottom = (
            _pull_back(table, k, run, 0, shifts[0]),
            _pull_back(table, k, run, 1, shifts[1]),
        )
        gradient[T] -= top + bottom
        gradient[ST] += 0.5 * (top - bottom)
        a = b = c = splat(0.0)
        for j in range(BATCH + 2):
            # Every look-up in a later panel includes this one's whole mass.
            moment = later if j == MASS else total(load(table.moments, (j, 0)))
            a += load(PANEL_TO_NODE, (j, 0)) * moment
            b += load(PANEL_TO_NODE, (j, 4)) * moment
            c += load(PANEL_TO_NODE, (j, 8)) * moment
        later += total(load(table.moments, (0, 0)))
        nodes, half = table.nodes[k], 0.5 * table.panels[k, START]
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
    by_share = trials = splat(0.0)
    first = 0
    while first < run.stop and run.rt[first] - cell.t < 1e-9:
        run.logp[first] = math.nan
        first += 1
    for start in range(first, run.stop, BATCH):
        count = min(BATCH, (run.stop - start + WIDTH - 1) // WIDTH * WIDTH)
        last = run.rt[min(start + count, run.stop) - 1]
        for i in range(0, count, WIDTH):
            rt = where(_before(start + i, run.stop), load(run.rt, start + i), last)
            store(scratch.times, i, rt - cell.t)
        error = splat(1e-190 if evaluate_density(scratch, upper, count, out) == 0.0 else math.inf)
        for i in range(0, count, WIDTH):
            by_f, share, accepted = _mix_in_guesses(cell, run, start + i, load(out, (0, i)), error)
            by_share += share
            trials += accepted
            if scratch.own > 0 and any_lane(by_f > 0.0):
                for j in range(1 + scratch.own):
                    store(sums, (j, 0), load(sums, (j, 0)) + by_f * load(out, (1 + j, i)))
    gradient[CONTAMINANTS] += total(by_share)
    gradient[OMISSIONS] -= total(trials) / cell.responding
    gradient[T] -= total(load(sums, (0, 0)))
    for j in range(scratch.own):
        gradient[OWN + j] += total(load(sums, (1 + j, 0)))

"""One counter alone: the chance that i samples all go to it and leave it below its criterion.

At a mean sample mu this is the integral of phi_i(x) exp(mu x) up to the criterion, times
exp(-i mu^2 / 2). That last factor is the same for both counters and is left to the caller. The
four lanes are four values of mu.
"""

import numpy as np
from numpy.polynomial import polynomial

from hierddm.families.accumulator.convolutions import OFFSETS, ORDER, PANEL_SIZE
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.elementary import exp
from hierddm.numerics.gauss import NODES, WEIGHTS
from hierddm.numerics.lanes import WIDTH, Lanes, load, splat, store

# An entry holds the chance and its slope in the criterion. Those of one i lie together.
ENTRY = 2 * WIDTH
# A place holds a criterion's panel, and the weights of its nodes for the chance and the slope.
# EDGE marks the point at which a criterion passes zero, where the chance of no samples jumps to 1.
INTEGRAL, VALUE, PANEL, EDGE, PLACE_SIZE = 0, ORDER, 2 * ORDER, 2 * ORDER + 1, 2 * ORDER + WIDTH
WHOLE_PANEL = 0.5 * WEIGHTS[ORDER, :ORDER]


def _weight_polynomials() -> np.ndarray:
    """Row p: the coefficients of u^p in a place's weights, where u runs over [-1, 1]."""
    basis = np.linalg.inv(polynomial.polyvander(NODES[ORDER, :ORDER], ORDER - 1))
    return np.hstack(
        [0.5 * polynomial.polyint(basis, lbnd=-1), np.vstack([basis, np.zeros(ORDER)])]
    )


WEIGHT_POLYNOMIALS = _weight_polynomials()

type Eight = tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]


@inline
def locate(places: np.ndarray, point: int, criterion: float) -> None:
    panel = int(criterion)
    u = 2.0 * (criterion - panel) - 1.0
    for r in range(0, 2 * ORDER, WIDTH):
        weight = splat(0.0)
        for power in range(ORDER, -1, -1):
            weight = weight * u + load(WEIGHT_POLYNOMIALS, (power, r))
        store(places, point * PLACE_SIZE + r, weight)
    places[point * PLACE_SIZE + PANEL], places[point * PLACE_SIZE + EDGE] = panel, 0.0


@inline
def mark_edge(places: np.ndarray) -> None:
    """Make the first point stand for the jump at a criterion of zero: a slope and no chance."""
    for r in range(0, PLACE_SIZE, WIDTH):
        store(places, r, 0.0)
    places[EDGE] = 1.0


@inline
def _scaled(tilts: Eight, size: Lanes, w: np.ndarray) -> Eight:
    return (
        tilts[0] * size * w[0], tilts[1] * size * w[1], tilts[2] * size * w[2],
        tilts[3] * size * w[3], tilts[4] * size * w[4], tilts[5] * size * w[5],
        tilts[6] * size * w[6], tilts[7] * size * w[7],
    )  # fmt: skip


@inline
def _dot(w: Eight, table: np.ndarray, panel: int, i: int) -> Lanes:
    at = panel * PANEL_SIZE + i * ORDER
    even, odd = w[0] * table[np.uint64(at)], w[1] * table[np.uint64(at + 1)]
    for r in range(2, ORDER, 2):
        even += w[r] * table[np.uint64(at + r)]
        odd += w[r + 1] * table[np.uint64(at + r + 1)]
    return even + odd


@routine
def fill_counter(
    entries: np.ndarray, below: np.ndarray, table: np.ndarray, places: np.ndarray, points: int,
    samples: int, mu: Lanes, shift: Lanes, gradient: bool,
) -> None:  # fmt: skip
    """Entries for 0 to `samples` samples at each of the criteria in `places`, times exp(-shift).

    `below` is scratch for the integrals over whole panels.
    """
    x = OFFSETS
    tilts = (
        exp(mu * x[0]), exp(mu * x[1]), exp(mu * x[2]), exp(mu * x[3]),
        exp(mu * x[4]), exp(mu * x[5]), exp(mu * x[6]), exp(mu * x[7]),
    )  # fmt: skip
    for i in range(samples + 1):
        store(below, i * WIDTH, 0.0)
    panel, stride = 0, points * ENTRY
    empty = size = exp(-shift)
    for point in range(points):
        place = places[point * PLACE_SIZE :]
        while panel < place[PANEL]:
            w = _scaled(tilts, size, WHOLE_PANEL)
            for i in range(1, samples + 1):
                store(below, i * WIDTH, load(below, i * WIDTH) + _dot(w, table, panel, i))
            panel += 1
            size = exp(mu * panel - shift)
        at = point * ENTRY
        store(entries, at, empty * (1.0 - place[EDGE]))
        store(entries, at + WIDTH, empty * place[EDGE])
        w = _scaled(tilts, size, place[INTEGRAL:])
        for i in range(1, samples + 1):
            store(entries, at + i * stride, load(below, i * WIDTH) + _dot(w, table, panel, i))
        if gradient:
            w = _scaled(tilts, size, place[VALUE:])
            for i in range(1, samples + 1):
                store(entries, at + i * stride + WIDTH, _dot(w, table, panel, i))

"""From coefficients to each cell's parameters, and back for the gradient.

Each parameter has its own distinct rows of the design, so a shared one is transformed once. Some
pairs of parameters limit each other: st < 2t, sz < 2 min(z, 1 - z) and, where criteria are counts,
1 / a < min(z, 1 - z). A value is exactly what its formula says until it is within 5% of such a
limit, and only there is it bent to stay legal.
"""

import math

import numpy as np
from numba import types

from hierddm.likelihood.layout import OWN, ST, T
from hierddm.numerics.compiling import Integers, Matrix, Vector, inline, native
from hierddm.numerics.packing import part

LINK_CODES = {"identity": 0, "log": 1, "logit": 2}
V, A, Z = OWN, OWN + 1, OWN + 2
BEND_NEITHER, BEND_CENTRE, BEND_WIDTH = range(3)
MARGIN = 0.05
BENT_BY_RULE = {"t": 0, "st": 0, "z": 1, "sz": 1, "sz_absolute": 1, "a": 2}
# The slots of a packed mapping. RULES holds the seven numbers that `_rules` reads.
RULES, ROW_STARTS, COLUMNS, LINKS, CELL_ROWS, WEIGHTS, OFFSETS, SIGNS = range(8)

type Rules = tuple[int, int, bool, int, bool, bool, int]
type Bend = tuple[float, float, float, float, float, float]
"""A centre and its slopes in the old centre and width, then the same for the width."""


@inline
def _rules(index: np.ndarray) -> Rules:
    """How t and st bend, how z and sz bend, whether a bends, sz's column, whether sz is absolute,
    whether dc shifts a share, and the number of coefficients."""
    r = index[index[2 * RULES] :]
    return r[0], r[1], r[2] > 0, r[3], r[4] > 0, r[5] > 0, r[6]


@inline
def _cap(value: float, limit: float) -> tuple[float, float, float]:
    """The value, kept below the limit with a continuous slope, and its slopes in both."""
    margin, gap = MARGIN * limit, limit - value
    if gap >= margin:
        return value, 1.0, 0.0
    r = margin / (2.0 * margin - gap)
    return limit - margin * r, r * r, 1.0 - r * r - 2.0 * MARGIN * r * (1.0 - r)


@inline
def _window(t: float, st: float, rule: int) -> Bend:
    capped, by_st, by_limit = _cap(st, 2.0 * t)
    if rule == BEND_NEITHER or capped == st:
        return t, 1.0, 0.0, st, 0.0, 1.0
    if rule == BEND_WIDTH:
        return t, 1.0, 0.0, capped, 2.0 * by_limit, by_st
    bent = t * st / capped
    return bent, (st - 2.0 * bent * by_limit) / capped, (t - bent * by_st) / capped, st, 0.0, 1.0


@inline
def _start_range(z: float, sz: float, rule: int) -> Bend:
    side = 1.0 if z >= 0.5 else -1.0
    if rule == BEND_WIDTH:
        capped, by_sz, by_limit = _cap(sz, 1.0 - 2.0 * abs(z - 0.5))
        return z, 1.0, 0.0, capped, -2.0 * side * by_limit, by_sz
    sz, by_sz, _ = _cap(sz, 1.0)
    bias, by_z, by_limit = _cap(abs(z - 0.5), 0.5 - 0.5 * sz)
    return 0.5 + side * bias, by_z, -0.5 * side * by_limit * by_sz, sz, 0.0, by_sz


@inline
def _criteria(z: float, a: float) -> Bend:
    share, by_share, by_limit = _cap(1.0 / a, min(z, 1.0 - z))
    if by_share == 1.0:
        return z, 1.0, 0.0, a, 0.0, 1.0
    by_z = math.copysign(by_limit, z - 0.5) / (share * share)
    return z, 1.0, 0.0, 1.0 / share, by_z, by_share / (a * share) ** 2


@inline
def _drift(v: float, dc: float, on_share: bool) -> tuple[float, float, float]:
    if not on_share:
        return v + dc, 1.0, 1.0
    share = 1.0 / (1.0 + math.exp(-v))
    lead, by_lead, _ = _cap(abs(share + dc - 0.5), 0.5)
    shifted = 0.5 + math.copysign(lead, share + dc - 0.5)
    by_dc = by_lead / (shifted * (1.0 - shifted))
    return math.log(shifted / (1.0 - shifted)), by_dc * share * (1.0 - share), by_dc


@native(types.Tuple((Matrix, Matrix))(Integers, Vector, Vector), allocates=True)
def link(index: np.ndarray, values: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """theta, and each distinct row's natural value with the slope of its link."""
    window_rule, start_rule, counts, sz, absolute, on_share, _ = _rules(index)
    starts, columns = part(index, index, ROW_STARTS), part(index, index, COLUMNS)
    links, rows = part(index, index, LINKS), part(index, index, CELL_ROWS)
    weights, offsets = part(values, index, WEIGHTS), part(values, index, OFFSETS)
    signs = part(values, index, SIGNS)

    natural = np.empty((len(links), 2))
    for r in range(len(links)):
        value, slope = offsets[r], 1.0
        for j in range(np.uint64(starts[r]), np.uint64(starts[r + 1])):
            value += weights[j] * x[np.uint64(columns[j])]
        if links[r] == 1:
            value = slope = math.exp(value)
        elif links[r] == 2:
            value = 1.0 / (1.0 + math.exp(-value))
            slope = value * (1.0 - value)
        natural[r, 0], natural[r, 1] = value, slope

    width = len(rows) // len(signs)
    theta = np.empty((len(signs), width - 1))
    for c in range(len(signs)):
        for j in range(width - 1):
            theta[c, j] = natural[np.uint64(rows[c * width + j]), 0]
        dc = natural[rows[(c + 1) * width - 1], 0]
        theta[c, V] = _drift(signs[c] * theta[c, V], dc, on_share)[0]
        theta[c, T], _, _, theta[c, ST], _, _ = _window(theta[c, T], theta[c, ST], window_rule)
        if counts:
            theta[c, A] = _criteria(theta[c, Z], theta[c, A])[3]
        if start_rule != BEND_NEITHER:
            relative = theta[c, sz] / theta[c, A] if absolute else theta[c, sz]
            theta[c, Z], _, _, theta[c, sz], _, _ = _start_range(theta[c, Z], relative, start_rule)
    return theta, natural


@inline
def _unbend(bend: Bend, by: np.ndarray, c: int, centre: int, width: int) -> None:
    by[c, centre], by[c, width] = (
        by[c, centre] * bend[1] + by[c, width] * bend[4],
        by[c, centre] * bend[2] + by[c, width] * bend[5],
    )


@native(types.Tuple((Vector, Matrix))(Integers, Vector, Matrix, Matrix), allocates=True)
def link_back(
    index: np.ndarray, values: np.ndarray, natural: np.ndarray, by_theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A gradient by theta as one by the coefficients, and as one by each cell's predictors."""
    window_rule, start_rule, counts, sz, absolute, on_share, size = _rules(index)
    starts, columns = part(index, index, ROW_STARTS), part(index, index, COLUMNS)
    rows, weights = part(index, index, CELL_ROWS), part(values, index, WEIGHTS)
    signs = part(values, index, SIGNS)

    cells, dc = len(by_theta), len(by_theta[0])
    by, by_row, old = np.empty((cells, dc + 1)), np.zeros(len(natural)), np.empty(dc + 1)
    for c in range(cells):
        for j in range(dc + 1):
            old[j] = natural[np.uint64(rows[c * (dc + 1) + j]), 0]
            by[c, j] = by_theta[c, min(j, dc - 1)]
        _, by_v, by_dc = _drift(signs[c] * old[V], old[dc], on_share)
        by[c, V], by[c, dc] = by[c, V] * by_v * signs[c], by[c, V] * by_dc
        _unbend(_window(old[T], old[ST], window_rule), by, c, T, ST)
        if counts:
            _unbend(_criteria(old[Z], old[A]), by, c, Z, A)
        if start_rule != BEND_NEITHER:
            relative = old[sz] / old[A] if absolute else old[sz]
            _unbend(_start_range(old[Z], relative, start_rule), by, c, Z, sz)
            if absolute:
                by[c, sz] /= old[A]
                by[c, A] -= by[c, sz] * relative
        for j in range(dc + 1):
            row = np.uint64(rows[c * (dc + 1) + j])
            by[c, j] *= natural[row, 1]
            by_row[row] += by[c, j]

    by_x = np.zeros(size)
    for r in range(len(natural)):
        for j in range(np.uint64(starts[r]), np.uint64(starts[r + 1])):
            by_x[np.uint64(columns[j])] += weights[j] * by_row[r]
    return by_x, by

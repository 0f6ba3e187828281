"""The map from the sampler's coordinates to the model's, with the log prior and its gradient.

Suppose the log likelihood were the quadratic b'x - x'Hx / 2 and the priors normal. Given the SDs, x
would be normal with precision J = H + the prior's = L L', and x = J^-1 b + L^-T e would make e
standard normal whatever the SDs: no funnel and no correlation. The map is an exact change of
variables for any H and b, so they affect speed alone. It centres an effect as far as its data
justify, one by one.

J couples each subject only to the group, so the map has two stages. The group's block is a Schur
complement, with the gains' pattern held at an origin and heavy-tailed priors replaced by normals.
Each subject is then placed given the group's actual coefficients. Items are scaled one by one, and
the group's coefficients absorb what the items have in common.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import types

from hierddm.bayes.covariance import Hierarchy, precisions, precisions_back
from hierddm.bayes.group_prior import (
    MEAN,
    PRIOR_COLUMNS,
    Terms,
    columns,
    log_prior,
    squared_scales,
    stand_in,
    variance_gradient,
)
from hierddm.bayes.spread import Coordinates, spread_at, spread_back
from hierddm.numerics.compiling import Integers, Matrix, Vector, allocating, inline, native
from hierddm.numerics.matrices import add_outer, add_product, inverse_cholesky, multiply, padded
from hierddm.numerics.packing import part

Stack = types.float64[:, :, ::1]


class Layout(NamedTuple):
    """A packed frame, in the order of its slots. `Coordinates`, `Hierarchy` and `Terms` follow."""

    kind: np.ndarray
    item_sd: np.ndarray
    group: np.ndarray
    """[H | b] for the group."""
    cross: np.ndarray
    own: np.ndarray
    item_curvature: np.ndarray
    item_linear: np.ndarray
    item_origin: np.ndarray
    absorption: np.ndarray


COORDINATES = len(Layout._fields)
HIERARCHY = COORDINATES + len(Coordinates._fields)
TERMS = HIERARCHY + len(Hierarchy._fields) - 1


@allocating
def _unpack(index: np.ndarray, values: np.ndarray) -> tuple[Layout, Coordinates, Hierarchy, Terms]:
    c = Coordinates(
        part(values, index, COORDINATES), part(values, index, COORDINATES + 1),
        part(values, index, COORDINATES + 2), part(values, index, COORDINATES + 3),
        part(values, index, COORDINATES + 4), part(values, index, COORDINATES + 5),
        part(index, index, COORDINATES + 6), part(values, index, COORDINATES + 7),
        part(values, index, COORDINATES + 8),
    )  # fmt: skip
    kind, item_sd = part(index, index, 0), part(index, index, 1)
    subject_sd, gain_sd = part(index, index, HIERARCHY), part(index, index, HIERARCHY + 1)
    leans, pairs = part(index, index, HIERARCHY + 3), part(index, index, HIERARCHY + 4)
    priors, yardsticks = part(values, index, TERMS), part(values, index, TERMS + 1)
    origin = part(values, index, TERMS + 2)
    s, b, k, count = len(kind), len(origin), len(c.lkj_power), len(priors) // PRIOR_COLUMNS
    kinds, groups = (len(subject_sd) // k, len(yardsticks) // (count * k)) if k else (1, 0)
    f = Layout(
        kind, item_sd, part(values, index, 2).reshape((b, padded(b + 1))),
        part(values, index, 3).reshape((s, k, padded(b + 1))),
        part(values, index, 4).reshape((s, k, padded(k))),
        part(values, index, 5), part(values, index, 6), part(values, index, 7),
        part(values, index, 8).reshape((b, len(item_sd))),
    )  # fmt: skip
    h = Hierarchy(
        subject_sd.reshape((kinds, k)), gain_sd.reshape((kinds, k)),
        part(index, index, HIERARCHY + 2), leans.reshape((len(leans) // 2, 2)),
        pairs.reshape((len(pairs) // 2, 2)),
        part(values, index, HIERARCHY + 5).reshape((kinds, k, b)), len(c.softness),
    )  # fmt: skip
    return f, c, h, Terms(
        priors.reshape((count, PRIOR_COLUMNS)), yardsticks.reshape((count, groups, k)), origin,
        part(index, index, TERMS + 3),
    )  # fmt: skip


@inline
def _add(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = a[i, j] + b[i, j]


@inline
def _subject_offset(
    out: np.ndarray, work: np.ndarray, m: np.ndarray, cross: np.ndarray, group: np.ndarray
) -> None:
    """L' times a subject's conditional mean, given the group's coefficients."""
    for i in range(len(out)):
        out[i], work[i] = 0.0, cross[i, len(group)]
    add_product(work, -1.0, cross, False, group)
    add_product(out, 1.0, m, False, work)


PLACED = (Vector, Vector, Vector, Stack, Stack, Matrix, Matrix)


@native(types.Tuple(PLACED)(Integers, Vector, Vector), allocates=True)
def place(index: np.ndarray, values: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, ...]:
    """x; the log prior with the Jacobian, in parts (each subject's, each item's, the rest); the
    spread; and the factors that `place_back` needs."""
    f, coordinates, h, terms = _unpack(index, values)
    subjects, b, k, items = len(f.kind), len(f.group), len(h.gain_column), len(f.item_sd)
    spread, rest = spread_at(coordinates, h, unit)
    noise = unit[len(spread) :]
    x, parts = np.zeros(len(noise)), np.zeros(subjects + items + 1)

    # With M = L^-1 for a subject's block and C = M [H_subject,group | b_subject], u is M' C.
    q, factors, _ = precisions(h, spread, terms.origin)
    m, u = np.zeros((subjects, k, padded(k))), np.zeros((subjects, k, padded(b + 1)))
    block, c, schur = np.zeros((k, padded(k))), np.zeros(u[0].shape), np.zeros(f.group.shape)
    _add(schur, schur, f.group)
    for n, square in enumerate(squared_scales(terms, factors)):
        precision, (start, stop) = stand_in(terms, n, square)[0], columns(terms, n)
        for i in range(start, stop):
            schur[i, i] += precision
            schur[i, b] += precision * terms.priors[n, MEAN]
    for s in range(subjects):
        _add(block, f.own[s], q[f.kind[s]])
        inverse_cholesky(block, m[s])
        multiply(c, 0.0, 1.0, m[s], False, f.cross[s])
        multiply(schur, 1.0, -1.0, c, True, c)
        multiply(u[s], 0.0, 1.0, m[s], True, c)
    # Rows of `means`: L' times the group's conditional mean, that mean, and the draw.
    m_group, means = np.zeros((b, padded(b))), np.zeros((3, b))
    rest += inverse_cholesky(schur, m_group)
    for i in range(b):
        x[i] = schur[i, b]
    add_product(means[0], 1.0, m_group, False, x[:b])
    add_product(means[1], 1.0, m_group, True, means[0])
    add_product(means[2], 1.0, m_group, True, noise[:b])
    for i in range(b):
        x[i] = means[2, i] = means[1, i] + means[2, i]

    for i in range(items):
        at, sd = b + subjects * k + i, spread[f.item_sd[i]]
        precision = f.item_curvature[i] + 1.0 / (sd * sd)
        x[at] = f.item_linear[i] / precision + noise[at] / math.sqrt(precision)
        parts[subjects + i] = -0.5 * x[at] * x[at] / (sd * sd)
        rest -= 0.5 * math.log(precision * sd * sd)
        for j in range(b):
            x[j] -= f.absorption[j, i] * (x[at] - f.item_origin[i])

    q, factors, log_root = precisions(h, spread, terms.origin if terms.frozen[0] else x[:b])
    rest += log_prior(terms, squared_scales(terms, factors), x, 0.0, np.zeros(b), np.zeros(b))
    offset, work = np.zeros(k), np.zeros(k)
    for s in range(subjects):
        at, kind = b + s * k, f.kind[s]
        _add(block, f.own[s], q[kind])
        rest += inverse_cholesky(block, m[s]) + log_root[kind]
        _subject_offset(offset, work, m[s], f.cross[s], means[2])
        for i in range(k):
            offset[i], work[i] = offset[i] + noise[at + i], 0.0
        add_product(x[at : at + k], 1.0, m[s], True, offset)
        add_product(work, 1.0, q[kind], False, x[at : at + k])
        for i in range(k):
            parts[s] -= 0.5 * x[at + i] * work[i]
    parts[-1] = rest
    return x, parts, spread, m, u, m_group, means


@inline
def _add_precision_gradient(
    out: np.ndarray, m: np.ndarray, noise: np.ndarray, offset: np.ndarray, y: np.ndarray,
    weight: float, inner: np.ndarray, outer: np.ndarray,
) -> None:  # fmt: skip
    """For x = M'(offset + noise) with offset = M b and y = M by_x, the gradient by J = (M'M)^-1 of
    by_x'x + weight log det(M) is -M'(y offset' + lower(noise y') + weight I / 2) M, where `lower`
    keeps the lower triangle and halves its diagonal."""
    for i in range(len(y)):
        for j in range(len(y)):
            inner[i, j] = y[i] * offset[j] + (noise[i] * y[j] if j < i else 0.0)
        inner[i, i] += 0.5 * (noise[i] * y[i] + weight)
    multiply(outer, 0.0, 1.0, inner, False, m)
    multiply(out, 1.0, -1.0, m, True, outer)


@native(Vector(Integers, Vector, Vector, *PLACED, Vector, Vector), allocates=True)
def place_back(
    index: np.ndarray, values: np.ndarray, unit: np.ndarray, x: np.ndarray, parts: np.ndarray,
    spread: np.ndarray, m: np.ndarray, u: np.ndarray, m_group: np.ndarray, means: np.ndarray,
    by_x: np.ndarray, by_parts: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """The gradient by `unit` of by_x'x + weight * log prior. `by_parts` repeats that one weight."""
    (f, coordinates, h, terms), weight = _unpack(index, values), by_parts[0]
    subjects, b, k = len(f.kind), len(f.group), len(h.gain_column)
    by_unit = np.zeros(len(unit))
    noise, y = unit[len(spread) :], by_unit[len(spread) :]
    by_group, by_draw = np.zeros(b), np.zeros(b)

    source = terms.origin if terms.frozen[0] else x[:b]
    q, factors, _ = precisions(h, spread, source)
    by_q, members = np.zeros(q.shape), np.zeros(len(q))
    inner, outer = np.zeros((k, padded(k))), np.zeros((k, padded(k)))
    offset, work = np.zeros(k), np.zeros(k)
    for s in range(subjects):
        own, kind = slice(b + s * k, b + (s + 1) * k), f.kind[s]
        for i in range(k):
            work[i], offset[i] = by_x[b + s * k + i], 0.0
        add_product(work, -weight, q[kind], False, x[own])
        add_product(y[own], 1.0, m[s], False, work)
        add_product(offset, 1.0, m[s], True, y[own])
        add_product(by_draw, -1.0, f.cross[s], True, offset)
        _subject_offset(offset, work, m[s], f.cross[s], means[2])
        _add_precision_gradient(by_q[kind], m[s], noise[own], offset, y[own], weight, inner, outer)
        add_outer(by_q[kind], -0.5 * weight, x[own], x[own])
        members[kind] += weight
    by_squares, by_source = np.zeros(b), np.zeros(b)
    log_prior(terms, squared_scales(terms, factors), x, weight, by_group, by_squares)
    by_variance = variance_gradient(terms, by_squares, len(q))
    precisions_back(h, spread, source, q, factors, by_q, members, by_variance, by_unit, by_source)
    for i in range(b):
        by_group[i] += by_x[i] + (0.0 if terms.frozen[0] else by_source[i])

    for i in range(len(f.item_sd)):
        at, sd = b + subjects * k + i, spread[f.item_sd[i]]
        prior = 1.0 / (sd * sd)
        precision, by_item = f.item_curvature[i] + prior, by_x[at] - weight * prior * x[at]
        for j in range(b):
            by_item -= f.absorption[j, i] * by_group[j]
        y[at] = by_item / math.sqrt(precision)
        moved = by_item * f.item_linear[i] / precision + 0.5 * (y[at] * noise[at] + weight)
        by_log_sd = prior * (2.0 * moved / precision + weight * x[at] * x[at]) - weight
        by_unit[f.item_sd[i]] += by_log_sd / sd

    # A subject's Q enters the Schur complement [J | b] as u_group' dQ u.
    for i in range(b):
        by_draw[i] += by_group[i]
    add_product(y[:b], 1.0, m_group, False, by_draw)
    by_j, solved = np.zeros((b, padded(b))), np.zeros(b)
    _add_precision_gradient(
        by_j,
        m_group,
        noise[:b],
        means[0],
        y[:b],
        weight,
        np.zeros(by_j.shape),
        np.zeros(by_j.shape),
    )
    add_product(solved, 1.0, m_group, True, y[:b])
    q, factors, _ = precisions(h, spread, terms.origin)
    by_q, flipped, carried = np.zeros(q.shape), np.zeros((b, padded(k))), np.zeros((k, padded(b)))
    for s in range(subjects):
        for i in range(k):
            work[i], offset[i] = 0.0, u[s, i, b]
            for j in range(b):
                flipped[j, i] = u[s, i, j]
        multiply(carried, 0.0, 1.0, u[s], False, by_j)
        multiply(by_q[f.kind[s]], 1.0, 1.0, carried, False, flipped)
        add_product(work, 1.0, u[s], False, solved)
        add_outer(by_q[f.kind[s]], 1.0, work, offset)
    for n, square in enumerate(squared_scales(terms, factors)):
        slope, (start, stop) = stand_in(terms, n, square)[1], columns(terms, n)
        by_squares[n] = 0.0
        for i in range(start, stop):
            by_squares[n] += slope * (by_j[i, i] + solved[i] * terms.priors[n, MEAN])
    by_variance, members[:] = variance_gradient(terms, by_squares, len(q)), 0.0
    precisions_back(
        h, spread, terms.origin, q, factors, by_q, members, by_variance, by_unit, by_source
    )
    spread_back(coordinates, h, spread, weight, by_unit)
    return by_unit

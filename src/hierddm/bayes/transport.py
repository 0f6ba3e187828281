"""The map from the sampler's coordinates to the model's, with the log prior and its gradient.

Suppose the log likelihood were the quadratic b'x - x'Hx / 2. Given the SDs, x would be normal with
precision J = H + the prior's = L L', and x = J^-1 b + L^-T e would make e standard normal whatever
the SDs: no funnel and no correlation. The map is an exact change of variables for any H and b, so
they affect speed alone. It centres an effect as far as its data justify, one by one.

J couples each subject only to the group, so L is built subject by subject. With M = L^-1 for a
subject's block and C = M [H_subject,group | b_subject], the group's block is a Schur complement.
Items are scaled one by one, and the group's coefficients absorb what the items have in common.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import types

from hierddm.numerics.compiling import Integers, Matrix, Vector, allocating, inline, native
from hierddm.numerics.matrices import (
    add_outer,
    add_product,
    inverse_cholesky,
    invert_lower,
    multiply,
    padded,
)
from hierddm.numerics.packing import part

Stack = types.float64[:, :, ::1]


class Layout(NamedTuple):
    """A packed frame, in the order of its slots."""

    subject_group: np.ndarray
    subject_sd: np.ndarray
    item_sd: np.ndarray
    pairs: np.ndarray
    prior_mean: np.ndarray
    prior_precision: np.ndarray
    sd_scale: np.ndarray
    lkj_power: np.ndarray
    centre: np.ndarray
    stretch: np.ndarray
    softness: np.ndarray
    """An SD is softness * softplus(y): like exp(y) when small, and linear when large."""
    group: np.ndarray
    """[H | b] for the group, with the prior added."""
    cross: np.ndarray
    own: np.ndarray
    item_curvature: np.ndarray
    item_linear: np.ndarray
    item_origin: np.ndarray
    absorption: np.ndarray


@allocating
def _unpack(index: np.ndarray, values: np.ndarray) -> Layout:
    subject_group, prior_mean = part(index, index, 0), part(values, index, 4)
    item_sd, lkj_power = part(index, index, 2), part(values, index, 7)
    s, b, k = len(subject_group), len(prior_mean), len(lkj_power)
    return Layout(
        subject_group, part(index, index, 1), item_sd, part(index, index, 3),
        prior_mean, part(values, index, 5), part(values, index, 6), lkj_power,
        part(values, index, 8), part(values, index, 9), part(values, index, 10),
        part(values, index, 11).reshape((b, padded(b + 1))),
        part(values, index, 12).reshape((s, k, padded(b + 1))),
        part(values, index, 13).reshape((s, k, padded(k))),
        part(values, index, 14), part(values, index, 15), part(values, index, 16),
        part(values, index, 17).reshape((b, len(item_sd))),
    )  # fmt: skip


@allocating
def _precisions(f: Layout, spread: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each group's precision of subject effects, E W E with W = (Z Z')^-1; then E, W, Z, and the
    squared lengths of the rows of Z."""
    k, sds = len(f.lkj_power), len(f.sd_scale)
    groups = len(f.subject_sd) // k if k else 1
    z, inverse, w = np.zeros((k, padded(k))), np.zeros((k, padded(k))), np.zeros((k, padded(k)))
    length = np.zeros(k)
    for i in range(k):
        z[i, i] = length[i] = 1.0
    for p in range(len(spread) - sds):
        z[f.pairs[2 * p], f.pairs[2 * p + 1]] = spread[sds + p]
        length[f.pairs[2 * p]] += spread[sds + p] * spread[sds + p]
    invert_lower(z, inverse)
    multiply(w, 0.0, 1.0, inverse, True, inverse)
    q, e = np.zeros((groups, k, padded(k))), np.zeros((groups, k))
    for g in range(groups):
        for i in range(k):
            e[g, i] = math.sqrt(length[i]) / spread[f.subject_sd[g * k + i]]
            for j in range(i + 1):
                q[g, i, j] = q[g, j, i] = e[g, i] * w[i, j] * e[g, j]
    return q, e, w, z, length


@inline
def _add(out: np.ndarray, a: np.ndarray, b: np.ndarray, factor: float) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = a[i, j] + factor * b[i, j]


@inline
def _subject_offset(out: np.ndarray, c: np.ndarray, group: np.ndarray) -> None:
    """L' times a subject's conditional mean, given the group's coefficients."""
    for i in range(len(out)):
        out[i] = c[i, len(group)]
    add_product(out, -1.0, c, False, group)


PLACED = (Vector, Vector, Vector, Stack, Stack, Matrix, Matrix)


@native(types.Tuple(PLACED)(Integers, Vector, Vector), allocates=True)
def place(index: np.ndarray, values: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, ...]:
    """x; the log prior with the Jacobian, in parts (each subject's, each item's, the rest); the
    SDs and correlation entries; and the factors that `place_back` needs."""
    f = _unpack(index, values)
    subjects, b, k = len(f.subject_group), len(f.prior_mean), len(f.lkj_power)
    hypers, items = len(f.centre), len(f.item_sd)
    noise, spread, rest = unit[hypers:], np.zeros(hypers), 0.0
    for h in range(hypers):
        y = spread[h] = f.centre[h] + f.stretch[h] * unit[h]
        if h < len(f.sd_scale):
            soft = max(y, 0.0) + math.log1p(math.exp(-abs(y)))
            spread[h] = f.softness[h] * soft
            ratio = spread[h] / f.sd_scale[h]
            rest += y - soft - 0.5 * ratio * ratio
    q, e, _, _, length = _precisions(f, spread)
    log_e = np.zeros(len(e))
    for i in range(k):
        rest -= 0.5 * f.lkj_power[i] * math.log(length[i])
        for g in range(len(e)):
            log_e[g] += math.log(e[g, i])

    m, c = np.zeros((subjects, k, padded(k))), np.zeros((subjects, k, padded(b + 1)))
    block, schur = np.zeros((k, padded(k))), np.zeros((b, padded(b + 1)))
    _add(schur, schur, f.group, 1.0)
    for s in range(subjects):
        _add(block, f.own[s], q[f.subject_group[s]], 1.0)
        rest += inverse_cholesky(block, m[s]) + log_e[f.subject_group[s]]
        multiply(c[s], 0.0, 1.0, m[s], False, f.cross[s])
        multiply(schur, 1.0, -1.0, c[s], True, c[s])
    # Rows of `means`: L' times the group's conditional mean, that mean, and the draw's departure.
    m_group, means = np.zeros((b, padded(b))), np.zeros((3, b))
    rest += inverse_cholesky(schur, m_group)
    x, parts = np.zeros(len(noise)), np.zeros(subjects + items + 1)
    for i in range(b):
        x[i] = schur[i, b]
    add_product(means[0], 1.0, m_group, False, x[:b])
    add_product(means[1], 1.0, m_group, True, means[0])
    add_product(means[2], 1.0, m_group, True, noise[:b])
    for i in range(b):
        x[i] = means[1, i] + means[2, i]

    work = np.zeros(k)
    for s in range(subjects):
        at = b + s * k
        _subject_offset(work, c[s], x[:b])
        for i in range(k):
            work[i] += noise[at + i]
        add_product(x[at : at + k], 1.0, m[s], True, work)
        for i in range(k):
            for j in range(k):
                parts[s] -= 0.5 * x[at + i] * q[f.subject_group[s], i, j] * x[at + j]
    for i in range(items):
        at, sd = b + subjects * k + i, spread[f.item_sd[i]]
        precision = f.item_curvature[i] + 1.0 / (sd * sd)
        x[at] = f.item_linear[i] / precision + noise[at] / math.sqrt(precision)
        parts[subjects + i] = -0.5 * x[at] * x[at] / (sd * sd)
        rest -= 0.5 * math.log(precision * sd * sd)
        for j in range(b):
            x[j] -= f.absorption[j, i] * (x[at] - f.item_origin[i])
    for i in range(b):
        rest -= 0.5 * f.prior_precision[i] * (x[i] - f.prior_mean[i]) * (x[i] - f.prior_mean[i])
    parts[-1] = rest
    return x, parts, spread, m, c, m_group, means


@inline
def _cholesky_cotangent(out: np.ndarray, noise: np.ndarray, y: np.ndarray, weight: float) -> None:
    """The lower triangle of noise y' with its diagonal halved, plus the log determinant's part."""
    for i in range(len(y)):
        for j in range(out.shape[1]):
            out[i, j] = noise[i] * y[j] if j < i else 0.0
        out[i, i] = 0.5 * (noise[i] * y[i] + weight)


@allocating
def _spread_gradient(
    f: Layout, spread: np.ndarray, by_q: np.ndarray, weight: float, by_spread: np.ndarray
) -> None:
    """Add the part that passes through the precisions. SDs get their gradient on the log scale."""
    q, e, w, z, length = _precisions(f, spread)
    k, sds = len(length), len(f.sd_scale)
    by_w, by_length, members = np.zeros((k, padded(k))), np.zeros(k), np.zeros(len(q))
    for g in f.subject_group:
        members[g] += weight
    for g in range(len(q)):
        for i in range(k):
            by_log_e = members[g]
            for j in range(k):
                both = by_q[g, i, j] + by_q[g, j, i]
                by_log_e += both * q[g, i, j]
                by_w[i, j] += both * e[g, i] * e[g, j]
            by_spread[f.subject_sd[g * k + i]] -= by_log_e
            by_length[i] += by_log_e
    if len(spread) > sds:
        first, second = np.zeros((k, padded(k))), np.zeros((k, padded(k)))
        multiply(first, 0.0, 1.0, w, False, z)
        multiply(second, 0.0, 1.0, by_w, False, first)
        multiply(first, 0.0, -1.0, w, False, second)
        for p in range(len(spread) - sds):
            i, j = f.pairs[2 * p], f.pairs[2 * p + 1]
            by_row = (by_length[i] - weight * f.lkj_power[i]) / length[i]
            by_spread[sds + p] += first[i, j] + by_row * z[i, j]


@native(Vector(Integers, Vector, Vector, *PLACED, Vector, Vector), allocates=True)
def place_back(
    index: np.ndarray, values: np.ndarray, unit: np.ndarray, x: np.ndarray, parts: np.ndarray,
    spread: np.ndarray, m: np.ndarray, c: np.ndarray, m_group: np.ndarray, means: np.ndarray,
    by_x: np.ndarray, by_parts: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """The gradient by `unit` of by_x'x + weight * log prior. `by_parts` repeats that one weight.

    With y = L^-1 by_x, which is the gradient by the noise e, the gradient by J is
    -(J^-1 by_x)(J^-1 b)' - L^-T (lower(e y') + I / 2) L^-1. Only its subject blocks depend on SDs.
    """
    f, weight = _unpack(index, values), by_parts[0]
    subjects, b, k = len(f.subject_group), len(f.prior_mean), len(f.lkj_power)
    hypers = len(f.centre)
    q = _precisions(f, spread)[0]
    by_unit = np.zeros(len(unit))
    noise, y, by_group = unit[hypers:], by_unit[hypers:], np.zeros(b)
    for i in range(b):
        by_group[i] = by_x[i] - weight * f.prior_precision[i] * (x[i] - f.prior_mean[i])
    for i in range(len(f.item_sd)):
        at, sd = b + subjects * k + i, spread[f.item_sd[i]]
        prior = 1.0 / (sd * sd)
        precision, by_item = f.item_curvature[i] + prior, by_x[at] - weight * prior * x[at]
        for j in range(b):
            by_item -= f.absorption[j, i] * by_group[j]
        y[at] = by_item / math.sqrt(precision)
        moved = by_item * f.item_linear[i] / precision + 0.5 * (y[at] * noise[at] + weight)
        by_unit[f.item_sd[i]] += prior * (2.0 * moved / precision + weight * x[at] * x[at]) - weight

    first, second, third = np.zeros(k), np.zeros(k), np.zeros(k)
    for s in range(subjects):
        at = b + s * k
        for i in range(k):
            first[i] = by_x[at + i]
        add_product(first, -weight, q[f.subject_group[s]], False, x[at : at + k])
        add_product(y[at : at + k], 1.0, m[s], False, first)
        add_product(by_group, -1.0, c[s], True, y[at : at + k])
    solved = np.zeros(b)
    add_product(y[:b], 1.0, m_group, False, by_group)
    add_product(solved, 1.0, m_group, True, y[:b])
    shared, half = np.zeros((b, padded(b))), np.zeros((b, padded(b)))
    _cholesky_cotangent(shared, noise[:b], y[:b], weight)
    multiply(half, 0.0, 1.0, shared, False, m_group)
    multiply(shared, 0.0, 1.0, m_group, True, half)

    by_q, inner, outer = np.zeros(q.shape), np.zeros((k, padded(k))), np.zeros((k, padded(k)))
    carried, flipped = np.zeros((k, padded(b))), np.zeros((b, padded(k)))
    for s in range(subjects):
        at, g = b + s * k, f.subject_group[s]
        own_y = y[at : at + k]
        _cholesky_cotangent(inner, noise[at : at + k], own_y, weight)
        for i in range(k):
            first[i], third[i] = own_y[i], 0.0
            for j in range(b):
                flipped[j, i] = c[s, i, j]
        multiply(carried, 0.0, 1.0, c[s], False, shared)
        multiply(inner, 1.0, 1.0, carried, False, flipped)
        add_product(first, -1.0, c[s], False, solved)
        _subject_offset(second, c[s], means[1])
        add_outer(inner, 1.0, first, second)
        add_product(third, 1.0, c[s], False, means[2])
        add_outer(inner, -1.0, third, own_y)
        multiply(outer, 0.0, 1.0, inner, False, m[s])
        multiply(by_q[g], 1.0, -1.0, m[s], True, outer)
        add_outer(by_q[g], -0.5 * weight, x[at : at + k], x[at : at + k])

    _spread_gradient(f, spread, by_q, weight, by_unit)
    for h in range(hypers):
        if h < len(f.sd_scale):
            slope = -math.expm1(-spread[h] / f.softness[h])
            ratio = spread[h] / f.sd_scale[h]
            by_log_sd = by_unit[h] - weight * ratio * ratio
            by_unit[h] = by_log_sd * f.softness[h] * slope / spread[h] + weight * (1.0 - slope)
        by_unit[h] *= f.stretch[h]
    return by_unit

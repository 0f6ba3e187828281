"""The covariance of a subject's effects, F F', and the gradient through it.

`model.variation` describes F. This is its compiled twin, which the sampler's map uses.
"""

import math
from typing import NamedTuple

import numpy as np

from hierddm.numerics.compiling import allocating
from hierddm.numerics.matrices import inverse_cholesky, multiply, padded


class Hierarchy(NamedTuple):
    """The tables of `Variation`, for each kind of subject in place of each group."""

    subject_sd: np.ndarray
    gain_sd: np.ndarray
    gain_column: np.ndarray
    leans: np.ndarray
    pairs: np.ndarray
    patterns: np.ndarray
    sds: int


@allocating
def unit_rows(h: Hierarchy, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correlations' Cholesky factor, and the length that each of its rows was divided by."""
    k, first = len(h.gain_column), h.sds + len(h.leans)
    rows, length = np.zeros((k, k)), np.zeros(k)
    for p in range(len(h.pairs)):
        rows[h.pairs[p, 0], h.pairs[p, 1]] = spread[first + p]
        length[h.pairs[p, 0]] += spread[first + p] * spread[first + p]
    for i in range(k):
        rows[i, i], length[i] = 1.0, math.sqrt(1.0 + length[i])
        for j in range(i + 1):
            rows[i, j] /= length[i]
    return rows, length


@allocating
def precisions(
    h: Hierarchy, spread: np.ndarray, group: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each kind: the precision Q = (F F')^-1, F', and log det(Q) / 2."""
    kinds, k = h.subject_sd.shape
    rows, sources = unit_rows(h, spread)[0], k
    for i in range(k):
        sources = max(sources, k + h.gain_column[i] + 1)
    q, f = np.zeros((kinds, k, padded(k))), np.zeros((kinds, sources, padded(k)))
    covariance, root = np.zeros((k, padded(k))), np.zeros((k, padded(k)))
    log_root = np.zeros(kinds)
    for kind in range(kinds):
        for i in range(k):
            for j in range(i + 1):
                f[kind, j, i] = spread[h.subject_sd[kind, i]] * rows[i, j]
            for j in range(len(group) if h.gain_column[i] >= 0 else 0):
                scaled = spread[h.gain_sd[kind, i]] * h.patterns[kind, i, j] * group[j]
                f[kind, k + h.gain_column[i], i] += scaled
        for n in range(len(h.leans)):
            for j in range(k):
                f[kind, j, h.leans[n, 0]] += spread[h.sds + n] * f[kind, j, h.leans[n, 1]]
        multiply(covariance, 0.0, 1.0, f[kind], True, f[kind])
        log_root[kind] = inverse_cholesky(covariance, root)
        multiply(q[kind], 0.0, 1.0, root, True, root)
    return q, f, log_root


@allocating
def precisions_back(
    h: Hierarchy, spread: np.ndarray, group: np.ndarray, q: np.ndarray, f: np.ndarray,
    by_q: np.ndarray, by_log_root: np.ndarray, by_variance: np.ndarray, by_spread: np.ndarray,
    by_group: np.ndarray,
) -> None:  # fmt: skip
    """Add to the last two. The gradient by F is -(Q (by_Q + by_Q') + by_log_root) Q F, plus
    what comes through the variances, the diagonal of F F'."""
    (kinds, k), (rows, length) = h.subject_sd.shape, unit_rows(h, spread)
    both, by_rows = np.zeros((k, padded(k))), np.zeros((k, k))
    by_f, half = np.zeros(f[0].shape), np.zeros(f[0].shape)
    for kind in range(kinds):
        for i in range(k):
            for j in range(k):
                both[i, j] = by_q[kind, i, j] + by_q[kind, j, i]
        multiply(by_f, 0.0, 1.0, f[kind], False, q[kind])
        multiply(half, 0.0, 1.0, by_f, False, both)
        multiply(by_f, -by_log_root[kind], -1.0, half, False, q[kind])
        for j in range(len(by_f)):
            for i in range(k):
                by_f[j, i] += 2.0 * by_variance[kind, i] * f[kind, j, i]
        for n in range(len(h.leans)):
            for j in range(k):
                by_spread[h.sds + n] += by_f[j, h.leans[n, 0]] * f[kind, j, h.leans[n, 1]]
                by_f[j, h.leans[n, 1]] += spread[h.sds + n] * by_f[j, h.leans[n, 0]]
        for i in range(k):
            for j in range(i + 1):
                by_spread[h.subject_sd[kind, i]] += by_f[j, i] * rows[i, j]
                by_rows[i, j] += by_f[j, i] * spread[h.subject_sd[kind, i]]
            for j in range(len(group) if h.gain_column[i] >= 0 else 0):
                by_scaled = by_f[k + h.gain_column[i], i] * h.patterns[kind, i, j]
                by_spread[h.gain_sd[kind, i]] += by_scaled * group[j]
                by_group[j] += by_scaled * spread[h.gain_sd[kind, i]]
    for p in range(len(h.pairs)):
        i, j, along = h.pairs[p, 0], h.pairs[p, 1], 0.0
        for n in range(i + 1):
            along += by_rows[i, n] * rows[i, n]
        by_spread[h.sds + len(h.leans) + p] += (by_rows[i, j] - along * rows[i, j]) / length[i]

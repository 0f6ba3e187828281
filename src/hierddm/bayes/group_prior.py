"""The prior on the group's coefficients, compiled: for each term a multivariate t or normal.

With w coefficients b, squared scale s and nu degrees of freedom, its log density is
-(w / 2) log s - ((nu + w) / 2) log(1 + |b - mean|^2 / (nu s)), up to a constant. A term that
compares people has the variances of their effects in s.
"""

import math
from typing import NamedTuple

import numpy as np

from hierddm.numerics.compiling import allocating, inline

STOP, MEAN, SCALE, FREEDOM, PRIOR_COLUMNS = range(5)


class Terms(NamedTuple):
    priors: np.ndarray
    """A row for each term."""
    yardsticks: np.ndarray
    """`Variation.yardsticks`. Its groups are the last kinds of subject."""
    origin: np.ndarray
    """The coefficients around which a normal stands in for the whole prior."""
    frozen: np.ndarray


@allocating
def squared_scales(terms: Terms, factors: np.ndarray) -> np.ndarray:
    """`factors` holds each kind's F'."""
    squares, (count, groups, k) = np.zeros(len(terms.priors)), terms.yardsticks.shape
    for n in range(count):
        squares[n] = terms.priors[n, SCALE] * terms.priors[n, SCALE]
        for g in range(groups):
            f = factors[len(factors) - groups + g]
            for j in range(len(f)):
                for i in range(k):
                    squares[n] += terms.yardsticks[n, g, i] * f[j, i] * f[j, i]
    return squares


@allocating
def variance_gradient(terms: Terms, by_squares: np.ndarray, kinds: int) -> np.ndarray:
    """By the variance of each kind's each effect."""
    count, groups, k = terms.yardsticks.shape
    by_variance = np.zeros((kinds, k))
    for n in range(count):
        for g in range(groups):
            for i in range(k):
                by_variance[kinds - groups + g, i] += by_squares[n] * terms.yardsticks[n, g, i]
    return by_variance


@inline
def columns(terms: Terms, n: int) -> tuple[int, int]:
    return int(terms.priors[n - 1, STOP]) if n else 0, int(terms.priors[n, STOP])


@inline
def _distance(terms: Terms, n: int, x: np.ndarray) -> float:
    (start, stop), square = columns(terms, n), 0.0
    for i in range(start, stop):
        square += (x[i] - terms.priors[n, MEAN]) * (x[i] - terms.priors[n, MEAN])
    return square


@inline
def stand_in(terms: Terms, n: int, square: float) -> tuple[float, float]:
    """The precision of a normal about as wide as the prior is near the origin, and its slope in
    the squared scale."""
    (start, stop), share = columns(terms, n), 1.0 / terms.priors[n, FREEDOM]
    growth = 1.0 + 2.0 * (stop - start) * share
    variance = growth * square + share * _distance(terms, n, terms.origin)
    precision = (1.0 + (stop - start) * share) / variance
    return precision, -precision * growth / variance


@inline
def log_prior(
    terms: Terms, squares: np.ndarray, x: np.ndarray, weight: float, by_x: np.ndarray,
    by_squares: np.ndarray,
) -> float:  # fmt: skip
    """Also adds `weight` times its gradient to the last two."""
    total = 0.0
    for n in range(len(squares)):
        (start, stop), freedom = columns(terms, n), terms.priors[n, FREEDOM]
        width, distance, square = stop - start, _distance(terms, n, x), squares[n]
        if terms.frozen[0] or freedom == math.inf:
            pull, slope = stand_in(terms, n, square)
            total += 0.5 * (width * math.log(pull) - pull * distance)
            by_squares[n] += weight * 0.5 * slope * (width / pull - distance)
        else:
            pull = (freedom + width) / (freedom * square + distance)
            total -= 0.5 * width * math.log(square)
            total -= 0.5 * (freedom + width) * math.log1p(distance / (freedom * square))
            by_squares[n] += weight * 0.5 * (pull * distance - width) / square
        for i in range(start, stop):
            by_x[i] -= weight * pull * (x[i] - terms.priors[n, MEAN])
    return total

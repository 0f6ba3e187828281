"""The fast route: a race's density as the difference of its two series, at four times.

Term m of the first series is a gamma density of shape k + m times a chance, and that of the second
has shape k + s + m. So where an absolute error of exp(-depth) will do, only the shapes near x
count, and at large x the terms are so smooth in m that every few of them give the sum.
"""

import math

import numpy as np

from hierddm.families.poisson.race import Race, Slopes
from hierddm.families.poisson.series import (
    LOG_FIRST,
    LOG_RATIO,
    MOST_TERMS,
    ROUNDING,
    TERM_SIZE,
    TERMS,
    UNIT,
)
from hierddm.numerics.compiling import inline
from hierddm.numerics.elementary import exp, log
from hierddm.numerics.lanes import WIDTH, Lanes, lane, splat

LARGEST_X, STEPS_PER_ROOT = 560.0, 32
# Up to this depth the error of `exp`, magnified by cancellation, is still too small to matter.
SHALLOW = 28.0
# Taking every h-th term of the second series, whose odd and even terms differ, mistakes a wave of
# frequency pi / h for a constant. The first series has no such wave, and takes every 2h-th.
STRIDES = (3, 5, 7)
DAMPING = tuple(1.0 - math.cos(math.pi / stride) for stride in STRIDES)
DAMPING_BY_SHAPE = tuple(math.log(1.0 - damping) for damping in DAMPING)
LOG_WHOLE = np.log(np.maximum(np.arange(2 * STRIDES[-1] + 1), 1))

type Span = tuple[int, int, int]
"""A series' first term, how many are taken, and the stride."""


def _terms_needed() -> np.ndarray:
    """By the root of x, from the Poisson tail. The series can cancel more as x grows."""
    x = (np.arange(1, math.sqrt(LARGEST_X) * STEPS_PER_ROOT + 2)[:, None] / STEPS_PER_ROOT) ** 2
    m = np.arange(1, MOST_TERMS)
    log_mass = np.cumsum(np.log(x / m), axis=1) - x
    return 1 + ((log_mass > np.maximum(-23.0 - x, -33.0)) | (m < x)).sum(axis=1)


TERMS_NEEDED = _terms_needed()


@inline
def terms_needed(x: float, k: float, depth: float) -> int:
    """For a small relative error or, if that takes fewer, a small absolute one."""
    x = min(x, LARGEST_X)
    relative = TERMS_NEEDED[np.uint64(math.sqrt(x) * STEPS_PER_ROOT)]
    beyond = depth * (1.0 / 3.0) + math.sqrt(depth * (depth * (1.0 / 9.0) + 2.0 * x))  # Bernstein
    return int(max(min(float(relative), x + beyond - k), 2.0))


@inline
def _stride(x: float, shape: float, depth: float) -> int:
    stride = 1
    for j in range(len(STRIDES)):
        if x * DAMPING[j] + shape * DAMPING_BY_SHAPE[j] > depth:
            stride = STRIDES[j]
    return stride


@inline
def _sums(data: np.ndarray, series: int, step: Lanes, span: Span, gradient: bool) -> Slopes[Lanes]:
    """Every column of one series, by Horner's rule. `step` is y to the power of the stride."""
    f = by_x = by_alpha = by_beta = by_k = by_s = by_q = splat(0.0)
    first, count, stride = span
    at = TERMS + series + (first + count * stride) * TERM_SIZE
    for _ in range(count):
        at -= stride * TERM_SIZE
        f, by_x = f * step + data[np.uint64(at)], by_x * step + data[np.uint64(at + WIDTH)]
        if gradient:
            by_alpha = by_alpha * step + data[np.uint64(at + 2 * WIDTH)]
            by_beta = by_beta * step + data[np.uint64(at + 3 * WIDTH)]
            by_k = by_k * step + data[np.uint64(at + 4 * WIDTH)]
            by_s = by_s * step + data[np.uint64(at + 5 * WIDTH)]
            by_q = by_q * step + data[np.uint64(at + 6 * WIDTH)]
    return f, by_x, by_alpha, by_beta, by_k, by_s, by_q


@inline
def _power(y: Lanes, exponent: int) -> Lanes:
    result = y
    for _ in range(exponent - 1):
        result *= y
    return result


@inline
def difference(
    data: np.ndarray, race: Race, upper: bool, x: Lanes, depth: float, gradient: bool
) -> tuple[Slopes[Lanes], Lanes]:
    """The density with its slopes, and its rounding error. `race` is as the winner sees it."""
    series, log_x, y = 2 * upper, log(x), x * (1.0 / UNIT)
    least, most, later = lane(x, 0), lane(x, WIDTH - 1), int(race.s)
    log_size = data[LOG_FIRST + series] + (race.k - 1.0) * log_x - x
    log_ratio = data[LOG_RATIO + series + 1] + race.s * log_x
    terms = terms_needed(most, race.k, depth)
    spans, steps = ((0, terms, 1), (0, max(terms - later, 1), 1)), (y, y)
    first = int(least - math.sqrt(2.0 * depth * least) - race.k)
    if first > 0 and depth <= SHALLOW:
        second, stride = max(first - later - 1, 0), _stride(least, race.k + race.s, depth)
        wide = 2 * _stride(least, race.k, depth)
        spans = (
            (first, (terms - first + wide - 1) // wide, wide),
            (second, max((terms - later - second + stride - 1) // stride, 1), stride),
        )
        steps, log_y = (_power(y, wide), _power(y, stride)), log_x - math.log(UNIT)
        log_size += first * log_y + LOG_WHOLE[wide]
        log_ratio += (second - first) * log_y + (LOG_WHOLE[stride] - LOG_WHOLE[wide])
    size, ratio = exp(log_size), exp(log_ratio)
    rounding = 2e-16 * (data[ROUNDING + series + 1] + x)
    if depth <= SHALLOW:
        rounding += 2e-13
    elif most > min(race.s, 2.0):
        ratio += ratio * (log_ratio - log(ratio))
    alone = _sums(data, series, steps[0], spans[0], gradient)
    beaten = _sums(data, series + 1, steps[1], spans[1], gradient)
    f = size * (alone[0] - ratio * beaten[0])
    return (
        f,
        size * (alone[1] - ratio * (beaten[1] + race.s * beaten[0])) + (race.k - 1.0 - x) * f,
        size * (alone[2] - ratio * beaten[2]),
        size * (alone[3] - ratio * beaten[3]),
        size * (alone[4] - ratio * beaten[4]) + f * log_x,
        -size * ratio * (beaten[5] + beaten[0] * log_x),
        size * (alone[6] - ratio * beaten[6]),
    ), rounding * size * alone[0]

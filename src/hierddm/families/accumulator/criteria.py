"""The amount added to both criteria, kappa * xi, where xi has mean 1: a quadrature rule over xi."""

import math

import numpy as np

from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.gamma import log_rising
from hierddm.numerics.gauss import MOST_NODES, NODES, WEIGHTS
from hierddm.numerics.lanes import lane, splat

EXPONENTIAL, RECTANGULAR, NORMAL, WEIBULL = range(4)
MOST_POINTS = 128
# A rule is three runs of MOST_POINTS: xi, its weight, and the weight's derivative by the shape.
XI, WEIGHT, BY_SHAPE, RULE_SIZE = range(0, 4 * MOST_POINTS, MOST_POINTS)
# The tails left out have probability exp(-TAIL). A Weibull's counts in the slope by the shape.
TAIL, WEIBULL_TAIL = 18.0, 20.0

type Law = tuple[int, float, float, float]
"""The distribution, its shape, the mean of its standard form, and that mean's log slope."""


@inline
def standard_mean(criteria: int, shape: float) -> float:
    """The mean of a unit-scale Weibull, or of a unit-SD normal around `shape` cut off at zero."""
    if criteria == WEIBULL:
        return math.exp(math.lgamma(1.0 + 1.0 / shape))
    return shape + math.sqrt(2.0 / math.pi) * math.exp(-0.5 * shape**2) / math.erfc(
        -shape * 0.5**0.5
    )


@inline
def _law(criteria: int, shape: float) -> Law:
    if criteria < NORMAL:
        return criteria, 1.0, 1.0, 0.0
    mean = standard_mean(criteria, shape)
    if criteria == NORMAL:
        return criteria, shape, mean, 1.0 / mean - (mean - shape)
    digamma = lane(log_rising(splat(1.0), splat(1.0 / shape))[1], 0)
    return criteria, shape, mean, -digamma / shape**2


@inline
def _density(law: Law, xi: float) -> tuple[float, float]:
    """Up to a constant factor; and its log's slope in the shape, up to a constant term."""
    criteria, shape, mean, mean_slope = law
    if criteria == RECTANGULAR:
        return 1.0, 0.0
    if criteria == EXPONENTIAL:
        return math.exp(-xi), 0.0
    y = xi * mean
    if criteria == NORMAL:
        return math.exp(-0.5 * (y - shape) ** 2), (y - shape) * (1.0 - y * mean_slope)
    power = y**shape
    return power * math.exp(-power) / y, (1.0 - power) * (math.log(y) + shape * mean_slope)


@inline
def _append(rule: np.ndarray, count: int, law: Law, xi: float, width: float) -> int:
    if count < MOST_POINTS:
        density, score = _density(law, xi)
        rule[XI + count], rule[WEIGHT + count], rule[BY_SHAPE + count] = xi, density * width, score
    return count + 1


@routine
def _cover(
    rule: np.ndarray, count: int, law: Law, span: tuple[float, float], kappa: float, base: float,
    least: float,
) -> int:  # fmt: skip
    """Add Gauss nodes over a span of xi; `least` of them would do for its density alone.

    The spread of the steps to a criterion grows as its square root, so the nodes are even in that.
    """
    low, high = span
    root_low, root_high = math.sqrt(base + kappa * low), math.sqrt(base + kappa * high)
    wanted = math.hypot(least, 4.5 * (root_high - root_low)) + min(2.0 * kappa * (high - low), 2.5)
    pieces = math.ceil(wanted / MOST_NODES)
    order = min(math.ceil(wanted / pieces) + 3 * (pieces > 1), MOST_NODES)
    slope = (high - low) / (root_low + root_high)
    for piece in range(pieces):
        for j in range(order):
            share = (piece + 0.5 + 0.5 * NODES[order, j]) / pieces
            root = root_low + share * (root_high - root_low)
            xi, width = low + slope * share * (root + root_low), slope * root * WEIGHTS[order, j]
            count = _append(rule, count, law, xi, width / pieces)
    return count


@inline
def _cover_weibull(rule: np.ndarray, law: Law, kappa: float, base: float) -> int:
    """The density is singular at zero: a power map takes the start, and growing spans the rest."""
    _, shape, mean, _ = law
    last, power = WEIBULL_TAIL ** (1.0 / shape) / mean, max(4.0 / shape, 1.0)
    edge, count, order = min(0.7 ** (1.0 / shape) / mean, 0.7 / kappa), 0, 12
    for j in range(order):
        share = 0.5 + 0.5 * NODES[order, j]
        xi = edge * share**power
        count = _append(rule, count, law, xi, 0.5 * WEIGHTS[order, j] * power * xi / share)
    while edge < last:
        stop = min(6.0 * edge, last)
        count = _cover(rule, count, law, (edge, stop), kappa, base, 11.0 + min(shape, 4.0))
        edge = stop
    return count


@routine
def fill_rule(rule: np.ndarray, criteria: int, kappa: float, shape: float, smaller: float) -> int:
    """Return the number of points, which ascend. More than MOST_POINTS means failure.

    `smaller` is the smaller criterion before anything is added.
    """
    if kappa < 1e-5:
        rule[XI], rule[WEIGHT], rule[BY_SHAPE] = 1.0, 1.0, 0.0
        return 1
    law, base = _law(criteria, shape), smaller + 1.0
    if criteria == WEIBULL:
        count = _cover_weibull(rule, law, kappa, base)
    else:
        span, least = (0.0, TAIL), 10.0
        if criteria == RECTANGULAR:
            span, least = (0.0, 2.0), 4.0
        elif criteria == NORMAL:
            reach = math.sqrt(2.0 * TAIL)
            span = max(shape - reach, 0.0) / law[2], (shape + reach) / law[2]
            least = 10.0 + 1.2 * (span[1] - span[0]) * law[2]
        count = _cover(rule, 0, law, span, kappa, base, least)
    if count <= MOST_POINTS:
        mass = score = 0.0
        for j in range(count):
            mass += rule[WEIGHT + j]
            score += rule[WEIGHT + j] * rule[BY_SHAPE + j]
        for j in range(count):
            rule[WEIGHT + j] /= mass
            rule[BY_SHAPE + j] = rule[WEIGHT + j] * (rule[BY_SHAPE + j] - score / mass)
    return count


@routine
def fill_excess_rule(rule: np.ndarray, kappa: float, smaller: float) -> int:
    """A rule that takes away an exponential density's continuation below zero.

    That runs down to where the smaller criterion vanishes. The first point is that limit, which
    moves with the parameters and so counts in the slopes.
    """
    low = -smaller / kappa
    rule[XI], rule[WEIGHT] = low, math.exp(-low) / kappa
    least = 5.0 - low + 0.7 * smaller
    count = _cover(rule, 1, _law(EXPONENTIAL, 1.0), (low, 0.0), kappa, smaller + 1.0, least)
    for j in range(count):
        rule[WEIGHT + j] *= -1.0
    return count

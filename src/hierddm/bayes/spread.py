"""The sampler's coordinates for the SDs, leans and correlations, with their prior, compiled.

An SD is softness * softplus(y): like exp(y) when small, and linear when large. A gain and the SD of
the effect that it mostly scales can stand in for each other, so the data put them on a ring. Such a
pair gets polar coordinates: the radius is treated as an SD, and the angle is pi / 2 * expit(y).
A lean is a slope of people's effects on their levels, so it is scaled by such a slope's error.
"""

import math
from typing import NamedTuple

import numpy as np

from hierddm.bayes.covariance import Hierarchy, unit_rows
from hierddm.numerics.compiling import allocating, inline


class Coordinates(NamedTuple):
    scale: np.ndarray
    """Of the priors on the SDs and leans."""
    least: np.ndarray
    """The prior on an SD is multiplied by SD^2 / (SD^2 + least^2)."""
    lkj_power: np.ndarray
    centre: np.ndarray
    stretch: np.ndarray
    softness: np.ndarray
    """Zero marks an angle."""
    rings: np.ndarray
    """For each ring, its SD and then its gain."""
    ring_weights: np.ndarray
    """The size of the effect that the gain scales."""
    lean_errors: np.ndarray
    """For each lean: a person's error variance in the effect, and the levels' sum of squares."""


@inline
def _lean_width(c: Coordinates, h: Hierarchy, spread: np.ndarray, n: int) -> tuple[float, float]:
    """With the slope of its log in the effect's SD."""
    sd = spread[h.subject_sd[0, h.leans[n, 0]]]
    variance = sd * sd + c.lean_errors[2 * n]
    from_data = c.lean_errors[2 * n + 1] / variance
    precision = from_data + c.scale[h.sds + n] ** -2.0
    return 1.0 / math.sqrt(precision), from_data / precision * sd / variance


@allocating
def spread_at(c: Coordinates, h: Hierarchy, unit: np.ndarray) -> tuple[np.ndarray, float]:
    """The spread, and its log prior with the Jacobian."""
    spread, total = np.zeros(len(c.centre)), 0.0
    for i in range(len(spread)):
        y = spread[i] = c.centre[i] + c.stretch[i] * unit[i]
        if i < h.sds:
            soft = max(y, 0.0) + math.log1p(math.exp(-abs(y)))
            spread[i] = c.softness[i] * soft if c.softness[i] else 0.5 * np.pi * math.exp(y - soft)
            total += y - soft if c.softness[i] else y - 2.0 * soft
    for n in range(len(c.ring_weights)):
        sd, gain = c.rings[2 * n], c.rings[2 * n + 1]
        radius, angle = spread[sd], spread[gain]
        spread[sd] = radius * math.cos(angle)
        spread[gain] = radius * math.sin(angle) / c.ring_weights[n]
        total += math.log(radius)
    for n in range(len(h.leans)):
        i, width = h.sds + n, _lean_width(c, h, spread, n)[0]
        spread[i] = c.centre[i] + width * c.stretch[i] * unit[i]
        total += math.log(width)
    for i in range(len(c.scale)):
        total -= 0.5 * (spread[i] / c.scale[i]) ** 2.0
        if i < h.sds and c.least[i]:
            total -= math.log1p((c.least[i] / spread[i]) ** 2.0)
    length = unit_rows(h, spread)[1]
    for i in range(len(length)):
        total -= c.lkj_power[i] * math.log(length[i])
    return spread, total


@allocating
def spread_back(
    c: Coordinates, h: Hierarchy, spread: np.ndarray, weight: float, by: np.ndarray
) -> None:
    """Add `weight` times the prior's part, and turn a gradient by the spread into one by `unit`."""
    length, polar = unit_rows(h, spread)[1], spread.copy()
    for i in range(len(spread)):
        if i < len(c.scale):
            by[i] -= weight * spread[i] / (c.scale[i] * c.scale[i])
            if i < h.sds and c.least[i]:
                by[i] += weight * 2.0 / (spread[i] * (1.0 + (spread[i] / c.least[i]) ** 2.0))
        else:
            row = h.pairs[i - len(c.scale), 0]
            by[i] -= weight * c.lkj_power[row] * spread[i] / (length[row] * length[row])
    for n in range(len(h.leans)):
        i, (width, slope) = h.sds + n, _lean_width(c, h, spread, n)
        by[h.subject_sd[0, h.leans[n, 0]]] += slope * (by[i] * (spread[i] - c.centre[i]) + weight)
        by[i] *= width
    for n in range(len(c.ring_weights)):
        sd, gain, size = c.rings[2 * n], c.rings[2 * n + 1], c.ring_weights[n]
        polar[sd] = math.hypot(spread[sd], size * spread[gain])
        polar[gain] = math.atan2(size * spread[gain], spread[sd])
        by[sd], by[gain] = (
            (by[sd] * spread[sd] + by[gain] * spread[gain] + weight) / polar[sd],
            by[gain] * spread[sd] / size - by[sd] * size * spread[gain],
        )
    for i in range(len(spread)):
        if i < h.sds and c.softness[i]:
            slope = -math.expm1(-polar[i] / c.softness[i])
            by[i] = by[i] * c.softness[i] * slope + weight * (1.0 - slope)
        elif i < h.sds:
            share = polar[i] / (0.5 * np.pi)
            by[i] = by[i] * polar[i] * (1.0 - share) + weight * (1.0 - 2.0 * share)
        by[i] *= c.stretch[i]

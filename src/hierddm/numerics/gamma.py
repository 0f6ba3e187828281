"""Gamma functions on lanes, with their derivatives by the shape."""

from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.elementary import exp, log
from hierddm.numerics.lanes import Lanes, any_lane, maximum, minimum, splat, where

# Arguments are raised by this much, to where Stirling's series holds to rounding error.
_LIFT = 12
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)


@inline
def _lifted(x: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Gamma(y) / Gamma(x), log y and Stirling's correction at y = x + _LIFT, and digamma(x)."""
    product, slope = x, splat(1.0)
    for j in range(1, _LIFT):
        product, slope = product * (x + j), slope * (x + j) + product
    inverse, log_y = 1.0 / (x + _LIFT), log(x + _LIFT)
    square, series, bend = inverse * inverse, splat(0.0), splat(0.0)
    for j in range(len(_STIRLING) - 1, -1, -1):
        series = series * square + _STIRLING[j]
        bend = bend * square + _STIRLING[j] * (2 * j + 1)
    return product, log_y, series * inverse, log_y - 0.5 * inverse - bend * square - slope / product


@routine
def log_rising(x: Lanes, step: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """log(Gamma(x + step) / Gamma(x)), digamma(x + step) and digamma(x).

    Unlike a difference of log gammas, the first keeps its accuracy where x is large.
    """
    low_product, _, low_series, low_digamma = _lifted(x)
    product, log_y, series, high_digamma = _lifted(x + step)
    growth = step / (x + _LIFT)
    rounded = 1.0 + growth
    log_growth = log(rounded) + (growth - (rounded - 1.0)) / rounded
    stirling = (x + (_LIFT - 0.5)) * log_growth + step * (log_y - 1.0) + (series - low_series)
    return stirling + log(low_product / product), high_digamma, low_digamma


@inline
def _ascending_series(shape: float, y: Lanes) -> tuple[Lanes, Lanes]:
    """The lower tail over its first term, and the slope of that in the shape."""
    term = series = splat(1.0)
    slope, harmonic, n = splat(0.0), 0.0, shape
    while any_lane(term > 1e-14 * series):
        n += 1.0
        harmonic += 1.0 / n
        term *= y * (1.0 / n)
        series += term
        slope -= term * harmonic
    return series, slope


@inline
def _continued_fraction(shape: float, y: Lanes) -> tuple[Lanes, Lanes]:
    """y^shape e^-y over the upper incomplete gamma function, and its slope in the shape."""
    fraction, slope = y + (1.0 - shape), splat(-1.0)
    # Steed's method: the fraction is a sum of ever smaller changes.
    d = 1.0 / (fraction + 2.0)
    d_slope = d * d
    change, change_slope = (shape - 1.0) * d, d + (shape - 1.0) * d_slope
    n = 1.0
    while any_lane(abs(change) + 1e-3 * abs(change_slope) > 1e-12 * fraction):
        fraction += change
        slope += change_slope
        n += 1.0
        part, part_slope = n * (shape - n) * d, n * (d + (shape - n) * d_slope)
        d = 1.0 / (y + (2.0 * n + 1.0 - shape) + part)
        d_slope = d * d * (1.0 - part_slope)
        factor, factor_slope = -part * d, -(part_slope * d + part * d_slope)
        change, change_slope = change * factor, change_slope * factor + change * factor_slope
    return fraction, slope


@inline
def log_upper_tail(
    shape: float, y: Lanes, log_term: Lanes, term_slope: Lanes
) -> tuple[Lanes, Lanes]:
    """The log of the chance that a gamma variable exceeds y, and its slope in the shape.

    `log_term` is log(y^shape e^-y / Gamma(shape + 1)), and `term_slope` is its slope in the shape.
    """
    switch = shape + 3.0
    value = slope = splat(0.0)
    if any_lane(y <= switch):
        series, series_slope = _ascending_series(shape, minimum(y, switch))
        term = exp(log_term)
        tail = 1.0 - term * series
        value, slope = log(tail), -term * (series_slope + series * term_slope) / tail
    if any_lane(y > switch):
        fraction, fraction_slope = _continued_fraction(shape, maximum(y, switch))
        value = where(y > switch, log_term + log(shape / fraction), value)
        slope = where(y > switch, term_slope + 1.0 / shape - fraction_slope / fraction, slope)
    return value, slope

"""The two series for the Wiener first-passage density, with derivatives, on lanes.

For the boundary that is hit, x is the distance to it and mu the drift toward it. The density is
g(t, x) M(t, x): g is the density without drift, and
M = exp((eta^2 x^2 + 2 mu x - mu^2 t) / 2D) / sqrt(D), with D = 1 + eta^2 t, is the drift's factor
averaged over a normal drift. Every result is multiplied by exp(-shift).
"""

import math

import numpy as np

from hierddm.numerics.compiling import inline
from hierddm.numerics.elementary import exp, sin_cos_pi
from hierddm.numerics.lanes import Lanes, any_lane, maximum, minimum, splat, sqrt, where
from hierddm.numerics.mills import signed_tail

# In t / a^2. Four images hold to 1e-8 below the first, and four sines above the second.
SMALL_TIME_UNTIL, LARGE_TIME_FROM = 0.27, 0.2
# An image is left out when its exponent lies this far below the first's.
NEGLIGIBLE = 22.0

type Path = tuple[Lanes, Lanes, Lanes]
"""mu, a, eta."""
type Terms = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]
"""The density and its derivatives by mu, a (with x fixed), eta and x."""
type Averaged = tuple[Terms, Lanes]
"""The mean over starts, and its derivative by the half range h."""
type Sines = tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]
"""Sums over starts x + hu: of the sines times 1, u and u^2, of the cosines times 1 and u, and of
the sines times k^2."""


@inline
def small_time(t: Lanes, path: Path, x: Lanes, shift: float) -> Terms:
    """The images k = -2..2, each relative to k = 0."""
    (mu, a, eta), rate = path, 1.0 / t
    far = exp(maximum(-4.0 * a * a * rate, -140.0))
    p = exp(maximum(-2.0 * a * (a - x) * rate, -60.0))
    q, p2 = far / p, p * p * far
    rp, rq, rp2 = x - 2.0 * a, x + 2.0 * a, x - 4.0 * a
    gp, gq, gp2 = rp * p, rq * q, rp2 * p2
    dp, dq, dp2 = p - gp * rp * rate, q - gq * rq * rate, p2 - gp2 * rp2 * rate
    inverse_d = 1.0 / (1.0 + eta * eta * t)
    d = (x - mu * t) * inverse_d
    size = exp(-0.5 * d * (x - mu * t) * rate - shift) * rate
    size *= sqrt(inverse_d * rate * (0.5 / np.pi))
    # Near a boundary the images cancel in pairs, so k = -2 needs its partner k = 2.
    gq2 = (x + 4.0 * a) * q * q * far
    f, by_a = size * (x + (gp + gq) + (gp2 + gq2)), size * (2.0 * (dq - dp) - 4.0 * dp2)
    by_x = size * (1.0 - x * x * rate + (dp + dq) + dp2) + f * (x - d) * rate
    return f, f * d, by_a, f * eta * (d * d - t * inverse_d), by_x


@inline
def harmonics(w: Lanes, weight: Lanes) -> tuple[Lanes, ...]:
    """k sin(k pi w), and then k^2 cos(k pi w), for k = 1..4, all times `weight`."""
    sine, cosine = sin_cos_pi(w)
    s, c, c2 = weight * sine, weight * cosine, 2.0 * cosine * cosine - 1.0
    return (
        s, 4.0 * s * cosine, 3.0 * s * (2.0 * c2 + 1.0), 16.0 * s * cosine * c2,
        c, 4.0 * weight * c2, 9.0 * c * (2.0 * c2 - 1.0), 16.0 * weight * (2.0 * c2 * c2 - 1.0),
    )  # fmt: skip


@inline
def no_sines() -> Sines:
    zero = splat(0.0)
    return zero, zero, zero, zero, zero, zero


@inline
def _first_exponent(t: Lanes, a: Lanes) -> Lanes:
    return -0.5 * np.pi**2 * t * (1.0 / a) * (1.0 / a)


@inline
def late_shape(t: Lanes, path: Path, x: Lanes, h: Lanes, shift: float) -> tuple[Lanes, ...]:
    """The first sine's exponent from the start x + hu, as a quadratic in u, and then the next three
    sines' decay relative to it."""
    mu, a, eta = path
    inverse_d, first = 1.0 / (1.0 + eta * eta * t), _first_exponent(t, a)
    slow = exp(maximum(first, -30.0))
    second = slow * slow * slow
    third = second * second * slow * slow
    return (
        first - shift + 0.5 * (x * (eta * eta * x + 2.0 * mu) - mu * mu * t) * inverse_d,
        h * (eta * eta * x + mu) * inverse_d, 0.5 * h * h * eta * eta * inverse_d,
        second, third, third * second * second * slow,
    )  # fmt: skip


@inline
def add_sines(sums: Sines, shape: tuple[Lanes, ...], u: float, k: tuple[Lanes, ...]) -> Sines:
    """Add the start x + hu, whose `harmonics` are `k`."""
    level, slope, bend, second, third, fourth = shape
    size = exp(level + u * (slope + u * bend))
    sines = size * (k[0] + k[1] * second + k[2] * third + k[3] * fourth)
    cosines = size * (k[4] + k[5] * second + k[6] * third + k[7] * fourth)
    ageing = k[0] + k[1] * (4.0 * second) + k[2] * (9.0 * third) + k[3] * (16.0 * fourth)
    return (
        sums[0] + sines, sums[1] + u * sines, sums[2] + (u * u) * sines,
        sums[3] + cosines, sums[4] + u * cosines, sums[5] + size * ageing,
    )  # fmt: skip


@inline
def from_sines(t: Lanes, path: Path, x: Lanes, h: Lanes, sums: Sines) -> Averaged:
    mu, a, eta = path
    inverse_d, inverse_a = 1.0 / (1.0 + eta * eta * t), 1.0 / a
    factor = np.pi * inverse_a * inverse_a * sqrt(inverse_d)
    f, f1, f2 = factor * sums[0], factor * sums[1], factor * sums[2]
    g, g1 = factor * (np.pi * inverse_a) * sums[3], factor * (np.pi * inverse_a) * sums[4]
    d, e, pull = (x - mu * t) * inverse_d, h * inverse_d, (eta * eta * x + mu) * inverse_d
    by_mu = d * f + e * f1
    by_a = (-2.0 * (_first_exponent(t, a) * factor * sums[5] + f) - x * g - h * g1) * inverse_a
    by_eta = eta * (d * by_mu + e * (d * f1 + e * f2) - t * inverse_d * f)
    by_x, by_h = g + pull * f + eta * eta * e * f1, g1 + pull * f1 + eta * eta * e * f2
    return (f, by_mu, by_a, by_eta, by_x), by_h


@inline
def large_time(t: Lanes, path: Path, x: Lanes) -> Terms:
    """The sines k = 1..4, from one start."""
    h, k = splat(0.0), harmonics(x / path[1], splat(1.0))
    sums = add_sines(no_sines(), late_shape(t, path, x, h, 0.0), 0.0, k)
    return from_sines(t, path, x, h, sums)[0]


@inline
def blend(late: Lanes, p: Terms, q: Terms) -> Terms:
    return (
        where(late, p[0], q[0]), where(late, p[1], q[1]), where(late, p[2], q[2]),
        where(late, p[3], q[3]), where(late, p[4], q[4]),
    )  # fmt: skip


@inline
def small_time_over_starts(t: Lanes, path: Path, x: Lanes, h: Lanes, shift: float) -> Averaged:
    """The mean over starts in x +- h, in closed form, and then its derivative by h.

    Image k is (x + 2ka) times a normal curve in x, so all that is needed are that curve's first
    three moments over the range. They cancel when h is tiny beside its SD.
    """
    mu, a, eta = path
    rate, big_d = 1.0 / t, 1.0 + eta * eta * t
    inverse_d, variance = 1.0 / big_d, t * big_d
    sd = sqrt(variance)
    precision = inverse_d * rate
    inverse_sd = sd * precision
    low, high = x - h, x + h
    u0, u1 = low - mu * t, high - mu * t
    f = by_mu = spread = by_a = at_low = at_high = splat(0.0)
    for k in (0.0, -1.0, 1.0, -2.0):
        j = 2.0 * k * a
        drop_low, drop_high = j * (low + 0.5 * j) * rate, j * (high + 0.5 * j) * rate
        if not any_lane(minimum(drop_low, drop_high) < NEGLIGIBLE):
            break
        y0, y1 = u0 + j * big_d, u1 + j * big_d
        e0 = e1 = m0 = splat(0.0)
        if any_lane(drop_low < NEGLIGIBLE):
            e0 = exp(-0.5 * u0 * u0 * precision - (drop_low + shift))
            m0 = signed_tail(y0, e0, inverse_sd)
        if any_lane(drop_high < NEGLIGIBLE):
            e1 = exp(-0.5 * u1 * u1 * precision - (drop_high + shift))
            m0 -= signed_tail(y1, e1, inverse_sd)
        inside = where(y0 < 0.0, y1, -1.0) >= 0.0
        if any_lane(inside):
            peak = j * (0.5 * j * eta * eta - mu) - shift
            m0 += math.sqrt(2.0 * np.pi) * exp(where(inside, peak, -1e3))
        m0 *= sd
        m1 = variance * (e0 - e1)
        m2 = variance * (m0 + y0 * e0 - y1 * e1)
        m3 = variance * (2.0 * m1 + y0 * y0 * e0 - y1 * y1 * e1)
        b = (mu - j * eta * eta) * t
        f0, f1, f2 = m1 + b * m0, m2 + b * m1, m3 + b * m2
        moved = f1 * inverse_d - j * f0
        f += f0
        by_mu += moved
        spread += (f2 * inverse_d - j * f1) * inverse_d - j * moved
        by_a += 2.0 * k * (m0 - (f1 + b * f0) * rate)
        at_low += (low + j) * e0
        at_high += (high + j) * e1
    inverse_h = 1.0 / h
    factor = rate * inverse_sd * inverse_h * (0.5 / math.sqrt(2.0 * np.pi))
    by_eta, by_x = eta * (spread - f * t * inverse_d), at_high - at_low
    terms = factor * f, factor * by_mu, factor * by_a, factor * by_eta, factor * by_x
    return terms, factor * (at_high + at_low - f * inverse_h)


@inline
def log_size(t: Lanes, path: Path, x: Lanes, h: Lanes) -> Lanes:
    """About the largest exponent that either series will meet."""
    mu, a, eta = path
    late = t > LARGE_TIME_FROM * a * a
    size = splat(-math.inf)
    for start in (x - h, x + h, minimum(maximum(mu * t, x - h), x + h)):
        exponent = -0.5 * (start - mu * t) * (start - mu * t) / (t * (1.0 + eta * eta * t))
        decay = 0.5 * (start * start / t - np.pi**2 * t / (a * a))
        size = maximum(size, where(late, exponent + decay, exponent))
    return size

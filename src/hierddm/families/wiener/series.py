"""The two series for the Wiener first-passage density, with derivatives, on lanes.

For the boundary that is hit, x is the distance to it and mu the drift toward it. The density is
g(t, x) M(t, x): g is the density without drift, and
M = exp((eta^2 x^2 + 2 mu x - mu^2 t) / 2D) / sqrt(D), with D = 1 + eta^2 t, is the drift's factor
averaged over a normal drift. Every result is multiplied by exp(-shift).
"""

import math

import numpy as np

from hierddm.numerics.compiling import inline
from hierddm.numerics.elementary import exp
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


@inline
def _with_drift(t: Lanes, path: Path, x: Lanes, exponent: Lanes, g: tuple[Lanes, ...]) -> Terms:
    """From g exp(exponent - x^2 / 2t), given as g and its slopes in x and a."""
    mu, _, eta = path
    inverse_d, rate = 1.0 / (1.0 + eta * eta * t), 1.0 / t
    d = (x - mu * t) * inverse_d
    size = exp(exponent - 0.5 * d * (x - mu * t) * rate) * sqrt(inverse_d)
    f = size * g[0]
    return (
        f,
        f * d,
        size * g[2],
        f * eta * (d * d - t * inverse_d),
        size * g[1] + f * (x - d) * rate,
    )


@inline
def small_time(t: Lanes, path: Path, x: Lanes, shift: float) -> Terms:
    """The images k = -2..2, each relative to k = 0."""
    a, rate = path[1], 1.0 / t
    far = exp(maximum(-4.0 * a * a * rate, -140.0))
    p = exp(maximum(-2.0 * a * (a - x) * rate, -60.0))
    q, p2 = far / p, p * p * far
    rp, rq, rp2 = x - 2.0 * a, x + 2.0 * a, x - 4.0 * a
    gp, gq, gp2 = rp * p, rq * q, rp2 * p2
    dp, dq, dp2 = p - gp * rp * rate, q - gq * rq * rate, p2 - gp2 * rp2 * rate
    factor = rate * sqrt(rate * (0.5 / np.pi))
    # Near a boundary the images cancel in pairs, so k = -2 needs its partner k = 2.
    gq2 = (x + 4.0 * a) * q * q * far
    g = factor * (x + (gp + gq) + (gp2 + gq2))
    by_x = factor * (1.0 - x * x * rate + (dp + dq) + dp2)
    return _with_drift(t, path, x, splat(-shift), (g, by_x, factor * (2.0 * (dq - dp) - 4.0 * dp2)))


@inline
def sine_decays(t: Lanes, a: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The first sine's exponent, and the next three's decay relative to it."""
    first = -0.5 * np.pi**2 * t / (a * a)
    slow = exp(maximum(first, -30.0))
    second = slow * slow * slow
    third = second * second * slow * slow
    return first, second, third, third * second * second * slow


@inline
def large_time(
    t: Lanes, path: Path, x: Lanes, angle: tuple[Lanes, Lanes], decays: tuple[Lanes, ...],
    shift: float,
) -> Terms:  # fmt: skip
    """`angle` is the sine and cosine of pi x / a."""
    (s, c), (first, second, third, fourth), inverse_a = angle, decays, 1.0 / path[1]
    c2, s2 = 2.0 * c * c - 1.0, 2.0 * s * c
    g2, g3, g4 = 2.0 * s2 * second, 3.0 * s * (2.0 * c2 + 1.0) * third, 8.0 * s2 * c2 * fourth
    higher = 9.0 * c * (2.0 * c2 - 1.0) * third + 16.0 * (2.0 * c2 * c2 - 1.0) * fourth
    factor = np.pi * inverse_a * inverse_a
    g = factor * (s + g2 + g3 + g4)
    by_x = factor * np.pi * inverse_a * (c + 4.0 * c2 * second + higher)
    ageing = -2.0 * first * factor * (s + 4.0 * g2 + 9.0 * g3 + 16.0 * g4)
    by_a = (ageing - 2.0 * g - by_x * x) * inverse_a
    return _with_drift(t, path, x, first - shift + 0.5 * x * x * (1.0 / t), (g, by_x, by_a))


@inline
def blend(late: Lanes, p: Terms, q: Terms) -> Terms:
    return (
        where(late, p[0], q[0]), where(late, p[1], q[1]), where(late, p[2], q[2]),
        where(late, p[3], q[3]), where(late, p[4], q[4]),
    )  # fmt: skip


@inline
def small_time_over_starts(
    t: Lanes, path: Path, x: Lanes, h: Lanes, shift: float
) -> tuple[Terms, Lanes]:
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
    f = by_mu = spread = by_a = at_low = at_high = splat(0.0)
    for k in (0.0, -1.0, 1.0, -2.0):
        j = 2.0 * k * a
        drop_low, drop_high = j * (low + 0.5 * j) * rate, j * (high + 0.5 * j) * rate
        if not any_lane(minimum(drop_low, drop_high) < NEGLIGIBLE):
            break
        u0, u1 = low - mu * t, high - mu * t
        e0 = exp(-0.5 * u0 * u0 * precision - (drop_low + shift))
        e1 = exp(-0.5 * u1 * u1 * precision - (drop_high + shift))
        y0, y1 = u0 + j * big_d, u1 + j * big_d
        m0 = signed_tail(y0, e0, inverse_sd) - signed_tail(y1, e1, inverse_sd)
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

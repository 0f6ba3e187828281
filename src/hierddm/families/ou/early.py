"""The density at short times: the Wiener density times a closed-form correction.

By Girsanov's theorem the correction is a mean over paths of exp(-integral of drift^2 / 2). Given
its end, a path is a Bessel bridge, and two cumulants of the area under it are enough while
decay * drift * t^1.5 is small. The exponent stays quadratic in the drift, so sv integrates exactly.
"""

import math

import numpy as np

from hierddm.families.contract import BATCH
from hierddm.families.ou.layout import (
    BY_A,
    BY_DECAY,
    BY_DRIFT,
    BY_HALF,
    BY_SV,
    BY_X,
    DECAY,
    RESULT,
    SV,
    TIMES,
    A,
    F,
    V,
    distance,
    half_range,
)
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.elementary import exp
from hierddm.numerics.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    largest,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
)
from hierddm.numerics.lobatto import NODES, WEIGHTS, choose_rule
from hierddm.numerics.mills import mills

# Beyond this x^2 / t the density is below exp(-80) for any ordinary drift, and no contour holds.
BALLISTIC = 324.0
TOLERANCE = 5e-6
# Starts whose exponent lies this far below the best start's are left out.
NEGLIGIBLE = 19.0


@inline
def _likely_starts(t: Lanes, mu: Lanes, eta: Lanes, x: Lanes, h: Lanes) -> tuple[Lanes, ...]:
    """The part of x +- h that matters, as offsets from x, and its best exponent."""
    variance, centre = t * (1.0 + eta * eta * t), mu * t - x
    gap = minimum(maximum(centre, -h), h) - centre
    reach = sqrt(gap * gap + 2.0 * NEGLIGIBLE * variance)
    return maximum(-h, centre - reach), minimum(h, centre + reach), -0.5 * gap * gap / variance


@inline
def _area_cumulants(x: Lanes) -> tuple[Lanes, Lanes]:
    """By how much the area under a unit Bessel bridge from x has a larger mean than that under a
    Brownian bridge, and (to 1%) a smaller variance."""
    return 0.5 * mills(x), 1.0 / (16.86 + x * (1.55 + 4.0 * x))


@inline
def _error(work: np.ndarray, x: float, drift: float, t: float) -> float:
    """About the relative error at time t, from the terms that are left out."""
    a, beta, h = work[A], work[DECAY], half_range(work)
    root, age = math.sqrt(t), beta * t
    bend = beta * (drift + beta * x) * t * root
    terms = bend * (bend * (3e-4 + 1e-3 * bend) + 0.02 * age * age) + 0.006 * age**4
    farthest = min(max(drift * t, x - h) + 2.0 * root, x + h)
    # The slope by the decay must hold even where there is no decay.
    mirrored = max(beta, 2.0) * (drift + beta * x) * t * t / a
    mirrored *= math.exp(-2.0 * a * (a - farthest) / t)
    return terms / (1.0 + (x - h) ** 2 / (4.0 * t)) + mirrored


@routine
def last_early_octave(work: np.ndarray, upper: bool, drift: float) -> int:
    """The k for which this route serves times below 2^k, with mean drifts up to `drift`."""
    x = distance(work, upper)
    octave = math.frexp(0.1 * work[A] ** 2)[1] - 1
    t = math.ldexp(1.0, octave)
    while (x - half_range(work)) ** 2 < 0.5 * BALLISTIC * t:
        if _error(work, x, drift + work[SV] * (2.0 + work[SV] * x), t) < TOLERANCE:
            break
        octave, t = octave - 1, 0.5 * t
    return octave


@inline
def _at_start(
    x: Lanes, t: Lanes, clock: tuple[Lanes, ...], cell: tuple[float, ...]
) -> tuple[Lanes, ...]:
    """For one start: the exponent, the factor before it, that factor's slope by a, and the slopes
    of the log density by the drift, by sv and by the decay."""
    mu, a, eta, beta = cell
    rate, root, inverse_root, stiffness, stiffening, shortened = clock
    extra, deficit = _area_cumulants(x * inverse_root)
    extra, deficit = extra * (t * root), deficit * (t * t * t)
    n, w, span = mu - 0.5 * beta * x, x - beta * extra, shortened + beta * beta * deficit
    inverse_d = 1.0 / (1.0 + eta * eta * span)
    d, age, free = (w - n * span) * inverse_d, 0.5 * beta * t, 0.5 * x * x * rate
    exponent = 0.5 * (eta * eta * w * w + n * (2.0 * w - n * span)) * inverse_d
    exponent += age * (1.0 - age) + 0.5 * beta * beta * extra * x - free * stiffness

    likely = n + eta * eta * d
    by_span = -0.5 * (likely * likely + eta * eta * inverse_d)
    by_beta = by_span * (2.0 * beta * deficit - shortened * shortened * rate * stiffening)
    by_beta += t * (0.5 - age) + (beta * x - likely) * extra - 0.5 * x * d - free * stiffening

    mirror, root_d = 2.0 * a - x, sqrt(inverse_d)
    drop, image = 2.0 * a * (a - x) * rate, splat(0.0)
    if any_lane(drop < NEGLIGIBLE):
        image = exp(-minimum(drop, 60.0)) * root_d
    by_a = 2.0 * image * (mirror * mirror * rate - 1.0)
    return exponent, x * root_d - mirror * image, by_a, d, eta * (d * d - span * inverse_d), by_beta


@inline
def _clock(t: Lanes, beta: float) -> tuple[Lanes, ...]:
    """What depends on time alone. The stiffness is u coth u, with u = beta t / 2."""
    rate, u = 1.0 / t, 0.5 * beta * t
    divisor = 1.0 / (15.0 + u * u)
    stiffness, root = (15.0 + 6.0 * u * u) * divisor, sqrt(t)
    return rate, root, root * rate, stiffness, 75.0 * u * t * divisor * divisor, t / stiffness


@inline
def _steepness(t: Lanes, mu: Lanes, eta: Lanes, x: Lanes, h: Lanes, a: float) -> Lanes:
    low, high, _ = _likely_starts(t, mu, eta, x, h)
    slope = (mu * t - x - 0.5 * (low + high)) / (t * (1.0 + eta * eta * t))
    weight = maximum(1.0 - 2.0 * a * (a - x - high) / (16.0 * t), 0.0)
    steepest = maximum(abs(slope), abs(slope + 2.0 * a / t) * weight * weight)
    half = 0.5 * (high - low)
    linear, quadratic = half * (steepest + 1.7 / sqrt(t)), 0.65 * half * half / t
    return sqrt(linear * linear + quadratic * quadratic)


@routine
def early_density(work: np.ndarray, upper: bool, count: int) -> float:
    """Fill RESULT, but for its slope by time, at TIMES. Return its log scale."""
    mu, a, eta, beta = work[V] if upper else -work[V], work[A], work[SV], work[DECAY]
    centre, h = distance(work, upper), half_range(work)
    spread = splat(mu - beta * centre), splat(eta), splat(centre), splat(h)
    steepest, best = splat(0.0), splat(-math.inf)
    for i in range(0, count, WIDTH):
        t = load(work, TIMES + i)
        steepest = maximum(steepest, _steepness(t, *spread, a))
        best = maximum(best, _likely_starts(t, *spread)[2])
    nodes, pieces = choose_rule(min(largest(steepest), 1e3), 1)
    shift = largest(best) if largest(best) < -400.0 else 0.0

    for i in range(0, count, WIDTH):
        t = load(work, TIMES + i)
        clock = _clock(t, beta)
        low, high, _ = _likely_starts(t, *spread)
        half = (high - low) * (0.5 / pieces)
        f = by_a = by_mu = by_eta = by_beta = first = last = splat(0.0)
        for piece in range(pieces):
            for j in range(nodes):
                x = centre + low + half * (2 * piece + 1 + NODES[nodes, j])
                exponent, g, g_a, d_mu, d_eta, d_beta = _at_start(x, t, clock, (mu, a, eta, beta))
                size = exp(minimum(exponent - shift, 600.0))
                last = size * g
                if piece + j == 0:
                    first = last
                term = last * WEIGHTS[nodes, j]
                f += term
                by_a += size * g_a * WEIGHTS[nodes, j]
                by_mu += term * d_mu
                by_eta += term * d_eta
                by_beta += term * d_beta
        height = clock[0] * clock[2] * (0.5 / (h * math.sqrt(2.0 * math.pi)))
        weight, at = height * half, RESULT + i
        store(work, at + F * BATCH, f * weight)
        store(work, at + BY_X * BATCH, (last - first) * height)
        store(work, at + BY_HALF * BATCH, (last + first) * height - f * weight / h)
        store(work, at + BY_A * BATCH, by_a * weight)
        store(work, at + BY_DRIFT * BATCH, by_mu * weight)
        store(work, at + BY_SV * BATCH, by_eta * weight)
        store(work, at + BY_DECAY * BATCH, by_beta * weight)
    return shift

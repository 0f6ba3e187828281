"""The slow route: a race's density as a sum of positive terms, for where the series cancel.

The trapezoid rule runs over the logit of the winner's share p, outward from near the peak, with
four shares at a time. Everything is on a log scale, so no tail is too far.
"""

import math

from hierddm.families.poisson.race import Race, Slopes
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.elementary import exp, log
from hierddm.numerics.gamma import log_rising, log_upper_tail
from hierddm.numerics.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    lane,
    largest,
    maximum,
    minimum,
    pack,
    splat,
    total,
    where,
)

# Shares that add less than exp(-NEGLIGIBLE) of the largest term are left out.
NEGLIGIBLE = 21.0
LOG_HUGE = 300.0
HUGE = math.exp(LOG_HUGE)

type Constants = tuple[float, float, float, float]
"""log Gamma(k), digamma(k), log Gamma(s + 1) and digamma(s + 1)."""


@inline
def _given_share(
    race: Race, constants: Constants, log_u: Lanes, log_y: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """Where the winner expects u counts and the loser y: the log of x times the density, and the
    density's relative slopes in log x, k, s and q."""
    log_gamma_k, psi_k, log_factorial, psi_s = constants
    k, s, q = race.k, race.s, max(race.q, 1e-30)
    u, y = exp(log_u), exp(log_y)
    log_next = s * log_y - y - log_factorial
    log_tail, term_by_s = log_upper_tail(s, y, log_next, log_y - psi_s)
    log_size = k * log_u - u - log_gamma_k + log_tail

    # `term` is G's part of the density, and `extra` what one more count for the loser would add.
    term, extra = splat(1.0), exp(log_next - log_tail)
    f = by_g = by_k = by_s = hazard = splat(0.0)
    g = 0.0
    while g < 2.0 or any_lane(term + extra > 1e-11 * f):
        f += term
        by_g += term * g
        by_k += term * psi_k
        by_s += term_by_s
        hazard += extra * (s + g)
        inverse_k, inverse_s = 1.0 / (k + g), 1.0 / (s + g + 1.0)
        ratio = u * (q * inverse_k)
        term, term_by_s = (term + extra) * ratio, (term_by_s + extra * (log_y - psi_s)) * ratio
        extra *= ratio * (y * inverse_s)
        psi_k, psi_s, g = psi_k + inverse_k, psi_s + inverse_s, g + 1.0
        if any_lane(f > HUGE):
            log_size += where(f > HUGE, LOG_HUGE, 0.0)
            cut = where(f > HUGE, 1.0 / HUGE, 1.0)
            term, extra, term_by_s, f = term * cut, extra * cut, term_by_s * cut, f * cut
            by_g, by_k, by_s, hazard = by_g * cut, by_k * cut, by_s * cut, hazard * cut
    inverse = 1.0 / f
    by_x = k - 1.0 - u + (by_g - hazard) * inverse
    by_q = by_g * inverse * (1.0 / q) - 1.0 / (1.0 - q)
    return log_size + log(f * (1.0 - q)), by_x, log_u - by_k * inverse, by_s * inverse, by_q


@inline
def _shares(position: Lanes, bend: float) -> tuple[Lanes, Lanes, Lanes]:
    """log p, log(1 - p) and the log of the Jacobian. Beyond +-bend the logit runs ever faster,
    since a beta distribution with a small parameter has a very long tail in the logit."""
    right, left = exp(position - bend), exp(-position - bend)
    logit = position + right - left
    rest = log(1.0 + exp(-abs(logit)))
    return minimum(logit, 0.0) - rest, minimum(-logit, 0.0) - rest, log(1.0 + right + left)


@routine
def sum_over_shares(race: Race, x: float) -> tuple[float, Slopes[float]]:
    """The log of a common scale, and the density and its slopes in units of that."""
    alpha, beta, k, s, q = race
    log_x, one = math.log(x), splat(1.0)
    log_gammas, digammas, _ = log_rising(one, pack(k - 1.0, s, 0.0, 0.0))
    constants = lane(log_gammas, 0), lane(digammas, 0), lane(log_gammas, 1), lane(digammas, 1)
    psi = log_rising(pack(alpha, beta, alpha + beta, 1.0), one)[2]
    psi_alpha, psi_beta = lane(psi, 0) - lane(psi, 2), lane(psi, 1) - lane(psi, 2)

    # The integrand is a mixture of terms p^own (1 - p)^other, whose powers set its width.
    added = 0.5 * x * math.sqrt(q)
    own, other = alpha + k + added, beta + min(s, x) + added
    powers = own + other + added
    spacing, bend = (
        2.0 * math.pi / math.sqrt(10.0 * powers + 250.0),
        math.log(powers + x + 1.0) + 3.0,
    )
    centre = min(max(math.log(own / other), -bend), bend)

    scale = -math.inf
    f = by_x = by_alpha = by_beta = by_k = by_s = by_q = splat(0.0)
    for direction in (1.0, -1.0):
        steps = pack(0.5, 1.5, 2.5, 3.5)
        while True:
            log_p, log_rest, stretch = _shares(centre + direction * spacing * steps, bend)
            given = _given_share(race, constants, log_p + log_x, log_rest + log_x)
            log_term = given[0] + alpha * log_p + beta * log_rest + stretch
            highest = max(largest(log_term), scale)
            keep, term = math.exp(scale - highest), exp(maximum(log_term - highest, -700.0))
            f, by_x = f * keep + term, by_x * keep + term * given[1]
            by_alpha = by_alpha * keep + term * (log_p - psi_alpha)
            by_beta = by_beta * keep + term * (log_rest - psi_beta)
            by_k, by_s = by_k * keep + term * given[2], by_s * keep + term * given[3]
            by_q, scale = by_q * keep + term * given[4], highest
            outer = lane(log_term, WIDTH - 1)
            if not outer > min(scale - NEGLIGIBLE, lane(log_term, WIDTH - 2)):
                break
            steps += WIDTH
    scale += math.lgamma(alpha + beta) - math.lgamma(alpha) - math.lgamma(beta)
    return scale + math.log(spacing / x), (
        total(f), total(by_x), total(by_alpha), total(by_beta), total(by_k), total(by_s),
        total(by_q),
    )  # fmt: skip

"""The chance of a decision within a window of time, from one start, in closed form.

Averaged over a normal drift, each image of the small-time series integrates to two normal tails
(Blurton, Kesselmeier & Gondan, 2017). Both are one height times a Mills ratio. The notation is that
of `series`.
"""

import math

from hierddm.families.wiener.series import NEGLIGIBLE, Path, Terms
from hierddm.numerics.compiling import inline
from hierddm.numerics.elementary import exp
from hierddm.numerics.lanes import Lanes, any_lane, maximum, splat, sqrt, where
from hierddm.numerics.mills import signed_tail

MOST_IMAGES = 14
LATEST = 2.0
"""In t / a^2. Later than this, the images cancel too much."""

type Edge = tuple[Lanes, Lanes, Lanes]
"""An end of the window: t, 1 / t, and 1 / sqrt(tD)."""
type Extras = tuple[Lanes, Lanes, Lanes, Lanes]
"""The density at the late and the early edge, the slope in x of their difference, and the size of
the terms that were summed."""


@inline
def edge_at(t: Lanes, eta: Lanes) -> Edge:
    t = maximum(t, 1e-20)
    return t, 1.0 / t, 1.0 / sqrt(t * (1.0 + eta * eta * t))


@inline
def _tails(edge: Edge, mu: Lanes, x: Lanes, r: Lanes, drifts: tuple[Lanes, Lanes]) -> Terms:
    """For the image at distance r: its height over sqrt(tD), both tails, and their arguments."""
    t, rate, inverse_sd = edge
    score = (x - mu * t) * inverse_sd
    height = exp(-0.5 * (score * score + (r - x) * (r + x) * rate) - 0.5 * math.log(2.0 * math.pi))
    y, w = r - drifts[0] * t, r + drifts[1] * t
    direct, mirrored = signed_tail(y, height, inverse_sd), signed_tail(w, height, inverse_sd)
    return height * inverse_sd, direct, mirrored, y, w


@inline
def _passed(late: Lanes, early: Lanes, log_whole: Lanes) -> Lanes:
    """What a tail gains if its argument turns negative within the window."""
    crossed = where(late < 0.0, early, -1.0) >= 0.0
    return exp(where(crossed, log_whole, -1e3)) if any_lane(crossed) else splat(0.0)


@inline
def window_mass(early: Edge, late: Edge, path: Path, x: Lanes) -> tuple[Terms, Extras]:
    mu, a, eta = path
    spread = eta * eta
    pulls = (x - mu * late[0]) * late[2] * late[2], (x - mu * early[0]) * early[2] * early[2]
    # The later the window, the more the images cancel, and the more of them count.
    age = late[0] / (a * a)
    depth = where(age < LATEST, NEGLIGIBLE + 3.5 * age, -math.inf)
    mass = by_mu = by_a = by_eta = by_x = at_late = at_early = rise_by_x = size = splat(0.0)
    for image in range(MOST_IMAGES):
        sign, reflections = 1.0 - 2.0 * (image % 2), 2.0 * ((image + 1) // 2)
        r = reflections * a + sign * x
        if not any_lane(0.5 * (r - x) * (r + x) * late[1] < depth):
            break
        near, far = x - r, x + r
        drifts = mu + near * spread, mu + far * spread
        one, two = _tails(late, mu, x, r, drifts), _tails(early, mu, x, r, drifts)
        whole = _passed(one[3], two[3], 0.5 * near * (mu + drifts[0]))
        direct = sign * (one[1] - two[1] + whole)
        whole = _passed(one[4], two[4], 0.5 * far * (mu + drifts[1]))
        mirrored = sign * (one[2] - two[2] + whole)
        high, low = sign * one[0], sign * two[0]
        timed, first, second = high * late[0] - low * early[0], drifts[0] * direct, far * mirrored
        by_r = drifts[1] * mirrored - first - 2.0 * (high - low + spread * timed)
        mass += direct + mirrored
        by_mu += near * direct + second
        by_a += reflections * by_r
        by_eta += near * near * direct + far * second - 2.0 * r * timed
        by_x += first + drifts[1] * mirrored + sign * by_r
        high, low = high * late[1], low * early[1]
        at_late += r * high
        at_early += r * low
        shift = sign * r - x
        rise_by_x += high * (sign - r * (pulls[0] + shift * late[1]))
        rise_by_x -= low * (sign - r * (pulls[1] + shift * early[1]))
        size += abs(one[1]) + abs(one[2])
    terms = mass, by_mu, by_a, eta * by_eta, by_x
    return terms, (at_late, at_early, rise_by_x, size)

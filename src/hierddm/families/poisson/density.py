"""The Poisson counter's density: one race if criteria are geometric, a mixture if rectangular."""

import math

import numpy as np

from hierddm.families.contract import BATCH, DENSITY, PREPARE
from hierddm.families.poisson.criteria import RECTANGULAR, combs, tooth
from hierddm.families.poisson.difference import LARGEST_X, difference, terms_needed
from hierddm.families.poisson.race import Race, Slopes, seen_by
from hierddm.families.poisson.series import STORE_SIZE, extend_series, start_series
from hierddm.families.poisson.tails import sum_over_shares
from hierddm.numerics.compiling import inline, native, routine
from hierddm.numerics.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    lane,
    load,
    maximum,
    minimum,
    pack,
    splat,
    store,
    where,
)

# The range that is solved. The upper limits bound the running time. A smaller criterion would put
# mass at times shorter than the engine integrates over.
LEAST_CRITERION, MOST_COUNTS, MOST_KAPPA, MOST_RATE = 0.08, 2000.0, 200.0, 5000.0
LEAST_CONCENTRATION, MOST_CONCENTRATION, MOST_LOGIT = 1e-3, 1e6, 30.0
# The series serve where their rounding error is below this share of the density, and where the
# density is so far from underflow that no factor of it is lost.
TOLERANCE, SMALLEST = 2e-8, 1e-150
# The share of the floor that the bound on omitted terms may reach. The bound is 100 times loose.
LEEWAY = 3e-6

# `work`: theta and what follows from it, how many terms each store has, and then the rest.
V, A, Z, CONCENTRATION, KAPPA, RATE, SHARE, REST, Q, GRADIENT, RACES = range(11)
FLOOR, DEPTH, KNOWN = range(11, 14)
STORES, MOST_RACES, ROWS = 48, int(4 * MOST_KAPPA) + 4, 8
LOG_SCALES, ERRORS, MIXTURE = range(64, 64 + 3 * BATCH, BATCH)
FIRST_STORE = MIXTURE + WIDTH * MOST_RACES
WORK_SIZE = FIRST_STORE + STORES * STORE_SIZE

type Part = tuple[float, float, float, float]
"""A race's place in the mixture: the amount added, in units of kappa; its weight; and the slopes
of its weight and of q in kappa."""


@inline
def _add_part(work: np.ndarray, part: Part) -> None:
    store(work, MIXTURE + WIDTH * int(work[RACES]), pack(part[0], part[1], part[2], part[3]))
    work[RACES] += 1.0


@native(PREPARE)
def prepare(theta: np.ndarray, options: np.ndarray, gradient: bool, work: np.ndarray) -> bool:
    v, a, z, concentration, kappa, rate = theta[0], theta[1], theta[2], theta[3], theta[4], theta[5]
    if not (
        abs(v) <= MOST_LOGIT
        and a * min(z, 1.0 - z) >= LEAST_CRITERION
        and 0.0 < a <= MOST_COUNTS
        and LEAST_CONCENTRATION <= concentration <= MOST_CONCENTRATION
        and 0.0 <= kappa <= MOST_KAPPA
        and 0.0 < rate <= MOST_RATE
    ):
        return False
    same = True
    for j in range(RATE + 1):
        same &= work[j] == theta[j]
        work[j] = theta[j]
    if same:
        return True
    work[SHARE], work[REST] = 1.0 / (1.0 + math.exp(-v)), 1.0 / (1.0 + math.exp(v))
    work[GRADIENT], work[RACES], work[Q], work[DEPTH] = gradient, 0.0, 0.0, 0.0
    if options[0] == RECTANGULAR:
        points, finer, slope = combs(kappa)
        for n, chance, change in (points, 1.0 - finer, -slope), (points + 1, finer, slope):
            for j in range(n if chance > 0.0 else 0):
                _add_part(work, (tooth(j, n), chance / n, change / n, 0.0))
    else:
        work[Q] = kappa / (1.0 + kappa)
        _add_part(work, (0.0, 1.0, 0.0, 1.0 / (1.0 + kappa) ** 2))
    for j in range(min(int(work[RACES]), STORES)):
        work[KNOWN + j] = 0.0
    return True


@inline
def _race(work: np.ndarray, number: int) -> tuple[Race, Part]:
    entry = load(work, MIXTURE + WIDTH * number)
    part = lane(entry, 0), lane(entry, 1), lane(entry, 2), lane(entry, 3)
    added, a, z, concentration = part[0] * work[KAPPA], work[A], work[Z], work[CONCENTRATION]
    alpha, beta = concentration * work[SHARE], concentration * work[REST]
    race = Race(alpha, beta, a * (1.0 - z) + added, a * z + added, work[Q])
    return race, part


@inline
def _by_theta[T: (float, Lanes)](
    work: np.ndarray, upper: bool, part: Part, time: T, slopes: Slopes[T]
) -> tuple[T, ...]:
    """A race's contribution to each row of `out`."""
    f, by_log_x, by_alpha, by_beta, by_k, by_s, by_q = slopes
    if not upper:
        by_alpha, by_beta, by_k, by_s = by_beta, by_alpha, by_s, by_k
    added, weight, weight_slope, q_slope = part
    rate, share, rest, z = work[RATE], work[SHARE], work[REST], work[Z]
    size = weight * rate
    return (
        size * f,
        size * by_log_x / time,
        (size * work[CONCENTRATION] * share * rest) * (by_alpha - by_beta),
        (size * (1.0 - z)) * by_k + (size * z) * by_s,
        (size * work[A]) * (by_s - by_k),
        (size * share) * by_alpha + (size * rest) * by_beta,
        (size * added) * (by_k + by_s) + (size * q_slope) * by_q + (weight_slope * rate) * f,
        weight * (f + by_log_x),
    )


@inline
def _series_of(work: np.ndarray, number: int, race: Race, terms: int) -> int:
    """Where the race has at least `terms` terms. Races beyond the last store take turns in it."""
    slot = min(number, STORES - 1)
    start, known = FIRST_STORE + slot * STORE_SIZE, int(work[KNOWN + slot])
    if known == 0 or slot == STORES - 1:
        start_series(work[start:], race)
        known = 1
    if known < terms:
        extend_series(work[start:], race, known, terms, work[GRADIENT] > 0.0)
        work[KNOWN + slot] = terms
    return start


@routine
def _mend(work: np.ndarray, upper: bool, times: np.ndarray, count: int, out: np.ndarray) -> float:
    """Fill the columns marked NaN by the slow route, and return the batch's log scale."""
    highest = -math.inf
    for i in range(count):
        scale = 0.0
        if i > 0 and times[i] == times[i - 1]:
            scale = work[LOG_SCALES + i - 1]
            for row in range(ROWS):
                out[row, i] = out[row, i - 1]
        elif math.isnan(out[0, i]):
            scale = -math.inf
            for number in range(int(work[RACES])):
                race, part = _race(work, number)
                size, slopes = sum_over_shares(seen_by(race, upper), work[RATE] * times[i])
                rows = _by_theta(work, upper, part, times[i], slopes)
                keep, add = math.exp(min(scale - size, 0.0)), math.exp(min(size - scale, 0.0))
                for row in range(ROWS):
                    out[row, i] = add * rows[row] + (keep * out[row, i] if number else 0.0)
                scale = max(scale, size)
        work[LOG_SCALES + i] = scale
        highest = max(highest, scale)
    common = highest if highest < -460.0 else 0.0
    for i in range(count):
        factor = math.exp(work[LOG_SCALES + i] - common)
        for row in range(ROWS):
            out[row, i] *= factor
    return common


@inline
def _accept(work: np.ndarray, times: np.ndarray, count: int, floor: float, out: np.ndarray) -> bool:
    """Mark with NaN the densities that the series lost. Return whether all were good."""
    good = True
    for i in range(0, count, WIDTH):
        f, time = load(out, (0, i)), load(times, i)
        error = where(time * work[RATE] < LARGEST_X, load(work, ERRORS + i), math.inf)
        if not any_lane(where(TOLERANCE * f > error, 0.0, 1.0) > 0.0):
            continue
        # Only a falling tail cancels. Where nothing is left of it, it must still look like one.
        faint = where(error > 2.0 * SMALLEST, f, math.inf) < 1e3 * error
        lost = where(TOLERANCE * (f + floor) > error, 0.0, 1.0) > 0.0
        store(out, (0, i), where(lost, math.nan, where(faint, maximum(f, error), f)))
        store(out, (1, i), where(faint, -2.0 * maximum(f, error) / time, load(out, (1, i))))
        good &= not any_lane(lost)
    return good


@native(DENSITY)
def density(
    work: np.ndarray, upper: bool, times: np.ndarray, count: int, floor: float, out: np.ndarray
) -> float:
    rate, gradient = work[RATE], work[GRADIENT] > 0.0
    if floor != work[FLOOR] or work[DEPTH] == 0.0:
        work[FLOOR], work[DEPTH] = floor, min(max(math.log(rate / (LEEWAY * floor)), 18.0), 1e4)
    for number in range(int(work[RACES])):
        race, part = _race(work, number)
        own = seen_by(race, upper)
        terms = terms_needed(rate * times[count - 1], own.k, work[DEPTH])
        data = work[_series_of(work, number, race, terms) :]
        for i in range(0, count, WIDTH):
            time = load(times, i)
            x = minimum(rate * time, LARGEST_X)
            slopes, error = difference(data, own, upper, x, work[DEPTH], gradient)
            before = load(work, ERRORS + i) if number else splat(SMALLEST)
            store(work, ERRORS + i, before + error * (part[1] * rate))
            rows = _by_theta(work, upper, part, time, slopes)
            for row in range(ROWS):
                store(out, (row, i), rows[row] + load(out, (row, i)) if number else rows[row])
    good = _accept(work, times, count, floor, out)
    return 0.0 if good else _mend(work, upper, times, count, out)

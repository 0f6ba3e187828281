"""The fast route: a race's density as the difference of its two series, for a batch of times."""

import math

import numpy as np

from hierddm.families.contract import BATCH
from hierddm.families.poisson.race import Race, Slopes
from hierddm.families.poisson.series import (
    FIELDS,
    LOG_FIRST,
    LOG_RATIO,
    MOST_TERMS,
    ROUNDING,
    TERM_SIZE,
    TERMS,
    UNIT,
)
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.elementary import exp, log
from hierddm.numerics.lanes import WIDTH, Lanes, load, splat, store

LARGEST_X, STEPS_PER_ROOT = 320.0, 32

# The rows of a batch: x and its log; the factor of both series, and that of the second alone; and
# the sum of each column of each series.
X, LOG_X, SIZE, RATIO, ALONE = range(0, 5 * BATCH, BATCH)
BEATEN = ALONE + (2 + FIELDS) * BATCH
BATCH_SIZE = BEATEN + (2 + FIELDS) * BATCH

type Twelve = tuple[Lanes, Lanes, Lanes]


def _terms_needed() -> np.ndarray:
    """By the root of x, from the Poisson tail. The series can cancel more as x grows."""
    x = (np.arange(1, math.sqrt(LARGEST_X) * STEPS_PER_ROOT + 1)[:, None] / STEPS_PER_ROOT) ** 2
    m = np.arange(1, MOST_TERMS)
    log_mass = np.cumsum(np.log(x / m), axis=1) - x
    return 1 + ((log_mass > np.maximum(-23.0 - x, -33.0)) | (m < x)).sum(axis=1)


TERMS_NEEDED = _terms_needed()


@inline
def terms_needed(x: float) -> int:
    return TERMS_NEEDED[int(math.sqrt(min(LARGEST_X, x)) * STEPS_PER_ROOT)]


@inline
def _next(sums: Twelve, y: Twelve, data: np.ndarray, at: int) -> Twelve:
    coefficient = data[np.uint64(at)]
    return sums[0] * y[0] + coefficient, sums[1] * y[1] + coefficient, sums[2] * y[2] + coefficient


@inline
def _horner(
    batch: np.ndarray, row: int, data: np.ndarray, first: int, terms: int, columns: tuple[int, ...]
) -> None:
    """Three or four columns of a series at all twelve times: as much as fills the registers."""
    y = load(batch, X) / UNIT, load(batch, X + WIDTH) / UNIT, load(batch, X + 2 * WIDTH) / UNIT
    a = b = c = d = (splat(0.0), splat(0.0), splat(0.0))
    for m in range(terms - 1, -1, -1):
        at = TERMS + first + m * TERM_SIZE
        a = _next(a, y, data, at + columns[0] * WIDTH)
        b = _next(b, y, data, at + columns[1] * WIDTH)
        c = _next(c, y, data, at + columns[2] * WIDTH)
        d = _next(d, y, data, at + columns[-1] * WIDTH)
    for j in range(len(columns)):
        for i in range(3):
            store(batch, row + columns[j] * BATCH + i * WIDTH, (a, b, c, d)[j][i])


@routine
def sum_series(
    batch: np.ndarray, data: np.ndarray, race: Race, upper: bool, terms: int, gradient: bool
) -> None:
    """Fill the rest of a batch from its first two rows. `race` is as the winner sees it."""
    first = 2 * upper
    for i in range(0, BATCH, WIDTH):
        x, log_x = load(batch, X + i), load(batch, LOG_X + i)
        store(batch, SIZE + i, exp(data[LOG_FIRST + first] + (race.k - 1.0) * log_x - x))
        store(batch, RATIO + i, exp(data[LOG_RATIO + first + 1] + race.s * log_x))
    if batch[X + BATCH - 1] > min(race.s, 2.0):
        # Cancellation magnifies the error of this one factor, so a Newton step polishes it.
        for i in range(0, BATCH, WIDTH):
            ratio = load(batch, RATIO + i)
            wanted = data[LOG_RATIO + first + 1] + race.s * load(batch, LOG_X + i)
            store(batch, RATIO + i, ratio + ratio * (wanted - log(ratio)))
    # The second series starts s powers later.
    fewer = max(terms - int(race.s), 1)
    if gradient:
        _horner(batch, ALONE, data, first, terms, (0, 1, 2))
        _horner(batch, ALONE, data, first, terms, (3, 4, 6))
        _horner(batch, BEATEN, data, first + 1, fewer, (0, 1, 2))
        _horner(batch, BEATEN, data, first + 1, fewer, (3, 4, 5, 6))
    else:
        _horner(batch, ALONE, data, first, terms, (0, 1, 1))
        _horner(batch, BEATEN, data, first + 1, fewer, (0, 1, 1))


@inline
def _net(batch: np.ndarray, column: int, i: int) -> Lanes:
    alone, beaten = (
        load(batch, ALONE + column * BATCH + i),
        load(batch, BEATEN + column * BATCH + i),
    )
    return load(batch, SIZE + i) * (alone - load(batch, RATIO + i) * beaten)


@inline
def difference(batch: np.ndarray, race: Race, i: int) -> Slopes[Lanes]:
    """For the four times from i on."""
    x, log_x, f = load(batch, X + i), load(batch, LOG_X + i), _net(batch, 0, i)
    factor, beaten = -load(batch, SIZE + i) * load(batch, RATIO + i), load(batch, BEATEN + i)
    return (
        f,
        _net(batch, 1, i) + (race.k - 1.0 - x) * f + factor * race.s * beaten,
        _net(batch, 2, i),
        _net(batch, 3, i),
        _net(batch, 4, i) + f * log_x,
        factor * (load(batch, BEATEN + 5 * BATCH + i) + beaten * log_x),
        _net(batch, 6, i),
    )


@inline
def rounding_error(batch: np.ndarray, data: np.ndarray, upper: bool, i: int) -> Lanes:
    roundings = data[ROUNDING + 2 * upper + 1] + load(batch, X + i)
    return 2e-16 * roundings * load(batch, SIZE + i) * load(batch, ALONE + i)

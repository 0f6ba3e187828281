"""Both counters together: the chance of each response at each step, for four values of mu.

Neither counter has finished after n samples if, for some split n = i + j, i samples leave the upper
counter below its criterion and j the lower. A response at step n is then the chance of being
unfinished at n - 1 and sending a sample to that counter, less that of being unfinished even so.
"""

import math

import numpy as np

from hierddm.families.accumulator.convolutions import MOST_SAMPLES
from hierddm.families.accumulator.counters import ENTRY
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.elementary import exp
from hierddm.numerics.lanes import WIDTH, Lanes, lane, load, pack, splat, store

# What is summed: the chance, and its slopes in each criterion, in kappa and in the shape.
CHANCE, BY_UPPER, BY_LOWER, BY_KAPPA, BY_SHAPE, KINDS = range(6)
# For each n, `sums` holds the first four kinds, weighted by j and then by i.
SUM_SIZE = 2 * BY_SHAPE * WIDTH
# A block holds a line of masses for each response, kind and lane.
LINE = MOST_SAMPLES + 9
BLOCK_SIZE = 2 * KINDS * WIDTH * LINE

# n! / 190^n, which stays within range. The powers cancel in a binomial coefficient.
FACTORIALS = np.cumprod([1.0, *(np.arange(1, MOST_SAMPLES + 2) / 190.0)])
RECIPROCALS = 1.0 / FACTORIALS

type Four = tuple[Lanes, Lanes, Lanes, Lanes]


@inline
def line(upper: int, kind: int, number: int) -> int:
    return ((upper * KINDS + kind) * WIDTH + number) * LINE


@inline
def _add_split(sums: np.ndarray, i: int, j: int, terms: Four, kinds: int) -> None:
    ways = FACTORIALS[np.uint64(i + j)] * RECIPROCALS[np.uint64(i)] * RECIPROCALS[np.uint64(j)]
    # Before the first sample, the lower half holds the whole chance.
    for upper, count in enumerate((j + (i + j == 0), i)):
        for kind in range(kinds):
            at = (i + j) * SUM_SIZE + (upper * BY_SHAPE + kind) * WIDTH
            store(sums, at, load(sums, at) + terms[kind] * (ways * count))


@inline
def _add_point(terms: Four, weighted: Four, lower: np.ndarray, at: int) -> Four:
    chance, slope = load(lower, at), load(lower, at + WIDTH)
    return (
        terms[CHANCE] + weighted[0] * chance,
        terms[BY_UPPER] + weighted[1] * chance,
        terms[BY_LOWER] + weighted[0] * slope,
        terms[BY_KAPPA] + (weighted[3] * chance + weighted[2] * slope),
    )


@routine
def sum_splits(
    sums: np.ndarray, weighted: np.ndarray, upper: np.ndarray, lower: np.ndarray, xi: np.ndarray,
    weights: np.ndarray, points: int, first: int, last: int, gradient: bool,
) -> None:  # fmt: skip
    """Fill `sums` for n = first to last, averaged over the criteria. `weighted` is scratch."""
    for at in range(first * SUM_SIZE, (last + 2) * SUM_SIZE, WIDTH):
        store(sums, at, 0.0)
    stride, zero = points * ENTRY, splat(0.0)
    for i in range(last + 1):
        for point in range(points):
            for kind in range(2):
                term = load(upper, i * stride + point * ENTRY + kind * WIDTH) * weights[point]
                store(weighted, (4 * point + kind) * WIDTH, term)
                store(weighted, (4 * point + kind + 2) * WIDTH, term * xi[point])
        # Two values of j at a time share their loads. One beyond the last is summed but not used.
        for j in range(max(first - i, 0), last - i + 1, 2):
            this, beyond = j * stride, min(j + 1, last) * stride
            one = two = (zero, zero, zero, zero)
            if gradient:
                for point in range(points):
                    at = 4 * WIDTH * point
                    w = (
                        load(weighted, at), load(weighted, at + WIDTH),
                        load(weighted, at + 2 * WIDTH), load(weighted, at + 3 * WIDTH),
                    )  # fmt: skip
                    one = _add_point(one, w, lower, this + point * ENTRY)
                    two = _add_point(two, w, lower, beyond + point * ENTRY)
                _add_split(sums, i, j, one, BY_SHAPE)
                _add_split(sums, i, j + 1, two, BY_SHAPE)
                continue
            for point in range(points):
                term = load(weighted, 4 * WIDTH * point)
                one = (one[0] + term * load(lower, this + point * ENTRY), zero, zero, zero)
                two = (two[0] + term * load(lower, beyond + point * ENTRY), zero, zero, zero)
            _add_split(sums, i, j, one, 1)
            _add_split(sums, i, j + 1, two, 1)


@inline
def positive(mu: Lanes) -> Lanes:
    """The chance that a sample is positive."""
    y = mu * -(0.5**0.5)
    tails = (
        math.erfc(lane(y, 0)),
        math.erfc(lane(y, 1)),
        math.erfc(lane(y, 2)),
        math.erfc(lane(y, 3)),
    )
    return 0.5 * pack(tails[0], tails[1], tails[2], tails[3])


@routine
def write_masses(
    block: np.ndarray, sums: np.ndarray, kinds: tuple[int, int], first: int, last: int, mu: Lanes,
    shift: Lanes, add: bool,
) -> None:  # fmt: skip
    """Write or add the masses at steps first + 1 to last, of the kinds in a range, from `sums`."""
    shares = positive(-mu), positive(mu)
    after = exp(shift - (0.5 * first) * mu * mu) * (1.0 / max(first, 1))
    for n in range(first, last):
        before, after = after, exp(shift - (0.5 * (n + 1)) * mu * mu) * (1.0 / (n + 1))
        for kind in range(kinds[0], kinds[1]):
            at = n * SUM_SIZE + (kind - kinds[0]) * WIDTH
            unfinished = (load(sums, at) + load(sums, at + BY_SHAPE * WIDTH)) * before
            for upper in range(2):
                staying = load(sums, at + SUM_SIZE + upper * BY_SHAPE * WIDTH) * after
                mass = shares[upper] * unfinished - staying
                for number in range(WIDTH):
                    to = np.uint64(line(upper, kind, number) + n)
                    block[to] = lane(mass, number) + (block[to] if add else 0.0)

"""The accumulator's masses, averaged over the mean sample mu.

Masses are solved for blocks of four values on an even grid of mu. Cells that differ only in v share
the grid and its blocks, and differ only in their weights, which also give the slopes in v and sv.
"""

import math

import numpy as np

from hierddm.families.accumulator.blocks import (
    BLOCKS,
    KAPPA,
    KEPT,
    LAST_STEP,
    PARAMETERS,
    POINTS,
    SHAPE,
    STEP,
    SV,
    TYPICAL_STEPS,
    A,
    V,
    Z,
    prepare_group,
    solve_block,
)
from hierddm.families.accumulator.convolutions import (
    MOST_SAMPLES,
)
from hierddm.families.accumulator.criteria import NORMAL
from hierddm.families.accumulator.steps import (
    BLOCK_SIZE,
    BY_KAPPA,
    BY_LOWER,
    BY_SHAPE,
    BY_UPPER,
    CHANCE,
    KINDS,
    line,
)
from hierddm.families.contract import MASSES
from hierddm.numerics.compiling import inline, native
from hierddm.numerics.elementary import exp
from hierddm.numerics.lanes import (
    WIDTH,
    Lanes,
    lane,
    load,
    pack,
    splat,
    store,
    total,
)

MOST_MU = 30.0
# In SDs of mu: how far the grid reaches.
REACH = 5.6
# Where sv * sqrt(steps) is under NARROW, one block of Gauss-Hermite nodes is enough.
NARROW, LEAST_WIDTH = 0.1, 1e-4
HERMITE_NODES, HERMITE_WEIGHTS = np.polynomial.hermite_e.hermegauss(WIDTH)
HERMITE_WEIGHTS /= HERMITE_WEIGHTS.sum()

type Weights = tuple[Lanes, Lanes, Lanes]
"""Of a block's values of mu, and their slopes in v and sv."""
type Grid = tuple[int, int, float, float, float, float]
"""A cell's first and last block, the spacing, and its weights' scale and first two moments."""


@inline
def _mixed(block: np.ndarray, upper: int, kind: int, n: int, weights: Lanes) -> Lanes:
    """Four steps of one kind, summed over a block's values of mu."""
    mixed = splat(0.0)
    for number in range(WIDTH):
        mixed += load(block, line(upper, kind, number) + n) * lane(weights, number)
    return mixed


@inline
def _add_block(
    out: np.ndarray, block: np.ndarray, theta: np.ndarray, steps: int, kinds: int,
    weights: Weights,
) -> None:  # fmt: skip
    weight, weight_by_v, weight_by_sv = weights
    a, z, zero = theta[A], theta[Z], splat(0.0)
    for upper in range(2):
        row = (1 + PARAMETERS) * upper
        for n in range(0, steps, WIDTH):
            store(out, (row, n), load(out, (row, n)) + _mixed(block, upper, CHANCE, n, weight))
            if kinds == 1:
                continue
            by_upper = _mixed(block, upper, BY_UPPER, n, weight)
            by_lower = _mixed(block, upper, BY_LOWER, n, weight)
            slopes = (
                _mixed(block, upper, CHANCE, n, weight_by_v),
                (1.0 - z) * by_upper + z * by_lower,
                a * (by_lower - by_upper),
                _mixed(block, upper, CHANCE, n, weight_by_sv),
                _mixed(block, upper, BY_KAPPA, n, weight),
                zero,
                _mixed(block, upper, BY_SHAPE, n, weight) if kinds == KINDS else zero,
            )
            for j in range(PARAMETERS):
                store(out, (row + 1 + j, n), load(out, (row + 1 + j, n)) + slopes[j])


@inline
def _hermite_block(v: float, sv: float) -> tuple[Lanes, Weights]:
    """The nodes keep a least width, so that their differences give the slopes even at sv = 0."""
    width, x, weight = max(sv, LEAST_WIDTH), load(HERMITE_NODES, 0), load(HERMITE_WEIGHTS, 0)
    bend = weight * (x * x - 1.0) / width**2
    return v + width * x, (weight + 0.5 * (sv**2 - width**2) * bend, weight * x / width, sv * bend)


@inline
def _grid_points(v: float, sv: float, spacing: float, number: int) -> tuple[Lanes, Lanes, Lanes]:
    """A block's values of mu, their standard scores, and the normal density up to a factor."""
    mu = spacing * (WIDTH * number + pack(0.5, 1.5, 2.5, 3.5))
    x = (mu - v) * (1.0 / sv)
    return mu, x, exp(-0.5 * x * x)


@inline
def _lay_grid(v: float, sv: float, typical_steps: float) -> Grid:
    # The mass at step n is as smooth in mu as a normal density of variance 1 / n.
    sharpness = (34.0 + 8.0 * math.log1p(0.15 / sv)) / sv**2 + 27.0 * typical_steps
    spacing = 2.0 * math.pi / math.sqrt(sharpness)
    first = math.floor(((v - REACH * sv) / spacing + 0.5) / WIDTH)
    last = math.floor(((v + REACH * sv) / spacing - 0.5) / WIDTH)
    mass = mean = square = splat(0.0)
    for number in range(first, last + 1):
        _, x, weight = _grid_points(v, sv, spacing, number)
        mass, mean, square = mass + weight, mean + weight * x, square + weight * x * x
    share = 1.0 / total(mass)
    return first, last, spacing, share, total(mean) * share, total(square) * share


@inline
def _grid_block(v: float, sv: float, grid: Grid, number: int) -> tuple[Lanes, Weights]:
    """The weights get exact moments, or a small sv would magnify their error in the slopes."""
    _, _, spacing, share, mean, square = grid
    mu, x, weight = _grid_points(v, sv, spacing, number)
    weight *= share * (1.0 - mean * x - 0.5 * (square - 1.0) * (x * x - 1.0))
    return mu, (weight, weight * x / sv, weight * (x * x - 1.0) / sv)


@native(MASSES)
def masses(
    theta: np.ndarray, options: np.ndarray, gradient: bool, horizon: float, work: np.ndarray,
    out: np.ndarray,
) -> int:  # fmt: skip
    v, sv, criteria = theta[V], theta[SV], options[1]
    same = True
    for j in (A, Z, SV, KAPPA, SHAPE):
        same &= work[j] == theta[j]
        work[j] = theta[j]
    if not same:
        prepare_group(theta, criteria, work)
    furthest = abs(v) + REACH * sv
    if work[POINTS] == 0.0 or not (sv >= 0.0 and theta[STEP] > 0.0 and furthest <= MOST_MU):
        return -1
    if min(horizon, work[LAST_STEP]) > MOST_SAMPLES:
        return -1
    # An outlier is followed some way past the last step that matters, to keep its density positive.
    limit = work[LAST_STEP] if math.isinf(horizon) else 2.0 * work[LAST_STEP] + 20.0
    steps = math.ceil(min(horizon, limit, MOST_SAMPLES))
    kinds = 1 if not gradient else KINDS if criteria >= NORMAL else BY_SHAPE

    for upper in range(2):
        for row in range(1 + PARAMETERS * gradient):
            for n in range(0, steps, WIDTH):
                store(out, ((1 + PARAMETERS) * upper + row, n), 0.0)
    narrow = sv * math.sqrt(work[TYPICAL_STEPS]) < NARROW
    grid = (0, 0, 0.0, 0.0, 0.0, 0.0) if narrow else _lay_grid(v, sv, work[TYPICAL_STEPS])
    for number in range(grid[0], grid[1] + 1):
        mu, weights = _hermite_block(v, sv) if narrow else _grid_block(v, sv, grid, number)
        slot = number % BLOCKS
        if not solve_block(work, slot, mu, steps, kinds):
            return -1
        _add_block(out, work[KEPT + slot * BLOCK_SIZE :], theta, steps, kinds, weights)
    return steps

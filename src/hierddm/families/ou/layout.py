"""What lies where in `work`, and the geometry that every route reads from it."""

import math
from typing import NamedTuple

import numpy as np

from hierddm.families.contract import BATCH
from hierddm.numerics.compiling import inline
from hierddm.numerics.lanes import WIDTH
from hierddm.numerics.weber import SERIES_SIZE
from hierddm.numerics.weber_table import POLYNOMIALS_SIZE, POWERS_SIZE

# The cell's theta, and what `prepare` derives from it. EARLY_UNTIL has an entry for each response.
V, A, Z, SV, SZ, DECAY, GRADIENT, CELL_NUMBER, SLOTS_USED, FIRST_OCTAVE, EARLY_UNTIL = range(11)

# Rows of a result: the density, then its slopes by the distance x to the boundary (a held), by half
# the start range, by a (x held), by time, by the drift toward the boundary, by sv and by the decay.
F, BY_X, BY_HALF, BY_A, BY_TIME, BY_DRIFT, BY_SV, BY_DECAY, RESULT_ROWS = range(9)
# Rows up to BY_A are solved as transforms, and rows up to BY_TIME are tabulated for each drift.
TRANSFORM_ROWS, TABLE_ROWS = BY_A + 1, BY_TIME + 1

MOST_CONTOUR_NODES, MOST_STARTS, SLOTS = 64, 256, 96
COMPLEX = 2 * WIDTH
CONTOUR_NODE = TRANSFORM_ROWS * COMPLEX

# A table holds four drifts at a batch of times: their log scales, then [drift, row, time].
TABLE_SIZE = WIDTH + WIDTH * TABLE_ROWS * BATCH

# A slot holds a block's solve for a band of times. Most fields have an entry for each response.
CROSSING, SPACING, COUNT, TABULATED = 0, 1, 2, 4
SHIFT, LOG_SIZE, TABLES = 8, 12, 20
TRANSFORMS = TABLES + 4 * TABLE_SIZE
SLOT_SIZE = TRANSFORMS + 2 * MOST_CONTOUR_NODES * CONTOUR_NODE

TIMES = 64
LOG_SCALES = TIMES + BATCH
RESULT = LOG_SCALES + BATCH
KEYS = RESULT + RESULT_ROWS * BATCH
SPARE_TABLE = KEYS + SLOTS
KERNEL = SPARE_TABLE + TABLE_SIZE
SERIES = KERNEL + MOST_CONTOUR_NODES * 2 * COMPLEX
NUDGED = SERIES + SERIES_SIZE
START_WEIGHTS = NUDGED + 2 * CONTOUR_NODE
START_FACTORS = START_WEIGHTS + MOST_STARTS
START_VALUES = START_FACTORS + MOST_STARTS * 4 * WIDTH
# For each node of a contour: the error allowed, and what the polynomials make of that.
ALLOWED = START_VALUES + MOST_STARTS * 4 * COMPLEX
LEVERAGE, TERMS = ALLOWED + MOST_CONTOUR_NODES, ALLOWED + 2 * MOST_CONTOUR_NODES
POWERS = TERMS + MOST_CONTOUR_NODES
POLYNOMIALS = POWERS + POWERS_SIZE
POOL = POLYNOMIALS + POLYNOMIALS_SIZE
WORK_SIZE = POOL + SLOTS * SLOT_SIZE

# Above this decay the slope by it follows from a scaling law. Below, that would divide by too
# little, so row BY_A of a transform holds a difference in the decay and the law gives the other.
SMALL_DECAY = 0.3


class Band(NamedTuple):
    """Times from `low` to `high` that share a contour, as do both responses if `shared`."""

    octave: int
    low: float
    high: float
    shared: bool


class Starts(NamedTuple):
    """The starts that a solve covers, and the rule that averages over them.

    They run away from the upper boundary, and a piece's last is the next one's first.
    """

    centres: tuple[float, float]
    """The distances from their middle to the lower and to the upper boundary."""
    half: float
    nodes: int
    pieces: int


class Contour(NamedTuple):
    """Node k lies at q = crossing + i (k + 1/2) spacing."""

    crossing: float
    spacing: float
    nodes: int


@inline
def coarsened(x: float) -> float:
    """x rounded down by at most 3%. Grids built on it stay put while the parameters move a little,
    so that their error does not enter the gradient."""
    mantissa, exponent = math.frexp(x)
    return math.ldexp(math.floor(64.0 * mantissa), exponent - 6)


@inline
def distance(work: np.ndarray, upper: bool) -> float:
    """From the middle of the start range to the boundary."""
    return work[A] * (1.0 - work[Z] if upper else work[Z])


@inline
def half_range(work: np.ndarray) -> float:
    """Never quite zero: the slope by the start is a difference between the two ends."""
    return work[A] * max(0.5 * work[SZ], 2e-5 * min(work[Z], 1.0 - work[Z]))

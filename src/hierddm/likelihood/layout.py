"""The columns of the engine's arrays, and the scratch that its routes share."""

import math
from typing import Any, NamedTuple

import numpy as np

from hierddm.families.contract import DENSITY
from hierddm.numerics.compiling import caller, inline

# Columns of theta, which has a row for each cell. The family's own parameters start at OWN.
T, ST, CONTAMINANTS, FAST_SHARE, OMISSIONS, OWN = range(6)
# Columns of an interval row: LOW < RT <= HIGH with the response SIDE, or no response by BEYOND.
# STRAY and FAST are the chances that a contaminant of that kind falls in it.
LOW, HIGH, SIDE, BEYOND, STRAY, FAST, COUNT = range(7)
EITHER = 2
# A narrower non-decision window counts as none.
NO_WINDOW = 1e-9


class Scratch(NamedTuple):
    density: int
    """The address of the family's density."""
    noise: float
    own: int
    """How many of the family's derivatives are wanted: all, or none."""
    work: np.ndarray
    times: np.ndarray
    out: np.ndarray
    """What the family's solver gives."""
    sums: np.ndarray
    stack: np.ndarray
    row: np.ndarray
    """One row's gradient in the columns of theta, and then its value."""


class Asked(NamedTuple):
    """The rows of all cells. A run is the RTs of one cell and response, in ascending order."""

    starts: np.ndarray
    """Of each run: cell c has runs 2c (lower) and 2c + 1."""
    rt: np.ndarray
    repeats: np.ndarray
    stray: np.ndarray
    fast: np.ndarray
    """The density of each kind of contaminant at the RT, joint with the response."""
    interval_starts: np.ndarray
    intervals: np.ndarray


class Mixture(NamedTuple):
    """One cell's observation model."""

    t: float
    st: float
    contaminants: float
    fast_share: float
    responding: float
    """One minus the share of omissions."""


_call_density = caller(DENSITY)


@inline
def is_finite(values: np.ndarray) -> bool:
    total = 0.0
    for j in range(np.uint64(len(values))):
        total += values[j]
    return math.isfinite(total)


@inline
def contaminated(cell: Mixture, stray: Any, fast: Any) -> Any:
    """What contaminants add to a density or a probability. At an RT it is also the least that the
    density of any faster one can be."""
    return cell.contaminants * (stray + cell.fast_share * (fast - stray))


@inline
def mix(cell: Mixture, decided: Any, stray: Any, fast: Any) -> tuple[Any, Any, Any]:
    """p = (1 - contaminants) decided + contaminants ((1 - fast_share) stray + fast_share fast),
    and its slopes in those two shares. For numbers or for lanes."""
    excess = stray + cell.fast_share * (fast - stray) - decided
    return decided + cell.contaminants * excess, excess, cell.contaminants * (fast - stray)


@inline
def evaluate_density(
    scratch: Scratch, upper: bool, count: int, floor: float, out: np.ndarray
) -> float:
    return _call_density(scratch.density, (scratch.work, upper, scratch.times, count, floor, out))

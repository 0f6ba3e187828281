"""The columns of the engine's arrays, and the scratch that its routes share."""

import math
from typing import NamedTuple

import numpy as np

from hierddm.families.contract import DENSITY
from hierddm.numerics.compiling import caller, inline

# Columns of theta, which has a row for each cell. The family's own parameters start at OWN.
T, ST, CONTAMINANTS, OMISSIONS, OWN = range(5)
# Columns of an interval row: LOW < RT <= HIGH with the response SIDE, or no response by BEYOND.
LOW, HIGH, SIDE, BEYOND, COUNT = range(5)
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
    interval_starts: np.ndarray
    intervals: np.ndarray


class Mixture(NamedTuple):
    """One cell's observation model."""

    t: float
    st: float
    contaminants: float
    responding: float
    """One minus the share of omissions."""
    longest: float
    """Contaminants are uniform on [0, longest]."""


_call_density = caller(DENSITY)


@inline
def is_finite(values: np.ndarray) -> bool:
    total = 0.0
    for j in range(np.uint64(len(values))):
        total += values[j]
    return math.isfinite(total)


@inline
def guess_density(cell: Mixture, rt: float) -> float:
    """Of a contaminant, joint with its response."""
    return 0.5 / cell.longest if rt <= cell.longest else 0.0


@inline
def guess_floor(cell: Mixture, rt: float) -> float:
    """The least that the density of this RT, or of any faster one, can be."""
    return cell.contaminants * guess_density(cell, rt)


@inline
def evaluate_density(
    scratch: Scratch, upper: bool, count: int, floor: float, out: np.ndarray
) -> float:
    return _call_density(scratch.density, (scratch.work, upper, scratch.times, count, floor, out))

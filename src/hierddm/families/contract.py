"""What a family supplies. All the rest (non-decision time, contaminants, fits) is shared.

A family describes the decision alone. Its kernels see `theta`, the values of `parameters` in their
declared order (v, a, z first), and `options`, the index of the choice made for each option.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numba import types

from hierddm.errors import InputError
from hierddm.numerics.compiling import Integers, Matrix, Native, Vector

type Link = Literal["identity", "log", "logit"]

BATCH = 12
"""The most times that one call of `density` is given."""

MOST_STEPS = 4096
"""The length of a lattice."""

ZEROED, TAIL_SEEN = 64, 63
"""How many entries of `work` start at zero. A solver with `noise` makes trimming cheaper if it sets
the last of them to 1 where decisions have no tail so long and thin that the noise hides it."""

PREPARE = types.boolean(Vector, Integers, types.boolean, Vector)
"""`prepare(theta, options, gradient, work) -> solvable`, once for each cell.

`work` is scratch that lasts from one cell to the next. Cells that differ only in v come one after
another, so a family may keep a solve while the rest is unchanged. False means that the solver
cannot be accurate here: the likelihood is then NaN, which a sampler rejects and a public function
refuses.
"""

DENSITY = types.float64(Vector, types.boolean, Vector, types.int64, types.float64, Matrix)
"""`density(work, upper, times, count, floor, out) -> log_scale`, for the prepared cell.

For the first `count` times (4, 8 or 12; positive, ascending, from 1e-100 s to hours) it fills
out[0] with the decision-time density, joint with the response, out[1] with its derivative by time,
and, if a gradient was asked for, out[2 + j] with its derivative by theta[j]. The true values are
out * exp(log_scale): return 0 unless all of them would underflow. Most calls ask for the 12 Gauss
nodes of an octave [2^k, 2^(k+1)] s. The engine's quadrature refines until out[0] and out[1] agree,
so both must be smooth in time to about 1e-8 of the density, or to the solver's `noise`.
`floor` is a density that will be added to these, so an error far below it does no harm.
"""

UPPER, CENTRE, WINDOW, FLOOR, THETA = range(5)
ABREAST = types.none(Matrix, types.int64, Matrix)
"""`abreast(asked, count, out)`: an optional short cut for trials with parameters of their own.

A column of `asked` is a trial: its response (1 or 0), the centre and width of its window of
decision times, its floor, and its theta. The first `count` columns are padded to a multiple of
four. With k parameters, `out` gets the window's mean density in rows 0 to k + 1 as for `density`,
then the slope in the width, and last a bound on the error. An infinite bound leaves the trial to
`density`.
"""

MASSES = types.int64(Vector, Integers, types.boolean, types.float64, Vector, Matrix)
"""`masses(theta, options, gradient, horizon, work, out) -> steps`, once for each cell.

With k parameters, row (1 + k) * upper of `out` gets, in column n, the probability of that response
after exactly n + 1 steps; if a gradient was asked for, the next k rows get its derivatives. It
fills `steps` columns: enough for `horizon` steps (which may be infinite), or fewer where the mass
left is negligible. -1 means unsolvable. `work` is as for `prepare`.
"""


@dataclass(frozen=True)
class Prior:
    """Normal on the link scale around `median`, which is on the natural scale.

    For v the median is evidence toward the right answer; under response coding it is 0.
    """

    median: float
    sd: float
    effect: float
    """SD of a condition's departure from the mean. `model.priors` derives the other effects'."""
    subject: float
    """Scale of the half-normal prior on the SD between subjects."""


@dataclass(frozen=True)
class Parameter:
    name: str
    meaning: str
    unit: str
    """Fixed values and priors carry from one family to another only where this is the same."""
    link: Link
    prior: Prior
    low: float = -np.inf
    high: float = np.inf
    may_equal_low: bool = False
    by_subject: bool = False
    """Whether it varies between subjects by default."""
    time_power: float = 0.0
    """Decisions that all take c times as long have c to this power times the value."""

    def check(self, values: Any) -> None:
        """Refuse a value outside the domain."""
        x = np.asarray(values, float)
        bad = ~(((x >= self.low) if self.may_equal_low else (x > self.low)) & (x < self.high))
        if bad.any():
            domain = f"{'[' if self.may_equal_low else '('}{self.low:g}, {self.high:g})"
            raise InputError(
                f"{self.name} ({self.meaning}) must lie in {domain}, not {x[bad].flat[0]:g}."
            )


@dataclass(frozen=True)
class Smooth:
    """A solver that gives the decision-time density at any time."""

    prepare: Native
    density: Native
    work_size: int
    noise: float = 0.0
    """The density's absolute error, below which quadrature does not refine."""
    abreast: Native | None = None


@dataclass(frozen=True)
class Lattice:
    """A solver for decisions that take a whole number of steps.

    The family has a parameter `step` and an option `clock` with the choices ("random", "fixed").
    """

    masses: Native
    work_size: int


@dataclass(frozen=True)
class Family:
    name: str
    title: str
    parameters: tuple[Parameter, ...]
    simulate: Callable[..., tuple[np.ndarray, np.ndarray]]
    """`simulate(theta, cell, options, rng) -> (times, upper)`: one decision for each entry of
    `cell`, which names a row of the matrix `theta`. `rng` is a NumPy Generator."""
    solver: Smooth | Lattice | None
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each option's choices, the default first."""
    non_decision_median: float = 0.35
    has_start_range: bool = False
    """Whether `sz` is a range around z, relative to a, that must stay between the boundaries."""
    criteria_are_counts: bool = False
    """Whether a Bayesian fit keeps a z and a (1 - z) at one or more. Below one the density is
    infinite at time zero, so every fast RT is a cusp in the likelihood, and chains diverge."""
    v_is_logit: bool = False
    """Whether a drift criterion shifts the share expit(v) rather than v."""
    unused: Callable[[Mapping[str, Any]], Mapping[str, float]] = lambda options: {}
    """Parameters that the chosen options leave without effect, and the value to hold each at."""

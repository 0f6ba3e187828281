"""What the driver needs of a chain, whichever sampler runs it."""

from typing import NamedTuple, Protocol

import numpy as np


class ChainPlan(NamedTuple):
    start: np.ndarray
    seed: int
    tune: int
    most_draws: int
    target_accept: float
    depth: int
    """A NUTS trajectory has at most 2^depth steps."""
    trajectories: int
    """How many NUTS trajectories make one draw, or one iteration of warm-up."""


class UnitDraws(NamedTuple):
    """Draws in the frame's coordinates, with the sampler's statistics."""

    unit: np.ndarray
    lp: np.ndarray
    diverging: np.ndarray
    n_steps: np.ndarray
    energy: np.ndarray


class Chain(Protocol):
    """Runs in the background from when it is made. Pausing never changes its draws."""

    @property
    def iterations(self) -> int:
        """Finished so far, warm-up included. Raises whatever stopped the chain."""

    def take(self, first: int) -> UnitDraws:
        """The finished draws from number `first` after the warm-up."""

    def pause(self) -> None: ...

    def resume(self) -> None: ...

    def close(self) -> None: ...

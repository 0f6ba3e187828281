"""What the driver needs of a chain, whichever sampler runs it."""

import threading
from collections.abc import Iterator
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


type Iteration = tuple[np.ndarray, float, bool, int, float]
"""One draw's fields of `UnitDraws`."""


class ThreadedChain:
    """A chain whose loop is in Python. Its kernels release the GIL, so chains run side by side."""

    def __init__(self, plan: ChainPlan) -> None:
        self.plan, self._rng = plan, np.random.default_rng(plan.seed)
        self._history: list[Iteration] = []
        self._error: BaseException | None = None
        self._closed, self._running = False, threading.Event()
        self._running.set()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _iterate(self) -> Iterator[Iteration | None]:
        """Yield each iteration, and None wherever else the chain may pause or end."""
        raise NotImplementedError

    def _run(self) -> None:
        try:
            for iteration in self._iterate():
                self._history += [iteration] if iteration else []
                if len(self._history) == self.plan.tune + self.plan.most_draws:
                    return
                self._running.wait()
                if self._closed:
                    return
        except BaseException as error:
            self._error = error

    @property
    def iterations(self) -> int:
        if self._error:
            raise self._error
        return len(self._history)

    def take(self, first: int) -> UnitDraws:
        return UnitDraws(*map(np.array, zip(*self._history[self.plan.tune + first :], strict=True)))

    def pause(self) -> None:
        self._running.clear()

    def resume(self) -> None:
        self._running.set()

    def close(self) -> None:
        self._closed = True
        self._running.set()
        self._thread.join()

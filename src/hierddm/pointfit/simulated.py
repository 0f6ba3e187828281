"""Predictions of a family that has only a simulator, made smooth enough to optimise.

Every evaluation meets the same random numbers. Only the decision is simulated: non-decision time
and contaminants are added exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hierddm.likelihood.contaminants import Contaminants, blend
from hierddm.likelihood.layout import CONTAMINANTS, FAST_SHARE, OWN, ST, T
from hierddm.likelihood.process import Process
from hierddm.likelihood.rows import Densities, Intervals

SHORTEST_HORIZON, MOST_UNFINISHED = 10.0, 0.005
NARROWEST_WINDOW = 1e-5
GRID = 0.002
"""Seconds to which times are rounded, for a family with no steps of its own."""
NUDGE = 0.12
"""The step of a finite difference, in prior SDs: wide, so that many trials change their bin."""


@dataclass(frozen=True)
class Tally:
    """Decision times, spread evenly over the step that each fell in. Axes: row, response, step."""

    step: float
    mass: np.ndarray
    below: np.ndarray
    area: np.ndarray
    """The CDF, and its integral, up to the start of each step."""

    @classmethod
    def of(cls, mass: np.ndarray, step: float) -> "Tally":
        mass = np.pad(mass, [(0, 0), (0, 0), (0, 1)])
        below = np.cumsum(mass, axis=2) - mass
        under = step * (below + mass / 2)
        return cls(step, mass, below, np.cumsum(under, axis=2) - under)

    def integral(self, row: np.ndarray, side: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Of the CDF up to `time`. Entry n is centred on n + 1 steps."""
        place = np.maximum(time / self.step - 0.5, 0.0)
        n = np.minimum(place, self.mass.shape[2] - 1).astype(int)
        at, rest = (row, side, n), place - n
        return self.area[at] + self.step * rest * (self.below[at] + rest * self.mass[at] / 2)


class Simulated:
    def __init__(
        self,
        process: Process,
        contaminants: Contaminants,
        slowest: float,
        simulations: int,
        seed: int,
    ) -> None:
        self.process, self.contaminants = process, contaminants
        self.simulations, self.seed = simulations, seed
        self.horizon = max(SHORTEST_HORIZON, 5 * np.ceil(slowest))
        self.latest: tuple[bytes, Tally] | None = None

    def _count_separately(self, own: np.ndarray) -> np.ndarray:
        """For a family that offers no joint run: each row starts from the same seed."""
        counts = np.zeros((len(own), 2, int(self.horizon / GRID)))
        for row, tally in enumerate(counts):
            cell, rng = np.full(self.simulations, row), np.random.default_rng(self.seed)
            times, upper = self.process.family.simulate(own, cell, self.process.option_codes, rng)
            done = times < self.horizon - GRID
            steps = np.maximum(np.rint(times[done] / GRID).astype(int), 1)
            np.add.at(tally, (upper[done].astype(int), steps - 1), 1)
        return counts

    def _tally(self, theta: np.ndarray) -> Tally:
        own = np.ascontiguousarray(theta[:, OWN:])
        if self.latest is None or self.latest[0] != own.tobytes():
            if together := getattr(self.process.family, "count_together", None):
                options = self.process.option_codes
                counts, step = together(own, options, self.simulations, self.seed, self.horizon)
            else:
                counts, step = self._count_separately(own), GRID
            mass = counts[..., : 1 + np.flatnonzero(counts.any(axis=(0, 1))).max(initial=0)]
            mass = mass / self.simulations
            mass[mass.sum(axis=(1, 2)) < 1 - MOST_UNFINISHED] = np.nan
            self.latest = own.tobytes(), Tally.of(mass, step)
        return self.latest[1]

    def _cdf(self, theta: np.ndarray, at: Densities) -> np.ndarray:
        tally, side, p = self._tally(theta), at.upper.astype(int), theta[at.cell]
        width = np.maximum(p[:, ST], NARROWEST_WINDOW)
        time = np.clip(at.rt - p[:, T], -width, self.horizon + width)
        late, early = (tally.integral(at.cell, side, time + s * width) for s in (0.5, -0.5))
        decided = (late - early) / width
        # A bin that no simulated trial reached is unlikely, not impossible.
        share = np.maximum(p[:, CONTAMINANTS], 0.5 / self.simulations)
        lost = blend(self.contaminants.cdf(at.rt), p[:, FAST_SHARE]) / 2
        return decided + share * (lost - decided)

    def _nudges(self, theta: np.ndarray) -> np.ndarray:
        """Each column of theta moved up, and then down: direction, column, cell, parameter."""
        nudged = np.tile(theta, (2, theta.shape[1], 1, 1))
        for j, parameter in enumerate(self.process.parameters.values()):
            prior, value = parameter.prior, theta[:, j]
            size = np.maximum(value, 0.3 * prior.median)
            slope = {"identity": 1.0, "log": size, "logit": size * (1 - value)}[parameter.link]
            step = NUDGE * prior.sd * slope * (0.01 if j < OWN else 1.0)
            nudged[0, j, :, j] += step
            nudged[1, j, :, j] = np.maximum(value - step, parameter.low)
        return nudged

    def masses(self, intervals: Intervals, cells: int) -> Callable:
        cell, low, high, side = np.broadcast_arrays(*intervals[:4])

        def between(theta: np.ndarray) -> np.ndarray:
            """For copies of the cells, stacked along the first axis."""
            rows = (cell + cells * np.arange(len(theta))[:, None]).ravel()
            flat, sides = theta.reshape(-1, theta.shape[-1]), np.tile(side, len(theta))
            ends = [Densities(rows, sides, np.tile(end, len(theta))) for end in (low, high)]
            mass = self._cdf(flat, ends[1]) - self._cdf(flat, ends[0])
            return np.maximum(mass, 0.0).reshape(len(theta), -1)

        def evaluate(theta: np.ndarray, gradient: bool) -> tuple[np.ndarray, np.ndarray]:
            mass, slopes = between(theta[None])[0], np.zeros((len(cell), theta.shape[1]))
            if gradient:
                nudged = self._nudges(theta)
                shared = [between(copy[None]) for copy in np.concatenate(list(nudged[:, :OWN]))]
                own = between(np.concatenate(list(nudged[:, OWN:])))
                both = np.hstack([np.reshape(part, (2, -1, len(cell))) for part in (shared, own)])
                widths = np.einsum("jcj->cj", nudged[0] - nudged[1])
                slopes = (both[0] - both[1]).T / widths[cell]
            return mass, slopes

        return evaluate

    def density(self, theta: np.ndarray, at: Densities) -> np.ndarray:
        reach = 0.02 * at.rt
        late, early = (self._cdf(theta, at._replace(rt=at.rt + s)) for s in (reach, -reach))
        return (late - early) / (2 * reach)

    def quantile(
        self, theta: np.ndarray, cell: np.ndarray, upper: np.ndarray, p: np.ndarray
    ) -> np.ndarray:
        low, high = np.zeros(len(cell)), self.horizon + theta[cell, T] + theta[cell, ST]
        target = p * self._cdf(theta, Densities(cell, upper, high))
        for _ in range(32):
            middle = (low + high) / 2
            short = self._cdf(theta, Densities(cell, upper, middle)) < target
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return np.where(np.isnan(target), np.nan, high)

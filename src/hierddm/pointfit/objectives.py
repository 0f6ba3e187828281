"""The fit statistics of Ratcliff & Smith (2004), each with its gradient and Gauss-Newton matrix.

Predictions are conditional on a response inside the data's RT range and before its deadline.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hierddm.likelihood.rows import Densities, Intervals
from hierddm.pointfit.distributions import Distribution, Masses
from hierddm.pointfit.optimisers import Objective, Point
from hierddm.pointfit.quantile_data import QuantileData
from hierddm.pointfit.space import Space
from hierddm.results.quantiles import LEVELS

OBJECTIVES = ("x2", "chi2", "g2", "wls")
X2_SCALE, PROBABILITY_WEIGHT, QUANTILE_WEIGHTS = 100.0, 4.0, (2.0, 2.0, 1.0, 1.0, 0.5)
IMPOSSIBLE = 1e-30

type Terms = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Each term's value, its slope in the prediction, and a positive stand-in for its curvature."""


def pearson(p: np.ndarray, pi: np.ndarray) -> Terms:
    return (p - pi) ** 2 / pi, 1 - (p / pi) ** 2, (p + pi) ** 2 / (2 * pi**3)


def deviance(p: np.ndarray, pi: np.ndarray) -> Terms:
    ratio = np.log(np.where(p > 0, p, 1.0) / pi)
    return 2 * (p * ratio + pi - p), 2 * (1 - p / pi), (p + pi) / pi**2


def hellinger(p: np.ndarray, pi: np.ndarray) -> Terms:
    """Like the other two near a good fit, but bounded, so it finds the way from a poor start."""
    return 4 * (np.sqrt(pi) - np.sqrt(p)) ** 2, 4 * (1 - np.sqrt(p / pi)), 2 / pi


class Bins(NamedTuple):
    condition: np.ndarray
    low: np.ndarray
    high: np.ndarray
    side: np.ndarray
    observed: np.ndarray


def make_bins(data: QuantileData) -> Bins:
    """A missing quantile, or one equal to the one before, makes no edge: its two bins are one."""
    lows, highs = data.window()
    bins = []
    for condition, side in np.ndindex(data.probability.shape):
        rt, low, high = data.rt[condition, side], lows[condition], highs[condition]
        inner = {x: p for x, p in zip(rt, data.levels, strict=True) if low < x < high}
        edges = [low, *inner, high]
        shares = np.diff([0, *inner.values(), 1]) * data.probability[condition, side]
        bins += [(condition, *edges[i : i + 2], side, p) for i, p in enumerate(shares)]
    return Bins(*map(np.array, zip(*bins, strict=True)))


@dataclass(frozen=True)
class Comparison:
    """One subject's or group's data against a model. `cell` is each condition's row of theta."""

    data: QuantileData
    cell: np.ndarray
    model: Distribution

    @cached_property
    def bins(self) -> Bins:
        return make_bins(self.data)

    def _masses(self, condition: np.ndarray, *ends_and_side: np.ndarray | float) -> Masses:
        intervals = Intervals(self.cell[condition], *ends_and_side)
        return self.model.masses(intervals, self.cell.max() + 1)

    @cached_property
    def _bin_masses(self) -> Masses:
        return self._masses(*self.bins[:4])

    @cached_property
    def _window(self) -> tuple[np.ndarray, np.ndarray]:
        return self.data.window()

    @cached_property
    def _zone_masses(self) -> Masses:
        """Before, inside and after the window, by condition and response."""
        condition, side, zone = np.indices((len(self.cell), 2, 3)).reshape(3, -1)
        low, high = self._window
        edges = np.column_stack(np.broadcast_arrays(-np.inf, low, high, np.inf))
        return self._masses(condition, edges[condition, zone], edges[condition, zone + 1], side)

    def bin_shares(self, theta: np.ndarray, gradient: bool) -> tuple[np.ndarray, np.ndarray]:
        mass, slopes = self._bin_masses(theta, gradient)
        condition = self.bins.condition
        firsts = np.flatnonzero(np.diff(condition, prepend=-1))
        kept = np.add.reduceat(mass, firsts)[condition]
        share = mass / kept
        slopes = slopes - share[:, None] * np.add.reduceat(slopes, firsts)[condition]
        return np.maximum(share, IMPOSSIBLE), slopes / kept[:, None]

    def predict(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities and quantiles, shaped as the data's."""
        zones = self._zone_masses(theta, False)[0].reshape(-1, 2, 3)
        before, inside = zones[..., :1], zones[..., 1:2]
        p = (before + inside * self.data.levels) / zones.sum(axis=2, keepdims=True)
        condition, side, _ = np.indices(p.shape).reshape(3, -1)
        if np.isnan(p).any():
            return np.full(p.shape[:2], np.nan), np.full(p.shape, np.nan)
        rt = self.model.quantile(theta, self.cell[condition], side == 1, p.ravel())
        return (inside / inside.sum(axis=1, keepdims=True))[..., 0], rt.reshape(p.shape)

    def _binned(
        self, terms: Callable[..., Terms], weight: np.ndarray, theta: np.ndarray, gradient: bool
    ) -> tuple[Terms, np.ndarray, np.ndarray]:
        share, slopes = self.bin_shares(theta, gradient)
        condition = self.bins.condition
        value, slope, curvature = weight[condition] * np.array(terms(self.bins.observed, share))
        return (value, slope, curvature), slopes, condition

    def _squares(self, theta: np.ndarray, gradient: bool) -> tuple[Terms, np.ndarray, np.ndarray]:
        probability, rt = self.predict(theta)
        condition, side, level = seen = np.nonzero(np.isfinite(self.data.rt))
        p = np.array(self.data.levels)[level]
        miss = np.r_[(probability - self.data.probability)[:, 1], (rt - self.data.rt)[seen]]
        weight = np.r_[[PROBABILITY_WEIGHT] * len(rt), np.interp(p, LEVELS, QUANTILE_WEIGHTS)]
        slopes = np.zeros((len(miss), theta.shape[1]))
        if gradient and np.isfinite(miss).all():
            zones = self._zone_masses(theta, True)
            inside, by = (part.reshape(-1, 2, 3, *part.shape[1:])[:, :, 1] for part in zones)
            by_upper = by[:, 1] - probability[:, 1:] * by.sum(axis=1)
            # A quantile moves so that the mass below it stays the same share of its response's.
            low = self._window[0][condition]
            by_below = self._masses(condition, low, rt[seen], side)(theta, True)[1]
            height = self.model.density(theta, Densities(self.cell[condition], side == 1, rt[seen]))
            by_rt = (p[:, None] * by[condition, side] - by_below) / height[:, None]
            slopes = np.vstack([by_upper / inside.sum(axis=1, keepdims=True), by_rt])
        terms = weight * miss**2, 2 * weight * miss, 2 * weight
        return terms, slopes, np.r_[np.arange(len(rt)), condition]

    def terms(
        self, name: str, theta: np.ndarray, gradient: bool = False
    ) -> tuple[Terms, np.ndarray, np.ndarray]:
        """A statistic's terms, each prediction's gradient by theta, and each one's condition."""
        with np.errstate(all="ignore"):
            if name == "wls":
                return self._squares(theta, gradient)
            even = np.full(len(self.cell), X2_SCALE)
            terms, weight = {
                "x2": (pearson, even),
                "chi2": (pearson, self.data.trials),
                "g2": (deviance, self.data.trials),
                "hellinger": (hellinger, even),
            }[name]
            return self._binned(terms, weight, theta, gradient)  # type: ignore[arg-type]

    def objective(self, name: str, space: Space) -> Objective:
        def evaluate(y: np.ndarray, gradient: bool) -> Point:
            (value, slope, curvature), by, condition = self.terms(name, space.theta(y), gradient)
            if not (np.isfinite(value).all() and np.isfinite(by).all()):
                return Point(np.inf)
            if not gradient:
                return Point(value.sum())
            jacobian = np.einsum("ip,ipj->ij", by, space.jacobian(y)[self.cell[condition]])
            return Point(value.sum(), slope @ jacobian, (jacobian.T * curvature) @ jacobian)

        return evaluate

    def statistics(self, theta: np.ndarray, parameters: int) -> dict[str, float]:
        """The BIC's penalty counts one subject's trials in all conditions."""
        values = {name: float(self.terms(name, theta)[0][0].sum()) for name in OBJECTIVES}
        counts = self.data.trials[self.bins.condition] * self.bins.observed
        misfit = -2 * counts @ np.log(self.bin_shares(theta, False)[0])
        return {
            "x2": values["x2"], "chi2": values["chi2"], "g2": values["g2"], "sse": values["wls"],
            "bic": misfit + parameters * np.log(self.data.trials.sum()),
            "parameters": parameters, "df": len(counts) - len(self.cell) - parameters,
        }  # fmt: skip

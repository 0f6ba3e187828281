"""The sampler's coordinates for one data set: the run-time inputs of `transport`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from hierddm.bayes.curvature import Quadratic
from hierddm.bayes.group_prior import Terms
from hierddm.bayes.spread import Coordinates
from hierddm.bayes.transport import Layout, place, place_back
from hierddm.model.variation import Variation
from hierddm.numerics.lanes import WIDTH
from hierddm.numerics.packing import Packed, pack_arrays


class Placed(NamedTuple):
    x: np.ndarray
    log_prior_parts: np.ndarray
    spread: np.ndarray
    subject_factors: np.ndarray
    couplings: np.ndarray
    group_factor: np.ndarray
    group_means: np.ndarray


class Ring(NamedTuple):
    """See `spread`."""

    sd: int
    gain: int
    size: float


def _pad(matrices: np.ndarray) -> np.ndarray:
    padding = np.zeros((*matrices.shape[:-1], -matrices.shape[-1] % WIDTH))
    return np.concatenate([matrices, padding], axis=-1)


@dataclass(frozen=True)
class Frame:
    variation: Variation
    quadratic: Quadratic
    spread: np.ndarray
    """At the origin."""
    stretch: np.ndarray
    frozen: bool = False
    """Whether the prior is the normal one that stands in for it, which Newton steps need."""
    rings: tuple[Ring, ...] = ()

    @property
    def size(self) -> int:
        return self.variation.size + self.variation.design.size

    def _polar(self, spread: np.ndarray) -> np.ndarray:
        polar = spread.copy()
        for sd, gain, size in self.rings:
            sides = size * spread[gain], spread[sd]
            polar[sd], polar[gain] = np.hypot(*sides), np.arctan2(*sides)
        return polar

    @cached_property
    def softness(self) -> np.ndarray:
        softness = 2.0 * self._polar(self.spread)[: len(self.variation.deviations)]
        softness[[ring.gain for ring in self.rings]] = 0.0
        return softness

    def _unbounded(self, spread: np.ndarray) -> np.ndarray:
        y, sds = self._polar(spread), np.flatnonzero(self.softness)
        soft, angles = y[sds] / self.softness[sds], np.flatnonzero(self.softness == 0)
        y[sds], y[angles] = soft + np.log(-np.expm1(-soft)), logit(y[angles] / (np.pi / 2))
        return y

    @cached_property
    def lean_errors(self) -> np.ndarray:
        v, (effects, levels) = self.variation, self.variation.leans.T
        noise = 1 / np.maximum(np.einsum("skk->k", self.quadratic.own) / len(v.people), 1e-9)
        variance = self.spread[v.subject_sd[0, levels]] ** 2
        seen = len(v.people) * variance**2 / (variance + noise[levels])
        return np.column_stack([noise[effects], seen])

    @cached_property
    def packed(self) -> Packed:
        v, q = self.variation, self.quadratic
        size, items_start = v.design.group_size, v.design.items_start
        linear = q.linear[size:items_start].reshape(*q.cross.shape[:2], 1)
        layout = Layout(
            v.kinds[0], v.item_sd, _pad(np.column_stack([q.group, q.linear[:size]])),
            _pad(np.concatenate([q.cross, linear], axis=2)), _pad(q.own),
            q.items, q.linear[items_start:], q.item_origin, q.absorption,
        )  # fmt: skip
        coordinates = Coordinates(
            v.scales, v.leasts, v.lkj_powers, self._unbounded(self.spread), self.stretch,
            self.softness, np.array([ring[:2] for ring in self.rings], np.int64),
            np.array([ring.size for ring in self.rings], float), self.lean_errors,
        )  # fmt: skip
        groups, patterns = v.kind_tables
        people = v.subject_sd[groups], v.gain_sd[groups], v.gain_column, v.leans, v.pairs, patterns
        priors = [(span.at.stop, *span.effect.prior[:3]) for span in v.design.group_spans]
        yardsticks = v.yardsticks if v.yardsticks.any() else np.zeros(0)
        terms = Terms(np.array(priors, float), yardsticks, q.group_origin, np.array([self.frozen]))
        return pack_arrays([*layout, *coordinates, *people, *terms])

    def place(self, unit: np.ndarray) -> Placed:
        return Placed(*place(*self.packed, np.require(unit, float, ["C", "W"])))

    def gradient(
        self, unit: np.ndarray, placed: Placed, by_x: np.ndarray, prior: float = 1.0
    ) -> np.ndarray:
        """Of the log likelihood, given its gradient by x, plus `prior` times the log prior."""
        return place_back(*self.packed, unit, *placed, by_x, np.full(1, prior))

    def hyper_of(self, spread: np.ndarray) -> np.ndarray:
        v, (noise, levels) = self.variation, self.lean_errors.T
        hyper = (self._unbounded(spread) - self._unbounded(self.spread)) / self.stretch
        leans, sds = slice(len(v.deviations), len(v.scales)), spread[v.subject_sd[0, v.leans[:, 0]]]
        hyper[leans] *= np.sqrt(levels / (sds**2 + noise) + v.scales[leans] ** -2.0)
        return hyper

    def unit_of(self, x: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """The inverse of `place`, stage by stage."""
        design, q = self.variation.design, self.quadratic
        size, each, items_start = design.group_size, design.effects_each, design.items_start
        hyper = self.hyper_of(spread)
        unit = np.concatenate([hyper, np.zeros(design.size)])
        noise, placed = unit[len(hyper) :], self.place(unit)
        step = x - placed.x
        group = step[:size] + q.absorption @ step[items_start:]
        noise[:size] = np.linalg.solve(placed.group_factor[:, :size].T, group)
        widths = np.sqrt(q.items + spread[self.variation.item_sd] ** -2.0)
        noise[items_start:] = step[items_start:] * widths
        placed = self.place(unit)
        effects = design.subject_rows(x - placed.x)[..., None]
        own = np.linalg.solve(placed.subject_factors[..., :each].mT, effects)
        noise[size:items_start] = own.ravel()
        return unit

    def _marginal_cost(self, hyper: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log posterior of the SDs and correlations, if the quadratic were exact."""
        unit = np.concatenate([hyper, np.zeros(self.size - len(hyper))])
        placed, q = self.place(unit), self.quadratic
        by_x = q.linear - q.times(placed.x)
        value = placed.x @ (q.linear + by_x) / 2 + placed.log_prior_parts.sum()
        return -value, -self.gradient(unit, placed, by_x)[: len(hyper)]

    def without_absorption(self) -> "Frame":
        q = self.quadratic
        return replace(self, quadratic=q._replace(absorption=np.zeros_like(q.absorption)))

    def with_rings(self) -> "Frame":
        """For each gain that could do the work of an SD which belongs to one effect alone."""
        v, rings = self.variation, []
        groups, patterns = v.kind_tables
        for gain in np.unique(v.gain_sd[v.gain_sd >= 0]):
            group, effects = np.nonzero(v.gain_sd == gain)
            scaled = (patterns[groups == group[0]] @ self.quadratic.group_origin)[:, effects]
            sizes, sds = np.sqrt((scaled**2).mean(axis=0)), v.subject_sd[group[0], effects]
            shares = np.bincount(sds, sizes**2)
            own = sds == (sd := shares.argmax())
            if own.sum() == 1 and sizes[own][0] * v.scales[gain] > 0.5 * self.spread[sd]:
                rings.append(Ring(int(sd), int(gain), sizes[own][0]))
        return replace(self, rings=tuple(rings)).recentred() if rings else self

    def recentred(self) -> "Frame":
        """With the origin moved to the most probable SDs and correlations."""
        if (count := self.variation.size) == 0:
            return self
        best = minimize(
            self.without_absorption()._marginal_cost, np.zeros(count), jac=True, method="L-BFGS-B",
            bounds=[(-2 / s, 2 / s) for s in self.stretch],
            options={"gtol": 0.05, "ftol": 0, "maxfun": 40},
        )  # fmt: skip
        unit = np.concatenate([best.x, np.zeros(self.size - count)])
        return replace(self, spread=self.place(unit).spread)

    def rescaled(self) -> "Frame":
        """With each SD's coordinate scaled to its approximate posterior width."""
        plain, steps = self.without_absorption(), 0.1 * np.eye(self.variation.size)
        bend = [
            (plain._marginal_cost(s)[1] - plain._marginal_cost(-s)[1]) @ s / 0.02 for s in steps
        ]
        return replace(self, stretch=1 / np.sqrt(np.maximum(bend / self.stretch**2, 0.5)))

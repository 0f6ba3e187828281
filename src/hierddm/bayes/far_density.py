"""The posterior density of sums of the group's coefficients, far from where the draws lie.

A hierarchical mean has heavy tails: it reaches a distant value by way of larger SDs, with each
person left where their data put them. Neither a normal nor a kernel estimate can follow that. Here
each draw is carried to the null instead, and the density is the mean ratio of the exact posterior
there to that at the draw (the weighted estimator of Chen, 1994). The carrying only sets the
variance of the ratios, which is reported:

1. The likelihood is approximated by a quadratic, once around the draws and once around the null.
2. Under each, everything but the tested parameter's SDs integrates out. Those few are integrated
   by adaptive importance sampling.
3. A draw takes new SDs from the null's sample, and keeps the rest of its whitened coordinates.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, softmax
from threadpoolctl import threadpool_limits

from hierddm.bayes.curvature import Curvature
from hierddm.bayes.frame import Frame, Placed
from hierddm.model.bound import BoundModel
from hierddm.model.draws import Density, Draws

CARRIED, AVERAGED, BATCH, KERNELS = 400, 10, 200, 40
"""How many draws are carried and averaged over, and the size of a proposal's sample and mixture."""
GOOD_ERROR, MOST_BATCHES, KERNEL_FREEDOM = 0.06, 8, 5.0


class Sample(NamedTuple):
    points: np.ndarray
    log_density: np.ndarray
    log_weights: np.ndarray


def _log_mean(log_values: np.ndarray) -> tuple[float, float]:
    """With its relative standard error."""
    if not np.isfinite(log_values).any():
        return -np.inf, np.inf
    shares = softmax(log_values)
    return float(logsumexp(log_values) - np.log(len(shares))), float(
        shares.std() * len(shares) ** 0.5
    )


def _tempered(log_weights: np.ndarray) -> np.ndarray:
    """Weights, flattened until enough points share them to shape a proposal."""
    for power in 0.7 ** np.arange(40):
        weights = softmax(power * log_weights)
        if 1 / (weights @ weights) >= 8 + KERNELS / 4:
            break
    return weights


def _resampled(
    log_density: Callable[[np.ndarray], float], earlier: Sample, rng: np.random.Generator
) -> Sample:
    """A weighted sample, proposed by t kernels on the heavier points of an earlier one."""
    weights, size = _tempered(earlier.log_weights), earlier.points.shape[1]
    centres = earlier.points[rng.choice(len(weights), KERNELS, p=weights)]
    offsets = earlier.points - weights @ earlier.points
    # Kernels must overlap more as dimensions grow, until they are one broad t.
    overlap = size / (size + 3)
    covariance = overlap * (offsets.T * weights) @ offsets
    root = np.linalg.cholesky(covariance + 0.05 * np.diag(np.diag(covariance) + 1e-9))
    centres += (np.sqrt(1 - overlap) - 1) * (centres - weights @ earlier.points)
    stretch = np.sqrt(KERNEL_FREEDOM / rng.chisquare(KERNEL_FREEDOM, (BATCH, 1)))
    points = np.resize(centres, (BATCH, size)) + stretch * rng.normal(size=(BATCH, size)) @ root.T
    square = (((points[:, None] - centres) @ np.linalg.inv(root).T) ** 2).sum(axis=2)
    power = (KERNEL_FREEDOM + size) / 2
    proposal = logsumexp(-power * np.log1p(square / KERNEL_FREEDOM), axis=1) - np.log(KERNELS)
    proposal += gammaln(power) - gammaln(KERNEL_FREEDOM / 2) - np.log(np.diag(root)).sum()
    proposal -= size / 2 * np.log(np.pi * KERNEL_FREEDOM)
    values = np.nan_to_num([log_density(point) for point in points], nan=-np.inf, neginf=-np.inf)
    return Sample(points, values, values - proposal)


def _integrated(
    log_density: Callable[[np.ndarray], float], sample: Sample, rng: np.random.Generator
) -> Sample:
    """Fresh batches until their mean weight is good. Each is unbiased, whatever proposed it."""
    for count in range(MOST_BATCHES):
        batch = _resampled(log_density, sample, rng)
        pairs = zip(sample, batch, strict=True)
        # The first few may be poor, so they only shape the next.
        fresh = count == 0 or (count < 4 and _log_mean(sample.log_weights)[1] > 0.25)
        sample = batch if fresh else Sample(*map(np.concatenate, pairs))
        if _log_mean(sample.log_weights)[1] < GOOD_ERROR:
            break
    return sample


@dataclass(frozen=True)
class _Section:
    """A frame whose group noise is split: along the tested sums, and across them."""

    frame: Frame
    weights: np.ndarray
    across: np.ndarray

    @property
    def _noise(self) -> slice:
        first = self.frame.variation.size
        return slice(first, first + self.weights.shape[1])

    def _axes(self, placed: Placed) -> tuple[np.ndarray, np.ndarray]:
        """An orthonormal basis, along and then across, and the sums' slopes along."""
        along = placed.group_factor[:, : self.weights.shape[1]] @ self.weights.T
        basis, triangle = np.linalg.qr(np.hstack([along, self.across]))
        signs, size = np.sign(np.diag(triangle)), len(self.weights)
        return basis * signs, (signs[:, None] * triangle)[:size, :size].T

    def split(self, unit: np.ndarray) -> np.ndarray:
        return self._axes(self.frame.place(unit))[0].T @ unit[self._noise]

    def at(self, unit: np.ndarray, across: np.ndarray, value: np.ndarray) -> tuple[Placed, float]:
        """Where the sums have that value, and the log prior there by value in place of noise."""
        unit = unit.copy()
        unit[self._noise] = 0.0
        centre = self.frame.place(unit)
        if not np.isfinite(centre.x.sum()):
            return centre, -np.inf
        basis, slopes = self._axes(centre)
        along = np.linalg.solve(slopes, value - self.weights @ centre.x[: len(basis)])
        unit[self._noise] = basis @ np.append(along, across)
        placed = self.frame.place(unit)
        return placed, placed.log_prior_parts.sum() - np.log(np.diag(slopes)).sum()


@dataclass(frozen=True)
class FarDensity:
    model: BoundModel
    draws: Draws

    @cached_property
    def _some(self) -> Draws:
        pooled = self.draws.pooled
        return pooled[np.linspace(0, len(pooled) - 1, min(CARRIED, len(pooled))).astype(int)]

    @cached_property
    def _few(self) -> np.ndarray:
        return self._some.x[:: -(-len(self._some) // AVERAGED)]

    @cached_property
    def _frame(self) -> Frame:
        quadratic, variation = Curvature(self.model).averaged(self._few), self.model.variation
        assert quadratic, "the likelihood is finite at every draw"
        spread = np.median(self._some.spread, axis=0)
        return Frame(variation, quadratic, spread, np.ones(variation.size))

    def _log_likelihood(self, x: np.ndarray) -> float:
        return np.nan_to_num(self.model.evaluate(x).total.sum(), nan=-np.inf, neginf=-np.inf)

    @cached_property
    def _origins(self) -> tuple[np.ndarray, np.ndarray]:
        """Each draw's coordinates, and its log posterior."""
        frame, some = self._frame, self._some
        units = np.array([frame.unit_of(*draw) for draw in zip(some.x, some.spread, strict=True)])
        priors = [frame.place(unit).log_prior_parts.sum() for unit in units]
        return units, np.add(priors, list(map(self._log_likelihood, some.x)))

    def _scattered(self, moving: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The draws' SDs, with some of them swapped for large ones."""
        variation, units = self.model.variation, self._origins[0]
        wide = [variation.draw_spread(rng) + variation.typical * rng.random() for _ in range(BATCH)]
        swapped = [self._frame.hyper_of(spread)[moving] for spread in wide]
        own = units[rng.integers(len(units), size=BATCH)][:, moving]
        return np.where(rng.random(own.shape) < 1.5 / (len(moving) + 1), swapped, own)

    def __call__(self, name: str, weights: np.ndarray, value: np.ndarray) -> Density:
        """Of weights @ the group's coefficients, which are those of one parameter, at `value`."""
        with threadpool_limits(1), np.errstate(all="ignore"):
            return self._estimate(self.model.variation.entries_of(name), weights, value)

    def _estimate(self, moving: np.ndarray, weights: np.ndarray, value: np.ndarray) -> Density:
        frame, (units, log_posterior), rng = self._frame, self._origins, np.random.default_rng(0)
        size, groups = weights.shape
        failure = Density(-np.inf, np.inf, self._some.x[:1], self._some.spread[:1])
        along = frame.place(np.zeros(frame.size)).group_factor[:, :groups] @ weights.T
        null = whole = _Section(frame, weights, np.linalg.qr(along, "complete")[0][:, size:])

        def with_sds(unit: np.ndarray, point: np.ndarray) -> np.ndarray:
            unit = unit.copy()
            unit[moving] = point
            return unit

        def at_null(point: np.ndarray) -> tuple[Placed, float]:
            return null.at(with_sds(np.zeros(frame.size), point), np.zeros(groups - size), value)

        def null_density(point: np.ndarray) -> float:
            placed, log_prior = at_null(point)
            return log_prior + null.frame.quadratic.at(placed.x)

        def whole_density(point: np.ndarray) -> float:
            placed = frame.place(with_sds(np.zeros(frame.size), point))
            return placed.log_prior_parts.sum() + frame.quadratic.at(placed.x)

        best = np.zeros(len(moving))
        if len(moving):
            points = self._scattered(moving, rng)
            values = np.nan_to_num(list(map(null_density, points)), nan=-np.inf, neginf=-np.inf)
            sample = Sample(points, values, values)
        for _ in range(3):
            if len(moving):
                sample = _resampled(null_density, sample, rng)
                best = softmax(sample.log_weights) @ sample.points
            around = self._few + at_null(best)[0].x - self._few.mean(axis=0)
            if (quadratic := Curvature(self.model).averaged(around)) is None:
                return failure
            null = replace(null, frame=replace(frame, quadratic=quadratic))

        targets, log_ratio, errors = np.zeros((len(units), 0)), np.zeros(len(units)), []
        if len(moving):
            sample, own = _integrated(null_density, sample, rng), units[:, moving]
            source = _integrated(whole_density, Sample(own, log_ratio, log_ratio), rng)
            (far, far_error), (near, near_error) = (
                _log_mean(s.log_weights) for s in (sample, source)
            )
            if not np.isfinite(far):
                return failure
            chosen = rng.choice(len(sample.points), len(units), p=softmax(sample.log_weights))
            targets, errors = sample.points[chosen], [far_error, near_error]
            log_ratio = far - sample.log_density[chosen] + list(map(whole_density, own)) - near

        noise = np.array([whole.split(unit) for unit in units])
        x, spread = np.empty_like(self._some.x), np.empty_like(self._some.spread)
        for k, unit in enumerate(units):
            placed, log_prior = null.at(with_sds(unit, targets[k]), noise[k, size:], value)
            log_ratio[k] += log_prior + self._log_likelihood(placed.x) - log_posterior[k]
            x[k], spread[k] = placed.x, placed.spread
        # Any density will do for the noise along the sums, and a close one does best.
        tested = noise[:, :size] - noise[:, :size].mean(axis=0)
        width = 0.95 * tested.std(axis=0)
        log_ratio -= ((tested / width) ** 2 / 2 + np.log(width * np.sqrt(2 * np.pi))).sum(axis=1)
        log_ratio[np.isnan(log_ratio)] = -np.inf
        return Density.of(log_ratio, math.hypot(_log_mean(log_ratio)[1], *errors), x, spread)

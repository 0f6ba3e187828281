"""The posterior density of sums of the group's coefficients, far from where the draws lie.

A hierarchical mean has heavy tails: it reaches a distant value by way of larger SDs, with each
person left where their data put them. Neither a normal nor a kernel estimate can follow that. Here
each draw is carried to the null instead, and the density is the mean ratio of the exact posterior
there to that at the draw (the weighted estimator of Chen, 1994). The carrying only sets the
variance of the ratios, which is reported:

1. The likelihood is approximated by a quadratic.
2. Under it, everything but the tested parameter's SDs integrates out, at the null and away from it.
   Those few are integrated by adaptive importance sampling.
3. A draw takes new SDs from the null's sample, and keeps the rest of its whitened coordinates.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, softmax
from scipy.stats import norm
from threadpoolctl import threadpool_limits

from hierddm.bayes.curvature import Curvature
from hierddm.bayes.frame import Frame, Placed
from hierddm.model.bound import BoundModel
from hierddm.model.draws import Density, Draws, spaced

CARRIED, AVERAGED, BATCH, KERNELS = 400, 10, 200, 40
"""How many draws are carried and averaged over, and the size of a proposal's sample and mixture."""
GOOD_ERROR, GOOD_ENOUGH = 0.06, 0.08
"""Relative errors: of an integral over the SDs, and of the whole. Where the carried draws miss a
tail, the whole can be off by a factor of 2 with an error of only 0.11."""
MOST_BATCHES, KERNEL_FREEDOM = 8, 5.0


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


def _evaluated(log_density: Callable[[np.ndarray], float], points: np.ndarray) -> np.ndarray:
    if not points.size:  # one person has no SDs, so every point is the same
        return np.full(len(points), log_density(points[0]))
    return np.nan_to_num([*map(log_density, points)], nan=-np.inf, neginf=-np.inf)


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
    values = _evaluated(log_density, points)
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
    def some(self) -> Draws:
        pooled = self.draws.pooled
        return pooled[spaced(len(pooled), CARRIED)]

    @cached_property
    def few(self) -> np.ndarray:
        return self.some.x[spaced(len(self.some), AVERAGED)]

    @cached_property
    def frame(self) -> Frame:
        quadratic, variation = Curvature(self.model).averaged(self.few), self.model.variation
        assert quadratic, "the likelihood is finite at every draw"
        spread = np.median(self.some.spread, axis=0)
        return Frame(variation, quadratic, spread, np.ones(variation.size))

    def log_likelihood(self, x: np.ndarray) -> float:
        return np.nan_to_num(self.model.evaluate(x).total.sum(), nan=-np.inf, neginf=-np.inf)

    @cached_property
    def origins(self) -> tuple[np.ndarray, np.ndarray]:
        """Each draw's coordinates, and its log posterior."""
        frame, some = self.frame, self.some
        units = np.array([frame.unit_of(*draw) for draw in zip(some.x, some.spread, strict=True)])
        priors = [frame.place(unit).log_prior_parts.sum() for unit in units]
        return units, np.add(priors, list(map(self.log_likelihood, some.x)))

    def __call__(self, name: str, weights: np.ndarray, value: np.ndarray) -> Density:
        """Of weights @ the group's coefficients, which are those of one parameter, at `value`."""
        with threadpool_limits(1), np.errstate(all="ignore"):
            journey = _Journey(self, self.model.variation.entries_of(name), weights, value)
            density = journey.estimate(refit=False)
            if density.error > GOOD_ENOUGH:
                density = min(density, journey.estimate(refit=True), key=lambda d: d.error)
            return density


@dataclass(frozen=True)
class _Journey:
    """From the draws to one null. `moving` are the entries of the spread that are drawn anew."""

    start: FarDensity
    moving: np.ndarray
    weights: np.ndarray
    value: np.ndarray

    @cached_property
    def _home(self) -> _Section:
        frame, (size, groups) = self.start.frame, self.weights.shape
        along = frame.place(np.zeros(frame.size)).group_factor[:, :groups] @ self.weights.T
        return _Section(frame, self.weights, np.linalg.qr(along, "complete")[0][:, size:])

    def _unit(self, point: np.ndarray, rest: np.ndarray | None = None) -> np.ndarray:
        unit = np.zeros(self.start.frame.size) if rest is None else rest.copy()
        unit[self.moving] = point
        return unit

    def _centre(self, null: _Section, point: np.ndarray) -> tuple[Placed, float]:
        return null.at(self._unit(point), np.zeros(null.across.shape[1]), self.value)

    def _null_density(self, null: _Section, point: np.ndarray) -> float:
        """Of the moving entries under the quadratic, with all else integrated out."""
        placed, log_prior = self._centre(null, point)
        return log_prior + null.frame.quadratic.at(placed.x)

    def _home_density(self, point: np.ndarray) -> float:
        placed = self.start.frame.place(self._unit(point))
        return placed.log_prior_parts.sum() + self.start.frame.quadratic.at(placed.x)

    def _scattered(self, rng: np.random.Generator) -> Sample:
        """The draws' entries, with some of them swapped for wide ones."""
        frame, units = self.start.frame, self.start.origins[0]
        variation = frame.variation
        wide = [variation.draw_spread(rng) + variation.typical * rng.random() for _ in range(BATCH)]
        swapped = [frame.hyper_of(spread)[self.moving] for spread in wide]
        own = units[rng.integers(len(units), size=BATCH)][:, self.moving]
        points = np.where(rng.random(own.shape) < 1.5 / (len(self.moving) + 1), swapped, own)
        values = _evaluated(partial(self._null_density, self._home), points)
        return Sample(points, values, values)

    def _settle(self, refit: bool, rng: np.random.Generator) -> tuple[_Section, Sample]:
        """A frame that suits the null, and a first sample there. The likelihood's quadratic is
        kept unless `refit`: a new one suits people who move far, but jolts those who do not."""
        null, frame, sample = self._home, self.start.frame, self._scattered(rng)
        for _ in range(3):
            sample = _resampled(partial(self._null_density, null), sample, rng)
            centre = self._centre(null, softmax(sample.log_weights) @ sample.points)[0].x
            quadratic = frame.quadratic._replace(group_origin=centre[: self.weights.shape[1]])
            if refit:
                around = self.start.few + centre - frame.place(np.zeros(frame.size)).x
                quadratic = Curvature(self.start.model).averaged(around) or quadratic
            null = replace(null, frame=replace(frame, quadratic=quadratic))
        return null, sample

    def estimate(self, refit: bool) -> Density:
        (units, log_posterior), rng = self.start.origins, np.random.default_rng(0)
        null, sample = self._settle(refit, rng)
        sample = _integrated(partial(self._null_density, null), sample, rng)
        own, even = units[:, self.moving], np.zeros(len(units))
        source = _integrated(self._home_density, Sample(own, even, even), rng)
        (far, far_error), (near, near_error) = (_log_mean(s.log_weights) for s in (sample, source))
        x, spread = self.start.some.x.copy(), self.start.some.spread.copy()
        if not np.isfinite(far):
            return Density(-np.inf, np.inf, x, spread)

        chosen = rng.choice(len(sample.points), len(units), p=softmax(sample.log_weights))
        log_ratio = far - sample.log_density[chosen] + _evaluated(self._home_density, own) - near
        along, across = np.hsplit(np.array([*map(self._home.split, units)]), [len(self.value)])
        for k, unit in enumerate(units):
            placed, log_prior = null.at(
                self._unit(sample.points[chosen[k]], unit), across[k], self.value
            )
            log_ratio[k] += log_prior + self.start.log_likelihood(placed.x) - log_posterior[k]
            x[k], spread[k] = placed.x, placed.spread
        # Any density will do for the noise along the sums, and a close one does best.
        log_ratio += norm.logpdf(along, along.mean(axis=0), 0.95 * along.std(axis=0)).sum(axis=1)
        log_ratio[np.isnan(log_ratio)] = -np.inf
        error = math.hypot(_log_mean(log_ratio)[1], far_error, near_error)
        return Density.of(log_ratio, error, x, spread)

"""Bayes factors against a point null, by the Savage-Dickey ratio: the prior density at the null
over the posterior density there.

The null model keeps the priors of all else. Where the tested prior depends on the SDs, its density
is therefore a harmonic mean over the null's posterior (Verdinelli & Wasserman, 1995).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from hierddm.errors import InputError
from hierddm.model.bound import BoundModel
from hierddm.model.design import Design, Span
from hierddm.model.draws import Density, Draws, spaced
from hierddm.model.formula import parse_formula
from hierddm.results.estimates import mixing

IN_THE_BULK = 0.025
"""With this share of the draws on each side of the null, they give its density themselves."""
MOST_ERROR = 0.3
"""A larger relative Monte Carlo error gives way to a bound."""
NEARER = (6.0, 4.0, 2.0)
"""Distances from the posterior's mean, in its SDs, at which a bound is sought."""
MIXTURE, MOST_DRAWS = 512, 4000


class Null(NamedTuple):
    """weights @ the group's coefficients = value."""

    parameter: str
    weights: np.ndarray
    value: np.ndarray


type FarDensity = Callable[[str, np.ndarray, np.ndarray], Density]
"""The posterior density at a null that the draws seldom reach."""


def find_term(design: Design, name: str, term: str) -> Span[Any]:
    """As the formula has it, or by its columns alone."""
    spans = [s for s in design.group_spans if s.parameter == name and s.block.term]
    wanted = [t for t in parse_formula(name, str(term)).terms if t]

    columns = [[atom.column for atom in t] for t in wanted]
    found = [s for s in spans if [s.block.term] == wanted]
    found = found or [s for s in spans if [[atom.column for atom in s.block.term]] == columns]
    if len(found) != 1:
        known = ", ".join(span.block.name for span in spans) or "none"
        raise InputError(f"{term!r} is not one term of {name}. Its terms are: {known}.")
    return found[0]


def term_null(design: Design, span: Span[Any]) -> Null:
    """That all of a term's coefficients are zero."""
    return Null(span.parameter, np.eye(design.group_size)[span.at], np.zeros(span.block.width))


class _Prior:
    """Of the tested sums, given some draws of everything else. Given each heavy-tailed term's
    stretch too it is normal, and its covariance is a multiple of the identity for any `Null`."""

    def __init__(self, model: BoundModel, null: Null, x: np.ndarray, spread: np.ndarray) -> None:
        design, (size, _) = model.design, null.weights.shape
        self.mean = null.weights @ design.prior_moments()[0]
        loads = np.array([(null.weights[:, s.at] ** 2).sum() / size for s in design.group_spans])
        freedom = np.array([span.effect.prior.freedom for span in design.group_spans])
        heavy = np.flatnonzero(np.isfinite(freedom) & (loads > 1e-20))
        stretch = np.ones((MIXTURE if len(heavy) else 1, len(loads)))
        if len(heavy):
            shares = stats.qmc.Sobol(len(heavy), scramble=False).random(MIXTURE) + 0.5 / MIXTURE
            stretch[:, heavy] = freedom[heavy] / stats.chi2.ppf(shares, freedom[heavy])
        scales = model.variation.prior_scales(x[:, : design.group_size], spread)
        self.variances = (loads * scales**2) @ stretch.T

    def log_density(self, values: np.ndarray, width: float = 1.0) -> np.ndarray:
        """For each draw."""
        square, variances = ((values - self.mean) ** 2).sum(axis=-1), width**2 * self.variances
        terms = square[..., None] / variances + len(self.mean) * np.log(2 * np.pi * variances)
        return logsumexp(-terms / 2, axis=-1) - np.log(variances.shape[1])


def _kernel_density(values: np.ndarray, at: float, draws: Draws) -> Density:
    kernels = stats.norm.pdf(values, at, values.std(ddof=1) * values.size**-0.2)
    effective = np.nan_to_num(mixing(kernels[..., None])[0][0], nan=values.size)
    error = kernels.std() / kernels.mean() / np.sqrt(effective)
    return Density.of(np.log(kernels.ravel() + 1e-300), error, draws.pooled.x, draws.pooled.spread)


def _posterior_density(
    null: Null, values: np.ndarray, draws: Draws, far: FarDensity
) -> tuple[np.ndarray, Density]:
    """At the null if that can be done well, and otherwise at a point on the way to it."""
    flat = values.reshape(-1, len(null.value))
    rarer = min((flat > null.value).mean(), (flat < null.value).mean())
    if len(null.value) == 1 and rarer >= IN_THE_BULK:
        return null.value, _kernel_density(values[..., 0], null.value[0], draws)
    centre, step = flat.mean(axis=0), null.value - flat.mean(axis=0)
    distance = np.sqrt(step @ np.linalg.pinv(np.atleast_2d(np.cov(flat.T))) @ step)
    nearer = [centre + step * sds / distance for sds in NEARER if sds < 0.8 * distance]
    tried = []
    for point in [null.value, *nearer]:
        tried.append((point, far(null.parameter, null.weights, point)))
        if tried[-1][1].error <= MOST_ERROR:
            break
    return min(tried, key=lambda attempt: attempt[1].error)


def bayes_factors(model: BoundModel, draws: Draws, null: Null, far: FarDensity) -> dict[str, Any]:
    """`bf10`, and the same with the prior on the tested quantity half and twice as wide."""
    if np.abs(null.weights).max() < 1e-12:
        raise InputError(f"The formula for {null.parameter} already holds this at zero.")
    groups, size = model.design.group_size, len(null.value)
    point, density = _posterior_density(null, draws.x[..., :groups] @ null.weights.T, draws, far)
    there = _Prior(model, null, density.x, density.spread)

    def log_prior(at: np.ndarray) -> float:
        return np.log(len(density.x)) - logsumexp(-there.log_density(at))

    # The likelihood only falls on the rest of the way, so a nearer point gives a lower bound.
    is_bound = point is not null.value
    log_bf = log_prior(point) - density.log_value - (2 * density.error if is_bound else 0.0)
    some = draws.pooled[spaced(draws.lp.size, MOST_DRAWS)]
    prior, values = _Prior(model, null, some.x, some.spread), some.x[:, :groups] @ null.weights.T
    factors, as_it_is = {}, prior.log_density(values)
    for label, width in {"bf10": 1.0, "bf10_half_prior": 0.5, "bf10_double_prior": 2.0}.items():
        ratio = logsumexp(prior.log_density(values, width) - as_it_is) - np.log(len(values))
        factors[label] = float(np.exp(min(log_bf + ratio, 700)))
    prior_sd = float(np.exp(-log_prior(there.mean) / size) / np.sqrt(2 * np.pi))
    return factors | {"prior_sd": prior_sd, "bf10_error": density.error, "bf10_is_bound": is_bound}

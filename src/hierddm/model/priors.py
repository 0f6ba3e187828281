"""Links, and the priors that a parameter's terms get: by their kind, or as the user says."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hierddm.errors import InputError
from hierddm.families.contract import Link, Parameter, Prior
from hierddm.likelihood.contaminants import RtScale
from hierddm.model.formula import Term, term_name

BY_TERM = ("effect", "subject", "item")
FIELDS = ("median", "sd", *BY_TERM, "gain")

# These are judgements, set against the studies in docs/false-findings.md.
HEAVY_TAILS = 3.0
"""Degrees of freedom, for effects that are mostly small and now and then large."""
BETWEEN_PEOPLE, LEAST_BETWEEN = 0.5, 0.05
"""A group's departure, as a share of the SD between people: two groups differ by about one SD.
Where people hardly differ it is still this share of `Prior.subject`."""
SLIGHT = 0.25
"""As a share of `Prior.effect`, for measured covariates and for the ease of the evidence."""
LEAST_SPREAD = {"t": 0.02}
"""People's effects seldom agree more closely than this. Half of what is known about an effect on t
comes from a person's few fastest RTs, which scatter more than the model's sharp edge allows."""
GAIN, LEAN, LKJ_SHAPE = 0.4, 0.4, 2.0
USUAL_QUARTILE, USUAL_SPREAD = (0.25, 0.7), (0.025, 0.25)
"""Seconds: the RTs' lower quartile, and its distance from the median, that the priors suit."""


def to_link(link: Link, value: Any) -> Any:
    if link == "logit":
        return np.log(value) - np.log1p(-np.asarray(value))
    return np.log(value) if link == "log" else value


def from_link(link: Link, value: Any) -> Any:
    if link == "logit":
        return np.exp(-np.logaddexp(0.0, -np.asarray(value)))
    return np.exp(value) if link == "log" else value


def check_overrides(parameter: Parameter, override: Any) -> None:
    where = f"The prior on {parameter.name}"
    if not isinstance(override, Mapping) or not override.keys() <= set(FIELDS):
        raise InputError(f"{where} must be a table with some of the keys {', '.join(FIELDS)}.")
    for key, value in override.items():
        by_term = key in BY_TERM and isinstance(value, Mapping)
        low, high = (parameter.low, parameter.high) if key == "median" else (0, np.inf)
        for number in value.values() if by_term else [value]:
            if not (isinstance(number, Real) and low < float(number) < high):
                raise InputError(f"{where}: {key} must lie in ({low:g}, {high:g}), not {number!r}.")


def at_scale(parameter: Parameter, rts: RtScale) -> Parameter:
    """With its default prior moved to suit a task that is slower or faster than usual."""
    spread = max(rts.median - rts.quartile, 0.02 * rts.quartile)
    if parameter.name in ("t", "st"):
        factor = rts.quartile / np.clip(rts.quartile, *USUAL_QUARTILE)
    else:
        factor = (spread / np.clip(spread, *USUAL_SPREAD)) ** parameter.time_power
    prior, factor = parameter.prior, float(factor)
    if parameter.link == "identity":
        return replace(parameter, prior=Prior(*(factor * x for x in vars(prior).values())))
    return replace(parameter, prior=replace(prior, median=factor * prior.median))


class EffectPrior(NamedTuple):
    """Of a block's coefficients: multivariate t, which is normal if `freedom` is infinite."""

    mean: float
    scale: float
    freedom: float = np.inf
    of_people: float = 0.0
    """This share of the SD between people is added to `scale`, as SDs add."""

    def draw_standard(self, size: int, rng: np.random.Generator) -> np.ndarray:
        heavy = np.isfinite(self.freedom)
        stretch = np.sqrt(self.freedom / rng.chisquare(self.freedom)) if heavy else 1.0
        return stretch * rng.standard_normal(size)

    def __str__(self) -> str:
        law = f"t{self.freedom:g}" if np.isfinite(self.freedom) else "normal"
        people = f"{self.of_people:.2g} SD, at least " * bool(self.of_people)
        return f"{law}({people}{self.scale:.2g})"


def _halved(scale: float, columns: int) -> float:
    """Interactions are smaller than main effects, as a rule."""
    return scale * 0.5 ** max(columns - 1, 0)


@dataclass(frozen=True)
class PriorRules:
    parameter: Parameter
    override: Mapping[str, Any]
    coding: str | None

    @property
    def _toward_a_response(self) -> bool:
        return self.parameter.name == "v" and self.coding in ("response", None)

    def level(self) -> EffectPrior:
        prior = self.parameter.prior
        median = self.override.get("median", 0.0 if self._toward_a_response else prior.median)
        mean = float(to_link(self.parameter.link, median))
        return EffectPrior(mean, self.override.get("sd", prior.sd))

    def _given(self, key: str, term: Term, columns: int) -> float | None:
        given = self.override.get(key)
        if isinstance(given, Mapping):
            return given.get(term_name(term))
        return given and _halved(given, columns)

    def wide(self, term: Term) -> EffectPrior:
        """The user's prior on a term, or else that of a condition which may well matter much."""
        given = self._given("effect", term, len(term))
        return EffectPrior(0.0, given or _halved(self.parameter.prior.effect, len(term)))

    def effect(self, term: Term, between: int, measured: bool) -> EffectPrior:
        """`between` of the term's columns are constant within a person. `measured` says that one
        is a covariate that was observed rather than set."""
        prior = self.parameter.prior
        if self._given("effect", term, len(term)):
            return self.wide(term)
        if between:
            least = _halved(LEAST_BETWEEN * prior.subject, between)
            return EffectPrior(0.0, least, HEAVY_TAILS, _halved(BETWEEN_PEOPLE, between))
        if measured or (self.parameter.name == "v" and not self._toward_a_response):
            return EffectPrior(0.0, _halved(SLIGHT * prior.effect, len(term)), HEAVY_TAILS)
        return self.wide(term)

    def spread(self, key: str, term: Term, per_level: bool = False) -> float:
        """The scale of the half-normal prior on a term's SD over "subject" or "item"."""
        columns = 1 if per_level else len(term)
        return self._given(key, term, columns) or _halved(self.parameter.prior.subject, columns)

    def least_spread(self, term: Term) -> float:
        """Below this, the prior on a term's SD over subjects fades. A user's own does not."""
        default = bool(term) and not self._given("subject", term, len(term))
        return default * _halved(LEAST_SPREAD.get(self.parameter.name, 0.0), len(term))

    def check_terms(self, terms: set[str]) -> None:
        for key in BY_TERM:
            named = self.override.get(key)
            if isinstance(named, Mapping) and (unknown := sorted(named.keys() - terms)):
                raise InputError(
                    f"The prior on {self.parameter.name} names the term {unknown[0]!r}, but its "
                    f"terms are: {', '.join(sorted(terms))}."
                )

"""Links, and a parameter's prior with the user's overrides."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hierddm.errors import InputError
from hierddm.families.contract import Link, Parameter
from hierddm.model.formula import Term, term_name

FIELDS = ("median", "sd", "effect", "subject", "item")
BY_TERM = FIELDS[2:]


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


@dataclass(frozen=True)
class ResolvedPrior:
    parameter: Parameter
    override: Mapping[str, Any]
    coding: str | None

    @property
    def median(self) -> float:
        unsigned = self.parameter.name == "v" and self.coding in ("response", None)
        return self.override.get("median", 0.0 if unsigned else self.parameter.prior.median)

    @property
    def sd(self) -> float:
        return self.override.get("sd", self.parameter.prior.sd)

    def scale(self, key: str, term: Term) -> float:
        """The prior scale of a term's effect, or of its SD over subjects or items."""
        prior = self.parameter.prior
        general = self.override.get(key)
        default = prior.effect if key == "effect" else prior.subject
        if isinstance(general, Mapping):
            if (name := term_name(term)) in general:
                return general[name]
            general = None
        # Interactions are smaller than main effects, as a rule.
        return (default if general is None else general) * 0.5 ** max(len(term) - 1, 0)

    def check_terms(self, terms: set[str]) -> None:
        for key in BY_TERM:
            named = self.override.get(key)
            if isinstance(named, Mapping) and (unknown := sorted(named.keys() - terms)):
                raise InputError(
                    f"The prior on {self.parameter.name} names the term {unknown[0]!r}, but its "
                    f"terms are: {', '.join(sorted(terms))}."
                )

    def interval(self) -> tuple[float, float]:
        """The central 95% of the prior on the group's level, on the natural scale."""
        link = self.parameter.link
        return tuple(
            from_link(link, to_link(link, self.median) + np.array([-1.96, 1.96]) * self.sd)
        )

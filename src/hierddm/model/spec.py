"""A model as plain data: what a model file holds and a fit saves."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from hierddm.errors import InputError
from hierddm.families.contract import Parameter, Prior
from hierddm.likelihood.contaminants import EVEN_SHARE, RtScale
from hierddm.likelihood.process import Process
from hierddm.model.formula import Formula, parse_formula
from hierddm.model.priors import check_overrides

SETTINGS = ("pooled", "priors", "correlated", "sd_by", "contaminant_max", "rt_scale")


def in_report_order(names: Iterable[str]) -> list[str]:
    """As tables list parameters: the roles that all families share, then the rest as they came."""
    first = ("v", "dc", "a", "z", "t")
    return sorted(names, key=lambda name: first.index(name) if name in first else len(first))


def _names(setting: str, value: Any) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple | set) or not all(isinstance(x, str) for x in names):
        raise InputError(f'{setting} must be a list of parameter names, such as ["v", "a"].')
    return tuple(sorted(names))


def _rt_scale(value: Any) -> RtScale:
    match value:
        case [Real() as quartile, Real() as median] if (
            0 < float(quartile) <= float(median) < np.inf
        ):
            return RtScale(float(quartile), float(median))
    raise InputError(
        "rt_scale must be the lower quartile and the median of the RTs, in seconds, such as "
        f"[0.45, 0.55], not {value!r}."
    )


@dataclass(frozen=True)
class Spec:
    process: Process
    given: Mapping[str, str | float] = field(default_factory=dict)
    """Each parameter that the user gave a formula or a fixed value."""
    pooled: tuple[str, ...] | None = None
    priors: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    correlated: tuple[str, ...] = ()
    sd_by: str | None = None
    contaminant_max: float | None = None
    rt_scale: RtScale | None = None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "Spec":
        """From the keywords of `Model`, with `family` among them."""
        rest = {name: value for name, value in keywords.items() if value is not None}
        process = Process.named(rest.pop("family", "wiener"), rest)
        rest = {name: value for name, value in rest.items() if name not in process.chosen}
        settings = {name: rest.pop(name) for name in SETTINGS if name in rest}
        for name in {"pooled", "correlated"} & settings.keys():
            settings[name] = _names(name, settings[name])
        if "rt_scale" in settings:
            settings["rt_scale"] = _rt_scale(settings["rt_scale"])
        given = {name: float(x) if isinstance(x, Real) else x for name, x in rest.items()}
        return cls(process, given, **settings)

    def keywords(self) -> dict[str, Any]:
        """JSON-safe, and the inverse of `from_keywords`."""
        settings = {name: getattr(self, name) for name in SETTINGS}
        kept = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in settings.items()
            if value or (name == "pooled" and value is not None)
        }
        return {"family": self.process.family.name, **self.process.chosen, **self.given, **kept}

    def __post_init__(self) -> None:
        if {"sz", "sz_absolute"} <= self.given.keys():
            raise InputError("Give sz (a share of a) or sz_absolute, not both.")
        if not isinstance(self.priors, Mapping):
            raise InputError('priors must be a table such as {"a": {"median": 1.5}}.')
        for name in (*self.given, *(self.pooled or ()), *self.correlated, *self.priors):
            self._check_name(name)
        for name, value in self.given.items():
            if isinstance(value, float):
                self.parameters[name].check(value)
            elif not isinstance(value, str):
                raise InputError(f"{name} must be a formula or a number, not {value!r}.")
        for name, override in self.priors.items():
            check_overrides(self.parameters[name], override)
        for name in (*self.priors, *self.correlated):
            if isinstance(self.given.get(name), float):
                raise InputError(f"{name} is fixed, so it takes no prior and no correlation.")
        longest = self.contaminant_max
        if longest is not None and not (isinstance(longest, Real) and 0 < longest < np.inf):
            raise InputError(f"contaminant_max must be a number of seconds, not {longest!r}.")
        no_guesses = longest or self.given.get("contaminants") == 0
        if no_guesses and isinstance(self.given.get("fast_share"), str):
            raise InputError(
                "fast_share cannot be estimated with uniform contaminants (contaminant_max) or "
                "with none. Leave it out."
            )
        if not isinstance(self.sd_by, str | None):
            raise InputError("sd_by must be the name of one between-subject column.")
        _ = self.formulas

    def _check_name(self, name: str) -> None:
        if name not in self.parameters:
            family = self.process.family
            known = [*self.parameters, *family.options, *SETTINGS]
            near = get_close_matches(name, known, 1)
            raise InputError(
                f"The {family.title} model has no parameter {name!r}. "
                + (f"Did you mean {near[0]!r}? " if near else "")
                + f"It takes: {', '.join(known)}."
            )

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """As reported: the columns of theta, perhaps with sz made absolute, and then dc."""
        parameters = list(self.process.parameters.values())
        v = self.process.parameters["v"]
        if "sz_absolute" in self.given and self.process.family.has_start_range:
            parameters[self.process.names.index("sz")] = replace(
                self.process.parameters["a"], name="sz_absolute", meaning="range of the start",
                prior=Prior(0.3, 0.6, 0.3, 0.3), may_equal_low=True, by_subject=False,
            )  # fmt: skip
        size = 0.05 if self.process.family.v_is_logit else 0.25 * v.prior.sd
        dc = replace(v, name="dc", meaning="drift criterion", prior=Prior(0.0, size, size, size))
        return {p.name: p for p in (*parameters, dc)}

    @cached_property
    def texts(self) -> dict[str, str]:
        """Each formula as it was written. kappa follows a unless it has its own."""
        texts = {name: text for name, text in self.given.items() if isinstance(text, str)}
        if "kappa" in self.parameters and "kappa" not in self.given and "a" in texts:
            texts["kappa"] = texts["a"]
        return texts

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        return {name: parse_formula(name, text) for name, text in self.texts.items()}

    @property
    def columns(self) -> list[str]:
        """The user's columns that the model reads."""
        named = [column for formula in self.formulas.values() for column in formula.columns]
        return list(dict.fromkeys([*named, *filter(None, [self.sd_by])]))

    @property
    def label_columns(self) -> set[str]:
        """Those that it reads only as labels: in C(), after a bar, or as `sd_by`."""
        formulas = self.formulas.values()
        terms = [term for formula in formulas for term in formula.terms]
        terms += [term for f in formulas for grouping in f.groupings for term in grouping.terms]
        return {*self.columns} - {a.column for term in terms for a in term if a.function != "C"}

    def varies_by_subject(self, name: str) -> bool:
        """An effect that everyone is taken to share looks too sure, so terms bring variation."""
        if self.pooled is not None:
            return name not in self.pooled
        terms = self.formulas[name].terms if name in self.formulas else ()
        return self.parameters[name].by_subject or any(terms)

    def fixed(self, coding: str | None = None, deadlines: bool = False) -> dict[str, float]:
        """Every fixed value: the user's, and those that the trials' coding and options imply."""
        implied = {"dc": 0.0, **self.process.family.unused(self.process.options)}
        if coding == "accuracy":
            implied["z"] = 0.5
        if not deadlines or self.given.get("contaminants") == 0:
            implied["omissions"] = 0.0
        if self.contaminant_max or isinstance(self.given.get("contaminants"), float):
            implied["fast_share"] = EVEN_SHARE
        values = {**implied, **self.given}
        return {name: float(x) for name, x in values.items() if not isinstance(x, str)}

    def at_scale(self, rts: RtScale) -> "Spec":
        """For tasks of this speed, unless the user gave one."""
        return replace(self, rt_scale=self.rt_scale or rts)

    def with_defaults(self, **values: float) -> "Spec":
        """Fix the named parameters unless the user gave them."""
        priors = {k: v for k, v in self.priors.items() if k not in values or k in self.given}
        return replace(self, given={**values, **self.given}, priors=priors)

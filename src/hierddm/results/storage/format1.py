"""The migration from format 1, which held only the user's keywords and the trials.

The defaults of that time are therefore written out here, and never change.
"""

import json
import zlib
from dataclasses import replace
from typing import Any

import xarray as xr

from hierddm.data.trials import Trials
from hierddm.families.contract import Parameter, Prior
from hierddm.likelihood.contaminants import Uniform
from hierddm.model.bound import BoundModel
from hierddm.model.coding import Coder, sorted_levels
from hierddm.model.design import Design
from hierddm.model.formula import Formula, Term, term_name
from hierddm.model.predictor import (
    GroupEffect,
    ItemEffect,
    Predictor,
    SubjectEffect,
    is_between,
    names_people,
)
from hierddm.model.priors import EffectPrior, to_link
from hierddm.model.spec import Spec

MOST_TRIAL_BYTES = 4_000_000_000
# In the order of the coefficients: link, median, sd, effect, subject, and if it varies by subject.
SHARED = {
    "t": ("log", 0.35, 0.4, 0.15, 0.25, True),
    "st": ("log", 0.13, 0.6, 0.3, 0.4, True),
    "contaminants": ("logit", 0.01, 1.0, 0.5, 0.8, True),
    "omissions": ("logit", 0.003, 1.0, 0.5, 0.8, True),
}
WIENER = {
    "v": ("identity", 1.5, 2.0, 2.0, 1.0, True),
    "a": ("log", 1.4, 0.5, 0.3, 0.3, True),
    "z": ("logit", 0.5, 0.4, 0.3, 0.25, True),
    "sv": ("log", 0.9, 0.6, 0.3, 0.3, False),
    "sz": ("logit", 0.25, 0.8, 0.4, 0.4, False),
    "sz_absolute": ("log", 0.3, 0.6, 0.3, 0.3, False),
}
FAMILIES = {
    "wiener": SHARED | WIENER | {"dc": ("identity", 0.0, 0.5, 0.5, 0.5, True)},
    "ou": SHARED | WIENER | {
        "decay": ("log", 1.0, 1.25, 0.3, 0.3, False),
        "dc": ("identity", 0.0, 0.5, 0.5, 0.5, True),
    },
    "accumulator": SHARED | {
        "t": ("log", 0.33, 0.4, 0.15, 0.25, True),
        "v": ("identity", 0.6, 0.8, 0.8, 0.35, True),
        "a": ("log", 2.2, 0.6, 0.5, 0.35, True),
        "z": ("logit", 0.5, 0.5, 0.5, 0.35, True),
        "sv": ("log", 0.35, 0.6, 0.3, 0.3, False),
        "kappa": ("log", 1.2, 0.5, 0.4, 0.3, True),
        "step": ("log", 0.055, 0.35, 0.2, 0.2, False),
        "shape": ("log", 1.5, 0.4, 0.2, 0.2, False),
        "dc": ("identity", 0.0, 0.2, 0.2, 0.2, True),
    },
    "poisson": SHARED | {
        "t": ("log", 0.3, 0.4, 0.15, 0.25, True),
        "v": ("identity", 0.9, 1.2, 1.2, 0.5, True),
        "a": ("log", 9.0, 0.5, 0.3, 0.3, True),
        "z": ("logit", 0.5, 0.4, 0.3, 0.25, True),
        "concentration": ("log", 8.0, 0.9, 0.4, 0.4, False),
        "kappa": ("log", 2.5, 0.7, 0.5, 0.4, True),
        "rate": ("log", 36.0, 0.4, 0.2, 0.2, False),
        "dc": ("identity", 0.0, 0.05, 0.05, 0.05, True),
    },
}  # fmt: skip


def _predictor(spec: Spec, parameter: Parameter, coder: Coder, coding: str) -> Predictor:
    name, prior, frame = parameter.name, parameter.prior, coder.frame
    formula, given = spec.formulas.get(name, Formula(((),))), spec.priors.get(name, {})

    def scale(key: str, term: Term) -> float:
        default = prior.effect if key == "effect" else prior.subject
        stated, halving = given.get(key, default), 0.5 ** max(len(term) - 1, 0)
        if isinstance(stated, dict):
            return stated.get(term_name(term), default * halving)
        return stated * halving

    median = given.get("median", 0.0 if (name, coding) == ("v", "response") else prior.median)
    level = EffectPrior(float(to_link(parameter.link, median)), given.get("sd", prior.sd))
    group = tuple(
        GroupEffect(block, EffectPrior(0.0, scale("effect", block.term)) if block.term else level)
        for block in coder.blocks(formula.terms)
    )
    personal = [g for g in formula.groupings if names_people(frame, g.column)]
    own = [term for grouping in personal for term in grouping.terms]
    if not personal and (parameter.by_subject if spec.pooled is None else name not in spec.pooled):
        own = [tuple(a for a in e.block.term if not is_between(frame, a.column)) for e in group]
    barred = {block.term for g in personal if g.correlated for block in coder.blocks(g.terms)}
    subject = tuple(
        SubjectEffect(block, scale("subject", block.term), 0 if block.term in barred else None)
        for block in coder.blocks(own if frame["subject"].nunique() > 1 else [])
    )
    items = tuple(
        ItemEffect(block, scale("item", block.term), g.column, sorted_levels(frame[g.column]))
        for g in formula.groupings
        if g not in personal
        for block in coder.blocks(g.terms)
    )
    return Predictor(parameter, group, subject, items)


def migrated(own: xr.Dataset) -> BoundModel:
    """From the file's `hierddm` group."""
    text = zlib.decompressobj().decompress(own["trials"].values.tobytes(), MOST_TRIAL_BYTES)
    trials = Trials.from_dict(json.loads(text))
    spec = Spec.from_keywords(json.loads(own.attrs["model"]))
    implied: dict[str, Any] = {"dc": 0.0, "fast_share": 0.0}
    implied |= spec.process.family.unused(spec.process.options)
    implied |= {"z": 0.5} if trials.coding == "accuracy" else {}
    if not (trials.deadline < float("inf")).any() or spec.given.get("contaminants") == 0:
        implied["omissions"] = 0.0
    fixed = {k: float(x) for k, x in {**implied, **spec.given}.items() if not isinstance(x, str)}
    coder, predictors = Coder(trials.frame), {}
    defaults: dict[str, Any] = FAMILIES[spec.process.family.name]
    for name, (link, *prior, varies) in defaults.items():
        if name in spec.parameters and name not in fixed:
            then = replace(spec.parameters[name], link=link, prior=Prior(*prior), by_subject=varies)
            predictors[name] = _predictor(spec, then, coder, trials.coding)
    contaminants = Uniform(float(own.attrs["contaminant_max"]))
    return BoundModel.of(Design(spec, trials, fixed, predictors, contaminants, lkj_shape=2.0))

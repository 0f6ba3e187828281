"""The resolved model as JSON and back: all that gives a fit's draws their meaning.

Reading consults no default and learns nothing from the trials. Whatever comes in kinds says its
`kind`, so a later format can add kinds, and keys beside these, without moving what is here.
"""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.storage import decode_column, encode_column
from hierddm.data.trials import Trials
from hierddm.families.contract import Parameter, Prior
from hierddm.likelihood.contaminants import GuessesAndStrays, Uniform
from hierddm.model.bound import BoundModel
from hierddm.model.coding import Block, Covariate, Factor
from hierddm.model.design import Design
from hierddm.model.formula import Atom
from hierddm.model.predictor import GroupEffect, ItemEffect, Predictor, SubjectEffect
from hierddm.model.priors import EffectPrior
from hierddm.model.spec import Spec

type Json = dict[str, Any]

CONTAMINANTS: dict[str, Any] = {"uniform": Uniform, "guesses and strays": GuessesAndStrays}


def _labels(levels: pd.Index) -> Json:
    return encode_column(levels.to_series())


def _write_block(block: Block) -> list[Json]:
    parts = []
    for atom, (part, centred) in zip(block.term, block.parts, strict=True):
        coding: Json
        if isinstance(part, Factor):
            coding = {"kind": "factor", "levels": _labels(part.levels), "contrasts": part.contrasts}
        else:
            learned = {name: getattr(part, name) for name in ("mean", "shape", "centre", "sd")}
            coding = {"kind": "covariate", **learned}
        parts.append({"atom": asdict(atom), "centred": centred, **coding})
    return parts


def _read_block(stored: list[Json]) -> Block:
    atoms, parts = [Atom(**part["atom"]) for part in stored], []
    for atom, part in zip(atoms, stored, strict=True):
        coding: Factor | Covariate
        if part["kind"] == "factor":
            levels = pd.Index(decode_column(part["levels"]))
            coding = Factor(atom.column, levels, np.array(part["contrasts"], float))
        else:
            arrays = (np.array(part[name], float) for name in ("shape", "centre", "sd"))
            coding = Covariate(atom, part["mean"], *arrays)
        parts.append((coding, part["centred"]))
    return Block(tuple(atoms), tuple(parts))


def _write_predictor(p: Predictor) -> Json:
    return {
        "kind": "formula",
        "parameter": asdict(p.parameter),
        "group": [{"coding": _write_block(e.block), "prior": e.prior._asdict()} for e in p.group],
        "subject": [
            {"coding": _write_block(e.block), "scale": e.scale, "bar": e.bar,
             "separate": e.separate, "least": e.least}
            for e in p.subject
        ],
        "items": [
            {"coding": _write_block(e.block), "scale": e.scale, "column": e.column,
             "levels": _labels(e.levels)}
            for e in p.items
        ],
        "gain": p.gain,
        "lean": p.lean,
    }  # fmt: skip


def _read_predictor(stored: Json) -> Predictor:
    def blocks(key: str) -> list[tuple[Block, Json]]:
        return [(_read_block(effect["coding"]), effect) for effect in stored[key]]

    return Predictor(
        Parameter(**stored["parameter"] | {"prior": Prior(**stored["parameter"]["prior"])}),
        tuple(GroupEffect(block, EffectPrior(**e["prior"])) for block, e in blocks("group")),
        tuple(
            SubjectEffect(block, e["scale"], e["bar"], e["separate"], e.get("least", 0.0))
            for block, e in blocks("subject")
        ),
        tuple(
            ItemEffect(block, e["scale"], e["column"], pd.Index(decode_column(e["levels"])))
            for block, e in blocks("items")
        ),
        stored["gain"],
        stored["lean"],
    )


def write_model(model: BoundModel) -> Json:
    """NumPy arrays are left for the JSON encoder to list."""
    design = model.design
    kind = next(k for k, cls in CONTAMINANTS.items() if isinstance(design.contaminants, cls))
    return {
        "keywords": design.spec.keywords(),
        "options": design.spec.process.options,
        "fixed": design.fixed,
        "free": [_write_predictor(predictor) for predictor in design.predictors.values()],
        "contaminants": {"kind": kind, **asdict(design.contaminants)},
        "lkj_shape": design.lkj_shape,
        "bends_criteria": design.bends_criteria,
        "subjects": _labels(design.subjects),
    }


def read_model(stored: Json, trials: Trials) -> BoundModel:
    spec = Spec.from_keywords(stored["keywords"])
    if spec.process.options != stored["options"]:
        spec = Spec.from_keywords(stored["keywords"] | stored["options"])
    predictors = {p.parameter.name: p for p in map(_read_predictor, stored["free"])}
    shape = dict(stored["contaminants"])
    contaminants = CONTAMINANTS[shape.pop("kind")](**shape)
    subjects = pd.Index(decode_column(stored["subjects"]))
    return BoundModel.of(
        Design(
            spec, trials, stored["fixed"], predictors, contaminants, stored["lkj_shape"], subjects,
            stored.get("bends_criteria", False),
        )
    )  # fmt: skip


def coefficient_names(model: BoundModel) -> list[str]:
    """Of the spread and then of x. A number in brackets counts a term's columns."""
    design, variation = model.design, model.variation

    def columns(spans: list[Any]) -> list[str]:
        return [f"{s.parameter}: {s.block.name} [{k}]" for s in spans for k in range(s.block.width)]

    own = columns(design.subject_spans)
    return [
        *(f"SD of {deviation.name}" for deviation in variation.deviations),
        *(f"lean of {own[row]}" for row, _ in variation.leans),
        *(f"link of {own[row]} with {own[column]}" for row, column in variation.pairs),
        *columns(design.group_spans),
        *(f"{name} | subject {subject}" for subject in design.subjects for name in own),
        *(
            f"{name} | {span.effect.column} {item}"
            for span in design.item_spans
            for item in span.effect.levels
            for name in columns([span])
        ),
    ]

"""One free parameter's formula, resolved on the trials: its terms, each with its prior.

A `Predictor` is plain data, and nothing that uses one consults a default.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hierddm.errors import InputError
from hierddm.families.contract import Parameter
from hierddm.model.coding import MOST_COLUMNS, Block, Coder, Covariate, Factor, sorted_levels
from hierddm.model.formula import Formula, Grouping, Term
from hierddm.model.priors import GAIN, LEAN, EffectPrior, PriorRules

MOST_SET_VALUES = 50
"""A covariate with more values than this was measured, not set by the experimenter."""


@dataclass(frozen=True)
class GroupEffect:
    block: Block
    prior: EffectPrior


@dataclass(frozen=True)
class SubjectEffect:
    block: Block
    scale: float
    """Of the half-normal prior on its SD."""
    bar: int | None = None
    """Effects of one parameter with the same number here are correlated."""
    separate: bool = False
    """Whether each column has its own SD."""
    least: float = 0.0
    """The prior on the SD is multiplied by SD^2 / (SD^2 + least^2)."""


@dataclass(frozen=True)
class ItemEffect:
    block: Block
    scale: float
    column: str
    levels: pd.Index


type Effect = GroupEffect | SubjectEffect | ItemEffect


@dataclass(frozen=True)
class Predictor:
    parameter: Parameter
    group: tuple[GroupEffect, ...]
    subject: tuple[SubjectEffect, ...] = ()
    items: tuple[ItemEffect, ...] = ()
    gain: float | None = None
    lean: float | None = None
    """The scales of their priors, if it has them. See `variation`."""

    @property
    def effects(self) -> list[Effect]:
        return [*self.group, *self.subject, *self.items]

    @property
    def codings(self) -> list[Factor | Covariate]:
        return [part for effect in self.effects for part, _ in effect.block.parts]

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(c.column for c in self.codings if isinstance(c, Factor)))

    @property
    def covariates(self) -> list[str]:
        columns = (c.atom.column for c in self.codings if isinstance(c, Covariate))
        return [column for column in dict.fromkeys(columns) if column not in self.factors]


def encode(blocks: tuple[Block, ...], frame: pd.DataFrame) -> np.ndarray:
    return np.hstack([np.zeros((len(frame), 0)), *(block.encode(frame) for block in blocks)])


def is_between(frame: pd.DataFrame, column: str) -> bool:
    return bool(frame[column].groupby(frame["subject"], sort=False).nunique().max() == 1)


def _check_identified(name: str, blocks: tuple[Block, ...], frame: pd.DataFrame) -> None:
    """Name a cell that is empty for everyone, or a term that earlier ones already determine."""
    if (width := sum(block.width for block in blocks)) > MOST_COLUMNS:
        raise InputError(
            f"The formula for {name} has {width:,} columns, and the limit is {MOST_COLUMNS}. "
            "Drop an interaction, or treat a factor with many levels as items: (1 | item)."
        )
    columns = list({atom.column for block in blocks for atom in block.term})
    if not columns:
        return
    rows = frame[columns].drop_duplicates()
    for block in blocks:
        factors = [part for part, _ in block.parts if isinstance(part, Factor)]
        if len(factors) > 1:
            names = [factor.column for factor in factors]
            cells = pd.MultiIndex.from_product([factor.levels for factor in factors])
            if len(empty := cells[~cells.isin(pd.MultiIndex.from_frame(rows[names]))]):
                cell = ", ".join(f"{k} = {v}" for k, v in zip(names, empty[0], strict=True))
                raise InputError(
                    f"The term {block.name} of {name} needs every cell, but nobody has a trial "
                    f"with {cell} ({len(empty)} empty in all). Use one column that names the "
                    "cells you ran, or drop the interaction."
                )
    matrix = encode(blocks, rows)
    novelty = np.zeros(width)
    novelty[: len(rows)] = np.abs(np.diag(np.linalg.qr(matrix, mode="r")))
    if (aliased := novelty <= 1e-7 * np.linalg.norm(matrix, axis=0)).any():
        at = np.searchsorted(np.cumsum([b.width for b in blocks]), aliased.argmax(), side="right")
        raise InputError(
            f"In the formula for {name}, {blocks[at].name} is aliased with "
            f"{', '.join(block.name for block in blocks[:at])}: the data cannot tell them apart. "
            "Drop one of them."
        )


def names_people(frame: pd.DataFrame, column: str) -> bool:
    return frame[column].nunique() == frame["subject"].nunique() and is_between(frame, column)


def _group_effect(block: Block, rules: PriorRules, between: set[str], coder: Coder) -> GroupEffect:
    if not block.term:
        return GroupEffect(block, rules.level())
    slopes = [(part, centred) for part, centred in block.parts if isinstance(part, Covariate)]
    if len(slopes) == len(block.parts) and not all(centred for _, centred in slopes):
        return GroupEffect(block, rules.wide(block.term))  # as in 0 + x, it carries the level
    measured = any(
        part.atom.function != "bs" and coder.frame[part.atom.column].nunique() > MOST_SET_VALUES
        for part, _ in slopes
    )
    apart = sum(atom.column in between for atom in block.term)
    return GroupEffect(block, rules.effect(block.term, apart, measured))


def _written_effects(
    groupings: list[Grouping], rules: PriorRules, between: set[str], coder: Coder
) -> tuple[SubjectEffect, ...]:
    """Terms that the formula groups by subject, with the meaning that lme4 gives them."""
    terms = [term for grouping in groupings for term in grouping.terms]
    for atom in (atom for term in terms for atom in term if atom.column in between):
        raise InputError(
            f"{atom} is constant within a subject, so it cannot have a subject effect on "
            f"{rules.parameter.name}. For SDs that differ by group, use sd_by."
        )
    bars: dict[Term, int | None] = {}
    for number, grouping in enumerate(groupings):
        for block in coder.blocks(grouping.terms):
            bars.setdefault(block.term, number if grouping.correlated else None)
    return tuple(
        SubjectEffect(
            block, rules.spread("subject", block.term, block.per_level), bars[block.term],
            separate=block.width > 1 and (block.per_level or bars[block.term] is not None),
            least=rules.least_spread(block.term),
        )
        for block in coder.blocks_as_written(terms)
    )  # fmt: skip


def _with_default_variation(
    predictor: Predictor, rules: PriorRules, by_subject: bool, between: set[str], coder: Coder
) -> Predictor:
    """Every term that varies within people varies between them. Even in a pooled parameter, a
    term that compares people has their variation beneath it."""
    terms = [effect.block.term for effect in predictor.group]
    beneath = [
        tuple(atom for atom in term if atom.column not in between and atom.column != "subject")
        for term in terms
        if by_subject or any(atom.column in between for atom in term)
    ]
    blocks = coder.blocks(beneath)
    subject = tuple(
        SubjectEffect(b, rules.spread("subject", b.term), least=rules.least_spread(b.term))
        for b in blocks
    )
    additive = predictor.parameter.link == "identity"
    scaled = sum(block.width for block in blocks if additive or block.term)
    gain = rules.override.get("gain", GAIN) if scaled > 1 else None
    lean = LEAN if not additive and len(blocks) > 1 and not blocks[0].term else None
    return replace(predictor, subject=subject, gain=gain, lean=lean)


def resolve(
    formula: Formula, rules: PriorRules, by_subject: bool, coder: Coder, hierarchical: bool
) -> Predictor:
    """Without hierarchy, grouped terms and columns that never vary are left out."""
    parameter, frame = rules.parameter, coder.frame
    constant = [column for column in formula.columns if frame[column].nunique() < 2]
    for column in constant:
        if hierarchical and any(atom.column == column for term in formula.terms for atom in term):
            raise InputError(
                f"{column} is {frame[column].iloc[0]!r} on every trial, so it can have no effect "
                f"on {parameter.name}. Drop it from the formula."
            )
    blocks = coder.blocks(
        tuple(atom for atom in term if atom.column not in constant) for term in formula.terms
    )
    _check_identified(parameter.name, blocks, frame)
    if not hierarchical:
        # A point fit uses priors only to place and scale its search.
        priors = [rules.wide(block.term) if block.term else rules.level() for block in blocks]
        return Predictor(parameter, tuple(map(GroupEffect, blocks, priors)))

    between = {c for c in formula.columns if c != "subject" and is_between(frame, c)}
    personal = [g for g in formula.groupings if names_people(frame, g.column)]
    items = tuple(
        ItemEffect(
            block, rules.spread("item", block.term), g.column, sorted_levels(frame[g.column])
        )
        for g in formula.groupings
        if g not in personal
        for block in coder.blocks(g.terms)
    )
    group = tuple(_group_effect(block, rules, between, coder) for block in blocks)
    predictor = Predictor(parameter, group, (), items)
    if frame["subject"].nunique() > 1:
        if personal:
            predictor = replace(
                predictor, subject=_written_effects(personal, rules, between, coder)
            )
        else:
            predictor = _with_default_variation(predictor, rules, by_subject, between, coder)
    if "gain" in rules.override and not predictor.gain and frame["subject"].nunique() > 1:
        raise InputError(
            f"{parameter.name} has no gain, since its formula names its subject terms or has too "
            "few effects. Drop the prior on it."
        )
    rules.check_terms({effect.block.name for effect in predictor.effects})
    return predictor

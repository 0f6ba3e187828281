"""One free parameter's formula, resolved on the trials: its group, subject and item terms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hierddm.errors import InputError
from hierddm.families.contract import Parameter
from hierddm.model.coding import MOST_COLUMNS, Block, Coder, Covariate, Factor, sorted_levels
from hierddm.model.formula import Formula, Term
from hierddm.model.priors import ResolvedPrior


@dataclass(frozen=True)
class ItemEffect:
    column: str
    levels: pd.Index
    block: Block


@dataclass(frozen=True)
class Predictor:
    parameter: Parameter
    prior: ResolvedPrior
    group: tuple[Block, ...]
    subject: tuple[Block, ...]
    correlated: frozenset[Term]
    """The subject terms that the formula joins with a single bar."""
    items: tuple[ItemEffect, ...]

    @property
    def codings(self) -> list[Factor | Covariate]:
        blocks = (*self.group, *self.subject, *(item.block for item in self.items))
        return list({id(part): part for block in blocks for part, _ in block.parts}.values())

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


def resolve(
    formula: Formula, prior: ResolvedPrior, by_subject: bool, coder: Coder, hierarchical: bool
) -> Predictor:
    """Without hierarchy, grouped terms and columns that never vary are left out."""
    name, frame = prior.parameter.name, coder.frame
    constant = [column for column in formula.columns if frame[column].nunique() < 2]
    subjects = frame["subject"].nunique()
    terms = formula.terms
    for column in constant:
        if hierarchical and any(atom.column == column for term in terms for atom in term):
            raise InputError(
                f"{column} is {frame[column].iloc[0]!r} on every trial, so it can have no effect "
                f"on {name}. Drop it from the formula."
            )
    terms = tuple(tuple(atom for atom in term if atom.column not in constant) for term in terms)
    group = coder.blocks(terms)
    _check_identified(name, group, frame)

    own: list[Term] | None = None
    correlated: set[Term] = set()
    items = []
    for grouping in formula.groupings if hierarchical else ():
        column = grouping.column
        if frame[column].nunique() == subjects and is_between(frame, column):
            for atom in (atom for term in grouping.terms for atom in term):
                if subjects > 1 and is_between(frame, atom.column):
                    raise InputError(
                        f"{atom} is constant within a subject, so it cannot have a subject effect "
                        f"on {name}. For SDs that differ by group, use sd_by."
                    )
            own = [*(own or []), *grouping.terms]
            if grouping.correlated:
                correlated |= {block.term for block in coder.blocks(grouping.terms)}
        else:
            levels = sorted_levels(frame[column])
            items += [ItemEffect(column, levels, block) for block in coder.blocks(grouping.terms)]
    if not hierarchical or subjects < 2:
        own = []
    elif own is None:
        between = {column for column in formula.columns if is_between(frame, column)}
        within = [tuple(atom for atom in b.term if atom.column not in between) for b in group]
        own = within if by_subject else []
    subject = coder.blocks(own)
    prior.check_terms({b.name for b in (*group, *subject, *(item.block for item in items))})
    return Predictor(prior.parameter, prior, group, subject, frozenset(correlated), tuple(items))

"""How subjects and items vary: the SDs and correlations, and draws from them.

The vector `spread` holds every SD, then the free entries of a unit lower-triangular matrix whose
rows, scaled to length one, are the Cholesky factor of the subject effects' correlations.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierddm.errors import InputError
from hierddm.model.coding import level_codes, sorted_levels
from hierddm.model.design import Design, Span
from hierddm.model.predictor import is_between

LKJ_SHAPE = 2.0


class Deviation(NamedTuple):
    span: Span
    group: Any
    """The level of `sd_by` that it belongs to, or None."""
    scale: float

    @property
    def over(self) -> str:
        return self.span.item.column if self.span.item else "subject"

    @property
    def name(self) -> str:
        group = "" if self.group is None else f", {self.group}"
        return f"{self.span.parameter}: {self.span.block.name} | {self.over}{group}"


def _correlated_sets(design: Design) -> np.ndarray:
    """For each subject effect, the number of the set that it is correlated within."""
    spans, across = design.subject_spans, design.spec.correlated
    sets = np.arange(design.effects_each)
    for name in across if spans else ():
        if not any(span.parameter == name and not span.block.term for span in spans):
            raise InputError(f"{name} does not vary by subject, so it cannot be in correlated=.")
    for span in spans:
        barred = span.block.term in span.predictor.correlated
        if span.parameter in across and (barred or not span.block.term):
            sets[span.at] = -1
        elif barred:
            sets[span.at] = -2 - list(design.predictors).index(span.parameter)
    return sets


@dataclass(frozen=True)
class Variation:
    design: Design
    deviations: list[Deviation]
    subject_group: np.ndarray
    subject_sd: np.ndarray
    """For each group and subject effect, which SD it has."""
    item_sd: np.ndarray
    pairs: np.ndarray
    """The row and column of each free entry of the triangular matrix."""
    sets: np.ndarray
    """Subject effects with the same number here are correlated."""

    @classmethod
    def build(cls, design: Design) -> "Variation":
        groups: Any = [None]
        subject_group = np.zeros(len(design.subjects), np.int64)
        if column := design.spec.sd_by:
            if not is_between(design.trials.frame, column):
                raise InputError(
                    f"sd_by needs a column that is constant in a subject; {column} varies."
                )
            groups = sorted_levels(design.cells[column])
            subject_group[design.cell_subject] = level_codes(groups, design.cells[column])
        deviations: list[Deviation] = []
        subject_sd = np.zeros((len(groups), design.effects_each), np.int64)
        for span in design.subject_spans:
            for number, group in enumerate(groups):
                subject_sd[number, span.at] = len(deviations)
                scale = span.predictor.prior.scale("subject", span.block.term)
                deviations.append(Deviation(span, group, scale))
        item_sd = np.zeros(design.size, np.int64)
        for span in design.item_spans:
            item_sd[span.at] = len(deviations)
            deviations.append(
                Deviation(span, None, span.predictor.prior.scale("item", span.block.term))
            )
        sets = _correlated_sets(design)
        pairs = np.argwhere(np.tril(sets[:, None] == sets, -1))
        item_sd = item_sd[design.items_start :]
        return cls(design, deviations, subject_group, subject_sd, item_sd, pairs, sets)

    @property
    def scales(self) -> np.ndarray:
        return np.array([deviation.scale for deviation in self.deviations], float)

    @property
    def size(self) -> int:
        return len(self.deviations) + len(self.pairs)

    @property
    def lkj_powers(self) -> np.ndarray:
        """Under the LKJ prior, a row's density is its length to minus this power."""
        return (self.sets[:, None] == self.sets).sum(axis=1) + 2 * LKJ_SHAPE - 1

    def group_of(self, frame: pd.DataFrame) -> np.ndarray:
        """Which set of SDs each row's subject has."""
        if column := self.design.spec.sd_by:
            return level_codes(sorted_levels(self.design.cells[column]), frame[column])
        return np.zeros(len(frame), np.int64)

    def cholesky(self, spread: np.ndarray) -> np.ndarray:
        """Of the subject effects' correlations, for each row of `spread`."""
        factor = np.tile(np.eye(self.design.effects_each), (*spread.shape[:-1], 1, 1))
        factor[..., self.pairs[:, 0], self.pairs[:, 1]] = spread[..., len(self.deviations) :]
        return factor / np.linalg.norm(factor, axis=-1, keepdims=True)

    def draw_spread(self, rng: np.random.Generator) -> np.ndarray:
        """From the prior. A row of the triangular matrix is then multivariate t."""
        rows = self.pairs[:, 0]
        freedom = self.lkj_powers - np.bincount(rows, minlength=len(self.sets))
        entries = rng.standard_normal(len(rows)) / np.sqrt(rng.chisquare(freedom))[rows]
        return np.concatenate([np.abs(rng.normal(0.0, self.scales)), entries])

    def draw_subjects(
        self, spread: np.ndarray, groups: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Effects for new subjects in the given groups, a row each."""
        normal = rng.standard_normal((len(groups), self.design.effects_each))
        return normal @ self.cholesky(spread).T * spread[self.subject_sd[groups]]

    def draw_coefficients(
        self, group: np.ndarray, spread: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A whole `x`: the given group coefficients, with new subjects and new items."""
        subjects = self.draw_subjects(spread, self.subject_group, rng)
        return np.concatenate([group, subjects.ravel(), rng.normal(0.0, spread[self.item_sd])])

    def draw_prior(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """`x` and `spread`."""
        spread = self.draw_spread(rng)
        return self.draw_coefficients(rng.normal(*self.design.prior_moments()), spread, rng), spread

"""A specification laid over trials: the coefficients, and how they give each cell's parameters.

The vector of coefficients `x` holds the group's, then each subject's effects, then the items'.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierddm.data.trials import Trials
from hierddm.errors import InputError
from hierddm.families.contract import Parameter
from hierddm.likelihood.contaminants import Contaminants, RtScale, choose_contaminants
from hierddm.likelihood.rows import distinct_rows
from hierddm.model import links
from hierddm.model.coding import Block, Coder, Covariate, data_order, level_codes, sorted_levels
from hierddm.model.formula import Formula, Term
from hierddm.model.mapping import Mapping, Sparse
from hierddm.model.predictor import (
    Effect,
    GroupEffect,
    ItemEffect,
    Predictor,
    SubjectEffect,
    encode,
    is_between,
    resolve,
)
from hierddm.model.priors import LKJ_SHAPE, PriorRules, at_scale
from hierddm.model.spec import Spec

MOST_EFFECTS_EACH, MOST_COEFFICIENTS = 200, 500_000
RESULT_COLUMNS = {
    "parameter",
    "mean",
    "sd",
    "lower",
    "upper",
    "ess_bulk",
    "r_hat",
    "estimate",
    "rt",
}


class Span[E: Effect](NamedTuple):
    """Where an effect's coefficients lie: among the group's, a subject's, or in x for items."""

    predictor: Predictor
    effect: E
    at: slice

    @property
    def parameter(self) -> str:
        return self.predictor.parameter.name

    @property
    def block(self) -> Block:
        return self.effect.block


def _lay_out[E: Effect](effects: Iterator[tuple[Predictor, E]], at: int) -> list[Span[E]]:
    spans = []
    for predictor, effect in effects:
        size = effect.block.width * (len(effect.levels) if isinstance(effect, ItemEffect) else 1)
        spans.append(Span(predictor, effect, slice(at, at + size)))
        at += size
    return spans


@dataclass(frozen=True)
class Design:
    """The resolved model. `build` applies the defaults, and a saved fit holds the result."""

    spec: Spec
    trials: Trials
    fixed: dict[str, float]
    predictors: dict[str, Predictor]
    """The free parameters."""
    contaminants: Contaminants
    lkj_shape: float
    roster: pd.Index | None = None
    """The subjects that have effects, if they are not just those of the trials."""
    bends_criteria: bool = False
    """Whether `a` is bent to keep both criteria above one count."""

    @classmethod
    def build(cls, spec: Spec, trials: Trials, hierarchical: bool = True) -> "Design":
        """Without hierarchy there are group coefficients only, as a point fit needs."""
        trials = trials.spelt_as(spec.columns)
        trials.require(spec.columns, spec.label_columns)
        deadlines = bool(np.isfinite(trials.deadline).any())
        fixed = spec.fixed(trials.coding, deadlines)
        if not deadlines and fixed.get("omissions") != 0:
            raise InputError("omissions needs trials that were read with a deadline=.")
        if trials.coding != "stimulus" and fixed.get("dc") != 0:
            raise InputError("dc, the drift criterion, needs trials that were read with stimulus=.")
        coder, rts = Coder(trials.frame), spec.rt_scale or RtScale.of(trials.frame["rt"])
        predictors = {
            name: resolve(
                spec.formulas.get(name, Formula(((),))),
                PriorRules(at_scale(parameter, rts), spec.priors.get(name, {}), trials.coding),
                spec.varies_by_subject(name), coder, hierarchical,
            )
            for name, parameter in spec.parameters.items()
            if name not in fixed
        }  # fmt: skip
        contaminants = choose_contaminants(trials.frame["rt"], rts, spec.contaminant_max)
        bent = hierarchical and spec.process.family.criteria_are_counts and "a" in predictors
        design = cls(spec, trials, fixed, predictors, contaminants, LKJ_SHAPE, bends_criteria=bent)
        design._check()
        return design

    def _check(self) -> None:
        if taken := RESULT_COLUMNS.intersection(self.factors):
            raise InputError(
                f"Result tables have their own column {min(taken)!r}, so a factor cannot have "
                "that name. Rename the column."
            )
        if self.effects_each > MOST_EFFECTS_EACH or self.size > MOST_COEFFICIENTS:
            raise InputError(
                f"The model has {self.effects_each:,} effects a subject and {self.size:,} in all; "
                f"the limits are {MOST_EFFECTS_EACH} and {MOST_COEFFICIENTS:,}. Name the terms "
                "that vary by subject, as in (1 | subject)."
            )
        medians = {name: p.prior.median for name, p in self.spec.process.parameters.items()}
        for pair in ({"z", "sz"}, {"t", "st"}):
            if pair <= self.fixed.keys():
                self.spec.process.theta(medians | {name: self.fixed[name] for name in pair})

    @cached_property
    def subjects(self) -> pd.Index:
        return sorted_levels(self.trials.frame["subject"]) if self.roster is None else self.roster

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return self.spec.parameters | {name: p.parameter for name, p in self.predictors.items()}

    @cached_property
    def group_spans(self) -> list[Span[GroupEffect]]:
        return _lay_out(((p, e) for p in self.predictors.values() for e in p.group), 0)

    @cached_property
    def subject_spans(self) -> list[Span[SubjectEffect]]:
        return _lay_out(((p, e) for p in self.predictors.values() for e in p.subject), 0)

    @cached_property
    def item_spans(self) -> list[Span[ItemEffect]]:
        effects = ((p, e) for p in self.predictors.values() for e in p.items)
        return _lay_out(effects, self.items_start)

    @property
    def group_size(self) -> int:
        return self.group_spans[-1].at.stop if self.group_spans else 0

    @property
    def effects_each(self) -> int:
        return self.subject_spans[-1].at.stop if self.subject_spans else 0

    @property
    def items_start(self) -> int:
        return self.group_size + len(self.subjects) * self.effects_each

    @property
    def size(self) -> int:
        return self.item_spans[-1].at.stop if self.item_spans else self.items_start

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(f for p in self.predictors.values() for f in p.factors))

    @property
    def covariates(self) -> dict[str, float]:
        """The columns that have slopes, with their means."""
        codings = (coding for p in self.predictors.values() for coding in p.codings)
        return {c.atom.column: float(c.mean) for c in codings if isinstance(c, Covariate)}

    @cached_property
    def between(self) -> list[str]:
        """The model's columns that are constant within each subject."""
        frame, predictors = self.trials.frame, self.predictors.values()
        used = [c for p in predictors for c in (*p.factors, *p.covariates)] + [self.spec.sd_by]
        return [c for c in dict.fromkeys(used) if c and c != "subject" and is_between(frame, c)]

    def subject_rows(self, x: np.ndarray) -> np.ndarray:
        """A view of the subjects' part of x, with a row for each."""
        return x[self.group_size : self.items_start].reshape(len(self.subjects), self.effects_each)

    def compares_people(self, term: Term) -> bool:
        return any(atom.column in self.between for atom in term)

    def prior_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The centres and scales of the group coefficients' priors."""
        mean, scale = np.zeros(self.group_size), np.zeros(self.group_size)
        for span in self.group_spans:
            mean[span.at], scale[span.at] = span.effect.prior[:2]
        return mean, scale

    def _sparse(self, name: str, frame: pd.DataFrame) -> Sparse:
        """The parameter's rows of the design. Effects of subjects or items need their column."""
        columns, weights = [], []

        def add(spans: list[Span[Any]], start: np.ndarray | int) -> None:
            if own := [span for span in spans if span.parameter == name]:
                weights.append(encode(tuple(span.block for span in own), frame))
                at = np.reshape(start, (-1, 1)) + own[0].at.start + np.arange(weights[-1].shape[1])
                columns.append(np.broadcast_to(at, weights[-1].shape))

        add(self.group_spans, 0)
        if "subject" in frame:
            codes = level_codes(self.subjects, frame["subject"])
            add(self.subject_spans, self.group_size + self.effects_each * codes)
        for span in self.item_spans:
            if (item := span.effect).column in frame:
                add([span], span.block.width * level_codes(item.levels, frame[item.column]))
        return Sparse(np.hstack(columns), np.hstack(weights))

    def _bend(self, centre: str, width: str) -> int:
        """Bend whichever of the pair is not promised to be one number for everyone."""
        if self.fixed.get(width) == 0 or (
            width != "sz_absolute" and {centre, width} <= {*self.fixed}
        ):
            return links.BEND_NEITHER
        personal = {name for name, predictor in self.predictors.items() if predictor.subject}
        if centre in self.fixed or (width in personal and centre not in personal):
            return links.BEND_WIDTH
        return links.BEND_CENTRE

    def mapping(
        self, frame: pd.DataFrame, sign: np.ndarray | float = 1.0, of: str | None = None
    ) -> Mapping:
        """The parameters of each row of `frame`. `sign` is that of the drift in stimulus coding.

        If the rows are the cells `of` one parameter, others that take its covariates as factors
        average over them.
        """
        slopes = {*self.predictors[of].covariates} if of else set()
        seen = {
            n: frame.drop(columns=[*slopes & {*p.factors} & {*frame}]) if slopes else frame
            for n, p in self.predictors.items()
        }
        family, names = self.spec.process.family, list(self.spec.parameters)
        sz = "sz_absolute" if "sz_absolute" in names else "sz"
        rules = [
            self._bend("t", "st"),
            self._bend("z", sz) if family.has_start_range else links.BEND_NEITHER,
            self.bends_criteria,
            names.index(sz) if family.has_start_range else 0,
            sz == "sz_absolute",
            family.v_is_logit and self.fixed.get("dc") != 0,
            self.size,
        ]
        rows = [self._sparse(n, seen[n]) if n in seen else self.fixed[n] for n in names]
        signs = np.broadcast_to(sign, len(frame)).astype(float)
        return Mapping.build(self.parameters, rows, signs, np.array(rules))

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        frame = self.trials.frame

        def key(column: str) -> np.ndarray:
            if column != "subject" and pd.api.types.is_float_dtype(frame[column]):
                return frame[column].to_numpy(float)
            if column != "subject" and column in self.factors:
                return data_order(frame, column)[1]
            return level_codes(sorted_levels(frame[column]), frame[column])

        # What changes only the drift sorts last, so that cells which can share a solve adjoin.
        drift_last = sorted(self.predictors, key=lambda name: name in ("t", "st", "v", "dc"))
        used = [
            column
            for p in map(self.predictors.__getitem__, drift_last)
            for column in (*p.factors, *p.covariates, *(item.column for item in p.items))
        ]
        keys = [key(column) for column in dict.fromkeys(["subject", *used])]
        return distinct_rows(*keys, self.trials.sign)

    @property
    def cell_of_trial(self) -> np.ndarray:
        """Trials in one cell share all their parameters. Cells are sorted by subject."""
        return self._cells[1]

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A trial from each cell."""
        return self.trials.frame.iloc[self._cells[0]].reset_index(drop=True)

    @cached_property
    def cell_subject(self) -> np.ndarray:
        return level_codes(self.subjects, self.cells["subject"])

    @cached_property
    def cell_mapping(self) -> Mapping:
        return self.mapping(self.cells, self.trials.sign[self._cells[0]])

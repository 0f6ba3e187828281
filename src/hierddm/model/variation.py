"""How subjects and items vary, and draws from that.

A subject's effects are F n, with n standard normal. F starts as the SDs times the Cholesky factor
of the correlations. Unless a formula names its subject terms, two things are added:

- A **gain**: one more column, the group's own pattern of effects times an SD. An able person has
  all their drifts scaled up together, and one who heeds instructions has all their effects larger.
- A **lean**: each effect's row takes a multiple of the row of the person's level, so that people
  may spread more widely in one condition than in another.

The vector `spread` holds every SD, then the leans, then the free entries of a unit lower-triangular
matrix whose rows, scaled to length one, are that Cholesky factor.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierddm.errors import InputError
from hierddm.model.coding import level_codes, sorted_levels
from hierddm.model.design import Design, Span
from hierddm.model.patterns import Patterns
from hierddm.model.predictor import ItemEffect, is_between

GAIN_TERM = "(gain)"


class Deviation(NamedTuple):
    """One SD."""

    span: Span[Any]
    group: Any
    """The level of `sd_by` that it belongs to, or None."""
    scale: float
    term: str
    """The block's name, the name of one of its columns, or GAIN_TERM."""

    @property
    def least(self) -> float:
        return 0.0 if self.term == GAIN_TERM else getattr(self.span.effect, "least", 0.0)

    @property
    def over(self) -> str:
        return self.span.effect.column if isinstance(self.span.effect, ItemEffect) else "subject"

    @property
    def name(self) -> str:
        group = "" if self.group is None else f", {self.group}"
        return f"{self.span.parameter}: {self.term} | {self.over}{group}"


def _correlated_sets(design: Design) -> np.ndarray:
    """For each subject effect, the number of the set that it is correlated within."""
    spans, across = design.subject_spans, design.spec.correlated
    sets, barred = np.arange(design.effects_each), dict[tuple[str, int], int]()
    for span in spans:
        bar = span.effect.bar
        if span.parameter in across and (bar is not None or not span.block.term):
            sets[span.at] = -1
        elif bar is not None:
            sets[span.at] = barred.setdefault((span.parameter, bar), -2 - len(barred))
    joined = {span.parameter for span in spans if sets[span.at.start] == -1}
    for name in sorted(set(across) - joined) if spans else ():
        raise InputError(f"{name} does not vary by subject, so it cannot be in correlated=.")
    return sets


def _column_names(span: Span[Any]) -> list[str]:
    if span.block.per_level:
        names, matrix = span.block.report()
        return [names[row] for row in np.abs(matrix).argmax(axis=0)]
    return [f"{span.block.name} column {k + 1}" for k in range(span.block.width)]


@dataclass(frozen=True)
class Variation:
    design: Design

    def __post_init__(self) -> None:
        column = self.design.spec.sd_by
        if column and not is_between(self.design.trials.frame, column):
            raise InputError(
                f"sd_by needs a column that is constant in a subject; {column} varies."
            )
        _ = self.sets

    @cached_property
    def groups(self) -> list[Any]:
        """Each has its own SDs."""
        column = self.design.spec.sd_by
        return list(sorted_levels(self.design.cells[column])) if column else [None]

    def group_of(self, rows: pd.DataFrame) -> np.ndarray:
        if column := self.design.spec.sd_by:
            return level_codes(pd.Index(self.groups), rows[column])
        return np.zeros(len(rows), np.int64)

    @cached_property
    def people(self) -> pd.DataFrame:
        """Each subject's between-subject values, in the order of `design.subjects`."""
        first = np.unique(self.design.cell_subject, return_index=True)[1]
        return self.design.cells[self.design.between].iloc[first].reset_index(drop=True)

    @cached_property
    def _deviations(self) -> tuple[list[Deviation], np.ndarray, np.ndarray, np.ndarray]:
        design, found = self.design, list[Deviation]()
        subject_sd = np.zeros((len(self.groups), design.effects_each), np.int64)
        gain_sd, item_sd = np.full_like(subject_sd, -1), np.zeros(design.size, np.int64)

        def add(span: Span[Any], scale: float, term: str, table: np.ndarray, at: Any) -> None:
            for number, group in enumerate(self.groups):
                table[number, at] = len(found)
                found.append(Deviation(span, group, scale, term))

        for name, predictor in design.predictors.items():
            spans = [span for span in design.subject_spans if span.parameter == name]
            for span in spans:
                if span.effect.separate:
                    for k, term in enumerate(_column_names(span), span.at.start):
                        add(span, span.effect.scale, term, subject_sd, k)
                else:
                    add(span, span.effect.scale, span.block.name, subject_sd, span.at)
            if predictor.gain:
                # The zero of a log or a logit is arbitrary, so such a level has no gain.
                first = spans[predictor.parameter.link != "identity" and not spans[0].block.term]
                at = slice(first.at.start, spans[-1].at.stop)
                add(first, predictor.gain, GAIN_TERM, gain_sd, at)
        for item in design.item_spans:
            item_sd[item.at] = len(found)
            found.append(Deviation(item, None, item.effect.scale, item.block.name))
        return found, subject_sd, gain_sd, item_sd[design.items_start :]

    @property
    def deviations(self) -> list[Deviation]:
        return self._deviations[0]

    @property
    def subject_sd(self) -> np.ndarray:
        """For each group and subject effect, which SD it has."""
        return self._deviations[1]

    @property
    def gain_sd(self) -> np.ndarray:
        """Likewise the SD of the gain that scales it, or -1."""
        return self._deviations[2]

    @property
    def item_sd(self) -> np.ndarray:
        return self._deviations[3]

    @cached_property
    def gain_column(self) -> np.ndarray:
        """For each subject effect, which gain scales it, or -1."""
        numbers = np.unique(np.append(-1, self.gain_sd[0]), return_inverse=True)[1]
        return numbers[1:] - 1

    @cached_property
    def _leans(self) -> tuple[np.ndarray, np.ndarray]:
        pairs, scales, levels = [], [], dict[str, int]()
        for span in self.design.subject_spans:
            levels.setdefault(span.parameter, span.at.start)
            if span.predictor.lean and span.block.term:
                pairs += [(k, levels[span.parameter]) for k in range(span.at.start, span.at.stop)]
                scales += [span.predictor.lean / 2 ** (len(span.block.term) - 1)] * span.block.width
        return np.array(pairs, np.int64).reshape(-1, 2), np.array(scales, float)

    @property
    def leans(self) -> np.ndarray:
        """For each lean, the effect that leans and the level that it leans on."""
        return self._leans[0]

    def leans_of(self, span: Span[Any]) -> tuple[np.ndarray, int]:
        """Where a leaning term's leans lie in `spread`, and the effect that it leans on."""
        own = np.flatnonzero(np.isin(self.leans[:, 0], np.r_[span.at]))
        return len(self.deviations) + own, self.leans[own[0], 1]

    @cached_property
    def sets(self) -> np.ndarray:
        """Subject effects with the same number here are correlated."""
        return _correlated_sets(self.design)

    @cached_property
    def pairs(self) -> np.ndarray:
        """The row and column of each free entry of the triangular matrix."""
        return np.argwhere(np.tril(self.sets[:, None] == self.sets, -1))

    @cached_property
    def scales(self) -> np.ndarray:
        """Of the SDs' half-normal priors, and then of the leans' normal ones."""
        return np.append([deviation.scale for deviation in self.deviations], self._leans[1])

    @cached_property
    def leasts(self) -> np.ndarray:
        """Below these the SDs' priors fade: see `SubjectEffect`."""
        return np.array([deviation.least for deviation in self.deviations], float)

    @property
    def size(self) -> int:
        return len(self.scales) + len(self.pairs)

    @property
    def typical(self) -> np.ndarray:
        """A spread with each SD at its prior's scale, and no leans or correlations."""
        return np.pad(self.scales[: len(self.deviations)], (0, self.size - len(self.deviations)))

    @property
    def lkj_powers(self) -> np.ndarray:
        """Under the LKJ prior, a row's density is its length to minus this power."""
        return (self.sets[:, None] == self.sets).sum(axis=1) + 2 * self.design.lkj_shape - 1

    def entries_of(self, name: str) -> np.ndarray:
        """The entries of `spread` that describe how one parameter varies."""
        spans = [span for span in self.design.subject_spans if span.parameter == name]
        own = np.concatenate([np.zeros(0, int), *(np.r_[span.at] for span in spans)])
        sds = [deviation.span.parameter == name for deviation in self.deviations]
        others = np.isin(np.vstack([self.leans, self.pairs]), own).any(axis=1)
        return np.flatnonzero(np.concatenate([sds, others]))

    @cached_property
    def _patterns(self) -> Patterns:
        return Patterns(self.design)

    def patterns(self, people: pd.DataFrame) -> np.ndarray:
        """For each person, the matrix from the group's coefficients to what their gains scale."""
        return self._patterns.of(people) * (self.gain_column >= 0)[:, None]

    @cached_property
    def kinds(self) -> tuple[np.ndarray, pd.DataFrame]:
        """People with the same between-subject values vary alike. Each one's kind, and a row
        for each kind."""
        if not self.design.between:
            return np.zeros(len(self.people), np.int64), self.people.head(1)
        kind = self.people.groupby(self.design.between, sort=False).ngroup().to_numpy()
        return kind, self.people.drop_duplicates()

    @cached_property
    def yardsticks(self) -> np.ndarray:
        """For each of the group's terms: the weights, by group and subject effect, of the
        variances that widen its prior. They are those of the term that lies beneath it."""
        design = self.design
        weights = np.zeros((len(design.group_spans), len(self.groups), design.effects_each))
        for row, span in zip(weights, design.group_spans, strict=True):
            own = [s for s in design.subject_spans if s.parameter == span.parameter]
            within = tuple(atom for atom in span.block.term if atom.column not in design.between)
            for beneath in [s for s in own if s.block.term == within] or own:
                row[:, beneath.at] = 1.0
            row *= span.effect.prior.of_people**2 / max(row.sum(), 1.0)
        return weights

    @cached_property
    def kind_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """Each kind's group and pattern. If the yardsticks need one, an average person of each
        group follows, whose pattern has no between-subject term."""
        groups, patterns = self.group_of(self.kinds[1]), self.patterns(self.kinds[1])
        if not self.yardsticks.any():
            return groups, patterns
        average = np.repeat(patterns[:1], len(self.groups), axis=0)
        for span in self.design.group_spans:
            if self.design.compares_people(span.block.term):
                average[..., span.at] = 0.0
        return np.append(groups, range(len(average))), np.concatenate([patterns, average])

    def prior_scales(self, group: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """Of each of the group's terms, for any draws of its coefficients and the spread."""
        least = np.array([span.effect.prior.scale for span in self.design.group_spans])
        variance = least**2 + np.zeros((*spread.shape[:-1], 1))
        for number in range(len(self.groups)) if self.yardsticks.any() else ():
            gained = group @ self.kind_tables[1][-1].T * spread[..., self.gain_sd[number]]
            people = (self.factor(spread, number) ** 2).sum(axis=-1) + gained**2
            variance += people @ self.yardsticks[:, number].T
        return np.sqrt(variance)

    def draw_group(self, spread: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The group's coefficients, from their prior."""
        spans, (mean, least) = self.design.group_spans, self.design.prior_moments()
        draws = (span.effect.prior.draw_standard(span.block.width, rng) for span in spans)
        standard = np.concatenate([np.zeros(0), *draws])
        # Only terms whose scale is fixed enter the yardsticks.
        scales = self.prior_scales(mean + least * standard, spread)
        return mean + np.repeat(scales, [span.block.width for span in spans]) * standard

    def cholesky(self, spread: np.ndarray) -> np.ndarray:
        """Of the subject effects' correlations, for each row of `spread`."""
        factor = np.tile(np.eye(self.design.effects_each), (*spread.shape[:-1], 1, 1))
        factor[..., self.pairs[:, 0], self.pairs[:, 1]] = spread[..., len(self.scales) :]
        return factor / np.linalg.norm(factor, axis=-1, keepdims=True)

    def factor(self, spread: np.ndarray, group: int) -> np.ndarray:
        """F without its gains, for each row of `spread`."""
        factor = spread[..., self.subject_sd[group], None] * self.cholesky(spread)
        leans = spread[..., len(self.deviations) : len(self.scales), None]
        factor[..., self.leans[:, 0], :] += leans * factor[..., self.leans[:, 1], :]
        return factor

    def gains(self, coefficients: np.ndarray, spread: np.ndarray, people: pd.DataFrame) -> Any:
        """F's further columns, indexed by any draws, then by person, subject effect and gain."""
        pattern = np.einsum("pkb,...b->...pk", self.patterns(people), coefficients)
        scaled = pattern * spread[..., self.gain_sd[self.group_of(people)]]
        columns = np.arange(self.gain_column.max(initial=-1) + 1)
        return scaled[..., None] * (self.gain_column[:, None] == columns)

    def precisions(self, x: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """Of each subject's effects under the prior, given the group."""
        kind, people = self.kinds
        factors = np.array([self.factor(spread, number) for number in range(len(self.groups))])
        gains = self.gains(x[: self.design.group_size], spread, people)
        factor = np.concatenate([factors[self.group_of(people)], gains], axis=2)
        return np.linalg.inv(factor @ factor.mT)[kind]

    def draw_spread(self, rng: np.random.Generator) -> np.ndarray:
        """From the prior. A row of the triangular matrix is then multivariate t."""
        rows = self.pairs[:, 0]
        freedom = self.lkj_powers - np.bincount(rows, minlength=len(self.sets))
        entries = rng.standard_normal(len(rows)) / np.sqrt(rng.chisquare(freedom))[rows]
        sds, leans = np.split(rng.normal(0.0, self.scales), [len(self.deviations)])
        for k in np.flatnonzero(self.leasts):
            while rng.random() * (sds[k] ** 2 + self.leasts[k] ** 2) > sds[k] ** 2:
                sds[k] = rng.normal(0.0, self.scales[k])
        return np.concatenate([np.abs(sds), leans, entries])

    def subject_effects(
        self, group: np.ndarray, spread: np.ndarray, people: pd.DataFrame, normal: np.ndarray
    ) -> np.ndarray:
        """F n for new people, by any draws, then person and effect. `normal` is shaped likewise,
        with `sources` in the last axis."""
        own, gained = np.split(normal, [self.design.effects_each], axis=-1)
        effects = np.einsum("...pkg,...pg->...pk", self.gains(group, spread, people), gained)
        for number in range(len(self.groups)):
            rows = self.group_of(people) == number
            effects[..., rows, :] += own[..., rows, :] @ self.factor(spread, number).mT
        return effects

    @property
    def sources(self) -> int:
        """The columns of F."""
        return self.design.effects_each + self.gain_column.max(initial=-1) + 1

    def draw_coefficients(
        self, group: np.ndarray, spread: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A whole `x`: the given group coefficients, with new subjects and new items."""
        normal = rng.standard_normal((len(self.people), self.sources))
        subjects = self.subject_effects(group, spread, self.people, normal)
        return np.concatenate([group, subjects.ravel(), rng.normal(0.0, spread[self.item_sd])])

    def draw_prior(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """`x` and `spread`."""
        spread = self.draw_spread(rng)
        return self.draw_coefficients(self.draw_group(spread, rng), spread, rng), spread

"""The quadratic that approximates the log likelihood near given coefficients."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hierddm.likelihood.process import DECISIONS_ONLY
from hierddm.model.bound import BoundModel
from hierddm.model.mapping import Sparse

STEP = 1e-4
"""For finite differences, on the link scale."""


class Slopes(NamedTuple):
    total: np.ndarray
    """Each cell's log likelihood."""
    by_x: np.ndarray
    by_cell: np.ndarray
    """By each cell's free parameters, on their link scales."""
    pointwise: np.ndarray

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.total.sum() + self.by_x.sum()))


class Average(NamedTuple):
    x: np.ndarray
    by_x: np.ndarray
    information: np.ndarray


class Quadratic(NamedTuple):
    """b'x - x'Hx / 2, with H in blocks. `absorption` moves the group's coefficients against the
    items, so that what the items share does not move the likelihood."""

    linear: np.ndarray
    group: np.ndarray
    cross: np.ndarray
    own: np.ndarray
    items: np.ndarray
    group_origin: np.ndarray
    item_origin: np.ndarray
    absorption: np.ndarray

    def times(self, x: np.ndarray) -> np.ndarray:
        """H x."""
        subjects, each, size = self.cross.shape
        group, effects = x[:size], x[size : size + subjects * each].reshape(subjects, each)
        return np.concatenate([
            self.group @ group + np.einsum("skb,sk->b", self.cross, effects),
            (self.cross @ group + np.einsum("skj,sj->sk", self.own, effects)).ravel(),
            self.items * x[len(x) - len(self.items) :],
        ])  # fmt: skip

    def at(self, x: np.ndarray) -> float:
        size, items = self.absorption.shape
        absorbed = self.absorption @ (x[len(x) - items :] - self.item_origin)
        x = np.concatenate([x[:size] + absorbed, x[size:]])
        return float(x @ (self.linear - self.times(x) / 2))


@dataclass(frozen=True)
class Curvature:
    model: BoundModel

    @cached_property
    def free(self) -> list[int]:
        design = self.model.design
        return [list(design.spec.parameters).index(name) for name in design.predictors]

    def slopes(self, x: np.ndarray) -> Slopes:
        mapping, observed = self.model.design.cell_mapping, self.model.observed
        theta, saved = mapping.forward(x)
        evaluation = observed.rows.evaluate(theta, gradient=True)
        by_x, by_cell = mapping.backward(saved, evaluation.gradient)
        return Slopes(evaluation.total, by_x, by_cell[:, self.free], observed.pointwise(evaluation))

    @cached_property
    def _trial_order(self) -> tuple[np.ndarray, np.ndarray]:
        """Trials sorted by cell, whatever order the rows came in, and where each cell starts."""
        cell = self.model.design.cell_of_trial
        order = np.lexsort([self.model.observed.own_row, cell])
        return order, np.flatnonzero(np.diff(cell[order], prepend=-1))

    def by_cell(self, x: np.ndarray, at: Slopes) -> np.ndarray:
        """Each cell's information: the sum of the outer products of its trials' scores.

        The Hessian itself would not do. A fast RT near the leading edge switches between guess and
        decision within the posterior's width, and such ripples swamp the overall curvature.
        Cells are independent, so one evaluation for each parameter gives every trial's score.
        """
        design, observed = self.model.design, self.model.observed
        (order, starts), names = self._trial_order, list(design.predictors)
        scores = np.empty((len(names), len(order)))
        for number, name in enumerate(names):
            below = observed.rows.evaluate(design.cell_mapping.shifted(name, -STEP).theta(x))
            scores[number] = (at.pointwise - observed.pointwise(below))[order] / STEP
        scores[~np.isfinite(scores)] = 0.0
        information = np.empty((len(starts), len(names), len(names)))
        for p, q in zip(*np.tril_indices(len(names)), strict=True):
            information[:, p, q] = information[:, q, p] = np.add.reduceat(
                scores[p] * scores[q], starts
            )
        # Where a parameter is pressed toward zero, its curvature comes from the link alone.
        subject, cells = design.cell_subject, np.bincount(design.cell_subject)
        for k, (name, predictor) in enumerate(design.predictors.items()):
            pull = np.bincount(subject, at.by_cell[:, k])
            if name in DECISIONS_ONLY:
                information[:, k, k] += (np.maximum(-pull, 0.0) / cells)[subject]
            elif predictor.parameter.link != "identity" and not predictor.subject:
                information[:, k, k] += abs(pull.sum()) / len(subject)
        return information

    @cached_property
    def _local(self) -> tuple[np.ndarray, np.ndarray, list[Sparse]]:
        """Each cell's weights on the group's and its subject's coefficients, the parameter that
        each of those belongs to, and each parameter's item weights."""
        design = self.model.design
        size, each = design.group_size, design.effects_each
        weights, owner = np.zeros((len(design.cells), size + each)), np.zeros(size + each, int)
        items = []
        for number, name in enumerate(design.predictors):
            row = design.cell_mapping.rows[name]
            assert isinstance(row, Sparse)
            near = row.columns[0] < design.items_start
            # The first cell is the first subject's, whose effects follow the group's directly.
            weights[:, row.columns[0, near]] = row.weights[:, near]
            owner[row.columns[0, near]] = number
            items.append(Sparse(row.columns[:, ~near] - design.items_start, row.weights[:, ~near]))
        return weights, owner, items

    @cached_property
    def subject_starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.model.design.cell_subject, prepend=-1))

    def _items(self, information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        design = self.model.design
        weights, owner, rows = self._local
        count = design.size - design.items_start
        curvature, absorption = np.zeros(count), np.zeros((design.group_size, count))
        for number, row in enumerate(rows):
            if row.columns.size == 0:
                continue
            h = np.maximum(information[:, number, number], 1e-6)[:, None]
            own = np.flatnonzero(owner[: design.group_size] == number)
            columns, weighted = row.columns.ravel(), h * row.weights
            curvature += np.bincount(columns, (weighted * row.weights).ravel(), count)
            overlap = [
                np.bincount(columns, (weighted * weights[:, [j]]).ravel(), count) for j in own
            ]
            absorption[own] = np.linalg.solve(weights[:, own].T @ (h * weights[:, own]), overlap)
        return curvature, absorption

    def _by_subject(self, information: np.ndarray) -> np.ndarray:
        """Each subject's curvature in the group's coefficients and their own."""
        weights, owner, _ = self._local
        blocks = np.empty((len(self.subject_starts), len(owner), len(owner)))
        for number in range(len(self.free)):
            weighted = weights * information[:, number][:, owner]
            for column in np.flatnonzero(owner == number):
                products = weighted * weights[:, [column]]
                blocks[:, column] = np.add.reduceat(products, self.subject_starts)
        return blocks

    @cached_property
    def _metric(self) -> np.ndarray:
        """The same, were the curvature one for each trial and parameter."""
        trials = np.bincount(self.model.design.cell_of_trial)
        return self._by_subject(trials[:, None, None] * np.eye(len(self.free)))

    def quadratic(
        self, x: np.ndarray, by_x: np.ndarray, information: np.ndarray, damping: Any = 0.0
    ) -> Quadratic:
        """`damping` stiffens each subject by that multiple of the typical curvature."""
        design, owner = self.model.design, self._local[1]
        size, blocks = design.group_size, self._by_subject(information)
        typical = np.einsum("cpp->p", information) / len(design.trials) + 0.05
        blocks += np.reshape(damping, (-1, 1, 1)) * self._metric * typical[owner]

        group, cross = blocks[:, :size, :size].sum(axis=0), blocks[:, size:, :size]
        own = blocks[:, size:, size:]
        items, absorption = self._items(information)
        items *= 1 + np.median(damping)
        origins = x[:size], x[design.items_start :]
        quadratic = Quadratic(by_x, group, cross, own, items, *origins, absorption)
        linear = by_x + quadratic.times(x)
        linear[design.items_start :] -= by_x[:size] @ absorption
        return quadratic._replace(linear=linear)

    def average(self, points: Iterable[np.ndarray]) -> Average | None:
        """Over those of the points that the model can be solved at, if there are any."""
        sums, seen = [np.zeros(1)] * 3, 0
        for x in points:
            if (at := self.slopes(x)).finite:
                parts = x, at.by_x, self.by_cell(x, at)
                sums, seen = [a + b for a, b in zip(sums, parts, strict=True)], seen + 1
        return Average(*(total / seen for total in sums)) if seen else None

    def averaged(self, points: Iterable[np.ndarray]) -> Quadratic | None:
        """With slope and curvature averaged over some points, which smooths over ripples."""
        mean = self.average(points)
        return mean and self.quadratic(mean.x, mean.by_x, mean.information)

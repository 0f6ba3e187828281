"""The quadratic that approximates the log likelihood near given coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hierddm.model.bound import BoundModel
from hierddm.model.mapping import Mapping, Sparse


class Slopes(NamedTuple):
    total: np.ndarray
    """Each cell's log likelihood."""
    by_x: np.ndarray
    by_cell: np.ndarray
    """By each cell's free parameters, on their link scales."""


class Quadratic(NamedTuple):
    """b'x - x'Hx / 2, with H in blocks. `absorption` moves the group's coefficients against the
    items, so that what the items share does not move the likelihood."""

    linear: np.ndarray
    group: np.ndarray
    cross: np.ndarray
    own: np.ndarray
    items: np.ndarray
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


def _negative_part(matrices: np.ndarray) -> np.ndarray:
    """What must be added to make each symmetric matrix positive semidefinite."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.maximum(-values, 0.0)[..., None, :]) @ np.swapaxes(vectors, -1, -2)


@dataclass(frozen=True)
class Curvature:
    model: BoundModel

    @cached_property
    def free(self) -> list[int]:
        design = self.model.design
        return [list(design.spec.parameters).index(name) for name in design.predictors]

    def slopes(self, x: np.ndarray, mapping: Mapping | None = None) -> Slopes:
        mapping = mapping or self.model.design.cell_mapping
        theta, saved = mapping.forward(x)
        evaluation = self.model.observed.rows.evaluate(theta, gradient=True)
        by_x, by_cell = mapping.backward(saved, evaluation.gradient)
        return Slopes(evaluation.total, by_x, by_cell[:, self.free])

    def by_cell(self, x: np.ndarray, at: Slopes | None, step: float) -> np.ndarray:
        """Minus each cell's Hessian: differences from the slopes `at` x, or else central ones.

        Cells are independent, so one evaluation for each parameter serves all of them.
        """
        mapping, columns = self.model.design.cell_mapping, []
        for name in self.model.design.predictors:
            below = self.slopes(x, mapping.shifted(name, -step))
            above = at or self.slopes(x, mapping.shifted(name, step))
            valid = np.isfinite(below.total + above.total)[:, None]
            change = np.where(valid, below.by_cell - above.by_cell, 0.0)
            columns.append(change / (step if at else 2 * step))
        hessians = np.nan_to_num(np.stack(columns, axis=1), posinf=0.0, neginf=0.0)
        return (hessians + hessians.transpose(0, 2, 1)) / 2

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

    def _items(self, hessians: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        design = self.model.design
        weights, owner, rows = self._local
        count = design.size - design.items_start
        curvature, absorption = np.zeros(count), np.zeros((design.group_size, count))
        for number, row in enumerate(rows):
            if row.columns.size == 0:
                continue
            h = np.maximum(hessians[:, number, number], 1e-6)[:, None]
            own = np.flatnonzero(owner[: design.group_size] == number)
            columns, weighted = row.columns.ravel(), h * row.weights
            curvature += np.bincount(columns, (weighted * row.weights).ravel(), count)
            overlap = [
                np.bincount(columns, (weighted * weights[:, [j]]).ravel(), count) for j in own
            ]
            absorption[own] = np.linalg.solve(weights[:, own].T @ (h * weights[:, own]), overlap)
        return curvature, absorption

    def quadratic(self, x: np.ndarray, by_x: np.ndarray, hessians: np.ndarray) -> Quadratic:
        """With the curvature made positive, as a normal approximation needs."""
        weights, owner, _ = self._local
        design, size = self.model.design, self.model.design.group_size
        blocks = np.empty((len(self.subject_starts), len(owner), len(owner)))
        for number in range(len(self.free)):
            weighted = weights * hessians[:, number][:, owner]
            for column in np.flatnonzero(owner == number):
                blocks[:, column] = np.add.reduceat(
                    weighted * weights[:, [column]], self.subject_starts
                )
        # Shared parameters are left to the sum over subjects, where noise in their curvature cancels.
        personal = np.flatnonzero(np.isin(owner, owner[size:]))
        at = (slice(None), *np.ix_(personal, personal))
        blocks[at] += _negative_part(blocks[at])
        group, cross = blocks[:, :size, :size].sum(axis=0), blocks[:, size:, :size]
        own, variation = blocks[:, size:, size:], self.model.variation
        loosest = np.diag((4 * variation.scales[variation.subject_sd[0]]) ** -2.0)
        explained = np.einsum("skb,skc->bc", cross, np.linalg.solve(own + loosest, cross))
        group += _negative_part(group - explained)
        items, absorption = self._items(hessians)
        quadratic = Quadratic(by_x, group, cross, own, items, x[design.items_start :], absorption)
        linear = by_x + quadratic.times(x)
        linear[design.items_start :] -= by_x[:size] @ absorption
        return quadratic._replace(linear=linear)

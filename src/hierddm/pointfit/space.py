"""The coefficients that a point fit may move, after what is held and what the cells cannot tell."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hierddm.model.design import Design
from hierddm.model.mapping import Mapping, Sparse


class Equations(NamedTuple):
    """weights @ x = targets: values of parameters in some cells, on their link scales."""

    weights: np.ndarray
    targets: np.ndarray


def dense_rows(mapping: Mapping, name: str, size: int) -> np.ndarray:
    """The weights that give a free parameter, on its link scale, in each of the mapping's cells."""
    row = mapping.rows[name]
    assert isinstance(row, Sparse)
    dense = np.zeros((len(row.weights), size))
    np.put_along_axis(dense, row.columns, row.weights, axis=1)
    return dense


def _split(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal columns that span the directions which the rows see, and those they do not."""
    values, vectors = np.linalg.eigh(matrix.T @ matrix)
    seen = values > 1e-11 * values.max(initial=1.0)
    return vectors[:, seen], vectors[:, ~seen]


@dataclass(frozen=True)
class Space:
    """x = origin + basis @ y. The coordinates y count prior SDs, which here only set the scale."""

    mapping: Mapping
    origin: np.ndarray
    basis: np.ndarray
    scale: np.ndarray

    @classmethod
    def build(cls, design: Design, mapping: Mapping, held: Equations) -> "Space":
        """For the cells of `mapping`, which may be those of one subject."""
        mean, sd = design.prior_moments()
        space = cls(mapping, mean, np.diag(sd), sd).holding(held)
        seen, unseen = _split(space.cell_rows() @ space.basis)
        return replace(space, basis=space.basis @ seen) if unseen.size else space

    def cell_rows(self) -> np.ndarray:
        free = [name for name, row in self.mapping.rows.items() if isinstance(row, Sparse)]
        size = len(self.origin)
        return np.vstack([np.zeros((0, size)), *(dense_rows(self.mapping, n, size) for n in free)])

    def determines(self, weights: np.ndarray) -> np.ndarray:
        """Whether the cells' parameters settle each of these sums of coefficients."""
        return np.abs(weights @ _split(self.cell_rows())[1]).sum(axis=1) < 1e-6

    @property
    def size(self) -> int:
        return self.basis.shape[1]

    def x(self, y: np.ndarray) -> np.ndarray:
        return self.origin + self.basis @ y

    def locate(self, x: np.ndarray) -> np.ndarray:
        """The coordinates nearest to `x`."""
        return ((x - self.origin) / self.scale**2) @ self.basis

    def moved(self, y: np.ndarray, equations: Equations) -> np.ndarray:
        """The smallest move from `y` that meets the equations as nearly as can be."""
        weights, targets = equations
        if not (len(targets) and self.size):
            return y
        lever = weights @ self.basis
        lever[np.abs(lever) < 1e-12] = 0.0
        return y + np.linalg.lstsq(lever, targets - weights @ self.x(y), rcond=1e-9)[0]

    def holding(self, equations: Equations) -> "Space":
        if not len(equations.targets):
            return self
        origin = self.x(self.moved(np.zeros(self.size), equations))
        free = _split(equations.weights @ self.basis)[1]
        return replace(self, origin=origin, basis=self.basis @ free)

    def theta(self, y: np.ndarray) -> np.ndarray:
        return self.mapping.theta(self.x(y))

    def jacobian(self, y: np.ndarray) -> np.ndarray:
        """Of theta by y: cell, parameter, coordinate. The links are cheap, so by differences."""
        x, step = self.x(y), 1e-5
        jacobian = np.zeros((*self.mapping.theta(x).shape, self.size))
        for j, shift in enumerate(step * self.basis.T):
            jacobian[..., j] = self.mapping.theta(x + shift) - self.mapping.theta(x - shift)
        return jacobian / (2 * step)

    def identified(self) -> int:
        """How many parameters are really free: v and dc, for example, may trade off exactly."""
        jacobian = self.jacobian(np.zeros(self.size))
        return _split(np.concatenate(list(jacobian)))[0].shape[1]


def subject_spaces(
    design: Design, held: Equations
) -> Iterator[tuple[Space, np.ndarray, np.ndarray]]:
    """For each subject: their space, which trials are theirs, and those trials' rows of theta."""
    sign = np.ones(len(design.cells))
    sign[design.cell_of_trial] = design.trials.sign
    for subject in range(len(design.subjects)):
        own = design.cell_subject == subject
        rows = own[design.cell_of_trial]
        mapping = design.mapping(design.cells[own], sign[own])
        yield Space.build(design, mapping, held), rows, design.cell_of_trial[rows] - own.argmax()

"""The parameters of a set of cells, as a function of the coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hierddm.families.contract import Parameter
from hierddm.likelihood.rows import distinct_rows
from hierddm.model import links
from hierddm.model.priors import from_link
from hierddm.numerics.packing import Packed, pack_arrays


class Sparse(NamedTuple):
    """A linear predictor: for each cell, which coefficients it adds and with what weights."""

    columns: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Mapping:
    parameters: dict[str, Parameter]
    rows: dict[str, Sparse | float]
    """Each parameter's predictor, or its fixed value."""
    packed: Packed
    offsets: dict[str, slice]
    """Where each parameter's offsets lie in `packed.values`."""

    @classmethod
    def build(
        cls,
        parameters: dict[str, Parameter],
        rows: Sequence[Sparse | float],
        signs: np.ndarray,
        rules: np.ndarray,
    ) -> "Mapping":
        lengths, columns, weights, codes, offsets, cell_rows, spans = [], [], [], [], [], [], []
        at = 0
        for parameter, row in zip(parameters.values(), rows, strict=True):
            if isinstance(row, Sparse):
                keys = [key for key in (*row.columns.T, *row.weights.T) if np.ptp(key) > 0]
                first, number = distinct_rows(np.zeros(len(signs)), *keys)
                kept = row.weights[first] != 0
                columns.append(row.columns[first][kept])
                weights.append(row.weights[first][kept])
                length, code, offset = kept.sum(axis=1), links.LINK_CODES[parameter.link], 0.0
            else:
                number, length, code, offset = np.zeros(len(signs), int), np.zeros(1, int), 0, row
            lengths.append(length)
            codes.append(np.full(len(length), code))
            offsets.append(np.full(len(length), offset))
            cell_rows.append(at + number)
            spans.append((at, at + len(length)))
            at += len(length)
        packed = pack_arrays([
            rules,
            np.cumsum(np.concatenate([[0], *lengths])),
            np.concatenate([np.zeros(0, int), *columns]),
            np.concatenate(codes),
            np.column_stack(cell_rows),
            np.concatenate([np.zeros(0), *weights]),
            np.concatenate(offsets),
            signs,
        ])  # fmt: skip
        base = packed.index[2 * links.OFFSETS]
        slices = [slice(base + start, base + stop) for start, stop in spans]
        by_name = (dict(zip(parameters, values, strict=True)) for values in (rows, slices))
        return cls(parameters, next(by_name), packed, next(by_name))  # type: ignore[arg-type]

    def forward(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """theta, and what `backward` needs."""
        return links.link(*self.packed, np.require(x, float, ["C", "W"]))

    def theta(self, x: np.ndarray) -> np.ndarray:
        return self.forward(x)[0]

    def backward(self, saved: np.ndarray, by_theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A gradient by theta as one by x, and as one by each cell's link-scale parameters."""
        return links.link_back(*self.packed, saved, np.require(by_theta, float, ["C", "W"]))

    def shifted(self, name: str, amount: float) -> "Mapping":
        """With `amount` added to a free parameter's predictor in every cell."""
        values = self.packed.values.copy()
        values[self.offsets[name]] += amount
        return Mapping(self.parameters, self.rows, Packed(self.packed.index, values), self.offsets)

    def linear(self, name: str, draws: np.ndarray) -> np.ndarray:
        """A free parameter on its link scale: a row for each row of `draws`, a column a cell."""
        row = self.rows[name]
        assert isinstance(row, Sparse)
        terms = zip(row.columns.T, row.weights.T, strict=True)
        return sum((draws[:, column] * weight for column, weight in terms), np.zeros(1))

    def reported(self, name: str, draws: np.ndarray) -> np.ndarray:
        """The same on the natural scale. v is before the stimulus's sign and the criterion."""
        names = list(self.parameters)
        rules = self.packed.index[self.packed.index[2 * links.RULES] :]
        if name in links.BENT_BY_RULE and rules[links.BENT_BY_RULE[name]]:
            columns = [names.index(name)] + [links.A] * (name == "sz_absolute")
            return np.array([self.theta(x)[:, columns].prod(axis=1) for x in draws])
        return from_link(self.parameters[name].link, self.linear(name, draws))

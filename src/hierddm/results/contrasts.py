"""Differences between cells or groups, differences of those, and tests against a value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.selection import as_list
from hierddm.errors import InputError
from hierddm.model.design import Design
from hierddm.model.draws import Draws
from hierddm.model.predictor import Predictor
from hierddm.model.priors import to_link
from hierddm.results.bayes_factors import Null
from hierddm.results.estimates import Quantities, by_chain, describe_with_direction
from hierddm.results.grid import parameter_cells
from hierddm.results.signs import refuse_opposite_signs

type Selection = Mapping[str, Any]


def free_parameter(design: Design, name: str) -> Predictor:
    if name not in design.predictors:
        raise InputError(
            f"{name!r} is not estimated here. Choose from: {', '.join(design.predictors)}."
        )
    return design.predictors[name]


def select_cells(design: Design, name: str, selection: Selection) -> pd.DataFrame:
    """The parameter's cells with the chosen level or levels, and covariates at chosen values."""
    predictor, cells = free_parameter(design, name), parameter_cells(design, name)
    for column, wanted in selection.items():
        if column in predictor.covariates:
            if not (isinstance(wanted, Real) and np.isfinite(float(wanted))):
                raise InputError(f"{column} has a slope, so it takes one number, not {wanted!r}.")
            cells = cells.assign(**{column: float(wanted)})
        elif column in predictor.factors:
            levels, kept = (
                design.cells[column].unique().tolist(),
                cells[column].isin(as_list(wanted)),
            )
            if (absent := [x for x in as_list(wanted) if x not in levels]) or not kept.any():
                known = ", ".join(map(repr, cells[column].unique().tolist()))
                level = absent[0] if absent else wanted
                raise InputError(f"No cell of {name} has {column} = {level!r}. It has: {known}.")
            cells = cells[kept]
        else:
            used = ", ".join([*predictor.factors, *predictor.covariates]) or "no column"
            raise InputError(f"{name} does not depend on {column!r}: its formula uses {used}.")
    return cells


def _matched(design: Design, name: str, selections: list[Selection]) -> list[pd.DataFrame]:
    """Each side's cells. Over a factor that the sides do not contrast, all take the same cells:
    those that every side ran or, if there are none, the model's values at those that any ran."""
    sides = [select_cells(design, name, selection) for selection in selections]
    common = [
        factor
        for factor in design.predictors[name].factors
        if factor in sides[0]
        if len({frozenset(as_list(s[factor])) for s in selections if factor in s}) <= 1
        if all(factor in s for s in selections) or not any(factor in s for s in selections)
    ]
    if not common:
        return sides
    keys = [list(side[common].itertuples(index=False)) for side in sides]
    if all(own == keys[0] for own in keys):
        return sides
    ran = [side[common].drop_duplicates() for side in sides]
    shared = reduce(pd.DataFrame.merge, ran)
    shared = shared if len(shared) else pd.concat(ran).drop_duplicates()
    own = (side.drop(columns=common) for side in sides)
    return [shared.merge(x.drop_duplicates(), how="cross") if x.size else shared for x in own]


def _text(selection: Selection) -> str:
    return ", ".join(f"{k} = {v}" for k, v in selection.items()) or "all cells"


@dataclass(frozen=True)
class Difference:
    """A signed sum of the median subject's means over sets of cells, less a `value`."""

    design: Design
    name: str
    selections: list[Selection]
    sides: list[pd.DataFrame]
    value: float | None
    label: str

    @classmethod
    def of(
        cls,
        design: Design,
        name: str,
        first: Selection,
        second: Selection | float,
        across: Sequence[Selection] | None = None,
    ) -> "Difference":
        parameter = free_parameter(design, name).parameter
        value = float(second) if isinstance(second, Real) else None
        selections: list[Any] = [first] if value is not None else [first, second]
        if odd := [selection for selection in selections if not isinstance(selection, Mapping)]:
            raise InputError(f'Name cells as in {{"condition": "speed"}}, not {odd[0]!r}.')
        label = " minus ".join([*map(_text, selections), *[f"{value}"] * (value is not None)])
        if value is not None and not parameter.low < value < parameter.high:
            raise InputError(
                f"{name} lies inside ({parameter.low:g}, {parameter.high:g}), so it cannot be "
                f"tested against {value:g}. To try an end of that range, fix it and use compare."
            )
        if across is not None:
            paired = isinstance(across, list | tuple) and len(across) == 2 and value is None
            if not paired or not all(isinstance(side, Mapping) for side in across):
                raise InputError(
                    'across takes the two sides of a second contrast, as in ({"group": "control"}, '
                    '{"group": "patient"}), and the first must have two sides as well.'
                )
            if twice := {*across[0], *across[1]} & {*selections[0], *selections[1]}:
                raise InputError(f"{min(twice)!r} is in both contrasts. Name it in one.")
            selections = [{**outer, **inner} for outer in across for inner in selections]
            scale = "" if parameter.link == "identity" else f", on the {parameter.link} scale"
            label = f"({label}) at {_text(across[0])}, minus that at {_text(across[1])}{scale}"
        return cls(design, name, selections, _matched(design, name, selections), value, label)

    def _sum(self, by_side: list[np.ndarray]) -> np.ndarray:
        return sum(sign * x for sign, x in zip((1, -1, -1, 1), by_side, strict=False))  # type: ignore[return-value]

    def _linear(self, x: np.ndarray) -> list[np.ndarray]:
        return [self.design.mapping(side, of=self.name).linear(self.name, x) for side in self.sides]

    def values(self, x: np.ndarray) -> np.ndarray:
        """On the natural scale. A difference of differences is on the link scale, since the link
        alone would make one on any other."""
        if len(self.sides) > 2:
            return self._sum([cells.mean(axis=1) for cells in self._linear(x)])
        means = [
            self.design.mapping(s, of=self.name).reported(self.name, x).mean(axis=1)
            for s in self.sides
        ]
        return self._sum(means) - (self.value or 0.0)

    def null(self) -> Null:
        """On the link scale."""
        weights = self._sum([c.mean(axis=1) for c in self._linear(np.eye(self.design.group_size))])
        if np.abs(weights).max() < 1e-12:
            raise InputError(
                "The two sides of the contrast name the same cells."
                if len(self.sides) < 4
                else f"The formula for {self.name} has no such interaction, so it takes this "
                "difference of differences to be zero. Join the two columns with *."
            )
        link = self.design.predictors[self.name].parameter.link
        at = 0.0 if self.value is None else to_link(link, self.value)
        return Null(self.name, weights[None], np.array([at], float))

    def check_signs(self, x: np.ndarray) -> None:
        if self.value is None:
            named = {column for selection in self.selections for column in selection}
            refuse_opposite_signs(self.design, x, self.name, self.sides, named)

    def table(self, draws: Draws, rope: float | tuple[float, float] | None) -> pd.DataFrame:
        values = self.values(draws.pooled.x)
        labels = pd.DataFrame({"parameter": [self.name], "contrast": [self.label]})
        table = describe_with_direction(Quantities(labels, by_chain(draws, values[:, None])))
        if rope is not None:
            low, high = rope if isinstance(rope, tuple | list) else (-rope, rope)
            if not low < high:
                raise InputError(
                    f"rope must be a positive half-width or (low, high), not {rope!r}."
                )
            table["in_rope"] = np.mean((low <= values) & (values <= high))
        return table

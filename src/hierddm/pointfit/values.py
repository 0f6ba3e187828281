"""Parameter values that a user writes down, to start from, to hold or to predict from."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.messages import join_some
from hierddm.errors import InputError
from hierddm.model.design import Design
from hierddm.model.priors import to_link
from hierddm.pointfit.space import Equations, dense_rows

type Values = Mapping[str, Any] | pd.DataFrame
"""{"t": 0.4, "a": {"speed": 0.8, "accuracy": 1.6}}, nested once for each factor of the formula, or
a table like a fit's, with `parameter`, the factors and `estimate`."""

type Entry = tuple[str, dict[str, Any], Any]

ALMOST_ZERO = 1e-9


def _entries(design: Design, values: Values) -> Iterator[Entry]:
    def walk(name: str, levels: dict[str, Any], value: Any) -> Iterator[Entry]:
        factors = design.predictors[name].factors if name in design.predictors else []
        if not isinstance(value, Mapping) or len(levels) == len(factors):
            yield name, levels, value
            return
        for level, inner in value.items():
            yield from walk(name, {**levels, factors[len(levels)]: level}, inner)

    if isinstance(values, Mapping):
        for name, value in values.items():
            yield from walk(name, {}, value)
    elif isinstance(values, pd.DataFrame) and {"parameter", "estimate"} <= {*values}:
        for row in values.to_dict("records"):
            levels = {f: row[f] for f in design.factors if pd.notna(row.get(f))}
            yield row["parameter"], levels, row["estimate"]
    else:
        raise InputError('Give values as {"t": 0.4, "a": {"speed": 0.8}}, or as a fit\'s .table.')


def _is_level(column: pd.Series, level: Any) -> np.ndarray:
    """Keys in a model file are always text."""
    found = ((column == level) | (column.astype(str) == str(level))).to_numpy()
    if not found.any():
        raise InputError(
            f"{column.name} has no level {level!r}. Its levels are: "
            f"{join_some([str(x) for x in column.unique()])}."
        )
    return found


def equations(design: Design, values: Values | None, exact: bool = False) -> Equations:
    """The values as equations in the coefficients. If `exact`, the formulas must allow them all."""
    weights, targets = [np.zeros((0, design.size))], [np.zeros(0)]
    parameters = design.spec.parameters
    for name, levels, value in () if values is None else _entries(design, values):
        if name not in parameters:
            raise InputError(f"The model has no {name!r}. It has: {', '.join(parameters)}.")
        if not isinstance(value, Real):
            raise InputError(
                f"{name} needs a number, or one for each level of a factor in its formula, "
                f"not {value!r}."
            )
        parameter = parameters[name]
        parameter.check(value)
        if name in design.fixed:
            if not np.isclose(float(value), design.fixed[name]):
                raise InputError(f"The model fixes {name} at {design.fixed[name]:g}, not {value}.")
            continue
        chosen = np.ones(len(design.cells), bool)
        for factor, level in levels.items():
            chosen &= _is_level(design.cells[factor], level)
        rows = np.unique(dense_rows(design.cell_mapping, name, design.size)[chosen], axis=0)
        weights.append(rows)
        linked = to_link(parameter.link, max(float(value), parameter.low + ALMOST_ZERO))
        targets.append(np.full(len(rows), linked))
    result = Equations(np.vstack(weights), np.concatenate(targets))
    if exact and len(result.targets):
        nearest = result.weights @ np.linalg.lstsq(*result)[0]
        if not np.allclose(nearest, result.targets, atol=1e-6):
            raise InputError("The model's formulas cannot give all of these values at once.")
    return result


def complete_coefficients(design: Design, values: Values) -> np.ndarray:
    """The coefficients, from values that settle every free parameter."""
    weights, targets = equations(design, values, exact=True)
    for name in design.predictors:
        wanted = dense_rows(design.cell_mapping, name, design.size)
        if np.linalg.matrix_rank(np.vstack([weights, wanted])) > np.linalg.matrix_rank(weights):
            raise InputError(f"Give {name} a value in every cell, or fix it in the model.")
    return np.linalg.lstsq(weights, targets)[0]

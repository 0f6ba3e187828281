"""True values as a user states them, turned into a model's coefficients and spread.

What is left unsaid sits at the middle of its prior: no effects, no correlations, median SDs.
"""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from hierddm.errors import InputError
from hierddm.model.bound import BoundModel
from hierddm.model.design import Design
from hierddm.model.file import check_keys
from hierddm.model.priors import from_link, to_link
from hierddm.model.variation import GAIN_TERM, Variation
from hierddm.results.grid import parameter_cells

SECTIONS = ("slopes", "sds", "item_sds", "correlations")
STEP = 1e-5


def _table(value: Any, known: Iterable[str], where: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{where} must be a table of names and values, not {value!r}.")
    table = {str(key): entry for key, entry in value.items()}
    check_keys(table, dict.fromkeys(known), where)
    return table


def _number(value: Any, where: str) -> float:
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise InputError(f"{where} must be a number, not {value!r}.")
    return float(value)


def _by_cell(value: Any, cells: pd.DataFrame, where: str) -> np.ndarray:
    """A number for all cells, or a table by the levels of one factor, nested for more."""
    if not isinstance(value, Mapping):
        return np.full(len(cells), _number(value, where))
    table, levels = {str(key): entry for key, entry in value.items()}, cells.astype(str)
    candidates = list(cells.columns)
    if len(table) == 1 and isinstance(inner := next(iter(table.values())), Mapping):
        candidates = [name for name in candidates if name in table]
        table = {str(key): entry for key, entry in inner.items()}
    matches = [name for name in candidates if set(levels[name]) == table.keys()]
    if len(matches) > 1:
        raise InputError(
            f"{where} could be by {' or by '.join(matches)}, which have the same levels. Name the "
            f'factor, as in {{"{matches[0]}": {table}}}.'
        )
    if not matches:
        known = "; ".join(f"{name}: {', '.join(levels[name].unique())}" for name in cells)
        raise InputError(
            f"{where} names {', '.join(table)}, but needs a value for every level of one factor "
            f"in its formula ({known or 'it has none, so give one number'})."
        )
    values = np.empty(len(cells))
    for level, entry in table.items():
        here = (levels[matches[0]] == level).to_numpy()
        values[here] = _by_cell(entry, cells[here].drop(columns=matches[0]), where)
    return values


def _set_parameter(design: Design, name: str, value: Any, slopes: Any, x: np.ndarray) -> None:
    """Move `x` as little as gives the stated cell values and slopes."""
    predictor, cells = design.predictors[name], parameter_cells(design, name)
    link, basis = predictor.parameter.link, np.eye(design.group_size)

    def rows(**covariates: float) -> np.ndarray:
        return design.mapping(cells.assign(**covariates), of=name).linear(name, basis).T

    level, equations = rows() @ x, []
    if value is not None:
        natural = _by_cell(value, cells, f"The true {name}")
        predictor.parameter.check(natural)
        if link != "identity" and not natural.all():
            raise InputError(f"A free {name} cannot be exactly 0. Fix it in the model: {name}=0.")
        level = to_link(link, natural)
        equations.append((rows(), level))
    for column, slope in _table(slopes, predictor.covariates, f"The true slopes of {name}").items():
        values = design.trials.frame[column]
        step = STEP * values.std()
        change = rows(**{column: values.mean() + step}) - rows(**{column: values.mean() - step})
        # One number is the slope in the average cell, which any formula can give.
        at = level if isinstance(slope, Mapping) else level.mean()
        gain = (from_link(link, at + STEP) - from_link(link, at - STEP)) / (2 * STEP)
        wanted = _by_cell(slope, cells, f"The true slope of {name} on {column}") / gain
        equations.append((change / (2 * STEP), wanted * values.std()))
    if equations:
        matrix, target = (np.concatenate(side) for side in zip(*equations, strict=True))
        x += np.linalg.lstsq(matrix, target - matrix @ x, rcond=1e-8)[0]
        if not np.allclose(matrix @ x, target, atol=1e-6):
            raise InputError(
                f"The formula for {name} cannot give these true values: its terms add on the "
                f"{link} scale. Add the interaction to the formula, or change the values."
            )


def _deviations(variation: Variation, truth: Mapping[str, Any]) -> np.ndarray:
    """People whose SDs are stated have no gain, unless that is stated too."""
    sds = stats.halfnorm.median() * variation.typical[: len(variation.deviations)]
    for section in ("sds", "item_sds"):
        own = {
            k: deviation
            for k, deviation in enumerate(variation.deviations)
            if (deviation.over != "subject") == (section == "item_sds")
        }
        names = (deviation.span.parameter for deviation in own.values())
        stated = _table(truth.get(section, {}), names, f"The true {section}")
        for k, (span, group, _, term) in own.items():
            value, where = stated.get(span.parameter), f"The true SD of {span.parameter}"
            siblings = [d for d in own.values() if d.span.parameter == span.parameter]
            if isinstance(value, Mapping):
                terms = (name for d in siblings for name in (d.span.block.name, d.term))
                table = _table(value, terms, where)
                value = table.get(term, 0.0 if term == GAIN_TERM else table.get(span.block.name))
            elif value is not None and term == GAIN_TERM:
                value = 0.0
            if isinstance(value, Mapping) and group is not None:
                value = _table(value, (str(d.group) for d in siblings), where).get(str(group))
            if value is not None:
                if _number(value, where) < 0:
                    raise InputError(f"{where} cannot be negative.")
                unit = 1.0 if term == GAIN_TERM else np.linalg.norm(span.block.report()[1][0])
                sds[k] = value / unit
    return sds


def _correlations(variation: Variation, stated: Any) -> np.ndarray:
    """The free entries of the triangular matrix. "v" is the intercept, "v:theta" a slope and
    "v:task[A]" a level."""
    effects = {}
    for span in variation.design.subject_spans:
        names, matrix = span.block.report()
        if (len(names) == 1 or span.block.per_level) and span.at.start in variation.pairs:
            for name, weights in zip(names, matrix, strict=True):
                label = f"{span.parameter}:{name}" if span.block.term else span.parameter
                effects[label] = span.at.start + int(weights.argmax())
    if stated and not effects:
        raise InputError('True correlations need a model with them, as in correlated=["v", "a"].')
    matrix = np.eye(variation.design.effects_each)
    for first, partners in _table(stated, effects, "The true correlations").items():
        i = effects[first]
        linked = [
            n for n, j in effects.items() if j != i and variation.sets[j] == variation.sets[i]
        ]
        where = f"The true correlation of {first}"
        for second, value in _table(partners, linked, where).items():
            matrix[i, effects[second]] = matrix[effects[second], i] = _number(value, where)
    try:
        factor = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise InputError(
            "No population has these true correlations. Each must lie in (-1, 1), and together "
            "they must be positive definite: weaken them."
        ) from None
    return (factor / np.diag(factor)[:, None])[*variation.pairs.T]


def stated_values(model: BoundModel, truth: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The group's coefficients, and the spread."""
    design, variation = model.design, model.variation
    if fixed := [name for name in truth if name in design.fixed]:
        raise InputError(
            f"The model fixes {fixed[0]} at {design.fixed[fixed[0]]:g}, so it takes no true value. "
            "Drop it from the truth, or give it a formula in the model."
        )
    truth = _table(truth, [*design.predictors, *SECTIONS], "The truth")
    slopes = _table(truth.get("slopes", {}), design.predictors, "The true slopes")
    x = design.prior_moments()[0]
    for name in design.predictors:
        _set_parameter(design, name, truth.get(name), slopes.get(name, {}), x)
    entries = _correlations(variation, truth.get("correlations", {}))
    return x, np.concatenate(
        [_deviations(variation, truth), np.zeros(len(variation.leans)), entries]
    )

"""The conditions that a check splits the trials into."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from hierddm.errors import InputError
from hierddm.likelihood.rows import distinct_rows
from hierddm.model.coding import sorted_levels
from hierddm.model.design import Design

type By = str | Sequence[str] | None

BINS = 5
ANSWER = "answer"
"""The right answer, under stimulus coding."""
DEFAULT_CONDITIONS, DEFAULT_CURVES, MOST_CONDITIONS = 100, 12, 1000
TABLE_COLUMNS = {
    "response", "quantile", "responses", "sparse", "rt", "bin", "check", "observed", "predicted",
    "lower", "upper", "z", "flagged", "observed_probability", "predicted_probability",
    "observed_rt", "predicted_rt", "rt_lower", "rt_upper", "probability_lower", "probability_upper",
}  # fmt: skip


class Conditions(NamedTuple):
    table: pd.DataFrame
    of_trial: np.ndarray
    lines: list[str]
    """The columns that change the drift within subjects, or that the model does not know."""


def check_count(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"{name} must be a whole number, {least} to {most:,}, not {value!r}.")


def _binned(values: pd.Series, bins: int) -> pd.Series:
    """In bins that hold about equally many trials, named by the values in them."""
    edges = np.unique(values.quantile(np.arange(1, bins) / bins))
    number = pd.Series(np.searchsorted(edges, values), values.index).where(values.notna())
    ends = values.groupby(number).agg(["min", "max"])
    for digits in range(3, 18):
        names = [f"{low:.{digits}g} to {high:.{digits}g}" for low, high in ends.to_numpy()]
        if len(set(names)) == len(names):
            break
    codes = ends.index.get_indexer(pd.Index(number))
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(names), ordered=True))


def _column(design: Design, name: str, bins: int) -> pd.Series:
    trials = design.trials
    if name == ANSWER and trials.coding == "stimulus" and name not in design.spec.columns:
        return pd.Series(np.where(trials.frame["stimulus_upper"], *trials.labels[::-1]))
    if name not in trials.frame:
        raise trials.unknown_column(str(name), "to split the trials by")
    if name in ("rt", "upper", *trials.outcome_columns):
        raise InputError(
            f"{name!r} is an outcome, which differs in every simulated study, so it cannot be in "
            "by=. Name columns of the design."
        )
    values = trials.frame[name]
    continuous = values.dtype.kind in "iuf" and name not in ("subject", *design.factors)
    return _binned(values, bins) if continuous and values.nunique() > bins else values


def _number(columns: dict[str, pd.Series], trials: int) -> tuple[np.ndarray, np.ndarray]:
    codes = [sorted_levels(x).get_indexer(pd.Index(x)) for x in columns.values()]
    return distinct_rows(np.zeros(trials), *codes)


def _drift_columns(design: Design) -> list[str]:
    drift = design.predictors.get("v")
    own = [*drift.factors, *drift.covariates] if drift else []
    if design.trials.coding != "stimulus":
        return own
    answers = design.cells["stimulus_upper"]
    told = any(
        answers.groupby(design.cells[f]).nunique().max() == 1 for f in own if f in design.factors
    )
    return own if told else [ANSWER, *own]


def _panel_columns(design: Design) -> set[str]:
    """Those that change more than the drift, or that compare different people."""
    return {"subject", *design.between, *({*design.spec.columns} - {*_drift_columns(design)})}


def _default_columns(design: Design, bins: int) -> dict[str, pd.Series]:
    """The drift's columns and the other factors, for as long as a plot can hold them."""
    chosen, apart = dict[str, pd.Series](), _panel_columns(design)
    for name in dict.fromkeys([*_drift_columns(design), *design.factors]):
        if name == "subject":
            continue
        wider: dict[str, pd.Series] = {**chosen, name: _column(design, name, bins)}
        curves = {column: values for column, values in wider.items() if column in apart}
        sizes = [len(_number(part, len(design.trials))[0]) for part in (wider, curves)]
        if sizes[0] <= DEFAULT_CONDITIONS and sizes[1] <= DEFAULT_CURVES:
            chosen = wider
    return chosen


def default_by(design: Design) -> list[str]:
    return list(_default_columns(design, BINS))


def own_name(column: str) -> str:
    """What a table calls the user's column."""
    return f"{column} (factor)" if column in TABLE_COLUMNS else column


def split_trials(design: Design, by: By = None, bins: int = BINS) -> Conditions:
    """By the model's factors, or by any columns. A covariate is cut into `bins`."""
    check_count("bins", bins, 2, 100)
    if by is None:
        columns = _default_columns(design, bins)
    else:
        names = [by] if isinstance(by, str) else by
        columns = {name: _column(design, name, bins) for name in names}
    first, number = _number(columns, len(design.trials))
    if len(first) > MOST_CONDITIONS:
        raise InputError(
            f"by={by!r} makes {len(first):,} conditions, and the limit is {MOST_CONDITIONS:,}. "
            "Name fewer columns, or ones with fewer levels."
        )
    table = pd.DataFrame({own_name(name): x.iloc[first] for name, x in columns.items()}, first)
    apart = _panel_columns(design)
    lines = [own_name(name) for name in columns if name not in apart]
    return Conditions(table.reset_index(drop=True), number, lines)

"""Reading a table of quantiles, such as one typed from a publication."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.cells import NO_ANSWER, is_one_of, label_key, to_numbers
from hierddm.data.messages import join_some
from hierddm.data.opening import read_rows
from hierddm.data.rows import spellings
from hierddm.data.trials import LIMITS
from hierddm.data.window import parse_range
from hierddm.errors import InputError
from hierddm.pointfit.quantile_data import TABLE_COLUMNS, QuantileData
from hierddm.results.quantiles import check_levels, number_rows

FORM = (
    "A quantile table has a row for each condition and response, with the factors, `response`, "
    "`probability` and quantiles named like q10 and q50. Read single trials with read_trials first."
)
KNOWN_PAIRS = (("error", "correct"), ("incorrect", "correct"), ("lower", "upper"), ("0", "1"),
               ("-1", "1"), ("false", "true"))  # fmt: skip
ROUNDING = 0.021
"""How far from 1 a condition's two printed probabilities may sum."""
LONGEST_SECONDS = 30.0


def quantile_columns(table: pd.DataFrame) -> dict[float, str]:
    named = ((re.fullmatch(r"[qQ](\d\d?(?:\.\d+)?)", str(name)), name) for name in table)
    return dict(sorted((round(float(match[1]) / 100, 10), name) for match, name in named if match))


def is_quantile_table(table: pd.DataFrame) -> bool:
    return {"response", "probability"} <= {*table} and bool(quantile_columns(table))


def _refuse(table: pd.DataFrame, bad: Any, problem: str) -> None:
    if np.any(bad):
        rows = join_some([str(label) for label in table.index[np.asarray(bad)]])
        raise InputError(f"In the quantile table, {problem}. See row {rows}.")


def _numbers(table: pd.DataFrame, names: list[str]) -> np.ndarray:
    """Columns of one kind are read together, so that 1,250 is known by the 980 beside it. Alone, it
    is the same time as seconds and as milliseconds, and too many for a probability."""
    cells = pd.concat([table[name].astype("str") for name in names], ignore_index=True)
    values = to_numbers(cells.str.removesuffix("%").str.strip())
    values = np.where(np.isnan(values), to_numbers(cells, "."), values)
    values[cells.str.endswith("%", na=False)] /= 100
    bad = ~is_one_of(cells, NO_ANSWER) & ~(np.isfinite(values) & (values >= 0))
    for name, own in zip(names, bad.reshape(len(names), -1), strict=True):
        _refuse(table, own, f"{name} must be empty or a number that is not negative")
    return values.reshape(len(names), -1).T


def _labels(responses: pd.Series, upper: Any) -> tuple[str, str]:
    found = list(responses.unique())
    upper = next((label for label in found if label_key(label) == label_key(upper)), upper)
    if len(found) > 2 or (upper is not None and len(found) == 2 and str(upper) not in found):
        wanted = "two responses" if len(found) > 2 else f"upper={upper!r} among its responses"
        raise InputError(f"The quantile table needs {wanted}, but has: {join_some(found)}.")
    spelled = {label.lower(): label for label in found}
    for low, high in KNOWN_PAIRS if upper is None else ():
        if spelled.keys() <= {low, high}:
            return spelled.get(low, low), spelled.get(high, high)
    top = found[0] if upper is None else str(upper)
    return next((label for label in found if label != top), f"not {top}"), top


def _quantiles(table: pd.DataFrame) -> np.ndarray:
    rt = _numbers(table, list(quantile_columns(table).values()))
    _refuse(table, (rt <= 0).any(axis=1), "a quantile is 0; leave it empty if there is none")
    falls = rt < np.fmax.accumulate(rt, axis=1)
    _refuse(table, falls.any(axis=1), "the quantiles must not fall from left to right")
    long = rt > LONGEST_SECONDS
    if 2 * long.sum() <= np.isfinite(rt).sum():
        _refuse(table, (rt > 5 * LONGEST_SECONDS).any(axis=1), "seconds and milliseconds are mixed")
        return rt
    _refuse(table, (rt <= LONGEST_SECONDS).any(axis=1), "seconds and milliseconds are mixed")
    return rt / 1000


def with_stimulus(
    conditions: pd.DataFrame, labels: tuple[str, str], stimulus: str | None
) -> tuple[pd.DataFrame, str]:
    """The conditions, with `stimulus_upper` under stimulus coding, and the coding."""
    if stimulus is not None:
        if stimulus not in conditions:
            raise InputError(f"stimulus={stimulus!r} is not a column of the table.")
        answer = conditions[stimulus].map(label_key)
        if not answer.isin(map(label_key, labels)).all():
            raise InputError(f"{stimulus} must hold the right answer: {' or '.join(labels)}.")
        conditions = conditions.assign(stimulus_upper=answer == label_key(labels[1]))
    if "stimulus_upper" in conditions:
        if not conditions["stimulus_upper"].isin([True, False]).all():
            raise InputError("stimulus_upper must be True or False in every row.")
        return conditions.astype({"stimulus_upper": bool}), "stimulus"
    return conditions, "accuracy" if labels[1].lower() == "correct" else "response"


def read_quantiles(
    source: pd.DataFrame | str | os.PathLike[str],
    *,
    upper: Any = None,
    stimulus: str | None = None,
    rt_range: Sequence[float | None] | None = None,
    spelling: Sequence[str] = (),
    **keywords: Any,
) -> QuantileData:
    """Every column that is not a response, a count, a probability or a quantile is a factor.

    Args:
        upper: The upper response. By default "correct", which also sets accuracy coding, or else
            the response of the first row.
        stimulus: The column with the right answer, for stimulus coding.
        rt_range: The seconds to which the trials were trimmed.
        spelling: Names of factors, to which the header's letter case gives way.
        **keywords: Those of `read_trials` that open a file and choose its rows.
    """
    if not isinstance(source, pd.DataFrame | str | os.PathLike):
        raise InputError(f"The data must be trials, a table or a file. {FORM}")
    table = read_rows(source, keywords)
    own = (*TABLE_COLUMNS, *LIMITS, "subject", "deadline", "stimulus_upper")
    table = table.rename(columns=spellings(table, [*own, *spelling, *filter(None, [stimulus])]))
    if "response" in table:
        table = table[table["response"].astype("str").str.lower() != "response"]  # a header again
    if not is_quantile_table(table) or table.empty:
        raise InputError(f"{FORM} This has the columns: {join_some([str(c) for c in table])}.")
    columns = quantile_columns(table)
    factors = table.drop(columns=[*TABLE_COLUMNS, *columns.values()], errors="ignore")
    for name in (*factors, "response", "probability"):
        _refuse(table, table[name].isna(), f"{name} is empty")
    responses = table["response"].astype(str).str.strip()
    labels = _labels(responses, upper)
    conditions, number = number_rows(factors)
    side = (responses == labels[1]).to_numpy(int)
    repeated = pd.Series(2 * number + side).duplicated(keep=False)
    _refuse(table, repeated, "a condition has the same response twice")

    given = _numbers(table, ["probability"])[:, 0]
    _refuse(table, ~(given <= 1), "probability must lie between 0 and 1")
    probability = np.full((len(conditions), 2), np.nan)
    probability[number, side] = given
    probability = np.where(np.isnan(probability), 1 - probability[:, ::-1], probability)
    total = probability.sum(axis=1, keepdims=True)
    _refuse(
        table, np.abs(total[number, 0] - 1) > ROUNDING,
        "a condition's probabilities must sum to 1 (every other column counts as a factor)",
    )  # fmt: skip
    lone = np.bincount(number)[number] == 1
    if lone.all() and len({*side}) == 2 and (given < 0.5).any():
        raise InputError(
            "No two rows of the quantile table share a condition. Remove any column that differs "
            "between a condition's two responses, such as a mean RT: it counts as a factor."
        )
    rt = np.full((len(conditions), 2, len(columns)), np.nan)
    rt[number, side] = _quantiles(table)
    rt[probability == 0] = np.nan
    trials = np.full(len(conditions), np.nan)
    if "trials_per_subject" in table:
        np.fmax.at(trials, number, _numbers(table, ["trials_per_subject"])[:, 0])
    conditions, coding = with_stimulus(conditions, labels, stimulus)
    levels, limits = check_levels(columns), parse_range(rt_range)
    data = QuantileData(conditions, trials, probability / total, rt, levels, labels, coding, limits)
    low, high = data.window()
    outside = (rt < low[:, None, None]) | (rt > high[:, None, None])
    _refuse(table, outside[number, side].any(axis=1), "a quantile is outside rt_range or deadline")
    return data

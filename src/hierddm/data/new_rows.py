"""Rows to predict, read by the rules that read a fit's trials."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.cells import clashing_codes, is_text, label_key, per_level, to_numbers
from hierddm.data.messages import listing, show
from hierddm.data.opening import read_rows
from hierddm.data.rows import Rows, spellings
from hierddm.data.subjects import SUBJECT_NAMES, name_subjects
from hierddm.data.trials import Trials
from hierddm.data.window import read_deadlines
from hierddm.errors import InputError


def _named_as_fitted(rows: pd.DataFrame, fitted: pd.DataFrame) -> pd.DataFrame:
    """Letter case and stray spaces in a header do not count."""
    renamed = rows.rename(
        columns=spellings(
            (x for x in rows if x not in fitted), [x for x in fitted if x not in rows]
        )
    )
    if renamed.columns.has_duplicates:
        twice = renamed.columns[renamed.columns.duplicated()][0]
        raise InputError(f"Two columns of the new rows are called {show(twice)}: rename one.")
    return renamed.reset_index(drop=True)


def _recoded(rows: Rows, column: str, trials: Trials) -> pd.Series:
    """Where a label is both old and new, rows from the user's file have the old one, and rows that
    were typed have the fit's."""
    new = dict(trials.rules.get("recode", {}).get(column, []))
    new |= dict.fromkeys(trials.rules.get("missing_values", {}).get(column, []))
    cells = rows.cells[column]
    if not new:
        return cells
    fitted = {rows.key(level) for level in trials.frame.get(column, cells[:0]).unique()}
    only_old = any(key in new and key not in fitted for key in map(rows.key, cells.unique()))
    if not (only_old or rows.cells.columns.isin(trials.outcome_columns).any()):
        return cells
    return pd.Series(per_level(cells, lambda x: new.get(rows.key(x, column), x))).infer_objects()


def _spelt_as_fitted(values: pd.Series, fitted: pd.Series, rows: Rows) -> pd.Series:
    """A label that the fit has, in any spelling, becomes the fit's. Others stay as they are."""
    levels = fitted.drop_duplicates().tolist()
    if is_text(fitted) and values.dtype.kind == "f":
        codes = pd.Series(levels, dtype="str")
        numbers = to_numbers(codes)
        if (open_to := clashing_codes(codes, numbers) & np.isin(numbers, values)).any():
            raise InputError(
                f"{show(values.name)} holds numbers in the new rows, but the fit has the codes "
                f"{listing(codes[open_to])}. Give them as text, or pass the file itself."
            )
    key = partial(label_key, match_case=rows.match_case, as_code=is_text(fitted))
    known = {key(level): level for level in levels} | {str(level): level for level in levels}
    spelt = per_level(values, lambda x: known.get(str(x), known.get(key(x), x)))
    return pd.Series(spelt, name=values.name).infer_objects()


def _subjects(rows: Rows, trials: Trials, used: Sequence[str]) -> pd.Series | None:
    """None where the rows name nobody."""
    cells, parts = rows.cells, list(trials.subject_columns)
    # The user's file may have had a `subject` of its own: a part of the id, or something else.
    theirs = "subject_original" in trials.all_columns and "subject_original" not in cells
    named = ["subject" if theirs and part == "subject_original" else part for part in parts]
    if parts and all(part in cells for part in named) and (theirs or "subject" not in cells):
        name_subjects(rows, named, False)
        ids = rows.derived["subject"]
        whole = "subject" in named and cells["subject"].isin(trials.subjects)
        return ids if whole is False else ids.mask(whole, cells["subject"])
    if "subject" in cells:
        return cells["subject"]
    usual = [name.casefold() for name in (*parts, *SUBJECT_NAMES, "id")]
    for name in rows.cells:
        strange = name not in trials.all_columns and get_close_matches(
            str(name).casefold(), usual, 1, 0.8
        )
        if strange or (name in parts and trials.frame[name].nunique() > 2 and name not in used):
            raise InputError(
                f"The new rows have {show(name)}, but this fit knows people by "
                f"{listing(parts or ['subject'])}. Give that, or drop {show(name)} to get the "
                "median subject."
            )
    return None


def _add_task(rows: Rows, trials: Trials) -> None:
    """The deadline and the right answer, from the columns that the trials took them from."""
    cells, fitted = rows.cells, trials.frame
    deadline = next((c for c in ("deadline", trials.rules.get("deadline")) if c in cells), None)
    if deadline:
        cells["deadline"] = read_deadlines(rows, deadline)
    column = trials.rules.get("stimulus")
    if trials.coding == "stimulus" and "stimulus_upper" not in cells and column in cells:
        answers = dict(fitted[[column, "stimulus_upper"]].drop_duplicates().to_numpy().tolist())
        answers = {rows.key(level): upper for level, upper in answers.items()}
        if unknown := [x for x in cells[column].unique() if rows.key(x) not in answers]:
            raise InputError(
                f"The fit does not know the right answer to {listing(unknown)} in {show(column)}. "
                "Give the new rows a Boolean `stimulus_upper`."
            )
        cells["stimulus_upper"] = per_level(cells[column], lambda x: answers.get(rows.key(x)), bool)


def read_new_rows(
    given: Any, trials: Trials, labels: Sequence[str], numbers: Sequence[str]
) -> pd.DataFrame:
    """With `subject` where they name people, and the fit's own spelling of each column and label.

    Args:
        given: A DataFrame, `Trials`, or files as for `read_trials`.
        trials: Those of the fit.
        labels: The columns that the model takes as factors or items.
        numbers: Those that it takes as covariates.
    """
    if isinstance(given, str | os.PathLike):
        codes = ["subject", *trials.subject_columns, *labels]
        as_typed = [name for name in codes if name in trials.frame and is_text(trials.frame[name])]
        given = read_rows(given, {"match_case": trials.rules.get("match_case", False)}, as_typed)
    if not isinstance(given, pd.DataFrame | Trials) or not len(given):
        raise InputError(
            "The new rows must be a DataFrame, Trials or a file, with at least one row."
        )
    if isinstance(given, Trials):
        theirs, ours = ([x.coding, *map(label_key, x.labels)] for x in (given, trials))
        if theirs != ours:
            raise InputError(
                f"The new trials have {given.coding} coding with upper = {show(given.labels[1])}, "
                f"and the fit's {trials.coding} coding with upper = {show(trials.labels[1])}. Read "
                "both in the same way."
            )
    cells = _named_as_fitted(given.frame if isinstance(given, Trials) else given, trials.frame)
    source = pd.DataFrame({"file": "", "row": cells.index})
    rows = Rows(cells, source, typed=True, match_case=trials.rules.get("match_case", False))
    if not {"subject", "rt", "upper"} <= set(cells):  # else they have been read already
        for column in cells:
            cells[column] = _recoded(rows, column, trials)
    if (subjects := _subjects(rows, trials, [*labels, *numbers])) is not None:
        cells["subject"] = subjects
    _add_task(rows, trials)
    for column in (c for c in dict.fromkeys(["subject", *labels, *numbers]) if c in cells):
        if cells[column].isna().any():
            raise InputError(f"The new rows have empty cells in {column!r}. Fill them in.")
        if column not in numbers:
            cells[column] = _spelt_as_fitted(cells[column], trials.frame[column], rows)
        elif not np.isfinite(values := to_numbers(cells[column])).all():
            bad = cells[column][~np.isfinite(values)].unique()
            raise InputError(f"{show(column)} needs numbers, but the new rows hold {listing(bad)}.")
        elif cells[column].dtype.kind not in "iuf":
            cells[column] = values
    return cells

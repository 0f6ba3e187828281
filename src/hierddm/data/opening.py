"""The steps that trial files, quantile tables and new rows all go through."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from hierddm.data import selection
from hierddm.data.cells import infer_type, is_text, merge_spellings
from hierddm.data.messages import join_some, show
from hierddm.data.rows import Rows
from hierddm.data.sources import Source, gather
from hierddm.data.subjects import name_subjects
from hierddm.data.tables import FileOptions
from hierddm.errors import InputError

FILE_KEYWORDS = tuple(vars(FileOptions()))
ROW_KEYWORDS = ("keep", "exclude", "recode", "missing_values", "dropna")


def open_rows(
    source: Source, needed: Sequence[str], options: FileOptions, match_case: bool
) -> Rows:
    """With one spelling for each label. Every file must have the `needed` columns."""
    rows = gather(source, needed, options)
    if not len(rows):
        raise InputError("The data have a header but no rows.")
    rows.match_case = match_case
    for name, column in list(rows.cells.items()):
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if not is_text(column.cat.categories.to_series() if categorical else column):
            continue
        counts = rows.labels[name] = column.astype("str").value_counts()
        if not match_case and (changes := merge_spellings(counts)):
            text = column.astype("str")
            rows.cells[name] = text.map(changes).fillna(text).astype(column.dtype)
            pairs = join_some((f"{show(old)} as {show(new)}" for old, new in changes.items()), 3)
            rows.notes.append(f"In {show(name)}, read {pairs}; match_case=True keeps them apart.")
    return rows


def typed_column(rows: Rows, name: str, ids: Sequence[str] = ()) -> pd.Series:
    """Call it last, so that a dropped "practice" does not make a column of numbers text.
    Parts of `ids` may become numbers too."""
    column = rows.cells[name]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    if rows.typed or not is_text(column) or (name not in ids and rows.are_codes.get(name)):
        return column
    return infer_type(column, rows.decimal, rows.source["file"])


def read_rows(
    source: Source, keywords: Mapping[str, Any], text: Sequence[str] = ()
) -> pd.DataFrame:
    """A table that is no trials, under those `keywords` of `read_trials` that concern any table.
    The index holds each row's number in its file, or its label. Columns in `text` stay as typed."""
    options = FileOptions(**{name: keywords.get(name) for name in FILE_KEYWORDS})
    rows = open_rows(source, (), options, keywords.get("match_case", False))
    name_subjects(rows, [], False)
    selection.drop_furniture(rows, None)
    selection.choose(rows, [], **{name: keywords.get(name) for name in ROW_KEYWORDS})
    untyped = {name.casefold() for name in text}
    table = pd.DataFrame({
        name: column if name.casefold() in untyped else typed_column(rows, name)
        for name, column in rows.cells.items()
    })  # fmt: skip
    return table.set_axis(rows.source["row"].to_numpy())

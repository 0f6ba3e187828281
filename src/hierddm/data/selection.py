"""Which rows are trials, and which of them the user wants."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.cells import NOT_AVAILABLE, infer_type, is_one_of, is_text, per_level
from hierddm.data.messages import listing, show
from hierddm.data.rows import Rows
from hierddm.data.storage import plain_value
from hierddm.errors import InputError

_SUMMARY = r"(grand |sub)?(totals?|sum|means?|averages?|avg|median|sd|std|count|overall):?"
_MOST_SUMMARY_ROWS = 5


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if pd.api.types.is_list_like(value) else [value]


def by_column(rows: Rows, given: Any, keyword: str) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        example = '{"old": "new"}' if keyword == "recode" else '["practice"]'
        raise InputError(f'{keyword}= maps columns to values, as in {{"block": {example}}}.')
    return {rows.column(name, keyword): values for name, values in given.items()}


def drop_furniture(rows: Rows, column: str | None) -> None:
    """Drop empty rows, totals, and the headers inside a file that was pasted together from several.
    A header is known by its name in `column`."""
    rows.drop(rows.cells.isna().all(axis=1).to_numpy(), "empty row")
    if column is not None and is_text(cells := rows.cells[column]):
        rows.drop((cells.str.lower() == column.lower()).to_numpy(), "repeated header")
    labels = (counts.index for counts in rows.labels.values())
    if column is not None and any(x.str.fullmatch(_SUMMARY, case=False).any() for x in labels):
        rows.drop(_summary_rows(rows), "summary row")


def _summary_rows(rows: Rows) -> np.ndarray:
    """A file's last rows, if they open with a word such as "Total" that no earlier row has."""
    file, found = rows.source["file"].cat.codes.to_numpy(), np.zeros(len(rows), bool)
    ends = np.flatnonzero(np.diff(file, append=-1))
    last = np.unique(np.maximum(ends[:, None] - np.arange(_MOST_SUMMARY_ROWS), 0))
    tail = rows.cells.iloc[last]
    first = tail.notna().to_numpy().argmax(axis=1)
    for position in np.unique(first):
        if (name := tail.columns[position]) in rows.labels:
            words = tail[name].astype("str")
            only_here = words.map(rows.labels[name]) <= words.map(words.value_counts())
            summary = words.str.fullmatch(_SUMMARY, case=False, na=False) & only_here
            found[last[summary.to_numpy() & (first == position)]] = True
    # A word that was shown, such as "total", has as full a row as the trials.
    if found.any():
        usual = rows.cells[~found].notna().all()
        found[found] = rows.cells.loc[found, usual].isna().any(axis=1)
    return found


def choose(
    rows: Rows, outcomes: Sequence[str], *, keep: Any, exclude: Any, recode: Any,
    missing_values: Any, dropna: Any,
) -> None:  # fmt: skip
    """Apply the user's keywords, in the order that the manual gives."""
    _select(rows, keep, exclude, recode)
    _blank_missing_values(rows, missing_values, outcomes)
    for name in (rows.column(name, "dropna") for name in as_list(dropna)):
        column = rows.cells[name]
        numeric = not rows.typed and not is_text(infer_type(column, rows.decimal))
        empty = is_one_of(column, NOT_AVAILABLE) if numeric else column.isna().to_numpy()
        rows.drop(empty, f"dropna: {name}")


def _select(rows: Rows, keep: Any, exclude: Any, recode: Any) -> None:
    """Apply `keep` and `exclude`, which may name a level as it was or as it is recoded."""
    # An id from a file name or from several columns can be selected as "subject" too.
    lent = not any(name.lower() == "subject" for name in rows.cells)
    if lent:
        rows.cells["subject"], rows.are_codes["subject"] = rows.derived["subject"], True
    maps = _filter(rows, keep, exclude, recode)
    if lent:
        del rows.cells["subject"]
    for column, levels in maps.items():
        _recode(rows, rows.column(column, "recode"), levels)


def _filter(rows: Rows, keep: Any, exclude: Any, recode: Any) -> dict[str, Any]:
    maps = by_column(rows, recode, "recode")
    for column, levels in maps.items():
        if not isinstance(levels, Mapping) or not all(map(pd.api.types.is_scalar, levels.values())):
            raise InputError(f'recode= needs a map such as {{"old": "new"}} for {show(column)}.')
        _check_levels(rows, column, list(levels), "recode")
    filters = []
    for keyword, given in (("keep", keep), ("exclude", exclude)):
        for column, listed in by_column(rows, given, keyword).items():
            values = _original_levels(rows, column, listed, maps.get(column, {}))
            _check_levels(rows, column, values, keyword)
            filters.append((keyword, column, values))
    for keyword, column, values in filters:
        listed = rows.matches(column, values)
        if keyword == "keep" and not listed.any():
            raise InputError(
                f"keep= leaves no trials: {show(column)} is never {listing(values)}. "
                f"It holds {listing(rows.cells[column].dropna().unique())}."
            )
        rows.drop(~listed if keyword == "keep" else listed, f"{keyword}: {column}")
    return maps


def _original_levels(rows: Rows, column: str, listed: Any, levels: Mapping[Any, Any]) -> list[Any]:
    originals: list[Any] = []
    for value in [None] if listed is None else as_list(listed):
        if not pd.api.types.is_scalar(value):
            raise InputError(f"The values for {show(column)} must be a flat list: {show(listed)}.")
        sources = [
            old for old, new in levels.items() if rows.key(new, column) == rows.key(value, column)
        ]
        originals += sources if sources and not rows.matches(column, [value]).any() else [value]
    return originals


def _check_levels(rows: Rows, column: str, values: Sequence[Any], keyword: str) -> None:
    """Refuse a likely typing error. Other absent levels may be in the next batch of files."""
    present = {rows.key(level, column): level for level in rows.cells[column].dropna().unique()}
    named = {rows.key(value, column): value for value in values}
    others = [key for key in present if key not in named]
    for key, value in named.items():
        if key in present or key == "" or {key, *present} <= {"0", "1"}:
            continue
        if any(character.isdigit() for character in key):
            near = [other for other in others if other.lstrip("0") == key.lstrip("0")]
        else:
            near = difflib.get_close_matches(key, others[:1000], n=1, cutoff=0.85)
        absent = f"{keyword}= names {show(value)}, which is not in the column {show(column)}."
        # "congruent" within "incongruent" is another level, not a slip.
        if near and not (near[0].isalpha() and (key.endswith(near[0]) or near[0].endswith(key))):
            raise InputError(f"{absent} Did you mean {show(present[near[0]])}?")
        rows.notes.append(absent)


def _plain_label(value: Any) -> Any:
    return None if pd.isna(value) or value == "" else plain_value(value)


def relabelling(rows: Rows, recode: Any, missing_values: Any) -> dict[str, Any]:
    """These two keywords as JSON-safe data, with each old label as its key."""
    return {
        "recode": {
            column: [[rows.key(old, column), _plain_label(new)] for old, new in levels.items()]
            for column, levels in by_column(rows, recode, "recode").items()
        },
        "missing_values": {
            column: [rows.key(value, column) for value in as_list(values)]
            for column, values in by_column(rows, missing_values, "missing_values").items()
        },
    }


def _recode(rows: Rows, column: str, levels: Mapping[Any, Any]) -> None:
    new = {rows.key(old, column): None if value == "" else value for old, value in levels.items()}
    values = per_level(rows.cells[column], lambda value: new.get(rows.key(value, column), value))
    recoded = pd.Series(values, index=rows.cells.index).infer_objects()
    numeric = rows.typed and recoded.dtype.kind in "biuf"
    rows.cells[column] = recoded if numeric else recoded.astype("str")


def _blank_missing_values(rows: Rows, missing_values: Any, outcomes: Sequence[str]) -> None:
    """Empty the cells that the user calls missing. In an outcome, that marks an omission."""
    declared = np.zeros(len(rows), dtype=bool)
    for column, values in by_column(rows, missing_values, "missing_values").items():
        missing = rows.matches(column, as_list(values))
        rows.cells[column] = rows.cells[column].mask(missing)
        if column in outcomes:
            declared |= missing
    rows.derived["omitted"] = declared

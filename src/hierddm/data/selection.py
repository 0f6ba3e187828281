"""Which rows are trials, and which of them the user wants."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.cells import NO_ANSWER, is_one_of, is_text, per_level
from hierddm.data.messages import listing, show
from hierddm.data.rows import Rows
from hierddm.data.storage import plain_value
from hierddm.errors import InputError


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


def drop_furniture(rows: Rows, rt: str) -> None:
    """Drop empty rows, and the headers inside a file that was pasted together from several."""
    rows.drop(rows.cells.isna().all(axis=1).to_numpy(), "empty row")
    if is_text(rows.cells[rt]):
        repeated = rows.cells[rt].str.lower() == rt.lower()
        rows.drop(repeated.to_numpy(), "repeated header")


def select(rows: Rows, keep: Any, exclude: Any, recode: Any) -> None:
    """Apply `keep` and `exclude`, which may name a level as it was or as it is recoded."""
    # An id from a file name or from several columns can be selected as "subject" too.
    lent = not any(name.lower() == "subject" for name in rows.cells)
    if lent:
        rows.cells["subject"] = rows.derived["subject"]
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
        sources = [old for old, new in levels.items() if rows.key(new) == rows.key(value)]
        originals += sources if sources and not rows.matches(column, [value]).any() else [value]
    return originals


def _check_levels(rows: Rows, column: str, values: Sequence[Any], keyword: str) -> None:
    """Refuse a likely typing error. Other absent levels may be in the next batch of files."""
    present = {rows.key(level): level for level in rows.cells[column].dropna().unique()}
    named = {rows.key(value): value for value in values}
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
            column: [[rows.key(old), _plain_label(new)] for old, new in levels.items()]
            for column, levels in by_column(rows, recode, "recode").items()
        },
        "missing_values": {
            column: [rows.key(value) for value in as_list(values)]
            for column, values in by_column(rows, missing_values, "missing_values").items()
        },
    }


def _recode(rows: Rows, column: str, levels: Mapping[Any, Any]) -> None:
    new = {rows.key(old): None if value == "" else value for old, value in levels.items()}
    values = per_level(rows.cells[column], lambda value: new.get(rows.key(value), value))
    recoded = pd.Series(values, index=rows.cells.index).infer_objects()
    numeric = rows.typed and recoded.dtype.kind in "biuf"
    rows.cells[column] = recoded if numeric else recoded.astype("str")


def blank_missing_values(rows: Rows, missing_values: Any, outcomes: Sequence[str]) -> None:
    """Empty the cells that the user calls missing. In an outcome, that marks an omission."""
    declared = np.zeros(len(rows), dtype=bool)
    for column, values in by_column(rows, missing_values, "missing_values").items():
        missing = rows.matches(column, as_list(values))
        rows.cells[column] = rows.cells[column].mask(missing)
        if column in outcomes:
            declared |= missing
    rows.derived["omitted"] = declared


def drop_other_screens(rows: Rows, outcomes: Sequence[str]) -> None:
    """Drop the rows that instructions, ratings and practice loops leave among the trials.

    Like a timeout, such a row has no response and no RT. Unlike one, it also lacks what every
    answered trial has, and usually holds something that none has. Doubtful rows stay.
    """
    silent = np.logical_and.reduce([is_one_of(rows.cells[name], NO_ANSWER) for name in outcomes])
    silent &= ~rows.derived["omitted"].to_numpy()
    if not silent.any() or silent.all():
        return
    others = rows.cells.drop(columns=list(outcomes))
    answered, doubtful = others[~silent], others[silent]
    within = answered.groupby(rows.derived["subject"][~silent], dropna=False).nunique().max()
    design = [name for name in others if within[name] > 1 and answered[name].notna().all()]
    lacking = doubtful[design].isna().sum(axis=1).to_numpy()
    unused = [name for name in others if within[name] == 0]
    foreign = doubtful[unused].notna().sum(axis=1).to_numpy()
    # A timeout may lack an accuracy and a confidence, and carry a flag of its own.
    nothing_of_a_trial = (lacking == len(design)) & (lacking + foreign >= 3)
    another_routine = (lacking >= 3) & (foreign >= 1)
    screens = np.zeros(len(rows), dtype=bool)
    screens[silent] = (lacking > 0) & (nothing_of_a_trial | another_routine)
    rows.drop(screens, "not a trial")

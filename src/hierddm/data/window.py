"""Which response times can be observed: deadlines, omissions and trimming."""

import math
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.cells import NO_ANSWER, is_one_of, to_numbers
from hierddm.data.messages import listing, plural, show, tally
from hierddm.data.rows import Rows
from hierddm.data.selection import as_list
from hierddm.data.timeouts import omit
from hierddm.data.trials import LIMITS
from hierddm.errors import InputError

type Range = tuple[float | None, float | None]

_LONGEST_DEADLINE = 100.0
_CLOSE_CALLS = 15
"""If so many responses come in the last tenth of the time, some trials must have run out of it."""
NEAR_DEADLINE = 0.9
"""A wall beyond this share of the deadline is the deadline."""
LOW, HIGH = LIMITS


def parse_range(rt_range: Any) -> Range:
    """(low, high) with None for an open end, which TOML writes as 0 or inf."""
    ends = [None, None] if rt_range is None else as_list(rt_range)
    if len(ends) == 2 and all(end is None or _is_number(end) for end in ends):
        low = 0.0 if ends[0] in (None, -math.inf) else float(ends[0])
        high = math.inf if ends[1] in (None, 0) else float(ends[1])
        if 0 <= low < high:
            return low or None, high if high < math.inf else None
    raise InputError(
        f"rt_range= must be (low, high) in seconds with low < high, not {show(rt_range)}. "
        "For an open end write None, or in a model file 0 or inf."
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _read_column(rows: Rows, name: str, keyword: str, empty: float) -> np.ndarray:
    """In seconds, with `empty` for no limit."""
    cells = rows.cells[rows.column(name, keyword)]
    seconds = np.where(is_one_of(cells, NO_ANSWER), empty, to_numbers(cells, rows.decimal))
    if (bad := ~(seconds > 0) & (seconds != empty)).any():
        raise InputError(
            f"The {keyword} in {show(name)} is not a positive number in {rows.locate(bad)}: "
            f"{tally(cells[bad])}. Leave it empty for none, or use missing_values=."
        )
    given = seconds[np.isfinite(seconds) & (seconds > 0)]
    if given.size and given.min() >= _LONGEST_DEADLINE:
        rows.notes.append(f"The times in {show(name)} were read as milliseconds.")
        return seconds / 1000
    if given.size and given.max() >= _LONGEST_DEADLINE:
        raise InputError(
            f"The times in {show(name)} run from {given.min():g} to {given.max():g}. "
            f"Use one unit, and list a code for no {keyword} in missing_values=."
        )
    return seconds


def read_deadlines(rows: Rows, deadline: Any) -> np.ndarray:
    """Each trial's deadline in seconds, inf for none."""
    if deadline is None:
        return np.full(len(rows), np.inf)
    if isinstance(deadline, str):
        return _read_column(rows, deadline, "deadline", np.inf)
    if not _is_number(deadline) or not (0 < deadline < _LONGEST_DEADLINE or deadline == math.inf):
        raise InputError(
            f"deadline= must be a column, or a positive number of seconds below "
            f"{_LONGEST_DEADLINE:g} whatever rt_unit= is, not {show(deadline)}."
        )
    return np.full(len(rows), float(deadline))


def _read_range(rows: Rows, rt_range: Any) -> None:
    ends = [None, None] if rt_range is None else as_list(rt_range)
    low, high = parse_range([None if isinstance(end, str) else end for end in ends])
    rt = rows.derived["rt"]
    if high is not None and high >= _LONGEST_DEADLINE and high > 300 * rt.median():
        raise InputError(f"rt_range= is in seconds, whatever rt_unit= is, but ends at {high:g}.")
    if low is not None and low >= rt.max():
        raise InputError(f"rt_range= is in seconds, and no RT is above {low:g}.")
    for name, end, value, empty in zip(LIMITS, ends, (low, high), (0.0, np.inf), strict=True):
        if isinstance(end, str):
            rows.derived[name] = _read_column(rows, end, "rt_range", empty)
        else:
            rows.derived[name] = value or empty
    if (early := (rows.derived["deadline"] <= rows.derived[LOW]).to_numpy()).any():
        start = rows.derived[LOW][early].max()
        raise InputError(f"rt_range= starts at {start:g} s, which is not before the deadline.")


def turns_walls_off(rt_range: Any) -> bool:
    ends = as_list(rt_range)
    return bool(ends) and not any(isinstance(x, str) for x in ends) and not any(parse_range(ends))


def apply_window(
    rows: Rows, deadline: Any, rt_range: Any, omissions: str | None, walls: bool
) -> bool:
    """Censor and trim. Returns whether timeouts were dropped that no limit allows for.

    Of a trial's deadline and the range's upper end, only the earlier applies; on a tie, the
    deadline. So a kept trial is either censored or truncated from above, never both.
    """
    _read_range(rows, rt_range)
    _censor_late_responses(rows)
    derived = rows.derived
    unlogged = walls and omissions is None and deadline is not None and _lost_timeouts(derived)
    if unlogged:
        rows.notes.append(
            "Responses run up to the deadline, yet hardly a trial timed out. So the timeouts must "
            "be missing, and the likelihood is truncated at the deadline."
        )
        omissions = "drop"
    if omissions == "drop":
        derived[HIGH], derived["deadline"] = derived[[HIGH, "deadline"]].min(axis=1), np.inf
    unaccounted = bool((derived["omitted"] & np.isinf(derived[HIGH])).any()) and omissions == "drop"
    _settle_omissions(rows, deadline, omissions)
    trim(rows)
    return unaccounted


def _lost_timeouts(derived: pd.DataFrame) -> bool:
    close = (derived["rt"] > NEAR_DEADLINE * derived["deadline"]).sum()
    return bool(close >= _CLOSE_CALLS and 15 * derived["omitted"].sum() <= close)


def trim(rows: Rows) -> None:
    rows.drop((rows.derived["rt"] < rows.derived[LOW]).to_numpy(), "faster than rt_range")
    derived = rows.derived
    cut = derived["deadline"] > derived[HIGH]
    slow = cut & ((derived["rt"] > derived[HIGH]) | derived["omitted"])
    derived["deadline"] = derived["deadline"].mask(cut, np.inf)
    derived[HIGH] = derived[HIGH].where(cut, np.inf)
    rows.drop(slow.to_numpy(), "slower than rt_range")


def _censor_late_responses(rows: Rows) -> None:
    late = (rows.derived["rt"] > rows.derived["deadline"]).to_numpy()
    if not late.any():
        return
    if late.sum() == rows.derived["rt"].count():
        raise InputError("Every response is slower than deadline=, which is in seconds.")
    omit(rows, late)
    rows.notes.append(
        f"{plural(int(late.sum()), 'response')} came after the deadline, and counted as omitted."
    )


def _settle_omissions(rows: Rows, deadline: Any, omissions: str | None) -> None:
    derived = rows.derived
    omitted = derived["omitted"].to_numpy()
    if omissions == "drop" or not omitted.any():
        rows.drop(omitted, "no response")
        return
    if (open_ended := omitted & np.isinf(derived["deadline"].to_numpy())).any():
        if isinstance(deadline, str):
            fix = f"fill in {show(deadline)} there"
        else:
            slowest = derived["rt"].max()
            fix = (
                f"give deadline= the limit in seconds, or a column (the slowest RT is {slowest:g})"
            )
        raise InputError(
            f"There is no response, and no deadline, in {rows.locate(open_ended)}; by subject: "
            f"{tally(derived['subject'][open_ended])}. If time ran out, {fix}. To leave them out, "
            'give omissions="drop".'
        )
    responded = derived["responded"].groupby(derived["subject"]).any()
    if len(mute := responded.index[~responded]):
        raise InputError(
            f"Subject {listing(mute)} never responded: see "
            f"{rows.locate(derived['subject'].isin(mute).to_numpy())}. "
            "Drop those rows with exclude=."
        )

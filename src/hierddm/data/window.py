"""Which response times can be observed: deadlines, omissions and trimming."""

import math
from numbers import Real
from typing import Any

import numpy as np

from hierddm.data.cells import NO_ANSWER, is_one_of, to_numbers
from hierddm.data.messages import listing, plural, show, tally
from hierddm.data.rows import Rows
from hierddm.data.selection import as_list
from hierddm.errors import InputError

type Range = tuple[float | None, float | None]

_LONGEST_DEADLINE = 100.0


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


def read_deadlines(rows: Rows, deadline: Any) -> np.ndarray:
    """Each trial's deadline in seconds, inf for none."""
    if deadline is None:
        return np.full(len(rows), np.inf)
    if isinstance(deadline, str):
        cells = rows.cells[rows.column(deadline, "deadline")]
        seconds = np.where(is_one_of(cells, NO_ANSWER), np.inf, to_numbers(cells, rows.decimal))
        bad = ~(seconds > 0)
        if bad.any():
            raise InputError(
                f"The deadline in {show(deadline)} is not a positive number in {rows.locate(bad)}: "
                f"{tally(cells[bad])}. Leave it empty for none, or use missing_values=."
            )
        finite = seconds[np.isfinite(seconds)]
        if finite.size and finite.min() >= _LONGEST_DEADLINE:
            rows.notes.append(f"The deadlines in {show(deadline)} were read as milliseconds.")
            return seconds / 1000
        if finite.size and finite.max() >= _LONGEST_DEADLINE:
            raise InputError(
                f"The deadlines in {show(deadline)} run from {finite.min():g} to {finite.max():g}. "
                "Use one unit, and list a code for no deadline in missing_values=."
            )
        return seconds
    if not _is_number(deadline) or not (0 < deadline < _LONGEST_DEADLINE or deadline == math.inf):
        raise InputError(
            f"deadline= must be a column, or a positive number of seconds below "
            f"{_LONGEST_DEADLINE:g} whatever rt_unit= is, not {show(deadline)}."
        )
    return np.full(len(rows), float(deadline))


def apply_window(rows: Rows, deadline: Any, rt_range: Range, omissions: str | None) -> Range:
    """Censor and trim. Returns the range to which the likelihood must be truncated.

    Of a trial's deadline and the range's upper end, only the earlier applies; on a tie, the
    deadline. So a kept trial is either censored or truncated from above, never both.
    """
    low, high = rt_range
    deadlines = read_deadlines(rows, deadline)
    _censor_late_responses(rows, deadlines)
    if omissions == "drop" and np.isfinite(deadlines).any():
        if len(np.unique(deadlines)) > 1:
            raise InputError(
                'omissions="drop" needs one deadline for all trials. Leave it out to censor each '
                "omission at its own deadline."
            )
        high = min(high or math.inf, float(deadlines[0]))
        deadlines[:] = np.inf
    if low is not None and (deadlines <= low).any():
        raise InputError(f"rt_range= starts at {low:g} s, which is not before the deadline.")
    rows.derived["deadline"] = deadlines
    _settle_omissions(rows, omissions)
    if high is not None:
        if (rows.derived["deadline"] <= high).all():
            high = None
        elif high >= _LONGEST_DEADLINE and high > 300 * rows.derived["rt"].median():
            raise InputError(
                f"rt_range= is in seconds, whatever rt_unit= is, but ends at {high:g}."
            )
    if low is not None:
        fast = (rows.derived["rt"] < low).to_numpy()
        if low >= rows.derived["rt"].max():
            raise InputError(f"rt_range= is in seconds, and no RT is above {low:g}.")
        rows.drop(fast, "faster than rt_range")
    if high is not None:
        rows.derived.loc[rows.derived["deadline"] > high, "deadline"] = np.inf
        uncensored = rows.derived["omitted"] & np.isinf(rows.derived["deadline"])
        rows.drop(((rows.derived["rt"] > high) | uncensored).to_numpy(), "slower than rt_range")
    return low, high


def _censor_late_responses(rows: Rows, deadlines: np.ndarray) -> None:
    late = rows.derived["rt"].to_numpy() > deadlines
    if not late.any():
        return
    if late.sum() == rows.derived["rt"].count():
        raise InputError("Every response is slower than deadline=, which is in seconds.")
    rows.derived.loc[late, ["rt", "upper", "omitted"]] = [np.nan, False, True]
    rows.notes.append(
        f"{plural(int(late.sum()), 'response')} came after the deadline, and counted as omitted."
    )


def _settle_omissions(rows: Rows, omissions: str | None) -> None:
    omitted = rows.derived["omitted"].to_numpy()
    if omissions == "drop":
        rows.drop(omitted, "no response")
        return
    open_ended = omitted & np.isinf(rows.derived["deadline"].to_numpy())
    if open_ended.any():
        raise InputError(
            f"There is no response, and no deadline, in {rows.locate(open_ended)}; by subject: "
            f"{tally(rows.derived['subject'][open_ended])}. If time ran out, give deadline= "
            '(seconds, or a column) to censor them. To leave them out, give omissions="drop".'
        )
    mute = rows.derived.groupby("subject")["written_rt"].count() == 0
    if mute.any():
        raise InputError(
            f"Subject {listing(mute.index[mute])} never responded: see "
            f"{rows.locate(rows.derived['subject'].isin(mute.index[mute]).to_numpy())}. "
            "Drop those rows with exclude=."
        )

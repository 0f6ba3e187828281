"""Response times as positive numbers of seconds."""

import numpy as np
import pandas as pd

from hierddm.data.cells import first_of_lists, is_text, to_numbers
from hierddm.data.messages import listing, show, tally
from hierddm.data.rows import Rows
from hierddm.errors import InputError

_PER_SECOND = {"s": 1.0, "seconds": 1.0, "ms": 1000.0, "milliseconds": 1000.0}
# No typical decision takes 100 s or under 30 ms, so a median tells seconds from milliseconds.
_FASTEST_MEDIAN, _SLOWEST_MEDIAN = 0.03, 100.0
_SURELY_SECONDS = 30.0
_FEW_VALUES = 16
_TIMEOUT_CODES = (99.0, 999.0, 9999.0, 99999.0)


def read_numbers(rows: Rows, rt: str, response: str | None) -> None:
    """Set `written_rt`. Of several keys on one trial, the first is the decision."""
    times = to_numbers(rows.cells[rt], rows.decimal)
    unread = rows.cells[rt][np.isnan(times)].dropna()
    if len(unread) and is_text(unread) and unread.str.startswith("[").any():
        if (several := rows.cells[rt].str.match(r"\[.*,.*\]$", na=False).to_numpy()).any():
            if response is None:
                raise InputError(
                    f"{show(rt)} holds several key presses in {rows.locate(several)}, and the "
                    "accuracy need not be the first's. Give response= and stimulus=."
                )
            rows.notes.append(f"Of several keys, the first was taken on {several.sum():,} trials.")
        for name in filter(None, (rt, response)):
            rows.cells[name] = first_of_lists(rows.cells[name].astype("str"))
        times = to_numbers(rows.cells[rt], rows.decimal)
    rows.derived["written_rt"] = times


def read_times(rows: Rows, column: str, signed: bool) -> np.ndarray:
    """The answered trials' RTs in the file's unit, and NaN for omissions."""
    cells = rows.cells[column]
    answered = ~rows.derived["omitted"].to_numpy()
    times = np.where(answered, rows.derived["written_rt"], np.nan)
    bad = answered & ~(np.isfinite(times) & ((np.abs(times) if signed else times) > 0))
    if bad.any():
        found = cells[bad].astype(object).fillna("")
        example = f"{{{show(column)}: [{listing(found.unique(), 3)}]}}"
        if found.astype("str").str.fullmatch(r"-?[0-9]+(,[0-9]{3})+").all():
            fix = 'Say whether 1,234 is about one (decimal=",") or over a thousand (decimal=".").'
        elif (times[bad] < 0).all() and found.nunique() > 3:
            fix = "If the sign gives the response, say so with signed_rt=True."
        else:
            fix = (
                f"If that means no response, say so with missing_values={example}; "
                f"otherwise drop the rows with exclude={example}."
            )
        raise InputError(
            f"The RT in {show(column)} is not a positive number in {rows.locate(bad)}: "
            f"{tally(found)}. {fix}"
        )
    return times


def to_seconds(rows: Rows, column: str, times: np.ndarray, unit: str | None) -> np.ndarray:
    """Convert, refusing a unit that makes the study or any one person implausible."""
    if unit is not None and (not isinstance(unit, str) or unit not in (*_PER_SECOND, "mixed")):
        raise InputError(f'rt_unit= must be "s", "ms" or "mixed", not {show(unit)}.')
    files = rows.source["file"].cat
    sittings = rows.derived["person"].to_numpy() * len(files.categories) + files.codes.to_numpy()
    medians = pd.Series(times).groupby(sittings).transform("median").to_numpy()
    overall = float(np.nanmedian(times))
    if overall >= _SLOWEST_MEDIAN:
        _refuse_thousands_points(rows, column, times, medians)
    if unit == "mixed":
        per_second = np.where(medians >= _SLOWEST_MEDIAN, 1000.0, 1.0)
    elif unit is not None:
        per_second = np.full(len(rows), _PER_SECOND[unit])
    elif overall < _SURELY_SECONDS:
        per_second = np.ones(len(rows))
    elif _SLOWEST_MEDIAN <= overall < 1000 * _SURELY_SECONDS:
        per_second = np.full(len(rows), 1000.0)
        rows.notes.append(f"RTs were read as milliseconds, as their median is {overall:g}.")
    else:
        raise InputError(
            f'The median RT in {show(column)} is {overall:g}. Give rt_unit="s" or rt_unit="ms", '
            "or check that the column holds response times and not clock times."
        )
    odd = (medians / per_second < _FASTEST_MEDIAN) | (medians / per_second >= _SLOWEST_MEDIAN)
    if odd[~np.isnan(medians)].all():
        raise InputError(
            f"The median RT in {show(column)} would be {overall / per_second[0]:g} seconds. "
            'Check rt= and rt_unit= ("s" or "ms").'
        )
    if odd.any():
        raise InputError(
            f"The RTs of subject {listing(rows.derived['subject'][odd].unique())} seem to be in "
            f"another unit: their median is {np.nanmedian(times[odd]):g} against "
            f"{np.nanmedian(times[~odd]):g} for the rest; see {rows.locate(odd)}. "
            'rt_unit="mixed" takes each person in each file as seconds or milliseconds by their '
            "median; exclude= drops them."
        )
    return times / per_second


def _refuse_thousands_points(
    rows: Rows, column: str, times: np.ndarray, medians: np.ndarray
) -> None:
    """Among whole milliseconds, 1.234 is a European 1,234 and not a very fast guess."""
    fractional = (times % 1 > 0) & (medians >= _SLOWEST_MEDIAN)
    if fractional.any() and (times[fractional] < _SLOWEST_MEDIAN).all():
        raise InputError(
            f"{show(column)} holds whole milliseconds, but {listing(times[fractional], 3)} in "
            f'{rows.locate(fractional)}. If the point marks thousands, give decimal=",".'
        )


def are_measured(rows: Rows) -> bool:
    """False for a planned design's stand-in RTs, and for a few rows typed to try the reader. Their
    distribution shows nothing."""
    rt = rows.derived["rt"].to_numpy()
    return len(np.unique(rt[:: 1 + len(rt) // 5000])) > _FEW_VALUES


def refuse_disguised_values(rows: Rows, column: str) -> None:
    """Refuse kept RTs that must be timeout codes or milliseconds."""
    seconds = rows.derived["rt"].to_numpy()
    median = np.nanmedian(seconds)
    written = rows.derived["written_rt"].to_numpy()
    codes = np.isin(written, _TIMEOUT_CODES)
    if codes.any():
        # 999 ms is a real RT too, so there only a pile of them gives the code away.
        commonest = pd.Series(written[~codes]).value_counts().max()
        piles = [code for code in _TIMEOUT_CODES if (written == code).sum() > 3 * commonest + 3]
        codes &= (seconds > 30 * median) | np.isin(written, piles)
    if codes.any():
        values = [int(code) for code in np.unique(written[codes])]
        raise InputError(
            f"The RT {listing(values)} in {rows.locate(codes)} looks like a code for no response. "
            f"Say so with missing_values={{{show(column)}: {values}}}, or drop it with exclude=."
        )
    huge = seconds > 200 * median
    if huge.sum() >= max(3, 0.01 * len(rows)):
        raise InputError(
            f"The median RT in {show(column)} is {median:g} s, but it is about "
            f"{np.median(seconds[huge]):g} in {rows.locate(huge)}. If those are milliseconds, "
            "correct the file; if they are real, trim them with rt_range=."
        )

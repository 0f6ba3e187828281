"""Trials on which time ran out, in the forms that experiment programs give them.

PsychoPy and jsPsych leave the RT empty, E-Prime writes 0, and OpenSesame, Inquisit and Gorilla
write the time that had passed. All of them score the trial as an error.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from hierddm.data.cells import NO_ANSWER, is_one_of
from hierddm.data.edges import resolution
from hierddm.data.messages import show
from hierddm.data.responses import RIGHT
from hierddm.data.rows import Rows
from hierddm.errors import InputError

TOO_LATE = frozenset(
    f"{first}{gap}{second}"
    for first, second in (("time", "out"), ("timed", "out"), ("no", "response"), ("too", "slow"))
    for gap in ("", " ", "_", "-")
)
RESPONSE_NAME = re.compile(
    r"(?!.*(correct|cresp|time|type|rt$))(.*[ _.])?"
    r"(resp|response|keys?|key_press|choice|button|button_pressed)([ _.].*)?",
    re.IGNORECASE,
)
FLAG_NAME = re.compile(r"(is[ _.]?)?timed?[ _.]?out", re.IGNORECASE)
PILE_WIDTH, PILE_CHANCE = 0.015, 1e-7
"""How near to the slowest RT, as a share of it, a pile lies, and how unlikely it must be."""


def _unanswered(
    rows: Rows, column: str, no_rt: np.ndarray, named: list[Any], zero_is_none: bool = False
) -> np.ndarray:
    """Empty responses, and words such as "None" unless they are one of the two choices."""
    codes, levels = pd.factorize(rows.cells[column])
    keys = np.array([rows.key(level) for level in levels.tolist()], object)
    chosen = np.isin(keys, [rows.key(label) for label in named if label is not None])
    wordy = is_one_of(pd.Series(levels), NO_ANSWER | TOO_LATE) & ~chosen
    others = set(keys[~wordy])
    doubtful = wordy & np.isin(keys, ["none", "-", "."]) & (len(others) < 2)
    unanswered = np.append(wordy & ~doubtful, True)[codes]
    if doubtful.any():
        unanswered |= np.append(doubtful, False)[codes] & no_rt
    if len(others) > 2 and (zero := np.append((keys == "0") & ~chosen, False)[codes]).any():
        # Inquisit's response 0, which unlike a key comes at the limits of the screens.
        times = rows.derived["written_rt"]
        at_limits = times[zero].value_counts().head(4).sum() > max(4, 0.8 * zero.sum())
        if (
            zero_is_none
            or at_limits
            or not times[zero].min() < 0.98 * times[~zero & ~unanswered].max()
        ):
            unanswered |= zero
    return unanswered


def _scored_as_errors(rows: Rows, correct: str, rt: str, no_rt: np.ndarray) -> np.ndarray:
    """By the RT, or by a column that was not named: the response, or a flag."""
    wrong, times = ~rows.matches(correct, RIGHT), rows.derived["written_rt"]
    found = wrong & (no_rt | (times == 0).to_numpy())
    for name in rows.cells.columns.drop([correct, rt]):
        if FLAG_NAME.fullmatch(name):
            found |= wrong & rows.matches(name, [True, "yes"])
        elif RESPONSE_NAME.fullmatch(name):
            blank = _unanswered(rows, name, no_rt, [], zero_is_none=True)
            # A column that is blank for every error, even the quick ones, records something else.
            errors_only = blank[wrong].all() and times[wrong].median() < times[~wrong].quantile(0.9)
            if not (errors_only or blank[~wrong].any()):
                found |= blank
    return found


def mark_omissions(
    rows: Rows, rt: str, response: str | None, correct: str | None, named: list[Any], dropped: bool
) -> None:
    """`named` are the two responses, where given. If omissions are `dropped`, so is any row that
    has no RT."""
    no_rt = np.isnan(rows.derived["written_rt"].to_numpy())
    no_rt[no_rt] = is_one_of(rows.cells[rt][no_rt], NO_ANSWER | TOO_LATE)
    omitted = rows.derived["omitted"].to_numpy(copy=True)
    if response is not None:
        omitted |= _unanswered(rows, response, no_rt, named)
    elif correct is not None:
        omitted |= _unanswered(rows, correct, no_rt, [False])
        omitted |= _scored_as_errors(rows, correct, rt, no_rt)
    if dropped or (response is None and correct is None):
        omitted |= no_rt
    if omitted.all():
        raise InputError(f"No row has both an RT and a response: check rt={show(rt)}.")
    rows.derived["omitted"] = omitted


def omit(rows: Rows, mask: np.ndarray) -> None:
    rows.derived.loc[mask, ["rt", "upper", "omitted"]] = [np.nan, False, True]


def piled_up(rows: Rows) -> np.ndarray:
    """The RTs that crowd at the top of the study's, or of a person's, far more than just below."""
    rt, person = np.nan_to_num(rows.derived["rt"].to_numpy()), rows.derived["person"].to_numpy()
    tops, piled = np.zeros(person.max() + 1), np.zeros(len(rt), bool)
    np.maximum.at(tops, person, rt)
    near = np.flatnonzero(rt > 0.5 * tops[person])
    step = resolution(rt[near[:: 1 + len(near) // 5000]])
    for group, top in ((0 * near, tops.max(keepdims=True)), (person[near], tops)):
        depth = (top[group] - rt[near]) / np.maximum(PILE_WIDTH * top, 1.01 * step)[group]
        pile, below = (np.bincount(group, x, len(top)) for x in (depth < 1, abs(depth - 4) <= 3))
        chance = pdtrc(np.maximum(pile - 2, 0), (below + 2) / 4)
        piled[near] |= (depth < 1) & (chance < PILE_CHANCE / len(top) ** 0.5)[group]
    return piled


def omit_piles(rows: Rows, wrong: np.ndarray | None) -> np.ndarray:
    """Count a pile as timeouts if it is of errors or at the deadline. Return the other piles."""
    piled, derived = piled_up(rows), rows.derived
    at_deadline = (derived["rt"] >= (1 - PILE_WIDTH) * derived["deadline"]).to_numpy()
    if wrong is None:
        timed_out = piled & at_deadline
    elif piled.any() and wrong[piled].mean() > 0.7:
        timed_out = piled & wrong
        piled = timed_out
    else:
        timed_out = at_deadline & (piled | (wrong & (derived["rt"] >= derived["deadline"])))
    if timed_out.any():
        omit(rows, np.asarray(timed_out))
        rows.notes.append(
            f"Read as timeouts, since their RTs lie at the limit: {timed_out.sum():,}."
        )
    return piled & ~np.asarray(timed_out)


def refuse_piles(rows: Rows, piled: np.ndarray) -> None:
    if piled.any():
        limit = np.floor(rows.derived["rt"][piled].median() * (1000 - 1)) / 1000
        raise InputError(
            f"The slowest RTs pile up, near {rows.derived['rt'][piled].median():g} s, in "
            f"{rows.locate(piled)}. If time ran out there, or slower RTs were set to that value, "
            f"give deadline={limit:g} (or a column). If they are real RTs, give walls=False."
        )

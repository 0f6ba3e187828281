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
KEY_NAME = re.compile(r"response|resp|keys?|key_press|choice|.*\.(keys|resp)", re.IGNORECASE)
"""The programs' own names for the response, among the many that `RESPONSE_NAME` fits."""
FLAG_NAME = re.compile(r"(is[ _.]?)?timed?[ _.]?out", re.IGNORECASE)
PILE_WIDTH, PILE_CHANCE = 0.015, 1e-7
"""How near to the slowest RT, as a share of it, a pile lies, and how unlikely it must be."""


def _at_limits(rows: Rows, mask: np.ndarray) -> bool:
    """Whether these rows' RTs look like a clock's: none, a few values, or each person's slowest."""
    times, person = (rows.derived[name].to_numpy() for name in ("written_rt", "person"))
    timed = mask & (times > 0)
    slowest = np.zeros(person.max() + 1)
    np.fmax.at(slowest, person[~mask], times[~mask])
    early = times[timed][times[timed] < 0.97 * slowest[person[timed]]]
    alike = pd.Series(np.rint(np.log(early) / PILE_WIDTH)).value_counts().head(6).sum()
    return bool(len(early) - alike <= 0.1 * timed.sum())


def _unanswered(
    rows: Rows, column: str, no_rt: np.ndarray, named: list[Any], fewest_zeros: int = 10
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
        # Inquisit's response 0. A few presses of a third key would pass for a clock's by chance.
        times = rows.derived["written_rt"]
        slowest = not times[zero].min() < 0.97 * times[~zero & ~unanswered].max()
        if slowest or (zero.sum() >= fewest_zeros and _at_limits(rows, zero)):
            unanswered |= zero
    return unanswered


def _may_be_blank(rows: Rows, column: str) -> bool:
    """From the labels' counts alone, which spares most studies a pass over their rows."""
    if column not in rows.labels or rows.cells[column].hasnans:
        return True
    return bool(
        is_one_of(rows.labels[column].index.to_series(), NO_ANSWER | TOO_LATE | {"0"}).any()
    )


def _scored_as_errors(rows: Rows, correct: str, rt: str, no_rt: np.ndarray) -> np.ndarray:
    """By the RT, or by a column that was not named: the response, or a flag."""
    wrong, times = ~rows.matches(correct, RIGHT), rows.derived["written_rt"]
    found = wrong & (no_rt | (times == 0).to_numpy())
    for name in rows.cells.columns.drop([correct, rt]):
        if FLAG_NAME.fullmatch(name):
            marked = rows.matches(name, [True, "yes"])
        elif RESPONSE_NAME.fullmatch(name) and _may_be_blank(rows, name):
            marked = _unanswered(rows, name, no_rt, [], fewest_zeros=1)
        else:
            continue
        if marked.any() and not marked[~wrong].any():
            # A column that is blank for every error may record something else.
            trusted = KEY_NAME.fullmatch(name) and not marked[wrong].all()
            found |= marked & bool(trusted or _at_limits(rows, marked))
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
    rt, person = np.fmax(rows.derived["rt"].to_numpy(), 0), rows.derived["person"].to_numpy()
    tops, piled = np.zeros(person.max() + 1), np.zeros(len(rt), bool)
    np.maximum.at(tops, person, rt)
    near = np.flatnonzero(rt > 0.6 * tops[person])
    step = resolution(rt[:: 1 + len(rt) // 5000])
    for group, top in ((0 * near, tops.max(keepdims=True)), (person[near], tops)):
        depth = (top[group] - rt[near]) / np.maximum(PILE_WIDTH * top, 0.99 * step)[group]
        zones = depth < 1, abs(depth - 2) <= 1, abs(depth - 4) <= 3
        pile, beside, below = (np.bincount(group, zone, len(top)) for zone in zones)
        # Generous, since a cut may fall where RTs are still rising.
        chance = pdtrc(np.maximum(pile - 2, 0), np.maximum(beside, (below + 2) / 4))
        piled[near] |= (depth < 1) & (chance < PILE_CHANCE / len(top) ** 0.5)[group]
    return piled


def _piled_errors(rt: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Errors that crowd at one RT where right answers do not, as at one condition's deadline."""
    errors = np.flatnonzero(wrong & ~np.isnan(rt))
    piled, size = np.zeros(len(rt), bool), np.log(rt[errors]) / PILE_WIDTH
    bins = (size - size.min(initial=np.inf)).astype(int)
    counts = np.convolve(np.bincount(bins, minlength=1), [1, 1])
    beside = np.convolve(counts, [1, 1, 1, 1, 0, 0, 0, 1, 1, 1, 1])[5:-5] / 8
    for k in np.flatnonzero((counts > 3 * beside) & (pdtrc(counts - 1, 2 * beside + 1) < 1e-9)):
        centre = np.median(rt[errors[(bins == k) | (bins == k - 1)]])
        inside = np.abs(rt - centre) < PILE_WIDTH / 2 * centre
        around = (np.abs(rt - centre) < 0.15 * centre) & ~inside
        if around.any() and wrong[inside].mean() > max(0.7, 0.25 + wrong[around].mean()):
            piled |= inside & wrong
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
    if wrong is not None:
        timed_out = timed_out | _piled_errors(derived["rt"].to_numpy(), wrong)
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

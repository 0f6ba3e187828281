"""Rows that are no trials: fixations, instructions, ratings, breaks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierddm.data.cells import NO_ANSWER, NOT_AVAILABLE, is_one_of
from hierddm.data.messages import listing, show
from hierddm.data.rows import Rows
from hierddm.data.timeouts import FLAG_NAME, KEY_NAME, RESPONSE_NAME, TOO_LATE
from hierddm.errors import InputError

REASON = "not a trial"
READ_SCREEN = (
    r"instructions?(_?\d+)?|welcome|debrief(ing)?|consent|preload|fullscreen|continue_button"
    r"|survey-[a-z-]+|(begin|end) task|end of file"
)
"""Labels of screens that are no trial, although people may press a key on them."""
WATCHED_SCREEN = r"fix(ation)?(_?cross)?|iti|isi|blank|feedback|break|pause|rest|mask|content_\w+"
"""Labels of screens that are no trial if nobody ever answers on them."""
SCREEN_COLUMN = re.compile(
    r"(?!cue|stim|word|item).*(task|trial|type|screen|phase|procedure|display|part$|event|routine).*",
    re.IGNORECASE,
)
OUTCOME_NAME = re.compile(
    r"(?!speed)(.*[ _.])?(acc|accuracy|corr|correct|errors?|feedback|reward|points?|score|outcome"
    r"|confidence|miss(ed)?|rt|(response|reaction)[ _.]?time)([ _.]?(text|msg|message))?",
    re.IGNORECASE,
)
MOST_LEVELS, FEWEST_ROWS = 30, 5


def drop_other_routines(rows: Rows, outcomes: Sequence[str]) -> None:
    """Drop the rows that instructions, ratings and practice loops leave among the trials.

    Like a timeout, such a row has no response and no RT. Unlike one, it also lacks what every
    answered trial has, and usually holds something that none has. Doubtful rows stay.
    """
    silent = ~rows.derived["omitted"].to_numpy()
    for name in outcomes:
        silent[silent] = is_one_of(rows.cells[name][silent], NO_ANSWER)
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
    rows.drop(screens, REASON)


def drop_instructions(rows: Rows, spared: Sequence[str]) -> None:
    """By their label, in a column that names screens. A label that is common, for all or for one
    person, names a condition. The columns in `spared` are not searched."""
    for name, counts in rows.labels.items():
        if name in spared or not len(counts) or not SCREEN_COLUMN.fullmatch(name):
            continue
        pattern = READ_SCREEN if len(counts) <= MOST_LEVELS else "(begin|end) task|end of file"
        named = counts.index.str.fullmatch(pattern, case=False)
        rare = counts.index[named & (counts <= 0.5 * counts.max()) & (counts < 0.2 * counts.sum())]
        if len(rare) and (mask := rows.cells[name].isin(rare).to_numpy()).any():
            shares = pd.Series(mask, rows.cells.index).groupby(rows.derived["subject"]).mean()
            if not shares.max() > 0.5:
                _drop_labelled(rows, name, list(rare), mask)


def _drop_labelled(rows: Rows, column: str, labels: list[Any], mask: np.ndarray) -> None:
    rows.notes.append(f"Rows where {show(column)} is {listing(labels)} were taken for no trials.")
    rows.drop(mask, REASON)


class _Apart(NamedTuple):
    """A column's values that only unanswered rows have. None stands for an empty cell."""

    column: str
    values: list[Any]
    mask: np.ndarray


def _set_apart(
    rows: Rows, columns: Sequence[str], suspects: np.ndarray | None = None
) -> Iterator[_Apart]:
    """Of the unanswered rows, or of other `suspects`. Columns of labels come first."""
    omitted = rows.derived["omitted"].to_numpy() if suspects is None else suspects
    unanswered, answered = np.flatnonzero(omitted), np.flatnonzero(~omitted)
    for name in sorted(columns, key=lambda name: name not in rows.labels):
        cells = rows.cells[name]
        counts = cells.iloc[unanswered].value_counts(dropna=False)
        counts = counts[counts > 0]
        for some in (answered[:2000], answered):
            if len(counts):
                counts = counts[~counts.index.isin(cells.iloc[some].unique())]
        if 0 < len(counts) <= MOST_LEVELS:
            blank = is_one_of(counts.index.to_series(), NOT_AVAILABLE)
            values = [None if gap else x for x, gap in zip(counts.index, blank, strict=True)]
            yield _Apart(name, values, cells.isin(counts.index).to_numpy() & omitted)


def _could_be_timeouts(rows: Rows, count: int) -> bool:
    """Many trials can run out of time only if some are answered shortly before."""
    rt, deadline = rows.derived["rt"], rows.derived["deadline"]
    close = (rt > 0.75 * deadline.mask(np.isinf(deadline), rt.max())).sum()
    return bool(count <= 10 + 8 * close + 0.15 * len(rows))


def _other_columns(rows: Rows, outcomes: Sequence[str]) -> list[str]:
    names = rows.cells.columns.drop(list(outcomes))
    return [x for x in names if not (RESPONSE_NAME.fullmatch(x) or FLAG_NAME.fullmatch(x))]


def design_columns(rows: Rows, outcomes: Sequence[str]) -> list[str]:
    """Those whose names do not say that they hold a response or a result."""
    return [x for x in _other_columns(rows, outcomes) if not OUTCOME_NAME.fullmatch(x)]


def _drop_watched_screens(rows: Rows, columns: Sequence[str]) -> None:
    screen = re.compile(rf"({WATCHED_SCREEN})([ _-]?(proc|screen|trial|\d+))?", re.IGNORECASE)
    for name in (x for x in columns if x in rows.labels):
        for _, values, _ in _set_apart(rows, [name]):
            if named := [value for value in values if screen.fullmatch(str(value))]:
                _drop_labelled(rows, name, named, rows.cells[name].isin(named).to_numpy())


def _clearest(found: Iterable[_Apart]) -> _Apart | None:
    solid = (apart for apart in found if apart.mask.sum() >= FEWEST_ROWS * len(apart.values))
    return max(solid, key=lambda x: (None not in x.values, -len(x.values)), default=None)


def _where_and_how(rows: Rows, apart: _Apart) -> str:
    column, labels = apart.column, [value for value in apart.values if value is not None]
    fix = f"exclude={{{show(column)}: [{listing(labels)}]}}" if labels else f"dropna={[column]}"
    return (
        f"where {show(column)} is {listing(labels) or 'empty'}: {rows.locate(apart.mask)}. If "
        f"those are no trials, drop them with {fix}."
    )


def separate_from_timeouts(
    rows: Rows, outcomes: Sequence[str], omissions: str | None, measured: bool
) -> None:
    """Drop unanswered rows whose label says that they are no trials. Others that may be none are
    refused, unless `omissions` was given or the RTs are not `measured`."""
    if not rows.derived["omitted"].any():
        return
    _drop_watched_screens(rows, design_columns(rows, outcomes))
    omitted, person = rows.derived["omitted"].to_numpy(), rows.derived["person"]
    everyone_answered = person[~omitted].nunique() == person.nunique()
    if omissions == "censor" or not (measured and omitted.any() and everyone_answered):
        return
    plausible = _could_be_timeouts(rows, omitted.sum())
    apart = _clearest(
        apart
        for apart in _set_apart(rows, _other_columns(rows, outcomes))
        if not all(str(value).lower() in TOO_LATE for value in apart.values)
        # What is true of every timeout, or of a column of results, may be the timeout's doing.
        and not (plausible and apart.mask.sum() == omitted.sum())
        and not (plausible and OUTCOME_NAME.fullmatch(apart.column))
    )
    settle = 'If time ran out on them, give omissions="censor".'
    if omissions == "drop":
        if apart:
            _drop_labelled(rows, *apart)
    elif apart:
        raise InputError(f"Nobody ever responds {_where_and_how(rows, apart)} {settle}")
    elif not plausible:
        raise InputError(
            f"There is no response in {rows.locate(omitted)}. That is too many for timeouts, since "
            "few responses come near the limit. Drop the rows that are no trials with keep=, "
            f'exclude= or omissions="drop". {settle}'
        )


def refuse_other_keys(rows: Rows, outcomes: Sequence[str], right: np.ndarray) -> None:
    """Under accuracy coding, a space bar pressed to go on would count as an error."""
    answered = ~rows.derived["omitted"].to_numpy()
    for name in filter(KEY_NAME.fullmatch, rows.cells.columns.drop(list(outcomes))):
        keys, strange = rows.cells[name], answered & ~right
        # Nearly always the first few right answers show every key.
        for count in (2000, len(keys)):
            if strange.any():
                strange[strange] = ~keys[strange].isin(keys.iloc[:count][right[:count]].unique())
        if FEWEST_ROWS <= strange.sum() < (answered & ~right).sum():
            design = design_columns(rows, outcomes)
            if apart := _clearest(_set_apart(rows, design, strange)):
                raise InputError(
                    f"The key in {show(name)} is {listing(keys[apart.mask].unique(), 3)}, which is "
                    f"never right, {_where_and_how(rows, apart)} If they are errors, remove that "
                    "column."
                )

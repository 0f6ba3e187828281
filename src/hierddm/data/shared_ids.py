"""Different people under one id, as when each group numbers its members from 1."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hierddm.data.messages import listing, plural, show
from hierddm.data.rows import Rows
from hierddm.data.sources import natural_order
from hierddm.errors import InputError

if TYPE_CHECKING:
    from hierddm.data.trials import Trials

_GROUP = (
    r"((age|subject|participant|patient|diagnostic)[ _.]?)?(group|grp|cohort|site|diagnosis|dx)"
    r"([ _.]?(name|id|code|label|nr|no))?|(subject|participant)[ _.]?type"
)
_GROUP_FILE = (
    r"group|cohort|control|patient|young|(?<![a-z])old|elderly|child|adult|healthy|clinical"
)
_TRAIT = r"sex|gender|population|study|exp|experiment"
"""These may describe a stimulus too, but then change from trial to trial."""
_OCCASION = r".*(sess|block|day|visit|time|wave|run|phase|trial|part(?!icip)|practice|task|test).*"
_MOST_GROUPS, _ORDERS = 8, 20


class SharedIdsError(InputError):
    def __init__(self, message: str, column: str = "") -> None:
        super().__init__(message)
        self.column = column


def may_name_groups(name: str) -> bool:
    return bool(re.fullmatch(f"{_GROUP}|{_TRAIT}", name.lower()))


def _trials_by_level(column: pd.Series, person: np.ndarray) -> np.ndarray | None:
    """A row for each person, if the column has few levels."""
    codes, levels = pd.factorize(column)
    if not 2 <= len(levels) <= _MOST_GROUPS:
        return None
    given = codes >= 0
    cells = person[given] * len(levels) + codes[given]
    return np.bincount(cells, minlength=(person.max() + 1) * len(levels)).reshape(-1, len(levels))


def _counts_from_one(trials: np.ndarray) -> bool:
    """Whether each level has the first so many ids, and about as many trials for each."""
    present = trials[trials.any(axis=1)] > 0
    nested = present[0].all() and (present[1:] <= present[:-1]).all() and not present[-1].all()
    # If people lacked a level by accident, they would seldom be just those with the last ids.
    unlikely = math.comb(len(present), present.sum(axis=0).min()) >= _ORDERS
    filled = trials[trials > 0]
    return bool(nested and unlikely and filled.min() >= 5 and filled.min() > 0.4 * filled.max())


def _message(name: str, column: pd.Series, subject: pd.Series, id_columns: Sequence[str]) -> str:
    levels = column.groupby(subject, observed=True).nunique()
    constant, varying = int((levels == 1).sum()), levels.index[levels > 1]
    others = f"is constant within {plural(constant, 'subject')} but " if constant else ""
    both = [name, *id_columns]
    return (
        f"{show(name)} {others}varies within {len(varying):,} ({listing(varying)}). If different "
        f"people share an id, give subject={both}. If those people really were in more than one "
        f"{show(name)}, give within=[{show(name)}]. Both go in read_trials or [data]."
    )


def _people_in_order(rows: Rows) -> np.ndarray:
    """Codes under which P2 comes before P10."""
    person, ids = rows.derived["person"].to_numpy(), rows.derived["subject"]
    if ids.dtype.kind == "i":
        return person
    first = pd.Series(person).drop_duplicates()
    order = sorted(range(len(first)), key=lambda k: natural_order(ids.iloc[first.index[k]]))
    rank = np.zeros(person.max() + 1, int)
    rank[first.to_numpy()[order]] = np.arange(len(first))
    return rank[person]


def refuse_ids_shared_by_files(rows: Rows) -> None:
    """Groups may also be told apart by their file or folder alone."""
    files = rows.source["file"]
    if len(files.cat.categories) < 2:
        return
    person = _people_in_order(rows)
    for places in (files.map(lambda name: name.rpartition("/")[0]), files):
        trials = _trials_by_level(places, person)
        if (
            trials is None
            or (trials > 0).sum(axis=1).max() < 2
            or (trials > 0).sum(axis=0).min() < 2
        ):
            continue
        names = [str(name).lower() for name in places.unique()]
        named = any(re.search(_GROUP_FILE, name) for name in names)
        occasions = all(re.fullmatch(_OCCASION, name) for name in names)
        if not occasions and (named or _counts_from_one(trials)):
            raise InputError(
                f"The same ids are in {listing(places.unique())}. If those are different people, "
                "add subject_from_file=True to subject=. If they are the same people, give "
                'within=["file"].'
            )


def refuse_shared_ids(rows: Rows, id_columns: Sequence[str], spared: Iterable[str]) -> None:
    """Whether or not a model uses the column that shows it."""
    cells, derived, person = rows.cells, rows.derived, _people_in_order(rows)
    sizes = np.bincount(person)
    sizes = sizes[sizes > 0]
    last_are_fewer = sizes[-1] < 0.8 * sizes[0]
    for name in cells.columns.difference([*id_columns, *spared], sort=False):
        group, trait, occasion = (
            re.fullmatch(x, name.lower()) for x in (_GROUP, _TRAIT, _OCCASION)
        )
        if not (group or trait or (last_are_fewer and not occasion)):
            continue
        if (trials := _trials_by_level(cells[name], person)) is None:
            continue
        levels = (trials > 0).sum(axis=1)
        if levels.max() < 2:
            continue
        in_blocks = False
        if trait:
            codes = pd.factorize(cells[name])[0][np.argsort(person, kind="stable")]
            in_blocks = bool(np.count_nonzero(np.diff(codes)) < levels.sum())
        if group or in_blocks or _counts_from_one(trials):
            message = _message(name, cells[name], derived["subject"], id_columns)
            raise SharedIdsError(message, name)


def repeated_ids(trials: "Trials", name: str) -> str | None:
    """A message if a column that a model uses is constant within some people and not in others."""
    if name in trials.within:
        return None
    frame = trials.frame
    people = frame[name].groupby(frame["subject"], observed=True)
    # With a handful of trials, a factor can be constant by chance.
    levels = people.nunique()[people.count() >= 5]
    if not (levels > 1).any() or (levels == 1).sum() < max(2, len(levels) / 4):
        return None
    return _message(name, frame[name], frame["subject"], trials.subject_columns or ["subject"])

"""Trials that were read twice: a merged file beside its parts, a copy, a table pasted twice."""

import re

import numpy as np
import pandas as pd

from hierddm.data.messages import join_some
from hierddm.data.rows import Rows
from hierddm.errors import InputError

DOUBLINGS, FEWEST_IN_ANY_ORDER = 4, 10
RUN = 2**DOUBLINGS
"""So many RTs in a row do not recur by chance, if they go up and down."""
_ORIGIN = re.compile(r".*(file|path|source).*|index|row|x|column_1|unnamed.*", re.IGNORECASE)
"""Columns that a merge adds, and in which copies therefore differ."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def _repeated_runs(milliseconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts of runs that have occurred before, and where each first did."""
    hashes, factor = milliseconds, _MIXER
    for width in 2 ** np.arange(DOUBLINGS):
        longer = hashes[:-width] * factor
        longer += hashes[width:]
        hashes, factor = longer, np.square([factor])[0]
    # The hashes choose a sample of a large study, and so choose the same runs in a copy.
    starts = np.flatnonzero(hashes <= np.iinfo(np.uint64).max // (8 if len(hashes) > 1e5 else 1))
    number = pd.factorize(hashes[starts])[0]
    is_new = np.diff(np.maximum.accumulate(number), prepend=-1) > 0
    later, first = starts[~is_new], starts[is_new][number[~is_new]]
    if len(later):
        falls = np.cumsum(np.append(0, milliseconds[1:] < milliseconds[:-1]))
        wavy = np.abs(falls[later + RUN - 1] - falls[later] - RUN / 2) <= 3
        later, first = later[wavy], first[wavy]
    return later, first


def _same_in_any_order(
    milliseconds: np.ndarray, file: np.ndarray, person: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A row of each sitting (a person in a file) that has an earlier one's RTs, and of that one."""
    hashes = pd.Series(pd.util.hash_array(milliseconds) >> np.uint64(24), name="hash").reset_index()
    sittings = hashes.groupby(file * (person.max() + 1) + person).agg(
        row=("index", "first"), total=("hash", "sum"), count=("hash", "size")
    )
    sittings = sittings[sittings["count"] >= FEWEST_IN_ANY_ORDER]
    first = sittings.groupby("total")["row"].transform("first")
    return sittings["row"].to_numpy(), first.to_numpy()


def _doubled_rows(milliseconds: np.ndarray, person: np.ndarray) -> np.ndarray:
    """Rows whose RT the next repeats, of people in whom most do: a bad join, or a sorted copy. RTs
    that were themselves sorted tie as well, but never fall."""
    tied, falls = milliseconds[1:] == milliseconds[:-1], milliseconds[1:] < milliseconds[:-1]
    if tied.sum() < RUN:
        return np.zeros(0, int)
    sizes, size = np.bincount(person), person.max() + 1
    ties, fall = (np.bincount(person[1:][mask], minlength=size) for mask in (tied, falls))
    doubled = (ties >= np.maximum(0.45 * sizes, RUN)) & (
        abs(2 * fall / (sizes - ties + 1) - 1) < 0.4
    )
    return np.flatnonzero(tied & doubled[person[1:]])


def refuse_duplicates(rows: Rows) -> None:
    """Between files, RTs alone decide. Within one, whole rows must recur."""
    answered = np.flatnonzero(~rows.derived["omitted"].to_numpy())
    milliseconds = np.rint(1000 * rows.derived["rt"].to_numpy()[answered]).astype(np.uint64)
    files, person = rows.source["file"].cat, rows.derived["person"].to_numpy()[answered]
    file = files.codes.to_numpy()[answered].astype(np.int64)
    later, first = _repeated_runs(milliseconds)
    fix = 'If they really are different trials, give duplicates="keep".'
    if len(files.categories) > 1:
        more = _same_in_any_order(milliseconds, file, person)
        pairs = pd.DataFrame(file[np.hstack([[first, later], more[::-1]])].T).drop_duplicates()
        if named := [f"{a} and {b}" for a, b in files.categories.to_numpy()[pairs] if a != b]:
            raise InputError(
                f"The same trials are in two files: {join_some(named, 4)}. They would count twice. "
                f"Move the copy or the merged file away, or name fewer files. {fix}"
            )
    doubled = _doubled_rows(milliseconds, person)
    later, first = np.append(later, doubled + 1), np.append(first, doubled)
    own = person[later] == person[first]
    later, first = answered[later[own]], answered[first[own]]
    if len(later) > 1:
        cells = rows.cells.drop(columns=[x for x in rows.cells if _ORIGIN.fullmatch(x)])
        copies, originals = (
            pd.util.hash_pandas_object(cells.iloc[x], index=False).to_numpy()
            for x in (later, first)
        )
        if (same := copies == originals).sum() > 1:
            places = (rows.source["row"].iloc[x[same][0]] for x in (later, first))
            where = rows.source["file"].iloc[later[same][0]] or "the table"
            raise InputError(
                "In {}, the trials from row {} on repeat those from row {} on.".format(
                    where, *places
                )
                + f" They would count twice: delete the copy. {fix}"
            )

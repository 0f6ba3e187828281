"""Columns that give a trial's outcome away. A model that reads one predicts what it was told."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from hierddm.data.messages import listing
from hierddm.data.trials import Trials
from hierddm.errors import InputError

FEWEST_OF_EACH, TRIALS_A_CELL, MOST_BINS = 5, 10, 20
"""With less to go by, a column can tell the outcomes apart by chance."""
SAME_ORDER = 0.95
"""A rank correlation with RT above this, within people, marks a copy."""
SLACK = {"the response": 0.0, "the accuracy": 0.1}
"""An easy stimulus may foretell nearly every response, but nothing foretells the errors."""
ACCURACY = re.compile(
    r"acc(?!ept|ent)|corr(?!(ect)?[ ._]?(key|resp|ans|side))|error|wrong|feedback", re.IGNORECASE
)


def _codes(frame: pd.DataFrame, columns: list[str]) -> np.ndarray:
    return frame.groupby(columns, sort=False, observed=True, dropna=False).ngroup().to_numpy()


def _decides(cells: np.ndarray, outcome: np.ndarray, slack: float = 0.0) -> bool:
    """Whether each cell has one outcome, but for `slack` times as many as the rarer one has."""
    counts, ones = np.bincount(cells), np.bincount(cells, outcome)
    wrong, rarer = np.minimum(ones, counts - ones).sum(), min(outcome.sum(), (~outcome).sum())
    return len(cells) >= TRIALS_A_CELL * len(counts) and wrong <= slack * rarer


def _separates(values: pd.Series, outcome: np.ndarray) -> bool:
    first, second = values[outcome], values[~outcome]
    return bool(first.max() < second.min() or second.max() < first.min())


def _follows_rt(frame: pd.DataFrame, name: str, cells: np.ndarray) -> bool:
    """Whether the column rises or falls with RT in every cell, or cuts RTs into bins."""
    bins, levels = _codes(frame, [name]), frame[name].nunique()
    if levels > MOST_BINS:
        if frame[name].dtype.kind not in "iuf" or len(frame) < TRIALS_A_CELL * (cells.max() + 3):
            return False
        ranks = frame[[name, "rt"]].groupby(cells).rank()
        first, second = (ranks - ranks.groupby(cells).transform("mean")).to_numpy().T
        return abs(first @ second) > SAME_ORDER * np.sqrt((first @ first) * (second @ second))
    ranges = frame["rt"].groupby([cells, bins]).agg(["min", "max"]).droplevel(1)
    ranges = ranges.rename_axis("cell").sort_values(["cell", "min", "max"])
    neighbours = ranges.index[1:] == ranges.index[:-1]
    overlap = ranges["min"].to_numpy()[1:] < ranges["max"].to_numpy()[:-1]
    enough = len(frame) >= TRIALS_A_CELL * len(ranges) and neighbours.sum() > cells.max() / 2
    return bool(enough and not (overlap & neighbours).any())


def _named_as_accuracy(column: pd.Series) -> bool:
    words = " ".join(map(str, [column.name, *column.unique()[:MOST_BINS]]))
    return bool(ACCURACY.search(words))


def _is_accuracy(frame: pd.DataFrame, name: str, upper: np.ndarray) -> bool:
    """Whether it says if the response matched another column. That holds for the stimulus too, so
    the accuracy is the one that is named so or, failing that, the one that is not evenly split."""
    own = _codes(frame, [name])
    if own.max() != 1:
        return False
    stimulus, named = (own == 1) ^ upper, _named_as_accuracy(frame[name])
    uneven, other_uneven = abs(own.mean() - 0.5), abs(stimulus.mean() - 0.5)
    if not (uneven > 0.05 if named else other_uneven < 0.1 < uneven):
        return False
    partners = []
    for other in (c for c in frame if c not in (name, "rt", "upper")):
        values = frame[other]
        signed = values.dtype.kind in "if" and values.nunique() > MOST_BINS
        cells = _codes(frame.assign(**{other: np.sign(values)}) if signed else frame, [other])
        counts, ones = np.bincount(cells), np.bincount(cells, stimulus)
        # A stimulus of no strength has no right answer, so a few cells may be mixed.
        pure = (counts >= TRIALS_A_CELL) & (ones % counts == 0)
        both = pure.any() and ones[pure].min() == 0 < ones[pure].max()
        if both and counts[pure].sum() > 0.7 * len(cells):
            partners.append(values)
    rival = any(map(_named_as_accuracy, partners))
    return bool(partners) and (not rival or (named and uneven > other_uneven))


def _copies(trials: Trials, names: list[str]) -> Iterator[tuple[list[str], str]]:
    frame = trials.frame[~trials.omitted]
    upper, outcomes = frame["upper"].to_numpy(bool), dict[str, np.ndarray]()
    outcomes["the accuracy" if trials.coding == "accuracy" else "the response"] = upper
    if trials.coding == "stimulus":
        right = upper == frame["stimulus_upper"].to_numpy()
        outcomes = {} if right.all() else outcomes | {"the accuracy": right}
    outcomes = {k: x for k, x in outcomes.items() if min(x.sum(), (~x).sum()) >= FEWEST_OF_EACH}
    factors = [name for name in names if frame[name].nunique() <= MOST_BINS]
    for name in names:
        for what, outcome in outcomes.items():
            numbers = frame[name].dtype.kind in "iuf" and _separates(frame[name], outcome)
            if numbers or _decides(_codes(frame, [name]), outcome, SLACK[what]):
                yield [name], what
        if trials.coding == "response" and outcomes and _is_accuracy(frame, name, upper):
            yield [name], "the accuracy"
        others = [other for other in factors if other != name]
        for by in (["subject"], ["subject", *others])[: 1 + bool(others)]:
            if frame["rt"].nunique() > MOST_BINS and _follows_rt(frame, name, _codes(frame, by)):
                yield [name], "the RT"
    for what, outcome in outcomes.items() if len(factors) > 1 else ():
        if _decides(_codes(frame, factors), outcome):
            yield factors, what


def refuse_outcomes(trials: Trials, columns: Sequence[str]) -> None:
    """Raise `InputError` if a column is an outcome, or copies one under another name."""
    trials = trials.spelt_as(columns)
    names = [name for name in columns if name not in ("subject", *trials.subject_columns)]
    advice = (
        "A model must predict the response and the RT, so it cannot be told them: it would seem "
        "to fit well, and its estimates would mean nothing. Drop it from the formula; "
        "fit.plot_qpf() compares errors with correct responses."
    )
    for name in names:
        if name in ("rt", "upper", *trials.outcome_columns):
            raise InputError(f"The model uses {name!r}, which is an outcome. {advice}")
    trials.require(names, labels=names)
    for found, what in () if trials.omitted.all() else _copies(trials, names):
        perfect = " If it is the stimulus, and nobody erred, give stimulus= to read_trials."
        raise InputError(
            f"The model uses {listing(found)}, from which {what} can be told. "
            f"{advice}{perfect * (what == 'the response')}"
        )

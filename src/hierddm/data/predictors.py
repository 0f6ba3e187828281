"""Whether a column can be used in a formula. Unused columns are never held to this."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hierddm.data.cells import is_text, to_numbers
from hierddm.data.messages import listing, locate, plural, show, tally, unknown_column
from hierddm.errors import InputError

if TYPE_CHECKING:
    from hierddm.data.trials import Trials


def check_predictor(trials: "Trials", name: str) -> None:
    frame = trials.frame
    if name != "subject" and f"{name}_original" in frame and name in trials.reserved:
        raise InputError(f"Your column {show(name)} is called '{name}_original' in formulas.")
    if name not in frame:
        raise unknown_column(name, frame.columns, "in the data")
    if f"{name} (again)" in frame:
        raise InputError(f"Two columns are called {show(name)}: rename one.")
    column = frame[name]
    missing = column.isna().to_numpy()
    if missing.any():
        raise InputError(
            f"The model uses {show(name)}, which is missing in {locate(trials.source, missing)}; "
            f"by subject: {tally(frame['subject'][missing])}. Fill it in, or drop those trials "
            f"with dropna=[{show(name)}] in read_trials or [data]."
        )
    if column.dtype.kind == "f" and (infinite := np.isinf(column.to_numpy(dtype=float))).any():
        raise InputError(
            f"The model uses {show(name)}, which is infinite in {locate(trials.source, infinite)}. "
            "Drop those trials with exclude=, or give them a value with recode=."
        )
    if name == "subject" or name in trials.subject_columns:
        return
    if is_text(column):
        _refuse_spoiled_numbers(trials, name)
    if problem := repeated_ids(trials, name):
        raise InputError(problem)


def _refuse_spoiled_numbers(trials: "Trials", name: str) -> None:
    """One "unknown" among ages would otherwise turn a slope into a factor with many levels."""
    column = trials.frame[name]
    levels = pd.Series(column.unique())
    numbers = to_numbers(levels)
    words = levels[np.isnan(numbers)]
    if len(words) and words.str.fullmatch(r"-?[0-9]+(,[0-9]{3})+").all():
        raise InputError(
            f"{show(name)} holds numbers such as {show(words.iloc[0])}. Say whether the comma is "
            'a decimal mark (decimal=",") or marks thousands (decimal=".").'
        )
    few_words = len(words) <= 3 and len(levels) - len(words) >= 8
    measurements = (numbers % 1 > 0).sum() >= 3 and words.str.contains("[0-9#]").any()
    if len(words) and (few_words or measurements):
        raise InputError(
            f"{show(name)} holds numbers, but also {listing(words)} in "
            f"{locate(trials.source, column.isin(words).to_numpy())}. Drop those trials with "
            f"exclude={{{show(name)}: [{listing(words)}]}}, or give them a number with recode=."
        )


def repeated_ids(trials: "Trials", name: str) -> str | None:
    """A message if `name` looks like a group whose members were each numbered from 1."""
    if name in trials.within:
        return None
    people = trials.frame[name].groupby(trials.frame["subject"], observed=True)
    # With a handful of trials, a factor can be constant by chance.
    levels = people.nunique()[people.count() >= 5]
    constant, varying = levels.index[levels == 1], levels.index[levels > 1]
    if len(varying) == 0 or len(constant) < max(2, len(levels) / 4):
        return None
    both = [name, *(trials.subject_columns or ["subject"])]
    return (
        f"{show(name)} is constant within {plural(len(constant), 'subject')} but varies within "
        f"{len(varying):,} ({listing(varying)}). If different people share an id, give "
        f"subject={both}. If those people really were in more than one {show(name)}, give "
        f"within=[{show(name)}]. Both go in read_trials or [data]."
    )

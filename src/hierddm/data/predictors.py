"""Whether a column can be used in a formula. Unused columns are never held to this."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hierddm.data.cells import clashing_codes, is_text, to_numbers
from hierddm.data.messages import listing, locate, show, tally
from hierddm.data.shared_ids import repeated_ids
from hierddm.errors import InputError

if TYPE_CHECKING:
    from hierddm.data.trials import Trials


_GAP = r"unknown|missing|not \w+|n\.?[adk]\.?|\?+|-+|[0-9]*[.,]?[0-9]*[<>~?+][0-9]*|prefer not.*"
_SPREADSHEET_ERROR = r"#[A-Z/0]+[!?]|#N/A|#{3,}"
_LEVEL = r"none|no|control|baseline|neutral|placebo|sham|catch|zero"
"""Words that stand beside numbers as a condition of their own."""


def check_predictor(trials: "Trials", name: str, as_labels: bool) -> None:
    """`as_labels` if the formula says that it holds no numbers."""
    frame = trials.frame
    if name != "subject" and f"{name}_original" in frame and name in trials.reserved:
        raise InputError(f"Your column {show(name)} is called '{name}_original' in formulas.")
    if name not in frame:
        raise trials.unknown_column(name, "in the data")
    if f"{name} (again)" in frame:
        raise InputError(f"Two columns are called {show(name)}: rename one.")
    column = frame[name]
    missing = column.isna().to_numpy()
    if missing.all():
        raise InputError(f"The model uses {show(name)}, which is empty in every trial.")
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
        _refuse_spreadsheet_errors(trials, name)
        if not as_labels:
            _refuse_spoiled_numbers(trials, name)
    if problem := repeated_ids(trials, name):
        raise InputError(problem)


def _refuse_spreadsheet_errors(trials: "Trials", name: str) -> None:
    levels = pd.Series(trials.frame[name].unique())
    if len(errors := levels[levels.str.fullmatch(_SPREADSHEET_ERROR)]):
        raise InputError(
            f"{show(name)} holds {listing(errors)} in "
            f"{locate(trials.source, trials.frame[name].isin(errors).to_numpy())}. Correct those "
            f"cells, or drop the trials with exclude={{{show(name)}: [{listing(errors)}]}}."
        )


def _refuse_spoiled_numbers(trials: "Trials", name: str) -> None:
    """One "unknown" among ages would otherwise turn a slope into a factor with many levels."""
    column = trials.frame[name]
    levels = pd.Series(column.unique())
    numbers = to_numbers(levels)
    words, as_factor = levels[np.isnan(numbers)], f"If they are labels, write C({name})."
    if len(words) and words.str.fullmatch(r"-?[0-9]+(,[0-9]{3})+").all():
        raise InputError(
            f"{show(name)} holds numbers such as {show(words.iloc[0])}. Say whether the comma is "
            'a decimal mark (decimal=",") or marks thousands (decimal=".").'
        )
    if not len(words) and (clashing := clashing_codes(levels, numbers)).any():
        raise InputError(
            f"{show(name)} holds {listing(sorted(levels[clashing]), 4)}, equal as numbers. "
            f'{as_factor} If they are numbers, give decimal=".".'
        )
    count = len(levels) - len(words)
    gaps = words.str.fullmatch(_GAP, case=False).any() and count >= 2
    few_words = count >= (8 if words.str.fullmatch(_LEVEL, case=False).all() else 3 * len(words))
    measurements = (numbers % 1 > 0).sum() >= 3 and words.str.contains("[0-9#]").any()
    if len(words) and (gaps or few_words or measurements):
        raise InputError(
            f"{show(name)} holds numbers, but also {listing(words)} in "
            f"{locate(trials.source, column.isin(words).to_numpy())}. Drop those trials with "
            f"exclude={{{show(name)}: [{listing(words)}]}}, or give them a number with recode=. "
            f"{as_factor}"
        )

"""Which of the two responses each trial got, and which was right."""

from typing import Any

import numpy as np

from hierddm.data.cells import label_key, per_level
from hierddm.data.messages import listing, show, tally
from hierddm.data.rows import Rows
from hierddm.data.selection import as_list
from hierddm.errors import InputError

RIGHT = frozenset({"1", "correct", "yes", "y", "t", "hit"})
WRONG = frozenset({"0", "incorrect", "error", "wrong", "no", "n", "f"})
_ORDERED_PAIRS = (("0", "1"), ("-1", "1"), ("lower", "upper"))


def code_responses(rows: Rows, column: str, upper: Any, lower: Any) -> tuple[str, str]:
    """Set `upper`, and return the labels (lower, upper) as the data spell them."""
    answered = ~rows.derived["omitted"].to_numpy()
    labels = _two_labels(rows, column, answered, upper, lower)
    rows.derived["upper"] = rows.matches(column, [labels[1]]) & answered
    return labels


def _two_labels(
    rows: Rows, column: str, used: np.ndarray, upper: Any, lower: Any
) -> tuple[str, str]:
    cells = rows.cells[column][used]
    seen: dict[str, str] = {}
    counts = cells.value_counts()
    for label in counts.index[counts > 0].tolist():
        seen.setdefault(rows.key(label), _label_text(label))
    if upper is None and lower is None:
        lower, upper = next(
            (pair for pair in _ORDERED_PAIRS if set(pair) >= set(seen)), (None, None)
        )
    named = [rows.key(label) for label in (lower, upper) if label is not None]
    if len(set(named)) < len(named):
        raise InputError(f"upper= and lower= are both {show(upper)}.")
    if named and seen.keys().isdisjoint(named):
        keyword, label = ("lower", lower) if upper is None else ("upper", upper)
        raise InputError(
            f"{keyword}={show(label)} is not in the column {show(column)}, which holds "
            f"{tally(cells)}. If nobody gave that response, give both upper= and lower=."
        )
    pair = [*named, *(key for key in seen if key not in named)][:2]
    stray = [seen[key] for key in seen if key not in pair]
    if stray:
        example = f"{{{show(column)}: [{listing(stray, 3)}]}}"
        raise InputError(
            f"The column {show(column)} must hold two responses but has {tally(cells)}: see "
            f"{rows.locate(rows.matches(column, stray) & used)}. Drop those rows with "
            f"exclude={example}, map them with recode=, or, if they mean no response, "
            f"say so with missing_values={example}."
        )
    if not named:
        choices = " or ".join(f"upper={show(label)}" for label in seen.values())
        raise InputError(f"Say which response in {show(column)} is the upper boundary: {choices}.")
    given = [_label_text(label) for label in (lower, upper) if label is not None]
    texts = [seen.get(key, text) for key, text in zip(named, given, strict=True)]
    if len(texts) == 1:
        texts.append(seen[pair[1]] if len(pair) > 1 else f"not {texts[0]}")
    return (texts[1], texts[0]) if lower is None else (texts[0], texts[1])


def _label_text(label: Any) -> str:
    text, key = str(label).strip(), label_key(label)
    if text.lower() in ("true", "false"):
        return text.capitalize()
    return key if key.lstrip("-").isdigit() else text


def code_accuracy(rows: Rows, column: str) -> np.ndarray:
    """Whether each trial was answered correctly."""
    answered = ~rows.derived["omitted"].to_numpy()
    score = dict.fromkeys(RIGHT, 1) | dict.fromkeys(WRONG, 0)
    scores = per_level(rows.cells[column], lambda cell: score.get(label_key(cell), -1), np.int8)
    right, stray = scores == 1, answered & (scores < 0)
    if stray.any():
        raise InputError(
            f"correct={show(column)} must hold 1 and 0, true and false, or correct and error, but "
            f"has {tally(rows.cells[column][stray])} in {rows.locate(stray)}. Map other codes "
            f'with recode={{{show(column)}: {{"old": 0}}}}, or list those that mean no response '
            "in missing_values=."
        )
    return right & answered


def code_stimulus(
    rows: Rows, column: str, labels: tuple[str, str], stimulus_upper: Any
) -> tuple[str, str]:
    """Set `stimulus_upper`. Returns `labels`, completed if one response was never given."""
    cells = rows.cells[column]
    refuse_unknown_stimuli(rows, column)
    levels = as_list(stimulus_upper)
    if levels:
        absent = [level for level in levels if not rows.matches(column, [level]).any()]
        if absent:
            raise InputError(
                f"stimulus_upper= names {listing(absent)}, but {show(column)} holds {tally(cells)}."
            )
    else:
        others = cells[~rows.matches(column, labels)]
        if others.nunique() == 1 and labels[0] == f"not {labels[1]}":
            labels = _label_text(others.iloc[0]), labels[1]
        stray = ~rows.matches(column, labels)
        if stray.any():
            raise InputError(
                f"stimulus={show(column)} must hold the right answer, {show(labels[0])} or "
                f"{show(labels[1])}, but has {tally(cells[stray])} in {rows.locate(stray)}. If the "
                f"stimuli have their own names, list those for which {show(labels[1])} is right in "
                "stimulus_upper=[...]."
            )
    rows.derived["stimulus_upper"] = rows.matches(column, levels or [labels[1]])
    return labels


def refuse_unknown_stimuli(rows: Rows, column: str) -> None:
    empty = rows.cells[column].isna().to_numpy()
    if empty.any():
        raise InputError(
            f"stimulus={show(column)} is empty in {rows.locate(empty)}. Fill it in, or drop those "
            f"rows with dropna=[{show(column)}]."
        )


def infer_responses(
    rows: Rows, stimulus: str, correct: str, upper: Any, lower: Any
) -> tuple[str, str]:
    """Stimulus coding for files that hold the right answer and the accuracy, but no response."""
    refuse_unknown_stimuli(rows, stimulus)
    labels = _two_labels(rows, stimulus, np.ones(len(rows), dtype=bool), upper, lower)
    is_upper = rows.matches(stimulus, [labels[1]])
    rows.derived["stimulus_upper"] = is_upper
    rows.derived["upper"] = (is_upper == code_accuracy(rows, correct)) & ~rows.derived["omitted"]
    return labels

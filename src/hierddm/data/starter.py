"""A first model file for data that have none: guesses to read and correct, not to trust."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import tomli_w

from hierddm.data.audit import guess_factors
from hierddm.data.cells import NO_ANSWER, is_one_of, label_key
from hierddm.data.messages import listing
from hierddm.data.reading import read_trials
from hierddm.data.responses import RIGHT, WRONG
from hierddm.data.rows import Rows
from hierddm.data.screens import REASON
from hierddm.data.shared_ids import SharedIdsError, repeated_ids
from hierddm.data.sources import Source, gather
from hierddm.data.subjects import SUBJECT_PATTERNS
from hierddm.data.tables import FileOptions
from hierddm.data.trials import LIMITS, Trials
from hierddm.data.units import read_numbers
from hierddm.errors import InputError

_FEW_TIMEOUTS = 0.02
"""Dropping more would waste what their number says, even with the likelihood truncated."""
# Patterns for a whole lower-case column name, the surest first.
_RT = (
    "rt",
    r"(response|reaction)[ _.]?time|latency|time",
    r"rt[ _.]?\(?(m?s|sec)\)?",
    r".*[ _.]rt",
)
_RESPONSE = ("response", "resp|choice|key|answer|key_press", r".*[ _.](keys|resp|response)")
_CORRECT = ("correct|accuracy|acc|corr", r".*[ _.](corr|acc|correct)")
_FLAG = r"(is[ _.]?)?(practice|outlier|censor(ed)?|exclude[d]?|warm[ _.]?up)"
_CAUTION = r".*(speed|instruction|emphasis|sat)"


def guess_keywords(source: Source, **given: Any) -> dict[str, Any]:
    """Keywords for `read_trials`, guessed from column names and values; `given` ones are kept."""
    options = FileOptions(**{name: given.get(name) for name in vars(FileOptions())})
    rows = gather(source, [], options)
    guessed: dict[str, Any] = {}
    if not given.keys() & {"subject", "subject_from_file"}:
        if subject := _best_named(rows.cells, SUBJECT_PATTERNS):
            guessed["subject"] = subject
        elif rows.source["file"].nunique() > 1:
            guessed["subject_from_file"] = True
    guessed["rt"] = given.get("rt") or _best_named(rows.cells, _RT)
    if guessed["rt"] is None:
        raise _cannot_guess(rows, "the response times", 'rt = "..."')
    rt = rows.column(guessed["rt"], "rt")
    if "exclude" not in given and (flagged := _flagged_rows(rows)):
        guessed["exclude"] = flagged
    read_numbers(rows, rt, given.get("response") or _best_named(rows.cells, _RESPONSE))
    usable = rows.derived["written_rt"].to_numpy() > 0
    for column, values in (guessed | given).get("exclude", {}).items():
        usable &= ~rows.matches(rows.column(column, "exclude"), values)
    if not given.keys() & {"correct", "signed_rt"}:
        guessed |= _guess_coding(rows, rows.cells[usable], rt, given.get("response"))
    keywords = guessed | given
    if not given.keys() & {"deadline", "omissions"}:
        keywords["omissions"] = "drop"
    try:
        trials = read_trials(source, **keywords)
    except SharedIdsError as error:
        if "subject" not in guessed:
            raise
        keywords["subject"] = [error.column, guessed["subject"]]
        trials = read_trials(source, **keywords)
    if "omissions" in given or _timeouts(trials):
        return keywords
    fewer = {name: value for name, value in keywords.items() if name != "omissions"}
    if REASON in set(trials.dropped["reason"]):
        try:
            read_trials(source, **fewer)
        except InputError:  # Some of those rows go only because omissions do.
            return keywords
    return fewer


def _timeouts(trials: Trials) -> int:
    return int(trials.dropped.query("reason == 'no response'")["count"].sum())


def starter_model(
    source: Source, keywords: Mapping[str, Any] | None = None, trials: Trials | None = None
) -> str:
    """The text of a model file for `source`. Pass `keywords` and `trials` if they are at hand."""
    data = guess_keywords(source) if keywords is None else dict(keywords)
    trials = read_trials(source, **data) if trials is None else trials
    factors = [
        name
        for name in guess_factors(trials)
        if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and not repeated_ids(trials, name)
    ]
    caution = [name for name in factors if _sets_caution(trials.frame[name])]
    drift = [name for name in factors if name not in caution and name != data.get("stimulus")]
    # Instructions and groups usually differ in more than one way, and what is held equal leaks.
    people = trials.frame.groupby("subject")
    caution += [name for name in drift if people[name].nunique().max() == 1]
    model = {"family": "wiener"}
    for parameter, names in (("v", drift), ("a", caution), ("t", caution)):
        terms = [f"C({n})" if trials.frame[n].dtype.kind in "iuf" else n for n in names[:2]]
        if terms:
            model[parameter] = " + ".join(["1", *terms])
    advice = ["A starting point, guessed from the data: check every line."]
    if keywords is None and _timeouts(trials) > _FEW_TIMEOUTS * len(trials):
        del data["omissions"]
        advice.append("Time ran out on many trials. A fit stops until [data] has your time limit:")
        one = trials.rt_range[1] and LIMITS[1] not in trials.frame
        advice.append(f"deadline = {trials.rt_range[1]:g}" if one else 'deadline = "COLUMN"')
    elif data.get("omissions") == "drop":
        advice.append("If time ran out on some trials, replace omissions with deadline = SECONDS.")
    if trials.coding == "response":
        advice.append('If a column holds the right answer, add stimulus = "COLUMN" to [data].')
    data = {name: value for name, value in data.items() if value is not None}
    if "rt_range" in data:
        data["rt_range"] = [data["rt_range"][0] or 0, data["rt_range"][1] or float("inf")]
    comments = "".join(f"# {line}\n" for line in advice)
    return f"{comments}\n{tomli_w.dumps({'data': data, 'model': model})}"


def _best_named(cells: pd.DataFrame, patterns: Sequence[str]) -> str | None:
    """The fullest of the columns that fit the first pattern that any fits."""
    for pattern in patterns:
        if names := [name for name in cells if re.fullmatch(pattern, name.lower())]:
            return max(names, key=lambda name: cells[name].count())
    return None


def _levels(column: pd.Series) -> dict[str, str]:
    return {label_key(x): str(x) for x in column[~is_one_of(column, NO_ANSWER)].unique()}


def _flagged_rows(rows: Rows) -> dict[str, list[Any]]:
    flagged: dict[str, list[Any]] = {}
    for name, column in rows.cells.items():
        if not 2 <= column.nunique() <= 20:
            continue
        levels = _levels(column)
        if re.fullmatch(_FLAG, name.lower()) and levels.keys() in ({"0", "1"}, {"no", "yes"}):
            flagged[name] = [True if "1" in levels else "yes"]
        elif "practice" in levels:
            flagged[name] = [levels["practice"]]
    return flagged


def _guess_coding(rows: Rows, cells: pd.DataFrame, rt: str, response: str | None) -> dict[str, Any]:
    binary = {name: levels for name in cells if len(levels := _levels(cells[name][:5000])) == 2}
    if response is not None:
        response = rows.column(response, "response")
    else:
        # PsychoPy and E-Prime name a response after the same component as its RT.
        sibling = re.escape(rt.lower().removesuffix("rt")) + "(keys|resp)"
        response = _best_named(cells[list(binary)], (sibling, *_RESPONSE))
    scores = [name for name, levels in binary.items() if levels.keys() <= RIGHT | WRONG]
    correct = _best_named(cells[scores], _CORRECT)
    if response is None and correct is None:
        response = _best_named(cells, _RESPONSE)  # read_trials explains what is wrong with it
        if response is None:
            raise _cannot_guess(rows, "the responses", 'response = "..." or correct = "..."')
    if response is None or not (labels := _levels(cells[response])):
        return {"correct": correct}
    answers = [
        name
        for name, levels in binary.items()
        if levels.keys() == labels.keys() != {"0", "1"}
        and name not in (response, correct)
        and 0.55 < (cells[name].astype("str") == cells[response].astype("str")).mean() < 1
    ]
    if correct is not None and not answers and "." not in correct:
        # With responses but no stimulus, drifts toward the two answers would cancel. A dotted
        # name is left alone: PsychoPy writes a .corr column whether or not it was scored.
        return {"correct": correct}
    positive = [key for key in labels if key in RIGHT or f"non-{key}" in labels]
    coding = {"response": response, "upper": labels[max(positive or labels)].removesuffix(".0")}
    return coding | ({"stimulus": answers[0]} if answers else {})


def _sets_caution(column: pd.Series) -> bool:
    return bool(re.fullmatch(_CAUTION, column.name.lower())) or "speed" in _levels(column)


def _cannot_guess(rows: Rows, what: str, line: str) -> InputError:
    return InputError(
        f"Cannot tell which column holds {what}. Write a model file with {line} under [data]. "
        f"The columns are {listing(rows.cells.columns, 30)}."
    )

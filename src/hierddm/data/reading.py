"""`read_trials`: from the files that people have to checked trials."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data import responses, selection, units
from hierddm.data.cells import NOT_AVAILABLE, infer_type, is_one_of, is_text, merge_spellings
from hierddm.data.messages import join_some, show
from hierddm.data.rows import Rows
from hierddm.data.selection import as_list
from hierddm.data.sources import Source, gather
from hierddm.data.subjects import name_subjects, settle_subjects
from hierddm.data.tables import FileOptions
from hierddm.data.trials import OWN_COLUMNS, Trials, dropped_table
from hierddm.data.window import apply_window, parse_range
from hierddm.errors import InputError


def read_trials(
    source: Source,
    *,
    subject: str | Sequence[str] | None = None,
    rt: str = "rt",
    response: str | None = None,
    upper: Any = None,
    lower: Any = None,
    stimulus: str | None = None,
    stimulus_upper: Any = None,
    correct: str | None = None,
    signed_rt: bool = False,
    subject_from_file: bool | str = False,
    within: str | Sequence[str] | None = None,
    keep: Mapping[str, Any] | None = None,
    exclude: Mapping[str, Any] | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
    missing_values: Mapping[str, Any] | None = None,
    dropna: str | Sequence[str] | None = None,
    rt_unit: str | None = None,
    rt_range: Sequence[float | None] | None = None,
    deadline: float | str | None = None,
    omissions: str | None = None,
    match_case: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Trials:
    """Read two-choice trials, and count every row that is left out.

    Args:
        source: A DataFrame, a file (delimited text, xlsx, Parquet), a glob, a folder, or a list.
        subject: The column, or columns, that identify a person. Without it there is one person.
        rt: The column of response times.
        response: The column of responses; "response" unless `correct` or `signed_rt` is given.
        upper: The response at the upper boundary. Optional for 0/1, -1/1 and Booleans.
        lower: The other response. Needed only if `upper` never occurs.
        stimulus: The column with the right answer, for stimulus coding.
        stimulus_upper: The stimuli for which `upper` is right, if they have their own names.
        correct: The column of accuracy, for accuracy coding. With `stimulus`, the two together
            give the response.
        signed_rt: A negative RT means the lower response.
        subject_from_file: True takes the file's name as the id, and a pattern such as
            "sub-{subject}_*.csv" takes a part of it.
        within: Columns that truly vary within some subjects and not within others.
        keep: Column to the values of the rows to keep.
        exclude: Column to the values of the rows to drop.
        recode: Column to a map from old levels to new.
        missing_values: Column to the values that stand for an empty cell, such as -999.
        dropna: Columns in which an empty cell drops the row.
        rt_unit: "s", "ms", or "mixed" for a unit per person and file. By default, whichever of
            seconds and milliseconds is plausible for everyone.
        rt_range: (low, high) in seconds, with None, 0 or inf for an open end. Trials outside it
            are dropped, and the likelihood is truncated to match.
        deadline: Seconds, or a column. Omissions and later responses are censored there.
        omissions: "censor" (the default, given a deadline) or "drop".
        match_case: Keep labels apart that differ only in letter case.
        separator: The character between cells, if it is not found.
        decimal: "." or ",", where a number such as 1,234 leaves it open.
        encoding: The text encoding, if it is not UTF-8.
        sheet: The sheet of a workbook that has several tables.

    Raises:
        InputError: With the cause, the rows and the keyword that settles it.
    """
    _check_coding(response, upper, lower, stimulus, stimulus_upper, correct, signed_rt)
    _check_options(omissions, deadline, signed_rt=signed_rt, match_case=match_case)
    requested_range = parse_range(rt_range)
    if response is None and correct is None and not signed_rt:
        response = "response"
    needed = [str(name) for name in (*as_list(subject), rt, response, correct) if name is not None]
    rows = gather(source, needed, FileOptions(separator, decimal, encoding, sheet))
    if not len(rows):
        raise InputError("The data have a header but no rows.")
    rows.match_case = match_case

    people = [rows.column(name, "subject") for name in as_list(subject)]
    rt = rows.column(rt, "rt")
    response = None if response is None else rows.column(response, "response")
    correct = None if correct is None else rows.column(correct, "correct")
    stimulus = None if stimulus is None else rows.column(stimulus, "stimulus")
    outcomes = [name for name in (rt, response, correct) if name is not None]

    if not match_case:
        _merge_letter_case(rows)
    name_subjects(rows, people, subject_from_file)
    selection.drop_furniture(rows, rt)
    selection.select(rows, keep, exclude, recode)
    selection.blank_missing_values(rows, missing_values, outcomes)
    if recode or missing_values:
        name_subjects(rows, people, subject_from_file)
    for name in as_list(dropna):
        _drop_empty(rows, rows.column(name, "dropna"))
    selection.drop_other_screens(rows, outcomes)
    settle_subjects(rows, people, subject_from_file)

    _mark_omissions(rows, rt, response, correct, [upper, lower], omissions)
    times = units.read_times(rows, rt, signed_rt)
    if response is not None:
        labels = responses.code_responses(rows, response, upper, lower)
        if signed_rt:
            _check_signs(rows, times, response)
    elif correct is None:
        rows.derived["upper"] = times > 0
        labels = str("lower" if lower is None else lower), str("upper" if upper is None else upper)
    elif stimulus is None:
        rows.derived["upper"] = responses.code_accuracy(rows, correct)
        labels = "error", "correct"
    else:
        labels = responses.infer_responses(rows, stimulus, correct, upper, lower)
    if stimulus is not None and correct is None:
        labels = responses.code_stimulus(rows, stimulus, labels, stimulus_upper)

    rows.derived["written_rt"] = np.abs(times)
    rows.derived["rt"] = units.to_seconds(rows, rt, np.abs(times), rt_unit)
    applied_range = apply_window(rows, deadline, requested_range, omissions)
    units.refuse_disguised_values(rows, rt)

    within_columns = tuple(rows.column(name, "within") for name in as_list(within))
    replaced = {"rt": rt, "subject": people[0] if len(people) == 1 else None}
    replaced["deadline"] = rows.column(deadline, "deadline") if isinstance(deadline, str) else None
    frame, renamed = _assemble(rows, people, replaced)
    return Trials(
        frame,
        coding="stimulus" if stimulus else "accuracy" if correct else "response",
        labels=labels,
        rt_range=applied_range,
        dropped=dropped_table(rows.dropped),
        source=rows.source.reset_index(drop=True),
        subject_columns=tuple(renamed.get(name, name) for name in people),
        outcome_columns=tuple(renamed.get(name, name) for name in outcomes if name != "rt"),
        within=within_columns,
        notes=tuple(rows.notes),
        rules={"stimulus": stimulus, "deadline": replaced["deadline"], "match_case": match_case}
        | selection.relabelling(rows, recode, missing_values),
    )


def _check_coding(
    response: Any,
    upper: Any,
    lower: Any,
    stimulus: Any,
    stimulus_upper: Any,
    correct: Any,
    signed_rt: bool,
) -> None:
    if not (pd.api.types.is_scalar(upper) and pd.api.types.is_scalar(lower)):
        raise InputError("upper= and lower= take one response each. Merge several with recode=.")
    if stimulus_upper is not None and (stimulus is None or correct is not None):
        raise InputError("stimulus_upper= goes with stimulus= and response=.")
    if correct is None:
        return
    if response is not None or signed_rt or (stimulus is None and (upper, lower) != (None, None)):
        raise InputError(
            "correct= (accuracy coding) takes the place of response=, upper= and signed_rt=. "
            "To model both the response and the right answer, give response= and stimulus=."
        )


def _check_options(omissions: Any, deadline: Any, **switches: Any) -> None:
    if omissions not in (None, "censor", "drop"):
        raise InputError(f'omissions= must be "censor" or "drop", not {show(omissions)}.')
    if omissions == "censor" and deadline is None:
        raise InputError('omissions="censor" needs deadline=: seconds, or a column.')
    for name, value in switches.items():
        if not isinstance(value, bool):
            raise InputError(f"{name}= must be true or false, not {show(value)}.")


def _merge_letter_case(rows: Rows) -> None:
    for name, column in list(rows.cells.items()):
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if not is_text(column.cat.categories.to_series() if categorical else column):
            continue
        merged, changes = merge_spellings(column.astype("str"))
        if changes:
            rows.cells[name] = merged.astype(column.dtype)
            pairs = join_some((f"{show(old)} as {show(new)}" for old, new in changes.items()), 3)
            rows.notes.append(f"In {show(name)}, read {pairs}; match_case=True keeps them apart.")


def _drop_empty(rows: Rows, name: str) -> None:
    column = rows.cells[name]
    if not rows.typed and not is_text(infer_type(column, rows.decimal)):
        rows.drop(is_one_of(column, NOT_AVAILABLE), f"dropna: {name}")
    else:
        rows.drop(column.isna().to_numpy(), f"dropna: {name}")


def _mark_omissions(
    rows: Rows,
    rt: str,
    response: str | None,
    correct: str | None,
    named: list[Any],
    omissions: str | None,
) -> None:
    no_rt = units.lacks_time(rows, rt)
    omitted = rows.derived["omitted"].to_numpy(copy=True)
    if response is not None:
        labels = [label for label in named if label is not None]
        omitted |= responses.unanswered(rows, response, no_rt, labels)
    elif correct is not None:
        # Experiment software scores a timeout as an error, and leaves its RT empty.
        omitted |= responses.unanswered(rows, correct, no_rt, [])
        omitted |= no_rt & ~rows.matches(correct, responses.RIGHT)
    if omissions == "drop" or (response is None and correct is None):
        omitted |= no_rt
    if omitted.all():
        raise InputError(f"No row has both an RT and a response: check rt={show(rt)}.")
    rows.derived["omitted"] = omitted


def _check_signs(rows: Rows, times: np.ndarray, response: str) -> None:
    contrary = (times < 0) & rows.derived["upper"].to_numpy()
    if (times < 0).any():
        contrary |= (times > 0) & ~rows.derived["upper"].to_numpy()
    if contrary.any():
        raise InputError(
            f"With signed_rt=True a negative RT is the lower response, but {show(response)} says "
            f"otherwise in {rows.locate(contrary)}. Check upper=."
        )


def _assemble(
    rows: Rows, people: Sequence[str], replaced: Mapping[str, str | None]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Our columns, then the user's. Returns the frame, and new names for those that clashed."""
    columns = {name: rows.derived[name] for name in OWN_COLUMNS if name in rows.derived}
    if np.isinf(columns["deadline"]).all():
        del columns["deadline"]
    renamed = {}
    for name, column in rows.cells.items():
        if replaced.get(name) == name and name in columns:
            continue
        if name in OWN_COLUMNS:
            renamed[name] = f"{name}_original"
            while renamed[name] in rows.cells:
                renamed[name] += "_"
            rows.notes.append(f"Your column {show(name)} is now called {show(renamed[name])}.")
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.remove_unused_categories()
        elif not rows.typed and is_text(column) and list(people) != [name]:
            # Typed last, so that a dropped "practice" does not make a column of numbers text.
            column = infer_type(column, rows.decimal)
        columns[renamed.get(name, name)] = column
    return pd.DataFrame(columns).reset_index(drop=True), renamed

"""`read_trials`: from the files that people have to checked trials."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data import responses, screens, selection, timeouts, truncation, units, window
from hierddm.data.duplicates import refuse_duplicates
from hierddm.data.messages import show
from hierddm.data.opening import open_rows, typed_column
from hierddm.data.rows import Rows
from hierddm.data.selection import as_list
from hierddm.data.shared_ids import refuse_ids_shared_by_files, refuse_shared_ids
from hierddm.data.sources import Source
from hierddm.data.subjects import name_subjects, refuse_pooling, settle_subjects
from hierddm.data.tables import FileOptions
from hierddm.data.trials import LIMITS, OWN_COLUMNS, Trials, dropped_table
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
    rt_range: Sequence[float | str | None] | None = None,
    deadline: float | str | None = None,
    omissions: str | None = None,
    walls: bool = True,
    duplicates: str = "refuse",
    match_case: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    columns: Sequence[str] | None = None,
) -> Trials:
    """Read two-choice trials, and count every row that is left out.

    Args:
        source: A DataFrame, a file (delimited text, xlsx, Parquet, JSON), a glob, a folder, or
            a list.
        subject: The column, or columns, that identify a person. An empty list pools everyone.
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
        within: Columns that truly vary within subjects, although they look like groups. "file"
            says that an id is the same person in every file and folder.
        keep: Column to the values of the rows to keep.
        exclude: Column to the values of the rows to drop.
        recode: Column to a map from old levels to new.
        missing_values: Column to the values that stand for an empty cell, such as -999.
        dropna: Columns in which an empty cell drops the row.
        rt_unit: "s", "ms", or "mixed" for a unit per person and file. By default, whichever of
            seconds and milliseconds is plausible for everyone.
        rt_range: (low, high), each in seconds, a column, or None, 0 or inf for an open end. Trials
            outside it are dropped, and the likelihood is truncated to match. With both ends open,
            nothing is truncated, not even at a wall.
        deadline: Seconds, or a column. Omissions and later responses are censored there.
        omissions: "censor" (the default, given a deadline) or "drop".
        walls: Look for limits at which RTs were cut off, and truncate the likelihood there.
        duplicates: "keep" accepts trials that seem to have been read twice.
        match_case: Keep labels apart that differ only in letter case.
        separator: The character between cells, if it is not found.
        decimal: "." or ",", where a number such as 1,234 leaves it open.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Western European.
        sheet: The sheet of a workbook that has several tables.
        columns: The names of the columns, for files that have no header.

    Returns:
        The trials. Printing them shows what was dropped, assumed and truncated.

    Example:
        >>> read_trials("raw/*.csv", subject="id", response="key", upper="m", deadline=2)

    Raises:
        InputError: With the cause, the rows and the keyword that settles it.
    """
    _check_coding(response, upper, lower, stimulus, stimulus_upper, correct, signed_rt)
    _check_options(omissions, deadline, duplicates)
    _check_switches(signed_rt=signed_rt, match_case=match_case, walls=walls)
    walls = not window.turns_walls_off(rt_range) and walls
    if response is None and correct is None and not signed_rt:
        response = "response"
    needed = [str(name) for name in (*as_list(subject), rt, response, correct) if name is not None]
    options = FileOptions(separator, decimal, encoding, sheet, columns)
    rows = open_rows(source, needed, options, match_case)

    people = [rows.column(name, "subject") for name in as_list(subject)]
    same_across_files = "file" in as_list(within)
    varying = [name for name in as_list(within) if name != "file" or name in rows.cells]
    within_columns = tuple(rows.column(name, "within") for name in varying)
    rt = rows.column(rt, "rt")
    response = None if response is None else rows.column(response, "response")
    correct = None if correct is None else rows.column(correct, "correct")
    stimulus = None if stimulus is None else rows.column(stimulus, "stimulus")
    outcomes = [name for name in (rt, response, correct) if name is not None]

    name_subjects(rows, people, subject_from_file)
    selection.drop_furniture(rows, rt)
    selection.choose(
        rows, outcomes, keep=keep, exclude=exclude, recode=recode, missing_values=missing_values,
        dropna=dropna,
    )  # fmt: skip
    if recode or missing_values:
        name_subjects(rows, people, subject_from_file)
    asked_for = [*selection.by_column(rows, keep, "keep"), *within_columns]
    screens.drop_instructions(rows, [*outcomes, *asked_for])
    screens.drop_other_routines(rows, outcomes)
    settle_subjects(rows, people, subject_from_file)
    if subject is None and not subject_from_file:
        refuse_pooling(rows)

    units.read_numbers(rows, rt, response)
    timeouts.mark_omissions(rows, rt, response, correct, [upper, lower], omissions == "drop")
    times = units.read_times(rows, rt, signed_rt)
    rows.derived["written_rt"], rows.derived["negative"] = np.abs(times), times < 0
    rows.derived["rt"] = units.to_seconds(rows, rt, np.abs(times), rt_unit)
    rows.derived["deadline"] = window.read_deadlines(rows, deadline)
    measured = units.are_measured(rows)
    screens.separate_from_timeouts(rows, outcomes, omissions, measured)
    if measured and duplicates != "keep":
        refuse_duplicates(rows)
    if measured and (people or subject_from_file):
        spared = [*outcomes, *within_columns, *filter(None, [stimulus])]
        refuse_shared_ids(rows, people, spared)
    if measured and subject_from_file is not True and not same_across_files:
        refuse_ids_shared_by_files(rows)

    labels = _code(rows, response, upper, lower, stimulus, stimulus_upper, correct, signed_rt)
    derived, wrong = rows.derived, None
    if stimulus or correct:
        wrong = np.asarray(derived["upper"] != derived.get("stimulus_upper", True))
    if measured and correct and wrong is not None:
        screens.refuse_other_keys(rows, outcomes, ~wrong & ~derived["omitted"].to_numpy())
    derived["responded"] = ~derived["omitted"]
    derived["piled"] = measured and timeouts.omit_piles(rows, wrong)
    timeouts_dropped = window.apply_window(rows, deadline, rt_range, omissions, walls and measured)
    units.refuse_disguised_values(rows, rt)
    if walls and measured:
        timeouts.refuse_piles(rows, (rows.derived["piled"] & ~rows.derived["omitted"]).to_numpy())
        truncation.truncate_at_walls(rows, [*outcomes, *people], omissions, timeouts_dropped)
    applied_range = truncation.settle_range(rows)

    replaced = {"rt": rt, "subject": people[0] if len(people) == 1 else None}
    replaced["deadline"] = rows.column(deadline, "deadline") if isinstance(deadline, str) else None
    ends = zip(LIMITS, as_list(rt_range), strict=False)
    replaced |= {name: end for name, end in ends if isinstance(end, str)}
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
        | {"index": rows.index_columns, "ids_from_files": subject_from_file is True}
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


def _check_options(omissions: Any, deadline: Any, duplicates: Any) -> None:
    if omissions not in (None, "censor", "drop"):
        raise InputError(f'omissions= must be "censor" or "drop", not {show(omissions)}.')
    if omissions == "censor" and deadline is None:
        raise InputError('omissions="censor" needs deadline=: seconds, or a column.')
    if duplicates not in ("refuse", "keep"):
        raise InputError(f'duplicates= must be "refuse" or "keep", not {show(duplicates)}.')


def _check_switches(**switches: Any) -> None:
    for name, value in switches.items():
        if not isinstance(value, bool):
            raise InputError(f"{name}= must be true or false, not {show(value)}.")


def _code(
    rows: Rows, response: str | None, upper: Any, lower: Any, stimulus: str | None,
    stimulus_upper: Any, correct: str | None, signed_rt: bool,
) -> tuple[str, str]:  # fmt: skip
    """Set `upper` and any `stimulus_upper`, and return the labels."""
    if response is not None:
        labels = responses.code_responses(rows, response, upper, lower)
        if signed_rt:
            _check_signs(rows, response)
    elif correct is None:
        rows.derived["upper"] = ~(rows.derived["negative"] | rows.derived["omitted"])
        labels = str("lower" if lower is None else lower), str("upper" if upper is None else upper)
    elif stimulus is None:
        rows.derived["upper"] = responses.code_accuracy(rows, correct)
        labels = "error", "correct"
    else:
        labels = responses.infer_responses(rows, stimulus, correct, upper, lower)
    if stimulus is not None and correct is None:
        labels = responses.code_stimulus(rows, stimulus, labels, stimulus_upper)
    return labels


def _check_signs(rows: Rows, response: str) -> None:
    negative, upper, omitted = (
        rows.derived[x].to_numpy() for x in ("negative", "upper", "omitted")
    )
    if negative.any() and (contrary := (negative == upper) & ~omitted).any():
        raise InputError(
            f"With signed_rt=True a negative RT is the lower response, but {show(response)} says "
            f"otherwise in {rows.locate(contrary)}. Check upper=."
        )


def _assemble(
    rows: Rows, people: list[str], replaced: Mapping[str, str | None]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Our columns, then the user's. Returns the frame, and new names for those that clashed."""
    columns = {name: rows.derived[name] for name in OWN_COLUMNS if name in rows.derived}
    renamed = {}
    for name, column in rows.cells.items():
        if replaced.get(name) == name and name in columns:
            continue
        if name in OWN_COLUMNS:
            renamed[name] = f"{name}_original"
            while renamed[name] in rows.cells:
                renamed[name] += "_"
            rows.notes.append(f"Your column {show(name)} is now called {show(renamed[name])}.")
        columns[renamed.get(name, name)] = (
            column if [name] == people else typed_column(rows, name, people)
        )
    return pd.DataFrame(columns).reset_index(drop=True), renamed

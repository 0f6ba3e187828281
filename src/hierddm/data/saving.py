"""What may be passed on with a saved fit or a simulated study: only what was used."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hierddm.data.messages import show
from hierddm.data.rows import find_column

if TYPE_CHECKING:
    from hierddm.data.trials import Trials

ROLES, BY_COLUMN = ("stimulus", "deadline"), {"recode", "missing_values"}
"""The rules that name a column, and those that have an entry for some."""


def _without_file_names(source: pd.DataFrame, rules: Mapping[str, Any]) -> pd.DataFrame:
    """People's files are often called after them. Numbers stand in, unless they are the ids."""
    files = source["file"].astype("category")
    if len(files.cat.categories) < 2:
        return source
    files = files.cat.remove_unused_categories()
    if not (rules.get("ids_from_files") or "file" in rules.get("kept", ())):
        files = files.cat.rename_categories([f"file {k + 1}" for k in range(files.nunique())])
    return source.assign(file=files)


def only_in_use[T: "Trials"](trials: T, used: list[str], keep_columns: list[str]) -> T:
    trials = trials.spelt_as(used)
    frame, rules = trials.frame, dict(trials.rules)
    for name in keep_columns:
        if name in rules.get("left_out", ()):
            raise trials.unknown_column(name, "")
        found = name if name == "file" else find_column(name, frame, "for keep_columns=")
        rules["kept"] = [*rules.get("kept", []), found]
    trials = replace(trials, source=_without_file_names(trials.source, rules))
    read = (*trials.subject_columns, *trials.outcome_columns, *map(rules.get, ROLES))
    kept = {*trials.reserved, *used, *read, *rules.get("kept", [])}
    if not (gone := [name for name in frame if name not in kept]):
        return replace(trials, rules=rules)
    rules["left_out"] = [*rules.get("left_out", []), *map(str, gone)]
    for rule in BY_COLUMN & rules.keys():
        rules[rule] = {name: value for name, value in rules[rule].items() if name in kept}
    quoting = (f"{phrase} {show(x)}" for x in gone for phrase in ("In", "in the column"))
    phrases, source = tuple(quoting), trials.source
    if {*rules.get("index", ())} & {*gone}:
        source = source.assign(row=np.arange(len(source)))
    return replace(
        trials, frame=frame.drop(columns=gone), rules=rules, source=source,
        within=tuple(name for name in trials.within if name in kept),
        notes=tuple(note for note in trials.notes if not any(x in note for x in phrases)),
    )  # fmt: skip

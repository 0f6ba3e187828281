"""Who is tested in which cells: trials that have no responses yet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, product
from math import prod
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.limits import MAX_ROWS, MAX_SUBJECTS, check_limit
from hierddm.data.trials import OWN_COLUMNS, Trials, dropped_table
from hierddm.data.window import parse_range
from hierddm.errors import InputError
from hierddm.model.coding import sorted_levels
from hierddm.model.file import check_keys, keywords_of
from hierddm.model.predictor import is_between, names_people

type Layout = Trials | pd.DataFrame | Mapping[str, Any]
type Factors = Mapping[str, Sequence[Any]]


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def _check_size(subjects: int, trials: int, cells: int) -> None:
    check_count("subjects", subjects)
    check_count("trials", trials)
    check_limit(subjects, MAX_SUBJECTS, "subjects")
    check_limit(subjects * trials * cells, MAX_ROWS, "trials")


def _crossed(name: str, factors: Factors | None) -> pd.DataFrame:
    factors = {} if factors is None else factors
    if not isinstance(factors, Mapping) or not all(
        isinstance(levels, list | tuple) and levels for levels in factors.values()
    ):
        raise InputError(f'{name} must list levels, as in {{"condition": ["speed", "accuracy"]}}.')
    check_limit(prod(map(len, factors.values())), MAX_ROWS, "cells")
    return pd.DataFrame(list(product(*factors.values())), columns=list(factors))


def _listed(name: str, columns: Any) -> list[str]:
    names = [columns] if isinstance(columns, str) else columns
    if not isinstance(names, list | tuple) or not all(isinstance(x, str) for x in names):
        raise InputError(f'{name} must be a list of names, such as ["theta"].')
    return list(names)


def _ids(prefix: str, count: int) -> np.ndarray:
    return np.array([f"{prefix}{k + 1:0{len(str(count))}d}" for k in range(count)])


def _standard(rng: np.random.Generator, count: int) -> np.ndarray:
    values = rng.standard_normal(count)
    return ((values - values.mean()) / (values.std() or 1.0)).round(4)


def lay_out(
    *,
    subjects: int = 12,
    trials: int = 100,
    within: Factors | None = None,
    between: Factors | None = None,
    covariates: Sequence[str] = (),
    subject_covariates: Sequence[str] = (),
    items: Mapping[str, int] | None = None,
    coding: str = "response",
    deadline: float | None = None,
    rt_range: Sequence[float | None] | None = None,
) -> Trials:
    """A balanced design with `trials` for each subject in each cell of the `within` factors.

    Subjects are dealt in turn to the cells of `between`. Covariates are normal with mean 0 and
    SD 1, and the same on every call. `items` maps a column to a number of items, which rotate
    through the cells from one subject to the next.
    """
    cells, groups = _crossed("within", within), _crossed("between", between)
    _check_size(subjects, trials, len(cells))
    if subjects < len(groups):
        raise InputError(f"{len(groups)} groups need at least as many subjects, not {subjects}.")
    if not isinstance(items, Mapping | None):
        raise InputError('items must give a number of items, as in {"word": 40}.')
    by_trial = _listed("covariates", covariates)
    by_subject = _listed("subject_covariates", subject_covariates)
    names = [*OWN_COLUMNS, *groups, *cells, *by_trial, *by_subject, *(items or {})]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The design has two columns called {repeated[0]!r}. Rename one.")

    rng = np.random.default_rng(0)
    person, position = np.divmod(np.arange(subjects * len(cells) * trials), len(cells) * trials)
    columns: dict[str, Any] = {"subject": _ids("s", subjects)[person]}
    columns |= {name: groups[name].to_numpy()[person % len(groups)] for name in groups}
    columns |= {name: cells[name].to_numpy()[position // trials] for name in cells}
    columns |= {name: _standard(rng, subjects)[person] for name in by_subject}
    columns |= {name: _standard(rng, len(person)) for name in by_trial}
    for name, count in (items or {}).items():
        check_count(f"The number of items in {name}", count, 2)
        check_limit(count, len(person), "items")
        columns[name] = _ids("i", count)[(position + person * trials) % count]
    if coding == "stimulus":
        columns["stimulus_upper"] = position % 2 == 0
    if deadline is not None:
        if not (isinstance(deadline, Real) and deadline > 0):
            raise InputError(f"deadline must be a number of seconds, not {deadline!r}.")
        columns["deadline"] = float(deadline)
    labels = ("error", "correct") if coding == "accuracy" else ("lower", "upper")
    frame = pd.DataFrame(columns).assign(rt=np.nan, upper=False)
    return Trials(frame, coding, labels, parse_range(rt_range))


def anonymous(layout: Trials) -> Trials:
    """Real trials as a design, with new ids in the old ones' order and no trace of their files."""
    frame = layout.frame
    ids = pd.Series(_ids("s", len(layout.subjects)), sorted_levels(frame["subject"]), "str")
    naming = [x for x in ("subject", *layout.subject_columns) if names_people(frame, x)]
    frame = frame.assign(**dict.fromkeys(naming, frame["subject"].map(ids)))
    return replace(
        layout, frame=frame, source=pd.DataFrame(), dropped=dropped_table(), notes=(),
        subject_columns=(), rules={"stimulus": layout.rules.get("stimulus")},
    )  # fmt: skip


def as_trials(layout: Layout) -> Trials:
    if isinstance(layout, Trials):
        return layout
    if isinstance(layout, pd.DataFrame):
        if layout.empty or "subject" not in layout:
            raise InputError("A design's DataFrame needs a row a trial, and a `subject` column.")
        coding = "stimulus" if "stimulus_upper" in layout else "response"
        return Trials(layout.assign(rt=np.nan, upper=False), coding)
    if not isinstance(layout, Mapping):
        raise InputError(
            "design must be Trials, a DataFrame of rows, or numbers and levels such as "
            '{"subjects": 12, "trials": 100, "within": {"condition": ["speed", "accuracy"]}}.'
        )
    check_keys(layout, keywords_of(lay_out), "The design")
    return lay_out(**layout)


def resized(
    layout: Layout, factors: Sequence[str], subjects: int | None, trials: int | None
) -> Trials:
    """With other numbers of subjects, and of trials in each cell of `factors`.

    Real people's rows are reused in turn, with equal numbers in each group.
    """
    if isinstance(layout, Mapping):
        sizes = {"subjects": subjects, "trials": trials}
        return as_trials({**layout, **{k: v for k, v in sizes.items() if v is not None}})
    whole = as_trials(layout)
    frame, factors = whole.frame, [name for name in factors if name != "subject"]
    cells = frame.groupby(["subject", *factors], observed=True, sort=False).indices.values()
    people = frame["subject"].nunique()
    each = int(len(frame) / len(cells)) if trials is None else trials
    _check_size(people if subjects is None else subjects, each, len(cells) // people)
    if trials is not None:
        frame = frame.iloc[np.concatenate([np.resize(rows, trials) for rows in cells])]
    if subjects is not None:
        between = [name for name in factors if is_between(frame, name)]
        first = frame.drop_duplicates("subject")
        groups = [g for _, g in first.groupby(between, observed=True)] if between else [first]
        own = frame.groupby("subject", observed=True).indices
        turns = zip(
            *(np.resize(group["subject"].to_numpy(), subjects) for group in groups), strict=True
        )
        rows = [own[person] for person in islice(chain.from_iterable(turns), subjects)]
        ids = np.repeat(_ids("s", subjects), [len(r) for r in rows])
        frame = frame.iloc[np.concatenate(rows)].assign(subject=ids)
        frame = frame.drop(columns=list({*whole.subject_columns} - {"subject", *factors}))
        whole = replace(whole, subject_columns=())
    return replace(whole, frame=frame.reset_index(drop=True), source=pd.DataFrame())

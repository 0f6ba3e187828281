"""What to look at before fitting: counts, accuracy, fast guesses, units and RT histograms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from hierddm.data.messages import listing, plural, show
from hierddm.data.shared_ids import repeated_ids
from hierddm.data.trials import OWN_COLUMNS, Trials
from hierddm.errors import InputError

FAST_GUESS = 0.2  # seconds
_FEW_TRIALS = 10
_MOST_LEVELS = 8
_MOST_CELLS = 1_000_000
_HISTOGRAM_BINS = 40
# Columns with few levels that experiment software adds, and that are not conditions.
_BOOKKEEPING = frozenset(
    {"block", "session", "trial", "run", "date", "framerate"}
    | {"correct", "corr", "acc", "accuracy", "error", "response", "resp", "choice", "key", "keys"}
)


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The tables and findings of `audit`.

    Attributes:
        description: The lines that describe the trials.
        factors: The columns that define a cell.
        cells: By cell, `subjects`, `trials`, the `fewest` of any subject in it, `omissions`,
            `p_upper`, `accuracy` (where known) and `median_rt`.
        counts: `trials` by `subject` and cell.
        subjects: By `subject`, `trials`, `omissions`, `p_upper`, `accuracy` (where known),
            `median_rt`, `min_rt`, `max_rt` and the count of `fast_guesses`.
        fast_guesses: `subject`, `rt`, `file` and `row` of each response under 0.2 s.
        at_chance: The rows of `subjects` that are not above chance (one-sided binomial, 5%).
        unit_suspects: The rows of `subjects` whose median RT is five times off the others'.
        dropped: As `Trials.dropped`.
        histogram: `count` by `subject`, `upper` and bin (`left`, `right`, in seconds). The
            last bin also holds every slower response.
        findings: What needs attention, as sentences.
    """

    description: list[str]
    factors: list[str]
    cells: pd.DataFrame
    counts: pd.DataFrame
    subjects: pd.DataFrame
    fast_guesses: pd.DataFrame
    at_chance: pd.DataFrame
    unit_suspects: pd.DataFrame
    dropped: pd.DataFrame
    histogram: pd.DataFrame
    findings: list[str]

    def __str__(self) -> str:
        findings = "\n".join(f"- {finding}" for finding in self.findings) or "Nothing stands out."
        sections = ["\n".join(self.description)]
        for title, table in (("Cells", self.cells), ("Subjects", self.subjects)):
            text = table.to_string(index=False, max_rows=40, float_format="{:.3f}".format)
            sections.append(f"{title}\n{text}")
        return "\n\n".join([*sections, f"Findings\n{findings}"])

    __repr__ = __str__


def audit(trials: Trials, factors: str | Sequence[str] | None = None) -> Audit:
    """Check a study before fitting it. `factors` define the cells, and are guessed by default."""
    if factors is None:
        factors = guess_factors(trials)
    names = list(dict.fromkeys([factors] if isinstance(factors, str) else factors))
    names = [name for name in names if name != "subject"]
    frame = trials.frame
    for name in names:
        if name not in frame:
            raise trials.unknown_column(name, "in the data")
    if np.prod([float(frame[name].nunique()) for name in names]) > _MOST_CELLS:
        raise InputError(f"{listing(names)} make too many cells: name factors with few levels.")

    outcomes = _outcomes(trials)
    subjects = _summarise(outcomes, [frame["subject"]])
    by_subject = outcomes.groupby(frame["subject"])
    subjects["min_rt"], subjects["max_rt"] = by_subject["rt"].min(), by_subject["rt"].max()
    fast = frame["rt"] < FAST_GUESS
    subjects["fast_guesses"] = fast.groupby(frame["subject"]).sum()
    subjects = subjects.reset_index()
    cells, counts = _count_cells(frame, outcomes, names)
    ratio = subjects["median_rt"] / subjects["median_rt"].median()
    result = Audit(
        description=trials.describe(),
        factors=names,
        cells=cells,
        counts=counts,
        subjects=subjects,
        fast_guesses=frame.loc[fast, ["subject", "rt"]].join(trials.source).reset_index(drop=True),
        at_chance=_at_chance(subjects),
        unit_suspects=subjects[(ratio > 5) | (ratio < 1 / 5)],
        dropped=trials.dropped,
        histogram=_histogram(frame[~trials.omitted]),
        findings=[],
    )
    result.findings.extend(_about_people(result, trials))
    result.findings.extend(_about_times(result, trials))
    result.findings.extend(_about_design(result, trials))
    return result


def guess_factors(trials: Trials, most: int = 3) -> list[str]:
    """Complete columns with a few well-filled levels, which are not outcomes or counters."""
    frame = trials.frame
    taken = {*OWN_COLUMNS, *trials.subject_columns, *trials.outcome_columns}
    taken -= set(trials.subject_columns) if len(trials.subject_columns) > 1 else set()
    outcomes = _outcomes(trials).dropna()
    found: list[str] = []
    for name, column in frame.items():
        words = name.lower().replace(".", "_").split("_")
        if name in taken or _BOOKKEEPING.intersection(words) or column.isna().any():
            continue
        sizes = column.value_counts()
        if not 2 <= len(sizes) <= _MOST_LEVELS or len(sizes) * 5 > len(frame):
            continue
        rare_flag = column.dtype.kind == "b" and sizes.min() < 0.1 * len(frame)
        by_level = outcomes.drop(columns="rt").groupby(column, observed=True)
        restates_outcome = (by_level.nunique().max() == 1) & (outcomes.nunique() > 1)
        if not rare_flag and not restates_outcome.any():
            found.append(name)
    # Labels before numbers; and of two nested factors, the finer one.
    found.sort(key=lambda name: frame[name].dtype.kind in "iuf")
    found = found[: 4 * most]
    for name in reversed(found.copy()):
        finer = (frame[name].groupby(frame[other]) for other in found if other != name)
        if any(groups.nunique().max() == 1 for groups in finer):
            found.remove(name)
    return found[:most]


def _outcomes(trials: Trials) -> pd.DataFrame:
    """`rt`, `upper` and, where the coding tells, `correct`; all NaN for an omission."""
    upper = trials.frame["upper"]
    outcomes = pd.DataFrame({"rt": trials.frame["rt"], "upper": upper})
    if trials.coding != "response":
        outcomes["correct"] = upper == (trials.sign > 0)
    return outcomes.astype(float).mask(outcomes["rt"].isna(), axis=0)


def _summarise(outcomes: pd.DataFrame, keys: list[pd.Series]) -> pd.DataFrame:
    groups = outcomes.groupby(keys, dropna=False, observed=True)
    table = pd.DataFrame({"trials": groups.size()})
    table["omissions"] = table["trials"] - groups["rt"].count()
    table["p_upper"] = groups["upper"].mean()
    if "correct" in outcomes:
        table["accuracy"] = groups["correct"].mean()
    table["median_rt"] = groups["rt"].median()
    return table


def _count_cells(
    frame: pd.DataFrame, outcomes: pd.DataFrame, names: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    keys = [frame[name] for name in names] or [pd.Series("all", frame.index, name="cell")]
    counts = frame.groupby([frame["subject"], *keys], dropna=False, observed=True).size()
    by_cell = counts.groupby(level=list(range(1, len(keys) + 1)), dropna=False, observed=True)
    cells = _summarise(outcomes, keys)
    cells.insert(0, "subjects", by_cell.size())
    cells.insert(2, "fewest", by_cell.min())
    return (
        cells.reset_index(allow_duplicates=True),
        counts.reset_index(name="trials", allow_duplicates=True),
    )


def _at_chance(subjects: pd.DataFrame) -> pd.DataFrame:
    if "accuracy" not in subjects:
        return subjects.iloc[:0]
    answered = (subjects["trials"] - subjects["omissions"]).to_numpy()
    right = np.rint(subjects["accuracy"].fillna(0) * answered).astype(int)
    return subjects[bdtrc(right - 1, answered, 0.5) > 0.05]


def _histogram(answered: pd.DataFrame) -> pd.DataFrame:
    longest = answered["rt"].quantile(0.995) if len(answered) else 1.0
    width = np.ceil(longest / _HISTOGRAM_BINS * 200) / 200
    bins = (answered["rt"] // width).clip(upper=_HISTOGRAM_BINS - 1).astype(int).rename("bin")
    counts = answered.groupby(["subject", "upper", bins]).size()
    everything = pd.MultiIndex.from_product(
        [counts.index.levels[0], [False, True], range(_HISTOGRAM_BINS)], names=counts.index.names
    )
    table = counts.reindex(everything, fill_value=0).reset_index(name="count")
    position = table.pop("bin")
    table.insert(2, "left", position * width)
    table.insert(3, "right", (position + 1) * width)
    return table


def _who(table: pd.DataFrame) -> str:
    return f"{plural(len(table), 'subject')} ({listing(table['subject'])})"


def _about_people(result: Audit, trials: Trials) -> list[str]:
    subjects, findings = result.subjects, []
    if len(result.at_chance):
        findings.append(
            f"Accuracy is not above chance for {_who(result.at_chance)}. Look for swapped keys "
            "or guessing; exclude= drops a person."
        )
    if len(one_sided := subjects[subjects["p_upper"].isin([0, 1])]):
        findings.append(f"Only one of the two responses was given by {_who(one_sided)}.")
    if len(short := subjects[subjects["trials"] < subjects["trials"].median() / 2]):
        findings.append(f"There are under half the usual number of trials for {_who(short)}.")
    times = trials.frame.groupby("subject")["rt"].agg(["count", "sum", "std", "min", "max"])
    times = times[times["count"] >= _FEW_TRIALS].round(9)
    if len(copies := times[times.duplicated(keep=False)].reset_index()):
        findings.append(f"The RTs of {_who(copies)} repeat each other. Was a file copied?")
    return findings


def _about_times(result: Audit, trials: Trials) -> list[str]:
    subjects, rt, findings = result.subjects, trials.frame["rt"], []
    if len(result.fast_guesses):
        text = (
            f"Faster than {FAST_GUESS:g} s, and so probably guesses: "
            f"{plural(len(result.fast_guesses), 'response')} "
            f"({len(result.fast_guesses) / len(trials):.2%})."
        )
        if len(hasty := subjects[subjects["fast_guesses"] > 0.05 * subjects["trials"]]):
            text += f" They are over 5% of the trials of {_who(hasty)}."
        findings.append(f"{text} The contaminant mixture absorbs a few; rt_range= trims them.")
    if len(result.unit_suspects):
        findings.append(
            f"The median RT of {_who(result.unit_suspects)} is over five times off the others'. "
            "Check the unit and the column."
        )
    if (slow := rt > 10 * rt.median()).any():
        findings.append(
            f"Over ten times the median RT: {plural(int(slow.sum()), 'response')}, up to "
            f"{rt.max():g} s. rt_range= trims them."
        )
    if (pile := int((rt == rt.max()).sum())) >= max(5, 0.002 * len(trials)):
        findings.append(
            f"The longest RT, {rt.max():g} s, occurs {pile:,} times. If time ran out there, list "
            "it in missing_values= and give deadline=."
        )
    return findings


def _about_design(result: Audit, trials: Trials) -> list[str]:
    frame, findings = trials.frame, []
    for name in result.factors:
        if problem := repeated_ids(trials, name):
            findings.append(problem)
        if missing := int(frame[name].isna().sum()):
            findings.append(f"{show(name)} is missing in {plural(missing, 'trial')}.")
    possible = int(np.prod([frame[name].nunique(dropna=False) for name in result.factors]))
    if len(result.cells) < possible:
        findings.append(
            f"Only {len(result.cells)} of the {possible} combinations of "
            f"{listing(result.factors)} occur, so their full interaction cannot be estimated."
        )
    if sparse := int((result.counts.iloc[:, -1] < _FEW_TRIALS).sum()):
        findings.append(
            f"Fewer than {_FEW_TRIALS} trials are in {sparse:,} of the {len(result.counts):,} "
            "cells by subject; their estimates will lean on the group."
        )
    return findings

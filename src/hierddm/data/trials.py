"""`Trials`: checked data, in seconds, with the record of how they were read."""

import html
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hierddm.data.messages import plural, show, unknown_column
from hierddm.data.predictors import check_predictor
from hierddm.data.rows import spellings
from hierddm.data.saving import BY_COLUMN, ROLES, only_in_use
from hierddm.data.storage import decode_frame, encode_frame
from hierddm.errors import InputError

LIMITS = ("truncated_below", "truncated_above")
OWN_COLUMNS = ("subject", "rt", "upper", "deadline", *LIMITS, "stimulus_upper")
CODINGS = ("response", "stimulus", "accuracy")
TABLES = ("frame", "dropped", "source")
_TUPLES = ("labels", "rt_range", "subject_columns", "outcome_columns", "within", "notes")


def dropped_table(records: Iterable[tuple[str, Any, int]] = ()) -> pd.DataFrame:
    """Counts by reason and subject. The subject is None for a row that names nobody."""
    rows = list(records)
    return pd.DataFrame(
        {
            "reason": pd.Series([row[0] for row in rows], dtype="str"),
            "subject": pd.Series([None if pd.isna(row[1]) else row[1] for row in rows], dtype="O"),
            "count": pd.Series([row[2] for row in rows], dtype="int64"),
        }
    )


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """Two-choice trials, as `read_trials` returns them.

    Attributes:
        frame: The kept rows in input order: `subject`, `rt` (seconds, NaN for an omission),
            `upper`, where relevant `deadline`, `truncated_below`, `truncated_above` and
            `stimulus_upper`, and the user's columns.
        coding: "response", "stimulus" or "accuracy".
        labels: The names of the (lower, upper) responses.
        rt_range: The seconds to which all trials were trimmed, with None for an open end. The
            upper end applies only to trials with no deadline. See `limits` for each trial's.
        dropped: `reason`, `subject` and `count` of every row left out.
        source: `file` and `row` of each trial. For a DataFrame, `row` is the index label.
        subject_columns: The user's columns that make up `subject`.
        outcome_columns: The user's columns from which `rt` and `upper` were taken.
        within: Columns declared to vary within only some subjects.
        notes: What the reader assumed or changed, as sentences.
        rules: The reading keywords that new rows must pass through too.
    """

    frame: pd.DataFrame
    coding: str = "response"
    labels: tuple[str, str] = ("lower", "upper")
    rt_range: tuple[float | None, float | None] = (None, None)
    dropped: pd.DataFrame = field(default_factory=dropped_table)
    source: pd.DataFrame = field(default_factory=pd.DataFrame)
    subject_columns: tuple[str, ...] = ()
    outcome_columns: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    rules: dict[str, Any] = field(default_factory=dict)

    reserved: ClassVar[tuple[str, ...]] = OWN_COLUMNS

    def __post_init__(self) -> None:
        if self.coding not in CODINGS:
            raise InputError(f"coding must be one of {CODINGS}, not {show(self.coding)}.")
        needed = ["subject", "rt", "upper", *["stimulus_upper"] * (self.coding == "stimulus")]
        if absent := [name for name in needed if name not in self.frame]:
            raise InputError(f"The trials lack the columns {absent}. Make them with read_trials.")
        if len(self.source) != len(self.frame) or self.source.columns.empty:
            source = pd.DataFrame({"file": "", "row": self.frame.index.to_numpy()})
            object.__setattr__(self, "source", source.astype({"file": "category"}))
        object.__setattr__(self, "frame", self.frame.reset_index(drop=True))

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def subjects(self) -> list[Any]:
        """The distinct ids, sorted, so that the order of rows changes nothing."""
        return sorted(self.frame["subject"].unique().tolist())

    @property
    def all_columns(self) -> list[str]:
        """Those of `frame`, and any that were left out in saving."""
        return [*self.frame, *self.rules.get("left_out", ())]

    @property
    def omitted(self) -> np.ndarray:
        """Whether each trial ended at its deadline with no response."""
        return self.frame["rt"].isna().to_numpy()

    @property
    def deadline(self) -> np.ndarray:
        """Each trial's deadline in seconds, inf for none."""
        if "deadline" not in self.frame:
            return np.full(len(self), np.inf)
        return self.frame["deadline"].to_numpy(dtype=float)

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest RT that each trial could have had and been kept. A trial with a
        deadline is censored there, and has no highest."""
        low, high = (self.frame.get(name, np.full(len(self), np.nan)) for name in LIMITS)
        low = np.fmax(np.asarray(low, float), self.rt_range[0] or 0.0)
        high = np.fmin(np.asarray(high, float), self.rt_range[1] or np.inf)
        return np.where(low > 0, low, -np.inf), np.where(np.isinf(self.deadline), high, np.inf)

    @property
    def truncated(self) -> bool:
        return any(self.rt_range) or any(name in self.frame for name in LIMITS)

    @property
    def sign(self) -> np.ndarray:
        """-1 where stimulus coding makes the lower response right, and +1 everywhere else."""
        if self.coding != "stimulus":
            return np.ones(len(self))
        return np.where(self.frame["stimulus_upper"], 1.0, -1.0)

    def require(self, columns: Iterable[str], labels: Collection[str] = ()) -> None:
        """Raise `InputError` unless a model can use each of `columns` as a predictor. Those in
        `labels` are known not to be numbers."""
        for name in columns:
            check_predictor(self, name, name in labels)

    def unknown_column(self, name: str, context: str) -> InputError:
        if name.casefold() not in map(str.casefold, self.rules.get("left_out", ())):
            return unknown_column(name, self.frame.columns, context)
        return InputError(
            f"{show(name)} was left out of the saved or simulated trials, as the model does not "
            f"use it. To keep it, give keep_columns=[{show(name)}] to save or simulate, or "
            "--keep-columns to the command."
        )

    def spelt_as(self, columns: Iterable[str]) -> Self:
        """With the letter case that `columns` have."""
        theirs = [name for name in self.frame if name not in OWN_COLUMNS]
        new = spellings(theirs, (name for name in columns if name not in self.frame))
        if not new:
            return self
        roles = ("subject_columns", "outcome_columns", "within")
        named: dict[str, Any] = {r: tuple(new.get(x, x) for x in getattr(self, r)) for r in roles}
        rules = dict(self.rules)
        rules |= {role: new[rules[role]] for role in ROLES if rules.get(role) in new}
        for rule in BY_COLUMN & rules.keys():
            rules[rule] = {new.get(name, name): value for name, value in rules[rule].items()}
        return replace(self, frame=self.frame.rename(columns=new), rules=rules, **named)

    def for_saving(self, used: Iterable[str], keep_columns: str | Iterable[str] = ()) -> Self:
        """Without the user's columns that neither the reading nor a model used, and without the
        notes and rules that quote them. `keep_columns` stay, then and on any later saving."""
        kept = [keep_columns] if isinstance(keep_columns, str) else list(keep_columns)
        return only_in_use(self, list(used), kept)

    def subset(self, mask: ArrayLike) -> Self:
        """The trials where the Boolean `mask` is true. `dropped` still describes the reading."""
        chosen = np.asarray(mask)
        if chosen.dtype != bool or chosen.shape != (len(self),):
            raise InputError(f"subset needs one Boolean for each of the {len(self):,} trials.")
        source = self.source[chosen].reset_index(drop=True)
        return replace(self, frame=self.frame[chosen], source=source)

    def with_responses(self, rt: ArrayLike, upper: ArrayLike) -> Self:
        """The same design with other outcomes; an RT of NaN is an omission.

        The user's own RT and response columns are left out, since they would now be wrong.
        """
        times, choices = np.asarray(rt, dtype=float), np.asarray(upper, dtype=bool)
        if not times.shape == choices.shape == (len(self),):
            raise InputError(f"rt and upper need one value for each of the {len(self):,} trials.")
        frame = self.frame.drop(columns=list(self.outcome_columns), errors="ignore")
        frame = frame.assign(rt=times, upper=choices & ~np.isnan(times))
        return replace(self, frame=frame, dropped=dropped_table(), outcome_columns=(), notes=())

    def about(self) -> dict[str, Any]:
        """Everything but the `TABLES`, as data that `json.dumps` accepts."""
        lists = {name: list(getattr(self, name)) for name in _TUPLES}
        return {"coding": self.coding, **lists, "rules": self.rules}

    @classmethod
    def from_parts(cls, about: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> Self:
        """From `about()` and the `TABLES`."""
        rest: dict[str, Any] = {name: tuple(about[name]) for name in _TUPLES} | dict(tables)
        return cls(coding=about["coding"], rules=about.get("rules", {}), **rest)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as data that `json.dumps` accepts."""
        return self.about() | {name: encode_frame(getattr(self, name)) for name in TABLES}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        try:
            return cls.from_parts(stored, {name: decode_frame(stored[name]) for name in TABLES})
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"The stored trials are damaged: {error}") from error

    def describe(self) -> list[str]:
        """The lines that `print` shows."""
        rt, (lower, upper) = self.frame["rt"], self.labels
        lines = [
            f"{plural(len(self), 'trial')} from {plural(len(self.subjects), 'subject')}",
            f"{self.coding} coding: upper = {show(upper)}, lower = {show(lower)}",
        ]
        if rt.count():
            lines.append(f"RT: median {rt.median():.3f} s, from {rt.min():.3f} to {rt.max():.3f}")
        if any(end is not None for end in self.rt_range):
            lines.append(f"truncated to {self.rt_range[0] or 0:g}-{self.rt_range[1] or np.inf:g} s")
        for name, side in zip(LIMITS, ("below", "above"), strict=True):
            if name in self.frame:
                ends = self.frame[name][self.frame[name].between(0, np.inf, "neither")]
                span = " to ".join(dict.fromkeys(f"{x:g}" for x in (ends.min(), ends.max())))
                lines.append(f"{plural(len(ends), 'trial')} truncated {side} {span} s")
        if np.isfinite(self.deadline).any():
            lines.append(f"{plural(int(self.omitted.sum()), 'omission')} censored at the deadline")
        for reason, count in self.dropped.groupby("reason", sort=False)["count"].sum().items():
            lines.append(f"dropped {plural(count, 'row')} ({reason})")
        return [*lines, *self.notes]

    def __repr__(self) -> str:
        return "Trials: " + "\n  ".join(self.describe())

    def _repr_html_(self) -> str:
        title, *rest = map(html.escape, self.describe())
        items = "".join(f"<li>{line}</li>" for line in rest)
        head = self.frame.head().to_html(max_cols=12, escape=True)
        return f"<div><strong>{title}</strong><ul>{items}</ul>{head}</div>"

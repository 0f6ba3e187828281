"""`Trials`: checked data, in seconds, with the record of how they were read."""

import html
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hierddm.data.messages import plural, show
from hierddm.data.predictors import check_predictor
from hierddm.data.storage import decode_frame, encode_frame
from hierddm.errors import InputError

OWN_COLUMNS = ("subject", "rt", "upper", "deadline", "stimulus_upper")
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
            `upper`, where relevant `deadline` and `stimulus_upper`, and the user's columns.
        coding: "response", "stimulus" or "accuracy".
        labels: The names of the (lower, upper) responses.
        rt_range: The seconds to which the trials were trimmed, with None for an open end. The
            upper end applies only to trials with no deadline.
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
    def sign(self) -> np.ndarray:
        """-1 where stimulus coding makes the lower response right, and +1 everywhere else."""
        if self.coding != "stimulus":
            return np.ones(len(self))
        return np.where(self.frame["stimulus_upper"], 1.0, -1.0)

    def require(self, columns: Iterable[str]) -> None:
        """Raise `InputError` unless a model can use each of `columns` as a predictor."""
        for name in columns:
            check_predictor(self, name)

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

"""Response probabilities and RT quantiles by condition, for each subject or averaged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hierddm.data.trials import LIMITS, Trials
from hierddm.errors import InputError
from hierddm.results.quantiles import LEVELS, group_quantiles, number_rows

TABLE_COLUMNS = ("response", "trials_per_subject", "probability")


@dataclass(frozen=True, eq=False)
class QuantileData:
    """Arrays have a row for each condition; the responses are in the order lower, upper."""

    conditions: pd.DataFrame
    """The factors, and where relevant `subject`, `stimulus_upper`, `deadline` and limits."""
    trials: np.ndarray
    """Responses per subject. NaN where a table does not say."""
    probability: np.ndarray
    rt: np.ndarray
    """By condition, response and level. NaN where a response has no quantiles."""
    levels: tuple[float, ...] = LEVELS
    labels: tuple[str, str] = ("lower", "upper")
    coding: str = "response"
    rt_range: tuple[float | None, float | None] = (None, None)
    people: np.ndarray | None = None
    """How many subjects each row averages over, where that is known."""

    @classmethod
    def from_trials(
        cls, trials: Trials, factors: Sequence[str], levels: Sequence[float] = LEVELS
    ) -> "QuantileData":
        """Each subject's quantiles, by linear interpolation, among the trials with a response."""
        if taken := set(TABLE_COLUMNS).intersection(factors):
            raise InputError(f"A quantile table has its own {min(taken)!r}. Rename that column.")
        frame = trials.frame[~trials.omitted]
        own = [name for name in ("stimulus_upper", "deadline", *LIMITS) if name in frame]
        conditions, number = number_rows(frame[list(dict.fromkeys(["subject", *factors, *own]))])
        run = 2 * number + frame["upper"].to_numpy(bool)
        rts = frame["rt"].to_numpy(float)[None]
        counts, rt = group_quantiles(rts, run[None], 2 * len(conditions), levels)
        both = counts.reshape(-1, 2)
        return cls(
            conditions, both.sum(axis=1).astype(float), both / both.sum(axis=1, keepdims=True),
            rt.reshape(len(conditions), 2, -1), tuple(levels), trials.labels, trials.coding,
            trials.rt_range, np.ones(len(conditions)),
        )  # fmt: skip

    def averaged(self) -> "QuantileData":
        """Group data. Each quantile is averaged over the subjects who gave that response, and so
        is a limit that differs between them."""
        if "subject" not in self.conditions:
            return self
        limits = self.conditions.filter(LIMITS)
        conditions, number = number_rows(self.conditions.drop(columns=["subject", *limits]))
        conditions = conditions.join(limits.groupby(number).mean())

        def mean(values: np.ndarray) -> np.ndarray:
            means = pd.DataFrame(values.reshape(len(values), -1)).groupby(number).mean()
            return means.to_numpy().reshape(-1, *values.shape[1:])

        return replace(
            self, conditions=conditions, trials=mean(self.trials), rt=mean(self.rt),
            probability=mean(self.probability),
            people=None if self.people is None else np.bincount(number, self.people),
        )  # fmt: skip

    def without_sparse(self, fewest: int) -> "QuantileData":
        """Without the quantiles that rest on fewer than `fewest` responses in all."""
        if self.people is None:
            return self
        counts = (self.people * self.trials)[:, None] * self.probability
        return replace(self, rt=np.where(counts[..., None] > fewest - 1e-6, self.rt, np.nan))

    def subset(self, rows: np.ndarray) -> "QuantileData":
        return replace(
            self, conditions=self.conditions[rows].reset_index(drop=True), rt=self.rt[rows],
            trials=self.trials[rows], probability=self.probability[rows],
            people=None if self.people is None else self.people[rows],
        )  # fmt: skip

    def as_trials(self) -> Trials:
        """One stand-in trial for each condition, from which a `Design` can be built."""
        slowest = np.nan_to_num(self.rt).max(axis=(1, 2))
        frame = self.conditions.assign(rt=np.maximum(slowest, 1e-3), upper=True)
        frame = frame if "subject" in frame else frame.assign(subject="group")
        return Trials(frame, self.coding, self.labels, self.rt_range, within=tuple(self.conditions))

    def window(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest RT that each condition's data could hold."""
        trials = self.as_trials()
        low, high = trials.limits
        return low, np.minimum(high, trials.deadline)

    def table(self) -> pd.DataFrame:
        """A row for each condition and response, upper first: the form that fits also read."""
        table = self.conditions.loc[self.conditions.index.repeat(2)].reset_index(drop=True)
        quantiles = self.rt[:, ::-1].reshape(len(table), -1).T
        return table.assign(
            response=list(self.labels[::-1]) * len(self.conditions),
            trials_per_subject=self.trials.repeat(2),
            probability=self.probability[:, ::-1].ravel(),
            **{f"q{100 * p:.10g}": rt for p, rt in zip(self.levels, quantiles, strict=True)},
        )


def qpf_table(
    observed: QuantileData | None, predicted: QuantileData, lines: Sequence[str]
) -> pd.DataFrame:
    """The long table that `draw_qpf` draws. Points are joined along the factors in `lines`."""
    keys = predicted.table()[[*predicted.conditions, "response"]]
    count = len(predicted.levels)
    table = keys.loc[keys.index.repeat(count)].reset_index(drop=True)
    table["quantile"] = np.tile(predicted.levels, len(keys))
    for name, data in {"observed": observed, "predicted": predicted}.items():
        probability = np.nan if data is None else data.probability[:, ::-1].repeat(count)
        table[f"{name}_probability"] = probability
        table[f"{name}_rt"] = np.nan if data is None else data.rt[:, ::-1].ravel()
    table = table.drop(columns=list(LIMITS), errors="ignore")
    if "deadline" in table and table["deadline"].nunique() == 1:
        table = table.drop(columns="deadline")
    if "stimulus_upper" in table:
        stimulus = np.where(table["stimulus_upper"], *predicted.labels[::-1])
        table = table.assign(stimulus_upper=stimulus).rename(columns={"stimulus_upper": "answer"})
        lines = [*lines, "answer"]
    table.attrs["lines"] = [name for name in lines if name in table]
    return table

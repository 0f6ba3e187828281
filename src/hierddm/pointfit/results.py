"""What point fits return."""

import html
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hierddm.data.messages import join_some, plural
from hierddm.data.trials import Trials
from hierddm.errors import InputError
from hierddm.likelihood.contaminants import Contaminants
from hierddm.likelihood.observed import simulate_trials
from hierddm.model.description import column_roles, shown_fixed
from hierddm.model.design import Design
from hierddm.model.spec import Spec
from hierddm.pointfit.quantile_data import QuantileData, qpf_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REMEDY = "an estimate may be running off to a limit. Fix it, or try more starts."
QPF_TRIALS = 400_000


def _across_subjects(table: pd.DataFrame) -> pd.DataFrame:
    keys = [name for name in table if name not in ("subject", "estimate", "se")]
    groups = table.groupby(keys, dropna=False, sort=False)["estimate"]
    return groups.agg(["median", "min", "max"]).reset_index()


@dataclass(frozen=True, eq=False, repr=False)
class PointFit:
    """Attributes:
    table: `subject` (unless it is a group fit), `parameter`, the factors, `estimate`, `se` (for
        maximum likelihood) and `on_bound`.
    slopes: Likewise each covariate's `slope`, per unit, at its mean.
    statistics: A row for each subject, or one for the group, with `converged` and `on_bound`.
    fixed: The parameters that were not estimated.
    notes: What a reader of the estimates should know, as sentences.
    """

    spec: Spec
    table: pd.DataFrame
    slopes: pd.DataFrame
    statistics: pd.DataFrame
    fixed: dict[str, float]
    title: str
    notes: tuple[str, ...]
    lines: tuple[str, ...]
    """The factors of v, along which a QPF joins its points."""

    @property
    def by_subject(self) -> bool:
        return "subject" in self.statistics

    def _statistic(self, name: str) -> Any:
        """A number for a group fit, and otherwise a Series by subject."""
        if self.by_subject:
            return self.statistics.set_index("subject")[name]
        return self.statistics[name].iloc[0].item()

    @property
    def converged(self) -> bool:
        """Whether every search ended at a minimum."""
        return bool(self.statistics["converged"].all())

    @property
    def on_bound(self) -> pd.DataFrame:
        """The rows of `table` whose estimate stopped at a limit, or ran off toward infinity."""
        return self.table[self.table["on_bound"].astype(bool)]

    @property
    def bic(self) -> Any:
        return self._statistic("bic")

    @property
    def warnings(self) -> list[str]:
        def whose(rows: pd.DataFrame) -> str:
            if not self.by_subject:
                return ""
            people = [str(subject) for subject in rows["subject"].unique()]
            return f" for {plural(len(people), 'subject')} ({join_some(people)})"

        failed = self.statistics[~self.statistics["converged"]]
        lines = [f"NOT CONVERGED{whose(failed)}: {REMEDY}"]
        return lines[: len(failed)] + [
            f"On a bound: {name}{whose(rows)}."
            for name, rows in self.on_bound.groupby("parameter", sort=False)
        ]

    def _quantiles(self) -> tuple[QuantileData, QuantileData]:
        """Observed and predicted."""
        raise NotImplementedError

    def qpf(self, subject: Any = None) -> pd.DataFrame:
        """The quantile probability function of one subject, or averaged over all."""
        observed, predicted = self._quantiles()
        if subject is not None:
            if not self.by_subject or not (own := observed.conditions["subject"] == subject).any():
                raise InputError(f"This fit has no estimates for the subject {subject!r}.")
            observed, predicted = observed.subset(own.to_numpy()), predicted.subset(own.to_numpy())
        return qpf_table(observed.averaged(), predicted.averaged(), self.lines)

    def plot_qpf(self, subject: Any = None, **options: Any) -> "Figure":
        """Draw `qpf(subject)`. The options are those of `draw_qpf`."""
        from hierddm.plots.qpf import draw_qpf

        return draw_qpf(self.qpf(subject), **options)

    def _parts(self) -> tuple[list[str], list[pd.DataFrame]]:
        shown = shown_fixed(self.spec, self.fixed, None)
        fixed = ", ".join(f"{name} = {value:g}" for name, value in shown.items())
        status = ["Converged."] * self.converged + self.warnings
        lines = [self.title, *status, *self.notes, f"Fixed: {fixed or 'nothing'}."]
        tables = [self.table.drop(columns="on_bound"), *[self.slopes] * bool(len(self.slopes))]
        if self.by_subject and len(self.statistics) > 1 and len(self.table):
            tables = list(map(_across_subjects, tables))
            lines.append("Estimates across subjects; `.table` and `.slopes` have each subject's.")
        return lines, [*tables, self.statistics.dropna(axis="columns", how="all")]

    def __repr__(self) -> str:
        lines, tables = self._parts()
        style: dict[str, Any] = {"index": False, "na_rep": "", "float_format": "{:.5g}".format}
        return "\n\n".join(["\n".join(lines), *(t.to_string(max_rows=60, **style) for t in tables)])

    def _repr_html_(self) -> str:
        (title, *rest), tables = self._parts()
        items = "".join(f"<li>{html.escape(line)}</li>" for line in rest)
        shown = "".join(table.to_html(index=False, na_rep="", max_rows=60) for table in tables)
        return f"<div><strong>{html.escape(title)}</strong><ul>{items}</ul>{shown}</div>"


@dataclass(frozen=True, eq=False, repr=False)
class QuantileFit(PointFit):
    """`observed.table()` and `predicted.table()` are quantile tables."""

    observed: QuantileData
    predicted: QuantileData

    @property
    def x2(self) -> Any:
        """100 times the sum over bins of (p - pi)^2 / pi."""
        return self._statistic("x2")

    @property
    def chi2(self) -> Any:
        """Pearson's statistic: the same sum, weighted by each condition's trials."""
        return self._statistic("chi2")

    @property
    def g2(self) -> Any:
        return self._statistic("g2")

    @property
    def sse(self) -> Any:
        """The weighted sum of squares, with quantiles in seconds."""
        return self._statistic("sse")

    @property
    def df(self) -> Any:
        return self._statistic("df")

    def _quantiles(self) -> tuple[QuantileData, QuantileData]:
        return self.observed, self.predicted


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodFit(PointFit):
    trials: Trials
    factors: tuple[str, ...]
    theta: np.ndarray
    cell_of_trial: np.ndarray
    contaminants: Contaminants

    @property
    def nll(self) -> pd.Series:
        """Minus the log likelihood, by subject."""
        return self._statistic("nll")

    @property
    def aic(self) -> pd.Series:
        return self._statistic("aic")

    def _quantiles(self) -> tuple[QuantileData, QuantileData]:
        """Predicted by simulating the real trials many times, which suits any covariate."""
        observed = QuantileData.from_trials(self.trials, self.factors)
        answered = np.flatnonzero(~self.trials.omitted)
        rows = np.tile(answered, max(QPF_TRIALS // len(answered), 10))
        copies = replace(self.trials, frame=self.trials.frame[list(observed.conditions)]
                         .assign(rt=1.0, upper=True).iloc[rows])  # fmt: skip
        outcomes = simulate_trials(
            self.spec.process, copies, self.theta, self.cell_of_trial[rows],
            self.contaminants, np.random.default_rng(0),
        )  # fmt: skip
        predicted = QuantileData.from_trials(copies.with_responses(*outcomes), self.factors)
        return observed, predicted


def with_bounds(statistics: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The statistics, with the names of each fit's parameters that stopped on a bound."""
    bound = table[table["on_bound"].astype(bool)]
    if "subject" not in statistics or bound.empty:
        return statistics.assign(on_bound=", ".join(bound["parameter"].unique()))
    names = bound.groupby("subject")["parameter"].agg(lambda x: ", ".join(x.unique()))
    return statistics.assign(on_bound=[names.get(s, "") for s in statistics["subject"]])


def general_notes(design: Design, unidentified: bool) -> list[str]:
    trials, spec = design.trials, design.spec
    lower, upper = trials.labels
    notes = [f"Upper = {upper}, lower = {lower} ({trials.coding} coding); times in seconds."]
    notes += column_roles(design)
    if any(formula.groupings for formula in spec.formulas.values()):
        notes.append("Grouped terms, such as (1 | item), play no part in a point fit.")
    if unidentified:
        notes.append(
            "Some parameters trade off exactly, as v and dc do when each stimulus has its own v, "
            "so their separate values are arbitrary. Use hold= to anchor one level."
        )
    return notes


def drift_factors(design: Design) -> tuple[str, ...]:
    drift = design.predictors.get("v")
    return () if drift is None else (*drift.factors, *drift.covariates)

"""A fit's predictive tables, plots and report.

Each `plot_x` draws the table `x`, returns a matplotlib Figure, and takes as `ax` one Axes or one
for each panel. The checks share these arguments:

    subject: One person's id. By default the group: each person's values, averaged.
    by: The columns that make the conditions, in place of the model's factors. Any column will do.
    bins: How many equally filled bins a covariate in `by` is cut into.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from hierddm.bayes.score_tests import wanted_terms
from hierddm.data.messages import listing
from hierddm.errors import InputError
from hierddm.model.assumptions import Wanted
from hierddm.results.predictive import tables
from hierddm.results.predictive.conditions import BINS, By, default_by
from hierddm.results.predictive.misfit import Misfit
from hierddm.results.predictive.process import process_table
from hierddm.results.predictive.replicates import STUDIES, Replicates
from hierddm.results.predictive.verdict import Verdict
from hierddm.results.quantiles import LEVELS
from hierddm.results.storage import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hierddm.api.fit import Fit
    from hierddm.plots.style import Target
    from hierddm.report.page import Report


def _plots(module: str) -> Any:
    """Imported late, so that tables do not wait for matplotlib."""
    return import_module(f"hierddm.plots.{module}")


def _only(table: pd.DataFrame, parameters: str | Sequence[str]) -> pd.DataFrame:
    names = [parameters] if isinstance(parameters, str) else list(parameters)
    known = table["parameter"].unique()
    if not names or set(names) - set(known):
        raise InputError(f"parameters must be among {listing(known, 30)}, not {parameters!r}.")
    return table[table["parameter"].isin(names)]


class Pictures:
    record: Record

    @cached_property
    def replicates(self) -> Replicates:
        """The simulated studies that every check uses. They are made on first use."""
        return Replicates(self.record)

    def resimulate(self, studies: int = STUDIES, seed: int = 0) -> None:
        """Replace the simulated studies: with more for smoother intervals, or another seed."""
        self.replicates = Replicates(self.record, studies, seed)
        vars(self).pop("_default_misfit", None)

    def qpf(
        self,
        subject: Any = None,
        by: By = None,
        *,
        quantiles: Sequence[float] = LEVELS,
        bins: int = BINS,
    ) -> pd.DataFrame:
        """Response probabilities and RT quantiles, observed and predicted with 95% intervals.

        A cell with under five `responses` is `sparse`, and has no observed quantiles.
        """
        return tables.qpf(self.replicates.select(subject, by, bins), quantiles)

    def plot_qpf(
        self,
        subject: Any = None,
        by: By = None,
        *,
        ax: "Target" = None,
        by_response: bool | None = None,
        title: str | None = None,
        **options: Any,
    ) -> "Figure":
        """Quantile probability functions. See `plots.qpf.draw_qpf`; `options` go to `qpf`."""
        table = self.qpf(subject, by, **options)
        return _plots("qpf").draw_qpf(table, ax, by_response=by_response, title=title)

    def cdf(self, subject: Any = None, by: By = None, *, bins: int = BINS) -> pd.DataFrame:
        """The defective CDF: the share of all trials with each response by each time."""
        return tables.cdf(self.replicates.select(subject, by, bins))

    def plot_cdf(
        self, subject: Any = None, by: By = None, *, ax: "Target" = None, bins: int = BINS
    ) -> "Figure":
        return _plots("checks").draw_cdf(self.cdf(subject, by, bins=bins), ax)

    def histogram(self, subject: Any = None, by: By = None, *, bins: int = BINS) -> pd.DataFrame:
        """The density of RT, joint with the response."""
        return tables.histogram(self.replicates.select(subject, by, bins))

    def plot_histogram(
        self, subject: Any = None, by: By = None, *, ax: "Target" = None, bins: int = BINS
    ) -> "Figure":
        return _plots("checks").draw_histogram(self.histogram(subject, by, bins=bins), ax)

    def qq(self, subject: Any = None, by: By = None, *, bins: int = BINS) -> pd.DataFrame:
        """The QPF's table at 19 quantiles."""
        return self.qpf(subject, by, quantiles=tables.QQ_LEVELS, bins=bins)

    def plot_qq(
        self, subject: Any = None, by: By = None, *, ax: "Target" = None, bins: int = BINS
    ) -> "Figure":
        return _plots("checks").draw_qq(self.qq(subject, by, bins=bins), ax)

    def conditional_accuracy(
        self, subject: Any = None, by: By = None, *, rt_bins: int = 5, bins: int = BINS
    ) -> pd.DataFrame:
        """Accuracy, or under response coding the share of upper responses, from fast to slow."""
        return tables.conditional_accuracy(self.replicates.select(subject, by, bins), rt_bins)

    def plot_conditional_accuracy(
        self, subject: Any = None, by: By = None, *, ax: "Target" = None, **options: Any
    ) -> "Figure":
        return _plots("checks").draw_curves(self.conditional_accuracy(subject, by, **options), ax)

    def delta(
        self,
        factor: str,
        levels: Sequence[Any] | None = None,
        *,
        subject: Any = None,
        by: By = (),
        quantiles: Sequence[float] = LEVELS,
        bins: int = BINS,
    ) -> pd.DataFrame:
        """A factor's effect at each RT quantile: of correct responses, where those are known.

        `levels=(first, second)` gives first minus second. Of two, the default is the one that sorts
        last minus the other. Each combination of `by` gets a curve; None means the model's factors.
        """
        named = default_by(self.record.model.design) if by is None else by
        others = [name for name in ([named] if isinstance(named, str) else named) if name != factor]
        selection = self.replicates.select(subject, [*others, factor], bins)
        return tables.delta(selection, levels, quantiles)

    def plot_delta(
        self,
        factor: str,
        levels: Sequence[Any] | None = None,
        *,
        ax: "Target" = None,
        **options: Any,
    ) -> "Figure":
        return _plots("checks").draw_curves(self.delta(factor, levels, **options), ax)

    def plot_subjects(
        self, parameters: str | Sequence[str] | None = None, *, ax: "Target" = None
    ) -> "Figure":
        """A forest plot of `summary("subject")`, by default of all that varies between people."""
        fit, design = cast("Fit", self), self.record.model.design
        personal = [name for name, predictor in design.predictors.items() if predictor.subject]
        chosen = (personal or list(design.predictors)) if parameters is None else parameters
        table = _only(fit.summary("subject"), chosen)
        factors = [name for name in design.factors if name != "subject"]
        return _plots("estimates").draw_subjects(table, fit.summary(), factors, ax)

    def prior_posterior(self) -> pd.DataFrame:
        """The prior and posterior density of each of the median subject's values and each SD."""
        from hierddm.results.predictive.priors import prior_posterior

        return prior_posterior(self.record.model, self.record.draws)

    def plot_prior_posterior(
        self, parameters: str | Sequence[str] | None = None, *, ax: "Target" = None
    ) -> "Figure":
        table = self.prior_posterior()
        chosen = table if parameters is None else _only(table, parameters)
        return _plots("estimates").draw_priors(chosen, ax)

    def process(
        self,
        where: Mapping[str, Any] | None = None,
        subject: Any = None,
        *,
        paths: int | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Criteria, example paths and RT densities at the posterior mean of the coefficients.

        `where` names a cell, as in `{"condition": "speed"}`; other factors take their first level.
        """
        x = self.record.draws.pooled.x.mean(axis=0)
        return process_table(self.record.model, x, where, subject, paths, seed)

    def plot_process(
        self,
        where: Mapping[str, Any] | None = None,
        subject: Any = None,
        *,
        ax: "Target" = None,
        **options: Any,
    ) -> "Figure":
        return _plots("process").draw_process(self.process(where, subject, **options), ax)

    def _find_misfit(self, by: By) -> Misfit:
        return Misfit.find(self.replicates.select(by=by), self.replicates.each_subject(by))

    @cached_property
    def _default_misfit(self) -> Misfit:
        return self._find_misfit(None)

    def _misfit(self, by: By) -> Misfit:
        return self._default_misfit if by is None else self._find_misfit(by)

    def misfits(self, level: str = "group", by: By = None) -> pd.DataFrame:
        """The checks behind the verdict, with `z` and `flagged`, by "group" or "subject"."""
        if level not in ("group", "subject"):
            raise InputError(f'level must be "group" or "subject", not {level!r}.')
        found = self._misfit(by)
        return (found.group if level == "group" else found.subjects).copy()

    @cached_property
    def _wanted(self) -> tuple[list[Wanted], int]:
        return wanted_terms(self.record.model, self.record.draws)

    def verdict(self, by: By = None) -> Verdict:
        """Whether the fit converged, which of its assumptions the data speak against, where it
        misses them, and whom it fits badly."""
        return Verdict.reach(self.record, self._misfit(by), self.qpf(by=by), *self._wanted)

    def report(self, path: str | Path | None = None, truth: pd.DataFrame | None = None) -> "Report":
        """One HTML page that opens offline. It is written to `path`, and shows in a notebook.

        Args:
            path: The file, which is replaced if it exists.
            truth: For simulated data: `parameter`, the factors and `truth`, shown by the estimates.
        """
        from hierddm.report.fit import fit_report

        return fit_report(cast("Fit", self), truth).written_to(path)

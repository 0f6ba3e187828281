"""`Fit`: a sampled posterior, and all that can be asked of it."""

import html
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hierddm.api.model import Model
from hierddm.api.pictures import Pictures
from hierddm.bayes.far_density import FarDensity
from hierddm.data.files import replacing
from hierddm.data.sources import Source
from hierddm.data.trials import Trials
from hierddm.errors import ConvergenceWarning, InputError
from hierddm.likelihood.rows import distinct_rows
from hierddm.model.description import conventions
from hierddm.model.draws import spaced
from hierddm.model.settings import Diagnostics, Settings
from hierddm.results import estimates
from hierddm.results.bayes_factors import Null, bayes_factors, find_term, term_null
from hierddm.results.contrasts import Difference, free_parameter
from hierddm.results.criteria import Criterion, criterion, score_trials
from hierddm.results.grid import parameter_cells
from hierddm.results.new_data import NewRows, simulated_table
from hierddm.results.signs import refuse_opposite_signs
from hierddm.results.slopes import Slope, every_slope, in_digits, stack_slopes
from hierddm.results.storage import Record, load_record, record_bytes
from hierddm.results.tree import SAMPLE, build_tree

LEVELS: dict[str, Any] = {
    "group": estimates.cell_values,
    "subject": partial(estimates.cell_values, by_subject=True),
    "population_mean": partial(estimates.population_moments, moment="mean"),
    "population_sd": partial(estimates.population_moments, moment="sd"),
    "item": estimates.item_effects,
}
MOST_DENSE_VALUES = 500_000_000


class Fit(Pictures):
    """What `Model.fit` and `load` return. Tables are on the natural scale, with 95% intervals."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self._tables: dict[Any, pd.DataFrame] = {}

    @property
    def model(self) -> Model:
        return Model(**self.record.model.design.spec.keywords())

    @property
    def trials(self) -> Trials:
        return self.record.model.design.trials

    @property
    def diagnostics(self) -> Diagnostics:
        return self.record.diagnostics

    @property
    def settings(self) -> Settings:
        return self.record.settings

    @cached_property
    def idata(self) -> xr.DataTree:
        """For ArviZ. `log_likelihood()` gives the group that it leaves out."""
        return build_tree(self.record.model, self.record.draws)

    def _table(self, kind: Any) -> pd.DataFrame:
        if kind not in self._tables:
            self._tables[kind] = estimates.describe(kind(self.record.model, self.record.draws))
        return self._tables[kind].copy()

    def summary(self, level: str = "group") -> pd.DataFrame:
        """A row for each parameter and cell, with covariates at their mean.

        Args:
            level: "group" for the median subject, "subject" for each person, "population_mean" and
                "population_sd" for those moments over people, "item" for item effects.
        """
        if level not in LEVELS:
            raise InputError(f"level must be one of {', '.join(LEVELS)}, not {level!r}.")
        return self._table(LEVELS[level])

    def coefficients(self) -> pd.DataFrame:
        """On the link scale: the mean of the cells, each level's departure, slopes per unit."""
        return self._table(estimates.coefficients)

    def sds(self) -> pd.DataFrame:
        """The SD of each term between subjects or items, on the link scale."""
        return self._table(estimates.deviations)

    def correlations(self) -> pd.DataFrame:
        """Between subject effects."""
        return self._table(estimates.correlations)

    def subject_table(self) -> pd.DataFrame:
        """Posterior means with a row for each person and a column for each parameter and cell."""
        design = self.record.model.design
        within = [f for f in design.factors if f not in ("subject", *design.between)]
        labels, values = LEVELS["subject"](self.record.model, self.record.draws)
        names = estimates.Quantities(labels[["parameter", *within]], values).names
        long = labels.assign(
            name=[n.replace(" ", "_") for n in names], mean=values.mean(axis=(0, 1))
        )
        wide = long.pivot(index="subject", columns="name", values="mean")[long["name"].unique()]
        people = design.cells[["subject", *design.between]].drop_duplicates("subject")
        return people.merge(wide, on="subject", suffixes=("", "_estimate"))

    @cached_property
    def _far_density(self) -> FarDensity:
        return FarDensity(self.record.model, self.record.draws)

    def _bayes_factors(self, null: Null) -> dict[str, Any]:
        return bayes_factors(self.record.model, self.record.draws, null, self._far_density)

    def contrast(
        self,
        parameter: str,
        first: Mapping[str, Any],
        second: Mapping[str, Any] | float,
        rope: float | tuple[float, float] | None = None,
        *,
        across: Sequence[Mapping[str, Any]] | None = None,
    ) -> pd.DataFrame:
        """`first` minus `second` for the median subject, over the same cells of other factors.

        Args:
            parameter: A free parameter.
            first: A level or a list of levels for any factors, and a value for any covariates.
            second: Likewise, or a number to test `first` against.
            rope: A half-width or (low, high), within which a difference is too small to matter.
            across: The two sides of a second contrast, for a difference of differences. That is
                on the link scale.

        Returns:
            One row: the interval, `p_direction`, `in_rope`, and the columns of `bayes_factor`.

        Example:
            >>> fit.contrast("a", {"task": "hard"}, {"task": "easy"})
            >>> fit.contrast("z", {}, 0.5)
            >>> groups = {"group": "control"}, {"group": "patient"}
            >>> fit.contrast("a", {"task": "hard"}, {"task": "easy"}, across=groups)
        """
        difference = Difference.of(self.record.model.design, parameter, first, second, across)
        null = difference.null()
        difference.check_signs(self.record.draws.pooled.x)
        return difference.table(self.record.draws, rope).assign(**self._bayes_factors(null))

    def bayes_factor(self, parameter: str, term: str) -> pd.DataFrame:
        """The evidence that a whole term has an effect on the median subject.

        Args:
            parameter: A free parameter.
            term: One term of its formula: a factor, a covariate, or an interaction with a colon.

        Returns:
            One row: `bf10`, the same with the term's prior half and twice as wide, `prior_sd`,
            the relative Monte Carlo error `bf10_error`, and `bf10_is_bound`, which is True where
            `bf10` is only the least that it can be.

        Example:
            >>> fit.bayes_factor("v", "group:difficulty")
        """
        design = self.record.model.design
        free_parameter(design, parameter)
        span = find_term(design, parameter, term)
        columns = {atom.column for atom in span.block.term}
        cells = [parameter_cells(design, parameter)]
        refuse_opposite_signs(design, self.record.draws.pooled.x, parameter, cells, columns)
        factors = self._bayes_factors(term_null(design, span))
        return pd.DataFrame([{"parameter": parameter, "term": term, **factors}])

    def slopes(
        self,
        parameter: str | None = None,
        covariate: str | None = None,
        at: float | None = None,
        link: bool = False,
    ) -> pd.DataFrame:
        """The change in a parameter per unit of a covariate, in each cell.

        Args:
            parameter: With `covariate`, one slope, which then gets the columns of `bayes_factor`.
                Without them, every slope in the model.
            covariate: A column of numbers in the parameter's formula.
            at: Where on a curve, in place of the covariate's mean.
            link: On the link scale, in place of the natural one.

        Example:
            >>> fit.slopes("a", "theta")
        """
        design, draws = self.record.model.design, self.record.draws
        if parameter is None and covariate is None and at is None:
            return stack_slopes(design, [slope.table(draws, link) for slope in every_slope(design)])
        if parameter is None or covariate is None:
            raise InputError('Name both the parameter and the covariate: slopes("a", "theta").')
        slope = Slope(design, parameter, covariate, at)
        # Cells that the formula gives one slope share the work.
        first, same = distinct_rows(*(slope.weights / np.abs(slope.weights).max()).round(6).T)
        factors = pd.DataFrame([self._bayes_factors(slope.nulls()[k]) for k in first])
        return slope.table(draws, link).join(factors.iloc[same].reset_index(drop=True))

    def parameters_at(self, rows: Source | Trials, seed: int | None = None) -> pd.DataFrame:
        """Every parameter at new rows, which are read as the fit's trials were. Rows that name
        nobody are the median subject's; an unknown subject or item is drawn from the population."""
        new = NewRows(self.record.model, rows)
        quantities = new.parameters(self.record.draws, np.random.default_rng(seed))
        return estimates.describe(quantities, with_mixing=False)

    def predict(
        self, rows: Source | Trials | None = None, draws: int = 50, seed: int | None = None
    ) -> pd.DataFrame:
        """Simulated trials for each of `draws` posterior draws: of the fitted design, or of new
        rows as for `parameters_at`. Deadlines and `rt_range` apply as they did to the data.
        The rows' own response columns get the prefix `observed_`."""
        model, pooled, rng = (
            self.record.model,
            self.record.draws.pooled,
            np.random.default_rng(seed),
        )
        chosen = pooled[spaced(len(pooled), max(draws, 0))]
        if rows is not None:
            new = NewRows(model, rows)
            real = {name: f"observed_{name}" for name in self.trials.outcome_columns}
            return simulated_table(
                new.frame.rename(columns=real), len(chosen), new.simulate(chosen, rng)
            )
        frame = self.trials.frame.drop(columns=list(self.trials.outcome_columns), errors="ignore")
        return simulated_table(frame, len(chosen), (model.simulate(x, rng) for x in chosen.x))

    @cached_property
    def _scores(self) -> pd.DataFrame:
        return score_trials(self.record.model, self.record.draws.pooled.x)

    def loo(self) -> Criterion:
        """PSIS-LOO over trials, with `.elpd`, `.se`, `.p`, `.elpd_i` and `.pareto_k`."""
        return criterion(self._scores, "loo", self.record.draws.lp.size)

    def waic(self) -> Criterion:
        """WAIC over trials, on the elpd scale."""
        return criterion(self._scores, "waic", self.record.draws.lp.size)

    def trial_table(self) -> pd.DataFrame:
        """Each trial's source row, LOO score, Pareto k, and probability of being a contaminant."""
        frame = self.trials.frame[["subject", "rt", "upper"]]
        return pd.concat([self.trials.source, frame, self._scores], axis=1)

    def log_likelihood(self) -> xr.DataArray:
        """Every trial's log likelihood at every draw. `loo` and `waic` do not need it."""
        draws = self.record.draws
        if draws.lp.size * len(self.trials) > MOST_DENSE_VALUES:
            raise InputError(
                "The dense log likelihood would pass 4 GB. Use loo() or trial_table()."
            )
        values = np.array([self.record.model.pointwise(x) for x in draws.pooled.x])
        return xr.DataArray(estimates.by_chain(draws, values), dims=(*SAMPLE, "trial"), name="rt")

    def extend(
        self, draws: int | None = None, checkpoint: str | Path | None = None, progress: bool = True
    ) -> "Fit":
        """A fit with these draws and `draws` more in each chain (by default, as many again).

        Each chain starts near its last draw, and repeats a short warm-up.
        """
        from hierddm.api.fitting import run_fit

        kept = self.diagnostics.draws
        if draws is not None and draws < 1:
            raise InputError(f"draws must be at least 1, not {draws!r}.")
        settings = replace(self.settings, draws=kept + (draws or kept))
        return Fit(run_fit(self.record.model, settings, checkpoint, progress, self.record.draws))

    def save(
        self, path: str | Path, overwrite: bool = False, keep_columns: Sequence[str] = ()
    ) -> None:
        """Write one NetCDF file, which `load` gives back and ArviZ can open.

        Args:
            path: The file.
            overwrite: Whether to replace a file that is there.
            keep_columns: Columns of the trials to save although the model does not use them.

        Example:
            >>> fit.save("fit.nc", keep_columns=["block"])
        """
        if Path(path).expanduser().exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another name, or pass overwrite=True.")
        content = record_bytes(self.record, self.idata, keep_columns)
        with replacing(path) as temporary:
            temporary.write_bytes(content)

    def _heading(self) -> list[str]:
        design = self.record.model.design
        return [str(self.diagnostics), self.trials.describe()[0], *conventions(design.spec, design)]

    def _shown(self) -> dict[str, pd.DataFrame]:
        """The tables that stand for the fit, by title."""
        tables = {"The median subject, with 95% intervals:": self.summary().round(3)}
        if len(slopes := self.slopes()):
            tables["Slopes, per unit:"] = in_digits(slopes).round(3)
        return {title: table.round({"ess_bulk": 0}) for title, table in tables.items()}

    def __repr__(self) -> str:
        parts = [f"{k}\n{t.to_string(index=False, na_rep='')}" for k, t in self._shown().items()]
        return "\n".join([*self._heading(), *parts])

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in self._heading())
        tables = self._shown().items()
        return lines + "".join(f"<p>{k}</p>{t.to_html(index=False, na_rep='')}" for k, t in tables)


def load(path: str | Path) -> Fit:
    """Open a fit that `Fit.save` or `hierddm fit` wrote. No code in the file is run."""
    fit = Fit(load_record(Path(path).expanduser()))
    if not fit.diagnostics.converged:
        warnings.warn(str(fit.diagnostics), ConvergenceWarning, stacklevel=2)
    return fit

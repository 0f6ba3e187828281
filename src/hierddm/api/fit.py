"""`Fit`: a sampled posterior, and all that can be asked of it."""

import html
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hierddm.api.model import Model
from hierddm.api.pictures import Pictures
from hierddm.data.trials import Trials
from hierddm.errors import ConvergenceWarning, InputError
from hierddm.model.description import conventions
from hierddm.model.settings import Diagnostics, Settings
from hierddm.results import estimates
from hierddm.results.criteria import Criterion, criterion, score_trials
from hierddm.results.new_data import NewRows, simulated_table, spaced
from hierddm.results.storage import Record, load_record, save_record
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

    def contrast(
        self,
        parameter: str,
        first: Mapping[str, Any],
        second: Mapping[str, Any],
        rope: float | tuple[float, float] | None = None,
    ) -> pd.DataFrame:
        """`first` minus `second`, each naming cells as in `{"condition": "speed"}`.

        Gives the interval, `p_direction`, the share `in_rope`, and the Savage-Dickey `bf10` with
        its values under a prior on the difference that is half and twice as wide.
        """
        from hierddm.results.contrasts import contrast

        return contrast(self.record.model, self.record.draws, parameter, first, second, rope)

    def slopes(
        self, parameter: str, covariate: str, at: float | None = None, link: bool = False
    ) -> pd.DataFrame:
        """The change per unit of a covariate in each cell, at its mean or `at` a value."""
        from hierddm.results.contrasts import slopes

        return slopes(self.record.model, self.record.draws, parameter, covariate, at, link)

    def parameters_at(self, rows: pd.DataFrame, seed: int | None = None) -> pd.DataFrame:
        """Every parameter at new rows. With no `subject` column they are the median subject's; an
        unknown subject or item is drawn from the population."""
        new = NewRows(self.record.model, rows)
        quantities = new.parameters(self.record.draws, np.random.default_rng(seed))
        return estimates.describe(quantities, with_mixing=False)

    def predict(
        self, rows: pd.DataFrame | None = None, draws: int = 50, seed: int | None = None
    ) -> pd.DataFrame:
        """Simulated trials for each of `draws` posterior draws: of the fitted design, or of new
        rows as for `parameters_at`. Deadlines and `rt_range` apply as they did to the data."""
        model, pooled, rng = (
            self.record.model,
            self.record.draws.pooled,
            np.random.default_rng(seed),
        )
        chosen = pooled[spaced(len(pooled), max(draws, 0))]
        if rows is not None:
            new = NewRows(model, rows)
            return simulated_table(new.frame, len(chosen), new.simulate(chosen, rng))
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

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write one NetCDF file, which `load` gives back whole and ArviZ can open."""
        if Path(path).exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another name, or pass overwrite=True.")
        save_record(self.record, self.idata, Path(path))

    def _heading(self) -> list[str]:
        design = self.record.model.design
        return [str(self.diagnostics), self.trials.describe()[0], *conventions(design.spec, design)]

    def __repr__(self) -> str:
        table = self.summary().round({"ess_bulk": 0}).round(3).to_string(index=False, na_rep="")
        return "\n".join([*self._heading(), "The median subject, with 95% intervals:", table])

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in self._heading())
        table = self.summary().round({"ess_bulk": 0}).round(3)
        return lines + table.to_html(index=False, na_rep="")


def load(path: str | Path) -> Fit:
    """Open a fit that `Fit.save` or `hierddm fit` wrote. No code in the file is run."""
    fit = Fit(load_record(Path(path)))
    if not fit.diagnostics.converged:
        warnings.warn(str(fit.diagnostics), ConvergenceWarning, stacklevel=2)
    return fit

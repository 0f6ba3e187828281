"""Experiment 2, the one with real data: every model refitted to the group quantiles."""

from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd

from hierddm import bundled
from hierddm.parallel import run_all
from hierddm.pointfit.quantile_data import QuantileData
from hierddm.pointfit.results import QuantileFit
from hierddm.pointfit.typed_table import read_quantiles
from hierddm.studies.paper import figures
from hierddm.studies.paper.part import Part, stacked
from hierddm.studies.paper.published import Published, published_fits


def group_data() -> QuantileData:
    return read_quantiles(bundled.path("data/paper/experiment2_group.csv"), upper="word")


def x2_at_published(published: Published, data: QuantileData) -> float:
    """Values that our copy of the paper has lost are fitted, with all the others held."""
    if published.complete:
        return published.fit(data, start=published.values, method="none").x2
    return published.fit(data, hold=published.values, starts=1).x2 if published.values else np.nan


def _refit(published: Published) -> tuple[dict[str, Any], QuantileFit]:
    data = group_data()
    fit = published.fit(data, start=published.values or None)
    ours, theirs = fit.statistics.iloc[0], published.result
    row = {
        "model": published.name,
        "x2": fit.x2,
        "published_x2": theirs["x2"],
        "x2_at_published": x2_at_published(published, data),
        "df": fit.df,
        "published_df": theirs.get("df"),
        "bic": fit.bic,
        "published_bic": theirs.get("bic"),
        **ours[["converged", "on_bound"]],
    }
    return row, fit


def run(executor: Executor | None) -> Part:
    models = list(published_fits("experiment2").values())
    rows, fits = zip(*run_all(_refit, models, executor), strict=True)
    pairs = list(zip(models, fits, strict=True))
    tables = {
        "experiment2": pd.DataFrame(rows).astype({"published_df": "Int64"}),
        "experiment2_parameters": pd.concat([m.beside(fit) for m, fit in pairs]),
        "experiment2_qpf": stacked({m.name: fit.qpf() for m, fit in pairs}),
    }
    drawn = {"experiment2": figures.statistic_beside_published(
        [m.title for m in models], tables["experiment2"], "x2", "Experiment 2: X² of each model"
    )}  # fmt: skip
    for m, fit in pairs:
        title = f"Experiment 2, {m.title}: X² = {fit.x2:.1f} (published {m.result['x2']})"
        drawn[f"experiment2_{m.name}"] = fit.plot_qpf(title=title)
    return Part("Experiment 2: refits to the real group data", tables, drawn)

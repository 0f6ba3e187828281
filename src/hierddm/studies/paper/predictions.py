"""The studies whose data are not public: predictions at the published parameters, and whether a
fit to those predictions, started elsewhere, gives the parameters back."""

from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd

from hierddm.parallel import run_all
from hierddm.plots.qpf import draw_qpf
from hierddm.pointfit.quantile_data import QuantileData, qpf_table
from hierddm.pointfit.results import QuantileFit
from hierddm.studies.paper.part import Part, stacked
from hierddm.studies.paper.published import Published, paper_tables, published_fits

SIMULATIONS = 250_000
"""More than usual: the parameters of the neurally inspired models lie along flat ridges."""
SMALLEST_SCALE = 0.05
"""Errors are relative to the published value, or to this where that is smaller."""


def recover(published: Published) -> QuantileFit:
    return published.fit(published.predict(), simulations=SIMULATIONS)


def largest_error(parameters: pd.DataFrame) -> dict[str, Any]:
    miss = (parameters["estimate"] - parameters["published"]).abs()
    error = miss / np.maximum(parameters["published"].abs(), SMALLEST_SCALE)
    return {"largest_error": error.max(), "in_parameter": parameters["parameter"][error.idxmax()]}


def distance(predictions: QuantileData, wiener: QuantileData) -> dict[str, float]:
    """From the Wiener model's predictions. All were fitted to the same data, so a large distance
    points to a misprint, or to a convention that we have misread."""
    keys = [*predictions.conditions, "response"]
    both = predictions.table().merge(wiener.table(), on=keys, suffixes=("", "_wiener"))
    return {
        "probability_gap": (both["probability"] - both["probability_wiener"]).abs().mean(),
        "median_lag": np.average(both["q50"] - both["q50_wiener"], weights=both["probability"]),
    }


def run(study: str, executor: Executor | None) -> Part:
    models, title = published_fits(study), paper_tables()[study]["title"]
    fits = dict(zip(models, run_all(recover, models.values(), executor), strict=True))
    parameters = {name: models[name].beside(fit) for name, fit in fits.items()}
    qpfs = {name: qpf_table(None, fit.observed, fit.lines) for name, fit in fits.items()}
    summary = pd.DataFrame(
        {
            "model": name,
            "conditions": len(fit.observed.conditions),
            "published_x2_of_data": models[name].result.get("x2", np.nan),
            "x2_of_recovery": fit.x2,
            **largest_error(parameters[name]),
            **distance(fit.observed, fits["wiener"].observed),
            **fit.statistics.iloc[0][["converged", "on_bound"]],
        }
        for name, fit in fits.items()
    )
    tables = {
        study: summary,
        f"{study}_parameters": pd.concat(parameters.values()),
        f"{study}_predictions": stacked({n: fit.observed.table() for n, fit in fits.items()}).drop(
            columns="trials_per_subject"
        ),
    }
    drawn = {
        f"{study}_{name}": draw_qpf(
            table, title=f"{title}, {models[name].title}: predictions, not data"
        )
        for name, table in qpfs.items()
    }
    return Part(f"{title}: predictions, and recovery of the published parameters", tables, drawn)

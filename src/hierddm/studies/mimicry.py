"""Model mimicry: how well one model can fit what another predicts."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd

from hierddm.errors import InputError
from hierddm.model.spec import Spec
from hierddm.parallel import Serial, run_all
from hierddm.pointfit.quantile_data import QuantileData
from hierddm.pointfit.quantiles import fit_quantiles
from hierddm.pointfit.results import QuantileFit


def mimic(source: QuantileFit | QuantileData, model: Any, **options: Any) -> QuantileFit:
    """Fit `model` to the predictions of a quantile fit, or to those of `predict_quantiles`.

    The options are those of `fit_quantiles`. The objective is "wls", as in Ratcliff & Smith (2004).
    """
    predictions = source.predicted if isinstance(source, QuantileFit) else source
    if not isinstance(predictions, QuantileData):
        raise InputError("The source must come from fit_quantiles or predict_quantiles.")
    spec = model if isinstance(model, Spec) else model.spec
    return fit_quantiles(spec, predictions, **{"objective": "wls", **options})


def discrepancies(fit: QuantileFit) -> dict[str, Any]:
    """How far a group fit lies from its data: the largest misses are in probability and seconds."""
    observed, predicted = fit.observed, fit.predicted
    return {
        "sse": fit.sse,
        "x2": fit.x2,
        "probability_miss": np.abs(observed.probability - predicted.probability).max(),
        "quantile_miss": np.nanmax(np.abs(observed.rt - predicted.rt)),
        **fit.statistics.iloc[0][["converged", "on_bound"]],
    }


def _row(job: tuple[Any, Spec, dict[str, Any]]) -> dict[str, Any]:
    source, spec, options = job
    return discrepancies(mimic(source, spec, executor=Serial(), **options))


def mimicry_table(
    sources: Mapping[str, QuantileFit | QuantileData],
    models: Mapping[str, Any] | None = None,
    *,
    executor: Executor | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Every model fitted to every other source's predictions, a row for each pair.

    Without `models`, they are those of the sources that are fits.
    """
    if models is None:
        models = {name: fit for name, fit in sources.items() if isinstance(fit, QuantileFit)}
    pairs = [(s, m) for s in sources for m in models if s != m]
    if not pairs:
        raise InputError("Mimicry needs a source, and a model with another name to fit to it.")
    jobs = [(sources[s], getattr(models[m], "spec", models[m]), options) for s, m in pairs]
    rows = pd.DataFrame(run_all(_row, jobs, executor))
    return pd.concat([pd.DataFrame(pairs, columns=["source", "fitted"]), rows], axis="columns")

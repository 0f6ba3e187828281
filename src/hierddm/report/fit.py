"""The report of one fit."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from hierddm.data.audit import audit
from hierddm.plots.checks import draw_curves, draw_histogram
from hierddm.plots.qpf import draw_qpf
from hierddm.report.methods import methods
from hierddm.report.page import Report, render_page
from hierddm.report.sketches import sketch_histogram, sketch_qpf
from hierddm.results.criteria import LEAST_DRAWS
from hierddm.results.predictive import tables
from hierddm.results.predictive.conditions import default_by
from hierddm.results.predictive.process import WALKS
from hierddm.results.predictive.truth import with_truth
from hierddm.results.slopes import in_digits

if TYPE_CHECKING:
    from hierddm.api.fit import Fit

MOST_DISTRIBUTIONS, MOST_TRIALS_LISTED, PERSON_STEPS = 16, 10, 24


def _people(fit: "Fit") -> Iterator[dict[str, Any]]:
    replicates, checks = fit.replicates, fit.misfits("subject").to_dict("records")
    selections = replicates.each_subject(), replicates.each_subject(by=())
    for check, by_condition, pooled in zip(checks, *selections, strict=True):
        density = tables.histogram(pooled, PERSON_STEPS)[["rt", "observed", "predicted"]]
        rt, observed, predicted = density.to_numpy().T.reshape(3, 2, -1)
        sketches = sketch_qpf(tables.qpf(by_condition))
        yield check | {"sketches": [*sketches, sketch_histogram(rt[0], observed, predicted)]}


def _figures(fit: "Fit", qpf: pd.DataFrame) -> dict[str, Any]:
    design = fit.record.model.design
    by = default_by(design)
    while len((selection := fit.replicates.select(by=by)).conditions) > MOST_DISTRIBUTIONS:
        by.pop()
    return {
        "qpf": draw_qpf(qpf),
        "histogram": draw_histogram(tables.histogram(selection)),
        "accuracy": draw_curves(tables.conditional_accuracy(selection)),
        "subjects": fit.plot_subjects(),
        "priors": fit.plot_prior_posterior(),
        "process": fit.plot_process() if design.spec.process.family.name in WALKS else None,
    }


def _scores(fit: "Fit") -> dict[str, Any] | None:
    if fit.record.draws.lp.size < LEAST_DRAWS:
        return None
    trials = fit.trial_table().drop(columns=["lppd", "p_waic"])
    return {
        "loo": fit.loo(),
        "waic": fit.waic(),
        "guesses": int((trials["p_contaminant"] > 0.5).sum()),
        "influential": trials.nlargest(MOST_TRIALS_LISTED, "pareto_k"),
    }


def fit_report(fit: "Fit", truth: pd.DataFrame | None = None) -> Report:
    summary, qpf = fit.summary() if truth is None else with_truth(fit.summary(), truth), fit.qpf()
    factors = qpf.attrs["factors"]
    sparse = qpf.loc[qpf["sparse"], [*factors, "response", "responses"]].drop_duplicates()
    checks = fit.misfits()
    return render_page(
        "fit",
        fit=fit,
        simulated=truth is not None,
        verdict=fit.verdict(),
        audit=audit(fit.trials, [f for f in fit.record.model.design.factors if f in factors]),
        summary=summary,
        slopes=in_digits(fit.slopes()),
        figures=_figures(fit, qpf),
        sparse=sparse,
        checks=checks,
        people=sorted(_people(fit), key=lambda person: -person["z"] * person["flagged"]),
        labels=fit.trials.labels,
        scores=_scores(fit),
        methods=methods(fit),
    )

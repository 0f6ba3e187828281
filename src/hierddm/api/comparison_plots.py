"""Pictures and a report of several fits of the same trials."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from hierddm.api.comparing import compare
from hierddm.api.fit import Fit
from hierddm.data.audit import audit
from hierddm.data.selection import as_list
from hierddm.errors import InputError
from hierddm.model.bound import BoundModel
from hierddm.plots.comparison import draw_comparison, draw_qpfs
from hierddm.plots.style import Target
from hierddm.report.methods import methods
from hierddm.report.page import Report, render_page
from hierddm.results.comparison import with_rivals_columns
from hierddm.results.predictive.conditions import By, default_by
from hierddm.results.predictive.ranking import ranking_sentences
from hierddm.results.slopes import in_digits


def plot_comparison(fits: Mapping[str, Fit], ic: str = "loo", ax: Target = None) -> Figure:
    """The tables of `compare`: each model against the best, in all and for each person."""
    return draw_comparison(compare(fits, ic), compare(fits, ic, by="subject"), ic, ax)


def _richest(fits: Mapping[str, Fit]) -> Fit:
    """The fit whose checks make the most conditions."""
    return max(fits.values(), key=lambda fit: len(fit.replicates.select().conditions))


def _beside(fit: Fit, fits: Mapping[str, Fit], by: By) -> Fit:
    """With any columns of `by` that it was saved without, and a rival has."""
    if {*as_list(by)}.isdisjoint(fit.trials.rules.get("left_out", ())):
        return fit
    rivals = (rival.record.model.design for rival in fits.values())
    design = with_rivals_columns(fit.record.model.design, rivals)
    return Fit(replace(fit.record, model=BoundModel.of(design)))


def plot_qpfs(fits: Mapping[str, Fit], subject: Any = None, by: By = None) -> Figure:
    """The QPFs side by side, all in the conditions of the model that has the most."""
    if not (isinstance(fits, Mapping) and fits and all(isinstance(f, Fit) for f in fits.values())):
        raise InputError(
            'plot_qpfs takes sampled fits by name, as in {"wiener": fit, "ou": other}.'
        )
    richest = _richest(fits)
    by = default_by(richest.record.model.design) if by is None else by
    complete = {fit: _beside(fit, fits, by) for fit in fits.values()}
    tables = {name: complete[fit].qpf(subject, by) for name, fit in fits.items()}
    lines = complete[richest].replicates.select(subject, by).lines
    for table in tables.values():
        table.attrs["lines"] = lines
    return draw_qpfs(tables)


def comparison_report(fits: Mapping[str, Fit], path: str | Path | None = None) -> Report:
    """One HTML page: the ranking, the QPFs side by side, and each model's verdict and methods."""
    loo, by_subject = compare(fits), compare(fits, by="subject")
    ranked, richest = {name: fits[name] for name in loo.index}, _richest(fits)
    return render_page(
        "comparison",
        ranking=ranking_sentences(loo),
        loo=loo,
        waic=compare(fits, "waic"),
        by_subject=by_subject,
        figures={"ranking": draw_comparison(loo, by_subject), "qpfs": plot_qpfs(ranked)},
        audit=audit(richest.trials, richest.record.model.design.factors),
        models={
            name: {
                "verdict": fit.verdict(),
                "summary": fit.summary(),
                "slopes": in_digits(fit.slopes()),
                "methods": methods(fit),
            }
            for name, fit in ranked.items()
        },
    ).written_to(path)

"""The paper's mimicry study, on the design and the published parameters of Experiment 1."""

from concurrent.futures import Executor

import pandas as pd

from hierddm.parallel import Serial, run_all
from hierddm.pointfit.results import QuantileFit
from hierddm.studies.mimicry import discrepancies, mimic
from hierddm.studies.paper import figures
from hierddm.studies.paper.part import Part, stacked
from hierddm.studies.paper.published import Published, paper_tables, published_fits

HEADROOM = 2
"""One counter mimics another ever better with more and smaller counts, so the sum of its criteria
may grow only to this many times the published one."""


def _without_window(published: Published) -> Published:
    """As in the paper. The accumulator then needs the random clock, or its quantiles would jump."""
    clock = {"clock": "random"} if published.spec.process.is_lattice else {}
    return published.changed(st=0, **clock)


def _fit(pair: tuple[Published, Published]) -> QuantileFit:
    """The search starts from the fitted model's own published values."""
    source, fitted = map(_without_window, pair)
    options = fitted.options | {"start": fitted.values, "starts": 1, "executor": Serial()}
    options["ceilings"] = {"a": HEADROOM * max(fitted.values["a"].values())}
    return mimic(source.predict(), fitted.spec, **options)


def run(executor: Executor | None) -> Part:
    models, pairs = published_fits("experiment1"), paper_tables()["mimicry"]["pairs"]
    jobs = [(models[pair["source"]], models[pair["fitted"]]) for pair in pairs]
    fits = run_all(_fit, jobs, executor)
    summary = pd.DataFrame(
        {
            "source": p["source"],
            "fitted": p["fitted"],
            "published_sse": p["sse"],
            **discrepancies(f),
        }
        for p, f in zip(pairs, fits, strict=True)
    )
    summary.insert(3, "sse_times_1000", 1000 * summary.pop("sse"))
    names = [f"{pair['fitted']}_to_{pair['source']}" for pair in pairs]
    titles = [f"{fitted.title} fitted to {source.title}" for source, fitted in jobs]
    drawn = {"mimicry": figures.statistic_beside_published(
        titles, summary.rename(columns={"sse_times_1000": "sse"}), "sse",
        "Mimicry: SSE (ours times 1,000)",
    )}  # fmt: skip
    for name, title, fit in zip(names, titles, fits, strict=True):
        drawn[f"mimicry_{name}"] = fit.plot_qpf(title=f"{title}: no real data")
    parameters = stacked({name: fit.table for name, fit in zip(names, fits, strict=True)}, "pair")
    tables = {"mimicry": summary.drop(columns="x2"), "mimicry_parameters": parameters}
    return Part("Mimicry: one model fitted to another's predictions", tables, drawn)

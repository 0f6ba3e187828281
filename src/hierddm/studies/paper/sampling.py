"""The sampling distribution of X2 for group data simulated from Experiment 1's Wiener fit."""

from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.trials import Trials
from hierddm.parallel import Serial, run_all
from hierddm.pointfit.quantiles import fit_quantiles
from hierddm.studies.paper import figures
from hierddm.studies.paper.part import Part
from hierddm.studies.paper.published import Published, paper_tables, published_fits

SPREADS = (0.0, 0.15, 0.3)
"""Each parameter's SD between subjects, as a share of its mean. The paper does not print them."""
WIDEST_START = 0.9
"""As a share of the narrower boundary separation."""


def _subject_theta(wiener: Published, spread: float, rng: np.random.Generator) -> np.ndarray:
    """A row for each condition. Draws are normal, cut off at two SDs."""

    def drawn(name: str) -> np.ndarray:
        value = wiener.values[name]
        if not isinstance(value, dict):
            return value * (1 + spread * np.clip(rng.standard_normal(), -2, 2))
        scales = 1 + spread * np.clip(rng.standard_normal(len(value)), -2, 2)
        own = pd.Series(value) * scales
        return own[wiener.conditions[wiener.spec.formulas[name].columns[0]]].to_numpy()

    p = {name: drawn(name) for name in wiener.values}
    sz = min(p.pop("sz_absolute"), WIDEST_START * p["a"].min()) / p["a"]
    return wiener.spec.process.theta({**p, "z": 0.5, "sz": sz})


def simulate_experiment(wiener: Published, spread: float, seed: int) -> Trials:
    design, rng = paper_tables()["sampling"], np.random.default_rng(seed)
    theta = np.vstack([_subject_theta(wiener, spread, rng) for _ in range(design["subjects"])])
    conditions = len(wiener.conditions)
    cell = np.arange(len(theta)).repeat(design["trials"] // conditions)
    rt, upper = wiener.spec.process.simulate(theta, cell, rng)
    frame = wiener.conditions.iloc[cell % conditions]
    frame = frame.assign(subject=cell // conditions, rt=rt, upper=upper)
    return Trials(frame, "accuracy", wiener.labels)


def _experiment(job: tuple[Published, float, int]) -> dict[str, Any]:
    wiener, spread, seed = job
    trials = simulate_experiment(wiener, spread, seed)
    fit = fit_quantiles(wiener.spec, trials, start=wiener.values, starts=2, executor=Serial())
    return {"spread": spread, "experiment": seed, "x2": fit.x2, "converged": fit.converged}


def run(executor: Executor | None) -> Part:
    wiener, design = published_fits("experiment1")["wiener"], paper_tables()["sampling"]
    jobs = [(wiener, spread, n + 1) for spread in SPREADS for n in range(design["experiments"])]
    each = pd.DataFrame(run_all(_experiment, jobs, executor))
    summary = each.groupby("spread", as_index=False).agg(
        mean=("x2", "mean"),
        sd=("x2", "std"),
        upper_05=("x2", lambda x2: x2.quantile(0.95)),
        converged=("converged", "all"),
    )
    summary = summary.assign(**{f"published_{k}": x for k, x in design["result"].items()})
    return Part(
        "The sampling distribution of X2, from simulated experiments",
        {"sampling": summary, "sampling_experiments": each},
        {"sampling": figures.sampling(each, design["result"])},
    )

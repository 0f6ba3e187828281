"""Maximum likelihood for each subject alone."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierddm.data.outcomes import refuse_outcomes
from hierddm.data.trials import Trials
from hierddm.errors import InputError
from hierddm.likelihood.contaminants import EVEN_SHARE
from hierddm.likelihood.observed import Observed, check_likelihood
from hierddm.likelihood.rows import Rows
from hierddm.model.design import Design
from hierddm.model.spec import Spec
from hierddm.parallel import run_all
from hierddm.pointfit.estimates import Solution, estimate_table, slope_table
from hierddm.pointfit.optimisers import (
    Minimum,
    Objective,
    Point,
    descend,
    hessian,
    lowest,
    positive,
)
from hierddm.pointfit.results import LikelihoodFit, drift_factors, general_notes, with_bounds
from hierddm.pointfit.space import Space, subject_spaces
from hierddm.pointfit.starts import check_count, dispersed_starts
from hierddm.pointfit.values import Values, equations

TOLERANCE, ROUGH_TOLERANCE = 1e-7, 1e-3
FLATTEST = 1e-6
"""Curvature below this, as on a bound, is rounding error."""


class Job(NamedTuple):
    rows: Rows
    space: Space
    starts: list[np.ndarray]


def minus_log_likelihood(rows: Rows, space: Space) -> Objective:
    def evaluate(y: np.ndarray, gradient: bool) -> Point:
        theta, saved = space.mapping.forward(space.x(y))
        result = rows.evaluate(theta, gradient)
        value = -result.total.sum()
        if not np.isfinite(value + result.gradient.sum()):
            return Point(np.inf)
        if not gradient:
            return Point(value)
        return Point(value, -space.mapping.backward(saved, result.gradient)[0] @ space.basis)

    return evaluate


def _maximise(job: Job) -> tuple[Minimum, np.ndarray]:
    objective, basis = minus_log_likelihood(job.rows, job.space), job.space.basis
    rough = lowest([descend(objective, y, ROUGH_TOLERANCE) for y in job.starts], 0.0)
    best = descend(objective, rough.at, TOLERANCE)
    information = positive(hessian(objective, best.at), FLATTEST)
    return best, basis @ np.linalg.solve(information, basis.T)


def fit_ml(
    spec: Spec,
    trials: Trials,
    *,
    starts: int = 5,
    start: Values | None = None,
    hold: Values | None = None,
    seed: int = 0,
    executor: Any = None,
) -> LikelihoodFit:
    """Maximise each subject's likelihood, with contaminants, deadlines and RT range as in `fit`.

    Args:
        starts: How many searches to run for each subject. The best is kept.
        start: Values for the first search, as {"t": 0.4, "a": {"speed": 0.8}} or a fit's table.
        hold: Values to keep fixed in some cells only, in the same form.
        seed: For the other starting places. Any executor gives the same result.
        executor: Where to run the subjects. By default on all local cores.
    """
    if not isinstance(trials, Trials):
        raise InputError("fit_ml needs single trials: read them with read_trials.")
    starts, seed = check_count("starts", starts), check_count("seed", seed, least=0)
    check_likelihood(spec.process, spec.given.get("st") == 0)
    refuse_outcomes(trials, spec.columns)
    # One person's few contaminants cannot tell which kind they are.
    design = Design.build(spec.with_defaults(fast_share=EVEN_SHARE), trials, hierarchical=False)
    guess, held = equations(design, start), equations(design, hold, exact=True)
    jobs, counts = [], []
    for subject, (space, rows, cell) in zip(
        design.subjects, subject_spaces(design, held), strict=True
    ):
        own = trials.subset(rows)
        rt = own.frame["rt"].dropna().to_numpy()
        if len(rt) <= space.size:
            raise InputError(
                f"Subject {subject} has {len(rt)} responses for {space.size} parameters. Exclude "
                "that subject, or use `fit`, which shares information between subjects."
            )
        fast = rt.min() if design.fixed.get("contaminants") == 0 else np.quantile(rt, 0.05)
        places = dispersed_starts(space, fast, starts, seed)
        places[0] = space.moved(places[0], guess)
        observed = Observed.build(spec.process, own, cell, cell.max() + 1, design.contaminants)
        jobs.append(Job(observed.rows, space, places))
        counts.append(len(own))
    found = run_all(_maximise, jobs, executor)

    nll = np.array([best.value for best, _ in found])
    if not np.isfinite(nll).all():
        raise InputError(
            f"Some of subject {design.subjects[np.isinf(nll).argmax()]}'s trials are impossible at "
            "every start. Free t or contaminants, or check the fixed values."
        )
    solutions = [Solution(j.space, b.at, cov) for j, (b, cov) in zip(jobs, found, strict=True)]
    table = estimate_table(design, solutions, by_subject=True)
    size = np.array([job.space.identified() for job in jobs])
    statistics = pd.DataFrame({
        "subject": design.subjects, "trials": counts, "parameters": size, "nll": nll,
        "aic": 2 * nll + 2 * size, "bic": 2 * nll + size * np.log(counts),
        "converged": [best.converged for best, _ in found],
    })  # fmt: skip
    notes = general_notes(design, bool((size < [job.space.size for job in jobs]).any()))
    if design.fixed.get("contaminants") != 0:
        notes.append(str(design.contaminants))
    return LikelihoodFit(
        spec, table, slope_table(design, solutions, True), with_bounds(statistics, table),
        design.fixed, f"{spec.process.family.title}: maximum likelihood for each subject",
        tuple(notes), drift_factors(design), trials, tuple(design.factors),
        np.vstack([space.theta(y) for space, y, _ in solutions]), design.cell_of_trial,
        design.contaminants,
    )  # fmt: skip

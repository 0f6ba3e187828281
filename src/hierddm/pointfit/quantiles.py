"""Fits to RT quantiles and response probabilities, for any family."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.messages import plural
from hierddm.data.outcomes import refuse_outcomes
from hierddm.data.selection import as_list
from hierddm.data.trials import Trials
from hierddm.errors import InputError
from hierddm.likelihood.contaminants import RtScale
from hierddm.likelihood.process import DECISIONS_ONLY
from hierddm.model.design import Design
from hierddm.model.spec import Spec
from hierddm.parallel import run_all
from hierddm.pointfit.estimates import Solution, estimate_table, slope_table
from hierddm.pointfit.objectives import OBJECTIVES, make_bins
from hierddm.pointfit.quantile_data import QuantileData
from hierddm.pointfit.quantile_search import METHODS, MORE, Search
from hierddm.pointfit.results import QuantileFit, drift_factors, general_notes, with_bounds
from hierddm.pointfit.space import Equations, subject_spaces
from hierddm.pointfit.starts import check_count, dispersed_starts
from hierddm.pointfit.typed_table import read_quantiles
from hierddm.pointfit.values import Values, complete_coefficients, equations
from hierddm.results.quantiles import LEVELS, check_levels

type Data = Trials | QuantileData | pd.DataFrame | str | os.PathLike[str]

SIMULATIONS, MOST_COUNTS = 50_000, 60


def quantile_design(spec: Spec, data: QuantileData) -> Design:
    """Contaminants are off unless the model names them, and grouped terms are left out."""
    spec = spec.with_defaults(**DECISIONS_ONLY).at_scale(RtScale.of(data.rt))
    if spec.given["omissions"] != 0:
        raise InputError("A quantile fit sees only trials with a response: remove omissions=.")
    if spec.process.options.get("clock") == "fixed" and spec.given.get("st") == 0:
        raise InputError(
            'With clock="fixed" and st = 0 every RT is a whole number of steps, so quantiles '
            'jump. Free st, or use clock="random".'
        )
    trials = data.as_trials()
    unused = {name: 0 for name in spec.columns if name not in ["subject", *_factors(spec)]}
    trials = replace(trials, frame=trials.frame.assign(**unused | dict(trials.frame.items())))
    return Design.build(spec, trials, hierarchical=False)


def _factors(spec: Spec) -> list[str]:
    terms = (term for formula in spec.formulas.values() for term in formula.terms)
    return list(dict.fromkeys(atom.column for term in terms for atom in term))


def _summarise(
    spec: Spec, trials: Trials, levels: Any, by: Any, by_subject: bool, fewest: int
) -> QuantileData:
    factors = [*_factors(spec), *as_list(by)]
    trials = trials.spelt_as(factors)
    trials.require(factors, {*spec.label_columns, *as_list(by)})
    refuse_outcomes(trials, factors)
    # Columns keep the order that they have in the data.
    data = QuantileData.from_trials(
        trials, [name for name in trials.frame if name in factors], check_levels(levels)
    )
    if np.median(data.trials) < len(data.levels):
        raise InputError(
            f"Split by {', '.join(data.conditions)}, most cells have fewer than "
            f"{len(data.levels)} trials, too few for quantiles. Bin any covariate or deadline that "
            "changes from trial to trial, or use `fit_ml` or `fit`."
        )
    return (data if by_subject else data.averaged()).without_sparse(fewest)


def _check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def _check_data(data: QuantileData, objective: str, by_subject: bool) -> None:
    if by_subject and "subject" not in data.conditions:
        raise InputError("by_subject needs trials, or a quantile table with a `subject` column.")
    if objective in ("chi2", "g2") and not (data.trials > 0).all():
        raise InputError(f"{objective} needs a column trials_per_subject in the quantile table.")


def _notes(search: Search, data: QuantileData) -> list[str]:
    notes = []
    if bare := int(np.isnan(data.rt).all(axis=2).sum()):
        notes.append(f"{plural(bare, 'response')} too rare for quantiles: one bin each.")
    if data.as_trials().truncated or "deadline" in data.conditions:
        notes.append("Predictions are given a response inside the RT range and any deadline.")
    if search.whole_criteria:
        notes.append("The criteria a * z and a * (1 - z) are whole numbers.")
    if search.noisy:
        notes.append(
            f"Simulated with {search.simulations:,} trials a cell and scored on "
            f"{MORE * search.simulations:,} fresh ones: a minimum only to within simulation noise."
        )
    return notes


def fit_quantiles(
    spec: Spec,
    data: Data,
    *,
    objective: str = "x2",
    by_subject: bool = False,
    quantiles: Sequence[float] | None = None,
    by: str | Sequence[str] | None = None,
    fewest: int = 5,
    method: str = "gradient",
    starts: int | None = None,
    start: Values | None = None,
    hold: Values | None = None,
    ceilings: Values | None = None,
    whole_criteria: bool = False,
    simulations: int = SIMULATIONS,
    seed: int = 0,
    upper: Any = None,
    stimulus: str | None = None,
    rt_range: Sequence[float | None] | None = None,
    executor: Any = None,
) -> QuantileFit:
    """Fit quantile-averaged group data, or each subject alone.

    Args:
        data: Trials, or a quantile table as a DataFrame or a file.
        objective: "x2" (the paper's), "chi2" (Pearson's), "g2" (which minimises BIC) or "wls".
        quantiles: For trials: the levels, by default .1, .3, .5, .7 and .9.
        by: For trials: columns that split the conditions although no formula names them.
        fewest: For trials: a response given less often than this is one bin, with no quantiles.
        method: "gradient", "simplex" (with restarts, as in the paper), or "none" to score `start`.
        starts: How many searches to run: by default 4, or 1 for SIMPLEX.
        start: Values for the first search, as {"t": 0.4, "a": {"speed": 0.8}} or a fit's table.
        hold: Values to keep fixed in some cells only, in the same form.
        ceilings: Upper limits, in the same form. With whole criteria, a is at most 60 by default.
        whole_criteria: Make both criteria of the Poisson counter whole numbers.
        simulations: Trials a cell, for a family that has only a simulator.
        seed: For the starts and the simulations. Any executor gives the same result.
        upper: For a table, as in `read_quantiles`.
        stimulus: Likewise.
        rt_range: Likewise.
        executor: Where to run the subjects. By default on all local cores.
    """
    _check_choice("objective", objective, OBJECTIVES)
    _check_choice("method", method, METHODS)
    _check_choice("by_subject", by_subject, (False, True))
    _check_choice("whole_criteria", whole_criteria, (False, True))
    starts = (1 if method == "simplex" else 4) if starts is None else check_count("starts", starts)
    simulations, seed = check_count("simulations", simulations, 1000), check_count("seed", seed, 0)
    if whole_criteria and spec.process.family.name != "poisson":
        raise InputError("whole_criteria is for the Poisson counter, whose criteria are counts.")
    if method == "none" and start is None:
        raise InputError('method="none" scores given values: pass them as start=.')
    if isinstance(data, Trials | QuantileData) and (upper, stimulus, rt_range) != (None,) * 3:
        raise InputError("For trials, give upper, stimulus and rt_range to read_trials.")
    if isinstance(data, Trials):
        spec = spec.at_scale(RtScale.of(data.frame["rt"]))
        levels = LEVELS if quantiles is None else quantiles
        data = _summarise(spec, data, levels, by, by_subject, check_count("fewest", fewest))
    elif quantiles is not None or by is not None:
        raise InputError("quantiles= and by= are for trials: a quantile table has its own.")
    elif not isinstance(data, QuantileData):
        data = read_quantiles(
            data, upper=upper, stimulus=stimulus, rt_range=rt_range, spelling=spec.columns
        )
    data = data if by_subject else data.averaged()
    _check_data(data, objective, by_subject)

    design = quantile_design(spec, data)
    guess, held = equations(design, start), equations(design, hold, exact=True)
    if ceilings is None and whole_criteria and "a" in design.predictors:
        ceilings = {"a": MOST_COUNTS}
    tops = equations(design, ceilings)
    if method == "none" and start is not None:
        complete_coefficients(design, start)
    searches, owned = [], []
    for subject, (space, rows, cell) in zip(
        design.subjects, subject_spaces(design, held), strict=True
    ):
        own = data.subset(rows)
        proportions = len(make_bins(own).side) - len(cell)
        if (proportions < space.size and method != "none") or np.isnan(own.rt).all():
            raise InputError(
                f"The data{f' of subject {subject}' * by_subject} give {proportions} free "
                f"proportions for {space.size} parameters. Fix some, or add quantiles or trials."
            )
        places = dispersed_starts(space, np.nanmin(own.rt), starts, seed)
        given = None if start is None else space.moved(places.pop(0), guess)
        own_tops = Equations(*(part[space.determines(tops.weights)] for part in tops))
        searches.append(Search(
            spec.process, design.contaminants, own, cell, space, own_tops, given, places, objective,
            method, whole_criteria, simulations, seed,
        ))  # fmt: skip
        owned.append(rows)
    outcomes = run_all(Search.run, searches, executor)

    probability, rt = np.empty_like(data.probability), np.empty_like(data.rt)
    solutions = []
    for search, rows, outcome in zip(searches, owned, outcomes, strict=True):
        probability[rows], rt[rows] = outcome.probability, outcome.rt
        solutions.append(Solution(search.space, search.space.locate(outcome.x)))
    table = estimate_table(design, solutions, by_subject, tops)
    statistics = pd.DataFrame([{**o.statistics, "converged": o.converged} for o in outcomes])
    if by_subject:
        statistics.insert(0, "subject", design.subjects)
    unidentified = bool((statistics["parameters"] < [s.space.size for s in searches]).any())
    how = "given values, not fitted," if method == "none" else f"minimum {objective.upper()}"
    whom = "each subject's" if by_subject else "group"
    return QuantileFit(
        design.spec, table, slope_table(design, solutions, by_subject),
        with_bounds(statistics, table), design.fixed,
        f"{spec.process.family.title}: {how} for {whom} quantiles",
        (*general_notes(design, unidentified), *_notes(searches[0], data)),
        drift_factors(design), data, replace(data, probability=probability, rt=rt, people=None),
    )  # fmt: skip

"""Simulation, and studies that fit many simulated data sets."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import fields, replace
from itertools import product
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
from matplotlib.figure import Figure

from hierddm.api.fit import Fit
from hierddm.api.model import Model
from hierddm.data.selection import as_list
from hierddm.data.trials import Trials
from hierddm.errors import InputError
from hierddm.likelihood.contaminants import RtScale, Uniform
from hierddm.model.design import Design
from hierddm.model.draws import spaced
from hierddm.model.file import check_keys
from hierddm.model.settings import Settings
from hierddm.model.spec import Spec
from hierddm.plots import studies as plots
from hierddm.plots.style import Target
from hierddm.results.criteria import LEAST_DRAWS
from hierddm.studies import reports
from hierddm.studies.calibration import RANKED_DRAWS, measure_ranks
from hierddm.studies.confusion import measure_loo
from hierddm.studies.layout import Layout, anonymous, as_trials, check_count, resized
from hierddm.studies.power import Contrast
from hierddm.studies.recovery import measure_recovery
from hierddm.studies.replicates import Job, Measure, Outcome, Runner
from hierddm.studies.simulation import Posterior, Scenario, Simulation, with_new_ids

type Truth = Mapping[str, Any] | None

POSTERIOR_DRAWS = 500


class StudyOptions(TypedDict, total=False):
    """The keywords that every study takes. The first six are those of `Model.fit`."""

    draws: int | None
    tune: int | None
    chains: int
    sampler: str
    max_draws: int
    target_accept: float
    seed: int | None
    """Gives the same results on any executor."""
    cores: int | None
    """How many fits run at once, each on one core, when there is no `executor`."""
    executor: Executor | None
    checkpoint: str | Path | None
    """A folder where each replicate is saved. The same call carries on from them."""
    progress: bool


class Recovery(reports.Recovery):
    def plot(self, level: str | None = None, ax: Target = None) -> Figure:
        """Estimates against true values: by default each subject's, or else the group's."""
        return plots.plot_recovery(self.results, level, ax)


class Calibration(reports.Calibration):
    def plot(self, level: str | None = None, ax: Target = None) -> Figure:
        """Each quantity's empirical CDF of ranks minus the uniform one, over the band."""
        return plots.plot_calibration(self.curves(), level, ax)


class ModelRecovery(reports.ModelRecovery):
    def plot(self, ax: Target = None) -> Figure:
        return plots.plot_confusion(self.summary(), ax)


class Power(reports.Power):
    def plot(self, ax: Target = None) -> Figure:
        return plots.plot_power(self.summary(), ax)


def _spec(source: Model | Fit) -> Spec:
    if isinstance(source, Fit):
        design = source.record.model.design
        spec = design.spec.at_scale(RtScale.of(design.trials.frame["rt"]))
        if isinstance(design.contaminants, Uniform):
            return replace(spec, contaminant_max=design.contaminants.longest)
        return spec
    if not isinstance(source, Model):
        raise InputError(f"A Model or a Fit is needed here, not a {type(source).__name__}.")
    return source.spec


def _pinned(spec: Spec, scenario: Scenario) -> Spec:
    """With the scenario's contaminants and time scale, unless it names its own."""
    made = scenario.spec
    longest = spec.contaminant_max or (None if "fast_share" in spec.given else made.contaminant_max)
    return replace(spec, contaminant_max=longest, rt_scale=spec.rt_scale or made.rt_scale)


def _scenario(
    source: Model | Fit, design: Layout | None, truth: Truth, keep: Sequence[str] | None = None
) -> Scenario:
    """Real people get new ids. Given columns to `keep`, their other unused ones go."""
    spec = _spec(source)

    def disguised(trials: Trials) -> Trials:
        if trials.omitted.all():  # laid out, not observed
            return trials
        trials = trials if "subject" in as_list(keep) else anonymous(trials)
        return trials if keep is None else trials.for_saving(spec.columns, keep)

    if isinstance(source, Fit):
        if truth is not None:
            raise InputError("A fit's posterior is its truth. To state values, pass fit.model.")
        pooled = source.record.draws.pooled
        kept = pooled[spaced(len(pooled), POSTERIOR_DRAWS)]
        own = with_new_ids(source.record.model.design, disguised(source.trials))
        posterior = Posterior(own, kept.x, kept.spread, same_people=design is None)
        layout = own.trials if design is None else disguised(as_trials(design))
        return Scenario(spec, layout, posterior)
    if not isinstance(truth, Mapping | None):
        raise InputError('truth must be values such as {"v": 1.5}, or None to draw from the prior.')
    return Scenario.stated(spec, disguised(as_trials(design)), truth)  # type: ignore[arg-type]


def resized_design(
    source: Model | Fit, design: Layout | None, subjects: int | None, trials: int | None
) -> Trials:
    """With other numbers of subjects, and of trials in each of the model's cells."""
    whole = _scenario(source, design, None)
    factors = [*Design.build(whole.spec, whole.layout).factors, *filter(None, [whole.spec.sd_by])]
    layout = design if isinstance(design, Mapping) else whole.layout
    return resized(layout, list(dict.fromkeys(factors)), subjects, trials)


def _run(
    jobs: list[Job], identity: dict[str, Any], options: StudyOptions, least_draws: int = 0
) -> Outcome:
    check_keys(options, StudyOptions.__annotations__, "The study")
    rest: dict[str, Any] = dict(options)
    settings = Settings(**{f.name: rest.pop(f.name) for f in fields(Settings) if f.name in rest})
    if settings.chains * (settings.draws or settings.max_draws) < least_draws:
        raise InputError(f"This study needs at least {least_draws} draws over all chains.")
    outcome = Runner(settings, **rest).run(jobs, identity)
    if missing := outcome.replicates["status"].isin(["failed", "lost"]).sum():
        warnings.warn(f"{missing} of {len(jobs)} fits failed or were lost.", stacklevel=3)
    return outcome


def _numbered(replicates: int) -> range:
    check_count("replicates", replicates)
    return range(replicates)


def _repeated(
    scenario: Scenario, fit_with: Model | None, measure: Measure, replicates: int
) -> tuple[list[Job], dict[str, Any]]:
    fitted = _pinned(_spec(fit_with), scenario) if fit_with else scenario.spec
    jobs = [Job({"replicate": k}, (k,), scenario, fitted, measure) for k in _numbered(replicates)]
    own = fitted.rt_scale if fitted.rt_scale != scenario.spec.rt_scale else None
    return jobs, scenario.identity() | {"fitted model": replace(fitted, rt_scale=own).keywords()}


def simulate(
    source: Model | Fit,
    design: Layout | None = None,
    truth: Truth = None,
    seed: int | None = None,
    keep_columns: Sequence[str] = (),
) -> Simulation:
    """Simulate one study. The result has `.trials`, and `.truth(level)` for the true values.

    Args:
        source: A model, or a fit, from whose posterior one draw is then taken.
        design: `Trials`; a DataFrame with a row a trial and a `subject` column; or a mapping with
            any of `subjects`, `trials` (a cell), `within`, `between`, `covariates`,
            `subject_covariates`, `items`, `coding`, `deadline` and `rt_range`. A fit with no design
            simulates its own people again; with a design it draws new people and items.
        truth: For each parameter a number or a table by level, and perhaps `slopes`, `sds`,
            `item_sds` and `correlations`. What it leaves out sits at the middle of its prior. With
            no truth, everything is drawn from the prior.
        seed: Repeats the simulation exactly.
        keep_columns: Columns of real trials to copy although the model does not use them. Real
            people's ids become s1, s2 and so on, in sorted order, unless "subject" is listed.

    Example:
        >>> design = {"subjects": 8, "trials": 80, "within": {"task": ["easy", "hard"]}}
        >>> truth = {"v": {"easy": 2.5, "hard": 1.0}, "a": 1.2, "sds": {"v": 0.3}}
        >>> study = simulate(Model(v="task"), design, truth, seed=1)
    """
    return _scenario(source, design, truth, keep_columns).simulate(
        np.random.default_rng(Settings(seed=seed).seed)
    )


def recover(
    source: Model | Fit,
    design: Layout | None = None,
    truth: Truth = None,
    *,
    replicates: int = 20,
    fit_with: Model | None = None,
    **options: Unpack[StudyOptions],
) -> Recovery:
    """Parameter recovery: simulate as `simulate` does, fit, and set estimates beside the truth.

    `fit_with` fits another model than the one that made the data.
    """
    scenario = _scenario(source, design, truth)
    jobs, identity = _repeated(scenario, fit_with, measure_recovery, replicates)
    return Recovery(_run(jobs, identity | {"kind of study": "recovery"}, options))


def calibrate(
    model: Model,
    design: Layout,
    *,
    replicates: int = 200,
    fit_with: Model | None = None,
    **options: Unpack[StudyOptions],
) -> Calibration:
    """Simulation-based calibration: truths from the prior must rank uniformly among the draws."""
    if isinstance(model, Fit):
        raise InputError("Calibration draws from the prior: pass fit.model and fit.trials.")
    jobs, identity = _repeated(_scenario(model, design, None), fit_with, measure_ranks, replicates)
    identity |= {"kind of study": "calibration"}
    return Calibration(_run(jobs, identity, options, 2 * RANKED_DRAWS))


def recover_models(
    sources: Mapping[str, Model | Fit],
    design: Layout | None = None,
    truths: Mapping[str, Truth] | None = None,
    *,
    replicates: int = 10,
    **options: Unpack[StudyOptions],
) -> ModelRecovery:
    """Model recovery: fit every model to `replicates` data sets from each, and count LOO's choices.

    `truths` gives stated values by the models' names. A model without any draws from its prior.
    """
    if not isinstance(sources, Mapping) or len(sources) < 2:
        raise InputError('Name two or more models or fits, as in {"wiener": fit, "ou": other}.')
    check_keys(truths or {}, sources, "truths")
    scenarios = {n: _scenario(s, design, (truths or {}).get(n)) for n, s in sources.items()}
    if len({scenario.spec.contaminant_max for scenario in scenarios.values()}) > 1:
        raise InputError("The models differ in contaminant_max, so their LOO is not comparable.")
    named = list(enumerate(scenarios.items()))
    jobs = [
        Job({"generating": made, "replicate": k, "fitted": name}, (row, k), scenario,
            replace(other.spec, rt_scale=scenario.spec.rt_scale), measure_loo, column)
        for k, (row, (made, scenario)), (column, (name, other))
        in product(_numbered(replicates), named, named)
    ]  # fmt: skip
    models = [[name, scenario.identity()] for name, scenario in scenarios.items()]
    identity = {"kind of study": "model recovery", "models, design or truths": models}
    return ModelRecovery(_run(jobs, identity, options, LEAST_DRAWS), list(sources))


def power(
    source: Model | Fit,
    design: Layout | None = None,
    truth: Truth = None,
    *,
    contrast: tuple[str, Mapping[str, Any], Mapping[str, Any]],
    subjects: int | Iterable[int],
    trials: int | Iterable[int],
    replicates: int = 50,
    **options: Unpack[StudyOptions],
) -> Power:
    """How often the 95% interval of a contrast excludes zero, at each size of study.

    Args:
        source: With `design` and `truth`, as for `simulate`. Every replicate has new people.
        contrast: The arguments of `Fit.contrast`: `("v", {"task": "easy"}, {"task": "hard"})`.
        subjects: The numbers of people to try, over all groups together.
        trials: The numbers of trials to try, for each person and cell.
        replicates: For each combination of the two.
    """
    if not isinstance(contrast, tuple | list) or len(contrast) != len(Contrast._fields):
        raise InputError('Write contrast as ("v", {"task": "easy"}, {"task": "hard"}).')
    asked, whole = Contrast(*contrast), _scenario(source, design, truth)
    example = whole.simulate(np.random.default_rng(0))
    asked.check(example)
    counts = (dict.fromkeys(n if isinstance(n, Iterable) else [n]) for n in (subjects, trials))
    jobs = []
    for people, each in product(*counts):
        layout = resized_design(source, design, people, each)
        scenario = replace(_scenario(source, layout, truth), spec=whole.spec)
        labels = {"subjects": int(people), "trials": int(each)}
        jobs += [
            Job(
                labels | {"replicate": k},
                (*labels.values(), k),
                scenario,
                whole.spec,
                asked.measure,
            )
            for k in _numbered(replicates)
        ]
    if not jobs:
        raise InputError("subjects and trials each need at least one number.")
    identity = whole.identity() | {"kind of study": "power", "contrast": asked}
    return Power(_run(jobs, identity, options))

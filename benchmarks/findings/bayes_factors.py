"""Bayes factors beside brute force: umbrella sampling, joined by the multistate Bennett ratio.

The study is fitted again under a ladder of narrow priors that lead from the estimate to zero. Where
neighbours overlap, their draws give the ratio of their marginal likelihoods. The last is the null.
"""

from dataclasses import replace
from itertools import count

import numpy as np
from scipy import stats
from scipy.special import logsumexp

import hierddm as hd
from findings.people import CONTROL, EASY, HARD, PATIENT, answered, layout, normal_people, read
from hierddm.api.fitting import run_fit
from hierddm.model.bound import BoundModel
from hierddm.model.priors import EffectPrior
from hierddm.model.settings import Settings

SAMPLING = {"chains": 2, "draws": 300, "cores": 1}
STEP = 1.6
"""Between neighbouring rungs, in SDs of their draws."""
# The column, the parameter, the people, the SD of their effect, and its sizes on the link scale.
CASES = {
    "within, a": ("task", "a", 12, 0.03, (0.0, 0.04, 0.09, 0.16, 0.25)),
    "within, t, alike": ("task", "t", 12, 0.0, (0.0, 0.02, 0.035, 0.06)),
    "within, v, three people": ("task", "v", 3, 0.1, (0.3, 1.2)),
    "within, v, one person": ("task", "v", 1, 0.0, (0.8, 1.8)),
    "between, v": ("group", "v", 24, 0.0, (0.0, 0.4, 0.9, 1.6)),
    "between, a": ("group", "a", 24, 0.0, (0.15, 0.35, 0.6)),
}
RUNGS = [(case, size) for case, (*_, sizes) in CASES.items() for size in sizes]


def _under(model, span, prior, seed):
    """Draws with another prior on one term."""
    predictor = span.predictor
    group = tuple(replace(e, prior=prior) if e is span.effect else e for e in predictor.group)
    predictors = model.design.predictors | {span.parameter: replace(predictor, group=group)}
    other = BoundModel.of(replace(model.design, predictors=predictors))
    return run_fit(other, Settings(seed=seed, **SAMPLING), None, False).draws.pooled


def _ladder(model, span, effect):
    """Priors with their draws. The data pull each rung back toward the estimate, so the next is
    placed by where the last one's draws fell: a normal prior moves them by their variance over its
    own."""
    centre, width, side = effect.mean(), 0.8 * effect.std(), np.sign(effect.mean())
    for seed in count():
        draws = _under(model, span, prior := EffectPrior(centre, width), seed)
        yield prior, draws
        left, sd = side * draws.x[:, span.at].mean(), draws.x[:, span.at].std()
        if left < 0.5 * sd:
            break
        centre -= side * min(left, STEP * sd) * (width / sd) ** 2
    for k in (1, 2):
        yield (prior := EffectPrior(0.0, sd / 4**k)), _under(model, span, prior, seed + k)


def brute_force(fit, name, column):
    model, own = fit.record.model, fit.record.draws.pooled
    design = model.design
    number, span = next(
        (k, s)
        for k, s in enumerate(design.group_spans)
        if (s.parameter, s.block.name) == (name, column)
    )
    priors, rungs = zip(*_ladder(model, span, own.x[:, span.at]), strict=True)
    samples = [own, *rungs]
    x, spread = (np.concatenate([getattr(s, f) for s in samples]) for f in ("x", "spread"))
    effect, freedom = x[:, span.at.start], span.effect.prior.freedom
    scale = model.variation.prior_scales(x[:, : design.group_size], spread)[:, number]
    log_priors = np.array([
        stats.t.logpdf(effect, freedom, 0.0, scale),
        *(stats.norm.logpdf(effect, prior.mean, prior.scale) for prior in priors),
    ])  # fmt: skip
    log_evidence = np.zeros(len(samples))
    for _ in range(1500):
        mixture = logsumexp(log_priors - log_evidence[:, None], axis=0)
        log_evidence = logsumexp(log_priors - mixture, axis=1)
    return float(np.exp(log_evidence[0] - log_evidence[-1]))


def against_brute_force(data, seed):
    case, size = RUNGS[seed]
    (column, name, people, sd, _), rng = CASES[case], np.random.default_rng(seed)
    rows = layout(people, 150 if people < 4 else 60)
    first, second = (EASY, HARD) if column == "task" else (CONTROL, PATIENT)
    effect = np.where(rows[column] == first[column], 0.5, -0.5) * (
        size + sd * normal_people(rows, rng)
    )
    linked = {
        "v": 1.8 + 0.35 * normal_people(rows, rng),
        "a": np.log(1.3) + 0.12 * normal_people(rows, rng),
        "t": np.log(0.38) + 0.1 * normal_people(rows, rng),
    }
    linked[name] += effect
    trials = read(answered(rows, rng, v=linked["v"], a=np.exp(linked["a"]), t=np.exp(linked["t"])))
    fit = hd.Model(**{name: column}).fit(trials, seed=seed, progress=False, **SAMPLING)
    row = fit.contrast(name, first, second).iloc[0]
    return [{
        "contrast": case, "true size": size, "bf10": row["bf10"], "error": row["bf10_error"],
        "bound": bool(row["bf10_is_bound"]), "brute force": brute_force(fit, name, column),
    }]  # fmt: skip

"""What a methods section must say of a fit, for a reviewer to judge it and others to repeat it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from hierddm.data.messages import join_some, plural
from hierddm.data.trials import LIMITS, Trials
from hierddm.model.bound import BoundModel
from hierddm.model.description import conventions, prior_table, term_table
from hierddm.model.spec import in_report_order
from hierddm.results.predictive.misfit import FALSE_ALARMS

if TYPE_CHECKING:
    from hierddm.api.fit import Fit

RUN_FACTS = ("seconds", "warm_up", "restarts", "people_with_two_readings")


def _data(trials: Trials) -> Iterator[str]:
    """The first continues "The model was fitted to"."""
    yield f"{plural(len(trials), 'trial')} from {plural(len(trials.subjects), 'subject')}."
    counts = trials.dropped.groupby("reason", sort=False)["count"].sum()
    if counts.any():
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in counts.items())
        yield f"{plural(int(counts.sum()), 'row')} had been left out ({reasons})."
    else:
        yield "No rows were left out in reading."
    if gone := set(trials.dropped["subject"].dropna()) - set(trials.subjects):
        yield f"That removed {plural(len(gone), 'subject')} altogether."
    low, high = trials.rt_range
    if low or high:
        ends = [f"{side} {end:g} s" for side, end in (("below", low), ("above", high)) if end]
        yield f"RTs {' or '.join(ends)} were trimmed, and the likelihood was truncated to match."
    elif not trials.truncated:
        yield "The likelihood was not truncated."
    if any(name in trials.frame for name in LIMITS):
        yield "The limits at which the likelihood was truncated differed between trials."
    yield from (note for note in trials.notes if "the likelihood is truncated" in note)
    if len(deadlines := np.unique(trials.deadline[np.isfinite(trials.deadline)])):
        span = " to ".join(dict.fromkeys(f"{x:g}" for x in deadlines[[0, -1]]))
        omissions = plural(int(trials.omitted.sum()), "trial")
        yield f"The deadline was {span} s, and {omissions} without a response were censored there."


def _model(model: BoundModel) -> Iterator[str]:
    design, variation = model.design, model.variation
    predictors = {name: design.predictors[name] for name in in_report_order(design.predictors)}

    def listed(has: Any) -> str:
        return join_some([name for name, p in predictors.items() if has(p)], len(predictors))

    for name, predictor in predictors.items():
        if terms := [effect.block.name for effect in predictor.group if effect.block.term]:
            yield f"{name} depended on {', '.join(terms)}."
    if design.spec.columns and (equal := listed(lambda p: not any(e.block.term for e in p.group))):
        yield f"These were the same in all conditions and groups: {equal}."
    if personal := listed(lambda p: p.subject):
        yield f"People differed in {personal}, by effects that were normal on each link's scale."
        if shared := listed(lambda p: not p.subject):
            yield f"Everyone shared {shared}."
    if gains := listed(lambda p: p.gain):
        yield f"In {gains}, each person also had a normal gain that scaled the group's effects."
    if leans := listed(lambda p: p.lean):
        yield f"In {leans}, a person's effects could grow or shrink with their level (the lean)."
    if items := dict.fromkeys(span.effect.column for span in design.item_spans):
        yield f"{listed(lambda p: p.items)} had crossed normal effects of {', '.join(items)}."
    if design.bends_criteria:
        yield "Both criteria were kept above one count."
    if len(variation.pairs):
        yield f"Correlations between subject effects had an LKJ({design.lkj_shape:g}) prior."
    if design.spec.sd_by:
        yield f"Each level of {design.spec.sd_by} had its own SDs."


def _moves(fit: "Fit") -> Iterator[str]:
    facts = fit.record.provenance
    if fit.settings.sampler == "nuts":
        yield f"The target acceptance rate was {fit.settings.target_accept:.3g}."
        if fit.record.model.design.spec.process.is_lattice:
            yield "Metropolis shifts of each person's t - st/2 followed every trajectory."
    if people := int(facts.get("people_with_two_readings", 0)):
        yield (
            f"For {plural(people, 'subject')}, Metropolis jumps joined two modes, in which their "
            "fastest RTs were guesses or decisions."
        )
    if restarts := int(facts.get("restarts", 0)):
        yield f"Sampling was started again with shorter steps {plural(restarts, 'time')}."


def methods(fit: "Fit") -> dict[str, Any]:
    """What the template's methods paragraph states."""
    design, facts = fit.record.model.design, fit.record.provenance
    warm_up = facts.get("warm_up", fit.settings.tune)
    return {
        "title": design.spec.process.family.title,
        "spec": design.spec,
        "data": list(_data(design.trials)),
        "model": list(_model(fit.record.model)),
        "conventions": conventions(design.spec, design),
        "priors": prior_table(design.spec, design),
        "terms": term_table(design),
        "settings": fit.settings,
        "warm_up": f"{warm_up:,} warm-up iterations" if warm_up else "warm-up",
        "moves": list(_moves(fit)),
        "diagnostics": fit.diagnostics,
        "versions": {name: value for name, value in facts.items() if name not in RUN_FACTS},
        "studies": len(fit.replicates.simulated),
        "check_seed": fit.replicates.seed,
        "false_alarms": FALSE_ALARMS,
    }

"""Where a fit strains against its own priors or its parameters' limits."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from hierddm.likelihood.layout import CONTAMINANTS, ST, T
from hierddm.likelihood.process import DECISIONS_ONLY
from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws, spaced
from hierddm.model.priors import from_link
from hierddm.model.variation import GAIN_TERM

SURPRISE = 0.0005
"""A prior clashes if it gives less than this chance to an estimate so far out."""
PRESSING, MANY_CONTAMINANTS, EXTREME_START, DRAWS = 0.85, 0.15, 0.4, 50
UNITS = "Check the unit of the RTs and any prior that you gave"


def clashes(model: BoundModel, draws: Draws) -> Iterator[str]:
    """Before the data, a posterior mean varies by the prior's variance less the posterior's."""
    pooled, variation = draws.pooled, model.variation
    for span in model.design.group_spans:
        (mean, scale, freedom, _), name = span.effect.prior, span.parameter
        if np.isfinite(freedom) or name in DECISIONS_ONLY:  # heavy tails give way
            continue
        x = pooled.x[:, span.at]
        variance = np.maximum(scale**2 - x.var(axis=0), 0.25 * scale**2)
        if stats.chi2.sf(((x.mean(axis=0) - mean) ** 2 / variance).sum(), x.shape[1]) > SURPRISE:
            continue
        if span.block.term:
            yield (
                f"The prior on the effect of {span.block.name} on {name} clashes with the data, "
                f'and shrinks it. Widen it: priors={{"{name}": {{"effect": {4 * scale:.2g}}}}}.'
            )
            continue
        centre, found = from_link(span.predictor.parameter.link, np.array([mean, x.mean()]))
        yield (
            f"The prior on {name} clashes with the data: it is centred on {centre:.3g}, and the "
            f"estimate is {found:.3g} in spite of it. {UNITS}, or move it: "
            f'priors={{"{name}": {{"median": {found:.2g}}}}}.'
        )
    for deviation, sd in zip(variation.deviations, pooled.spread.mean(axis=0), strict=False):
        name = deviation.span.parameter
        # One person who guesses makes the contaminants' SD large, which is no clash.
        if name not in DECISIONS_ONLY and stats.halfnorm.sf(sd / deviation.scale) < SURPRISE:
            key = "item" if deviation.over != "subject" else "subject"
            key = "gain" if deviation.term == GAIN_TERM else key
            yield (
                f"The prior on the SD of {deviation.name} clashes with the data: its scale is "
                f"{deviation.scale:.2g}, and the SD is {sd:.2g}. Either they differ that much, or "
                f"the prior on {name} holds the group far from everyone. {UNITS}, or widen it: "
                f'priors={{"{name}": {{"{key}": {sd:.2g}}}}}.'
            )


def limits(model: BoundModel, draws: Draws) -> Iterator[str]:
    """Of the middle cell of all people's, so that one odd person raises nothing."""
    design, pooled = model.design, draws.pooled
    process, free = design.spec.process, design.predictors.keys()
    theta = np.mean([design.cell_mapping.theta(x) for x in pooled.x[spaced(len(pooled), DRAWS)]], 0)
    z = theta[:, process.names.index("z")]
    if process.family.has_start_range and (name := next(iter(free & {"sz", "sz_absolute"}), None)):
        sz = theta[:, process.names.index("sz")]
        if (share := np.median(sz / (1 - 2 * np.abs(z - 0.5)))) > PRESSING:
            yield (
                f"{name} presses on its limit: starts fill {share:.0%} of the room between the "
                "boundaries. Errors are faster than this model can make them, as when a conflict "
                f"task's drift changes within the trial or people guess. Do not read {name} as "
                "variability of the start, and doubt the effects on a and t."
            )
    if "st" in free and (share := np.median(theta[:, ST] / theta[:, T]) / 2) > PRESSING:
        yield (
            f"st presses on its limit: non-decision times reach {share:.0%} of the way to zero. "
            "RTs rise too gradually for this model, as with anticipations, or a t that changes "
            "with a column that the model lacks. Look at the fastest RTs with `hierddm check`."
        )
    if "z" in free and abs(np.median(z) - 0.5) > EXTREME_START:
        yield (
            f"z presses on its limit: it is {np.median(z):.2f}. One response is given almost at "
            "once, so check the coding of the responses, and whether people follow the task."
        )
    if "contaminants" in free and (share := np.median(theta[:, CONTAMINANTS])) > MANY_CONTAMINANTS:
        yield (
            f"The model takes {share:.0%} of a typical person's responses for contaminants. So "
            "many are more likely decisions that it cannot describe: look for a missing condition, "
            "a fixed value that is wrong, or a deadline that the trials were read without."
        )

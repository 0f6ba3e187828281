"""Under response coding, an average over stimuli cancels a difference in ability."""

import numpy as np
import pandas as pd

from hierddm.errors import InputError
from hierddm.model.design import Design

SURE = 0.95
"""A drift has a sign if this share of its draws do."""


def refuse_opposite_signs(
    design: Design, x: np.ndarray, name: str, sides: list[pd.DataFrame], named: set[str]
) -> None:
    """Refuse to average drifts toward one response with drifts toward the other, over columns that
    the user has not `named`. A within-person term that adds the same to them all can only be a
    bias, and passes."""
    if name != "v" or design.trials.coding != "response":
        return
    predictor = design.predictors[name]
    factors = [factor for factor in predictor.factors if factor not in {*named, "subject"}]
    covariates = [c for c in predictor.covariates if c not in {*named, *design.between}]
    terms = [{atom.column for atom in effect.block.term} for effect in predictor.group]
    joined = any(term & named and term & {*factors, *covariates} for term in terms)
    if not (joined or named & {*design.between}):
        return
    ends = [{c: at} for c in covariates for at in design.trials.frame[c].quantile([0.1, 0.9])]
    for side in sides:
        keys = [side[factor].to_numpy() for factor in factors] or np.zeros(len(side))
        drifts = (
            design.mapping(side.assign(**at), of=name).linear(name, x).T for at in [{}, *ends]
        )
        cells = pd.concat([pd.DataFrame(v).groupby(keys, sort=False).mean() for v in drifts])
        toward = (cells > 0).mean(axis=1)
        if toward.max() >= SURE and toward.min() <= 1 - SURE:
            lower, upper = design.trials.labels
            raise InputError(
                f"This would average drifts toward {upper!r} with drifts toward {lower!r}, and a "
                "difference in ability would cancel. Use stimulus coding (stimulus= in "
                "read_trials), or contrast cells of one sign by naming "
                f"{', '.join([*factors, *covariates])} on both sides. To ask about a bias, name "
                "all the levels in a contrast, or a covariate's middle value."
            )

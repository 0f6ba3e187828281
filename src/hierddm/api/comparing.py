"""`compare`: which of several fits predicts the trials best."""

import warnings
from collections.abc import Mapping

import pandas as pd

from hierddm.api.fit import Fit
from hierddm.errors import ConvergenceWarning, InputError
from hierddm.results.comparison import Comparison, Entrant, check_comparable
from hierddm.results.predictive.ranking import blind_spot


def compare(fits: Mapping[str, Fit], ic: str = "loo", by: str | None = None) -> pd.DataFrame:
    """Rank fits of the same trials, best first.

    Args:
        fits: Fits by name, with the same trials, `rt_range`, deadlines and any `contaminant_max`.
        ic: "loo" or "waic".
        by: "subject" gives a row for each person and model, against the best model for that person.

    Returns:
        `elpd` and its `se`; `elpd_diff` from the best (zero or negative) with `diff_se` over trials
        and `diff_se_subject` clustered by person; the stacking `weight`; `diff_contaminants`, the
        part of the difference from trials that either model takes for a guess; `subjects_best`;
        `p`; the number of `unreliable` trials (a high Pareto k);
        `differs_between_people`, if the model differs from the best by a term that compares
        people, which scores over trials cannot judge; and `converged`.
    """
    if ic not in ("loo", "waic") or by not in (None, "subject"):
        raise InputError(
            f'ic must be "loo" or "waic", and by None or "subject": got {ic!r}, {by!r}.'
        )
    if not isinstance(fits, Mapping) or not all(isinstance(fit, Fit) for fit in fits.values()):
        raise InputError('compare takes sampled fits by name, as in {"wiener": fit, "ou": other}.')
    check_comparable({name: fit.record.model.design for name, fit in fits.items()})
    entrants = {}
    for name, fit in fits.items():
        score = fit.loo() if ic == "loo" else fit.waic()
        guessed = fit.trial_table()["p_contaminant"].to_numpy()
        entrants[name] = Entrant(fit.record.model.design, score, guessed, fit.diagnostics.converged)
        if not fit.diagnostics.converged:
            warnings.warn(f"{name}: {fit.diagnostics}", ConvergenceWarning, stacklevel=2)
        if score.unreliable:
            warnings.warn(f"{name}: {score}. fit.trial_table() lists them.", stacklevel=2)
    comparison = Comparison(entrants)
    for name, terms in comparison.unseen.items():
        if terms:
            warnings.warn(blind_spot(name, next(iter(comparison.entrants)), terms), stacklevel=2)
    return comparison.by_subject() if by else comparison.overall()

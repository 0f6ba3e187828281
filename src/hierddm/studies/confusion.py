"""Model recovery: how often each model wins by LOO on data that each model made."""

from collections.abc import Sequence

import pandas as pd

from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws
from hierddm.results.criteria import criterion, score_trials
from hierddm.studies.simulation import Simulation

STUDY = ["generating", "replicate"]


def measure_loo(simulation: Simulation, model: BoundModel, draws: Draws) -> pd.DataFrame:
    loo = criterion(score_trials(model, draws.pooled.x), "loo", draws.lp.size)
    return pd.DataFrame({"elpd": [loo.elpd], "p": [loo.p], "unreliable": [loo.unreliable]})


def _scores(results: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """A study counts only if every model was fitted to it."""
    wide = results.pivot(index=STUDY, columns="fitted", values="elpd")
    return wide.reindex(columns=pd.Index(names, name="fitted")).dropna()


def confusion_matrix(results: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Wins, with a row for each generating model and a column for each fitted one."""
    scores = _scores(results, names)
    wins = scores.eq(scores.max(axis=1), axis=0).groupby("generating").sum()
    return wins.reindex(pd.Index(names, name="generating"), fill_value=0)


def mean_differences(results: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """In the same layout, the mean elpd minus that of the generating model."""
    means = _scores(results, names).groupby("generating").mean()
    means = means.reindex(pd.Index(names, name="generating"))
    return means.sub(means.to_numpy().diagonal(), axis=0)

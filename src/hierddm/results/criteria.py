"""PSIS-LOO and WAIC over trials, a chunk at a time, so that memory does not grow with the study."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from hierddm.data.trials import Trials
from hierddm.errors import InputError
from hierddm.likelihood.contaminants import blend
from hierddm.likelihood.layout import CONTAMINANTS, FAST_SHARE, OMISSIONS
from hierddm.likelihood.observed import Observed
from hierddm.likelihood.rows import distinct_rows
from hierddm.model.bound import BoundModel
from hierddm.numerics.psis import leave_one_out
from hierddm.parallel import run_all

CHUNK_VALUES = 4_000_000
LEAST_DRAWS = 25


@dataclass(frozen=True, repr=False)
class Criterion:
    """Expected log predictive density, on the log scale: higher is better."""

    kind: str
    elpd_i: np.ndarray
    """For each trial, in the order of `trials.frame`."""
    p_i: np.ndarray
    pareto_k: np.ndarray | None
    good_k: float

    @property
    def pointwise(self) -> np.ndarray:
        return self.elpd_i

    @property
    def elpd(self) -> float:
        return float(self.elpd_i.sum())

    @property
    def se(self) -> float:
        return float(np.sqrt(len(self.elpd_i) * self.elpd_i.var(ddof=1)))

    @property
    def p(self) -> float:
        """The effective number of parameters."""
        return float(self.p_i.sum())

    @property
    def unreliable(self) -> int:
        """Trials with a Pareto k that is too high or unknown or, for WAIC, a variance over 0.4."""
        sound = self.p_i <= 0.4 if self.pareto_k is None else self.pareto_k <= self.good_k
        return int(np.sum(~sound))

    def __repr__(self) -> str:
        rule = (
            "a variance over 0.4" if self.pareto_k is None else f"Pareto k over {self.good_k:.2f}"
        )
        return (
            f"{self.kind.upper()}: elpd {self.elpd:,.1f} (SE {self.se:,.1f}), p {self.p:.1f}; "
            f"{self.unreliable} of {len(self.elpd_i):,} trials have {rule}"
        )


def _chunks(model: BoundModel, draws: int) -> Iterator[np.ndarray]:
    order = np.argsort(model.design.cell_of_trial, kind="stable")
    for chunk in np.array_split(order, -(-len(order) * draws // CHUNK_VALUES)):
        if len(chunk):
            yield np.sort(chunk)


def _take(trials: Trials, rows: np.ndarray) -> Trials:
    return replace(trials, frame=trials.frame.iloc[rows], source=trials.source.iloc[rows])


def _score(model: BoundModel, x: np.ndarray, chunk: np.ndarray) -> np.ndarray:
    """The columns of `score_trials` for some trials. Equal trials are scored once."""
    design = model.design
    trials = _take(design.trials, chunk)
    rt, upper = trials.frame["rt"].to_numpy(float), trials.frame["upper"].to_numpy(bool)
    window = trials.deadline, *trials.limits
    first, number = distinct_rows(design.cell_of_trial[chunk], upper, rt, *window)
    trials, rt = _take(trials, first), rt[first]
    _, example, cell = np.unique(
        design.cell_of_trial[chunk[first]], return_index=True, return_inverse=True
    )
    mapping = design.mapping(trials.frame.iloc[example], trials.sign[example])
    observed = Observed.build(design.spec.process, trials, cell, len(example), design.contaminants)

    negated, guessed = np.empty((len(x), len(first))), np.zeros(len(first))
    heights = design.contaminants.density(np.nan_to_num(rt, nan=np.inf)) / 2
    some = range(0, len(x), -(-len(x) // 200))
    for draw in range(len(x)):
        theta = mapping.theta(x[draw])
        evaluation = observed.rows.evaluate(theta)
        negated[draw] = -observed.pointwise(evaluation)
        if draw in some:
            share = (theta[:, CONTAMINANTS] * (1 - theta[:, OMISSIONS]))[cell]
            share *= blend(heights, theta[cell, FAST_SHARE])
            guessed += share * np.exp(np.minimum(-evaluation.logp[observed.own_row], 700))

    negated = np.ascontiguousarray(negated.T)
    tail = int(3 * np.sqrt(len(x)) if len(x) > 225 else len(x) / 5)
    negated.partition(-tail - 1, axis=1)
    negated[:, -tail - 1 :].sort(axis=1)
    lowest = negated.min(axis=1)
    fitted = np.log(np.exp(lowest[:, None] - negated).mean(axis=1)) - lowest
    columns = [leave_one_out(negated, tail), fitted, negated.var(axis=1), guessed / len(some)]
    return np.column_stack(columns)[number]


def score_trials(model: BoundModel, x: np.ndarray) -> pd.DataFrame:
    """For each trial: `elpd_loo`, `pareto_k`, `lppd`, `p_waic`, and `p_contaminant`, the posterior
    probability that it was no decision."""
    if len(x) < LEAST_DRAWS:
        raise InputError(f"LOO and WAIC need at least {LEAST_DRAWS} draws; this fit has {len(x)}.")
    chunks = list(_chunks(model, len(x)))
    scores = np.empty((len(model.design.trials), 5))
    scores[np.concatenate(chunks)] = np.vstack(run_all(partial(_score, model, x), chunks))
    return pd.DataFrame(scores, columns=["elpd_loo", "pareto_k", "lppd", "p_waic", "p_contaminant"])


def criterion(scores: pd.DataFrame, kind: str, draws: int) -> Criterion:
    elpd, k, lppd, variance, _ = scores.to_numpy().T
    good_k = min(1 - 1 / np.log10(draws), 0.7)
    if kind == "loo":
        return Criterion(kind, elpd, lppd - elpd, k, good_k)
    if kind == "waic":
        return Criterion(kind, lppd - variance, variance, None, good_k)
    raise InputError(f'ic must be "loo" or "waic", not {kind!r}.')

"""Fits of the same trials, ranked by how well they predict."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import softmax

from hierddm.errors import InputError
from hierddm.model.coding import level_codes
from hierddm.model.design import Design
from hierddm.results.criteria import Criterion


class Entrant(NamedTuple):
    design: Design
    criterion: Criterion
    p_contaminant: np.ndarray
    converged: bool


def _canonical(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """An order of the trials that does not depend on the rows' order, and the trials in it."""
    trials = design.trials
    columns = np.array([
        trials.deadline, trials.frame["upper"], trials.frame["rt"].fillna(-1.0),
        level_codes(design.subjects, trials.frame["subject"]),
    ], float)  # fmt: skip
    order = np.lexsort(columns)
    return order, columns[:, order]


def check_comparable(designs: Mapping[str, Design]) -> None:
    if len(designs) < 2:
        raise InputError('compare needs two or more fits, as in {"one": fit, "two": other}.')
    (name, first), *others = designs.items()
    ours = _canonical(first)[1]
    for other_name, other in others:
        theirs = _canonical(other)[1]
        mixed = all(design.fixed.get("contaminants") != 0 for design in (first, other))
        differences = {
            "trials": not np.array_equal(ours[1:], theirs[1:]),
            "deadlines": not np.array_equal(ours[0], theirs[0]),
            "rt_range": first.trials.rt_range != other.trials.rt_range,
            "contaminant_max (T)": mixed and first.longest != other.longest,
        }
        if what := next((what for what, differs in differences.items() if differs), None):
            raise InputError(
                f"{name!r} and {other_name!r} differ in their {what}, so their elpds are not "
                f"comparable ({len(first.trials):,} and {len(other.trials):,} trials). Fit every "
                "model to the same trials, read in the same way."
            )


def _stacking(elpd: np.ndarray) -> np.ndarray:
    """The weights of the mixture of models that predicts best (Yao et al., 2018)."""
    density = np.exp(elpd - elpd.max(axis=0))

    def cost(logits: np.ndarray) -> tuple[float, np.ndarray]:
        weights = softmax(logits)
        mixture = weights @ density
        return -np.log(mixture).sum(), weights * (density.shape[1] - density @ (1 / mixture))

    start = np.zeros(len(elpd))
    return softmax(minimize(cost, start, jac=True, method="L-BFGS-B", tol=1e-12).x)


class Comparison:
    def __init__(self, entrants: Mapping[str, Entrant]) -> None:
        self.entrants = dict(sorted(entrants.items(), key=lambda item: -item[1].criterion.elpd))
        best = next(iter(self.entrants.values())).design
        pairs = [(entrant, _canonical(entrant.design)[0]) for entrant in self.entrants.values()]
        self.elpd = np.array([entrant.criterion.elpd_i[order] for entrant, order in pairs])
        self.guess = np.array([entrant.p_contaminant[order] > 0.5 for entrant, order in pairs])
        self.subjects, self.subject = best.subjects, _canonical(best)[1][-1].astype(int)
        self.difference = self.elpd - self.elpd[0]

    def _by_subject(self, values: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(self.subject, row) for row in values])

    def overall(self) -> pd.DataFrame:
        criteria = [entrant.criterion for entrant in self.entrants.values()]
        totals, people = self._by_subject(self.difference), len(self.subjects)
        clustered = np.sqrt(people * totals.var(axis=1, ddof=1)) if people > 1 else np.nan
        columns = {
            "elpd": [criterion.elpd for criterion in criteria],
            "se": [criterion.se for criterion in criteria],
            "elpd_diff": self.difference.sum(axis=1),
            "diff_se": np.sqrt(self.difference.shape[1] * self.difference.var(axis=1)),
            "weight": _stacking(self.elpd),
            "diff_se_subject": clustered,
            "diff_contaminants": (self.difference * (self.guess | self.guess[0])).sum(axis=1),
            "subjects_best": np.bincount(totals.argmax(axis=0), minlength=len(criteria)),
            "p": [criterion.p for criterion in criteria],
            "unreliable": [criterion.unreliable for criterion in criteria],
            "converged": [entrant.converged for entrant in self.entrants.values()],
        }
        return pd.DataFrame(columns, index=pd.Index(list(self.entrants), name="model"))

    def by_subject(self) -> pd.DataFrame:
        """Each model against the best for that person."""
        totals = self._by_subject(self.elpd)
        own_best = totals.argmax(axis=0)
        difference = self.elpd - self.elpd[own_best[self.subject], np.arange(len(self.subject))]
        sums = self._by_subject(difference)
        variance = self._by_subject(difference**2) - sums**2 / np.bincount(self.subject)
        columns = {
            "elpd": totals,
            "elpd_diff": sums,
            "diff_se": np.sqrt(np.maximum(variance, 0.0)),
            "best": np.arange(len(totals))[:, None] == own_best,
        }
        index = pd.MultiIndex.from_product(
            [self.subjects, self.entrants], names=["subject", "model"]
        )
        return pd.DataFrame({k: v.T.ravel() for k, v in columns.items()}, index).reset_index()

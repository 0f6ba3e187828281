"""Fits of the same trials, ranked by how well they predict."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import softmax

from hierddm.errors import InputError
from hierddm.likelihood.contaminants import Uniform
from hierddm.model.coding import level_codes, sorted_levels
from hierddm.model.design import Design
from hierddm.results.criteria import Criterion


class Entrant(NamedTuple):
    design: Design
    criterion: Criterion
    p_contaminant: np.ndarray
    converged: bool


def _outcomes(design: Design) -> np.ndarray:
    trials = design.trials
    return np.array([
        trials.deadline, *trials.limits, trials.frame["upper"], trials.frame["rt"].fillna(-1.0),
        level_codes(design.subjects, trials.frame["subject"]),
    ], float)  # fmt: skip


def _sorted(keys: np.ndarray) -> np.ndarray:
    return keys[:, np.lexsort(keys)]


def _pairing(designs: list[Design], scores: list[np.ndarray]) -> list[np.ndarray]:
    """For each fit, an order that puts the same trial in the same place, however the rows came.

    Trials with one subject, response and RT are told apart by every column that some model uses
    and all the fits agree on, and by their row in the file if they agree on that. Any still tied go
    by their scores.
    """
    studies = [design.trials for design in designs]
    frames = [trials.frame for trials in studies]
    keys = [_outcomes(design) for design in designs]
    used = {column for design in designs for column in design.spec.columns}
    shared = sorted(c for c in {*used, "stimulus_upper"} if all(c in f for f in frames))
    columns = [[frame[name] for frame in frames] for name in shared]
    # A saved fit lacks the columns that only its rivals use.
    columns += [[trials.source[name].astype(str) for trials in studies] for name in ("file", "row")]
    for column in columns:
        codes = (sorted_levels(values).get_indexer(pd.Index(values)) for values in column)
        wider = [np.vstack(pair) for pair in zip(codes, keys, strict=True)]
        first, *others = map(_sorted, wider)
        keys = wider if all(np.array_equal(first, other) for other in others) else keys
    return [np.lexsort([score, *key]) for score, key in zip(scores, keys, strict=True)]


def with_rivals_columns(design: Design, rivals: Iterable[Design]) -> Design:
    """A saved fit lacks the columns that only other models of the same trials use."""
    for rival in rivals:
        frame, theirs = design.trials.frame, rival.trials.frame
        lacking = [name for name in theirs if name not in frame]
        if lacking and np.array_equal(_sorted(_outcomes(design)), _sorted(_outcomes(rival))):
            own, other = _pairing([design, rival], [np.zeros(len(frame))] * 2)
            frame = frame.join(theirs[lacking].iloc[other].set_axis(own))
            design = replace(design, trials=replace(design.trials, frame=frame))
    return design


def terms_between_people(design: Design) -> set[str]:
    """Subject effects can stand in for these, so scores over trials hardly depend on them."""
    terms = {
        f"{span.parameter}: {span.block.name}"
        for span in design.group_spans
        if design.compares_people(span.block.term)
    }
    return terms | ({f"sd_by: {design.spec.sd_by}"} if design.spec.sd_by else set())


def check_comparable(designs: Mapping[str, Design]) -> None:
    if len(designs) < 2:
        raise InputError('compare needs two or more fits, as in {"one": fit, "two": other}.')
    (name, first), *others = designs.items()
    ours = _sorted(_outcomes(first))
    for other_name, other in others:
        theirs = _sorted(_outcomes(other))
        mixed = [d.contaminants for d in (first, other) if d.fixed.get("contaminants") != 0]
        ranges = {shape.longest for shape in mixed if isinstance(shape, Uniform)}
        differences = {
            "trials": not np.array_equal(ours[3:], theirs[3:]),
            "deadlines": not np.array_equal(ours[0], theirs[0]),
            "rt_range": not np.array_equal(ours[1:3], theirs[1:3]),
            "contaminant_max (T)": len(ranges) > 1,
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
        ranked = list(self.entrants.values())
        orders = _pairing([x.design for x in ranked], [x.criterion.elpd_i for x in ranked])
        pairs = list(zip(ranked, orders, strict=True))
        self.elpd = np.array([entrant.criterion.elpd_i[order] for entrant, order in pairs])
        self.guess = np.array([entrant.p_contaminant[order] > 0.5 for entrant, order in pairs])
        self.subjects, self.subject = best.subjects, _outcomes(best)[-1, pairs[0][1]].astype(int)
        self.unseen = {
            name: sorted(terms_between_people(entrant.design) ^ terms_between_people(best))
            for name, entrant in self.entrants.items()
        }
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
            "differs_between_people": [bool(terms) for terms in self.unseen.values()],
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

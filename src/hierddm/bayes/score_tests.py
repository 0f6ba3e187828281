"""Score tests of the terms that a model leaves out, from its own draws, with no refit.

A term that is left out is a set of coefficients held at zero. The slope of the log likelihood in
them, averaged over the posterior, is near zero if they are right to be there. What the model's own
coefficients could absorb is projected out, with the trials' scores giving the curvature. One miss
makes many terms look wanted, so the clearest is named and the rest are tested given it. A large
miss leaves traces in other parameters even so, and each term is therefore named for one only.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits

from hierddm.bayes.curvature import Curvature
from hierddm.likelihood.process import DECISIONS_ONLY
from hierddm.model.assumptions import Wanted
from hierddm.model.bound import BoundModel
from hierddm.model.coding import Block, Coder
from hierddm.model.design import Design
from hierddm.model.draws import Draws
from hierddm.model.formula import Atom, Term, term_name
from hierddm.model.links import V
from hierddm.model.predictor import encode

FALSE_ALARMS = 0.01
"""For each of three kinds of term: within people, between them, and people's variation."""
FOR_SLOPE, FOR_CURVATURE, MOST_WIDTH, MOST_NAMED = 60, 8, 24, 4
STARTS = ("a", "z", "sz", "sz_absolute", "kappa")
"""They are set before the stimulus is seen, so they are not tested against it."""
USUAL, UNUSUAL = ("v", "a", "z", "t"), 0.85
"""Near ties go to the parameters that usually differ: the others' log p counts this much."""


class Candidate(NamedTuple):
    parameter: str
    block: Block
    kind: str


def _stimuli(design: Design, x: np.ndarray) -> set[str]:
    """The columns that say which response is right."""
    if design.trials.coding == "accuracy" or "v" not in design.predictors:
        return set()
    cells, drift = design.cells, design.predictors["v"]
    group = np.pad(x[: design.group_size], (0, design.size - design.group_size))
    toward = pd.Series(design.cell_mapping.theta(group)[:, V])
    columns = (c for c in (*drift.factors, *drift.covariates) if c not in design.between)
    signs = {c: np.sign(toward).groupby(cells[c], observed=True).mean() for c in columns}
    return {column for column, sign in signs.items() if sign.max() == 1 and sign.min() == -1}


def _candidates(design: Design, stimuli: set[str]) -> Iterator[Candidate]:
    """Each of the model's columns on each parameter, the interactions of a parameter's columns,
    and people's variation in each term that has none."""
    coder, atoms = Coder(design.trials.frame), dict[str, Atom]()
    for span in design.group_spans:
        atoms |= {a.column: a for a in span.block.term if a.column not in {*atoms, "subject"}}
    if (column := design.spec.sd_by) and design.cells[column].nunique() > 1:
        atoms.setdefault(column, Atom(column, "C"))
    for name, predictor in design.predictors.items():
        terms = [effect.block.term for effect in predictor.group]
        present = [{atom.column for atom in term} for term in terms]
        own = sorted({atom for term in terms for atom in term if atom.column != "subject"})
        used = {atom.column for atom in own}
        absent: list[Term] = [(atom,) for column, atom in atoms.items() if column not in used]
        absent += [
            pair
            for pair in combinations(own, 2)
            if not any({atom.column for atom in pair} <= columns for columns in present)
        ]
        if name == "v" and design.trials.coding == "response":
            # A change in ability then shows only as an interaction with the stimulus.
            absent += [tuple(sorted((*term, a))) for term in absent if len(term) == 1 for a in own]
        if name in STARTS:
            absent = [term for term in absent if not {atom.column for atom in term} & stimuli]
        for term in absent if name not in DECISIONS_ONLY else ():
            block = Block(term, tuple((coder[atom], True) for atom in term))
            between = design.compares_people(term)
            if block.width <= MOST_WIDTH:
                yield Candidate(name, block, "between" if between else "within")
        varied = [{atom.column for atom in effect.block.term} for effect in predictor.subject]
        for effect, columns in zip(predictor.group, present, strict=True):
            within = columns and not columns & {*design.between, "subject"}
            if within and len(design.subjects) > 1 and not any(columns <= v for v in varied):
                yield Candidate(name, effect.block, "people")


@dataclass(frozen=True)
class _Scores:
    """For each subject, with their own effects projected out: the group's coefficients come first,
    and then the candidates'."""

    slope: np.ndarray
    information: np.ndarray
    prior_slope: np.ndarray
    prior_precision: np.ndarray

    @classmethod
    def of(cls, model: BoundModel, draws: Draws, candidates: list[Candidate]) -> "_Scores":
        design, curvature, names = model.design, Curvature(model), list(model.design.predictors)
        some = draws[:: -(-len(draws) // FOR_SLOPE)]
        by_cell = np.mean([curvature.slopes(x).by_cell for x in some.x], axis=0)
        average = curvature.average(some.x[:: -(-len(some) // FOR_CURVATURE)])
        assert average, "the likelihood is finite at every draw"
        x, spread = some.x.mean(axis=0), draws.spread.mean(axis=0)
        priors = model.variation.precisions(x, spread)
        effects = design.subject_rows(x)

        terms: list[Any] = [*design.subject_spans, *design.group_spans, *candidates]
        weights = encode(tuple(term.block for term in terms), design.cells)
        owner = np.repeat([names.index(t.parameter) for t in terms], [t.block.width for t in terms])
        each, slopes, informations = design.effects_each, [], []
        for subject, rows in enumerate(
            np.split(np.arange(len(weights)), curvature.subject_starts[1:])
        ):
            own, joint = weights[rows], np.empty((len(owner), len(owner)))
            for number in range(len(names)):
                weighted = own * average.information[rows, number][:, owner]
                joint[owner == number] = own[:, owner == number].T @ weighted
            slope = (own * by_cell[rows][:, owner]).sum(axis=0)
            absorbed = np.linalg.solve(joint[:each, :each] + priors[subject], joint[:each, each:]).T
            slopes.append(
                slope[each:] - absorbed @ (slope[:each] - priors[subject] @ effects[subject])
            )
            informations.append(joint[each:, each:] - absorbed @ joint[:each, each:])

        # The priors as normals with the width that they have here.
        scales = model.variation.prior_scales(x[: design.group_size], spread)
        offsets, precisions = x[: design.group_size] - design.prior_moments()[0], []
        for span, scale in zip(design.group_spans, scales, strict=True):
            share, offset = 1 / span.effect.prior.freedom, offsets[span.at]
            precision = (1 + len(offset) * share) / (scale**2 + share * offset @ offset)
            precisions.append(precision * np.eye(len(offset)))
        precision = block_diag(*precisions)
        return cls(np.array(slopes), np.array(informations), -precision @ offsets, precision)

    def test(self, given: np.ndarray, tested: np.ndarray, kind: str) -> float:
        """The log of a p value, with the coefficients `given` free."""
        extra = (0, len(given) - len(self.prior_slope))
        total = self.information.sum(axis=0)
        inverse = np.linalg.pinv(total[np.ix_(given, given)] + np.pad(self.prior_precision, extra))
        step = inverse @ (self.slope[:, given].sum(axis=0) + np.pad(self.prior_slope, extra))
        both = np.append(given, tested)
        slope = self.slope[:, both] - self.information[:, both][:, :, given] @ step
        if kind == "people":
            # Given a fitted mean, each person's own slope should be noise.
            own = np.linalg.pinv(self.information[:, tested][:, :, tested], 1e-9, hermitian=True)
            chi2 = np.einsum("si,sij,sj->", slope[:, len(given) :], own, slope[:, len(given) :])
            freedom = np.linalg.matrix_rank(own).sum() - len(tested)
            return _log_chi2(chi2, freedom) if freedom > 0 else 0.0

        # The tested directions, less all that the given ones can do, scaled to unit variance.
        free = np.vstack([-inverse @ total[np.ix_(given, tested)], np.eye(len(tested))])
        variances, axes = np.linalg.eigh(total[np.ix_(tested, both)] @ free)
        known = variances > 1e-6 * np.diag(total)[tested].max()
        if not known.any():
            return 0.0
        scaled = axes[:, known] / np.sqrt(variances[known])
        score = slope[:, len(given) :].sum(axis=0) @ scaled
        chi2, size, people = score @ score, len(score), len(slope)
        if kind == "within":
            return _log_chi2(chi2, size)
        # People may differ where the model takes them to be alike, so they are the yardstick too.
        direction = free @ scaled
        shares = direction.T @ self.information[:, both][:, :, both] @ direction
        left = slope @ direction - shares @ score
        scatter, freedom = (left**2).sum() / size, people - 2
        if freedom < 1:
            return 0.0
        by_people = stats.f.logsf(chi2 / size * freedom / people / scatter, size, freedom)
        return max(_log_chi2(chi2, size), by_people)


def _log_chi2(chi2: float, freedom: int) -> float:
    """The log of the upper tail, by Wilson and Hilferty's cube root, which never underflows."""
    variance = 2 / (9 * freedom)
    return float(stats.norm.logsf((np.cbrt(chi2 / freedom) - 1 + variance) / np.sqrt(variance)))


def wanted_terms(model: BoundModel, draws: Draws) -> tuple[list[Wanted], int]:
    """The terms that the data want, the clearest first, and how many were tested."""
    design = model.design
    candidates = list(_candidates(design, _stimuli(design, draws.x.mean(axis=(0, 1)))))
    if not candidates:
        return [], 0
    ends = design.group_size + np.cumsum([candidate.block.width for candidate in candidates])
    columns = [np.arange(end - c.block.width, end) for c, end in zip(candidates, ends, strict=True)]
    kinds = [candidate.kind for candidate in candidates]
    given, left, wanted = np.arange(design.group_size), list(range(len(candidates))), list[Wanted]()
    with threadpool_limits(1):
        scores = _Scores.of(model, draws.pooled, candidates)
        while len(wanted) < MOST_NAMED:
            log_p = {k: scores.test(given, columns[k], kinds[k]) for k in left}
            log_p = {k: value + np.log(kinds.count(kinds[k])) for k, value in log_p.items()}
            ranks = [
                (value * (1 if candidates[k].parameter in USUAL else UNUSUAL), k)
                for k, value in log_p.items()
                if value < np.log(FALSE_ALARMS)
            ]
            if not ranks:
                break
            name, block, kind = candidates[best := min(ranks)[1]]
            wanted.append(Wanted(name, term_name(block.term), kind, float(np.exp(log_p[best]))))
            left = [k for k in left if (candidates[k].block.term, kinds[k]) != (block.term, kind)]
            given = given if kind == "people" else np.append(given, columns[best])
    return wanted, len(candidates)

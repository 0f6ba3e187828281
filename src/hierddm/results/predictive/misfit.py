"""Where the data depart from the model by more than the model's own studies do.

Each subject's responses are counted between that subject's predicted RT quantiles. Counts stay
well behaved where errors are few or contaminants make tails long, as averaged quantiles do not.
A check is flagged if its z passes the largest z of 99% of the simulated studies, which allows for
the number of checks and for their correlations (the max-T rule of Westfall and Young).
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri, xlogy

from hierddm.results.predictive.arrays import Band, ratio
from hierddm.results.predictive.replicates import Selection
from hierddm.results.predictive.tables import FEWEST_RESPONSES
from hierddm.results.quantiles import LEVELS, group_quantiles, tally

FALSE_ALARMS = 0.01
LEAST_GAP = {"probability": 0.005, "omissions": 0.005, "rt": 0.03}
"""A smaller difference in shares is not flagged, however many trials make it certain."""
CHECKED_LEVELS = (0.1, 0.5, 0.9)
STEPS = len(LEVELS) + 1


def _counts(person: Selection) -> np.ndarray:
    """By study and condition: each response's counts between its quantiles, then the omissions."""
    signed = np.vstack([person.observed, person.simulated])
    rt, group, size = np.abs(signed), 2 * person.condition + (signed < 0), len(person.conditions)
    # The real study helps to set the edges, so that it is treated just as the others are.
    edges = group_quantiles(rt.reshape(1, -1), group.reshape(1, -1), 2 * size, LEVELS)[1][0]
    step = sum(rt > edge[group] for edge in edges.T)
    place = np.where(np.isnan(rt), 2 * STEPS, (signed < 0) * STEPS + step)
    width = 2 * STEPS + 1
    counts = tally(person.condition * width + place, size * width, np.ones(rt.shape, bool))
    return counts.reshape(len(rt), size, width)


def _standardise(statistic: np.ndarray) -> np.ndarray:
    return np.nan_to_num(ratio(statistic - statistic.mean(axis=0), statistic.std(axis=0)))


def _threshold(scores: np.ndarray, tails: int) -> float:
    simulated = np.quantile(scores[1:].max(axis=1), 1 - FALSE_ALARMS, method="higher")
    # So far a quantile is noisy. Bonferroni's bound stops a low one from raising false alarms.
    return float(max(simulated, -ndtri(FALSE_ALARMS / (tails * scores.shape[1]))))


def _group_table(group: Selection, counts: np.ndarray) -> pd.DataFrame:
    """Each check is a share: `part` of `whole` trials."""
    by_step = counts[..., :-1].reshape(*counts.shape[:2], 2, STEPS).cumsum(axis=3)
    responses, answered = by_step[..., -1], by_step[..., -1].sum(axis=2)
    checks = [("probability", group.responses[0], np.nan, responses[..., 0], answered)]
    checks += [
        ("rt", label, level, by_step[..., side, LEVELS.index(level)], responses[..., side])
        for side, label in enumerate(group.responses)
        for level in CHECKED_LEVELS
    ]
    if np.isfinite(group.design.trials.deadline).any():
        checks.append(("omissions", "", np.nan, counts[..., -1], counts.sum(axis=2)))
    kinds, labels, levels, parts, wholes = zip(*checks, strict=True)
    part, whole = (np.stack(x, axis=2).reshape(len(counts), -1) for x in (parts, wholes))
    # The arcsine gives a binomial share the same spread whatever its size.
    angle = np.arcsin(np.sqrt((part + 3 / 8) / (whole + 3 / 4)))
    centre = ratio((angle * whole).sum(axis=0), whole.sum(axis=0))
    z = _standardise(np.nan_to_num(angle - centre) * np.sqrt(whole))
    z[whole < FEWEST_RESPONSES] = 0.0

    size, threshold = len(group.conditions), _threshold(np.abs(z), tails=2)
    table = group.grid(check=kinds).assign(
        response=labels * size, quantile=levels * size, responses=whole[0].astype(int),
        **Band.of(ratio(part, whole))._asdict(), z=z[0],
    )  # fmt: skip
    matters = (table["observed"] - table["predicted"]).abs() >= table["check"].map(LEAST_GAP)
    table["flagged"] = (table["z"].abs() > threshold) & matters
    table.attrs["threshold"] = threshold
    return table


@dataclass(frozen=True)
class Misfit:
    group: pd.DataFrame
    subjects: pd.DataFrame

    @classmethod
    def find(cls, group: Selection, people: Iterable[Selection]) -> "Misfit":
        total = np.zeros((len(group.simulated) + 1, len(group.conditions), 2 * STEPS + 1))
        deviances, trials = [], []
        for person in people:
            counts = _counts(person)
            total[:, person.conditions.index] += counts
            excess = np.nan_to_num(ratio(counts, counts.mean(axis=0)))
            deviances.append(2 * xlogy(counts, excess).sum(axis=(1, 2)))
            trials.append(len(person.observed))
        deviance = np.column_stack(deviances)
        z = _standardise(np.cbrt(deviance))  # which makes a chi-square nearly normal
        threshold = _threshold(z, tails=1)
        subjects = pd.DataFrame({
            "subject": group.design.subjects, "trials": trials, **Band.of(deviance)._asdict(),
            "z": z[0], "flagged": z[0] > threshold,
        })  # fmt: skip
        # An interval from finitely many studies is passed a little more often than 2.5%.
        chance = (0.025 * (len(z) - 2) + 1) / len(z)
        subjects.attrs = {"threshold": threshold, "chance_above_upper": chance}
        return cls(_group_table(group, total), subjects)

"""Counts and quantiles of many studies at once. Each row of an array is one study."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LEAST_DEFINED = 0.1
"""A prediction needs this share of the simulated studies to have the statistic at all."""


def tally(
    group: np.ndarray, groups: int, counted: np.ndarray, weights: np.ndarray | float = 1.0
) -> np.ndarray:
    """For each study and group, the total weight of its `counted` entries."""
    place = np.where(counted, group, 0) + groups * np.arange(len(counted))[:, None]
    totals = np.bincount(place.ravel(), (counted * weights).ravel(), len(counted) * groups)
    return totals.reshape(len(counted), groups)


def group_quantiles(
    values: np.ndarray, group: np.ndarray, groups: int, levels: Sequence[float] | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's count, and its quantiles as `np.nanquantile` gives them, by one sort."""
    present = ~np.isnan(values)
    counts = tally(group, groups, present).astype(np.int64)
    span = 2.0 ** np.ceil(np.log2(2 * np.nanmax(np.abs(values), initial=0.0) + 1))
    ordered = np.sort(values + span * group, axis=1)
    place = (counts.cumsum(axis=1) - counts)[..., None] + (counts[..., None] - 1) * np.array(levels)
    place = np.clip(place, 0, values.shape[1] - 1)
    study = np.arange(len(values))[:, None, None]
    below, above = (ordered[study, end(place).astype(np.int64)] for end in (np.floor, np.ceil))
    quantiles = below + (above - below) * (place % 1) - span * np.arange(groups)[:, None]
    return counts, np.where(counts[..., None] > 0, quantiles, np.nan)


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where the whole is nothing."""
    return part / np.where(whole > 0, whole, np.nan)


class Band(NamedTuple):
    """A statistic of the data, and its median and central 95% over the simulated studies."""

    observed: np.ndarray
    predicted: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def of(cls, statistic: np.ndarray) -> "Band":
        """Flattened. The first study is the real one."""
        flat = statistic.reshape(len(statistic), -1)
        counts, points = group_quantiles(flat[1:].T, np.zeros(1, int), 1, (0.5, 0.025, 0.975))
        enough = counts >= LEAST_DEFINED * (len(flat) - 1)
        return cls(flat[0], *np.where(enough, points[:, 0], np.nan).T)

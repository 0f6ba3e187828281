"""Statistics of many studies at once. Each row of an array is one study."""

from typing import NamedTuple

import numpy as np

from hierddm.results.quantiles import group_quantiles

LEAST_DEFINED = 0.1
"""A prediction needs this share of the simulated studies to have the statistic at all."""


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

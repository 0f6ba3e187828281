"""Counts and RT quantiles by condition. Each row of an array is one study."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hierddm.errors import InputError

LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)


def check_levels(levels: Any) -> tuple[float, ...]:
    try:
        ordered = tuple(sorted({float(level) for level in levels}))
    except (TypeError, ValueError):
        ordered = ()
    if not ordered or not all(0 < level < 1 for level in ordered):
        raise InputError(f"quantiles must be numbers between 0 and 1, as {LEVELS}, not {levels!r}.")
    return ordered


def number_rows(frame: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The distinct rows, sorted, and each row's number among them."""
    if frame.columns.empty:
        return pd.DataFrame(index=[0]), np.zeros(len(frame), int)
    number = frame.groupby(list(frame), observed=True, dropna=False).ngroup().to_numpy()
    return frame.iloc[np.unique(number, return_index=True)[1]].reset_index(drop=True), number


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

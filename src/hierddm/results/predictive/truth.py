"""Estimates beside the values that simulated data came from."""

from typing import Any

import pandas as pd

from hierddm.errors import InputError


def with_truth(summary: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """Adds `truth`, and whether the interval `covered` it."""
    if not isinstance(truth, pd.DataFrame) or not {"parameter", "truth"} <= set(truth):
        raise InputError("truth must be a table with `parameter`, the factors and `truth`.")
    keys = [name for name in summary.columns[: list(summary).index("mean")] if name in truth]

    def rows(table: pd.DataFrame) -> list[tuple[Any, ...]]:
        return [tuple(None if pd.isna(x) else x for x in row) for row in table[keys].to_numpy()]

    known = dict(zip(rows(truth), truth["truth"], strict=True))
    values = pd.Series([known.get(row) for row in rows(summary)], dtype=float)
    summary = summary.copy()
    summary.insert(list(summary).index("mean"), "truth", values)
    inside = values.between(summary["lower"], summary["upper"]).astype(object)
    return summary.assign(covered=inside.where(values.notna()))

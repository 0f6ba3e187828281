"""Parameter recovery: estimates beside the values that made the data."""

import numpy as np
import pandas as pd

from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws
from hierddm.model.variation import GAIN_TERM
from hierddm.results.estimates import Quantities, describe
from hierddm.studies.simulation import LEVELS, Simulation


def _own_rows(model: BoundModel, level: str, labels: pd.DataFrame) -> np.ndarray:
    """Leave out the rows that only repeat a row of the group's table."""
    if level == "subject":
        personal = [name for name, p in model.design.predictors.items() if p.subject]
        return labels["parameter"].isin(personal).to_numpy()
    if level == "coefficients":
        return (labels["term"] != "Intercept").to_numpy()
    return np.ones(len(labels), bool)


def beside_truth(simulation: Simulation, model: BoundModel, draws: Draws) -> Quantities:
    """Every quantity that both models have, labelled by `level`, `parameter`, `quantity`, `unit`
    (the subject or item) and `truth`."""
    tables, values = [], []
    for level, kind in LEVELS.items():
        fitted, true = kind(model, draws), kind(simulation.bound, simulation.values)
        truths = dict(zip(true.names, true.values[0, 0], strict=True))
        units = fitted.labels.filter([level])
        table = pd.DataFrame({
            "level": level,
            "parameter": fitted.labels["parameter"],
            "quantity": fitted._replace(labels=fitted.labels.drop(columns=units.columns)).names,
            "unit": units[level].astype(str) if level in units else "",
            "truth": np.array([truths.get(name, np.nan) for name in fitted.names], float),
        })  # fmt: skip
        varies = np.ptp(fitted.values, axis=(0, 1)) > 0
        kept = _own_rows(model, level, fitted.labels) & table["truth"].notna().to_numpy() & varies
        if level == "sds":  # no interval holds the edge of its own range
            kept &= ((fitted.labels["term"] != GAIN_TERM) | (table["truth"] > 0)).to_numpy()
        if kept.any():
            tables.append(table[kept])
            values.append(fitted.values[..., kept])
    return Quantities(pd.concat(tables, ignore_index=True), np.concatenate(values, axis=2))


def with_intervals(quantities: Quantities) -> pd.DataFrame:
    table = describe(quantities, with_mixing=False)
    return table.assign(covered=table["truth"].between(table["lower"], table["upper"]))


def measure_recovery(simulation: Simulation, model: BoundModel, draws: Draws) -> pd.DataFrame:
    return with_intervals(beside_truth(simulation, model, draws))


def recovery_table(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each quantity, over replicates and over subjects or items."""

    def summarise(rows: pd.DataFrame) -> pd.Series:
        true, error = rows["truth"], rows["mean"] - rows["truth"]
        varies = len(rows) > 2 and np.ptp(true) > 1e-9
        return pd.Series({
            "n": len(rows),
            "truth": true.mean(),
            "bias": error.mean(),
            "bias_se": error.groupby(rows["replicate"]).mean().sem(),
            "rmse": np.sqrt((error**2).mean()),
            "width": (rows["upper"] - rows["lower"]).mean(),
            "coverage": rows["covered"].mean(),
            "correlation": true.corr(rows["mean"]) if varies else np.nan,
        })  # fmt: skip

    groups = results.groupby(["level", "parameter", "quantity"], sort=False)
    return groups.apply(summarise).astype({"n": int}).reset_index()

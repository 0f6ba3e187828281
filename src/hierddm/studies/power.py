"""Power: how often a contrast's 95% interval leaves out zero."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws
from hierddm.results.contrasts import Difference, Selection
from hierddm.results.estimates import Quantities, by_chain
from hierddm.studies.recovery import with_intervals
from hierddm.studies.simulation import Simulation


class Contrast(NamedTuple):
    parameter: str
    first: Selection
    second: Selection

    def values(self, model: BoundModel, draws: Draws) -> np.ndarray:
        return Difference.of(model.design, *self).values(draws.pooled.x)

    def check(self, example: Simulation) -> None:
        Difference.of(example.bound.design, *self).check_signs(example.values.pooled.x)

    def measure(self, simulation: Simulation, model: BoundModel, draws: Draws) -> pd.DataFrame:
        labels = pd.DataFrame({"truth": self.values(simulation.bound, simulation.values)})
        values = by_chain(draws, self.values(model, draws)[:, None])
        table = with_intervals(Quantities(labels, values))
        return table.assign(detected=(table["lower"] > 0) | (table["upper"] < 0))


def power_table(results: pd.DataFrame) -> pd.DataFrame:
    """For each size of study: `power`, with Wilson's 95% interval for it."""
    rows = []
    for (subjects, trials), own in results.groupby(["subjects", "trials"], dropna=False):
        interval = stats.binomtest(int(own["detected"].sum()), len(own)).proportion_ci(
            0.95, "wilson"
        )
        rows.append({
            "subjects": subjects,
            "trials": trials,
            "n": len(own),
            "power": own["detected"].mean(),
            "lower": interval.low,
            "upper": interval.high,
            "wrong_sign": (own["detected"] & (own["mean"] * own["truth"] < -1e-12)).mean(),
            "truth": own["truth"].mean(),
            "estimate": own["mean"].mean(),
            "width": (own["upper"] - own["lower"]).mean(),
        })  # fmt: skip
    return pd.DataFrame(rows)

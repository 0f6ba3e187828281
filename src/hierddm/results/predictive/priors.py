"""What the data added: each group-level parameter's prior beside its posterior."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import gaussian_kde

from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws, spaced
from hierddm.results.estimates import Quantities, cell_values, deviations

DRAWS, POINTS = 2000, 80


def _prior_draws(model: BoundModel, rng: np.random.Generator) -> Draws:
    """Of the median subject, who has no effects of their own."""
    design, variation = model.design, model.variation
    x, spread = np.zeros((1, DRAWS, design.size)), np.zeros((1, DRAWS, variation.size))
    spread[0] = [variation.draw_spread(rng) for _ in range(DRAWS)]
    x[0, :, : design.group_size] = [variation.draw_group(row, rng) for row in spread[0]]
    return Draws(x, spread, *np.zeros((4, 1, DRAWS)))


def _density(values: np.ndarray, positive: bool) -> tuple[np.ndarray, np.ndarray]:
    """A kernel estimate, reflected at zero for what cannot be negative."""
    if np.ptp(values) == 0:
        return values[:1], np.full(1, np.nan)
    low, high = np.quantile(values, [0.002, 0.998])
    grid, kernel = np.linspace(low, high, POINTS), gaussian_kde(values)
    quartiles = np.subtract(*np.quantile(values, [0.75, 0.25])) or np.inf
    kernel.set_bandwidth(kernel.factor * min(1.0, quartiles / 1.35 / values.std()))
    return grid, kernel(grid) + positive * kernel(-grid)


def _named(model: BoundModel, draws: Draws) -> Iterator[tuple[str, str, np.ndarray, bool]]:
    levels, spreads = cell_values(model, draws), deviations(model, draws)
    cells = Quantities(levels.labels.drop(columns="parameter"), levels.values).names
    for k, name in enumerate(levels.labels["parameter"]):
        positive = model.design.predictors[name].parameter.link != "identity"
        yield name, cells[k] if cells else "", levels.values[..., k].ravel(), positive
    terms = Quantities(spreads.labels.drop(columns=["parameter", "over"]), spreads.values).names
    for k, row in enumerate(spreads.labels.to_dict("records")):
        scale = model.design.predictors[row["parameter"]].parameter.link
        name = f"SD of {row['parameter']} over {row['over']} ({scale})"
        yield name.removesuffix(" (identity)"), terms[k], spreads.values[..., k].ravel(), True


def prior_posterior(model: BoundModel, draws: Draws) -> pd.DataFrame:
    sources = {"prior": _prior_draws(model, np.random.default_rng(0)), "posterior": draws}
    curves = []
    for distribution, source in sources.items():
        for name, cell, values, positive in _named(model, source):
            grid, density = _density(values[spaced(len(values), DRAWS)], positive)
            labels = {"parameter": name, "cell": cell, "distribution": distribution}
            curves.append(pd.DataFrame({**labels, "value": grid, "density": density}))
    return pd.concat(curves, ignore_index=True)

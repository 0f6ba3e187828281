"""From fitted coefficients to the table of estimates, with those that stopped on a bound marked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hierddm.families.contract import Parameter
from hierddm.likelihood.layout import ST, T
from hierddm.likelihood.process import Process
from hierddm.model.coding import level_codes
from hierddm.model.design import Design
from hierddm.model.links import Z
from hierddm.model.mapping import Mapping
from hierddm.pointfit.space import Equations, Space, dense_rows
from hierddm.results.grid import parameter_cells, stack_tables
from hierddm.results.slopes import every_slope, stack_slopes

NEAR = 0.02
"""Links never reach a limit, so a value counts as on one within this share of its usual size."""


class Solution(NamedTuple):
    space: Space
    y: np.ndarray
    covariance: np.ndarray | None = None
    """Of the coefficients x."""


def _at_limit(parameter: Parameter, value: np.ndarray) -> np.ndarray:
    """At an end of its domain, or run off toward infinity."""
    prior = parameter.prior
    if parameter.link == "identity":
        return np.abs(value) > 10 * max(prior.sd, 0.5)
    highest = 1 - NEAR * (1 - prior.median) if parameter.link == "logit" else prior.median / NEAR
    return (value < NEAR * prior.median) | (value > highest)


def _widths_at_limit(process: Process, theta: np.ndarray) -> set[str]:
    """The ranges that fill all the room that their centre leaves, in some cell."""
    names = {"st"} if (theta[:, ST] > (1 - NEAR) * 2 * theta[:, T]).any() else set()
    if process.family.has_start_range:
        room = 2 * np.minimum(theta[:, Z], 1 - theta[:, Z])
        if (theta[:, process.names.index("sz")] > (1 - NEAR) * room).any():
            names |= {"sz", "sz_absolute"}
    return names


def estimate_table(
    design: Design,
    solutions: Sequence[Solution],
    by_subject: bool,
    ceilings: Equations | None = None,
) -> pd.DataFrame:
    """A solution for each of the design's subjects. A cell that a subject's data leave open is
    left out. Standard errors are by the delta method, and empty on a bound."""
    x = np.array([space.x(y) for space, y, _ in solutions])
    crowded = [_widths_at_limit(design.spec.process, space.theta(y)) for space, y, _ in solutions]
    grids: dict[tuple[str, ...], tuple[pd.DataFrame, Mapping, np.ndarray]] = {}
    tables = {}
    for name, predictor in design.predictors.items():
        if (key := tuple(predictor.factors)) not in grids:
            cells = parameter_cells(design, name, by_subject)
            owner = np.zeros(len(cells), int)
            if by_subject:
                owner = level_codes(design.subjects, cells["subject"])
            grids[key] = cells, design.mapping(cells), owner
        cells, mapping, owner = grids[key]
        weights = dense_rows(mapping, name, design.size)
        value = mapping.reported(name, x)[owner, np.arange(len(cells))]
        on_bound = _at_limit(predictor.parameter, value) | [name in crowded[i] for i in owner]
        for row, top in zip(*ceilings, strict=True) if ceilings else ():
            on_bound |= np.isclose(weights, row).all(axis=1) & (x[owner] @ row > top - 1e-6)
        known, variance = np.ones(len(cells), bool), np.zeros(len(cells))
        for i, (space, _, covariance) in enumerate(solutions):
            own = weights[rows := owner == i]
            known[rows] = space.determines(own)
            if covariance is not None:
                variance[rows] = ((own @ covariance) * own).sum(axis=1)
        columns = {"estimate": value}
        if solutions[0].covariance is not None:
            slope = {"identity": 1.0, "log": value, "logit": value * (1 - value)}
            se = slope[predictor.parameter.link] * np.sqrt(np.maximum(variance, 0.0))
            columns["se"] = np.where(on_bound, np.nan, se)
        tables[name] = cells.assign(**columns, on_bound=on_bound)[known]
    if not tables:
        return pd.DataFrame(columns=["parameter", "estimate", "on_bound"])
    table = stack_tables(design, tables)
    return table.sort_values("subject", kind="stable", ignore_index=True) if by_subject else table


def slope_table(design: Design, solutions: Sequence[Solution], by_subject: bool) -> pd.DataFrame:
    """Each slope per unit on the natural scale, in each cell whose data settle it. A standard
    error is that of the slope on the link scale, carried over in proportion."""
    x, tables = np.array([space.x(y) for space, y, _ in solutions]), []
    for slope in every_slope(design):
        natural, linked, weights = slope.values(x), slope.values(x, link=True), slope.weights
        for i, (space, _, covariance) in enumerate(solutions):
            table = slope.labels.assign(estimate=natural[i])
            if covariance is not None:
                variance = np.maximum(((weights @ covariance) * weights).sum(axis=1), 0.0)
                with np.errstate(invalid="ignore", divide="ignore"):
                    table["se"] = np.sqrt(variance) * np.abs(natural[i] / linked[i])
            table = table[space.determines(weights / np.abs(weights).max())]
            tables.append(table.assign(subject=design.subjects[i]) if by_subject else table)
    return stack_slopes(design, tables)

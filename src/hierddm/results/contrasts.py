"""Differences between cells or groups, and a covariate's slope in each cell."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

from hierddm.errors import InputError
from hierddm.model.bound import BoundModel
from hierddm.model.coding import Covariate
from hierddm.model.design import Design
from hierddm.model.draws import Draws
from hierddm.model.predictor import Predictor
from hierddm.results.estimates import Quantities, by_chain, describe
from hierddm.results.grid import parameter_cells

type Selection = Mapping[str, Any]


def free_parameter(design: Design, name: str) -> Predictor:
    if name not in design.predictors:
        raise InputError(
            f"{name!r} is not estimated here. Choose from: {', '.join(design.predictors)}."
        )
    return design.predictors[name]


def select_cells(design: Design, name: str, selection: Selection) -> pd.DataFrame:
    """The parameter's cells with the chosen level or levels, and covariates at chosen values."""
    predictor, cells = free_parameter(design, name), parameter_cells(design, name)
    if not isinstance(selection, Mapping):
        raise InputError(f'Name cells as in {{"condition": "speed"}}, not {selection!r}.')
    for column, wanted in selection.items():
        if column in predictor.covariates:
            cells = cells.assign(**{column: float(wanted)})
        elif column in predictor.factors:
            levels = wanted if isinstance(wanted, list | tuple | set) else [wanted]
            if absent := [level for level in levels if level not in set(cells[column])]:
                known = ", ".join(map(repr, cells[column].unique().tolist()))
                raise InputError(
                    f"No cell of {name} has {column} = {absent[0]!r}. It has: {known}."
                )
            cells = cells[cells[column].isin(levels)]
        else:
            used = ", ".join([*predictor.factors, *predictor.covariates]) or "no column"
            raise InputError(f"{name} does not depend on {column!r}: its formula uses {used}.")
    return cells


def contrast_draws(
    design: Design, x: np.ndarray, name: str, first: Selection, second: Selection
) -> np.ndarray:
    """On the natural scale, for the median subject. Cells of other factors count equally."""
    sides = (design.mapping(select_cells(design, name, side)) for side in (first, second))
    a, b = (mapping.reported(name, x).mean(axis=1) for mapping in sides)
    return a - b


def _log_density_at_zero(values: np.ndarray) -> float:
    """A kernel estimate where draws lie on both sides of zero, and a normal tail where few do."""
    if min(np.sum(values > 0), np.sum(values < 0)) >= 0.025 * len(values):
        return float(stats.gaussian_kde(values).logpdf(0.0)[0])
    return float(stats.norm.logpdf(0.0, values.mean(), values.std()))


def _bayes_factors(
    design: Design, x: np.ndarray, name: str, first: Selection, second: Selection
) -> dict[str, float]:
    """Savage-Dickey ratios for the difference on the link scale, where its prior is normal.

    The draws are reweighted for a prior on that difference of half and of twice the SD.
    """
    basis = np.eye(design.group_size)
    sides = (design.mapping(select_cells(design, name, side)) for side in (first, second))
    a, b = (mapping.linear(name, basis).mean(axis=1) for mapping in sides)
    prior_sd = np.linalg.norm((a - b) * design.prior_moments()[1])
    if prior_sd < 1e-12:
        raise InputError("The two sides of the contrast name the same cells.")
    values = x[:, : design.group_size] @ (a - b)
    log_bf = stats.norm.logpdf(0.0, 0.0, prior_sd) - _log_density_at_zero(values)
    factors = {}
    for label, width in {"bf10": 1.0, "bf10_half_prior": 0.5, "bf10_double_prior": 2.0}.items():
        ratio = stats.norm.logpdf(values, 0, width * prior_sd) - stats.norm.logpdf(
            values, 0, prior_sd
        )
        factors[label] = np.exp(min(log_bf + logsumexp(ratio) - np.log(len(values)), 700))
    return factors | {"prior_sd": float(prior_sd)}


def _with_direction(quantities: Quantities) -> pd.DataFrame:
    positive = (quantities.values > 0).mean(axis=(0, 1))
    return describe(quantities).assign(p_direction=np.maximum(positive, 1 - positive))


def contrast(
    model: BoundModel,
    draws: Draws,
    name: str,
    first: Selection,
    second: Selection,
    rope: float | tuple[float, float] | None,
) -> pd.DataFrame:
    design, x = model.design, draws.pooled.x
    values = contrast_draws(design, x, name, first, second)
    sides = (", ".join(f"{k} = {v}" for k, v in side.items()) for side in (first, second))
    labels = pd.DataFrame({"parameter": [name], "contrast": [" minus ".join(sides)]})
    table = _with_direction(Quantities(labels, by_chain(draws, values[:, None])))
    if rope is not None:
        low, high = rope if isinstance(rope, tuple | list) else (-rope, rope)
        if not low < high:
            raise InputError(f"rope must be a positive half-width or (low, high), not {rope!r}.")
        table["in_rope"] = np.mean((low <= values) & (values <= high))
    return table.assign(**_bayes_factors(design, x, name, first, second))


def slopes(
    model: BoundModel, draws: Draws, name: str, covariate: str, at: float | None, link: bool
) -> pd.DataFrame:
    """The change in a parameter for one unit of a covariate, at its mean unless `at` says where."""
    design, x = model.design, draws.pooled.x
    codings = free_parameter(design, name).codings
    found = [c for c in codings if isinstance(c, Covariate) and c.atom.column == covariate]
    if not found:
        raise InputError(f"The formula for {name} has no slope on {covariate!r}.")
    centre = found[0].mean if at is None else at
    step = 1e-5 * design.trials.frame[covariate].std()
    cells = parameter_cells(design, name)
    mappings = (design.mapping(cells.assign(**{covariate: centre + s})) for s in (step, -step))
    above, below = (m.linear(name, x) if link else m.reported(name, x) for m in mappings)
    labels = pd.DataFrame({"parameter": name, "slope": covariate}, cells.index).join(cells)
    return _with_direction(Quantities(labels, by_chain(draws, (above - below) / (2 * step))))

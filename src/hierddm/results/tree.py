"""A fit as an ArviZ DataTree, labelled with the user's own ids and levels."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hierddm.model.bound import BoundModel
from hierddm.model.coding import level_codes, sorted_levels
from hierddm.model.draws import Draws
from hierddm.results import estimates
from hierddm.results.estimates import Quantities

SAMPLE = ("chain", "draw")
FLAT = {
    "coefficient": estimates.coefficients,
    "sd": estimates.deviations,
    "correlation": estimates.correlations,
    "item_effect": estimates.item_effects,
}


def _storable(values: pd.Index | pd.Series) -> np.ndarray:
    array = np.asarray(values)
    return array if array.dtype.kind in "iufb" else array.astype(str)


def _cube(model: BoundModel, quantities: Quantities, name: str, columns: list[str]) -> xr.DataArray:
    """A dimension for each factor. A cell that nobody ran is NaN."""
    design = model.design
    own = (quantities.labels["parameter"] == name).to_numpy()
    levels = [sorted_levels(design.cells[column]) for column in columns]
    pairs = list(zip(levels, columns, strict=True))
    values = quantities.values[..., own]
    cube = np.full((*values.shape[:2], *map(len, levels)), np.nan)
    at: Any = [level_codes(known, quantities.labels[column][own]) for known, column in pairs]
    cube[(..., *at)] = values if columns else values[..., 0]
    taken = {*SAMPLE, *design.predictors, *FLAT}
    coords = {c.replace("/", "_") + "_level" * (c in taken): _storable(known) for known, c in pairs}
    return xr.DataArray(cube, coords, (*SAMPLE, *coords))


def build_tree(model: BoundModel, draws: Draws) -> xr.DataTree:
    """`v` is the median subject's, `v_subject` each person's, and so on, on the natural scale."""
    design = model.design
    group, each = (estimates.cell_values(model, draws, flag) for flag in (False, True))
    posterior = {}
    for name, predictor in design.predictors.items():
        factors = [factor for factor in predictor.factors if factor != "subject"]
        posterior[name] = _cube(model, group, name, factors)
        if predictor.subject:
            within = [factor for factor in factors if factor not in design.between]
            posterior[f"{name}_subject"] = _cube(model, each, name, ["subject", *within])
    for name, kind in FLAT.items():
        if len((quantities := kind(model, draws)).labels):
            term = {f"{name}_term": quantities.names}
            posterior[name] = xr.DataArray(quantities.values, term, (*SAMPLE, *term))
    coords = {name: np.arange(size) for name, size in zip(SAMPLE, draws.lp.shape, strict=True)}
    statistics = {k: (SAMPLE, v) for k, v in draws.arrays().items() if k not in ("x", "spread")}
    frame = design.trials.frame
    observed = {name: ("trial", frame[name].to_numpy()) for name in ("rt", "upper")}
    return xr.DataTree.from_dict({
        "posterior": xr.Dataset(posterior, coords),
        "sample_stats": xr.Dataset(statistics, coords),
        "observed_data": xr.Dataset(observed),
        "constant_data": xr.Dataset({"subject_of_trial": ("trial", _storable(frame["subject"]))}),
    })  # fmt: skip

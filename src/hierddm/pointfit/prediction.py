"""A model's probabilities and quantiles at given parameters, as data that a fit can take."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hierddm.errors import InputError
from hierddm.model.spec import Spec
from hierddm.pointfit.distributions import distribution_of
from hierddm.pointfit.objectives import Comparison
from hierddm.pointfit.quantile_data import QuantileData
from hierddm.pointfit.quantiles import quantile_design
from hierddm.pointfit.starts import check_count
from hierddm.pointfit.typed_table import with_stimulus
from hierddm.pointfit.values import Values, complete_coefficients
from hierddm.results.quantiles import LEVELS, check_levels, number_rows


def predict_quantiles(
    spec: Spec,
    values: Values,
    conditions: pd.DataFrame | None = None,
    *,
    labels: tuple[str, str] = ("lower", "upper"),
    stimulus: str | None = None,
    quantiles: Sequence[float] = LEVELS,
    simulations: int = 500_000,
    seed: int = 0,
) -> QuantileData:
    """`.table()` of the result is a quantile table.

    Args:
        values: Every free parameter, as {"t": 0.4, "a": {"speed": 0.8}} or a fit's table.
        conditions: A row for each condition, with the model's factors.
        labels: The lower and the upper response. ("error", "correct") sets accuracy coding.
        stimulus: The column with the right answer, for stimulus coding.
        simulations: Trials a cell, for a family that has only a simulator.
    """
    levels = check_levels(quantiles)
    rows = number_rows(pd.DataFrame() if conditions is None else conditions)[0]
    rows, coding = with_stimulus(rows, labels, stimulus)
    if spec.given.get("contaminants", 0) != 0 and not (spec.contaminant_max or spec.rt_scale):
        raise InputError("Without data, contaminants need their RTs: set contaminant_max.")
    unknown = np.full((len(rows), 2, len(levels)), np.nan)
    empty = QuantileData(rows, unknown[:, 0, 0], unknown[..., 0], unknown, levels, labels, coding)
    design = quantile_design(spec, empty)
    theta = design.cell_mapping.theta(complete_coefficients(design, values))
    simulations = check_count("simulations", simulations, 1000)
    model = distribution_of(spec.process, design.contaminants, 1.0, simulations, seed)
    probability, rt = Comparison(empty, design.cell_of_trial, model).predict(theta)
    if np.isnan(probability).any():
        raise InputError(
            f"The {spec.process.family.title} model cannot be evaluated at these values. The "
            "family's page in the manual gives its range."
        )
    return replace(empty, probability=probability, rt=rt)

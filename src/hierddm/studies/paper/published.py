"""The paper's fits, read from data/paper/published.toml and converted to this package's units."""

import tomllib
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from hierddm import bundled
from hierddm.model.file import read_model_file
from hierddm.model.priors import to_link
from hierddm.model.spec import Spec
from hierddm.parallel import Serial
from hierddm.pointfit.prediction import predict_quantiles
from hierddm.pointfit.quantile_data import QuantileData
from hierddm.pointfit.quantiles import fit_quantiles
from hierddm.pointfit.results import QuantileFit

PAPER_NOISE = 0.1


@cache
def paper_tables() -> dict[str, Any]:
    return tomllib.loads(bundled.path("data/paper/published.toml").read_text("utf-8"))


def _diffusion_units(p: dict[str, Any]) -> None:
    p["z"] = p["z"] / p["a"] if "z" in p else None
    p["sz_absolute"] = p.pop("sz")
    for name in {"v", "dc", "a", "sv", "sz_absolute"} & p.keys():
        p[name] = p[name] / PAPER_NOISE


def _counter_units(family: str, p: dict[str, Any]) -> None:
    """For every family with two criteria of its own."""
    if family == "poisson":
        # Here the amount added to the criteria starts at 0, and kappa is always its mean.
        p["kappa"] = (p.pop("range") - 1) / 2 if "range" in p else p["kappa"] - 1
        if "dc" in p:
            p["dc"] = p["dc"] / p["concentration"]  # the Appendix has rho = (u - r) / (u + v)
    elif family == "accumulator" and "range" in p:
        p["kappa"] = p.pop("range") / 2  # k is read as the lower end: see gaps.md
    elif "range" in p:
        p["sz_absolute"] = 2 * p.pop("range")
    if family != "accumulator":
        p["v"] = to_link("logit", p["v"])
    if "k" in p:
        p["a"] = 2 * p.pop("k")
    else:
        upper = p.pop("k_upper")
        p["a"] = p.pop("k_sum") if "k_sum" in p else upper + p.pop("k_lower")
        p["z"] = 1 - upper / p["a"]


def convert(family: str, printed: dict[str, Any]) -> dict[str, np.ndarray]:
    p = {name: np.asarray(value, float) for name, value in printed.items()}
    if "criterion" in p:
        p["dc"] = 0.0 - p.pop("criterion")  # a criterion is the zero point of the drift
    if family in ("wiener", "ou"):
        _diffusion_units(p)
    else:
        _counter_units(family, p)
    return {name: value for name, value in p.items() if value is not None}


@dataclass(frozen=True, eq=False)
class Published:
    """One row of the paper's tables."""

    name: str
    title: str
    spec: Spec
    options: dict[str, Any]
    """For `fit_quantiles`."""
    result: dict[str, float]
    values: dict[str, Any]
    """Those that survive, in our units."""
    conditions: pd.DataFrame
    """Those in which every value survives."""
    complete: bool
    labels: tuple[str, str]

    def predict(self) -> QuantileData:
        return predict_quantiles(
            self.spec,
            self.values,
            self.conditions,
            labels=self.labels,
            simulations=2_000_000,
            seed=2004,
        )

    def fit(self, data: QuantileData, **options: Any) -> QuantileFit:
        return fit_quantiles(self.spec, data, executor=Serial(), **self.options | options)

    def changed(self, **model: Any) -> "Published":
        spec = Spec.from_keywords(self.spec.keywords() | model)
        values = {name: value for name, value in self.values.items() if name not in model}
        return replace(self, spec=spec, values=values)

    def beside(self, fit: QuantileFit) -> pd.DataFrame:
        """The fit's estimates, with the published value of each."""

        def published(row: dict[str, Any]) -> float:
            value = self.values.get(row["parameter"], np.nan)
            if not isinstance(value, dict):
                return value
            return value.get(row[self.spec.formulas[row["parameter"]].columns[0]], np.nan)

        table = fit.table.assign(published=[*map(published, fit.table.to_dict("records"))])
        table.insert(0, "model", self.name)
        return table


def _read_fit(study_name: str, name: str) -> Published:
    study = paper_tables()[study_name]
    entry, levels = study["fits"][name], study["levels"]
    changes = entry.get("model", {})
    family = changes.get("family", name)
    file = read_model_file(bundled.path(f"models/paper/{study_name}_{family}.toml"))
    spec = Spec.from_keywords(file.spec.keywords() | changes)
    options = {key: x for key, x in file.quantiles.items() if key != "hold" or "dc" not in changes}

    conditions = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    converted = convert(family, entry["values"]) if "values" in entry else {}
    if "answers" in study:
        stimuli, stimulus_levels = next(iter(levels.items()))
        is_upper = np.array(study["answers"]) == study["labels"][1]
        converted["v"] = np.where(is_upper, 1, -1) * converted["v"]
        conditions["stimulus_upper"] = conditions[stimuli].isin(np.array(stimulus_levels)[is_upper])
    values: dict[str, Any] = {}
    cells = len(conditions)
    for parameter, value in converted.items():
        if value.ndim == 0:
            values[parameter] = float(value)
            continue
        factor = spec.formulas[parameter].columns[0]
        pairs = zip(levels[factor], value.tolist(), strict=True)
        values[parameter] = {level: x for level, x in pairs if not np.isnan(x)}
        conditions = conditions[conditions[factor].isin([*values[parameter]])]
    return Published(
        name, entry["title"], spec, options, entry.get("result", {}), values, conditions,
        bool(values) and len(conditions) == cells, tuple(study["labels"]),
    )  # fmt: skip


def published_fits(study: str) -> dict[str, Published]:
    """Of "experiment1", "experiment2", "experiment3" or "van_zandt"."""
    return {name: _read_fit(study, name) for name in paper_tables()[study]["fits"]}

"""A simulated study, and the true values behind it."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierddm.data.trials import Trials
from hierddm.errors import InputError
from hierddm.likelihood.contaminants import RtScale
from hierddm.model.bound import BoundModel
from hierddm.model.coding import Covariate, Factor, sorted_levels
from hierddm.model.design import Design
from hierddm.model.draws import Draws
from hierddm.model.predictor import GroupEffect
from hierddm.model.spec import Spec
from hierddm.results import estimates
from hierddm.results.estimates import Quantities
from hierddm.studies.stated import stated_values

LEVELS: dict[str, Callable[[BoundModel, Draws], Quantities]] = {
    "group": estimates.cell_values,
    "subject": partial(estimates.cell_values, by_subject=True),
    "coefficients": estimates.coefficients,
    "sds": estimates.deviations,
    "correlations": estimates.correlations,
    "item": estimates.item_effects,
}
MOST_TRIES = 100


@dataclass(frozen=True, repr=False)
class Simulation:
    """Simulated `trials`, and the values that made them."""

    bound: BoundModel
    """On the simulated trials, but with the coding that `values` are in. A fit has its own coding,
    so the two meet only in labelled tables."""
    values: Draws
    """One chain of one draw."""

    @property
    def trials(self) -> Trials:
        return self.bound.design.trials

    @property
    def contaminant_max(self) -> float | None:
        """The end of uniform contaminants' range, if the model has those."""
        return self.bound.design.spec.contaminant_max

    def truth(self, level: str = "group") -> pd.DataFrame:
        """The label columns of a fit's table, and `truth`.

        Args:
            level: "group", "subject" or "item" join with `fit.summary(level)`; "coefficients",
                "sds" and "correlations" join with the methods of those names.
        """
        if level not in LEVELS:
            raise InputError(f"level must be one of {', '.join(LEVELS)}, not {level!r}.")
        labels, values = LEVELS[level](self.bound, self.values)
        return labels.assign(truth=values[0, 0])

    def __repr__(self) -> str:
        table = self.truth().round(3).to_string(index=False, na_rep="")
        return f"Simulated {self.trials}\nTrue values for the median subject:\n{table}"


class Posterior(NamedTuple):
    """A fit's resolved model and pooled draws."""

    design: Design
    x: np.ndarray
    spread: np.ndarray
    same_people: bool


def _moved(fitted: BoundModel, layout: Trials) -> BoundModel:
    """A fit's coding over other subjects and items, so that its group draws keep their meaning."""
    design = fitted.design
    layout = layout.spelt_as(design.spec.columns)
    frame = layout.frame
    layout.require(design.spec.columns, design.spec.label_columns)
    if layout.coding != design.trials.coding:
        raise InputError(f"The fit has {design.trials.coding} coding, so the design needs it too.")
    codings = [coding for p in design.predictors.values() for coding in p.codings]
    factors = [coding.column for coding in codings if isinstance(coding, Factor)]
    for column in filter(None, [*factors, design.spec.sd_by]):
        if set(frame[column]) != set(levels := sorted_levels(design.cells[column])):
            raise InputError(f"The design needs the fit's levels of {column}: {levels.tolist()}.")
    predictors = {
        name: replace(
            p, items=tuple(replace(i, levels=sorted_levels(frame[i.column])) for i in p.items)
        )
        for name, p in design.predictors.items()
    }
    return BoundModel.of(replace(design, trials=layout, predictors=predictors, roster=None))


def with_new_ids(design: Design, trials: Trials) -> Design:
    """A fit's design over its own `trials` made anonymous, even where people are a factor."""

    def relabelled(column: str, levels: pd.Index) -> pd.Index:
        new = trials.frame[column].groupby(design.trials.frame[column], observed=True).first()
        return pd.Index(new.reindex(levels).tolist())

    def renamed(part: Factor | Covariate) -> Factor | Covariate:
        if not isinstance(part, Factor):
            return part
        return replace(part, levels=relabelled(part.column, part.levels))

    def moved(effect: GroupEffect) -> GroupEffect:
        parts = tuple((renamed(part), centred) for part, centred in effect.block.parts)
        return replace(effect, block=replace(effect.block, parts=parts))

    predictors = {
        n: replace(p, group=tuple(map(moved, p.group))) for n, p in design.predictors.items()
    }
    roster = relabelled("subject", design.subjects)
    return replace(design, trials=trials, predictors=predictors, roster=roster)


def _digest(trials: Trials, *arrays: np.ndarray) -> str:
    digest = hashlib.sha256(json.dumps([trials.coding, trials.rt_range, *trials.frame]).encode())
    for array in (pd.util.hash_pandas_object(trials.frame, index=False).to_numpy(), *arrays):
        digest.update(array.tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Scenario:
    """All that simulating takes, as plain data that can travel to a worker."""

    spec: Spec
    """With `rt_scale` given, or each data set would get its own priors and contaminants."""
    layout: Trials
    truth: Mapping[str, Any] | Posterior | None
    """None stands for the prior."""

    @classmethod
    def stated(cls, spec: Spec, layout: Trials, truth: Mapping[str, Any] | None) -> "Scenario":
        """At the time scale of the stated values, or else of the design's own RTs."""
        rts = RtScale.of(layout.frame["rt"])
        if truth is not None and not spec.rt_scale:
            pilot = cls(spec.at_scale(rts), layout, truth).simulate(np.random.default_rng(0))
            rts = RtScale.of(pilot.trials.frame["rt"])
        return cls(spec.at_scale(rts), layout, truth)

    def _draw(self, rng: np.random.Generator) -> tuple[BoundModel, np.ndarray, np.ndarray]:
        if isinstance(self.truth, Posterior):
            model = BoundModel.of(replace(self.truth.design))
            chosen = rng.integers(len(self.truth.x))
            x, spread = self.truth.x[chosen], self.truth.spread[chosen]
            if self.truth.same_people:
                return model, x, spread
            model, group = _moved(model, self.layout), x[: model.design.group_size]
        else:
            model = BoundModel.build(self.spec, self.layout)
            if self.truth is None:
                return model, *model.variation.draw_prior(rng)
            group, spread = stated_values(model, self.truth)
        return model, model.variation.draw_coefficients(group, spread, rng), spread

    def simulate(self, rng: np.random.Generator) -> Simulation:
        # The prior can trap an OU process for good. Leaving out a study for its data alone keeps a
        # calibration valid.
        for _ in range(MOST_TRIES if self.truth is None else 1):
            model, x, spread = self._draw(rng)
            rt, upper = model.simulate(x, rng)
            if not (np.isnan(rt) & np.isinf(self.layout.deadline)).any():
                break
        trials = model.design.trials.with_responses(rt, upper)
        design, blank = replace(model.design, trials=trials), np.zeros((1, 1))
        values = Draws(x[None, None], spread[None, None], blank, blank, blank, blank)
        return Simulation(BoundModel.of(design), values)

    def identity(self) -> dict[str, Any]:
        """What a saved replicate depends on."""
        truth: Any = self.truth
        if isinstance(truth, Posterior):
            truth = [_digest(truth.design.trials, truth.x, truth.spread), truth.same_people]
        model = replace(self.spec, rt_scale=None).keywords()
        made = {"model": model, "design": _digest(self.layout), "truth": truth}
        return made | {"time scale": self.spec.rt_scale}

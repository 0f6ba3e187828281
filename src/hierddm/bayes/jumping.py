"""NUTS chains that also jump, for a likelihood that rises from a sharp leading edge.

A fast RT is a decision if a person's edge, t - st / 2, lies before it, and a guess if not. Each
such RT is a wall that trajectories seldom cross, so a Metropolis move shifts the edge across it and
carries the person's other effects along. nutpie cannot be interleaved, so PyMC's NUTS runs here.
"""

import ctypes
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import DictToArrayBijection

from hierddm.bayes.callbacks import FINE
from hierddm.bayes.chains import ChainPlan, Iteration, ThreadedChain
from hierddm.bayes.frame import Frame
from hierddm.likelihood.layout import ST, T
from hierddm.model.bound import BoundModel

JUMPS, JUMP_SECONDS = 6, 0.013
"""How many are tried after each trajectory, and the SD of the edge's shift."""
STEP_REACH = 2.0
"""Ripples hold `step` more tightly than the posterior does, so it gets a longer stride."""


def edge_directions(model: BoundModel, frame: Frame) -> np.ndarray:
    """A row for each subject: the shortest move of their coordinates that adds 1 s to their
    edge."""
    design, origin = model.design, np.zeros(frame.size)
    placed = frame.place(origin)
    theta, saved = design.cell_mapping.forward(placed.x)
    by_theta, share = np.zeros_like(theta), 1 / np.bincount(design.cell_subject)
    by_theta[:, T], by_theta[:, ST] = share[design.cell_subject], -share[design.cell_subject] / 2
    slopes = frame.gradient(origin, placed, design.cell_mapping.backward(saved, by_theta)[0], 0.0)
    own = slopes[frame.variation.size :][design.group_size : design.items_start]
    own = own.reshape(len(design.subjects), design.effects_each)
    return own / np.maximum((own**2).sum(axis=1, keepdims=True), 1e-300)


def _log_posterior(compiled: Any) -> Any:
    """The compiled graph, in the form that PyMC's NUTS calls. It runs without the GIL."""

    def function(unit: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = np.empty(1), np.zeros(len(unit))
        doubles = (
            a.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for a in (unit, gradient, value)
        )
        table = compiled.user_data.ctypes.data_as(ctypes.POINTER(ctypes.c_int64))
        if compiled.compiled_logp_func.ctypes(len(unit), *doubles, table) == FINE:
            return value[0], gradient
        return -np.inf, np.zeros(len(unit))

    return SimpleNamespace(
        _pytensor_function=function, _raveled_inputs=True, _extra_vars_shared={}, dtype="float64"
    )


class JumpingChain(ThreadedChain):
    def __init__(self, model: BoundModel, frame: Frame, compiled: Any, plan: ChainPlan) -> None:
        self.model, self.frame, self._directions = model, frame, edge_directions(model, frame)
        variances = np.ones(frame.size)
        for span in model.design.group_spans:
            if span.parameter == "step" and not span.predictor.subject:
                variances[frame.variation.size :][span.at] = STEP_REACH**2
        with pm.Model(model=None) as flat:
            self._nuts = pm.NUTS(
                [pm.Flat("unit", shape=frame.size)], model=flat, initial_point={"unit": plan.start},
                logp_dlogp_func=_log_posterior(compiled), scaling=variances, is_cov=True,
                max_treedepth=plan.depth, early_max_treedepth=plan.depth,
                target_accept=plan.target_accept, rng=plan.seed + 1,
            )  # fmt: skip
        super().__init__(plan)

    def _by_subject(self, unit: np.ndarray) -> np.ndarray:
        placed, design = self.frame.place(unit), self.model.design
        likelihood = np.bincount(design.cell_subject, self.model.evaluate(placed.x).total)
        return likelihood + placed.log_prior_parts[: len(design.subjects)]

    def _jump(self, unit: np.ndarray) -> float:
        """Move `unit` in place, and return the change in the log posterior. Given the group,
        subjects are independent, so one evaluation tries a jump for each."""
        if not self._directions.any():
            return 0.0
        first = self.frame.variation.size + self.model.design.group_size
        effects = unit[first : first + self._directions.size].reshape(self._directions.shape)
        before = current = self._by_subject(unit)
        for _ in range(JUMPS):
            kept = effects.copy()
            effects += self._directions * self._rng.normal(0, JUMP_SECONDS, (len(effects), 1))
            tried = self._by_subject(unit)
            accepted = tried - current > -self._rng.standard_exponential(len(effects))
            effects[~accepted], current = kept[~accepted], np.where(accepted, tried, current)
        return (current - before).sum()

    def _iterate(self) -> Iterator[Iteration]:
        point = DictToArrayBijection.map({"unit": self.plan.start})
        while True:
            self._nuts.tune = self.iterations < self.plan.tune
            point, (about,) = self._nuts.astep(point)
            point = point._replace(data=point.data.copy())
            lp = about["model_logp"] + self._jump(point.data)
            yield point.data, lp, about["diverging"], about["tree_size"], about["energy"]

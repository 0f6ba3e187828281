"""NUTS chains whose trajectories alternate with Metropolis moves.

nutpie cannot be interleaved, so PyMC's NUTS runs here, on the same compiled graph.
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
from hierddm.bayes.moves import Move, metropolis
from hierddm.model.bound import BoundModel

STEP_REACH = 2.0
"""Ripples hold `step` more tightly than the posterior does, so it gets a longer stride."""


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
    def __init__(
        self, model: BoundModel, frame: Frame, moves: list[Move], compiled: Any, plan: ChainPlan
    ) -> None:
        self.model, self.frame, self.moves = model, frame, moves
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

    def _iterate(self) -> Iterator[Iteration]:
        point = DictToArrayBijection.map({"unit": self.plan.start})
        while True:
            self._nuts.tune = self.iterations < self.plan.tune
            point, (about,) = self._nuts.astep(point)
            point = point._replace(data=point.data.copy())
            moved = metropolis(self.model, self.frame, point.data, self.moves, self._rng)
            lp = about["model_logp"] + moved
            yield point.data, lp, about["diverging"], about["tree_size"], about["energy"]

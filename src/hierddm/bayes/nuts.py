"""NUTS chains through nutpie."""

import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import nutpie
import pyarrow
from nutpie.compile_pymc import CompiledPyMCModel

from hierddm.bayes.callbacks import GRAPH, address_table, keep_draw, log_posterior
from hierddm.bayes.chains import ChainPlan, UnitDraws
from hierddm.bayes.frame import Frame
from hierddm.bayes.graph import compile_graph, graph_inputs
from hierddm.model.bound import BoundModel
from hierddm.numerics.compiling import address_of

_graphs: dict[str, Any] = {}
_compiling = threading.Lock()


def compile_model(model: BoundModel, frame: Frame) -> CompiledPyMCModel:
    """What nutpie samples. A process compiles a family's graph once, for all designs and data."""
    family = model.design.spec.process.family.name
    with _compiling:
        if family not in _graphs:
            _graphs[family] = compile_graph(model, frame)
    inputs, shape = graph_inputs(model, frame), (frame.size,)
    table = address_table(address_of(_graphs[family], GRAPH), list(inputs.values()))
    return CompiledPyMCModel(
        compiled_logp_func=log_posterior, compiled_expand_func=keep_draw, user_data=table,
        shared_data=inputs, _n_dim=frame.size, n_expanded=frame.size, _shapes={"unit": shape},
        shape_info=(["unit"], [slice(frame.size)], [shape]), dims={}, _coords={},
        initial_point_func=lambda _: np.zeros(shape), shared_var_keys={}, logp_func=None,
        expand_func=None,
    )  # fmt: skip


class NutsChain:
    """One nutpie sampler to a chain, so that each has its own start and can wait for a core."""

    def __init__(self, compiled: Any, plan: ChainPlan) -> None:
        self.plan = plan
        finished = self._finished = [0]

        def note(chains: list[Any]) -> None:
            finished[0] = chains[0].finished_draws

        self._result: Any = None
        self._sampler = nutpie.sample(
            replace(compiled, initial_point_func=lambda _: plan.start.copy()),
            draws=plan.most_draws, tune=plan.tune, chains=1, cores=1, seed=plan.seed,
            target_accept=plan.target_accept, maxdepth=plan.depth, blocking=False,
            return_raw_trace=True, progress_bar=False, progress_callback=note, progress_rate=10,
        )  # fmt: skip

    @property
    def iterations(self) -> int:
        with suppress(TimeoutError):  # how nutpie says that it has not finished
            if self._result is None and self._sampler.is_finished:
                self._result = self._sampler.wait().get_arrow_trace()
        return self._finished[0] if self._result is None else self._result[0][0].num_rows

    def take(self, first: int) -> UnitDraws:
        trace = self._result or self._sampler.inspect().get_arrow_trace()
        (draws,), (statistics,) = trace

        def column(batch: Any, name: str) -> Any:
            return pyarrow.array(batch.column(name))[self.plan.tune + first :]

        unit = column(draws, "unit").flatten().to_numpy().reshape(-1, len(self.plan.start))
        names = "logp", "diverging", "n_steps", "energy"
        return UnitDraws(unit, *(np.array(column(statistics, name)) for name in names))

    def pause(self) -> None:
        if self._result is None:
            self._sampler.pause()

    def resume(self) -> None:
        if self._result is None:
            self._sampler.resume()

    def close(self) -> None:
        if self._result is None:
            self._sampler.cancel()

"""The PyMC model that is sampled.

Every design of a family has the same graph. The data, the priors and the frame are its inputs, so
one compilation serves them all.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor

from hierddm.bayes.frame import Frame
from hierddm.bayes.ops import Link, LogLikelihood, Place
from hierddm.model.bound import BoundModel
from hierddm.numerics.compiling import allocating


def graph_inputs(model: BoundModel, frame: Frame) -> dict[str, np.ndarray]:
    packs = {
        "frame": frame.packed,
        "links": model.design.cell_mapping.packed,
        "rows": model.observed.rows.packed,
    }
    return {f"{k}_{name}": a for k, pack in packs.items() for name, a in pack._asdict().items()}


def build_graph(model: BoundModel, frame: Frame, named: bool = True) -> pm.Model:
    """`unit` is close to standard normal under the posterior. If `named`, the model also records
    the coefficients on the link scales and the SDs."""
    design = model.design
    with pm.Model() as graph:
        # Not pm.Data, which would narrow the integers to 32 bits.
        data = [pytensor.shared(array, name) for name, array in graph_inputs(model, frame).items()]
        size = pytensor.shared(frame.size, "size")
        for variable in (*data, size):
            graph.register_data_var(variable)
        unit = pm.Flat("unit", shape=(size,))
        x, log_prior, spread, *_ = Place().outputs(*data[:2], unit)
        theta, _ = Link().outputs(*data[2:4], x)
        totals, *_ = LogLikelihood(design.spec.process.family.name).outputs(*data[4:], theta)
        pm.Potential("log_prior", log_prior.sum())
        pm.Potential("log_likelihood", totals.sum())
        if named:
            for span in design.group_spans:
                terms, matrix = span.block.report()
                name = f"{span.parameter}_{span.block.name}".replace("/", "_")
                graph.add_coord(f"{name}_term", terms)
                pm.Deterministic(name, matrix @ x[span.at], dims=f"{name}_term")
            if names := [deviation.name for deviation in model.variation.deviations]:
                graph.add_coord("sd_term", names)
                pm.Deterministic("sd", spread[: len(names)], dims="sd_term")
    return graph


def compile_graph(model: BoundModel, frame: Frame) -> Any:
    """The log posterior and its gradient as a jitted function of `unit` and the graph's inputs."""
    graph = build_graph(model, frame, named=False)
    (unit,), logp = graph.value_vars, graph.logp()
    inputs = {graph[name]: graph[name].type(name) for name in graph_inputs(model, frame)}
    outputs: list[Any] = [logp, pytensor.grad(logp, unit)]
    givens = inputs | {graph["size"]: unit.shape[0]}
    function = pytensor.function([unit, *inputs.values()], outputs, givens=givens, mode="NUMBA")
    jitted = function.vm.jit_fn
    return allocating(lambda unit, a, b, c, d, e, f: jitted(unit, a, b, c, d, e, f))

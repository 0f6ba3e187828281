"""A family's likelihood as an observed variable in a user's own PyMC model."""

from functools import reduce
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from hierddm.bayes.ops import LogLikelihood
from hierddm.data.trials import Trials
from hierddm.errors import InputError
from hierddm.likelihood.contaminants import RtScale, choose_contaminants
from hierddm.likelihood.observed import Observed, check_likelihood, simulate_trials
from hierddm.likelihood.process import DECISIONS_ONLY, Process


def _legal(process: Process, values: dict[str, Any]) -> Any:
    conditions = [values["st"] <= 2 * values["t"]]
    for name, parameter in process.parameters.items():
        x, low = values[name], parameter.low
        conditions += [x >= low if parameter.may_equal_low else x > low, x < parameter.high]
    if process.family.has_start_range:
        conditions.append(values["sz"] < 1 - 2 * pt.abs(values["z"] - 0.5))
    return reduce(pt.and_, conditions)


def _side_by_side(columns: list[Any], size: int) -> Any:
    """What `pt.stack` would give, several times faster."""
    shared = [x.squeeze() if all(x.broadcastable) else 0.0 for x in columns]
    theta: Any = pt.alloc(pt.stack(shared), size, len(columns))
    for j, x in enumerate(columns):
        theta = theta if all(x.broadcastable) else theta[:, j].set(x)
    return theta


def add_observed(family: str, name: str, trials: Trials, given: dict[str, Any]) -> Any:
    """The variable's value is the trials' (rt, upper), fixed when it is added."""
    process = Process.named(family, given)
    rts, longest = trials.frame["rt"], given.pop("contaminant_max", None)
    contaminants = choose_contaminants(rts, RtScale.of(rts), longest)
    unused = process.family.unused(process.options)
    values = {**DECISIONS_ONLY, **unused, **given}
    if wrong := (values.keys() - process.options.keys()) ^ set(process.names):
        raise InputError(f"{min(wrong)} is unknown or missing. Give: {', '.join(process.names)}.")
    for key, parameter in process.parameters.items():
        if not isinstance(values[key], pt.Variable):
            parameter.check(values[key])
    check_likelihood(
        process, not isinstance(values["st"], pt.Variable) and not np.all(values["st"])
    )
    values = {key: pt.as_tensor(np.asarray(x, float) if not isinstance(x, pt.Variable) else x)
              for key, x in values.items() if key in process.names}  # fmt: skip
    size = len(trials)
    if odd := [
        key for key, x in values.items() if x.type.shape not in ((), (None,), (1,), (size,))
    ]:
        raise InputError(f"{odd[0]} must be a scalar, or have a value for each of {size} trials.")
    cell = np.arange(size)
    observed = Observed.build(process, trials, cell, size, contaminants)

    def logp(_: Any, *columns: Any) -> Any:
        named = dict(zip(process.names, columns, strict=True))
        legal = _legal(process, named)
        # Kernels trust their inputs, but skip a cell that has a NaN.
        named["v"] = pt.where(legal, named["v"] * trials.sign, np.nan)
        theta = _side_by_side(list(named.values()), size)
        totals = LogLikelihood(family).outputs(*map(pt.constant, observed.rows.packed), theta)[0]
        return pt.where(legal, totals, -np.inf)

    def random(*columns: np.ndarray, rng: np.random.Generator, size: Any = None) -> np.ndarray:
        named = dict(zip(process.names, columns, strict=True))
        theta = process.theta(named | {"v": named["v"] * trials.sign})
        return np.column_stack(simulate_trials(process, trials, theta, cell, contaminants, rng))

    # PyMC would take NaN for a value to impute, so an omission stands at its deadline.
    rt = np.where(trials.omitted, trials.deadline, trials.frame["rt"])
    data = np.column_stack([rt, trials.frame["upper"]]).astype(float)
    columns = [values[key].astype("float64") for key in process.names]
    columns = [pt.specify_shape(x, size) if x.type.shape == (None,) else x for x in columns]
    signature = ",".join(["()"] * len(columns)) + "->(2)"
    return pm.CustomDist(
        name, *columns, logp=logp, random=random, signature=signature, observed=data
    )

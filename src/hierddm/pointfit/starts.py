"""Where searches begin: at typical values, and at random places around them."""

from numbers import Integral
from typing import Any

import numpy as np

from hierddm.errors import InputError
from hierddm.likelihood.layout import ST, T
from hierddm.model.mapping import Sparse
from hierddm.pointfit.space import Equations, Space, dense_rows


def check_count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def beginning_at(space: Space, y: np.ndarray, edge: float) -> np.ndarray:
    """With non-decision times that begin at `edge`, as far as t and st are free."""
    if not isinstance(space.mapping.rows["t"], Sparse):
        name, value = "st", max(2.02 * (space.theta(y)[:, T].max() - edge), 0.1)
    else:
        name, value = "t", edge + space.theta(y)[:, ST].min() / 2
    if not isinstance(space.mapping.rows[name], Sparse):
        return y
    weights = dense_rows(space.mapping, name, len(space.origin))
    return space.moved(y, Equations(weights, np.full(len(weights), np.log(value))))


def dispersed_starts(space: Space, fast: float, count: int, seed: int) -> list[np.ndarray]:
    """`fast` is an RT that every start must be able to produce."""
    rng = np.random.default_rng(seed)
    starts = [beginning_at(space, np.zeros(space.size), 0.7 * fast)]
    for _ in range(count - 1):
        spread = np.clip(rng.standard_normal(space.size), -2, 2)
        starts.append(beginning_at(space, 0.5 * spread, rng.uniform(0.4, 0.95) * fast))
    return starts

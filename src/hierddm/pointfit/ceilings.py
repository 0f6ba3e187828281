"""Upper limits on parameters, for models that improve without end along a ridge.

A counter, for one, may keep gaining a little from ever more, ever smaller counts.
"""

from collections.abc import Callable

import numpy as np

from hierddm.pointfit.optimisers import Minimum, Objective, Point
from hierddm.pointfit.space import Equations, Space

SLACK = 1e-9


class _Crossed(Exception):
    """Carries the coefficients of a best place so far that lies above a ceiling."""


def _watched(objective: Objective, space: Space, ceilings: Equations) -> Objective:
    best = np.inf

    def evaluate(y: np.ndarray, gradient: bool) -> Point:
        nonlocal best
        point = objective(y, gradient)
        if point.value < best:
            best = point.value
            if (ceilings.weights @ space.x(y) > ceilings.targets + SLACK).any():
                raise _Crossed(space.x(y))
        return point

    return evaluate


def minimise_under(
    ceilings: Equations,
    objective_in: Callable[[Space], Objective],
    minimise: Callable[[Objective, np.ndarray], Minimum],
    space: Space,
    y: np.ndarray,
) -> Minimum:
    """Each ceiling that the search crosses is held from then on, unless letting go leads below."""

    def search(inner: Space, x: np.ndarray) -> Minimum:
        found = minimise(_watched(objective_in(inner), inner, ceilings), inner.locate(x))
        return found._replace(at=space.locate(inner.x(found.at)))

    inner, x = space, space.x(y)
    while True:
        try:
            found = search(inner, x)
            break
        except _Crossed as crossed:
            x = crossed.args[0]
        worst = [np.argmax(ceilings.weights @ x - ceilings.targets)]
        size, inner = inner.size, inner.holding(Equations(*(part[worst] for part in ceilings)))
        if inner.size == size:
            return Minimum(y, np.inf, False)
    try:
        return found if inner is space else search(space, space.x(found.at))
    except _Crossed:
        return found

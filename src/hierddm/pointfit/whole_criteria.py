"""Whole-number criteria for a counter, by branch and bound.

Cell by cell, the sum `a` of the two criteria is made whole, and then the lower one, `a * z`. A fit
with the remaining criteria left real is a lower bound on every way of making them whole.
"""

from collections.abc import Callable

import numpy as np

from hierddm.errors import InputError
from hierddm.model.links import A, Z
from hierddm.model.mapping import Sparse
from hierddm.model.priors import to_link
from hierddm.pointfit.optimisers import Minimum
from hierddm.pointfit.space import Equations, Space, dense_rows

MOST_FITS, FARTHEST = 400, 100

type Refit = Callable[[Space, np.ndarray], Minimum]


def _first_fraction(theta: np.ndarray) -> tuple[str, int, float] | None:
    """The parameter and cell of the first count that is not whole, and that count."""
    # Rounding costs most where counts are small, so starting there tightens the bounds soonest.
    for cell in np.argsort(theta[:, A]):
        for name, count in {"a": theta[cell, A], "z": theta[cell, A] * theta[cell, Z]}.items():
            if abs(count - round(count)) > 1e-7:
                return name, cell, count
    return None


def _branch(space: Space, y: np.ndarray, name: str, cell: int, count: int) -> Space | None:
    """The space in which that count is held, if the model allows it."""
    total = round(space.theta(y)[cell, A])
    legal = count >= 2 if name == "a" else 1 <= count < total
    if not legal or not isinstance(space.mapping.rows[name], Sparse):
        return None
    weights = dense_rows(space.mapping, name, len(space.origin))[[cell]]
    target = to_link("log", count) if name == "a" else to_link("logit", count / total)
    narrower = space.holding(Equations(weights, np.array([target])))
    return narrower if narrower.size < space.size else None


def make_whole(
    space: Space, relaxed: Minimum, refit: Refit, gap: float
) -> tuple[Space, Minimum, bool]:
    """The best fit with whole criteria, to within `gap`, and whether the search was complete."""
    best: tuple[Space, Minimum] | None = None
    fits = 0

    def beaten(found: Minimum) -> bool:
        return not found.value < (np.inf if best is None else best[1].value - gap)

    def search(space: Space, found: Minimum) -> None:
        nonlocal best, fits
        if (fraction := _first_fraction(space.theta(found.at))) is None:
            best = space, found
            return
        name, cell, real = fraction
        nearby = range(int(real) - FARTHEST + 1, int(real) + FARTHEST + 1)
        # Upward and downward, each count starts from the fit of the count before it.
        latest = dict.fromkeys((False, True), space.x(found.at))
        for count in sorted(nearby, key=lambda count: abs(count - real)):
            if beaten(found) or fits >= MOST_FITS:
                return
            if (count > real) not in latest:
                continue
            if narrower := _branch(space, found.at, name, cell, count):
                fits += 1
                child = refit(narrower, narrower.locate(latest[count > real]))
                latest[count > real] = narrower.x(child.at)
                if beaten(child):
                    del latest[count > real]
                else:
                    search(narrower, child)

    search(space, relaxed)
    if best is None:
        raise InputError(
            "No whole-number criteria were found that the model allows. They are a * z and "
            "a * (1 - z): free a and z, or fix them so that both products are whole."
        )
    return *best, fits < MOST_FITS

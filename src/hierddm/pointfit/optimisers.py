"""A trust-region descent on gradients, and SIMPLEX. A unit step is a plausible change in each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

MOST_ITERATIONS, MOST_RESTARTS = 400, 30
MOST_REFUSALS = 20
"""A search refused this often by the solver is pressing on the edge of its range."""
LARGEST_RADIUS, KINK_RADIUS = 2.0, 1e-6
KINK_TOLERANCE = 1e4
"""How much coarser the tolerance is on a kink."""


class Point(NamedTuple):
    """An objective at one place. The value is infinite where the model cannot be evaluated."""

    value: float
    gradient: np.ndarray = np.zeros(0)
    curvature: np.ndarray | None = None
    """The Gauss-Newton matrix, where the objective has one."""


type Objective = Callable[[np.ndarray, bool], Point]
"""Takes the coordinates, and whether derivatives are wanted."""


class Minimum(NamedTuple):
    at: np.ndarray
    value: float
    converged: bool


def hessian(objective: Objective, at: np.ndarray, gradient: np.ndarray | None = None) -> np.ndarray:
    """By differences of gradients: one-sided if the gradient at `at` is given, else central."""
    step, matrix = 1e-5, np.zeros((len(at), len(at)))
    for j, shift in enumerate(step * np.eye(len(at))):
        ahead = objective(at + shift, True)
        behind = objective(at - shift, True) if gradient is None else Point(0.0, gradient)
        if np.isfinite(ahead.value + behind.value):
            matrix[j] = (ahead.gradient - behind.gradient) / (step * (1 + (gradient is None)))
    return (matrix + matrix.T) / 2


def positive(matrix: np.ndarray, floor: float = 1e-10) -> np.ndarray:
    """The matrix with each eigenvalue replaced by its size."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(np.abs(values), floor)) @ vectors.T


def _step(values: np.ndarray, slopes: np.ndarray, radius: float) -> tuple[np.ndarray, float]:
    """The best step within the radius, along the curvature's eigenvectors, and what it promises."""
    damping = max(0.0, float((np.abs(slopes) / radius - values).max()))
    for _ in range(20):
        step = -slopes / (values + damping)
        length = np.sqrt(step @ step)
        if length <= 1.05 * radius:
            break
        damping += (length / radius - 1) * length**2 / (step @ (step / (values + damping)))
    return step, float(-step @ (slopes + 0.5 * values * step))


def _bfgs(matrix: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """With Powell's damping, which keeps the matrix positive."""
    pushed = matrix @ step
    expected, found = step @ pushed, step @ change
    if expected <= 0:
        return matrix
    if found < 0.2 * expected:
        change = pushed + 0.8 * expected / (expected - found) * (change - pushed)
    return matrix + np.outer(change, change / (step @ change)) - np.outer(pushed, pushed / expected)


def _probe(
    objective: Objective, at: np.ndarray, value: float, values: np.ndarray, vectors: np.ndarray,
    tolerance: float,
) -> np.ndarray | None:  # fmt: skip
    """A place that is better by `tolerance`, along an eigenvector of the curvature."""
    for reach in (30.0, 3.0):
        steps = (vectors * np.minimum(np.sqrt(reach * tolerance / values), 0.5)).T
        for step in np.vstack([steps, -steps]):
            if objective(at + step, False).value < value - tolerance:
                return at + step
    return None


def descend(objective: Objective, at: np.ndarray, tolerance: float, noisy: bool = False) -> Minimum:
    """Gauss-Newton steps while they gain much, and BFGS steps after that (Fletcher & Xu, 1987).

    It has converged when freshly computed curvature promises less than `tolerance` within a unit
    step. A `noisy` objective has rough gradients that cost many values: it takes only Gauss-Newton
    steps, and has converged when no step down to a very short one gains `tolerance`.
    """
    here = objective(at, True)
    if not np.isfinite(here.value) or len(at) == 0:
        return Minimum(at, here.value, bool(np.isfinite(here.value)))
    matrix, radius, refusals, refused = None, 1.0, 0, False
    for _ in range(MOST_ITERATIONS):
        if fresh := matrix is None:
            matrix = here.curvature
        if matrix is None:
            matrix = positive(hessian(objective, at, here.gradient))
        values, vectors = np.linalg.eigh(matrix)
        values, slopes = np.maximum(values, 1e-12), here.gradient @ vectors
        step, promised = _step(values, slopes, radius)
        if promised < tolerance:
            settled = noisy or _step(values, slopes, 1.0)[1] < 10 * tolerance
            if not fresh:
                matrix, radius = None, max(radius, 0.1)
                continue
            if settled:
                return Minimum(at, here.value, True)
        if radius < KINK_RADIUS:
            # The gradient promises what no step delivers: this is a kink, so ask values alone.
            better = _probe(objective, at, here.value, values, vectors, KINK_TOLERANCE * tolerance)
            if better is None:
                return Minimum(at, here.value, not refused)
            at, here, matrix, radius = better, objective(better, True), None, 0.1
            continue
        step = vectors @ step
        there = objective(at + step, not noisy)
        refusals += (refused := not np.isfinite(there.value))
        if refusals > MOST_REFUSALS:
            break
        gain, length = here.value - there.value, float(np.sqrt(step @ step))
        if noisy and gain > tolerance:
            there = objective(at + step, True)
        if not (gain > noisy * tolerance and np.isfinite(there.value)):
            radius = length / (2 if noisy else 4)
            matrix = None if fresh else matrix
            if fresh and here.curvature is None:
                # Differences of gradients are too dear to repeat at the same place.
                here = here._replace(curvature=(vectors * values) @ vectors.T)
            continue
        if gain < 0.25 * promised:
            radius = length / (1 if noisy else 2)
        elif gain > 0.6 * promised:
            radius = min(max(radius, 2 * length), LARGEST_RADIUS)
        gauss_newton = there.curvature is not None and (noisy or gain > 0.02 * here.value)
        matrix = None if gauss_newton else _bfgs(matrix, step, there.gradient - here.gradient)
        at, here = at + step, there
    return Minimum(at, here.value, False)


def simplex(objective: Objective, at: np.ndarray, tolerance: float) -> Minimum:
    """Nelder and Mead's search, restarted from its own result until that gains nothing."""
    from scipy.optimize import minimize

    best = objective(at, False).value
    if not np.isfinite(best) or len(at) == 0:
        return Minimum(at, best, bool(np.isfinite(best)))
    for _ in range(MOST_RESTARTS):
        corners = at + 0.5 * np.eye(len(at) + 1, len(at), -1)
        options = {"initial_simplex": corners, "fatol": tolerance, "xatol": np.inf}
        found = minimize(
            lambda y: objective(y, False).value, at, method="Nelder-Mead",
            options={**options, "adaptive": len(at) > 2, "maxfev": 300 * len(at)},
        )  # fmt: skip
        gain, at, best = best - found.fun, found.x, float(found.fun)
        if gain < 10 * tolerance:
            return Minimum(at, best, bool(found.success))
    return Minimum(at, best, False)


def lowest(minima: list[Minimum], tolerance: float) -> Minimum:
    """The best, or one as good that converged."""
    return min(minima, key=lambda found: found.value - 100 * tolerance * found.converged)

"""Algebra on matrices too small to be worth a BLAS call. Rows are padded to a multiple of WIDTH."""

import math

import numpy as np

from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.lanes import WIDTH, load, splat, store


@inline
def padded(size: int) -> int:
    return (size + WIDTH - 1) // WIDTH * WIDTH


@routine
def multiply(
    out: np.ndarray, keep: float, factor: float, a: np.ndarray, flip: bool, b: np.ndarray
) -> None:
    """out = keep * out + factor * a @ b, with a transposed if `flip`. Extra columns are ignored."""
    for i in range(len(out)):
        for j in range(0, out.shape[1], WIDTH):
            total = splat(0.0)
            for k in range(len(b)):
                total += (a[k, i] if flip else a[i, k]) * load(b, (k, j))
            total *= factor
            store(out, (i, j), total + keep * load(out, (i, j)) if keep else total)


@routine
def add_product(out: np.ndarray, factor: float, a: np.ndarray, flip: bool, x: np.ndarray) -> None:
    """out += factor * a @ x, likewise."""
    for i in range(len(out)):
        total = 0.0
        for k in range(len(x)):
            total += (a[k, i] if flip else a[i, k]) * x[k]
        out[i] += factor * total


@routine
def add_outer(out: np.ndarray, factor: float, x: np.ndarray, y: np.ndarray) -> None:
    for i in range(len(x)):
        for j in range(len(y)):
            out[i, j] += factor * x[i] * y[j]


@routine
def invert_lower(lower: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        for j in range(0, out.shape[1], WIDTH):
            total = splat(0.0)
            for k in range(j, i):
                total -= lower[i, k] * load(out, (k, j))
            store(out, (i, j), total / lower[i, i])
        out[i, i] = 1.0 / lower[i, i]


@routine
def inverse_cholesky(a: np.ndarray, out: np.ndarray) -> float:
    """With a = L L', put the inverse of L in `out` and return its log determinant. Spoils `a`."""
    product, log_determinant = 1.0, 0.0
    for j in range(len(a)):
        for i in range(j, len(a)):
            total = a[i, j]
            for k in range(j):
                total -= a[i, k] * a[j, k]
            a[i, j] = np.sqrt(total) if i == j else total / a[j, j]
        product *= a[j, j]
        if j % 8 == 7 or j == len(a) - 1:
            product, log_determinant = 1.0, log_determinant - math.log(product)
    invert_lower(a, out)
    return log_determinant

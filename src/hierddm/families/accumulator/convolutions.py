"""phi_i(x): the density of i standard normal samples all being positive and summing to x.

It has no parameters. It is the normal density of the sum times the chance that all i are positive
given their mean u = x / i, and the log of that chance is a short Chebyshev series. The series are
fitted when the kernel is compiled and become part of it, so importing costs nothing.
"""

import math
from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.polynomial import chebyshev, legendre

from hierddm.numerics.compiling import Matrix, inline, routine
from hierddm.numerics.elementary import exp, log
from hierddm.numerics.gauss import NODES
from hierddm.numerics.lanes import WIDTH, Lanes, load, minimum, splat, store

MOST_SAMPLES, MOST_EVIDENCE = 511, 256
# phi is tabulated at the Gauss nodes of each panel [m, m + 1] of evidence.
ORDER = 8
OFFSETS = 0.5 * (1.0 + NODES[ORDER, :ORDER])
# A panel starts with the number of samples filled. Its odd length spreads panels over the cache.
PANEL_SIZE = (MOST_SAMPLES + 2) * ORDER
TABLE_SIZE = MOST_EVIDENCE * PANEL_SIZE

# Beyond a mean of CERTAIN every sample is positive. The series are in w = u / (u + KNEE), rescaled.
CERTAIN, KNEE, TERMS = 9.0, 4.0, 36
STRETCH = 1.0 + KNEE / CERTAIN


def _log_chance(series: np.ndarray, i: int, u: np.ndarray) -> np.ndarray:
    w = STRETCH / (1.0 + KNEE / np.minimum(u, CERTAIN))
    return chebyshev.chebval(2.0 * w - 1.0, series[i]) + (i - 1) * np.log(w)


def fit_series() -> np.ndarray:
    """Row i: log P(all i are positive | their mean) - (i - 1) log w, by splitting i in two."""
    series = np.zeros((MOST_SAMPLES + 1, TERMS))
    w = 0.5 * (1.0 + chebyshev.chebpts1(TERMS))
    fit = np.linalg.inv(chebyshev.chebvander(2.0 * w - 1.0, TERMS - 1))
    u = (KNEE * w / (STRETCH - w))[:, None]
    nodes, weights = legendre.leggauss(80)
    for i in range(2, MOST_SAMPLES + 1):
        first, second = i // 2, i - i // 2
        # The first part's sum departs from first * u by a normal amount, which positivity narrows.
        sd = math.sqrt(first * second / i)
        reach = 9.0 * sd * np.minimum(1.3 * u, 1.0)
        low, high = np.maximum(-first * u, -reach), np.minimum(second * u, reach)
        shift = 0.5 * (high + low + (high - low) * nodes)
        terms = _log_chance(series, first, u + shift / first) - 0.5 * (shift / sd) ** 2
        terms += _log_chance(series, second, u - shift / second)
        top = terms.max(axis=1, keepdims=True)
        mass = (np.exp(terms - top) * (high - low)) @ weights / (sd * math.sqrt(8.0 * math.pi))
        series[i] = fit @ (np.log(mass) + top[:, 0] - (i - 1) * np.log(w))
    return series


@intrinsic
def _fitted_series(_: Any) -> Any:
    def emit(context: Any, builder: Any, *_: Any) -> Any:
        return context.make_constant_array(builder, Matrix, fit_series())

    return Matrix(), emit


@inline
def _phi(series: np.ndarray, i: int, x: Lanes) -> Lanes:
    u = minimum(x * (1.0 / i), CERTAIN)
    w = STRETCH * u / (u + KNEE)
    twice, last, before = 4.0 * w - 2.0, splat(0.0), splat(0.0)
    for j in range(TERMS - 1, 0, -1):
        last, before = twice * last + (series[i, j] - before), last
    log_chance = 0.5 * twice * last + (series[i, 0] - before) + (i - 1) * log(w)
    return exp(log_chance - x * x * (0.5 / i)) * (1.0 / math.sqrt(2.0 * math.pi * i))


@routine
def tabulate(table: np.ndarray, opened: int, panels: int, samples: int) -> None:
    """Fill phi_1 to phi_samples on the first `panels` panels, `opened` of which are in use."""
    series = _fitted_series()
    for panel in range(panels):
        start = panel * PANEL_SIZE
        filled = int(table[start]) if panel < opened else 0
        for i in range(filled + 1, samples + 1):
            for r in range(0, ORDER, WIDTH):
                store(table, start + i * ORDER + r, _phi(series, i, panel + load(OFFSETS, r)))
        table[start] = max(filled, samples)

"""Mills' ratio of a complex number, by Weideman's (1994) series for the Faddeeva function."""

import math

import numpy as np

from hierddm.numerics.compiling import inline

_TERMS = 32
_PIVOT = math.sqrt(_TERMS * math.sqrt(2.0))


def _series() -> np.ndarray:
    """Cosine coefficients of (pivot^2 + x^2) exp(-x^2 / 2), at x = pivot * tan(angle / 2)."""
    angles = math.pi * (np.arange(2 * _TERMS) + 0.5) / (2 * _TERMS)
    x = _PIVOT * np.tan(0.5 * angles)
    cosines = np.cos(np.outer(np.arange(_TERMS, 0, -1), angles))
    return cosines @ ((_PIVOT**2 + x * x) * np.exp(-0.5 * x * x)) / (2 * _TERMS)


_SERIES = _series()


@inline
def complex_mills(z: complex) -> complex:
    """The integral of exp(-z s - s^2 / 2) over s > 0, for Re z >= 0, to about 1e-12."""
    inverse = (_PIVOT + z).conjugate() * (1.0 / ((_PIVOT + z.real) ** 2 + z.imag**2))
    u, series = (_PIVOT - z) * inverse, 0j
    for term in range(_TERMS):
        series = series * u + _SERIES[term]
    return (math.sqrt(2.0 * math.pi) * series * inverse + 1.0) * inverse

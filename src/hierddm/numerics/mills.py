"""Mills' ratio on lanes: the normal distribution's upper tail over its density."""

import math

import numpy as np

from hierddm.numerics.compiling import inline
from hierddm.numerics.elementary import octic
from hierddm.numerics.lanes import Lanes, where

_PIVOT = 5.0


def _stretched(u: float) -> float:
    """(z + pivot) times the ratio, which is smooth in u = (z - pivot) / (z + pivot) on [-1, 1]."""
    z = _PIVOT * (1 + u) / (1 - u)
    if z < 4:
        return (z + _PIVOT) * math.sqrt(math.pi / 2) * math.erfc(z / 2**0.5) * math.exp(z * z / 2)
    fraction = z
    for k in range(80, 0, -1):
        fraction = z + k / fraction
    return (z + _PIVOT) / fraction


_POWERS = np.polynomial.chebyshev.cheb2poly(
    np.polynomial.chebyshev.chebinterpolate(np.vectorize(_stretched), 17)
)
_EVEN, _ODD = tuple(_POWERS[0::2]), tuple(_POWERS[1::2])


@inline
def mills(z: Lanes) -> Lanes:
    """For z >= 0, with a relative error under 1e-12."""
    inverse = 1.0 / (z + _PIVOT)
    u = 1.0 - 2.0 * _PIVOT * inverse
    return (octic(_EVEN, u * u) + u * octic(_ODD, u * u)) * inverse


@inline
def signed_tail(y: Lanes, height: Lanes, inverse_sd: Lanes) -> Lanes:
    """A normal curve's area beyond y, over its SD and given its height there. Below zero it is
    minus the area before y, which differs from that by the whole area."""
    tail = height * mills(abs(y) * inverse_sd)
    return where(y < 0.0, -tail, tail)

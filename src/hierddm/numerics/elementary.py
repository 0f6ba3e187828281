"""Elementary functions on lanes. Numba's own are scalar library calls, several times slower."""

import math
from typing import Any

import numpy as np

from hierddm.numerics.compiling import inline
from hierddm.numerics.lanes import Lanes, maximum, merge_bits, minimum, shift_bits, where

_LN2 = math.log(2.0)
_TWO_52 = 2.0**52
# Adding this rounds to a whole number and leaves it, biased as an exponent, in the low bits.
_ROUNDER = 1.5 * _TWO_52 + 1023.0
_EXP: tuple[Any, ...] = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp2, 9, domain=[-0.5, 0.5])
    .convert(kind=np.polynomial.Polynomial)
    .coef
)
_SIN = tuple((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(9))
_ATANH = tuple(2.0 / (2 * k + 1) for k in range(9))


@inline
def octic(c: tuple[float, ...], x: Lanes) -> Lanes:
    """c[0] + ... + c[8] x^8 by Estrin's scheme, whose chain of dependent steps is short."""
    x2 = x * x
    x4 = x2 * x2
    low = (c[0] + c[1] * x) + (c[2] + c[3] * x) * x2
    return low + ((c[4] + c[5] * x) + (c[6] + c[7] * x) * x2 + c[8] * x4) * x4


@inline
def exp(x: Lanes) -> Lanes:
    """Relative error under 2e-13. Exactly 0 below -709; x must not exceed 709."""
    y = maximum(x * (1.0 / _LN2), -1023.0)
    rounded = y + _ROUNDER
    r = y - (rounded - _ROUNDER)
    return (1.0 + r * octic(_EXP[1:], r)) * shift_bits(rounded, 52)


@inline
def log(x: Lanes) -> Lanes:
    """Of positive normal numbers only."""
    exponent = merge_bits(shift_bits(x, -52), _TWO_52) - (_TWO_52 + 1023.0)
    mantissa = merge_bits(shift_bits(shift_bits(x, 12), -12), 1.0)
    high = mantissa > math.sqrt(2.0)
    mantissa = where(high, 0.5 * mantissa, mantissa)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return where(high, exponent + 1.0, exponent) * _LN2 + s * octic(_ATANH, s * s)


@inline
def sin_cos_pi(x: Lanes) -> tuple[Lanes, Lanes]:
    """sin(pi x) and cos(pi x) for x in [0, 1]. The sine keeps its relative accuracy at the ends."""
    s, c = minimum(x, 1.0 - x), 0.5 - x
    return s * octic(_SIN, s * s), c * octic(_SIN, c * c)

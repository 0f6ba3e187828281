"""The two C functions that nutpie calls, for any compiled graph of any size.

nutpie would compile its own for each model, which takes several seconds and is never cached. These
find the graph and its inputs in a table of addresses, so they are compiled once for good.
"""

import math
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from hierddm.numerics.compiling import Integers, Vector, allocating, caller, watching_imports

GRAPH = types.Tuple((types.Array(types.float64, 0, "A"), types.float64[:]))(
    Vector, *(Integers, Vector) * 3
)
"""(unit, the packed frame, links and rows) -> log posterior, gradient."""
_Doubles, _Table = types.CPointer(types.float64), types.CPointer(types.int64)
_call_graph = caller(GRAPH)
# nutpie's codes. It takes a positive one for a divergence.
FINE, NOT_FINITE = 0, 3


def address_table(graph: int, inputs: list[np.ndarray]) -> np.ndarray:
    """The caller must keep `inputs` alive."""
    return np.array([graph, *(n for a in inputs for n in (a.ctypes.data, len(a)))], np.int64)


@intrinsic
def _pointer(_: Any, address: Any) -> Any:
    void = types.voidptr
    return void(types.int64), lambda c, b, s, v: b.inttoptr(v[0], c.get_value_type(void))


@allocating
def _packed(table: Any, at: int) -> tuple[np.ndarray, np.ndarray]:
    index = numba.carray(_pointer(table[at]), table[at + 1], np.int64)
    return index, numba.carray(_pointer(table[at + 2]), table[at + 3], np.float64)


@numba.cfunc(types.int64(types.int64, _Doubles, _Doubles, _Doubles, _Table), cache=True)
@watching_imports
def log_posterior(size: int, unit: Any, gradient: Any, value: Any, table: Any) -> int:
    value[0] = math.nan  # an exception in the graph ends this call, and must not pass for a value
    inputs = (numba.carray(unit, size), *_packed(table, 1), *_packed(table, 5), *_packed(table, 9))
    logp, slopes = _call_graph(table[0], inputs)
    value[0] = check = logp[()]
    for i in range(size):
        gradient[i] = slopes[i]
        check += slopes[i]
    return FINE if math.isfinite(check) else NOT_FINITE


@numba.cfunc(types.int64(types.int64, types.int64, _Doubles, _Doubles, _Table), cache=True)
@watching_imports
def keep_draw(size: int, _: int, unit: Any, out: Any, table: Any) -> int:
    for i in range(size):
        out[i] = unit[i]
    return FINE

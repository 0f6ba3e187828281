"""Gauss-Lobatto rules on [-1, 1]. Both ends are nodes, which gives an integral's slopes in them."""

import numpy as np
from numpy.polynomial import legendre

from hierddm.numerics.compiling import inline

MOST_NODES = 16

# Row n holds the n-point rule.
NODES = np.zeros((MOST_NODES + 1, MOST_NODES))
WEIGHTS = np.zeros_like(NODES)
for _n in range(3, MOST_NODES + 1):
    _top = legendre.Legendre.basis(_n - 1)
    NODES[_n, :_n] = -1.0, *_top.deriv().roots().real, 1.0
    WEIGHTS[_n, :_n] = 2.0 / (_n * (_n - 1) * _top(NODES[_n, :_n]) ** 2)

# STEEPEST[n]: the largest k for which n nodes integrate exp(k u) to 3e-7.
_K = np.geomspace(0.01, 40.0, 200)
_ERRORS = np.exp(_K[:, None, None] * NODES) * WEIGHTS * (0.5 * _K / np.sinh(_K))[:, None, None]
STEEPEST = _K[np.argmax(np.abs(_ERRORS.sum(axis=2) - 1.0) > 3e-7, axis=0)]


@inline
def choose_rule(steepness: float, least_pieces: int) -> tuple[int, int]:
    """Nodes a piece, and pieces, for an integrand as hard as exp(steepness * u) on [-1, 1]."""
    pieces = max(1 + int(steepness / STEEPEST[MOST_NODES]), least_pieces)
    nodes = 3
    while nodes < MOST_NODES and STEEPEST[nodes] * pieces < steepness:
        nodes += 1
    return nodes, pieces

"""Gauss-Legendre rules on [-1, 1], as constants for kernels."""

import numpy as np

MOST_NODES = 24

# Row n holds the n-point rule.
NODES = np.zeros((MOST_NODES + 1, MOST_NODES))
WEIGHTS = np.zeros_like(NODES)
for _n in range(1, MOST_NODES + 1):
    NODES[_n, :_n], WEIGHTS[_n, :_n] = np.polynomial.legendre.leggauss(_n)

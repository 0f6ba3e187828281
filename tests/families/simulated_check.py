import numpy as np
from monte_carlo import assert_shares

from hierddm.likelihood.functions import cumulative
from hierddm.likelihood.rows import Densities

DRAWS = 200_000


def assert_the_simulator_follows_the_cdf(process, theta):
    rt, upper = process.simulate(theta, np.zeros(DRAWS, int), np.random.default_rng(1))
    times = np.quantile(rt, [0.05, 0.3, 0.6, 0.9, 0.99])
    for side in (False, True):
        expected = cumulative(process, theta, Densities(np.zeros(5, int), np.full(5, side), times))
        found = ((rt[:, None] <= times) & (upper == side)[:, None]).mean(axis=0)
        assert_shares(found, expected, DRAWS)

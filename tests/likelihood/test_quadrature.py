import numpy as np
import pytest

from hierddm.likelihood.functions import probability
from hierddm.likelihood.process import Process
from hierddm.likelihood.rows import Intervals


@pytest.mark.parametrize("v", [-50.86, -5.0, 1.0])
def test_a_density_lost_in_rounding_is_not_refined_for_ever(v):
    """A sampler's first steps can round z to 1, where the lower response has a density of pure
    rounding error."""
    process = Process("wiener")
    theta = process.theta({"v": v, "a": 0.675, "z": 0.5, "sv": 0.7, "sz": 0, "t": 0.1, "st": 0.2})
    theta[process.names.index("z")] = 1.0
    lower = Intervals(np.zeros(1, int), low=0.18, high=3.0, side=0)
    assert probability(process, theta[None], lower) == pytest.approx(0.0, abs=1e-12)

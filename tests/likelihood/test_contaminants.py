import numpy as np
import pytest
from monte_carlo import CHANCE
from scipy import integrate, stats

from hierddm.likelihood.contaminants import GuessesAndStrays, RtScale, Uniform, blend

SHAPES = [GuessesAndStrays.suiting(RtScale(0.4, 0.6)), Uniform(2.0), Uniform(2.0, 0.05)]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_cdf_is_the_integral_of_a_density_that_never_rises(shape):
    for rt in (0.1, 0.3, 1.0, 2.0, 7.0):
        area = integrate.quad_vec(shape.density, 0, rt, points=[2.0] * (rt > 2))[0]
        np.testing.assert_allclose(shape.cdf(np.array(rt)), area, atol=1e-9)
    np.testing.assert_allclose(shape.cdf(np.array([-np.inf, np.inf])), [[0, 1], [0, 1]], atol=1e-15)
    assert (np.diff(shape.density(np.linspace(0, 20, 4000))) <= 0).all()


@pytest.mark.parametrize("shape", SHAPES)
def test_draws_follow_the_cdf(shape):
    draws = shape.draw(np.full(200_000, 0.3), np.random.default_rng(0))
    assert draws.min() > 0
    assert stats.kstest(draws, lambda rt: blend(shape.cdf(rt), 0.3)).pvalue > CHANCE


def test_no_few_trials_move_the_scale():
    rt = np.linspace(0.3, 1.3, 1001)
    assert RtScale.of(rt) == (0.55, 0.8)
    assert RtScale.of([0.001, *rt[1:-1], 600, np.nan]) == (0.55, 0.8)

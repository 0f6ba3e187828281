"""Contaminants, omissions, deadlines and trimming, for every family, against the bare density."""

import numpy as np
import pandas as pd
import pytest
from monte_carlo import CHANCE
from scipy import integrate, stats

import hierddm as hd
from hierddm.api.distributions import Distribution
from hierddm.model.bound import BoundModel

CLASSES = {cls.family: cls for cls in Distribution.__subclasses__()}
DIFFUSION = {"v": 1.0, "a": 1.4, "sv": 0.8, "sz": 0.2}
VALUES = {
    "wiener": DIFFUSION,
    "ou": DIFFUSION | {"decay": 2.0},
    "accumulator": {"v": 0.4, "a": 3.0, "sv": 0.3, "kappa": 1.0, "step": 0.06},
    "poisson": {"v": 0.6, "a": 11.5, "concentration": 8.0, "kappa": 2.0, "rate": 30.0},
}
SHARED = {"z": 0.45, "t": 0.3, "st": 0.1}
GUESSES, FAST, LAPSES = 0.05, 0.3, 0.03
RT_SCALE, STRAYS = (0.4, 0.5), stats.t(3, scale=2 / np.sqrt(3))

pytestmark = pytest.mark.parametrize("family", VALUES)


def bound(family, rt, upper, longest=None, **reading):
    frame = pd.DataFrame({"trial": range(len(rt)), "rt": rt, "key": np.where(upper, "a", "b")})
    frame["key"] = frame.key.where(frame.rt.notna())
    trials = hd.read_trials(frame, response="key", upper="a", **reading)
    lapses = {"omissions": LAPSES} if "deadline" in reading else {}
    values = VALUES[family] | SHARED | lapses | {"contaminants": GUESSES, "fast_share": FAST}
    model = hd.Model(family, **values, rt_scale=RT_SCALE, contaminant_max=longest)
    return BoundModel.build(model.spec, trials)


def contaminant(rt):
    """As the manual states it, with the guesses' area by quadrature."""
    guess = stats.logistic(0.28, 0.028).sf
    return FAST * guess(rt) / integrate.quad(guess, 0, 2)[0] + (1 - FAST) * 2 * STRAYS.pdf(rt)


def density(family, rt, upper, contaminant=contaminant):
    decided = CLASSES[family](**VALUES[family] | SHARED).pdf(rt, upper)
    return (1 - GUESSES) * decided + GUESSES * contaminant(rt) / 2


def cdf(family, rt):
    decided = CLASSES[family](**VALUES[family] | SHARED).cdf(rt, [True, False]).sum()
    return (1 - GUESSES) * decided + GUESSES * integrate.quad(contaminant, 0, rt)[0]


RT, UPPER = np.array([0.15, 0.45, 0.45, 0.6, 0.8]), np.array([True, False, False, True, True])


def test_a_fast_guess_and_a_stray_are_contaminants(family):
    rt, upper = np.append(RT, 9.0), np.append(UPPER, True)
    pointwise = bound(family, rt, upper).pointwise(np.zeros(0))
    np.testing.assert_allclose(pointwise, np.log(density(family, rt, upper)), 0, 1e-4)
    assert pointwise[0] == pytest.approx(np.log(GUESSES * contaminant(0.15) / 2))


def test_uniform_contaminants_get_a_tail_only_if_an_rt_lies_beyond_them(family):
    pointwise = bound(family, RT, UPPER, longest=2.0).pointwise(np.zeros(0))
    expected = density(family, RT, UPPER, stats.uniform(0, 2).pdf)
    np.testing.assert_allclose(pointwise, np.log(expected), 0, 1e-4)
    rt, upper = np.append(RT, 9.0), np.append(UPPER, True)
    expected = density(
        family, rt, upper, lambda x: 0.95 * (x < 2) / 2 + 0.05 * stats.pareto(3, scale=2).pdf(x)
    )
    pointwise = bound(family, rt, upper, longest=2.0).pointwise(np.zeros(0))
    np.testing.assert_allclose(pointwise, np.log(expected), 0, 1e-4)


def test_trimming_truncates_the_whole_mixture(family):
    model = bound(family, RT, UPPER, rt_range=(0.4, 0.9))
    expected = density(family, RT[1:], UPPER[1:]) / (cdf(family, 0.9) - cdf(family, 0.4))
    np.testing.assert_allclose(model.pointwise(np.zeros(0)), np.log(expected), 0, 1e-4)
    assert model.evaluate(np.zeros(0)).total.sum() == pytest.approx(
        np.log(expected).sum(), abs=1e-4
    )


@pytest.mark.parametrize("low", [None, 0.4])
def test_an_omission_is_a_slow_response_or_a_lapse(family, low):
    rt, upper = np.append(RT[1:], np.nan), np.append(UPPER[1:], True)
    model = bound(family, rt, upper, deadline=0.9, rt_range=(low, None))
    expected = (1 - LAPSES) * density(family, rt, upper)
    expected[-1] = LAPSES + (1 - LAPSES) * (1 - cdf(family, 0.9))
    kept = 1 - (1 - LAPSES) * cdf(family, low or 0.0)
    np.testing.assert_allclose(model.pointwise(np.zeros(0)), np.log(expected / kept), 0, 1e-4)


def test_predictions_follow_the_same_rules(family):
    size = 40_000
    model = bound(
        family, np.full(size, 0.5), np.arange(size) % 2, deadline=0.8, rt_range=(0.4, None)
    )
    rt, _ = model.simulate(np.zeros(0), np.random.default_rng(1))
    assert np.nanmin(rt) >= 0.4
    assert np.nanmax(rt) <= 0.8
    below = (1 - LAPSES) * np.array([cdf(family, x) for x in (0.4, 0.6, 0.8)])
    shares = np.diff([*below, 1]) / (1 - below[0])
    counts = [np.sum(rt <= 0.6), np.sum(rt > 0.6), np.isnan(rt).sum()]
    assert stats.chisquare(counts, size * shares).pvalue > CHANCE

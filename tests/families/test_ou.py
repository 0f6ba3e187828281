"""The OU family against the reference file, collocation, the Wiener model and its simulator."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_shares
from scipy.linalg import expm

import hierddm as hd
from hierddm.errors import InputError
from hierddm.likelihood.functions import cumulative, log_density, probability
from hierddm.likelihood.process import Process
from hierddm.likelihood.rows import Densities, Intervals, Rows

OU = Process("ou")
OWN = ("v", "a", "z", "sv", "sz", "decay")
TIMES = np.geomspace(0.004, 12.0, 24)
CASES = [
    (1.5, 1.2, 0.5, 1.0, 0.3, 4.0),
    (-3.0, 0.5, 0.4, 0.0, 0.0, 15.0),
    (7.0, 3.5, 0.6, 3.0, 0.79, 0.1),
    (2.0, 1.5, 0.3, 0.02, 0.001, 1e-3),
    (6.0, 2.5, 0.45, 2.0, 0.4, 12.0),
]


def theta_of(values, process=OU, **shared):
    named = dict(zip(OWN, values, strict=True)) | {"t": 0.0, "st": 0.0} | shared
    return np.atleast_2d(process.theta(named))


def both_responses(times, cell=0):
    return Densities(
        np.full(2 * len(times), cell), np.repeat([False, True], len(times)), np.tile(times, 2)
    )


def assert_accurate(density, expected):
    large = expected > 1e-3
    np.testing.assert_allclose(density[large], expected[large], rtol=1e-4)
    np.testing.assert_allclose(density[~large], expected[~large], rtol=0, atol=1e-6)


def collocation_density(v, a, z, decay, times, n=80):
    """The upper density, from the backward equation on Chebyshev points."""
    x = np.cos(np.pi * np.arange(n + 1) / n)
    c = np.r_[2, np.ones(n - 1), 2] * (-1.0) ** np.arange(n + 1)
    d = np.outer(c, 1 / c) / (x[:, None] - x + np.eye(n + 1))
    d = (d - np.diag(d.sum(axis=1))) * 2 / a
    y = a * ((x + 1) / 2 - z)
    generator = d @ d / 2 + (v - decay * y)[:, None] * d
    at_start = (1 / (c * y) / np.sum(1 / (c * y)))[1:-1]
    return np.array(
        [at_start @ expm(generator[1:-1, 1:-1] * t) @ generator[1:-1, 0] for t in times]
    )


def test_reference_values():
    table = pd.read_csv(Path(__file__).parents[1] / "reference" / "ou.csv")
    theta = OU.theta({name: table[name].to_numpy() for name in OU.names if name in table})
    at = Densities(np.arange(len(table)), table.upper.to_numpy(), table.rt.to_numpy())
    assert_accurate(np.exp(log_density(OU, theta, at)), table.pdf.to_numpy())
    np.testing.assert_allclose(cumulative(OU, theta, at), table.cdf, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("v", "a", "z", "decay"), [(8, 4, 0.45, 3), (-2, 0.4, 0.8, 15), (7, 2, 0.7, 18), (0, 3, 0.1, 1)]
)
def test_collocation_agrees_beyond_the_reference_file(v, a, z, decay):
    times = TIMES[a * a / 1000 < TIMES]
    at = Densities(np.zeros(len(times), int), np.ones(len(times), bool), times)
    density = np.exp(log_density(OU, theta_of((v, a, z, 0, 0, decay)), at))
    assert_accurate(density, collocation_density(v, a, z, decay, times))


def test_the_far_tail_keeps_its_relative_accuracy():
    times = np.array([2.0, 5.0, 12.0])
    at = Densities(np.zeros(3, int), np.ones(3, bool), times)
    expected = np.log(collocation_density(4.0, 0.8, 0.45, 6.0, times, n=30))
    assert expected[-1] < -100
    found = log_density(OU, theta_of((4.0, 0.8, 0.45, 0, 0, 6.0)), at)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("decay", [0.0, 8.0])
def test_a_wide_start_range_is_the_mean_over_single_starts(decay):
    nodes, weights = np.polynomial.legendre.leggauss(100)
    times = np.geomspace(0.03, 1.0, 30)
    single = theta_of((17.0, 5.4, 0.46 + 0.45 * nodes, 0, 0, decay))
    at = Densities(np.repeat(np.arange(100), 30), np.ones(3000, bool), np.tile(times, 100))
    expected = 0.5 * weights @ np.exp(log_density(OU, single, at)).reshape(100, 30)
    at = Densities(np.zeros(30, int), np.ones(30, bool), times)
    found = log_density(OU, theta_of((17.0, 5.4, 0.46, 0, 0.9, decay)), at)
    assert_accurate(np.exp(found), expected)


@pytest.mark.parametrize("case", CASES)
def test_no_decay_is_the_wiener_model(case):
    case, wiener, at = (*case[:5], 0.0), Process("wiener"), both_responses(TIMES)
    expected = log_density(wiener, theta_of(case, wiener), at)
    found = log_density(OU, theta_of(case), at)
    np.testing.assert_allclose(found[expected > -60], expected[expected > -60], rtol=0, atol=2e-5)


@pytest.mark.parametrize("case", CASES)
def test_each_rt_has_the_gradient_of_finite_differences(case):
    at = both_responses(0.3 + TIMES)
    rows = Rows.build(OU, len(at.rt), at._replace(cell=np.arange(len(at.rt))))
    theta = np.repeat(theta_of(case, t=0.3, st=0.1), len(at.rt), axis=0)
    result = rows.evaluate(theta, gradient=True)
    counted = result.total > np.log(1e-3)
    for name in (*OWN, "t", "st"):
        column = OU.names.index(name)
        if theta[0, column] == 0:
            continue
        step = 1e-5 * np.eye(theta.shape[1])[column]
        slope = (rows.evaluate(theta + step).total - rows.evaluate(theta - step).total) / 2e-5
        error = np.abs(result.gradient[:, column] - slope) / np.maximum(1, np.abs(slope))
        assert error[counted].max() < 1e-4, name


@pytest.mark.parametrize("sv", [0.0, 0.05, 1.0])
def test_cells_that_share_solves_get_their_own_values(sv):
    drifts, rt = np.linspace(-6, 6, 30), 0.3 + TIMES
    theta = theta_of((drifts, 1.3, 0.45, sv, 0.3, 5.0), t=0.3, st=0.1)
    each = [both_responses(rt, cell) for cell in range(len(drifts))]
    together = log_density(OU, theta, Densities(*map(np.concatenate, zip(*each, strict=True))))
    alone = [log_density(OU, row[None], both_responses(rt)) for row in theta]
    np.testing.assert_allclose(together, np.concatenate(alone), rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(("index", "low", "high"), [(0, 1, 7), (1, 0.8, 1.6), (3, 0, 1), (5, 0, 6)])
def test_the_log_density_does_not_jump_where_the_grids_change(index, low, high):
    case = list(CASES[0])
    case[index] = np.linspace(low, high, 601)
    rt = np.array([0.012, 0.03, 0.1, 0.4, 2.0])
    at = Densities(np.repeat(np.arange(601), 5), np.ones(3005, bool), np.tile(rt, 601))
    values = log_density(OU, theta_of(case), at).reshape(601, 5)
    # A jump of size j shows as 3 j in the fourth differences, where a smooth curve leaves nothing.
    assert np.abs(np.diff(values, 4, axis=0)).max() / 3 < 2e-5


@pytest.mark.parametrize("case", [CASES[0], (4.0, 0.7, 0.3, 2.0, 0.58, 15.0)])
def test_simulated_trials_follow_the_cdf(case):
    theta, n = theta_of(case), 200_000
    rt, upper = OU.simulate(theta, np.zeros(n, int), np.random.default_rng(3))
    at = both_responses(np.quantile(rt, np.linspace(0.02, 0.98, 13)))
    expected = cumulative(OU, theta, at)
    found = [np.mean((rt <= t) & (upper == side)) for t, side in zip(at.rt, at.upper, strict=True)]
    assert_shares(found, expected, n)


@pytest.mark.parametrize(("a", "expected"), [(1, 0.643), (2, 0.835), (3, 0.943), (4, 0.979)])
def test_the_papers_accuracies(a, expected):
    theta, cell = theta_of((0.5, a, 0.5, 0, 0, 4.0)), np.zeros(2, int)
    lower, upper = probability(OU, theta, Intervals(cell, side=np.arange(2)))
    assert upper / (upper + lower) == pytest.approx(expected, abs=6e-4)


def test_parameters_beyond_the_solver_are_refused():
    with pytest.raises(InputError, match=r"not accurate at .*decay = 500"):
        log_density(OU, theta_of((1, 2, 0.5, 1, 0.2, 500)), both_responses(TIMES))


def test_a_probability_that_needs_centuries_of_waiting_is_refused():
    with pytest.raises(hd.InputError, match="not accurate"):
        hd.OU(v=0.5, a=4.0, decay=9.0).prob(True)


@pytest.mark.parametrize("decay", [1.0, 4.9, 12.0, 40.0])
def test_trimming_sees_decisions_that_are_trapped(decay):
    """With a large sv most decisions end at once, which hides the tail of those that do not."""
    values = {"v": 2.0, "a": 2.0, "z": 0.5, "sv": 5.0, "sz": 0, "decay": decay, "t": 0.3, "st": 0.1}
    high, process = np.array([1.0, 3.0, 8.0, 20.0]), Process("ou")
    kept = probability(process, process.theta(values)[None], Intervals(np.zeros(4, int), 0.1, high))
    np.testing.assert_allclose(
        kept, hd.OU(**values).cdf(high[:, None], [0, 1]).sum(axis=1), 0, 1e-5
    )

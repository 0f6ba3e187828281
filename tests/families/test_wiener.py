import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_within_error

import hierddm as hd
from hierddm.likelihood.layout import OWN
from hierddm.likelihood.process import Process
from hierddm.likelihood.rows import Densities, Rows

REFERENCE = Path(__file__).parents[1] / "reference"
WIENER = Process("wiener")
NAMES = ["v", "a", "z", "t", "sv", "sz", "st"]
FULL = dict(zip(NAMES, [1.5, 1.2, 0.45, 0.35, 1.0, 0.3, 0.15], strict=True))


def frozen(table):
    return hd.Wiener(**{name: table[name].to_numpy() for name in NAMES})


def test_reference_values():
    table = pd.read_csv(REFERENCE / "wiener.csv")
    wiener = frozen(table)
    np.testing.assert_allclose(wiener.logpdf(table.rt, table.upper), np.log(table.pdf), 0, 1e-6)
    np.testing.assert_allclose(wiener.cdf(table.rt, table.upper), table.cdf, 0, 1e-7)


def test_stans_values():
    table = pd.read_csv(REFERENCE / "stan_logpdf.csv")
    np.testing.assert_allclose(frozen(table).logpdf(table.rt, table.upper), table.logpdf, 0, 1e-6)


def test_response_probability_has_its_closed_form():
    v, a, z = np.array([-3, -0.5, 1e-3, 2]), 1.7, 0.3
    exact = np.expm1(-2 * v * a * z) / np.expm1(-2 * v * a)
    np.testing.assert_allclose(hd.Wiener(v=v, a=a, z=z, t=0.3).prob(True), exact, 0, 1e-7)


def test_far_tails_are_finite_and_right():
    wiener, early, late = hd.Wiener(v=1.0, a=2.0), 1e-5, 2000.0
    one_boundary = -0.5 * np.log(2 * np.pi * early**3) - (1 - early) ** 2 / (2 * early)
    first_sine = np.log(np.pi / 4) + 1 - late * (0.5 + np.pi**2 / 8)
    np.testing.assert_allclose(
        wiener.logpdf([early, late], True), [one_boundary, first_sine], 0, 1e-6
    )
    window = hd.Wiener(v=1.0, a=2.0, st=0.2, t=0.1).logpdf(late + 0.1, True)
    rate = 0.5 + np.pi**2 / 8
    assert window == pytest.approx(
        first_sine + np.log(np.sinh(0.1 * rate) / (0.1 * rate)), abs=1e-6
    )


def test_density_is_positive_from_the_windows_lower_edge():
    logpdf = hd.Wiener(**FULL).logpdf([0.27, 0.2751, 0.3], True)
    assert logpdf[0] == -np.inf
    assert np.isfinite(logpdf[1:]).all()


@pytest.mark.parametrize("name", ["sv", "sz", "st"])
@pytest.mark.parametrize("tiny", [1e-12, 1e-8, 1e-5])
def test_a_nearly_zero_variability_is_as_none(name, tiny):
    rt = np.linspace(0.37, 3, 40)
    near, none = (hd.Wiener(**FULL | {name: x}).logpdf(rt, False) for x in (tiny, 0.0))
    np.testing.assert_allclose(near, none, 0, 1e-6)


def test_simulator_has_no_time_step_bias():
    draws = hd.Wiener(v=1.0, a=1.5).sample(2_000_000, seed=1).rt
    assert_within_error(draws.mean(), 0.75 * np.tanh(0.75), draws.sem())


def test_broadcasting_and_missing_values():
    wiener = hd.Wiener(v=[[1.0], [2.0]], a=1.0, t=0.2)
    values = wiener.logpdf([0.5, np.nan, 0.9], [True, True, False])
    assert values.shape == (2, 3)
    assert np.isnan(values[:, 1]).all()
    assert values[1, 2] == pytest.approx(hd.Wiener(v=2, a=1, t=0.2).logpdf(0.9, False), abs=1e-8)


@pytest.mark.parametrize("name", ["ratcliff", "hddm", "hssm", "rtdists", "stan", "pyddm"])
def test_conventions_go_there_and_back(name):
    back = hd.Wiener.from_convention(name, **hd.Wiener(**FULL).to_convention(name))
    assert {key: float(getattr(back, key)) for key in NAMES} == pytest.approx(FULL)


def test_conventions_have_their_known_values():
    paper = hd.Wiener.from_convention(
        "ratcliff", v=0.4316, a=0.0855, z=0.041, Ter=0.4082, eta=0.1135, sz=0.0531, st=0.143
    )
    assert (paper.v, paper.a, paper.sv) == pytest.approx((4.316, 0.855, 1.135))
    assert (paper.z, paper.sz) == pytest.approx((41 / 85.5, 53.1 / 85.5))
    stan = hd.Wiener.from_convention(
        "stan", alpha=1.0, tau=0.01, beta=0.9, delta=1.0, var_delta=0.2, var_tau=0.007
    )
    assert stan.logpdf(7.0, True) == pytest.approx(-37.2817263586318, abs=1e-6)
    assert hd.Wiener(**FULL).to_convention("hssm")["a"] == 0.6
    assert hd.Wiener(**FULL).to_convention("rtdists")["t0"] == pytest.approx(0.275)


def test_ranges_past_their_limits_and_signed_responses_are_refused():
    with pytest.raises(hd.InputError, match=r"sz must be less than"):
        hd.Wiener(v=1, a=1, z=0.2, sz=0.5)
    with pytest.raises(hd.InputError, match=r"st must lie in \[0, 2 \* t\]"):
        hd.Wiener(v=1, a=1, t=0.1, st=0.3)
    with pytest.raises(hd.InputError, match="True or False"):
        hd.Wiener(v=1, a=1).logpdf([0.5, 0.6], [1, -1])


def test_a_density_needs_no_pymc():
    program = "import sys, hierddm; hierddm.Wiener(v=1, a=1).logpdf(.5, True); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"pymc", "pytensor", "pandas", "matplotlib"}.isdisjoint(loaded)


def integrated_over_the_window(theta, rt, upper):
    """The mean density and its slopes, by brute force over a cell that has no window."""
    t, st = theta[:2]
    nodes, weights = np.polynomial.legendre.leggauss(300)
    low, high = np.log([max(rt - t - st / 2, 1e-7), rt - t + st / 2])
    times = np.exp(low + (high - low) * (nodes + 1) / 2)
    weights = weights * times * (high - low) / (2 * st)
    rows = Rows.build(WIENER, 1, Densities(np.zeros(300, int), np.full(300, upper), times))
    instant = np.concatenate([np.zeros(OWN), theta[OWN:]])

    def mean(p):
        p = np.concatenate([p[:-2], np.abs(p[-2:])])  # the density is even in sv and sz
        return weights @ np.exp(rows.evaluate(p[None]).logp[rows.density_rows])

    steps = 1e-5 * np.eye(len(theta))[OWN:]
    return mean(instant), [(mean(instant + h) - mean(instant - h)) / 2e-5 for h in steps]


def test_trials_with_their_own_parameters_match_brute_force():
    rng, size = np.random.default_rng(0), 200
    z = rng.uniform(0.1, 0.9, size)
    values = {
        "v": rng.normal(0, 2.5, size), "a": np.exp(rng.uniform(-0.7, 1.4, size)), "z": z,
        "t": 0.4, "st": rng.uniform(0.02, 0.5, size),
        "sv": rng.uniform(0, 3, size) * (rng.random(size) < 0.7),
        "sz": rng.uniform(0, 0.9, size) ** 2 * 2 * np.minimum(z, 1 - z) * (rng.random(size) < 0.8),
    }  # fmt: skip
    draws, theta = hd.Wiener(**values).sample(seed=1), WIENER.theta(values)
    rt, upper = draws.rt.to_numpy(), draws.upper.to_numpy()
    found = Rows.build(WIENER, size, Densities(np.arange(size), upper, rt)).evaluate(theta, True)
    for cell in range(size):
        density, slopes = integrated_over_the_window(theta[cell], rt[cell], upper[cell])
        assert found.total[cell] == pytest.approx(np.log(density), abs=1e-6)
        np.testing.assert_allclose(
            found.gradient[cell, OWN:], np.divide(slopes, density), 2e-5, 2e-5
        )


def test_a_wide_drift_distribution_keeps_the_start_range_accurate():
    """It flattens the first image in the start, and leaves the others steep."""
    values = {"v": 2.65, "a": 3.53, "sv": 2.85}
    nodes, weights = np.polynomial.legendre.leggauss(20)
    expected = weights @ hd.Wiener(**values, z=0.12 + 0.065 * nodes).pdf(2.46, True) / 2
    found = hd.Wiener(**values, z=0.12, sz=0.13).pdf(np.linspace(2.4, 2.46, 40), True)[-1]
    assert found == pytest.approx(expected, rel=1e-7)


def test_a_cell_that_is_not_finite_leaves_its_neighbours_alone():
    theta = WIENER.theta(FULL | {"v": np.linspace(-2, 2, 9)})
    rows = Rows.build(WIENER, 9, Densities(np.arange(9), np.ones(9, bool), np.full(9, 0.6)))
    expected = rows.evaluate(theta, True)
    for column in range(9):
        for value in (np.nan, np.inf):
            broken = theta.copy()
            broken[4, column] = value
            found = rows.evaluate(broken, True)
            assert np.isnan(found.total[4])
            assert not found.gradient[4].any()
            np.testing.assert_allclose(np.delete(found.total - expected.total, 4), 0, atol=1e-7)


@pytest.mark.parametrize("z", [0.04, 0.3, 0.9])
def test_a_late_window_alone_matches_the_sine_series(z):
    n, rt = np.arange(1, 30)[:, None], np.linspace(0.5, 2.3, 150)
    rate = (n * np.pi) ** 2 / 2
    terms = n * np.pi * np.sin(n * np.pi * z) * np.exp(-rate * (rt - 0.1)) * np.expm1(-0.2 * rate)
    found = [hd.Wiener(v=0, a=1, z=z, st=0.2, t=0.1).pdf(x + 0.1, False) for x in rt]
    np.testing.assert_allclose(found, -(terms / rate).sum(axis=0) / 0.2, rtol=2e-7)


def test_a_window_that_ends_on_a_panels_edge():
    wiener = hd.Wiener(**FULL)
    for last in np.arange(400, 2500, 25) / 1000:
        together = wiener.logpdf(np.linspace(0.36, last, 20), True)[-1]
        assert together == pytest.approx(wiener.logpdf(last, True), abs=1e-6)

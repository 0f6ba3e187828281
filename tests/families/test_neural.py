import numpy as np
import pytest
from monte_carlo import CHANCE, assert_within_error, share_error
from scipy.stats import ks_2samp

import hierddm as hd
from hierddm.likelihood.layout import OWN
from hierddm.likelihood.process import Process
from hierddm.pointfit.prediction import predict_quantiles

VALUES = {"v": 0.6, "a": 2.2, "z": 0.45, "sz": 0.6, "decay": 0.3, "noise": 0.6, "t": 0, "st": 0}
OWN_VALUE = {"lca": {"inhibition": 2.0}, "leaky": {"sv": 0.3}, "leaky_relative": {"sv": 0.3}}
N = 40_000


def by_the_equations(family, starts, step, rng):
    """Equations A12 of Ratcliff & Smith (2004). RTs are signed by the response."""
    p = {"sv": 0, "inhibition": 0} | VALUES | OWN_VALUE[family]
    rho = np.clip(1 / (1 + np.exp(-p["v"])) + p["sv"] * rng.standard_normal(N), 0, 1)
    rho, x, h = np.array([rho, 1 - rho]), rng.random((2, N)), step / 0.1
    if starts == "opposed":
        x[1] = 1 - x[0]
    x *= p["sz"] * p["a"] / 2
    criteria, times, n = p["a"] * np.array([[1 - p["z"]], [p["z"]]]), [], 0
    while x.size:
        n += 1
        x += (rho - p["decay"] * x - p["inhibition"] * x[::-1]) * h
        x = np.maximum(x + p["noise"] * np.sqrt(h) * rng.standard_normal(x.shape), 0)
        over = x - (family == "leaky_relative") * x[::-1] - criteria
        done = over.max(axis=0) >= 0
        times.append(np.sign(over[0] - over[1])[done] * step * (n - 0.5 + rng.random(done.sum())))
        x, rho = x[:, ~done], rho[:, ~done]
    return np.concatenate(times)


@pytest.mark.parametrize(
    ("family", "starts", "dt", "step"),
    [
        ("lca", "independent", "10ms", 0.01),
        ("leaky", "independent", "5ms", 0.005),
        ("leaky", "opposed", "10ms", 0.01),
        ("leaky_relative", "independent", "10ms", 0.01),
    ],
)
def test_the_simulator_follows_the_equations(family, starts, dt, step):
    process, rng = Process(family, {"starts": starts, "dt": dt}), np.random.default_rng(1)
    theta = process.theta(VALUES | OWN_VALUE[family])[None]
    rt, upper = process.simulate(theta, np.zeros(N, int), rng)
    wanted = by_the_equations(family, starts, step, rng)
    assert ks_2samp(np.where(upper, rt, -rt), wanted).pvalue > CHANCE


def test_quantiles_follow_the_equations_with_non_decision_time():
    rng = np.random.default_rng(2)
    signed = by_the_equations("lca", "independent", 0.01, rng)
    rt = np.abs(signed) + rng.uniform(0.2, 0.4, N)
    values = VALUES | OWN_VALUE["lca"] | {"t": 0.3, "st": 0.2}
    predicted = predict_quantiles(hd.Model("lca").spec, values, simulations=100_000)
    # Both sides are simulated, and together they are as uncertain as one sample of this size.
    size, upper = 1 / (1 / N + 1 / 100_000), predicted.probability[0, 1]
    assert_within_error((signed > 0).mean(), upper, share_error(upper, size))
    levels = np.array(predicted.levels)
    for own, quantiles in zip([signed < 0, signed > 0], predicted.rt[0], strict=True):
        below = (rt[own, None] < quantiles).mean(axis=0)
        assert_within_error(below, levels, share_error(levels, size * own.mean()))


def test_random_numbers_are_common_to_all_parameter_sets():
    process = Process("leaky")
    theta = process.theta(VALUES | {"sv": 0.2, "a": np.array([2.2, 4, 2.201, 1, 3])})[:, OWN:]
    together, alone = (
        process.family.count_together(rows, process.option_codes, 5000, 3, 10.0)[0]
        for rows in (theta, theta[:1])
    )
    assert (together[0] == alone[0]).all()
    # Independent runs would differ in about a tenth of their counts.
    assert np.abs(together[0] - together[2]).sum() < 100


def test_a_decision_that_never_ends_is_an_omission():
    process = Process("leaky")
    theta = process.theta(VALUES | {"sv": 0, "a": 40, "sz": 0, "decay": 2})[None]
    assert np.isinf(process.simulate(theta, np.zeros(3, int), np.random.default_rng(0))[0]).all()


def test_a_quantile_fit_gives_the_parameters_back():
    model = hd.Model("lca", z=0.45, sz=0.6, decay=0.3, noise=0.6, inhibition=2, st=0.1)
    truth = {"v": 0.6, "a": 2.2, "t": 0.3}
    data = predict_quantiles(model.spec, truth, simulations=400_000, seed=9)
    first, second = (model.fit_quantiles(data, simulations=120_000, starts=2) for _ in range(2))
    # Over seeds the estimates have relative SDs of 0.7%, 0.2% and 0.1%, with a long tail in v.
    assert (abs(first.table["estimate"] / [*truth.values()] - 1) < [0.05, 0.02, 0.01]).all()
    assert first.x2 == second.x2 < 0.2

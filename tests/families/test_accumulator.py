import numpy as np
import pandas as pd
import pytest
from families.simulated_check import assert_the_simulator_follows_the_cdf
from scipy import optimize, special, stats

from hierddm.errors import InputError
from hierddm.likelihood.contaminants import GuessesAndStrays, RtScale
from hierddm.likelihood.functions import cumulative, log_density, probability
from hierddm.likelihood.process import Process
from hierddm.likelihood.rows import Densities, Intervals, Rows

CONTAMINANTS = GuessesAndStrays.suiting(RtScale())
CRITERIA = ["exponential", "rectangular", "normal", "weibull"]
TYPICAL = {
    "v": 0.5,
    "a": 2.6,
    "z": 0.4,
    "sv": 0.4,
    "kappa": 1.2,
    "step": 0.06,
    "shape": 1.6,
    "t": 0.3,
    "st": 0.12,
}
FITTED = {"v": 0.4, "a": 7.8, "z": 0.5, "sv": 0.13, "kappa": 5.4, "step": 0.021}


def row(process, **changes):
    return process.theta({**TYPICAL, **changes})[None]


def at(times, upper=True):
    return Densities(np.zeros(len(times), int), np.full(len(times), upper), np.array(times))


def step_masses(criteria, steps, **values):
    """The chance of the upper response at steps 1, 2, ..., for each entry of the values."""
    process = Process("accumulator", {"criteria": criteria, "clock": "fixed"})
    theta = process.theta({**TYPICAL, **values, "step": 1.0, "t": 0.0, "st": 0.0}).reshape(-1, 12)
    cell, n = np.divmod(np.arange(len(theta) * steps), steps)
    return probability(process, theta, Intervals(cell, n + 0.5, n + 1.5, 1)).reshape(-1, steps)


def added_amount(criteria, kappa, shape):
    if criteria == "exponential":
        return stats.expon(scale=kappa)
    if criteria == "rectangular":
        return stats.uniform(0, 2 * kappa)
    if criteria == "weibull":
        return stats.weibull_min(shape, scale=kappa / special.gamma(1 + 1 / shape))
    return stats.truncnorm(-shape, np.inf, *kappa / stats.truncnorm.mean(-shape, np.inf, shape)
                           * np.array([shape, 1]))  # fmt: skip


@pytest.mark.parametrize("clock", ["random", "fixed"])
def test_matches_the_reference(request, clock):
    table = pd.read_csv(request.config.rootpath / "tests/reference/accumulator.csv")
    table, process = (
        table[table.clock == clock].assign(shape=1),
        Process("accumulator", {"clock": clock}),
    )
    theta = process.theta({name: table[name] for name in TYPICAL})
    points = Densities(np.arange(len(table)), table.upper.to_numpy(), table.rt.to_numpy())
    error = abs(np.exp(log_density(process, theta, points)) - table.pdf)
    assert (error <= np.where(table.pdf > 1e-3, 1e-4 * table.pdf, 1e-6)).all()
    np.testing.assert_allclose(cumulative(process, theta, points), table.cdf, atol=1e-5, rtol=0)


def test_the_first_step_is_a_normal_tail():
    found = step_masses("exponential", 1, kappa=0, sv=0.7)[0, 0]
    assert found == pytest.approx(stats.norm.sf(2.6 * 0.6, 0.5, np.hypot(1, 0.7)), rel=1e-6)


def test_where_all_samples_are_positive_their_sum_is_normal():
    found = np.cumsum(step_masses("exponential", 20, v=7, a=200, z=0.5, kappa=0, sv=0)[0])
    n = np.arange(1, 21)
    np.testing.assert_allclose(found, stats.norm.sf(100, 7 * n, np.sqrt(n)), atol=1e-7)


@pytest.mark.parametrize("sv", [1e-6, 0.01, 0.03, 0.2, 1.4])
def test_sv_is_an_average_over_the_mean_sample(sv):
    x = np.linspace(-7, 7, 201)
    weights = stats.norm.pdf(x) * (x[1] - x[0])
    expected = weights @ step_masses("exponential", 30, v=0.5 + sv * x, sv=0)
    np.testing.assert_allclose(step_masses("exponential", 30, sv=sv)[0], expected, 2e-5, 1e-8)


@pytest.mark.parametrize("criteria", CRITERIA)
@pytest.mark.parametrize(("kappa", "shape"), [(1e-4, 1.0), (0.3, 0.7), (2.0, 1.3), (3.0, 4.0)])
def test_kappa_is_the_mean_of_an_amount_added_to_both_criteria(criteria, kappa, shape):
    law = added_amount(criteria, kappa, shape)
    assert law.mean() == pytest.approx(kappa)
    logit = np.linspace(-21, 21, 421)
    added, weights = law.ppf(special.expit(logit)), stats.logistic.pdf(logit) * 0.1
    a = 2.6 + 2 * added
    expected = weights @ step_masses(criteria, 40, a=a, z=(2.6 * 0.4 + added) / a, kappa=0, sv=0)
    found = step_masses(criteria, 40, kappa=kappa, shape=shape, sv=0)[0]
    np.testing.assert_allclose(found, expected, 2e-5, 1e-8)


@pytest.mark.parametrize("z", [0.15, 0.48, 0.5, 0.7])
@pytest.mark.parametrize(
    ("v", "a", "kappa"),
    [(0.9, 7.8, 5.4), (-0.2, 7.8, 5.4), (0.4, 2, 2.7), (0.1, 15, 18), (-3, 4, 1), (1, 9, 0.3)],
)
def test_late_steps_are_an_average_over_fixed_criteria(v, a, z, kappa):
    """The first four are as fitted to real data. Fixed criteria never take the Fourier route."""
    root, weights = special.roots_legendre(100)
    root = 2.3 * (root + 1)
    added, weights = kappa * root**2, 2.3 * weights * 2 * root * np.exp(-(root**2))
    added = np.minimum(added, 240)  # far out of reach
    total = a + 2 * added
    fixed = step_masses("exponential", 140, v=v, a=total, z=(a * z + added) / total, kappa=0, sv=0)
    found = step_masses("exponential", 140, v=v, a=a, z=z, kappa=kappa, sv=0)[0]
    np.testing.assert_allclose(found, weights @ fixed, 1e-5, 2e-9)


@pytest.mark.parametrize("criteria", CRITERIA)
@pytest.mark.parametrize(
    "changes", [{}, {"sv": 0}, {"kappa": 0}, {"sv": 0.025, "st": 0.03}, FITTED, FITTED | {"z": 0.6}]
)
def test_gradient_matches_differences(criteria, changes):
    process = Process("accumulator", {"criteria": criteria})
    theta = row(process, **changes, contaminants=0.01)
    rt, upper = process.simulate(theta, np.zeros(40, int), np.random.default_rng(2))
    cell = np.zeros(40, int)
    rows = Rows.build(process, 1, Densities(cell, upper, rt), Intervals(cell[:1], 0.437, 0.713))

    def differences(h):
        return optimize.approx_fprime(theta[0], lambda p: rows.evaluate(p[None]).total[0], h)

    # The density has corners in t, st and step, which a longer difference would straddle.
    h = np.array([1e-8 if name in ("t", "st", "step") else 2e-5 for name in process.names])
    expected = 2 * differences(h) - differences(2 * h)
    np.testing.assert_allclose(rows.evaluate(theta, True).gradient[0], expected, 1e-4, 1e-4)


def test_cells_that_share_a_solve_get_what_they_would_alone():
    process = Process("accumulator")
    theta = process.theta({**TYPICAL, "v": [0.4, -0.6, 1.0, 0.45, 9.0, 0.4]})
    points = Densities(np.arange(6), np.ones(6, bool), np.array([0.5, 0.9, 0.7, 1.6, 0.4, 2.0]))
    together = Rows.build(process, 6, points).evaluate(theta, True)
    for cell in range(6):
        alone = Rows.build(process, 1, at(points.rt[[cell]])).evaluate(theta[[cell]], True)
        np.testing.assert_allclose(together.total[cell], alone.total[0], rtol=1e-10)
        np.testing.assert_allclose(together.gradient[cell], alone.gradient[0], 1e-8, 1e-10)


@pytest.mark.parametrize("clock", ["random", "fixed"])
@pytest.mark.parametrize("contaminants", [0.0, 0.02])
def test_many_rts_in_a_cell_get_what_they_would_alone(clock, contaminants):
    process, rt = Process("accumulator", {"clock": clock}), np.arange(0.37, 2.6, 0.01)
    theta = row(process, contaminants=contaminants)
    many = Rows.build(process, 1, at(rt), contaminants=CONTAMINANTS).evaluate(theta, True)
    rows = Rows.build(
        process, len(rt), at(rt)._replace(cell=np.arange(len(rt))), contaminants=CONTAMINANTS
    )
    alone = rows.evaluate(np.repeat(theta, len(rt), axis=0), True)
    np.testing.assert_allclose(many.logp[: len(rt)], alone.total, atol=1e-8)
    np.testing.assert_allclose(many.gradient[0], alone.gradient.sum(axis=0), 1e-7, 1e-7)


@pytest.mark.parametrize("criteria", CRITERIA)
@pytest.mark.parametrize(("clock", "st"), [("random", 0.12), ("random", 0.0), ("fixed", 0.04)])
def test_is_a_distribution_that_the_simulator_follows(criteria, clock, st):
    process = Process("accumulator", {"criteria": criteria, "clock": clock})
    theta = row(process, st=st)
    assert probability(process, theta, Intervals(np.zeros(1, int))) == pytest.approx(1, abs=1e-6)
    assert_the_simulator_follows_the_cdf(process, theta)


def test_refuses_beyond_its_range():
    process = Process("accumulator")
    with pytest.raises(InputError, match="not accurate"):
        log_density(process, row(process, kappa=100), at([0.6]))

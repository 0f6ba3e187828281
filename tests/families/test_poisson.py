import numpy as np
import pandas as pd
import pytest
from families.simulated_check import assert_the_simulator_follows_the_cdf
from scipy import integrate, special, stats

from hierddm.errors import InputError
from hierddm.likelihood.contaminants import GuessesAndStrays, RtScale
from hierddm.likelihood.functions import cumulative, log_density, probability
from hierddm.likelihood.layout import OWN
from hierddm.likelihood.process import Process
from hierddm.likelihood.rows import Densities, Intervals, Rows

CONTAMINANTS = GuessesAndStrays.suiting(RtScale())
GEOMETRIC, RECTANGULAR = Process("poisson"), Process("poisson", {"criteria": "rectangular"})
TYPICAL = {
    "v": 0.7,
    "a": 7.3,
    "z": 0.45,
    "concentration": 6.0,
    "kappa": 1.7,
    "rate": 35.0,
    "t": 0.0,
    "st": 0.0,
}


def at(times, upper=True):
    return Densities(np.zeros(len(times), int), np.full(len(times), upper), np.array(times))


def row(process, **changes):
    return process.theta({**TYPICAL, **changes})[None]


def race_by_scipy(time, upper, added, weights, v, a, z, concentration, rate, **_):
    """The log density from SciPy's gamma functions and adaptive quadrature."""
    sign, share = (1, 1 - z) if upper else (-1, z)
    alpha, beta = concentration * special.expit([sign * v, -sign * v])
    k, s, x = a * share + added, a * (1 - share) + added, rate * time

    def log_integrand(logit):
        log_p, log_rest = special.log_expit([logit, -logit])
        log_u = log_p + np.log(x)
        own = k * log_u - np.exp(log_u) - special.gammaln(k)
        with np.errstate(divide="ignore"):
            terms = own + np.log(special.gammaincc(s, x * np.exp(log_rest)) * weights)
        return np.logaddexp.reduce(terms) + alpha * log_p + beta * log_rest

    grid = np.linspace(-12, 12, 97)
    peak = grid[np.argmax([log_integrand(logit) for logit in grid])]
    top = log_integrand(peak)
    area = sum(
        integrate.quad(lambda u: np.exp(log_integrand(u) - top), *span, epsrel=1e-9)[0]
        for span in [(-np.inf, peak - 2), (peak - 2, peak), (peak, peak + 2), (peak + 2, np.inf)]
    )
    return np.log(area / time) + top - special.betaln(alpha, beta)


def random_values(rng):
    return {
        "v": rng.normal(0, 1.5), "a": np.exp(rng.uniform(-0.5, 3.3)), "z": rng.uniform(0.15, 0.85),
        "concentration": np.exp(rng.uniform(-1, 6)), "rate": np.exp(rng.uniform(2.5, 4.5)),
        "kappa": rng.choice([0, 1e-6, 1, 1, 1]) * np.exp(rng.uniform(-2, 2)),
    }  # fmt: skip


def test_matches_the_exact_sums_at_whole_numbers(request):
    table = pd.read_csv(request.config.rootpath / "tests/reference/poisson.csv")
    theta = GEOMETRIC.theta({name: table[name] for name in TYPICAL})
    points = Densities(np.arange(len(table)), table.upper.to_numpy(), table.rt.to_numpy())
    np.testing.assert_allclose(np.exp(log_density(GEOMETRIC, theta, points)), table.pdf, rtol=1e-6)
    np.testing.assert_allclose(cumulative(GEOMETRIC, theta, points), table.cdf, atol=1e-7, rtol=0)


@pytest.mark.parametrize("seed", range(12))
def test_real_criteria_are_a_race_of_gammas_into_the_far_tail(seed):
    values, upper = random_values(np.random.default_rng(seed)), seed % 2 == 0
    times, added = [1e-4, 0.05, 0.3, 1.0, 2.5, 6.0], np.arange(600)
    weights = stats.geom.pmf(added + 1, 1 / (1 + values["kappa"]))
    expected = [race_by_scipy(time, upper, added, weights, **values) for time in times]
    found = log_density(GEOMETRIC, row(GEOMETRIC, **values), at(times, upper))
    np.testing.assert_allclose(found, expected, atol=1e-6, rtol=0)


def test_a_density_too_small_for_a_double_keeps_its_log():
    # With criteria of one count, the first count decides.
    theta = row(GEOMETRIC, a=2, z=0.5, kappa=0)
    expected = np.log(special.expit(0.7) * 35) - 35 * 60
    assert log_density(GEOMETRIC, theta, at([60.0]))[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("points", [1, 4, 9, 60])
def test_whole_rectangular_ranges_are_the_papers(points):
    times = [0.1, 0.4, 1.5, 3.0]
    expected = [race_by_scipy(t, True, np.arange(points), 1 / points, **TYPICAL) for t in times]
    found = log_density(RECTANGULAR, row(RECTANGULAR, kappa=(points - 1) / 2), at(times))
    np.testing.assert_allclose(found, expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("process", [GEOMETRIC, RECTANGULAR])
@pytest.mark.parametrize("seed", range(6))
def test_gradient_matches_differences(process, seed):
    values = random_values(np.random.default_rng(100 + seed))
    theta = row(process, **{**values, "kappa": values["kappa"] + 0.01})
    times = np.array([0.02, 0.2, 0.7, 2.0, 12.0])
    theta = np.repeat(theta, 5, axis=0)
    rows = Rows.build(process, 5, Densities(np.arange(5), np.arange(5) % 2 == seed % 2, times))
    gradient = rows.evaluate(theta, gradient=True).gradient
    for name in values:
        column = process.names.index(name)
        h = np.eye(len(process.names))[column] * 1e-3 * max(abs(theta[0, column]), 0.1)
        near, far = (
            (rows.evaluate(theta + n * h).total - rows.evaluate(theta - n * h).total) / (2 * n)
            for n in (1, 2)
        )
        expected = (4 * near - far) / (3 * h[column])
        np.testing.assert_allclose(gradient[:, column], expected, rtol=1e-5, atol=1e-5)


def test_rectangular_gradient_is_continuous_and_steady_across_whole_ranges():
    def slopes(kappas):
        count = len(kappas)
        theta = RECTANGULAR.theta({**TYPICAL, "kappa": kappas})
        rows = Rows.build(RECTANGULAR, count, intervals=Intervals(np.arange(count), high=0.3))
        return rows.evaluate(theta, True).gradient[:, RECTANGULAR.names.index("kappa")]

    below, above = slopes(np.array([2 - 1e-7, 2 + 1e-7]))
    assert below == pytest.approx(above, rel=1e-5)
    across = slopes(np.linspace(1.5, 2.5, 21))
    trend = np.polyval(np.polyfit(np.arange(21), across, 2), np.arange(21))
    np.testing.assert_allclose(across, trend, rtol=0.1)


@pytest.mark.parametrize("process", [GEOMETRIC, RECTANGULAR])
@pytest.mark.parametrize(
    "changes", [{}, {"a": 1.6, "kappa": 0.3, "concentration": 0.5}, {"kappa": 0}]
)
def test_is_a_distribution_that_the_simulator_follows(process, changes):
    theta = row(process, **changes)
    assert probability(process, theta, Intervals(np.zeros(1, int))) == pytest.approx(1, abs=1e-7)
    assert_the_simulator_follows_the_cdf(process, theta)


@pytest.mark.parametrize("st", [0.0, 0.1])
def test_tails_that_contaminants_hide_leave_the_mixture_right(st):
    points, values = at(np.linspace(0.11, 3.9, 60)), {"kappa": 0.2, "t": 0.1, "st": st}
    decision = np.exp(log_density(GEOMETRIC, row(GEOMETRIC, **values), points))
    mixed = log_density(
        GEOMETRIC, row(GEOMETRIC, **values, contaminants=0.01), points, CONTAMINANTS
    )
    floor = 0.01 * CONTAMINANTS.density(points.rt).mean(axis=0) / 2
    np.testing.assert_allclose(mixed, np.log(0.99 * decision + floor), atol=1e-6, rtol=0)


@pytest.mark.parametrize("seed", range(10))
def test_many_counts_under_contaminants_match_the_whole_series(seed):
    """With a floor under the density, the sums skip most of their terms."""
    rng = np.random.default_rng(seed)
    values = random_values(rng) | {"rate": rng.uniform(80, 180), "a": rng.uniform(8, 70)}
    values |= {"kappa": rng.uniform(2, 20), "t": 0.1, "st": 0.1 * (seed % 2)}
    points = at(np.linspace(0.16, 3.0, 120), values["v"] > 0)
    alone = Rows.build(GEOMETRIC, 120, points._replace(cell=np.arange(120)))
    decision = alone.evaluate(row(GEOMETRIC, **values).repeat(120, axis=0), True)
    mixed = Rows.build(GEOMETRIC, 1, points, contaminants=CONTAMINANTS).evaluate(
        row(GEOMETRIC, **values, contaminants=0.01), True
    )
    decided = 0.99 * np.exp(decision.total)
    floor = 0.01 * CONTAMINANTS.density(points.rt).mean(axis=0) / 2
    np.testing.assert_allclose(mixed.logp[:120], np.log(decided + floor), atol=1e-6, rtol=0)
    expected = (decided / (decided + floor)) @ decision.gradient[:, OWN:]
    np.testing.assert_allclose(mixed.gradient[0, OWN:], expected, 1e-5, 1e-5)


def test_refuses_beyond_its_range():
    with pytest.raises(InputError, match="not accurate"):
        log_density(GEOMETRIC, row(GEOMETRIC, concentration=1e9), at([0.3]))

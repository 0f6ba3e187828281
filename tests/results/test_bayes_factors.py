"""Against exact marginal likelihoods.

With only drifts free, a cell's Wiener likelihood is exp(v x - v^2 T / 2), where x sums the
distances travelled and T the decision times. People then integrate out as normals, which leaves
the SDs, and any heavy-tailed scale, to a grid.
"""

import numpy as np
import pytest
from made_up import CONTROL, PATIENT, PLAIN, answered, layout, read, spread_out
from monte_carlo import limit
from scipy import stats
from scipy.special import logsumexp

import hierddm as hd
from hierddm.results import bayes_factors

FIXED = PLAIN | {"a": 1.4, "t": 0.3, "contaminants": 0}
SAMPLING = {"chains": 2, "draws": 1000, "cores": 1, "seed": 1, "progress": False}

pytestmark = pytest.mark.filterwarnings("ignore::hierddm.errors.ConvergenceWarning")


def cell_estimates(rows, by):
    """Each cell's maximum-likelihood drift, and its variance."""
    sums = (
        rows.assign(x=1.4 * (rows.acc - 0.5), time=rows.rt - 0.3).groupby(by)[["x", "time"]].sum()
    )
    return (sums.x / sums.time).to_numpy(), 1 / sums.time.to_numpy()


def log_normal(y, covariance):
    solved = np.linalg.solve(covariance, y[:, None])[..., 0]
    return -(solved @ y + np.linalg.slogdet(covariance)[1]) / 2


def grid(law, size):
    """Points that are even in their logarithm, and their log weights."""
    points = np.geomspace(law.ppf(1e-4), law.isf(1e-9), size)
    weights = law.logpdf(points) + np.log(points)
    return points, weights - logsumexp(weights)


def assert_matches(row, log_bf):
    assert not row.bf10_is_bound
    assert row.bf10_error < 0.25
    # A kernel's smoothing adds a little to its Monte Carlo error.
    assert abs(np.log(row.bf10) - log_bf) < min(0.15 + limit() * row.bf10_error, np.log(2))


@pytest.mark.parametrize("size", [0.0, 0.5, 2.5])
def test_between_groups(size):
    rows = layout(24, 60)
    rows = answered(rows, v=1 + 0.3 * spread_out(rows) + size * (rows.id % 2), a=1.4, t=0.3)
    y, variance = cell_estimates(rows, "id")
    (sd, by_sd), (stretch, by_stretch) = (
        grid(stats.halfnorm, 80),
        grid(stats.invgamma(1.5, 0, 1.5), 80),
    )
    sd, sign = sd[:, None, None, None], np.resize([1, -1], 24)
    null = 2**2 + sd**2 * np.eye(24) + np.diag(variance)
    effect = stretch[:, None, None] * (0.05**2 + sd**2 / 4) * np.outer(sign, sign)
    log_bf = logsumexp(log_normal(y - 1.5, null + effect) + by_sd[:, None] + by_stretch)
    log_bf -= logsumexp(log_normal(y - 1.5, null)[:, 0] + by_sd)
    assert (log_bf > 12) == (size > 2)
    fit = hd.Model(v="group", rt_scale=[0.45, 0.55], **FIXED).fit(read(rows), **SAMPLING)
    assert_matches(fit.contrast("v", CONTROL, PATIENT).iloc[0], log_bf)


@pytest.mark.parametrize(("people", "levels", "size"), [(12, 2, 1.5), (4, 2, 2.0), (10, 3, 0.8)])
def test_a_whole_term_within_people(people, levels, size):
    rows = layout(people, 100, task=list("ABC")[:levels])
    step = rows.task.map({"A": 0, "B": 1, "C": 2})
    rows = answered(rows, v=0.5 + 0.3 * spread_out(rows) + size * step, a=1.4, t=0.3)
    y, variance = cell_estimates(rows, ["id", "task"])
    departures = (levels * np.eye(levels) - 1) / (levels - 1)
    sd, by_sd = grid(stats.halfnorm, 50)
    own = sd[:, None, None, None] ** 2 + sd[:, None, None] ** 2 * departures
    null = 2**2 + np.kron(np.eye(people), own) + np.diag(variance)
    effect = np.kron(np.ones((people, people)), departures)
    log_bf = logsumexp(log_normal(y - 1.5, null + effect) + by_sd[:, None] + by_sd)
    log_bf -= logsumexp(log_normal(y - 1.5, null) + by_sd[:, None] + by_sd)
    model = hd.Model(
        v="task + (task || id)", priors={"v": {"effect": 1}}, rt_scale=[0.45, 0.55], **FIXED
    )
    assert_matches(model.fit(read(rows), **SAMPLING).bayes_factor("v", "task").iloc[0], log_bf)


@pytest.fixture(scope="module")
def alone():
    """One person, with the estimate and variance of their drift in each of two doses."""
    rows = layout(1, 150, dose=[-1, 1])
    rows = answered(rows, v=1.2 + 0.55 * rows.dose, a=1.4, t=0.3)
    model = hd.Model(v="dose", priors={"v": {"effect": 1}}, rt_scale=[0.45, 0.55], **FIXED)
    return model.fit(read(rows), **SAMPLING), *cell_estimates(rows, "dose")


def test_a_slope_and_wider_and_narrower_priors(alone):
    fit, y, variance = alone
    row, null = fit.slopes("v", "dose").iloc[0], 2**2 + np.diag(variance)
    exact = [
        log_normal(y - 1.5, null + sd**2 * np.array([[1, -1], [-1, 1]])) - log_normal(y - 1.5, null)
        for sd in (1, 0.5, 2)
    ]
    assert_matches(row, exact[0])
    ratios = np.log(row[["bf10_half_prior", "bf10_double_prior"]].to_numpy(float) / row.bf10)
    np.testing.assert_allclose(ratios, np.subtract(exact[1:], exact[0]), atol=0.05)
    assert row.prior_sd == pytest.approx(1)


@pytest.mark.parametrize("size", [0.6, 0.9])
def test_a_null_under_which_drift_variability_takes_over_the_effect(size):
    """Given sv, a trial's distance over its time is normal about v, with variance 1 / T + sv^2."""
    rows = layout(1, 150, dose=[-1, 1])
    rows = answered(rows, v=1.5 + size * rows.dose, a=1.4, t=0.3, sv=0.8)
    time, sign = (rows.rt - 0.3).to_numpy(), rows.dose.to_numpy()
    sv, by_sv = grid(stats.lognorm(0.6, scale=0.9), 150)
    null = 2**2 + np.eye(len(rows)) * (1 / time + sv[:, None, None] ** 2)
    y = 1.4 * (rows.acc.to_numpy() - 0.5) / time - 1.5
    log_bf = logsumexp(log_normal(y, null + np.outer(sign, sign)) + by_sv)
    log_bf -= logsumexp(log_normal(y, null) + by_sv)
    fixed = {name: value for name, value in FIXED.items() if name != "sv"}
    model = hd.Model(v="dose", priors={"v": {"effect": 1}}, rt_scale=[0.45, 0.55], **fixed)
    row = model.fit(read(rows), **SAMPLING).slopes("v", "dose").iloc[0]
    assert row.bf10_error < 0.1
    assert_matches(row, log_bf)


@pytest.mark.parametrize("value", [1.2, 0.7])
def test_against_a_value(alone, value):
    fit, y, variance = alone
    null = np.array([[1, -1], [-1, 1]]) + np.diag(variance)
    row = fit.contrast("v", {}, value).iloc[0]
    assert_matches(row, log_normal(y - 1.5, null + 2**2) - log_normal(y - value, null))
    assert row["mean"] == pytest.approx(fit.summary()["mean"].item() - value)


def test_a_density_that_cannot_be_measured_gives_a_lower_bound(alone):
    fit, far = alone[0], alone[0]._far_density
    design = fit.record.model.design
    null = bayes_factors.term_null(design, bayes_factors.find_term(design, "v", "dose"))

    def poor_at_zero(name, weights, value):
        return far(name, weights, value)._replace(**{} if value.any() else {"error": 0.9})

    bound = bayes_factors.bayes_factors(fit.record.model, fit.record.draws, null, poor_at_zero)
    assert bound["bf10_is_bound"]
    assert 1 < bound["bf10"] < fit.bayes_factor("v", "dose").bf10.item()

"""Strays, fast guessers, and people whose fastest RTs can be read in two ways."""

import numpy as np
import pytest
from made_up import PLAIN, SHORT, answered, layout, read, row_of, spread_out
from monte_carlo import ESS_DOF, assert_within_error

import hierddm as hd
from hierddm.bayes import modes
from hierddm.likelihood.layout import ST
from hierddm.results.estimates import mixing

pytestmark = pytest.mark.filterwarnings("ignore::hierddm.errors.ConvergenceWarning")


@pytest.fixture(scope="module")
def rows():
    rows = layout(8, 200)
    t = 0.45 * np.exp(0.1 * spread_out(rows) * (rows.id > 0))
    return answered(rows, v=2.2 + 0.3 * spread_out(rows, 1), a=1.2, t=t, sv=0.8, sz=0.2, st=0.14)


@pytest.mark.parametrize("longest", [None, 4])
def test_one_stray_rt_moves_no_estimate(rows, longest):
    stray = rows.assign(rt=rows.rt.where(rows.index > 0, 600))
    model = hd.Model(contaminant_max=longest)
    first, second = (
        model.fit(read(x), **SHORT).summary().set_index("parameter") for x in (rows[1:], stray)
    )
    first, second = (table.loc[["v", "a", "t", "st", "sv"]] for table in (first, second))
    error = np.sqrt(first.sd**2 / first.ess_bulk + second.sd**2 / second.ess_bulk)
    assert_within_error(second["mean"], first["mean"], error, ESS_DOF)


def test_a_guesser_keeps_their_own_st_from_any_start(rows):
    rng, guess = np.random.default_rng(0), (rows.id == 0) & (rows.trial < 40)
    rows = rows.assign(rt=rows.rt.mask(guess, rng.uniform(0.05, 0.2, len(rows))))
    trials = read(rows.assign(acc=rows.acc.mask(guess, rows.trial % 2)))
    model = hd.Model()._bind(trials)
    for seed in range(4):
        best = modes.survey(model, np.random.default_rng(seed)).modes[0]
        assert model.design.cell_mapping.theta(best.x)[0, ST] < 0.3
    own = hd.Model().fit(trials, **SHORT).summary("subject").query("subject == 0")
    found = own.set_index("parameter").loc[["st", "t", "contaminants"]]
    assert_within_error(found["mean"], [0.14, 0.45, 0.2], found.sd, ESS_DOF)
    assert row_of(own, "st").upper < 0.3
    assert row_of(own, "fast_share")["mean"] > 0.7


def test_two_readings_get_the_weights_that_a_grid_gives_them():
    """Person 0 has a few RTs that are guesses if their t is near 0.4, and decisions if near 0.34.

    Tight priors hold the group still, so that their t has a posterior of its own.
    """
    fixed = PLAIN | {"v": 1.0, "a": 1.3, "z": 0.5, "contaminants": 0.002}
    wiener, p = hd.Wiener(v=1.0, a=1.3, t=0.4), (np.arange(100) + 0.5) / 100
    rows = layout(2, 102).assign(acc=1, rt=np.tile([*wiener.quantile(p, True), 0.378, 0.383], 2))
    rows.loc[rows.id == 1, "rt"] = wiener.quantile((np.arange(102) + 0.5) / 102, True)
    model = hd.Model(**fixed, t="1", priors={"t": {"median": 0.36, "sd": 1e-3, "subject": 0.3}})
    bound = model._bind(read(rows))

    log_t, sd = np.linspace(-0.7, 0.3, 1500), np.linspace(0.002, 1.5, 400)[:, None]
    likelihood = np.exp([bound.evaluate(np.array([np.log(0.36), u, u])).total for u in log_t])
    prior = np.exp(-((log_t / sd) ** 2) / 2) / sd
    by_sd = np.exp(-((sd[:, 0] / 0.3) ** 2) / 2) * (prior @ likelihood[:, 1])
    posterior = likelihood[:, 0] * (by_sd @ prior)
    exact = posterior[0.36 * np.exp(log_t) > 0.365].sum() / posterior.sum()
    assert 0.1 < exact < 0.9

    for sampler in ("nuts", "slice"):
        fit = model.fit(read(rows), **SHORT | {"draws": 400, "sampler": sampler})
        assert fit.record.provenance["people_with_two_readings"] == 1
        late = fit.idata.posterior.t_subject.sel(subject=0).to_numpy() > 0.365
        effective = mixing(late[..., None] * 1.0)[0][0]
        assert effective > 100
        assert_within_error(late.mean(), exact, np.sqrt(exact * (1 - exact) / effective), ESS_DOF)

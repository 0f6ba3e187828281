from dataclasses import replace

import numpy as np
import pytest
from monte_carlo import ESS_DOF, assert_within_error
from scipy import stats

import hierddm as hd
from hierddm.errors import ConvergenceWarning
from hierddm.results.convergence import diagnose
from hierddm.results.estimates import cell_values, deviations, mixing

pytestmark = pytest.mark.filterwarnings("ignore::hierddm.errors.ConvergenceWarning")
SHORT = {"draws": 30, "tune": 40, "chains": 2, "seed": 3, "progress": False}


def test_the_default_fit_converges_and_recovers_the_truth(fit, study_truth):
    assert fit.diagnostics.converged
    table = fit.summary()
    assert table.r_hat.max() <= 1.01
    assert table.ess_bulk.min() >= 400
    truth = [2.5, 1.0, 1.6, 1.0, 0.5, 0.35, 0.12]
    assert list(table.parameter[:7]) == ["v", "v", "a", "a", "z", "t", "st"]
    assert_within_error(table["mean"][:7], truth, table.sd[:7])
    # Four people say little of their population, so their own values are the sharper check. The
    # widest SDs keep a posterior that ignored the data from passing.
    cells = [("v", ["difficulty"], 0.5), ("a", ["instruction"], 0.2), ("t", [], 0.025)]
    for name, factors, widest in cells:
        own = fit.summary("subject").query("parameter == @name")
        own = own.merge(study_truth[["subject", *factors, name]].drop_duplicates())
        assert_within_error(own["mean"], own[name], own.sd)
        assert own.sd.median() < widest


def test_pointwise_values_sum_to_what_the_sampler_used(fit):
    from hierddm.bayes.modes import survey

    model, draws = fit.record.model, fit.record.draws.pooled[::100]
    frame = survey(model, np.random.default_rng([fit.settings.seed]))[0]
    for x, spread, lp in zip(draws.x, draws.spread, draws.lp, strict=True):
        log_prior = frame.place(frame.unit_of(x, spread)).log_prior_parts.sum()
        assert model.pointwise(x).sum() + log_prior == pytest.approx(lp, abs=1e-6)


def test_names_row_order_and_cores_change_nothing(study, fit):
    shuffled = study.frame.sample(frac=1, random_state=0)
    shuffled["difficulty"] = shuffled.difficulty.map({"easy": "z", "hard": "b"})
    first = fit.model.fit(study, cores=2, **SHORT).summary()
    other = hd.Model(v="1 + difficulty", a="instruction")
    second = other.fit(replace(study, frame=shuffled), cores=1, **SHORT).summary()
    np.testing.assert_allclose(
        second["mean"].iloc[[1, 0, *range(2, len(first))]], first["mean"], rtol=1e-9
    )


@pytest.mark.parametrize("family", ["wiener", "poisson", "accumulator"])
def test_slice_and_nuts_agree(study, family):
    trials = study.subset(study.frame.instruction == "speed")
    shared = {
        "wiener": {"sv": 0.8, "sz": 0.2},
        "poisson": {"concentration": 10, "rate": 40},
        "accumulator": {"sv": 0.3, "step": 0.03},
    }[family]
    model = hd.Model(
        family, v="difficulty + (1 | subject)", z=0.5, st=0.1, contaminants=0.01, **shared
    )
    values = []
    for sampler in ("nuts", "slice"):
        # A chain can linger in a minor mode. Among four, that shows in the ESS and so in the error.
        fit = model.fit(trials, sampler=sampler, draws=200, chains=4, seed=1, progress=False)
        parts = [kind(fit.record.model, fit.record.draws) for kind in (cell_values, deviations)]
        values.append(np.concatenate([part.values for part in parts], axis=2))
    # Ranks among both samplers' draws, since a long tail makes a mean or an SD erratic. They
    # compare the centres, and their distances from the middle compare the widths.
    ranks = stats.rankdata(np.reshape(values, (-1, values[0].shape[2])), axis=0)
    ranks = (ranks / len(ranks) - 0.5).reshape(np.shape(values))
    scores = np.concatenate([ranks, np.abs(ranks)], axis=3)
    ess = np.array([mixing(own)[0] for own in scores])
    error = np.sqrt((scores.var(axis=(1, 2)) / ess).sum(axis=0))
    assert_within_error(*scores.mean(axis=(1, 2)), error, ESS_DOF)
    assert np.median(ess, axis=1).min() > 100  # chains that stood still would agree with any


def test_jumps_keep_the_log_posterior_and_cores_change_nothing(study):
    from hierddm.bayes.sampling import Sampler

    model = hd.Model("accumulator", v="difficulty")
    one, two = (model.fit(study, cores=cores, **SHORT).record for cores in (1, 2))
    np.testing.assert_array_equal(one.draws.x, two.draws.x)
    frame, draws = Sampler(one.model, one.settings, None, print).prepare()[0], one.draws.pooled
    for x, spread, lp in zip(draws.x, draws.spread, draws.lp, strict=True):
        log_prior = frame.place(frame.unit_of(x, spread)).log_prior_parts.sum()
        assert one.model.pointwise(x).sum() + log_prior == pytest.approx(lp, abs=1e-5)


def test_one_subject_matches_a_grid(study):
    trials = study.subset((study.frame.subject == "bo") & (study.frame.difficulty == "hard"))
    fixed = {"z": 0.5, "t": 0.25, "sv": 0, "sz": 0, "st": 0}
    table = hd.Model(contaminants=0, **fixed).fit(trials, seed=1, progress=False).summary()
    v, log_a = np.meshgrid(np.linspace(-0.5, 2.5, 60), np.linspace(-0.1, 0.8, 60))
    wiener = hd.Wiener(v=v[..., None], a=np.exp(log_a)[..., None], **fixed)
    log_mass = wiener.logpdf(trials.frame.rt, trials.frame.upper).sum(axis=2)
    mass = np.exp(log_mass - v**2 / 8 - (log_a - np.log(1.4)) ** 2 / 0.5)
    exact = [np.average(x, weights=mass) for x in (v, np.exp(log_a))]
    assert_within_error(table["mean"], exact, table.sd / np.sqrt(table.ess_bulk), ESS_DOF)


def test_planted_guesses_and_a_one_sided_person_fit(study, fit):
    frame = study.frame.copy()
    frame.loc[[3, 300, 700], "rt"] = [0.05, 0.11, 0.08]
    frame.loc[frame.subject == "cy", "upper"] = False
    result = fit.model.fit(replace(study, frame=frame), **SHORT)
    assert (result.trial_table().p_contaminant[[3, 300, 700]] > 0.99).all()
    people = result.summary("subject").query("parameter == 'v'").groupby("subject")["mean"].max()
    assert people["cy"] < 0 < people["ann"]


def test_an_unconverged_fit_says_so_first(study, fit):
    with pytest.warns(ConvergenceWarning, match="NOT CONVERGED"):
        short = fit.model.fit(study, **SHORT | {"draws": None, "max_draws": 20})
    assert str(short).startswith("NOT CONVERGED")
    # So short a warm-up may leave a divergence, which gets other advice.
    assert "extend" in str(replace(short.diagnostics, divergences=0))
    longer = short.extend(15, progress=False)
    assert longer.diagnostics.draws == 35
    np.testing.assert_array_equal(longer.record.draws.x[:, :20], short.record.draws.x)


def test_chains_in_separate_modes_are_reported(fit):
    draws = fit.record.draws
    sd, st = draws.pooled.x.std(axis=0), fit.record.model.design.group_size + 1
    x = draws.x.copy()
    x[0, :, 0] += 10 * sd[0]
    diagnostics = diagnose(fit.record.model, replace(draws, x=x))
    assert diagnostics.separate_modes
    assert "separate modes" in str(diagnostics)
    x = draws.x.copy()
    x[0, :, 0] += sd[0]  # enough for R-hat to see, and too little for a mode
    x[0, :, st] += 3.0
    assert diagnose(fit.record.model, replace(draws, x=x)).worst == "subject 007 st"
    x[0, x.shape[1] // 2 :, st] -= 3.0
    assert diagnose(fit.record.model, replace(draws, x=x)).worst == "subject 007 st"


def test_trials_that_a_fixed_t_rules_out_are_listed(study):
    with pytest.raises(hd.InputError, match=r"no probability to \d+ trials \(rows \d"):
        hd.Model(t=0.5, st=0, contaminants=0).fit(study, progress=False)


def test_an_rt_beyond_the_starting_values_tail_still_fits(study):
    frame = study.frame.copy()
    frame.loc[5, "rt"] = 9.0
    model = hd.Model("accumulator", contaminants=0)
    result = model.fit(
        replace(study, frame=frame), **SHORT | {"draws": 25, "tune": 10, "chains": 1}
    )
    assert np.isfinite(result.loo().elpd)

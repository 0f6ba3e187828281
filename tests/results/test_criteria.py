from dataclasses import replace

import arviz as az
import numpy as np
import pytest
from scipy.special import logsumexp

import hierddm as hd
from hierddm.model.bound import BoundModel
from hierddm.results import criteria

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def dense(fit):
    return fit.log_likelihood()


@pytest.fixture(scope="module")
def swapped(fit):
    """The same size of model with its factors on the wrong parameters, fitted to shuffled rows."""
    trials = replace(fit.trials, frame=fit.trials.frame.sample(frac=1, random_state=1))
    return hd.Model(v="instruction", a="difficulty").fit(trials, draws=100, seed=1, progress=False)


def test_loo_matches_arviz(fit, dense):
    tree = fit.idata.copy()
    tree["log_likelihood"] = dense.to_dataset()
    theirs, ours = az.loo(tree, pointwise=True, reff=1.0), fit.loo()
    np.testing.assert_allclose(ours.elpd_i, theirs.elpd_i, atol=1e-6)
    np.testing.assert_allclose(ours.pareto_k, theirs.pareto_k, atol=1e-3)
    assert (ours.elpd, ours.se, ours.p) == pytest.approx(
        (theirs.elpd, theirs.se, theirs.p), abs=1e-3
    )


def test_waic_matches_its_definition(fit, dense):
    values = dense.to_numpy().reshape(-1, len(fit.trials))
    exact = logsumexp(values, axis=0) - np.log(len(values)) - values.var(axis=0)
    np.testing.assert_allclose(fit.waic().elpd_i, exact, atol=1e-6)


def test_chunks_change_nothing_under_trimming_and_deadlines(fit, monkeypatch):
    frame = fit.trials.frame.query("rt > 0.4")
    frame = frame.assign(rt=frame.rt.where(frame.rt < 1.0), deadline=1.0)
    trials = replace(fit.trials, frame=frame, rt_range=(0.4, None))
    spec = hd.Model(v="difficulty", a="instruction", omissions=0.01).spec
    model, x = BoundModel.build(spec, trials), fit.record.draws.x[0, :30]
    monkeypatch.setattr(criteria, "CHUNK_VALUES", 5000)
    exact = logsumexp([model.pointwise(row) for row in x], axis=0) - np.log(30)
    np.testing.assert_allclose(criteria.score_trials(model, x).lppd, exact, atol=1e-5)


@pytest.mark.parametrize("ic", ["loo", "waic"])
def test_compare_prefers_the_generating_model(fit, swapped, ic):
    table = hd.compare({"wrong": swapped, "right": fit}, ic=ic)
    assert list(table.index) == ["right", "wrong"]
    assert table.weight["right"] > 0.8  # a stacking weight has an SD of about 0.03 here
    scores = [getattr(f, ic)().elpd_i[f.trials.frame.rt.argsort()] for f in (swapped, fit)]
    difference = scores[0] - scores[1]
    who = fit.trials.frame.sort_values("rt").subject.to_numpy()
    totals = [difference[who == person].sum() for person in fit.trials.subjects]
    wrong = table.loc["wrong"]
    assert wrong.elpd_diff == pytest.approx(difference.sum())
    assert wrong.diff_se == pytest.approx(difference.std() * len(who) ** 0.5)
    assert wrong.diff_se_subject == pytest.approx(np.std(totals, ddof=1) * 2)
    people = hd.compare({"wrong": swapped, "right": fit}, ic=ic, by="subject")
    np.testing.assert_allclose(people.query("model == 'wrong'").elpd_diff, totals)


@pytest.mark.parametrize("what", ["trials", "rt_range", "deadlines", "contaminant_max"])
def test_compare_refuses_fits_of_other_data(fit, what):
    trials, spec, frame = fit.trials, fit.model.spec, fit.trials.frame
    if what == "contaminant_max":
        first = BoundModel.build(replace(spec, contaminant_max=4), trials)
        fit, spec = hd.Fit(replace(fit.record, model=first)), replace(spec, contaminant_max=9)
    changes = {
        "trials": {"frame": frame.assign(rt=frame.rt + (frame.index == 5) / 1000)},
        "rt_range": {"rt_range": (0.1, None)},
        "deadlines": {"frame": frame.assign(deadline=9.0)},
    }
    model = BoundModel.build(spec, replace(trials, **changes.get(what, {})))
    with pytest.raises(hd.InputError, match=f"differ in their {what}"):
        hd.compare({"a": fit, "b": hd.Fit(replace(fit.record, model=model))})


def test_a_pareto_k_that_is_unknown_is_unreliable():
    scores = criteria.Criterion("loo", np.zeros(3), np.zeros(3), np.array([0.1, np.nan, 0.9]), 0.7)
    assert scores.unreliable == 2

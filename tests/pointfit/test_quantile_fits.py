import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_within_error, share_error
from pointfit.ideal_trials import ideal_trials

import hierddm as hd
from hierddm import bundled
from hierddm.errors import InputError
from hierddm.likelihood.contaminants import GuessesAndStrays, RtScale
from hierddm.parallel import Serial
from hierddm.pointfit import optimisers
from hierddm.pointfit.distributions import Exact
from hierddm.pointfit.objectives import Comparison
from hierddm.pointfit.prediction import predict_quantiles
from hierddm.pointfit.quantiles import quantile_design
from hierddm.pointfit.simulated import Simulated
from hierddm.pointfit.space import subject_spaces
from hierddm.pointfit.typed_table import read_quantiles
from hierddm.pointfit.values import equations

Q = ["q10", "q30", "q50", "q70", "q90"]
DESIGN = {"v": "0 + frequency", "a": "0 + condition", "z": "0 + condition"}
WIENER = hd.Model("wiener", sz_absolute="1", **DESIGN)
PLAIN = hd.Model("wiener", sv=0, sz=0, st=0)
TRUTH = {"v": 1.2, "a": 1.4, "z": 0.45, "t": 0.3}


@pytest.fixture
def group():
    return pd.read_csv(bundled.path("data/paper/experiment2_group.csv"))


def plain_trials(n, subjects=1, **changes):
    wiener = hd.Wiener(**TRUTH | changes)
    return pd.concat(wiener.sample(n, seed=s).assign(id=s) for s in range(subjects)).rename(
        columns={"upper": "key"}
    )


def read(frame, **keywords):
    return hd.read_trials(frame, subject="id", response="key", **keywords)


def estimates(fit):
    return dict(zip(fit.table["parameter"], fit.table["estimate"], strict=True))


def test_statistics_follow_the_papers_formulas(group):
    table = group[:2].drop(columns=["condition", "frequency"])
    fit = PLAIN.fit_quantiles(table, start=TRUTH, method="none")
    wiener, n = hd.Wiener(**TRUTH), table["trials_per_subject"][0]
    p, pi, sse = [], [], 4 * (wiener.prob(True) - table["probability"][0]) ** 2
    for upper, (_, row) in zip([True, False], table.iterrows(), strict=True):
        rt = row[Q].to_numpy(float)
        p += [*row["probability"] * np.array([0.1, 0.2, 0.2, 0.2, 0.2, 0.1])]
        pi += [*np.diff([0, *wiener.cdf(rt, upper), wiener.prob(upper)])]
        sse += [2, 2, 1, 1, 0.5] @ (wiener.quantile([0.1, 0.3, 0.5, 0.7, 0.9], upper) - rt) ** 2
    p, pi = np.array(p), np.array(pi)
    assert fit.x2 == pytest.approx(100 * ((p - pi) ** 2 / pi).sum())
    assert fit.chi2 == pytest.approx(n * fit.x2 / 100)
    assert fit.g2 == pytest.approx(2 * n * p @ np.log(p / pi))
    assert fit.bic == pytest.approx(-2 * n * p @ np.log(pi) + 4 * np.log(n))
    assert (fit.sse, fit.df) == (pytest.approx(sse), 7)


@pytest.mark.parametrize("name", ["x2", "g2", "hellinger", "wls"])
def test_gradients_match_differences(group, name):
    data = read_quantiles(group, rt_range=(0.33, 1.6))
    design = quantile_design(WIENER.spec, data)
    space, _, cell = next(subject_spaces(design, equations(design, None)))
    objective = Comparison(data, cell, Exact(design.spec.process, design.contaminants)).objective(
        name, space
    )
    y = np.random.default_rng(1).normal(0, 0.1, space.size)
    steps = 1e-5 * np.eye(space.size)
    wanted = [(objective(y + s, False).value - objective(y - s, False).value) / 2e-5 for s in steps]
    assert objective(y, True).gradient == pytest.approx(wanted, rel=1e-4, abs=1e-4)


def test_simplex_and_gradients_find_the_same_minimum(group):
    fast, slow = (WIENER.fit_quantiles(group, method=m) for m in ("gradient", "simplex"))
    assert fast.converged and slow.converged
    assert fast.x2 == pytest.approx(slow.x2, abs=1e-3)
    assert np.allclose(fast.table["estimate"], slow.table["estimate"], rtol=0.01)


def test_each_objective_is_lowest_in_its_own_fit(group):
    names = {"x2": "x2", "chi2": "chi2", "g2": "g2", "wls": "sse"}
    scores = pd.concat(WIENER.fit_quantiles(group, objective=o).statistics for o in names)
    assert [scores[column].argmin() for column in names.values()] == [0, 1, 2, 3]


@pytest.mark.parametrize("objective", ["x2", "wls"])
@pytest.mark.parametrize("limit", [{"rt_range": (0.42, 0.9)}, {"deadline": 0.8}])
def test_trimmed_and_censored_trials_give_the_truth(objective, limit):
    trials = read(ideal_trials(hd.Wiener(**TRUTH), 10_000).assign(id=0), **limit)
    fit = PLAIN.fit_quantiles(trials, objective=objective)
    assert estimates(fit) == pytest.approx(TRUTH, rel=0.01)


def test_group_quantiles_average_over_those_who_gave_the_response():
    frame = plain_trials(60, subjects=3)
    frame = frame[frame["key"] | (frame["id"] > 0)]
    table = PLAIN.fit_quantiles(read(frame), quantiles=[0.25, 0.5, 0.75]).observed.table()
    wanted = frame.groupby(["key", "id"])["rt"].quantile(0.25).groupby("key").mean()
    assert list(table["q25"]) == pytest.approx([wanted[True], wanted[False]])
    assert table["probability"][0] == pytest.approx(frame.groupby("id")["key"].mean().mean())


def test_a_subject_with_one_response_is_fitted_and_flagged():
    frame = plain_trials(200, subjects=2)
    fit = hd.Model("wiener", z=0.5, sv=0, sz=0, st=0).fit_quantiles(
        read(frame[~frame["key"] | (frame["id"] == 0)]), by_subject=True
    )
    assert list(fit.df) == [11 - 3, 6 - 3]
    assert fit.table.query("subject == 1 and parameter == 'v'")["estimate"].item() < 0
    assert "1 response too rare" in str(fit)
    assert fit.qpf(1).query("response == 'True'")["observed_rt"].isna().all()
    assert fit.plot_qpf(1).axes


def test_tied_quantiles_merge_their_bins():
    table = pd.DataFrame(
        [["correct", 0.8, 400, 500, 500, 700, 900], ["error", 0.2, 400, 500, None, 700, 900]],
        columns=["response", "probability", *Q],
    )
    fit = PLAIN.fit_quantiles(table)
    assert (fit.df, fit.fixed["z"], fit.converged) == (9 - 3, 0.5, True)
    assert 0.2 < estimates(fit)["t"] < 0.4


def test_executors_agree_and_results_pickle():
    trials = read(plain_trials(300, subjects=3))
    here = PLAIN.fit_quantiles(trials, by_subject=True, executor=Serial())
    with ThreadPoolExecutor(2) as pool:
        there = pickle.loads(
            pickle.dumps(PLAIN.fit_quantiles(trials, by_subject=True, executor=pool))
        )
    pd.testing.assert_frame_equal(here.table, there.table)
    again = PLAIN.fit_quantiles(here.observed.table(), by_subject=True)
    assert np.allclose(again.x2, here.x2)


def test_a_drift_criterion_is_anchored_by_hold():
    model = hd.Model("wiener", v="item", dc="C(bias)", sv=0, sz=0, st=0)
    cells = pd.DataFrame(product(["old", "new"], [20, 80]), columns=["item", "bias"])
    values = TRUTH | {"v": {"old": 2.0, "new": 1.0}, "dc": {20: 0.0, 80: 0.5}}
    data = predict_quantiles(model.spec, values, cells, labels=("new", "old"), stimulus="item")
    new_80 = data.table().query("item == 'new' and bias == 80")["probability"].iloc[0]
    assert new_80 == pytest.approx(hd.Wiener(**TRUTH | {"v": -0.5}).prob(True))
    free, held = (model.fit_quantiles(data, hold=h) for h in (None, {"dc": {"20": 0}}))
    assert "trade off" in str(free) and "trade off" not in str(held)
    assert free.df == held.df == 44 - 6
    assert list(held.table["estimate"][:4]) == pytest.approx([1.0, 2.0, 0.0, 0.5], abs=1e-4)


def test_whole_criteria_beat_every_pair_tried_by_hand(group):
    table = group.query("condition == 'accuracy'")
    fixed = {"v": "frequency", "rate": 40, "concentration": 15}
    fit = hd.Model("poisson", **fixed).fit_quantiles(table, whole_criteria=True, starts=1)
    by_hand = {
        (a, k): hd.Model("poisson", a=a, z=k / a, **fixed).fit_quantiles(table, starts=1).x2
        for a in range(5, 14)
        for k in (a // 2, a // 2 + 1)
    }
    a, z = estimates(fit)["a"], estimates(fit)["z"]
    assert (a, a * z) == pytest.approx(min(by_hand, key=by_hand.get))
    assert fit.x2 == pytest.approx(min(by_hand.values()), abs=0.01)


def test_a_bound_and_a_failure_to_converge_are_reported(group, monkeypatch):
    data = predict_quantiles(PLAIN.spec, TRUTH)
    fit = hd.Model("wiener", z=0.45, sz=0, st=0).fit_quantiles(data)
    assert list(fit.on_bound["parameter"]) == ["sv"] and "On a bound: sv" in str(fit)
    monkeypatch.setattr(optimisers, "MOST_ITERATIONS", 1)
    fit = WIENER.fit_quantiles(group)
    assert not fit.converged and "NOT CONVERGED" in str(fit)


def test_simulated_predictions_match_exact_ones(group):
    data, process = read_quantiles(group[:2]), WIENER.spec.process
    values = TRUTH | {"sv": 1, "sz": 0.2, "st": 0.1}
    theta = process.theta(values | {"contaminants": 0.05})[None]
    shape = GuessesAndStrays.suiting(RtScale())
    exact, simulated = (
        Comparison(data, np.zeros(1, int), model)
        for model in (Exact(process, shape), Simulated(process, shape, 2.0, 200_000, 1))
    )
    shares = exact.bin_shares(theta, False)[0]
    assert_within_error(simulated.bin_shares(theta, False)[0], shares, share_error(shares, 200_000))
    # A quantile's error is that of the share below it, over the density there.
    (probability,), (rt,) = exact.predict(theta)
    density = 0.95 * hd.Wiener(**values).pdf(rt, [[False], [True]]) + 0.05 / 4
    error = share_error(np.array(data.levels), 200_000 / probability[:, None]) / density
    assert_within_error(simulated.predict(theta)[1][0], rt, error)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="probability"), "has the columns"),
        (lambda t: t.assign(probability=t["probability"] * 100), "between 0 and 1"),
        (lambda t: t.assign(probability=0.3), "sum to 1"),
        (lambda t: t.assign(q30=t["q90"]), "must not fall"),
        (lambda t: t.assign(q90=t["q90"] * 1000), "milliseconds are mixed"),
        (lambda t: t.assign(q50="slow"), "q50 must be empty or a number"),
        (lambda t: pd.concat([t, t[:1]]), "same response twice"),
        (lambda t: t.assign(mean_rt=t["q50"]), "counts as a factor"),
        (lambda t: t.assign(response=["maybe", *t["response"][1:]]), "two responses"),
        (lambda t: t.drop(columns="frequency")[:2], "no column 'frequency'"),
    ],
)
def test_a_bad_table_is_explained(group, change, message):
    with pytest.raises(InputError, match=message):
        WIENER.fit_quantiles(change(group))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "chi"}, "must be one of"),
        ({"starts": 0}, "whole number"),
        ({"by_subject": True}, "needs trials"),
        ({"whole_criteria": True}, "Poisson"),
        ({"upper": "yes"}, "among its responses"),
        ({"start": {"a": {"fast": 1}}}, "no level 'fast'"),
        ({"hold": {"t": {"speed": 0.3}}}, "needs a number"),
        ({"hold": {"t": 0.6, "st": 0.01}}, "no chance"),
        ({"method": "none", "start": {"t": 0.3}}, "every cell"),
    ],
)
def test_a_bad_option_is_explained(group, options, message):
    with pytest.raises(InputError, match=message):
        WIENER.fit_quantiles(group, **options)


def test_a_trial_by_trial_covariate_is_refused():
    trials = read(plain_trials(200).assign(eeg=np.arange(200) / 7))
    with pytest.raises(InputError, match="too few for quantiles"):
        hd.Model("wiener", v="eeg").fit_quantiles(trials)
    assert hd.Model("wiener", v="1 + (1 | eeg)", sz=0).fit_quantiles(trials).df == 11 - 6


def test_a_ceiling_binds_only_where_the_minimum_lies_above_it():
    data = predict_quantiles(PLAIN.spec, TRUTH)
    capped, free = (PLAIN.fit_quantiles(data, ceilings={"a": top}) for top in (1.2, 1.41))
    assert list(capped.on_bound["parameter"]) == ["a"] and free.on_bound.empty
    assert capped.x2 == pytest.approx(PLAIN.fit_quantiles(data, hold={"a": 1.2}).x2)
    assert estimates(free) == pytest.approx(TRUTH, rel=1e-4)

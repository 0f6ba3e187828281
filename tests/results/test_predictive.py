from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from plots.borrowed_draws import with_frame, with_trials

import hierddm as hd
from hierddm.model.bound import BoundModel
from hierddm.results.predictive.process import process_table
from hierddm.results.quantiles import group_quantiles

CELL = ["difficulty", "instruction"]
LEVELS = [0.1, 0.3, 0.5, 0.7, 0.9]


def test_group_quantiles_equal_numpys():
    rng = np.random.default_rng(1)
    values, group = rng.normal(size=(3, 50)), rng.integers(0, 4, (3, 50))
    values[rng.random(values.shape) < 0.2] = np.nan
    counts, found = group_quantiles(values, group, 5, LEVELS)
    for study, k in np.ndindex(3, 4):
        own = values[study][group[study] == k]
        assert counts[study, k] == np.isfinite(own).sum()
        np.testing.assert_allclose(found[study, k], np.nanquantile(own, LEVELS), atol=1e-12)
    assert np.isnan(found[:, 4]).all()


def test_the_group_qpf_averages_each_subjects_quantiles(fit):
    frame, table = fit.trials.frame, fit.qpf().set_index([*CELL, "response", "quantile"])
    own = frame.groupby([*CELL, "key", "subject"])["rt"].quantile(LEVELS)
    expected = own.groupby(level=[0, 1, 2, 4]).mean()
    shown = table[~table["sparse"]]
    np.testing.assert_allclose(shown["observed_rt"], expected.loc[shown.index], atol=1e-9)
    right = table.xs(("right", 0.5), level=[2, 3])["observed_probability"]
    np.testing.assert_allclose(right, frame.groupby(CELL)["upper"].mean().loc[right.index])
    assert fit.qpf().attrs["lines"] == ["difficulty"]


def test_predictions_match_the_density(fit):
    means = fit.summary("subject").query("subject == 'ann'")
    means = means[means["difficulty"].ne("easy") & means["instruction"].ne("speed")]
    values = dict(zip(means["parameter"], means["mean"], strict=True))
    del values["contaminants"]
    wiener = hd.Wiener(**values)
    rows = fit.qpf("ann").query("difficulty == 'hard' and instruction == 'accuracy'")
    rows = rows[rows["response"] == "right"]
    # The median of a quantile of n RTs lies a little inside the distribution's own.
    n = 60 * wiener.prob(True)
    levels = (np.array(LEVELS) * (n - 1) + 2 / 3) / (n + 1 / 3)
    np.testing.assert_allclose(rows["predicted_rt"], wiener.quantile(levels, True), rtol=0.04)
    np.testing.assert_allclose(rows["predicted_probability"], wiener.prob(True), atol=0.03)


def test_intervals_hold_data_from_the_model(fit):
    table = pd.concat([fit.qpf(subject) for subject in fit.trials.subjects]).dropna()
    assert table["observed_rt"].between(table["rt_lower"], table["rt_upper"]).mean() > 0.9


def test_sparse_and_empty_cells_are_flagged(fit):
    frame = fit.trials.frame
    flawless = with_frame(fit, frame.assign(upper=frame["upper"] | (frame["subject"] == "bo")))
    errors = flawless.qpf("bo").query("response == 'left'")
    assert errors["sparse"].all()
    assert errors["observed_rt"].isna().all()
    assert (errors["observed_probability"] == 0).all()
    assert flawless.verdict().badly_fitted == ["bo"]


def test_any_column_makes_conditions(fit):
    frame = fit.trials.frame
    order = np.arange(len(frame))
    other = with_frame(fit, frame.assign(eeg=order * 1.0, quantile=np.where(order % 2, "x", None)))
    binned = other.qpf(by="eeg", bins=4).query("quantile == 0.5")
    totals = binned.groupby("eeg", observed=True)["responses"].sum()
    assert totals.to_dict() == dict.fromkeys(
        ["0 to 239", "240 to 479", "480 to 719", "720 to 959"], 240
    )
    gappy = other.qpf(by="quantile")
    assert gappy["quantile (factor)"].isna().mean() == 0.5
    assert len(other.qpf(by=[])) == 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.qpf("dee"), "no subject 'dee'"),
        (lambda fit: fit.qpf(by="dificulty"), "Did you mean 'difficulty'"),
        (lambda fit: fit.qpf(by="key"), "is an outcome"),
        (lambda fit: fit.qpf(quantiles=[10, 50]), "between 0 and 1"),
        (lambda fit: fit.delta("subject"), "two levels"),
        (lambda fit: fit.process({"difficulty": "medium"}), "No cell has"),
        (lambda fit: fit.resimulate(3), "studies must be"),
    ],
)
def test_mistakes_are_named(fit, call, message):
    with pytest.raises(hd.InputError, match=message):
        call(fit)


def test_the_cdf_and_histogram_count_trials(fit):
    own = fit.trials.frame.query("subject == '007'")
    table = fit.cdf("007", by=[]).query("response == 'left'")
    expected = [(~own["upper"] & (own["rt"] <= time)).mean() for time in table["rt"]]
    np.testing.assert_allclose(table["observed"], expected, atol=1e-12)
    bars = fit.histogram("007", by=[]).query("response == 'right'")
    edges = np.append(0, bars["rt"] + bars["rt"].iloc[0])
    counts = np.histogram(own["rt"][own["upper"]], edges)[0]
    np.testing.assert_allclose(bars["observed"], counts / len(own) / edges[1], atol=1e-9)


def test_delta_and_conditional_accuracy_by_hand(fit):
    frame = fit.trials.frame
    own = frame.groupby(["instruction", "subject"])["rt"].quantile(LEVELS)
    expected = (own["accuracy"] - own["speed"]).groupby(level=1).mean()
    table = fit.delta("instruction", ("accuracy", "speed"))
    np.testing.assert_allclose(table["observed"], expected, atol=1e-9)
    np.testing.assert_allclose(fit.delta("instruction")["observed"], -expected, atol=1e-9)

    fifth = frame.groupby("subject")["rt"].transform(lambda rt: pd.qcut(rt, 5, labels=False))
    means = frame.groupby([fifth, "subject"])[["rt", "upper"]].mean().groupby(level=0).mean()
    table = fit.conditional_accuracy(by=[])
    np.testing.assert_allclose(table[["observed_rt", "observed"]], means, atol=1e-9)


def test_predictions_keep_the_deadline_and_the_range(study):
    frame = study.frame.drop(columns="upper").query("rt > 0.4")
    frame.loc[frame["rt"] > 0.9, ["rt", "key"]] = None
    trials = hd.read_trials(
        frame, subject="subject", response="key", upper="right", deadline=0.9, rt_range=(0.4, None)
    )
    with pytest.warns(UserWarning, match="NOT CONVERGED"):
        fit = hd.Model(sv=0, sz=0, st=0).fit(
            trials, draws=20, tune=40, chains=1, seed=1, progress=False
        )
    table = fit.qq()
    assert table["rt_lower"].min() >= 0.4
    assert table["rt_upper"].max() <= 0.9
    omissions = fit.misfits().query("check == 'omissions'").iloc[0]
    assert omissions["observed"] == pytest.approx(trials.omitted.mean())
    assert omissions["predicted"] == pytest.approx(trials.omitted.mean(), abs=0.04)
    assert "Verdict" in fit.report().html


def test_a_seed_repeats_the_simulation(fit):
    again = hd.Fit(fit.record)
    pd.testing.assert_frame_equal(again.qpf(), fit.qpf())
    again.resimulate(seed=1)
    assert not again.qpf().equals(fit.qpf())


def test_the_verdict_does_not_cry_wolf(fit):
    assert (fit.verdict().misses, fit.verdict().badly_fitted) == ([], [])
    # Fresh studies from the posterior were not used to fit it, so this is the harder case.
    rng, x, alarms = np.random.default_rng(2), fit.record.draws.pooled.x, 0
    for draw in rng.choice(len(x), 30):
        study = fit.trials.with_responses(*fit.record.model.simulate(x[draw], rng))
        verdict = with_trials(fit, study).verdict()
        alarms += bool(verdict.misses or verdict.badly_fitted)
    assert alarms <= 3


def test_the_verdict_finds_planted_fast_errors(fit):
    frame = fit.trials.frame
    planted = ~frame["upper"] & frame["difficulty"].eq("hard") & frame["instruction"].eq("accuracy")
    rt = frame["rt"].mask(planted, 0.3 + 0.25 * frame["rt"])
    first = with_frame(fit, frame.assign(rt=rt)).verdict().misses[0]
    assert first.startswith("With difficulty = hard, instruction = accuracy, the")
    assert "“left” responses are faster than the model predicts" in first


def test_the_verdict_flags_fast_incongruent_errors_in_the_simon_task(shared):
    trials = hd.read_trials(
        shared / "data/vonbastian2016_simon.csv", subject="ID", correct="accuracy"
    )
    trials = trials.subset(trials.frame["subject"].isin(trials.subjects[:20]))
    with pytest.warns(UserWarning, match="NOT CONVERGED"):
        fit = hd.Model(v="congruency").fit(
            trials, draws=60, tune=80, chains=1, seed=1, progress=False
        )
    assert any(
        "= incongruent" in miss and "errors are faster" in miss for miss in fit.verdict().misses
    )


def test_priors_and_posteriors_are_densities(fit):
    table = fit.prior_posterior().query("parameter == 'sv'")
    prior, posterior = (table[table["distribution"] == name] for name in ("prior", "posterior"))
    assert np.trapezoid(prior["density"], prior["value"]) == pytest.approx(1, abs=0.03)
    stated = fit.model.spec.parameters["sv"].prior
    logs = np.log(prior["value"] / stated.median) / stated.sd
    lognormal = np.exp(-(logs**2) / 2) / (prior["value"] * stated.sd * np.sqrt(2 * np.pi))
    np.testing.assert_allclose(prior["density"], lognormal, atol=0.15)
    mean = np.average(posterior["value"], weights=posterior["density"])
    assert mean == pytest.approx(fit.summary().set_index("parameter").at["sv", "mean"], abs=0.03)


@pytest.mark.parametrize("family", ["wiener", "ou", "accumulator", "poisson"])
def test_the_diagrams_paths_follow_the_familys_simulator(study, family):
    fixed = {"kappa": 0} if family in ("accumulator", "poisson") else {}
    model = BoundModel.build(hd.Model(family, v=0.4, st=0, **fixed).spec, study)
    x = np.zeros(model.design.size)
    x[: model.design.group_size] = model.design.prior_moments()[0]
    table = process_table(model, x, None, None, 200, 0)
    paths = table[table["element"].isin(["path", "counter"])].groupby("line")["time"].max()
    density = table[table["element"] == "density"].groupby("time")["value"].sum()
    assert density.sum() * np.diff(density.index)[0] == pytest.approx(0.99, abs=0.002)
    mean = np.average(density.index, weights=density)
    # The density stops at its .99 quantile.
    paths = paths[paths < density.index.max()]
    assert paths.mean() == pytest.approx(mean, abs=3 * paths.sem())


def test_stimulus_coding_splits_by_the_answer_and_signs_the_diagram(fit):
    frame = fit.trials.frame
    frame = frame.assign(stimulus_upper=frame.index % 2 == 1)
    coded = with_trials(fit, replace(fit.trials, frame=frame, coding="stimulus"))
    table = coded.qpf(by="answer").query("response == 'right' and quantile == 0.5")
    predicted = table.set_index("answer")["predicted_probability"]
    assert predicted["left"] < 0.3 < 0.7 < predicted["right"]
    assert coded.qpf().attrs["lines"] == ["answer", "difficulty"]
    accuracy = coded.conditional_accuracy(by=[])["observed"].mean()
    assert accuracy == pytest.approx((frame["upper"] == frame["stimulus_upper"]).mean())
    diagram = coded.process().attrs
    assert (diagram["parameters"]["v"] > 0) == (diagram["cell"]["answer"] == "right")

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from monte_carlo import CHANCE, assert_within_error
from plots.borrowed_draws import with_frame, with_trials
from scipy import integrate, stats

import hierddm as hd
from hierddm.model.bound import BoundModel
from hierddm.results.predictive.misfit import FALSE_ALARMS
from hierddm.results.predictive.process import process_table
from hierddm.results.quantiles import group_quantiles

CELL = ["difficulty", "instruction"]
LEVELS = [0.1, 0.3, 0.5, 0.7, 0.9]


@pytest.fixture(scope="module")
def fresh(fit):
    """Studies from the posterior. They were not used to fit it, so they are the harder case."""
    rng, x = np.random.default_rng(2), fit.record.draws.pooled.x
    studies = [fit.record.model.simulate(x[draw], rng) for draw in rng.choice(len(x), 100)]
    return [with_trials(fit, fit.trials.with_responses(*study)) for study in studies]


def median_error(lower, upper, studies):
    """Of the median over simulated studies, from their 95% interval."""
    return 1.25 * (upper - lower) / (2 * 1.96) / np.sqrt(studies)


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
    # One draw, with no contaminants, stands in for the posterior, so that the density is exact.
    model, draws = fit.record.model, fit.record.draws[:1, :1]
    span = next(span for span in model.design.group_spans if span.parameter == "contaminants")
    x = draws.x.copy()
    x[..., span.at] = -30
    point = hd.Fit(replace(fit.record, draws=replace(draws, x=x)))
    point.resimulate(1000)
    cell = {"subject": "ann", "difficulty": "hard", "instruction": "accuracy"}
    theta = model.design.mapping(pd.DataFrame([cell])).theta(x[0, 0])[0]
    values = dict(zip(model.design.spec.process.names, theta, strict=True))
    wiener = hd.Wiener(**{name: values[name] for name in ("v", "a", "z", "t", "sv", "sz", "st")})
    rows = point.qpf("ann").query("difficulty == 'hard' and instruction == 'accuracy'")
    rows = rows[rows["response"] == "right"]
    # The median of a quantile of n RTs lies a little inside the distribution's own.
    n = 60 * wiener.prob(True)
    levels = (np.array(LEVELS) * (n - 1) + 2 / 3) / (n + 1 / 3)
    error = median_error(rows["rt_lower"], rows["rt_upper"], 1000)
    assert_within_error(rows["predicted_rt"], wiener.quantile(levels, True), error)
    # A binomial's median is within 0.7 of its mean, and that of 1,000 draws is at most 1 off it.
    np.testing.assert_allclose(60 * rows["predicted_probability"], n, atol=1.7)


def test_intervals_hold_data_from_the_model(fresh):
    covered = []
    for study in fresh[:30]:
        table = pd.concat([study.qpf(subject) for subject in study.trials.subjects]).dropna()
        covered.append(table["observed_rt"].between(table["rt_lower"], table["rt_upper"]).mean())
    # Sample quantiles of 200 studies hold 199 / 201 of what they would hold at best. The same 200
    # serve every time, so their error adds to that of the fresh ones.
    error = np.std(covered, ddof=1) * np.sqrt(1 / len(covered) + 1 / 200)
    assert_within_error(np.mean(covered), 0.95 * 199 / 201, error, dof=len(covered) - 1)


def test_sparse_and_empty_cells_are_flagged(fit):
    frame = fit.trials.frame
    one_sided = with_frame(fit, frame.assign(upper=frame["upper"] & (frame["subject"] != "bo")))
    missing = one_sided.qpf("bo").query("response == 'right'")
    assert missing["sparse"].all()
    assert missing["observed_rt"].isna().all()
    assert (missing["observed_probability"] == 0).all()
    assert one_sided.verdict().badly_fitted[:1] == ["bo"]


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
    sd = (omissions["upper"] - omissions["lower"]) / (2 * 1.96)
    assert_within_error(omissions["observed"], omissions["predicted"], sd)
    assert sd < 0.03
    assert "Verdict" in fit.report().html


def test_a_seed_repeats_the_simulation(fit):
    again = hd.Fit(fit.record)
    pd.testing.assert_frame_equal(again.qpf(), fit.qpf())
    again.resimulate(seed=1)
    assert not again.qpf().equals(fit.qpf())


def test_the_verdict_does_not_cry_wolf(fit, fresh):
    verdicts = [study.verdict() for study in (fit, *fresh)]
    alarms = sum(bool(verdict.misses or verdict.badly_fitted) for verdict in verdicts)
    # The group's checks have their share of false alarms, and so have the people's.
    assert alarms <= stats.binom.isf(CHANCE, len(verdicts), 2 * FALSE_ALARMS)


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
    # The curve smooths 2,000 draws, so its integral is within their Kolmogorov distance of the
    # CDF, and of a little more for the smoothing.
    area = integrate.cumulative_trapezoid(prior["density"], prior["value"], initial=0)
    cdf = stats.lognorm.cdf(prior["value"], stated.sd, scale=stated.median)
    np.testing.assert_allclose(area, cdf, atol=stats.kstwo.isf(CHANCE, 2000) + 0.01)
    mean = np.average(posterior["value"], weights=posterior["density"])
    sv = fit.summary().set_index("parameter").loc["sv"]
    assert mean == pytest.approx(sv["mean"], abs=0.15 * sv["sd"])


@pytest.mark.parametrize("family", ["wiener", "ou", "accumulator", "poisson"])
def test_the_diagrams_paths_follow_the_familys_simulator(study, family):
    fixed = {"kappa": 0} if family in ("accumulator", "poisson") else {}
    model = BoundModel.build(hd.Model(family, v=0.4, st=0, **fixed).spec, study)
    x = np.zeros(model.design.size)
    x[: model.design.group_size] = model.design.prior_moments()[0]
    tables = [process_table(model, x, None, None, 200, seed) for seed in range(2)]
    lines = pd.concat(tables, keys=range(2), names=["seed"]).query("element in ('path', 'counter')")
    paths = lines.groupby(["seed", "line"])["time"].max()
    density = tables[0].query("element == 'density'").groupby("time")["value"].sum()
    assert density.sum() * np.diff(density.index)[0] == pytest.approx(0.99, abs=0.002)
    mean = np.average(density.index, weights=density)
    # The density stops at its .99 quantile.
    paths = paths[paths < density.index.max()]
    variance = np.average((density.index - mean) ** 2, weights=density)
    assert_within_error(paths.mean(), mean, np.sqrt(variance / len(paths)))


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

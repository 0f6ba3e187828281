from dataclasses import replace

import numpy as np
import pytest
from monte_carlo import CHANCE
from scipy import stats

import hierddm as hd
from hierddm.model.bound import BoundModel
from hierddm.results.storage.resolved import read_model, write_model


@pytest.fixture(scope="module")
def rich(study):
    rng, frame = np.random.default_rng(0), study.frame
    frame = frame.assign(
        eeg=rng.normal(5, 2, len(frame)),
        item=np.arange(len(frame)) % 5,
        group=np.where(frame.subject.isin(["ann", "bo"]), "old", "young"),
        copy=frame.difficulty.str.upper(),
        stimulus_upper=rng.random(len(frame)) < 0.5,
    )
    return replace(study, frame=frame, coding="stimulus")


def bind(trials, family="wiener", **keywords):
    return BoundModel.build(hd.Model(family, **keywords).spec, trials)


def personal(model):
    return [f"{span.parameter}:{span.block.name}" for span in model.design.subject_spans]


def prior_values(model, name, draws=1):
    rng = np.random.default_rng(1)
    x = np.array([model.variation.draw_prior(rng)[0] for _ in range(draws)])
    return model.design.mapping(model.design.trials.frame).reported(name, x)


def test_which_terms_vary_by_subject(rich):
    only = {"t": 0.3, "st": 0, "contaminants": 0, "z": 0.5}
    model = bind(rich, v="group * difficulty + (1 | item)", a="eeg + (1 | subject)", **only)
    assert personal(model) == ["v:Intercept", "v:difficulty", "a:Intercept"]
    assert personal(bind(rich, pooled=["v", "a", "sz"], **only)) == ["sv:Intercept"]
    assert personal(bind(rich.subset(rich.frame.subject == "bo"), v="difficulty")) == []


def test_levels_are_exchangeable_under_the_prior(rich):
    design = bind(rich, v="C(item)").design
    span = next(span for span in design.group_spans if span.block.name == "C(item)")
    offsets = span.block.report()[1]
    np.testing.assert_allclose(offsets @ offsets.T, (5 * np.eye(5) - 1) / 4, atol=1e-12)


def test_a_regressors_unit_changes_nothing(rich):
    other = replace(rich, frame=rich.frame.assign(eeg=1e6 * rich.frame.eeg - 3))
    for text in ("eeg * instruction", "bs(eeg, 4)", "poly(eeg, 2)"):
        ours, theirs = (prior_values(bind(trials, a=text), "a") for trials in (rich, other))
        np.testing.assert_allclose(ours, theirs, rtol=1e-8)


def test_a_slope_with_no_intercept_is_proportional(rich):
    v = prior_values(bind(rich, v="0 + eeg", pooled=["v"]), "v")[0]
    np.testing.assert_allclose(v / rich.frame.eeg, v[0] / rich.frame.eeg[0])


def test_a_counter_needs_at_least_one_count(rich):
    model = bind(rich, "poisson", a="eeg", z="instruction")
    mapping, x = (
        model.design.cell_mapping,
        np.random.default_rng(0).normal(size=(5, model.design.size)),
    )
    z, a, written = (
        mapping.reported("z", x),
        mapping.reported("a", x),
        np.exp(mapping.linear("a", x)),
    )
    share = np.minimum(z, 1 - z)
    assert (written * share).min() < 0.5 < 1 < (a * share).min()
    clear = written * share > 1.06
    assert clear.any()
    np.testing.assert_allclose(a[clear], written[clear])
    stored = read_model(write_model(model), rich).design.cell_mapping
    np.testing.assert_array_equal(stored.reported("a", x), a)


def test_formulas_refer_to_the_reported_parameter(rich):
    tight = {name: {"sd": 0.1, "subject": 0.1} for name in ("t", "st", "z", "sz")}
    model = bind(rich, t="instruction", z="instruction", priors=tight)
    by_subject = rich.frame.assign(st=prior_values(model, "st")[0]).groupby("subject").st
    assert (by_subject.nunique() == 1).all()
    assert len(np.unique(prior_values(model, "sz"))) == 1
    absolute = bind(rich, a="instruction", sz_absolute=0.2)
    theta = absolute.design.cell_mapping.theta(
        absolute.variation.draw_prior(np.random.default_rng(0))[0]
    )
    np.testing.assert_allclose(theta[:, 6] * theta[:, 9], 0.2)


@pytest.mark.parametrize(
    ("family", "keywords"),
    [
        ("wiener", {"v": "eeg + (1 | item)", "dc": "instruction"}),
        ("wiener", {"sz_absolute": "1", "a": "eeg"}),
        ("wiener", {"z": 0.3, "t": 0.1}),
        ("poisson", {"dc": "1"}),
        ("poisson", {"a": "eeg", "z": "instruction"}),
    ],
)
def test_wild_coefficients_stay_legal_with_the_right_gradient(rich, family, keywords):
    design, rng = bind(rich, family, **keywords).design, np.random.default_rng(2)
    mapping, process = design.cell_mapping, design.spec.process
    for _ in range(5):
        x, direction = rng.normal(size=(2, design.size))
        theta, saved = mapping.forward(x)
        process.theta(dict(zip(process.names, theta.T, strict=True)))
        assert (theta[:, 1] < 2 * theta[:, 0]).all()
        weights = rng.normal(size=theta.shape)
        change = mapping.theta(x + 1e-6 * direction) - mapping.theta(x - 1e-6 * direction)
        slope = mapping.backward(saved, weights)[0] @ direction
        assert slope == pytest.approx((weights * change).sum() / 2e-6, rel=1e-5)


def test_stimulus_coding_flips_the_drift_and_adds_the_criterion(rich):
    values = {"a": 1.3, "z": 0.4, "t": 0.2, "sv": 0.5, "sz": 0.1, "st": 0.1}
    model, frame = bind(rich, v=2.0, dc=0.3, contaminants=0, **values), rich.frame
    wiener = hd.Wiener(v=np.where(frame.stimulus_upper, 2.3, -1.7), **values)
    np.testing.assert_allclose(
        model.pointwise(np.zeros(0)), wiener.logpdf(frame.rt, frame.upper), 0, 1e-6
    )


def test_accuracy_coding_fixes_z_unless_it_is_freed(study):
    trials = replace(study, coding="accuracy")
    assert bind(trials).design.fixed["z"] == 0.5
    assert "not a bias toward one response" in hd.Model(z="1").describe(trials)


def test_prior_correlations_are_lkj(rich):
    variation, rng = bind(rich, correlated=["v", "a", "t"]).variation, np.random.default_rng(3)
    factors = variation.cholesky(np.array([variation.draw_spread(rng) for _ in range(8000)]))
    for row, column in variation.pairs:
        r = (factors[:, row] * factors[:, column]).sum(axis=1)
        assert stats.kstest((r + 1) / 2, stats.beta(2.5, 2.5).cdf).pvalue > CHANCE / len(
            variation.pairs
        )


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"v": "dificulty"}, "difficulty"),
        ({"v": "copy + difficulty"}, "difficulty is aliased with Intercept, copy"),
        ({"v": "copy * difficulty"}, "nobody has a trial with copy = EASY, difficulty = hard"),
        ({"v": "log(difficulty)"}, "needs numbers"),
        ({"v": "log(item)"}, "not finite"),
        ({"v": "C(eeg)"}, "levels"),
        ({"v": "group + (group | subject)"}, "sd_by"),
        ({"sd_by": "difficulty"}, "constant in a subject"),
        ({"correlated": ["v", "sv"]}, "sv does not vary by subject"),
        ({"omissions": 0.1}, "deadline"),
        ({"v": "eeg", "priors": {"v": {"effect": {"egg": 1}}}}, "its terms are: Intercept, eeg"),
    ],
)
def test_designs_that_cannot_work_are_named(rich, keywords, message):
    with pytest.raises(hd.InputError, match=message):
        bind(rich, **keywords)

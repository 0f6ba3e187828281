import numpy as np
import pandas as pd
import pytest
from monte_carlo import ESS_DOF, assert_shares, assert_within_error
from scipy import stats

import hierddm as hd
from hierddm.results.estimates import item_effects, leans

ACCURACY, SPEED = {"instruction": "accuracy"}, {"instruction": "speed"}
STATISTICS = ["mean", "sd", "lower", "upper", "ess_bulk", "r_hat"]


def pooled(fit, name, **selection):
    return fit.idata.posterior[name].sel(selection).to_numpy().ravel()


def test_tables_have_their_columns_and_the_users_labels(fit):
    group, people = fit.summary(), fit.summary("subject")
    assert list(group) == ["parameter", "difficulty", "instruction", *STATISTICS]
    assert list(fit.coefficients()) == ["parameter", "term", "scale", *STATISTICS]
    assert group.query("parameter == 'a'").difficulty.isna().all()
    assert list(fit.idata.posterior.subject) == ["007", "ann", "bo", "cy"]
    t = people.query("parameter == 't'").set_index("subject")["mean"]
    assert t["007"] < t["ann"]
    assert fit.subject_table().set_index("subject").t.to_dict() == pytest.approx(t.to_dict())


def test_summary_agrees_with_arviz(fit):
    import arviz as az

    ours = fit.summary().query("parameter == 'a'")
    np.testing.assert_allclose(ours.ess_bulk, az.ess(fit.idata, var_names="a")["a"])
    np.testing.assert_allclose(ours.r_hat, az.rhat(fit.idata, var_names="a")["a"])


def test_coefficients_add_up_to_the_cells(fit):
    terms = [
        pooled(fit, "coefficient", coefficient_term=f"a {t}")
        for t in ("Intercept", "instruction[speed]")
    ]
    np.testing.assert_allclose(np.exp(sum(terms)), pooled(fit, "a", **SPEED))


def variance_of_log_a(fit):
    """Under speed: a level and an effect, which leans on the level."""
    model, draws = fit.record.model, fit.record.draws
    lean = leans(model, draws)
    lean = lean.values[..., lean.names.index("a instruction[speed]")].ravel()
    level, effect = (
        pooled(fit, "sd", sd_term=f"a {t} subject") for t in ("Intercept", "instruction")
    )
    return level**2 + effect**2 + 2 * lean * level**2


def test_the_population_mean_follows_the_log_normal_formula(fit):
    variance = variance_of_log_a(fit)
    mean = pooled(fit, "a", **SPEED) * np.exp(variance / 2)
    for level, exact in {
        "population_mean": mean,
        "population_sd": mean * np.expm1(variance) ** 0.5,
    }.items():
        row = fit.summary(level).query("instruction == 'speed'")
        assert row["mean"].item() == pytest.approx(exact.mean())


def test_a_contrast_and_its_bayes_factor(fit):
    row = fit.contrast("a", ACCURACY, SPEED, rope=0.6).iloc[0]
    difference = pooled(fit, "a", **ACCURACY) - pooled(fit, "a", **SPEED)
    assert row["mean"] == pytest.approx(difference.mean())
    assert row.p_direction == (difference > 0).mean()
    assert row.in_rope == (np.abs(difference) <= 0.6).mean()
    assert row.prior_sd == pytest.approx(0.6)
    assert row.bf10 > 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("a", {"instruction": "fast"}, SPEED), "It has: 'accuracy', 'speed'"),
        (("v", ACCURACY, SPEED), "v does not depend on 'instruction'"),
        (("a", SPEED, SPEED), "the same cells"),
        (("dc", ACCURACY, SPEED), "not estimated"),
    ],
)
def test_bad_contrasts_are_named(fit, arguments, message):
    with pytest.raises(hd.InputError, match=message):
        fit.contrast(*arguments)


def test_new_subjects_vary_as_the_population_does(fit):
    rows = pd.DataFrame({"subject": ["ann", "new"], "difficulty": "easy", **SPEED})
    known, new = fit.parameters_at(rows, seed=1).query("parameter == 'a'").itertuples()
    assert known.mean == pytest.approx(pooled(fit, "a_subject", subject="ann", **SPEED).mean())
    variance = variance_of_log_a(fit)
    ends = np.log([[new.lower], [new.upper]])
    below = stats.norm.cdf(ends, np.log(pooled(fit, "a", **SPEED)), np.sqrt(variance)).mean(axis=1)
    assert_shares([0.025, 0.975], below, len(variance))
    # Each draw has a newcomer of its own, so their errors are independent.
    error = new.sd / np.sqrt(fit.record.draws.lp.size)
    assert_within_error(new.mean, fit.summary("population_mean")["mean"][3], error)
    with pytest.raises(hd.InputError, match="need the column 'difficulty'"):
        fit.predict(rows.drop(columns="difficulty"))


def test_predictions_resemble_the_data(fit, study):
    cells = ["difficulty", "instruction"]
    observed = study.frame.groupby(cells)[["rt", "upper"]].mean()
    for rows in (None, study.frame[["subject", *cells]]):
        trials = fit.predict(rows, draws=100, seed=1)
        studies = trials.groupby([*cells, "draw"])[["rt", "upper"]].mean().groupby(cells)
        assert_within_error(observed, studies.mean(), studies.std(), dof=99)
        assert (studies.std() < 0.08).all(axis=None)


@pytest.mark.filterwarnings("ignore::hierddm.errors.ConvergenceWarning")
def test_slopes_by_cell_and_item_effects_are_recovered():
    rng, size = np.random.default_rng(4), 4000
    rows = pd.DataFrame({"x": rng.normal(50, 10, size), "on": rng.random(size) < 0.5})
    rows["item"] = rng.integers(8, size=size)
    items = np.linspace(-0.7, 0.7, 8)
    wiener = hd.Wiener(v=1 + items[rows["item"]] + 0.04 * (rows.x - 50) * rows.on, a=1.5, t=0.3)
    trials = hd.read_trials(
        rows.join(wiener.sample(seed=1)).rename(columns={"upper": "ok"}), correct="ok"
    )
    model = hd.Model(v="x * on + (1 | item)", sv=0, sz=0, st=0, contaminants=0)
    fit = model.fit(trials, sampler="slice", draws=100, tune=20, chains=1, seed=1, progress=False)
    slopes = fit.slopes("v", "x").set_index("on")
    assert_within_error(slopes["mean"], [0.0, 0.04], slopes.sd, ESS_DOF)
    assert slopes.sd.max() < 0.006
    # The items' mean trades off against the intercept, so only their differences are sharp.
    effects = item_effects(fit.record.model, fit.record.draws).values[0]
    effects = effects - effects.mean(axis=1, keepdims=True)
    assert_within_error(effects.mean(axis=0), items, effects.std(axis=0), ESS_DOF)
    assert effects.std(axis=0).max() < 0.12
    new = fit.parameters_at(pd.DataFrame({"on": False, "item": [0, 99]}), seed=1).query(
        "parameter == 'v'"
    )
    assert new.sd.iloc[1] > 3 * new.sd.iloc[0]

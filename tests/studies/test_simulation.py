import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_shares, assert_within_error, sd_error
from studies.small_study import DESIGN, MODEL, PLAIN, TRUTH

import hierddm as hd
from hierddm.studies.export import as_recorded
from hierddm.studies.layout import as_trials, resized
from hierddm.studies.simulation import LEVELS


def by_subject(simulation, name):
    table = simulation.truth("subject")
    return table.loc[table["parameter"] == name, "truth"].to_numpy()


def test_trials_follow_each_persons_true_values():
    simulation = hd.simulate(MODEL, DESIGN | {"trials": 8000}, TRUTH, seed=1)
    assert simulation.truth()["truth"].tolist() == pytest.approx([2.5, 0.5, 1.4, 0.3])
    cells = simulation.trials.frame.groupby(["subject", "task"])
    v = by_subject(simulation, "v")
    a, t = (by_subject(simulation, name).repeat(2) for name in ("a", "t"))
    assert_shares(cells["upper"].mean(), 1 / (1 + np.exp(-a * v)), 8000)
    mean_rt = t + a / (2 * v) * np.tanh(a * v / 2)
    assert_within_error(cells["rt"].mean(), mean_rt, cells["rt"].sem())


def test_people_and_items_have_the_stated_sds_and_correlation():
    model = hd.Model(v="1 + (1 | word)", correlated=["v", "a", "t"], **PLAIN)
    truth = {
        "sds": {"v": 0.5, "a": 0.2},
        "item_sds": {"v": 0.3},
        "correlations": {"v": {"a": 0.6}, "t": {"a": -0.3}},
    }
    design = {"subjects": 4000, "trials": 1, "items": {"word": 2000}}
    simulation = hd.simulate(model, design, truth, seed=2)
    v, a, t = (by_subject(simulation, name) for name in "vat")
    assert_within_error([v.std(), np.log(a).std()], [0.5, 0.2], sd_error([0.5, 0.2], len(v)))
    words = simulation.truth("item")["truth"]
    assert_within_error(words.std(), 0.3, sd_error(0.3, len(words)))
    found = np.corrcoef([v, np.log(a), np.log(t)])[np.triu_indices(3, 1)]
    assert_within_error(np.arctanh(found), np.arctanh([0.6, 0.0, -0.3]), len(v) ** -0.5)
    assert simulation.truth("correlations")["truth"].tolist() == pytest.approx([0.6, 0.0, -0.3])


def test_groups_have_their_own_values_and_sds():
    design = {"subjects": 4000, "trials": 1, "between": {"age": ["old", "young"]}}
    design["within"] = {"dose": [0, 1, 2]}
    truth = {
        "v": {"old": 1.0, "young": {0: 2.0, 1: 2.5, 2: 4.0}},
        "sds": {"v": {"Intercept": {"old": 0.6, "young": 0.2}, "C(dose)": 0}},
    }
    people = hd.simulate(hd.Model(v="age * C(dose)", sd_by="age"), design, truth, seed=3)
    v = people.truth("subject").query("parameter == 'v'").groupby(["age", "dose"])["truth"]
    sds = np.repeat([0.6, 0.2], 3)
    assert_within_error(v.mean(), [1, 1, 1, 2, 2.5, 4], sds / np.sqrt(v.size()))
    assert_within_error(v.std(), sds, sd_error(sds, v.size()))


def test_slopes_are_per_unit_on_the_natural_scale():
    rows = pd.DataFrame({"subject": "one", "dose": np.tile([10.0, 30.0], 20_000)})
    truth = {"v": 1.0, "a": 2.0, "slopes": {"v": {"dose": 0.05}, "a": {"dose": 0.02}}}
    simulation = hd.simulate(hd.Model(v="dose", a="dose", **PLAIN), rows, truth, seed=4)
    slopes = simulation.truth("coefficients").query("term == 'dose'")["truth"]
    assert slopes.tolist() == pytest.approx([0.05, 0.02 / 2.0])
    v, a = np.array([0.5, 1.5]), 2.0 * np.exp([-0.1, 0.1])
    found = simulation.trials.frame.groupby("dose")["upper"].mean().to_numpy()
    assert_shares(found, 1 / (1 + np.exp(-a * v)), 20_000)


@pytest.mark.parametrize(
    "family", ["wiener", "ou", "accumulator", "poisson", "lca", "leaky", "leaky_relative"]
)
def test_every_family_simulates_from_values_and_from_its_prior(family):
    model, design = hd.Model(family, v="task"), DESIGN | {"trials": 300}
    stated = hd.simulate(model, design, {"v": {"easy": 2, "hard": 0}, "sds": {"v": 0}}, seed=1)
    accuracy = stated.trials.frame.groupby("task")["upper"].mean()
    assert accuracy["easy"] > 0.8
    assert_shares(accuracy["hard"], 0.5, 3 * 300)
    first, again, other = (hd.simulate(model, design, seed=seed) for seed in (1, 1, 2))
    assert first.trials.frame.equals(again.trials.frame)
    assert not first.truth().equals(other.truth())


def test_contaminants_and_priors_follow_the_time_scale_of_the_truth(study):
    slow = hd.simulate(hd.Model(), study, {"t": 12.0, "v": 0.25, "a": 8.0, "sv": 0.1}, seed=1)
    assert slow.bound.design.spec.rt_scale.median > 12
    assert slow.bound.design.contaminants.edge > 0.5 * 12
    drawn = hd.simulate(hd.Model(), study, seed=1).bound.design.spec.rt_scale
    assert drawn == pytest.approx(study.frame["rt"].quantile([0.25, 0.5]), rel=0.005)
    assert hd.simulate(hd.Model(contaminant_max=3), study, seed=1).contaminant_max == 3


def test_people_whose_sds_are_stated_have_a_gain_only_if_that_is_stated():
    def gain(truth):
        return hd.simulate(MODEL, DESIGN, truth).truth("sds").query("term == '(gain)'").truth.item()

    assert gain({"sds": {"v": 0.3}}) == gain({"sds": {"v": {"task": 0.3}}}) == 0
    assert gain({"sds": {"v": {"(gain)": 0.2}}}) == 0.2
    assert gain({}) == pytest.approx(0.4 * 0.6745, abs=1e-4)


@pytest.mark.parametrize("subjects", [None, 7])
def test_a_posterior_gives_truths_that_join_with_its_tables(fit, subjects):
    design = subjects and resized(fit.trials, ["difficulty", "instruction"], subjects, 10)
    simulation = hd.simulate(fit, design, seed=5, keep_columns=["subject"])
    assert len(simulation.trials.subjects) == (subjects or 4)
    tables = {"group": fit.summary(), "sds": fit.sds(), "coefficients": fit.coefficients()}
    if not subjects:
        tables["subject"] = fit.summary("subject")
    # The truths are one draw of the posterior, the same one in every table.
    is_the_draw = True
    for level, table in tables.items():
        joined = table.merge(simulation.truth(level))
        assert len(joined) == len(table)
        values = LEVELS[level](fit.record.model, fit.record.draws).values
        is_the_draw &= np.isclose(values, joined["truth"]).all(axis=2)
    assert is_the_draw.any()


def test_resizing_real_trials_keeps_groups_and_cells_balanced():
    trials = as_trials(DESIGN | {"subjects": 5, "between": {"age": ["old", "young"]}})
    frame = resized(trials, ["task", "age"], 8, 55).frame
    assert frame.groupby(["subject", "task"]).size().tolist() == [55] * 16
    assert frame.groupby("age")["subject"].nunique().tolist() == [4, 4]


@pytest.mark.parametrize("coding", ["response", "stimulus", "accuracy"])
@pytest.mark.parametrize("window", [{"deadline": 0.8}, {"rt_range": (0.4, None)}])
def test_recorded_trials_read_back_as_they_were(coding, window):
    trials = hd.simulate(MODEL, DESIGN | window | {"coding": coding}, TRUTH, seed=1).trials
    assert trials.omitted.any() == ("deadline" in window)
    table, keywords = as_recorded(trials)
    read = hd.read_trials(table, **keywords)
    assert (read.coding, read.rt_range) == (coding, trials.rt_range)
    pd.testing.assert_frame_equal(read.frame[trials.frame.columns], trials.frame, atol=1e-5)


@pytest.mark.parametrize(
    ("design", "truth", "message"),
    [
        ({}, {"v": {"easy": 1.0}}, "every level of one factor.*task: easy, hard"),
        ({}, {"vv": 1.0}, "Did you mean 'v'"),
        ({}, {"a": -1.0}, "must lie in"),
        ({}, {"a": "wide"}, "must be a number"),
        ({}, {"sv": 1.0}, "fixes sv at 0"),
        ({}, {"sds": {"a": -0.1}}, "cannot be negative"),
        ({}, {"correlations": {"v": {"a": 0.5}}}, "correlated="),
        ({"subjects": 0}, {}, "subjects must be a whole number"),
        ({"trials": 10**9}, {}, "Too many trials"),
        ({"people": 3}, {}, "unknown key 'people'"),
        ({"within": ["task"]}, {}, "must list levels"),
        ({"covariates": ["task"]}, {}, "two columns called 'task'"),
    ],
)
def test_mistakes_are_named(design, truth, message):
    with pytest.raises(hd.InputError, match=message):
        hd.simulate(MODEL, DESIGN | design, truth)


def test_values_that_the_model_cannot_have_are_refused():
    design = {"within": {"x": [0, 1], "y": [0, 1]}}
    model = hd.Model(v="C(x) + C(y)", correlated=["v", "a"])
    with pytest.raises(hd.InputError, match="same levels"):
        hd.simulate(model, design, {"v": {0: 1, 1: 2}})
    with pytest.raises(hd.InputError, match="Add the interaction"):
        hd.simulate(model, design, {"v": {"x": {0: 1, 1: {0: 1, 1: 2}}}})
    with pytest.raises(hd.InputError, match="No population"):
        hd.simulate(model, design, {"correlations": {"v": {"a": 1.2}}})


def test_a_trapped_process_is_redrawn_from_the_prior_and_refused_when_stated():
    design, wide = {"subjects": 2, "trials": 5}, {"a": {"median": 3.0}, "decay": {"median": 4.0}}
    model = hd.Model("ou", priors=wide)
    assert not any(hd.simulate(model, design, seed=seed).trials.omitted.any() for seed in range(8))
    trapped = hd.simulate(model, design, {"v": 0.0, "a": 4.0, "decay": 9.0}, seed=1).trials
    with pytest.raises(hd.InputError, match=r"never ended.*deadline"):
        model.fit(trapped)


def test_a_correlation_between_levels_can_be_stated():
    model, pair = hd.Model(v="task + (0 + task | subject)"), {"v:task[easy]": {"v:task[hard]": 0.6}}
    simulation = hd.simulate(model, DESIGN, {"correlations": pair}, seed=1)
    assert simulation.truth("correlations").truth.item() == pytest.approx(0.6)

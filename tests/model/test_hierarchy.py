"""How people differ, under the defaults and under lme4's formulas, and the priors on effects."""

import numpy as np
import pytest
from made_up import CONTROL, PATIENT, PLAIN, SHORT, answered, layout, read, row_of, spread_out
from monte_carlo import CHANCE, ESS_DOF, assert_within_error, sd_error
from scipy import stats

import hierddm as hd
from hierddm.model.bound import BoundModel
from hierddm.model.description import term_table

pytestmark = pytest.mark.filterwarnings("ignore::hierddm.errors.ConvergenceWarning")


@pytest.fixture(scope="module")
def trials():
    rows = layout(6, 20, task=["A", "B", "C"], cue=["on", "off"])
    rows = rows.assign(age=20 + rows.id**2, eeg=np.sin(rows.index), dose=rows.trial % 4)
    return read(answered(rows, v=1.5, a=1.2, t=0.3))


def bind(trials, **keywords):
    return BoundModel.build(hd.Model(**keywords).spec, trials)


def sd_names(model, parameter):
    return [d.term for d in model.variation.deviations if d.span.parameter == parameter]


@pytest.mark.parametrize(
    ("formula", "sds", "correlations"),
    [
        ("task", ["Intercept", "task", "(gain)"], 0),
        ("group", ["Intercept"], 0),
        ("task + (task || id)", ["Intercept", "task"], 0),
        ("task + (0 + task | id)", ["task[A]", "task[B]", "task[C]"], 3),
        ("task + (0 + task || id)", ["task[A]", "task[B]", "task[C]"], 0),
        ("task + (task | id)", ["Intercept", "task column 1", "task column 2"], 3),
        ("eeg + (1 | id) + (0 + eeg | id)", ["Intercept", "eeg"], 0),
        ("cue * eeg + (0 + cue:eeg | id)", ["cue[off]:eeg", "cue[on]:eeg"], 1),
    ],
)
def test_a_grouped_term_has_the_sds_and_correlations_that_lme4_gives_it(
    trials, formula, sds, correlations
):
    model = bind(trials, v=formula)
    assert sorted(sd_names(model, "v")) == sorted(sds)
    assert len(model.variation.pairs) == correlations


def test_an_effect_always_has_peoples_variation_beneath_it(trials):
    for pooled in (None, ["sv"]):
        assert sd_names(bind(trials, sv="group", pooled=pooled), "sv") == ["Intercept"]
    assert sd_names(bind(trials, sv="cue"), "sv") == ["Intercept", "cue"]
    assert sd_names(bind(trials, sv="cue", pooled=["sv"]), "sv") == []


@pytest.mark.parametrize(
    "formula", ["group * task", "age * task + eeg", "bs(eeg, 4) * group", "0 + dose:cue"]
)
def test_a_gain_scales_a_persons_own_drifts_together(trials, formula):
    model, rng = bind(trials, v=formula), np.random.default_rng(0)
    variation, design = model.variation, model.design
    spread = np.array([0.3 * (d.term == "(gain)") for d in variation.deviations])
    group = rng.normal(size=design.group_size)
    x = variation.draw_coefficients(group, spread, rng)
    own, usual = (
        design.cell_mapping.linear("v", y[None])[0]
        for y in (x, np.pad(group, (0, len(x) - len(group))))
    )
    gains = np.bincount(design.cell_subject, own * usual) / np.bincount(
        design.cell_subject, usual**2
    )
    np.testing.assert_allclose(own, gains[design.cell_subject] * usual, atol=1e-9)
    assert np.ptp(gains) > 0.05


def test_priors_suit_the_kind_of_effect(trials):
    design = bind(trials, v="group + task + eeg", a="cue + dose + eeg + age").design
    priors = term_table(design).set_index(["parameter", "term"])["prior on effect"]
    assert priors["v", "group"] == "t3(0.5 SD, at least 0.05)"
    assert priors["a", "age"] == "t3(0.5 SD, at least 0.015)"
    assert priors["a", "cue"] == priors["a", "dose"] == "normal(0.3)"
    assert priors["a", "eeg"] == "t3(0.075)"


def test_two_groups_differ_by_about_as_much_as_two_people(trials):
    model, rng = bind(trials, v="group"), np.random.default_rng(0)
    x, spread = map(
        np.array, zip(*(model.variation.draw_prior(rng) for _ in range(3000)), strict=True)
    )
    sd = spread[:, [d.name for d in model.variation.deviations].index("v: Intercept | subject")]
    at = next(span.at.start for span in model.design.group_spans if span.block.name == "group")
    assert stats.kstest(2 * x[:, at] / np.hypot(sd, 0.1), stats.t(3).cdf).pvalue > CHANCE


def test_the_sd_of_an_effect_on_t_is_seldom_tiny_unless_the_prior_is_given(trials):
    variation, rng = bind(trials, t="task").variation, np.random.default_rng(0)
    at = [d.name for d in variation.deviations].index("t: task | subject")
    sds = np.linspace(0, 2, 20_001)
    mass = np.cumsum(stats.norm.pdf(sds, 0, 0.25) * sds**2 / (sds**2 + 0.02**2))
    draws = [variation.draw_spread(rng)[at] for _ in range(10_000)]
    assert stats.kstest(draws, lambda sd: np.interp(sd, sds, mass / mass[-1])).pvalue > CHANCE
    assert np.flatnonzero(variation.leasts).tolist() == [at]
    assert not bind(trials, t="task", priors={"t": {"subject": 0.25}}).variation.leasts.any()


def test_able_people_make_no_difference_between_groups_look_sure():
    """People differ in the easy task alone, so one SD for the term would be too small there."""
    rows = layout(16, 150, task=["easy", "hard", "harder", "hardest"])
    ability = 1 + 0.3 * spread_out(rows)
    rows = answered(rows, v=np.where(rows.task == "easy", 3.5, 0.2) * ability, a=1.2, t=0.3)
    fit = hd.Model(v="task", **PLAIN).fit(read(rows), **SHORT)
    sds = fit.summary("population_sd").query("parameter == 'v'")
    assert_within_error(sds["mean"].iloc[0], 3.5 * ability.std(), sds.sd.iloc[0], ESS_DOF)
    assert sds["mean"].iloc[0] > 0.8 > 0.3 > sds["mean"].iloc[1:].max()


def test_people_may_spread_more_widely_under_one_instruction():
    rows = layout(20, 150, mode=["care", "speed"])
    rows = answered(
        rows, v=1, a=np.exp(np.where(rows["mode"] == "care", 0.3, 0.08) * spread_out(rows)), t=0.3
    )
    fit = hd.Model(a="mode", **PLAIN).fit(read(rows), **SHORT)
    care, speed = fit.summary("population_sd").query("parameter == 'a'")["mean"]
    assert care > 2.5 * speed


def test_a_term_for_each_level_finds_each_sd_and_their_correlation():
    rows = layout(40, 150, task=["A", "B", "C"])
    first, second = spread_out(rows, 1), spread_out(rows, 2)
    own = np.select([rows.task == "B", rows.task == "C"], [0.8 * first, 0.6 * first + 0.5 * second])
    rows = answered(rows, v=1 + own, a=1.5, t=0.3)
    fit = hd.Model(v="task + (0 + task | id)", **PLAIN).fit(read(rows), **SHORT)
    cells = rows.assign(own=own).pivot_table("own", "id", "task")
    sds = fit.sds().query("parameter == 'v'")
    assert list(sds.term) == ["task[A]", "task[B]", "task[C]"]
    assert sds["mean"].iloc[0] < 0.2
    assert_within_error(sds["mean"][1:], cells.std()[1:], sd_error(cells.std()[1:], 40))
    r = row_of(fit.correlations(), "v", term="task[B]", with_term="task[C]")
    assert_within_error(r["mean"], cells.B.corr(cells.C), r.sd, ESS_DOF)
    assert r.sd < 0.12


def test_a_large_difference_between_varied_groups_is_not_shrunk_away():
    rows = layout(20, 100)
    rows = answered(rows, v=1 + spread_out(rows) + 2.0 * (rows.group == "control"), a=1.2, t=0.3)
    row = hd.Model(v="group", **PLAIN).fit(read(rows), **SHORT).contrast("v", CONTROL, PATIENT)
    assert 1.3 < row["mean"].item() < 2.3


@pytest.mark.parametrize("factor", [0.2, 40])
def test_the_defaults_suit_any_time_scale(factor):
    rows = layout(6, 200)
    rows = answered(rows, v=1.5, a=1.4, t=0.3 * np.exp(0.05 * spread_out(rows)), sv=0.8, st=0.1)
    fit = hd.Model().fit(read(rows.assign(rt=factor * rows.rt), rt_unit="s"), **SHORT)
    table = fit.summary().set_index("parameter").loc[["v", "a", "t"]]
    truth = [1.5 / factor**0.5, 1.4 * factor**0.5, 0.3 * factor]
    assert_within_error(table["mean"], truth, table.sd, ESS_DOF)
    assert (table.sd < 0.15 * np.array(truth)).all()
    assert not fit.verdict().clashes

"""What a contrast averages over, and what it refuses."""

import numpy as np
import pytest
from made_up import CONTROL, PATIENT, PLAIN, SHORT, answered, layout, read, row_of, spread_out
from monte_carlo import ESS_DOF, assert_within_error

import hierddm as hd

pytestmark = pytest.mark.filterwarnings("ignore::hierddm.errors.ConvergenceWarning")
LEFT, RIGHT = {"side": "left"}, {"side": "right"}


def test_both_sides_take_the_cells_that_both_ran():
    rows = layout(8, 70, session=["s1", "s2"]).query("group == 'patient' or session == 's1'")
    rows = answered(rows, v=1 + 1.5 * (rows.session == "s2"), a=1.4, t=0.3)
    fit = hd.Model(v="group + session", **PLAIN).fit(read(rows, within=["session"]), **SHORT)
    cells = fit.summary().query("session == 's1'").set_index("group")["mean"]
    both = {"session": ["s1", "s2"]}
    for extra in ({}, both):
        row = fit.contrast("v", PATIENT | extra, CONTROL | extra).iloc[0]
        assert row["mean"] == pytest.approx(cells["patient"] - cells["control"])
    assert_within_error(row["mean"], 0, row.sd, ESS_DOF)
    assert row.sd < 0.2


@pytest.fixture(scope="module")
def signed():
    """Under response coding. Controls have twice the drift, and a is 1.3 times theirs on the left
    in both groups."""
    rows = layout(10, 80, side=["left", "right"])
    rows["strength"] = np.where(rows.side == "right", 1, -1)
    v = rows.strength * (2 - rows.id % 2) * (1 + 0.1 * spread_out(rows))
    a = (1 + 0.6 * (rows.id % 2)) * np.where(rows.side == "left", 1.3, 1)
    rows = answered(rows, v=v, a=a, t=0.3).rename(columns={"acc": "key"})
    return hd.read_trials(rows, subject="id", response="key")


@pytest.fixture(scope="module")
def crossed(signed):
    return hd.Model(v="group * side", a="group * side", t="group + side", **PLAIN).fit(
        signed, **SHORT
    )


def test_drifts_of_opposite_sign_are_not_averaged_unasked(signed, crossed):
    with pytest.raises(hd.InputError, match=r"stimulus coding .* naming side on both sides"):
        crossed.contrast("v", CONTROL, PATIENT)
    with pytest.raises(hd.InputError, match="naming side"):
        crossed.bayes_factor("v", "group")
    assert crossed.bayes_factor("v", "group:side").bf10.item() > 10
    with pytest.raises(hd.InputError, match="naming strength"):
        hd.Model(v="group + strength", a="group", **PLAIN).fit(signed, **SHORT).contrast(
            "v", CONTROL, PATIENT
        )
    with pytest.raises(hd.InputError, match="stimulus coding"):
        truth = {"v": {"left": -1, "right": 1}}
        asked = {"contrast": ("v", CONTROL, PATIENT), "subjects": 4, "trials": 20}
        hd.power(crossed.model, signed, truth, **asked)
    both = {"side": ["left", "right"]}
    rows = [crossed.contrast("v", CONTROL | s, PATIENT | s).iloc[0] for s in (LEFT, RIGHT, both)]
    assert_within_error([r["mean"] for r in rows], [-1, 1, 0], [r.sd for r in rows], ESS_DOF)
    assert max(r.sd for r in rows) < 0.3


def test_a_difference_of_differences_is_on_the_link_scale(crossed):
    row = crossed.contrast("a", LEFT, RIGHT, across=(CONTROL, PATIENT)).iloc[0]
    interaction = row_of(crossed.coefficients(), "a", term="group[control]:side[left]")
    assert row["mean"] == pytest.approx(4 * interaction["mean"])
    assert_within_error(row["mean"], 0, row.sd, ESS_DOF)
    assert row.contrast.endswith("on the log scale")
    assert row.bf10 == pytest.approx(crossed.bayes_factor("a", "side:group").bf10.item())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.contrast("t", LEFT, RIGHT, across=(CONTROL, PATIENT)), "no such interaction"),
        (lambda f: f.contrast("a", LEFT, RIGHT, across=(LEFT, RIGHT)), "in both contrasts"),
        (lambda f: f.contrast("a", LEFT, RIGHT, across=CONTROL), "two sides of a second"),
        (lambda f: f.contrast("a", {}, 0), "cannot be tested against 0"),
        (lambda f: f.contrast("a", LEFT, "right"), "Name cells"),
        (lambda f: f.bayes_factor("t", "group:side"), "Its terms are: group, side"),
        (lambda f: f.bayes_factor("a", "group * side"), "not one term"),
        (lambda f: f.slopes("a"), "Name both"),
    ],
)
def test_mistakes_are_named(crossed, call, message):
    with pytest.raises(hd.InputError, match=message):
        call(crossed)


def test_every_output_shows_slopes_and_says_what_is_one(signed):
    model = hd.Model(v="strength", a="group", **PLAIN)
    fit, points = model.fit(signed, **SHORT), model.fit_ml(signed, starts=1)
    slope = row_of(fit.slopes(), "v", slope="strength")
    assert slope["mean"] == pytest.approx(row_of(fit.coefficients(), "v", term="strength")["mean"])
    roles = "Factors: group.", "Slopes: strength (mean 0)"
    for text in (model.describe(signed), str(fit), fit.report().html, str(points)):
        assert all(role in text for role in roles)
    assert f"{slope['mean']:.3g}" in str(fit).split("Slopes, per unit")[1]
    # Two levels make a slope half the difference between them.
    by_side = hd.Model(v="side", a="group", **PLAIN).fit_ml(signed, starts=1).table
    cells = by_side.query("parameter == 'v'").pivot(
        index="subject", columns="side", values="estimate"
    )
    np.testing.assert_allclose(points.slopes.estimate, (cells.right - cells.left) / 2, atol=0.01)
    assert points.slopes.se.between(0.03, 0.4).all()
    assert "strength" in model.fit_quantiles(signed, starts=1).slopes.slope.tolist()


def test_a_column_may_be_a_slope_here_and_a_factor_there(signed):
    fit = hd.Model(v="strength", a="C(strength)", **PLAIN).fit(signed, **SHORT | {"draws": 20})
    assert fit.slopes().parameter.tolist() == ["v"]
    assert "Slopes: strength" in str(fit)
    assert len(fit.predict(signed, draws=1)) == len(signed)


def test_compare_says_that_it_cannot_see_a_group_term(signed, crossed):
    from hierddm.results.predictive.ranking import ranking_sentences

    fits = {
        "groups": crossed,
        "none": hd.Model(v="side", a="side", t="side", **PLAIN).fit(signed, **SHORT),
    }
    with pytest.warns(UserWarning, match=r"compares people \(a: group, .*cannot see"):
        table = hd.compare(fits)
    assert table.differs_between_people.tolist() == [False, True]
    sentences = " ".join(ranking_sentences(table))
    assert "cannot see such an effect" in sentences
    assert "not clearly better" not in sentences

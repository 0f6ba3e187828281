from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pointfit.ideal_trials import ideal_trials
from scipy.optimize import minimize

import hierddm as hd
from hierddm.errors import InputError
from hierddm.parallel import Serial

TRUTH = {"v": 1.2, "a": 1.4, "z": 0.45, "t": 0.3}
PLAIN = {"sv": 0, "sz": 0, "st": 0, "contaminants": 0}


def sample(n):
    return hd.Wiener(**TRUTH).sample(n, seed=0).rename(columns={"upper": "key"})


def ideal(n, **changes):
    return ideal_trials(hd.Wiener(**TRUTH | changes), n)


def read(frame, **keywords):
    return hd.read_trials(frame, response="key", **keywords)


def column(fit, name="estimate"):
    return dict(zip(fit.table["parameter"], fit.table[name], strict=True))


def test_the_fits_of_the_fddm_package_are_matched(shared):
    theirs = pd.read_csv(Path(__file__).parents[1] / "reference/med_dec_ml_fits.csv")
    trials = hd.read_trials(
        shared / "data/med_dec.csv", subject=["group", "id"], upper="blast", omissions="drop"
    )
    fit = hd.Model("wiener", v="0 + classification", sz=0, st=0, contaminants=0).fit_ml(trials)
    assert fit.converged
    for row in theirs.itertuples():
        own = trials.frame.query("group == @row.group and id == @row.id")
        v = np.where(own["classification"] == "blast", row.v_blast, row.v_nonblast)
        wiener = hd.Wiener(v=v, a=row.a, z=row.z, t=row.t, sv=row.sv)
        assert -wiener.logpdf(own["rt"], own["upper"]).sum() == pytest.approx(row.nll, abs=1e-3)
        assert fit.nll[own["subject"].iloc[0]] <= row.nll + 0.01


def test_estimates_and_errors_match_a_search_on_the_natural_scale():
    frame = sample(500)
    fit = hd.Model("wiener", **PLAIN).fit_ml(read(frame))

    def nll(x):
        wiener = hd.Wiener(**dict(zip(TRUTH, x, strict=True)))
        return -wiener.logpdf(frame["rt"], frame["key"]).sum()

    best = minimize(nll, [*TRUTH.values()], method="Nelder-Mead", tol=1e-6)
    steps, x = 1e-4 * np.eye(4), best.x
    curvature = [
        [(nll(x + i + j) - nll(x + i - j) - nll(x - i + j) + nll(x - i - j)) / 4e-8 for j in steps]
        for i in steps
    ]
    assert list(fit.table["estimate"]) == pytest.approx(x, rel=1e-3)
    assert list(fit.table["se"]) == pytest.approx(
        np.diag(np.linalg.inv(curvature)) ** 0.5, rel=0.01
    )
    assert fit.aic.item() == pytest.approx(2 * best.fun + 8)
    assert fit.bic.item() == pytest.approx(2 * best.fun + 4 * np.log(500))


def test_contaminants_absorb_fast_guesses():
    guesses = pd.DataFrame({"rt": np.linspace(0.1, 0.25, 20), "key": [True, False] * 10})
    frame = pd.concat([ideal(2000), guesses], ignore_index=True)
    robust, naive = (
        column(hd.Model("wiener", **PLAIN | {"contaminants": c}).fit_ml(read(frame)))
        for c in ("1", 0)
    )
    assert robust["t"] == pytest.approx(0.3, abs=0.01) and naive["t"] < 0.1


def test_a_deadline_is_censored_and_the_qpf_follows_it():
    fit = hd.Model("wiener", **PLAIN).fit_ml(read(ideal(4000), deadline=0.8))
    assert column(fit) == pytest.approx(TRUTH, rel=0.01)
    qpf = fit.qpf()
    assert np.allclose(qpf["observed_rt"], qpf["predicted_rt"], atol=0.003)
    assert np.allclose(qpf["observed_probability"], qpf["predicted_probability"], atol=0.002)


def test_a_subject_may_lack_a_cell_and_keeps_their_group():
    cells = [("007", "old", "easy"), ("007", "old", "hard"), ("b", "young", "easy")]
    frame = pd.concat(
        ideal(300, v=2.0 if level == "easy" else 0.5).assign(id=who, age=age, level=level)
        for who, age, level in cells
    )
    model, trials = hd.Model("wiener", v="level", a="age", **PLAIN), read(frame, subject="id")
    fit = model.fit_ml(trials)
    assert list(fit.statistics["parameters"]) == [5, 4]
    drift, caution = (fit.table[fit.table["parameter"] == name] for name in "va")
    assert list(drift["subject"] + drift["level"]) == ["007easy", "007hard", "beasy"]
    assert list(drift["estimate"]) == pytest.approx([2.0, 0.5, 2.0], abs=0.05)
    assert list(caution["age"]) == ["old", "young"]
    alone = hd.Model("wiener", **PLAIN).fit_ml(read(frame[frame["id"] == "b"]))
    assert fit.nll["b"] == pytest.approx(alone.nll.item(), abs=1e-5)
    pd.testing.assert_frame_equal(fit.table, model.fit_ml(trials, executor=Serial()).table)


def test_an_estimate_on_a_bound_has_no_standard_error():
    # Fast errors are the opposite of what drift variability makes.
    frame = ideal(3000, v=2.0, z=0.5, sz=0.8)
    fit = hd.Model("wiener", **PLAIN | {"sv": "1", "z": 0.5}).fit_ml(read(frame))
    assert list(fit.statistics["on_bound"]) == ["sv"] and fit.converged
    assert [name for name, se in column(fit, "se").items() if np.isnan(se)] == ["sv"]


@pytest.mark.parametrize(
    ("model", "n", "message"),
    [
        (hd.Model("wiener"), 6, "6 responses for 8 parameters"),
        (hd.Model("wiener", t=0.6, **PLAIN), 100, "impossible at every start"),
        (hd.Model("lca"), 100, "fit_quantiles"),
    ],
)
def test_what_cannot_be_fitted_is_explained(model, n, message):
    with pytest.raises(InputError, match=message):
        model.fit_ml(read(sample(n)))

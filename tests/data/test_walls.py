"""RTs that were cut off are truncated where they were cut, and others are left alone."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from made_up import PLAIN, SHORT, answered, layout, read, row_of, spread_out

import hierddm as hd
from hierddm.data.starter import starter_model
from hierddm.likelihood.contaminants import UNUSED
from hierddm.likelihood.observed import Observed
from hierddm.likelihood.process import Process

pytestmark = pytest.mark.filterwarnings("ignore::hierddm.errors.ConvergenceWarning")


@pytest.fixture(scope="module")
def whole():
    rows = layout(10, 200, task=["one", "two"])
    return answered(rows, v=1, a=1.6, t=0.3).assign(limit=0.8 + 0.05 * rows.id)


def test_a_trimmed_study_is_truncated_and_says_so(whole):
    rows = whole[whole.rt.between(0.45, 1.2)]
    assert read(rows).rt_range == (0.45, 1.2)
    assert "RTs end at a wall at 1.2 s" in str(read(rows))
    assert read(rows, rt_range=(0.45, None)).rt_range == (0.45, 1.2)
    assert read(rows, rt_range=(0.45, None), walls=False).rt_range == (0.45, None)
    assert not read(rows, rt_range=(None, None)).truncated
    assert not read(whole).truncated


@pytest.mark.parametrize("by", ["person", "task"])
def test_each_gets_their_own_wall(whole, by):
    limit = whole.limit if by == "person" else np.where(whole.task == "one", 0.8, np.inf)
    rows = whole.assign(limit=limit).query("rt < limit")
    found = read(rows.drop(columns="limit")).limits[1]
    np.testing.assert_allclose(found, rows.limit, atol=0.03)
    assert (found >= rows.rt).all()


@pytest.mark.parametrize("keywords", [{"omissions": "drop"}, {}])
def test_a_deadline_whose_timeouts_are_gone_truncates(whole, keywords):
    rows = whole.query("rt < limit")
    for trials in (read(rows, deadline="limit", **keywords), read(rows, rt_range=(0, "limit"))):
        assert trials.limits[1].tolist() == rows.limit.tolist()
        assert np.isinf(trials.deadline).all()


def test_dropped_timeouts_leave_their_deadline_in_the_likelihood(whole):
    few = whole.assign(rt=whole.rt.mask(whole.rt > 3.2), correct=whole.acc)
    assert 0 < few.rt.isna().sum() < 20
    assert few.rt.max() < read(few, omissions="drop").rt_range[1] < 3.5
    many = whole.assign(rt=whole.rt.mask(whole.rt > 1), correct=whole.acc.mask(whole.rt > 1))
    text = starter_model(many.drop(columns="acc"))
    assert "# deadline = 1\n" in text
    with pytest.raises(hd.InputError, match="give deadline="):
        hd.read_trials(many, **tomllib.loads(text)["data"])


@pytest.mark.parametrize("rewarded", [1.0, 0.8])
def test_a_column_made_from_the_rt_is_no_wall(whole, rewarded):
    prize = (whole.rt < 0.8) & (np.random.default_rng(0).random(len(whole)) < rewarded)
    assert not read(whole.assign(prize=prize)).truncated


def test_clean_studies_are_seldom_given_a_wall():
    """At the 1 in 50 that is allowed, more than 4 of 50 has a chance of 0.3%."""
    found = 0
    for seed in range(50):
        rows = layout([2, 8, 20][seed % 3], [20, 100][seed % 2], task=["one", "two"])
        a = np.exp(0.2 * spread_out(rows, seed) + 0.4 * (rows.task == "one"))
        found += read(answered(rows, seed, v=1.5, a=a, t=0.3, st=0.1)).truncated
    assert found <= 4


def test_each_row_is_normalised_by_its_own_limits(whole):
    rows = whole.assign(least=0.35 + 0.01 * whole.id).query("least < rt < limit")[::40]
    trials, process = read(rows, rt_range=("least", "limit")), Process("wiener")
    values = {"v": 1, "a": 1.6, "z": 0.5, "t": 0.3, **PLAIN}
    observed = Observed.build(process, trials, np.zeros(len(rows), int), 1, UNUSED)
    ours = observed.pointwise(observed.rows.evaluate(process.theta(values)[None]))
    wiener = hd.Wiener(**values)
    kept = sum(wiener.cdf(rows.limit, x) - wiener.cdf(rows.least, x) for x in (False, True))
    np.testing.assert_allclose(
        ours, wiener.logpdf(rows.rt, rows.acc == 1) - np.log(kept), atol=1e-5
    )


def test_a_fit_behind_personal_walls_recovers_and_predicts_within_them(whole, tmp_path):
    rows = whole.query("rt < limit").drop(columns="limit")
    model = hd.Model(**PLAIN)
    model.fit(read(rows), **SHORT).save(tmp_path / "fit.nc")
    fit, blind = hd.load(tmp_path / "fit.nc"), model.fit(read(rows, walls=False), **SHORT)
    a = row_of(fit.summary(), "a")
    assert abs(a["mean"] - 1.6) < 4 * a["sd"] < 0.4
    assert row_of(blind.summary(), "a")["mean"] < 1.4
    for new in (None, pd.DataFrame({"id": [0, 9] * 200})):
        slowest = fit.predict(new, draws=5, seed=1).groupby("subject").rt.max()
        np.testing.assert_allclose(slowest[[0, 9]], [0.8, 1.25], atol=0.03)
    with pytest.raises(hd.InputError, match="rt_range"):
        hd.compare({"walls": fit, "none": blind})
    assert np.isfinite(fit.loo().elpd)
    assert model.fit_quantiles(fit.trials).table.query("parameter == 'a'").estimate.item() > 1.4


def test_forstmanns_trimming_is_found(shared):
    file = shared / "data/forstmann2008.csv"
    trials = hd.read_trials(file, subject="subject", upper="right", stimulus="stimulus")
    assert trials.rt_range == (0.25, 1.5)

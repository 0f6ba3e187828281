import numpy as np
import pandas as pd
import pytest
from monte_carlo import CHANCE, assert_within_error, limit
from numba.core.event import install_recorder
from studies.small_study import DESIGN, MODEL, PLAIN, QUICK, TRUTH

import hierddm as hd
from hierddm.parallel import Serial, available_cores, one_core, run_all
from hierddm.studies import replicates
from hierddm.studies.calibration import FALSE_ALARMS


class Counting(Serial):
    """Stops, as if by Ctrl-C, after `most` jobs."""

    def __init__(self, most=np.inf):
        self.jobs, self.most = 0, most

    def submit(self, *arguments):
        if self.jobs == self.most:
            raise KeyboardInterrupt
        self.jobs += 1
        return super().submit(*arguments)


def least_coverage(replicates):
    """Such short chains cover about 92%. A replicate's values miss together, which gives its
    coverage an SD of 0.07."""
    return 0.92 - limit() * 0.07 / np.sqrt(replicates)


@pytest.fixture(scope="module")
def recovery():
    return hd.recover(MODEL, DESIGN, TRUTH, replicates=8, cores=2, **QUICK)


def test_recovery_finds_the_truth_and_counts_short_fits(recovery):
    table = recovery.summary().set_index(["level", "quantity"])
    assert table.loc["group", "truth"].tolist() == pytest.approx([2.5, 0.5, 1.4, 0.3])
    # The SDs of one replicate's errors come mostly from drawing three people. The priors pull the
    # mean by up to one and a half standard errors more.
    error = np.array([0.22, 0.18, 0.19, 0.06]) / np.sqrt(8)
    assert (table.loc["group", "bias"].abs() < (limit(4) + 1.5) * error).all()
    # People in one replicate share some error, so only the replicates count as independent.
    sd = recovery.results.query("level == 'subject'").groupby("quantity")["sd"].mean()
    assert_within_error(table.loc["subject", "bias"][sd.index], 0, sd / np.sqrt(8))
    assert table.loc[("subject", "t"), "correlation"] > 0.9
    assert recovery.coverage > least_coverage(8)
    t = recovery.results.query("level == 'subject' and parameter == 't'")
    assert table.loc[("subject", "t"), "bias"] == pytest.approx(
        t["mean"].mean() - t["truth"].mean()
    )
    assert "0 converged, 8 did not, 0 failed" in str(recovery)
    assert [len(ax.lines[0].get_xdata()) > 8 for ax in recovery.plot().axes] == [True] * 3


def test_a_replicate_compiles_nothing(recovery):
    with install_recorder("numba:compile") as compilations:
        study = hd.recover(MODEL, DESIGN | {"trials": 25}, replicates=2, **QUICK)
    assert study.counts["failed"] == 0
    assert compilations.buffer == []


def test_a_stopped_study_carries_on_and_a_changed_one_is_refused(recovery, tmp_path):
    options = QUICK | {"replicates": 8, "checkpoint": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        hd.recover(MODEL, DESIGN, TRUTH, executor=Counting(most=7), **options)
    resumed = hd.recover(MODEL, DESIGN, TRUTH, executor=(executor := Counting()), **options)
    assert executor.jobs == 1
    pd.testing.assert_frame_equal(resumed.results, recovery.results, check_exact=True)
    changes = {
        "truth": {"truth": TRUTH | {"a": 1.5}},
        "design": {"design": DESIGN | {"trials": 41}},
        "fitted model": {"fit_with": hd.Model(**PLAIN)},
        "seed": {"seed": 2},
        "sampler settings": {"draws": 101},
    }
    for what, change in changes.items():
        with pytest.raises(hd.InputError, match=f"its {what}( and time scale)? differed"):
            hd.recover(MODEL, **{"design": DESIGN, "truth": TRUTH} | options | change)


def test_failed_and_lost_fits_are_counted_and_only_the_lost_run_again(tmp_path, monkeypatch):
    original, troubles = replicates._fit_and_measure, {0: FloatingPointError, 1: MemoryError}

    def troubled(settings, job):
        if trouble := troubles.pop(job.labels["replicate"], None):
            raise trouble("trouble")
        return original(settings, job)

    monkeypatch.setattr(replicates, "_fit_and_measure", troubled)
    for second in ("lost", "unconverged"):
        with pytest.warns(UserWarning, match="of 3 fits failed or were lost"):
            study = hd.recover(MODEL, DESIGN, TRUTH, replicates=3, checkpoint=tmp_path, **QUICK)
        assert study.replicates["status"].tolist() == ["failed", second, "unconverged"]
        assert ("INCOMPLETE" in str(study)) == (second == "lost")
        assert "FloatingPointError: trouble" in str(study)


def test_calibration_passes_the_right_likelihood_and_fails_a_wrong_one():
    right = hd.calibrate(MODEL, DESIGN, replicates=16, **QUICK)
    # A right model is meant to fail one calibration in twenty, but only narrowly.
    table = right.summary()
    assert table["p"].min() > CHANCE / len(table)
    assert right.passed == (table["p"].min() > FALSE_ALARMS / len(table))
    assert least_coverage(16) < right.coverage < 0.995
    assert "log likelihood" in table["quantity"].tolist()
    variable = hd.Model(v="task", **PLAIN | {"sv": 2.0, "st": 0.2})
    wrong = hd.calibrate(variable, DESIGN, fit_with=MODEL, replicates=12, **QUICK)
    assert not wrong.passed
    assert wrong.summary()["p"].min() < CHANCE / len(table)
    assert wrong.coverage < 0.8
    assert "leaves the band" in [text.get_text() for text in wrong.plot().legends[0].texts]


def test_loo_finds_which_parameter_made_the_effect():
    models = {"drift": MODEL, "caution": hd.Model(a="task", **PLAIN)}
    truths = {"drift": TRUTH, "caution": {"v": 1.5, "a": {"easy": 0.8, "hard": 2.0}}}
    study = hd.recover_models(models, DESIGN | {"trials": 150}, truths, replicates=2, **QUICK)
    assert study.summary().to_numpy().tolist() == [[2, 0], [0, 2]]
    assert study.differences().loc["drift", "caution"] < -5
    assert [text.get_text() for text in study.plot().axes[0].texts] == ["2", "0", "0", "2"]


def test_power_grows_with_trials():
    contrast = "v", {"task": "easy"}, {"task": "hard"}
    truth = TRUTH | {"v": {"easy": 1.3, "hard": 0.5}, "sds": {"v": 0.02}}
    study = hd.power(
        MODEL, DESIGN, truth, contrast=contrast, subjects=8, trials=[1, 200], replicates=8, **QUICK
    )
    table = study.summary()
    assert table["truth"].tolist() == pytest.approx([0.8, 0.8])
    # One trial finds the effect in about a quarter of studies. With 200 it is ten SDs from zero.
    assert table["power"][0] < 1
    assert table["width"][0] > 3 * table["width"][1]
    assert table.loc[1, ["power", "lower"]].tolist() == pytest.approx([1, 8 / (8 + 1.96**2)], 1e-3)
    assert len(study.plot().axes[0].lines) == 2


def test_mistakes_are_met_before_any_fit():
    executor = Counting()
    with pytest.raises(hd.InputError, match="no density"):
        hd.recover(hd.Model("lca"), DESIGN, executor=executor)
    with pytest.raises(hd.InputError, match="at least 98 draws"):
        hd.calibrate(MODEL, DESIGN, draws=10, executor=executor)
    with pytest.raises(hd.InputError, match="Did you mean 'chains'"):
        hd.recover(MODEL, DESIGN, chain=1, executor=executor)
    with pytest.raises(hd.InputError, match="No cell of v has task = 'odd'"):
        hd.power(MODEL, DESIGN, contrast=("v", {"task": "odd"}, {}), subjects=3, trials=5)
    assert executor.jobs == 0


def test_jobs_come_back_in_order_and_a_replicate_has_one_core():
    assert run_all(abs, range(0, -50, -1)) == list(range(50))
    with one_core():
        assert available_cores() == 1

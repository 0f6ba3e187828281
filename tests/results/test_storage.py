import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest

import hierddm as hd
from hierddm.families import get_family
from hierddm.families.contract import Prior
from hierddm.model.bound import BoundModel
from hierddm.model.description import term_table
from hierddm.results.storage.resolved import read_model, write_model

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "format1_expected.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::hierddm.errors.ConvergenceWarning")


@pytest.fixture
def saved(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_fit_comes_back_whole(fit, saved):
    back = hd.load(saved)
    assert back.idata.identical(fit.idata)
    assert (back.diagnostics, back.settings) == (fit.diagnostics, fit.settings)
    pd.testing.assert_frame_equal(back.trials.frame, fit.trials.frame)
    pd.testing.assert_frame_equal(back.summary("subject"), fit.summary("subject"))
    pd.testing.assert_frame_equal(back.predict(draws=2, seed=1), fit.predict(draws=2, seed=1))
    assert az.from_netcdf(saved).posterior.to_dataset().equals(fit.idata.posterior.to_dataset())


def test_a_fresh_process_gets_the_same_loo_without_pymc(fit, saved):
    program = (
        "import sys, hierddm; print(hierddm.load(sys.argv[1]).loo().elpd, 'pymc' in sys.modules)"
    )
    elpd, pymc = subprocess.check_output([sys.executable, "-c", program, saved], text=True).split()
    assert (float(elpd), pymc) == (fit.loo().elpd, "False")


def test_nothing_is_overwritten_unasked(fit, saved):
    with pytest.raises(hd.InputError, match="overwrite=True"):
        fit.save(saved)


def test_newer_damaged_and_missing_files_are_named(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(hd.InputError, match=r"format 99.*Upgrade"):
        hd.load(saved)
    saved.write_bytes(saved.read_bytes()[:5000])
    with pytest.raises(hd.InputError, match="damaged"):
        hd.load(saved)
    with pytest.raises(hd.InputError, match="no file"):
        hd.load(saved.with_name("other.nc"))


@pytest.mark.parametrize("path", sorted(STORED.glob("*.nc")), ids=lambda path: path.stem)
def test_a_stored_fit_means_what_it_did(path):
    """Its ArviZ groups were written beside its coefficients, so they check what those mean."""
    rebuilt, written = hd.load(path).idata.posterior, az.from_netcdf(path).posterior
    assert set(rebuilt.data_vars) == set(written.data_vars)
    for name, values in written.data_vars.items():
        np.testing.assert_allclose(rebuilt[name], values, atol=1e-9)


def answers(fit, contrasts):
    tables = {"group": fit.summary(), "population_sd": fit.summary("population_sd")}
    tables |= {"sds": fit.sds(), "correlations": fit.correlations()}
    return {name: table["mean"].tolist() for name, table in tables.items()} | {
        "loo": fit.loo().elpd,
        "guesses": fit.trial_table().p_contaminant.sum(),
        "contrasts": [fit.contrast(*contrast["asked"]).iloc[0] for contrast in contrasts],
    }


@pytest.mark.parametrize("name", EXPECTED)
def test_format_1_keeps_its_answers_under_other_defaults(name, tmp_path, monkeypatch):
    change_the_defaults(monkeypatch)
    hd.load(STORED / f"format1_{name}.nc").save(tmp_path / "again.nc")
    expected = dict(EXPECTED[name])
    found = answers(hd.load(tmp_path / "again.nc"), contrasts := expected.pop("contrasts"))
    for key, values in expected.items():
        np.testing.assert_allclose(found[key], values, 1e-6, 1e-9, err_msg=key)
    for row, then in zip(found["contrasts"], contrasts, strict=True):
        # Format 1's program took a normal tail where few draws passed zero, which was a fault.
        keys = ["mean", "prior_sd"] + ["bf10", "bf10_half_prior"] * (then["p_direction"] <= 0.975)
        assert row[keys].to_dict() == pytest.approx({key: then[key] for key in keys}, rel=1e-6)


def change_the_defaults(monkeypatch):
    for family in map(get_family, ("wiener", "ou", "accumulator", "poisson")):
        for parameter in family.parameters:
            monkeypatch.setitem(vars(parameter), "prior", Prior(parameter.prior.median, 9, 9, 9))
    for name in ("GAIN", "LEAN"):
        monkeypatch.setattr(f"hierddm.model.predictor.{name}", 9.0)
    for name in ("BETWEEN_PEOPLE", "SLIGHT", "HEAVY_TAILS"):
        monkeypatch.setattr(f"hierddm.model.priors.{name}", 9.0)
    monkeypatch.setattr("hierddm.model.design.LKJ_SHAPE", 9.0)
    monkeypatch.setattr("hierddm.likelihood.contaminants.STRAY_SCALE", 9.0)


def test_format_2_consults_no_default_and_learns_no_coding(monkeypatch):
    contrasts = [{"asked": ("v", {"group": "control"}, {"group": "patient"})}]
    first = hd.load(STORED / "format2.nc")
    before, described = answers(first, contrasts), term_table(first.record.model.design)
    change_the_defaults(monkeypatch)
    monkeypatch.delattr("hierddm.model.coding.Factor.learn")
    monkeypatch.delattr("hierddm.model.coding.Covariate.learn")
    second = hd.load(STORED / "format2.nc")
    after = answers(second, contrasts)
    pd.testing.assert_series_equal(after.pop("contrasts")[0], before.pop("contrasts")[0])
    assert after == before
    pd.testing.assert_frame_equal(term_table(second.record.model.design), described)


def test_a_prior_that_fades_is_stored(study, monkeypatch):
    stored = write_model(BoundModel.build(hd.Model(t="instruction").spec, study))
    monkeypatch.setattr("hierddm.model.priors.LEAST_SPREAD", {})
    assert read_model(stored, study).variation.leasts.max() == 0.02


def test_an_old_fit_is_extended_under_its_own_model():
    old = hd.load(STORED / "format1_levels.nc")
    longer = old.extend(10, progress=False)
    assert longer.record.model.design.contaminants == old.record.model.design.contaminants
    assert list(longer.sds().term) == list(old.sds().term)
    assert "uniform on 0 to" in longer.report().html


def test_odd_columns_come_back_as_they_were(fit, tmp_path):
    frame = fit.trials.frame
    frame = frame.assign(
        mixed=np.resize(np.array([1, "1", None, 2.5], object), len(frame)),
        dose=pd.Categorical(frame.index % 3, [2, 0, 1], ordered=True),
        when=pd.Timestamp("2020-01-02"),
        maybe=pd.array(np.resize([True, None], len(frame)), "boolean"),
    )
    design = replace(fit.record.model.design, trials=replace(fit.trials, frame=frame))
    hd.Fit(replace(fit.record, model=BoundModel.of(design))).save(
        tmp_path / "fit.nc", keep_columns=list(frame)
    )
    back = hd.load(tmp_path / "fit.nc").trials
    for table in ("frame", "source", "dropped"):
        pd.testing.assert_frame_equal(getattr(back, table), getattr(design.trials, table))
    assert back.about() == design.trials.for_saving([], frame).about()

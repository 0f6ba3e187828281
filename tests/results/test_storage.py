import subprocess
import sys
from pathlib import Path

import arviz as az
import h5py
import pandas as pd
import pytest

import hierddm as hd

STORED = Path(__file__).parent / "stored"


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


@pytest.mark.filterwarnings("ignore::hierddm.errors.ConvergenceWarning")
def test_format_1_still_opens():
    """Its ArviZ groups were written beside its coefficients, so they check what those mean."""
    path = STORED / "format1.nc"
    rebuilt, written = hd.load(path).idata.posterior, az.from_netcdf(path).posterior
    assert len(written.data_vars) > 10
    for name, values in written.data_vars.items():
        assert abs(rebuilt[name] - values).max() < 1e-9

import pandas as pd
import pytest

from hierddm import bundled
from hierddm.cli import main

MODEL = bundled.path("models/paper/experiment2_wiener.toml")
GROUP = bundled.path("data/paper/experiment2_group.csv")


def quantiles(model, data, out, *flags):
    return main(["quantiles", str(model), str(data), "--out", str(out), *flags])


def test_a_table_is_fitted_and_not_overwritten(tmp_path, capsys):
    assert quantiles(MODEL, GROUP, tmp_path) == 0
    assert pd.read_csv(tmp_path / "statistics.csv")["x2"].item() == pytest.approx(28.6, abs=0.05)
    assert (tmp_path / "qpf.png").read_bytes().startswith(b"\x89PNG")
    assert quantiles(MODEL, GROUP, tmp_path) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_the_raw_trials_give_the_group_table(tmp_path, shared):
    assert quantiles(MODEL, shared / "data/speed_acc.csv", tmp_path) == 0
    observed = pd.read_csv(tmp_path / "observed.csv")
    pd.testing.assert_frame_equal(observed, pd.read_csv(GROUP), atol=1e-6, rtol=0)
    assert pd.read_csv(tmp_path / "statistics.csv")["df"].item() == 76


def test_a_misspelt_option_is_named(tmp_path, capsys):
    model = tmp_path / "model.toml"
    model.write_text(MODEL.read_text() + '\n[quantiles]\nobjectve = "g2"\n')
    assert quantiles(model, GROUP, tmp_path / "out") == 2
    assert "Did you mean 'objective'" in capsys.readouterr().err


def test_a_typed_table_is_read_as_trials_are(tmp_path):
    clean = pd.read_csv(GROUP)
    times = [name for name in clean if name.startswith("q")]
    clean[times] = clean[times].round(3)
    typed = clean.assign(**{q: (1000 * clean[q]).map("{:,.0f}".format) for q in times})
    assert typed[times].stack().str.contains(",").any()
    typed.loc[::3, "condition"] = typed.condition[::3].str.title()
    typed = pd.concat([typed, typed[:2].assign(frequency="pilot")]).rename(columns=str.upper)
    model = tmp_path / "model.toml"
    model.write_text(MODEL.read_text().replace("exclude = {", 'exclude = { frequency = ["pilot"],'))
    for name, table in {"clean": clean, "typed": typed}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        assert quantiles(model, tmp_path / f"{name}.csv", tmp_path / name, "--starts", "1") == 0
    ours, theirs = (pd.read_csv(tmp_path / name / "observed.csv") for name in ("typed", "clean"))
    pd.testing.assert_frame_equal(ours, theirs)

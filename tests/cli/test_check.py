import tomllib

import pandas as pd
import pytest

from hierddm.cli import main


@pytest.fixture
def data(study, tmp_path):
    frame = study.frame[["subject", "difficulty", "instruction", "key", "rt"]].copy()
    frame.loc[:2, "rt"] = 0.05
    frame.to_csv(tmp_path / "trials.csv", index=False)
    return str(tmp_path / "trials.csv")


def test_check_guesses_audits_and_writes_a_model(data, tmp_path, capsys):
    model, out = tmp_path / "model.toml", tmp_path / "audit"
    assert main(["check", data, "--write-model", str(model), "--out", str(out)]) == 0
    printed = capsys.readouterr().out
    assert "Guessed from the columns" in printed
    assert "probably guesses: 3 responses" in printed
    bars = printed.split("has no end)\n")[1].split("\n\n")[0].splitlines()
    assert sum(int(bar.split()[1]) for bar in bars) == 960
    assert pd.read_csv(out / "audit_cells.csv")["trials"].tolist() == [240] * 4
    assert "<svg" in (out / "audit.html").read_text("utf-8")
    assert tomllib.loads(model.read_text())["model"]["a"] == "1 + instruction"

    assert main(["check", str(model), data, "--factors", "difficulty"]) == 0
    printed = capsys.readouterr().out
    assert "Guessed" not in printed
    assert "instruction" not in printed


def test_check_overwrites_nothing_unasked(data, tmp_path, capsys):
    (model := tmp_path / "model.toml").write_text("mine")
    assert main(["check", data, "--write-model", str(model)]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert model.read_text() == "mine"
    model.unlink()
    assert main(["check", data, "--write-model", str(model)]) == 0
    assert main(["check", data, "--write-model", str(model), "--overwrite"]) == 0
    model.write_text(model.read_text() + "sv = 0\n")
    assert main(["check", data, "--write-model", str(model), "--overwrite"]) == 2


def test_check_names_an_unknown_factor(data, capsys):
    assert main(["check", data, "--factors", "dificulty"]) == 2
    assert "Did you mean 'difficulty'" in capsys.readouterr().err

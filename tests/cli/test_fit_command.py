import json
import subprocess
import sys

import pandas as pd
import pytest

import hierddm as hd
from hierddm.cli import main

MODEL = """
[data]
subject = "id"
response = "key"
upper = "right"
[model]
v = "0 + difficulty"
a = "0 + instruction"
"""


@pytest.fixture
def table(study):
    return study.frame[["id", "difficulty", "instruction", "key", "rt"]].copy()


def command(folder, table, model=MODEL):
    table.to_csv(folder / "data.csv", index=False)
    (folder / "model.toml").write_text(model)
    return [
        "fit",
        str(folder / "model.toml"),
        str(folder / "data.csv"),
        "--out",
        str(folder / "out"),
    ]


def test_fit_writes_its_files_and_keeps_them(tmp_path, table, capsys):
    words = [*command(tmp_path, table), "--draws", "30", "--chains", "2", "--seed", "1"]
    assert main(words) == 0
    out = tmp_path / "out"
    names = {"fit.nc", "summary.csv", "subjects.csv", "diagnostics.json", "qpf.png", "report.html"}
    assert {path.name for path in out.glob("[!.]*")} == names
    assert "NOT CONVERGED" in capsys.readouterr().out
    assert json.loads((out / "diagnostics.json").read_text())["converged"] is False
    with pytest.warns(UserWarning, match="NOT CONVERGED"):
        means = hd.load(out / "fit.nc").summary()["mean"]
    assert list(pd.read_csv(out / "summary.csv")["mean"]) == pytest.approx(list(means))
    before = (out / "fit.nc").read_bytes()
    assert main(words) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (out / "fit.nc").read_bytes() == before


@pytest.mark.parametrize(
    ("column", "value", "model", "phrases"),
    [
        ("key", "space", MODEL, ["'space'", "row 7"]),
        ("rt", -0.2, MODEL, ["rt", "row 7"]),
        ("rt", 0.5, MODEL.replace('"key"', '"keys"'), ["'keys'", "'key'"]),
        ("rt", 0.5, MODEL.replace("0 + diff", "0 +* diff"), ["formula for v"]),
        ("rt", 0.5, MODEL.replace("instruction", "block"), ["'block'"]),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(
    tmp_path, table, capsys, column, value, model, phrases
):
    table.loc[5, column] = value
    assert main(command(tmp_path, table, model)) == 2
    (message,) = capsys.readouterr().err.strip().splitlines()
    assert all(phrase in message for phrase in phrases), message
    assert not (tmp_path / "out").exists()


def test_help_imports_nothing_heavy():
    program = (
        "import atexit, sys; from hierddm.cli import main\n"
        "atexit.register(lambda: print(*sys.modules)); main(['--help'])"
    )
    words = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "reproduce" in words
    assert {"numpy", "pandas", "numba"}.isdisjoint(words)

import json

import pandas as pd
import pytest

import hierddm as hd
from hierddm import bundled
from hierddm.cli import main
from hierddm.model.file import read_model_file

DEMO = str(bundled.path("models/demo.toml"))
SMALL = """
[model]
{parameter} = "task"
sv = 0
sz = 0
st = 0
contaminants = 0
[fit]
chains = 1
draws = 100
seed = 1
[truth]
{parameter} = {{ easy = 2.5, hard = 0.8 }}
[truth.sds]
v = 0.05
a = 0.05
[truth.design]
subjects = 3
trials = 120
coding = "accuracy"
within = {{ task = ["easy", "hard"] }}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for parameter in "va":
        (tmp_path / f"{parameter}.toml").write_text(SMALL.format(parameter=parameter))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_simulate_gives_the_bundled_demo_study(tmp_path):
    assert main(["simulate", DEMO, "--out", str(tmp_path), "--seed", "1"]) == 0
    made = sorted(file.name for file in tmp_path.glob("*.csv"))
    assert made == sorted(file.name for file in bundled.path("data/demo").glob("*.csv"))
    for name in made:
        expected = pd.read_csv(bundled.path("data/demo") / name)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / name), expected, atol=2e-5)


def test_simulate_resizes_a_saved_fits_design(fit, folder):
    fit.save("fit.nc")
    assert main(["simulate", "fit.nc", "--subjects", "6", "--trials", "9", "--out", "new"]) == 0
    trials = hd.read_trials("new/trials.csv", **read_model_file("new/model.toml").data)
    assert trials.labels == ("left", "right")
    sizes = trials.frame.groupby(["subject", "difficulty", "instruction"]).size()
    assert sizes.tolist() == [9] * 24


def test_recover_writes_a_confusion_matrix(folder):
    assert (
        main(["recover", "v.toml", "--against", "a.toml", "--replicates", "1", "--out", "o"]) == 0
    )
    assert pd.read_csv("o/summary.csv").to_numpy().tolist() == [["v", 1, 0], ["a", 0, 1]]
    assert json.loads((folder / "o/study.json").read_text())["fits"] == 4
    assert (folder / "o/study.png").read_bytes().startswith(b"\x89PNG")


def test_recover_adds_sizes_to_a_power_study_and_refuses_another_study(folder, capsys):
    words = ["recover", "v.toml", "--out", "o", "--replicates", "1"]
    power = ["--power", "v", "task=easy", "task=hard", "--subjects", "3", "--trials", "20"]
    assert main([*words, *power]) == 0
    assert main([*words, *power, "30"]) == 0
    assert "(1 already saved)" in capsys.readouterr().err
    table = pd.read_csv("o/summary.csv")
    assert table["trials"].tolist() == [20, 30]
    assert table["truth"].tolist() == pytest.approx([1.7, 1.7])
    assert main(words) == 2
    assert "kind of study differed" in capsys.readouterr().err
    assert main([*words, "--overwrite"]) == 0
    assert "bias" in pd.read_csv("o/summary.csv")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["simulate", str(bundled.path("models/lexical_decision.toml"))], "no design to simulate"),
        (["simulate", "v.toml", "--subjects", "0"], "subjects must be a whole number"),
        (["simulate", "v.toml", "--seed", "-1"], "seed must be a whole number"),
        (["recover", "v.toml", "--subjects", "3", "4"], "Only --power"),
        (["recover", "v.toml", "--power", "v", "easy", "hard"], "needs --subjects"),
    ],
)
def test_mistakes_get_one_message(folder, capsys, words, message):
    assert main([*words, "--out", "o"]) == 2
    assert message in capsys.readouterr().err


def test_simulate_never_overwrites_unasked(folder, capsys):
    assert [main(["simulate", "v.toml", "--out", "o"]) for _ in range(2)] == [0, 2]
    assert "--overwrite" in capsys.readouterr().err

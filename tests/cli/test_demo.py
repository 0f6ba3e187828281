import json

import pandas as pd
from monte_carlo import assert_within_error

from hierddm import bundled
from hierddm.cli import main
from hierddm.cli.results import FIT_FILES


def test_the_demo_converges_on_its_truth(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    printed, out = capsys.readouterr().out, tmp_path / "hierddm-demo"
    assert "simulated" in printed.splitlines()[0]
    assert any({"truth", "mean"} <= set(line.split()) for line in printed.splitlines())
    assert all((out / name).stat().st_size for name in {*FIT_FILES} - {"slopes.csv"})
    assert json.loads((out / "diagnostics.json").read_text())["converged"]
    for name, truths in {"summary.csv": "truth.csv", "subjects.csv": "truth_subject.csv"}.items():
        truth = pd.read_csv(bundled.path("data/demo") / truths)
        table = pd.read_csv(out / name).drop(columns="truth", errors="ignore").merge(truth)
        assert len(table) == len(truth)
        assert_within_error(table["mean"], table["truth"], table["sd"])
        # A posterior that ignored the data would be too wide to fail that. The priors
        # have 0.3 or more here, and the posterior about 0.1.
        sharp = table.query("parameter in ('v', 'a', 't')")
        assert (sharp["sd"] / sharp["truth"]).median() < 0.2

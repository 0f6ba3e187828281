import pandas as pd
import pytest

import hierddm as hd
from hierddm.cli import comparison, main
from hierddm.cli.results import FIT_FILES

DATA = '[data]\nsubject = "subject"\nresponse = "key"\nupper = "right"\n'
PLAIN = '[model]\nv = "difficulty"\nsv = 0\nsz = 0\n'
QUICK = ["--draws", "30", "--tune", "60", "--chains", "1", "--seed", "1"]


@pytest.fixture(autouse=True)
def files(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study.frame[["subject", "difficulty", "instruction", "key", "rt"]].to_csv("d.csv", index=False)
    (tmp_path / "flat.toml").write_text(DATA + PLAIN)
    (tmp_path / "right.toml").write_text(DATA + PLAIN + 'a = "instruction"\n')
    (tmp_path / "trimmed.toml").write_text(DATA + "rt_range = [0.4, 2]\n" + PLAIN)
    (tmp_path / "fixed.toml").write_text(DATA + "[model]\na = 1.2\n")


def run(*words):
    return main(["compare", *words, "--out", "out", *QUICK])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_stopped_comparison_carries_on_and_finds_the_true_model(tmp_path, monkeypatch, capsys):
    out, words, fit = tmp_path / "out", ["flat.toml", "right.toml", "d.csv"], comparison._fit

    def stop_at_the_second(job):
        if job.folder.name == "right":
            raise KeyboardInterrupt
        return fit(job)

    with monkeypatch.context() as patch:
        patch.setattr(comparison, "_fit", stop_at_the_second)
        assert run(*words) == 130
    assert not (out / "loo.csv").exists()
    (tmp_path / "flat.toml").write_text(DATA + PLAIN + "z = 0.5\n")
    assert run(*words) == 2
    assert "its model differed" in capsys.readouterr().err
    (tmp_path / "flat.toml").write_text(DATA + PLAIN)

    assert run(*words) == 0
    printed = capsys.readouterr().out
    assert "Keeping the finished fit of flat" in printed
    assert "Fitting flat" not in printed
    assert "By LOO, right predicts best, clearly" in printed
    assert {path.name for path in out.glob("[!.]*")} == {*comparison.FILES, "flat", "right"}
    assert {path.name for path in (out / "flat").glob("[!.]*")} == {*FIT_FILES} - {"slopes.csv"}
    loo = pd.read_csv(out / "loo.csv", index_col="model")
    assert loo.at["flat", "elpd"] == pytest.approx(hd.load(out / "flat/fit.nc").loo().elpd)
    people = pd.read_csv(out / "by_subject.csv", dtype={"subject": str})
    assert people.query("best and model == 'right'")["subject"].tolist() == [
        "007",
        "ann",
        "bo",
        "cy",
    ]

    assert run(*words) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_families_run_on_a_dask_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1",
        dashboard_address=None,
    ) as cluster:  # fmt: skip
        options = ["--families", "wiener", "poisson", "--scheduler", cluster.scheduler_address]
        assert run("right.toml", "d.csv", *options) == 0
    assert set(pd.read_csv(tmp_path / "out/waic.csv")["model"]) == {"wiener", "poisson"}
    assert "Poisson counter" in (tmp_path / "out/poisson/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["flat.toml", "trimmed.toml", "d.csv"], "differ in their trials"),
        (["flat.toml", "flat.toml", "d.csv"], "names of their own"),
        (["flat.toml", "d.csv", "--families", "wiener"], "two or more"),
        (["flat.toml", "d.csv", "--families", "wiener", "lba"], "no family 'lba'"),
        (["flat.toml", "d.csv", "--families", "wiener", "lca"], "no density"),
        (["fixed.toml", "d.csv"], "give each family its own model file"),
    ],
)
def test_mistakes_are_refused_before_any_fit(words, message, tmp_path, capsys):
    assert run(*words) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()

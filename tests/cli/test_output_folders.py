"""A command touches only its own files, and saves only the columns that it uses."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from made_up import PLAIN, SHORT, answered, layout, read

import hierddm as hd
from hierddm.cli import main
from hierddm.cli.output import claimed
from hierddm.data.files import sole_writer
from hierddm.results.comparison import with_rivals_columns

pytestmark = pytest.mark.filterwarnings("ignore::hierddm.errors.ConvergenceWarning")
MODEL = """
[data]
subject = "id"
correct = "acc"
recode = { diagnosis = { migraine = "headache" } }
[model]
v = "task + (task | id)"
sv = 0
[fit]
draws = 30
chains = 2
[truth]
v = 1
"""
NAMES = np.array(["ada-77", "bob-12", "cyd-53", "dee-08"])


@pytest.fixture(scope="module")
def rows():
    rows = answered(layout(4, 30, task=["easy", "困难"]), v=1.5, a=1.4, t=0.3)
    emails = np.where(rows.trial, "someone@example.org", "Someone@example.org")
    return rows.assign(id=NAMES[rows.id], email=emails, diagnosis="migraine")


@pytest.fixture
def run(tmp_path, rows, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows.to_csv("data.csv", index=False)
    (tmp_path / "m.toml").write_text(MODEL)
    return lambda words: main(words.split())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("fit m.toml data.csv", "summary.csv"),
        ("compare m.toml data.csv", "loo.csv"),
        ("compare m.toml data.csv", "wiener/report.html"),
        ("check data.csv", "audit.html"),
        ("simulate m.toml data.csv", "trials.csv"),
        ("quantiles m.toml data.csv", "slopes.csv"),
        ("recover m.toml data.csv", "results.csv"),
        ("recover m.toml data.csv", "replicates/run.json"),
        ("reproduce --only chapter", "chapter.csv"),
        ("check data.csv --write-model mine.toml", "mine.toml"),
    ],
)
def test_not_even_overwrite_replaces_a_users_file(run, tmp_path, capsys, words, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert run(f"{words} --out . --overwrite") == 2
    assert name.split("/")[-1] in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "mine"


def test_a_users_files_outlive_a_fit_and_its_overwriting(run, tmp_path, capsys):
    for name in ("unfinished/p17.csv", ".partial-notes", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    assert run("fit m.toml data.csv --out .") == 0
    first = (tmp_path / "summary.csv").read_text()
    assert run("fit m.toml data.csv --out . --overwrite") == 0
    assert (tmp_path / "summary.csv").read_text() != first
    assert before.items() <= contents(tmp_path).items()
    assert [path.name for path in (tmp_path / "unfinished").iterdir()] == ["p17.csv"]

    (tmp_path / "summary.csv").write_text("annotated")
    assert run("fit m.toml data.csv --out . --overwrite") == 2
    assert "summary.csv, which hierddm did not write or which changed" in capsys.readouterr().err


def test_a_file_that_appears_during_a_run_is_kept_and_so_is_the_result(tmp_path):
    with (
        pytest.raises(hd.InputError, match="new results are in"),
        claimed(tmp_path, ["a.csv"], False) as output,
        output.replacing_all() as draft,
    ):
        (draft / "a.csv").write_text("ours")
        (tmp_path / "a.csv").write_text("theirs")
    assert sorted(path.read_text() for path in tmp_path.rglob("a.csv")) == ["ours", "theirs"]


def test_a_second_writer_is_refused(run, tmp_path, rows, capsys):
    with sole_writer(tmp_path / "out"):
        assert run("fit m.toml data.csv --out out") == 2
        with pytest.raises(hd.InputError, match="Another run is writing"):
            hd.Model(**PLAIN).fit(read(rows), checkpoint="out", **SHORT)
    assert "Another run is writing in out" in capsys.readouterr().err


def test_a_damaged_checkpoint_is_named_and_the_run_goes_on_without_it(tmp_path, rows):
    def fit(draws):
        return hd.Model(**PLAIN).fit(read(rows), checkpoint=tmp_path, **SHORT | {"draws": draws})

    fit(20)
    whole = fit(40).record.draws.x
    first = tmp_path / "draws-0-0-00000000.npz"
    first.write_bytes(first.read_bytes()[:200])
    with pytest.raises(hd.InputError, match=rf"{first.name} is damaged.*Delete that file"):
        fit(40)
    first.unlink()
    again = fit(40).record.draws.x
    np.testing.assert_array_equal(again[1], whole[1])
    assert sum(len(np.load(file)["x"]) for file in tmp_path.glob("draws-0-0-*")) == 40


def test_unused_columns_and_real_ids_are_not_passed_on(run, tmp_path, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", console)
    assert run("fit m.toml data.csv --out fit --keep-columns group") == 0
    fit = hd.load("fit/fit.nc")
    assert list(fit.trials.frame) == ["subject", "rt", "upper", "id", "task", "group", "acc"]
    assert "example.org" not in str(fit.trials.about())
    with pytest.raises(hd.InputError, match=r"keep_columns=\['trial'\]"):
        fit.plot_qpf(by="trial")
    assert run("simulate fit/fit.nc --out again") == run("simulate m.toml data.csv --out new") == 0
    for path, content in contents(tmp_path).items():
        secrets = [*["example.org", "migraine"], *(NAMES if path.parent.name != "fit" else ())]
        assert path.parent == tmp_path or not any(x.encode() in content for x in secrets), path
    assert pd.read_csv("again/trials.csv")["subject"].unique().tolist() == ["s1", "s2", "s3", "s4"]
    assert run("check again/model.toml again/trials.csv") == 0


def test_a_fit_in_memory_keeps_its_columns_and_saves_those_asked_for(tmp_path, rows):
    fit = hd.Model(t="0 + subject", **PLAIN).fit(read(rows.set_index("email")), **SHORT)
    fit.save(tmp_path / "fit.nc", keep_columns=["task"])
    hd.load(tmp_path / "fit.nc").save(tmp_path / "again.nc")
    saved = hd.load(tmp_path / "again.nc").trials
    assert "email" in fit.trials.frame
    assert list(saved.frame) == ["subject", "rt", "upper", "id", "task", "acc"]
    assert saved.source["row"].tolist() == list(range(len(rows)))
    assert not any(name in str(hd.simulate(fit).truth("coefficients")) for name in NAMES)


def test_saved_fits_lend_each_other_their_columns(tmp_path, rows):
    live = {
        "task": hd.Model(v="task", **PLAIN).fit(read(rows), **SHORT),
        "half": hd.Model(**PLAIN, a="half").fit(
            read(rows.assign(half=rows.trial < 15).sample(frac=1, random_state=1)), **SHORT
        ),
    }
    for name, fit in live.items():
        fit.save(tmp_path / f"{name}.nc")
    saved = {name: hd.load(tmp_path / f"{name}.nc") for name in live}
    designs = [fit.record.model.design for fit in saved.values()]
    lent = with_rivals_columns(designs[1], designs).trials.frame["task"]
    assert lent.tolist() == live["half"].trials.frame["task"].tolist()
    assert hd.plot_qpfs(saved, by="task").axes

import json
import multiprocessing
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from faults import doomed
from studies.small_study import DESIGN, MODEL, TRUTH

import hierddm as hd
from hierddm.studies.export import write_simulation

# One chain runs at a time, so however fast they are, some are left after three early faults.
CHAINS, DRAWS = 8, 60
STATUS = {"kill": -signal.SIGKILL, "ctrl-c": 130, "full disk": 2}
pytestmark = pytest.mark.filterwarnings("ignore::hierddm.errors.ConvergenceWarning")


@pytest.fixture
def command(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["faults.compiled_once"])

    def run(words, fault=None, moment=None):
        ours, theirs = context.Pipe()
        process = context.Process(
            target=doomed.run, args=([*map(str, words)], fault, moment, theirs)
        )
        process.start()
        process.join(300)
        process.kill()
        return process.exitcode, ours.recv() if ours.poll() else ""

    return run


@pytest.fixture
def files(tmp_path):
    write_simulation(hd.simulate(MODEL, DESIGN, TRUTH, seed=1), tmp_path)
    return tmp_path / "model.toml", tmp_path / "trials.csv", tmp_path / "out"


def fit_words(model, data, out):
    sampling = ["--draws", DRAWS, "--tune", 60, "--chains", CHAINS, "--cores", 1]
    return ["fit", model, data, "--out", out, *sampling]


def saved_draws(out):
    """Each chain's coefficients, as far as they are on disk."""
    chains = [sorted(out.glob(f"unfinished/draws-0-{chain}-*.npz")) for chain in range(CHAINS)]
    return [[x for file in chain for x in np.load(file)["x"].tolist()][:DRAWS] for chain in chains]


def test_one_fit_outlives_every_fault_and_loses_no_draw(command, files):
    out, words, kept = files[2], fit_words(*files), [[]] * CHAINS
    faults = [
        ("kill", "Sampling", "nothing"),
        ("kill", ("draws-", 1), "some"),
        ("ctrl-c", ("draws-", 1), "some"),
        ("full disk", ("draws-", 0), "some"),
        ("kill", ("fit.nc", 0), "all"),
        ("full disk", "Finding", "all"),
        ("kill", ("summary.csv", 0), "all"),
    ]
    for fault, moment, expected in faults:
        status, output = command(words, fault, moment)
        assert status == STATUS[fault], (fault, moment, output)
        assert "Traceback" not in output
        assert "Wrote" not in output
        saved = saved_draws(out)
        assert all(now[: len(before)] == before for before, now in zip(kept, saved, strict=True))
        count, kept = sum(map(len, saved)), saved
        assert {0: "nothing", CHAINS * DRAWS: "all"}.get(count, "some") == expected, (fault, moment)
        assert not (out / "diagnostics.json").exists()
        if moment != ("summary.csv", 0):
            with pytest.raises(hd.InputError, match="cut short"):
                hd.load(out / "fit.nc")

    status, output = command(words)
    assert status == 0, output
    assert hd.load(out / "fit.nc").record.draws.x.tolist() == kept
    assert json.loads((out / "diagnostics.json").read_text())["draws"] == DRAWS
    assert not (out / "unfinished").exists()
    assert not list(out.glob(".partial*"))


def test_a_changed_model_or_data_set_is_refused(command, files):
    model, data, out = files
    assert command(fit_words(*files), "kill", ("draws-", 1))[0] == STATUS["kill"]
    kept = saved_draws(out)
    other_model, other_data = model.with_name("other.toml"), data.with_name("other.csv")
    other_model.write_text(model.read_text().replace("sv = 0.0", "sv = 0.5"))
    pd.read_csv(data).iloc[1:].to_csv(other_data, index=False)
    for what, changed in {"model": (other_model, data), "data": (model, other_data)}.items():
        status, output = command(fit_words(*changed, out))
        assert status == 2
        assert f"its {what} differed" in output
    assert saved_draws(out) == kept


def test_a_study_outlives_every_fault(command, files):
    model, data, out = files
    words = ["recover", model, data, "--prior", "--out", out, "--replicates", 5]
    words += ["--draws", 100, "--chains", 1, "--cores", 1]
    kept = {}
    for fault in STATUS:
        status, output = command(words, fault, ("replicate-", int(fault != "full disk")))
        assert status == STATUS[fault], output
        saved = {file: file.stat().st_ino for file in out.glob("replicates/replicate-*")}
        assert kept.items() < saved.items()
        assert not (out / "summary.csv").exists()
        kept = saved
    status, output = command(words)
    assert status == 0, output
    assert f"({len(kept)} already saved)" in output
    assert all(file.stat().st_ino == inode for file, inode in kept.items())
    assert pd.read_csv(out / "results.csv")["replicate"].unique().tolist() == [0, 1, 2, 3, 4]

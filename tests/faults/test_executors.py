import multiprocessing
import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pandas as pd
import pytest
from studies.small_study import DESIGN, MODEL, QUICK, TRUTH

import hierddm as hd
from hierddm import parallel
from hierddm.bayes.checkpoint import Checkpoint
from hierddm.cli import main
from hierddm.studies.export import write_simulation

# The slice sampler has no graph for each new worker to compile.
SLICE = QUICK | {"sampler": "slice", "draws": 20, "tune": 10, "replicates": 6}
LOCAL = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", **LOCAL
        ) as own,
        distributed.Client(own) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def undisturbed():
    return hd.recover(MODEL, DESIGN, TRUTH, **SLICE).results


def recover_while_killing(pid, executor, folder):
    """The worker dies as soon as one replicate is saved."""
    with ThreadPoolExecutor(1) as thread:
        study = thread.submit(
            hd.recover, MODEL, DESIGN, TRUTH, executor=executor, checkpoint=folder, **SLICE
        )
        while not (study.done() or list(folder.glob("replicate-*"))):
            time.sleep(0.005)
        os.kill(pid, signal.SIGKILL)
        assert len(list(folder.glob("replicate-*"))) < SLICE["replicates"]
        return study.result()


def test_dask_replaces_a_killed_worker_and_nothing_changes(client, undisturbed, tmp_path):
    (pid,) = client.run(os.getpid).values()
    study = recover_while_killing(pid, client.get_executor(pure=False), tmp_path)
    assert pid not in client.run(os.getpid).values()
    pd.testing.assert_frame_equal(study.results, undisturbed, check_exact=True)


def test_a_study_ends_when_its_last_worker_does(monkeypatch, tmp_path):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(parallel, "SECONDS_FOR_A_NEW_WORKER", 1.0)
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            host="127.0.0.1",
            processes=False,
            protocol="tcp",
            **LOCAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as own,
        pytest.warns(UserWarning, match="last Dask worker|were lost"),
    ):
        write = Checkpoint.write_replicate
        monkeypatch.setattr(Checkpoint, "write_replicate", lambda *x: (write(*x), cluster.scale(0)))
        options = SLICE | {"replicates": 200, "checkpoint": tmp_path}
        study = hd.recover(MODEL, DESIGN, TRUTH, executor=own.get_executor(pure=False), **options)
    assert "INCOMPLETE" in str(study)
    assert study.counts["lost"] + len(list(tmp_path.glob("replicate-*"))) == 200


def test_a_broken_process_pool_keeps_what_had_finished(undisturbed, tmp_path):
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        pytest.warns(UserWarning, match="were lost"),
    ):
        broken = recover_while_killing(pool.submit(os.getpid).result(), pool, tmp_path)
    assert broken.counts["lost"] + len(list(tmp_path.glob("replicate-*"))) == SLICE["replicates"]
    assert "INCOMPLETE" in str(broken)
    again = hd.recover(MODEL, DESIGN, TRUTH, checkpoint=tmp_path, **SLICE)
    pd.testing.assert_frame_equal(again.results, undisturbed, check_exact=True)


def test_nuts_gives_the_same_files_here_and_through_a_scheduler(client, tmp_path):
    write_simulation(hd.simulate(MODEL, DESIGN, TRUTH, seed=1), tmp_path)
    words = ["recover", str(tmp_path / "model.toml"), str(tmp_path / "trials.csv"), "--calibrate"]
    words += ["--replicates", "3", "--draws", "100", "--chains", "1", "--seed", "1", "--out"]
    assert main([*words, str(tmp_path / "here")]) == 0
    assert main([*words, str(tmp_path / "there"), "--scheduler", client.scheduler.address]) == 0
    here, there = ((tmp_path / name / "results.csv").read_text() for name in ("here", "there"))
    assert here == there
    assert "log likelihood" in here

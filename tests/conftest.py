import os
import warnings
from itertools import product
from pathlib import Path

os.environ.setdefault("MPLBACKEND", "Agg")

import pandas as pd
import pytest

import hierddm as hd
from hierddm.errors import ConvergenceWarning

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nFAILED: tests were skipped, and --no-skips allows none.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def study_truth():
    """A row for each person's cell. For the median person v is 2.5 (easy) and 1 (hard), a is 1
    (speed) and 1.6 (accuracy), and t is 0.35."""
    people = {"007": -0.15, "ann": 0.15, "bo": -0.05, "cy": 0.05}
    drifts, separations = {"easy": 2.5, "hard": 1.0}, {"speed": 1.0, "accuracy": 1.6}
    return pd.DataFrame(
        {
            "subject": who,
            "difficulty": difficulty,
            "instruction": instruction,
            "v": drifts[difficulty] + 2 * people[who],
            "a": separations[instruction] * (1 - people[who]),
            "t": 0.35 + people[who] / 4,
        }
        for who, difficulty, instruction in product(people, drifts, separations)
    )


@pytest.fixture(scope="session")
def study(study_truth):
    cells = [
        hd.Wiener(v=cell.v, a=cell.a, t=cell.t, sv=0.8, sz=0.2, st=0.12)
        .sample(60, seed=seed)
        .assign(id=cell.subject, difficulty=cell.difficulty, instruction=cell.instruction)
        for seed, cell in enumerate(study_truth.itertuples())
    ]
    frame = pd.concat(cells, ignore_index=True)
    frame["key"] = frame.pop("upper").map({True: "right", False: "left"})
    return hd.read_trials(frame, subject="id", response="key", upper="right")


@pytest.fixture(scope="session")
def fit(study):
    model = hd.Model("wiener", v="0 + difficulty", a="0 + instruction")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(study, seed=1, progress=False)

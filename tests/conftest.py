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


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def study():
    """Simulated: v is 2.5 (easy) and 1 (hard), a is 1 (speed) and 1.6 (accuracy), t about 0.35."""
    people = {"007": -0.15, "ann": 0.15, "bo": -0.05, "cy": 0.05}
    drifts, separations = {"easy": 2.5, "hard": 1.0}, {"speed": 1.0, "accuracy": 1.6}
    cells = [
        hd.Wiener(
            v=drifts[difficulty] + 2 * people[who],
            a=separations[instruction] * (1 - people[who]),
            t=0.35 + people[who] / 4,
            sv=0.8,
            sz=0.2,
            st=0.12,
        )
        .sample(60, seed=seed)
        .assign(id=who, difficulty=difficulty, instruction=instruction)
        for seed, (who, difficulty, instruction) in enumerate(product(people, drifts, separations))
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

import tomllib

import numpy as np
import pandas as pd
import pytest

from hierddm.data import read_trials
from hierddm.data.audit import audit
from hierddm.data.starter import starter_model
from hierddm.errors import InputError


def test_planted_faults_are_found():
    table = pd.DataFrame(
        {
            "id": np.repeat(["good", "guesser", "hasty", "slow"], 40),
            "load": ["low", "low", "high", "high"] * 40,
            "rt": np.random.default_rng(1).uniform(0.4, 0.8, 160),
            "correct": np.arange(160) % 10 > 0,
        }
    )
    table.loc[40:79, "correct"] = [True, False] * 20
    table.loc[80:83, "rt"] = 0.05
    table.loc[120:, "rt"] *= 20
    result = audit(read_trials(table, subject="id", correct="correct"))
    assert result.factors == ["load"]
    assert result.cells[["trials", "subjects", "fewest"]].to_numpy().tolist() == [[80, 4, 20]] * 2
    assert result.subjects["accuracy"].tolist() == [0.9, 0.5, 0.9, 0.9]
    assert result.at_chance["subject"].tolist() == ["guesser"]
    assert result.unit_suspects["subject"].tolist() == ["slow"]
    assert result.fast_guesses["row"].tolist() == [80, 81, 82, 83]
    assert result.histogram.groupby("subject")["count"].sum().tolist() == [40] * 4
    assert "not above chance for 1 subject ('guesser')" in str(result)


def test_a_bare_table_has_no_accuracy_and_one_cell():
    result = audit(read_trials(pd.DataFrame({"rt": [0.5, 0.6], "response": [0, 1]})))
    assert "accuracy" not in result.subjects
    assert result.cells["trials"].tolist() == [2]


@pytest.mark.parametrize(
    ("name", "size", "people", "model"),
    [
        (
            "speed_acc.csv",
            31_351,
            17,
            {"v": "1 + frequency", **dict.fromkeys("at", "1 + condition")},
        ),
        (
            "med_dec.csv",
            10_984,
            55,
            {"v": "1 + group + difficulty", **dict.fromkeys("at", "1 + group")},
        ),
        ("raw/opensesame_size_congruity", 1536, 4, {"v": "1 + congruity + C(distance)"}),
    ],
)
def test_a_starting_model_reads_its_data(shared, name, size, people, model):
    written = tomllib.loads(starter_model(shared / "data" / name))
    trials = read_trials(shared / "data" / name, **written["data"])
    assert (len(trials), len(trials.subjects)) == (size, people)
    assert written["model"] == {"family": "wiener"} | model


def test_unknown_names_are_not_guessed():
    with pytest.raises(InputError, match=r"response times.*'x', 'y'"):
        starter_model(pd.DataFrame({"x": [0.5], "y": [1]}))

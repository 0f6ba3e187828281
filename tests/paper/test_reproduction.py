from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_shares, limit

import hierddm as hd
from hierddm import bundled
from hierddm.cli import main
from hierddm.studies.mimicry import mimicry_table
from hierddm.studies.paper import PARTS, accuracy, chapter, predictions, reproduce, sampling
from hierddm.studies.paper.experiment2 import group_data, x2_at_published
from hierddm.studies.paper.published import published_fits


def test_the_bundled_group_table_is_the_reference():
    ours = pd.read_csv(bundled.path("data/paper/experiment2_group.csv"))
    reference = pd.read_csv(Path(__file__).parents[1] / "reference/experiment2_group.csv")
    pd.testing.assert_frame_equal(ours, reference.rename(columns={"stimulus": "frequency"}))


@pytest.mark.parametrize(
    ("name", "x2"), [("wiener", 30.1), ("accumulator", 43.2), ("poisson", 59.8)]
)
def test_experiment2_at_the_published_values_and_refitted(name, x2):
    """The expected values come from an independent implementation."""
    published = published_fits("experiment2")[name]
    assert x2_at_published(published, group_data()) == pytest.approx(x2, abs=0.05)
    fit = published.fit(group_data(), start=published.values, starts=1)
    assert fit.x2 < x2 and fit.df == published.result["df"]


def test_the_wiener_refit_is_the_papers():
    published = published_fits("experiment2")["wiener"]
    fit = published.fit(group_data())
    table = published.beside(fit).query("parameter in ['v', 'a', 't']")
    assert fit.x2 <= 29.0 and len(table) == 7
    assert np.allclose(table["estimate"], table["published"], rtol=0.05)


def test_a_free_decay_goes_to_zero():
    fit = published_fits("experiment2")["ou_free_decay"].fit(group_data())
    assert list(fit.on_bound["parameter"]) == ["decay"]
    assert fit.on_bound["estimate"].item() < 0.01


@pytest.mark.parametrize(
    ("study", "name"),
    [
        ("experiment1", "ou_8"),
        ("experiment1", "accumulator_rectangular"),
        ("experiment1", "poisson"),
        ("experiment3", "wiener_criteria"),
        ("experiment3", "poisson_criteria"),
        ("van_zandt", "wiener"),
    ],
)
def test_predictions_give_the_published_parameters_back(study, name):
    published = published_fits(study)[name]
    table = published.beside(predictions.recover(published))
    assert np.allclose(table["estimate"], table["published"], rtol=0.002, atol=1e-4)


@pytest.mark.parametrize(
    ("study", "name"),
    [
        ("experiment1", "poisson"),
        ("experiment1", "lca"),
        ("experiment1", "leaky"),
        ("experiment3", "ou_criteria"),
        ("experiment3", "poisson_criteria"),
    ],
)
def test_models_fitted_to_the_same_data_predict_alike(study, name):
    fits = published_fits(study)
    distance = predictions.distance(fits[name].predict(), fits["wiener"].predict())
    assert distance["probability_gap"] < 0.03 and abs(distance["median_lag"]) < 0.02


def test_rectangular_criteria_start_at_k_rather_than_centre_on_it():
    """Only medians can tell: the paper says that this model misses the accuracies."""
    fits = published_fits("experiment1")
    ours = fits["accumulator_rectangular"]
    a = {level: x - 2 * ours.values["kappa"][level] for level, x in ours.values["a"].items()}
    lags = [
        predictions.distance(model.predict(), fits["wiener"].predict())["median_lag"]
        for model in (ours, replace(ours, values=ours.values | {"a": a}))
    ]
    assert abs(lags[0]) < 0.005 and lags[1] < -0.025


def test_only_the_larger_model_mimics_the_smaller():
    data = group_data()
    design = {"v": "frequency", "a": "condition", "sz": 0}
    models = {"small": hd.Model("wiener", sv=0, **design), "large": hd.Model("wiener", **design)}
    table = mimicry_table({name: model.fit_quantiles(data) for name, model in models.items()})
    sse = table.set_index("fitted")["sse"]
    assert sse["large"] < 1e-6 and sse["small"] > 1e-3


def test_x2_of_identical_subjects_is_near_its_chi_square_value():
    wiener = published_fits("experiment1")["wiener"]
    x2 = [sampling._experiment((wiener, 0.0, seed))["x2"] for seed in range(8)]
    # A chi-square's relative variance is 2 / df. Averaging the subjects' quantiles is not quite
    # pooling their trials, and adds up to a fifth.
    ratio, margin = np.mean(x2) / (100 * 78 / (17 * 288)), limit() * np.sqrt(2 / (78 * len(x2)))
    assert 1 - margin < ratio < 1.2 * (1 + margin)


def test_accuracy_at_a_signal_matches_a_simulation():
    rng = np.random.default_rng(0)
    drift, x = 1.0 + 0.8 * rng.standard_normal(50_000), np.zeros(50_000)
    for _ in range(200):
        x += (drift - 4 * x) * 0.002 + rng.normal(0, 0.002**0.5, len(x))
    exact = accuracy.signal_accuracy(np.array(0.4), 1.0, sv=0.8, decay=4)
    assert_shares((x > 0).mean(), exact, len(x))


def test_the_random_walk_approaches_the_diffusion():
    exact, rng = 1 / (1 + np.exp(-2.0)), np.random.default_rng(0)
    assert chapter.diffusion(2.0)[0] == pytest.approx(exact)
    # A walk overshoots each boundary by 0.5826 * sqrt(step) (Siegmund, 1979), and so is more
    # accurate than the diffusion: by 0.036 and by 0.005 here.
    steps = np.array([0.03, 0.0005])
    expected = 1 / (1 + np.exp(-2.0 * (1 + 2 * 0.5826 * np.sqrt(steps))))
    found = [chapter.random_walk(2.0, step, rng)[0] for step in steps]
    assert_shares(found, expected, chapter.WALKS)


def test_the_command_runs_one_part(tmp_path):
    assert set(PARTS) == set(reproduce.RUNS)
    command = ["reproduce", "--out", str(tmp_path), "--only", "accuracy"]
    assert [main(command), main(command)] == [0, 2]
    table = pd.read_csv(tmp_path / "accuracy.csv")
    assert np.allclose(table["ou_accuracy"], table["published"], atol=0.001)
    assert {"gaps.md", "accuracy.png"} <= {file.name for file in tmp_path.iterdir()}

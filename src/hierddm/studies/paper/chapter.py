"""The exercises of Smith & Ratcliff (2015): Q-Q plots, and a walk that becomes a diffusion."""

from concurrent.futures import Executor

import numpy as np
import pandas as pd

from hierddm.model.spec import Spec
from hierddm.pointfit.prediction import predict_quantiles
from hierddm.results.quantiles import LEVELS
from hierddm.studies.paper import figures
from hierddm.studies.paper.part import Part

# The chapter's values, times 10 for s = 1.
DRIFTS, SEPARATION, WALK_DRIFT, WALK_STEP = (4.0, 3.0, 2.0, 1.0), 1.0, 2.0, 0.001
STEPS = (0.03, 0.01, 0.003, 0.001, 0.0003, 0.0001)
WALKS = 40_000


def random_walk(v: float, step: float, rng: np.random.Generator) -> tuple[float, np.ndarray]:
    """The accuracy and correct RT quantiles of walks with increments N(v * step, step)."""
    position, times, n = np.zeros(WALKS), [], 0
    while len(position):
        n += 1
        position += rng.normal(v * step, np.sqrt(step), len(position))
        times.append(np.full(np.count_nonzero(position >= SEPARATION / 2), n * step))
        position = position[np.abs(position) < SEPARATION / 2]
    correct = np.concatenate(times)
    return len(correct) / WALKS, np.quantile(correct, LEVELS)


def diffusion(v: float) -> tuple[float, np.ndarray]:
    plain = Spec.from_keywords({"a": SEPARATION, "z": 0.5, "t": 0, "st": 0, "sv": 0, "sz": 0})
    predicted = predict_quantiles(plain, {"v": v})
    return predicted.probability[0, 1], predicted.rt[0, 1]


def run(executor: Executor | None) -> Part:
    rng = np.random.default_rng(2015)
    qq = pd.concat(
        pd.DataFrame({"v": v, "quantile": LEVELS, "diffusion": diffusion(v)[1],
                      "simulated_walk": random_walk(v, WALK_STEP, rng)[1]})
        for v in DRIFTS
    )  # fmt: skip
    fastest = qq[qq["v"] == DRIFTS[0]]
    lines = pd.DataFrame(
        {
            "v": v,
            "slope": np.polyfit(fastest["diffusion"], own["diffusion"], 1)[0],
            "r_squared": own["diffusion"].corr(fastest["diffusion"]) ** 2,
            "walk_r_squared": own["simulated_walk"].corr(fastest["simulated_walk"]) ** 2,
        }
        for v, own in qq.groupby("v", sort=False)
    )
    accuracy, quantiles = diffusion(WALK_DRIFT)
    walks = [random_walk(WALK_DRIFT, step, rng) for step in STEPS]
    convergence = pd.DataFrame({
        "step": STEPS,
        "walk_accuracy": [walk[0] for walk in walks], "diffusion_accuracy": accuracy,
        "walk_median": [walk[1][2] for walk in walks], "diffusion_median": quantiles[2],
    })  # fmt: skip
    return Part(
        "The chapter's exercises: a simulated random walk, and Q-Q plots",
        {"chapter": convergence, "chapter_qq": qq, "chapter_qq_lines": lines},
        {"chapter": figures.chapter(qq, convergence)},
    )

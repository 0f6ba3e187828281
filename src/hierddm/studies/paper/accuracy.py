"""The growth of accuracy: with time to a response signal, and with caution in free response."""

from concurrent.futures import Executor

import numpy as np
import pandas as pd
from scipy.special import erfi, ndtr, ndtri

from hierddm.likelihood.functions import probability
from hierddm.likelihood.process import Process
from hierddm.likelihood.rows import Intervals
from hierddm.studies.paper import figures
from hierddm.studies.paper.part import Part
from hierddm.studies.paper.published import paper_tables


def signal_accuracy(time: np.ndarray, v: float, sv: float = 0.0, decay: float = 0.0) -> np.ndarray:
    """The chance that evidence with no boundaries lies above its start at the signal (s = 1)."""

    def gathered(rate: float) -> np.ndarray:
        return -np.expm1(-rate * time) / rate if rate else time

    return ndtr(v * gathered(decay) / np.sqrt(gathered(2 * decay) + (sv * gathered(decay)) ** 2))


def ou_accuracy(a: np.ndarray, v: float, decay: float) -> np.ndarray:
    """From the scale function, which is exact even where decisions would take days."""
    lower, start, upper = (erfi(np.sqrt(decay) * (x - v / decay)) for x in (-a / 2, 0.0, a / 2))
    return (start - lower) / (upper - lower)


def wiener_accuracy(a: np.ndarray, v: float, sv: float) -> np.ndarray:
    process = Process("wiener")
    theta = process.theta({"v": v, "a": a, "z": 0.5, "t": 0.0, "st": 0.0, "sv": sv, "sz": 0.0})
    return probability(process, theta, Intervals(np.arange(len(a)), side=1))


def repeated_samples(mean: float, criterion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """d' and the mean number of unit-normal samples taken until one lies beyond +-criterion."""
    hit, false_alarm = ndtr(mean - criterion), ndtr(-mean - criterion)
    return 2 * ndtri(hit / (hit + false_alarm)), 1 / (hit + false_alarm)


def run(executor: Executor | None) -> Part:
    paper = paper_tables()["accuracy"]
    v, decay, samples = paper["v"], paper["decay"], paper["samples"]
    # With this drift variability the Wiener model has the OU model's response-signal asymptote.
    sv = np.sqrt(decay / 2)
    printed = np.array(paper["printed_separations"])
    summary = pd.DataFrame({
        "printed_separation": printed,
        "a": 2 * printed,
        "ou_accuracy": ou_accuracy(2 * printed, v=v, decay=decay),
        "published": paper["accuracies"],
        "wiener_accuracy": wiener_accuracy(2 * printed, v=v, sv=sv),
        "signal_asymptote": ndtr(v / sv),
    })  # fmt: skip
    time, a = np.linspace(0.005, 3, 600), np.linspace(0.1, 2 * printed.max(), 40)
    signal = pd.DataFrame({
        "time": time,
        "ou": signal_accuracy(time, v, decay=decay),
        "wiener": signal_accuracy(time, v, sv=sv),
    })  # fmt: skip
    free = pd.DataFrame({
        "a": a,
        "ou": ou_accuracy(a, v=v, decay=decay),
        "wiener": wiener_accuracy(a, v=v, sv=sv),
    })  # fmt: skip
    d_prime, steps = repeated_samples(samples["mean"], np.array(samples["criterion"]))
    sampled = pd.DataFrame({
        "criterion": samples["criterion"],
        "d_prime": d_prime, "published_d_prime": samples["d_prime"],
        "steps": steps, "published_steps": samples["steps"],
    })  # fmt: skip
    return Part(
        "The growth of accuracy",
        {"accuracy": summary, "accuracy_signal": signal, "accuracy_free": free,
         "accuracy_samples": sampled},
        {"accuracy": figures.accuracy(signal, free, summary)},
    )  # fmt: skip

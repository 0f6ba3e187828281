"""Real people split at random, and real trials labelled at random: every true difference is 0."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

import hierddm as hd
from findings.fitting import PLAIN, SHORT, interval, mixing

MODELS = {"sz = 0": ({"sz": 0}, 200), "plain": (PLAIN, 400)}
"""What each fixes, and the most trials that it takes from a person."""
WORDS = ["high", "low", "very_low"]
NONWORDS = [f"nw_{level}" for level in WORDS]


class Study(NamedTuple):
    rows: str
    reading: dict
    columns: dict
    """What v, a and t depend on in the study itself."""
    cells: dict
    """For each of them, the sets of cells in which the halves are compared."""


def each(column, *levels):
    return {level: {column: level} for level in levels}


INSTRUCTIONS = {"all": {}} | each("condition", "accuracy", "speed")
EMPHASES = {"all": {}} | each("emphasis", "accuracy", "neutral", "speed")
STUDIES = {
    "speed_acc": Study(
        "not censor",
        {"subject": "id", "upper": "word", "rt_range": (0.18, 3.0)},
        {"v": "frequency", "a": "condition", "t": "condition"},
        {
            "v": {"words": {"frequency": WORDS}, "nonwords": {"frequency": NONWORDS}}
            | each("frequency", *WORDS, *NONWORDS),
            "a": INSTRUCTIONS,
            "t": INSTRUCTIONS,
        },
    ),
    "forstmann2008": Study(
        "rt > 0",
        {"subject": "subject", "upper": "right", "stimulus": "stimulus", "rt_range": (0.25, 1.5)},
        dict.fromkeys("vat", "emphasis"),
        dict.fromkeys("vat", EMPHASES),
    ),
    "med_dec": Study(
        "group == 'novice'",
        {"subject": "id", "upper": "blast", "deadline": 5.0},
        {"v": "classification * difficulty", "a": "1", "t": "1"},
        {
            "v": each("classification", "blast", "non-blast")
            | {
                f"{kind}, {ease}": {"classification": kind, "difficulty": ease}
                for kind in ("blast", "non-blast")
                for ease in ("easy", "hard")
            },
            "a": {"all": {}},
            "t": {"all": {}},
        },
    ),
}


@cache
def _rows(data, name):
    return pd.read_csv(data / f"{name}.csv").query(STUDIES[name].rows)


def halved(name, kind, data, seed):
    """Drift, caution and non-decision time may all differ by either split, in any condition."""
    study, rng = STUDIES[name], np.random.default_rng(seed)
    person, (fixed, most) = study.reading["subject"], MODELS[kind]
    rows = _rows(data, name).sample(frac=1, random_state=rng).groupby(person).head(most)
    ranks = {who: k for k, who in enumerate(rng.permutation(rows[person].unique()))}
    halves = {"people": rows[person].map(ranks), "trials": rows.groupby(person).cumcount()}
    rows = rows.assign(**{split: np.where(k % 2, "A", "B") for split, k in halves.items()})
    formulas = {key: f"(people + trials) * ({columns})" for key, columns in study.columns.items()}
    model = hd.Model(**formulas, **fixed)
    fit = model.fit(hd.read_trials(rows, **study.reading), seed=seed, **SHORT)
    return [
        {"split": split, "cells": label}
        | interval(fit, key, cells | {split: "A"}, cells | {split: "B"})
        | mixing(fit)
        for split in halves
        for key, sets in study.cells.items()
        for label, cells in sets.items()
    ]

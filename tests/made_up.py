"""Simulated studies that no `Model` made."""

import numpy as np
import pandas as pd

import hierddm as hd

PLAIN = {"sv": 0, "sz": 0, "st": 0}
SHORT = {"chains": 2, "draws": 200, "cores": 1, "seed": 1, "progress": False}
CONTROL, PATIENT = {"group": "control"}, {"group": "patient"}


def layout(people, trials, **within):
    levels = [range(people), *within.values(), range(trials)]
    rows = pd.MultiIndex.from_product(levels, names=["id", *within, "trial"]).to_frame(index=False)
    return rows.assign(group=np.where(rows.id % 2, "patient", "control"))


def spread_out(rows, seed=0):
    """A standard score for each person. Each group's are normal quantiles, so the groups match."""
    from scipy.stats import norm

    each, rng = (rows.id.max() + 2) // 2, np.random.default_rng(seed)
    scores = [rng.permutation(norm.ppf((np.arange(each) + 0.5) / each)) for _ in range(2)]
    return np.column_stack(scores).ravel()[rows.id]


def answered(rows, seed=1, **values):
    broad = {name: np.broadcast_to(np.asarray(x, float), len(rows)) for name, x in values.items()}
    sample = hd.Wiener(**broad).sample(seed=seed)
    return rows.assign(rt=sample.rt.to_numpy().round(4), acc=sample.upper.to_numpy(int))


def read(rows, **keywords):
    return hd.read_trials(rows, **{"subject": "id", "correct": "acc"} | keywords)


def row_of(table, parameter, **cell):
    for column, value in {"parameter": parameter, **cell}.items():
        table = table[table[column] == value]
    assert len(table) == 1
    return table.iloc[0]

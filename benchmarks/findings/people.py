"""Simulated people who break the model's assumptions. Only the decisions are the model's own."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import hierddm as hd
from findings.fitting import SHORT, interval, mixing

PEOPLE, TRIALS = 20, 80
DRIFTS = {"easy": 2.4, "hard": 1.2}
CONTROL, PATIENT = {"group": "control"}, {"group": "patient"}
EASY, HARD = {"task": "easy"}, {"task": "hard"}


def layout(people=PEOPLE, trials=TRIALS):
    """Tasks come in blocks, in an order that alternates within each group."""
    who, trial = np.divmod(np.arange(2 * people * trials), 2 * trials)
    return pd.DataFrame({
        "id": who,
        "group": np.where(who % 2, "patient", "control"),
        "task": np.where((trial // trials + who // 2) % 2, "hard", "easy"),
    })  # fmt: skip


def answered(rows, rng, **values):
    values = {"sv": 0.8, "sz": 0.2, "st": 0.12} | values
    broad = {name: np.broadcast_to(np.asarray(x, float), len(rows)) for name, x in values.items()}
    sample = hd.Wiener(**broad).sample(seed=rng)
    return rows.assign(rt=sample["rt"].round(3).to_numpy(), acc=sample["upper"].to_numpy(int))


def read(rows):
    return hd.read_trials(rows, subject="id", correct="acc")


def normal_people(rows, rng, draw=None):
    """Standard scores, one for each person."""
    return (draw or rng.standard_normal)(rows["id"].max() + 1)[rows["id"]]


def _study(kind, rng):
    rows = layout()
    draw = {
        "skewed": lambda n: rng.exponential(size=n) - np.log(2),
        "outlying": lambda n: rng.standard_normal(n) * np.where(rng.random(n) < 0.1, 3, 0.7),
    }.get(kind)
    ability, caution, speed = (normal_people(rows, rng, draw) for _ in range(3))
    v = rows["task"].map(DRIFTS).to_numpy() * np.exp(0.25 * ability)
    a, t = 1.3 * np.exp(0.15 * caution), 0.38 * np.exp(0.1 * speed)
    if kind == "drifting attention":
        # A slow wander with an SD of 1, and tiring over the session.
        noise = rng.standard_normal((PEOPLE, 2 * TRIALS + 300)) * np.sqrt(1 - 0.98**2)
        wander = lfilter([1], [1, -0.98], noise)[:, 300:].ravel()
        late = np.tile(np.linspace(-1, 1, 2 * TRIALS), PEOPLE)
        v, a = v * np.exp(0.3 * wander - 0.1 * late), a * np.exp(0.08 * wander - 0.05 * late)
    rows = answered(rows, rng, v=v, a=a, t=t)
    if kind == "guessers":
        # Only patients guess or stray, which must not pass for a difference in v, a or t.
        shares = rng.choice([0.0, 0.05, 0.2], PEOPLE)[rows["id"]] * (rows["group"] == "patient")
        lost = rng.random(len(rows)) < shares
        fast = rng.random(len(rows)) < 0.8
        times = np.where(
            fast, rng.gamma(9, 0.02, len(rows)), 0.5 + rng.lognormal(0.3, 1, len(rows))
        )
        rows["rt"] = rows["rt"].mask(lost, times.round(3))
        rows["acc"] = rows["acc"].mask(lost, rng.integers(0, 2, len(rows)))
    return rows


def unlike_the_model(kind, data, seed):
    """The groups are alike in v, a and t, and the tasks in a and t."""
    trials = read(_study(kind, np.random.default_rng(seed)))
    model = hd.Model(v="group * task", a="group + task", t="group + task")
    fit = model.fit(trials, seed=seed, **SHORT)
    asked = {
        "groups": [(name, CONTROL, PATIENT) for name in "vat"],
        "groups, easy": [("v", CONTROL | EASY, PATIENT | EASY)],
        "groups, hard": [("v", CONTROL | HARD, PATIENT | HARD)],
        "groups by task": [("v", EASY, HARD, (CONTROL, PATIENT))],
        "tasks": [(name, EASY, HARD) for name in "at"],
    }
    return [
        {"cells": label, **interval(fit, *contrast), **mixing(fit)}
        for label, contrasts in asked.items()
        for contrast in contrasts
    ]


def additive_trials(rng):
    """People who differ as a hierarchy with no gain or lean has it. Patients are 0.4 lower in v."""
    rows = layout()
    sign = np.where(rows["task"] == "easy", 1, -1)
    level, effect, caution, heed, speed = (normal_people(rows, rng) for _ in range(5))
    v = rows["task"].map(DRIFTS) - 0.4 * (rows["group"] == "patient")
    a = 1.3 * np.exp(0.15 * caution + sign * (0.05 + 0.04 * heed))
    t = 0.38 * np.exp(0.1 * speed)
    return read(answered(rows, rng, v=v + 0.4 * level + 0.15 * sign * effect, a=a, t=t))


ADDITIVE_CONTRASTS = {
    "v, tasks": (("v", EASY, HARD), 1.2),
    "v, groups": (("v", CONTROL, PATIENT), 0.4),
    "v, groups, easy": (("v", CONTROL | EASY, PATIENT | EASY), 0.4),
    "a, tasks": (("a", EASY, HARD), 2.6 * np.sinh(0.05)),
    "a, groups": (("a", CONTROL, PATIENT), 0.0),
    "t, tasks": (("t", EASY, HARD), 0.0),
    "t, groups": (("t", CONTROL, PATIENT), 0.0),
}


def widths(data, seed):
    """The default model, beside the one that made the people, with wide normal priors."""
    trials, rows = additive_trials(np.random.default_rng(seed)), []
    formulas = {"v": "group * task", "a": "group + task", "t": "group + task"}
    additive = {name: f"{formulas[name]} + (task || id)" for name in formulas}
    wide = {"v": {"effect": 2.0}, "a": {"effect": 0.3}, "t": {"effect": 0.15, "subject": 0.25}}
    models = {
        "default": hd.Model(**formulas),
        "additive": hd.Model(**formulas | additive, priors=wide, contaminant_max=4),
    }
    for name, model in models.items():
        fit = model.fit(trials, seed=seed, **SHORT)
        for label, (contrast, truth) in ADDITIVE_CONTRASTS.items():
            rows.append(
                {"model": name, "contrast": label, "truth": truth, **interval(fit, *contrast)}
            )
    return rows

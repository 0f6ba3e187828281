"""A model may not read the outcome, under any name."""

import numpy as np
import pandas as pd
import pytest
from made_up import answered, layout, read

import hierddm as hd

STIMULUS = {"response": "key", "upper": "yes", "stimulus": "truth", "correct": None}
RESPONSE = STIMULUS | {"stimulus": None}


@pytest.fixture(scope="module")
def rows():
    rows = layout(4, 60, task=["easy", "hard"])
    rows = answered(rows, v=np.where(rows.task == "easy", 3, 0.7), a=1.3, t=0.3 + 0.1 * rows.id)
    truth = rows.trial % 2 == 0
    rows["truth"], rows["key"] = (np.where(x, "yes", "no") for x in (truth, truth == rows.acc))
    rts = rows.groupby("id").rt
    return rows.assign(
        feedback=rows.acc.map({1: "good", 0: "bad"}),
        message=rows.acc.map({1: "good", 0: "bad"}).mask(rows.rt > rows.rt.quantile(0.98), "late"),
        coherence=np.where(truth, 1, -1) * (rows.trial // 2 % 5),
        kind=rows.key + rows.truth,
        choice=rows.key.str.upper(),
        signed=rows.rt * (2 * rows.acc - 1),
        ms=1000 * rows.rt,
        z_rt=(rows.rt - rts.transform("mean")) / rts.transform("std"),
        slow=rows.rt > rts.transform("median"),
        fifth=rows.groupby(["id", "task"]).rt.transform(pd.qcut, 5, labels=False),
        last_rt=rts.shift(fill_value=0.5),
        last_acc=rows.acc.shift(fill_value=1),
        pupil=rows.rt + np.random.default_rng(0).normal(0, 0.3, len(rows)),
    )


@pytest.mark.parametrize(
    ("formula", "reading"),
    [
        *((name, {}) for name in ("acc", "rt", "log(rt)", "upper", "1 + (1 | acc)", "feedback")),
        *(
            (name, {})
            for name in ("message", "kind", "signed", "ms", "z_rt", "slow", "task + fifth")
        ),
        ("key * truth", {}),
        *((name, STIMULUS) for name in ("key", "choice", "acc", "feedback")),
        *((name, RESPONSE) for name in ("choice", "acc", "truth + feedback")),
    ],
)
def test_an_outcome_is_refused_by_every_estimator(rows, formula, reading):
    model, trials = hd.Model(v=formula), read(rows, **reading)
    for call in (
        model.describe,
        model.fit,
        model.fit_ml,
        *[model.fit_quantiles] * ("|" not in formula),
    ):
        with pytest.raises(hd.InputError, match="cannot be told them"):
            call(trials)


@pytest.mark.parametrize("reading", [{}, STIMULUS, RESPONSE])
def test_what_merely_predicts_the_outcome_is_accepted(rows, reading):
    model = hd.Model(v="task * truth + last_acc", a="last_rt + pupil + trial + group")
    assert "Slopes:" in model.describe(read(rows, **reading))


def test_accuracy_is_told_from_a_stimulus_that_is_uneven_or_signed(rows):
    uneven = rows[(rows.truth == "yes") | (rows.trial < 24)]
    for kept in (uneven, rows[["id", "rt", "key", "acc", "coherence"]]):
        with pytest.raises(hd.InputError, match="from which the accuracy can be told"):
            hd.Model(a="acc").describe(read(kept, **RESPONSE))
    guessing = uneven[(uneven.acc == 0) | (uneven.trial % 5 == 0)]
    assert "Factors: truth" in hd.Model(v="truth").describe(read(guessing, **RESPONSE))


@pytest.mark.parametrize("name", ["corrAns", "correct_side", "has_error"])
def test_a_stimulus_whose_name_sounds_like_accuracy_is_accepted(rows, name):
    trials = read(rows.rename(columns={"truth": name}), **RESPONSE)
    assert f"Factors: {name}" in hd.Model(v=name).describe(trials)


def test_a_planned_design_with_stand_in_rts_is_accepted(rows):
    assert len(hd.Model(v="task").prior_predictive(read(rows.assign(rt=0.5)), draws=1))


def test_people_who_never_err_are_told_how_to_go_on(rows):
    perfect, model = rows.assign(key=rows.truth), hd.Model(v="truth")
    with pytest.raises(hd.InputError, match="nobody erred, give stimulus="):
        model.describe(read(perfect, **RESPONSE))
    assert "Stimulus coding" in model.describe(read(perfect, **STIMULUS))

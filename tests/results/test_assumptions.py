"""The verdict on what a model assumes: its equalities, its priors and its limits."""

import numpy as np
import pytest
from made_up import PLAIN, SHORT, answered, layout, read, spread_out
from monte_carlo import CHANCE
from scipy import stats

import hierddm as hd
from hierddm.bayes.score_tests import wanted_terms

pytestmark = pytest.mark.filterwarnings("ignore::hierddm.errors.ConvergenceWarning")
ROWS = layout(14, 150, task=["easy", "hard"])
HARD, PATIENT = (ROWS.task == "hard").to_numpy(), (ROWS.group == "patient").to_numpy()
USUAL = {
    "v": (2.2 - HARD) * (1 + 0.1 * spread_out(ROWS)), "a": 1.3 * np.exp(0.1 * spread_out(ROWS, 1)),
    "t": 0.38 * np.exp(0.1 * spread_out(ROWS, 2)), "sv": 0.8, "sz": 0.2, "st": 0.12,
}  # fmt: skip


@pytest.mark.parametrize(
    ("formulas", "truth", "advice"),
    [
        ({"v": "task"}, {"t": USUAL["t"] + 0.03 * HARD}, 'Refit with t="task"'),
        ({"v": "group * task"}, {"t": USUAL["t"] * (1 + PATIENT)}, 'Refit with t="group"'),
        ({"v": "group * task"}, {"sv": 0.1 + 2.4 * PATIENT}, 'Refit with sv="group"'),
        ({"v": "group + task"}, {"v": 3 - 2.5 * (HARD ^ PATIENT)}, 'v="group + task + group:task"'),
        (
            {"v": "task + (1 | id)"},
            {"v": 2 + (HARD - 0.5) * spread_out(ROWS)},
            "Add (task | subject)",
        ),
    ],
)
def test_the_term_that_is_missing_leads_the_list(formulas, truth, advice):
    verdict = hd.Model(**formulas).fit(read(answered(ROWS, **USUAL | truth)), **SHORT).verdict()
    assert advice in verdict.missing_terms[0]
    assert verdict.missing_terms[0] in str(verdict)


def test_a_right_model_seldom_wants_a_term():
    """At its stated 2% there would be more than 5 in 20 less than once in 10,000 runs."""
    rows, alarms = layout(8, 40, task=["easy", "hard"]), 0
    for seed in range(20):
        v = 2.2 - (rows.task == "hard") + 0.3 * np.random.default_rng(seed).normal(size=8)[rows.id]
        trials = read(answered(rows, seed, v=v, a=1.3, t=0.38, st=0.12))
        record = (
            hd.Model(v="group * task", sv=0, sz=0)
            .fit(trials, **SHORT | {"chains": 1, "draws": 100})
            .record
        )
        wanted, tested = wanted_terms(record.model, record.draws)
        alarms += bool(wanted)
    assert tested == 6
    assert alarms <= stats.binom.isf(CHANCE, 20, 0.03)


def test_a_prior_that_clashes_leads_the_verdict():
    trials = read(answered(ROWS[ROWS.id < 4], v=1.5, a=1.4, t=0.4))
    model = hd.Model(v="task", priors={"t": {"median": 0.05, "sd": 0.1}}, **PLAIN)
    fit = model.fit(trials, **SHORT)
    assert "clashes with the data" in fit.verdict().on_fit[1]
    assert 'priors={"t": ' in fit.verdict().clashes[0]
    assert "clashes with the data" in fit.report().html.split('id="data"')[0]


def test_an_estimate_on_its_limit_is_named():
    trials = read(answered(layout(4, 1500), v=2.5, a=1.2, t=0.3, sz=0.97))
    (limit,) = hd.Model(sv=0, st=0).fit(trials, **SHORT).verdict().limits
    assert limit.startswith("sz presses on its limit")


def test_the_methods_state_what_a_reviewer_needs():
    rows = answered(ROWS[ROWS.id < 5], v=1.5, a=1.4, t=0.3)
    trials = read(rows, exclude={"id": [4]}, deadline=1.2, rt_range=(0.35, None))
    fit = hd.Model(v="task", a="group", **PLAIN).fit(trials, **SHORT | {"draws": 30})
    methods = " ".join(fit.report().html.split('id="methods"')[1].split())
    for fact in (
        "exclude: id: 300", "That removed 1 subject", "RTs below 0.35 s were trimmed",
        f"The deadline was 1.2 s, and {trials.omitted.sum()} trials", "v depended on task.",
        "a depended on group.", "normal gain", "120 warm-up iterations", "fast guesses",
    ):  # fmt: skip
        assert fact in methods

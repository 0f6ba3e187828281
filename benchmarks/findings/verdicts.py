"""Whether the verdict names a term that is missing, and keeps quiet when none is."""

import numpy as np

import hierddm as hd
from findings.fitting import SHORT
from findings.people import DRIFTS, answered, layout, normal_people, read

CASES = {
    "nothing is missing": ({"v": "group * task"}, None),
    "t differs by 30 ms between tasks": ({"v": "task"}, "t: task"),
    "a differs by 10% between tasks": ({"v": "task"}, "a: task"),
    "sv is 0.4 in one group and 1.6 in the other": ({"v": "group * task"}, "sv: group"),
}


def verdict(case, data, seed):
    (formulas, missing), rng = CASES[case], np.random.default_rng(seed)
    rows = layout(16, 100)
    hard, patient = (rows["task"] == "hard").to_numpy(), (rows["group"] == "patient").to_numpy()
    values = {
        "v": rows["task"].map(DRIFTS) * (1 + 0.2 * normal_people(rows, rng)),
        "a": 1.3
        * np.exp(0.15 * normal_people(rows, rng))
        * (1 + 0.1 * hard * (missing == "a: task")),
        "t": 0.38 * np.exp(0.1 * normal_people(rows, rng)) + 0.03 * hard * (missing == "t: task"),
        "sv": 0.4 + 1.2 * patient if missing == "sv: group" else 0.8,
    }
    fit = hd.Model(**formulas).fit(read(answered(rows, rng, **values)), seed=seed, **SHORT)
    found = fit.verdict()
    named = [f"{term.parameter}: {term.term}" for term in found.wanted]
    others = found.clashes or found.limits or set(named) - {missing}
    checks = found.misses or found.badly_fitted or found.doubtful
    return [{
        "named": named, "names it first": named[:1] == [missing], "other doubts": bool(others),
        "any alarm": bool(found.doubts or checks),
    }]  # fmt: skip

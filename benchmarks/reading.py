"""The reader's checks: how often they trouble clean studies, what they find, and what they cost.

    python benchmarks/reading.py DATA_FOLDER [walls real cost]    # about 10 minutes for all

It fills the tables of docs/reading-checks.md. Run `cost` on an idle machine.
"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from parts.timing import once
from records import fill_table, read_results, write_result

import hierddm as hd
from hierddm.likelihood.contaminants import GuessesAndStrays, RtScale

# The checks' constants were chosen on other studies of the same kinds.
CLEAN_SEEDS, TRIMMED_SEEDS = range(10_000, 12_000), range(20_000, 20_400)
ACCURACY = {"subject": "subject", "correct": "correct"}
REAL = {
    "speed_acc": {"subject": "id", "upper": "word", "exclude": {"censor": [True]}},
    "rr98": {"subject": "id", "upper": "light", "exclude": {"outlier": [True]}},
    "cavanagh_theta": {"subject": "subj_idx"},
    "med_dec": {"subject": ["group", "id"], "upper": "blast", "deadline": 5},
    "vonbastian2016_simon": {"subject": "ID", "correct": "accuracy"},
    "forstmann2008": {"subject": "subject", "upper": "right", "stimulus": "stimulus"},
    "pratte2010_stroop3": ACCURACY | {"omissions": "drop"},
    "ulrich2015_flanker": ACCURACY,
    "ulrich2015_simon": ACCURACY,
    "roitman2002": ACCURACY,
    "hddm_pst_rl": ACCURACY,
    "fontanesi2019_rl": ACCURACY,
}
CHECKS = {
    "reading.refuse_duplicates": None,
    "reading.refuse_shared_ids": None,
    "screens.drop_instructions": None,
    "screens.separate_from_timeouts": None,
    "timeouts.omit_piles": False,
    "timeouts._scored_as_errors": False,
    "truncation.truncate_at_walls": None,
}
"""Each with what it returns when it finds nothing."""


def process(rng, rows, family):
    spread = rng.choice([0, 1, 1, 1.5])

    def personal(sd):
        return np.exp(spread * sd * rng.normal(size=rows.subject.max() + 1)[rows.subject])

    t = rng.uniform(0.2, 0.45) * personal(0.12)
    v = rng.uniform(0.2, 2) * personal(0.25) * (1 + rng.random() * rows.ease.to_numpy())
    a = rng.uniform(0.6, 1.3) * personal(0.2) * (1 + rng.random() * rows.caution.to_numpy())
    times = {"t": t, "st": np.minimum(rng.uniform(0.05, 0.25), t)}
    if family == "plain":
        return hd.Wiener(v=1.5 * v, a=1.2 * a, t=t, z=rng.uniform(0.35, 0.65))
    if family == "wiener":
        return hd.Wiener(v=1.5 * v, a=1.2 * a, sv=1.5 * rng.random(), sz=rng.random() / 2, **times)
    if family == "ou":
        return hd.OU(v=1.5 * v, a=np.minimum(1.2 * a, 1.6), sv=0.5, decay=4 * rng.random(), **times)
    own = hd.Model(family).spec.process.family.parameters
    usual = {parameter.name: parameter.prior.median for parameter in own}
    kind = hd.Accumulator if family == "accumulator" else hd.PoissonCounter
    return kind(**usual | {"v": usual["v"] * v, "a": usual["a"] * a}, **times)


def study(seed, families=("wiener",) * 3 + ("plain",) * 2 + ("ou", "accumulator", "poisson")):
    """1 to 40 people with 20 to 5,000 trials in each of 1, 2 or 4 cells, some with contaminants."""
    rng = np.random.default_rng(seed)
    people, trials = rng.choice([1, 2, 4, 10, 20, 40]), rng.choice([20, 50, 100, 200, 500])
    trials = trials if seed % 25 else 5000 if people < 5 else 1000
    levels = range(people), range(rng.choice([1, 2, 4])), range(trials)
    rows = pd.MultiIndex.from_product(levels, names=["subject", "cell", "trial"]).to_frame(
        index=False
    )
    rows = rows.assign(ease=rows.cell % 2, caution=rows.pop("cell") // 2)
    sample = process(rng, rows, rng.choice(families)).sample(seed=seed)
    rt, stray = sample.rt.to_numpy(copy=True), rng.random(len(rows)) < 0.02
    kind = rng.choice(["none", "none", "uniform", "default"])
    if kind == "uniform":
        rt[stray] = rng.uniform(0.01, rng.choice([4, 5]), stray.sum())
    elif kind == "default":
        rt[stray] = GuessesAndStrays.suiting(RtScale.of(rt)).draw(np.full(stray.sum(), 0.5), rng)
    step = rng.choice([1e-6, 1e-3, 1e-3, 1e-3, 0.01, 1 / 60])
    return rows.assign(rt=np.maximum(np.rint(rt / step), 1) * step, correct=sample.upper.to_numpy())


def trimmings(rows):
    """Which rows each keeps, and the end of `Trials.limits` that it sets."""
    rt, own = rows.rt, rows.groupby("subject").rt
    cell = rows.groupby(["subject", "ease", "caution"]).rt
    return {
        "one deadline, about 30% lost": (rt <= round(rt.quantile(0.7), 1), 1),
        "one upper limit, about 3% lost": (rt <= round(rt.quantile(0.97), 1), 1),
        "one lower limit, 5% or more lost": (rt >= np.ceil(rt.quantile(0.05) * 20) / 20, 0),
        "each person's slowest 20%": (rt < own.transform("quantile", 0.8), 1),
        "each person's slowest 5%": (rt < own.transform("quantile", 0.95), 1),
        "each person's fastest 10%": (rt > own.transform("quantile", 0.1), 0),
        "2.5 SDs above each cell's mean": (
            rt < cell.transform("mean") + 2.5 * cell.transform("std"),
            1,
        ),
    }


def walls(_):
    stopped = walled = 0
    for seed in CLEAN_SEEDS:
        rows, keywords = study(seed), dict(ACCURACY)
        if seed % 3 == 0:  # a deadline, with its timeouts scored as errors
            keywords["deadline"] = limit = (
                np.ceil(10 * rows.rt.quantile(0.8 + seed % 20 / 100)) / 10
            )
            rows.loc[rows.rt > limit, ["rt", "correct"]] = [np.nan, False]
        try:
            walled += hd.read_trials(rows, **keywords).truncated
        except hd.InputError as error:
            stopped += 1
            print(seed, error)
    counts = {"clean studies": len(CLEAN_SEEDS), "stopped": stopped, "given a wall": walled}
    write_result("reading", "clean", [counts])
    found = []
    for rows in (study(seed, ("wiener", "plain")) for seed in TRIMMED_SEEDS):
        if 600 <= len(rows) <= 30_000 and rows.trial.max() >= 49:
            found.append({
                name: np.isfinite(hd.read_trials(rows[kept], **ACCURACY).limits[end]).mean()
                for name, (kept, end) in trimmings(rows).items()
            })  # fmt: skip
    shares = pd.DataFrame(found).mean().items()
    table = [{"cut": k, "studies": len(found), "trials truncated": f"{x:.0%}"} for k, x in shares]
    write_result("reading", "trimmed", table)


def real(folder):
    table = []
    for name, keywords in REAL.items():
        trials = hd.read_trials(folder / f"{name}.csv", **keywords)
        limits = [line for line in trials.describe() if "truncated" in line and line[-1] == "s"]
        table.append({"data": name, "trials": len(trials), "found": "; ".join(limits) or "nothing"})
    write_result("reading", "real", table)


def cost(folder):
    """speed_acc.csv's people, copied under new ids with a little noise. The best of three."""
    rows, table = (
        pd.read_csv(folder / "speed_acc.csv").query("0 < rt < 20 and response != 'error'"),
        [],
    )
    rng, keywords = np.random.default_rng(0), {"subject": "id", "upper": "word"}
    for copies in (8, 32):
        many = pd.concat([rows.assign(id=rows.id + 100 * k) for k in range(copies)])
        many["rt"] = (many.rt * rng.lognormal(0, 0.1, len(many))).round(3).clip(lower=0.001)
        with tempfile.TemporaryDirectory() as scratch:
            many.to_csv(file := Path(scratch, "many.csv"), index=False)
            trimmed = many[many.rt <= 1.5]
            for name, source in {
                "CSV": file,
                "DataFrame": many,
                "trimmed DataFrame": trimmed,
            }.items():

                def seconds(source=source):
                    return min(
                        once(lambda: hd.read_trials(source, **keywords))[0] for _ in range(3)
                    )

                whole = seconds()
                with ExitStack() as stack:
                    for check, nothing in CHECKS.items():
                        stack.enter_context(patch(f"hierddm.data.{check}", return_value=nothing))
                    bare = seconds()
                table.append({
                    "source": name, "rows": len(many), "seconds": round(whole, 2),
                    "without the checks": round(bare, 2), "added": f"{whole / bare - 1:.0%}",
                })  # fmt: skip
    write_result("reading", "cost", table)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (walls, real, cost)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", choices=[*parts, "docs"])
    args = parser.parse_args()
    for name in (name for name in args.parts or parts if name != "docs"):
        parts[name](args.data)
    for name, rows in read_results("reading").items():
        print(pd.DataFrame(rows).to_string(index=False))
        fill_table("docs/reading-checks.md", name, pd.DataFrame(rows))

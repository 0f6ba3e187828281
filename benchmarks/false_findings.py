"""The defaults against studies that the model did not make. It fills docs/false-findings.md.

    python benchmarks/false_findings.py DATA_FOLDER [PART ...]

With no parts named it runs them all, which takes over an hour on two cores. A part's name may be
cut short to pick several. Run it again to carry on, and delete the work folder to start afresh.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import json
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd
from findings import bayes_factors, people, splits, verdicts
from records import ROOT, fill_table, read_results, write_result

PAGE = "docs/false-findings.md"
KINDS = ("skewed", "outlying", "guessers", "drifting attention")


def percent(share):
    return f"{share:.1%}"


def false_findings(rows):
    shares = rows.groupby(["parameter", "cells"])["found"].mean()
    fits = rows.drop_duplicates("seed")
    return [{
        "fits": len(fits), "contrasts": len(shares), "false findings": percent(shares.mean()),
        "worst contrast": f"{percent(shares.max())} ({': '.join(shares.idxmax())})",
        "R-hat over 1.1": int((fits["r_hat"] > 1.1).sum()),
        "divergent": int((fits["divergences"] > 0).sum()),
    }]  # fmt: skip


def by_split(rows):
    return [{"split": name} | false_findings(own)[0] for name, own in rows.groupby("split")]


def relative_widths(rows):
    rows = rows.assign(width=rows["upper"] - rows["lower"])
    rows["covered"] = rows["truth"].between(rows["lower"], rows["upper"])
    means = rows.groupby(["model", "contrast"], sort=False)[["width", "found", "covered"]].mean()
    ours, theirs = means.loc["default"], means.loc["additive"]
    return [
        {"contrast": name, "studies": rows["seed"].nunique(),
         "width, as a share": f"{ours.width[name] / theirs.width[name]:.2f}",
         "found": f"{ours.found[name]:.0%} ({theirs.found[name]:.0%})",
         "covered": f"{ours.covered[name]:.0%} ({theirs.covered[name]:.0%})"}
        for name in ours.index
    ]  # fmt: skip


def alarms(rows):
    counts = rows[["names it first", "other doubts", "any alarm"]].sum()
    return [{"fits": len(rows), **{name: int(count) for name, count in counts.items()}}]


def ratios(rows):
    rows = rows.drop(columns="seed").assign(ratio=rows["bf10"] / rows["brute force"])
    return rows.map(lambda x: f"{x:.3g}" if isinstance(x, float) else x).to_dict("records")


# For each part: its table on the page, its label there, one replicate, how many, and the summary.
PARTS = {
    **{
        f"{prefix}-{name}": (
            "splits", {"study": name, "model": kind}, partial(splits.halved, name, kind), 200,
            by_split,
        )
        for prefix, kind, names in (
            ("splits", "sz = 0", splits.STUDIES), ("plain", "plain", ["speed_acc"])
        )
        for name in names
    },
    **{
        f"simulated-{kind.split()[0]}": (
            "simulated", {"people": kind}, partial(people.unlike_the_model, kind), 30,
            false_findings,
        )
        for kind in KINDS
    },
    "widths": ("widths", {}, people.widths, 24, relative_widths),
    **{
        f"verdict-{case.split()[0]}": (
            "verdict", {"truth": case}, partial(verdicts.verdict, case),
            16 if missing else 80, alarms,
        )
        for case, (_, missing) in verdicts.CASES.items()
    },
    "bayes": ("bayes", {}, bayes_factors.against_brute_force, len(bayes_factors.RUNGS), ratios),
}  # fmt: skip


def replicate(part, data, work, seed):
    if not (file := work / part / f"{seed}.json").exists():
        with warnings.catch_warnings(action="ignore"):  # short fits miss the convergence rule
            rows = [row | {"seed": seed} for row in PARTS[part][2](data, seed)]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(rows))
    return json.loads(file.read_text())


def write_page():
    results, tables = read_results("false_findings"), {}
    for part, (table, labels, *_) in PARTS.items():
        tables.setdefault(table, []).extend(labels | row for row in results.get(part, []))
    for name, rows in tables.items():
        fill_table(PAGE, name, pd.DataFrame(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join([*PARTS, "docs"]))
    parser.add_argument("--replicates", type=int, help="at most so many of each part")
    parser.add_argument("--cores", type=int)
    parser.add_argument("--work", type=Path, default=ROOT / "out" / "false_findings")
    args = parser.parse_args()
    if unknown := [a for a in args.parts if not any(p.startswith(a) for p in [*PARTS, "docs"])]:
        parser.error(f"there is no part {unknown[0]}")
    with ProcessPoolExecutor(args.cores) as pool:
        for part, (*_, count, summarise) in PARTS.items():
            if part.startswith(tuple(args.parts) or ""):
                seeds = range(min(count, args.replicates or count))
                found = pool.map(partial(replicate, part, args.data, args.work), seeds)
                summary = summarise(pd.DataFrame([row for rows in found for row in rows]))
                write_result("false_findings", part, summary)
                print(part, pd.DataFrame(summary).to_string(index=False), sep="\n", flush=True)
    write_page()

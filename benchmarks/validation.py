"""The long simulated studies behind docs/validation.md.

    python benchmarks/validation.py calibration-wiener    # one part; run it again to carry on
    python benchmarks/validation.py docs                  # write the page from the parts' results

Fits are short, since a study's answer pools many of them. Most therefore miss the convergence rule
of a single fit, and the results count them.
"""

import argparse
import json
import time
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
from records import ROOT, markdown

import hierddm as hd
from hierddm.cli.common import add_scheduler, executor_from
from hierddm.data.files import replacing
from hierddm.errors import ConvergenceWarning
from hierddm.families import get_family
from hierddm.plots.style import save

FAMILIES = ("wiener", "ou", "accumulator", "poisson")
CELLS = {"task": ["easy", "hard"]}
SAMPLING = {"chains": 2, "draws": 250, "seed": 2004}


def design(subjects, trials, **more):
    return {"subjects": subjects, "trials": trials, "within": CELLS, "coding": "accuracy"} | more


def typical(family):
    """The middle of each prior, with an easy and a hard task, and a decay that matters."""
    v = get_family(family).parameters[0].prior.median
    sds = {"v": {"Intercept": 0.25 * v, "task": 0.1 * v}}
    # The paper's pair. With a at its prior's middle, this decay gives RTs of half a minute.
    decay = {"decay": 4.0, "a": 1.13} if family == "ou" else {}
    return {"v": {"easy": 1.5 * v, "hard": 0.6 * v}, "sds": sds, **decay}


def calibration(run, family, replicates, **wrong):
    study = hd.calibrate(
        hd.Model(family, v="task"),
        design(4, 100, coding="response"),
        fit_with=hd.Model(family, v="task", **wrong),
        **run.options(replicates),
    )
    run.picture(study)
    table = study.summary()
    outside = table[~table["inside"]].drop_duplicates(["level", "quantity"])
    return [{
        **study.counts,
        "quantities": len(table),
        "inside band": int(table["inside"].sum()),
        "smallest p": table["p"].min(),
        "coverage": study.coverage,
        "passed": study.passed,
        "outside": "; ".join(outside["level"] + " " + outside["quantity"]),
    }]  # fmt: skip


def confusion(run):
    study = hd.recover_models(
        {family: hd.Model(family, v="task") for family in FAMILIES},
        design(3, 200),
        {family: typical(family) for family in FAMILIES},
        **run.options(10, chains=1, draws=200),
    )
    run.picture(study)
    wins, differences = study.summary(), study.differences()
    cells = wins.astype(str) + differences.map(" ({:+.1f})".format)
    by_row = study.replicates.groupby("generating")["status"]
    tallies = pd.DataFrame({
        "fits": by_row.size(),
        "unconverged": by_row.agg(lambda status: (status == "unconverged").sum()),
        "failed or lost": by_row.agg(lambda status: status.isin(["failed", "lost"]).sum()),
    })  # fmt: skip
    return cells.join(tallies).reset_index().to_dict("records")


def recovery(run):
    sizes = [("wiener", 3, 4), ("wiener", 12, 2), ("wiener", 40, 1)]
    rows = []
    for family, subjects, replicates in sizes + [(family, 8, 1) for family in FAMILIES[1:]]:
        study = hd.recover(
            hd.Model(family, v="task"),
            design(subjects, 100),
            typical(family),
            **run.options(replicates, f"{family}-{subjects}"),
        )
        group = study.results.query("level == 'group'")
        rows.append({
            "family": family, "subjects": subjects, **study.counts, "values": len(study.results),
            "coverage": study.coverage, "group coverage": group["covered"].mean(),
        })  # fmt: skip
    return rows


def ranking(run):
    """One study from each family, fitted by all four."""
    models = {family: hd.Model(family, v="task") for family in FAMILIES}
    rows = []
    for family, model in models.items():
        trials = hd.simulate(model, design(4, 200), typical(family), seed=SAMPLING["seed"]).trials
        with warnings.catch_warnings(action="ignore"):
            fits = {name: run.fit(m, trials, f"{family}-{name}") for name, m in models.items()}
            table = hd.compare(fits)
        rows.append({
            "generating": family, "first": table.index[0],
            **table.loc[family, ["elpd_diff", "diff_se"]],
            "largest R-hat": max(fit.diagnostics.max_r_hat for fit in fits.values()),
        })  # fmt: skip
    return rows


EFFECTS = {
    "per-trial slope": (
        {"v": "theta"},
        design(12, 100, within={}, covariates=["theta"]),
        {"v": 1.5, "slopes": {"v": {"theta": 0.4}}, "sds": {"v": {"Intercept": 0.4, "theta": 0.1}}},
        ("coefficients", "v theta"),
    ),
    "group difference": (
        {"v": "group"},
        design(24, 100, within={}, between={"group": ["control", "patient"]}),
        {"v": {"control": 2.0, "patient": 1.2}, "sds": {"v": 0.3}},
        ("coefficients", "v group[control]"),
    ),
    "correlation": (
        {"correlated": ["v", "a"]},
        design(60, 100, within={}),
        {"v": 1.5, "sds": {"v": 0.6, "a": 0.25}, "correlations": {"v": {"a": 0.6}}},
        ("correlations", "v Intercept a Intercept"),
    ),
    "item SD": (
        {"v": "1 + (1 | word)"},
        design(24, 80, within={}, items={"word": 40}),
        {"v": 1.5, "sds": {"v": 0.4}, "item_sds": {"v": 0.5}},
        ("sds", "v Intercept word"),
    ),
}
INTERVAL = ["truth", "mean", "lower", "upper", "covered"]


def deadline_fits(run):
    """One data set whose slowest fifth is lost, read in three ways."""
    model = hd.Model(v="task", contaminant_max=3)
    simulation = hd.simulate(model, design(12, 150), typical("wiener"), seed=SAMPLING["seed"])
    frame = simulation.trials.frame.rename(columns={"upper": "correct"})
    limit = round(frame["rt"].quantile(0.8), 3)
    read = partial(hd.read_trials, subject="subject", correct="correct")
    readings = {
        "censored": read(frame, deadline=limit),
        "truncated": read(frame, rt_range=(None, limit)),
        "ignored": read(frame[frame["rt"] <= limit], walls=False),
    }
    for name, trials in readings.items():
        fit = run.fit(model, trials, f"deadline-{name}")
        table = simulation.truth().merge(fit.summary()).query("parameter in ['v', 'a']")
        table["covered"] = table["truth"].between(table["lower"], table["upper"])
        checks = {key: fit.diagnostics[key] for key in ("max_r_hat", "divergences")}
        for _, row in table.iterrows():
            quantity = " ".join(row[["parameter", "task"]].dropna())
            yield {"study": f"deadline {name}", "quantity": quantity, **row[INTERVAL], **checks}


def designs(run):
    rows = []
    for name, (keywords, layout, truth, key) in EFFECTS.items():
        options = run.options(2, name.replace(" ", "-"))
        study = hd.recover(hd.Model(**keywords), layout, truth, **options)
        found = study.results.groupby(["level", "quantity"]).get_group(key)
        found = study.replicates.merge(found, how="left").assign(study=name)
        columns = ["study", "quantity", *INTERVAL, "max_r_hat", "divergences"]
        rows += found[columns].to_dict("records")
    return [*rows, *deadline_fits(run)]


RIGHT = "Truths from the default prior; 4 subjects, 2 cells, 100 trials a cell."
PARTS = {
    "calibration-wiener": (partial(calibration, family="wiener", replicates=200), RIGHT),
    **{
        f"calibration-{family}": (partial(calibration, family=family, replicates=50), RIGHT)
        for family in FAMILIES[1:]
    },
    "calibration-wrong": (
        partial(calibration, family="wiener", replicates=50, sv=0, sz=0, st=0),
        "The first data sets of calibration-wiener, fitted with sv, sz and st at 0. It must fail.",
    ),
    "confusion": (
        confusion,
        "3 subjects, 2 cells, 200 trials a cell. Each entry is the number of wins by LOO and, in "
        "brackets, the mean elpd minus that of the generating family. The OU model holds the "
        "Wiener model as a special case, so on Wiener data the two tie.",
    ),
    "recovery": (
        recovery,
        "2 cells, 100 trials a cell. Coverage is of 95% intervals, over the group's values, each "
        "subject's, the effects and the SDs.",
    ),
    "ranking": (
        ranking,
        "4 subjects, 2 cells, 200 trials a cell. The difference is the generating family's LOO "
        "elpd minus that of the first.",
    ),
    "designs": (
        designs,
        "Wiener fits, with 95% intervals. The group coefficient is half of the difference. In the "
        "deadline rows one data set has lost its slowest 20%.",
    ),
}


class Run:
    def __init__(self, args, executor):
        self.args, self.executor, self.sampling = args, executor, {}

    def options(self, replicates, name="", **sampling):
        args = self.args
        asked = {key: value for key in ("draws", "tune") if (value := getattr(args, key))}
        self.sampling = SAMPLING | sampling | asked
        return self.sampling | {
            "replicates": args.replicates or replicates,
            "checkpoint": args.work / args.part / name,
            "cores": args.cores,
            "executor": self.executor,
        }

    def fit(self, model, trials, name):
        options = self.options(1, name)
        del options["replicates"], options["executor"]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return model.fit(trials, **options)

    def picture(self, study):
        save(study.plot(), self.args.results / f"{self.args.part}.png")


def table_of(rows):
    table = pd.DataFrame(rows).rename(columns=lambda name: name.replace("_", " "))
    return markdown(table.map(lambda x: f"{x:.3g}" if isinstance(x, float) else x))


def write_page(results, page):
    sections = [
        "# Validation",
        "All data on this page are simulated. `python benchmarks/validation.py PART` runs the part "
        "that a heading names, and `python benchmarks/validation.py docs` writes this page. "
        "[Simulated studies](studies.md) explains the methods.",
        "These results are for the priors, hierarchy and contaminants of version 0.1.0. "
        "[False findings](false-findings.md) tests the current defaults.",
        "The fits are short, so most miss the convergence rule of a single fit (R-hat at most "
        "1.01, bulk ESS at least 400, no divergences). They are counted, and kept in every figure. "
        '"Poorly mixed" means an R-hat over 1.05, and "divergent" means one divergence or more. '
        "A default fit would draw more, or start again with shorter steps.",
    ]
    for part, (_, description) in PARTS.items():
        if not (file := results / f"{part}.json").exists():
            sections += [f"## {part}", "No result is recorded for this part."]
            continue
        record = json.loads(file.read_text("utf-8"))
        sampling = "Each fit has {chains} x {draws} draws.".format(**record["sampling"])
        sections += [f"## {part}", f"{description} {sampling}", table_of(record["rows"])]
        if (picture := file.with_suffix(".png")).exists():
            path = picture.resolve().relative_to(page.resolve().parent, walk_up=True)
            sections.append(f"![{part}]({path.as_posix()})")
    page.write_text("\n\n".join(sections) + "\n", "utf-8")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=[*PARTS, "docs"])
    parser.add_argument("--replicates", type=int, help="in place of the part's own number")
    parser.add_argument("--draws", type=int, help="likewise, for each chain")
    parser.add_argument("--tune", type=int, help="likewise, for each chain's warm-up")
    parser.add_argument("--cores", type=int, help="fits that run at once (default: all cores)")
    parser.add_argument("--work", type=Path, default=ROOT / "out/validation", help="replicates")
    parser.add_argument("--results", type=Path, default=ROOT / "docs/validation")
    add_scheduler(parser)
    args = parser.parse_args()
    if args.part == "docs":
        return write_page(args.results, args.results.with_suffix(".md"))
    with executor_from(args) as executor:
        run = Run(args, executor)
        rows = PARTS[args.part][0](run)
    record = {"version": hd.__version__, "sampling": run.sampling, "rows": rows}
    with replacing(args.results / f"{args.part}.json") as temporary:
        temporary.write_text(json.dumps(record, indent=1, default=lambda x: x.item()), "utf-8")
    print(f"{table_of(rows)}\n{time.process_time():.0f} s of CPU in this process")


if __name__ == "__main__":
    main()

"""Default fits of the public data sets, with their times and diagnostics.

    python benchmarks/real_data.py DATA_FOLDER wiener     # one of FITS; --seed N
    python benchmarks/real_data.py DATA_FOLDER compare    # after the paper-* and alike-* fits
    python benchmarks/real_data.py DATA_FOLDER docs       # fill the tables in the docs

A process runs one fit, so that its time includes imports and its peak memory is its own.
"""

import argparse
import resource
import time
from pathlib import Path

import pandas as pd
from records import ROOT, fill_table, read_results, write_result

import hierddm as hd
from hierddm.model.file import read_model_file
from hierddm.model.settings import Settings

FAMILIES = ("wiener", "ou", "accumulator", "poisson")
LEXICAL, PAPER = ("lexical_decision", "speed_acc"), ("lexical_decision_paper", "speed_acc")
ALIKE = "lexical_decision_alike", "speed_acc"
POOLED = {"accumulator": ["sv", "kappa", "step"], "poisson": ["concentration", "kappa", "rate"]}
FITS = {
    **{family: (*LEXICAL, family, {}) for family in FAMILIES},
    **{f"paper-{family}": (*PAPER, family, {}) for family in FAMILIES},
    **{f"alike-{family}": (*ALIKE, family, {"pooled": POOLED.get(family)}) for family in FAMILIES},
    "one-a": (*LEXICAL, "wiener", {"a": None}),
    "cavanagh": ("theta_eeg", "cavanagh_theta", "wiener", {"a": None}),
    "theta_eeg": ("theta_eeg", "cavanagh_theta", "wiener", {}),
    "medical_images": ("medical_images", "med_dec", "wiener", {}),
    "brightness": ("brightness", "rr98", "wiener", {}),
    "simon": ("simon", "vonbastian2016_simon", "wiener", {}),
}


def fit_one(name, args):
    model_file, data, family, changes = FITS[name]
    path = ROOT / "models" / f"{model_file}.toml"
    trials = hd.read_trials(args.data / f"{data}.csv", **read_model_file(path).data)
    model = hd.Model.from_file(path).with_family(family, **changes)
    fit = model.fit(trials, seed=args.seed, cores=args.cores, max_draws=args.max_draws)
    cpu_seconds = time.process_time()
    fit.save(args.work / f"{name}-{args.seed}.nc", overwrite=True)
    print(fit)
    diagnostics = fit.diagnostics
    write_result("real_data", f"{name}-{args.seed}", {
        "fit": name, "data": f"{data}.csv", "seed": args.seed, "converged": diagnostics.converged,
        "R-hat": round(diagnostics.max_r_hat, 4), "ESS": round(diagnostics.min_ess_bulk),
        "divergences": diagnostics.divergences, "draws": diagnostics.chains * diagnostics.draws,
        "CPU s": round(cpu_seconds),
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    })  # fmt: skip


def compare(args):
    """Rank the families that have been fitted under each design."""
    decays = []
    for design in ("paper", "alike"):
        files = {name: args.work / f"{design}-{name}-{args.seed}.nc" for name in FAMILIES}
        fits = {name: hd.load(file) for name, file in files.items() if file.exists()}
        table = hd.compare(fits).drop(columns=["se", "differs_between_people"])
        table["waic_diff"] = hd.compare(fits, "waic")["elpd_diff"]
        write_result("comparison", design, table.round(1).reset_index().to_dict("records"))
        if "ou" in fits:
            decay = fits["ou"].summary().set_index("parameter").loc["decay"]
            decays.append(
                {"design": design, **decay[["mean", "lower", "upper"]].astype(float).round(3)}
            )
    write_result("comparison", "decay", decays)


def docs():
    results = read_results("real_data")
    table = pd.DataFrame(results.values()).sort_values("fit", key=lambda x: x.map(list(FITS).index))
    fill_table("docs/real-data.md", "fits", table.drop(columns="data"))
    for name, rows in read_results("comparison").items():
        fill_table("docs/real-data.md", name, pd.DataFrame(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=[*FITS, "compare", "docs"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--max-draws", type=int, default=Settings.max_draws)
    parser.add_argument("--cores", type=int)
    parser.add_argument("--work", type=Path, default=ROOT / "out" / "real_data")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    if args.part == "docs":
        docs()
    elif args.part == "compare":
        compare(args)
    else:
        fit_one(args.part, args)

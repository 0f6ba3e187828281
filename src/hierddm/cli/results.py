"""A fit's folder of results."""

import argparse
import json
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from hierddm.api.model import Model
from hierddm.bayes.checkpoint import discard_checkpoint
from hierddm.cli.output import claimed
from hierddm.data.export import write_csv
from hierddm.data.files import write_text
from hierddm.data.trials import Trials
from hierddm.errors import ConvergenceWarning
from hierddm.model.spec import Spec
from hierddm.results.predictive.truth import with_truth

if TYPE_CHECKING:
    from hierddm.api.fit import Fit

FIT_FILES = (
    "fit.nc",
    "summary.csv",
    "subjects.csv",
    "slopes.csv",
    "diagnostics.json",
    "qpf.png",
    "report.html",
)
CHECKPOINT = "unfinished"


def write_results(fit: "Fit", out: Path, truth: pd.DataFrame | None = None) -> None:
    """All but the fit itself. `truth` is as for `Fit.report`."""
    from hierddm.plots.style import save

    write_csv(fit.summary(), out / "summary.csv")
    write_csv(fit.summary("subject"), out / "subjects.csv")
    if len(slopes := fit.slopes()):
        write_csv(slopes, out / "slopes.csv")
    record = asdict(fit.diagnostics) | {"advice": fit.diagnostics.advice, "seed": fit.settings.seed}
    write_text(out / "diagnostics.json", json.dumps(record | fit.record.provenance, indent=2))
    save(fit.plot_qpf(title=None if truth is None else "Simulated data"), out / "qpf.png")
    fit.report(out / "report.html", truth)


def _beside_truth(fit: "Fit", truth: pd.DataFrame) -> str:
    table = with_truth(fit.summary(), truth).round({"ess_bulk": 0}).round(3)
    title = "The median subject, with 95% intervals and the true values:"
    return "\n".join([str(fit.diagnostics), title, table.to_string(index=False, na_rep="")])


def fit_and_write(
    spec: Spec,
    trials: Trials,
    options: dict[str, Any],
    args: argparse.Namespace,
    truth: pd.DataFrame | None = None,
) -> "Fit":
    model = Model(**spec.keywords())
    description = model.describe(trials)
    trials = trials.for_saving(spec.columns, getattr(args, "keep_columns", ()))
    with claimed(args.out, FIT_FILES, args.overwrite) as output:
        print(trials, description, sep="\n\n", end="\n\n", flush=True)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the summary leads with it
            fit = model.fit(trials, checkpoint=args.out / CHECKPOINT, **options)
        print(fit if truth is None else _beside_truth(fit, truth), flush=True)
        with output.replacing_all() as draft:
            fit.save(draft / "fit.nc")
            write_results(fit, draft, truth)
        discard_checkpoint(args.out / CHECKPOINT)
    print("", *fit.verdict().on_fit, sep="\n")
    print(f"\nWrote {', '.join(output.present())} in {args.out}")
    return fit

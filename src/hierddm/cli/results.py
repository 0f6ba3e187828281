"""A fit's folder of results."""

import argparse
import json
import shutil
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from hierddm.api.model import Model
from hierddm.cli.common import prepare_output
from hierddm.data.export import write_csv
from hierddm.data.files import replacing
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


def claim_output(args: argparse.Namespace, names: Iterable[str]) -> Path:
    """The output folder. Files beside a checkpoint belong to the run that is being carried on."""
    return prepare_output(args, () if (Path(args.out) / CHECKPOINT / "writing").exists() else names)


@contextmanager
def writing(out: Path) -> Iterator[None]:
    """Mark the results as half written, and drop the checkpoint once they are whole."""
    (out / CHECKPOINT).mkdir(exist_ok=True)
    (out / CHECKPOINT / "writing").touch()
    yield
    shutil.rmtree(out / CHECKPOINT)


def write_fit(fit: "Fit", out: Path, truth: pd.DataFrame | None = None) -> None:
    """`truth` holds the values that simulated data came from. See `Fit.report`."""
    from hierddm.plots.style import save

    for name in FIT_FILES[1:]:  # so that an older fit's tables never stand beside this one
        (out / name).unlink(missing_ok=True)
    fit.save(out / "fit.nc", overwrite=True)
    write_csv(fit.summary(), out / "summary.csv")
    write_csv(fit.summary("subject"), out / "subjects.csv")
    if len(slopes := fit.slopes()):
        write_csv(slopes, out / "slopes.csv")
    record = asdict(fit.diagnostics) | {"advice": fit.diagnostics.advice, "seed": fit.settings.seed}
    with replacing(out / "diagnostics.json") as temporary:
        temporary.write_text(json.dumps(record | fit.record.provenance, indent=2), "utf-8")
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
    out = claim_output(args, FIT_FILES)
    print(trials, description, sep="\n\n", end="\n\n", flush=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the summary leads with it
        fit = model.fit(trials, checkpoint=out / CHECKPOINT, **options)
    print(fit if truth is None else _beside_truth(fit, truth), flush=True)
    with writing(out):
        write_fit(fit, out, truth)
    print("", *fit.verdict().on_fit, sep="\n")
    for stray in out.glob(".partial-*"):  # from a run that was killed as it saved
        stray.unlink()
    print(f"\nWrote {', '.join(name for name in FIT_FILES if (out / name).exists())} in {out}")
    return fit

"""A fit's folder of results."""

import argparse
import json
import shutil
import warnings
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hierddm.api.model import Model
from hierddm.cli.common import prepare_output
from hierddm.data.export import write_csv
from hierddm.data.files import replacing
from hierddm.data.trials import Trials
from hierddm.errors import ConvergenceWarning
from hierddm.model.spec import Spec

if TYPE_CHECKING:
    from hierddm.api.fit import Fit

FIT_FILES = ("fit.nc", "summary.csv", "subjects.csv", "diagnostics.json", "qpf.png", "report.html")
CHECKPOINT = "unfinished"


def claim_output(args: argparse.Namespace, names: Iterable[str]) -> Path:
    """The output folder. Files beside a checkpoint belong to the run that is being carried on."""
    return prepare_output(args, () if (Path(args.out) / CHECKPOINT / "writing").exists() else names)


def write_fit(fit: "Fit", out: Path) -> None:
    fit.save(out / "fit.nc", overwrite=True)
    write_csv(fit.summary(), out / "summary.csv")
    write_csv(fit.summary("subject"), out / "subjects.csv")
    record = asdict(fit.diagnostics) | {"advice": fit.diagnostics.advice, "seed": fit.settings.seed}
    with replacing(out / "diagnostics.json") as temporary:
        temporary.write_text(json.dumps(record | fit.record.provenance, indent=2), "utf-8")


def fit_and_write(
    spec: Spec, trials: Trials, options: dict[str, Any], args: argparse.Namespace
) -> "Fit":
    model = Model(**spec.keywords())
    description = model.describe(trials)
    out = claim_output(args, FIT_FILES)
    print(trials, description, sep="\n\n", end="\n\n", flush=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the summary leads with it
        fit = model.fit(trials, checkpoint=out / CHECKPOINT, **options)
    print(fit, flush=True)
    (out / CHECKPOINT / "writing").touch()
    write_fit(fit, out)
    shutil.rmtree(out / CHECKPOINT)
    print(f"\nWrote {', '.join(FIT_FILES)} in {out}")
    return fit

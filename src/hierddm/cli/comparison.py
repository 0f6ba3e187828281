"""A comparison's folder of results: a subfolder for each fit, which a later run keeps."""

import argparse
import shutil
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hierddm.api.comparing import compare
from hierddm.api.comparison_plots import comparison_report, plot_comparison, plot_qpfs
from hierddm.api.fit import Fit
from hierddm.api.model import Model
from hierddm.cli.common import executor_from, sampling_options
from hierddm.cli.results import CHECKPOINT, FIT_FILES, claim_output, write_fit, writing
from hierddm.data.export import write_csv
from hierddm.data.files import replacing
from hierddm.data.outcomes import refuse_outcomes
from hierddm.data.reading import read_trials
from hierddm.data.trials import Trials
from hierddm.errors import ConvergenceWarning, InputError
from hierddm.likelihood.observed import check_likelihood
from hierddm.model.description import describe_model
from hierddm.model.design import Design
from hierddm.model.file import read_model_file
from hierddm.model.settings import Settings
from hierddm.parallel import Serial, run_all
from hierddm.plots.style import save
from hierddm.results.comparison import check_comparable
from hierddm.results.predictive.ranking import ranking_sentences
from hierddm.results.storage import load_record

FILES = ("loo.csv", "waic.csv", "by_subject.csv", "comparison.png", "qpf.png", "report.html")


class Job(NamedTuple):
    """Plain data, so that it can go to another machine."""

    folder: Path
    model: dict[str, Any]
    trials: Trials
    options: dict[str, Any]

    @property
    def file(self) -> Path:
        return self.folder / "fit.nc"


def _under(model: Model, family: str, path: Path) -> Model:
    if Model(family).spec.process.family is model.spec.process.family:
        return model
    try:
        return model.with_family(family)
    except InputError as error:
        raise InputError(
            f"{path}: {error} On the command line, give each family its own model file."
        ) from None


def _jobs(args: argparse.Namespace, families: Sequence[str]) -> Iterator[Job]:
    for path in args.models:
        file = read_model_file(path)
        trials, model = read_trials(args.data, **file.data), Model(**file.spec.keywords())
        options = file.fit | sampling_options(args)
        Settings(**options)
        for variant in [_under(model, family, path) for family in families] or [model]:
            parts = [path.stem] * (len(args.models) > 1)
            parts += [variant.spec.process.family.name] * bool(families)
            folder = args.out.resolve() / "-".join(parts)
            yield Job(folder, variant.spec.keywords(), trials, options)


def _check(jobs: list[Job]) -> None:
    """Whatever would stop the comparison, before any fit starts."""
    names = [job.folder.name for job in jobs]
    if len(jobs) < 2 or len({*map(str.casefold, names), CHECKPOINT}) <= len(jobs):
        raise InputError(
            f"A comparison needs two or more fits with names of their own, not {', '.join(names)}. "
            "Give more --families, or model files with different names."
        )
    designs = {job.folder.name: Design.build(Model(**job.model).spec, job.trials) for job in jobs}
    for design in designs.values():
        refuse_outcomes(design.trials, design.spec.columns)
        check_likelihood(design.spec.process, design.fixed.get("st") == 0)
    check_comparable(designs)


def _is_finished(job: Job, overwrite: bool) -> bool:
    if not job.file.exists():
        return False
    record = load_record(job.file)
    design, asked = record.model.design, {k: v for k, v in job.options.items() if k != "cores"}
    kept, given = design.trials.to_dict(), job.trials.to_dict()
    same = {
        "model": design.spec.keywords() == job.model,
        # A saved fit keeps the priors that it had, which need not be today's.
        "defaults": describe_model(design.spec, design)
        == Model(**design.spec.keywords()).describe(design.trials),
        "data": all(kept[key] == given[key] for key in ("coding", "frame", "labels", "rt_range")),
        "sampler settings": all(getattr(record.settings, k) == v for k, v in asked.items()),
    }
    if not (changed := [what for what, equal in same.items() if not equal]):
        return True
    if not overwrite:
        raise InputError(
            f"{job.file} is from another run: its {' and '.join(changed)} differed. Choose "
            "another --out, or add --overwrite."
        )
    shutil.rmtree(job.folder / CHECKPOINT, ignore_errors=True)
    for name in reversed(FIT_FILES):
        (job.folder / name).unlink(missing_ok=True)
    return False


def _fit(job: Job) -> bytes:
    """The saved fit, which also comes back as bytes in case the worker's disk is not ours."""
    if not job.file.exists():  # Dask runs a job again if its worker dies after finishing
        print(f"\nFitting {job.folder.name}", flush=True)
        checkpoint = job.folder / CHECKPOINT
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            fit = Model(**job.model).fit(job.trials, checkpoint=checkpoint, **job.options)
        fit.save(job.file)
        shutil.rmtree(checkpoint)
        print(fit.diagnostics, flush=True)
    return job.file.read_bytes()


def _write(fits: dict[str, Fit], out: Path) -> None:
    for name, fit in fits.items():
        write_fit(fit, out / name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # what is printed below says the same, once
        loo = compare(fits)
        write_csv(loo.reset_index(), out / "loo.csv")
        write_csv(compare(fits, "waic").reset_index(), out / "waic.csv")
        write_csv(compare(fits, by="subject"), out / "by_subject.csv")
        save(plot_comparison(fits), out / "comparison.png")
        save(plot_qpfs({name: fits[name] for name in loo.index}), out / "qpf.png")
        comparison_report(fits, out / "report.html")
    unconverged = [f"{n}: {f.diagnostics}" for n, f in fits.items() if not f.diagnostics.converged]
    print("", *unconverged, loo.round(2).to_string(), "", *ranking_sentences(loo), sep="\n")


def compare_and_write(args: argparse.Namespace, families: Sequence[str]) -> None:
    jobs = list(_jobs(args, families))
    _check(jobs)
    out = claim_output(args, FILES)
    pending = [job for job in jobs if not _is_finished(job, args.overwrite)]
    print(jobs[0].trials, flush=True)
    for name in sorted({job.folder.name for job in jobs} - {job.folder.name for job in pending}):
        print(f"Keeping the finished fit of {name}.")
    with executor_from(args) as executor:
        contents = run_all(_fit, pending, executor or Serial())
    for job, content in zip(pending, contents, strict=True):
        if not job.file.exists():
            with replacing(job.file) as temporary:
                temporary.write_bytes(content)
    with writing(out):
        _write({job.folder.name: Fit(load_record(job.file)) for job in jobs}, out)
    print(f"\nWrote {', '.join(FILES)} and a folder for each fit in {out}")

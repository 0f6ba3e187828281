"""A comparison's folder of results: a subfolder for each fit, which a later run keeps."""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from hierddm.api.comparing import compare
from hierddm.api.comparison_plots import comparison_report, plot_comparison, plot_qpfs
from hierddm.api.fit import Fit
from hierddm.api.model import Model
from hierddm.bayes.checkpoint import discard_checkpoint
from hierddm.cli.common import executor_from, sampling_options
from hierddm.cli.output import Output, claimed
from hierddm.cli.results import CHECKPOINT, FIT_FILES, write_results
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
from hierddm.parallel import Serial, as_finished
from hierddm.plots.style import save
from hierddm.results.comparison import check_comparable
from hierddm.results.predictive.ranking import ranking_sentences
from hierddm.results.storage import load_record, record_bytes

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
        refuse_outcomes(trials, model.spec.columns)
        trials = trials.for_saving(model.spec.columns, args.keep_columns)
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
        check_likelihood(design.spec.process, design.fixed.get("st") == 0)
    check_comparable(designs)


def _is_finished(job: Job, output: Output, overwrite: bool) -> bool:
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
    discard_checkpoint(job.folder / CHECKPOINT)
    output.remove(reversed(FIT_FILES))
    return False


def _fit(job: Job) -> bytes:
    """The saved fit, as bytes: a worker's disk need not be ours."""
    print(f"\nFitting {job.folder.name}", flush=True)
    checkpoint = job.folder / CHECKPOINT
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fit = Model(**job.model).fit(job.trials, checkpoint=checkpoint, **job.options)
    print(fit.diagnostics, flush=True)
    return record_bytes(fit.record, fit.idata)


def _fit_all(jobs: list[Job], outputs: dict[Path, Output], executor: Executor) -> None:
    """Each is saved as it ends, so that a later failure loses none."""
    with closing(as_finished(_fit, jobs, executor)) as finished:
        for number, future in finished:
            folder, content = jobs[number].folder, future.result()
            with outputs[folder].adding() as draft, replacing(draft / "fit.nc") as temporary:
                temporary.write_bytes(content)
            discard_checkpoint(folder / CHECKPOINT)


def _write(fits: dict[str, Fit], out: Path) -> None:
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
    with ExitStack() as stack:
        output = stack.enter_context(claimed(args.out, FILES, args.overwrite))
        outputs = {j.folder: stack.enter_context(claimed(j.folder, FIT_FILES, True)) for j in jobs}
        pending = [j for j in jobs if not _is_finished(j, outputs[j.folder], args.overwrite)]
        print(jobs[0].trials, flush=True)
        for folder in sorted(outputs.keys() - {job.folder for job in pending}):
            print(f"Keeping the finished fit of {folder.name}.")
        with executor_from(args) as executor:
            _fit_all(pending, outputs, executor or Serial())
        fits = {job.folder.name: Fit(load_record(job.file)) for job in jobs}
        for folder, own in outputs.items():
            with own.replacing_all(but=["fit.nc"]) as draft:
                write_results(fits[folder.name], draft)
        with output.replacing_all() as draft:
            _write(fits, draft)
    print(f"\nWrote {', '.join(FILES)} and a folder for each fit in {args.out}")

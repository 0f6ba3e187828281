"""hierddm recover MODEL.toml|FIT.nc [DATA] --out DIR"""

import argparse
import json
from pathlib import Path
from typing import Any

from hierddm.cli.common import (
    add_output,
    add_sampling,
    add_scheduler,
    executor_from,
    sampling_options,
)
from hierddm.cli.output import claimed
from hierddm.cli.simulate import DATA_HELP, SOURCE_HELP, Source, read_source, with_size
from hierddm.errors import InputError

FILES = ("summary.csv", "results.csv", "replicates.csv", "study.png", "study.json")
SAVED = "replicates"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="MODEL.toml|FIT.nc", help=SOURCE_HELP)
    parser.add_argument("data", nargs="?", metavar="DATA", help=DATA_HELP)
    add_output(parser)
    kind = parser.add_argument_group("other studies than parameter recovery")
    one = kind.add_mutually_exclusive_group()
    one.add_argument("--calibrate", action="store_true", help="simulation-based calibration")
    one.add_argument(
        "--against", type=Path, nargs="+", metavar="RIVAL",
        help="model recovery among the first model and these model files or fits",
    )  # fmt: skip
    one.add_argument(
        "--power", nargs=3, metavar=("PARAMETER", "FIRST", "SECOND"),
        help="power for a contrast, as in: v task=easy task=hard",
    )  # fmt: skip
    parser.add_argument("--replicates", type=int, help="simulated data sets")
    parser.add_argument("--subjects", type=int, nargs="+", help="a number; several with --power")
    parser.add_argument("--trials", type=int, nargs="+", help="for each subject and cell, likewise")
    parser.add_argument("--prior", action="store_true", help="draw the true values from the prior")
    add_sampling(parser)
    add_scheduler(parser)


def _selection(text: str, source: Source) -> dict[str, Any]:
    """From "task=easy,dose=2" to the design's own values."""
    from hierddm.studies.layout import as_trials

    frame = as_trials(source.source.trials if source.design is None else source.design).frame
    selection = {}
    for part in text.split(","):
        column, equals, level = (word.strip() for word in part.partition("="))
        if not equals or column not in frame:
            raise InputError(f"--power needs a column of the design and its level, not {part!r}.")
        levels = {str(value): value for value in frame[column].unique().tolist()}
        try:
            numeric = level not in levels and frame[column].dtype.kind in "iuf"
            selection[column] = float(level) if numeric else levels.get(level, level)
        except ValueError:
            raise InputError(f"{column} holds numbers, so it cannot be {level!r}.") from None
    return selection


def _study(args: argparse.Namespace, source: Source, options: dict[str, Any]) -> Any:
    from hierddm.api import studies

    if args.power:
        if not (args.subjects and args.trials):
            raise InputError(
                "--power needs --subjects and --trials, each with one or more numbers."
            )
        first, second = (_selection(side, source) for side in args.power[1:])
        sizes = {"subjects": args.subjects, "trials": args.trials}
        options = options | sizes | {"contrast": (args.power[0], first, second)}
        return studies.power(source.source, source.design, source.truth, **options)
    (subjects, *more_subjects), (trials, *more_trials) = (
        args.subjects or [None],
        args.trials or [None],
    )
    if more_subjects or more_trials:
        raise InputError("Only --power takes several numbers of subjects or trials.")
    source = with_size(source, subjects, trials)
    if args.calibrate:
        return studies.calibrate(source.source, source.design, **options)
    if not args.against:
        return studies.recover(*source[:3], **options)
    paths = [args.source, *args.against]
    names = [path.stem for path in paths]
    names = names if len(set(names)) == len(names) else [str(path) for path in paths]
    rivals = [source, *(read_source(path, args.data, args.prior) for path in args.against)]
    named = dict(zip(names, rivals, strict=True))
    sources, truths = ({name: rival[k] for name, rival in named.items()} for k in (0, 2))
    return studies.recover_models(sources, source.design, truths, **options)


def write_study(study: Any, out: Path) -> None:
    from hierddm.data.export import write_csv
    from hierddm.data.files import write_text
    from hierddm.plots.style import save

    summary = study.summary()
    write_csv(summary.reset_index() if summary.index.name else summary, out / "summary.csv")
    write_csv(study.results, out / "results.csv")
    write_csv(study.replicates, out / "replicates.csv")
    save(study.plot(), out / "study.png")
    record = {"verdict": study.verdict(), "seed": study.seed, **study.counts}
    write_text(out / "study.json", json.dumps(record, indent=2))


def run(args: argparse.Namespace) -> int:
    from hierddm.bayes.checkpoint import RECORD, discard_checkpoint

    source = read_source(args.source, args.data, args.prior or args.calibrate)
    saved = args.out / SAVED
    options = source.sampling | sampling_options(args) | {"checkpoint": saved}
    if args.replicates is not None:
        options["replicates"] = args.replicates
    # Tables beside saved replicates are only made again from them, so nothing is lost.
    with claimed(args.out, FILES, args.overwrite or (saved / RECORD).exists()) as output:
        if args.overwrite:
            discard_checkpoint(saved)
        with executor_from(args) as executor:
            study = _study(args, source, options | {"executor": executor})
        with output.replacing_all() as draft:
            write_study(study, draft)
    print(f"{study}\n\nWrote {', '.join(FILES)} in {args.out}")
    return 1 if study.counts["lost"] else 0

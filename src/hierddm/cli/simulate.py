"""hierddm simulate MODEL.toml|FIT.nc [DATA] --out DIR"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

from hierddm.cli.common import add_kept_columns, add_output
from hierddm.cli.output import claimed
from hierddm.errors import InputError

SOURCE_HELP = "a model file, with true values in its [truth] table, or a saved fit.nc"
DATA_HELP = "trials whose design is copied (default: [truth.design], or a fit's own trials)"


class Source(NamedTuple):
    """The first three arguments of `simulate`, and a model file's [fit] table."""

    source: Any
    design: Any
    truth: dict[str, Any] | None
    sampling: dict[str, Any]


def read_source(path: Path, data: str | None, prior: bool = False) -> Source:
    from hierddm import Model, load, read_trials
    from hierddm.model.file import read_model_file

    if path.suffix == ".nc":
        if data:
            raise InputError("A saved fit brings its own design: leave out the data.")
        fit = load(path)
        return Source(fit.model, fit.trials, None, {}) if prior else Source(fit, None, None, {})
    file = read_model_file(path)
    truth = {name: value for name, value in file.truth.items() if name != "design"}
    design = read_trials(data, **file.data) if data else file.truth.get("design")
    if design is None:
        raise InputError(
            f"{path} has no design to simulate. Give data whose design to copy, or add a "
            "[truth.design] table with subjects, trials and within."
        )
    if not truth and not prior:
        raise InputError(f"{path} states no true values. Add some under [truth], or add --prior.")
    return Source(Model(**file.spec.keywords()), design, None if prior else truth, file.fit)


def with_size(source: Source, subjects: int | None, trials: int | None) -> Source:
    from hierddm.api.studies import resized_design

    if subjects is None and trials is None:
        return source
    return source._replace(design=resized_design(source.source, source.design, subjects, trials))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="MODEL.toml|FIT.nc", help=SOURCE_HELP)
    parser.add_argument("data", nargs="?", metavar="DATA", help=DATA_HELP)
    add_output(parser)
    add_kept_columns(parser)
    parser.add_argument("--subjects", type=int, help="in place of the design's number")
    parser.add_argument("--trials", type=int, help="for each subject and cell, likewise")
    parser.add_argument("--prior", action="store_true", help="draw the true values from the prior")
    parser.add_argument("--seed", type=int, help="makes the result repeatable")


def run(args: argparse.Namespace) -> int:
    from hierddm.api.studies import simulate
    from hierddm.studies.export import SIMULATION_FILES, write_simulation

    source = with_size(read_source(args.source, args.data, args.prior), args.subjects, args.trials)
    simulation = simulate(*source[:3], seed=args.seed, keep_columns=args.keep_columns)
    with (
        claimed(args.out, SIMULATION_FILES, args.overwrite) as output,
        output.replacing_all() as draft,
    ):
        names = write_simulation(simulation, draft)
    print(f"{simulation}\n\nWrote {', '.join(names)} in {args.out}")
    return 0

"""hierddm fit MODEL.toml DATA --out DIR"""

import argparse
from pathlib import Path

from hierddm.cli.common import add_kept_columns, add_output, add_sampling, sampling_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.toml")
    parser.add_argument("data", metavar="DATA", help="a file, a folder, or a quoted glob")
    add_output(parser)
    add_kept_columns(parser)
    add_sampling(parser)


def run(args: argparse.Namespace) -> int:
    from hierddm.cli.results import fit_and_write
    from hierddm.data.reading import read_trials
    from hierddm.model.file import read_model_file

    file = read_model_file(args.model)
    trials = read_trials(args.data, **file.data)
    fit_and_write(file.spec, trials, file.fit | sampling_options(args), args)
    return 0

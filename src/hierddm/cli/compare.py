"""hierddm compare MODEL.toml [MORE.toml ...] DATA --out DIR"""

import argparse
from pathlib import Path

from hierddm.cli.common import add_kept_columns, add_output, add_sampling, add_scheduler

FAMILIES = ("wiener", "ou", "accumulator", "poisson")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", type=Path, nargs="+", metavar="MODEL.toml")
    parser.add_argument("data", metavar="DATA", help="a file, a folder, or a quoted glob")
    parser.add_argument(
        "--families", nargs="+", metavar="FAMILY",
        help=f"fit each model under these (default for a lone model file: {' '.join(FAMILIES)})",
    )  # fmt: skip
    add_output(parser)
    add_kept_columns(parser)
    add_sampling(parser)
    add_scheduler(parser)


def run(args: argparse.Namespace) -> int:
    from hierddm.cli.comparison import compare_and_write

    families = args.families or (FAMILIES if len(args.models) == 1 else ())
    compare_and_write(args, families)
    return 0

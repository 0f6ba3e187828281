"""Reproduce the tables and figures of Ratcliff & Smith (2004)."""

import argparse

from hierddm.cli.common import add_output, add_scheduler, executor_from, prepare_output
from hierddm.studies.paper import PARTS


def configure(parser: argparse.ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument(
        "--only", nargs="+", action="extend", choices=PARTS, metavar="PART",
        help=f"run only these parts: {', '.join(PARTS)}",
    )  # fmt: skip
    add_scheduler(parser)


def run(args: argparse.Namespace) -> int:
    from hierddm.studies.paper.reproduce import GAPS, reproduce

    parts = args.only or PARTS
    out = prepare_output(args, [f"{part}.csv" for part in parts])
    with executor_from(args) as executor:
        reproduce(out, parts, executor, lambda text: print(text, flush=True))
    print(f"Tables and figures are in {out}. {GAPS} lists what had to be assumed.")
    return 0

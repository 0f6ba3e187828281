"""Reproduce the tables and figures of Ratcliff & Smith (2004)."""

import argparse

from hierddm.cli.common import add_output, add_scheduler, executor_from
from hierddm.cli.output import claimed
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
    with (
        claimed(args.out, [f"{part}.csv" for part in parts], args.overwrite) as output,
        executor_from(args) as executor,
        output.replacing_all() as draft,
    ):
        reproduce(draft, parts, executor, lambda text: print(text, flush=True))
    print(f"Tables and figures are in {args.out}. {GAPS} lists what had to be assumed.")
    return 0

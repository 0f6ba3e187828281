"""The command line. It parses and calls; each command imports what it needs when it runs."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from hierddm.errors import InputError

COMMANDS = {
    "demo": "fit a simulated study and show the truth beside the estimates",
    "check": "audit the data before a fit, and write a starting model file",
    "fit": "fit a hierarchical model",
    "compare": "fit several families or models and compare them by LOO and WAIC",
    "quantiles": "fit RT quantiles by chi-square, G2 or least squares",
    "simulate": "simulate a study from a model file or a fit",
    "recover": "run a recovery, calibration, model recovery or power study",
    "reproduce": "reproduce Ratcliff & Smith (2004)",
}
RESUMABLE = ("demo", "fit", "compare", "recover")


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hierddm", description="Sequential sampling models of two-choice decisions."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        if name == chosen:
            module = import_module(f"{__name__}.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for labels that the console lacks
    args = _parser(words[0] if words else None).parse_args(words)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)  # type: ignore[assignment]
            return args.run(args)
    except (InputError, OSError) as error:
        print(f"hierddm: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        rest = "carries on from what was saved" if words[0] in RESUMABLE else "starts again"
        print(f"\nhierddm: stopped. The same command {rest}.", file=sys.stderr)
        return 130

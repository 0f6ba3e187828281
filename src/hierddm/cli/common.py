"""Options that several commands share."""

import argparse
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hierddm.errors import InputError

SAMPLING = ("draws", "tune", "chains", "cores", "seed", "sampler")


def add_output(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    where = "the folder for the results" + (f" (default: {default})" if default else "")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", default=default, required=not default, help=where
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result there")


def add_kept_columns(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--keep-columns", nargs="+", default=[], metavar="COLUMN",
        help="also save these columns, which the model does not use",
    )  # fmt: skip


def add_sampling(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--draws", type=int, help="for each chain (default: until converged)")
    parser.add_argument("--tune", type=int, help="warm-up iterations for each chain")
    parser.add_argument("--chains", type=int, help="default: 4")
    parser.add_argument("--cores", type=int, help="chains that run at once (default: all cores)")
    parser.add_argument("--seed", type=int, help="makes the result repeatable")
    parser.add_argument("--sampler", choices=["nuts", "slice"], help="default: nuts")


def sampling_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in SAMPLING if (value := getattr(args, name)) is not None}


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run the jobs on this Dask scheduler"
    )


@contextmanager
def executor_from(args: argparse.Namespace) -> Iterator[Executor | None]:
    """None stands for the local cores."""
    if not args.scheduler:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: install with pip install ".[dask]".') from None
    with Client(args.scheduler) as client:
        yield client.get_executor(pure=False)

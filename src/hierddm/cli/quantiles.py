"""hierddm quantiles MODEL.toml DATA --out DIR"""

import argparse
import warnings
from pathlib import Path
from typing import Any

from hierddm.cli.common import add_output, add_scheduler, executor_from, prepare_output
from hierddm.errors import InputError

RESULTS = ("estimates.csv", "statistics.csv", "observed.csv", "predicted.csv", "summary.txt")
LAYOUT = ("separator", "decimal", "encoding", "sheet")
FLAGS = ("objective", "method", "by_subject", "starts", "seed")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.toml")
    parser.add_argument(
        "data",
        metavar="DATA",
        help="trials (a file, a folder or a quoted glob) or a quantile table",
    )
    add_output(parser)
    parser.add_argument("--objective", choices=["x2", "chi2", "g2", "wls"], help="default: x2")
    parser.add_argument("--method", choices=["gradient", "simplex"], help="default: gradient")
    parser.add_argument(
        "--by-subject", action="store_true", default=None, help="fit each subject, not the group"
    )
    parser.add_argument("--starts", type=int, help="how many searches to run")
    parser.add_argument("--seed", type=int, help="for the starts and any simulation")
    add_scheduler(parser)


def _read(source: str, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The data, and for a quantile table those of the keywords that say how to read one."""
    from hierddm.data import read_table, read_trials
    from hierddm.pointfit.typed_table import quantile_columns

    try:
        layout = {name: keywords[name] for name in LAYOUT if name in keywords}
        table = read_table(source, **layout) if Path(source).is_file() else None
    except InputError:
        table = None  # read_trials knows more formats, and explains its own refusals
    if table is None or keywords.get("rt", "rt") in table or not quantile_columns(table):
        return read_trials(source, **keywords), {}
    return table, {k: keywords[k] for k in ("upper", "stimulus", "rt_range") if k in keywords}


def run(args: argparse.Namespace) -> int:
    from hierddm.data.export import write_csv
    from hierddm.data.files import replacing
    from hierddm.model.file import check_keys, keywords_of, read_model_file
    from hierddm.plots.style import save
    from hierddm.pointfit.quantiles import fit_quantiles

    file = read_model_file(args.model)
    known = [name for name in keywords_of(fit_quantiles) if name != "executor"]
    check_keys(file.quantiles, known, f"[quantiles] in {args.model}")
    data, reading = _read(args.data, file.data)
    flags = {name: value for name in FLAGS if (value := getattr(args, name)) is not None}
    out = prepare_output(args, [*RESULTS, "slopes.csv", "qpf.png"])
    with executor_from(args) as executor:
        fit = fit_quantiles(file.spec, data, executor=executor, **reading | file.quantiles | flags)
    tables = fit.table, fit.statistics, fit.observed.table(), fit.predicted.table()
    for name, table in zip(RESULTS, tables, strict=False):
        write_csv(table, out / name)
    (out / "slopes.csv").unlink(missing_ok=True)
    if len(fit.slopes):
        write_csv(fit.slopes, out / "slopes.csv")
    with replacing(out / RESULTS[-1]) as summary:
        summary.write_text(f"{fit}\n", "utf-8")
    print(f"{fit}\n\nThe results are in {out}.")
    try:
        save(fit.plot_qpf(), out / "qpf.png")
    except InputError as error:
        warnings.warn(f"qpf.png was left out. {error}", stacklevel=1)
    return 0

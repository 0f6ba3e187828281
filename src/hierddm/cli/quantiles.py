"""hierddm quantiles MODEL.toml DATA --out DIR"""

import argparse
import warnings
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from hierddm.cli.common import add_output, add_scheduler, executor_from
from hierddm.cli.output import claimed
from hierddm.errors import InputError

RESULTS = ("estimates.csv", "statistics.csv", "observed.csv", "predicted.csv", "summary.txt")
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


def _read(source: str, keywords: dict[str, Any], factors: list[str]) -> Any:
    """Trials or a quantile table. One model file serves for both, so a rule may name a column that
    only the trials have."""
    from hierddm.data.messages import show
    from hierddm.data.opening import FILE_KEYWORDS, ROW_KEYWORDS
    from hierddm.data.reading import read_trials
    from hierddm.data.selection import as_list
    from hierddm.data.tables import read_table
    from hierddm.data.window import parse_range
    from hierddm.pointfit.typed_table import quantile_columns, read_quantiles

    layout = {name: keywords[name] for name in FILE_KEYWORDS if name in keywords}
    try:
        table = read_table(source, **layout) if Path(source).is_file() else None
    except InputError:
        table = None  # read_trials explains its own refusals
    names = [] if table is None else [name.casefold() for name in table]
    if table is None or keywords.get("rt", "rt").casefold() in names or not quantile_columns(table):
        return read_trials(source, **keywords)
    rules: dict[str, Any] = {
        k: keywords[k] for k in ("upper", "stimulus", "rt_range", "match_case") if k in keywords
    }
    if (deadline := keywords.get("deadline")) and not isinstance(deadline, str):
        low, high = parse_range(rules.get("rt_range"))
        rules["rt_range"] = low, min(high or deadline, deadline)
    elif deadline and deadline.casefold() != "deadline":
        raise InputError('A quantile table takes deadline in seconds, or in a column "deadline".')
    for rule in (name for name in ROW_KEYWORDS if name in keywords):
        given = keywords[rule]
        absent = [
            x for x in as_list(given) if not get_close_matches(str(x).casefold(), names, 1, 0.8)
        ]
        for name in absent:
            warnings.warn(f"The table has no {show(name)}, so {rule} skips it.", stacklevel=1)
        kept = [name for name in as_list(given) if name not in absent]
        rules[rule] = {name: given[name] for name in kept} if isinstance(given, dict) else kept
    return read_quantiles(source, spelling=factors, **layout, **rules)


def run(args: argparse.Namespace) -> int:
    from hierddm.data.export import write_csv
    from hierddm.data.files import write_text
    from hierddm.model.file import check_keys, keywords_of, read_model_file
    from hierddm.plots.style import save
    from hierddm.pointfit.quantiles import fit_quantiles

    file = read_model_file(args.model)
    known = [name for name in keywords_of(fit_quantiles) if name != "executor"]
    check_keys(file.quantiles, known, f"[quantiles] in {args.model}")
    options = dict(file.quantiles)
    reading = {k: options.pop(k) for k in ("upper", "stimulus", "rt_range") if k in options}
    data = _read(args.data, file.data | reading, file.spec.columns)
    options |= {name: value for name in FLAGS if (value := getattr(args, name)) is not None}
    with claimed(args.out, [*RESULTS, "slopes.csv", "qpf.png"], args.overwrite) as output:
        with executor_from(args) as executor:
            fit = fit_quantiles(file.spec, data, executor=executor, **options)
        tables = fit.table, fit.statistics, fit.observed.table(), fit.predicted.table()
        with output.replacing_all() as draft:
            for name, table in zip(RESULTS, tables, strict=False):
                write_csv(table, draft / name)
            if len(fit.slopes):
                write_csv(fit.slopes, draft / "slopes.csv")
            write_text(draft / RESULTS[-1], f"{fit}\n")
            try:
                figure = fit.plot_qpf()
            except InputError as error:
                warnings.warn(f"qpf.png was left out. {error}", stacklevel=1)
            else:
                save(figure, draft / "qpf.png")
    print(*getattr(data, "notes", ()), f"{fit}\n\nThe results are in {args.out}.", sep="\n")
    return 0

"""hierddm check [MODEL.toml] DATA [--write-model MODEL.toml] [--out DIR]"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from hierddm.cli.output import claimed

if TYPE_CHECKING:
    from hierddm.data.audit import Audit

TABLES = ("cells", "counts", "subjects", "fast_guesses", "dropped")
BAR_WIDTH = 50


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, nargs="?", metavar="MODEL.toml",
        help="says how to read the data (default: guess from the columns)",
    )  # fmt: skip
    parser.add_argument("data", metavar="DATA", help="a file, a folder, or a quoted glob")
    parser.add_argument("--factors", nargs="+", metavar="COLUMN", help="what makes a cell")
    parser.add_argument(
        "--write-model", type=Path, metavar="FILE", help="write a starting model file"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write the tables and each person's histogram"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier files")


def _histogram(audit: "Audit") -> str:
    counts = audit.histogram.groupby("left")["count"].sum()
    counts = counts[counts.cumsum() > 0]
    lines = [
        f"{left:7.3f} {count:8,} {'#' * -(-BAR_WIDTH * count // counts.max())}".rstrip()
        for left, count in counts.items()
    ]
    return "\n".join(["RTs, by the second that each bar starts at (the last has no end)", *lines])


def run(args: argparse.Namespace) -> int:
    import tomli_w

    from hierddm.data.audit import audit
    from hierddm.data.export import write_csv
    from hierddm.data.files import write_text
    from hierddm.data.reading import read_trials
    from hierddm.data.starter import guess_keywords, starter_model
    from hierddm.model.file import read_model_file
    from hierddm.report.audit import audit_report

    file = read_model_file(args.model) if args.model else None
    keywords = file.data if file else guess_keywords(args.data)
    trials, factors = read_trials(args.data, **keywords), args.factors
    if file and file.spec.columns:
        from hierddm.data.outcomes import refuse_outcomes
        from hierddm.model.design import Design

        refuse_outcomes(trials, file.spec.columns)
        design = Design.build(file.spec, trials)
        factors = factors or design.factors or None
    result = audit(trials, factors)
    names = [f"audit_{name}.csv" for name in TABLES]
    if args.out:
        with (
            claimed(args.out, [*names, "audit.html"], args.overwrite) as output,
            output.replacing_all() as draft,
        ):
            for table, name in zip(TABLES, names, strict=True):
                write_csv(getattr(result, table), draft / name)
            audit_report(result, trials.labels).written_to(draft / "audit.html")

    if not file:
        print("Guessed from the columns, so check it:", tomli_w.dumps({"data": keywords}), sep="\n")
    *tables, findings = str(result).split("\n\n")
    print(*tables, _histogram(result), findings, sep="\n\n")
    if args.out:
        print(f"\nWrote audit.html and its tables in {args.out}")
    if starter := args.write_model:
        text = starter_model(args.data, file.data if file else None, trials)
        with claimed(starter.parent, [starter.name], args.overwrite) as own, own.adding() as draft:
            write_text(draft / starter.name, text)
        print(f"\nWrote {starter}. Check every line of it, then run hierddm fit.")
    return 0

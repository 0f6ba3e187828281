"""Where measured figures are kept, and how they reach the docs."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks" / "results"


def write_result(kind, name, result):
    (RESULTS / kind).mkdir(parents=True, exist_ok=True)
    (RESULTS / kind / f"{name}.json").write_text(json.dumps(result, indent=1) + "\n")


def read_results(kind):
    return {p.stem: json.loads(p.read_text()) for p in sorted((RESULTS / kind).glob("*.json"))}


def markdown(table):
    rows = [table.columns, ["---"] * table.shape[1], *table.astype(object).fillna("").to_numpy()]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def fill_table(page, name, table):
    """Replace what stands between `<!-- name -->` and `<!-- end -->` on a page."""
    pattern = rf"(?s)(<!-- {name} -->).*?(<!-- end -->)"
    text = (ROOT / page).read_text()
    filled, count = re.subn(pattern, lambda m: f"{m[1]}\n\n{markdown(table)}\n\n{m[2]}", text)
    assert count == 1, f"{page} has no table {name}"
    (ROOT / page).write_text(filled)

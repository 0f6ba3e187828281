"""hierddm beside its peers, on the same work in one run. It fills docs/performance.md.

    uv run --group peers python benchmarks/speed.py DATA_FOLDER [PART ...]

Run it on an idle machine. With no parts named, it runs them all, which takes over an hour.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
from pathlib import Path

import pandas as pd
from parts import likelihoods, point_fits, sampling, scale, steps, waiting
from records import fill_table, read_results, write_result

TABLES = {
    "peers": (
        likelihoods.wiener, likelihoods.families, likelihoods.density, likelihoods.plain,
        sampling.effective_draws, likelihoods.simulation, likelihoods.ou_solve,
        point_fits.point_fits,
    ),
    "waiting": (waiting.start_up, waiting.commands),
    "compilation": (steps.compilation,),
    "small": (steps.small_study,),
    "large": (steps.large_study,),
    "scale": (scale.onefold, scale.tenfold, scale.million),
}  # fmt: skip
PARTS = {part.__name__: part for parts in TABLES.values() for part in parts}


def shown(value):
    """Every float is a time in seconds."""
    if not isinstance(value, float):
        return value
    if value >= 100:
        return f"{value:,.0f} s"
    return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"


def beside_peer(entry):
    return {
        "task": entry["task"], "hierddm": entry["ours_s"], "peer": entry["peer"],
        "peer's time": entry["peer_s"], "times faster": f"{entry['peer_s'] / entry['ours_s']:.1f}",
        "accuracy": entry["note"],
    }  # fmt: skip


def write_page():
    results = read_results("speed")
    for name, parts in TABLES.items():
        rows = [entry for part in parts for entry in results.get(part.__name__, [])]
        table = pd.DataFrame(map(beside_peer, rows) if name == "peers" else rows)
        fill_table("docs/performance.md", name, table.map(shown))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join([*PARTS, "docs"]))
    args = parser.parse_args()
    if unknown := set(args.parts) - {*PARTS, "docs"}:
        parser.error(f"there is no part {min(unknown)}")
    for name, part in PARTS.items():
        if name in args.parts or not args.parts:
            write_result("speed", name, rows := part(args.data))
            print(pd.DataFrame(rows).map(shown).to_string(index=False))
    write_page()

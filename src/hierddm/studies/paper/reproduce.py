"""Running the parts of the reproduction, and writing what they give."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import pandas as pd

from hierddm import bundled
from hierddm.data.export import write_csv
from hierddm.data.files import replacing
from hierddm.errors import InputError
from hierddm.plots.style import save
from hierddm.studies.paper import (
    PARTS,
    accuracy,
    chapter,
    experiment2,
    mimicking,
    predictions,
    sampling,
)
from hierddm.studies.paper.part import Part

GAPS = "gaps.md"
RUNS: dict[str, Callable[[Executor | None], Part]] = {
    **{
        name: partial(predictions.run, name) for name in ("experiment1", "experiment3", "van_zandt")
    },
    "experiment2": experiment2.run,
    "mimicry": mimicking.run,
    "sampling": sampling.run,
    "accuracy": accuracy.run,
    "chapter": chapter.run,
}


def reproduce(
    out: str | os.PathLike[str],
    only: Iterable[str] = PARTS,
    executor: Executor | None = None,
    report: Callable[[str], None] = lambda text: None,
) -> dict[str, pd.DataFrame]:
    """Write each part's tables and figures to the folder `out`, and return its summary table.

    `gaps.md` lists what the paper leaves open and what was assumed in its place.
    """
    names = [only] if isinstance(only, str) else list(dict.fromkeys(only))
    if unknown := [name for name in names if name not in RUNS]:
        raise InputError(f"There is no part {unknown[0]!r}. The parts are: {', '.join(PARTS)}.")
    with replacing(Path(out, GAPS)) as file:
        file.write_bytes(bundled.path(f"data/paper/{GAPS}").read_bytes())
    summaries = {}
    for name in names:
        part = RUNS[name](executor)
        for stem, table in part.tables.items():
            write_csv(table, Path(out, f"{stem}.csv"))
        for stem, figure in part.figures.items():
            save(figure, Path(out, f"{stem}.png"))
        summaries[name] = part.tables[name]
        shown = summaries[name].to_string(index=False, na_rep="", float_format="{:.5g}".format)
        report(f"{part.title}\n{shown}\n")
    return summaries

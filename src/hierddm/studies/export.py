"""A simulated study as files, with a model file that reads them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from hierddm.data.export import write_csv
from hierddm.data.files import write_text
from hierddm.data.shared_ids import may_name_groups
from hierddm.data.trials import LIMITS, Trials
from hierddm.model.predictor import is_between
from hierddm.studies.simulation import LEVELS, Simulation

TRUTH_FILES = {level: "truth.csv" if level == "group" else f"truth_{level}.csv" for level in LEVELS}
SIMULATION_FILES = ("trials.csv", "model.toml", *TRUTH_FILES.values())


def as_recorded(trials: Trials) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table that an experiment would save, and the keywords of `read_trials` for it."""
    frame, (lower, upper) = trials.frame, trials.labels
    table = frame.drop(columns=["rt", "upper", "stimulus_upper"], errors="ignore")
    keywords: dict[str, Any] = {"subject": "subject", "rt": "rt", "rt_unit": "s", "walls": False}

    def add(role: str, values: pd.Series) -> None:
        keywords[role] = f"simulated_{role}" if role in table else role
        table[keywords[role]] = values

    if trials.coding == "stimulus":
        add("stimulus", frame["stimulus_upper"].map({True: upper, False: lower}))
    if trials.coding == "accuracy":
        add("correct", frame["upper"].astype("Int64").mask(trials.omitted))
    else:
        add("response", frame["upper"].map({True: upper, False: lower}).mask(trials.omitted))
        keywords |= {"upper": upper, "lower": lower}
    if "deadline" in table:
        keywords |= {"deadline": "deadline", "omissions": "censor"}
        table["deadline"] = table["deadline"].replace(np.inf, np.nan)
    if trials.truncated:
        ends: list[Any] = [trials.rt_range[0] or 0.0, trials.rt_range[1] or np.inf]
        for k, name in enumerate(LIMITS):
            if name in table:
                ends[k] = name
                table[name] = table[name].replace(np.inf, np.nan)
        keywords["rt_range"] = ends
    varying = (name for name in table if name not in (*trials.reserved, *keywords.values()))
    groups = [x for x in varying if may_name_groups(str(x)) and not is_between(frame, x)]
    if within := list(dict.fromkeys([*trials.within, *groups])):
        keywords["within"] = within
    return table.assign(rt=frame["rt"].round(5).clip(lower=1e-5)), keywords


def write_simulation(simulation: Simulation, out: Path) -> list[str]:
    """Returns the names of the files."""
    table, keywords = as_recorded(simulation.trials)
    truths = {name: simulation.truth(level).round(6) for level, name in TRUTH_FILES.items()}
    tables = {"trials.csv": table} | {name: t for name, t in truths.items() if len(t)}
    for name, content in tables.items():
        write_csv(content, out / name)
    text = tomli_w.dumps({"data": keywords, "model": simulation.bound.design.spec.keywords()})
    write_text(out / "model.toml", f"# Fits the simulated data in trials.csv.\n\n{text}")
    return [*tables, "model.toml"]

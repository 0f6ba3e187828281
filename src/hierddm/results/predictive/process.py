"""A sketch of the fitted process: criteria, example paths and RT distributions.

The paths only illustrate. The distributions come from the family's own simulator.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from hierddm.data.messages import listing
from hierddm.errors import InputError
from hierddm.likelihood.process import DECISIONS_ONLY
from hierddm.model.bound import BoundModel
from hierddm.model.design import Design
from hierddm.results.predictive.conditions import ANSWER, check_count
from hierddm.results.predictive.replicates import subject_number

type Values = Mapping[str, float]
type Line = tuple[str, bool, Any, Any]
"""What it is, the response that it belongs to, its times from the decision's start, its heights."""

TRIALS, POINTS, STEPS, TICK = 200_000, 80, 20_000, 0.001
OVERSHOOT = 0.5826 * TICK**0.5
"""Boundaries come in by this much, for the crossings that a walk in ticks misses."""


def _diffusion(p: Values, rng: np.random.Generator) -> Iterator[Line]:
    drift = rng.normal(p["v"], p["sv"])
    path = [p["a"] * (p["z"] + p["sz"] * (rng.random() - 0.5))]
    for noise in rng.normal(0.0, np.sqrt(TICK), STEPS):
        path.append(path[-1] + (drift - p.get("decay", 0.0) * (path[-1] - path[0])) * TICK + noise)
        if not OVERSHOOT < path[-1] < p["a"] - OVERSHOOT:
            break
    upper = path.pop() > p["a"] / 2
    yield "path", upper, TICK * np.arange(len(path) + 1), [*path, p["a"] * upper]


def _criteria(p: Values) -> dict[bool, float]:
    """At their means."""
    return {True: p["a"] * (1 - p["z"]) + p["kappa"], False: p["a"] * p["z"] + p["kappa"]}


def _race(p: Values, times: np.ndarray, amounts: np.ndarray) -> Iterator[Line]:
    """Positive amounts go to the upper counter, and negative ones to the lower."""
    totals = {True: np.maximum(amounts, 0).cumsum(), False: np.maximum(-amounts, 0).cumsum()}
    end = 1 + min(np.searchsorted(totals[side], k) for side, k in _criteria(p).items())
    for side, total in totals.items():
        yield "counter", side, np.append(0, times[:end]), np.append(0, total[:end])


def _accumulator(p: Values, rng: np.random.Generator) -> Iterator[Line]:
    samples = rng.normal(rng.normal(p["v"], p["sv"]), 1.0, STEPS)
    return _race(p, p["step"] * np.arange(1, STEPS + 1), samples)


def _poisson(p: Values, rng: np.random.Generator) -> Iterator[Line]:
    share = rng.beta(*p["concentration"] * expit([p["v"], -p["v"]]))
    times, amounts = [], []
    for side, criterion in _criteria(p).items():
        # A criterion that is not whole ends with part of a count, after a shorter wait.
        counts = np.diff(np.append(np.arange(criterion), criterion))
        rate = p["rate"] * max(share if side else 1 - share, 1e-12)
        times.append(rng.standard_gamma(counts).cumsum() / rate)
        amounts.append(counts if side else -counts)
    order = np.concatenate(times).argsort()
    return _race(p, np.concatenate(times)[order], np.concatenate(amounts)[order])


WALKS: dict[str, Callable[[Values, np.random.Generator], Iterator[Line]]] = {
    "wiener": _diffusion, "ou": _diffusion, "accumulator": _accumulator, "poisson": _poisson,
}  # fmt: skip


def _cell(design: Design, where: Mapping[str, Any], subject: Any) -> pd.DataFrame:
    """The first cell that matches, in the order of the tables."""
    cells, factors = design.cells, [name for name in design.factors if name != "subject"]
    if subject is not None:
        cells = cells[design.cell_subject == subject_number(design, subject)]
    for name, value in where.items():
        if name not in factors:
            raise InputError(f"where= takes the factors ({listing(factors)}), not {name!r}.")
        if not (cells[name] == value).any():
            raise InputError(f"No cell has {name} = {value!r}: {listing(cells[name].unique())}.")
        cells = cells[cells[name] == value]
    first = cells.sort_values(factors, key=lambda x: x.astype(str)).head(1)
    personal = dict.fromkeys(["subject", *design.between] if subject is not None else [])
    answer = ["stimulus_upper"] * (design.trials.coding == "stimulus")
    return first[list(personal | dict.fromkeys(factors + answer))].reset_index(drop=True)


def process_table(
    model: BoundModel,
    x: np.ndarray,
    where: Mapping[str, Any] | None,
    subject: Any,
    paths: int | None,
    seed: int,
) -> pd.DataFrame:
    design, rng = model.design, np.random.default_rng(seed)
    process, cell = design.spec.process, _cell(design, where or {}, subject)
    if (walk := WALKS.get(process.family.name)) is None:
        raise InputError(f"There is no diagram of the {process.family.title} model.")
    paths = (5 if walk is _diffusion else 1) if paths is None else paths
    check_count("paths", paths, 0, 200)
    named = {str(name): values.iloc[0] for name, values in cell.items()}
    labels, sign = design.trials.labels, 1.0
    if (right := named.pop("stimulus_upper", None)) is not None:
        named[ANSWER], sign = labels[bool(right)], 1.0 if right else -1.0
    p = dict(zip(process.names, design.mapping(cell, sign).theta(x)[0].tolist(), strict=True))
    theta = process.theta(p | DECISIONS_ONLY)[None]
    rt, upper = process.simulate(theta, np.zeros(TRIALS, int), rng)
    edges = np.linspace(0, np.quantile(rt, 0.99), POINTS + 1)
    middles, span = (edges[1:] + edges[:-1]) / 2 - p["t"], edges[[0, -1]] - p["t"]

    lines: list[Line] = []
    criteria = {True: p["a"], False: 0.0} if walk is _diffusion else _criteria(p)
    for side, height in criteria.items():
        density = np.histogram(rt[upper == side], edges)[0] / (TRIALS * edges[1])
        lines += [("criterion", side, span, height), ("density", side, middles, density)]
    lines += [line for _ in range(paths) for line in walk(p, rng)]
    table = pd.concat([
        pd.DataFrame({"element": element, "line": number, "response": labels[bool(side)],
                      "time": times + p["t"], "value": heights})
        for number, (element, side, times, heights) in enumerate(lines)
    ], ignore_index=True)  # fmt: skip
    table.attrs = {
        "family": process.family.title,
        "race": walk is not _diffusion,
        "unit": process.parameters["a"].unit,
        "parameters": p,
        "cell": named,
    }
    return table

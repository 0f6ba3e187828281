"""The usual summaries of choices and RTs, for the data and the model by one rule.

Each is worked out for each subject and then averaged over subjects.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.messages import listing
from hierddm.errors import InputError
from hierddm.results.predictive.arrays import Band, ratio
from hierddm.results.predictive.conditions import check_count
from hierddm.results.predictive.replicates import Selection
from hierddm.results.quantiles import LEVELS, check_levels, group_quantiles, number_rows, tally

FEWEST_RESPONSES = 5
QQ_LEVELS = tuple(k / 20 for k in range(1, 20))
SHOWN_SHARE = 0.99
"""Of the observed RTs, within the time axis of a distribution."""


def qpf(selection: Selection, quantiles: Sequence[float] = LEVELS) -> pd.DataFrame:
    levels = check_levels(quantiles)

    def statistics(signed: np.ndarray) -> list[np.ndarray]:
        group = 2 * selection.cell + (signed < 0)
        counts, rt = group_quantiles(np.abs(signed), group, 2 * selection.cells, levels)
        counts = counts.reshape(len(signed), -1, 2)
        probability = selection.average(ratio(counts, counts.sum(axis=2, keepdims=True)))
        totals, rt = selection.total(counts), selection.average(rt.reshape(*counts.shape, -1))
        return [totals, probability, np.where(totals[..., None] < FEWEST_RESPONSES, np.nan, rt)]

    totals, by_response, by_level = selection.measure(statistics)
    probability, rt = Band.of(by_response.repeat(len(levels), axis=2)), Band.of(by_level)
    counts = totals[0].repeat(len(levels))
    return selection.grid(response=selection.responses, quantile=levels).assign(
        observed_probability=probability.observed, observed_rt=rt.observed,
        predicted_probability=probability.predicted, predicted_rt=rt.predicted,
        probability_lower=probability.lower, probability_upper=probability.upper,
        rt_lower=rt.lower, rt_upper=rt.upper, responses=counts, sparse=counts < FEWEST_RESPONSES,
    )  # fmt: skip


def _shares(selection: Selection, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Edges in time, and the share of each condition's trials by response and step between them."""
    answered = np.abs(selection.observed[~np.isnan(selection.observed)])
    longest = np.quantile(answered, SHOWN_SHARE) if len(answered) else 1.0
    # Whole milliseconds, so that rounded RTs fill the steps evenly.
    width = np.ceil(1000 * longest / steps) / 1000
    people = np.bincount(selection.condition[selection.example])
    weights = 1 / (np.bincount(selection.cell)[selection.cell] * people[selection.condition])

    def statistics(signed: np.ndarray) -> list[np.ndarray]:
        step = np.ceil(np.nan_to_num(np.abs(signed)) / width - 1e-9).astype(np.int64) - 1
        group = (2 * selection.condition + (signed < 0)) * steps + step
        return [tally(group, 2 * len(people) * steps, (step >= 0) & (step < steps), weights)]

    shares = selection.measure(statistics)[0]
    return width * np.arange(steps + 1), shares.reshape(len(shares), -1, steps)


def cdf(selection: Selection, steps: int = 100) -> pd.DataFrame:
    edges, shares = _shares(selection, steps)
    table = selection.grid(response=selection.responses, rt=edges[1:])
    return table.assign(**Band.of(shares.cumsum(axis=2))._asdict())


def histogram(selection: Selection, steps: int = 40) -> pd.DataFrame:
    edges, shares = _shares(selection, steps)
    density = shares / edges[1]
    # The median of a thinly filled step is zero, so the line is the mean.
    band = Band.of(density)._replace(predicted=density[1:].mean(axis=0).ravel())
    table = selection.grid(response=selection.responses, rt=edges[1:] - edges[1] / 2)
    return table.assign(**band._asdict())


def _curve(table: pd.DataFrame, rt: np.ndarray, value: np.ndarray, name: str) -> pd.DataFrame:
    times = Band.of(rt)
    table.attrs["value"] = name
    return table.assign(
        observed_rt=times.observed, predicted_rt=times.predicted, **Band.of(value)._asdict()
    )


def conditional_accuracy(selection: Selection, rt_bins: int = 5) -> pd.DataFrame:
    check_count("rt_bins", rt_bins, 2, 100)
    cell, cells = selection.cell, selection.cells

    def statistics(signed: np.ndarray) -> list[np.ndarray]:
        rt, answered = np.abs(signed), ~np.isnan(signed)
        edges = group_quantiles(rt, cell, cells, np.arange(1, rt_bins) / rt_bins)[1]
        group = cell * rt_bins + sum(rt > edges[:, cell, k] + 1e-7 for k in range(rt_bins - 1))
        count, *sums = (
            tally(group, cells * rt_bins, answered, weights).reshape(len(rt), cells, -1)
            for weights in (1.0, np.nan_to_num(rt), signed * selection.sign > 0)
        )
        return [selection.average(ratio(total, count)) for total in sums]

    known = selection.design.trials.coding != "response"
    name = "Accuracy" if known else f"Probability of {selection.responses[0]}"
    rt, accuracy = selection.measure(statistics)
    return _curve(selection.grid(bin=np.arange(1, rt_bins + 1)), rt, accuracy, name)


def _two_levels(values: pd.Series, levels: Sequence[Any] | None) -> list[Any]:
    known = values.drop_duplicates().tolist()
    pair = known[::-1] if levels is None else list(levels)
    if len(pair) != 2 or pair[0] == pair[1] or not all(level in known for level in pair):
        raise InputError(
            f"A delta plot takes two levels of {values.name}, as levels=(first, second) for first "
            f"minus second. Its levels are {listing(known)}."
        )
    return pair


def delta(
    selection: Selection,
    levels: Sequence[Any] | None = None,
    quantiles: Sequence[float] = LEVELS,
) -> pd.DataFrame:
    """The effect of the selection's last column, within subjects unless nobody has both levels."""
    points, (*others, factor) = check_levels(quantiles), selection.conditions
    pair = _two_levels(selection.conditions[factor], levels)
    curves, curve = number_rows(selection.conditions[others])
    condition, person = selection.condition[selection.example], selection.person[selection.example]
    side = pd.Index(pair).get_indexer(pd.Index(selection.conditions[factor]))[condition]
    kept, shape = side >= 0, (len(curves), 2, person.max() - person.min() + 1)
    place = (curve[condition][kept], side[kept], person[kept] - person.min())
    ran = np.zeros(shape, bool)
    ran[place] = True
    within, every_response = ran.all(axis=1).any(), selection.design.trials.coding == "response"

    def statistics(signed: np.ndarray) -> list[np.ndarray]:
        rt = np.where(every_response | (signed * selection.sign > 0), np.abs(signed), np.nan)
        own = np.full((len(rt), *shape, len(points)), np.nan)
        own[:, *place] = group_quantiles(rt, selection.cell, selection.cells, points)[1][:, kept]
        present = ~np.isnan(own)
        if within:
            present &= present.all(axis=2, keepdims=True)
        means = ratio(np.where(present, own, 0.0).sum(axis=3), present.sum(axis=3))
        return [means.mean(axis=2), means[:, :, 0] - means[:, :, 1]]

    table = curves.merge(pd.DataFrame({"quantile": points}), how="cross")
    table.attrs = {"factors": others}
    rt, difference = selection.measure(statistics)
    return _curve(table, rt, difference, f"RT, {pair[0]} minus {pair[1]} (s)")

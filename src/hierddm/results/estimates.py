"""Labelled draws of the things that users ask about, and their summaries."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierddm.model.bound import BoundModel
from hierddm.model.design import Span
from hierddm.model.draws import Draws
from hierddm.model.predictor import encode
from hierddm.model.priors import from_link
from hierddm.model.spec import in_report_order
from hierddm.model.variation import GAIN_TERM, Deviation, Variation
from hierddm.results.grid import parameter_cells, stack_tables


class Quantities(NamedTuple):
    labels: pd.DataFrame
    values: np.ndarray
    """(chain, draw, row of `labels`)."""

    @property
    def names(self) -> list[str]:
        rows = self.labels.drop(columns="scale", errors="ignore").itertuples(index=False)
        return [" ".join(str(x) for x in row if not pd.isna(x)) for row in rows]


def mixing(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bulk ESS and rank-normalised split R-hat. A lone chain's halves are compared."""
    from arviz_stats.base import array_stats

    if values.shape[0] == 1:
        values = np.concatenate(np.split(values[:, : values.shape[1] // 2 * 2], 2, axis=1))
    if values.size == 0 or values.shape[1] < 4:
        return np.full(values.shape[2], np.nan), np.full(values.shape[2], np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        return array_stats.ess(values, 0, 1), array_stats.rhat(values, 0, 1)


def describe(quantities: Quantities, with_mixing: bool = True) -> pd.DataFrame:
    """Means, SDs and central 95% intervals."""
    values = quantities.values
    flat = values.reshape(values.shape[0] * values.shape[1], -1)
    lower, upper = np.quantile(flat, [0.025, 0.975], axis=0).reshape(2, -1)
    table = quantities.labels.assign(
        mean=flat.mean(axis=0), sd=flat.std(axis=0, ddof=1), lower=lower, upper=upper
    )
    if with_mixing:
        table["ess_bulk"], table["r_hat"] = mixing(values)
    return table


def describe_with_direction(quantities: Quantities) -> pd.DataFrame:
    positive = (quantities.values > 0).mean(axis=(0, 1))
    return describe(quantities).assign(p_direction=np.maximum(positive, 1 - positive))


def by_chain(draws: Draws, values: np.ndarray) -> np.ndarray:
    return values.reshape(*draws.lp.shape, values.shape[-1])


def _stack(model: BoundModel, draws: Draws, parts: dict[str, Quantities]) -> Quantities:
    ends = np.cumsum([len(part.labels) for part in parts.values()])
    numbered = {
        name: part.labels.assign(mean=np.arange(end - len(part.labels), end))
        for (name, part), end in zip(parts.items(), ends, strict=True)
    }
    labels = stack_tables(model.design, numbered)
    values = np.hstack([part.values for part in parts.values()])[:, labels.pop("mean")]
    return Quantities(labels, by_chain(draws, values))


def cell_values(model: BoundModel, draws: Draws, by_subject: bool = False) -> Quantities:
    """Each parameter in each of its cells, for the median subject or for each one."""
    design, x, parts = model.design, draws.pooled.x, {}
    for name in design.predictors:
        cells = parameter_cells(design, name, by_subject)
        parts[name] = Quantities(cells, design.mapping(cells).reported(name, x))
    return _stack(model, draws, parts)


def _sd_between_people(
    model: BoundModel, draws: Draws, name: str, cells: pd.DataFrame
) -> np.ndarray:
    """On the link scale: a row for each pooled draw, and a column for each cell."""
    design, variation = model.design, model.variation
    loading = np.zeros((len(cells), design.effects_each))
    for span in design.subject_spans:
        if span.parameter == name:
            loading[:, span.at] = encode((span.block,), cells)
    gains = variation.gains(draws.x[:, : design.group_size], draws.spread, cells)
    variance = (np.einsum("dckg,ck->dcg", gains, loading) ** 2).sum(axis=2)
    for number in range(len(variation.groups)):
        rows = variation.group_of(cells) == number
        variance[:, rows] += ((loading[rows] @ variation.factor(draws.spread, number)) ** 2).sum(2)
    return np.sqrt(variance)


def population_moments(model: BoundModel, draws: Draws, moment: str) -> Quantities:
    """The "mean" or "sd" over the population of subjects, cell by cell, on the natural scale."""
    design, pooled, parts = model.design, draws.pooled, {}
    nodes, weights = np.polynomial.hermite_e.hermegauss(32)
    for name, predictor in design.predictors.items():
        cells = parameter_cells(design, name)
        if column := design.spec.sd_by:
            factors = [c for c in dict.fromkeys([*predictor.factors, column]) if c != "subject"]
            cells = design.cells[factors].drop_duplicates().sort_values(factors, ignore_index=True)
        sd = _sd_between_people(model, pooled, name, cells)[..., None]
        centre = design.mapping(cells).linear(name, pooled.x)[..., None]
        values = from_link(predictor.parameter.link, centre + sd * nodes)
        mean = values @ weights / weights.sum()
        variance = (values - mean[..., None]) ** 2 @ weights / weights.sum()
        parts[name] = Quantities(cells, mean if moment == "mean" else np.sqrt(variance))
    return _stack(model, draws, parts)


def _rows(
    rows: list[tuple[object, ...]], columns: list[str], values: list[np.ndarray], draws: Draws
) -> Quantities:
    stacked = np.concatenate([np.zeros((*draws.lp.shape, 0)), *values], axis=2)
    return Quantities(pd.DataFrame(rows, columns=columns), stacked)


def _in_report_order(spans: list[Span[Any]]) -> list[Span[Any]]:
    order = in_report_order(span.parameter for span in spans)
    return sorted(spans, key=lambda span: order.index(span.parameter))


def coefficients(model: BoundModel, draws: Draws) -> Quantities:
    """On the link scale: levels' departures from their mean, and slopes per unit."""
    rows: list[tuple[object, ...]] = []
    values = []
    for span in _in_report_order(model.design.group_spans):
        terms, matrix = span.block.report()
        rows += [(span.parameter, term, span.predictor.parameter.link) for term in terms]
        values.append(draws.x[..., span.at] @ matrix.T)
    return _rows(rows, ["parameter", "term", "scale"], values, draws)


def _sds(variation: Variation, spread: np.ndarray) -> Iterator[tuple[Deviation, str, np.ndarray]]:
    """Each row of the table of SDs."""
    done = set()
    for k, deviation in enumerate(variation.deviations):
        span, (terms, matrix) = deviation.span, deviation.span.block.report()
        if deviation.term == GAIN_TERM:
            yield deviation, GAIN_TERM, spread[..., k]
        elif deviation.over != "subject" or not span.effect.separate:
            variance = spread[..., k] ** 2
            if deviation.over == "subject" and span.predictor.lean and span.block.term:
                own, level = variation.leans_of(span)
                sd = spread[
                    ..., variation.subject_sd[variation.groups.index(deviation.group), level]
                ]
                variance += (spread[..., own] ** 2).mean(axis=-1) * sd**2
            yield deviation, deviation.term, np.sqrt(variance) * np.linalg.norm(matrix[0])
        elif (key := (span.at.start, deviation.group)) not in done:
            done.add(key)
            factor = variation.factor(spread, variation.groups.index(deviation.group))
            for term, weights in zip(terms, matrix, strict=True):
                yield deviation, term, np.linalg.norm(weights @ factor[..., span.at, :], axis=-1)


def deviations(model: BoundModel, draws: Draws) -> Quantities:
    """The SD over subjects or items of each term, in the units of its coefficients. A gain's is a
    share of the group's effects, and comes on top of the others."""
    rows: list[tuple[object, ...]] = []
    values = []
    for deviation, term, sd in _sds(model.variation, draws.spread):
        parameter = deviation.span.predictor.parameter
        scale = "share" if term == GAIN_TERM else parameter.link
        rows.append((parameter.name, term, deviation.over, deviation.group, scale))
        values.append(sd[..., None])
    result = _rows(rows, ["parameter", "term", "over", "group", "scale"], values, draws)
    if not model.design.spec.sd_by:
        del result.labels["group"]
    return result


def leans(model: BoundModel, draws: Draws) -> Quantities:
    """How much more widely people spread at each level, as a share of their usual spread."""
    rows: list[tuple[object, ...]] = []
    values = []
    for span in model.design.subject_spans:
        if span.predictor.lean and span.block.term:
            terms, matrix = span.block.report()
            rows += [(span.parameter, term) for term in terms]
            values.append(draws.spread[..., model.variation.leans_of(span)[0]] @ matrix.T)
    return _rows(rows, ["parameter", "term"], values, draws)


def correlations(model: BoundModel, draws: Draws) -> Quantities:
    """Between the subject effects that the model lets correlate."""
    variation, effects = model.variation, []
    rows: list[tuple[object, ...]] = []
    values = []
    if len(variation.pairs):
        # A level's departure mixes columns, so SDs enter. With `sd_by` they are pooled.
        sds = np.sqrt((draws.spread[..., variation.subject_sd] ** 2).mean(axis=-2))
        factor = sds[..., None] * variation.cholesky(draws.spread)
        for span in _in_report_order(model.design.subject_spans):
            for term, weights in zip(*span.block.report(), strict=True):
                loading = weights @ factor[..., span.at, :]
                effects.append((span, term, loading / np.linalg.norm(loading, axis=2)[..., None]))
    for (span, term, a), (other, other_term, b) in combinations(effects, 2):
        joined = variation.sets[span.at.start] == variation.sets[other.at.start]
        if joined and (span is not other or span.effect.separate):
            rows.append((span.parameter, term, other.parameter, other_term))
            values.append((a * b).sum(axis=2, keepdims=True))
    return _rows(rows, ["parameter", "term", "with_parameter", "with_term"], values, draws)


def item_effects(model: BoundModel, draws: Draws) -> Quantities:
    """Each item's departure from the group, on the link scale."""
    rows: list[tuple[object, ...]] = []
    values = []
    for span in model.design.item_spans:
        item, (terms, matrix) = span.effect, span.block.report()
        rows += [(span.parameter, t, item.column, i) for i in item.levels for t in terms]
        own = draws.x[..., span.at].reshape(*draws.lp.shape, -1, span.block.width)
        values.append((own @ matrix.T).reshape(*draws.lp.shape, -1))
    return _rows(rows, ["parameter", "term", "over", "item"], values, draws)

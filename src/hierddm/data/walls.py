"""Where a study's RTs were cut off: for everyone, or by condition, by person, or by both."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from hierddm.data.edges import LOWER, UPPER, Side, Sorted, resolution, weigh_edges

EVIDENCE = {(): 100.0, ("subject",): 200.0}
EVIDENCE_BY_FACTOR = 2000.0
"""What a wall needs. Factors need more, as there are many ways to split by them."""
LARGE, FIRST_LOOK = 40_000, 12_000
"""Trials. A large study is searched whole only if a first look shows a wall that is not
everyone's."""
MOST_LEVELS, MOST_FACTORS, FEWEST_TRIALS = 12, 3, 20


class Wall(NamedTuple):
    side: Side
    by: tuple[str, ...]
    seconds: np.ndarray
    """For each trial. NaN where its group has no wall."""


def _numbered(columns: list[np.ndarray], size: int) -> tuple[np.ndarray, int]:
    """Each row's combination of codes, in their order, and how many occur."""
    joint = np.zeros(size, np.int64)
    for codes in columns:
        joint = joint * (codes.max() + 1) + codes
    number = np.cumsum(np.bincount(joint) > 0) - 1
    return number[joint], number[-1] + 1


def _is_made_from_rt(rt: np.ndarray, person: np.ndarray, level: np.ndarray, step: float) -> bool:
    """Whether one level takes over just where another ends, as with "too slow", a bin of RTs or a
    reward for speed. Such a level has an edge, but nothing was cut off."""
    unit, units = _numbered([person, level], len(rt))
    rts, whole = Sorted.of(rt, unit, units), Sorted.of(rt, person, person.max() + 1)
    owner, kind = np.zeros((2, units), int)
    owner[unit], kind[unit] = person, level
    for side in (LOWER, UPPER):
        last = rts.quantile(side, 0.0)
        width = np.maximum(np.abs(last - rts.quantile(side, 0.1)), 2 * step) * side.outward
        marks = last + np.outer([-1, 0, 1], width) + side.outward * step / 4
        places = np.searchsorted(whole.keys, whole.span * owner + np.clip(marks, 0, whole.span / 2))
        own = rts.beyond(side, marks[0])
        inside, outside = np.abs(np.diff(places, axis=0))
        own, others, outside = (np.bincount(kind, x) for x in (own, inside - own, outside))
        if (outside - others > np.maximum(0.25 * own, 3 * np.sqrt(outside + others))).any():
            return True
    return False


def _factors(
    columns: Mapping[str, pd.Series], rt: np.ndarray, person: np.ndarray, step: float
) -> dict[str, np.ndarray]:
    """The complete columns with few levels that say most about RT, as codes."""
    found, size = {}, np.log(rt) - np.log(rt).mean()
    for name, column in columns.items():
        if column.iloc[:200].nunique() > MOST_LEVELS:
            continue
        codes, levels = pd.factorize(column, sort=True)
        if 2 <= len(levels) <= MOST_LEVELS and codes.min() >= 0:
            counts = np.bincount(codes)
            if counts.min() >= max(FEWEST_TRIALS, 0.02 * len(rt)):
                # Two names for one factor have one score.
                found[round((np.bincount(codes, size) ** 2 / counts).sum(), 6)] = name, codes
    ranked = (found[score] for score in sorted(found, reverse=True))
    designed = (
        (name, codes)
        for name, codes in ranked
        if not any(_is_made_from_rt(rt, who, codes, step) for who in (person, 0 * person))
    )
    return dict(islice(designed, MOST_FACTORS))


def _splits(factors: list[str], people: int) -> Iterator[tuple[str, ...]]:
    """From coarse to fine."""
    crossed: list[tuple[str, ...]] = [(name,) for name in factors]
    crossed += [tuple(factors[:count]) for count in range(2, len(factors) + 1)]
    yield ()
    yield from crossed[: len(factors)]
    if people > 1:
        yield ("subject",)
    yield from (("subject", *by) for by in crossed[len(factors) * (people == 1) :])


def _walled_groups(log_evidence: np.ndarray, needed: float) -> np.ndarray:
    """If the evidence that some share of groups has a wall is enough, those that likely do."""
    shares = np.array([min(1 / len(log_evidence), 0.95), 0.3, 0.6, 0.95])[:, None]
    with_wall = np.log(shares) + log_evidence
    totals = np.logaddexp(np.log1p(-shares), with_wall).sum(axis=1)
    best = totals.argmax()
    enough = np.logaddexp.reduce(totals) > np.log(needed * len(shares))
    return enough & (with_wall[best] > np.log1p(-shares[best]))


def _search(
    rt: np.ndarray, person: np.ndarray, columns: Mapping[str, pd.Series],
    limits: dict[Side, np.ndarray],
) -> Iterator[Wall]:  # fmt: skip
    person, step = _numbered([person], len(rt))[0], resolution(rt)
    factors = _factors(columns, rt, person, step)
    codes = {**factors, "subject": person}
    # No gap may lie in the body of anyone's RTs in any condition.
    unit, units = person, person.max() + 1
    for count in range(1, len(factors) + 1):
        finer = _numbered([person, *list(factors.values())[:count]], len(rt))
        unit, units = finer if len(rt) >= FEWEST_TRIALS * finer[1] else (unit, units)
    by_unit = Sorted.of(rt, unit, units)
    # The furthest of many quantiles is too far by chance, so each gives way by its standard error.
    shares = {side: side.share + np.sqrt(side.share / by_unit.sizes) for side in limits}
    tails = {side: side.outward * by_unit.quantile(side, shares[side])[unit] for side in limits}
    counted = by_unit.sizes[unit] >= min(FEWEST_TRIALS / 2, np.median(by_unit.sizes))
    outer = {side: side.outward * limit for side, limit in limits.items()}

    for by in _splits(list(factors), person.max() + 1):
        group, groups = _numbered([codes[name] for name in by], len(rt))
        rts = Sorted.of(rt, group, groups)

        def furthest(values: np.ndarray, group: np.ndarray = group) -> np.ndarray:
            most = np.full(group.max() + 1, -np.inf)
            np.maximum.at(most, group, values)
            return most

        for side in limits:
            tail_from = furthest(np.where(counted, tails[side], -np.inf))
            tail_from = np.maximum(tail_from, side.outward * rts.quantile(side, side.share))
            edges = weigh_edges(rts, side, side.outward * tail_from, step)
            room = furthest(outer[side]) - side.outward * edges.last
            chosen = room > 5 * (edges.gap + step)
            if chosen.any():
                needed = EVIDENCE.get(by, EVIDENCE_BY_FACTOR)
                chosen[chosen.copy()] = _walled_groups(
                    edges.log_evidence[chosen] - side.doubt, needed
                )
            if chosen.any():
                seconds = np.where(chosen, edges.wall, np.nan)[group]
                outer[side] = np.fmin(outer[side], side.outward * seconds)
                yield Wall(side, by, seconds)


def _for_everyone(rt: np.ndarray, side: Side, step: float) -> Wall:
    """Place a wall that is known to be there."""
    rts = Sorted.of(rt, np.zeros(len(rt), int), 1)
    edges = weigh_edges(rts, side, rts.quantile(side, side.share), step)
    return Wall(side, (), np.broadcast_to(edges.wall, len(rt)))


def find_walls(
    rt: np.ndarray, person: np.ndarray, columns: Mapping[str, pd.Series],
    low: np.ndarray, high: np.ndarray,
) -> list[Wall]:  # fmt: skip
    """The walls among answered trials, besides the limits that are known.

    Args:
        rt: Seconds.
        person: Codes, in the order of the ids.
        columns: Any that may hold conditions.
        low: Each trial's known limit, or 0.
        high: Likewise, or inf. Where it is -inf, no upper wall is sought.
    """
    limits = {LOWER: low, UPPER: high}
    if len(rt) > LARGE:
        # Spread by the golden ratio, so as not to follow a design that alternates.
        some = (np.arange(person.max() + 1) * 0.618034 % 1 < FIRST_LOOK / len(rt))[person]
        rows = np.flatnonzero(some)
        if len(rows) > 2 * FIRST_LOOK:
            rows = rows[np.arange(len(rows)) * 0.618034 % 1 < FIRST_LOOK / len(rows)]
        first = _search(
            rt[rows], person[rows],
            {name: column.iloc[rows] for name, column in columns.items()},
            {side: x[rows] for side, x in limits.items()},
        )  # fmt: skip
        seen = list(first)
        if not any(wall.by for wall in seen):
            return [_for_everyone(rt, wall.side, resolution(rt[rows])) for wall in seen]
        columns = {name: columns[name] for wall in seen for name in wall.by if name in columns}
    return list(_search(rt, person, columns, limits))

"""Whether RTs end at a wall, or thin out as they do when nothing was cut off.

Number the gaps between neighbouring RTs from the edge inward. In a tail, gap i is exponential with
a mean in proportion to i^-b (Renyi, 1953): b is 1 for an exponential tail, more for a heavier one,
and 1 - 1/p where the CDF starts as a power p. If m RTs beyond the edge were lost, the mean is in
proportion to (i + m)^-b. The evidence is the likelihood ratio of the two, with the scale
integrated out, averaged over m and over the number of gaps used. Its mean is at most 1 for any tail
as heavy as the one assumed, so it passes a level L in under 1 of L clean studies.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

GAPS_USED = np.array([8, 16, 32, 64, 128, 256])
LOST = (2.0, 8.0, 32.0, 1e4)
FEWEST_GAPS = 5
ROUND = 0.05
"""Seconds. People trim at multiples of this, so an edge just inside one is more likely a wall."""


class Side(NamedTuple):
    outward: int
    thinnest: float
    """The least b of a natural edge. Fitted on simulated studies like `benchmarks/reading.py`'s."""
    share: float
    """Of a person's RTs in a condition, how many count as its tail."""
    doubt: float
    """Taken off each group's log evidence, so that a slight misfit cannot add up over many."""


LOWER, UPPER = Side(-1, 0.6, 0.1, 0.25), Side(1, 0.85, 0.3, 0.0)


class Edges(NamedTuple):
    """An entry for each group of RTs."""

    log_evidence: np.ndarray
    last: np.ndarray
    gap: np.ndarray
    """The mean gap near the edge."""
    wall: np.ndarray
    """Where a wall would stand: at a round number if one is near, and else a gap further out."""


class Sorted(NamedTuple):
    """RTs by group and size. Group g is keys[starts[g]:starts[g + 1]], each plus g * span."""

    keys: np.ndarray
    starts: np.ndarray
    span: float

    @classmethod
    def of(cls, rt: np.ndarray, group: np.ndarray, groups: int) -> "Sorted":
        span = 4 * rt.max()
        starts = np.concatenate([[0], np.cumsum(np.bincount(group, minlength=groups))])
        return cls(np.sort(group * span + rt), starts, span)

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def from_edge(self, side: Side, rank: np.ndarray) -> np.ndarray:
        """The RT that has `rank` others beyond it, with a row for each group."""
        rank = np.minimum(rank, self.sizes[:, None] - 1)
        at = self.starts[1:, None] - 1 - rank if side is UPPER else self.starts[:-1, None] + rank
        return self.keys[at] - self.span * np.arange(len(at))[:, None]

    def quantile(self, side: Side, share: float | np.ndarray) -> np.ndarray:
        return self.from_edge(side, (share * self.sizes).astype(int)[:, None])[:, 0]

    def beyond(self, side: Side, rt: np.ndarray) -> np.ndarray:
        """How many of each group's RTs lie further out than its entry in `rt`."""
        keys = self.span * np.arange(len(rt)) + np.clip(rt, -self.span / 4, self.span / 2)
        at = np.searchsorted(self.keys, keys, "right" if side is UPPER else "left")
        return self.starts[1:] - at if side is UPPER else at - self.starts[:-1]


def resolution(rt: np.ndarray) -> float:
    """The step that RTs were rounded to."""
    steps = np.diff(np.sort(rt))
    return float(steps.min(initial=1.0, where=steps > 1e-7)) if steps.any() else 1.0


def _is_thin_and_level(rts: Sorted, side: Side, last: np.ndarray) -> np.ndarray:
    """Contaminants alone may end anywhere, and cutting them changes nothing."""
    median = rts.quantile(side, 0.5)
    width = (last - median) / 4
    outer, both = rts.beyond(side, last - width), rts.beyond(side, last - 2 * width)
    spread = rts.quantile(UPPER, 0.25) - rts.quantile(LOWER, 0.25)
    thin = outer * spread < 0.03 * rts.sizes * np.abs(width)
    return (last < 0.25 * median) | (thin & (outer >= 0.6 * (both - outer)))


def weigh_edges(rts: Sorted, side: Side, tail_from: np.ndarray, step: float) -> Edges:
    """`tail_from` is where each group's tail begins, and `step` the RTs' resolution."""
    last = rts.quantile(side, 0.0)
    in_tail = rts.beyond(side, tail_from)
    # Rounded RTs tie, so in a large study the gaps skip some RTs to span a few steps.
    stride = 1 + rts.beyond(side, last - 8.5 * step * side.outward) // GAPS_USED[-1]
    usable = np.minimum(in_tail // stride, GAPS_USED[-1])
    rank = np.arange(max(usable.max(), FEWEST_GAPS) + 1)
    inward = -side.outward * rts.from_edge(side, rank * stride[:, None])
    inward += step * np.random.default_rng(0).random(inward.shape)
    gaps, i = np.diff(np.sort(inward, axis=1), axis=1) + 1e-12, rank[1:]
    count = np.clip(GAPS_USED, 1, np.maximum(usable, 1)[:, None])

    def log_likelihood(lost: float) -> np.ndarray:
        rates = (i + lost) ** side.thinnest
        sums = np.take_along_axis(np.cumsum(gaps * rates, axis=1), count - 1, axis=1)
        return np.cumsum(np.log(rates))[count - 1] - count * np.log(sums)

    ratios = np.array([log_likelihood(lost) for lost in LOST]) - log_likelihood(0.0)
    evidence = logsumexp(ratios, axis=(0, 2)) - np.log(len(LOST) * len(GAPS_USED))
    near = np.clip(usable // 4, FEWEST_GAPS, 16)
    gap = np.sum(gaps, axis=1, where=i <= near[:, None]) / (near * stride)

    nearest = side.outward * ROUND * np.ceil(side.outward * last / ROUND - 1e-6)
    distance, slack = np.abs(nearest - last), gap + step
    # The density of that distance behind a round wall, over its density anywhere else.
    roundness = np.exp(-distance / slack) * ROUND / (slack * -np.expm1(-ROUND / slack))
    evidence += np.log(0.5 + 0.5 * roundness)
    is_round = (distance < 6 * slack) & (slack < ROUND / 5)
    wall = np.where(is_round, nearest, last + side.outward * np.maximum(gap, step / 2))
    wall = side.outward * np.ceil(side.outward * wall * 1e4 - 1e-5) / 1e4
    evidence[usable < FEWEST_GAPS] = 0.0
    evidence[_is_thin_and_level(rts, side, last) & (usable >= FEWEST_GAPS)] = -np.inf
    return Edges(evidence, last, gap, wall)

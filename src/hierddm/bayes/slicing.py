"""Slice sampling (Neal, 2003) in the frame's coordinates, with no gradients.

Given the group, subjects are independent, so one evaluation of the likelihood moves a coordinate of
every subject at once. So are items. A sweep then costs about as much for 100 people as for 10.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from hierddm.bayes.chains import ChainPlan, Iteration, ThreadedChain
from hierddm.bayes.frame import Frame
from hierddm.bayes.moves import Move, metropolis
from hierddm.model.bound import BoundModel
from hierddm.model.coding import level_codes

WIDTH_IN_SDS = 6.0


class State(NamedTuple):
    by_cell: np.ndarray
    prior_parts: np.ndarray


class Block(NamedTuple):
    """Coordinates that are independent given the rest, and each one's log density."""

    at: np.ndarray
    log_density: Callable[[State], np.ndarray]


def _blocks(model: BoundModel) -> Iterator[Block]:
    design, hypers = model.design, model.variation.size

    def parallel(at: np.ndarray, owner: np.ndarray, parts: np.ndarray) -> Block:
        return Block(
            hypers + at, lambda s: np.bincount(owner, s.by_cell, len(at)) + s.prior_parts[parts]
        )

    for k in range(hypers + design.group_size):
        yield Block(np.array([k]), lambda s: np.array([s.by_cell.sum() + s.prior_parts.sum()]))
    subjects = np.arange(len(design.subjects))
    for k in range(design.effects_each):
        at = design.group_size + k + design.effects_each * subjects
        yield parallel(at, design.cell_subject, subjects)
    for span in design.item_spans:
        owner = level_codes(span.effect.levels, design.cells[span.effect.column])
        for k in range(span.block.width):
            at = np.arange(span.at.start + k, span.at.stop, span.block.width)
            yield parallel(at, owner, len(subjects) + at - design.items_start)


class SliceChain(ThreadedChain):
    def __init__(self, model: BoundModel, frame: Frame, moves: list[Move], plan: ChainPlan) -> None:
        self.model, self.frame, self.moves, self._evaluations = model, frame, moves, 0
        super().__init__(plan)

    def _evaluate(self, unit: np.ndarray) -> State:
        self._evaluations += 1
        placed = self.frame.place(unit)
        return State(self.model.evaluate(placed.x).total, placed.log_prior_parts)

    def _update(self, unit: np.ndarray, state: State, block: Block, width: np.ndarray) -> State:
        """Shrink a random interval around each coordinate until a point is on its slice."""
        size, origin = len(block.at), unit[block.at]
        level = block.log_density(state) - self._rng.standard_exponential(size)
        low = origin - width * self._rng.random(size)
        high, pending = low + width, np.ones(size, bool)
        while pending.any():
            unit[block.at[pending]] = self._rng.uniform(low, high)[pending]
            state, tried = self._evaluate(unit), unit[block.at]
            pending &= ~(block.log_density(state) > level) & (high - low > 1e-12)
            low, high = np.where(tried < origin, tried, low), np.where(tried < origin, high, tried)
        return state

    def _iterate(self) -> Iterator[Iteration | None]:
        unit, blocks = self.plan.start.copy(), list(_blocks(self.model))
        state, widths = self._evaluate(unit), np.full(len(unit), WIDTH_IN_SDS)
        for sweep in count():
            self._evaluations = 0
            for block in blocks:
                yield None
                state = self._update(unit, state, block, widths[block.at])
            if metropolis(self.model, self.frame, unit, self.moves, self._rng):
                state = self._evaluate(unit)
            lp = state.by_cell.sum() + state.prior_parts.sum()
            yield unit.copy(), lp, False, self._evaluations, np.nan
            if 20 <= sweep < self.plan.tune and sweep % 10 == 9:
                recent = [entry[0] for entry in self._history[sweep // 3 :]]
                widths = WIDTH_IN_SDS * np.maximum(np.std(recent, axis=0), 0.3)

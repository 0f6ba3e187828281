"""Metropolis moves of single people, across walls that trajectories and slices seldom pass.

Given the group, people are independent, so one evaluation tries a move for each of them.
"""

from typing import NamedTuple

import numpy as np

from hierddm.bayes.frame import Frame
from hierddm.bayes.readings import Rival
from hierddm.likelihood.layout import ST, T
from hierddm.model.bound import BoundModel

LEAPS, SHIFTS, SHIFT_SECONDS = 2, 6, 0.013
"""How many of each are tried in an iteration, and the SD of an edge's shift."""


def _by_subject(model: BoundModel, frame: Frame, unit: np.ndarray) -> np.ndarray:
    """The part of the log posterior that each subject's coordinates change."""
    placed, design = frame.place(unit), model.design
    likelihood = np.bincount(design.cell_subject, model.evaluate(placed.x).total)
    return likelihood + placed.log_prior_parts[: len(design.subjects)]


def _subject_coordinates(frame: Frame, unit: np.ndarray) -> np.ndarray:
    """A view, with a row for each subject."""
    return frame.variation.design.subject_rows(unit[frame.variation.size :])


class Leap(NamedTuple):
    """An affine map of some people's coordinates that takes one reading's normal to the other's."""

    people: np.ndarray
    here: np.ndarray
    there: np.ndarray
    stretch: np.ndarray

    @classmethod
    def of(cls, frame: Frame, rival: Rival) -> "Leap":
        placed, design = frame.place(np.zeros(frame.size)), frame.variation.design
        centre = design.subject_rows(placed.x)
        factor = placed.subject_factors[rival.people, :, : design.effects_each]
        places, roots = [], []
        for reading in (rival.here, rival.there):
            offset = (reading.effects - centre)[rival.people, :, None]
            places.append(np.linalg.solve(factor.mT, offset)[..., 0])
            values, axes = np.linalg.eigh(factor @ reading.precision[rival.people] @ factor.mT)
            roots.append(axes * np.sqrt(values)[:, None] @ axes.mT)
        return cls(rival.people, places[0], places[1], np.linalg.solve(roots[1], roots[0]))

    def propose(self, own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Move `own` in place, forth or back at random. Return each subject's log Jacobian."""
        forth = rng.random(len(self.people)) < 0.5
        stretch = np.where(forth[:, None, None], self.stretch, np.linalg.inv(self.stretch))
        source, target = np.where(forth[:, None], [self.here, self.there], [self.there, self.here])
        own[self.people] = target + np.einsum("skj,sj->sk", stretch, own[self.people] - source)
        log_jacobian = np.zeros(len(own))
        log_jacobian[self.people] = np.linalg.slogdet(stretch)[1]
        return log_jacobian


class Shift(NamedTuple):
    """A random shift of each person's edge, t - st / 2, which carries their other effects along.

    Where a density rises from a sharp corner, every fast RT is a wall: a decision if the edge lies
    before it, and a guess if not.
    """

    directions: np.ndarray

    @classmethod
    def of(cls, frame: Frame) -> "Shift":
        design, origin = frame.variation.design, np.zeros(frame.size)
        placed = frame.place(origin)
        theta, saved = design.cell_mapping.forward(placed.x)
        by_theta, share = np.zeros_like(theta), 1 / np.bincount(design.cell_subject)
        by_theta[:, T], by_theta[:, ST] = (
            share[design.cell_subject],
            -share[design.cell_subject] / 2,
        )
        by_x = design.cell_mapping.backward(saved, by_theta)[0]
        own = _subject_coordinates(frame, frame.gradient(origin, placed, by_x, 0.0))
        return cls(SHIFT_SECONDS * own / np.maximum((own**2).sum(axis=1, keepdims=True), 1e-300))

    def propose(self, own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        own += self.directions * rng.standard_normal((len(own), 1))
        return np.zeros(len(own))


type Move = Leap | Shift


def planned_moves(frame: Frame, rivals: list[Rival], shifts: bool) -> list[Move]:
    moves: list[Move] = [Leap.of(frame, rival) for rival in rivals] * LEAPS  # type: ignore[assignment]
    if shifts and (shift := Shift.of(frame)).directions.any():
        moves += [shift] * SHIFTS
    return moves


def metropolis(
    model: BoundModel, frame: Frame, unit: np.ndarray, moves: list[Move],
    rng: np.random.Generator,
) -> float:  # fmt: skip
    """Try each move for all subjects, in place. Return the change in the log posterior."""
    if not moves:
        return 0.0
    own = _subject_coordinates(frame, unit)
    before = current = _by_subject(model, frame, unit)
    for move in moves:
        kept = own.copy()
        log_jacobian = move.propose(own, rng)
        tried = _by_subject(model, frame, unit)
        accepted = tried + log_jacobian - current > -rng.standard_exponential(len(own))
        own[~accepted], current = kept[~accepted], np.where(accepted, tried, current)
    return (current - before).sum()

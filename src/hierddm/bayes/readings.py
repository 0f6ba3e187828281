"""A person's two readings: their fastest RTs are guesses, or decisions after a very short
non-decision time. Each can be a mode of its own, which a search of the whole posterior misses.

Given the group, people are independent. So one climb tries a reading for everyone at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hierddm.bayes.curvature import Curvature
from hierddm.likelihood.layout import CONTAMINANTS, FAST_SHARE, ST, T
from hierddm.model.priors import to_link

MOST_STEPS = 25
VALLEY = 2.0
"""Readings are separate if the log posterior dips this far between them."""
NEGLIGIBLE = 4.0
"""A reading whose log mass is this far below the other's holds under 2% of the posterior."""


class Reading(NamedTuple):
    """Each field has a row for each subject."""

    effects: np.ndarray
    log_density: np.ndarray
    precision: np.ndarray

    @property
    def log_mass(self) -> np.ndarray:
        return self.log_density - np.linalg.slogdet(self.precision)[1] / 2


class Rival(NamedTuple):
    """Another reading of some people, beside the one that the mode has."""

    people: np.ndarray
    here: Reading
    there: Reading

    @property
    def advantage(self) -> np.ndarray:
        return (self.there.log_mass - self.here.log_mass)[self.people]


@dataclass(frozen=True)
class People:
    """Everyone's posterior, with the group's coefficients held at those of `x`."""

    curvature: Curvature
    x: np.ndarray
    prior: np.ndarray
    """Each subject's prior precision."""

    def with_effects(self, effects: np.ndarray) -> np.ndarray:
        design, x = self.curvature.model.design, self.x.copy()
        design.subject_rows(x)[:] = effects
        return x

    def _own(self, x: np.ndarray) -> np.ndarray:
        return self.curvature.model.design.subject_rows(x).copy()

    def _log_density(self, effects: np.ndarray) -> np.ndarray:
        by_cell = self.curvature.model.evaluate(self.with_effects(effects)).total
        value = np.add.reduceat(by_cell, self.curvature.subject_starts)
        value -= np.einsum("sk,skj,sj->s", effects, self.prior, effects) / 2
        return np.where(np.isnan(value), -np.inf, value)

    def _measured(self, effects: np.ndarray) -> tuple[Reading, np.ndarray]:
        """With the gradient."""
        x = self.with_effects(effects)
        at = self.curvature.slopes(x)
        own = self.curvature.quadratic(x, at.by_x, self.curvature.by_cell(x, at)).own
        slope = self._own(at.by_x) - np.einsum("skj,sj->sk", self.prior, effects)
        return Reading(effects, self._log_density(effects), own + self.prior), slope

    def _climb(self, start: np.ndarray, home: Reading) -> Reading:
        """Damped Newton steps. Whoever comes close to `home` is put there."""
        effects = np.where(np.isfinite(self._log_density(start))[:, None], start, home.effects)
        damping, going = np.full(len(start), 0.3), np.ones(len(start), bool)
        for _ in range(MOST_STEPS):
            reading, slope = self._measured(effects)
            stiffness = damping[:, None, None] * reading.precision * np.eye(start.shape[1])
            step = np.linalg.solve(reading.precision + stiffness, slope[..., None])[..., 0]
            tried = self._log_density(effects + step)
            better = going & (tried > reading.log_density)
            effects = np.where(better[:, None], effects + step, effects)
            damping = np.where(better, damping / 5, 6 * damping + 0.01)
            gap = effects - home.effects
            back = np.einsum("sk,skj,sj->s", gap, home.precision, gap) < 9
            effects[back] = home.effects[back]
            going &= ~back & ((step * slope).sum(axis=1) > 0.1)
            if not going.any():
                break
        return self._measured(effects)[0]

    def _starts(self) -> Iterator[np.ndarray]:
        """Everyone as a guesser with a late edge, and then as no guesser with an early one."""
        design, starts = self.curvature.model.design, self.curvature.subject_starts
        theta = np.add.reduceat(design.cell_mapping.theta(self.x), starts)
        theta /= np.diff(starts, append=len(design.cells))[:, None]
        rts = design.trials.frame.groupby("subject")["rt"]
        first, early = (
            x.reindex(design.subjects).to_numpy() for x in (rts.min(), rts.quantile(0.3))
        )
        levels = {s.parameter: s.at.start for s in design.subject_spans if not s.block.term}
        usual, top = np.median(theta, axis=0), theta[:, T] + theta[:, ST] / 2
        narrow, wide = (
            np.minimum(theta[:, ST], usual[ST]),
            np.maximum(top - 0.7 * first, theta[:, ST]),
        )
        if "st" not in levels:
            narrow = wide = theta[:, ST]
        for values in (
            {T: 0.8 * early + narrow / 2, ST: narrow, CONTAMINANTS: 0.15, FAST_SHARE: 0.8},
            {T: 0.7 * first + wide / 2, ST: wide, CONTAMINANTS: usual[CONTAMINANTS]},
        ):
            effects = self._own(self.x)
            for column, value in values.items():
                name = design.spec.process.names[column]
                if name in levels:
                    link = design.parameters[name].link
                    shift = to_link(link, value) - to_link(link, theta[:, column])
                    effects[:, levels[name]] += np.nan_to_num(shift)
            yield effects

    def rivals(self, apart: bool) -> Iterator[Rival]:
        """Readings that lie beyond a valley and are not negligible. Unless they must be `apart`,
        also any that are clearly better: among ripples a search can stall."""
        design = self.curvature.model.design
        if design.fixed.get("contaminants") == 0 or not any(
            span.parameter == "t" and not span.block.term for span in design.subject_spans
        ):
            return
        here = self._measured(self._own(self.x))[0]
        for start in self._starts():
            there = self._climb(start, here)
            path = (
                here.effects + share * (there.effects - here.effects) for share in (0.25, 0.5, 0.75)
            )
            dip = np.minimum(here.log_density, there.log_density) - np.min(
                [*map(self._log_density, path)], axis=0
            )
            found = (dip > VALLEY) & (there.log_mass > here.log_mass - NEGLIGIBLE)
            found |= (there.log_mass > here.log_mass + NEGLIGIBLE) & (not apart)
            if found.any():
                yield Rival(np.flatnonzero(found), here, there)

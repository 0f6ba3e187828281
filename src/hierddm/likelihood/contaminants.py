"""When contaminants come: the RTs of responses that are no decision.

A contaminant is either response, at random. It is a fast guess with probability `fast_share`, and
otherwise a stray. Densities and CDFs have a row for strays and then one for fast guesses. No
density rises with time, which the engine relies on.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

EVEN_SHARE = 0.5
"""`fast_share` where it is not estimated."""
# Chosen so that guesses end where decisions begin in the data sets of docs/real-data.md.
FAST_EDGE, EDGE_SOFTNESS, STRAY_SCALE = 0.7, 0.1, 4.0
TAIL_SHARE = 0.05


class RtScale(NamedTuple):
    """The lower quartile and the median of a study's RTs, which no few trials can move."""

    quartile: float = 0.45
    median: float = 0.55

    @classmethod
    def of(cls, rt: ArrayLike) -> "RtScale":
        """To three digits. Without any RT it is that of an ordinary task."""
        times = np.asarray(rt, float)
        if not (answered := times[np.isfinite(times)]).size:
            return cls()
        return cls(*(float(f"{x:.3g}") for x in np.quantile(answered, [0.25, 0.5])))


@dataclass(frozen=True)
class GuessesAndStrays:
    """Guesses have a density in proportion to expit((edge - rt) / (softness * edge)), and strays
    one in proportion to (1 + (rt / scale)^2)^-2: a half t with 3 degrees of freedom."""

    edge: float
    scale: float
    softness: float

    @classmethod
    def suiting(cls, rts: RtScale) -> "GuessesAndStrays":
        return cls(FAST_EDGE * rts.quartile, STRAY_SCALE * rts.median, EDGE_SOFTNESS)

    def _later_guesses(self, rt: ArrayLike) -> np.ndarray:
        return np.logaddexp(0.0, (1 - np.divide(rt, self.edge)) / self.softness)

    def density(self, rt: np.ndarray) -> np.ndarray:
        stray = 4 / (np.pi * self.scale) * np.hypot(1, rt / self.scale) ** -4.0
        area = self.softness * self.edge * self._later_guesses(0.0)
        return np.array([stray, expit((1 - rt / self.edge) / self.softness) / area])

    def cdf(self, rt: np.ndarray) -> np.ndarray:
        angle = 2 * np.arctan(np.maximum(rt, 0.0) / self.scale)
        later = self._later_guesses(np.maximum(rt, 0.0)) / self._later_guesses(0.0)
        return np.array([(angle + np.sin(angle)) / np.pi, 1 - later])

    def draw(self, fast_share: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        size = len(fast_share)
        later = self._later_guesses(0.0) * rng.uniform(1e-12, 1.0, size)
        guesses = self.edge * (1 - self.softness * np.log(np.expm1(later)))
        strays = self.scale / np.sqrt(3) * np.abs(rng.standard_t(3, size))
        return np.where(rng.random(size) < fast_share, guesses, strays)

    def __str__(self) -> str:
        return (
            f"Contaminants are fast guesses, up to about {self.edge:.2g} s, or strays at any RT "
            f"(half t, 3 df, scale {self.scale / np.sqrt(3):.2g} s)."
        )


@dataclass(frozen=True)
class Uniform:
    """As in HDDM, with no fast part. A `tail` share falls off as rt^-4 beyond `longest`."""

    longest: float = 1.0
    tail: float = 0.0

    def density(self, rt: np.ndarray) -> np.ndarray:
        beyond = 3 * self.tail * (self.longest / np.maximum(rt, self.longest)) ** 4
        return np.array([np.where(rt <= self.longest, 1 - self.tail, beyond) / self.longest] * 2)

    def cdf(self, rt: np.ndarray) -> np.ndarray:
        beyond = self.tail * (1 - (self.longest / np.maximum(rt, self.longest)) ** 3)
        return np.array([(1 - self.tail) * np.clip(rt / self.longest, 0, 1) + beyond] * 2)

    def draw(self, fast_share: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        later = rng.random(len(fast_share))
        beyond = np.cbrt(self.tail / np.maximum(later, 1e-300))
        return self.longest * np.where(later < self.tail, beyond, (1 - later) / (1 - self.tail))

    def __str__(self) -> str:
        tail = f", but for {self.tail:.0%} in a tail, since some RTs are slower"
        return f"Contaminants are uniform on 0 to {self.longest:g} s{tail * bool(self.tail)}."


type Contaminants = GuessesAndStrays | Uniform
UNUSED = Uniform()
"""Stands in where the share of contaminants is zero."""


def choose_contaminants(rt: ArrayLike, scale: RtScale, longest: float | None) -> Contaminants:
    """Uniform if `longest` is given. An RT beyond their reach would drag the whole fit after it,
    so they then get a tail."""
    if longest is None:
        return GuessesAndStrays.suiting(scale)
    return Uniform(float(longest), TAIL_SHARE * bool(np.any(np.greater(rt, longest))))


def blend(parts: np.ndarray, fast_share: ArrayLike) -> np.ndarray:
    """A density or CDF of contaminants of both kinds together."""
    return parts[0] + fast_share * (parts[1] - parts[0])

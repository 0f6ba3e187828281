"""Draws of the model's coefficients, as samplers make them and fits store them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np


def spaced(count: int, wanted: int) -> np.ndarray:
    """Up to `wanted` positions, spread evenly over `count` draws."""
    return np.unique(np.linspace(0, count - 1, min(wanted, count)).round().astype(int))


@dataclass(frozen=True)
class Draws:
    """One chain's arrays start with the draw axis; a fit's have a chain axis before it."""

    x: np.ndarray
    """See `Design`."""
    spread: np.ndarray
    """See `Variation`."""
    lp: np.ndarray
    diverging: np.ndarray
    n_steps: np.ndarray
    energy: np.ndarray

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(self.lp)

    def __getitem__(self, key: Any) -> "Draws":
        return Draws(**{name: array[key] for name, array in self.arrays().items()})

    @classmethod
    def combine(cls, join: Any, parts: Sequence["Draws"]) -> "Draws":
        """`join` is np.concatenate for a chain's pieces, or np.stack for chains."""
        return cls(*(join([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def pooled(self) -> "Draws":
        """A fit's chains, end to end."""
        arrays = self.arrays().values()
        return Draws(*(array.reshape(self.lp.size, *array.shape[2:]) for array in arrays))


class Density(NamedTuple):
    """The posterior density of some quantity at a point, with draws from the posterior there."""

    log_value: float
    error: float
    """Relative, from Monte Carlo."""
    x: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(
        cls, log_terms: np.ndarray, error: float, x: np.ndarray, spread: np.ndarray
    ) -> "Density":
        """The mean of some terms, one for each draw, which are also the draws' weights there."""
        if not np.isfinite(top := log_terms.max()):
            return cls(-np.inf, np.inf, x[:1], spread[:1])
        running = np.exp(log_terms - top).cumsum()
        chosen = np.searchsorted(running, running[-1] * np.arange(0.005, 1, 0.01))
        return cls(top + np.log(running[-1] / len(x)), float(error), x[chosen], spread[chosen])

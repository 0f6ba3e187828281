"""Draws of the model's coefficients, as samplers make them and fits store them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np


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

"""The effects that the group's formula gives a person, in the terms of that person's own effects.

With `v = group * task`, a patient's pattern is the level and the task effect of the patients. It is
what a gain scales.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hierddm.model.design import Design, Span
from hierddm.model.predictor import encode


def _columns(spans: list[Span[Any]], name: str) -> slice:
    own = [span.at for span in spans if span.parameter == name]
    return slice(own[0].start, own[-1].stop)


@dataclass(frozen=True)
class Patterns:
    design: Design

    @cached_property
    def _spanning(self) -> dict[str, tuple[pd.DataFrame, np.ndarray]]:
        """For each gain: a few within-subject rows, and the matrix from values there to effects."""
        from scipy.linalg import qr

        found = {}
        for name, predictor in self.design.predictors.items():
            if predictor.gain:
                blocks = tuple(effect.block for effect in predictor.subject)
                columns = sorted({atom.column for block in blocks for atom in block.term})
                rows = self.design.cells[columns].drop_duplicates()
                coded = encode(blocks, rows)
                chosen = qr(coded.T, mode="r", pivoting=True)[1][: coded.shape[1]]
                found[name] = rows.iloc[chosen], np.linalg.pinv(coded[chosen])
        return found

    def of(self, people: pd.DataFrame) -> np.ndarray:
        """By person, subject effect and group coefficient, given their between-subject values."""
        design = self.design
        patterns = np.zeros((len(people), design.effects_each, design.group_size))
        between = people.filter(design.between).reset_index(drop=True)
        for name, (rows, inverse) in self._spanning.items():
            blocks = tuple(effect.block for effect in design.predictors[name].group)
            coded = encode(blocks, between.merge(rows, how="cross"))
            at = _columns(design.subject_spans, name), _columns(design.group_spans, name)
            patterns[:, *at] = inverse @ coded.reshape(len(people), len(rows), -1)
        return patterns

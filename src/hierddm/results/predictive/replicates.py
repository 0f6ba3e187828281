"""The study, simulated from the posterior once for every check."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.messages import listing, show
from hierddm.errors import InputError
from hierddm.model.design import Design
from hierddm.model.draws import spaced
from hierddm.results.predictive.arrays import ratio
from hierddm.results.predictive.conditions import BINS, By, Conditions, check_count, split_trials
from hierddm.results.storage import Record

STUDIES = 200
CHUNK_VALUES = 1_000_000


def _signed(rt: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return np.where(upper, rt, -rt)


def subject_number(design: Design, subject: Any) -> int:
    """An id may be given as a number or as text."""
    for names, wanted in ((design.subjects, subject), (design.subjects.astype(str), str(subject))):
        if np.isscalar(wanted) and wanted in names:
            return int(names.get_indexer(pd.Index([wanted]))[0])
    raise InputError(
        f"There is no subject {show(subject)}. The subjects are {listing(design.subjects)}."
    )


@dataclass(frozen=True)
class Selection:
    """Some subjects' trials, real and simulated, in conditions. A cell is one subject's condition.

    An RT has the sign of its response, and is NaN for an omission.
    """

    design: Design
    conditions: pd.DataFrame
    lines: list[str]
    observed: np.ndarray
    simulated: np.ndarray
    condition: np.ndarray
    person: np.ndarray
    sign: np.ndarray
    """That of the right answer, where there is one, and otherwise of the upper response."""

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        key = self.condition * len(self.design.subjects) + self.person
        return np.unique(key, return_index=True, return_inverse=True)[1:]

    @property
    def cell(self) -> np.ndarray:
        """Of each trial. Cells are sorted by condition."""
        return self._cells[1]

    @property
    def example(self) -> np.ndarray:
        """A trial of each cell."""
        return self._cells[0]

    @property
    def cells(self) -> int:
        return len(self.example)

    def total(self, by_cell: np.ndarray) -> np.ndarray:
        """Over the subjects in each condition. Cells lie along the second axis."""
        starts = np.unique(self.condition[self.example], return_index=True)[1]
        return np.add.reduceat(by_cell, starts, axis=1)

    def average(self, by_cell: np.ndarray) -> np.ndarray:
        """Over the subjects who have a value."""
        present = ~np.isnan(by_cell)
        return ratio(self.total(np.where(present, by_cell, 0.0)), self.total(present.astype(int)))

    def measure(self, statistics: Callable[[np.ndarray], Sequence[np.ndarray]]) -> list[np.ndarray]:
        """The same statistics of the real study, in the first row, and of each simulated one."""
        step = max(CHUNK_VALUES // len(self.observed), 1)
        parts = [statistics(self.observed[None])]
        for start in range(0, len(self.simulated), step):
            parts.append(statistics(self.simulated[start : start + step].astype(float)))
        return [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]

    def grid(self, **inner: Any) -> pd.DataFrame:
        """A row for each condition and each combination of the inner columns' values."""
        sizes = [len(self.conditions), *map(len, inner.values())]
        outer, *places = np.indices(sizes).reshape(len(sizes), -1)
        table = self.conditions.iloc[outer].reset_index(drop=True)
        for (name, values), place in zip(inner.items(), places, strict=True):
            table[name] = np.asarray(values)[place]
        table.attrs = {"factors": list(self.conditions), "lines": self.lines}
        return table

    @property
    def responses(self) -> tuple[str, str]:
        """The upper one first."""
        return self.design.trials.labels[::-1]


class Replicates:
    """Each simulated study has the real one's subjects, design, deadlines and RT range, and the
    parameters of one posterior draw. It takes four bytes a trial."""

    def __init__(self, record: Record, studies: int = STUDIES, seed: int = 0) -> None:
        check_count("studies", studies, 20, 100_000)
        check_count("seed", seed, 0, 2**63 - 1)
        self.design, self.seed = record.model.design, seed
        frame, x = self.design.trials.frame, record.draws.pooled.x
        person = self.design.cell_subject[self.design.cell_of_trial]
        # By subject, so that one subject's trials are a slice.
        self._order = np.argsort(person, kind="stable")
        self._person, self._sign = person[self._order], self.design.trials.sign[self._order]
        self._starts = np.concatenate([[0], np.bincount(person).cumsum()])
        self.observed = _signed(frame["rt"].to_numpy(float), frame["upper"].to_numpy())[self._order]
        self.simulated = np.empty((studies, len(frame)), np.float32)
        rng = np.random.default_rng(seed)
        for study, draw in enumerate(np.resize(spaced(len(x), studies), studies)):
            self.simulated[study] = _signed(*record.model.simulate(x[draw], rng))[self._order]

    def _select(self, conditions: Conditions, subject: int | None) -> Selection:
        rows = slice(None) if subject is None else slice(*self._starts[subject : subject + 2])
        ran, condition = np.unique(conditions.of_trial[self._order[rows]], return_inverse=True)
        return Selection(
            self.design, conditions.table.iloc[ran], conditions.lines, self.observed[rows],
            self.simulated[:, rows], condition, self._person[rows], self._sign[rows],
        )  # fmt: skip

    def select(self, subject: Any = None, by: By = None, bins: int = BINS) -> Selection:
        number = None if subject is None else subject_number(self.design, subject)
        return self._select(split_trials(self.design, by, bins), number)

    def each_subject(self, by: By = None, bins: int = BINS) -> Iterator[Selection]:
        """Their conditions keep the index that they have in the whole study."""
        conditions = split_trials(self.design, by, bins)
        return (self._select(conditions, number) for number in range(len(self.design.subjects)))

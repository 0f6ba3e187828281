"""Terms as columns of numbers, coded so that names, order and units change nothing.

A factor becomes zero-sum contrasts that treat its levels alike. A slope is standardised. Every
interaction of factors brings its lower terms, so `0 + x` and `1 + x` are one model of the group.
A coding is plain data: it is learned once, saved with a fit, and applied to any rows.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from hierddm.errors import InputError
from hierddm.model.formula import Atom, Term, sub_terms, term_name

MOST_COLUMNS = 500


def sorted_levels(values: pd.Series) -> pd.Index:
    """In the order that tables show them."""
    levels = values.drop_duplicates()
    mixed = levels.dtype == object
    return pd.Index(levels.sort_values(key=(lambda x: x.astype(str)) if mixed else None).tolist())


def level_codes(levels: pd.Index, values: pd.Series) -> np.ndarray:
    codes = levels.get_indexer(pd.Index(values))
    if (codes < 0).any():
        raise InputError(
            f"{values.name} has the value {values[codes < 0].iloc[0]!r}, which the model has not "
            f"seen. Its values are: {', '.join(map(str, levels[:20]))}."
        )
    return codes


def data_order(frame: pd.DataFrame, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Each level's rank, and each row's, in an order that the data set rather than the names.

    With it, renaming levels repeats even the random draws.
    """
    codes = level_codes(sorted_levels(frame[column]), frame[column])
    microseconds = np.nan_to_num(frame["rt"].to_numpy(float) * 1e6).round()
    rank = np.bincount(codes, microseconds).argsort(kind="stable").argsort()
    return rank, rank[codes]


def _zero_sum(size: int) -> np.ndarray:
    """Orthogonal contrasts under which unit-normal weights give each level a unit-normal offset."""
    k = np.arange(1, size)
    helmert = np.triu(np.ones((size, size - 1))) - np.eye(size, size - 1, -1) * k
    return helmert / np.sqrt(k * (k + 1) * (1 - 1 / size))


def _mean(values: np.ndarray) -> Any:
    return np.sort(values, axis=0).mean(axis=0)  # the same bits in any row order


@dataclass(frozen=True)
class Factor:
    column: str
    levels: pd.Index
    contrasts: np.ndarray

    @classmethod
    def learn(cls, column: str, frame: pd.DataFrame) -> "Factor":
        levels = sorted_levels(frame[column])
        if len(levels) > MOST_COLUMNS:
            raise InputError(
                f"{column} has {len(levels):,} levels; a model may have {MOST_COLUMNS} columns. "
                f"If they are items, write (1 | {column}). If they are numbers, make sure that no "
                "cell of the column holds text."
            )
        return cls(column, levels, _zero_sum(len(levels))[data_order(frame, column)[0]])

    @property
    def per_level(self) -> bool:
        """Whether it has a column for each level, in place of contrasts."""
        return self.contrasts.shape[1] == len(self.levels)

    def encode(self, frame: pd.DataFrame, centred: bool) -> np.ndarray:
        if self.column not in frame:
            share = self.per_level / len(self.levels)
            return np.full((len(frame), self.contrasts.shape[1]), share)
        return self.contrasts[level_codes(self.levels, frame[self.column])]

    def report(self, centred: bool) -> tuple[list[str], np.ndarray]:
        return [f"{self.column}[{level}]" for level in self.levels], self.contrasts


def _powers(x: np.ndarray, mean: float, width: float, degree: int) -> np.ndarray:
    return np.polynomial.legendre.legvander(2 * (x - mean) / width, degree)


def _learn_shape(atom: Atom, x: np.ndarray) -> np.ndarray:
    """A spline's knots. For a polynomial, the width of x and then the matrix that makes its
    columns orthogonal."""
    if atom.function == "bs":
        return np.pad(np.quantile(np.unique(x), np.linspace(0, 1, atom.size - 1)), 3, mode="edge")
    if atom.function == "poly":
        triangle = np.linalg.qr(_powers(np.sort(x), _mean(x), np.ptp(x), atom.size), mode="r")
        orthogonal = np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None])[:, 1:]
        return np.append(np.ptp(x), orthogonal)
    return np.zeros(0)


def _basis(atom: Atom, mean: float, shape: np.ndarray, x: np.ndarray) -> np.ndarray:
    if atom.function == "bs":
        from scipy.interpolate import BSpline

        return BSpline(shape, _zero_sum(atom.size + 1), 3)(x)
    if atom.function == "poly":
        return _powers(x, mean, shape[0], atom.size) @ shape[1:].reshape(-1, atom.size)
    transform: Any = {"log": np.log, "sqrt": np.sqrt, "": np.asarray}[atom.function]
    return transform(x)[:, None]


@dataclass(frozen=True)
class Covariate:
    atom: Atom
    mean: float
    shape: np.ndarray
    """See `_learn_shape`."""
    centre: np.ndarray
    sd: np.ndarray

    @classmethod
    def learn(cls, atom: Atom, frame: pd.DataFrame) -> "Covariate":
        if not pd.api.types.is_numeric_dtype(frame[atom.column]):
            raise InputError(f"{atom} needs numbers, but the column {atom.column} holds text.")
        x = frame[atom.column].to_numpy(float)
        if atom.size >= len(np.unique(x)):
            raise InputError(f"{atom} needs more than {atom.size} distinct values: lower its size.")
        with np.errstate(all="ignore"):
            shape = _learn_shape(atom, x[np.isfinite(x)])
            values = _basis(atom, _mean(x), shape, x)
        if (bad := ~np.isfinite(values).all(axis=1)).any():
            raise InputError(
                f"{atom} is not finite on {bad.sum()} trials, for example where {atom.column} is "
                f"{x[bad][0]:g}. Exclude them or change the term."
            )
        centre = _mean(values)
        sd = np.sqrt(_mean((values - centre) ** 2))
        return cls(atom, _mean(x), shape, centre, np.ones_like(sd) if atom.function == "bs" else sd)

    def _scale(self, centred: bool) -> np.ndarray:
        return self.sd if centred else np.hypot(self.sd, self.centre)

    def encode(self, frame: pd.DataFrame, centred: bool) -> np.ndarray:
        column = self.atom.column
        x = frame[column].to_numpy(float) if column in frame else np.full(len(frame), self.mean)
        values = _basis(self.atom, self.mean, self.shape, x)
        return (values - centred * self.centre) / self._scale(centred)

    def report(self, centred: bool) -> tuple[list[str], np.ndarray]:
        if self.atom.size:
            return [f"{self.atom}[{k + 1}]" for k in range(self.atom.size)], np.eye(self.atom.size)
        return [str(self.atom)], np.diag(1 / self._scale(centred))


@dataclass(frozen=True)
class Block:
    """One term's columns."""

    term: Term
    parts: tuple[tuple[Factor | Covariate, bool], ...]
    """Each atom's coding, and whether it is centred."""

    @property
    def name(self) -> str:
        return term_name(self.term)

    @property
    def per_level(self) -> bool:
        return any(isinstance(part, Factor) and part.per_level for part, _ in self.parts)

    @property
    def width(self) -> int:
        return int(np.prod([part.report(centred)[1].shape[1] for part, centred in self.parts]))

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """A factor that the frame lacks is averaged over, and a covariate sits at its mean."""
        columns = np.ones((len(frame), 1))
        for part, centred in self.parts:
            columns = np.einsum("ni,nj->nij", columns, part.encode(frame, centred))
            columns = columns.reshape(len(frame), columns.shape[1] * columns.shape[2])
        return columns

    def report(self) -> tuple[list[str], np.ndarray]:
        """Names that users can read, and the matrix that takes coefficients to their values:
        each level's departure from the mean, and each slope per unit."""
        reports = [part.report(centred) for part, centred in self.parts]
        names = [":".join(parts) or "Intercept" for parts in product(*(r[0] for r in reports))]
        return names, reduce(np.kron, (r[1] for r in reports), np.ones((1, 1)))


class Coder:
    """Learns each atom's coding from the trials, once."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.known: dict[Atom, Factor | Covariate] = {}

    def is_factor(self, atom: Atom) -> bool:
        kinds, values = pd.api.types, self.frame[atom.column]
        numeric = kinds.is_numeric_dtype(values) and not kinds.is_bool_dtype(values)
        labels = atom.column == "subject" or not numeric
        return atom.function == "C" or (labels and not atom.function)

    def __getitem__(self, atom: Atom) -> Factor | Covariate:
        if atom not in self.known:
            if self.is_factor(atom):
                self.known[atom] = Factor.learn(atom.column, self.frame)
            else:
                self.known[atom] = Covariate.learn(atom, self.frame)
        return self.known[atom]

    def blocks(self, terms: Iterable[Term]) -> tuple[Block, ...]:
        complete = {
            lower for term in terms for lower in sub_terms(term, set(filter(self.is_factor, term)))
        }

        def part(term: Term, atom: Atom) -> tuple[Factor | Covariate, bool]:
            # Centring a slope would change the model unless the term without it is there too.
            return self[atom], tuple(other for other in term if other != atom) in complete

        ordered = sorted(complete, key=lambda term: (len(term), term))
        return tuple(Block(term, tuple(part(term, atom) for atom in term)) for term in ordered)

    def blocks_as_written(self, terms: Iterable[Term]) -> tuple[Block, ...]:
        """As lme4 codes a grouped term: factors written without their lower term, as in
        `0 + task`, get a column for each level."""
        written = set(terms)
        blocks = {block.term: block for block in self.blocks(written)}
        by_slopes: dict[Term, Term] = {}
        for term in sorted(written, key=lambda term: (-len(term), term)):
            by_slopes.setdefault(tuple(a for a in term if not self.is_factor(a)), term)
        for term in (term for slopes, term in by_slopes.items() if slopes not in written):
            parts = tuple((self._per_level(part), centred) for part, centred in blocks[term].parts)
            for lower in sub_terms(term, set(filter(self.is_factor, term))):
                del blocks[lower]
            blocks[term] = Block(term, parts)
        return tuple(blocks[term] for term in sorted(blocks, key=lambda term: (len(term), term)))

    def _per_level(self, part: Factor | Covariate) -> Factor | Covariate:
        if isinstance(part, Covariate):
            return part
        rank = data_order(self.frame, part.column)[0]
        return replace(part, contrasts=np.eye(len(rank))[rank])

"""RTs of cells too small for a table, as a per-trial regressor makes, solved several at a time.

An RT that the family declines, or whose error bound is too large, stays NaN for the quadrature.
"""

import math

import numpy as np

from hierddm.families.contract import ABREAST, CENTRE, FLOOR, THETA, UPPER, WINDOW
from hierddm.likelihood.batches import Run, mix_rows
from hierddm.likelihood.layout import (
    CONTAMINANTS,
    FAST_SHARE,
    NO_WINDOW,
    OMISSIONS,
    OWN,
    ST,
    Asked,
    Mixture,
    T,
    contaminated,
)
from hierddm.numerics.compiling import allocating, caller, inline
from hierddm.numerics.lanes import WIDTH, Lanes, lane, load, pack, store, where

FEW_ROWS = 12
"""A run of this many rows is cheaper from a table."""
CHUNK, NEIGHBOURS = 32, 256
# The rows of `notes`.
RT, REPEATS, STRAY, FAST, SHARE, SPLIT, RESPONDING, LOGP, NOTES = range(9)

_abreast = caller(ABREAST)

type Four = tuple[np.uint64, np.uint64, np.uint64, np.uint64]


def short_runs(run: np.ndarray, rt: np.ndarray) -> np.ndarray:
    """The row and run of each RT in a short run, padded to whole lanes.

    Lanes take the same branches if their parameters and times are alike, so neighbouring cells are
    taken together, in order of RT.
    """
    rows = np.flatnonzero(np.bincount(run)[run] < FEW_ROWS)
    rows = rows[np.lexsort([rt[rows], np.arange(len(rows)) // NEIGHBOURS])]
    rows = np.concatenate([rows, rows[-1:].repeat(-len(rows) % WIDTH)])
    return np.column_stack([rows, run[rows]])


@inline
def _four(listed: np.ndarray, at: int, divisor: int) -> Four:
    return (
        np.uint64(listed[at] // divisor), np.uint64(listed[at + 2] // divisor),
        np.uint64(listed[at + 4] // divisor), np.uint64(listed[at + 6] // divisor),
    )  # fmt: skip


@inline
def _gather(values: np.ndarray, at: Four) -> Lanes:
    return pack(values[at[0]], values[at[1]], values[at[2]], values[at[3]])


@inline
def _ask(
    listed: np.ndarray, i: int, theta: np.ndarray, rows: Asked, asked: np.ndarray,
    notes: np.ndarray,
) -> None:  # fmt: skip
    at, runs, cells = (
        _four(listed, 2 * i, 1),
        _four(listed, 2 * i + 1, 1),
        _four(listed, 2 * i + 1, 2),
    )
    rt, t, st = _gather(rows.rt, at), _gather(theta[:, T], cells), _gather(theta[:, ST], cells)
    share, omitted = _gather(theta[:, CONTAMINANTS], cells), _gather(theta[:, OMISSIONS], cells)
    split = _gather(theta[:, FAST_SHARE], cells)
    stray, fast = _gather(rows.stray, at), _gather(rows.fast, at)
    checksum = t + st + share + split + omitted
    for j in range(theta.shape[1] - OWN):
        own = _gather(theta[:, np.uint64(OWN + j)], cells)
        store(asked, (THETA + j, i), own)
        checksum += own
    one = np.uint64(1)
    store(asked, (UPPER, i), pack(runs[0] & one, runs[1] & one, runs[2] & one, runs[3] & one))
    store(asked, (CENTRE, i), rt - t)
    store(asked, (WINDOW, i), where(st >= NO_WINDOW, st, 0.0))
    store(asked, (FLOOR, i), contaminated(Mixture(0.0, 0.0, share, split, 1.0), stray, fast))
    store(notes, (RT, i), rt)
    store(notes, (REPEATS, i), _gather(rows.repeats, at))
    store(notes, (STRAY, i), stray)
    store(notes, (FAST, i), fast)
    store(notes, (SPLIT, i), split)
    # A cell with a value that is not finite gets a share of NaN, which is never accepted.
    store(notes, (SHARE, i), share + 0.0 * checksum)
    store(notes, (RESPONDING, i), 1.0 - omitted)
    store(notes, (LOGP, i), math.nan)


@inline
def _answer(
    listed: np.ndarray, i: int, out: np.ndarray, notes: np.ndarray, logp: np.ndarray,
    gradients: np.ndarray, own: int,
) -> None:  # fmt: skip
    responding = load(notes, (RESPONDING, i))
    cells = Mixture(0.0, 0.0, load(notes, (SHARE, i)), load(notes, (SPLIT, i)), responding)
    run = Run(notes[RT], notes[REPEATS], notes[STRAY], notes[FAST], notes[LOGP], CHUNK)
    error = load(out, (len(out) - 1, i)) + 1e-190
    by_f, by_share, by_fast, accepted = mix_rows(cells, run, i, load(out, (0, i)), error)
    by_omissions = accepted / responding
    for k in range(WIDTH):
        n, weight = np.uint64(i + k), lane(by_f, k)
        row, c = np.uint64(listed[2 * (i + k)]), np.uint64(listed[2 * (i + k) + 1] // 2)
        # The padding repeats a row.
        fresh, logp[row] = math.isnan(logp[row]), notes[LOGP, n]
        if own > 0 and fresh and not math.isnan(notes[LOGP, n]):
            gradients[c, T] -= weight * out[1, n]
            gradients[c, ST] += weight * out[np.uint64(2 + own), n]
            gradients[c, CONTAMINANTS] += lane(by_share, k)
            gradients[c, FAST_SHARE] += lane(by_fast, k)
            gradients[c, OMISSIONS] -= lane(by_omissions, k)
            for j in range(np.uint64(own)):
                gradients[c, np.uint64(OWN) + j] += weight * out[np.uint64(2) + j, n]


@inline
def _solve_all(
    address: int, listed: np.ndarray, theta: np.ndarray, rows: Asked,
    scratch: tuple[np.ndarray, ...], logp: np.ndarray, gradients: np.ndarray, own: int,
) -> None:  # fmt: skip
    asked, out, notes = scratch
    for first in range(0, len(listed), 2 * CHUNK):
        some, count = listed[first:], min(CHUNK, (len(listed) - first) // 2)
        for i in range(0, count, WIDTH):
            _ask(some, i, theta, rows, asked, notes)
        _abreast(address, (asked, count, out))
        for i in range(0, count, WIDTH):
            _answer(some, i, out, notes, logp, gradients, own)


@allocating
def solve_abreast(
    address: int, listed: np.ndarray, theta: np.ndarray, rows: Asked,
    logp: np.ndarray, gradients: np.ndarray, own: int,
) -> None:  # fmt: skip
    """`listed` is `short_runs`, flattened. `own` is as in `Scratch`."""
    k = theta.shape[1] - OWN
    scratch = np.empty((THETA + k, CHUNK)), np.empty((k + 4, CHUNK)), np.empty((NOTES, CHUNK))
    _solve_all(address, listed, theta, rows, scratch, logp, gradients, own)

"""The coefficients of two power series whose difference is a race's density.

The first is the density of the winner finishing at x at all, and the second of its finishing at x
after the loser. The beta average of each term is exact, and sums over G along the diagonals
G + i = m, where i is the loser's count, obey a recurrence in m. The four lanes of the recurrence
are the two series of the lower response and the two of the upper.
"""

import math

import numpy as np

from hierddm.families.poisson.race import Race
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.gamma import log_rising
from hierddm.numerics.lanes import WIDTH, Lanes, load, pack, splat, store, where

MOST_TERMS = 800
# The series are in powers of x / UNIT, which keeps their coefficients within range.
UNIT = 256.0
FIELDS = len(Race._fields)

# Where things lie in a race's store. A state is five sums: one state of values, then one of
# derivatives for each field. A term is a coefficient, that times its power, and its derivatives.
STATE_SIZE, TERM_SIZE = 5 * WIDTH, (2 + FIELDS) * WIDTH
LOG_FIRST, LOG_RATIO, ROUNDING, HARMONIC, FIRST_SLOPES = range(8, 8 + 5 * WIDTH, WIDTH)
STATES = FIRST_SLOPES + FIELDS * WIDTH
TERMS = STATES + (1 + FIELDS) * STATE_SIZE
STORE_SIZE = TERMS + MOST_TERMS * TERM_SIZE

type State = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]
"""On a diagonal: its term at G = 0; the flow across the line G = i; its sum weighted by
k + G - 1; its sum weighted by s + i; and its plain sum."""


@inline
def _in_lanes(race: Race) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    alpha, beta, k, s, _ = race
    return (
        pack(beta, beta, alpha, alpha), pack(alpha, alpha, beta, beta),
        pack(s, s, k, k), pack(0.0, k, 0.0, s),
    )  # fmt: skip


@inline
def _save(data: np.ndarray, number: int, state: State) -> None:
    for j in range(5):
        store(data, STATES + number * STATE_SIZE + j * WIDTH, state[j])


@inline
def _state(data: np.ndarray, number: int) -> State:
    at = STATES + number * STATE_SIZE
    return (
        load(data, at), load(data, at + WIDTH), load(data, at + 2 * WIDTH),
        load(data, at + 3 * WIDTH), load(data, at + 4 * WIDTH),
    )  # fmt: skip


@routine
def start_series(data: np.ndarray, race: Race) -> None:
    """Set up the first term of each series. `race` is as the upper counter sees it."""
    alpha, beta, k, s = _in_lanes(race)
    zero, one = splat(0.0), splat(1.0)
    own, psi_own, psi_alpha = log_rising(alpha, k)
    other, psi_other, psi_beta = log_rising(beta, s)
    both, _, psi_c = log_rising(alpha + beta, k)
    further, psi_all, _ = log_rising(alpha + beta + k, s)
    log_gamma_k, psi_k, _ = log_rising(one, k - 1.0)
    log_factorial, psi_s, _ = log_rising(one, s)
    store(data, LOG_FIRST, math.log(1.0 - race.q) + own - both - log_gamma_k)
    store(data, LOG_RATIO, other - further - log_factorial)
    store(data, ROUNDING, 10.0 + abs(other) + abs(further) + abs(log_factorial))
    store(data, HARMONIC, zero)
    slopes = (
        psi_own - psi_alpha + psi_c - psi_all, psi_other - psi_beta + psi_c - psi_all,
        psi_own - psi_k - psi_all, psi_other - psi_s - psi_all, splat(-1.0 / (1.0 - race.q)),
    )  # fmt: skip
    store(data, TERMS, one)
    store(data, TERMS + WIDTH, zero)
    _save(data, 0, (one, s, k - 1.0, s, one))
    for j in range(FIELDS):
        store(data, FIRST_SLOPES + j * WIDTH, slopes[j])
        store(data, TERMS + (2 + j) * WIDTH, slopes[j])
        by_k, by_s = splat(j == 2), pack(0.0, 1.0, 0.0, 1.0) if j == 3 else zero
        _save(data, 1 + j, (zero, by_s, by_k, by_s, zero))


@inline
def _advance(data: np.ndarray, number: int, step: tuple[Lanes, ...], source: State) -> State:
    """Move a state to the next diagonal. Derivatives obey the same recurrence, with a source."""
    edge_ratio, flow_ratio, keep, gain, shrink, beta, k_less_one, outflow, inverse_n = step
    edge, flow, own, other, whole = _state(data, number)
    edge = edge * edge_ratio + source[0]
    flow = flow * flow_ratio + source[1]
    own = keep * own + (gain * whole + (k_less_one * edge + (source[2] - outflow * flow)))
    other = shrink * (other + beta * whole) + (source[3] + (1.0 - outflow) * flow)
    state = (edge, flow, own, other, (own + other + source[4]) * inverse_n)
    _save(data, number, state)
    return state


@routine
def extend_series(data: np.ndarray, race: Race, known: int, wanted: int, gradient: bool) -> None:
    alpha, beta, k, s = _in_lanes(race)
    # The compiler can drop the addition of minus zero, but not of zero.
    q, zero, harmonic = race.q, splat(-0.0), load(data, HARMONIC)
    for m in range(known - 1, wanted - 1):
        g, n, even = m // 2, k + s + m, m % 2 == 0
        inverse_all, inverse_i = 1.0 / (alpha + beta + n), 1.0 / (s + (m + 1))
        inverse_g = 1.0 / ((where(s > 0.0, s, 1.0) if even else k) + g)
        rise = q * (alpha + k + g) if even else beta + s + g
        shrink = UNIT * inverse_all
        step = (
            shrink * inverse_i * (beta + s + m), shrink * inverse_g * rise, shrink * q,
            shrink * q * (alpha + 1.0), shrink, beta, k - 1.0, splat(even), 1.0 / n,
        )  # fmt: skip
        last_edge, last_flow, last_own, _, last = _state(data, 0)
        edge, flow, _, _, whole = _advance(data, 0, step, (zero, zero, zero, zero, zero))
        at = TERMS + (m + 1) * TERM_SIZE
        store(data, at, whole)
        store(data, at + WIDTH, whole * (m + 1))
        if not gradient:
            continue
        harmonic += inverse_all
        by_beta, by_rise = last_edge * shrink * inverse_i, last_flow * shrink * inverse_g
        by_own, by_other, by_g = by_rise * q, zero, flow * inverse_g
        by_k, by_s, by_q = by_own, -by_g, by_rise * (alpha + k + g)
        if not even:
            by_own, by_other, by_k, by_s, by_q = zero, by_rise, -by_g, by_rise, zero
        sources = (
            (zero, by_own, shrink * q * last, zero, zero),
            (by_beta, by_other, zero, shrink * last, zero),
            (zero, by_k, edge, zero, -whole),
            (by_beta - edge * inverse_i, by_s, zero, zero, -whole),
            (zero, by_q, shrink * (last_own + (alpha + 1.0) * last), zero, zero),
        )
        for j in range(FIELDS):
            slope = load(data, FIRST_SLOPES + j * WIDTH) - (harmonic if j < 4 else zero)
            moved = _advance(data, 1 + j, step, sources[j])[4]
            store(data, at + (2 + j) * WIDTH, moved + whole * slope)
    store(data, HARMONIC, harmonic)

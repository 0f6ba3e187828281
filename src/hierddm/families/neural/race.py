"""Two rectified, leaky accumulators stepped forward in time, four parameter sets at once.

A trial's noise is a function of its key and the step alone. It is therefore the same whatever the
parameters, and however long other trials took: that is what common random numbers need.
"""

import math

import numpy as np

from hierddm.numerics import elementary
from hierddm.numerics.compiling import entry, inline
from hierddm.numerics.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    lane,
    load,
    maximum,
    minimum,
    pack,
    splat,
    sqrt,
    store,
    where,
)

# The rows of a table of parameter sets, which has a column for each set.
SHARE, K_UPPER, K_LOWER, START_RANGE, SV, DECAY, INHIBITION, NOISE = range(8)
# Noise is made this many steps at a time. Its first column is the trial's own drift.
BLOCK = 2 * WIDTH
GIVE_UP = 0.01
"""A parameter set that leaves this share of its trials unfinished is not worth more time."""

type Rules = tuple[float, bool, bool]
"""dt / tau, whether criteria are relative, and whether the two starts sum to a constant."""


@inline
def _uniforms(key: np.uint64, counter: int) -> tuple[float, float]:
    """Two 32-bit uniforms on (0, 1), from SplitMix64 (Steele, Lea & Flood, 2014)."""
    x = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    x ^= x >> np.uint64(31)
    high, low = np.int64(x >> np.uint64(32)), np.int64(x & np.uint64(0xFFFFFFFF))
    return (high + 0.5) * 2.0**-32, (low + 0.5) * 2.0**-32


@inline
def _extend(noise: np.ndarray, key: np.uint64, filled: int) -> int:
    """Add a block of normal pairs, by the Box-Muller transform."""
    for at in range(filled, filled + BLOCK, WIDTH):
        p, q = _uniforms(key, at + 1), _uniforms(key, at + 2)
        r, s = _uniforms(key, at + 3), _uniforms(key, at + 4)
        radius = sqrt(-2.0 * elementary.log(pack(p[0], q[0], r[0], s[0])))
        turn = 2.0 * pack(p[1], q[1], r[1], s[1]) - 1.0
        sine, cosine = elementary.sin_cos_pi(abs(turn))
        store(noise, (0, at), radius * cosine)
        store(noise, (1, at), radius * where(turn < 0.0, -sine, sine))
    return filled + BLOCK


@inline
def _race(
    table: np.ndarray, first: int, rules: Rules, key: np.uint64, noise: np.ndarray, filled: int
) -> tuple[Lanes, Lanes, int]:
    """One trial under WIDTH parameter sets: the steps taken (0 if it never ended), the upper
    accumulator's lead over the lower at the end, and how much of `noise` is now filled."""
    h, relative, opposed = rules
    u, w = _uniforms(key, 0)
    reach = load(table, (START_RANGE, first))
    x, y = reach * u, reach * (1.0 - u if opposed else w)
    share = load(table, (SHARE, first)) + load(table, (SV, first)) * noise[0, 0]
    x_input = h * minimum(maximum(share, 0.0), 1.0)
    y_input = h - x_input
    kept, inhibition = 1.0 - h * load(table, (DECAY, first)), h * load(table, (INHIBITION, first))
    sigma, rival = math.sqrt(h) * load(table, (NOISE, first)), 1.0 if relative else 0.0
    k_upper, k_lower = load(table, (K_UPPER, first)), load(table, (K_LOWER, first))

    running, steps, lead = splat(1.0), splat(0.0), splat(0.0)
    for n in range(1, noise.shape[1] - BLOCK):
        if n == filled:
            filled = _extend(noise, key, filled)
        x, y = (
            maximum(x_input + sigma * noise[0, n] + kept * x - inhibition * y, 0.0),
            maximum(y_input + sigma * noise[1, n] + kept * y - inhibition * x, 0.0),
        )
        upper, lower = x - rival * y - k_upper, y - rival * x - k_lower
        lead = where(running > 0.0, upper - lower, lead)
        steps += running
        running = where(maximum(upper, lower) >= 0.0, 0.0, running)
        if not any_lane(running > 0.0):
            break
    return steps * (1.0 - running), lead, filled


@entry
def run_trials(
    table: np.ndarray, cell: np.ndarray, rules: Rules, keys: np.ndarray, most_steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's steps and response. Every set fills WIDTH columns of `table`."""
    noise = np.empty((2, most_steps + 1 + BLOCK))
    steps, upper = np.empty(len(keys)), np.empty(len(keys), np.bool_)
    for i, key in enumerate(keys):
        taken, lead, _ = _race(table, WIDTH * cell[i], rules, key, noise, _extend(noise, key, 0))
        steps[i], upper[i] = lane(taken, 0), lane(lead, 0) > 0.0
    return steps, upper


@entry
def count_trials(table: np.ndarray, rules: Rules, keys: np.ndarray, most_steps: int) -> np.ndarray:
    """Counts by steps, parameter set and response, with every set run on the same trials."""
    noise = np.empty((2, most_steps + 1 + BLOCK))
    counts = np.zeros((most_steps + 1, table.shape[1], 2), np.int32)
    unfinished = np.zeros(table.shape[1], np.int64)
    for key in keys:
        filled = _extend(noise, key, 0)
        for first in range(0, table.shape[1], WIDTH):
            if unfinished[first] > GIVE_UP * WIDTH * len(keys):
                continue
            steps, lead, filled = _race(table, first, rules, key, noise, filled)
            for j in range(WIDTH):
                n = np.int64(lane(steps, j))
                counts[n, first + j, np.int64(lane(lead, j) > 0.0)] += 1
                unfinished[first] += n == 0
    return counts[1:]

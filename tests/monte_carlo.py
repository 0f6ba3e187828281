"""Limits for checks on random draws, so that a test passes with any seed and on any processor."""

import numpy as np
from scipy import stats

CHANCE = 1e-4
"""How often one check may fail when nothing is wrong, however many values it compares."""
ESS_DOF = 30
"""An error that rests on an estimated ESS is about as uncertain as an SD of so many values."""


def limit(count=1, dof=np.inf):
    """In standard errors: 3.9 for one value, 4.4 for ten and 4.9 for a hundred."""
    return stats.t.isf(CHANCE / (2 * count), dof)


def assert_within_error(found, expected, error, dof=np.inf):
    """`dof` is that of the standard `error`, where it is itself estimated from few values."""
    z = (np.asarray(found, float) - np.asarray(expected, float)) / np.asarray(error, float)
    most = limit(z.size, dof)
    assert np.abs(z).max() < most, f"Off by {z.round(1)} standard errors; the limit is {most:.1f}."


def assert_shares(found, expected, trials):
    """By exact binomial tails, which also hold for rare outcomes."""
    counts, law = np.rint(np.asarray(found) * trials), stats.binom(trials, expected)
    tail = np.minimum(law.cdf(counts), law.sf(counts - 1))
    assert tail.min() > CHANCE / (2 * tail.size), f"{found} of {trials} trials, not {expected}."


def share_error(share, trials):
    return np.sqrt(share * (1 - share) / trials)


def sd_error(sd, draws):
    """Of normal draws."""
    return np.asarray(sd) / np.sqrt(2 * draws)

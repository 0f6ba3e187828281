"""One race of two gamma variables, in units where counts arrive at rate 1."""

from typing import NamedTuple

from hierddm.numerics.compiling import inline


class Race(NamedTuple):
    """As the winner sees it. Its share of the counts is Beta(alpha, beta), and it needs k + G of
    them before the loser has s + G, where G is g with probability (1 - q) q^g."""

    alpha: float
    beta: float
    k: float
    s: float
    q: float


type Slopes[T] = tuple[T, T, T, T, T, T, T]
"""The winner's density at x, x times its derivative by x, and its slopes in a Race's fields."""


@inline
def seen_by(race: Race, upper: bool) -> Race:
    """The upper counter's race as either counter sees it."""
    return race if upper else Race(race.beta, race.alpha, race.s, race.k, race.q)

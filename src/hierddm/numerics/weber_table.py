"""Solutions of phi'' = (p + w0 + w1 u + w2 u^2) phi on |u| <= 1, as real polynomials in p.

Where one Taylor series reaches every point, this is several times faster than a series for each p.
C and S are the solutions with C(0) = S'(0) = 1 and C'(0) = S(0) = 0. The arguments named for arrays
are where those start in `work`.
"""

import numpy as np

from hierddm.numerics.compiling import inline
from hierddm.numerics.lanes import WIDTH, Lanes, any_lane, largest, load, splat, store
from hierddm.numerics.weber import DIVISORS, MOST_TERMS, Complex, item, load_complex, store_complex

MOST_DEGREE, MOST_POINTS = 44, 32
POWERS_SIZE = MOST_TERMS * MOST_POINTS
# [point, degree, C or S]
POINT_SIZE = 2 * WIDTH * MOST_DEGREE
POLYNOMIALS_SIZE = MOST_POINTS * POINT_SIZE


@inline
def fill_powers(work: np.ndarray, powers: int, points: int) -> None:
    """Fill the rows of powers[n, point] from row 1, which holds the points."""
    for i in range(0, points, WIDTH):
        store(work, powers + i, 1.0)
        power = u = load(work, powers + MOST_POINTS + i)
        for n in range(2, MOST_TERMS):
            power *= u
            store(work, powers + n * MOST_POINTS + i, power)


@inline
def _next_pair(
    w: tuple[Lanes, ...], n: int, source: Complex, second: Complex, third: Complex, fourth: Complex
) -> Complex:
    c = source[0] + w[2] * fourth[0] + w[1] * third[0] + w[0] * second[0]
    s = source[1] + w[2] * fourth[1] + w[1] * third[1] + w[0] * second[1]
    return c * DIVISORS[n], s * DIVISORS[n]


@inline
def next_degree(
    work: np.ndarray, series: int, w: tuple[Lanes, ...], degree: int, filled: int, limit: float
) -> tuple[int, float]:
    """Overwrite the series in u of the coefficients of p^(degree - 1), which ends before `filled`,
    with that of p^degree. Return where that ends, its terms being below `limit`, and its size."""
    zero = splat(0.0)
    older = old = even = odd = source_even = source_odd = nothing = (zero, zero)
    n, size, total = 2 * degree, zero, zero
    if degree == 0:
        even, odd, n = (splat(1.0), zero), (zero, splat(1.0)), 2
        store_complex(work, series, even)
        store_complex(work, series + 2 * WIDTH, odd)
        size = total = splat(1.0)
    else:
        source_even = load_complex(work, series + 2 * WIDTH * (n - 2))
        source_odd = load_complex(work, series + 2 * WIDTH * (n - 1))
    while n < MOST_TERMS:
        older, old, even, odd = (
            even, odd, _next_pair(w, n, source_even, even, old, older),
            _next_pair(w, n + 1, source_odd, odd, even, old),
        )  # fmt: skip
        at = series + 2 * WIDTH * n
        source_even = source_odd = nothing
        if n < filled:
            source_even, source_odd = load_complex(work, at), load_complex(work, at + 2 * WIDTH)
        store_complex(work, at, even)
        store_complex(work, at + 2 * WIDTH, odd)
        n += 2
        before, size = size, (abs(even[0]) + abs(even[1])) + (abs(odd[0]) + abs(odd[1]))
        total += size
        if not any_lane(size + 1e-2 * before > limit):
            break
    return n, largest(total)


@inline
def evaluate_degree(
    work: np.ndarray, series: int, degree: int, stop: int, powers: int, points: int,
    polynomials: int,
) -> None:  # fmt: skip
    """Sum the series from `next_degree` at every point, into `polynomials`."""
    for i in range(0, points, 4):
        c0 = c1 = c2 = c3 = s0 = s1 = s2 = s3 = splat(0.0)
        for n in range(2 * degree, stop):
            c, s = load_complex(work, series + 2 * WIDTH * n)
            at = powers + n * MOST_POINTS + i
            u = item(work, at), item(work, at + 1), item(work, at + 2), item(work, at + 3)
            c0, c1, c2, c3 = c0 + c * u[0], c1 + c * u[1], c2 + c * u[2], c3 + c * u[3]
            s0, s1, s2, s3 = s0 + s * u[0], s1 + s * u[1], s2 + s * u[2], s3 + s * u[3]
        at = polynomials + i * POINT_SIZE + 2 * WIDTH * degree
        store_complex(work, at, (c0, s0))
        store_complex(work, at + POINT_SIZE, (c1, s1))
        store_complex(work, at + 2 * POINT_SIZE, (c2, s2))
        store_complex(work, at + 3 * POINT_SIZE, (c3, s3))


@inline
def at_two_points(
    work: np.ndarray, point: int, terms: int, p_re: float, p_im: float
) -> tuple[Complex, Complex, Complex, Complex]:
    """C and S at the point whose polynomials start at `point`, and then at the next point.

    Dividing by the real quadratic that has the root p takes half the work of Horner's rule.
    """
    twice, square = 2.0 * p_re, -(p_re * p_re + p_im * p_im)
    a = b = c = d = a1 = b1 = c1 = d1 = splat(0.0)
    for j in range(terms - 1, -1, -1):
        first = load_complex(work, point + 2 * WIDTH * j)
        second = load_complex(work, point + POINT_SIZE + 2 * WIDTH * j)
        a, a1 = first[0] + square * a1 + twice * a, a
        b, b1 = first[1] + square * b1 + twice * b, b
        c, c1 = second[0] + square * c1 + twice * c, c
        d, d1 = second[1] + square * d1 + twice * d, d
    return (
        (a - p_re * a1, p_im * a1), (b - p_re * b1, p_im * b1),
        (c - p_re * c1, p_im * c1), (d - p_re * d1, p_im * d1),
    )  # fmt: skip

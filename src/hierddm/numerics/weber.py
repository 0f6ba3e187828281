"""Weber's equation, phi'' = (p + (m - beta y)^2) phi with complex p, by Taylor steps on lanes.

Unlike the parabolic cylinder functions that solve it, the series is regular at beta = 0.
"""

import math

import numpy as np

from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.lanes import WIDTH, Lanes, any_lane, largest, load, maximum, splat, store

type Complex = tuple[Lanes, Lanes]
type Equation = tuple[Lanes, Lanes, Lanes, float]
"""The real and imaginary parts of p, then m and beta."""
type Solution = tuple[Lanes, Lanes, Lanes, Lanes]
"""The real and imaginary parts of phi, then those of phi'."""

MOST_TERMS = 112
SERIES_SIZE = 2 * WIDTH * MOST_TERMS
# A step spans at most this many e-foldings or radians, which bounds the cancellation in its sum.
LONGEST_STEP = 13.0
DIVISORS = np.array([1.0 / max(n * (n - 1), 1) for n in range(MOST_TERMS)])
_COUNTS = np.arange(float(MOST_TERMS))


@inline
def product(x: Complex, y: Complex) -> Complex:
    return x[0] * y[0] - x[1] * y[1], x[0] * y[1] + x[1] * y[0]


@inline
def reciprocal(x: Complex) -> Complex:
    """Scaled first, so that the square of the modulus cannot overflow."""
    shrink = 1.0 / (abs(x[0]) + abs(x[1]))
    re, im = x[0] * shrink, x[1] * shrink
    shrink /= re * re + im * im
    return re * shrink, -im * shrink


@inline
def item(array: np.ndarray, at: int) -> float:
    """array[at], without the cost of allowing for a negative index."""
    return array[np.uint64(at)]


@inline
def load_complex(array: np.ndarray, at: int) -> Complex:
    return load(array, at), load(array, at + WIDTH)


@inline
def store_complex(array: np.ndarray, at: int, x: Complex) -> None:
    store(array, at, x[0])
    store(array, at + WIDTH, x[1])


@inline
def _next_term(
    k: tuple[Lanes, ...], n: int, second: Complex, third: Complex, fourth: Complex
) -> Complex:
    """Term n, from the second, third and fourth before it."""
    re = k[3] * fourth[0] + k[2] * third[0] + k[0] * second[0] - k[1] * second[1]
    im = k[3] * fourth[1] + k[2] * third[1] + k[0] * second[1] + k[1] * second[0]
    return re * DIVISORS[n], im * DIVISORS[n]


@inline
def expand(
    equation: Equation, y: float, length: float, start: Solution, tolerance: float,
    series: np.ndarray, at: int,
) -> tuple[Solution, int]:  # fmt: skip
    """The solution at y + length, and the even number of terms that it took.

    `series` gets, from `at` on, the coefficients of phi(y + u * length) in u.
    """
    p_re, p_im, m, beta = equation
    m, square = m - beta * y, length * length
    bend = beta * square
    k = (p_re + m * m) * square, p_im * square, m * (-2.0 * bend * length), splat(bend * bend)
    older = old = (splat(0.0), splat(0.0))
    even, odd = (start[0], start[1]), (start[2] * length, start[3] * length)
    store_complex(series, at, even)
    store_complex(series, at + 2 * WIDTH, odd)
    re, im, slope_re, slope_im = even[0] + odd[0], even[1] + odd[1], odd[0], odd[1]
    size = abs(even[0]) + abs(even[1]) + abs(odd[0]) + abs(odd[1])
    limit, n = size * tolerance, 2
    while n < MOST_TERMS:
        older, old, even, odd = (
            even, odd, _next_term(k, n, even, old, older), _next_term(k, n + 1, odd, even, old)
        )  # fmt: skip
        store_complex(series, at + 2 * WIDTH * n, even)
        store_complex(series, at + 2 * WIDTH * (n + 1), odd)
        re, im = re + (even[0] + odd[0]), im + (even[1] + odd[1])
        slope_re = slope_re + _COUNTS[n] * even[0] + _COUNTS[n + 1] * odd[0]
        slope_im = slope_im + _COUNTS[n] * even[1] + _COUNTS[n + 1] * odd[1]
        n += 2
        # Two terms in a row can vanish by chance, so the two before them count a little too.
        before, size = size, (abs(even[0]) + abs(even[1])) + (abs(odd[0]) + abs(odd[1]))
        if not any_lane(size + 1e-3 * before > limit):
            break
    return (re, im, slope_re * (1.0 / length), slope_im * (1.0 / length)), n


@inline
def at_both_signs(series: np.ndarray, at: int, terms: int, u: float) -> tuple[Complex, Complex]:
    """A series from `expand` at -u and at u."""
    even_re = even_im = odd_re = odd_im = splat(0.0)
    power = 1.0
    for n in range(0, terms, 2):
        even = load_complex(series, at + 2 * WIDTH * n)
        odd = load_complex(series, at + 2 * WIDTH * (n + 1))
        even_re, even_im = even_re + power * even[0], even_im + power * even[1]
        odd_re, odd_im = odd_re + power * odd[0], odd_im + power * odd[1]
        power *= u * u
    odd_re, odd_im = odd_re * u, odd_im * u
    return (even_re - odd_re, even_im - odd_im), (even_re + odd_re, even_im + odd_im)


@inline
def fastest_rate(equation: Equation, start: float, stop: float) -> float:
    """About the largest rate of growth or of oscillation between two points."""
    p_re, p_im, m, beta = equation
    first, last = m - beta * start, m - beta * stop
    level = maximum(abs(p_re + first * first), abs(p_re + last * last))
    return math.sqrt(largest(level + 0.7 * abs(p_im)) + (beta * (stop - start)) ** 2)


@inline
def advance(
    equation: Equation, span: tuple[float, float, int], solution: Solution, tolerance: float,
    series: np.ndarray, at: int,
) -> Solution:  # fmt: skip
    """Carry a solution over `span`: a start, a length and a number of steps."""
    start, length, steps = span
    length /= steps
    for step in range(steps):
        y = start + step * length
        solution = expand(equation, y, length, solution, tolerance, series, at)[0]
    return solution


@routine
def lowest_level(
    m: Lanes, beta: float, width: float, below: Lanes, within: float, series: np.ndarray, at: int
) -> Lanes:
    """The least -p at which a solution vanishes at both 0 and `width`, given a lower bound.

    phi(width) has only real zeros in p, so Newton's steps rise to the first and never pass it.
    """
    zero, nudge = splat(0.0), 1e-30
    for _ in range(60):
        equation = (-below, splat(nudge), m, beta)
        steps = 1 + int(fastest_rate(equation, 0.0, width) * width / LONGEST_STEP)
        start = (zero, zero, splat(1e-100), zero)
        end = advance(equation, (0.0, width, steps), start, min(1e-4 * within, 1e-5), series, at)
        step = nudge * end[0] / end[1]
        below += step
        if not any_lane(step > within):
            break
    return below

"""C and S at both boundaries, as seen from each start, for one node of a contour.

Either route puts them in START_VALUES, as [start, boundary, C or S], with y measured outward.
"""

import math

import numpy as np

from hierddm.families.ou.layout import (
    ALLOWED,
    COMPLEX,
    LEVERAGE,
    POLYNOMIALS,
    POWERS,
    SERIES,
    START_VALUES,
    TERMS,
    Contour,
    Starts,
)
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.lanes import WIDTH, Lanes, largest, load, maximum, pack, splat, store, where
from hierddm.numerics.lobatto import NODES
from hierddm.numerics.weber import (
    LONGEST_STEP,
    Equation,
    advance,
    at_both_signs,
    expand,
    fastest_rate,
    store_complex,
)
from hierddm.numerics.weber_table import (
    MOST_DEGREE,
    MOST_POINTS,
    POINT_SIZE,
    at_two_points,
    evaluate_degree,
    fill_powers,
    next_degree,
)

type Block = tuple[Lanes, Lanes, float]
"""Four drifts, their contours' shifts, and the decay."""


@inline
def _radius(starts: Starts) -> float:
    return max(starts.centres[0], starts.centres[1]) + starts.half


@inline
def _potential(block: Block, radius: float) -> tuple[Lanes, Lanes, Lanes]:
    """The equation's real part as a quadratic in y / radius."""
    xi, shift, beta = block
    square = radius * radius
    bend = beta * square
    return (xi * xi - beta - 2.0 * shift) * square, xi * (-2.0 * bend * radius), splat(bend * bend)


@inline
def polynomials_hold(
    starts: Starts, contour: Contour, block: Block, root: float, nudged: bool
) -> bool:
    """Whether one series reaches every start's boundaries and keeps enough digits, at the time
    root^2, for the differences that are taken over the starts and over the decay."""
    radius = _radius(starts)
    w = _potential(block, radius)
    height = math.sqrt(largest(abs(w[0]) + abs(w[1]) + w[2]))
    lost = max(radius / root - contour.crossing * root, 0.0) ** 2 + 0.5 * height
    lost += math.log(max(radius / starts.half, 1e5 * nudged))
    reach = radius * math.hypot(contour.crossing, contour.spacing * contour.nodes)
    return starts.pieces == 1 and lost < 24.0 and height < 16.0 and reach < 56.0


@routine
def expand_in_p(work: np.ndarray, starts: Starts, contour: Contour, block: Block) -> None:
    """Fill POLYNOMIALS, and TERMS with how many of their terms each node needs."""
    radius, points = _radius(starts), 2 * starts.nodes
    store(work, POWERS + MOST_POINTS + min(points, MOST_POINTS - WIDTH), 0.0)
    for i in range(starts.nodes):
        offset = starts.half * NODES[starts.nodes, i]
        work[POWERS + MOST_POINTS + 2 * i] = (offset - starts.centres[0]) / radius
        work[POWERS + MOST_POINTS + 2 * i + 1] = (offset + starts.centres[1]) / radius
    fill_powers(work, POWERS, points)

    # A node's leverage is |p|^degree over the error that it allows, beside solutions of this size.
    nearest = min(starts.centres[0], starts.centres[1]) - starts.half
    size = max(0.1 * math.exp(0.7 * contour.crossing * nearest), 1.0)
    most, lanes = splat(0.0), pack(0.5, 1.5, 2.5, 3.5)
    for k in range(0, contour.nodes, WIDTH):
        leverage = where(lanes + k < contour.nodes, 1.0 / (size * load(work, ALLOWED + k)), 0.0)
        store(work, LEVERAGE + k, leverage)
        store(work, TERMS + k, 2.0)
        most = maximum(most, leverage)
    w, stop = _potential(block, radius), 0
    for degree in range(MOST_DEGREE):
        stop, size = next_degree(work, SERIES, w, degree, stop, 1.0 / largest(most))
        if size * largest(most) < 1.0:
            break
        evaluate_degree(work, SERIES, degree, stop, POWERS, points, POLYNOMIALS)
        most = splat(0.0)
        for k in range(0, contour.nodes, WIDTH):
            y, leverage = (lanes + k) * contour.spacing, load(work, LEVERAGE + k)
            store(work, TERMS + k, where(leverage * size > 1.0, degree + 1, load(work, TERMS + k)))
            leverage *= (contour.crossing**2 + y * y) * radius**2
            store(work, LEVERAGE + k, leverage)
            most = maximum(most, leverage)


@inline
def from_polynomials(work: np.ndarray, starts: Starts, contour: Contour, k: int) -> None:
    radius = _radius(starts)
    x, y = contour.crossing * radius, (k + 0.5) * contour.spacing * radius
    terms = int(work[TERMS + k])
    for i in range(starts.nodes):
        point, at = POLYNOMIALS + 2 * i * POINT_SIZE, START_VALUES + 4 * COMPLEX * i
        c_lower, s_lower, c_upper, s_upper = at_two_points(
            work, point, terms, x * x - y * y, 2 * x * y
        )
        store_complex(work, at, c_lower)
        store_complex(work, at + COMPLEX, (s_lower[0] * -radius, s_lower[1] * -radius))
        store_complex(work, at + 2 * COMPLEX, c_upper)
        store_complex(work, at + 3 * COMPLEX, (s_upper[0] * radius, s_upper[1] * radius))


@inline
def _carry(
    work: np.ndarray, starts: Starts, side: int, equation: Equation, tolerance: float
) -> None:
    """Step out to the middle of each piece at one boundary, and expand around it."""
    half, nodes, centre = starts.half / starts.pieces, starts.nodes, starts.centres[side]
    first = centre - starts.half + half
    steps = 1 + int(fastest_rate(equation, 0.0, first) * first / LONGEST_STEP)
    zero, last = splat(0.0), starts.pieces * nodes - 1
    for kind in range(2):
        solution = (splat(1.0 - kind), zero, splat(kind), zero)
        span, values = (0.0, first, steps), START_VALUES + (2 * side + kind) * COMPLEX
        for piece in range(starts.pieces):
            solution = advance(equation, span, solution, tolerance, work, SERIES)
            y = span[0] + span[1]
            terms = expand(equation, y, half, solution, tolerance, work, SERIES)[1]
            for j in range(nodes // 2, nodes):
                inner, outer = at_both_signs(work, SERIES, terms, NODES[nodes, j])
                below, above = (piece + 1) * nodes - 1 - j, piece * nodes + j
                store_complex(work, values + 4 * COMPLEX * (below if side else last - below), inner)
                store_complex(work, values + 4 * COMPLEX * (above if side else last - above), outer)
            span = (y, 2.0 * half, 2)


@routine
def by_steps(work: np.ndarray, starts: Starts, contour: Contour, block: Block, k: int) -> None:
    """The slower route, which holds everywhere."""
    (xi, shift, beta), x, y = block, contour.crossing, (k + 0.5) * contour.spacing
    p_re, p_im = (x * x - y * y - beta) - 2.0 * shift, splat(2.0 * x * y)
    for side in range(2):
        _carry(work, starts, side, (p_re, p_im, xi * (2.0 * side - 1.0), beta), work[ALLOWED + k])

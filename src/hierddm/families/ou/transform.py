"""The Laplace transform of the density for a block of four drifts, averaged over the start.

Measured from the start, the drift xi - beta y does not depend on where the start lies: only the
boundaries move. So two solutions of phi'' = (2 s - beta + (xi - beta y)^2) phi, carried outward
each way, serve all starts and both responses. With C(0) = S'(0) = 1 and C'(0) = S(0) = 0, and x the
distance to the boundary that is hit, the transform is
exp(xi x - beta x^2 / 2) S_other / (C S_other + C_other S).
"""

import math

import numpy as np

from hierddm.families.ou.contour import DIGITS, choose_contour, slowest_rate
from hierddm.families.ou.layout import (
    ALLOWED,
    BY_A,
    BY_HALF,
    BY_X,
    COMPLEX,
    CONTOUR_NODE,
    COUNT,
    CROSSING,
    DECAY,
    GRADIENT,
    LOG_SIZE,
    MOST_STARTS,
    NUDGED,
    SHIFT,
    SMALL_DECAY,
    SPACING,
    START_FACTORS,
    START_VALUES,
    START_WEIGHTS,
    TABULATED,
    TRANSFORMS,
    A,
    Band,
    Contour,
    F,
    Starts,
    distance,
    half_range,
)
from hierddm.families.ou.solutions import (
    Block,
    by_steps,
    expand_in_p,
    from_polynomials,
    polynomials_hold,
)
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.elementary import exp, log
from hierddm.numerics.lanes import WIDTH, Lanes, largest, load, maximum, minimum, splat, store
from hierddm.numerics.lobatto import MOST_NODES, NODES, WEIGHTS, choose_rule
from hierddm.numerics.weber import (
    LONGEST_STEP,
    fastest_rate,
    item,
    load_complex,
    product,
    reciprocal,
    store_complex,
)

# The log of the largest term that an inversion may sum.
ROUNDING_ROOM = 15.0


@inline
def _reach(work: np.ndarray, band: Band, upper: bool, xi: Lanes) -> Starts:
    """In a band of one response, leave out the starts and the room behind them that are too far."""
    a, x, h = work[A], distance(work, upper), half_range(work)
    if not band.shared:
        t, near = band.high, x - h
        carried = max(largest(xi if upper else -xi), 0.0) * t
        h = min(h, 0.5 * (carried + math.sqrt(max(near - carried, 0.0) ** 2 + 40.0 * t) - near))
        behind = math.sqrt(10.0 * t) + largest(abs(xi)) * t * min(work[DECAY] * t, 1.0)
        x, a = near + h, min(a, near + 2.0 * h + behind)
    return Starts((a - x, x) if upper else (x, a - x), h, 0, 0)


@inline
def _demands(
    starts: Starts, band: Band, upper: bool, xi: Lanes, beta: float, shift: Lanes
) -> tuple[float, ...]:
    """What one response asks of the contour (see `choose_contour`) and of the start rule."""
    x, h, root = starts.centres[int(upper)], starts.half, math.sqrt(band.low)
    mu, a = xi if upper else -xi, starts.centres[0] + starts.centres[1]
    push = max(largest(mu), 0.0)
    likeliest = min(max(push * band.low, x - h), x + h)
    # A farther start counts for less in the density, but for more in the error.
    heaviest = min(max(push / (beta + 1e-9), likeliest), x + h)
    heavier = (heaviest - likeliest) * (push - 0.5 * beta * (heaviest + likeliest))
    near, far = (x - h) / root, math.sqrt(likeliest**2 / band.low + 2.0 * max(heavier, 0.0))
    # Beyond this crossing, the nearest start's terms grow so large that rounding would show.
    speed, size = (x - h) / band.high, (x - h) * (mu - 0.5 * beta * (x - h))
    room = -largest(2.0 * (size - ROUNDING_ROOM) / band.high - 2.0 * shift)
    highest = root * (speed + math.sqrt(max(speed * speed + room, 0.0)))
    # How far the potential on the way to the boundary lies above the shift.
    midway = mu - 0.5 * beta * x
    raised = max(largest(midway * midway - 2.0 * shift) + (beta * x) ** 2 / 12.0, 0.0) * band.low
    late_saddle = math.sqrt(max((near * band.low / band.high) ** 2 - raised, 0.0))
    margin = min(0.5 * raised, far * math.sqrt(raised), 6.0)

    final = mu - beta * x
    slope = largest(maximum(abs(final - x / band.low), abs(final - x / band.high)))
    mirrored = max(1.0 - 2.0 * a * (a - x - h) / (DIGITS * band.low), 0.0) ** 2
    slope = max(slope, mirrored * largest(abs(final + (2.0 * a - x) / band.low)))
    # A drift away from the boundary steepens the density, but also shrinks it.
    slope *= max(1.0 + 0.08 * min(largest(mu), 0.0) * (x - h), 0.5)
    curvature = (7.0 + 0.5 * h * h / band.low) / band.low
    slope = math.sqrt(slope * slope + curvature + (4.0 / a) ** 2 + 4.0 * beta)
    return near, far, late_saddle, margin, slope, highest


@inline
def _weigh_starts(work: np.ndarray, starts: Starts, xi: Lanes, nudge: float, slot: int) -> None:
    """Each start's weight and its factor exp(xi x - beta x^2 / 2), also at the nudged decay."""
    beta, half, nodes = work[DECAY], starts.half / starts.pieces, starts.nodes
    for side in range(2):
        mu, centre = xi * (2.0 * side - 1.0), starts.centres[side]
        peak = minimum(maximum(mu / (beta + 1e-9), centre - starts.half), centre + starts.half)
        top = peak * (mu - 0.5 * beta * peak)
        store(work, slot + LOG_SIZE + WIDTH * side, top)
        for i in range(starts.pieces * nodes):
            offset = half * (2 * (i // nodes) + 1 + NODES[nodes, i % nodes]) - starts.half
            x = centre + (2.0 * side - 1.0) * offset
            factor = exp(x * (mu - 0.5 * beta * x) - top)
            at = START_FACTORS + (4 * i + side) * WIDTH
            store(work, at, factor)
            store(work, at + 2 * WIDTH, factor * (1.0 - 0.5 * nudge * x * x))
            work[START_WEIGHTS + i] = WEIGHTS[nodes, i % nodes] * half


@inline
def _average(work: np.ndarray, starts: Starts, factors: int, target: int) -> None:
    """Both responses' transform rows, from START_VALUES."""
    count, h = starts.nodes * starts.pieces, half_range(work)
    for i in range(count):
        at = START_VALUES + 4 * COMPLEX * i
        s_lower, s_upper = load_complex(work, at + COMPLEX), load_complex(work, at + 3 * COMPLEX)
        one = product(load_complex(work, at), s_upper)
        other = product(load_complex(work, at + 2 * COMPLEX), s_lower)
        inverse = reciprocal((one[0] + other[0], one[1] + other[1]))
        store_complex(work, at, product(s_upper, inverse))
        store_complex(work, at + COMPLEX, product(s_lower, inverse))
        store_complex(work, at + 2 * COMPLEX, inverse)
    for side in range(2):
        re = im = a_re = a_im = splat(0.0)
        first = last = (re, im)
        for i in range(count):
            at, factor = (
                START_VALUES + 4 * COMPLEX * i,
                load(work, factors + (4 * i + side) * WIDTH),
            )
            own, weight = load_complex(work, at + side * COMPLEX), item(work, START_WEIGHTS + i)
            last = own[0] * factor, own[1] * factor
            if i == 0:
                first = last
            re, im = re + weight * last[0], im + weight * last[1]
            # The Wronskian gives the slope by the distance to the other boundary.
            opposite = load_complex(work, at + (1 - side) * COMPLEX)
            by_a = product(opposite, load_complex(work, at + 2 * COMPLEX))
            a_re, a_im = a_re + by_a[0] * (weight * factor), a_im + by_a[1] * (weight * factor)
        at, sign = target + side * CONTOUR_NODE, 2.0 * side - 1.0
        by_x = sign * (last[0] - first[0]), sign * (last[1] - first[1])
        by_half = last[0] + first[0] - re * (1.0 / h), last[1] + first[1] - im * (1.0 / h)
        store_complex(work, at + F * COMPLEX, (re, im))
        store_complex(work, at + BY_X * COMPLEX, by_x)
        store_complex(work, at + BY_HALF * COMPLEX, by_half)
        store_complex(work, at + BY_A * COMPLEX, (a_re, a_im))


@routine
def _solve_nodes(
    work: np.ndarray, slot: int, starts: Starts, contour: Contour, block: Block, nudge: float,
    direct: bool,
) -> None:  # fmt: skip
    """The transform at every node or, given a nudge, its slope by the decay."""
    xi, shift, beta = block[0], block[1], block[2] + nudge
    if direct:
        expand_in_p(work, starts, contour, (xi, shift, beta))
    for k in range(contour.nodes):
        if direct:
            from_polynomials(work, starts, contour, k)
        else:
            by_steps(work, starts, contour, (xi, shift, beta), k)
        at, nudged = slot + TRANSFORMS + 2 * CONTOUR_NODE * k, nudge > 0.0
        _average(work, starts, START_FACTORS + 2 * WIDTH * nudged, NUDGED if nudged else at)
        if nudged:
            for part in (0, WIDTH, CONTOUR_NODE, CONTOUR_NODE + WIDTH):
                change = load(work, NUDGED + part) - load(work, at + part)
                store(work, at + part + BY_A * COMPLEX, change * (1.0 / nudge))


@inline
def _normalise(work: np.ndarray, slot: int, side: int, count: int, flat: bool) -> None:
    """Move the transforms' size to LOG_SIZE. A start near the boundary makes them nearly `flat`:
    their constant part adds nothing to the density but error, so it goes."""
    first = slot + TRANSFORMS + side * CONTOUR_NODE
    size = abs(load(work, first)) + abs(load(work, first + WIDTH)) + 1e-300
    at = slot + LOG_SIZE + WIDTH * side
    store(work, at, load(work, at) + log(size * (0.5 / half_range(work))))
    shrink = 1.0 / size
    for row in range(first, first + CONTOUR_NODE, COMPLEX):
        constant = load(work, row + 2 * CONTOUR_NODE * (count - 1)) * (1.0 if flat else 0.0)
        for k in range(count):
            re, im = load_complex(work, row + 2 * CONTOUR_NODE * k)
            store_complex(work, row + 2 * CONTOUR_NODE * k, ((re - constant) * shrink, im * shrink))


@routine
def solve_block(work: np.ndarray, slot: int, band: Band, upper: bool, xi: Lanes) -> None:
    """Fill a slot for the drifts xi. Unless the band is shared, it holds only for `upper`."""
    beta, root, starts = work[DECAY], math.sqrt(band.low), _reach(work, band, upper, xi)
    (below, above), h = starts.centres, starts.half
    a, middle = below + above, abs(xi - 0.5 * beta * (above - below))
    shift = slowest_rate(work, maximum(middle - beta * h, 0.0), a, beta, band.high)

    own = _demands(starts, band, upper, xi, beta, shift)
    other = _demands(starts, band, upper != band.shared, xi, beta, shift)
    crossing, spacing, count, loss = choose_contour(
        min(own[0], other[0]), max(own[1], other[1]), min(own[2], other[2]), band.high / band.low,
        max(own[3], other[3]), min(own[5], other[5]),
    )  # fmt: skip
    crossing, spacing = crossing / root, spacing / root

    # The slowest rate depends on the start too, which tells at late times.
    ageing = band.high * largest(middle) + 1.7 * math.sqrt(band.high)
    ageing = beta * min(ageing, 2.0 * a * (largest(shift) * band.high + 4.0))
    top = (
        (crossing**2 - (count * spacing) ** 2) - 2.0 * shift,
        splat(2 * crossing * count * spacing),
    )
    rate = fastest_rate((top[0], top[1], xi, beta), -below - h, above + h)
    most = MOST_STARTS // MOST_NODES
    least = min(1 + int(h * max(rate / LONGEST_STEP, crossing / 5.0)), most)
    nodes, pieces = choose_rule(
        min(h * math.hypot(max(own[4], other[4]), ageing), 20.0 * most), least
    )
    starts = Starts(starts.centres, h, nodes, min(pieces, most))

    nudge, tolerance = 0.0, 1e-8 * math.exp(-loss)
    if work[GRADIENT] and beta < SMALL_DECAY:
        nudge, tolerance = (
            1e-5 / (a * a + band.high * (1.0 + a * largest(abs(xi)))),
            tolerance * 0.003,
        )
    _weigh_starts(work, starts, xi, nudge, slot)
    for k in range(count):
        # A node far along the contour weighs little, and needs fewer digits.
        y = (k + 0.5) * spacing * root
        work[ALLOWED + k] = min(max(tolerance * math.exp(0.4 * y * y), 1e-15), 1e-4)
    contour, block = Contour(crossing, spacing, count), (xi, shift, beta)
    direct = polynomials_hold(starts, contour, block, root, nudge > 0.0)
    _solve_nodes(work, slot, starts, contour, block, 0.0, direct)
    if nudge > 0.0:
        _solve_nodes(work, slot, starts, contour, block, nudge, direct)

    for side in range(2):
        _normalise(work, slot, side, count, starts.centres[side] < root)
    work[slot + CROSSING], work[slot + SPACING], work[slot + COUNT] = crossing, spacing, count
    store(work, slot + SHIFT, shift)
    store(work, slot + TABULATED, 0.0)

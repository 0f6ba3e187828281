"""Late steps under exponential criteria, where the two counters reduce to one random walk.

Once a counter has passed its base criterion, a trial is unfinished with chance
exp(-c (sum of |samples| - a)) exp(-c |walk - d|), where c = 1 / (2 kappa) and d is the upper
criterion less the lower. The second factor is a Fourier integral. On the path that cancels the
walk's drift, each step multiplies its integrand by exp(-mu^2 / 2) psi(x), where psi is real and the
same for every mu. The midpoint rule takes the integral, and the error that the two poles cause is
known: a geometric series for each response.

Before a base criterion is passed that expression exceeds 1, as if the added amount could be
negative. The caller takes the excess away, or uses the counters until there is none.
"""

import math

import numpy as np

from hierddm.families.accumulator.convolutions import MOST_SAMPLES
from hierddm.families.accumulator.steps import (
    BY_KAPPA,
    BY_LOWER,
    BY_UPPER,
    CHANCE,
    LINE,
    line,
    positive,
)
from hierddm.numerics.compiling import inline, routine
from hierddm.numerics.elementary import exp, log
from hierddm.numerics.faddeeva import complex_mills
from hierddm.numerics.lanes import WIDTH, Lanes, lane, largest, load, maximum, pack, splat, store
from hierddm.numerics.mills import mills

# With a smaller kappa there are hardly any late steps.
LEAST_KAPPA = 0.15
# Terms under exp(-DEPTH) are left out, and none may be over exp(GROWTH), since they cancel.
FREQUENCIES, DEPTH, GROWTH = 48, 23.0, 2.0
PEAK = 1.0 / math.sqrt(2.0 * math.pi)

# A spectrum holds what a group of cells shares. For each frequency x: the last step that it
# reaches; exp(-i x d); the positive samples' part of psi, and its slope in c; scratch for each
# response's weights; and, by step, (psi(x) / psi(0))^n and its slope in c.
C, A, D, PERIOD, DECAY, LIFE = range(6)
PHASE, HALF, HALF_BY_C, WEIGHTS, POWERS, SPECTRUM_SIZE = np.cumsum(
    [8 + FREQUENCIES, *[2 * FREQUENCIES] * 3, 6 * WIDTH * FREQUENCIES, 2 * LINE * FREQUENCIES]
).tolist()

type Three = tuple[Lanes, Lanes, Lanes]
"""A quantity, and its slopes in d and in c."""


@inline
def _counting() -> Lanes:
    return pack(0.0, 1.0, 2.0, 3.0)


@inline
def _decay(tilt: Lanes) -> Lanes:
    """-log E exp(-tilt |sample|), at mu = 0."""
    return -log(2.0 * PEAK * mills(tilt))


@routine
def fill_spectrum(spectrum: np.ndarray, a: float, z: float, kappa: float) -> None:
    c, d = 0.5 / kappa, a * (1.0 - 2.0 * z)
    decay = lane(_decay(splat(c)), 0)
    # The rule wraps the walk around this period, which no path of any weight spans.
    period = abs(d) + math.hypot(d, (DEPTH + GROWTH + c * a) / math.sqrt(2.0 * decay))
    spectrum[C], spectrum[A], spectrum[D], spectrum[PERIOD], spectrum[DECAY] = (
        c,
        a,
        d,
        period,
        decay,
    )
    for k in range(FREQUENCIES):
        x = (2 * k + 1) * math.pi / period
        half = PEAK * complex_mills(complex(c, -x))
        by_c = complex(c, -x) * half - PEAK
        phase = complex(math.cos(x * d), -math.sin(x * d))
        for at, value in (PHASE, phase), (HALF, half), (HALF_BY_C, by_c):
            spectrum[at + 2 * k], spectrum[at + 2 * k + 1] = value.real, value.imag
        log_ratio = math.log(2.0 * half.real) + decay
        spectrum[LIFE + k] = life = DEPTH / max(-log_ratio, 1e-9)
        power, onward = exp(log_ratio * _counting()), math.exp(WIDTH * log_ratio)
        score = by_c.real / half.real
        for n in range(0, int(min(life + WIDTH + 1, LINE)), WIDTH):
            store(spectrum, POWERS + 2 * k * LINE + n, power)
            store(spectrum, POWERS + (2 * k + 1) * LINE + n, power * (n + _counting()) * score)
            power *= onward


@inline
def early_steps(spectrum: np.ndarray, mu: Lanes) -> tuple[int, int]:
    """The steps before the integral is accurate, and before a base criterion has been passed."""
    c, a, lead, drift = spectrum[C], spectrum[A], mu * spectrum[D], 0.5 * mu * mu
    # Chernoff's bound on the weight of the paths that have passed neither base criterion.
    tilt = maximum(abs(mu), max(7.0 / math.sqrt(a), c))
    log_odds = 19.0 + log(c * (1.0 + c * a) / tilt)
    passed = (log_odds + tilt * a + lead) / (drift + _decay(tilt))
    tame = (c * a + lead - GROWTH) / (drift + spectrum[DECAY])
    first = min(max(largest(tame), spectrum[LIFE + FREQUENCIES - 1]), MOST_SAMPLES)
    return math.ceil(first), math.ceil(min(max(largest(passed), first), MOST_SAMPLES))


@inline
def _times(real: Lanes, imaginary: Lanes, spectrum: np.ndarray, at: int) -> tuple[Lanes, Lanes]:
    x, y = spectrum[np.uint64(at)], spectrum[np.uint64(at + 1)]
    return real * x - imaginary * y, real * y + imaginary * x


@inline
def _weigh(spectrum: np.ndarray, mu: Lanes, shares: tuple[Lanes, Lanes], first: int) -> None:
    """Each frequency's weight in each response's mass, and the weight's slopes in d and c."""
    c, spacing, damping = spectrum[C], 2.0 * math.pi / spectrum[PERIOD], exp(-0.5 * mu * mu)
    for k in range(FREQUENCIES):
        if spectrum[LIFE + k] <= first:
            break
        # The kernel is 2 c / (c^2 - (mu - i x)^2).
        x = (k + 0.5) * spacing
        real, imaginary = c * c + x * x - mu * mu, -2.0 * x * mu
        norm = 1.0 / (real * real + imaginary * imaginary)
        real, imaginary = real * norm, imaginary * norm
        size = 2.0 * c * spacing / math.pi
        kernel = _times(real * size, imaginary * size, spectrum, PHASE + 2 * k)
        for upper in range(2):
            # The lower response has the conjugate half of psi.
            sign = 2.0 * upper - 1.0
            half = _times(kernel[0], sign * kernel[1], spectrum, HALF + 2 * k)
            half_by_c = _times(kernel[0], sign * kernel[1], spectrum, HALF_BY_C + 2 * k)[0]
            re = shares[upper] * kernel[0] - damping * half[0]
            im = shares[upper] * kernel[1] - damping * sign * half[1]
            by_c = re * (1.0 / c) - 2.0 * c * (re * real - im * imaginary) - damping * half_by_c
            at = WEIGHTS + (2 * k + upper) * 3 * WIDTH
            store(spectrum, at, re)
            store(spectrum, at + WIDTH, re * mu + im * x)
            store(spectrum, at + 2 * WIDTH, by_c)


@inline
def _add_frequency(sums: Three, spectrum: np.ndarray, at: int, power: Lanes, slope: Lanes) -> Three:
    weight = spectrum[np.uint64(at)]
    return (
        sums[0] + weight * power,
        sums[1] + spectrum[np.uint64(at + WIDTH)] * power,
        sums[2] + (spectrum[np.uint64(at + 2 * WIDTH)] * power + weight * slope),
    )


@inline
def _pole(
    spectrum: np.ndarray, toward: Lanes, criterion: float, share: Lanes, other: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """One response's series exp(start + n * rate), and the slopes of start and rate in c."""
    c, period = spectrum[C], spectrum[PERIOD]
    staying = exp(2.0 * c * (c - toward)) * positive(toward - 2.0 * c)
    staying_by_c = 2.0 * ((2.0 * c - toward) * staying - PEAK * exp(-0.5 * toward * toward))
    beyond = (c - toward) * period
    softplus = maximum(beyond, 0.0) + log(1.0 + exp(-abs(beyond)))
    leaving, ratio = share - staying, other + staying
    start_by_c = 2.0 * criterion - period * exp(beyond - softplus) - staying_by_c / leaving
    start = 2.0 * c * criterion - softplus + log(leaving)
    return start, log(ratio), start_by_c, staying_by_c / ratio


@inline
def _geometric(start: Lanes, rate: Lanes, number: int, first: int) -> tuple[Lanes, float]:
    """exp(start + n * rate) of one lane for four steps, and the factor to the next four."""
    own = lane(rate, number)
    return exp(lane(start, number) + (first + _counting()) * own), math.exp(WIDTH * own)


@routine
def write_late_masses(
    block: np.ndarray, spectrum: np.ndarray, first: int, last: int, mu: Lanes, gradient: bool
) -> None:
    """The masses at steps first + 1 to last. Here the lanes of a result are four steps."""
    c, a, d, zero = spectrum[C], spectrum[A], spectrum[D], splat(0.0)
    shares = positive(-mu), positive(mu)
    _weigh(spectrum, mu, shares, first)
    poles = (
        _pole(spectrum, -mu, 0.5 * (a - d), shares[0], shares[1]),
        _pole(spectrum, mu, 0.5 * (a + d), shares[1], shares[0]),
    )
    for number in range(WIDTH):
        size, onward = _geometric(c * a + mu * d, -0.5 * mu * mu - spectrum[DECAY], number, first)
        low, low_onward = _geometric(poles[0][0], poles[0][1], number, first)
        high, high_onward = _geometric(poles[1][0], poles[1][1], number, first)
        alive = FREQUENCIES
        for n in range(first, last, WIDTH):
            if lane(size, 0) < 1e-30:
                alive, size = 0, zero
            while alive > 0 and spectrum[np.uint64(LIFE + alive - 1)] <= n:
                alive -= 1
            lower_sums = upper_sums = (zero, zero, zero)
            for k in range(alive):
                power = load(spectrum, POWERS + 2 * k * LINE + n)
                slope = load(spectrum, POWERS + (2 * k + 1) * LINE + n)
                at = WEIGHTS + 6 * WIDTH * k + number
                lower_sums = _add_frequency(lower_sums, spectrum, at, power, slope)
                upper_sums = _add_frequency(upper_sums, spectrum, at + 3 * WIDTH, power, slope)
            for upper in range(2):
                sums, series = (upper_sums, high) if upper else (lower_sums, low)
                mass = size * sums[0] + series
                store(block, line(upper, CHANCE, number) + n, mass)
                if not gradient:
                    continue
                pole = poles[1] if upper else poles[0]
                by_d = size * sums[1] + (2 * upper - 1) * c * series
                score = lane(pole[2], number) + (n + _counting()) * lane(pole[3], number)
                by_c = size * (sums[2] + a * sums[0]) + series * score
                store(block, line(upper, BY_UPPER, number) + n, c * mass + by_d)
                store(block, line(upper, BY_LOWER, number) + n, c * mass - by_d)
                store(block, line(upper, BY_KAPPA, number) + n, -2.0 * c * c * by_c)
            size, low, high = size * onward, low * low_onward, high * high_onward

"""Properties of any family with a density, at seeded draws from its own priors."""

import numpy as np
import pytest
from monte_carlo import CHANCE
from scipy import integrate, stats

import hierddm as hd
from hierddm.api.distributions import Distribution
from hierddm.families import REGISTRY, get_family
from hierddm.likelihood.contaminants import GuessesAndStrays, RtScale
from hierddm.likelihood.functions import probability
from hierddm.likelihood.layout import EITHER
from hierddm.likelihood.process import DECISIONS_ONLY, Process
from hierddm.likelihood.rows import Densities, Intervals, Rows
from hierddm.model.priors import from_link, to_link

CONTAMINANTS = GuessesAndStrays.suiting(RtScale())
SOLVABLE = [name for name in REGISTRY if get_family(name).solver]
CLASSES = {cls.family: cls for cls in Distribution.__subclasses__()}
# Limits on the log density, the CDF and the gradient.
LIMITS = {"wiener": (1e-6, 1e-7, 1e-5), "poisson": (1e-6, 1e-7, 1e-5)}
LOOSER = (1e-4, 1e-5, 1e-4)

pytestmark = pytest.mark.parametrize("family", SOLVABLE)
seeds = pytest.mark.parametrize("seed", range(5))


def random_values(family, seed):
    """Some seeds set a variability to zero."""
    process, rng = Process(family), np.random.default_rng(seed)
    values = {
        name: float(
            from_link(p.link, rng.normal(to_link(p.link, p.prior.median), 0.7 * p.prior.sd))
        )
        for name, p in process.parameters.items()
        if name not in DECISIONS_ONLY
    }
    for name in [[], ["sv"], ["sz", "kappa"], [] if process.is_lattice else ["st"], []][seed]:
        if name in values:
            values[name] = 0.0
    return values


def frozen(family, seed):
    return CLASSES[family](**random_values(family, seed))


@seeds
def test_mass_sums_to_one(family, seed):
    total = frozen(family, seed).prob([True, False]).sum()
    assert total == pytest.approx(1, abs=LIMITS.get(family, LOOSER)[1])


@seeds
def test_cdf_is_the_integral_of_the_density(family, seed):
    distribution = frozen(family, seed)
    rt = np.linspace(0, 2, 80001)
    for upper in (True, False):
        area = integrate.cumulative_simpson(distribution.pdf(rt, upper), x=rt, initial=0)
        limit = LIMITS.get(family, LOOSER)[1]
        np.testing.assert_allclose(distribution.cdf(rt[::4000], upper), area[::4000], 0, limit)


@seeds
def test_simulator_matches_the_cdf(family, seed):
    distribution = frozen(family, seed)
    draws = distribution.sample(100_000, seed=seed)
    signed = np.sort(np.where(draws.upper, draws.rt + 10, -draws.rt - 10))[49::100]
    joint = distribution.cdf(np.abs(signed) - 10, signed > 0)
    cdf = distribution.prob(False) + np.sign(signed) * joint
    distance = np.abs(cdf - np.arange(50, 100_000, 100) / 100_000).max()
    assert distance < stats.kstwo.isf(CHANCE, 100_000)


@seeds
def test_quantiles_invert_the_cdf(family, seed):
    distribution, p = frozen(family, seed), np.array([0.001, 0.1, 0.5, 0.9, 0.999])
    upper = distribution.prob(True) > 0.5
    reached = distribution.cdf(distribution.quantile(p, upper), upper) / distribution.prob(upper)
    np.testing.assert_allclose(reached, p, 0, 1e-6)


@seeds
def test_one_row_at_a_time_matches_the_samplers_batches(family, seed):
    values = random_values(family, seed)
    draws = CLASSES[family](**values).sample(300, seed=seed)
    together = CLASSES[family](**values).logpdf(draws.rt, draws.upper)
    apart = CLASSES[family](**values | {"v": np.full(300, values["v"])}).logpdf(
        draws.rt, draws.upper
    )
    likely = together > np.log(1e-3)
    np.testing.assert_allclose(together[likely], apart[likely], 0, LIMITS.get(family, LOOSER)[0])


@seeds
@pytest.mark.parametrize("kind", ["batch", "single", "interval", "censored", "trimmed"])
def test_gradients_match_finite_differences(family, seed, kind):
    process, values = Process(family), random_values(family, seed)
    theta = process.theta(values | {"contaminants": 0.02, "omissions": 0.01})[None]
    draws = frozen(family, seed).sample(60 if kind == "batch" else 3, seed=seed)
    cell, upper, rt = np.zeros(len(draws), int), draws.upper.to_numpy(), draws.rt.to_numpy()
    rows = {
        "interval": {"intervals": Intervals(cell, rt - 0.1, rt + 0.2, [0, 1, EITHER][: len(rt)])},
        "trimmed": {"intervals": Intervals(cell, [0.15, 0.3, -np.inf], [1.5, 3.0, 2.0])},
        "censored": {"intervals": Intervals(cell, 0.0, 0.0, beyond=rt)},
    }.get(kind, {"densities": Densities(cell, upper, rt)})
    rows = Rows.build(process, 1, contaminants=CONTAMINANTS, **rows)
    gradient = rows.evaluate(theta, gradient=True).gradient[0]
    # A lattice's density has corners, and a wider step would straddle some.
    size = 1e-7 if process.is_lattice else 2e-6
    for j in np.flatnonzero(theta[0]):
        step = size * max(abs(theta[0, j]), 0.3) * np.eye(theta.size)[j]
        change = rows.evaluate(theta + step).total - rows.evaluate(theta - step).total
        limit = LIMITS.get(family, LOOSER)[2]
        expected = pytest.approx(change[0] / (2 * step[j]), rel=limit, abs=limit)
        assert gradient[j] == expected, process.names[j]


@pytest.mark.parametrize("seed", range(20))
def test_the_chance_of_surviving_trimming_is_that_of_its_two_responses(family, seed):
    """Those are integrated over what is kept, and the whole is one less what is trimmed."""
    process, rng = Process(family), np.random.default_rng(seed)
    values = random_values(family, seed % 5)
    theta = process.theta(
        values | {"a": values["a"] * rng.uniform(0.5, 1.6), "v": rng.normal(0, 1)}
    )
    low, high = rng.uniform(0, 0.4, 30), np.append(np.exp(rng.uniform(-0.3, 2, 29)), np.inf)
    whole, *sides = (
        probability(process, theta[None], Intervals(np.zeros(30, int), low, high, side))
        for side in (EITHER, 0, 1)
    )
    np.testing.assert_allclose(whole, sum(sides), 0, LIMITS.get(family, LOOSER)[1])


def test_nothing_depends_on_what_was_in_memory(family):
    process, rng = Process(family), np.random.default_rng(0)
    draws = frozen(family, 0).sample(1500, seed=0)
    theta = np.tile(process.theta(random_values(family, 0) | {"contaminants": 0.02}), (40, 1))
    densities = Densities(rng.integers(40, size=1500), draws.upper.to_numpy(), draws.rt.to_numpy())
    rows = Rows.build(process, 40, densities, contaminants=CONTAMINANTS)
    first = rows.evaluate(theta, gradient=True)
    for filling in (-1.0, 1.0, np.nan):
        litter = [np.full(size, filling) for size in rng.integers(4, 3000, 2000)]
        del litter
        again = rows.evaluate(theta, gradient=True)
        np.testing.assert_array_equal(again.total, first.total)
        np.testing.assert_array_equal(again.gradient, first.gradient)


def test_mirroring_the_parameters_swaps_the_responses(family):
    values, rt = random_values(family, 0), np.linspace(0.5, 1.2, 9)
    mirrored = values | {"v": -values["v"], "z": 1 - values["z"]}
    ours, theirs = (
        CLASSES[family](**values).pdf(rt, True),
        CLASSES[family](**mirrored).pdf(rt, False),
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)


def test_a_value_outside_the_domain_is_named_with_its_range(family):
    for name in random_values(family, 0).keys() - {"v"}:
        with pytest.raises(hd.InputError, match=rf"^{name} .* must lie in [\[(]0, "):
            CLASSES[family](**random_values(family, 0) | {name: -1.0})


def test_the_priors_give_realistic_data(family, study):
    few = study.subset(study.frame.index % 10 == 0)
    trials = hd.Model(family, v="difficulty").prior_predictive(few, draws=600, seed=1)
    medians = trials.groupby("draw").rt.median()
    assert 0.4 < medians.median() < 1.0
    assert medians.between(0.2, 2.5).mean() > 0.9
    assert trials.rt.min() > 0

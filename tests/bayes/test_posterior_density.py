"""The sampled density is the stated model's, whatever the frame."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import hierddm as hd
from hierddm.bayes.curvature import Curvature
from hierddm.bayes.graph import build_graph
from hierddm.bayes.modes import survey
from hierddm.model.bound import BoundModel

MODELS = {
    "correlated": {"v": "difficulty + (1 | item)", "correlated": ["v", "a", "t"], "sd_by": "old"},
    "gains and leans": {"v": "old * difficulty", "a": "instruction * C(item) + age", "z": 0.5},
    "each level": {"v": "old + (0 + C(item) | id)", "a": "instruction", "sv": "old"},
    "fading SDs": {"v": "difficulty", "t": "instruction * difficulty"},
}


@pytest.fixture(scope="module", params=MODELS)
def framed(study, request):
    frame = study.frame
    frame = frame.assign(item=np.arange(len(frame)) % 3, old=frame.subject.isin(["ann", "bo"]))
    frame["age"] = frame.subject.map({"007": 20, "ann": 70, "bo": 60, "cy": 35})
    model = hd.Model(**MODELS[request.param], st=0.1, contaminants=0.01)
    bound = BoundModel.build(model.spec, replace(study, frame=frame))
    frame = survey(bound, np.random.default_rng(0)).frame
    assert frame.rings or request.param == "each level"
    return bound, frame


def jacobian(function, at):
    steps = 1e-5 * np.eye(len(at))
    return np.array([(function(at + step) - function(at - step)) / 2e-5 for step in steps])


def test_log_prior_is_the_hierarchy_times_the_jacobian(framed):
    """The simulator's hierarchy, through SciPy's densities."""
    model, frame = framed
    design, variation = model.design, model.variation
    sds, scaled, pairs = len(variation.deviations), len(variation.scales), tuple(variation.pairs.T)

    def natural(unit):
        placed = frame.place(unit)
        factor = variation.cholesky(placed.spread)
        return np.concatenate([placed.spread[:scaled], (factor @ factor.T)[pairs], placed.x])

    def by_scipy(unit):
        x, _, spread, *_ = frame.place(unit)
        group, factor = x[: design.group_size], variation.cholesky(spread)
        total = stats.norm.logpdf(spread[:scaled], scale=variation.scales).sum()
        total += np.log(spread[:sds] ** 2 / (spread[:sds] ** 2 + variation.leasts**2)).sum()
        total += np.linalg.slogdet(factor @ factor.T)[1]
        for span, scale in zip(
            design.group_spans, variation.prior_scales(group, spread), strict=True
        ):
            mean, _, freedom, _ = span.effect.prior
            law = stats.multivariate_t(np.full(span.block.width, mean), scale**2, df=freedom)
            total += law.logpdf(x[span.at])
        total += stats.norm.logpdf(
            x[design.items_start :], 0, spread[:sds][variation.item_sd]
        ).sum()
        sources = np.tile(np.eye(variation.sources)[:, None], (1, 4, 1))
        columns = variation.subject_effects(group, spread, variation.people, sources)
        for own, f in zip(
            x[design.group_size : design.items_start].reshape(4, -1),
            columns.swapaxes(0, 1),
            strict=True,
        ):
            total += stats.multivariate_normal.logpdf(own, cov=f.T @ f)
        return total + np.linalg.slogdet(jacobian(natural, unit))[1]

    units = np.random.default_rng(1).normal(size=(3, frame.size))
    gaps = [frame.place(unit).log_prior_parts.sum() - by_scipy(unit) for unit in units]
    assert np.ptp(gaps) < 1e-5


def test_the_map_inverts(framed):
    unit = np.random.default_rng(2).normal(size=framed[1].size)
    placed = framed[1].place(unit)
    np.testing.assert_allclose(framed[1].unit_of(placed.x, placed.spread), unit, atol=1e-9)


@pytest.mark.filterwarnings("error:.*object mode")
def test_the_graph_gives_the_pointwise_sum_and_its_gradient(framed):
    model, frame = framed
    unit = 0.5 * np.random.default_rng(3).normal(size=frame.size)

    def log_posterior(unit):
        placed = frame.place(unit)
        return model.pointwise(placed.x).sum() + placed.log_prior_parts.sum()

    function = build_graph(model, frame).logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    value, gradient = function(unit)
    assert value == pytest.approx(log_posterior(unit), abs=1e-8)
    np.testing.assert_allclose(gradient, jacobian(log_posterior, unit), rtol=1e-5, atol=1e-5)
    placed = frame.place(unit)
    direct = frame.gradient(unit, placed, Curvature(model).slopes(placed.x).by_x)
    np.testing.assert_allclose(gradient, direct, atol=1e-9)


@pytest.mark.filterwarnings("error:.*object mode")
@pytest.mark.parametrize(
    ("cls", "fixed"),
    [
        (hd.Wiener, {"sv": 0.5, "sz": 0.2}),
        (hd.OU, {"decay": 2.0}),
        (hd.Accumulator, {"kappa": 1.0, "step": 0.08}),
        (hd.PoissonCounter, {"concentration": 5.0, "kappa": 2.0, "rate": 15.0}),
    ],
)
def test_a_family_works_in_a_users_own_model(study, cls, fixed):
    trials = study.subset(study.frame.subject == "ann")
    frame, fixed = trials.frame, fixed | {"t": 0.2, "st": 0.1}
    easy = (frame.difficulty == "easy").to_numpy(int)
    with pm.Model() as model:
        v, a = pm.Normal("v", 1, 0.1, shape=2), pm.Normal("a", 2, 0.1)
        y = cls.observed("y", trials, v=v[easy], a=a, **fixed)
    logp = model.logp(y)
    function = model.compile_fn([logp, pm.pytensorf.gradient(logp, model.value_vars)])

    def alone(p):
        return cls(v=p[:2][easy], a=p[2], **fixed).logpdf(frame.rt, frame.upper).sum()

    value, gradient = function({"v": [0.5, 1.0], "a": 1.7})
    assert value == pytest.approx(alone(np.array([0.5, 1.0, 1.7])), abs=1e-4)
    np.testing.assert_allclose(gradient, jacobian(alone, np.array([0.5, 1.0, 1.7])), rtol=1e-4)
    assert function({"v": [0.5, 1.0], "a": -1.0})[0] == -np.inf
    if cls is hd.Wiener:
        simulated = pm.draw(y, random_seed=1, mode="FAST_COMPILE")
        assert simulated.shape == (len(frame), 2)
        assert simulated[:, 0].min() > 0.15

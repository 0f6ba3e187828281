"""Densities, gradients and simulators beside their peers."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from records import ROOT

import hierddm as hd
from parts.timing import FAMILIES, FULL, LEXICAL, gradient_seconds, lexical_trials, row, seconds

CLASSES = dict(zip(FAMILIES, (hd.Wiener, hd.OU, hd.Accumulator, hd.PoissonCounter), strict=True))


def hddm_clock(trials):
    from hddm_wfpt import wfpt

    signed = np.where(trials.frame.upper, 1, -1) * trials.frame.rt.to_numpy()
    # Without an outlier share it would stop at the first RT that is too fast.
    defaults = (1e-4, 2, 2, 1, 1e-3, 0.05, 0.1)
    return seconds(lambda: wfpt.wiener_like(signed, *FULL.values(), *defaults))


def reference_error(family, logpdf):
    """The worst error in the log density on the tests' independent reference values."""
    table = pd.read_csv(ROOT / f"tests/reference/{family}.csv")
    table = table[table.pdf > (1e-12 if family in ("wiener", "poisson") else 1e-3)]
    found = [logpdf(**case) for case in table.drop(columns=["pdf", "cdf"]).to_dict("records")]
    return np.abs(np.subtract(found, np.log(table.pdf))).max()


def our_error(family):
    return reference_error(family, lambda rt, upper, **p: CLASSES[family](**p).logpdf(rt, upper))


def hddm_logpdf(signed, values):
    from hddm_wfpt import wfpt

    return wfpt.pdf_array(signed, *map(values.get, FULL), 1e-4, True, 2, 2, 1, 1e-3)


def gradient_row(task, model, trials):
    note = f"log error {our_error(model.spec.process.family.name):.0e}"
    ours = gradient_seconds(model, trials)
    return row(f"Log posterior and gradient: {task}", ours, "HDDM clock", hddm_clock(trials), note)


def wiener(data):
    trials, rng = lexical_trials(data), np.random.default_rng(0)
    model, frame = hd.Model.from_file(LEXICAL), trials.frame
    unrounded = frame.assign(rt=frame.rt + rng.uniform(-5e-4, 5e-4, len(frame)))
    regressed = hd.Model(v="frequency + signal", a="condition + signal")
    signal = frame.assign(signal=rng.standard_normal(len(frame)))
    return [
        gradient_row("full Wiener", model, trials),
        gradient_row("RTs not rounded", model, replace(trials, frame=unrounded)),
        gradient_row("a regressor on v and a", regressed, replace(trials, frame=signal)),
    ]


def families(data):
    model, trials = hd.Model.from_file(LEXICAL), lexical_trials(data)
    return [gradient_row(name, model.with_family(name), trials) for name in FAMILIES[1:]]


def density(data):
    rows, full = [], hd.Wiener(**FULL)
    for size in (100, 100_000):
        draws = full.sample(size, seed=1)
        rt, upper = draws.rt.to_numpy(), draws.upper.to_numpy()
        ours = partial(full.logpdf, rt, upper)
        theirs = partial(hddm_logpdf, np.where(upper, rt, -rt), FULL)
        note = f"peer's log density off by up to {np.abs(theirs() - ours()).max():.2f}"
        task = f"`Wiener.logpdf`, {size:,} trials"
        rows.append(row(task, seconds(ours), "HDDM", seconds(theirs), note))
    return rows


def plain(data):
    """Every trial has its own v, a, z and t. The peer's time is that of its best back end."""
    import pytensor
    import pytensor.tensor as pt
    from hssm.likelihoods import logp_ddm
    from pymc import Model

    size, rng = 10_000, np.random.default_rng(0)
    values = np.array([1.5, 1.2, 0.5, 0.35])[:, None] * rng.uniform(0.95, 1.05, (4, size))
    draws = hd.Wiener(**dict(zip("vazt", values, strict=True))).sample(seed=1)
    trials = hd.read_trials(draws.rename(columns={"upper": "right"}), correct="right")
    inputs = pt.dvectors(*"vazt")
    v, a, z, t = inputs
    with Model() as model:
        hd.Wiener.observed("y", trials, v=v, a=a, z=z, t=t)
    theirs = logp_ddm(np.column_stack([draws.rt, 2.0 * draws.upper - 1]), v, a / 2, z, t).sum()

    def timed(logp, mode):
        function = pytensor.function(inputs, [logp, *pt.grad(logp, inputs)], mode=mode)
        results = lambda: [np.asarray(out) for out in function(*values)]  # noqa: E731
        return seconds(results, 30), float(results()[0])

    (best, their_total), mode = min((timed(theirs, m), m) for m in ("NUMBA", "JAX", "CVM"))
    ours, total = timed(model.logp(), "NUMBA")
    note = f"the summed log densities differ by {abs(total - their_total):.0e}"
    task = "Plain Wiener and gradient, 10,000 trials with their own parameters"
    return [row(task, ours, f"HSSM ({mode})", best, note)]


def simulation(data):
    from ssms.basic_simulators.simulator import simulator

    size, exact = 200_000, 0.35 + 0.4 * np.tanh(0.9)
    ours = hd.Wiener(v=1.5, a=1.2, t=0.35)

    def theirs():
        return simulator([1.5, 0.6, 0.5, 0.35], model="ddm", n_samples=size, random_state=1)["rts"]

    errors = [1000 * (rt.mean() - exact) for rt in (ours.sample(size, seed=1).rt, theirs())]
    note = "mean RT off by {:.1f} ms; peer's by {:.1f} ms".format(*errors)
    task = f"Simulate {size:,} Wiener trials"
    return [
        row(task, seconds(lambda: ours.sample(size)), "ssm-simulators", seconds(theirs, 2), note)
    ]


def ou_solve(data):
    import pyddm

    ours = hd.OU(v=1.5, a=1.2, decay=4.0)
    model = pyddm.gddm(drift=lambda x: 1.5 - 4.0 * x, bound=0.6, mixture_coef=0, T_dur=2.0)
    solution = model.solve()
    rt, peer = solution.t_domain[1:], solution.pdf("correct")[1:]
    error = np.abs(peer - ours.pdf(rt, True)).max() / peer.max()
    note = f"peer's density off by {error:.0%} of its peak"
    mine = seconds(lambda: ours.logpdf(rt[:, None], [True, False]), 20)
    return [row("OU density at 400 times", mine, "PyDDM", seconds(model.solve, 20), note)]

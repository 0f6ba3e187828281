"""hierddm beside its peers, on the same work in one process. It fills docs/performance.md.

    uv run --group peers python benchmarks/speed.py DATA_FOLDER [PART ...]

Run it on an idle machine. With no parts named, it runs them all.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from records import ROOT, fill_table, read_results, write_result

import hierddm as hd
from hierddm.model.file import read_model_file

LEXICAL = ROOT / "models/lexical_decision.toml"
FULL = {"v": 1.5, "sv": 1.0, "a": 1.2, "z": 0.5, "sz": 0.3, "t": 0.35, "st": 0.15}


def seconds(function, repeats=5, clock=time.process_time):
    """The median time of a call, after one that warms it up."""
    function()
    times = []
    for _ in range(repeats):
        began = clock()
        function()
        times.append(clock() - began)
    return float(np.median(times))


def row(task, ours, peer="", peer_s=None, note=""):
    return {"task": task, "ours_s": ours, "peer": peer, "peer_s": peer_s, "note": note}


@cache
def lexical_trials(data):
    return hd.read_trials(data / "speed_acc.csv", **read_model_file(LEXICAL).data)


def hddm_clock(trials):
    from hddm_wfpt import wfpt

    signed = np.where(trials.frame.upper, 1, -1) * trials.frame.rt.to_numpy()
    # Without an outlier share it would stop at the first RT that is too fast.
    defaults = (1e-4, 2, 2, 1, 1e-3, 0.05, 0.1)
    return seconds(lambda: wfpt.wiener_like(signed, *FULL.values(), *defaults))


def gradient_row(task, model, trials):
    """At typical points of the posterior, through PyMC, as a user would call it."""
    graph = model.to_pymc(trials)
    function = graph.logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    size = graph.initial_point()["unit"].size
    points = itertools.cycle(np.random.default_rng(0).standard_normal((20, size)))
    ours = seconds(lambda: function(next(points)), 60)
    return row(f"Log posterior and gradient: {task}", ours, "HDDM clock", hddm_clock(trials))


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
    names = ("ou", "accumulator", "poisson")
    return [gradient_row(name, model.with_family(name), trials) for name in names]


def density(data):
    from hddm_wfpt import wfpt

    rows, full = [], hd.Wiener(**FULL)
    for size in (100, 100_000):
        draws = full.sample(size, seed=1)
        rt, upper = draws.rt.to_numpy(), draws.upper.to_numpy()
        signed = np.where(upper, rt, -rt)

        def theirs(signed=signed):
            return wfpt.pdf_array(signed, *FULL.values(), 1e-4, True, 2, 2, 1, 1e-3)

        note = (
            f"peer's log density off by up to {np.abs(theirs() - full.logpdf(rt, upper)).max():.1f}"
        )
        ours = seconds(lambda rt=rt, upper=upper: full.logpdf(rt, upper))
        rows.append(row(f"`Wiener.logpdf`, {size:,} trials", ours, "HDDM", seconds(theirs), note))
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
        return seconds(lambda: [np.asarray(out) for out in function(*values)], 30)

    best, mode = min((timed(theirs, mode), mode) for mode in ("NUMBA", "JAX", "CVM"))
    task = "Plain Wiener and gradient, 10,000 trials with their own parameters"
    return [row(task, timed(model.logp(), "NUMBA"), f"HSSM ({mode})", best)]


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


def point_fits(data):
    import point_fits

    return point_fits.run()


def waiting(data):
    def wall(*words):
        command = [sys.executable, *words]
        return seconds(
            lambda: subprocess.run(command, check=True, capture_output=True), 3, time.monotonic
        )

    one_density = "import hierddm as hd; hd.Wiener(v=1, a=1).logpdf(0.5, True)"
    short_fit = (
        "import hierddm as hd; from hierddm.model.file import read_model_file as read;"
        f"trials = hd.read_trials({str(data / 'speed_acc.csv')!r}, **read({str(LEXICAL)!r}).data);"
        f"hd.Model.from_file({str(LEXICAL)!r}).fit(trials, tune=10, draws=4, chains=1)"
    )
    return [
        row("`hierddm --help`", wall("-m", "hierddm", "--help")),
        row("A first `logpdf` in a new process", wall("-c", one_density)),
        row("A new process's fit of 14 iterations", wall("-c", short_fit)),
    ]


def steps(data):
    """Wall time on all cores, each step once."""
    rows = []

    def step(task, function):
        began = time.monotonic()
        result = function()
        rows.append(row(task, time.monotonic() - began))
        return result

    trials = step("Read `speed_acc.csv`", lambda: lexical_trials.__wrapped__(data))
    fit = step("Default fit", lambda: hd.Model.from_file(LEXICAL).fit(trials, seed=1))
    with tempfile.TemporaryDirectory() as folder:
        step("Save", lambda: fit.save(Path(folder) / "fit.nc"))
        fresh = step("Load", lambda: hd.load(Path(folder) / "fit.nc"))
        step("LOO", fit.loo)
        step("QPF", fit.plot_qpf)
        step("Report, with its own LOO and QPF", lambda: fresh.report(Path(folder) / "report.html"))
    return rows


PARTS = (wiener, families, density, plain, simulation, ou_solve, point_fits, waiting, steps)


def duration(value):
    if value is None:
        return ""
    return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"


def write_page():
    results, rows = read_results("speed"), []
    for entry in (entry for part in PARTS for entry in results.get(part.__name__, [])):
        ratio = f"{entry['peer_s'] / entry['ours_s']:.1f}" if entry["peer_s"] else ""
        rows.append({
            "task": entry["task"], "hierddm": duration(entry["ours_s"]), "peer": entry["peer"],
            "peer's time": duration(entry["peer_s"]), "times faster": ratio, "note": entry["note"],
        })  # fmt: skip
    fill_table("docs/performance.md", "speed", pd.DataFrame(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in PARTS))
    args = parser.parse_args()
    for part in PARTS:
        if part.__name__ in args.parts or not args.parts:
            write_result("speed", part.__name__, rows := part(args.data))
            print(pd.DataFrame(rows).to_string(index=False))
    write_page()

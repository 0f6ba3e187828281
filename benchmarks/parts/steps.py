"""Every step of an analysis for every family, on simulated studies whose RTs are not rounded."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

from validation import design, typical

import hierddm as hd
from parts.timing import FAMILIES, children_clock, gradient_seconds, in_new_process, once, seconds

FEW = 4
"""The fewest draws that a fit takes."""


def _steps(family, subjects, trials_each, folder):
    model = hd.Model(family, v="task", contaminant_max=5)
    simulate = partial(hd.simulate, model, design(subjects, trials_each), typical(family), seed=7)
    yield "Simulate", seconds(simulate, 1)
    simulate().trials.frame.to_csv(file := folder / "trials.csv", index=False)
    read = partial(hd.read_trials, file, subject="subject", correct="upper")
    yield "Read the CSV file", seconds(read, 1)
    trials = read()
    yield "Log posterior and gradient", gradient_seconds(model, trials, 20)

    sample = partial(model.fit, trials, chains=1, seed=1, progress=False)
    set_up = seconds(partial(sample, draws=FEW, tune=10), 1)
    warmed = once(partial(sample, draws=FEW))[0]
    sampled, fit = once(partial(sample, draws=200))
    yield "Find the mode and start a chain", set_up
    yield "Warm up a NUTS chain", warmed - set_up
    yield "200 NUTS draws", sampled - warmed
    yield "Set-up and 30 slice sweeps", once(partial(sample, sampler="slice", draws=20, tune=10))[0]

    save = partial(fit.save, folder / "fit.nc", overwrite=True)
    load = partial(hd.load, folder / "fit.nc")
    yield "Save", seconds(save, 1)
    yield "Load", seconds(load, 1)
    yield "Load, and LOO from 200 draws", seconds(lambda: load().loo(), 1)
    yield "Load, and plot the QPF", seconds(lambda: load().plot_qpf(), 1)
    yield "Load, and write the report", once(lambda: load().report(folder / "report.html"))[0]
    yield "`fit_ml`, every subject", once(partial(model.fit_ml, trials))[0]
    yield "`fit_quantiles`, the group", once(partial(model.fit_quantiles, trials))[0]


def _by_family(steps):
    columns = {}
    for family in FAMILIES:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            columns[family] = dict(steps(family, folder=Path(folder)))
    return [{"step": step} | {f: columns[f][step] for f in FAMILIES} for step in columns["wiener"]]


def small_study(data):
    return _by_family(partial(_steps, subjects=5, trials_each=60))


def large_study(data):
    return _by_family(partial(_steps, subjects=40, trials_each=400))


def _compile(family, folder):
    script = (
        f"import hierddm as hd; model = hd.Model({family!r});"
        "trials = hd.simulate(model, {'subjects': 3, 'trials': 50}, {}, seed=1).trials;"
        f"model.fit(trials, tune=10, draws={FEW}, chains=1, progress=False)"
    )
    caches = {"NUMBA_CACHE_DIR": str(folder), "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
    run = partial(in_new_process, "-W", "ignore", "-c", script, **caches)
    yield "A token fit, with empty caches", once(run, children_clock)[0]
    yield "The same, in a second process", once(run, children_clock)[0]


def compilation(data):
    return _by_family(_compile)

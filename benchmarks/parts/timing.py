"""Clocks and inputs that the parts share."""

import os
import resource
import subprocess
import sys
import time
from functools import cache

import numpy as np
from records import ROOT

import hierddm as hd
from hierddm.model.file import read_model_file

LEXICAL = ROOT / "models/lexical_decision.toml"
FAMILIES = ("wiener", "ou", "accumulator", "poisson")
FULL = {"v": 1.5, "sv": 1.0, "a": 1.2, "z": 0.5, "sz": 0.3, "t": 0.35, "st": 0.15}


def once(function, clock=time.process_time):
    """The time of one call, and its result."""
    began = clock()
    result = function()
    return clock() - began, result


def seconds(function, repeats=5, clock=time.process_time):
    """The median time of a call, after one that warms it up."""
    function()
    return float(np.median([once(function, clock)[0] for _ in range(repeats)]))


def in_new_process(*words, **environment):
    """Run Python, and return what it printed. As after an ordinary install, it keeps bytecode."""
    variables = os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, *map(str, words)]
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, env=variables | environment
    ).stdout


def children_clock():
    """CPU seconds of the processes that have ended."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def row(task, ours, peer="", peer_s=None, note=""):
    return {"task": task, "ours_s": ours, "peer": peer, "peer_s": peer_s, "note": note}


def read_lexical(data):
    return hd.read_trials(data / "speed_acc.csv", **read_model_file(LEXICAL).data)


lexical_trials = cache(read_lexical)


def gradient_seconds(model, trials, repeats=60):
    """The log posterior with its gradient at typical points, through PyMC, as a user calls it."""
    graph = model.to_pymc(trials)
    function = graph.logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    size = graph.initial_point()["unit"].size
    points = iter(np.random.default_rng(0).standard_normal((repeats + 1, size)))
    return seconds(lambda: function(next(points)), repeats)

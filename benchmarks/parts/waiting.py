"""What a user waits for in a new process: wall time, with every core and warm caches."""

import tempfile
import time
from functools import partial

from records import ROOT

from parts.timing import LEXICAL, in_new_process, once, seconds

FIT = """
import sys, hierddm as hd
from hierddm.model.file import read_model_file
trials = hd.read_trials(sys.argv[2], **read_model_file(sys.argv[1]).data)
assert hd.Model.from_file(sys.argv[1]).fit(trials, seed=1, progress=False).diagnostics.converged
"""
STOP_AT_THE_FIRST_CHAIN = """
import os
from hierddm.bayes.driver import Driver
Driver.advance = lambda self, *_: (self.start_chain(self.tracks[0].plan), os._exit(0))
"""
UNTIL_SAMPLING = STOP_AT_THE_FIRST_CHAIN + FIT
ONE_DENSITY = "import hierddm as hd; hd.Wiener(v=1, a=1).logpdf(0.5, True)"


def start_up(data):
    lexical = LEXICAL, data / "speed_acc.csv"
    tasks = {
        "`import hierddm`": ("-c", "import hierddm"),
        "`hierddm --help`": ("-m", "hierddm", "--help"),
        "A first `Wiener(...).logpdf`": ("-c", ONE_DENSITY),
        "`hierddm check`, `speed_acc.csv`": ("-m", "hierddm", "check", *lexical),
        "A fit of `speed_acc.csv`, until it starts sampling": ("-c", UNTIL_SAMPLING, *lexical),
    }
    return [
        {"task": task, "wall time": seconds(partial(in_new_process, *words), 3, time.monotonic)}
        for task, words in tasks.items()
    ]


def commands(data):
    lexical = LEXICAL, data / "speed_acc.csv"
    demo, trials, seed = ROOT / "models/demo.toml", ROOT / "data/demo/trials.csv", ("--seed", 1)
    tasks = {
        "`hierddm demo`": ("demo",),
        "`hierddm fit`, `speed_acc.csv`, with LOO, QPF and report": ("fit", *lexical, *seed),
        "`hierddm quantiles`, `speed_acc.csv`": ("quantiles", *lexical),
        "`hierddm simulate`, the design of `speed_acc.csv`": (
            "simulate", *lexical, "--prior", *seed,
        ),
        "`hierddm compare`, the demo's data, four families, 4 x 250 draws": (
            "compare", demo, trials, "--draws", 250, *seed,
        ),
        "`hierddm recover`, the demo's design, 4 replicates": (
            "recover", demo, "--replicates", 4, *seed,
        ),
    }  # fmt: skip
    from_python = once(partial(in_new_process, "-c", FIT, *lexical), time.monotonic)[0]
    rows = [{"task": "That fit, until it has converged", "wall time": from_python}]
    for task, words in tasks.items():
        with tempfile.TemporaryDirectory() as folder:
            run = partial(in_new_process, "-m", "hierddm", *words, "--out", folder)
            rows.append({"task": task, "wall time": once(run, time.monotonic)[0]})
    return rows

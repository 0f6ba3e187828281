"""The default Wiener fit as studies grow. Each has a process of its own, for its peak memory."""

import json
import resource
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
from validation import design, typical

import hierddm as hd
from hierddm.model.file import read_model_file
from parts.timing import LEXICAL, gradient_seconds, in_new_process, once

SCORED_DRAWS = 250
"""A chain. LOO and the report are timed on the same number of draws at every size."""


def _study(data, name):
    if name == "million":
        model = hd.Model(v="task")
        return model, hd.simulate(model, design(1000, 500), typical("wiener"), seed=7).trials
    table = pd.read_csv(data / "speed_acc.csv")
    copies = pd.concat(table.assign(id=table.id + 100 * copy) for copy in range(int(name)))
    return hd.Model.from_file(LEXICAL), hd.read_trials(copies, **read_model_file(LEXICAL).data)


def _measure(data, name):
    model, trials = _study(data, name)
    cpu, fit = once(lambda: model.fit(trials, seed=1))
    checks = fit.diagnostics
    short = replace(fit.record, draws=fit.record.draws[:, :SCORED_DRAWS])
    fit, scored = None, hd.Fit(short)
    loo = once(scored.loo)[0]
    with tempfile.TemporaryDirectory() as folder:
        report = once(lambda: scored.report(Path(folder) / "report.html"))[0]
        scored.save(Path(folder) / "fit.nc")
    return {
        "people": f"{trials.frame.subject.nunique():,}", "trials": f"{len(trials):,}",
        "peak memory": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB",
        "gradient": gradient_seconds(model, trials, 20), "fit": cpu,
        "converged": checks.converged, "R-hat": f"{checks.max_r_hat:.3f}",
        "ESS": f"{checks.min_ess_bulk:,.0f}", "draws": f"{checks.chains * checks.draws:,}",
        "LOO": loo, "rest of the report": report,
    }  # fmt: skip


def _rows(data, *names):
    return [json.loads(in_new_process("-m", __name__, data, name)) for name in names]


def onefold(data):
    return _rows(data, 1)


def tenfold(data):
    return _rows(data, 10)


def million(data):
    return _rows(data, "million")


if __name__ == "__main__":
    print(json.dumps(_measure(Path(sys.argv[1]), sys.argv[2])))

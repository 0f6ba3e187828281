"""Effective draws for each CPU second, beside HSSM, with the plain model on cavanagh_theta.csv.

Each side runs in a process of its own, after a token run that fills its caches. The time is all
that the process used up to the last draw: imports, set-up, compilation and warm-up included.
"""

import json
import sys
import time
from pathlib import Path

CHAINS, DRAWS = 2, 1000


def with_hierddm(path, draws):
    import pandas as pd

    import hierddm as hd

    trials = hd.read_trials(path, subject="subj_idx", correct="response", walls=False)
    model = hd.Model(v="stim + (1 | subject)", z="1", sv=0, sz=0, st=0, contaminants=0.05)
    fit = model.fit(trials, draws=draws, chains=CHAINS, seed=1, progress=False)
    spent = time.process_time()
    ess = pd.concat([fit.summary(), fit.coefficients(), fit.sds()]).ess_bulk.min()
    return spent, ess, fit.diagnostics.max_r_hat, fit.diagnostics.divergences


def with_hssm(path, draws):
    """Centred effects under nutpie's low-rank adaptation: the best of the settings known to us."""
    import arviz as az
    import hssm
    import nutpie
    import pandas as pd

    table = pd.read_csv(path).assign(response=lambda x: 2 * x.response - 1)
    include = [
        {"name": name, "formula": f"{name} ~ {'stim' if name == 'v' else '1'} + (1 | subj_idx)"}
        for name in "vazt"
    ]
    model = hssm.HSSM(
        table, include=include, p_outlier=0.05, link_settings="log_logit", noncentered=False
    )
    trace = nutpie.sample(
        nutpie.compile_pymc_model(model.pymc_model), draws=draws, tune=draws // 2, chains=CHAINS,
        seed=1, adaptation="low_rank", progress_bar=False,
    )  # fmt: skip
    spent = time.process_time()
    group = [v.name for v in model.pymc_model.free_RVs if not v.name.endswith("subj_idx")]
    summary = az.summary(trace, var_names=group, round_to="none")
    return spent, summary.ess_bulk.min(), summary.r_hat.max(), trace.sample_stats["diverging"].sum()


def effective_draws(data):
    from parts.timing import in_new_process, row

    results = []
    for side in ("hierddm", "hssm"):
        for draws in (20, DRAWS):
            printed = in_new_process("-m", __name__, side, data / "cavanagh_theta.csv", draws)
        results.append(json.loads(printed.splitlines()[-1]))
    summary = "ESS {1:.0f} in {0:.1f} CPU s, R-hat {2:.3f}, {3:.0f} divergences"
    ours, theirs = (spent / ess for spent, ess, *_ in results)
    note = "; peer's ".join(summary.format(*result) for result in results)
    return [row("One effective draw of the worst group parameter", ours, "HSSM", theirs, note)]


if __name__ == "__main__":
    run = {"hierddm": with_hierddm, "hssm": with_hssm}[sys.argv[1]]
    print(json.dumps([float(x) for x in run(Path(sys.argv[2]), int(sys.argv[3]))]))

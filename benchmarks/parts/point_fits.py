"""Point fits: the Wiener group quantile fit, and `fit_ml` beside Nelder-Mead on HDDM's likelihood.

Times are CPU seconds on one core, after compilation. Needs the `peers` dependency group.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import hierddm as hd
from hierddm import bundled
from hierddm.model.file import read_model_file
from hierddm.parallel import Serial
from hierddm.pointfit.quantiles import fit_quantiles
from parts.timing import FULL, once

PEER_START = {"v": 1.0, "a": 1.4, "z": 0.5, "t": 0.3, "sv": 0.9, "sz": 0.25, "st": 0.13}


def timed(function, repeats=3):
    """The shortest time, and the result."""
    return min((once(function) for _ in range(repeats)), key=lambda pair: pair[0])


def group_quantiles() -> dict:
    spec = read_model_file(bundled.path("models/paper/experiment2_wiener.toml")).spec
    table = pd.read_csv(bundled.path("data/paper/experiment2_group.csv"))
    fit = partial(fit_quantiles, spec, table, upper="word", executor=Serial())
    ours_s, ours = timed(fit)
    peer_s, peer = timed(partial(fit, method="simplex"), repeats=1)
    return {
        "task": "Wiener quantile fit, Experiment 2, 12 parameters",
        "ours_s": ours_s,
        "peer": "our own SIMPLEX with restarts, one start",
        "peer_s": peer_s,
        "note": f"X2 {ours.x2:.3f} from 4 starts, against {peer.x2:.3f}",
    }


def maximum_likelihood(trials: int) -> dict:
    from hddm_wfpt import wfpt

    frame = hd.Wiener(**FULL).sample(trials, seed=1)
    data = hd.read_trials(frame.rename(columns={"upper": "response"}))
    ours_s, ours = timed(partial(hd.Model(contaminants=0).fit_ml, data, executor=Serial()))
    signed = np.where(frame["upper"], frame["rt"], -frame["rt"])

    def peer_nll(x):
        v, a, z, t, sv, sz, st = x
        # HDDM's own settings. It returns minus infinity outside the legal region.
        return -wfpt.wiener_like(
            signed, v, sv, a, z, sz, t, st, err=1e-4, n_st=2, n_sz=2, use_adaptive=1, simps_err=1e-3
        )

    search = partial(minimize, peer_nll, [*PEER_START.values()], method="Nelder-Mead")
    peer_s, peer = timed(search, repeats=1)
    theirs = hd.Wiener(**dict(zip(PEER_START, peer.x, strict=True)))
    their_nll = -theirs.logpdf(frame["rt"], frame["upper"]).sum()
    return {
        "task": f"fit_ml, full Wiener model, {trials:,} simulated trials",
        "ours_s": ours_s,
        "peer": "SciPy Nelder-Mead on hddm_wfpt, one start",
        "peer_s": peer_s,
        "note": f"nll by our likelihood {ours.nll.item():.3f}, from 5 starts with standard errors, "
        f"against {their_nll:.3f} after {peer.nfev} evaluations",
    }


def point_fits(data):
    return [group_quantiles(), *map(maximum_likelihood, (500, 2000, 10_000))]

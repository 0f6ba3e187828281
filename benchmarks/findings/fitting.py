"""Short fits, and what the studies read from them."""

import numpy as np

from hierddm.results.contrasts import Difference

SHORT = {"chains": 1, "draws": 200, "tune": 60, "cores": 1, "progress": False}
PLAIN = {"sv": 0, "sz": 0, "st": 0}


def interval(fit, name, first, second, across=None):
    """That of `fit.contrast`, without the wait for a Bayes factor."""
    difference = Difference.of(fit.record.model.design, name, first, second, across)
    values = difference.values(fit.record.draws.pooled.x)
    lower, upper = np.quantile(values, [0.025, 0.975])
    return {"parameter": name, "lower": lower, "upper": upper, "found": bool(lower * upper > 0)}


def mixing(fit):
    return {"r_hat": fit.diagnostics.max_r_hat, "divergences": fit.diagnostics.divergences}

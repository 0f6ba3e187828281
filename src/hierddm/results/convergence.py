"""Whether a set of chains has converged."""

import numpy as np

from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws
from hierddm.model.settings import LEAST_ESS, MOST_R_HAT, Diagnostics
from hierddm.results.estimates import cell_values, coefficients, correlations, deviations, mixing


def diagnose(model: BoundModel, draws: Draws) -> Diagnostics:
    kinds = {"": cell_values, "the term ": coefficients, "the SD of ": deviations}
    names, values = [], []
    for prefix, kind in (kinds | {"the correlation of ": correlations}).items():
        quantities = kind(model, draws)
        names += [prefix + name for name in quantities.names]
        values.append(quantities.values)
    stacked = np.concatenate(values, axis=2)
    # A cell can be constant by design, as v is where a proportional drift's stimulus is zero.
    varies = np.ptp(stacked, axis=(0, 1)) > 0
    ess, r_hat = mixing(stacked[..., varies] if varies.any() else stacked)
    worst = np.flatnonzero(varies)[np.argmax(r_hat)] if varies.any() else 0
    divergences = int(draws.diverging.sum())
    # Short chains differ by chance.
    apart = (
        r_hat.max() > 1.1
        and stacked.shape[1] >= 100
        and all(mixing(chain[None, :, [worst]])[1][0] < 1.05 for chain in stacked)
    )
    return Diagnostics(
        converged=bool(r_hat.max() <= MOST_R_HAT and ess.min() >= LEAST_ESS and not divergences),
        max_r_hat=float(r_hat.max()),
        min_ess_bulk=float(ess.min()),
        divergences=divergences,
        worst=names[worst],
        chains=draws.lp.shape[0],
        draws=draws.lp.shape[1],
        separate_modes=bool(apart),
    )

"""Whether a set of chains has converged."""

import numpy as np

from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws
from hierddm.model.settings import LEAST_ESS, MOST_R_HAT, Diagnostics
from hierddm.results.estimates import (
    cell_values,
    coefficients,
    correlations,
    deviations,
    leans,
    mixing,
)

GROUP_LEVEL = {
    "": cell_values,
    "the term ": coefficients,
    "the SD of ": deviations,
    "the lean of ": leans,
    "the correlation of ": correlations,
}
APART = 3.0
"""Chains are in separate modes if their means differ by this many of their own SDs."""
LEAST_DRAWS = 100
"""Shorter chains lie apart by chance."""


def _furthest_apart(values: np.ndarray, names: list[str]) -> str | None:
    """Long chains are cut in up to four, since they may cross between modes now and then."""
    pieces = np.clip(values.shape[1] // LEAST_DRAWS, 1, 4)
    values = np.concatenate(np.split(values[:, values.shape[1] % pieces :], pieces, axis=1))
    with np.errstate(invalid="ignore", divide="ignore"):
        gaps = np.ptp(values.mean(axis=1), axis=0) / np.median(values.std(axis=1), axis=0)
    gaps = np.nan_to_num(gaps)
    return names[gaps.argmax()] if values.shape[1] >= LEAST_DRAWS and gaps.max() > APART else None


def diagnose(model: BoundModel, draws: Draws) -> Diagnostics:
    parts = {prefix: kind(model, draws) for prefix, kind in GROUP_LEVEL.items()}
    names = [prefix + name for prefix, part in parts.items() for name in part.names]
    values = np.concatenate([part.values for part in parts.values()], axis=2)
    # A cell can be constant by design, as v is where a proportional drift's stimulus is zero.
    if (varies := np.ptp(values, axis=(0, 1)) > 0).any():
        values, names = values[..., varies], [names[k] for k in np.flatnonzero(varies)]
    ess, r_hat = mixing(values)
    divergences = int(draws.diverging.sum())
    mixed = bool(r_hat.max() <= MOST_R_HAT and ess.min() >= LEAST_ESS)
    split = None if mixed else _furthest_apart(values, names)
    if not (mixed or split):
        people = cell_values(model, draws, by_subject=True)
        split = _furthest_apart(people.values, [f"subject {name}" for name in people.names])
    return Diagnostics(
        converged=mixed and not divergences,
        max_r_hat=float(r_hat.max()),
        min_ess_bulk=float(ess.min()),
        divergences=divergences,
        worst=split or names[np.argmax(r_hat)],
        chains=draws.lp.shape[0],
        draws=draws.lp.shape[1],
        separate_modes=split is not None,
    )

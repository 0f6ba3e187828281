import numpy as np
import pandas as pd
import pytest
from monte_carlo import CHANCE, limit, share_error
from scipy import stats

from hierddm.studies.calibration import (
    FALSE_ALARMS,
    RANKED_DRAWS,
    calibration_table,
    rank_curves,
    simultaneous_band,
)


@pytest.mark.parametrize("studies", [50, 200])
def test_uniform_ranks_leave_the_band_as_often_as_it_says(studies):
    shares = np.full(RANKED_DRAWS + 1, 1 / (RANKED_DRAWS + 1))
    counts = np.random.default_rng(1).multinomial(studies, shares, 40_000).cumsum(axis=1)[:, :-1]
    low, high = simultaneous_band(studies, 0.05)
    outside = ((counts < low) | (counts > high)).any(axis=1).mean()
    # Counts are whole, so the band falls a little short of its level.
    margin = limit() * share_error(0.05, len(counts))
    assert 0.048 - margin < outside < 0.05 + margin


def test_normal_posteriors_pass_only_with_the_right_centre_and_width():
    rng, tables = np.random.default_rng(2), []
    errors = {f"right {k}": (0, 1) for k in range(30)} | {"biased": (0.5, 1), "narrow": (0, 0.5)}
    for name, (centre, width) in errors.items():
        draws = rng.normal(centre, width, (RANKED_DRAWS, 400))
        rank = (draws < rng.standard_normal(400)).sum(axis=0)
        labels = {"level": "group", "quantity": name, "unit": "", "covered": True}
        tables.append(pd.DataFrame(labels | {"rank": rank}))
    results = pd.concat(tables)
    table = calibration_table(results).set_index("quantity")
    assert not table.loc[["biased", "narrow"], "inside"].any()
    # One of the right ones leaves the band in a twentieth of all runs, as it is meant to.
    right, level = table.drop(["biased", "narrow"]), FALSE_ALARMS / len(table)
    assert right["p"].min() > CHANCE / len(right)
    assert (~right["inside"]).sum() <= stats.binom.isf(CHANCE, len(right), level)
    assert table["inside"].equals(table["p"] > level)
    outside = rank_curves(results).query("ecdf < lower or ecdf > upper")
    assert set(outside["quantity"]) == set(table.index[~table["inside"]])

import numpy as np
import pandas as pd
import pytest

from hierddm.studies.calibration import (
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
    assert ((counts < low) | (counts > high)).any(axis=1).mean() == pytest.approx(0.05, abs=0.005)


def test_normal_posteriors_pass_only_with_the_right_centre_and_width():
    rng, tables = np.random.default_rng(2), []
    errors = {f"right {k}": (0, 1) for k in range(30)} | {"biased": (0.5, 1), "narrow": (0, 0.5)}
    for name, (centre, width) in errors.items():
        draws = rng.normal(centre, width, (RANKED_DRAWS, 200))
        rank = (draws < rng.standard_normal(200)).sum(axis=0)
        labels = {"level": "group", "quantity": name, "unit": "", "covered": True}
        tables.append(pd.DataFrame(labels | {"rank": rank}))
    results = pd.concat(tables)
    assert calibration_table(results).query("not inside")["quantity"].tolist() == [
        "biased",
        "narrow",
    ]
    outside = rank_curves(results).query("ecdf < lower or ecdf > upper")
    assert outside["quantity"].unique().tolist() == ["biased", "narrow"]

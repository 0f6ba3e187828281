import numpy as np
import pandas as pd


def ideal_trials(distribution, n):
    """RTs at evenly spaced quantiles of each response, so that a fit meets no sampling error."""
    uppers = round(n * float(distribution.prob(True)))
    sides = [
        pd.DataFrame({"rt": distribution.quantile((np.arange(k) + 0.5) / k, key), "key": key})
        for key, k in ((True, uppers), (False, n - uppers))
    ]
    return pd.concat(sides, ignore_index=True)

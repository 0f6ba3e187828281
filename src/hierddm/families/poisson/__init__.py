"""The Poisson counter, with beta-distributed rates and variable criteria (Ratcliff & Smith, 2004).

The priors span that paper's estimates from three experiments.
"""

from hierddm.families.contract import Family, Parameter, Prior, Smooth
from hierddm.families.poisson.density import WORK_SIZE, density, prepare
from hierddm.families.poisson.simulator import simulate

POISSON = Family(
    name="poisson",
    title="Poisson counter",
    parameters=(
        Parameter(
            "v", "logit of the upper counter's mean share of the counts", "logit", "identity",
            Prior(0.9, 1.2, 1.2, 0.5), by_subject=True,
        ),
        Parameter(
            "a", "sum of the two criteria", "counts", "log",
            Prior(9.0, 0.5, 0.3, 0.3), low=0.0, by_subject=True,
        ),
        Parameter(
            "z", "lower criterion, as a share of a", "share", "logit",
            Prior(0.5, 0.4, 0.3, 0.25), low=0.0, high=1.0, by_subject=True,
        ),
        Parameter(
            "concentration", "steadiness of the share across trials", "beta concentration", "log",
            Prior(8.0, 0.9, 0.4, 0.4), low=0.0,
        ),
        Parameter(
            "kappa", "mean count added to both criteria", "counts", "log",
            Prior(2.5, 0.7, 0.5, 0.4), low=0.0, may_equal_low=True, by_subject=True,
        ),
        Parameter(
            "rate", "rate of counts to both counters together", "counts per second", "log",
            Prior(36.0, 0.4, 0.2, 0.2), low=0.0, time_power=-1.0,
        ),
    ),
    simulate=simulate,
    solver=Smooth(prepare, density, WORK_SIZE),
    options={"criteria": ("geometric", "rectangular")},
    non_decision_median=0.3,
    criteria_are_counts=True,
    v_is_logit=True,
)  # fmt: skip

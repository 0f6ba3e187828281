"""The Ornstein-Uhlenbeck diffusion: evidence decays toward its start (Ratcliff & Smith, 2004)."""

from hierddm.families.contract import Family, Parameter, Prior, Smooth
from hierddm.families.ou.density import density, prepare
from hierddm.families.ou.layout import WORK_SIZE
from hierddm.families.ou.simulator import simulate
from hierddm.families.wiener import DIFFUSION_PARAMETERS

# 95% of the prior lies between 0.08, which no study can tell from none, and 12.
DECAY = Parameter(
    "decay", "rate at which evidence decays toward the start", "per second", "log",
    Prior(1.0, 1.25, 0.3, 0.3), low=0.0, may_equal_low=True, time_power=-1.0,
)  # fmt: skip

OU = Family(
    name="ou",
    title="Ornstein-Uhlenbeck diffusion",
    parameters=(*DIFFUSION_PARAMETERS, DECAY),
    simulate=simulate,
    solver=Smooth(prepare, density, WORK_SIZE, noise=1e-13),
    has_start_range=True,
)

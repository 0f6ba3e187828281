"""Ratcliff's Wiener diffusion, with variability in drift and start (Ratcliff & Smith, 2004).

The priors span the published estimates that Matzke & Wagenmakers (2009) surveyed.
"""

from hierddm.families.contract import Family, Parameter, Prior, Smooth
from hierddm.families.wiener.abreast import abreast
from hierddm.families.wiener.density import WORK_SIZE, density, prepare
from hierddm.families.wiener.simulator import simulate

DIFFUSION_PARAMETERS = (
    Parameter(
        "v", "mean drift", "diffusion units per second", "identity",
        Prior(1.5, 2.0, 2.0, 1.0), by_subject=True, time_power=-0.5,
    ),
    Parameter(
        "a", "boundary separation", "diffusion units", "log",
        Prior(1.4, 0.5, 0.3, 0.3), low=0.0, by_subject=True, time_power=0.5,
    ),
    Parameter(
        "z", "start, as a share of a", "share", "logit",
        Prior(0.5, 0.4, 0.3, 0.25), low=0.0, high=1.0, by_subject=True,
    ),
    Parameter(
        "sv", "SD of drift across trials", "diffusion units per second", "log",
        Prior(0.9, 0.6, 0.3, 0.3), low=0.0, may_equal_low=True, time_power=-0.5,
    ),
    Parameter(
        "sz", "range of the start, as a share of a", "share", "logit",
        Prior(0.25, 0.8, 0.4, 0.4), low=0.0, high=1.0, may_equal_low=True,
    ),
)  # fmt: skip

WIENER = Family(
    name="wiener",
    title="Wiener diffusion",
    parameters=DIFFUSION_PARAMETERS,
    simulate=simulate,
    solver=Smooth(prepare, density, WORK_SIZE, abreast=abreast),
    has_start_range=True,
)

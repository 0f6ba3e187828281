"""Vickers' accumulator, with variability in the mean sample and criteria (Ratcliff & Smith, 2004).

The priors span that paper's estimates from three experiments.
"""

from collections.abc import Mapping
from typing import Any

from hierddm.families.accumulator.blocks import WORK_SIZE
from hierddm.families.accumulator.masses import masses
from hierddm.families.accumulator.simulator import simulate
from hierddm.families.contract import Family, Lattice, Parameter, Prior


def _unused(options: Mapping[str, Any]) -> Mapping[str, float]:
    return {} if options.get("criteria") in ("normal", "weibull") else {"shape": 1.0}


ACCUMULATOR = Family(
    name="accumulator",
    title="Vickers accumulator",
    parameters=(
        Parameter(
            "v", "mean sample", "sample SDs", "identity",
            Prior(0.6, 0.8, 0.8, 0.35), by_subject=True,
        ),
        Parameter(
            "a", "sum of the two criteria", "sample SDs", "log",
            Prior(2.2, 0.6, 0.5, 0.35), low=0.0, by_subject=True,
        ),
        Parameter(
            "z", "lower criterion, as a share of a", "share", "logit",
            Prior(0.5, 0.5, 0.5, 0.35), low=0.0, high=1.0, by_subject=True,
        ),
        Parameter(
            "sv", "SD of the mean sample across trials", "sample SDs", "log",
            Prior(0.35, 0.6, 0.3, 0.3), low=0.0, may_equal_low=True,
        ),
        Parameter(
            "kappa", "mean amount added to both criteria", "sample SDs", "log",
            Prior(1.2, 0.5, 0.4, 0.3), low=0.0, may_equal_low=True, by_subject=True,
        ),
        Parameter(
            "step", "time between samples", "seconds", "log",
            Prior(0.055, 0.35, 0.2, 0.2), low=0.0, time_power=1.0,
        ),
        Parameter(
            "shape", "shape of normal or Weibull criteria", "shape", "log",
            Prior(1.5, 0.4, 0.2, 0.2), low=0.0,
        ),
    ),
    simulate=simulate,
    solver=Lattice(masses, WORK_SIZE),
    options={
        "clock": ("random", "fixed"),
        "criteria": ("exponential", "rectangular", "normal", "weibull"),
    },
    non_decision_median=0.33,
    unused=_unused,
)  # fmt: skip

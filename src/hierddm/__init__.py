"""Bayesian hierarchical fits of sequential sampling models of two-choice decisions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hierddm.caches import provide_cache_folders

if TYPE_CHECKING:
    from hierddm import datasets as datasets
    from hierddm.api.comparing import compare as compare
    from hierddm.api.comparison_plots import comparison_report as comparison_report
    from hierddm.api.comparison_plots import plot_comparison as plot_comparison
    from hierddm.api.comparison_plots import plot_qpfs as plot_qpfs
    from hierddm.api.distributions import OU as OU
    from hierddm.api.distributions import Accumulator as Accumulator
    from hierddm.api.distributions import PoissonCounter as PoissonCounter
    from hierddm.api.distributions import Wiener as Wiener
    from hierddm.api.fit import Fit as Fit
    from hierddm.api.fit import load as load
    from hierddm.api.model import Model as Model
    from hierddm.api.studies import calibrate as calibrate
    from hierddm.api.studies import power as power
    from hierddm.api.studies import recover as recover
    from hierddm.api.studies import recover_models as recover_models
    from hierddm.api.studies import simulate as simulate
    from hierddm.data.audit import audit as audit
    from hierddm.data.reading import read_trials as read_trials
    from hierddm.data.trials import Trials as Trials
    from hierddm.errors import InputError as InputError

provide_cache_folders()

# Imported on first use, so that `hierddm --help` and a lone density start quickly.
_HOMES = {
    "api.comparing": ["compare"],
    "api.comparison_plots": ["plot_comparison", "plot_qpfs", "comparison_report"],
    "api.distributions": ["Wiener", "OU", "Accumulator", "PoissonCounter"],
    "api.fit": ["Fit", "load"],
    "api.model": ["Model"],
    "api.studies": ["simulate", "recover", "calibrate", "recover_models", "power"],
    "data.audit": ["audit"],
    "data.reading": ["read_trials"],
    "data.trials": ["Trials"],
    "errors": ["InputError"],
}
__all__ = ["datasets", *(name for names in _HOMES.values() for name in names)]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name == "datasets":
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

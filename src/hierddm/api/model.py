"""`Model`: a family, a formula or a value for each parameter, and priors."""

import html
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from hierddm.data.outcomes import refuse_outcomes
from hierddm.data.trials import Trials
from hierddm.errors import InputError
from hierddm.model.bound import BoundModel
from hierddm.model.description import describe_model
from hierddm.model.file import read_model_file
from hierddm.model.settings import Settings
from hierddm.model.spec import Spec
from hierddm.model.switching import switch_family

if TYPE_CHECKING:
    import pymc as pm

    from hierddm.api.fit import Fit


class Model:
    """A hierarchical sequential sampling model.

    Args:
        family: "wiener", "ou", "accumulator", "poisson", "lca", "leaky" or "leaky_relative".
        pooled: The parameters that all subjects share, in place of the family's default list.
        priors: For a parameter, any of `median` (natural scale), `sd`, `effect`, `subject` and
            `item` (link scale), and `gain`. `effect`, `subject` and `item` may be given by term.
        correlated: Parameters whose subject effects correlate.
        sd_by: A between-subject column whose levels each get their own SDs.
        contaminant_max: Makes contaminants uniform from 0 to this many seconds, as in HDDM. By
            default they are fast guesses and heavy-tailed strays.
        rt_scale: The lower quartile and the median of the RTs, in seconds, which set the time
            scale of the contaminants and the default priors. By default those of the trials.
        **parameters: For each parameter a formula, or a number that fixes it; for each of the
            family's options, a choice.

    Example:
        >>> model = Model("wiener", v="0 + frequency", a="0 + condition")
    """

    def __init__(
        self,
        family: str = "wiener",
        *,
        pooled: list[str] | None = None,
        priors: dict[str, dict[str, Any]] | None = None,
        correlated: list[str] | None = None,
        sd_by: str | None = None,
        contaminant_max: float | None = None,
        rt_scale: Sequence[float] | None = None,
        **parameters: str | float | None,
    ) -> None:
        self.spec = Spec.from_keywords({
            "family": family, "pooled": pooled, "priors": priors, "correlated": correlated,
            "sd_by": sd_by, "contaminant_max": contaminant_max, "rt_scale": rt_scale, **parameters,
        })  # fmt: skip

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        """From the [model] table of a TOML model file."""
        return cls(**read_model_file(path).spec.keywords())

    def with_family(self, family: str, **overrides: Any) -> Self:
        """The same design under another family. It prints the parameters added and dropped."""
        spec, change = switch_family(self.spec, family, overrides)
        print(change, file=sys.stderr)
        return type(self)(**spec.keywords())

    def _bind(self, trials: Trials) -> BoundModel:
        if not isinstance(trials, Trials):
            raise InputError(
                f"A model takes Trials, not a {type(trials).__name__}. Pass your data through "
                "hierddm.read_trials first, to say which response is the upper one."
            )
        refuse_outcomes(trials, self.spec.columns)
        return BoundModel.build(self.spec, trials)

    def fit(
        self,
        trials: Trials,
        *,
        draws: int | None = None,
        tune: int | None = None,
        chains: int = Settings.chains,
        cores: int | None = None,
        seed: int | None = None,
        sampler: str = Settings.sampler,
        checkpoint: str | Path | None = None,
        max_draws: int = Settings.max_draws,
        target_accept: float = Settings.target_accept,
        progress: bool = True,
    ) -> "Fit":
        """Sample the posterior.

        Args:
            trials: From `read_trials`.
            draws: For each chain. Without it, sampling goes on until the fit has converged or has
                `max_draws`, and starts again with shorter steps after a divergence.
            tune: Warm-up iterations for each chain.
            chains: How many chains.
            cores: How many chains run at once. It does not change the result.
            seed: Repeats a fit exactly. Without it one is drawn, and recorded in `fit.settings`.
            sampler: "nuts" or "slice".
            checkpoint: A folder where draws are saved as they are made. The same call carries on
                from them.
            max_draws: The cap for each chain when `draws` is not given.
            target_accept: NUTS's target acceptance rate.
            progress: Whether to show progress.
        """
        settings = Settings(draws, tune, chains, cores, seed, sampler, max_draws, target_accept)
        model = self._bind(trials)
        from hierddm.api.fit import Fit
        from hierddm.api.fitting import run_fit

        return Fit(run_fit(model, settings, checkpoint, progress))

    def fit_ml(self, trials: Trials, **options: Any) -> Any:
        """Maximum likelihood for each subject alone. See `pointfit.maximum_likelihood.fit_ml`."""
        from hierddm.pointfit.maximum_likelihood import fit_ml

        return fit_ml(self.spec, trials, **options)

    def fit_quantiles(self, data: Any, **options: Any) -> Any:
        """A fit to RT quantiles. See `pointfit.quantiles.fit_quantiles`."""
        from hierddm.pointfit.quantiles import fit_quantiles

        return fit_quantiles(self.spec, data, **options)

    def to_pymc(self, trials: Trials) -> "pm.Model":
        """The model that `fit` samples. Its one free variable, `unit`, is the whitened posterior,
        with the mode at zero; deterministics give the coefficients and SDs."""
        from hierddm.bayes.graph import build_graph
        from hierddm.bayes.modes import survey

        model = self._bind(trials)
        return build_graph(model, survey(model, np.random.default_rng(0))[0])

    def prior_predictive(
        self, trials: Trials, draws: int = 50, seed: int | None = None
    ) -> pd.DataFrame:
        """The trials' design, simulated once for each draw from the prior."""
        from hierddm.results.new_data import simulated_table

        model, rng = self._bind(trials), np.random.default_rng(seed)
        outcomes = (model.simulate(model.variation.draw_prior(rng)[0], rng) for _ in range(draws))
        frame = trials.frame.drop(columns=list(trials.outcome_columns), errors="ignore")
        return simulated_table(frame, draws, outcomes)

    def describe(self, trials: Trials | None = None) -> str:
        """What `print` shows. With trials, it resolves their coding and each subject effect."""
        return describe_model(self.spec, None if trials is None else self._bind(trials).design)

    def __repr__(self) -> str:
        return self.describe()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.describe())}</pre>"

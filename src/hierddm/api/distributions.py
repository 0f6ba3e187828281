"""Frozen distributions of RT and response. They broadcast as SciPy's do, and need no PyMC."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from hierddm.errors import InputError
from hierddm.families.wiener.conventions import from_convention, to_convention
from hierddm.likelihood import functions
from hierddm.likelihood.process import Process
from hierddm.likelihood.rows import Densities

if TYPE_CHECKING:
    import pandas as pd

    from hierddm.data.trials import Trials


@dataclass(frozen=True, kw_only=True, eq=False)
class Distribution:
    """Seconds, with `upper` a Boolean or an array of them.

    Attributes:
        v: Evidence toward the upper response.
        a: Caution: the boundary separation, or the sum of the two criteria.
        z: Bias, in (0, 1). Above 0.5 favours the upper response.
        t: Non-decision time, the middle of its window.
        st: The width of that window.
    """

    family: ClassVar[str]
    v: ArrayLike
    a: ArrayLike
    z: ArrayLike = 0.5
    t: ArrayLike = 0.0
    st: ArrayLike = 0.0

    def __post_init__(self) -> None:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        process = Process.named(self.family, values)
        theta = process.theta(values)
        vars(self).update(_process=process, _shape=theta.shape[:-1])
        vars(self).update(_theta=theta.reshape(-1, theta.shape[-1]))

    if TYPE_CHECKING:
        _process: ClassVar[Process]
        _shape: ClassVar[tuple[int, ...]]
        _theta: ClassVar[np.ndarray]

    def _ask(self, function: Any, x: ArrayLike, upper: ArrayLike) -> Any:
        """`function(cell, upper, x)` over the broadcast arguments, with NaN where x is NaN."""
        side = np.asarray(upper)
        if side.dtype != bool and not np.isin(side, (0, 1)).all():
            raise InputError("upper must be True or False, as in `response == 'word'`.")
        cells = np.arange(len(self._theta)).reshape(self._shape)
        cell, side, x = np.broadcast_arrays(cells, side.astype(bool), np.asarray(x, float))
        result, known = np.full(x.shape, np.nan), ~np.isnan(x)
        if known.any():
            result[known] = function(cell[known], side[known], x[known])
        return result[()]

    def logpdf(self, rt: ArrayLike, upper: ArrayLike) -> Any:
        """The log density of the RT, joint with the response."""
        process, theta = self._process, self._theta
        if process.options.get("clock") == "fixed" and not np.all(self.st):
            raise InputError("With a fixed clock and st = 0, RTs have no density. Use `cdf`.")
        return self._ask(
            lambda *at: functions.log_density(process, theta, Densities(*at)), rt, upper
        )

    def pdf(self, rt: ArrayLike, upper: ArrayLike) -> Any:
        return np.exp(self.logpdf(rt, upper))

    def cdf(self, rt: ArrayLike, upper: ArrayLike) -> Any:
        """The probability of this response with an RT no longer than `rt`."""
        process, theta = self._process, self._theta
        return self._ask(
            lambda *at: functions.cumulative(process, theta, Densities(*at)), rt, upper
        )

    def prob(self, upper: ArrayLike = True) -> Any:
        """The probability of the response."""
        return self.cdf(np.inf, upper)

    def quantile(self, p: ArrayLike, upper: ArrayLike) -> Any:
        """RT quantiles given the response, for p in [0, 1]."""
        if np.any((np.asarray(p) < 0) | (np.asarray(p) > 1)):
            raise InputError("p must lie in [0, 1].")
        return self._ask(lambda *at: functions.quantile(self._process, self._theta, *at), p, upper)

    def sample(self, n: int | None = None, seed: Any = None) -> "pd.DataFrame":
        """`n` trials of the process itself, as `rt` and `upper`.

        With arrays of parameters, `n` must be their length, and is so by default: a trial for each.
        """
        import pandas as pd

        cells = len(self._theta)
        if n is not None and (n < 0 or cells not in (1, n)):
            raise InputError(f"n must be a count that the {cells} sets of parameters broadcast to.")
        cell = np.arange(cells) if n is None or cells > 1 else np.zeros(n, np.int64)
        rt, upper = self._process.simulate(self._theta, cell, np.random.default_rng(seed))
        return pd.DataFrame({"rt": rt, "upper": upper}, copy=False)

    @classmethod
    def observed(cls, name: str, trials: "Trials", **parameters: Any) -> Any:
        """Add the trials to the enclosing `pm.Model`, with tensors or numbers for the parameters.

        Each is a scalar or has a value for each trial. `contaminants`, `fast_share`,
        `contaminant_max` and `omissions` may be given too; deadlines, trimming and stimulus coding
        come from `trials`.
        """
        from hierddm.bayes.observed import add_observed

        defaults = {f.name: f.default for f in fields(cls) if isinstance(f.default, float | str)}
        return add_observed(cls.family, name, trials, defaults | parameters)


@dataclass(frozen=True, kw_only=True, eq=False)
class Wiener(Distribution):
    """Ratcliff's diffusion model, with noise s = 1.

    Attributes:
        sv: SD of the drift across trials.
        sz: Range of the start as a share of `a`, below 2 * min(z, 1 - z).

    Example:
        >>> Wiener(v=1.5, a=1.2, t=0.35, sv=1.0, sz=0.3, st=0.15).logpdf(0.6, True)
    """

    family = "wiener"
    sv: ArrayLike = 0.0
    sz: ArrayLike = 0.0

    def to_convention(self, name: str) -> dict[str, Any]:
        """The parameters for "ratcliff", "hddm", "hssm", "rtdists", "stan" or "pyddm"."""
        values = {f.name: np.asarray(getattr(self, f.name), float)[()] for f in fields(self)}
        return to_convention(name, values)

    @classmethod
    def from_convention(cls, name: str, **parameters: ArrayLike) -> Self:
        """The inverse of `to_convention`."""
        return cls(**from_convention(name, parameters))


@dataclass(frozen=True, kw_only=True, eq=False)
class OU(Distribution):
    """The Ornstein-Uhlenbeck diffusion: `Wiener`, with a pull back toward each trial's start.

    Attributes:
        decay: The strength of the pull, per second.
    """

    family = "ou"
    sv: ArrayLike = 0.0
    sz: ArrayLike = 0.0
    decay: ArrayLike = 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Accumulator(Distribution):
    """Vickers' accumulator.

    Attributes:
        sv: SD of the mean sample across trials.
        kappa: Mean amount added to both criteria.
        step: Seconds per sample.
        clock: "random", or "fixed" as in Ratcliff & Smith (2004).
        criteria: "exponential", "rectangular", "normal" or "weibull".
        shape: Of Weibull criteria.
    """

    family = "accumulator"
    sv: ArrayLike = 0.0
    kappa: ArrayLike = 0.0
    step: ArrayLike
    shape: ArrayLike = 1.0
    clock: str = "random"
    criteria: str = "exponential"


@dataclass(frozen=True, kw_only=True, eq=False)
class PoissonCounter(Distribution):
    """The Poisson counter model. `v` is the logit of the upper counter's mean share of counts.

    Attributes:
        concentration: u + v of the beta distribution of that share.
        kappa: Mean count added to both criteria.
        rate: Counts per second, over both counters.
        criteria: "geometric" or "rectangular".
    """

    family = "poisson"
    concentration: ArrayLike
    kappa: ArrayLike = 0.0
    rate: ArrayLike
    criteria: str = "geometric"

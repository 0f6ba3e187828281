"""The three neurally inspired models of Ratcliff & Smith (2004). They have simulators only.

Two accumulators follow dx = (rho - decay * x - inhibition * other) dt / tau + noise * dW, where dW
has variance dt / tau, and neither goes below zero. Their inputs rho sum to 1, and tau is 0.1 s.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from hierddm.families.contract import Family, Parameter, Prior
from hierddm.families.neural.race import Rules, count_trials, run_trials
from hierddm.numerics.lanes import WIDTH

TAU = 0.1
LONGEST = 100.0
"""Seconds after which a simulated decision counts as never ending."""
STEPS = {"10ms": 0.01, "5ms": 0.005, "1ms": 0.001}
OPTIONS = {"starts": ("independent", "opposed"), "dt": tuple(STEPS)}


@dataclass(frozen=True)
class SimulatedFamily(Family):
    count_together: Callable[..., tuple[np.ndarray, float]] = field(kw_only=True)
    """`(theta, options, trials, seed, horizon) -> (counts, step)`: every row of theta run on the
    same random numbers. `counts[row, upper, n]` is of decisions that took n + 1 steps."""


@dataclass(frozen=True)
class Simulator:
    names: tuple[str, ...]
    relative: bool

    def _table(self, theta: np.ndarray) -> np.ndarray:
        """In the order of the rows that `race` names."""
        p = dict.fromkeys(("sv", "inhibition"), np.zeros(len(theta)))
        p |= zip(self.names, theta.T, strict=True)
        share, a, z = 0.5 + 0.5 * np.tanh(p["v"] / 2), p["a"], p["z"]
        own = (p[name] for name in ("sv", "decay", "inhibition", "noise"))
        return np.array([share, a * (1 - z), a * z, a * p["sz"] / 2, *own])

    def _rules(self, options: np.ndarray) -> tuple[float, Rules]:
        step = list(STEPS.values())[options[1]]
        return step, (step / TAU, self.relative, bool(options[0]))

    def simulate(
        self, theta: np.ndarray, cell: np.ndarray, options: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A decision of n steps takes step * (n - 1/2 + U), so that times are continuous."""
        step, rules = self._rules(options)
        keys = rng.integers(2**64, size=len(cell), dtype=np.uint64)
        table = self._table(theta).repeat(WIDTH, axis=1)
        steps, upper = run_trials(table, cell, rules, keys, round(LONGEST / step))
        return np.where(steps > 0, step * (steps - 0.5 + rng.random(len(cell))), np.inf), upper

    def count_together(
        self, theta: np.ndarray, options: np.ndarray, trials: int, seed: int, horizon: float
    ) -> tuple[np.ndarray, float]:
        step, rules = self._rules(options)
        keys = np.random.default_rng(seed).integers(2**64, size=trials, dtype=np.uint64)
        # Sets that run side by side wait for the slowest, so put alike with alike.
        order = np.lexsort([theta[:, 0], np.rint(4 * np.log(theta[:, 1]))])
        table = self._table(theta[np.pad(order, (0, -len(order) % WIDTH), "edge")])
        counts = count_trials(table, rules, keys, round(horizon / step))
        return counts.transpose(1, 2, 0)[order.argsort()], step


def _positive(name: str, meaning: str, unit: str, median: float, sd: float) -> Parameter:
    prior = Prior(median, sd, 0.3, 0.3)
    return Parameter(name, meaning, unit, "log", prior, low=0.0, may_equal_low=name != "noise")


SV = _positive("sv", "SD of the upper input across trials", "share of the input", 0.15, 0.6)
INHIBITION = _positive("inhibition", "inhibition by the other accumulator", "per 0.1 s", 1.5, 0.8)


def _family(name: str, title: str, own: Parameter, caution: float, relative: bool) -> Family:
    unit = "difference in activation" if relative else "activation"
    parameters = (
        Parameter("v", "logit of the upper accumulator's share of the input", "logit of input",
                  "identity", Prior(1.0, 1.5, 1.5, 0.7), by_subject=True),
        Parameter("a", "sum of the two criteria", unit, "log", Prior(caution, 0.4, 0.3, 0.3),
                  low=0.0, by_subject=True),
        Parameter("z", "lower criterion, as a share of a", "share", "logit",
                  Prior(0.5, 0.3, 0.2, 0.2), low=0.0, high=1.0, by_subject=True),
        Parameter("sz", "range of one accumulator's head start over the other, as a share of a",
                  "share", "logit", Prior(0.3, 1.0, 0.4, 0.4), low=0.0, high=1.0,
                  may_equal_low=True),
        _positive("decay", "leak", "per 0.1 s", 0.15, 0.8),
        _positive("noise", "SD of each accumulator's noise over 0.1 s", "activation", 0.55, 0.4),
        own,
    )  # fmt: skip
    simulator = Simulator(tuple(p.name for p in parameters), relative)
    return SimulatedFamily(
        name, title, parameters, simulator.simulate, solver=None, options=OPTIONS,
        non_decision_median=0.3, has_start_range=True, v_is_logit=True,
        count_together=simulator.count_together,
    )  # fmt: skip


LCA = _family("lca", "leaky competing accumulator", INHIBITION, 2.4, relative=False)
LEAKY = _family("leaky", "leaky accumulator", SV, 2.6, relative=False)
LEAKY_RELATIVE = _family(
    "leaky_relative", "leaky accumulator with relative criteria", SV, 2.0, relative=True
)

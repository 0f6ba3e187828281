"""A design with its likelihood and its hierarchy: all that a set of draws needs for meaning."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hierddm.data.trials import Trials
from hierddm.likelihood.observed import Observed, check_likelihood, simulate_trials
from hierddm.likelihood.rows import Evaluation
from hierddm.model.design import Design
from hierddm.model.spec import Spec
from hierddm.model.variation import Variation


@dataclass(frozen=True)
class BoundModel:
    variation: Variation

    @classmethod
    def of(cls, design: Design) -> "BoundModel":
        return cls(Variation(design))

    @classmethod
    def build(cls, spec: Spec, trials: Trials) -> "BoundModel":
        return cls.of(Design.build(spec, trials))

    @property
    def design(self) -> Design:
        return self.variation.design

    @cached_property
    def observed(self) -> Observed:
        design, process = self.design, self.design.spec.process
        check_likelihood(process, design.fixed.get("st") == 0)
        cells = design.cell_of_trial, len(design.cells)
        return Observed.build(process, design.trials, *cells, design.contaminants)

    def evaluate(self, x: np.ndarray) -> Evaluation:
        """The likelihood alone, without gradients."""
        return self.observed.rows.evaluate(self.design.cell_mapping.theta(x))

    def pointwise(self, x: np.ndarray) -> np.ndarray:
        return self.observed.pointwise(self.evaluate(x))

    def simulate(self, x: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A new RT and response for each trial."""
        design = self.design
        return simulate_trials(
            design.spec.process, design.trials, design.cell_mapping.theta(x),
            design.cell_of_trial, design.contaminants, rng,
        )  # fmt: skip

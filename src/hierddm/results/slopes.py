"""The change in a parameter for one unit of a covariate."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hierddm.errors import InputError
from hierddm.model.design import Design
from hierddm.model.draws import Draws
from hierddm.model.mapping import Mapping
from hierddm.model.spec import in_report_order
from hierddm.results.bayes_factors import Null
from hierddm.results.contrasts import free_parameter
from hierddm.results.estimates import Quantities, by_chain, describe_with_direction
from hierddm.results.grid import parameter_cells

STEP = 1e-5
"""In SDs of the covariate."""


@dataclass(frozen=True)
class Slope:
    """In each of the parameter's cells, at the covariate's mean unless `at` says where."""

    design: Design
    name: str
    covariate: str
    at: float | None = None

    def __post_init__(self) -> None:
        if self.covariate not in free_parameter(self.design, self.name).covariates:
            raise InputError(f"The formula for {self.name} has no slope on {self.covariate!r}.")

    @cached_property
    def labels(self) -> pd.DataFrame:
        cells = parameter_cells(self.design, self.name)
        return pd.DataFrame({"parameter": self.name, "slope": self.covariate}, cells.index).join(
            cells
        )

    @cached_property
    def _ends(self) -> tuple[Mapping, Mapping, float]:
        design, cells = self.design, parameter_cells(self.design, self.name)
        centre = design.covariates[self.covariate] if self.at is None else self.at
        step = STEP * design.trials.frame[self.covariate].std()
        above, below = (cells.assign(**{self.covariate: centre + s}) for s in (step, -step))
        return design.mapping(above, of=self.name), design.mapping(below, of=self.name), 2 * step

    def values(self, x: np.ndarray, link: bool = False) -> np.ndarray:
        """A row for each row of `x`, and a column for each cell."""
        *ends, width = self._ends
        above, below = ((m.linear if link else m.reported)(self.name, x) for m in ends)  # type: ignore[attr-defined]
        return (above - below) / width

    @cached_property
    def weights(self) -> np.ndarray:
        """Each cell's slope on the link scale, as a sum of the group's coefficients."""
        return self.values(np.eye(self.design.group_size), link=True).T

    def nulls(self) -> list[Null]:
        return [Null(self.name, row[None], np.zeros(1)) for row in self.weights]

    def table(self, draws: Draws, link: bool = False) -> pd.DataFrame:
        values = by_chain(draws, self.values(draws.pooled.x, link))
        return describe_with_direction(Quantities(self.labels, values))


def every_slope(design: Design) -> Iterator[Slope]:
    for name in in_report_order(design.predictors):
        for covariate in design.predictors[name].covariates:
            yield Slope(design, name, covariate)


def stack_slopes(design: Design, tables: list[pd.DataFrame]) -> pd.DataFrame:
    """A factor's column is empty where the parameter does not depend on it."""
    front = list(dict.fromkeys(["subject", "parameter", "slope", *design.factors]))
    labelled = [t.astype({f: object for f in design.factors if f in t}) for t in tables]
    long = pd.concat(labelled or [pd.DataFrame(columns=front[1:3])], ignore_index=True)
    return long[[c for c in front if c in long] + [c for c in long if c not in front]]


def in_digits(slopes: pd.DataFrame) -> pd.DataFrame:
    """For showing. A slope's size depends on the covariate's unit, so decimals will not do."""
    sizes = slopes.filter(["mean", "sd", "lower", "upper"])
    return slopes.assign(**{str(name): x.map("{:.3g}".format) for name, x in sizes.items()})

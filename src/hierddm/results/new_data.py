"""Parameters and simulated trials for cells, subjects and items that a fit has or has not seen."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from hierddm.data.trials import Trials
from hierddm.errors import InputError
from hierddm.likelihood.observed import simulate_trials
from hierddm.model.bound import BoundModel
from hierddm.model.coding import level_codes, sorted_levels
from hierddm.model.draws import Draws
from hierddm.results.estimates import Quantities, by_chain

MOST_SIMULATED_ROWS = 50_000_000


def spaced(count: int, wanted: int) -> np.ndarray:
    """Up to `wanted` positions, spread evenly over `count` draws."""
    return np.unique(np.linspace(0, count - 1, min(wanted, count)).round().astype(int))


class NewRows:
    """Rows to predict. A subject or item that the fit has not seen is drawn from its population.

    Without a `subject` column the rows are the median subject's, and likewise for items.
    """

    def __init__(self, model: BoundModel, frame: pd.DataFrame) -> None:
        self.model, self.frame = model, frame.reset_index(drop=True)
        design = model.design
        if "subject" in frame:
            own = design.cells.drop_duplicates("subject").set_index("subject")
            for column in set(design.between) - set(frame.columns):
                if frame["subject"].isin(design.subjects).all():
                    self.frame[column] = own[column].loc[frame["subject"]].to_numpy()
        needed = [*design.factors, *filter(None, ["subject" in frame and design.spec.sd_by])]
        if missing := [column for column in needed if column not in self.frame]:
            raise InputError(f"The new rows need the column {missing[0]!r}, which the model uses.")
        if gaps := [c for c in design.spec.columns if c in frame and frame[c].isna().any()]:
            raise InputError(f"The new rows have empty cells in {gaps[0]!r}. Fill them in.")

        def widened(column: str, known: pd.Index) -> pd.Index:
            if column not in self.frame:
                return known
            seen = sorted_levels(self.frame[column])
            return known.append(seen[~seen.isin(known)])

        predictors = {
            name: replace(
                p, items=tuple(replace(i, levels=widened(i.column, i.levels)) for i in p.items)
            )
            for name, p in design.predictors.items()
        }
        self.design = replace(
            design, predictors=predictors, roster=widened("subject", design.subjects)
        )
        newcomers = self.design.subjects[len(design.subjects) :]
        self.groups = np.zeros(len(newcomers), int)
        if len(newcomers):
            if not design.effects_each:
                raise InputError(
                    "This fit has no subject effects, so it cannot predict new people."
                )
            first = self.frame.drop_duplicates("subject")
            rows = first.iloc[level_codes(pd.Index(first["subject"]), newcomers.to_series())]
            self.groups = model.variation.group_of(rows)

    def coefficients(self, draws: Draws, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Each draw's x, with the newcomers' effects added."""
        old, variation = self.model.design, self.model.variation
        for x, spread in zip(draws.x, draws.spread, strict=True):
            parts = [
                x[: old.items_start],
                variation.draw_subjects(spread, self.groups, rng).ravel(),
            ]
            for was, now in zip(old.item_spans, self.design.item_spans, strict=True):
                added = (now.at.stop - now.at.start) - (was.at.stop - was.at.start)
                sd = spread[variation.item_sd[was.at.start - old.items_start]]
                parts += [x[was.at], rng.normal(0.0, sd, added)]
            yield np.concatenate(parts)

    def parameters(self, draws: Draws, rng: np.random.Generator) -> Quantities:
        x = np.array(list(self.coefficients(draws.pooled, rng)))
        mapping, names = self.design.mapping(self.frame), list(self.design.predictors)
        labels = pd.DataFrame({"parameter": names}).merge(self.frame, how="cross")
        return Quantities(
            labels, by_chain(draws, np.hstack([mapping.reported(n, x) for n in names]))
        )

    def simulate(self, draws: Draws, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
        design, fitted, frame = self.design, self.model.design.trials, self.frame
        if fitted.coding == "stimulus" and "stimulus_upper" not in frame:
            raise InputError("Under stimulus coding the new rows need a Boolean `stimulus_upper`.")
        if "deadline" not in frame and np.isfinite(fitted.deadline).any():
            if len(np.unique(fitted.deadline)) > 1:
                raise InputError(
                    "The fitted trials' deadlines vary: give the new rows a `deadline`."
                )
            frame = frame.assign(deadline=fitted.deadline[0])
        blank = pd.DataFrame({"subject": 0, "rt": np.nan, "upper": False}, frame.index)
        kept = [column for column in ("deadline", "stimulus_upper") if column in frame]
        trials = Trials(blank.join(frame[kept]), fitted.coding, rt_range=fitted.rt_range)
        mapping, cell = design.mapping(self.frame, trials.sign), np.arange(len(frame))
        for x in self.coefficients(draws, rng):
            theta = mapping.theta(x)
            yield simulate_trials(design.spec.process, trials, theta, cell, design.longest, rng)


def simulated_table(
    frame: pd.DataFrame, draws: int, outcomes: Iterable[tuple[np.ndarray, ...]]
) -> pd.DataFrame:
    """The rows of `frame` once for each draw, with `draw` and the simulated `rt` and `upper`."""
    if not 0 < draws * len(frame) <= MOST_SIMULATED_ROWS:
        raise InputError(
            f"{draws:,} draws of {len(frame):,} trials must make 1 to {MOST_SIMULATED_ROWS:,} "
            "rows. Change the number of draws."
        )
    rt, upper = map(np.concatenate, zip(*outcomes, strict=True))
    table = frame.iloc[np.tile(np.arange(len(frame)), draws)].reset_index(drop=True)
    return table.assign(draw=np.repeat(np.arange(draws), len(frame)), rt=rt, upper=upper)

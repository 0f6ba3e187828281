"""Parameters and simulated trials for cells, subjects and items that a fit has or has not seen."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.messages import show
from hierddm.data.new_rows import read_new_rows
from hierddm.data.sources import Source
from hierddm.data.trials import LIMITS, Trials
from hierddm.data.walls import MOST_LEVELS
from hierddm.errors import InputError
from hierddm.likelihood.observed import simulate_trials
from hierddm.model.bound import BoundModel
from hierddm.model.coding import Covariate, sorted_levels
from hierddm.model.design import Design
from hierddm.model.draws import Draws
from hierddm.model.predictor import ItemEffect
from hierddm.results.estimates import Quantities, by_chain

MOST_SIMULATED_ROWS = 50_000_000


def _completed(model: BoundModel, rows: pd.DataFrame) -> pd.DataFrame:
    """Known people bring their between-subject values. A covariate is put at its mean only if no
    other column could be meant for it."""
    design, rows = model.design, rows.copy()
    people = model.variation.people.set_index(design.subjects)
    trials = design.trials
    spare = {*rows} - {*design.spec.columns, *trials.reserved, *trials.subject_columns}
    spare -= {trials.rules.get(role) for role in ("stimulus", "deadline")}
    items = [span.effect.column for span in design.item_spans]
    wanted = [*design.factors, *design.covariates, *items]
    wanted += filter(None, [design.spec.sd_by] * ("subject" in rows))
    for column in (name for name in dict.fromkeys(wanted) if name not in rows):
        values = pd.Series(np.nan, rows.index)
        if "subject" in rows and column in people:
            values = people[column].reindex(rows["subject"]).reset_index(drop=True)
        if column in design.covariates.keys() - design.factors and not spare:
            values = values.fillna(design.covariates[column])
        near = get_close_matches(column, map(str, spare - {*trials.all_columns}), 1, 0.7)
        if not (near or values.isna().any()):
            rows[column] = values
        elif column not in items or column in design.factors or near:
            hint = f" Is {near[0]!r} meant?" if near else ""
            raise InputError(
                f"The new rows need the column {column!r}, which the model uses.{hint}"
            )
    return rows


def _check_finite(design: Design, rows: pd.DataFrame) -> None:
    codings = (coding for predictor in design.predictors.values() for coding in predictor.codings)
    for coding in (coding for coding in codings if isinstance(coding, Covariate)):
        with np.errstate(all="ignore"):
            if not np.isfinite(coding.encode(rows, centred=True)).all():
                raise InputError(f"{coding.atom} is not finite in some new rows. Drop them.")


def _limits(fitted: Trials, rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """Where truncation differs between trials: a row's own, or else the widest among the fitted
    trials of its person and conditions. NaN leaves the study's."""
    limits, frame = {}, fitted.frame
    shared = [name for name in rows if name in frame and name not in fitted.outcome_columns]
    keys = [
        name
        for name in shared
        if name not in fitted.reserved and frame[name].nunique() <= MOST_LEVELS
    ]
    keys += ["subject"] * ("subject" in rows)
    for name, widest in zip(LIMITS, ("min", "max"), strict=True):
        if name in rows:
            limits[name] = rows[name].to_numpy(float)
        elif name in frame and keys:
            known = frame.groupby([frame[key].astype(str) for key in keys])[name].agg(widest)
            limits[name] = rows[keys].astype(str).join(known, on=keys)[name].to_numpy()
    return limits


class NewRows:
    """Rows to predict. A subject or item that the fit has not seen is drawn from its population.

    Rows that name nobody are the median subject's, and likewise for items. A newcomer's draws
    depend on the seed and their own name alone, so no row changes another's parameters.
    """

    def __init__(self, model: BoundModel, given: Source | Trials) -> None:
        self.model, design = model, model.design
        labels = [*design.factors, *(span.effect.column for span in design.item_spans)]
        labels += filter(None, [design.spec.sd_by])
        numbers = [column for column in design.covariates if column not in labels]
        rows = read_new_rows(given, design.trials, labels, numbers)
        self.frame = self._keyed = _completed(model, rows)
        _check_finite(design, self.frame)

        def widened(item: ItemEffect) -> ItemEffect:
            seen = sorted_levels(self.frame.get(item.column, pd.Series()))
            return replace(item, levels=item.levels.append(seen[~seen.isin(item.levels)]))

        predictors = {
            name: replace(p, items=tuple(map(widened, p.items)))
            for name, p in design.predictors.items()
        }
        self.newcomers, roster = self.frame[:0], design.subjects
        if "subject" in rows and (new := ~rows["subject"].isin(design.subjects)).any():
            if not design.effects_each or "subject" in design.factors:
                stranger = show(rows["subject"][new].iloc[0])
                raise InputError(
                    f"This fit has no subject effects to draw {stranger} from, so it cannot "
                    "predict new people."
                )
            # One name in two groups is the same draw of a person, placed in each.
            keys = self.frame.loc[new, ["subject", *self.frame.filter(design.between)]]
            number = keys.groupby(list(keys), sort=False).ngroup()
            self.newcomers, tokens = keys.drop_duplicates(), "\0" + number.astype(str)
            roster = pd.Index([*design.subjects, *tokens.unique()], object)
            self._keyed = self.frame.assign(
                subject=rows["subject"].astype(object).mask(new, tokens)
            )
        self.design = replace(design, predictors=predictors, roster=roster)

    def coefficients(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """Each draw's x, with the newcomers' effects added."""
        old, variation, seed = self.model.design, self.model.variation, int(rng.integers(2**62))

        def normal(kind: str, names: Iterable[Any], width: int) -> np.ndarray:
            """By draw, name and column."""
            keys = ([seed, *f"{kind} {name}".encode()] for name in names)
            noise = [np.random.default_rng(k).standard_normal((len(draws), width)) for k in keys]
            return np.reshape(noise, (len(noise), len(draws), width)).swapaxes(0, 1)

        parts = [draws.x[:, : old.items_start]]
        if len(self.newcomers):
            noise = normal("subject", self.newcomers["subject"], variation.sources)
            group = draws.x[:, : old.group_size]
            parts.append(variation.subject_effects(group, draws.spread, self.newcomers, noise))
        for was, now in zip(old.item_spans, self.design.item_spans, strict=True):
            sd = variation.item_sd[was.at.start - old.items_start]
            noise = normal(
                f"item {sd}", now.effect.levels[len(was.effect.levels) :], was.block.width
            )
            parts += [draws.x[:, was.at], noise * draws.spread[:, sd, None, None]]
        return np.hstack([part.reshape(len(draws), -1) for part in parts])

    def parameters(self, draws: Draws, rng: np.random.Generator) -> Quantities:
        x = self.coefficients(draws.pooled, rng)
        mapping, names = self.design.mapping(self._keyed), list(self.design.predictors)
        labels = pd.DataFrame({"parameter": names}).merge(self.frame, how="cross")
        return Quantities(
            labels, by_chain(draws, np.hstack([mapping.reported(n, x) for n in names]))
        )

    def simulate(self, draws: Draws, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
        design, fitted, frame = self.design, self.model.design.trials, self.frame
        if fitted.coding == "stimulus" and "stimulus_upper" not in frame:
            column = f"the column {name!r} or " if (name := fitted.rules.get("stimulus")) else ""
            raise InputError(
                f"Under stimulus coding the new rows need {column}a Boolean `stimulus_upper`."
            )
        if "deadline" not in frame and np.isfinite(fitted.deadline).any():
            if len(np.unique(fitted.deadline)) > 1:
                raise InputError(
                    "The fitted trials' deadlines vary: give the new rows a `deadline`."
                )
            frame = frame.assign(deadline=fitted.deadline[0])
        blank = pd.DataFrame({"subject": 0, "rt": np.nan, "upper": False}, frame.index)
        kept = [column for column in ("deadline", "stimulus_upper") if column in frame]
        blank = blank.join(frame[kept]).assign(**_limits(fitted, frame))
        trials = Trials(blank, fitted.coding, rt_range=fitted.rt_range)
        mapping, cell = design.mapping(self._keyed, trials.sign), np.arange(len(frame))
        for x in self.coefficients(draws, rng):
            theta = mapping.theta(x)
            yield simulate_trials(
                design.spec.process, trials, theta, cell, design.contaminants, rng
            )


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

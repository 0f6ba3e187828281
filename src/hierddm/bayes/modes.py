"""Find the posterior's mode from dispersed starts, and build the sampler's frame there.

The search takes Newton steps with a trust region for each subject, and between them moves the SDs
to their marginal mode: the joint mode would put them at zero.
"""

from typing import NamedTuple

import numpy as np

from hierddm.bayes.curvature import Curvature
from hierddm.bayes.frame import Frame
from hierddm.data.messages import plural
from hierddm.errors import InputError
from hierddm.model.bound import BoundModel

MOST_STEPS = 80
DISPERSION = 0.6
"""Starts scatter by this share of the prior's SD."""


class Mode(NamedTuple):
    x: np.ndarray
    spread: np.ndarray
    log_mass: float
    """Laplace's approximation, up to a constant."""


def _start(model: BoundModel, rng: np.random.Generator | None) -> np.ndarray:
    """The priors' centres, with each person's non-decision time just before their fast RTs."""
    design = model.design
    mean, sd = design.prior_moments()
    x = np.concatenate([mean, np.zeros(design.size - len(mean))])
    levels = {span.parameter: span.at.start for span in design.group_spans if not span.block.term}
    if rng:
        for at in levels.values():
            x[at] += DISPERSION * sd[at] * rng.uniform(-1.7, 1.7)
    if "t" in levels:
        rts = design.trials.frame.groupby("subject")["rt"]
        early = rts.min() if design.fixed.get("contaminants") == 0 else rts.quantile(0.1)
        log_t = np.log(0.7 * early.reindex(design.subjects).fillna(early.min()).to_numpy(float))
        x[levels["t"]] = log_t.min()
        for span in design.subject_spans:
            if span.parameter == "t" and not span.block.term:
                x[levels["t"]] = log_t.mean()
                effects = x[design.group_size : design.items_start]
                effects[span.at.start :: design.effects_each] = log_t - log_t.mean()
    return x


def _refuse_impossible(model: BoundModel, x: np.ndarray) -> InputError:
    bad = ~np.isfinite(model.pointwise(x))
    rows = model.design.trials.source["row"][bad]
    return InputError(
        f"The model gives no probability to {plural(int(bad.sum()), 'trial')} (rows "
        f"{', '.join(map(str, rows[:8]))}). Most often an RT is faster than a fixed t allows, or a "
        "fixed value is out of the family's range. Leave contaminants on, or free the parameter."
    )


def _climb(curvature: Curvature, x: np.ndarray) -> Mode | None:
    model, starts = curvature.model, curvature.subject_starts
    design, variation = model.design, model.variation
    here = curvature.slopes(x)
    if not np.isfinite(here.total.sum() + here.by_x.sum()):
        return None
    spread = np.concatenate([variation.scales, np.zeros(len(variation.pairs))])
    stretch = np.full(variation.size, min(1.0, 3 / np.sqrt(len(starts))))
    trials = np.bincount(design.cell_of_trial)[:, None]
    damping, hessians = np.full(len(starts), 0.3), None
    diagonal, close, settled = np.arange(len(curvature.free)), False, 0
    for _ in range(MOST_STEPS):
        if hessians is None:
            hessians = curvature.by_cell(x, here, 0.01)
        damped = hessians.copy()
        stiffness = np.abs(hessians[:, diagonal, diagonal]) + 0.05 * trials
        damped[:, diagonal, diagonal] += damping[design.cell_subject, None] * stiffness
        frame = Frame(variation, curvature.quadratic(x, here.by_x, damped), spread, stretch)
        if close:
            frame = frame.recentred()
            spread = frame.spread
        unit = frame.unit_of(x, spread)
        log_mass = here.total.sum() + frame.place(unit).log_prior_parts.sum()
        promised = unit @ unit / 2
        settled += close and promised < 0.3 + 0.002 * design.size
        if settled == 2:
            break
        close = close or promised < 2 + 0.1 * design.size

        target = frame.place(np.zeros(frame.size))
        there = curvature.slopes(target.x)
        step = (target.x - x)[None]
        moves = np.column_stack([design.cell_mapping.linear(n, step)[0] for n in design.predictors])
        expected = (moves * (here.by_cell - np.einsum("cpq,cq->cp", damped, moves) / 2)).sum(axis=1)
        expected, gained = (
            np.add.reduceat(g, starts) for g in (expected, there.total - here.total)
        )
        trusted = gained > expected - 0.5 * np.abs(expected) - 0.5
        total = there.total.sum() + target.log_prior_parts.sum() + 0 * there.by_x.sum()
        if total > log_mass:
            x, here, hessians = target.x, there, None
            damping = np.where(trusted, damping / 6, np.maximum(4 * damping, 0.003))
        else:
            damping = np.where(trusted & ~trusted.all(), damping, np.maximum(6 * damping, 0.003))
    undamped = curvature.quadratic(x, here.by_x, curvature.by_cell(x, here, 0.01))
    frame = Frame(variation, undamped, spread, stretch)
    log_prior = frame.place(frame.unit_of(x, spread)).log_prior_parts.sum()
    # The frame measures an SD in units of itself, which differ from mode to mode.
    return Mode(x, spread, here.total.sum() + log_prior + np.log(frame.softness).sum())


def find_modes(model: BoundModel, starts: int, rng: np.random.Generator) -> list[Mode]:
    """Where each start that was possible ended, best first."""
    curvature = Curvature(model)
    ends = (_climb(curvature, _start(model, rng if k else None)) for k in range(starts))
    modes = sorted(filter(None, ends), key=lambda mode: -mode.log_mass)
    if not modes:
        raise _refuse_impossible(model, _start(model, None))
    return modes


def frame_at(model: BoundModel, mode: Mode) -> Frame:
    curvature, variation = Curvature(model), model.variation
    hessians = curvature.by_cell(mode.x, None, 0.02)
    quadratic = curvature.quadratic(mode.x, curvature.slopes(mode.x).by_x, hessians)
    return Frame(variation, quadratic, mode.spread, np.ones(variation.size)).rescaled()

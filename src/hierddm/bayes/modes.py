"""Find the posterior's mode from dispersed starts, and build the sampler's frame there.

The search takes Newton steps with a trust region for each subject, and between them moves the SDs
to their marginal mode: the joint mode would put them at zero.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from hierddm.bayes.curvature import Curvature, Slopes
from hierddm.bayes.frame import Frame
from hierddm.bayes.readings import People, Rival
from hierddm.data.messages import plural
from hierddm.errors import InputError
from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws

STARTS, MOST_STEPS, PATIENCE, SMOOTHING_ROUNDS, WIDENINGS = 3, 80, 5, 12, 7
SAME_MODE = 4.0
"""In posterior SDs of the group's coordinates."""
RIVAL = 8.0
"""A mode gets a chain of its own unless its log mass is this far below the best."""
DISPERSION = 0.6
"""Starts scatter by this share of the prior's SD."""


class Mode(NamedTuple):
    x: np.ndarray
    spread: np.ndarray
    log_likelihood: float


class Survey(NamedTuple):
    frame: Frame
    """At the best mode."""
    modes: list[Mode]
    """That mode, and any of comparable mass."""
    rivals: list[Rival]
    """Single people's other readings that hold a share of the posterior."""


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
    # A solver's far tail can be zero, and then a slow RT that is no guess needs more caution.
    cautious = x.copy()
    for _ in range(WIDENINGS if "a" in levels else 0):
        if np.isfinite(model.evaluate(cautious).total.sum()):
            return cautious
        cautious[levels["a"]] += np.log(2)
    return x


def _refuse_impossible(model: BoundModel, x: np.ndarray) -> InputError:
    bad = ~np.isfinite(model.pointwise(x))
    rows = model.design.trials.source["row"][bad]
    return InputError(
        f"The model gives no probability to {plural(int(bad.sum()), 'trial')} (rows "
        f"{', '.join(map(str, rows[:8]))}). Most often an RT is faster than a fixed t allows, or a "
        "fixed value is out of the family's range. Leave contaminants on, or free the parameter."
    )


def _trusted(
    curvature: Curvature, information: np.ndarray, step: np.ndarray, ends: list[Slopes]
) -> Any:
    """For each subject, whether a step gained about what the quadratic expected."""
    design = curvature.model.design
    moves = np.column_stack(
        [design.cell_mapping.linear(n, step[None])[0] for n in design.predictors]
    )
    linear, bend, gained = (
        np.add.reduceat(by_cell, curvature.subject_starts)
        for by_cell in (
            (moves * ends[0].by_cell).sum(axis=1),
            np.einsum("cp,cpq,cq->c", moves, information, moves),
            ends[1].total - ends[0].total,
        )
    )
    expected = linear - bend / 2
    return gained > expected - 0.5 * np.abs(expected) - 0.5


def _climb(curvature: Curvature, x: np.ndarray) -> Mode | None:
    design, variation = curvature.model.design, curvature.model.variation
    here, subjects = curvature.slopes(x), len(design.subjects)
    if not here.finite:
        return None
    spread = variation.typical
    stretch = np.full(variation.size, min(1.0, 3 / np.sqrt(subjects)))
    damping, information = np.full(subjects, 0.3), curvature.by_cell(x, here)
    close, settled, stalled = False, 0, 0
    best, most = None, -np.inf
    for _ in range(MOST_STEPS):
        quadratic = curvature.quadratic(x, here.by_x, information, damping)
        frame = Frame(variation, quadratic, spread, stretch, frozen=True)
        if close:
            frame = frame.recentred()
            spread = frame.spread
        unit = frame.unit_of(x, spread)
        promised = unit @ unit / 2
        loose = np.median(damping) < 1e-3
        settled += close and promised < 0.5 + 0.005 * design.size
        if settled >= (2 if loose else 6):
            return Mode(x, spread, here.total.sum())
        if close and loose:
            # Among ripples the steps never settle, but the mass stops growing.
            mass = _log_mass(frame, mode := Mode(x, spread, here.total.sum()))
            stalled = 0 if mass > most + 1 else stalled + 1
            best, most = (mode, mass) if mass > most else (best, most)
            if stalled == PATIENCE:
                break
        close = close or (loose and promised < 2 + 0.1 * design.size) or promised < 0.5

        target = frame.place(np.zeros(frame.size))
        there = curvature.slopes(target.x)
        trusted = _trusted(curvature, information, target.x - x, [here, there])
        prior_gain = target.log_prior_parts.sum() - frame.place(unit).log_prior_parts.sum()
        if there.finite and there.total.sum() - here.total.sum() + prior_gain > 0:
            x, here = target.x, there
            information = curvature.by_cell(x, here)
            damping = np.where(trusted, damping / 6, np.maximum(3 * damping, 0.003))
        else:
            damping = np.where(trusted & ~trusted.all(), damping, np.maximum(6 * damping, 0.003))
    return best or Mode(x, spread, here.total.sum())


def _laplace(curvature: Curvature, mode: Mode) -> Frame:
    variation, at = curvature.model.variation, curvature.slopes(mode.x)
    quadratic = curvature.quadratic(mode.x, at.by_x, curvature.by_cell(mode.x, at))
    return Frame(variation, quadratic, mode.spread, np.ones(variation.size))


def _smoothed(curvature: Curvature, frame: Frame, rng: np.random.Generator) -> Frame:
    """With slope and curvature averaged over the approximation itself, as in variational Bayes."""
    hypers, seen = frame.variation.size, 0
    x = by_x = information = np.zeros(1)
    # One draw far outside the posterior would swamp the averages.
    lowest = curvature.slopes(frame.place(np.zeros(frame.size)).x).total.sum() - 3 * frame.size - 30
    for _ in range(SMOOTHING_ROUNDS):
        noise = np.concatenate([np.zeros(hypers), rng.standard_normal(frame.size - hypers)])
        pair = [frame.place(sign * noise).x for sign in (1, -1)]
        slopes = [curvature.slopes(point) for point in pair]
        if not all(at.finite and at.total.sum() > lowest for at in slopes):
            continue
        for point, at in zip(pair, slopes, strict=True):
            seen += 1
            x, by_x = x + (point - x) / seen, by_x + (at.by_x - by_x) / seen
            information = information + (curvature.by_cell(point, at) - information) / seen
        if seen >= 6:
            frame = replace(frame, quadratic=curvature.quadratic(x, by_x, information))
    return frame.recentred()


def refitted(model: BoundModel, frame: Frame, draws: Draws) -> Frame:
    """With slope and curvature averaged over some draws. Among ripples the search stops short."""
    with threadpool_limits(1):
        quadratic = Curvature(model).averaged(draws.x) or frame.quadratic
        return replace(frame, quadratic=quadratic).recentred().rescaled()


def _people(curvature: Curvature, mode: Mode, spread: np.ndarray) -> People:
    variation = curvature.model.variation
    return People(curvature, mode.x, variation.precisions(mode.x, spread))


def _reread(curvature: Curvature, mode: Mode) -> tuple[Mode | None, bool]:
    """The mode near people's other readings, if any of those are better; and whether any exist.

    The SDs at a mode favour its own readings, so the search allows at least typical ones.
    """
    typical = curvature.model.variation.typical
    people = _people(curvature, mode, np.where(typical > 0, np.maximum(typical, mode.spread), 0.0))
    if not (rivals := list(people.rivals(apart=False))):
        return None, False
    effects, best = rivals[0].here.effects.copy(), np.zeros(len(people.prior))
    for rival in rivals:
        better = rival.people[rival.advantage > best[rival.people]]
        effects[better] = rival.there.effects[better]
        best[rival.people] = np.maximum(best[rival.people], rival.advantage)
    return _climb(curvature, people.with_effects(effects)) if best.any() else None, True


def _ranked(curvature: Curvature, modes: list[Mode]) -> list[tuple[float, Frame, Mode]]:
    frames = [_laplace(curvature, mode) for mode in modes]
    masses = np.nan_to_num([*map(_log_mass, frames, modes)], nan=-np.inf)
    return sorted(zip(masses, frames, modes, strict=True), key=lambda entry: -entry[0])


def survey(model: BoundModel, rng: np.random.Generator) -> Survey:
    curvature = Curvature(model)
    with threadpool_limits(1):  # these matrices are too small to share out
        ends = (_climb(curvature, _start(model, rng if k else None)) for k in range(STARTS))
        if not (ranked := _ranked(curvature, [mode for mode in ends if mode])):
            raise _refuse_impossible(model, _start(model, None))
        reread, doubtful = _reread(curvature, ranked[0][2])
        if reread:
            ranked = _ranked(curvature, [reread, *(mode for *_, mode in ranked)])
        most, frame, best = ranked[0]
        rivals = list(_people(curvature, best, best.spread).rivals(apart=True)) if doubtful else []
        group = model.variation.size + model.design.group_size

        def kept(mass: float, mode: Mode) -> bool:
            """Ends that differ only in a subject's ripple are part of the best mode."""
            near = np.abs(frame.unit_of(mode.x, mode.spread)[:group]).max() <= SAME_MODE
            return mass >= most - RIVAL * (3 if near else 1)

        modes = [mode for mass, _, mode in ranked if kept(mass, mode)]
        if model.design.fixed.get("contaminants") != 0:
            frame = _smoothed(curvature, frame, rng)
        return Survey(frame.with_rings().rescaled(), modes, rivals)


def _log_mass(frame: Frame, mode: Mode) -> float:
    """Laplace's approximation, up to a constant. A frame measures each SD in units of itself."""
    log_prior = frame.place(frame.unit_of(mode.x, mode.spread)).log_prior_parts.sum()
    return mode.log_likelihood + log_prior + np.log(frame.softness).sum()

"""From a model on its trials to converged draws, with no tuning by the user."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hierddm.bayes.chains import Chain, ChainPlan
from hierddm.bayes.checkpoint import Checkpoint
from hierddm.bayes.driver import Driver, Track
from hierddm.bayes.frame import Frame
from hierddm.bayes.modes import Mode, Survey, refitted, survey
from hierddm.bayes.moves import planned_moves
from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws
from hierddm.model.settings import LEAST_ESS, Diagnostics, Settings
from hierddm.parallel import available_cores
from hierddm.progress import Report

FIRST_DRAWS = 1000
"""Over all chains, before convergence is first checked."""
LONG_CHAIN = 1000
"""From here on a chain grows by smaller shares between checks."""
TUNE = {"nuts": 120, "slice": 60}
SLOW = 0.04
"""Effective draws for each draw, below which the first attempt's trajectories were too short."""
ATTEMPTS = 3
"""After divergences or slow mixing the run starts again with shorter steps and more of them."""


class Run(NamedTuple):
    draws: Draws
    diagnostics: Diagnostics
    target_accept: float
    facts: dict[str, int]
    """What the sampler chose, for the methods section."""


def _depth(frame: Frame) -> int:
    """Enough doublings to go round a standard normal, with steps near 1 / size^(1/4). The limit
    bounds the cost of the first, badly scaled iterations."""
    return max(5, round(np.log2(6 * frame.size**0.25)))


def _starting_point(
    model: BoundModel, frame: Frame, x: np.ndarray, spread: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Scattered about a point as widely as the posterior, or less where that is impossible.

    nutpie scales its first steps by the gradient, so no coordinate may start near its centre.
    """
    centre = frame.unit_of(x, spread)
    side = np.where(np.abs(centre) > 0.5, np.sign(centre), rng.choice([-1.0, 1.0], frame.size))
    scatter = side * np.maximum(rng.uniform(0.7, 1.3, frame.size) - side * centre, 0.0)
    for shrink in 0.5 ** np.arange(20):
        start = centre + shrink * scatter
        if np.isfinite(model.evaluate(frame.place(start).x).total.sum()):
            break
    return start


@dataclass(frozen=True)
class Sampler:
    model: BoundModel
    settings: Settings
    diagnose: Callable[[Draws], Diagnostics]
    report: Report
    checkpoint: Checkpoint | None = None

    @property
    def _rippled(self) -> bool:
        """A lattice's density starts from a corner, and its likelihood has ripples. Chains then
        gain more from jumps and fresh momentum than from long trajectories."""
        return self.settings.sampler == "nuts" and self.model.design.spec.process.is_lattice

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed or 0, *purpose])

    def prepare(self) -> Survey:
        self.report("Finding the mode (the first run also compiles)", 0, 0)
        found = survey(self.model, self._rng())
        if self.settings.sampler == "slice":
            return found._replace(frame=found.frame.without_absorption())
        return self._after_pilot(found) if self._rippled else found

    def _after_pilot(self, found: Survey) -> Survey:
        """With a frame that fits the draws of a short chain, and a start where that ended."""
        frame, (mode, *others), rivals = found
        track = self._track(frame, mode, 0, self.settings.chains, [])
        tune = min(track.plan.tune, TUNE["nuts"]) // 2
        track.plan = track.plan._replace(tune=tune, most_draws=max(2 * tune // 3, 4))
        with closing(Driver(frame, [track], self._starter(found), 1, None)) as driver:
            draws = driver.advance(track.plan.most_draws, partial(self.report, "A pilot chain"))[0]
        end = mode._replace(x=draws.x[-1], spread=draws.spread[-1])
        return Survey(refitted(self.model, frame, draws[::2]), [end, *others], rivals)

    def _starter(self, found: Survey) -> Callable[[ChainPlan], Chain]:
        frame, moves = found.frame, planned_moves(found.frame, found.rivals, self._rippled)
        if self.settings.sampler == "slice":
            from hierddm.bayes.slicing import SliceChain

            return partial(SliceChain, self.model, frame, moves)
        self.report("Building the sampler", 0, 0)
        from hierddm.bayes.nuts import NutsChain, compile_model

        compiled = compile_model(self.model, frame)
        if moves or self._rippled:
            from hierddm.bayes.jumping import JumpingChain

            return partial(JumpingChain, self.model, frame, moves, compiled)
        return partial(NutsChain, compiled)

    def _track(
        self, frame: Frame, mode: Mode, attempt: int, chain: int, saved: list[Draws]
    ) -> Track:
        settings, kept = self.settings, sum(map(len, saved))
        rng = self._rng(1, attempt, chain, kept)
        x, spread = (saved[-1].x[-1], saved[-1].spread[-1]) if saved else (mode.x, mode.spread)
        start = _starting_point(self.model, frame, x, spread, rng)
        plan = ChainPlan(
            start=start,
            seed=int(rng.integers(2**62)),
            tune=settings.tune or TUNE[settings.sampler] * (1 + attempt),
            most_draws=max((settings.draws or settings.max_draws) - kept, 1),
            target_accept=self.target_accept(attempt),
            depth=_depth(frame) + 2 * attempt - self._rippled,
        )
        return Track(plan, saved)

    def target_accept(self, attempt: int) -> float:
        return 1 - (1 - self.settings.target_accept) / 4**attempt

    def _too_slow(self, diagnostics: Diagnostics, attempt: int) -> bool:
        """Whether longer trajectories are worth a new start. They do not join separate modes."""
        total = diagnostics.chains * diagnostics.draws
        hopping = diagnostics.separate_modes or self._rippled
        may_help = attempt == 0 and self.settings.sampler == "nuts" and not hopping
        return may_help and total >= 2 * FIRST_DRAWS and diagnostics.min_ess_bulk < SLOW * total

    def _converge(
        self, driver: Driver, attempt: int, may_restart: bool
    ) -> tuple[Draws, Diagnostics, bool]:
        """Also whether to start again."""
        settings = self.settings
        cap = settings.draws or settings.max_draws
        size = settings.draws or max(
            FIRST_DRAWS // settings.chains, *(t.kept for t in driver.tracks)
        )
        while True:
            size = min(size, cap)
            stage = f"Sampling {settings.chains} chains to {size:,} draws"
            draws = driver.advance(size, partial(self.report, stage))
            diagnostics = self.diagnose(draws)
            again = may_restart and (
                diagnostics.divergences > 0 or self._too_slow(diagnostics, attempt)
            )
            if diagnostics.converged or size == cap or again:
                return draws, diagnostics, again
            shortfall = np.nan_to_num(1.2 * LEAST_ESS / diagnostics.min_ess_bulk, nan=2.0)
            growth = np.clip(shortfall, *((1.4, 2.0) if size < LONG_CHAIN else (1.15, 1.4)))
            size = 50 * int(np.ceil(size * growth / 50))

    def run(self, earlier: Draws | None = None) -> Run:
        """Draws that follow any `earlier` or saved ones."""
        settings, checkpoint = self.settings, self.checkpoint
        frame, modes, rivals = found = self.prepare()
        starter = self._starter(found)
        attempt = checkpoint.attempt if checkpoint else 0
        while True:
            tracks = []
            for chain in range(settings.chains):
                saved = [earlier[chain]] if earlier else []
                saved += checkpoint.read(attempt, chain) if checkpoint else []
                tracks.append(self._track(frame, modes[chain % len(modes)], attempt, chain, saved))
            save = partial(checkpoint.write, attempt) if checkpoint else None
            may_restart = not (settings.draws or earlier) and attempt + 1 < ATTEMPTS
            cores = settings.cores or available_cores()
            with closing(Driver(frame, tracks, starter, cores, save)) as driver:
                try:
                    draws, diagnostics, again = self._converge(driver, attempt, may_restart)
                except KeyboardInterrupt:
                    with suppress(OSError):
                        driver.collect()
                    raise
            if not again:
                torn = {person for rival in rivals for person in rival.people}
                facts = {"warm_up": tracks[0].plan.tune, "restarts": attempt}
                facts["people_with_two_readings"] = len(torn)
                return Run(draws, diagnostics, self.target_accept(attempt), facts)
            attempt += 1
            cause = (
                "divergences" if diagnostics.divergences else f"slow mixing in {diagnostics.worst}"
            )
            self.report(f"Starting again with shorter steps, after {cause}", 0, 0)

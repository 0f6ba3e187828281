"""Run chains on the cores there are, and collect their draws as they come."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from hierddm.bayes.chains import Chain, ChainPlan
from hierddm.bayes.frame import Frame
from hierddm.model.draws import Draws

POLL_SECONDS, SAVE_SECONDS = 0.01, 2.0


@dataclass
class Track:
    """One chain's draws, from earlier runs and this one."""

    plan: ChainPlan
    pieces: list[Draws]
    chain: Chain | None = None
    running: bool = False
    taken: int = 0
    """How many of the pieces' draws came from `chain`."""

    @property
    def kept(self) -> int:
        return sum(map(len, self.pieces))

    @property
    def fresh(self) -> int:
        """Draws made but not yet collected; negative during warm-up."""
        return (self.chain.iterations if self.chain else 0) - self.plan.tune - self.taken


@dataclass
class Driver:
    frame: Frame
    tracks: list[Track]
    start_chain: Callable[[ChainPlan], Chain]
    cores: int
    save: Callable[[int, int, Draws], None] | None
    _next_save: float = field(default=0.0, init=False)

    def _collect(self, number: int) -> None:
        track = self.tracks[number]
        if track.chain is None or track.fresh <= 0:
            return
        new = track.chain.take(track.taken)
        x, spread = zip(*((p.x, p.spread) for p in map(self.frame.place, new.unit)), strict=True)
        piece = Draws(np.array(x), np.array(spread), *new[1:])
        if self.save:
            self.save(number, track.kept, piece)
        track.pieces.append(piece)
        track.taken += len(piece)

    def collect(self) -> None:
        began = time.monotonic()
        for number in range(len(self.tracks)):
            self._collect(number)
        # Reading a chain copies its whole trace, so a large model saves less often.
        self._next_save = time.monotonic() + max(SAVE_SECONDS, 20 * (time.monotonic() - began))

    def _schedule(self, draws: int) -> int:
        """Give the cores to chains that are short of `draws`. Return the iterations still due."""
        due = [0 if t.kept >= draws else max(draws - t.kept - t.fresh, 0) for t in self.tracks]
        free = self.cores
        for track, remaining in zip(self.tracks, due, strict=True):
            wanted = remaining > 0 and free > 0
            free -= wanted
            if wanted != track.running:
                track.chain = track.chain or self.start_chain(track.plan)
                (track.chain.resume if wanted else track.chain.pause)()
                track.running = wanted
        return sum(due)

    def advance(self, draws: int, report: Callable[[int, int], None]) -> Draws:
        """The first `draws` of every chain. Any more wait their turn, so timing changes nothing."""
        total = self._schedule(draws)
        while due := self._schedule(draws):
            report(total - due, total)
            time.sleep(POLL_SECONDS)
            if self.save and time.monotonic() > self._next_save:
                self.collect()
        self.collect()
        chains = [Draws.combine(np.concatenate, track.pieces)[:draws] for track in self.tracks]
        return Draws.combine(np.stack, chains)

    def close(self) -> None:
        for track in self.tracks:
            if track.chain:
                track.chain.close()

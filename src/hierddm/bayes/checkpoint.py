"""Draws on disk as they are made, so that a run which was cut short can carry on.

A checkpoint is a folder of small files, each written whole or not at all. It is never a fit.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from hierddm.data.files import replacing
from hierddm.errors import InputError
from hierddm.model.draws import Draws

FORMAT = 2


class Checkpoint:
    def __init__(self, folder: str | Path, identity: dict[str, Any], seed: int, seed_given: bool):
        """Open or start one. `identity` is whatever must not have changed since it was started."""
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        record = self.folder / "run.json"
        wanted = json.loads(json.dumps({"format": FORMAT, **identity, "seed": seed}))
        if not record.exists():
            with replacing(record) as temporary:
                temporary.write_text(json.dumps(wanted, indent=1), "utf-8")
        found = json.loads(record.read_text("utf-8"))
        self.seed: int = found["seed"]
        changed = [k for k in wanted if found.get(k) != wanted[k] and (k != "seed" or seed_given)]
        if changed:
            raise InputError(
                f"The draws in {self.folder} are from another run: its {' and '.join(changed)} "
                "differed. Restore that to carry on, or delete that folder or choose another."
            )

    def _files(self, attempt: int | str, chain: int | str) -> list[Path]:
        return sorted(self.folder.glob(f"draws-{attempt}-{chain}-*.npz"))

    @property
    def attempt(self) -> int:
        """The latest attempt that saved anything."""
        return max((int(file.name.split("-")[1]) for file in self._files("*", "*")), default=0)

    def read(self, attempt: int, chain: int) -> list[Draws]:
        pieces = []
        for file in self._files(attempt, chain):
            with np.load(file, allow_pickle=False) as arrays:
                pieces.append(Draws(**arrays))
        return pieces

    def write(self, attempt: int, chain: int, first: int, piece: Draws) -> None:
        file = self.folder / f"draws-{attempt}-{chain}-{first:08d}.npz"
        with replacing(file) as temporary, temporary.open("wb") as stream:
            np.savez(stream, allow_pickle=False, **piece.arrays())

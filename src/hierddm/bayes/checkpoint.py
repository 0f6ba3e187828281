"""Draws and replicates on disk as they are made, so that a run which was cut short can carry on.

A checkpoint is a folder of small files, each written whole or not at all. It is never a fit. The
folder may hold a user's files too, and those are left alone.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hierddm.data.files import LOCK, PARTIAL, replacing, sole_writer, write_text
from hierddm.errors import InputError
from hierddm.model.draws import Draws

FORMAT = 2
RECORD = "run.json"
DRAWS = r"draws-(\d+)-(\d+)-(\d{8})\.npz"
"""The attempt, the chain, and how many of its draws come before these."""
SAVED = rf"{DRAWS}|replicate(-\d+)+\.json|{PARTIAL}"


@contextmanager
def _reading(file: Path, fix: str = "Delete that file, and run this again") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each format's library has its own exceptions for damaged files.
        raise InputError(f"{file} is damaged, or not hierddm's ({error}). {fix}.") from error


def _named(folder: Path, pattern: str) -> list[re.Match[str]]:
    return list(filter(None, (re.fullmatch(pattern, f.name) for f in sorted(folder.glob("*")))))


def _read_record(folder: Path) -> dict[str, Any]:
    with _reading(folder / RECORD, "Move that folder away to start afresh, or choose another"):
        record = json.loads((folder / RECORD).read_text("utf-8"))
        return {name: record[name] for name in ("format", "seed", "sampler settings")} | record


def discard_checkpoint(folder: Path) -> None:
    """Remove a checkpoint's own files, and then the folder if that is all it held."""
    if not (folder / RECORD).exists():
        return
    with sole_writer(folder):
        _read_record(folder)
        for name in (*(found[0] for found in _named(folder, SAVED)), RECORD):
            (folder / name).unlink()
    (folder / LOCK).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    seed: int

    @property
    def attempt(self) -> int:
        """The latest attempt that saved anything."""
        return max((int(found[1]) for found in _named(self.folder, DRAWS)), default=0)

    def read(self, attempt: int, chain: int) -> list[Draws]:
        """A chain up to its first gap. What lies beyond is removed, as new draws take its place."""
        pieces, kept = [], 0
        for found in _named(self.folder, rf"draws-{attempt}-{chain}-(\d{{8}})\.npz"):
            file = self.folder / found[0]
            if int(found[1]) != kept:
                file.unlink()
                continue
            with _reading(file), file.open("rb") as stream:
                pieces.append(Draws(**np.load(stream, allow_pickle=False)))
            kept += len(pieces[-1])
        return pieces

    def write(self, attempt: int, chain: int, first: int, piece: Draws) -> None:
        file = self.folder / f"draws-{attempt}-{chain}-{first:08d}.npz"
        with replacing(file) as temporary, temporary.open("wb") as stream:
            np.savez(stream, allow_pickle=False, **piece.arrays())

    def _replicate_file(self, key: tuple[int, ...]) -> Path:
        return self.folder / f"replicate-{'-'.join(map(str, key))}.json"

    def read_replicate(self, key: tuple[int, ...]) -> dict[str, Any] | None:
        if not (file := self._replicate_file(key)).exists():
            return None
        with _reading(file):
            result = json.loads(file.read_text("utf-8"))
            return {"status": result["status"], "rows": result["rows"], **result}

    def write_replicate(self, key: tuple[int, ...], result: dict[str, Any]) -> None:
        write_text(self._replicate_file(key), json.dumps(result))


@contextmanager
def open_checkpoint(
    path: str | Path | None, identity: dict[str, Any], seed: int, seed_given: bool
) -> Iterator[Checkpoint | None]:
    """Open or start one. `identity` is whatever must not have changed since it was started."""
    if path is None:
        yield None
        return
    folder = Path(path).expanduser()
    wanted = json.loads(json.dumps({"format": FORMAT, **identity, "seed": seed}, default=float))
    with sole_writer(folder):
        if not (folder / RECORD).exists():
            if strays := [x[0] for x in _named(folder, SAVED) if not re.fullmatch(PARTIAL, x[0])]:
                raise InputError(
                    f"{folder} holds {strays[0]} but no {RECORD} to say which run made it. Move "
                    "such files away, or choose another folder."
                )
            write_text(folder / RECORD, json.dumps(wanted, indent=1))
        found = _read_record(folder)
        changed = [k for k in wanted if found.get(k) != wanted[k] and (k != "seed" or seed_given)]
        if changed:
            raise InputError(
                f"The draws in {folder} are from another run: its {' and '.join(changed)} "
                "differed. Restore that to carry on, or delete that folder or choose another."
            )
        yield Checkpoint(folder, found["seed"])

"""A command's output folder: one run writes there at a time, and replaces only hierddm's files.

A hidden list holds the checksum of each file that hierddm wrote. Results are made in a hidden
folder, entered in the list and then moved into place, so a kill leaves none that is not listed.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hierddm.data.files import (
    PARTIAL,
    WriteError,
    explaining_failure,
    partial_name,
    sole_writer,
    write_text,
)
from hierddm.errors import InputError

LIST = ".hierddm-files.json"


def _checksum(file: Path) -> str:
    if not file.is_file() or file.is_symlink():
        return ""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class Output:
    """`names` are the files that make up a result, the main one first. Get one from `claimed`."""

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self.folder, self.names = folder, list(names)
        self.checksums: dict[str, list[str]] = {}
        self.half_written: set[str] = set()
        """The main files of results that were cut short."""
        if (file := folder / LIST).exists():
            try:
                stored = json.loads(file.read_text("utf-8"))
                self.checksums, self.half_written = dict(stored["files"]), {*stored["half_written"]}
            except (LookupError, TypeError, ValueError):
                raise InputError(
                    f"{file} is damaged. Delete it, or choose another --out."
                ) from None

    def _save(self) -> None:
        stored = {"half_written": sorted(self.half_written), "files": self.checksums}
        write_text(self.folder / LIST, json.dumps(stored, indent=1))

    def present(self, names: Iterable[str] | None = None) -> list[str]:
        files = (self.folder / name for name in (self.names if names is None else names))
        return [file.name for file in files if file.exists() or file.is_symlink()]

    def refuse_users_files(self, names: Iterable[str]) -> None:
        present, known = self.present(names), self.checksums
        if theirs := [n for n in present if _checksum(self.folder / n) not in known.get(n, ())]:
            raise InputError(
                f"{self.folder} already holds {', '.join(theirs)}, which hierddm did not write or "
                "which changed since. Not even --overwrite replaces such a file: move it away, or "
                "choose another place."
            )

    def remove(self, names: Iterable[str]) -> None:
        present = self.present(names)
        self.refuse_users_files(present)
        for name in present:
            with explaining_failure(self.folder / name):
                (self.folder / name).unlink()

    @contextmanager
    def adding(self, outdating: Collection[str] = ()) -> Iterator[Path]:
        """Yield an empty folder. What is written there is moved into place, even after an error,
        and the files in `outdating` then go."""
        draft = self.folder / partial_name()
        with explaining_failure(self.folder):
            draft.mkdir()
        try:
            yield draft
        except WriteError as error:
            raise WriteError(self.folder / Path(error.args[0]).name, error.args[1]) from error
        finally:
            self._move_in(draft, outdating)

    def _move_in(self, draft: Path, outdating: Collection[str]) -> None:
        new = {file.name: _checksum(file) for file in draft.iterdir()}
        old = {name: _checksum(self.folder / name) for name in self.present(new)}
        try:
            changed = (name for name in old if old[name] != new[name])
            self.refuse_users_files({*changed, *(outdating if new else ())})
        except InputError as error:
            kept = draft.rename(draft.with_name(draft.name.replace(".partial", "results")))
            raise InputError(f"{error} The new results are in {kept}.") from None
        if new:
            self.checksums |= {name: [old.get(name, x), x] for name, x in new.items()}
            self._save()
            self.remove(name for name in outdating if name != self.names[0] or name not in new)
        for name in filter(new.get, dict.fromkeys([*self.names, *new])):
            with explaining_failure(self.folder / name):
                (draft / name).replace(self.folder / name)
        draft.rmdir()

    @contextmanager
    def replacing_all(self, but: Collection[str] = ()) -> Iterator[Path]:
        """As `adding`, for a whole result: no file of an earlier one stays beside it. If it is cut
        short, the next run may replace what it left."""
        self.half_written.add(self.names[0])
        self._save()
        with self.adding([name for name in self.names if name not in but]) as draft:
            yield draft
        self.half_written.remove(self.names[0])
        self._save()


@contextmanager
def claimed(folder: Path, names: Iterable[str], overwrite: bool) -> Iterator[Output]:
    """Make the folder and lock it, unless the named files could not be written there."""
    with sole_writer(folder):
        output = Output(folder, names)
        output.refuse_users_files(output.names)
        may_replace = overwrite or output.names[0] in output.half_written
        if (earlier := output.present()) and not may_replace:
            raise InputError(
                f"{folder} already holds {', '.join(earlier)}. Choose another place, or add "
                "--overwrite."
            )
        for stray in (file for file in folder.iterdir() if re.fullmatch(PARTIAL, file.name)):
            shutil.rmtree(stray) if stray.is_dir() else stray.unlink()
        yield output

"""Writing files safely: whole or not at all, and by one process at a time."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hierddm.errors import InputError

LOCK = ".hierddm-lock"
PARTIAL = r"\.partial-[0-9a-f]{12}(\.\w+)?"
"""The name of a file that is being written, or was when its process was killed."""


def partial_name(suffix: str = "") -> str:
    return f".partial-{secrets.token_hex(6)}{suffix}"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty temporary file beside `path`, which becomes `path` if the block succeeds.

    It has the same suffix, for writers that choose a format by it. Missing folders are made.
    """
    target = Path(path).expanduser().resolve()
    temporary = target.with_name(partial_name(target.suffix))
    with explaining_failure(path):
        if target.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder.")
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, "utf-8")


@contextmanager
def explaining_failure(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "Free some space" if full else "Close it if it is open, or choose another place"
        raise WriteError(path, f"{error.strerror or error}. {fix}, and run this again.") from error


class WriteError(InputError):
    def __init__(self, path: str | os.PathLike[str], problem: str) -> None:
        super().__init__(path, problem)

    def __str__(self) -> str:
        return "Cannot write {}: {}".format(*self.args)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out of it. The system frees the lock of a killed run."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK, blocking=False)
    with explaining_failure(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run is writing in {folder}. Wait until it ends, or choose another folder."
            ) from None
    try:
        yield
    finally:
        lock.release()

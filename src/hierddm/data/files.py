"""Writing a file so that a crash leaves the old one or the new one, never half of either."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hierddm.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty temporary file beside `path`, which becomes `path` if the block succeeds.

    It has the same suffix, for writers that choose a format by it. Missing folders are made.
    """
    target = Path(path).expanduser().resolve()
    temporary = target.with_name(f".partial-{secrets.token_hex(6)}{target.suffix}")
    with _explaining(path):
        if target.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder.")
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)
    try:
        yield temporary
        with _explaining(path):
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _explaining(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error

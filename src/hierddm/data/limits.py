"""How much input is accepted. Each limit is far above any real study."""

from hierddm.errors import InputError

MAX_ROWS = 5_000_000
MAX_SUBJECTS = 20_000
MAX_COLUMNS = 2_000
MAX_FILES = 20_000
MAX_MEGABYTES = 2_000


def check_limit(count: float, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"Too many {what}: the limit is {limit:,}.")

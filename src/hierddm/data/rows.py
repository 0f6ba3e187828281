"""The rows being read, with a record of each one that is dropped."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hierddm.data.cells import holds_codes, is_text, label_key, per_level
from hierddm.data.messages import locate, show, unknown_column
from hierddm.errors import InputError


def find_column(name: Any, columns: Iterable[str], context: str) -> str:
    """The column called `name`, in whatever letter case."""
    names = list(columns)
    wanted = str(name).strip()
    matches = [column for column in names if column.casefold() == wanted.casefold()]
    if wanted not in matches and len(matches) != 1:
        raise unknown_column(wanted, names, context)
    found = wanted if wanted in matches else matches[0]
    if f"{found} (again)" in names:
        raise InputError(f"Two columns are called {show(found)} {context}: rename one.")
    return found


def _folded(name: Any) -> str:
    return str(name).strip().casefold().replace(" ", "_")


def spellings(names: Iterable[Any], wanted: Iterable[str]) -> dict[Any, str]:
    """A renaming of those `names` that differ from a `wanted` one only in letter case, or in a
    space for an underscore."""
    present = list(names)
    folded = Counter(map(_folded, present))
    known = {_folded(name): name for name in wanted if name not in present}
    keys = ((name, _folded(name)) for name in present)
    return {name: known[key] for name, key in keys if key in known and folded[key] == 1}


@dataclass
class Rows:
    """`cells` holds the user's columns and `derived` ours, so that their names cannot clash."""

    cells: pd.DataFrame
    source: pd.DataFrame
    typed: bool  # False where every cell is still text from a file
    decimal: str | None = None
    match_case: bool = False
    derived: pd.DataFrame = field(init=False)
    dropped: list[tuple[str, Any, int]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    labels: dict[str, pd.Series] = field(default_factory=dict)
    """For each column of text, how often each label occurred before any row was dropped."""
    index_columns: list[str] = field(default_factory=list)
    """Those that were a DataFrame's index, and so also label the rows in `source`."""
    are_codes: dict[str, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.derived = pd.DataFrame(index=self.cells.index)

    def __len__(self) -> int:
        return len(self.source)

    def column(self, name: Any, keyword: str) -> str:
        return find_column(name, self.cells.columns, f"for {keyword}=")

    def key(self, value: Any, column: str | None = None) -> str:
        """In a `column` of ids, or of codes such as 1.1 and 1.10, numbers count as typed."""
        key, code = label_key(value, self.match_case), label_key(value, self.match_case, True)
        return code if column and key != code and self._holds_codes(column) else key

    def _holds_codes(self, column: str) -> bool:
        if column not in self.are_codes:
            cells = self.cells[column]
            clash = is_text(cells) and holds_codes(cells, self.source["file"].astype("category"))
            self.are_codes[column] = clash and self.decimal is None
        return self.are_codes[column]

    def matches(self, column: str, values: Iterable[Any]) -> np.ndarray:
        wanted = {self.key(value, column) for value in values}
        return per_level(self.cells[column], lambda value: self.key(value, column) in wanted, bool)

    def locate(self, mask: np.ndarray) -> str:
        return locate(self.source, mask)

    def drop(self, mask: np.ndarray, reason: str) -> None:
        if not mask.any():
            return
        if mask.all():
            raise InputError(f"No trials are left: the last were dropped for the reason: {reason}.")
        counts = self.derived["subject"][mask].value_counts(dropna=False, sort=False)
        self.dropped += [(reason, subject, count) for subject, count in counts.items()]
        self.cells, self.source, self.derived = (
            table[~mask] for table in (self.cells, self.source, self.derived)
        )

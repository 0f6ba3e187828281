"""CSV files in which a user's text stays text."""

import csv
import os
import re
from typing import Any

import pandas as pd

from hierddm.data.cells import per_level
from hierddm.data.files import replacing

_FORMULA = r"'*\s*[=+\-@]|'*[\t\r]"
_PLAIN_NUMBER = r"[+-][0-9]+\.?[0-9]*"
# What a spreadsheet would turn into a number or a date: 007, 1e3, 1.10, 3-4, 1/2.
_CONVERTIBLE = r"'*[0-9][0-9.,:/eE+\-]*$"


def write_csv(
    frame: pd.DataFrame, path: str | os.PathLike[str], *, protect_codes: bool = False
) -> None:
    """Write `frame`, without its index, atomically.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table`
    and `read_trials` take off again. `protect_codes` does the same for text such as "007", which
    a spreadsheet would turn into 7. It is off by default because R and pandas keep the apostrophe.
    """

    def protect(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        formula = re.match(_FORMULA, value) and not re.fullmatch(_PLAIN_NUMBER, value)
        code = (protect_codes or value.startswith("'")) and re.match(_CONVERTIBLE, value)
        return f"'{value}" if formula or code else value

    safe = frame.copy(deep=False)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype == object:
            safe.isetitem(position, pd.Series(map(protect, column), frame.index, dtype=object))
        elif column.dtype.kind in "OU":
            safe.isetitem(position, per_level(column, protect))
    header = [protect(str(name)) for name in frame.columns]
    # Unquoted, another separator in the header could pass for the file's.
    quoting = csv.QUOTE_NONNUMERIC if re.search("[;|\t]", "".join(header)) else csv.QUOTE_MINIMAL
    text = safe.to_csv(index=False, header=header, lineterminator="\r\n", quoting=quoting)
    # Excel needs the byte-order mark to see UTF-8; plain ASCII is better off without it.
    encoding = "ascii" if text.isascii() else "utf-8-sig"
    with replacing(path) as temporary:
        temporary.write_text(text, encoding=encoding, newline="")


def unprotect(column: pd.Series) -> pd.Series:
    """Take off the apostrophes that `write_csv` put on."""
    if not column.str.startswith("'").any():
        return column
    return column.mask(column.str.match(f"'(?:{_FORMULA}|{_CONVERTIBLE})"), column.str[1:])

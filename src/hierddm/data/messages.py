"""The phrases that messages about data share."""

import difflib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from hierddm.errors import InputError


def show(value: Any) -> str:
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def join_some(phrases: Iterable[str], most: int = 6) -> str:
    items = list(phrases)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def listing(values: Iterable[Any], most: int = 6) -> str:
    return join_some(map(show, values), most)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def tally(values: pd.Series) -> str:
    """For example "'left' (20), 'right' (3)"."""
    counts = values.astype(object).value_counts()
    return join_some(f"{show(value)} ({count:,})" for value, count in counts.items())


def locate(source: pd.DataFrame, mask: np.ndarray) -> str:
    """For example "7 rows (a.csv row 3, 9; b.csv row 2, 5, 6 and 2 more)"."""
    count = int(mask.sum())
    first = source.iloc[np.flatnonzero(mask)[:5]]
    places = "; ".join(
        f"{f'{file} row' if file else 'index'} {listing(rows)}"
        for file, rows in first.groupby("file", sort=False)["row"]
    )
    rest = f" and {count - len(first):,} more" if count > len(first) else ""
    return f"{plural(count, 'row')} ({places}{rest})"


def unknown_column(name: str, columns: Iterable[str], context: str) -> InputError:
    names = list(columns)
    folded = {column.casefold(): column for column in names}
    near = [folded[match] for match in difflib.get_close_matches(name.casefold(), folded, n=2)]
    hint = f" Did you mean {' or '.join(map(show, near))}?" if near else ""
    return InputError(
        f"There is no column {show(name)} {context}.{hint} The columns are {listing(names, 30)}."
    )

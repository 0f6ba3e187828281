"""A table's column names: from its first row, or as given."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hierddm.data.export import unprotect
from hierddm.data.layout import (
    HEAD_ROWS,
    lacks_header,
)
from hierddm.data.messages import listing
from hierddm.errors import InputError


def unique_names(names: Sequence[str]) -> list[str]:
    unique: dict[str, None] = {}
    for position, given in enumerate(names, start=1):
        name = given.strip() or f"column_{position}"
        while name in unique:
            name += " (again)"
        unique[name] = None
    return list(unique)


def below_header(cells: pd.DataFrame) -> pd.DataFrame:
    header = unprotect(cells.iloc[0].astype("str").str.strip()).tolist()
    body = cells.iloc[1:].set_axis(unique_names(header), axis=1)
    unnamed = [name for name, given in zip(body.columns, header, strict=True) if not given]
    return body.drop(columns=[name for name in unnamed if (body[name] == "").all()])


def under_names(cells: pd.DataFrame, names: Sequence[str], path: Path) -> pd.DataFrame:
    if (width := int((cells != "").any().to_numpy().nonzero()[0].max(initial=0)) + 1) < len(names):
        raise InputError(f"columns= has {len(names)} names, but {path} has {width} columns.")
    header = pd.DataFrame([list(names)], [cells.index[0] - 1], dtype="str")
    return pd.concat([header, cells]).fillna("")


def refuse_missing_header(cells: pd.DataFrame, expected: Sequence[str], path: Path) -> None:
    if lacks_header(cells.head(HEAD_ROWS).to_numpy().tolist(), expected):
        raise InputError(
            f"{path} seems to have no header: it starts with {listing(cells.iloc[0])}. Add a row "
            'of names, or give them in order, as in columns=["condition", "response", "rt"].'
        )

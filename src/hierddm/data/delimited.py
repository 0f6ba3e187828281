"""Text files whose cells are set apart by a character or by spaces."""

import io
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from hierddm.data import limits
from hierddm.data.decoding import read_text
from hierddm.data.headers import below_header, refuse_missing_header, under_names
from hierddm.data.layout import (
    HEAD_ROWS,
    WHITESPACE,
    Layout,
    find_layout,
    layout_without_header,
)
from hierddm.data.limits import check_limit
from hierddm.data.messages import listing
from hierddm.errors import InputError

EPRIME = (
    "An E-Prime run log or .edat file is not a table: merge the runs in E-Merge, then export "
    "them from E-DataAid as tab-delimited text (File > Export)."
)


def read_delimited(
    path: Path,
    expected: Sequence[str],
    separator: str | None,
    encoding: str | None,
    columns: Sequence[str] | None,
) -> pd.DataFrame:
    as_text = {
        "header": None,
        "dtype": "str",
        "na_filter": False,
        "skip_blank_lines": False,
    }
    decoded, assumed = read_text(path, encoding)
    text = decoded.encode()
    del decoded
    lines = [
        line.rstrip("\n") for line in islice(io.TextIOWrapper(io.BytesIO(text), "utf-8"), HEAD_ROWS)
    ]
    if not any(line.strip() for line in lines):
        raise InputError(f"{path} is empty.")
    if "*** Header Start ***" in lines[0]:
        raise InputError(f"Cannot read {path}. {EPRIME}")
    separator = WHITESPACE if separator == " " else separator
    if columns:
        layout = layout_without_header(lines, len(columns), separator)
    else:
        layout = find_layout(lines, expected, separator)
    check_limit(layout.width, limits.MAX_COLUMNS, f"columns in {path}")
    above = layout.header + bool(layout.commented)
    cells = pd.read_csv(
        io.BytesIO(text),
        sep=layout.separator,
        names=range(layout.width),
        skiprows=above,
        skipinitialspace=True,
        nrows=limits.MAX_ROWS + 2,
        **as_text,
    )
    cells.index += above + 1
    if names := columns or layout.commented:
        cells = under_names(cells, names, path)
    else:
        refuse_missing_header(cells, expected, path)
    cells = _without_comments(cells, layout)
    if layout.separator == WHITESPACE:
        _refuse_short_rows(cells, path)
    overflow = cells.columns[layout.named :]
    extra = cells.index[(cells[overflow] != "").any(axis=1)] if len(overflow) else []
    if len(extra):
        body = cells.iloc[1:]
        row_names = len(overflow) == 1 and layout.separator != "," and body[0].is_unique
        if not (row_names and 2 * len(extra) > len(body)):
            raise InputError(
                f"{path} has more cells than column names in row {listing(extra)}. Look for a "
                "decimal comma or a label that needs quotes, or give separator=."
            )
        cells.iloc[0] = ["", *cells.iloc[0, :-1]]  # R's write.table heads no row names
    table = below_header(cells)
    table.attrs["assumed_encoding"] = assumed
    return table


def _without_comments(cells: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """A "#" that opens a row of data belongs to it: a colour, a mask, a spreadsheet's error."""
    marked = cells.iloc[1:][cells[0].iloc[1:].str.startswith("#")]
    filled = (marked != "").sum(axis=1)
    words = marked[0].str.startswith("# ") & (filled < layout.named - 1)
    alone = (marked[0] == "#") & (layout.separator == WHITESPACE)
    comments = marked.index[words | alone | ((filled == 1) & (layout.named > 1))]
    return cells.drop(comments) if len(comments) else cells


def _refuse_short_rows(cells: pd.DataFrame, path: Path) -> None:
    """Spaces cannot mark an empty cell, so the values after one would shift to the left."""
    lengths = ((cells.iloc[1:] != "") * (cells.columns.to_numpy() + 1)).max(axis=1)
    short = lengths.index[(lengths > 0) & (lengths < (cells.iloc[0] != "").sum())]
    if len(short):
        raise InputError(
            f"{path} is separated by spaces and has too few cells in row {listing(short)}. "
            "Write NA in empty cells, or save it as CSV."
        )

"""One file to one table. pandas parses and decodes; this module says what went wrong."""

import csv
import os
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from hierddm.data import limits
from hierddm.data.cells import infer_type, is_text, strip_text
from hierddm.data.export import unprotect
from hierddm.data.layout import HEAD_ROWS, WHITESPACE, find_header, find_layout
from hierddm.data.limits import check_limit
from hierddm.data.messages import listing
from hierddm.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", *WORKBOOKS, *PARQUET)
_OTHER_SOFTWARE = (".xls", ".ods", ".sav", ".mat", ".rds", ".rda", ".rdata", ".psydat", ".json")
_EPRIME = (
    "An E-Prime run log or .edat file is not a table: merge the runs in E-Merge, then export "
    "them from E-DataAid as tab-delimited text (File > Export, with Unicode unticked)."
)


@dataclass(frozen=True)
class FileOptions:
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, str | None):
                raise InputError(f"{name}= must be text, not {value!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal= must be "." or ",", not {self.decimal!r}.')
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '\r\n"'):
            raise InputError(f'separator= must be one character, as in ";": {self.separator!r}.')


def read_table(
    path: str | os.PathLike[str],
    *,
    expected: Sequence[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a delimited text, xlsx or Parquet file as it was saved.

    Titles and empty rows are skipped, and the index is the row number that a spreadsheet shows.
    "007" stays text, and so does "NA" in a column of labels. `expected` names some of the
    columns, which helps to tell the header from a title.
    """
    file = Path(path).expanduser()
    table = read_cells(file, expected, FileOptions(separator, decimal, encoding, sheet))
    if file.suffix.lower() in PARQUET:
        return table
    table = tidy_text(table).dropna(how="all")
    return pd.DataFrame({name: infer_type(column, decimal) for name, column in table.items()})


def tidy_text(table: pd.DataFrame) -> pd.DataFrame:
    """Cells as read from files, without stray spaces or protecting apostrophes."""
    return pd.DataFrame(
        {
            name: unprotect(strip_text(column)) if is_text(column) else column
            for name, column in table.items()
        }
    )


def read_cells(path: Path, expected: Sequence[str], options: FileOptions) -> pd.DataFrame:
    """The rows below the header, indexed by row number. Cells are text, except from Parquet."""
    suffix = path.suffix.lower()
    if suffix.startswith((".edat", ".emrg")):
        raise InputError(f"Cannot read {path}. {_EPRIME}")
    if suffix in _OTHER_SOFTWARE:
        raise InputError(f"Cannot read {path}: save it as CSV or xlsx, or pass a DataFrame.")
    try:
        check_limit(path.stat().st_size / 1e6, limits.MAX_MEGABYTES, f"megabytes in {path}")
        if suffix in PARQUET:
            table = _read_parquet(path)
        elif suffix in WORKBOOKS:
            table = _read_workbook(path, expected, options.sheet)
        else:
            table = _read_delimited(path, expected, options)
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f'{path} is not {options.encoding or "UTF-8"} text. Save it as "CSV UTF-8", or name '
            'its encoding: encoding="cp1252" for Western European Windows, encoding="utf-16" for '
            f'"Unicode text". {_EPRIME if suffix == ".txt" else ""}'.strip()
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # Each format's library has its own exceptions for damaged files.
        raise InputError(f"Cannot read {path} as a table: {str(error).strip()}") from error
    check_limit(len(table), limits.MAX_ROWS, f"rows in {path}")
    return table


def _read_delimited(path: Path, expected: Sequence[str], options: FileOptions) -> pd.DataFrame:
    as_text = {
        "header": None,
        "dtype": "str",
        "na_filter": False,
        "skip_blank_lines": False,
        "encoding": options.encoding or "utf-8-sig",
    }
    lines = pd.read_csv(
        path, sep="\x1f", names=[0], quoting=csv.QUOTE_NONE, nrows=HEAD_ROWS, **as_text
    )[0].tolist()
    if not any(line.strip() for line in lines):
        raise InputError(f"{path} is empty.")
    if "*** Header Start ***" in lines[0]:
        raise InputError(f"Cannot read {path}. {_EPRIME}")
    separator = WHITESPACE if options.separator == " " else options.separator
    layout = find_layout(lines, expected, separator)
    check_limit(layout.width, limits.MAX_COLUMNS, f"columns in {path}")
    cells = pd.read_csv(
        path,
        sep=layout.separator,
        names=range(layout.width),
        skiprows=layout.header,
        skipinitialspace=True,
        nrows=limits.MAX_ROWS + 2,
        **as_text,
    )
    cells.index += layout.header + 1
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
    return _below_header(cells)


def _refuse_short_rows(cells: pd.DataFrame, path: Path) -> None:
    """Spaces cannot mark an empty cell, so the values after one would shift to the left."""
    lengths = ((cells.iloc[1:] != "") * (cells.columns.to_numpy() + 1)).max(axis=1)
    short = lengths.index[(lengths > 0) & (lengths < (cells.iloc[0] != "").sum())]
    if len(short):
        raise InputError(
            f"{path} is separated by spaces and has too few cells in row {listing(short)}. "
            "Write NA in empty cells, or save it as CSV."
        )


def _read_workbook(path: Path, expected: Sequence[str], sheet: str | None) -> pd.DataFrame:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_limit(unpacked / 1e6, limits.MAX_MEGABYTES, f"megabytes in {path}, once unpacked")
    as_text = {"header": None, "dtype": "str", "na_filter": False}
    with pd.ExcelFile(path, engine="openpyxl") as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}, only {listing(book.sheet_names)}.")
        headers = {}
        for name in book.sheet_names if sheet is None else [sheet]:
            head = pd.read_excel(book, name, nrows=HEAD_ROWS, **as_text).fillna("")
            check_limit(head.shape[1], limits.MAX_COLUMNS, f"columns in {path}")
            if not head.empty:
                row, hits = find_header(head.to_numpy().tolist(), expected)
                headers[name] = row, (hits, min(head.shape) > 1)
        if not headers:
            raise InputError(f"{path} is empty.")
        best = max(score for _, score in headers.values())
        names = [name for name, (_, score) in headers.items() if score == best]
        if len(names) > 1:
            raise InputError(f"{path} has tables on the sheets {listing(names)}: give sheet=.")
        cells = pd.read_excel(book, names[0], **as_text).fillna("")
    cells.index += 1
    return _below_header(cells.iloc[headers[names[0]][0] :])


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    check_limit(read_metadata(path).num_rows, limits.MAX_ROWS, f"rows in {path}")
    table = with_plain_columns(pd.read_parquet(path))
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def with_plain_columns(table: pd.DataFrame) -> pd.DataFrame:
    """A typed table with unique text names, named index levels as columns, and no objects."""
    check_limit(table.shape[1], limits.MAX_COLUMNS, "columns")
    columns = [(str(name), column.reset_index(drop=True)) for name, column in table.items()]
    columns += [
        (str(name), pd.Series(table.index.get_level_values(level)))
        for level, name in enumerate(table.index.names)
        if name is not None and name not in table.columns
    ]
    names = _unique_names([name for name, _ in columns])
    return pd.DataFrame(
        {name: _plain(column) for name, (_, column) in zip(names, columns, strict=True)}
    )


def _plain(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.categories
        if levels.dtype.kind in "biuf":
            return column
        labels = strip_text(levels.astype(object).to_series())
        order = labels.dropna().unique()
        codes = pd.Index(order).get_indexer(labels)
        recoded = pd.Series([*codes, -1]).to_numpy()[column.cat.codes]
        return pd.Series(pd.Categorical.from_codes(recoded, order, column.cat.ordered))
    if isinstance(column.dtype, pd.ArrowDtype | pd.SparseDtype):
        column = column.astype(object)
    if column.dtype == object:
        column = column.convert_dtypes()
    return column if column.dtype.kind in "biufMm" else strip_text(column)


def _below_header(cells: pd.DataFrame) -> pd.DataFrame:
    header = unprotect(cells.iloc[0].astype("str").str.strip()).tolist()
    body = cells.iloc[1:].set_axis(_unique_names(header), axis=1)
    unnamed = [name for name, given in zip(body.columns, header, strict=True) if not given]
    return body.drop(columns=[name for name in unnamed if (body[name] == "").all()])


def _unique_names(names: Sequence[str]) -> list[str]:
    unique: dict[str, None] = {}
    for position, given in enumerate(names, start=1):
        name = given.strip() or f"column_{position}"
        while name in unique:
            name += " (again)"
        unique[name] = None
    return list(unique)

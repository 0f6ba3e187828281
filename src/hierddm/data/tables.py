"""One file to one table. pandas parses and decodes; this module says what went wrong."""

import json
import os
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from hierddm.data import limits
from hierddm.data.cells import infer_type, is_text, strip_text
from hierddm.data.delimited import EPRIME, read_delimited
from hierddm.data.export import unprotect
from hierddm.data.headers import below_header, refuse_missing_header, under_names, unique_names
from hierddm.data.layout import (
    HEAD_ROWS,
    find_header,
)
from hierddm.data.limits import check_limit
from hierddm.data.messages import listing
from hierddm.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".iqdat", *WORKBOOKS, *PARQUET)
_OTHER_SOFTWARE = (".xls", ".ods", ".sav", ".mat", ".rds", ".rda", ".rdata", ".psydat")


@dataclass(frozen=True)
class FileOptions:
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    columns: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name != "columns" and not isinstance(value, str | None):
                raise InputError(f"{name}= must be text, not {value!r}.")
        names = [] if self.columns is None else self.columns
        if not isinstance(names, list | tuple) or not all(isinstance(x, str) for x in names):
            raise InputError(f'columns= must list names, as in ["id", "rt"], not {names!r}.')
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
    columns: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read a delimited text, xlsx, Parquet or JSON file as it was saved.

    Titles and empty rows are skipped, and the index is the row number that a spreadsheet shows.
    "007" stays text, and so does "NA" in a column of labels. `expected` names some of the
    columns, which helps to tell the header from a title. `columns` names all of them, for a file
    with no header.
    """
    file = Path(path).expanduser()
    table = read_cells(file, expected, FileOptions(separator, decimal, encoding, sheet, columns))
    if file.suffix.lower() in PARQUET:
        return table
    protected = [name for name, column in table.items() if column.str.match("'[0-9]").any()]
    return pd.DataFrame({
        name: column if name in protected else infer_type(column, decimal)
        for name, column in tidy_text(table).dropna(how="all").items()
    })  # fmt: skip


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
        raise InputError(f"Cannot read {path}. {EPRIME}")
    if suffix in _OTHER_SOFTWARE:
        raise InputError(f"Cannot read {path}: save it as CSV or xlsx, or pass a DataFrame.")
    try:
        check_limit(path.stat().st_size / 1e6, limits.MAX_MEGABYTES, f"megabytes in {path}")
        if suffix in PARQUET:
            table = _read_parquet(path)
        elif suffix in WORKBOOKS:
            table = _read_workbook(path, expected, options)
        elif suffix == ".json":
            table = _read_json(path)
        else:
            table = read_delimited(
                path, expected, options.separator, options.encoding, options.columns
            )
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f'{path} is not {options.encoding or "UTF-8"} text. Save it as "CSV UTF-8", or name '
            'its encoding, as in encoding="gbk" or encoding="utf-16-le".'
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # Each format's library has its own exceptions for damaged files.
        raise InputError(f"Cannot read {path} as a table: {str(error).strip()}") from error
    check_limit(len(table), limits.MAX_ROWS, f"rows in {path}")
    return table


def _read_json(path: Path) -> pd.DataFrame:
    """A list with an object for each row, as jsPsych and OSWeb save."""
    records = json.loads(path.read_bytes())
    if not (isinstance(records, list) and records and all(isinstance(x, dict) for x in records)):
        raise InputError(f"{path} is not a list of rows. Save it as CSV, or pass a DataFrame.")
    check_limit(len({name for record in records for name in record}), limits.MAX_COLUMNS, "columns")
    table = pd.DataFrame(records, pd.RangeIndex(1, len(records) + 1), dtype=object)
    return table.map(str, na_action="ignore").fillna("").astype("str")


def _read_workbook(path: Path, expected: Sequence[str], options: FileOptions) -> pd.DataFrame:
    sheet = options.sheet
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
    cells = cells.iloc[headers[names[0]][0] :]
    if options.columns:
        return below_header(under_names(cells, options.columns, path))
    refuse_missing_header(cells, expected, path)
    return below_header(cells)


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
    names = unique_names([name for name, _ in columns])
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

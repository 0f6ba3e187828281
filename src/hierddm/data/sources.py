"""From a DataFrame, file, glob, folder or list of them to one table of rows."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hierddm.data import limits
from hierddm.data.limits import check_limit
from hierddm.data.rows import Rows, find_column
from hierddm.data.tables import (
    PARQUET,
    SUFFIXES,
    FileOptions,
    read_cells,
    tidy_text,
    with_plain_columns,
)
from hierddm.errors import InputError

type Source = pd.DataFrame | str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def gather(source: Source, needed: Sequence[str], options: FileOptions) -> Rows:
    """All rows of `source`. Every file must have the `needed` columns."""
    if isinstance(source, pd.DataFrame):
        check_limit(len(source), limits.MAX_ROWS, "rows")
        index = source.index
        labels = index.to_flat_index().map(str) if isinstance(index, pd.MultiIndex) else index
        where = pd.DataFrame({"file": "", "row": labels.array}).astype({"file": "category"})
        named = [str(name) for name in index.names if name is not None]
        return Rows(with_plain_columns(source), where, True, options.decimal, index_columns=named)

    paths = find_files(source)
    tables: list[pd.DataFrame] = []
    spellings: dict[str, str] = {}
    total, notes = 0, []
    for path in paths:
        table = read_cells(path, needed, options)
        for name in needed:
            find_column(name, table.columns, f"in {path}")
        # "RT" in one file and "rt" in the next are one column.
        if table.columns.str.lower().is_unique:
            table.columns = [spellings.setdefault(name.lower(), name) for name in table.columns]
        if encoding := table.attrs.pop("assumed_encoding", None):
            notes = [f"Text that is not UTF-8 was read as {encoding}; encoding= names another."]
        tables.append(table)
        total += len(table)
        check_limit(total, limits.MAX_ROWS, "rows")
        check_limit(len(spellings), limits.MAX_COLUMNS, "columns")

    files = np.repeat(np.arange(len(paths)), [len(table) for table in tables])
    joined = pd.concat(tables)
    where = pd.DataFrame(
        {
            "file": pd.Categorical.from_codes(files, _short_names(paths)),
            "row": joined.index.to_numpy(),
        }
    )
    typed = all(path.suffix.lower() in PARQUET for path in paths)
    joined = joined.reset_index(drop=True)
    cells = with_plain_columns(joined) if typed else tidy_text(joined.astype("str"))
    return Rows(cells, where, typed=typed, decimal=options.decimal, notes=notes)


def find_files(source: Source) -> list[Path]:
    entries = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(entries, list | tuple) or not all(
        isinstance(entry, str | os.PathLike) for entry in entries
    ):
        raise InputError(
            "The data must be a pandas DataFrame, a file, a folder, a pattern such as "
            f'"raw/*.csv" or a list of files, not {type(source).__name__}.'
        )
    # A file that two entries name is still one file.
    paths = {path.resolve(): path for entry in entries for path in _expand(Path(entry))}
    if not paths:
        raise InputError("The list of data files is empty.")
    check_limit(len(paths), limits.MAX_FILES, "files")
    return list(paths.values())


def _is_list(path: Path) -> bool:
    """JSON that holds rows opens a list. Settings and sidecar files do not."""
    if path.suffix.lower() != ".json" or not path.is_file():
        return False
    with path.open("rb") as stream:
        return re.match(rb"\W*?\[\s*\{", stream.read(64)) is not None


def _expand(entry: Path) -> list[Path]:
    entry = Path(os.path.expanduser(entry))
    if os.path.isfile(entry):
        return [entry]
    if os.path.isdir(entry):
        everything = map(Path, glob.glob(os.path.join(glob.escape(str(entry)), "*")))
        found = [path for path in everything if path.suffix.lower() in SUFFIXES or _is_list(path)]
        problem = f"The folder {entry} has no file that ends in {', '.join(SUFFIXES)}."
    else:
        found = [Path(match) for match in glob.glob(str(entry), recursive=True)]
        problem = f"There is no file or folder that matches {entry}."
    # Excel keeps a lock file, ~$name.xlsx, beside each open workbook.
    found = [path for path in found if path.is_file() and not path.name.startswith("~$")]
    if not found:
        raise InputError(problem)
    return sorted(found, key=natural_order)


def natural_order(path: Path | str) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(path)), str(path)


def _short_names(paths: Sequence[Path]) -> list[str]:
    """Names below the files' common folder: a saved fit should not reveal the rest of the path."""
    full = [Path(os.path.abspath(path)) for path in paths]
    root = os.path.commonpath([path.parent for path in full])
    return [path.relative_to(root).as_posix() for path in full]

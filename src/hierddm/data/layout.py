"""Where the table is in a file's first rows: its separator, and its header below any title."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

HEAD_ROWS = 100
WHITESPACE = r"\s+"
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)

_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")
# Programs log whole web pages and pictures in a cell, far beyond the csv module's own limit.
csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))


@dataclass(frozen=True)
class Layout:
    separator: str
    header: int  # rows above the header
    named: int  # cells in the header
    width: int  # cells in the longest row seen
    commented: tuple[str, ...] = ()  # the header's names, if it is written as a comment


def find_header(rows: Sequence[Sequence[str]], expected: Sequence[str]) -> tuple[int, int]:
    """The position of the header, and how many of the `expected` names it holds.

    Of the rows that hold the most of them, it is the first that is about as full as the data.
    """
    wanted = {name.strip().casefold() for name in expected}
    cells = [[cell.strip().casefold() for cell in row if cell.strip()] for row in rows]
    hits = [len(wanted.intersection(row)) for row in cells]
    most = max(hits, default=0)
    candidates = [index for index, row in enumerate(cells) if row and hits[index] == most]
    if not candidates:
        return 0, 0
    widths = sorted(len(cells[index]) for index in candidates)
    typical = widths[len(widths) // 2]
    # One cell short is allowed: row names have no heading.
    enough = max(typical - 1, min(typical, 3))
    return next(index for index in candidates if len(cells[index]) >= enough), most


def find_layout(lines: Sequence[str], expected: Sequence[str], separator: str | None) -> Layout:
    """Choose the separator under which a header and rows of its own width appear."""
    best: tuple[tuple[float, ...], Layout] | None = None
    for candidate in _SEPARATORS if separator is None else (separator,):
        rows = _split(lines, candidate)
        commented = _uncomment_header(lines, rows, candidate)
        header, hits = find_header(rows, expected)
        names = rows[header]
        body = [row for row in rows[header + 1 :] if any(row)]
        split = len(names) > 1 and not all(name[0].isdigit() for name in names[1:] if name)
        alike = sum(len(row) > 1 and abs(len(row) - len(names)) <= 1 for row in body)
        regular = split and alike >= 0.5 * len(body)
        whole = header == 0 and len(names) > 1 and {len(row) for row in body} == {len(names)}
        quotes_kept = not any(name.count('"') % 2 for name in names)
        # "left hand,0.5" also splits at its space, so spaces are the last resort.
        shape = (whole or regular, candidate != WHITESPACE, bool(body), -header, whole, quotes_kept)
        score = (hits, *shape, len(names))
        if best is None or score > best[0]:
            width = max(map(len, rows[header:]), default=1)
            in_comment = tuple(names) if header == commented else ()
            best = score, Layout(candidate, header, len(names), width, in_comment)
    assert best is not None
    return best[1]


def _uncomment_header(lines: Sequence[str], rows: list[list[str]], separator: str) -> int | None:
    """fast-dm and NumPy write "# response time" above the numbers, with spaces whatever separates
    those. If the last of the opening comments is such a line, put its names in `rows`."""
    first = next((k for k, line in enumerate(lines) if line.strip()[:1] not in ("#", "")), 0)
    comments = [k for k in range(first) if lines[k].strip()]
    if not comments or len(rows) != len(lines):
        return None
    text, data = lines[comments[-1]].strip().lstrip("#").strip(), rows[first]
    for names in (_split([text], separator)[0], text.split()):
        if len(names) == len(data) > 1 and lacks_header(rows[first:], ()):
            rows[:first] = [[] for _ in range(first)]
            rows[comments[-1]] = names
            return comments[-1]
    return None


def lacks_header(rows: Sequence[Sequence[str]], expected: Sequence[str]) -> bool:
    """Whether the first row has a number above every column of numbers, and no expected name."""
    first, *body = [row for row in rows if any(row)] or [[]]
    if {name.strip().casefold() for name in expected} & {x.strip().casefold() for x in first}:
        return False
    columns = (
        ([row[k] for row in body if row[k:] and row[k].strip()], x) for k, x in enumerate(first)
    )
    above_numbers = [x for cells, x in columns if cells and _are_mostly_numbers(cells)]
    return bool(above_numbers) and all(_NUMBER.fullmatch(x.strip()) for x in above_numbers)


def _are_mostly_numbers(cells: Sequence[str]) -> bool:
    return sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells) > len(cells) / 2


def layout_without_header(lines: Sequence[str], width: int, separator: str | None) -> Layout:
    """Choose the separator under which most rows have `width` cells."""
    data = [line for line in lines if line.split()[:1] not in (["#"], [])]
    splits = {x: _split(data, x) for x in (_SEPARATORS if separator is None else (separator,))}

    def fit(candidate: str) -> tuple[int, int]:
        widths = [len(row) for row in splits[candidate]]
        return widths.count(width), sum(widths)

    best = max(splits, key=fit)
    rows = _split(lines, best)
    widest = max(width, *map(len, rows))
    return Layout(best, 0, width, widest)


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    if separator == WHITESPACE:
        lines, separator = [" ".join(line.split()) for line in lines], " "
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))

"""Where the table is in a file's first rows: its separator, and its header below any title."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass

HEAD_ROWS = 100
WHITESPACE = r"\s+"
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)


@dataclass(frozen=True)
class Layout:
    separator: str
    header: int  # rows above the header
    named: int  # cells in the header
    width: int  # cells in the longest row seen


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
        header, hits = find_header(rows, expected)
        names = rows[header] if rows else []
        body = [row for row in rows[header + 1 :] if any(row)]
        split = len(names) > 1 and not all(name[0].isdigit() for name in names[1:] if name)
        alike = sum(len(row) > 1 and abs(len(row) - len(names)) <= 1 for row in body)
        regular = split and alike >= 0.5 * len(body)
        # "left hand,0.5" also splits at its space, so spaces are the last resort.
        score = (hits, regular, candidate != WHITESPACE, bool(body), -header, len(names))
        if best is None or score > best[0]:
            width = max(map(len, rows[header:]), default=1)
            best = score, Layout(candidate, header, len(names), width)
    assert best is not None
    return best[1]


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    if separator == WHITESPACE:
        lines, separator = [" ".join(line.split()) for line in lines], " "
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []

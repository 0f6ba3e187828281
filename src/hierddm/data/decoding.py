"""A text file's characters."""

import unicodedata
from pathlib import Path

from bs4.dammit import UnicodeDammit

WESTERN = "windows-1252"


def read_text(path: Path, encoding: str | None = None) -> tuple[str, str | None]:
    """By the byte-order mark, else as UTF-8, else as Western European, which is then returned too.

    Raises:
        UnicodeError: If it is none of these, or not in `encoding`.
    """
    content, assumed = path.read_bytes(), None
    if encoding or not content:
        text = content.decode(encoding or "utf-8").removeprefix("\ufeff")
    else:
        decoded = UnicodeDammit(content, user_encodings=["utf-8", WESTERN])
        text, assumed = decoded.unicode_markup or "", decoded.original_encoding
        # UTF-16 without its mark is full of NULs.
        if decoded.contains_replacement_characters or 4 * text.count("\0") > len(text):
            raise UnicodeError("unknown encoding")
    # macOS stores an accent apart from its letter, and no one types it so.
    text = unicodedata.normalize("NFC", text.replace("\0", ""))
    return text, WESTERN if assumed == WESTERN else None

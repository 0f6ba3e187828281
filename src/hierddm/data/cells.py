"""What a cell means: a number, a label or nothing.

Labels are handled once per distinct value, so the cost hardly grows with the number of rows.
"""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

# "none" is left out: next to numbers it is as likely to be a level (no cue, no dose) as a gap.
NOT_AVAILABLE = frozenset({"na", "nan", "n/a", "#n/a", "<na>", "null", "#null!", "."})
NO_ANSWER = NOT_AVAILABLE | {"none", "[]", "undefined", "-", "--"}

_NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[iI]nf)"
# Leading zeros, or more digits than a float holds, mark a code rather than a quantity.
_CODE = r"0[0-9]+|[0-9]{16,}"
_MAYBE_CODE = r"[0-9]+\.[0-9]{0,3}[1-9]0{0,3}|[0-9]+[eE][0-9]+"
_GROUPED = r"[+-]?[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})+(?:[{decimal}][0-9]*)?"
_SPACES = " '\u00a0\u202f\u2019"


def label_key(value: Any, match_case: bool = False, as_code: bool = False) -> str:
    """One spelling for values that mean the same: 1, 1.0, "1" and True; "Word" and " word".
    As codes, "1.1" and "1.10" differ."""
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if value is None or value is pd.NA or value != value:
        return ""
    text = unicodedata.normalize("NFC", str(value)).strip()
    number = text.replace(",", ".").replace("\u2212", "-")
    code = re.fullmatch(_CODE, text) or (as_code and re.fullmatch(_MAYBE_CODE, text))
    if re.fullmatch(_NUMBER, number) and not code:
        return f"{float(number) + 0.0:.15g}"
    return {"true": "1", "false": "0"}.get(text.casefold(), text if match_case else text.casefold())


def per_level(column: pd.Series, function: Callable[[Any], Any], dtype: Any = object) -> np.ndarray:
    """`function` of every cell, called once per distinct value, and with None for empty cells."""
    codes, levels = pd.factorize(column)
    return np.array([*map(function, levels.tolist()), function(None)], dtype=dtype)[codes]


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def strip_text(column: pd.Series) -> pd.Series:
    """Text without stray spaces, and with empty cells missing."""
    stripped = column.astype("str").str.strip()
    return stripped.mask(stripped == "")


def merge_spellings(counts: pd.Series) -> dict[str, str]:
    """From the count of each label, the commonest spelling of any that differ only in case, width
    or a full stop."""
    folded = counts.index.str.normalize("NFKC").str.lower()
    folded = folded.str.replace(r"([a-z])\.$", r"\1", regex=True)
    if folded.is_unique:
        return {}
    # Ties go to the lower-case spelling, so that the order of rows changes nothing.
    ranked = pd.DataFrame({"label": counts.index, "count": counts.to_numpy(), "key": folded})
    ranked = ranked.sort_values(["count", "label"], ascending=False)
    ranked["usual"] = ranked.groupby("key")["label"].transform("first")
    return ranked[ranked["label"] != ranked["usual"]].set_index("label")["usual"].to_dict()


def to_numbers(column: pd.Series, decimal: str | None = None) -> np.ndarray:
    """Floats, with NaN for whatever is not a number."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan, copy=True)
    if pd.api.types.is_timedelta64_dtype(column):
        return column.dt.total_seconds().to_numpy(copy=True)
    codes, levels = pd.factorize(column.astype("str"))
    text = _with_decimal_points(pd.Series(levels).str.replace("\u2212", "-"), decimal)
    numbers = text.where(text.str.fullmatch(_NUMBER)).astype("float64")
    return np.append(numbers.to_numpy(), np.nan)[codes]


def _with_decimal_points(text: pd.Series, decimal: str | None) -> pd.Series:
    """Rewrite 0,5 and 1,234.5. A 1,234 that nothing else in the column explains is left alone."""
    if not text.str.contains(f"[,{_SPACES}]" if decimal is None else f"[,.{_SPACES}]").any():
        return text
    text = _ungroup(text, _SPACES, ".,")
    if decimal is None:
        commas = text[text.str.fullmatch(r"[+-]?[0-9.]*,[0-9,.]+(?:[eE][+-]?[0-9]+)?")]
        if not commas.str.fullmatch(_GROUPED.format(mark=",", decimal=".")).all():
            # Some files of a folder may have points, and those are not thousands marks.
            both = text.str.contains(",", regex=False)
            return text.mask(both, _ungroup(text, ".", ",").str.replace(",", "."))
        if not text.str.contains(r"[0-9]\.[0-9]").any():
            return text
    if decimal == ",":
        return _ungroup(text, ".", ",").str.replace(",", ".")
    return _ungroup(text, ",", ".")


def _ungroup(text: pd.Series, mark: str, decimal: str) -> pd.Series:
    grouped = text.str.fullmatch(_GROUPED.format(mark=mark, decimal=decimal))
    return text.mask(grouped, text.str.replace(f"[{mark}]", "", regex=True))


def first_of_lists(column: pd.Series) -> pd.Series:
    """ "['f', 'j']" as "f", which is how PsychoPy stores all keys and their times."""
    listed = column.str.startswith("[", na=False) & column.str.endswith("]", na=False)
    first = column[listed].str.extract(r"""^\[\s*(?:u?['"](.*?)['"]|([^,\]]*))""").bfill(axis=1)[0]
    return column.mask(listed, strip_text(first))


def is_one_of(column: pd.Series, words: frozenset[str]) -> np.ndarray:
    """Whether each cell is empty or, in any letter case, one of `words`."""
    if pd.api.types.is_numeric_dtype(column):
        return column.isna().to_numpy()
    return (column.isna() | column.astype("str").str.lower().isin(words)).to_numpy()


def clashing_codes(levels: pd.Series, numbers: np.ndarray) -> np.ndarray:
    """Which of these distinct labels would become one as `numbers`, as 1.1 and 1.10 would."""
    alike = pd.Series(numbers).duplicated(keep=False).to_numpy() & ~np.isnan(numbers)
    if not alike.any():
        return alike
    keys = levels[alike].map(lambda label: label_key(label, as_code=True))
    alike[alike] = keys.groupby(numbers[alike]).transform("nunique") > 1
    return alike


def holds_codes(column: pd.Series, files: pd.Series | None) -> bool:
    """Whether labels clash as numbers. Files may differ in how they write a number, so the clash
    must lie within one, unless each file has a single label."""
    file = 0 if files is None else files.cat.codes
    pairs = pd.DataFrame({"label": column, "file": file}).dropna().drop_duplicates()
    parts = (
        pairs.groupby("file")["label"]
        if pairs["file"].duplicated().any()
        else [(0, pairs["label"].drop_duplicates())]
    )
    return any(clashing_codes(labels, to_numbers(labels)).any() for _, labels in parts)


def infer_type(
    column: pd.Series, decimal: str | None = None, files: pd.Series | None = None
) -> pd.Series:
    """A text column as numbers or Booleans, if all of it reads that way. Unless `decimal` is given,
    codes that would become one number stay text."""
    codes, distinct = pd.factorize(column)
    levels = pd.Series(distinct, dtype="str")
    given = ~is_one_of(levels, NOT_AVAILABLE)
    if not given.any() or levels.str.fullmatch(_CODE).any():
        return column
    complete = given.all() and (codes >= 0).all()
    lower = levels.str.lower()
    if lower[given].isin(["true", "false"]).all():
        truth = (lower == "true").astype("boolean").where(given).array.take(codes, allow_fill=True)
        return pd.Series(truth, index=column.index, dtype=bool if complete else "boolean")
    numbers = to_numbers(levels, decimal)
    if np.isnan(numbers[given]).any():
        return column
    if decimal is None and clashing_codes(levels, numbers).any() and holds_codes(column, files):
        return column
    values = pd.Series(np.append(numbers, np.nan)[codes], index=column.index)
    whole = complete and (np.abs(numbers) < 1e15).all() and (numbers % 1 == 0).all()
    return values.astype("int64") if whole else values

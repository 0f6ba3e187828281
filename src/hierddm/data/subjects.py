"""Whose trial each row is."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from hierddm.data import limits
from hierddm.data.limits import check_limit
from hierddm.data.messages import listing, show
from hierddm.data.rows import Rows
from hierddm.errors import InputError

ONLY_SUBJECT = 1
SUBJECT_NAMES = ("subject", "participant", "subj_idx", "subject_nr", "subject_id", "participant_id")
SUBJECT_PATTERNS = (
    *SUBJECT_NAMES,
    r"(subj|sub|sbj|pp|ppt|participant|subject|person)([ _.]?private)?[ _.]?(id|nr|no|num|number)?",
    "id|pid|prolific_pid|workerid",
)
"""For a whole lower-case column name, the surest first."""
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(?:[.,]0+)?")
_EXPONENT = re.compile(r"[1-9](\.[0-9]+)?e\+0[0-9]")  # R writes 100000 as 1e+05
_GAP = re.compile(r"NA|NaN|nan|#N/A|#[A-Z/0]+[!?]")


def name_subjects(rows: Rows, columns: Sequence[str], from_file: bool | str) -> None:
    """Give each row its id as text, missing where any part of it is."""
    parts = [rows.cells[column] for column in columns]
    rows.are_codes |= dict.fromkeys(columns, True)
    if from_file:
        parts.append(_ids_in_file_names(rows.source["file"], from_file))
    texts = [_as_ids(part) for part in parts]
    if not texts:
        texts = [pd.Series(str(ONLY_SUBJECT), rows.cells.index, dtype="str")]
    joined = texts[0]
    for text in texts[1:]:
        joined = joined + "_" + text
    if len(texts) > 1:
        combinations = pd.concat(texts, axis=1, ignore_index=True).dropna().drop_duplicates()
        if len(combinations) != joined.nunique():
            raise InputError(
                f"Joining {listing(columns)} with '_' gives two people the same id: "
                "use recode= to take the underscores out of one column."
            )
    rows.derived["subject"] = joined


def settle_subjects(rows: Rows, columns: Sequence[str], from_file: bool | str) -> None:
    """Check the kept rows' ids, and make them integers if all are whole numbers."""
    ids = rows.derived["subject"]
    codes, distinct = pd.factorize(ids)
    words = [text for text in distinct if not text.isdigit()]
    # "NA" may be someone's initials, but not among numbers.
    if 0 < len(words) < len(distinct) and all(_GAP.fullmatch(text) for text in words):
        ids = ids.mask(ids.isin(words))
    if ids.isna().any():
        raise InputError(
            f"The subject ({listing(columns)}) is missing in {rows.locate(ids.isna().to_numpy())}. "
            f"Fill it in, or drop those rows with dropna={list(columns)}."
        )
    check_limit(len(distinct), limits.MAX_SUBJECTS, "subjects (is subject= the right column?)")
    own_text = rows.typed and any(
        pd.api.types.is_string_dtype(rows.cells[column].dropna()) for column in columns
    )
    if not own_text and all(_WHOLE.fullmatch(text) for text in distinct):
        distinct = distinct.astype("int64")
        rows.derived["subject"] = distinct.to_numpy()[codes]
        rows.dropped = [
            (reason, int(text) if _WHOLE.fullmatch(str(text)) else text, count)
            for reason, text, count in rows.dropped
        ]
    if len(columns) == 1 and not from_file:
        rows.cells[columns[0]] = rows.derived["subject"]
    rows.derived["person"] = distinct.argsort().argsort()[codes]


def refuse_pooling(rows: Rows) -> None:
    """For trials that were given no subject."""
    pooled = "If all trials are one person's, or are to be pooled, give subject=[]."
    names = [
        x for pattern in SUBJECT_PATTERNS for x in rows.cells if re.fullmatch(pattern, x.lower())
    ]
    counts = {name: rows.cells[name].nunique() for name in names}
    for name, count in counts.items():
        if 1 < count <= len(rows) / 5:
            raise InputError(
                f"{show(name)} seems to name {count:,} people, who would be fitted as one. Give "
                f"subject={show(name)}. {pooled}"
            )
    if (files := rows.source["file"].nunique()) > 1 and 1 not in counts.values():
        raise InputError(
            f"The {files:,} files would be fitted as one person's. Give subject= a column, or "
            f"subject_from_file=True. {pooled}"
        )


def _as_ids(column: pd.Series) -> pd.Series:
    codes, levels = pd.factorize(column)
    texts = pd.array([_id_text(level) for level in levels.tolist()], dtype="str")
    return pd.Series(texts.take(codes, allow_fill=True), column.index)


def _id_text(value: Any) -> str:
    if _EXPONENT.fullmatch(str(value)):
        value = float(value)
    whole = _WHOLE.fullmatch(str(value))
    return whole[1] if whole else str(value)


def _ids_in_file_names(files: pd.Series, pattern: bool | str) -> pd.Series:
    if (files == "").any():
        raise InputError("subject_from_file= needs files. For a DataFrame, use subject=.")
    names = files.unique().tolist()
    if pattern is True:
        ids = [str(PurePosixPath(name).with_suffix("")) for name in names]
    elif isinstance(pattern, str) and pattern.count("{subject}") == 1 and pattern.count("*") <= 3:
        expression = re.escape(pattern).replace(r"\*", ".*?").replace(r"\{subject\}", "([^/]+?)")
        ids = [_match_id(expression, name, pattern) for name in names]
    else:
        raise InputError(
            'subject_from_file= is True, or a pattern such as "sub-{subject}_*.csv" with '
            f"{{subject}} once and at most three *, not {show(pattern)}."
        )
    return files.astype("str").map(dict(zip(names, ids, strict=True)))


def _match_id(expression: str, name: str, pattern: str) -> str:
    path = PurePosixPath(name)
    for form in (path.stem, path.name, name):
        if found := re.fullmatch(expression, form, re.IGNORECASE):
            return found[1]
    raise InputError(f"The file name {name} does not fit subject_from_file={show(pattern)}.")

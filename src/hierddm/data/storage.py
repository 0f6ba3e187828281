"""DataFrames as JSON-safe data or as Parquet, and back, exactly and without pickle."""

import base64
import io
import math
from typing import Any

import numpy as np
import pandas as pd

_ARRAY_KINDS = "biufMm"


def encode_frame(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return [{"name": name, **encode_column(column)} for name, column in frame.items()]


def decode_frame(columns: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame({column["name"]: decode_column(column) for column in columns})


def to_parquet(frame: pd.DataFrame) -> bytes:
    """A column of mixed types or of categories is text there, with its exact form beside it."""
    odd = [name for name, dtype in frame.dtypes.items() if dtype in ("object", "category")]
    plain = frame.astype(dict.fromkeys(odd, "str")).rename(columns=str).reset_index(drop=True)
    plain.attrs = {"exact": {str(name): encode_column(frame[name]) for name in odd}}
    return plain.to_parquet(index=False)


def from_parquet(content: bytes) -> pd.DataFrame:
    frame = pd.read_parquet(io.BytesIO(content))
    for name, stored in frame.attrs.pop("exact").items():
        frame[name] = decode_column(stored)
    return frame


def encode_column(column: pd.Series) -> dict[str, Any]:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in _ARRAY_KINDS:
        return _pack(column.to_numpy())
    if isinstance(dtype, pd.CategoricalDtype):
        return {
            "codes": _pack(column.cat.codes.to_numpy()),
            "categories": encode_column(dtype.categories.to_series()),
            "ordered": bool(dtype.ordered),
        }
    codes, levels = pd.factorize(column)
    return {
        "codes": _pack(codes.astype(np.min_scalar_type(-len(levels) - 1))),
        "levels": [plain_value(level) for level in levels.tolist()],
        "dtype": str(dtype),
    }


def decode_column(stored: dict[str, Any]) -> pd.Series:
    if "bytes" in stored:
        return pd.Series(_unpack(stored))
    codes = _unpack(stored["codes"])
    if "categories" in stored:
        categories = pd.Index(decode_column(stored["categories"]))
        return pd.Series(pd.Categorical.from_codes(codes, categories, stored["ordered"]))
    levels = [float(x["float"]) if isinstance(x, dict) else x for x in stored["levels"]]
    # Code -1, a missing value, takes the None at the end.
    return pd.Series([*levels, None], dtype=stored["dtype"]).take(codes).reset_index(drop=True)


def plain_value(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    return value if isinstance(value, str | int | float) else str(value)


def _pack(array: np.ndarray) -> dict[str, Any]:
    return {"dtype": array.dtype.str, "bytes": base64.b64encode(array.tobytes()).decode("ascii")}


def _unpack(stored: dict[str, Any]) -> np.ndarray:
    dtype = np.dtype(stored["dtype"])
    if dtype.kind not in _ARRAY_KINDS:
        raise ValueError(f"unexpected type {dtype}")
    return np.frombuffer(base64.b64decode(stored["bytes"]), dtype).astype(dtype.newbyteorder("="))

"""DataFrames as JSON-safe data and back, exactly and without pickle."""

import base64
import math
from typing import Any

import numpy as np
import pandas as pd

_ARRAY_KINDS = "biufMm"


def encode_frame(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return [{"name": name, **_encode(column)} for name, column in frame.items()]


def decode_frame(columns: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame({column["name"]: _decode(column) for column in columns})


def _encode(column: pd.Series) -> dict[str, Any]:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in _ARRAY_KINDS:
        return _pack(column.to_numpy())
    if isinstance(dtype, pd.CategoricalDtype):
        return {
            "codes": _pack(column.cat.codes.to_numpy()),
            "categories": _encode(dtype.categories.to_series()),
            "ordered": bool(dtype.ordered),
        }
    codes, levels = pd.factorize(column)
    return {
        "codes": _pack(codes.astype(np.min_scalar_type(-len(levels) - 1))),
        "levels": [_plain(level) for level in levels.tolist()],
        "dtype": str(dtype),
    }


def _decode(stored: dict[str, Any]) -> pd.Series:
    if "bytes" in stored:
        return pd.Series(_unpack(stored))
    codes = _unpack(stored["codes"])
    if "categories" in stored:
        categories = pd.Index(_decode(stored["categories"]))
        return pd.Series(pd.Categorical.from_codes(codes, categories, stored["ordered"]))
    levels = [float(x["float"]) if isinstance(x, dict) else x for x in stored["levels"]]
    # Code -1, a missing value, takes the None at the end.
    return pd.Series([*levels, None], dtype=stored["dtype"]).take(codes).reset_index(drop=True)


def _plain(value: Any) -> Any:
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

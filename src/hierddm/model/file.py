"""Model files: TOML tables of keywords. Reading one runs no code."""

import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from inspect import signature
from pathlib import Path
from typing import Any

from hierddm.data.decoding import read_text
from hierddm.data.reading import read_trials
from hierddm.errors import InputError
from hierddm.model.settings import Settings
from hierddm.model.spec import Spec

TABLES = ("data", "model", "fit", "quantiles", "truth")
FIT_KEYS = tuple(field.name for field in fields(Settings))
MOST_BYTES = 1_000_000


@dataclass(frozen=True)
class ModelFile:
    data: dict[str, Any]
    spec: Spec
    fit: dict[str, Any]
    quantiles: dict[str, Any]
    truth: dict[str, Any]
    """Values to simulate from."""


def check_keys(table: Mapping[str, Any], known: Iterable[str], where: str) -> None:
    known = list(known)
    for key in table:
        if key not in known:
            near = get_close_matches(key.lower(), known, 1)
            hint = f"Did you mean {near[0]!r}? " if near else ""
            raise InputError(
                f"{where} has an unknown key {key!r}. {hint}It takes: {', '.join(known)}."
            )


def keywords_of(function: Callable[..., Any]) -> list[str]:
    return [name for name, p in signature(function).parameters.items() if p.kind == p.KEYWORD_ONLY]


def read_model_file(path: str | Path) -> ModelFile:
    try:
        if Path(path).stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is over 1 MB, too large for a model file. Is it the data?")
        tables = tomllib.loads(re.sub("\r\n?", "\n", read_text(Path(path))[0]))
    except OSError as error:
        raise InputError(f"The model file {path} cannot be read: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a TOML file: {error}. Formulas and labels need plain quotes, "
            'as in v = "0 + condition".'
        ) from None
    check_keys(tables, TABLES, str(path))
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise InputError(f"In {path}, {name} must be a table: write [{name}] on its own line.")
    data, model, fit, quantiles, truth = (tables.get(name, {}) for name in TABLES)
    check_keys(data, keywords_of(read_trials), f"[data] in {path}")
    check_keys(fit, FIT_KEYS, f"[fit] in {path}")
    return ModelFile(data, Spec.from_keywords(model), fit, quantiles, truth)

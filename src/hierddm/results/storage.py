"""A fit in one NetCDF file: ArviZ's groups, and a `hierddm` group that the fit is rebuilt from.

The file holds numbers and JSON. Opening it runs no code.
"""

import json
import sys
import threading
import zlib
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from hierddm.data.files import replacing
from hierddm.data.trials import Trials
from hierddm.errors import InputError
from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws
from hierddm.model.settings import Diagnostics, Settings
from hierddm.model.spec import Spec
from hierddm.results.tree import SAMPLE

FORMAT_VERSION = 1
MOST_TRIAL_BYTES = 4_000_000_000
_SAVING = threading.Lock()


@dataclass(frozen=True)
class Record:
    """All that a fit is."""

    model: BoundModel
    draws: Draws
    settings: Settings
    diagnostics: Diagnostics
    provenance: dict[str, str | float]
    """Library versions, and the seconds that sampling took."""


def _without_dask() -> AbstractContextManager[Any]:
    """On a worker, xarray asks the cluster for a write lock, which fails for a file in memory."""
    dask = sys.modules.get("dask")
    return dask.config.set(scheduler="synchronous") if dask else nullcontext()


def save_record(record: Record, tree: xr.DataTree, path: Path) -> None:
    design = record.model.design
    trials = zlib.compress(json.dumps(design.trials.to_dict()).encode(), 1)
    described = {
        "model": design.spec.keywords(),
        "settings": asdict(record.settings),
        "diagnostics": asdict(record.diagnostics),
        "provenance": record.provenance,
    }
    tree = tree.copy()
    tree.attrs["format_version"] = FORMAT_VERSION
    tree["hierddm"] = xr.Dataset(
        {
            "coefficients": (
                (*SAMPLE, "k"),
                np.concatenate([record.draws.spread, record.draws.x], 2),
            ),
            "trials": ("byte", np.frombuffer(trials, np.uint8)),
        },
        attrs={"contaminant_max": design.longest}
        | {k: json.dumps(v) for k, v in described.items()},
    )
    # HDF5 can crash on a full disk, so Python does the writing.
    with _SAVING, _without_dask():
        content = tree.to_netcdf(engine="h5netcdf")
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def _rebuild(tree: xr.DataTree) -> Record:
    own = tree["hierddm"].to_dataset()
    text = zlib.decompressobj().decompress(own["trials"].values.tobytes(), MOST_TRIAL_BYTES)
    keywords, settings, diagnostics, provenance = (
        json.loads(own.attrs[name]) for name in ("model", "settings", "diagnostics", "provenance")
    )
    model = BoundModel.build(Spec.from_keywords(keywords), Trials.from_dict(json.loads(text)))
    spread, x = np.split(own["coefficients"].values, [model.variation.size], axis=2)
    if x.shape[2] != model.design.size:
        raise ValueError("its draws do not match its model")
    statistics = {str(name): array.values for name, array in tree["sample_stats"].data_vars.items()}
    draws = Draws(x.copy(), spread.copy(), **statistics)
    return Record(model, draws, Settings(**settings), Diagnostics(**diagnostics), provenance)


def load_record(path: Path) -> Record:
    if not path.is_file():
        raise InputError(f"There is no file {path}. A run that was cut short leaves no fit.")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            version = tree.attrs["format_version"]
            if version <= FORMAT_VERSION:
                return _rebuild(tree)
    except (OSError, LookupError, TypeError, ValueError, zlib.error) as error:
        raise InputError(f"{path} is not a hierddm fit, or it is damaged ({error}).") from error
    raise InputError(
        f"{path} has format {version}, and this hierddm reads up to {FORMAT_VERSION}. Upgrade it."
    )

"""A fit in one NetCDF file: ArviZ's groups, and a `hierddm` group that the fit is rebuilt from.

The file holds numbers, JSON and Parquet. Opening it runs no code.
"""

import json
import sys
import threading
import zlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from hierddm.data.storage import from_parquet, to_parquet
from hierddm.data.trials import TABLES, Trials
from hierddm.errors import InputError
from hierddm.model.bound import BoundModel
from hierddm.model.draws import Draws
from hierddm.model.settings import Diagnostics, Settings
from hierddm.results.storage.format1 import migrated
from hierddm.results.storage.resolved import coefficient_names, read_model, write_model
from hierddm.results.tree import SAMPLE

FORMAT_VERSION = 2
_SAVING = threading.Lock()


@dataclass(frozen=True)
class Record:
    """All that a fit is."""

    model: BoundModel
    draws: Draws
    settings: Settings
    diagnostics: Diagnostics
    provenance: dict[str, str | float]
    """Library versions, the seconds that sampling took, and what the sampler chose."""


def _without_dask() -> AbstractContextManager[Any]:
    """On a worker, xarray asks the cluster for a write lock, which fails for a file in memory."""
    dask = sys.modules.get("dask")
    return dask.config.set(scheduler="synchronous") if dask else nullcontext()


def record_bytes(record: Record, tree: xr.DataTree, keep_columns: Iterable[str] = ()) -> bytes:
    """The content of a saved fit. HDF5 can crash on a full disk, so Python does the writing."""
    design = record.model.design
    trials = design.trials.for_saving(design.spec.columns, keep_columns)
    described = {
        "model": write_model(record.model),
        "trials": trials.about(),
        "settings": asdict(record.settings),
        "diagnostics": asdict(record.diagnostics),
        "provenance": record.provenance,
    }
    contents = {name: to_parquet(getattr(trials, name)) for name in TABLES}
    contents["description"] = json.dumps(described, default=lambda x: x.tolist()).encode()
    contents["coefficient_names"] = json.dumps(coefficient_names(record.model)).encode()
    own: dict[str, Any] = {
        name: (f"{name}_byte", np.frombuffer(content, np.uint8))
        for name, content in contents.items()
    }
    own["coefficients"] = (*SAMPLE, "k"), np.concatenate([record.draws.spread, record.draws.x], 2)
    tree = tree.copy()
    tree.attrs["format_version"] = FORMAT_VERSION
    tree["hierddm"] = xr.Dataset(own)
    # Ctrl-C reaches only the main thread, and inside HDF5 it would leave a trail of tracebacks.
    with _SAVING, _without_dask(), ThreadPoolExecutor(1) as thread:
        return bytes(thread.submit(tree.to_netcdf, engine="h5netcdf").result())


def _rebuild(tree: xr.DataTree) -> Record:
    own = tree["hierddm"].to_dataset()
    if tree.attrs["format_version"] == 1:
        model = migrated(own)
        described = {k: json.loads(own.attrs[k]) for k in ("settings", "diagnostics", "provenance")}
    else:
        described = json.loads(own["description"].values.tobytes())
        tables = {name: from_parquet(own[name].values.tobytes()) for name in TABLES}
        model = read_model(described["model"], Trials.from_parts(described["trials"], tables))
    spread, x = np.split(own["coefficients"].values, [model.variation.size], axis=2)
    if x.shape[2] != model.design.size:
        raise ValueError("its draws do not match its model")
    statistics = {str(name): array.values for name, array in tree["sample_stats"].data_vars.items()}
    draws = Draws(x.copy(), spread.copy(), **statistics)
    settings, diagnostics = (
        Settings(**described["settings"]),
        Diagnostics(**described["diagnostics"]),
    )
    return Record(model, draws, settings, diagnostics, described["provenance"])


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

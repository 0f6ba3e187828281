"""Four public data sets, downloaded on first use, checked against their checksums, and cached.

from hierddm import datasets

trials = datasets.trials("speed_acc")
print(datasets.credit("speed_acc"))
"""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import pandas as pd

from hierddm.data import Trials, read_table, read_trials
from hierddm.data.cells import infer_type
from hierddm.data.messages import listing, show
from hierddm.errors import InputError

__all__ = ["DATASETS", "Dataset", "credit", "fetch", "load", "names", "trials"]

type Folder = str | os.PathLike[str] | None

_TIMEOUT = 30  # seconds


@dataclass(frozen=True)
class Dataset:
    """Where a data set comes from, and the `read_trials` keywords that suit it."""

    study: str
    licence: str
    repository: str
    commit: str
    path: str
    sha256: str
    keywords: dict[str, Any]

    @property
    def url(self) -> str:
        return f"https://raw.githubusercontent.com/{self.repository}/{self.commit}/{self.path}"


_RTDISTS = ("GPL >= 3", "cran/rtdists", "ba65bb8083becfdbabfdfed22be1f35356c215df")

DATASETS = {
    "speed_acc": Dataset(
        "Wagenmakers, Ratcliff, Gomez & McKoon (2008), Experiment 1: lexical decision",
        *_RTDISTS,
        "data/speed_acc.RData",
        "991429ecb0a6711dd32422ee4cff9eb7d3010c9de9434387aa36b8788e573f62",
        {"subject": "id", "upper": "word", "exclude": {"censor": [True]}, "rt_range": (0.18, 3.0)},
    ),
    "rr98": Dataset(
        "Ratcliff & Rouder (1998), Experiment 1: brightness discrimination",
        *_RTDISTS,
        "data/rr98.rda",
        "91ff255d3cb557fc98692517163eb5b9615d4e6e05e98992b3a0d164945724d8",
        {"subject": "id", "upper": "light", "exclude": {"outlier": [True]}, "rt_range": (0.2, 2.5)},
    ),
    "med_dec": Dataset(
        "Trueblood et al. (2018): blast-cell judgments",
        "GPL >= 2",
        "cran/fddm",
        "70b4e2b47d8b8bc74d1ec79da144264268032e64",
        "data/med_dec.rda",
        "135b4a6083d27c7f8a09787159b155c28c5e53210b544dc8794a372f6293485c",
        {"subject": ["group", "id"], "upper": "blast", "deadline": 5.0},
    ),
    "cavanagh_theta": Dataset(
        "Cavanagh et al. (2011): reward-based choice with EEG and deep brain stimulation",
        "BSD 2-clause",
        "hddm-devs/hddm",
        "19feaa9849619931d306094b48d9803ef9c8d0bd",
        "hddm/examples/cavanagh_theta_nn.csv",
        "52193c5a6f7a1712369dfa5d6df10007fa49d8b8d501a0cbc4a3c58046314706",
        {"subject": "subj_idx", "upper": 1},
    ),
}


def names() -> list[str]:
    return list(DATASETS)


def credit(name: str) -> str:
    """Whom to cite, and the licence."""
    dataset = _look_up(name)
    return f"{dataset.study}. From github.com/{dataset.repository}, under {dataset.licence}."


def fetch(name: str, *, cache: Folder = None, mirror: Folder = None) -> Path:
    """The path of the original file, downloaded unless the cache has it.

    Args:
        cache: The folder; by default $HIERDDM_DATA_DIR, or else the user's cache folder.
        mirror: A folder with the same files, or its address; by default $HIERDDM_DATA_MIRROR.
    """
    import pooch

    dataset = _look_up(name)
    folder = cache or os.environ.get("HIERDDM_DATA_DIR") or pooch.os_cache("hierddm")
    target = Path(folder).expanduser() / (name + PurePosixPath(dataset.path).suffix)
    mirror = mirror or os.environ.get("HIERDDM_DATA_MIRROR")
    url = f"{str(mirror).rstrip('/')}/{target.name}" if mirror else dataset.url
    remote = url.startswith(("http://", "https://"))
    try:
        pooch.retrieve(
            url,
            f"sha256:{dataset.sha256}",
            fname=target.name,
            path=target.parent,
            downloader=pooch.HTTPDownloader(timeout=_TIMEOUT) if remote else _copy,
        )
    except (OSError, ValueError) as error:
        cause = type(error).__name__ if isinstance(error, OSError) else "its checksum is wrong"
        raise InputError(
            f"Cannot download {name} from {url} ({cause}). If this computer is offline, get "
            f"{dataset.url} on another, and save it as {target}."
        ) from error
    return target


def _copy(source: str, target: str, _: Any) -> None:
    path = url2pathname(urlparse(source).path) if source.startswith("file:") else source
    shutil.copyfile(os.path.expanduser(path), target)


def load(name: str, *, cache: Folder = None, mirror: Folder = None) -> pd.DataFrame:
    """Every row, with the original columns. `attrs["credit"]` says whom to cite."""
    path = fetch(name, cache=cache, mirror=mirror)
    table = read_table(path) if path.suffix == ".csv" else _read_r_table(path, name)
    table = table.reset_index(drop=True)
    table.attrs["credit"] = credit(name)
    return table


def trials(name: str, *, cache: Folder = None, mirror: Folder = None, **changes: Any) -> Trials:
    """The trials after the usual exclusions, truncated where those go by RT. `changes` are
    keywords of `read_trials`."""
    table = load(name, cache=cache, mirror=mirror)
    return read_trials(table, **(_look_up(name).keywords | changes))


def _look_up(name: str) -> Dataset:
    if name not in DATASETS:
        raise InputError(f"There is no data set {show(name)}. Choose from {listing(DATASETS)}.")
    return DATASETS[name]


def _read_r_table(path: Path, name: str) -> pd.DataFrame:
    """With the types that the same table would have in a CSV file: R's ids are factors."""
    import rdata

    table = rdata.read_rda(path)[name]
    return pd.DataFrame(
        {
            str(label): column if column.dtype == float else infer_type(column.astype("str"))
            for label, column in table.items()
        }
    )

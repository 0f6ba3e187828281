"""Where compiled code is kept if the home folder cannot be written to, as on some cluster nodes."""

import atexit
import os
import shutil
import tempfile


def _is_writable(folder: str) -> bool:
    """Or can be made."""
    while not os.path.exists(folder) and folder != (parent := os.path.dirname(folder)):
        folder = parent
    return os.path.isdir(folder) and os.access(folder, os.W_OK)


def provide_cache_folders() -> None:
    """Give numba and PyTensor a private temporary folder, unless the user has named one.

    Their caches hold code, so a folder with a name that others could guess would be unsafe.
    """
    if _is_writable(os.path.expanduser("~")):
        return
    folder = os.environ.get("XDG_CACHE_HOME", "")
    if not _is_writable(folder):
        folder = os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(prefix="hierddm-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ.setdefault("MPLCONFIGDIR", os.path.join(folder, "matplotlib"))
    if "compiledir" not in (flags := os.environ.get("PYTENSOR_FLAGS", "")):
        os.environ["PYTENSOR_FLAGS"] = f'base_compiledir="{folder}/pytensor",{flags}'

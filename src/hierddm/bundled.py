"""The files of `models/` and `data/`, which a wheel carries inside the package."""

from pathlib import Path


def path(name: str) -> Path:
    """For example, `path("models/demo.toml")`."""
    package = Path(__file__).parent
    installed = package / "_files"
    return (installed if installed.is_dir() else package.parents[1]) / name

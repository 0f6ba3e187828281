import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hierddm
from hierddm.numerics import compiling

PACKAGE = Path(hierddm.__file__).parent


def test_it_runs_where_neither_the_package_nor_the_home_can_be_written(tmp_path):
    """A file in a folder's place blocks even root."""
    copy = shutil.copytree(PACKAGE, tmp_path / "hierddm", ignore=lambda *_: ["__pycache__"])
    for blocked in [tmp_path / "home", *(x.parent / "__pycache__" for x in copy.rglob("*.py"))]:
        blocked.touch()
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("XDG", "NUMBA", "PYTENSOR"))}
    kept |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    program = "import hierddm as hd, hierddm.bayes.nuts; print(hd.__file__, hd.Model())"
    done = subprocess.run([sys.executable, "-c", program], env=kept, capture_output=True, text=True)
    assert done.stdout.startswith(str(copy)), done.stderr


@pytest.mark.parametrize(
    "statement",
    [
        "from hierddm.numerics import elementary",
        "from hierddm.numerics import (\n    gauss,  # rules\n    elementary as e,\n)",
        "import hierddm.numerics.elementary as e",
        "def later():\n    from hierddm.numerics.elementary import exp",
        "from hierddm.numerics.mills import mills",
    ],
)
def test_the_cache_key_follows_every_form_of_import(tmp_path, statement):
    (kernel := tmp_path / "kernel.py").write_text(statement + "\n")
    direct = compiling._imports(kernel)
    assert PACKAGE / "numerics/elementary.py" in direct.union(*map(compiling._imports, direct))

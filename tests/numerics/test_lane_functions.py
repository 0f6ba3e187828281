import numba
import numpy as np
import pytest
from scipy import special

from hierddm.numerics.compiling import source_hash
from hierddm.numerics.elementary import exp, log, sin_cos_pi
from hierddm.numerics.lanes import WIDTH, load, store
from hierddm.numerics.mills import mills


@numba.njit
def apply_all(x):
    out = np.empty((5, x.shape[1]))
    for i in range(0, x.shape[1], WIDTH):
        sine, cosine = sin_cos_pi(load(x, (2, i)))
        store(out, (0, i), exp(load(x, (0, i))))
        store(out, (1, i), log(load(x, (1, i))))
        store(out, (2, i), sine)
        store(out, (3, i), cosine)
        store(out, (4, i), mills(load(x, (3, i))))
    return out


def test_functions_match_the_libraries():
    u = np.random.default_rng(0).random(4000)
    x = np.array([1400 * u - 700, np.exp(1400 * u - 700), u, np.exp(16 * u - 8)])
    out = apply_all(x)
    np.testing.assert_allclose(out[0], np.exp(x[0]), rtol=2e-13)
    np.testing.assert_allclose(out[1], np.log(x[1]), atol=2e-13)
    np.testing.assert_allclose(out[2:4], [np.sin(np.pi * u), np.cos(np.pi * u)], atol=1e-13)
    exact = np.sqrt(np.pi / 2) * special.erfcx(x[3] / np.sqrt(2))
    np.testing.assert_allclose(out[4], exact, rtol=1e-12)


@pytest.mark.parametrize("x", [-710.0, -1e6, -np.inf])
def test_exp_underflows_to_zero(x):
    assert (apply_all(np.full((4, WIDTH), x))[0] == 0).all()


def test_a_kernels_cache_key_covers_what_it_imports(tmp_path, monkeypatch):
    from hierddm.numerics import compiling

    (tmp_path / "hierddm").mkdir()
    kernel, helper = tmp_path / "hierddm/kernel.py", tmp_path / "hierddm/helper.py"
    kernel.write_text("from hierddm.helper import step\n")
    monkeypatch.setattr(compiling, "_SOURCE_ROOT", tmp_path)
    keys = set()
    for text in ("step = 1", "step = 2"):
        helper.write_text(text)
        keys.add(source_hash.__wrapped__(kernel))
    assert len(keys) == 2

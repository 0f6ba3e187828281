"""Every download here goes to a server on this computer."""

import socket
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from hierddm import datasets
from hierddm.errors import InputError


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@contextmanager
def serving(folder):
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("name", "folder", "people"),
    [
        ("speed_acc", "upstream", 17),
        ("rr98", "upstream", 3),
        ("med_dec", "upstream", 55),
        ("cavanagh_theta", "", 14),
    ],
)
def test_download_then_cache(shared, tmp_path, name, folder, people):
    with serving(shared / "data" / folder) as mirror:
        table = datasets.load(name, cache=tmp_path, mirror=mirror)
    expected = pd.read_csv(shared / "data" / f"{name}.csv")
    pd.testing.assert_frame_equal(table, expected, check_dtype=False)
    assert datasets.DATASETS[name].licence in table.attrs["credit"]
    # The server is gone, so this can only come from the cache.
    trials = datasets.trials(name, cache=tmp_path, mirror=mirror)
    assert len(trials.subjects) == people
    if name in ("speed_acc", "rr98"):  # they were trimmed by RT, and must be truncated to match
        assert trials.rt_range == pytest.approx(trials.frame.rt.agg(["min", "max"]), abs=0.015)


def test_a_changed_file_is_refused(tmp_path):
    (tmp_path / "rr98.rda").write_text("something else")
    with serving(tmp_path) as mirror, pytest.raises(InputError, match="checksum"):
        datasets.fetch("rr98", cache=tmp_path / "cache", mirror=mirror)
    assert not (tmp_path / "cache" / "rr98.rda").exists()


def test_offline_it_says_where_to_put_the_file(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="offline") as caught:
            datasets.fetch(
                "rr98", cache=tmp_path, mirror=f"http://127.0.0.1:{deaf.getsockname()[1]}"
            )
    assert str(tmp_path / "rr98.rda") in str(caught.value)


@pytest.mark.parametrize("form", [str, lambda folder: folder.as_uri()], ids=["path", "address"])
def test_a_mirror_may_be_a_folder(shared, tmp_path, form):
    table = datasets.load("cavanagh_theta", cache=tmp_path, mirror=form(shared / "data"))
    assert len(table) == 3988

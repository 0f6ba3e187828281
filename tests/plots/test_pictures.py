import subprocess
import sys
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from plots.borrowed_draws import HOSTILE, with_frame, with_hostile_labels

import hierddm as hd
from hierddm.plots.qpf import draw_qpf
from hierddm.plots.style import render

PLOTS = {
    "qpf": (), "cdf": (), "histogram": (), "qq": (), "conditional_accuracy": (),
    "delta": ("difficulty",), "subjects": (), "prior_posterior": (), "process": (),
}  # fmt: skip


@pytest.fixture(scope="module")
def hostile(fit):
    return with_hostile_labels(fit)


def texts(figure):
    return "\n".join(ElementTree.fromstring(render(figure, "svg")).itertext())


def markers(ax):
    dots = [line.get_xydata() for line in ax.lines if line.get_linestyle() == "None"]
    return sorted(map(tuple, (xy := np.vstack(dots))[np.isfinite(xy).all(axis=1)]))


@pytest.mark.parametrize("name", PLOTS)
def test_labels_stay_text_and_matplotlib_is_left_alone(hostile, name):
    before, open_figures = dict(mpl.rcParams), pyplot.get_fignums()
    figure = getattr(hostile, f"plot_{name}")(*PLOTS[name])
    assert HOSTILE["easy"] in texts(figure)
    assert dict(mpl.rcParams) == before
    assert pyplot.get_fignums() == open_figures


@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_draws_in_the_users_axes(fit, name):
    figure = Figure()
    ax = figure.add_subplot()
    arguments = ("v",) if name in ("subjects", "prior_posterior") else PLOTS[name]
    assert getattr(fit, f"plot_{name}")(*arguments, ax=ax) is figure
    assert figure.axes == [ax]
    assert ax.lines


def test_the_qpf_draws_its_table(fit):
    table, figure = fit.qpf(), fit.plot_qpf()
    titles = [ax.get_title() for ax in figure.axes]
    assert titles == ["instruction = accuracy", "instruction = speed"]
    rows = table.query("instruction == 'speed'")
    expected = rows[["observed_probability", "observed_rt"]].dropna().to_numpy()
    assert markers(figure.axes[1]) == sorted(map(tuple, expected))
    medians = rows.query("quantile == 0.5").sort_values("predicted_probability")
    isoquantile = medians[["predicted_probability", "predicted_rt"]].to_numpy()
    assert any(np.array_equal(line.get_xydata(), isoquantile) for line in figure.axes[1].lines)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_responses_that_would_overlap_get_their_own_panels(fit):
    table = fit.qpf()
    flipped = table["difficulty"] == "easy"
    table.loc[flipped, "observed_probability"] = 1 - table["observed_probability"]
    assert len(draw_qpf(table).axes) == 4
    assert len(draw_qpf(table, by_response=False).axes) == 2


def test_omitted_cells_are_noted(fit):
    frame = fit.trials.frame
    fit = with_frame(fit, frame.assign(upper=frame["upper"] | (frame["difficulty"] == "easy")))
    count = fit.qpf("ann").query("instruction == 'accuracy' and quantile == 0.5")["sparse"].sum()
    assert count > 0
    assert f"{count} sparse cell" in texts(fit.plot_qpf("ann"))


def test_the_wrong_number_of_axes_is_refused(fit):
    with pytest.raises(hd.InputError, match="2 panels"):
        fit.plot_qpf(ax=Figure().subplots(3))


def test_tables_do_not_import_matplotlib():
    code = "import sys, hierddm.api.fit; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

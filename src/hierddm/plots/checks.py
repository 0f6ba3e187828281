"""RT distributions and the curves made from them: the data as markers, the model as lines."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter

from hierddm.plots import style
from hierddm.plots.style import GREY, Look, Target, data_marker, look, plain, split, styled

type Series = Callable[[Axes, pd.DataFrame, Look, bool], None]
"""Draws one curve: the last argument says whether it is the first of its panel."""

CDF_MARKERS = 20


def _key() -> list[tuple[str, Any]]:
    band = ("95% interval", Patch(color=GREY, alpha=0.25, lw=0))
    return [("model", Line2D([], [], color=GREY)), band]


def _by_response(table: pd.DataFrame, ax: Target, series: Series, x: str, y: str) -> Figure:
    """A panel for each condition, with both responses in it."""
    parts = split(table, table.attrs["factors"])
    size = (3.2, 2.9) if len(parts) < 3 else (2.4, 2.0)
    figure, axes = style.panels(len(parts), ax, size=size)
    overlaid, entries = len(set(axes)) < len(parts), []
    for number, (panel, (name, rows)) in enumerate(zip(axes, parts, strict=True)):
        for side, (response, own) in enumerate(split(rows, ["response"], named=False)):
            pen = look(number if overlaid else side)
            series(panel, own, pen, side == 0)
            label = f"{name}: {response}" if overlaid else f"data: {response}"
            entries.append((label, Line2D([], [], **data_marker(pen, filled=side == 0))))
        panel.set_title("" if overlaid else name, size=8)
        style.note_sparse(panel, rows.drop_duplicates("response"), overlaid)
    style.label_axes(axes, x, y)
    style.add_legend(axes, entries + _key(), ax is None)
    return figure


def _band(ax: Axes, x: Any, rows: pd.DataFrame, pen: Look, sign: float = 1.0) -> None:
    predicted, lower, upper = sign * rows[["predicted", "lower", "upper"]].to_numpy().T
    ax.fill_between(x, lower, upper, color=pen.colour, alpha=0.2, lw=0)
    ax.plot(x, predicted, color=pen.colour, ls=pen.dashes)


@styled
def draw_cdf(table: pd.DataFrame, ax: Target = None) -> Figure:
    def series(panel: Axes, rows: pd.DataFrame, pen: Look, first: bool) -> None:
        _band(panel, rows["rt"], rows, pen)
        some = rows.iloc[:: -max(len(rows) // CDF_MARKERS, 1)]
        panel.plot(some["rt"], some["observed"], ms=3, **data_marker(pen, filled=first))

    return _by_response(table, ax, series, "RT (s)", "Cumulative probability")


@styled
def draw_histogram(table: pd.DataFrame, ax: Target = None) -> Figure:
    """The upper response points up, and the lower one down."""

    def series(panel: Axes, rows: pd.DataFrame, pen: Look, first: bool) -> None:
        sign, rt = 1.0 if first else -1.0, rows["rt"].to_numpy()
        _band(panel, rt, rows, pen, sign)
        heights = sign * rows["observed"]
        panel.stairs(heights, np.append(0, rt + rt[0]), color=GREY, lw=0.5)
        panel.plot(rt, heights.where(heights != 0), ms=2, **data_marker(pen, filled=first))
        panel.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{abs(y):g}"))

    return _by_response(table, ax, series, "RT (s)", "Density")


@styled
def draw_qq(table: pd.DataFrame, ax: Target = None) -> Figure:
    """Of a QPF table. A bar is the model's 95% interval for the observed quantile."""

    def series(panel: Axes, rows: pd.DataFrame, pen: Look, first: bool) -> None:
        x = rows["predicted_rt"]
        panel.vlines(x, rows["rt_lower"], rows["rt_upper"], color=pen.colour, alpha=0.25, lw=2)
        panel.plot(x, rows["observed_rt"], ms=3, **data_marker(pen, filled=first))
        if first:
            start = np.nan_to_num(table["predicted_rt"].median())
            panel.axline((start, start), slope=1, color=GREY, lw=0.8, zorder=1)

    return _by_response(table, ax, series, "Predicted quantile (s)", "Observed quantile (s)")


@styled
def draw_curves(table: pd.DataFrame, ax: Target = None) -> Figure:
    """A delta plot or conditional accuracy functions: a value against RT."""
    factors = table.attrs["factors"]
    inner = [name for name in factors if name in table.attrs.get("lines", factors)]
    parts = split(table, [name for name in factors if name not in inner])
    figure, axes = style.panels(len(parts), ax)
    overlaid, pens = len(set(axes)) < len(parts), dict[str, Look]()
    curves = factors if overlaid else inner
    for panel, (title, rows) in zip(axes, parts, strict=True):
        for name, curve in split(rows, curves, named=len(curves) < 2):
            pen = pens.setdefault(name, look(len(pens)))
            _band(panel, curve["predicted_rt"], curve, pen)
            panel.plot(curve["observed_rt"], curve["observed"], **data_marker(pen))
        panel.set_title("" if overlaid else title)
        if "quantile" in table:
            panel.axhline(0, color=style.FAINT, lw=0.8, zorder=0)
    style.label_axes(axes, "RT (s)", plain(table.attrs["value"]))
    entries = [(name or "data", style.key_line(pen)) for name, pen in pens.items()]
    style.add_legend(axes, entries + _key(), ax is None)
    return figure

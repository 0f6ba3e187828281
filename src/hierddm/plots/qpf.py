"""Quantile probability functions, as Ratcliff & Smith (2004) draw them."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hierddm.errors import InputError
from hierddm.plots import style
from hierddm.plots.style import Look, Target, data_marker, look, plain, split, styled

NEEDED = (
    "response", "quantile",
    "observed_probability", "observed_rt", "predicted_probability", "predicted_rt",
)  # fmt: skip
INTERVALS = ("probability_lower", "probability_upper", "rt_lower", "rt_upper")
NOT_FACTORS = (*NEEDED, *INTERVALS, "responses", "sparse")
USUAL = 0.6
"""A response with this probability is the usual one in its condition."""


def _both_are_usual(table: pd.DataFrame) -> bool:
    """Whether the two responses' functions would lie on top of each other."""
    probability = table["observed_probability"].fillna(table["predicted_probability"])
    return table.loc[probability > USUAL, "response"].nunique() > 1


def _draw_prediction(ax: Axes, rows: pd.DataFrame, pen: Look, name_lines: bool) -> None:
    rows = rows.dropna(subset=["predicted_probability", "predicted_rt"])
    rows = rows.sort_values("predicted_probability")
    colour = style.GREY if name_lines else pen.colour
    if set(INTERVALS) <= set(rows):
        bars: dict[str, Any] = {"color": colour, "alpha": 0.35, "lw": 2.2, "zorder": 1}
        ax.vlines(rows["predicted_probability"], rows["rt_lower"], rows["rt_upper"], **bars)
        ends = rows["probability_lower"], rows["probability_upper"]
        ax.hlines(rows["predicted_rt"], *ends, **bars)
    for level, line in rows.groupby("quantile"):
        points = line[["predicted_probability", "predicted_rt"]]
        # Between the two responses there is no prediction, so a thin line only guides the eye.
        ax.plot(*points.to_numpy().T, color=colour, lw=0.5, alpha=0.5, ls=pen.dashes)
        for _, own in points.groupby(line["response"], observed=True):
            ax.plot(*own.to_numpy().T, color=colour, ls=pen.dashes, marker=".", ms=3)
        if name_lines:
            text, height = f"{level:g}".removeprefix("0"), points["predicted_rt"].iloc[-1]
            ax.annotate(text, (1.01, height), xycoords=ax.get_yaxis_transform(), va="center",
                        fontsize=7, color=style.GREY)  # fmt: skip


def _markers(table: pd.DataFrame) -> dict[str, str]:
    """A shape for each condition along the lines, if there are few."""
    names = [name for name, _ in split(table, table.attrs.get("lines", []), named=False)]
    few = 1 < len(names) <= len(style.MARKERS)
    return dict(zip(names, style.MARKERS, strict=False)) if few else {}


def qpf_key(table: pd.DataFrame) -> Iterator[tuple[str, Line2D]]:
    if table["observed_rt"].notna().any():
        for number, response in enumerate(table["response"].unique()):
            shape = data_marker(look(number), "o", number == 0)
            yield f"data: {plain(response)}", Line2D([], [], **shape)
        for label, marker in _markers(table).items():
            yield label, Line2D([], [], marker=marker, color=style.INK, mfc=style.FAINT, ls="none")
    if table["predicted_rt"].notna().any():
        yield "model", Line2D([], [], color=style.GREY, marker=".", ms=3)
        if set(INTERVALS) <= set(table):
            yield "95% interval", Line2D([], [], color=style.GREY, alpha=0.35, lw=2.2)


def qpf_panels(
    table: pd.DataFrame, by_response: bool | None = None
) -> list[tuple[str, pd.DataFrame]]:
    """The title and rows of each panel."""
    if absent := [name for name in NEEDED if name not in table]:
        raise InputError(f"A QPF table needs the columns {absent}. fit.qpf() makes one.")
    factors = [name for name in table if name not in NOT_FACTORS]
    others = [name for name in factors if name not in table.attrs.get("lines", ())]
    apart = _both_are_usual(table) if by_response is None else by_response
    return split(table, others + ["response"] * apart)


@styled
def draw_qpf(
    table: pd.DataFrame,
    ax: Target = None,
    *,
    by_response: bool | None = None,
    title: str | None = None,
    legend: bool = True,
) -> Figure:
    """RT quantiles against response probability: the data as markers, the model as lines.

    Args:
        table: As `Fit.qpf` returns it. Points are joined along `table.attrs["lines"]`; each
            combination of the other factors gets a panel.
        ax: One Axes, in which the panels become separate curves, or one for each panel.
        by_response: Whether each response gets its own panels. By default it does if each is the
            usual response somewhere, as words and nonwords are; errors share a panel.
        title: Of the figure, or put before the titles in your Axes.
        legend: Whether to add one.
    """
    parts = qpf_panels(table, by_response)
    apart = all(rows["response"].nunique() == 1 for _, rows in parts)
    figure, axes = style.panels(len(parts), ax, 2 if apart and len(parts) < 8 else None)
    overlaid = len(set(axes)) < len(parts)
    lines, responses = table.attrs.get("lines", []), list(table["response"].unique())
    markers, entries = ({}, []) if overlaid else (_markers(table), list(qpf_key(table)))
    for number, (panel, (name, rows)) in enumerate(zip(axes, parts, strict=True)):
        pen = look(number if overlaid else 0)
        _draw_prediction(panel, rows, pen, name_lines=not overlaid)
        for level, cell in split(rows, lines, named=False):
            for response, own in cell.groupby("response", observed=True):
                which = responses.index(response)
                ink = pen if overlaid else look(which)
                shape = data_marker(ink, markers.get(level, pen.marker), filled=which == 0)
                panel.plot(own["observed_probability"], own["observed_rt"], zorder=3, **shape)
        if overlaid:
            entries.append((name, style.key_line(pen)))
        heading = [plain(title)] if title and ax is not None else []
        panel.set_title("\n".join(heading + [name] * bool(name and not overlaid)))
        panel.set_xlim(-0.04, 1.04)
        style.note_sparse(panel, rows[rows["quantile"] == rows["quantile"].iloc[0]], overlaid)
    style.label_axes(axes, "Response probability", "RT quantile (s)")
    if title and ax is None:
        figure.suptitle(plain(title))
    if legend:
        style.add_legend(axes, entries, ax is None)
    return figure

"""Pictures of simulated studies."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hierddm.errors import InputError
from hierddm.plots import style
from hierddm.plots.style import FAINT, GREY, INK, Target, look, panels, plain, styled

TITLES = {"sds": "SD of {}", "correlations": "correlation of {}", "subject": "{}, each subject"}
MOST_INTERVALS = 60
"""A panel with more points than this shows no intervals."""


def _at_level(table: pd.DataFrame, level: str) -> pd.DataFrame:
    if level not in (levels := list(table["level"].unique())):
        raise InputError(f"level must be one of {', '.join(levels)}, not {level!r}.")
    return table[table["level"] == level]


def _title(level: str, name: str) -> str:
    return plain(
        TITLES.get(level, "{}").format(name.replace(" Intercept", "").removesuffix(" subject"))
    )


@styled
def plot_recovery(results: pd.DataFrame, level: str | None = None, ax: Target = None) -> Figure:
    level = level or ("subject" if (results["level"] == "subject").any() else "group")
    parts = _at_level(results, level).groupby("parameter", sort=False)
    figure, axes = panels(len(parts), ax, size=(2.5, 2.4), share=False)
    entries = []
    for here, (name, rows) in zip(axes, parts, strict=True):
        if len(rows) <= MOST_INTERVALS:
            here.vlines(rows["truth"], rows["lower"], rows["upper"], color=FAINT)
        for covered, label in ((True, "95% interval covers"), (False, "misses")):
            own, (colour, marker, _) = rows[rows["covered"] == covered], look(not covered)
            fill = "none" if covered else colour
            (line,) = here.plot(own["truth"], own["mean"], marker, color=colour, mfc=fill, ms=3.5)
            entries.append((label, line))
        ends = [*here.get_xlim(), *here.get_ylim()]
        limits = min(ends), max(ends)
        here.plot(limits, limits, color=GREY, linewidth=0.7, zorder=1)
        here.set(xlim=limits, ylim=limits, title=_title(level, str(name)))
        here.locator_params(nbins=4)
    style.label_axes(axes, "true value (simulated)", "posterior mean")
    style.add_legend(axes, entries, ax is None)
    return figure


@styled
def plot_calibration(curves: pd.DataFrame, level: str | None = None, ax: Target = None) -> Figure:
    """A panel for each level, or for each quantity of one level."""
    chosen = curves if level is None else _at_level(curves, level)
    parts = chosen.groupby("level" if level is None else "quantity", sort=False)
    figure, axes = panels(len(parts), ax, size=(2.6, 2.1))
    entries: list[tuple[str, Artist]] = []
    for here, (name, rows) in zip(axes, parts, strict=True):
        lines = [line for _, line in rows.groupby(["quantity", "unit"], sort=False)]
        share = lines[0]["share"]
        band = here.fill_between(
            share, lines[0]["lower"] - share, lines[0]["upper"] - share, color=FAINT, linewidth=0
        )
        entries.append(("simultaneous band", band))
        for line in lines:
            outside = not line["ecdf"].between(line["lower"], line["upper"]).all()
            colour, _, dashes = look(outside)
            (drawn,) = here.plot(
                line["share"], line["ecdf"] - line["share"], color=colour, linestyle=dashes,
                linewidth=1.2 if outside else 0.6,
            )  # fmt: skip
            entries.append(("leaves the band" if outside else "stays inside", drawn))
        title = "log likelihood" if name == "data" else "SDs" if name == "sds" else str(name)
        here.set(xlim=(0, 1), title=_title(level or "", title))
    style.label_axes(axes, "rank of the true value", "ECDF minus uniform")
    style.add_legend(axes, entries, ax is None)
    return figure


@styled
def plot_confusion(wins: pd.DataFrame, ax: Target = None) -> Figure:
    figure, (here,) = panels(1, ax, size=(3.0, 3.3))
    counts, names = wins.to_numpy(), [plain(name) for name in wins.index]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    here.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.55 else INK
        here.text(column, row, str(count), ha="center", va="center", color=colour)
    here.set_xticks(range(len(names)), names, rotation=30, ha="right")
    here.set_yticks(range(len(names)), names)
    here.set(xlabel="chosen by LOO", ylabel="simulated from")
    return figure


@styled
def plot_power(table: pd.DataFrame, ax: Target = None) -> Figure:
    figure, (here,) = panels(1, ax, size=(4.0, 3.0))
    entries = []
    for number, (trials, rows) in enumerate(table.groupby("trials")):
        colour, marker, dashes = look(number)
        x = rows["subjects"]
        here.fill_between(x, rows["lower"], rows["upper"], color=colour, alpha=0.12, linewidth=0)
        (line,) = here.plot(x, rows["power"], color=colour, marker=marker, linestyle=dashes)
        entries.append((f"{trials} trials a cell", line))
    here.xaxis.set_major_locator(MaxNLocator(integer=True))
    here.set(xlabel="subjects", ylabel="power", ylim=(-0.03, 1.03))
    style.add_legend([here], entries, ax is None)
    return figure

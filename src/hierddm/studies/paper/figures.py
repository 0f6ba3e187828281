"""The figures of the reproduction. Each draws tables that are written beside it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hierddm.plots.style import FAINT, GREY, INK, look, panels, styled

OPEN_MARKER: dict[str, Any] = {"marker": "s", "ls": "none", "color": INK, "mfc": "white"}


@styled
def statistic_beside_published(
    names: Sequence[str], table: pd.DataFrame, column: str, title: str
) -> Figure:
    figure, (ax,) = panels(1, size=(6.0, 0.3 * len(names) + 0.8))
    ours, theirs, rows = table[column], table[f"published_{column}"], np.arange(len(names))
    ax.hlines(rows, ours, theirs, color=FAINT, zorder=1)
    ax.plot(theirs, rows, label="published", ms=6, **OPEN_MARKER)
    ax.plot(ours, rows, "o", color=look(0).colour, label="ours")
    ax.set_yticks(rows, names)
    ax.set(xlim=(0, None), ylim=(len(names) - 0.5, -0.5), xlabel="Misfit", title=title)
    figure.legend(loc="outside right center")
    return figure


@styled
def sampling(experiments: pd.DataFrame, published: Mapping[str, float]) -> Figure:
    figure, (ax,) = panels(1, size=(4.8, 2.6))
    names = []
    for row, (spread, own) in enumerate(experiments.groupby("spread")):
        jitter = np.linspace(-0.2, 0.2, len(own))
        ax.plot(own["x2"], row + jitter, "o", color=look(0).colour, ms=3)
        names.append(f"ours, subject SD {spread:.0%}")
    ax.errorbar(published["mean"], len(names), xerr=published["sd"], capsize=3, **OPEN_MARKER)
    ax.set_yticks(range(len(names) + 1), [*names, "published mean and SD"])
    ax.set(xlim=(0, None), ylim=(len(names) + 0.5, -0.5), xlabel="X² of the Wiener fit",
           title="Simulated experiments with the design of Experiment 1")  # fmt: skip
    return figure


@styled
def accuracy(signal: pd.DataFrame, free: pd.DataFrame, summary: pd.DataFrame) -> Figure:
    figure, (left, right) = panels(2, share=False)
    models = {"ou": "OU, no drift variability", "wiener": "Wiener, drift variability"}
    for number, (column, label) in enumerate(models.items()):
        pen = {"color": look(number).colour, "ls": look(number).dashes}
        left.plot(signal["time"], signal[column], **pen)
        right.plot(free["a"], free[column], label=label, **pen)
    right.plot(summary["a"], summary["published"], label="published, at twice\nthe printed a",
               **OPEN_MARKER)  # fmt: skip
    for ax in left, right:
        ax.axhline(summary["signal_asymptote"].iloc[0], color=GREY, lw=0.6, ls=":")
    left.set(xlabel="Time to the signal (s)", ylabel="Accuracy", title="Response signal")
    right.set(xlabel="Boundary separation a", ylabel="Accuracy", title="Free response")
    figure.legend(loc="outside right center")
    figure.suptitle("Predicted accuracy: one asymptote with a signal (dotted), two without")
    return figure


@styled
def chapter(qq: pd.DataFrame, convergence: pd.DataFrame) -> Figure:
    figure, (lines, accuracy, median) = panels(3, size=(2.9, 2.9), share=False)
    fastest = qq[qq["v"] == qq["v"].max()]
    for number, (v, own) in enumerate(qq.groupby("v")):
        pen = look(number)
        lines.plot(fastest["diffusion"], own["diffusion"], color=pen.colour, ls=pen.dashes)
        lines.plot(fastest["simulated_walk"], own["simulated_walk"], pen.marker, color=pen.colour,
                   label=f"v = {v:g}")  # fmt: skip
    lines.legend()
    lines.set(xlabel=f"Quantile at v = {qq['v'].max():g} (s)", ylabel="Quantile (s)",
              title="Q-Q: diffusion (lines), simulated walk (points)")  # fmt: skip
    for ax, name, label in (accuracy, "accuracy", "Accuracy"), (median, "median", "Median RT (s)"):
        walk = convergence["step"], convergence[f"walk_{name}"]
        ax.semilogx(*walk, "o-", color=look(0).colour, label="simulated walk")
        ax.axhline(convergence[f"diffusion_{name}"].iloc[0], color=INK, ls="--", label="diffusion")
        ax.set(xlabel="Time step (s)", ylabel=label, title="The walk becomes the diffusion")
        ax.legend()
    return figure

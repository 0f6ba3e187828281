"""Several fits of the same trials."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hierddm.plots import style
from hierddm.plots.qpf import draw_qpf, qpf_key, qpf_panels
from hierddm.plots.style import GREY, INK, Target, plain, styled


@styled
def draw_comparison(
    overall: pd.DataFrame, by_subject: pd.DataFrame, ic: str = "loo", ax: Target = None
) -> Figure:
    """The two tables of `compare`: each model against the best, in all and for each person.

    One Axes gets the first panel alone.
    """
    count = 1 if ax is not None and np.size(np.asarray(ax, object)) == 1 else 2
    figure, axes = style.panels(count, ax, size=(3.4, 1.3 + 0.45 * len(overall)), share=False)
    y, difference = -np.arange(len(overall)), overall["elpd_diff"]
    bars = {"diff_se_subject": (INK, 0.9, "by subject"), "diff_se": (GREY, 4.0, "by trial")}
    entries = []
    for column, (colour, width, name) in bars.items():
        reach = 2 * overall[column]
        axes[0].hlines(y, difference - reach, difference + reach, color=colour, lw=width)
        entries.append((f"2 SE {name}", Line2D([], [], color=colour, lw=width)))
    axes[0].plot(difference, y, "o", color=INK, mfc="white", zorder=3)
    names = [
        plain(name) + ("" if converged else "\n(not converged)")
        for name, converged in overall["converged"].items()
    ]
    axes[0].set_yticks(y, names)
    axes[0].set(title="All subjects", xlabel=f"elpd minus the best model's ({ic.upper()})")
    if count == 2:
        elpd = by_subject.pivot(index="subject", columns="model", values="elpd")[overall.index]
        spread = np.linspace(-0.22, 0.22, len(elpd) + 2)[1:-1]
        for height, name in zip(y, overall.index, strict=True):
            own = elpd[name] - elpd.iloc[:, 0]
            axes[1].plot(own, height + spread, "o", color=style.COLOURS[0], ms=3, mew=0, alpha=0.7)
        axes[1].set_yticks(y, [f"best for {n}" for n in overall["subjects_best"]])
        axes[1].set(title="Each subject", xlabel="elpd minus the same model's")
    for panel in axes:
        panel.axvline(0, color=style.FAINT, lw=0.8, zorder=0)
        panel.set_ylim(y[-1] - 0.5, 0.5)
    style.add_legend(axes, entries, ax is None)
    return figure


@styled
def draw_qpfs(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """The same QPF under each model: a column a model, on shared axes."""
    first = next(iter(tables.values()))
    rows = len(qpf_panels(first))
    figure, axes = style.panels(rows * len(tables), None, len(tables), (2.6, 2.6), limited=False)
    for column, (name, table) in enumerate(tables.items()):
        draw_qpf(table, axes[column :: len(tables)], title=name, legend=False)
    style.add_legend(axes, qpf_key(first), own=True)
    return figure

"""Estimates: each subject's, and the group's against their priors."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hierddm.plots import style
from hierddm.plots.style import Look, Target, look, plain, split, styled

MOST_NAMED_SUBJECTS = 60


@styled
def draw_subjects(
    subjects: pd.DataFrame, group: pd.DataFrame, factors: Sequence[str], ax: Target = None
) -> Figure:
    """A forest plot of `summary("subject")`: a panel for each parameter, a series for each of its
    cells, and a line at the median subject. Subjects are in the order of the first parameter."""
    parts = split(subjects, ["parameter"], named=False)
    order = parts[0][1].groupby("subject", observed=True)["mean"].mean().sort_values().index
    named = len(order) <= MOST_NAMED_SUBJECTS
    size = (
        1.7 if len(parts) > 1 else 3.6,
        float(np.clip(1.0 + 0.17 * len(order), 2.2, 7.0 if named else 5.0)),
    )
    rows_of_panels = -(-len(parts) // 5)
    columns = -(-len(parts) // rows_of_panels)
    figure, axes = style.panels(len(parts), ax, columns, size, share=False)
    pens: dict[str, Look] = {"": look(3)}
    for number, (panel, (name, rows)) in enumerate(zip(axes, parts, strict=True)):
        cells = split(rows, factors, named=False)
        own = group[group["parameter"] == rows["parameter"].iloc[0]]
        medians = {cell: row["mean"].iloc[0] for cell, row in split(own, factors, named=False)}
        for k, (cell, values) in enumerate(cells):
            pen = pens.setdefault(cell, look(len(pens) - 1))
            y = order.get_indexer(pd.Index(values["subject"])) + 0.6 * (
                (k + 0.5) / len(cells) - 0.5
            )
            panel.hlines(y, values["lower"], values["upper"], color=pen.colour, lw=0.8, alpha=0.6)
            panel.plot(values["mean"], y, ms=3 if named else 1.5, **style.data_marker(pen))
            panel.axvline(medians.get(cell, np.nan), color=pen.colour, ls=":", lw=0.8, zorder=0)
        leftmost = number % columns == 0 or ax is not None
        panel.set_yticks(range(len(order) * named), [plain(s) * leftmost for s in order if named])
        panel.set(xlabel=name, ylabel="Subject" * leftmost, ylim=(-0.7, len(order) - 0.3))
    entries = [(cell, Line2D([], [], **style.data_marker(p))) for cell, p in pens.items() if cell]
    entries.append(("median subject", Line2D([], [], color=style.INK, ls=":", lw=0.8)))
    style.add_legend(axes, entries, ax is None)
    return figure


@styled
def draw_priors(table: pd.DataFrame, ax: Target = None) -> Figure:
    """Each curve is scaled to its own peak, or a narrow posterior would flatten its prior."""
    parts = split(table, ["parameter"], named=False)
    figure, axes = style.panels(len(parts), ax, 4, (2.1, 1.5), share=False)
    for panel, (name, rows) in zip(axes, parts, strict=True):
        cells = split(rows, ["cell"], named=False)
        for number, (cell, curves) in enumerate(cells):
            pen = look(number)
            for distribution, curve in curves.groupby("distribution"):
                x, y = curve["value"], curve["density"] / curve["density"].max()
                if distribution == "prior":
                    panel.fill_between(x, y, color="#e2e2e2", lw=0, zorder=0)
                else:
                    panel.plot(x, y, color=pen.colour, ls=pen.dashes, label=f" {cell}")
        key_rows = (len(cells) + 1) // 2 if 1 < len(cells) <= len(style.COLOURS) else 0
        if key_rows:
            tight = {"labelspacing": 0.1, "borderaxespad": 0, "columnspacing": 0.6}
            panel.legend(loc="upper center", ncols=2, fontsize=6, handletextpad=0.1, **tight)
        # A prior's far tail would leave no room for the posterior.
        shown = rows["distribution"].eq("posterior") | rows["density"].gt(
            0.05 * rows["density"].where(rows["distribution"] == "prior").max()
        )
        panel.set(xlabel=name, yticks=[], ylim=(0, 1.1 + 0.18 * key_rows))
        panel.set_xlim(rows.loc[shown, "value"].min(), rows.loc[shown, "value"].max())
        panel.xaxis.label.set_fontsize(8)
        panel.spines["left"].set_visible(False)
    if ax is None:
        key = [("prior", Patch(color="#e2e2e2")), ("posterior", Line2D([], [], color=look(0)[0]))]
        style.add_legend(axes, key, own=True)
    return figure

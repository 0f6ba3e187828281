"""One look for every plot, applied without touching pyplot or the user's rcParams.

No series is told apart by colour alone: each also has its own marker, fill or dashes.
"""

import io
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple, cast

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hierddm.data.files import replacing
from hierddm.data.messages import plural
from hierddm.errors import InputError

type Target = Axes | Sequence[Axes] | np.ndarray | None
"""Where to draw: a new figure, one Axes for everything, or an Axes for each panel."""

INK, GREY, FAINT = "#1a1a1a", "#6b6b6b", "#d4d4d4"
# Okabe and Ito's palette, without its yellow, which is lost on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#1a1a1a", "#cc79a7", "#e69f00", "#56b4e9")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "*")
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)))
MOST_PANELS, MOST_LEGEND_ENTRIES, LONGEST_LABEL = 48, 16, 70
RC: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.labelsize": 9,
    "figure.titlesize": 10,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "lines.linewidth": 1.1,
    "lines.markersize": 4.5,
    "lines.markeredgewidth": 0.9,
    "text.usetex": False,
    "text.parse_math": True,  # which turns the escapes of `plain` back into dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "hierddm",
    "pdf.fonttype": 42,
}


class Picture(Figure):
    """A figure that pyplot does not hold on to, and that still shows in a notebook."""

    def _repr_png_(self) -> bytes:
        return render(self, "png", dpi=110)

    def show(self, warn: bool = True) -> None:
        """Open it in a window."""
        from matplotlib import pyplot

        pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()


class Look(NamedTuple):
    colour: str
    marker: str
    dashes: Any


def look(number: int) -> Look:
    return Look(*(choices[number % len(choices)] for choices in (COLOURS, MARKERS, DASHES)))  # type: ignore[arg-type]


def data_marker(pen: Look, marker: str | None = None, filled: bool = True) -> dict[str, Any]:
    face = pen.colour if filled else "white"
    return {"marker": marker or pen.marker, "color": pen.colour, "mfc": face, "ls": "none"}


def key_line(pen: Look) -> Line2D:
    return Line2D([], [], color=pen.colour, marker=pen.marker, ls=pen.dashes)


def styled[**P, R](draw: Callable[P, R]) -> Callable[P, R]:
    @wraps(draw)
    def within_style(*args: P.args, **kwargs: P.kwargs) -> R:
        with mpl.rc_context(RC):
            return draw(*args, **kwargs)

    return within_style


def plain(label: Any) -> str:
    """A user's label, so that matplotlib shows it as it is and never as mathematics."""
    text = "".join(c if c.isprintable() else " " for c in str(label))
    text = text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"
    return text.replace("$", r"\$")


def split(
    table: pd.DataFrame, columns: Sequence[str], named: bool = True
) -> list[tuple[str, pd.DataFrame]]:
    """The rows of each combination of the columns, in the table's order, with a safe label."""
    if not columns:
        return [("", table)]
    groups = table.groupby(list(columns), sort=False, dropna=False, observed=True)
    labelled = []
    for key, rows in groups:
        known = [pair for pair in zip(columns, key, strict=True) if not pd.isna(pair[1])]
        labelled.append(([plain(f"{n} = {x}" if named else x) for n, x in known], rows))
    long = named and any(sum(map(len, parts)) > 36 for parts, _ in labelled)
    return [((",\n" if long else ", ").join(parts), rows) for parts, rows in labelled]


def panels(
    count: int,
    ax: Target = None,
    columns: int | None = None,
    size: tuple[float, float] = (3.2, 2.9),
    share: bool = True,
    limited: bool = True,
) -> tuple[Figure, list[Axes]]:
    """`count` Axes. If the user gives one, it is repeated, so that the panels overlay."""
    if ax is not None:
        given = list(np.ravel(np.asarray(ax, object)))
        if len(given) not in (1, count):
            raise InputError(f"This plot has {count} panels: give one ax, or {count} of them.")
        return given[0].get_figure(root=True), given * (count // len(given))
    if limited and count > MOST_PANELS:
        raise InputError(
            f"This plot would have {count} panels, and the limit is {MOST_PANELS}. Name fewer "
            "columns in by=, or draw a part of its table."
        )
    columns = min(count, columns or (2 if count == 4 else 3 if count < 10 else 4))
    rows = -(-count // columns)
    figure = Picture((size[0] * columns + 1.2, size[1] * rows + 0.2), layout="constrained")
    axes = list(figure.subplots(rows, columns, sharex=share, sharey=share, squeeze=False).flat)
    for unused in axes[count:]:
        unused.remove()
    for above in axes[count - columns : count]:
        above.tick_params(labelbottom=True)
    return figure, axes[:count]


def note_sparse(ax: Axes, cells: pd.DataFrame, overlaid: bool) -> None:
    """Say so if any of the cells, a row each, has too few responses to be drawn."""
    if "sparse" in cells and (count := int(cells["sparse"].sum())):
        text = "sparse cells omitted" if overlaid else f"{plural(count, 'sparse cell')} omitted"
        ax.text(0.5, 0.99, text, transform=ax.transAxes, ha="center", va="top", size=7, color=GREY)


def label_axes(axes: Sequence[Axes], x: str, y: str) -> None:
    """Label those that show their tick labels."""
    for ax in axes:
        if ax.xaxis.get_major_ticks(1)[0].label1.get_visible():
            ax.set_xlabel(x)
        if ax.yaxis.get_major_ticks(1)[0].label1.get_visible():
            ax.set_ylabel(y)


def add_legend(axes: Sequence[Axes], entries: Iterable[tuple[str, Any]], own: bool) -> None:
    """Beside the panels of our own figure, or inside the user's last Axes."""
    unique = dict(entries)
    if len(unique) > MOST_LEGEND_ENTRIES:
        more = f"and {len(unique) - MOST_LEGEND_ENTRIES + 1:,} more"
        unique = dict([*unique.items()][: MOST_LEGEND_ENTRIES - 1]) | {more: Line2D([], [], ls="")}
    handles, labels = list(unique.values()), list(unique)
    if own and unique:
        figure = cast(Figure, axes[0].figure)
        figure.legend(handles, labels, loc="outside right center")
        figure.set_figheight(max(figure.get_figheight(), 0.19 * len(labels) + 0.2))
        longest = max(len(line) for label in labels for line in label.split("\n"))
        figure.set_figwidth(figure.get_figwidth() + max(0.065 * longest - 0.4, 0.0))
    elif unique:
        axes[-1].legend(handles, labels)


@styled
def render(figure: Figure, kind: str, dpi: int = 200) -> bytes:
    stream = io.BytesIO()
    undated = {"Date": None, "Creator": None} if kind == "svg" else None
    figure.savefig(stream, format=kind, dpi=dpi, metadata=undated)
    return stream.getvalue()


def save(figure: Figure, path: Path) -> None:
    """Atomically, in the format of the suffix."""
    with replacing(path) as temporary:
        temporary.write_bytes(render(figure, path.suffix[1:]))

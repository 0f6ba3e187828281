"""The diagram of a fitted process."""

from itertools import batched

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hierddm.plots import style
from hierddm.plots.style import GREY, INK, Target, look, plain, styled

DENSITY_HEIGHT = 0.45
"""Of the taller distribution, as a share of the higher criterion."""


def _arrow(ax: Axes, start: tuple[float, float], end: tuple[float, float], heads: str) -> None:
    line = {"arrowstyle": heads, "color": INK, "lw": 1.0, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", end, start, arrowprops=line, zorder=5)


def _mark_diffusion(ax: Axes, p: dict[str, float], end: float) -> None:
    start, t = p["z"] * p["a"], p["t"]
    ax.plot([t, t], [start - p["sz"] * p["a"] / 2, start + p["sz"] * p["a"] / 2], color=INK, lw=3)
    _arrow(ax, (0.97 * end, 0), (0.97 * end, p["a"]), "<->")
    ax.text(0.96 * end, p["a"] / 2, f"a = {p['a']:.2f}", ha="right", va="center")
    room = p["a"] - start if p["v"] > 0 else start
    reach = min(0.3 * (end - t), 0.75 * room / max(abs(p["v"]), 1e-9))
    _arrow(ax, (t, start), (t + reach, start + reach * p["v"]), "-|>")


@styled
def draw_process(table: pd.DataFrame, ax: Target = None) -> Figure:
    """Evidence against time, with each response's RT distribution at its criterion. In a race
    both distributions stand above the higher criterion."""
    figure, (panel,) = style.panels(1, ax, size=(5.2, 3.6))
    p, race, responses = table.attrs["parameters"], table.attrs["race"], table["response"].unique()
    criteria = table[table["element"] == "criterion"].groupby("response")["value"].first()
    top, end = criteria.max(), table.loc[table["element"] == "criterion", "time"].max()
    scale = DENSITY_HEIGHT * top / table.loc[table["element"] == "density", "value"].max()
    for _, line in table.groupby("line"):
        (element, response), x, y = line.iloc[0][["element", "response"]], line.time, line.value
        upper = response == responses[0]
        pen = look(0 if upper else 1)
        ink = {"color": pen.colour, "ls": pen.dashes}
        if element == "criterion":
            panel.plot(x, y, **ink)
            above = upper == (criteria[responses[0]] == top)
            panel.annotate(plain(response), (0, y.iloc[0]), (3, 3 if above else -3),
                           textcoords="offset points", va="bottom" if above else "top")  # fmt: skip
        elif element == "density":
            base = 1.15 * top if race else criteria[response]
            outline = base + y * scale * (1 if upper or race else -1)
            panel.fill_between(x, base, outline, color=pen.colour, alpha=0.25, lw=0)
            panel.plot(x, outline, lw=0.8, **ink)
        elif element == "counter":
            panel.plot(x, y.clip(upper=criteria[response]), drawstyle="steps-post", lw=1.4, **ink)
        else:
            panel.plot(x, y, color=pen.colour, lw=0.5, alpha=0.6)
    level = 0.35 * top if race else p["z"] * p["a"]
    _arrow(panel, (0, level), (p["t"], level), "<->")
    panel.text(p["t"] / 2, level + 0.03 * top, f"t = {p['t']:.2f}", ha="center")
    panel.fill_betweenx([0, top], p["t"] - p["st"] / 2, p["t"] + p["st"] / 2, color=GREY,
                        alpha=0.12, lw=0)  # fmt: skip
    if not race:
        _mark_diffusion(panel, p, end)
    panel.set_yticks([y for y in panel.get_yticks() if 0 <= y <= top])
    panel.set_ylim(bottom=0 if race else min(panel.get_ylim()[0], -0.15 * top))
    named = [plain(f"{name} = {value}") for name, value in table.attrs["cell"].items()]
    cell = ",\n".join(", ".join(few) for few in batched(named, 3))
    shown = [name for name in ("v", "z", "decay", "kappa", "step", "rate") if name in p]
    values = ", ".join(f"{name} = {p[name]:.3g}" for name in shown)
    panel.set_title("\n".join(filter(None, [f"{table.attrs['family']}: {values}", cell])))
    panel.set(xlim=(0, end), xlabel="Time (s)", ylabel=f"Evidence ({table.attrs['unit']})")
    return figure

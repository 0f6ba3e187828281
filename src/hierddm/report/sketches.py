"""Each person's small plots as SVG paths, which cost far less than a figure each."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierddm.results.predictive.verdict import condition_name

LEFT, RIGHT, TOP, BOTTOM = 30, 170, 6, 116
"""The plotting area, within the template's box of 180 by 132."""
MOST_PANELS = 4


class Sketch(NamedTuple):
    title: str
    paths: list[tuple[str, str]]
    """Each one's CSS class and path data."""
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


class _Frame(NamedTuple):
    x: tuple[float, float]
    y: tuple[float, float]

    def across(self, x: Any) -> Any:
        return np.interp(x, self.x, (LEFT, RIGHT))

    def up(self, y: Any) -> Any:
        return np.interp(y, self.y, (BOTTOM, TOP))

    def _points(self, x: Any, y: Any) -> list[str]:
        pairs = zip(self.across(x).tolist(), self.up(y).tolist(), strict=True)
        return [f"{a:.1f} {b:.1f}" for a, b in pairs if not np.isnan(a + b)]

    def line(self, x: Any, y: Any) -> str:
        return "M" + " ".join(points) if (points := self._points(x, y)) else ""

    def dots(self, x: Any, y: Any) -> str:
        return "".join(f"M{point}h0" for point in self._points(x, y))

    def bars(self, x: Any, low: Any, high: Any) -> str:
        ends = zip(self._points(x, low), self._points(x, high), strict=True)
        return "".join(f"M{start} {end}" for start, end in ends)


def _ticks(low: float, high: float) -> np.ndarray:
    rough = (high - low) / 4
    step = min(s for s in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if s >= rough)
    return step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)


def _labelled(places: Iterable[float], values: Iterable[float]) -> list[tuple[float, str]]:
    return [(round(float(at)), f"{value:g}") for at, value in zip(places, values, strict=True)]


def sketch_qpf(table: pd.DataFrame) -> list[Sketch]:
    """Of one person's QPF table, with both responses in each panel."""
    others = [name for name in table.attrs["factors"] if name not in table.attrs["lines"]]
    levels = table["quantile"].nunique()
    names = ["observed_probability", "observed_rt", "predicted_probability", "predicted_rt"]
    values = table[[*names, "rt_lower", "rt_upper"]].to_numpy().T.reshape(6, -1, 2, levels)
    if np.isnan(values[[1, 3]]).all():
        return []
    low, high = np.nanmin(values[[1, 3]]), np.nanmax(values[[1, 3]])
    margin = 0.08 * (high - low) + 0.01
    frame = _Frame((-0.05, 1.05), (low - margin, high + margin))
    x_ticks, y_ticks = np.array([0, 0.5, 1]), _ticks(*frame.y)
    ticks = _labelled(frame.across(x_ticks), x_ticks), _labelled(frame.up(y_ticks), y_ticks)
    conditions = table.iloc[:: 2 * levels].to_dict("records")
    titles = np.array([condition_name(row, others) for row in conditions])
    sketches = []
    for title in list(dict.fromkeys(titles.tolist()))[:MOST_PANELS]:
        paths = []
        for side, response in enumerate(("upper", "lower")):
            own = values[:, titles == title, side]
            own = own[:, own[2, :, 0].argsort()]
            seen_p, seen_rt, p, rt, lower, upper = own.reshape(6, -1)
            lines = "".join(frame.line(own[2, :, k], own[3, :, k]) for k in range(levels))
            paths += [("interval", frame.bars(p, lower, upper)), (f"line {response}", lines)]
            paths += [("point", frame.dots(p, rt))]
            dots = frame.dots(seen_p, seen_rt)
            paths += [(f"dot {response}", dots)] + [("hole", dots)] * side
        sketches.append(Sketch(title or "QPF", paths, *ticks))
    return sketches


def sketch_histogram(
    middles: np.ndarray, observed: np.ndarray, predicted: np.ndarray | None = None
) -> Sketch:
    """The heights have a row for the upper response, which points up, and one for the lower."""
    edges, signs = np.append(0, middles + middles[0]), np.array([[1], [-1]])
    drawn = signs * np.array([observed] if predicted is None else [observed, predicted])
    frame = _Frame((0, edges[-1]), (drawn.min(), drawn.max() + 1e-9))
    paths = []
    for side, response in enumerate(("upper", "lower")):
        outline = np.concatenate([[0], drawn[0, side].repeat(2), [0]])
        paths.append((f"area {response}", frame.line(edges.repeat(2), outline)))
        paths += [("curve", frame.line(middles, curve[side])) for curve in drawn[1:]]
    ticks = _ticks(*frame.x)
    return Sketch("RT (s), all trials", paths, _labelled(frame.across(ticks), ticks), [])

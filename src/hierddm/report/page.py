"""Templates, and the filters that turn tables and figures into HTML."""

import base64
import html
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from hierddm.data.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS = 2000
LARGEST_SVG = 400_000
"""Bytes. A busier figure is smaller as pixels."""
FORMATS = {
    "ess_bulk": ",.0f",
    **dict.fromkeys(["elpd", "se", "elpd_diff", "diff_se", "diff_se_subject", "p"], ",.1f"),
    **dict.fromkeys(["diff_contaminants", "z"], ",.1f"),
}


@dataclass(frozen=True, repr=False)
class Report:
    """A page: its `html`, and the `path` that it was written to, if any."""

    html: str
    path: Path | None = None

    def written_to(self, path: str | Path | None) -> Self:
        if path is None:
            return self
        with replacing(path) as temporary:
            temporary.write_text(self.html, "utf-8")
        return type(self)(self.html, Path(path))

    def __str__(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return f"Report({self.path or 'not written'}, {len(self.html) / 1e6:.1f} MB)"

    def _repr_html_(self) -> str:
        frame = 'sandbox title="Report" style="width: 100%; height: 700px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


def _image(figure: "Figure") -> str:
    from hierddm.plots.style import render

    kind, content = "svg+xml", render(figure, "svg")
    if len(content) > LARGEST_SVG:
        kind, content = "png", render(figure, "png", dpi=130)
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _text(value: Any, number_format: str) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return format(value, number_format) if isinstance(value, float) else str(value)


def _cells(table: pd.DataFrame) -> dict[str, Any]:
    columns = []
    for name, values in table.head(MOST_ROWS).items():
        # Columns of mixed or other types hold the user's labels, which are never rounded.
        measured = values.dtype.kind == "f" and name != "subject"
        number_format = FORMATS.get(str(name), ".3f") if measured else ""
        columns.append([_text(value, number_format) for value in values.tolist()])
    return {
        "header": list(table.columns),
        "numeric": [dtype.kind in "iuf" for dtype in table.dtypes],
        "rows": list(zip(*columns, strict=True)),
        "left_out": max(len(table) - MOST_ROWS, 0),
    }


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    environment.filters.update(image=_image, cells=_cells)
    return environment


def render_page(template: str, **context: Any) -> Report:
    page = _environment().get_template(f"{template}.html")
    return Report(page.render(version=version("hierddm"), **context))

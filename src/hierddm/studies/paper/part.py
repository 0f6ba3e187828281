"""What one part of the reproduction gives."""

from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Part:
    """Tables and figures by the name of their file. The first table is the part's summary."""

    title: str
    tables: dict[str, pd.DataFrame]
    figures: dict[str, Figure]


def stacked(tables: dict[str, pd.DataFrame], column: str = "model") -> pd.DataFrame:
    return pd.concat(tables, names=[column]).reset_index(column).reset_index(drop=True)

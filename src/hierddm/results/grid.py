"""The cells that result tables have a row for."""

import pandas as pd

from hierddm.model.coding import sorted_levels
from hierddm.model.design import Design
from hierddm.model.spec import in_report_order


def parameter_cells(design: Design, name: str, by_subject: bool = False) -> pd.DataFrame:
    """The combinations of a free parameter's factors that someone ran, for the group or for each
    subject. A subject keeps their own between-subject values, and gets cells that they missed."""
    cells = design.cells
    factors = [factor for factor in design.predictors[name].factors if factor != "subject"]
    if by_subject:
        own = cells[["subject", *design.between]].drop_duplicates("subject")
        shared = [factor for factor in factors if factor in design.between]
        ran = cells[factors].drop_duplicates() if factors else pd.DataFrame(index=[0])
        grid = own.merge(ran, on=shared) if shared else own.merge(ran, how="cross")
        factors = ["subject", *factors]
    elif factors:
        grid = cells[factors].drop_duplicates()
    else:
        return pd.DataFrame(index=[0])
    grid = grid.sort_values(factors, key=lambda x: sorted_levels(x).get_indexer(pd.Index(x)))
    return grid.reset_index(drop=True)


def stack_tables(design: Design, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """One long table from each parameter's cells and statistics.

    A factor's column is empty where the parameter does not depend on it.
    """
    pieces = []
    for name in in_report_order(tables):
        table = tables[name]
        idle = set(design.between) - {*design.predictors[name].factors, design.spec.sd_by}
        labels = dict.fromkeys([f for f in design.factors if f in table and f not in idle], object)
        pieces.append(table.drop(columns=list(idle), errors="ignore").astype(labels))
        pieces[-1].insert(0, "parameter", name)
    long = pd.concat(pieces, ignore_index=True)
    front = [c for c in dict.fromkeys(["subject", "parameter", *design.factors]) if c in long]
    return long[front + [column for column in long if column not in front]]

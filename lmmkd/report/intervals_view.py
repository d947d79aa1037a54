"""Confidence intervals as blocks."""

import pandas as pd

from lmmkd.inference.intervals import Intervals
from lmmkd.report.blocks import (
    Block,
    Columns,
    Table,
    notes,
    text,
    to_precision_of,
)

METHOD_NAMES = {"profile": "Profile", "wald": "Wald", "bootstrap": "Bootstrap"}


def intervals_view(found: Intervals) -> list[Block]:
    """A row for each parameter, and a column for each kind of interval."""
    table = found.table.assign(width=found.table["upper"] - found.table["lower"])
    fixed = table.loc[table["kind"] == "fixed", "width"]
    if fixed.max() < 5 * fixed.min():  # such as level means, which read best with the same digits
        table.loc[fixed.index, "width"] = fixed.max()
    rows = [_interval_cells(own) for _, own in table.groupby("parameter", sort=False)]
    columns: Columns = {"parameter": ("Parameter", text), "estimate": ("Estimate", str)}
    columns |= {method: (METHOD_NAMES[method], str) for method in found.table["method"].unique()}
    title = f"{100 * found.level:g}% confidence intervals"
    caption = "* is the end of the parameter's range." if found.table["boundary"].any() else ""
    return [Table(title, pd.DataFrame(rows), columns, caption), *notes(found.notes)]


def _interval_cells(intervals: pd.DataFrame) -> dict[str, str | None]:
    """One parameter's intervals, all to the same number of digits."""
    number = to_precision_of([2 * intervals["width"].max()])
    cells: dict[str, str | None] = {}
    for row in intervals.itertuples():
        lower = number(row.lower) + ("*" if row.boundary in ("lower", "both") else "")
        upper = number(row.upper) + ("*" if row.boundary in ("upper", "both") else "")
        cells["parameter"] = row.parameter
        cells["estimate"] = None if pd.isna(row.estimate) else number(row.estimate)
        cells[row.method] = None if pd.isna(row.lower) else f"{lower}, {upper}"
    return cells

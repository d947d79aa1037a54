"""Estimates with their intervals, a row each: the most used chart here."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lmmkd.report.charts.style import COLOURS, GUIDE, MARKERS, MUTED, figure, wrapped

ROW_HEIGHT = 0.27  # inches
LABEL_WIDTH = 32


def label_rows(axes: Axes, labels: Sequence[object]) -> None:
    axes.set_yticks(range(len(labels)), [wrapped(label, LABEL_WIDTH) for label in labels])
    for label in axes.get_yticklabels():
        if "\n" in label.get_text():
            label.set(fontsize=7.5, linespacing=1.1)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.grid(axis="x")


def whiskers(
    axes: Axes, rows: Any, table: pd.DataFrame, series: int = 0, *, faint: bool = False
) -> Any:
    """Draw `estimate`, `lower` and `upper` at heights `rows`, and return a handle for a legend."""
    colour = MUTED if faint else COLOURS[series]
    axes.hlines(rows, table["lower"], table["upper"], colour, linewidth=1.6)
    fill = "white" if faint else colour
    (points,) = axes.plot(table["estimate"], rows, MARKERS[series], color=colour, mfc=fill, ms=5)
    return points


def zero_line(axes: Axes) -> None:
    axes.axvline(0, zorder=1, **GUIDE)


def forest(table: pd.DataFrame, axis_label: str, legend: tuple[str, str] | None = None) -> Figure:
    """`label`, `estimate`, `lower` and `upper` against zero. `legend` names the rows that are
    `notable`, and then the others."""
    chart = figure(0.95 + ROW_HEIGHT * len(table) + 0.3 * bool(legend))
    axes = chart.subplots()
    notable = table["notable"].to_numpy() if legend else np.ones(len(table), bool)
    handles = [
        whiskers(axes, np.flatnonzero(rows), table[rows], faint=faint)
        for rows, faint in ((notable, False), (~notable, True))
    ]
    label_rows(axes, list(table["label"]))
    zero_line(axes)
    axes.set_xlabel(wrapped(axis_label, 46, 3))
    if legend:
        chart.legend(handles, legend, loc="outside upper right", ncols=2)
    return chart

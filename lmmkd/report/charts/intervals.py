"""The kinds of interval side by side, and the profile curves behind one of them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lmmkd.inference.intervals import Intervals
from lmmkd.model.tails import normal_quantile
from lmmkd.report.charts.forest import label_rows, whiskers, zero_line
from lmmkd.report.charts.style import COLOURS, MUTED, figure, wrapped
from lmmkd.report.intervals_view import METHOD_NAMES

MOST_ROWS = 40  # in a panel
MOST_CURVES = 48
_PANELS = {
    "Fixed effects": ["fixed"],
    "Contrast": ["contrast"],
    "Standard deviations": ["sd", "sigma"],
    "Correlations": ["correlation"],
}


def intervals_chart(found: Intervals, title: str = "") -> Figure:
    table, methods = found.table, list(found.table["method"].unique())
    panels = {name: table[table["kind"].isin(kinds)] for name, kinds in _PANELS.items()}
    panels = {name: rows for name, rows in panels.items() if len(rows)}
    heights = [min(rows["parameter"].nunique(), MOST_ROWS) for rows in panels.values()]
    chart = figure(0.7 + 0.36 * sum(heights) + 0.62 * len(heights) + 0.4 * bool(title))
    column = chart.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    handles: dict[str, Any] = {}
    for axes, (name, rows) in zip(column, panels.items(), strict=True):
        handles |= _panel(axes, name, rows, methods)
    legend = f"{100 * found.level:g}% confidence intervals"
    place: Any = "outside lower center"  # Matplotlib's type hints lack it
    chart.legend(handles.values(), handles, loc=place, ncols=3, title=legend)
    if title:
        chart.suptitle(f"{wrapped(title, 80, 1)}\n{wrapped(found.formula, 90)}", fontsize=9)
    return chart


def profile_chart(curves: pd.DataFrame, level: float) -> Figure:
    """Where a curve is straight the Wald interval is right; where it bends, it is not."""
    names = list(curves["parameter"].unique())[-MOST_CURVES:]
    rows, reach = -(-len(names) // 4), normal_quantile(level)
    # Every panel is alike, so fixed margins serve, and cost far less than a layout solver.
    height = 0.35 + 1.45 * rows
    chart = Figure((6.4, height))
    margins = {"left": 0.08, "right": 0.97, "bottom": 0.35 / height, "top": 1 - 0.5 / height}
    grid = chart.add_gridspec(rows, 4, hspace=1.05, wspace=0.2, **margins)
    for index, name in enumerate(names):
        axes, curve = chart.add_subplot(grid[divmod(index, 4)]), curves[curves["parameter"] == name]
        axes.axhspan(-reach, reach, color=COLOURS[0], alpha=0.1, linewidth=0)
        axes.plot(curve["value"], curve["zeta"], color=COLOURS[0], marker=".", markersize=4)
        title = wrapped(name, 22, 3)
        axes.set_title(title, fontsize=7.5, fontweight="normal", y=1, pad=3)
        axes.set_ylim(-1.5 * reach, 1.5 * reach)
        axes.set_yticks(np.round([-reach, 0, reach], 2) if index % 4 == 0 else [])
        axes.xaxis.set_major_locator(MaxNLocator(2, min_n_ticks=2))
        axes.tick_params(labelsize=7.5)
    chart.text(0.005, 0.5, "ζ", color=MUTED, va="center")
    return chart


def _panel(axes: Axes, title: str, table: pd.DataFrame, methods: list[str]) -> dict[str, Any]:
    """Returns a legend handle for each kind of interval that it drew."""
    names = pd.Index(table["parameter"].unique())
    shown, handles = names[:MOST_ROWS], {}
    for method, rows in table[table["parameter"].isin(shown)].groupby("method", sort=False):
        shift = (methods.index(method) - (len(methods) - 1) / 2) * 0.26
        heights = shown.get_indexer(rows["parameter"]) + shift
        series = list(METHOD_NAMES).index(method)
        handles[METHOD_NAMES[method]] = whiskers(axes, heights, rows, series)
    label_rows(axes, list(shown))
    if title in ("Contrast", "Correlations"):
        zero_line(axes)
    if len(shown) < len(names):
        title += f" (the first {len(shown)} of {len(names)})"
    axes.set_title(title)
    return handles

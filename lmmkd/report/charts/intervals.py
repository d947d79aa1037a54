"""The kinds of interval side by side, and the profile curves behind one of them."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lmmkd.inference.intervals import Intervals
from lmmkd.model.tails import normal_quantile
from lmmkd.report.charts.forest import label_rows, whiskers, zero_line
from lmmkd.report.charts.style import COLOURS, MUTED, figure, wrapped
from lmmkd.report.views import METHOD_NAMES

MOST_ROWS = 30  # in a panel
MOST_CURVES = 16
_PANELS = {
    "Fixed effects": ["fixed"],
    "Contrast": ["contrast"],
    "Standard deviations": ["sd", "sigma"],
    "Correlations": ["correlation"],
}


def intervals_chart(found: Intervals, title: str = "") -> Figure:
    table = found.table
    panels = {name: table[table["kind"].isin(kinds)] for name, kinds in _PANELS.items()}
    names = {name: list(rows["parameter"].unique()) for name, rows in panels.items() if len(rows)}
    heights = [min(len(own), MOST_ROWS) for own in names.values()]
    chart = figure(0.7 + 0.36 * sum(heights) + 0.62 * len(heights) + 0.4 * bool(title))
    handles = {}
    for axes, (panel, own) in zip(
        chart.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0],
        names.items(),
        strict=True,
    ):
        shown = pd.Index(own[:MOST_ROWS])
        methods = list(table["method"].unique())
        for method, rows in panels[panel][panels[panel]["parameter"].isin(shown)].groupby(
            "method", sort=False
        ):
            shift = (methods.index(method) - (len(methods) - 1) / 2) * 0.26
            series = list(METHOD_NAMES).index(method)
            handles[METHOD_NAMES[method]] = whiskers(
                axes, shown.get_indexer(rows["parameter"]) + shift, rows, series
            )
        label_rows(axes, list(shown))
        axes.set_title(
            panel + (f" (the first {MOST_ROWS} of {len(own)})" if len(own) > MOST_ROWS else "")
        )
        if panel in ("Contrast", "Correlations"):
            zero_line(axes)
    legend = f"{100 * found.level:g}% confidence intervals"
    chart.legend(handles.values(), handles, loc="outside lower center", ncols=3, title=legend)
    if title:
        chart.suptitle(f"{wrapped(title, 80, 1)}\n{wrapped(found.formula, 90)}", fontsize=9)
    return chart


def profile_chart(curves: pd.DataFrame, level: float) -> Figure:
    """Where a curve is straight the Wald interval is right; where it bends, it is not."""
    names = list(curves["parameter"].unique())[-MOST_CURVES:]
    rows, reach = -(-len(names) // 4), normal_quantile(level)
    # Every panel is alike, so fixed margins serve, and cost far less than a layout solver.
    height = 0.25 + 1.35 * rows
    chart = Figure((6.4, height))
    margins = {
        "left": 0.08,
        "right": 0.97,
        "bottom": 0.35 / height,
        "top": 1 - 0.4 / height,
        "hspace": 0.85,
        "wspace": 0.2,
    }
    grid = chart.add_gridspec(rows, 4, **margins)
    for index, name in enumerate(names):
        axes, curve = chart.add_subplot(grid[divmod(index, 4)]), curves[curves["parameter"] == name]
        axes.axhspan(-reach, reach, color=COLOURS[0], alpha=0.1, linewidth=0)
        axes.plot(curve["value"], curve["zeta"], color=COLOURS[0], marker=".", markersize=4)
        axes.set_title(
            wrapped(name.replace("|", " | "), 20), fontsize=8, fontweight="normal", y=1, pad=3
        )
        axes.set_ylim(-1.5 * reach, 1.5 * reach)
        axes.set_yticks(np.round([-reach, 0, reach], 2) if index % 4 == 0 else [])
        axes.xaxis.set_major_locator(MaxNLocator(2, min_n_ticks=2))
        axes.tick_params(labelsize=7.5)
    chart.text(0.005, 0.5, "ζ", color=MUTED, va="center")
    return chart

"""Whether the residuals and random effects look as the model assumes."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lmmkd.inference.diagnostics import Diagnostics
from lmmkd.report.charts.style import COLOURS, GUIDE, MARKERS, figure, wrapped

MOST_SOURCES = 6


def diagnostics_chart(diagnostics: Diagnostics) -> Figure:
    chart = figure(3.2)
    left, right = chart.subplots(1, 2)
    _spread(left, diagnostics.bins)
    _shape(right, diagnostics.quantiles)
    return chart


def _spread(axes: Axes, bins: pd.DataFrame) -> None:
    fitted, mean, spread = bins["fitted"], bins["mean"], bins["std_dev"]
    axes.fill_between(fitted, mean - spread, mean + spread, color=COLOURS[0], alpha=0.15, lw=0)
    axes.plot(fitted, mean, color=COLOURS[0], marker="o", markersize=3)
    axes.axhline(0, **GUIDE)
    axes.set(xlabel="Fitted value", ylabel="Mean ± SD of residuals")
    axes.set_title("Residuals by fitted value")
    axes.locator_params(axis="x", nbins=4)


def _shape(axes: Axes, quantiles: pd.DataFrame) -> None:
    handles, labels = [], []
    sources = list(quantiles.groupby("source", sort=False))[:MOST_SOURCES]
    for (name, rows), marker, colour in zip(sources, MARKERS, COLOURS, strict=False):
        handles += axes.plot(rows["normal"], rows["observed"], marker, color=colour, markersize=2.2)
        labels.append(wrapped(name, 14, 1))
    axes.axline((0, 0), slope=1, **GUIDE)
    axes.set(title="Against the normal", xlabel="Normal quantile", ylabel="Observed, in SDs")
    compact = {"fontsize": 8, "markerscale": 2, "handletextpad": 0, "borderaxespad": 0}
    axes.legend(handles, labels, loc="upper left", **compact)

"""Whether the residuals and random effects look as the model assumes."""

from matplotlib.figure import Figure

from lmmkd.inference.diagnostics import Diagnostics
from lmmkd.report.charts.style import COLOURS, MARKERS, MUTED, figure, wrapped

MOST_SOURCES = 6


def diagnostics_chart(diagnostics: Diagnostics) -> Figure:
    chart = figure(3.2)
    spread, shape = chart.subplots(1, 2)
    bins = diagnostics.bins
    spread.fill_between(
        bins["fitted"],
        bins["mean"] - bins["std_dev"],
        bins["mean"] + bins["std_dev"],
        color=COLOURS[0],
        alpha=0.15,
        linewidth=0,
    )
    spread.plot(bins["fitted"], bins["mean"], color=COLOURS[0], marker="o", markersize=3)
    spread.axhline(0, color=MUTED, linewidth=0.9, linestyle="--")
    spread.set(
        title="Residuals by fitted value", xlabel="Fitted value", ylabel="Mean ± SD of residuals"
    )
    spread.locator_params(axis="x", nbins=4)

    sources = list(diagnostics.quantiles.groupby("source", sort=False))[:MOST_SOURCES]
    handles = [
        shape.plot(
            rows["normal"], rows["observed"], MARKERS[index], color=COLOURS[index], markersize=2.2
        )[0]
        for index, (_, rows) in enumerate(sources)
    ]
    shape.axline((0, 0), slope=1, color=MUTED, linewidth=0.9, linestyle="--")
    shape.set(title="Against the normal", xlabel="Normal quantile", ylabel="Observed, in SDs")
    shape.legend(
        handles,
        [wrapped(name, 14, 1) for name, _ in sources],
        loc="upper left",
        fontsize=8,
        markerscale=2,
        handletextpad=0,
        borderaxespad=0,
    )
    return chart

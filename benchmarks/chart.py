"""Draw the README's chart.

python -m benchmarks.chart out/benchmarks/peers.json docs/speed.png
"""

import sys

import numpy as np
import pandas as pd

from lmmkd.report.charts.forest import label_rows
from lmmkd.report.charts.style import COLOURS, MARKERS, figure, save


def speed_chart(rows):
    seconds = rows.pivot_table("seconds", "case", "tool", sort=False).dropna(thresh=2)
    others = seconds.drop(columns=["lmmkd", "lme4"]).min(axis=1)
    series = {"lmmkd": seconds["lmmkd"], "Fastest other peer": others, "lme4": seconds["lme4"]}
    chart = figure(4.4, 7.4)
    axes, heights = chart.subplots(), np.arange(len(seconds))
    axes.hlines(heights, seconds.min(axis=1), seconds.max(axis=1), "#C5CAD1", zorder=1)
    for (name, times), colour, marker in zip(series.items(), COLOURS, MARKERS, strict=False):
        axes.plot(times, heights, marker, color=colour, label=name)
    label_rows(axes, list(seconds.index))
    axes.set_yticks(heights, seconds.index, fontsize=10)
    axes.set_xscale("log")
    axes.set_xticks(
        [1e-3, 1e-2, 0.1, 1, 10, 100, 1000],
        ["1 ms", "10 ms", "0.1 s", "1 s", "10 s", "100 s", "1,000 s"],
    )
    axes.tick_params(axis="x", which="minor", length=0, labelbottom=False)
    chart.legend(loc="outside upper right", ncols=3)
    return chart


if __name__ == "__main__":
    save(lambda: speed_chart(pd.read_json(sys.argv[1])), sys.argv[2])

"""Level means on a radar, with their interval band."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lmmkd.engine.linalg import Array
from lmmkd.report.blocks import to_precision_of
from lmmkd.report.charts.forest import ROW_HEIGHT, label_rows, whiskers
from lmmkd.report.charts.style import COLOURS, GRID, INK, MARKERS, MUTED, figure, wrapped
from lmmkd.study.radar import Radar

MOST_SPOKES = 24


def radar_chart(radar: Radar, source: str) -> Figure:
    """Two levels make no polygon and dozens no legible one, so those get rows of whiskers."""
    series = dict(list(radar.means.groupby("series", sort=False)))
    levels = list(radar.means["level"].unique())
    series = {name: means.set_index("level").reindex(levels) for name, means in series.items()}
    round_chart = 3 <= len(levels) <= MOST_SPOKES
    height = 6.2 if round_chart else 1.9 + ROW_HEIGHT * len(levels) * max(1, 0.6 * len(series))
    chart = figure(height + 0.3 * (len(series) > 1))
    axes = chart.subplots()
    band = f"{100 * radar.level:g}% Wald interval"
    if round_chart:
        handles, centre = _draw_radar(axes, levels, list(series.values()))
        scale = (
            f"Mean {radar.response} by {radar.factor}, with its {band}. "
            f"The scale starts at {centre:g} in the centre."
        )
    else:
        shifts = (np.arange(len(series)) - (len(series) - 1) / 2) * 0.7 / len(series)
        handles = [
            whiskers(axes, np.arange(len(levels)) + shifts[i], means, i)
            for i, means in enumerate(series.values())
        ]
        label_rows(axes, levels)
        scale = f"Mean {radar.response} by {radar.factor}, with its {band}."
    formulas = [wrapped(formula, 105) for formula in dict.fromkeys(radar.formulas.values())]
    chart.suptitle(wrapped(radar.name, 58), fontweight="bold", fontsize=12)
    chart.supxlabel(
        "\n".join([wrapped(scale, 105), *formulas, wrapped(source, 105, 1)]),
        fontsize=8,
        color=MUTED,
    )
    if len(series) > 1:
        labels = [wrapped(name, 18, 1) for name in series]
        axes.legend(
            handles,
            labels,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=3 if round_chart else 2,
        )
    return chart


def _draw_radar(axes: Axes, levels: list[str], series: list[pd.DataFrame]) -> tuple[list, float]:
    """Clockwise from the top, on a unit disc. Returns legend handles and the centre's value."""
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(levels)) / len(levels)
    spokes = np.column_stack([np.cos(angles), np.sin(angles)])
    low, high = (
        min(means["lower"].min() for means in series),
        max(means["upper"].max() for means in series),
    )
    ticks = np.asarray(
        MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(low - 0.4 * (high - low), high)
    )

    def outline(values: Array) -> Array:
        points = spokes * ((np.asarray(values, float) - ticks[0]) / (ticks[-1] - ticks[0])).reshape(
            -1, 1
        )
        return np.concatenate([points, points[:1]])

    between = (spokes[0] + spokes[-1]) / 2
    for tick in ticks:
        axes.plot(*outline(np.array([tick])).T, color=GRID, linewidth=0.9, zorder=0)
        place = between * (tick - ticks[0]) / (ticks[-1] - ticks[0])
        box = {"facecolor": "white", "edgecolor": "none", "pad": 0.6, "alpha": 0.8}
        axes.text(
            place[0],
            place[1],
            f"{tick:.10g}",
            color=MUTED,
            fontsize=8,
            ha="center",
            va="center",
            bbox=box,
            zorder=4,
        )
    axes.plot(
        *np.stack([0 * spokes, spokes]).transpose(2, 0, 1), color=GRID, linewidth=0.9, zorder=0
    )

    handles = []
    for means, colour, marker in zip(series, COLOURS, MARKERS, strict=False):
        lower, upper = outline(means["lower"].to_numpy()), outline(means["upper"].to_numpy())
        for i in range(len(levels)):  # a piece at a time, so that a missing level leaves a gap
            piece = np.array([lower[i], lower[i + 1], upper[i + 1], upper[i]])
            if np.isfinite(piece).all():
                axes.fill(
                    *piece.T, color=colour, alpha=0.2 if len(series) == 1 else 0.12, linewidth=0
                )
        axes.plot(
            *np.stack([lower, upper]).transpose(2, 0, 1), color=colour, linewidth=0.8, alpha=0.6
        )
        handles += axes.plot(
            *outline(means["estimate"].to_numpy()).T,
            color=colour,
            marker=marker,
            markersize=5,
            linewidth=1.8,
        )
    _label_spokes(axes, spokes, levels, series)
    return handles, float(f"{ticks[0]:.10g}")


def _label_spokes(axes: Axes, spokes: Array, levels: list[str], series: list[pd.DataFrame]) -> None:
    crowded, number = len(levels) > 10, to_precision_of(series[0]["std_error"] * 10)
    for (x, y), level, *means in zip(
        spokes, levels, *(means["estimate"] for means in series), strict=True
    ):
        value = "no data" if np.isnan(means).all() else number(means[0]) if len(series) == 1 else ""
        if crowded:  # along the spoke, where there is room for any number of them
            turn = np.degrees(np.arctan2(y, x)) + 180 * (x < -1e-9)
            label, place = (
                f"{wrapped(level, 22, 1)}\n{value}".strip(),
                {
                    "rotation": turn,
                    "rotation_mode": "anchor",
                    "ha": "right" if x < -1e-9 else "left",
                    "va": "center",
                },
            )
        else:
            label = f"{wrapped(level, 14, 3)}\n{value}".strip()
            place = {
                "ha": "center" if abs(x) < 0.2 else "left" if x > 0 else "right",
                "va": "center" if abs(y) < 0.7 else "bottom" if y > 0 else "top",
            }
        axes.text(
            1.05 * x,
            1.05 * y,
            label,
            color=INK,
            fontsize=7.5 if crowded else 10,
            multialignment="center",
            **place,
        )
    reach = (2.0, 2.0) if crowded else (1.45, 1.25)
    axes.set(
        xlim=(-reach[0], reach[0]),
        ylim=(spokes[:, 1].min() + 1 - reach[1], reach[1]),
        aspect="equal",
    )
    axes.set_axis_off()

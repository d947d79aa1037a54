"""Level means on a radar, with a band around them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lmmkd.data import in_reading_order
from lmmkd.engine.linalg import Array
from lmmkd.report.blocks import to_precision_of
from lmmkd.report.charts.forest import ROW_HEIGHT, in_words, label_rows, whiskers
from lmmkd.report.charts.style import COLOURS, GRID, INK, MARKERS, MUTED, figure, wrapped
from lmmkd.study.radar import Radar

MOST_SPOKES = 24
CROWDED_SPOKES = 10  # past this, labels run along the spokes


def radar_chart(radar: Radar, source: str) -> Figure:
    """Two levels make no polygon and dozens no legible one, so those get rows of whiskers."""
    levels = in_reading_order(list(radar.means["level"].unique()))
    drawn = radar.means.assign(lower=radar.means["band_lower"], upper=radar.means["band_upper"])
    series = {
        name: means.set_index("level").reindex(levels)
        for name, means in drawn.groupby("series", sort=False)
    }
    is_round = 3 <= len(levels) <= MOST_SPOKES
    height = 6.2 if is_round else 1.9 + ROW_HEIGHT * len(levels) * max(1, 0.6 * len(series))
    chart = figure(height + 0.3 * (len(series) > 1))
    axes = chart.subplots()
    caption = radar_caption(radar)
    if is_round:
        web = _Web.around(drawn, len(levels))
        handles = _draw_radar(axes, web, levels, list(series.values()))
        caption += f" The scale starts at {web.ticks[0]:.10g} in the centre."
    else:
        handles = _draw_rows(axes, levels, list(series.values()))

    formulas = [wrapped(formula, 105) for formula in dict.fromkeys(radar.formulas.values())]
    footer = "\n".join([wrapped(caption, 105, 4), *formulas, wrapped(source, 105, 1)])
    chart.suptitle(wrapped(radar.name, 58), fontweight="bold", fontsize=12)
    chart.supxlabel(footer, fontsize=8, color=MUTED)
    if len(series) > 1:
        labels, columns = [wrapped(name, 18, 1) for name in series], 3 if is_round else 2
        axes.legend(handles, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns)
    return chart


def radar_caption(radar: Radar) -> str:
    opening, level = f"Mean {radar.response} by {radar.factor}", f"{100 * radar.level:g}%"
    if radar.band == "mean":
        return f"{opening}, with its {level} interval."
    within = " within one selection" * (len(radar.formulas) > 1)
    return (
        f"{opening}. The band is for comparing levels{within}: it is the {level} interval of each "
        "one's distance from their average, without the error that all share. Levels whose bands "
        "do not overlap differ, before any adjustment for many comparisons."
    )


def means_in_words(radar: Radar) -> str:
    labels = (radar.means["series"] + " " + radar.means["level"]).str.strip()
    return f"Mean {radar.response} by {radar.factor}. {in_words(radar.means.assign(label=labels))}"


@dataclass(frozen=True, eq=False)
class _Web:
    """Spokes that run clockwise from the top of a unit disc, and the scale along them."""

    spokes: Array  # (levels, 2)
    ticks: Array

    @staticmethod
    def around(means: pd.DataFrame, n_levels: int) -> _Web:
        angles = np.pi / 2 - 2 * np.pi * np.arange(n_levels) / n_levels
        low, high = (
            means[["lower", "estimate"]].min(axis=None),
            means[["upper", "estimate"]].max(axis=None),
        )
        locator = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])
        ticks = np.asarray(locator.tick_values(low - 0.4 * (high - low), high))
        return _Web(np.column_stack([np.cos(angles), np.sin(angles)]), ticks)

    def radius(self, values: Any) -> Array:
        return (np.asarray(values, float) - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])

    def outline(self, values: Any) -> Array:
        """The closed polygon (levels + 1, 2) through a value on each spoke, or one on all."""
        points = self.spokes * self.radius(values).reshape(-1, 1)
        return np.concatenate([points, points[:1]])


def _draw_rows(axes: Axes, levels: list[str], series: list[pd.DataFrame]) -> list[Any]:
    rows = np.arange(len(levels))
    shifts = (np.arange(len(series)) - (len(series) - 1) / 2) * 0.7 / len(series)
    handles = [whiskers(axes, rows + shifts[i], means, i) for i, means in enumerate(series)]
    label_rows(axes, levels)
    return handles


def _draw_radar(axes: Axes, web: _Web, levels: list[str], series: list[pd.DataFrame]) -> list[Any]:
    _draw_scale(axes, web)
    handles, shade = [], 0.2 if len(series) == 1 else 0.12
    for means, colour, marker in zip(series, COLOURS, MARKERS, strict=False):
        lower, upper = web.outline(means["lower"]), web.outline(means["upper"])
        # A piece at a time, so that a missing level leaves a gap.
        for piece in np.stack([lower[:-1], lower[1:], upper[1:], upper[:-1]], axis=1):
            if np.isfinite(piece).all():
                axes.fill(*piece.T, color=colour, alpha=shade, linewidth=0)
        _join(axes, lower, upper, color=colour, linewidth=0.8, alpha=0.6)
        line = web.outline(means["estimate"])
        handles += axes.plot(*line.T, color=colour, marker=marker, markersize=5, linewidth=1.8)
    _label_spokes(axes, web.spokes, levels, series)
    return handles


def _draw_scale(axes: Axes, web: _Web) -> None:
    between = (web.spokes[0] + web.spokes[-1]) / 2
    box = {"facecolor": "white", "edgecolor": "none", "pad": 0.6, "alpha": 0.8}
    style: dict[str, Any] = {"color": MUTED, "fontsize": 8, "ha": "center", "va": "center"}
    for tick in web.ticks:
        axes.plot(*web.outline(tick).T, color=GRID, linewidth=0.9, zorder=0)
        x, y = between * web.radius(tick)
        axes.text(x, y, f"{tick:.10g}", bbox=box, zorder=4, **style)
    _join(axes, np.zeros_like(web.spokes), web.spokes, color=GRID, linewidth=0.9, zorder=0)


def _join(axes: Axes, starts: Array, ends: Array, **style: Any) -> None:
    axes.plot(*np.stack([starts, ends]).transpose(2, 0, 1), **style)


def _label_spokes(axes: Axes, spokes: Array, levels: list[str], series: list[pd.DataFrame]) -> None:
    crowded, number = len(levels) > CROWDED_SPOKES, to_precision_of(series[0]["std_error"] * 10)
    estimates = np.column_stack([means["estimate"] for means in series])
    for (x, y), level, means in zip(spokes, levels, estimates, strict=True):
        label = wrapped(level, 22, 1) if crowded else wrapped(level, 14, 3)
        if np.isnan(means).all():
            label += "\nno data"
        elif len(means) == 1:
            label += f"\n{number(means[0])}"
        style = _along_spoke(x, y) if crowded else _beyond_spoke(x, y)
        axes.text(1.05 * x, 1.05 * y, label, color=INK, multialignment="center", **style)
    wide, high = (2.0, 2.0) if crowded else (1.45, 1.25)
    axes.set(xlim=(-wide, wide), ylim=(spokes[:, 1].min() + 1 - high, high), aspect="equal")
    axes.set_axis_off()


def _along_spoke(x: float, y: float) -> dict[str, Any]:
    on_left = x < -1e-9
    return {
        "fontsize": 7.5,
        "rotation": np.degrees(np.arctan2(y, x)) + (180 if on_left else 0),
        "rotation_mode": "anchor",
        "ha": "right" if on_left else "left",
        "va": "center",
    }


def _beyond_spoke(x: float, y: float) -> dict[str, Any]:
    return {
        "fontsize": 10,
        "ha": "center" if abs(x) < 0.2 else "left" if x > 0 else "right",
        "va": "center" if abs(y) < 0.7 else "bottom" if y > 0 else "top",
    }

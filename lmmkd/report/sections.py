"""What the page says, section by section: the views, with charts between them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from lmmkd.inference.merge import MergeTests
from lmmkd.report import views
from lmmkd.report.blocks import (
    Block,
    Paragraph,
    Table,
    count,
    notes,
    p_value,
    percent,
    significant,
    text,
    to_precision_of,
)
from lmmkd.report.charts.diagnostics import diagnostics_chart
from lmmkd.report.charts.forest import forest
from lmmkd.report.charts.intervals import intervals_chart, profile_chart
from lmmkd.report.charts.learning import evaluation_chart
from lmmkd.report.charts.radar import radar_chart
from lmmkd.report.charts.scan import MOST_SLICES, contrast_forest, heat_map
from lmmkd.report.charts.style import Drawing
from lmmkd.report.methods import methods_paragraph
from lmmkd.report.recommender_views import evaluation_view, recommendations_table, training_view
from lmmkd.study.analysis import Analysis, ModelAnalysis
from lmmkd.study.findings import Finding
from lmmkd.study.radar import Radar
from lmmkd.study.run import Results

MOST_EFFECTS = 60


@dataclass(frozen=True)
class Chart:
    name: str  # part of its file's name, and never from a user
    drawing: Drawing
    caption: str


@dataclass(frozen=True)
class Heading:
    text: str
    depth: int


@dataclass(frozen=True)
class Matrix:
    """The merge tests as a triangle: for each pair, its difference, its p and whether it differs."""

    caption: str
    levels: list[str]
    cells: dict[tuple[str, str], tuple[str, str, bool]]


Part = Block | Chart | Heading | Matrix


@dataclass(frozen=True)
class Section:
    title: str
    parts: list[Part]
    finding: Finding | None = None


def sections(results: Results) -> list[Section]:
    source, unit = results.provenance["data"], results.unit
    found = [_study(study, source, results.provenance["seed"]) for study in results.studies]
    for radar in results.radars:
        chart = Chart(
            "radar",
            partial(radar_chart, radar, source),
            f"Mean {radar.response} by {radar.factor}.",
        )
        found.append(Section(radar.name, [chart, views.means_table(radar.means, radar.level)]))
    for name, scan in results.scans:
        shown = f" The {MOST_SLICES} slices with the strongest evidence." * (
            len(scan.slices) > MOST_SLICES
        )
        blocks = views.scan_view(scan)
        summary = [
            block for block in blocks if isinstance(block, Paragraph) and block.style == "strong"
        ]
        charts = [
            Chart(
                "forest",
                partial(contrast_forest, scan, unit),
                f"The contrast in each slice.{shown}",
            ),
            Chart("heat-map", partial(heat_map, scan, unit), f"Level means in each slice.{shown}"),
        ]
        found.append(
            Section(name, [*summary, *charts, *(block for block in blocks if block not in summary)])
        )
    if evaluation := results.evaluation:
        chart = Chart(
            "evaluation",
            partial(evaluation_chart, evaluation),
            "Scores on held-out ratings, and calibration.",
        )
        found.append(Section("Recommenders, scored", [chart, *evaluation_view(evaluation)]))
    if recommender := results.recommender:
        tables = [recommendations_table(items, who) for who, items in results.recommendations]
        found.append(Section("Recommendations", [*training_view(recommender), *tables]))
    return found


def _study(study: Analysis, source: str, seed: int) -> Section:
    parts: list[Part] = []
    if len(study.steps) > 1 and not np.isnan(study.steps[-1].contrast.estimate):
        parts += _steps(study)
    columns = {"level": ("Level", text), "ratings": ("Ratings", count), "users": ("Users", count)}
    parts += [
        Heading("The data", 1),
        Table("", study.counts, {n: c for n, c in columns.items() if n in study.counts}),
    ]
    parts += notes(study.notes)
    for part in study.models:
        if several := len(study.models) > 1 or bool(study.options.paper):
            parts.append(Heading(f"Under the {part.name.lower()}", 1))
        parts += _model(study, part, source, seed, depth=1 + several)
    return Section(study.name, parts, study.finding)


def _steps(study: Analysis) -> list[Part]:
    steps = pd.DataFrame([step.contrast.as_dict() | {"label": step.name} for step in study.steps])
    number, contrast = to_precision_of(steps["std_error"] * 10), study.steps[0].contrast.label
    axis = (
        f"{contrast} ({study.unit}), with its {100 * (1 - study.options.significance):g}% interval"
    )
    columns = {
        "label": ("Model", text),
        "estimate": ("Contrast", number),
        "std_error": ("Std. error", number),
        "p_value": ("p", p_value),
    }
    why = (
        "The paper's model counts one person's many ratings as many people, and compares groups that rated "
        "different things. The user term mends the first fault, and the item term the second."
    )
    return [Chart("steps", partial(forest, steps, axis), why), Table("", steps, columns)]


def _model(study: Analysis, part: ModelAnalysis, source: str, seed: int, depth: int) -> list[Part]:
    model, level, factor = part.model, study.options.level, part.merge.factor
    response = str(model.solution.problem.formula.response)
    radar = Radar(
        study.name, factor, response, level, {"": model.formula}, part.means.assign(series="")
    )
    parts: list[Part] = []
    if part.comparison:
        parts += [Heading("Which model", depth), *views.compare_view(part.comparison)]
    parts += [
        Heading(f"Means by {factor}", depth),
        Chart(
            "radar",
            partial(radar_chart, radar, source),
            f"Mean {response} for each level of {factor}.",
        ),
        *views.fit_view(model),
        *(views.check_view(part.check) if part.check else []),
        Heading("Intervals", depth),
        Chart(
            "intervals",
            partial(intervals_chart, part.intervals),
            "The kinds of interval, side by side.",
        ),
        *views.intervals_view(part.intervals),
    ]
    if part.intervals.curves is not None:
        caption = "Profile curves. An interval is where its curve lies in the band; a straight curve means that Wald's is as good."
        parts.append(
            Chart("profiles", partial(profile_chart, part.intervals.curves, level), caption)
        )
    shares = {
        "source": ("Source", text),
        "variance": ("Variance", significant(4)),
        "share": ("Share", percent),
    }
    parts += [
        Heading("Which groups differ", depth),
        _matrix(part.merge),
        *views.groups_view(part.merge),
        Heading("Where the variance lies", depth),
        Table("", model.variance_shares, shares),
        *_effects(part, level),
        Heading("Diagnostics", depth),
        Chart("diagnostics", partial(diagnostics_chart, part.diagnostics), _diagnosis(part)),
    ]
    if part.predictions is not None:
        parts += [
            Heading("Predictions", depth),
            views.predictions_table(part.predictions.head(views.MOST_SHOWN), level),
        ]
    return [
        *parts,
        Heading("Methods", depth),
        Paragraph(methods_paragraph(study, part, source, seed)),
    ]


def _matrix(merge: MergeTests) -> Matrix:
    number = to_precision_of(merge.groups["std_error"] * 10)
    cells = {
        (pair.b, pair.a): (number(-pair.difference), p_value(pair.p_adjusted), pair.differ)
        for pair in merge.pairs.itertuples()
    }
    caption = f"Each row's mean less each column's, over the Holm-adjusted p of pooling the two. Shaded pairs differ at {merge.alpha:g}."
    return Matrix(caption, list(merge.groups["level"]), cells)


def _effects(part: ModelAnalysis, level: float) -> list[Part]:
    effects = part.effects[part.effects["std_error"] > 0].sort_values(
        ["group", "term", "estimate"], ascending=[True, True, False]
    )
    if not len(effects):
        return []
    slopes = effects["term"].where(effects["term"] != "(Intercept)", "").radd(" ").str.rstrip()
    labels = effects["level"].map(str) + slopes
    short = labels.str.len() <= 8  # "F" alone would say too little
    table = effects.assign(label=labels.where(~short, effects["group"] + " " + labels)).head(
        MOST_EFFECTS
    )
    names = " and ".join(effects["group"].unique())
    caption = f"Predicted effects of {names}. They are shrunk toward zero, the more so the fewer the ratings."
    return [
        Chart(
            "effects",
            partial(forest, table, f"Effect, with its {100 * level:g}% interval"),
            caption,
        )
    ]


def _diagnosis(part: ModelAnalysis) -> str:
    diagnostics = part.diagnostics
    return (
        f"The residuals have skewness {diagnostics.skewness:z.2f} and excess kurtosis {diagnostics.excess_kurtosis:z.2f}; "
        "a normal distribution has 0 and 0. A short rating scale is never quite normal, which matters little for "
        "means of many ratings."
    )

"""What the page says, section by section."""

from functools import partial

from lmmkd.report import views
from lmmkd.report.blocks import (
    Paragraph,
)
from lmmkd.report.charts.learning import evaluation_chart
from lmmkd.report.charts.radar import radar_chart
from lmmkd.report.charts.scan import MOST_SLICES, contrast_forest, heat_map
from lmmkd.report.parts import Chart, Section
from lmmkd.report.recommender_views import evaluation_view, recommendations_table, training_view
from lmmkd.report.study_section import study_section
from lmmkd.study.run import Results


def sections(results: Results) -> list[Section]:
    source, unit = results.provenance["data"], results.unit
    found = [
        study_section(study, source, unit, results.provenance["seed"]) for study in results.studies
    ]
    for radar in results.radars:
        chart = Chart(
            "radar",
            partial(radar_chart, radar, source),
            f"Mean {radar.response} by {radar.factor}.",
            256,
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
            Chart(
                "heat-map", partial(heat_map, scan, unit), f"Level means in each slice.{shown}", 256
            ),
        ]
        found.append(
            Section(name, [*summary, *charts, *(block for block in blocks if block not in summary)])
        )
    if evaluation := results.evaluation:
        chart = Chart(
            "evaluation",
            partial(evaluation_chart, evaluation),
            "Scores on held-out ratings, and calibration.",
            256,
        )
        found.append(Section("Recommenders, scored", [chart, *evaluation_view(evaluation)]))
    if recommender := results.recommender:
        tables = [recommendations_table(items, who) for who, items in results.recommendations]
        found.append(Section("Recommendations", [*training_view(recommender), *tables]))
    return found

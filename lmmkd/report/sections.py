"""What the page says, section by section."""

from functools import partial

from lmmkd.report.charts.learning import evaluation_chart
from lmmkd.report.charts.radar import means_in_words, radar_caption, radar_chart
from lmmkd.report.discovery_section import discovery_section
from lmmkd.report.key import simple_model_key, verdict_key
from lmmkd.report.parts import FULL_PALETTE, Chart, Part, Section
from lmmkd.report.radar_view import means_table
from lmmkd.report.recommender_views import evaluation_view, recommendations_view, training_view
from lmmkd.report.scan_section import scan_section
from lmmkd.report.study_section import study_section
from lmmkd.report.summary import summary_table
from lmmkd.study.radar import Radar
from lmmkd.study.run import Results


def sections(results: Results) -> list[Section]:
    source, unit = results.source, results.unit
    found = [discovery_section(results.discovery)] if results.discovery else []
    found += [study_section(results, study) for study in results.studies]
    found += [_radar_section(radar, source.name) for radar in results.radars]
    found += [
        scan_section(name, scan, scan.distribution.unit(unit)) for name, scan in results.scans
    ]
    if evaluation := results.evaluation:
        caption = "Scores on held-out ratings, and calibration."
        alt = "Each method's error as more ratings are revealed. The tables below have the numbers."
        chart = Chart(
            "evaluation", partial(evaluation_chart, evaluation), caption, alt, FULL_PALETTE
        )
        parts: list[Part] = [chart, *evaluation_view(evaluation)]
        found.append(Section("Recommenders, scored", "How good are the recommenders?", parts))
    if recommender := results.recommender:
        parts = list(training_view(recommender))
        for who, items in results.recommendations:
            parts += recommendations_view(recommender, items, who)
        found.append(Section("Recommendations", "What should be recommended?", parts))
    if len(found) > 1 and results.studies:
        found.insert(0, _summary_section(results))
    return found


def _summary_section(results: Results) -> Section:
    studies = results.studies
    parts: list[Part] = [summary_table(results), verdict_key(s.finding.outcome for s in studies)]
    if any(len(study.steps) > 1 for study in studies):
        parts.append(simple_model_key(results.source))
    return Section("In brief", "In brief", parts)


def _radar_section(radar: Radar, source: str) -> Section:
    caption = radar_caption(radar)
    drawing = partial(radar_chart, radar, source)
    chart = Chart("radar", drawing, caption, means_in_words(radar), FULL_PALETTE)
    return Section(radar.name, radar.name, [chart, means_table(radar.means, radar.level)])

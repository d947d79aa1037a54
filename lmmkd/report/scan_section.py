"""A scan on the page: which slices have a gap and which way, and then every slice."""

from functools import partial

import pandas as pd

from lmmkd.report.blocks import Columns, Paragraph, Table, count, text, to_precision_of
from lmmkd.report.charts.forest import forest, in_words
from lmmkd.report.charts.scan import MOST_LEVELS, MOST_SLICES, heat_map, heat_map_in_words
from lmmkd.report.parts import FULL_PALETTE, Answer, Chart, Fold, Part, Section
from lmmkd.report.scan_view import slices_view
from lmmkd.study.scan import Scan
from lmmkd.study.scan_gaps import marked_gaps


def scan_section(name: str, scan: Scan, unit: str) -> Section:
    gaps = marked_gaps(scan.slices, scan.alpha)
    details = slices_view(scan, most=None)
    if not len(gaps):
        parts: list[Part] = [Answer((scan.headline,)), _heat_map(scan, unit), *details]
        return Section(name, scan.question, parts)
    details.insert(0, Paragraph(scan.headline))
    parts = [
        Answer(scan.sentences),
        _forest(scan, gaps, unit),
        _gaps_table(scan, gaps, unit),
        Fold(f"All the levels of {scan.factor}, and the tests", [_heat_map(scan, unit), *details]),
    ]
    return Section(name, scan.question, parts)


def _forest(scan: Scan, gaps: pd.DataFrame, unit: str) -> Chart:
    shown = gaps.nsmallest(MOST_SLICES, "contrast_q_value").sort_values("contrast", ascending=False)
    shown = shown.assign(label=shown["name"], estimate=shown["contrast"], notable=shown["is_clear"])
    axis = f"The gap, {scan.contrast}, in {unit}"
    caption = (
        "A gap is marked as clear exactly where its line misses zero. The lines allow for the "
        f"number of gaps tested, so that on average at most {100 * scan.alpha:g}% of the marked "
        "ones are due to chance."
    )
    if len(shown) < len(gaps):
        caption += f" These are the {len(shown)} clearest of {len(gaps):,}; the table has them all."
    overall = ("Overall gap", scan.overall)
    drawing = partial(forest, shown, axis, ("Clear gap", "No clear gap"), overall)
    return Chart("forest", drawing, caption, f"{axis}. {in_words(shown)}")


def _gaps_table(scan: Scan, gaps: pd.DataFrame, unit: str) -> Table:
    def way(values: pd.Series, q_values: pd.Series, up: str, down: str) -> pd.Series:
        return (values > 0).map({True: up, False: down}).where(q_values < scan.alpha, "no")

    rows = gaps.reindex(scan.slices.index).fillna(scan.slices[["name", "n_obs"]])
    rows = rows.sort_values("contrast_q_value", kind="stable")
    rows["clear"] = way(rows["contrast"], rows["contrast_q_value"], "higher", "lower")
    rows["stands_out"] = way(rows["relative"], rows["relative_q_value"], "above", "below")
    number = to_precision_of([10 * gaps["std_error"].median()])
    columns: Columns = {
        "name": (scan.by.capitalize(), text),
        "n_obs": ("Ratings", count),
        "contrast": (f"Gap ({unit})", number),
        "lower": ("From", number),
        "upper": ("To", number),
        "clear": ("Clear gap", text),
        "relative": ("Less overall", number),
        "stands_out": ("Stands out", text),
    }
    caption = (
        f"The gap is {scan.contrast}, with the same interval as in the chart. The overall gap is "
        "the mean of them all, each counted by its ratings."
    )
    return Table(f"Every {scan.by}, the clearest gap first", rows, columns, caption)


def _heat_map(scan: Scan, unit: str) -> Chart:
    slices, levels = scan.means.shape
    caption = (
        f"How each level of {scan.factor} rates, beside the average of all levels. A star marks a "
        "row whose levels differ in any pattern, by the table's q."
    )
    caption += f" Only the {MOST_SLICES} clearest of {slices:,} rows are drawn." * (
        slices > MOST_SLICES
    )
    caption += f" Only {MOST_LEVELS} of {levels} levels are drawn." * (levels > MOST_LEVELS)
    alt = heat_map_in_words(scan, unit)
    return Chart("heat-map", partial(heat_map, scan, unit), caption, alt, FULL_PALETTE)

"""One chart to one file. Matplotlib is imported only once there is something to draw."""

from pathlib import Path
from typing import TYPE_CHECKING

from lmmkd.atomic import check_writable
from lmmkd.errors import OptionError

if TYPE_CHECKING:
    from lmmkd.data import Source
    from lmmkd.inference.intervals import Intervals
    from lmmkd.inference.means import Means
    from lmmkd.model.rows import Origin
    from lmmkd.recommend import Evaluation
    from lmmkd.study.radar import Radar


def check_format(path: str | Path | None) -> None:
    if path is None:
        return
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise OptionError(
            f"Cannot tell what kind of picture '{path}' is. End it with .png, .svg or .pdf."
        )
    check_writable(path)


def save_radar(radar: Radar, source: Source | Origin, path: str | Path) -> None:
    from lmmkd.report.charts import radar as charts
    from lmmkd.report.charts.style import save

    save(lambda: charts.radar_chart(radar, source.name), path)


def save_intervals(found: Intervals, source: Source, path: str | Path) -> None:
    from lmmkd.report.charts.intervals import intervals_chart
    from lmmkd.report.charts.style import save

    title = ": ".join(filter(None, [source.name, source.selection_label]))
    save(lambda: intervals_chart(found, title), path)


def save_means(means: Means, path: str | Path) -> None:
    from lmmkd.report.charts.interaction import interaction_chart
    from lmmkd.report.charts.style import save

    save(lambda: interaction_chart(means), path)


def save_evaluation(evaluation: Evaluation, path: str | Path) -> None:
    from lmmkd.report.charts.learning import evaluation_chart
    from lmmkd.report.charts.style import save

    save(lambda: evaluation_chart(evaluation), path)

"""Writing a report: one self-contained page, with its pictures and `results.json` beside it."""

import hashlib
import json
import re
from base64 import b64encode
from collections.abc import Iterable
from contextlib import ExitStack
from importlib.resources import files as package_files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from lmmkd.atomic import check_writable, replacing
from lmmkd.choices import PictureFormat
from lmmkd.errors import OutputError
from lmmkd.progress import Progress, silent
from lmmkd.report.charts.style import for_print, small_png
from lmmkd.report.export import to_json
from lmmkd.report.parts import Chart, Section, unfolded
from lmmkd.report.sections import sections
from lmmkd.study.run import Results

PAGE, RESULTS = "report.html", "results.json"
SHORT_TABLE = 12  # rows; a longer one can be searched and sorted
_PICTURE = re.compile(r"\d+-[a-z0-9-]+\.(png|svg|pdf)")


def check_folder(folder: str | Path, pictures: Iterable[str] = ()) -> None:
    """The folder can be made, and a report in it would replace only an earlier one's files."""
    folder = Path(folder).expanduser()
    check_writable(folder / PAGE)
    earlier = _earlier_pictures(folder)
    ours = [] if earlier is None else [RESULTS, *earlier]
    ours += [PAGE] * _is_our_page(folder / PAGE)
    for path in (folder / name for name in (PAGE, RESULTS, *pictures) if name not in ours):
        if path.exists():
            raise OutputError(
                f"'{path}' is not from lmmkd, so it is left alone. Choose another folder."
            )


def write_page(
    results: Results,
    folder: str | Path,
    progress: Progress = silent,
    charts: PictureFormat | None = None,
) -> Path:
    """Nothing in the folder changes until every file of the new report is whole.

    The pictures beside the page are its own small ones or, given `charts`, ones for print.
    """
    folder, found = Path(folder).expanduser(), sections(results)
    names = _picture_names(found, charts or "png")
    check_folder(folder, names.values())
    files, pictures = {}, {}
    for done, (chart, name) in enumerate(names.items(), start=1):
        files[name], size = small_png(chart.drawing, chart.colours)
        pictures[chart] = b64encode(files[name]).decode(), size
        if charts:
            files[name] = for_print(chart.drawing, charts)
        progress("Drawing", done, len(names))
    files[RESULTS] = to_json(results.as_dict() | {"pictures": list(files)}).encode()
    files[PAGE] = _html(results, found, pictures).encode()

    outdated = set(_earlier_pictures(folder) or []) - set(files)
    with ExitStack() as stack:  # It unwinds backwards, so the page is published last.
        for name, content in reversed(files.items()):
            stack.enter_context(replacing(folder / name)).write_bytes(content)
    for name in outdated:
        (folder / name).unlink(missing_ok=True)
    return folder / PAGE


def _html(
    results: Results, found: list[Section], pictures: dict[Chart, tuple[str, tuple[int, int]]]
) -> str:
    environment = Environment(
        loader=PackageLoader("lmmkd.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = package_files("lmmkd.report").joinpath("templates/report.js").read_text("utf-8")
    return environment.get_template(PAGE).render(
        results=results,
        sections=found,
        anchors={each.name: f"section-{at}" for at, each in reversed(list(enumerate(found, 1)))},
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        SHORT_TABLE=SHORT_TABLE,
        pictures=pictures,
        kind=lambda part: type(part).__name__,
    )


def _picture_names(found: list[Section], kind: str) -> dict[Chart, str]:
    """Only letters and digits of a title reach a file's name, so none can leave the folder."""
    names: dict[Chart, str] = {}
    for section in found:
        slug = "-".join(re.findall(r"[a-z0-9]+", section.name.lower()))[:30].strip("-")
        for chart in (part for part in unfolded(section.parts) if isinstance(part, Chart)):
            words = filter(None, [f"{len(names) + 1:02}", slug, chart.name])
            names[chart] = f"{'-'.join(words)}.{kind}"
    return names


def _earlier_pictures(folder: Path) -> list[str] | None:
    """The pictures that an earlier report here says it wrote; None if there is no such report."""
    try:
        results = json.loads((folder / RESULTS).read_bytes())
        if not (results["format_version"] and results["provenance"]["data_sha256"]):
            return None
        return [name for name in results["pictures"] if _PICTURE.fullmatch(name)]
    except OSError, ValueError, KeyError, TypeError, RecursionError:
        return None


def _is_our_page(path: Path) -> bool:
    try:
        with path.open("rb") as page:
            return b'<meta name="generator" content="lmmkd' in page.read(1000)
    except OSError:
        return False

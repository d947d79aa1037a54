import csv
import io
import json
import shutil

import matplotlib as mpl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import lmmkd
from lmmkd.errors import OutputError
from lmmkd.report import page
from lmmkd.report.charts.style import STYLE
from lmmkd.report.parts import Chart, unfolded
from lmmkd.report.sections import sections
from tests import tables

pytestmark = pytest.mark.xdist_group("page")  # so that each report is written once
AWKWARD = [
    "<script>alert(1)</script>",
    "$1,000,000 Duck $",
    "M*A*S*H",
    "[bold]",
    "../../a/b",
    "=1+1",
    "\x1b[31m_red",
]
QUICK = {"genre": "Musical", "draws": 50}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    table = tables.crossed(rows=4000, items=30, effects=(0, 0, 0, 0.2, 0.4, 0.6, 0.8))
    table["kind"] = table["kind"].map(dict(zip("abcdefg", AWKWARD, strict=True)))
    shelves = [AWKWARD[item % 7] for item in table["item"]]
    table.assign(shelf=shelves).to_csv(folder / "t.csv", index=False)
    config = {
        "data": "t.csv",
        "title": AWKWARD[0],
        "output": "deep/report",
        "studies": [{"name": AWKWARD[4], "factor": "kind", "draws": 50}],
        "scans": [{"by": "shelf", "factor": "kind", "name": AWKWARD[1]}],
    }
    (folder / "c.yaml").write_text(json.dumps(config))
    return folder, lmmkd.run(folder / "c.yaml")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return lmmkd.write_report("demo", tmp_path_factory.mktemp("report"), **QUICK)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def drawn(results):
    """Each chart, with the pieces of text that it really shows."""
    for chart in (
        part
        for section in sections(results)
        for part in unfolded(section.parts)
        if isinstance(part, Chart)
    ):
        with mpl.rc_context(STYLE), pytest.MonkeyPatch.context() as patch:
            figure, shown, draw = chart.drawing(), [], Text.draw
            FigureCanvasAgg(figure).draw()
            patch.setattr(
                Text,
                "draw",
                lambda text, renderer, shown=shown, draw=draw: (
                    shown.append(text),
                    draw(text, renderer),
                ),
            )
            figure.canvas.draw()
        yield figure, [text for text in shown if text.get_visible() and text.get_text()]


def test_no_label_is_clipped_or_overlaps_another(report, awkward):
    for figure, texts in (*drawn(report), *drawn(awkward[1])):
        boxes = [text.get_window_extent() for text in texts]
        for index, box in enumerate(boxes):
            assert figure.bbox.padded(1).count_contains([box.min, box.max]) == 2, texts[index]
            assert not box.padded(-1).count_overlaps(boxes[:index]), texts[index]
            assert not texts[index].get_parse_math()


def test_labels_cannot_move_a_file_out_of_the_folder(awkward):
    folder, results = awkward
    assert {path.parent for path in folder.rglob("*.png")} == {results.page.parent}
    assert AWKWARD[0] not in results.page.read_text()


def test_labels_stay_text_in_the_terminal_and_csv(awkward, command):
    arguments = "merge", awkward[0] / "t.csv", "--factor", "kind"
    shown = command(*arguments).out
    assert all(label in shown for label in AWKWARD[:-1])
    assert "\x1b" not in shown and r"\x1b[31m_red" in shown
    levels = {
        row[side]
        for row in csv.DictReader(io.StringIO(command(*arguments, "--csv").out))
        for side in "ab"
    }
    assert levels == set(AWKWARD) - {"=1+1"} | {"'=1+1"}


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
@pytest.mark.parametrize("width", [360, 1280])
def test_in_a_browser_the_page_is_quiet_offline_and_fits(report, awkward, width):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for path in (report.page, awkward[1].page):
            tab = browser.new_page(viewport={"width": width, "height": 800})
            complaints, requests = [], []
            for event in ("console", "pageerror", "dialog"):
                tab.on(event, lambda message, seen=complaints: seen.append(message))
            tab.on("request", lambda request, seen=requests: seen.append(request.url))
            tab.goto(path.as_uri())
            assert not complaints
            assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            assert tab.evaluate(
                "document.images.length > 4 && [...document.images].every(i => i.naturalWidth)"
            )
        assert all(label in tab.text_content("main") for label in AWKWARD[:-1])


def test_the_same_seed_gives_the_same_files(report, tmp_path):
    lmmkd.write_report("demo", tmp_path, **QUICK)
    assert contents(tmp_path) == contents(report.page.parent)
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["format_version"], results["provenance"]["simulated"]) == (1, True)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_run_that_stops_while_writing_leaves_the_old_report_whole(
    report, awkward, tmp_path, monkeypatch, fault
):
    shutil.copytree(report.page.parent, tmp_path, dirs_exist_ok=True)
    written, write = [], type(tmp_path).write_bytes

    def write_a_few(path, content):
        if len(written) == 3:
            raise fault
        written.append(write(path, content))

    monkeypatch.setattr(page, "small_png", lambda drawing, colours: (b"picture", (1, 1)))
    monkeypatch.setattr(type(tmp_path), "write_bytes", write_a_few)
    with pytest.raises((KeyboardInterrupt, OutputError)):
        page.write_page(awkward[1], tmp_path)
    assert contents(tmp_path) == contents(report.page.parent)


def test_a_new_report_clears_only_its_predecessors_pictures(report, awkward, tmp_path, monkeypatch):
    shutil.copytree(report.page.parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "01-mine.png").write_text("mine")
    monkeypatch.setattr(page, "small_png", lambda drawing, colours: (b"picture", (1, 1)))
    page.write_page(awkward[1], tmp_path)
    assert set(contents(tmp_path)) == {*contents(awkward[1].page.parent), "01-mine.png"}


@pytest.mark.parametrize(
    "theirs",
    [
        {"results.json": b"{}"},
        {"results.json": b'{"pictures": ["01-mine.png"]}', "01-mine.png": b"mine"},
        {"results.json": b'{"pictures": []}', "report.html": b"<p>mine"},
        {"report.html": b"<p>mine"},
    ],
)
def test_someone_elses_files_are_left_alone(tmp_path, theirs):
    for name, content in theirs.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(OutputError, match="not from lmmkd"):
        lmmkd.write_report("demo", tmp_path)
    assert contents(tmp_path) == theirs


def test_someone_elses_page_is_left_alone_even_beside_our_results(report, tmp_path):
    shutil.copytree(report.page.parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "report.html").write_text("<p>mine")
    with pytest.raises(OutputError, match=r"report\.html' is not from lmmkd"):
        lmmkd.write_report("demo", tmp_path)

"""The examples in the README and the manual run, and print what the pages say that they print."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.xdist_group("docs")  # a group is started first, and these take longest
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def sessions(page):
    """Each `$ lmmkd` command of a page's console blocks, with the lines shown under it."""
    for block in blocks(page, "console"):
        for entry in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.M)[1:]:
            typed, *shown = entry.splitlines()
            yield shlex.split(typed, comments=True)[1:], [line for line in shown if line != "..."]


def assert_prints(command, arguments, shown):
    """The lines are printed in the order shown, on one stream or the other, however wrapped."""
    outcome = command(*arguments)
    is_refused = any(line.startswith("Error:") for line in shown)
    assert outcome.code == (2 if is_refused else 0), outcome.err
    unread = [" ".join(stream.split()) for stream in (outcome.out, outcome.err)]
    for line in (" ".join(line.split()) for line in shown if line):
        stream = 0 if line in unread[0] else 1
        assert line in unread[stream], outcome.out + outcome.err
        unread[stream] = unread[stream].partition(line)[2]


def test_the_readme_on_the_built_in_data(command):
    _, typed = blocks("README.md", "sh")[0].splitlines()
    assert_prints(command, shlex.split(typed, comments=True)[1:], ["Wrote report/report.html"])
    for block in blocks("README.md", "python"):
        exec(block, {})


def test_the_readme_on_real_data(command, real_data):
    Path("ml-1m").symlink_to(real_data / "ml-1m")
    shutil.copy(real_data / "tables" / "food-world-cup.csv", ".")
    for example in sessions("README.md"):
        assert_prints(command, *example)


def test_the_tutorial(command):
    Path("study.yaml").write_text(*blocks("docs/tutorial.md", "yaml"))
    for example in sessions("docs/tutorial.md"):
        assert_prints(command, *example)
    for block in blocks("docs/tutorial.md", "python"):
        exec(block, {})


@pytest.mark.parametrize(
    ("page", "data"),
    [
        ("example-survey.md", "teas.csv"),
        ("example-experiment.md", "recall.csv"),
        ("example-systems.md", "summaries.csv"),
        ("means.md", "recall.csv"),
        ("saved-fits.md", "recall.csv"),
    ],
)
def test_a_worked_example(command, capsys, page, data):
    """A `csv` block is the start of the page's file, and a `text` block what its Python prints."""
    page = f"docs/{page}"
    shutil.copy(ROOT / "docs" / data, ".")
    assert Path(data).read_text().startswith("".join(blocks(page, "csv")))
    examples = list(sessions(page))
    assert examples
    for example in examples:
        assert_prints(command, *example)
    for block in blocks(page, "python"):
        exec(block, {})
    assert capsys.readouterr().out == "".join(blocks(page, "text"))


def test_the_examples_data_come_from_their_script(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "docs" / "make_example_data.py"), run_name="__main__")
    for name in ("teas.csv", "summaries.csv"):
        assert Path(name).read_text() == (ROOT / "docs" / name).read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]

"""What a page says: its question, its labels, and a method that can be followed."""

import re
import shlex

import numpy as np
import pytest

import lmmkd
from lmmkd.formula import parse
from lmmkd.report.labels import readable
from lmmkd.report.parts import Chart, Fold, unfolded
from lmmkd.report.sections import sections
from lmmkd.study.wording import group_name
from tests import tables


def fold(results, title):
    (section,) = sections(results)
    return next(p.parts for p in section.parts if isinstance(p, Fold) and p.title == title)


@pytest.mark.parametrize("paper", [False, True])
def test_following_the_methods_gives_the_same_numbers(command, tmp_path, paper):
    table = tables.crossed(rows=1500, users=100, items=20)
    table.loc[:19, "rating"] = np.nan
    table.to_csv(tmp_path / "my table.csv", index=False)
    asked = {"factor": "kind", "where": "site!=s0", "method": "wald", "paper": paper}
    results = lmmkd.write_report(tmp_path / "my table.csv", **asked)
    methods, _, typed = (part.text for part in fold(results, "Methods"))
    chosen = table[table["site"] != "s0"]
    assert "by condition: site != s0" in methods
    assert f"{chosen['rating'].isna().sum()} of {len(chosen):,} rows are left out" in methods
    again = command(*shlex.split(typed)[1:], "--json").json()["fixed_effects"]
    reported = results.studies[0].models[0].model.fixed_effects
    for column in ("estimate", "std_error"):
        np.testing.assert_allclose([row[column] for row in again], reported[column], rtol=1e-4)

    page = re.sub(r"base64,[^\"]+", "", results.page.read_text()).partition("<footer")[0]
    assert "<h1>Do ratings (site != s0) differ by kind?</h1>" in page
    assert not any(word in page.lower() for word in ("paper", "chen", "film", "(intercept)"))


def test_every_level_is_drawn_and_every_picture_is_put_in_words(tmp_path):
    asked = {"genre": "Western", "factor": "occupation", "method": "profile", "spread": "none"}
    results = lmmkd.write_report("demo", tmp_path, **asked)
    assert results.title == "Do ratings of Western films differ by occupation?"
    charts = {p.name: p for p in unfolded(sections(results)[0].parts) if isinstance(p, Chart)}
    titles = [axes.get_title() for axes in charts["profiles"].drawing().axes]
    assert sum(title.startswith("occupation:") for title in titles) == 21
    means = results.studies[0].models[0].means.set_index("level")["estimate"]
    assert means.idxmax() in charts["radar"].alt and means.idxmin() in charts["radar"].alt


def test_the_summary_shows_each_studys_level(command, tmp_path):
    studies = "[{movie: 1, method: wald}, {movie: 2, method: wald, level: 0.99}]"
    (tmp_path / "c.yaml").write_text(f"{{data: demo, studies: {studies}}}")
    shown = command("run", "c.yaml").out
    assert all(text in shown for text in ("Confidence", "95%", "99%", "in stars"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("age> 60", "age: > 60"),
        ("age_groupa:b", "age_group: a:b"),
        ("age> 60:x", "age: > 60 × x"),
        ("sd_(Intercept)|respondent", "Spread from one respondent to the next"),
        ("sd_trend(age)|item", "Spread of the trend in age by item"),
        ("cor_trend(age).(Intercept)|item", "Correlation of the trend in age and baseline by item"),
    ],
)
def test_labels(name, expected):
    formula = parse("y ~ age * x + age_group + (1 | respondent) + (trend(age) | item)")
    assert readable(name, formula) == expected


@pytest.mark.parametrize(
    ("level", "factor", "of_people", "expected"),
    [
        ("M", "Your gender", True, "men"),
        ("Under 18", "age_group", True, "people aged under 18"),
        ("3", "stage", True, "people with stage “3”"),
        ("medium", "price", False, "ratings with price “medium”"),
    ],
)
def test_groups_are_named_by_what_they_are(level, factor, of_people, expected):
    assert group_name(level, factor, of_people) == expected

"""A condition with too few levels to be replicates is crossed with the factor."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmmkd

RECALL = pd.read_csv(Path(__file__).parents[2] / "docs" / "recall.csv")


def decided(model):
    return dict(zip(model.decisions["column"], model.decisions["decision"], strict=True))


def interactions(model):
    return model.f_tests.query("type == 'interaction'").set_index("term")["p_value"]


@pytest.mark.parametrize("name", ["task", "material", "item"])
def test_the_verdict_leads_with_the_interaction_whatever_the_columns_name(name, tmp_path):
    data = RECALL.rename(columns={"task": name})
    (study,) = lmmkd.write_report(data, tmp_path, factor="noise", method="wald").studies
    assert study.finding.sentences[0].startswith(f"The effect of noise depends on {name}")
    assert study.finding.tests[0].p_value == pytest.approx(5.4e-7, rel=0.02)  # As by ANOVA.
    assert (name, "second factor") in [(each.column, each.decision) for each in study.decisions]
    assert [each.group for each in study.variations] == ["participant"]


def test_it_survives_lost_trials_and_numeric_codes():
    data = RECALL.assign(load=(RECALL["task"] == "words") + 1).drop(columns="task")
    model = lmmkd.fit(data.sample(frac=0.9, random_state=0), factor="noise")
    assert interactions(model)["noise:factor(load)"] < 1e-4


def test_an_outcome_or_a_count_of_repeats_is_no_condition():
    rng = np.random.default_rng(0)
    data = RECALL.assign(
        sure=np.where(RECALL["score"] + rng.normal(0, 9, len(RECALL)) > 58, "a", "b"),
        rep=RECALL.groupby(["participant", "noise", "task"]).cumcount(),
    )
    model = lmmkd.fit(data, factor="noise")
    assert list(interactions(model).index) == ["noise:task"]
    assert decided(model)["sure"] == decided(model)["rep"] == "left out"


@pytest.mark.parametrize("options", [{"item_column": "task"}, {"where": "task=words"}])
def test_a_given_item_or_a_single_level_is_not_crossed(options):
    assert interactions(lmmkd.fit(RECALL, factor="noise", **options)).empty


def test_a_scan_by_the_second_factor_tests_each_of_its_levels():
    found = lmmkd.scan(RECALL.rename(columns={"task": "material"}), "material", factor="noise")
    assert list(found.discoveries["name"]) == ["words"]


def test_an_interaction_of_two_other_conditions_is_no_finding_about_the_factor(tmp_path):
    who, a, b, c, _ = np.indices((16, 2, 2, 2, 2)).reshape(5, -1)
    score = 2.0 * (b == c) + np.random.default_rng(1).normal(size=len(who))
    levels = np.array(["x", "y"])
    data = pd.DataFrame(
        {"user": who, "a": levels[a], "b": levels[b], "c": levels[c], "score": score}
    )
    (study,) = lmmkd.write_report(data, tmp_path, factor="a", method="wald").studies
    assert [test.name for test in study.finding.tests[:-1]] == ["a:b", "a:c", "a:b:c"]
    assert study.finding.outcome == "no evidence"

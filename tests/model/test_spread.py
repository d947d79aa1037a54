"""A residual variance for each level, against Welch's test, nlme and the dense formula."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lmmkd
from tests import tables

REFERENCE = Path(__file__).parents[1] / "reference"


def two_groups():
    rng, group = np.random.default_rng(0), np.repeat(["a", "b"], [40, 9])
    return pd.DataFrame({"group": group, "y": rng.normal(0, np.where(group == "a", 1, 3))})


def test_least_squares_gives_students_test_and_with_spreads_welchs():
    data = two_groups()
    a, b = (rows["y"] for _, rows in data.groupby("group"))
    for spread in (None, "group"):
        ours = lmmkd.fit("y ~ group", data, spread=spread).fixed_effects.iloc[1]
        theirs = stats.ttest_ind(b, a, equal_var=spread is None)
        expected = (theirs.statistic, theirs.df, theirs.pvalue)
        assert tuple(ours[["t_value", "df", "p_value"]]) == pytest.approx(expected, rel=1e-4)


def test_intervals_of_a_levels_spread_match_the_closed_form():
    data = two_groups()
    model, b = lmmkd.fit("y ~ group", data, spread="group"), data["y"][data["group"] == "b"]
    found = lmmkd.confidence_intervals(model, draws=4000).set_index(["method", "parameter"])
    for limit in found.loc[("profile", "sigma|b"), ["lower", "upper"]]:
        ratio = b.var(ddof=0) / limit**2
        assert 9 * (ratio - 1 - np.log(ratio)) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)
    drawn = found.loc[("bootstrap", "sigma|b"), ["lower", "upper"]].to_numpy(float)
    np.testing.assert_allclose(
        drawn, b.std() * stats.chi.ppf([0.025, 0.975], 8) / 8**0.5, rtol=0.04
    )


@pytest.mark.parametrize(
    "case", json.loads((REFERENCE / "spread.json").read_text()), ids=lambda c: c["formula"]
)
def test_agrees_with_nlme_and_glmmtmb(case):
    model = lmmkd.fit(case["formula"], REFERENCE / "spread.csv", spread=case["spread"], reml=False)
    assert model.deviance == pytest.approx(case["deviance"], abs=1e-3, rel=0)
    np.testing.assert_allclose(model.spreads["std_dev"], case["std_devs"], rtol=2e-3)
    np.testing.assert_allclose(model.fixed_effects["estimate"], case["estimates"], atol=1e-3)


def test_a_level_with_one_value_shares_the_largest_levels_spread():
    data = pd.concat([two_groups(), pd.DataFrame({"group": "c", "y": [5.0] * 4})])
    model = lmmkd.fit("y ~ group", data, spread="group")
    assert model.spreads["std_dev"][2] == model.spreads["std_dev"][0]
    assert "for a spread of their own: c" in " ".join(model.notes)


def test_a_tiny_group_gets_welchs_test_without_having_to_prove_its_spread():
    few, many = [2, 3, 4, 4, 5], [2, 3, 3, 3, 4, 4, 1, 3, 3, 4] * 8
    assert stats.bartlett(np.array(few, float), np.array(many, float)).pvalue > 0.3
    data = pd.DataFrame({"g": ["a"] * 5 + ["b"] * 80, "rating": few + many})
    welch = stats.ttest_ind(few, many, equal_var=False)
    assert lmmkd.fit(data, factor="g").f_tests["p_value"][0] == pytest.approx(welch.pvalue, 1e-4)


def with_a_small_level(seed):
    """Jobs and ages can pass through the seven rows of level a, of which two are alike."""
    rng = np.random.default_rng(seed)
    drawn = {"job": (0, 15), "age": (0, 5), "y": (2, 6)}
    data = pd.DataFrame({name: rng.integers(*ends, size=40) for name, ends in drawn.items()})
    data.iloc[1] = data.iloc[0]
    return data.assign(g=["a"] * 7 + ["b"] * 33)


def test_a_spike_of_the_likelihood_misleads_neither_the_fit_nor_its_profile():
    data = with_a_small_level(17)
    model = lmmkd.fit("y ~ g + (1 | job) + (1 | age)", data, spread="g")
    welch = stats.ttest_ind(data["y"][:7], data["y"][7:], equal_var=False)
    assert model.f_tests["p_value"][0] == pytest.approx(welch.pvalue, rel=1e-3)
    profiled = lmmkd.confidence_intervals(model, method="profile").set_index("parameter")
    assert profiled["estimate"]["sigma|a"] == pytest.approx(data["y"][:7].std(ddof=0), rel=1e-3)


def test_a_level_whose_spread_has_no_optimum_shares_the_largest_levels():
    data, formula = with_a_small_level(11), "y ~ g + (1 | job) + (1 | age)"
    model = lmmkd.fit(formula, data, spread="g")
    assert model.converged
    assert model.deviance == pytest.approx(lmmkd.fit(formula, data).deviance)
    assert any("for a spread of their own: a." in note for note in model.notes)


def test_predictions_and_comparisons_know_the_spreads():
    data = tables.crossed(rows=1200, users=150, items=130)
    data["rating"] += np.random.default_rng(0).normal(size=len(data)) * 2 * (data["kind"] == "c")
    formula = "rating ~ kind + (1 | user) + (1 | item)"
    apart = lmmkd.fit(formula, data, spread="kind")
    new = apart.predict({"kind": ["a", "c"]})
    noise = np.sqrt(
        ((new["prediction_upper"] - new["prediction"]) / 1.959964) ** 2 - new["std_error"] ** 2
    )
    np.testing.assert_allclose(noise, apart.spreads["std_dev"][[0, 2]], rtol=1e-6)
    comparison = lmmkd.compare(lmmkd.fit(formula, data), apart)
    assert (comparison.best, comparison.tests["df"][0]) == (f"{formula} --spread kind", 2)

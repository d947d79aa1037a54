"""Against lme4, lmerTest and emmeans on an unbalanced design: see reference/unbalanced.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmmkd

FOLDER = Path(__file__).parents[1] / "reference"
CASES = json.loads((FOLDER / "unbalanced.json").read_text())


def fitted(case):
    return lmmkd.fit(
        case["formula"], FOLDER / "unbalanced.csv", weights="w" if case["weighted"] else None
    )


def for_each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["formula"])


def assert_rows(table, expected, rtol):
    np.testing.assert_allclose(
        table.to_numpy(float), np.array(expected, float), rtol=rtol, atol=1e-4
    )


@for_each(CASES)
def test_columns_estimates_and_degrees_of_freedom(case):
    model = fitted(case)
    assert model.deviance == pytest.approx(case["deviance"], abs=1e-4)
    assert model.residual_std_dev == pytest.approx(case["sigma"], rel=1e-4)
    assert list(model.fixed_effects["term"]) == [row[0] for row in case["fixed"]]
    assert_rows(
        model.fixed_effects[["estimate", "std_error", "df"]],
        [row[1:4] for row in case["fixed"]],
        1e-3,
    )


@for_each(CASES)
def test_type_three_tests(case):
    tests = fitted(case).f_tests
    assert list(tests["term"]) == [row[0] for row in case["f_tests"]]
    assert_rows(tests[["num_df", "f_value"]], [(row[1], row[3]) for row in case["f_tests"]], 1e-3)
    assert_rows(tests["den_df"], [row[2] for row in case["f_tests"]], 0.02)


@for_each([case for case in CASES if "/ a" not in case["formula"]])  # emmeans nests those by b
def test_marginal_means(case):
    assert_rows(
        fitted(case).marginal_means("a")[["estimate", "std_error", "df"]], case["means"], 1e-3
    )


@for_each(CASES)
def test_random_effects_and_fitted_values(case):
    model, keys = fitted(case), ["group", "term", "level"]
    expected = pd.DataFrame(case["effects"], columns=[*keys, "estimate", "std_error"])
    expected = expected.set_index(keys)
    assert_rows(model.group_effects.set_index(keys).loc[expected.index], expected, 2e-3)
    assert_rows(model.fitted_values["fitted"].head(10), case["fitted"], 1e-4)


@for_each([case for case in CASES if case["profile"]])
def test_profile_limits(case):
    ours = lmmkd.confidence_intervals(fitted(case), method="profile").set_index("parameter")
    for name, lower, upper in case["profile"]:
        assert tuple(ours.loc[name, ["lower", "upper"]]) == pytest.approx(
            (lower, upper), abs=0.01 * (upper - lower)
        )

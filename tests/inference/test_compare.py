import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import lmmkd
from lmmkd.errors import LimitError, ModelError
from tests import tables

LADDER = [
    "1 + (1 | g)",
    "x + (1 | g)",
    "x + (x || g)",
    "x + (x | g)",
    "x * f + (x | g)",
    "x * f + (x | g) + (1 | f:g)",
]


def fits(data, *rights, **options):
    return [lmmkd.fit(f"y ~ {right}", data, **options) for right in rights]


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(4, 25), st.floats(0, 1))
def test_a_larger_nested_model_never_has_a_lower_likelihood(seed, groups, signal):
    data = tables.slopes(seed, groups)
    data["y"] = signal * data["y"] + np.random.default_rng(seed + 1).normal(size=len(data))
    deviances = [model.deviance for model in fits(data, *LADDER, reml=False)]
    assert (np.diff(deviances) < 1e-6).all()


def test_reml_fits_are_compared_by_ml():
    comparison = lmmkd.compare(*fits(tables.slopes(), *LADDER[:2]))
    small, large = fits(tables.slopes(), *LADDER[:2], reml=False)
    np.testing.assert_allclose(comparison.models["aic"], [small.aic, large.aic])
    assert comparison.tests["p_value"][0] == pytest.approx(
        stats.chi2.sf(small.deviance - large.deviance, 1), rel=1e-5
    )
    assert "by ML" in comparison.notes[0]


def test_a_variance_gets_the_boundary_mixture_too():
    test = lmmkd.compare(*fits(tables.one_way(3), "x + (1 | g)", "x + (x | g)")).tests.iloc[0]
    assert test["p_boundary"] == pytest.approx(stats.chi2.sf(test["chi_square"], [1, 2]).mean())


def test_models_that_lose_different_rows_are_refitted_on_the_common_ones():
    data = tables.slopes()
    data.loc[:4, "x"], data.loc[3:9, "f"] = np.nan, None
    comparison = lmmkd.compare(*fits(data, "x + (1 | g)", "f + (1 | g)"))
    expected = fits(data.dropna(), "x + (1 | g)", "f + (1 | g)", reml=False)
    np.testing.assert_allclose(
        comparison.models["log_likelihood"], [m.log_likelihood for m in expected]
    )
    assert any("refitted on the 230 in common" in note for note in comparison.notes)


@pytest.mark.parametrize(
    ("small", "large", "nested"),
    [
        ("x + (1 | g)", "poly(x, 2) + (1 | same)", True),
        ("f + (1 | g)", "0 + f + x + (1 | g)", True),
        ("x + (0 + x | g)", "x + (center(x) | g)", True),
        ("x + (1 | g)", "f + (1 | g)", False),
        ("x + (1 | g)", "x + f + (1 | other)", False),
        ("x + (x || g)", "x + f + (I(x + 1) || g)", False),
    ],
)
def test_nesting_is_by_span_and_not_by_name(small, large, nested):
    data = tables.slopes()
    data = data.assign(same=data["g"] + 100, other=data.index % 30)
    assert len(lmmkd.compare(*fits(data, small, large)).tests) == nested


def test_different_data_or_responses_are_refused():
    first, second = (lmmkd.fit("y ~ x + (1 | g)", tables.slopes(seed)) for seed in (1, 2))
    with pytest.raises(ModelError, match="different data"):
        lmmkd.compare(first, second)
    with pytest.raises(ModelError, match="different responses"):
        lmmkd.compare(first, lmmkd.fit("I(2 * y) ~ x + (1 | g)", tables.slopes(1)))


def test_candidates_that_share_a_factorization_equal_fits_of_their_own(demo):
    for model in lmmkd.compare(data=demo).fits:
        assert model.deviance == pytest.approx(
            lmmkd.fit(model.formula, demo, reml=False).deviance, abs=3e-4, rel=0
        )


@pytest.mark.parametrize(
    "right", ["x + (x | g)", "x + (x || g)", "x + (1 | g) + (1 | f)", "x + (1 | g/f)"]
)
def test_statsmodels_agrees(right):
    check = lmmkd.check_with_statsmodels(*fits(tables.slopes(groups=12), right))
    assert "agrees" in check.verdict
    assert check.table["difference"].abs().max() < 0.01


def test_a_check_that_would_take_long_is_refused(demo):
    with pytest.raises(LimitError, match="Too large to check"):
        lmmkd.check_with_statsmodels(lmmkd.fit(demo))

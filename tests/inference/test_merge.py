from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

import lmmkd
from lmmkd.errors import OptionError
from lmmkd.inference.contrasts import parse_contrast
from lmmkd.inference.multiplicity import benjamini_hochberg, holm, letter_groups
from tests import tables

FORMULA = "rating ~ kind + x + (1 | user) + (1 | item)"


def test_each_test_equals_a_refit_with_the_two_levels_relabelled():
    data = tables.crossed()
    model = lmmkd.fit(FORMULA, data, reml=False)
    for pair in lmmkd.merge_tests(model, "kind").pairs.itertuples():
        pooled = lmmkd.fit(FORMULA, data.replace({"kind": {pair.b: pair.a}}), reml=False)
        assert pair.chi_square == pytest.approx(pooled.deviance - model.deviance, abs=2e-3)


def test_letters_overlap_and_merges_never_chain():
    data = tables.one_way(groups=10, size=60).assign(f=np.resize(list("abc"), 600))
    means = data.groupby("f")["y"].transform("mean")
    data["y"] += data["f"].map({"a": 0.4, "b": 0.2, "c": 0}) - means
    merge = lmmkd.merge_tests(lmmkd.fit("y ~ f + (1 | g)", data), contrast="A vs b, c")
    assert list(merge.groups["letters"]) == ["a", "ab", "b"]
    assert merge.stepwise_passed == 1
    assert merge.contrast.estimate == pytest.approx(0.3)


@given(st.sets(st.sampled_from(list(combinations(range(7), 2)))))
def test_levels_share_a_letter_exactly_when_they_do_not_differ(differing):
    letters = letter_groups(7, differing)
    for a, b in combinations(range(7), 2):
        assert set(letters[a]).isdisjoint(letters[b]) == ((a, b) in differing)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30).map(np.array))
def test_adjustments_equal_statsmodels(p_values):
    np.testing.assert_allclose(
        benjamini_hochberg(p_values), multipletests(p_values, method="fdr_bh")[1], atol=1e-12
    )


def test_holm_equals_statsmodels():
    p_values = np.random.default_rng(0).random(40).round(2) ** 4
    np.testing.assert_allclose(holm(p_values), multipletests(p_values, method="holm")[1])


def test_a_contrast_may_name_levels_that_hold_commas():
    contrast = parse_contrast("$1,000, b VS c", ["$1,000", "b", "c"])
    assert (contrast.first, contrast.second) == (("$1,000", "b"), ("c",))


@pytest.mark.parametrize(
    ("text", "message"),
    [("a, b", "Write a contrast as"), ("a vs d", "no level 'd'"), ("a vs a,b", "both sides")],
)
def test_bad_contrasts(text, message):
    with pytest.raises(OptionError, match=message):
        parse_contrast(text, list("abc"))


def test_pooling_finds_the_optimum_that_a_fit_to_the_pooled_levels_finds():
    """With five groups, the pooled model's best slopes lie in another valley."""
    data, formula = tables.slopes(420, groups=5, size=6), "y ~ x + f + (x | g)"
    data["y"] += data["f"] == "q"
    full = lmmkd.fit(formula, data, reml=False)
    pooled = lmmkd.fit(formula, data.assign(f=data["f"].replace("q", "p")), reml=False)
    chi_square = lmmkd.merge_tests(full).pairs["chi_square"][0]
    assert chi_square == pytest.approx(pooled.deviance - full.deviance, abs=1e-3)

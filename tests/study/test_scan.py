from pathlib import Path

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

import lmmkd
from lmmkd.data import DEMO_TRUTH
from lmmkd.study.scan_gaps import marked_gaps


def test_finds_the_planted_genres_and_clears_those_that_differ_only_in_choice(demo):
    found = lmmkd.scan(demo, "genre")
    assert set(found.discoveries["name"]) == set(DEMO_TRUTH["planted"])
    assert set(lmmkd.scan(demo, "genre", paper=True).discoveries["name"]) >= set(
        DEMO_TRUTH["choice_only"]
    )
    assert found.slices["p_value"].is_monotonic_increasing
    np.testing.assert_allclose(
        found.slices["q_value"], multipletests(found.slices["p_value"], method="fdr_bh")[1]
    )


@pytest.mark.parametrize("factor", ["age", "gender", "occupation"])
@pytest.mark.parametrize("reml", [True, False])
def test_a_batch_of_movies_equals_a_fit_of_each(demo, factor, reml):
    found = lmmkd.scan(demo, "movie", factor=factor, reml=reml)
    by_size = found.slices.sort_values(["n_obs", "name"])
    apart = by_size[by_size["spread"] != "none"]
    assert len(apart) or factor == "occupation"
    for row in [*by_size.iloc[[0, 1, 2, 100, -1]].itertuples(), *apart.head(2).itertuples()]:
        model = lmmkd.fit(demo[demo["title"] == row.name], factor=factor, reml=reml)
        assert (row.n_obs, row.formula) == (model.n_obs, model.formula)
        assert row.spread == (model.spread or "none")
        assert row.p_value == pytest.approx(model.f_tests["p_value"][0], rel=0.01)
        if test := lmmkd.merge_tests(model).contrast:
            expected = pytest.approx((test.estimate, test.std_error), abs=1e-3, nan_ok=True)
            assert (row.contrast, row.std_error) == expected
            assert row.df == pytest.approx(test.df, rel=0.01, nan_ok=True)
        np.testing.assert_allclose(
            found.means.loc[row.Index], model.marginal_means()["estimate"], atol=1e-3
        )


@pytest.mark.parametrize(
    ("title", "factor"),
    [("Quiet Compass, The (1941)", "occupation"), ("Brass Orchard (1954)", "gender")],
)
def test_a_batch_picks_the_optimum_that_a_fit_picks_among_several(demo, title, factor):
    slices = lmmkd.scan(demo, "movie", factor=factor, reml=False).slices.set_index("name")
    model = lmmkd.fit(demo[demo["title"] == title], factor=factor, reml=False)
    assert slices["p_value"][title] == pytest.approx(model.f_tests["p_value"][0], rel=0.01)


def test_a_slice_that_cannot_be_fitted_is_listed_with_its_reason(demo):
    rows = demo[demo["movie"] <= 20].copy()
    rows.loc[rows["movie"] == 1, "rating"] = 3
    rows = rows[(rows["movie"] != 2) | (rows["age"] == "25-34")]
    rows = rows[(rows["movie"] != 3) | (rows.groupby("movie").cumcount() < 3)]
    found = lmmkd.scan(rows, "movie", min_ratings=1)
    assert len(found.slices) == 17
    for reason, cause in zip(
        found.skipped["reason"], ("is constant", "only one level", "Too few rows"), strict=True
    ):
        assert cause in reason


def test_by_an_attribute_each_slice_has_the_default_model_without_it(demo):
    found = lmmkd.scan(demo, "gender", genre="Musical").slices.set_index("name")
    model = lmmkd.fit(demo, genre="Musical", where="gender=F")
    assert found["formula"]["F"] == model.formula
    assert found["p_value"]["F"] == pytest.approx(model.f_tests["p_value"][0], rel=1e-3)


def test_leniency_is_a_gap_everywhere_and_none_that_stands_out():
    table = lmmkd.read(Path(__file__).parents[1] / "cases" / "leniency.csv")
    found = lmmkd.scan(table, "product", factor="gender")
    means = table.groupby("gender", observed=True)["rating"].mean()
    assert found.overall == pytest.approx(means["M"] - means["F"], abs=0.01)
    np.testing.assert_allclose(found.slices["relative"], found.slices["contrast"] - found.overall)
    assert (found.slices["contrast_q_value"] < 0.05).all()
    assert (found.slices["relative_q_value"] > 0.05).all()
    assert found.sentences[0] == (
        "Overall, men rate 0.51 points lower than women, and no product stands out from that."
    )

    table["rating"] = table["rating"] + ((table["product"] == "C") & (table["gender"] == "M"))
    found = lmmkd.scan(table, "product", factor="gender")
    assert list(found.slices["name"][found.slices["relative_q_value"] < 0.05]) == ["C"]
    assert found.sentences[1].endswith("It is clearly above that for C.")


def test_a_gap_is_marked_exactly_where_its_interval_misses_zero(demo):
    gaps = marked_gaps(lmmkd.scan(demo, "movie").slices, 0.05)
    assert 10 < gaps["is_clear"].sum() < len(gaps) / 2
    assert (gaps["is_clear"] == (gaps["lower"] * gaps["upper"] > 0)).all()

"""Inputs that mixed-model tools are known to get wrong."""

import numpy as np
import pandas as pd
import polars
import pytest

import lmmkd
from lmmkd.errors import DataError, FormulaError, ModelError
from tests import oracles, tables

MODEL = "y ~ x + (1 | g)"


@pytest.fixture
def data():
    return tables.one_way()


def test_no_group_effect_is_least_squares(data):
    noise = data["y"] - data.groupby("g")["y"].transform("mean")
    data = data.assign(x=data["x"] - data.groupby("g")["x"].transform("mean"), y=noise)
    model, x = lmmkd.fit(MODEL, data), np.column_stack([np.ones(72), data["x"]])
    beta, information, rss = oracles.gls(data["y"].to_numpy(), x, np.eye(72))
    assert model.singular and model.converged
    np.testing.assert_allclose(model.fixed_effects["estimate"], beta, atol=1e-9)
    np.testing.assert_allclose(
        model.fixed_effects["std_error"] ** 2, rss / 70 * np.diag(np.linalg.inv(information))
    )
    np.testing.assert_allclose(model.fixed_effects["df"], 70)
    assert model.icc == 0
    assert 0 < model.r2_marginal == pytest.approx(model.r2_conditional)
    assert "Singular" in model.notes[0]


@pytest.mark.parametrize("spread", [0.05, 0.1, 0.25])
@pytest.mark.parametrize("groups", [12, 60])
def test_small_variances_match_the_closed_form(spread, groups):
    for seed in range(15):
        data = tables.one_way(seed, groups, spread=spread)
        data["y"] -= 0.5 * data["x"]
        y = data["y"].to_numpy().reshape(groups, 6)
        ratio = (
            6
            * np.square(y.mean(1) - y.mean()).sum()
            / np.square(y - y.mean(1, keepdims=True)).sum()
        )
        model = lmmkd.fit("y ~ 1 + (1 | g)", data, reml=False)
        theta = model.random_effects["std_dev"][0] / model.residual_std_dev
        assert theta**2 == pytest.approx(max(0, 5 / 6 * ratio - 1 / 6), abs=1e-6)


def test_two_groups_converge_without_an_alarm():
    data = tables.one_way(groups=2, size=30)
    model = lmmkd.fit(MODEL, data, reml=False)
    assert model.converged and not model.notes
    best = oracles.best_one_way(
        data["y"].to_numpy(), np.column_stack([np.ones(60), data["x"]]), data["g"]
    )
    assert model.deviance == pytest.approx(best, abs=1e-7)


def test_a_time_stamp_as_a_slope():
    data = tables.slopes()
    plain = lmmkd.fit("y ~ x + (x | g)", data, reml=False)
    stamped = lmmkd.fit("y ~ t + (t | g)", data.assign(t=9.7e8 + 1e7 * data["x"]), reml=False)
    assert stamped.deviance == pytest.approx(plain.deviance, abs=1e-6)
    assert 1e7 * stamped.fixed_effects["estimate"][1] == pytest.approx(
        plain.fixed_effects["estimate"][1]
    )
    limits = [
        lmmkd.confidence_intervals(m, method="profile").set_index("parameter")
        for m in (plain, stamped)
    ]
    np.testing.assert_allclose(
        limits[0].loc["sd_x|g", ["lower", "upper"]].astype(float),
        1e7 * limits[1].loc["sd_t|g", ["lower", "upper"]].astype(float),
        rtol=1e-3,
    )


@pytest.mark.parametrize(("factor", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e9)])
def test_units_change_no_test(data, factor, offset):
    before = lmmkd.fit(MODEL, data).fixed_effects
    after = lmmkd.fit(MODEL, data.assign(x=data["x"] * factor, y=data["y"] + offset)).fixed_effects
    columns = ["t_value", "df", "p_value"]
    np.testing.assert_allclose(after[columns].iloc[1], before[columns].iloc[1], rtol=1e-4)
    assert after["estimate"][0] - offset == pytest.approx(before["estimate"][0], abs=1e-5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d.assign(y=3.3), "is constant"),
        (
            lambda d: d.assign(y=d.groupby("g")["y"].transform("mean")),
            "constant within each level of g",
        ),
        (
            lambda d: d.assign(y=d.groupby("g")["y"].transform("mean") + d["x"]),
            "explains y exactly",
        ),
        (lambda d: d.assign(y=2 * d["x"] + 1), "explain y exactly"),
        (lambda d: d.assign(g=range(72)), "one row in each"),
        (lambda d: d.assign(g="all"), "only one level"),
        (lambda d: d.head(3), "Too few rows"),
    ],
)
def test_models_with_no_optimum_are_refused_with_the_cause(data, change, cause):
    with pytest.raises(ModelError, match=cause):
        lmmkd.fit(MODEL, change(data))


def test_repeated_and_constant_columns_are_dropped_by_name(data):
    model = lmmkd.fit("y ~ x + twice + one + (1 | g)", data.assign(twice=2 * data["x"], one=1.0))
    assert model.dropped_columns == ["twice", "one"]
    assert model.n_params == 4
    assert model.deviance == pytest.approx(lmmkd.fit(MODEL, data).deviance)
    assert model.f_tests["p_value"].isna().all()


def test_variances_that_the_data_cannot_tell_are_flagged(data):
    spanned = lmmkd.fit("y ~ x + g + (1 | g)", data)
    assert spanned.random_effects["std_dev"][0] == 0
    assert "already hold g" in spanned.notes[0]
    assert (
        "cannot tell" in lmmkd.fit("y ~ x + (1 | g) + (1 | h)", data.assign(h=data["g"])).notes[0]
    )


def test_a_model_may_have_no_fixed_effect(data):
    model = lmmkd.fit("y ~ 0 + (1 | g)", data, reml=False)
    assert model.deviance == pytest.approx(
        oracles.best_one_way(data["y"].to_numpy(), np.empty((72, 0)), data["g"])
    )
    assert list(lmmkd.confidence_intervals(model, draws=20)["kind"]) == ["sd", "sigma"] * 2


def test_an_empty_cell_is_marked_not_estimable(data):
    data = data.assign(a=np.resize(list("pqr"), 72), b=np.resize(list("uuuvvv"), 72))
    data = data.query("not (a == 'r' and b == 'v')")
    model = lmmkd.fit("y ~ a * b + (1 | g)", data)
    assert model.dropped_columns == ["ar:bv"]
    assert list(model.marginal_means("a")["estimate"].isna()) == [False, False, True]
    assert list(model.f_tests["num_df"]) == [1, 0, 1]
    assert "Not estimable, so not tested: r." in lmmkd.merge_tests(model, "a").notes
    assert model.predict({"a": "r", "b": "v"})["prediction"].isna().all()


def test_an_absent_level_is_missing_and_levels_keep_their_own_numbers(data):
    order = ["low", "mid", "high", "10", "9"]
    data["f"] = pd.Categorical(np.resize(["9", "low", "high", "10"], 72), order)
    data["y"] += 100 * data["f"].cat.codes.astype(int)
    model = lmmkd.fit("y ~ 0 + f + (1 | g)", data)
    means = model.marginal_means().set_index("level")["estimate"]
    assert list(model.fixed_effects["term"]) == ["flow", "fhigh", "f10", "f9"]
    assert list(means.index) == order
    np.testing.assert_array_equal((means / 100).round(), [0, np.nan, 2, 3, 4])


def test_integer_codes_are_numbers_until_made_a_factor(data):
    data["dose"] = np.resize([1, 2, 10], 72)
    assert list(lmmkd.fit("y ~ dose + (1 | g)", data).f_tests["type"]) == ["number"]
    model = lmmkd.fit("y ~ factor(dose) + (1 | g)", data)
    assert list(model.f_tests["type"]) == ["factor, 3 levels"]
    assert list(model.fixed_effects["term"])[1:] == ["factor(dose)2", "factor(dose)10"]
    with pytest.raises(ModelError, match=r"factor\(dose\)"):
        lmmkd.merge_tests(lmmkd.fit("y ~ dose + (1 | g)", data), "dose")


def test_a_double_bar_splits_a_factor_too():
    data = tables.slopes()
    model = lmmkd.fit("y ~ f + (f || g)", data)
    dummies = data.assign(q=(data["f"] == "q") * 1, r=(data["f"] == "r") * 1)
    assert (len(model.random_effects), len(model.correlations), model.n_params) == (3, 0, 7)
    assert model.deviance == pytest.approx(
        lmmkd.fit("y ~ f + (1 | g) + (0 + q | g) + (0 + r | g)", dummies).deviance
    )


def test_labels_that_repeat_across_the_outer_group_are_nested(data):
    data["b"] = np.resize(list("uuvvww"), 72)
    model = lmmkd.fit("y ~ x + (1 | g/b)", data)
    assert model.random_effects[["group", "levels"]].to_numpy().tolist() == [["b:g", 36], ["g", 12]]
    assert model.deviance == pytest.approx(
        lmmkd.fit("y ~ x + (1 | g) + (1 | c)", data.assign(c=data["g"] + data["b"])).deviance
    )


def test_blanks_count_only_in_the_used_columns(data):
    blanked = data.assign(unused=np.nan)
    blanked.loc[[0, 1], "y"] = blanked.loc[[1, 7], "x"] = np.nan
    blanked.loc[20, "g"] = None
    model = lmmkd.fit(MODEL, blanked)
    assert model.notes == ("4 of 72 rows are left out: 2 lack y, 2 lack x, 1 lack g.",)
    assert model.deviance == pytest.approx(lmmkd.fit(MODEL, data.drop([0, 1, 7, 20])).deviance)
    assert list(model.residuals.index) == list(data.index.drop([0, 1, 7, 20]))


def test_weights_are_precisions_and_zero_drops_the_row(data):
    data["w"] = np.resize([0, 1, 2.5, 40, 3], 72)
    model, kept = lmmkd.fit(MODEL, data, weights="w"), data[data["w"] > 0]
    z = oracles.indicators(kept["g"])
    theta = model.random_effects["std_dev"][0] / model.residual_std_dev
    v = np.diag(1 / kept["w"]) + theta**2 * z @ z.T
    assert model.n_obs == len(kept)
    assert model.deviance == pytest.approx(
        oracles.deviance(kept["y"].to_numpy(), np.column_stack([z.sum(1), kept["x"]]), v, True)
    )
    with pytest.raises(DataError, match="not negative"):
        lmmkd.fit(MODEL, data.assign(w=-data["w"]), weights="w")


def test_a_misspelt_column_gets_the_nearest_name(data):
    with pytest.raises(FormulaError, match=r"no column 'grup'. Did you mean 'group'"):
        lmmkd.fit("y ~ x + (1 | grup)", data.rename(columns={"g": "group"}))


def test_a_transform_that_is_undefined_says_so(data):
    with pytest.raises(DataError, match=r"log\(x\) is infinite or undefined"):
        lmmkd.fit("y ~ log(x) + (1 | g)", data)


def test_polars_and_pandas_give_one_fit(data):
    assert lmmkd.fit(MODEL, polars.from_pandas(data)).deviance == lmmkd.fit(MODEL, data).deviance


def test_a_model_shows_its_labels_as_text_in_a_notebook(data):
    model = lmmkd.fit("y ~ f + (1 | g)", data.assign(f=np.resize(["$a$", "<script>"], 72)))
    assert "f&lt;script&gt;" in model._repr_html_()
    assert "f<script>" in repr(model)


@pytest.mark.parametrize("origin", [pd.Timestamp("1970-01-01"), pd.Timedelta(0)])
def test_dates_and_durations_are_slopes_in_days(data, origin):
    days = np.arange(len(data)) % 17 + 19_000
    timed = lmmkd.fit(MODEL, data.assign(x=origin + pd.to_timedelta(days, "D")))
    plain = lmmkd.fit(MODEL, data.assign(x=days))
    pd.testing.assert_frame_equal(timed.fixed_effects, plain.fixed_effects)
    pd.testing.assert_frame_equal(timed.predict({"x": "1970-01-03"}), plain.predict({"x": 2}))


@pytest.mark.parametrize("spelling", ["{:.1f}%", "${:.2f}"])
def test_amounts_saved_with_their_sign_do_not_become_a_factor(data, spelling):
    with pytest.raises(DataError, match="Save it as plain numbers"):
        lmmkd.fit(MODEL, data.assign(x=data["x"].map(spelling.format)))


def test_true_and_false_are_the_same_in_any_spelling(data):
    model = lmmkd.fit(MODEL, data.assign(x=data["x"] > 0))
    pd.testing.assert_frame_equal(model.predict({"x": "TRUE"}), model.predict({"x": True}))


def test_an_effect_that_does_not_vary_has_no_spread_and_no_correlation():
    data = tables.crossed(rows=900, users=90, items=10)
    data.loc[data["kind"] == "c", "rating"] = 3.0
    model = lmmkd.fit("rating ~ 0 + kind + (1 | user) + (0 + kind | item)", data)
    assert model.random_effects.set_index("term")["std_dev"]["kindc"] == 0
    assert model.correlations.iloc[:, -1].isna().tolist() == [False, True, True]


def test_uncorrelated_effects_with_no_variance_are_counted():
    rng, x = np.random.default_rng(0), np.tile([-1.0, -1.0, 1.0, 1.0], 20)
    noise = np.repeat(rng.normal(size=40), 2) * np.tile([-1, 1], 40)  # it leaves no group a slope
    data = pd.DataFrame({"g": np.repeat(np.arange(20), 4), "x": x})
    model = lmmkd.fit("y ~ x + (x || g)", data.assign(y=data["g"] + noise))
    assert model.notes == (
        "Singular fit: the g variance is estimated at zero for 1 of its 2 effects.",
    )

"""Ordinal and binomial models as a user meets them."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmkd
from lmmkd.errors import LmmkdError
from lmmkd.inference import intervals
from lmmkd.inference.diagnostics import diagnose
from lmmkd.inference.proportional import proportional_odds
from lmmkd.model.categories import expected_ratings

TABLE = pd.read_csv(Path(__file__).parents[1] / "reference" / "ordinal.csv")
FORMULA = "y ~ x + kind + (1 | user) + (1 | item)"


def ordinal(formula=FORMULA, table=TABLE, **options):
    return lmmkd.fit(formula, table, **{"family": "ordinal"} | options)


@pytest.fixture(scope="module")
def model():
    return ordinal()


def likert(seed, users=150, items=12, stretch=1.0):
    """The last of three kinds of user uses a scale that is stretched so much."""
    rng = np.random.default_rng(seed)
    user, item = np.indices((users, items)).reshape(2, -1)
    score = rng.normal(size=users)[user] + rng.normal(0, 0.6, items)[item] + 0.5 * (user % 3)
    score = (score + rng.logistic(size=len(user))) * np.where(user % 3 == 2, stretch, 1)
    rating = np.searchsorted([-2.5, -1, 0.5, 2.2], score) + 1
    kind = np.array(list("abc"))[user % 3]
    return pd.DataFrame({"rating": rating, "user": user, "item": item, "kind": kind})


def test_with_no_groups_it_has_the_closed_form():
    found = ordinal("liked ~ 0 + kind", family="binomial").fixed_effects
    share, rows = (TABLE.groupby("kind")["liked"].agg(how).to_numpy() for how in ("mean", "size"))
    assert found["estimate"].to_numpy() == pytest.approx(special.logit(share), abs=1e-5)
    assert found["std_error"].to_numpy() == pytest.approx(
        (rows * share * (1 - share)) ** -0.5, 1e-3
    )
    assert found["odds_ratio"].to_numpy() == pytest.approx(share / (1 - share), rel=1e-4)


def test_every_way_to_write_a_response_gives_one_fit(model):
    words = ["Awful", "Poor", "Fair", "Good", "Superb"]
    worded = ordinal(table=TABLE.assign(y=pd.Categorical.from_codes(TABLE["y"] - 1, words, True)))
    assert worded.deviance == pytest.approx(model.deviance)
    assert worded.thresholds["term"][0] == "Awful|Poor"
    assert ordinal(FORMULA.replace("~", "~ 0 +")).deviance == pytest.approx(model.deviance)

    liked = ordinal(family=None, like=4)
    for y in (TABLE["y"] >= 4, np.where(TABLE["y"] >= 4, "yes", "no"), TABLE["liked"] + 1):
        found = ordinal(table=TABLE.assign(y=y), family="binomial")
        assert found.fitted.coefficients == pytest.approx(liked.fitted.coefficients, abs=1e-5)
    as_ordinal = ordinal(table=TABLE.assign(y=TABLE["liked"]))
    assert as_ordinal.n_params == liked.n_params == 6
    intercept = liked.fixed_effects["estimate"][0]
    assert as_ordinal.thresholds["estimate"][0] == pytest.approx(-intercept, abs=1e-4)


def test_a_weight_repeats_its_row():
    table = TABLE.assign(w=1 + TABLE.index % 3)
    weighted, repeated = (
        ordinal(table=table, weights="w"),
        ordinal(table=table.loc[table.index.repeat(table["w"])]),
    )
    assert weighted.deviance == pytest.approx(repeated.deviance)
    pd.testing.assert_frame_equal(weighted.thresholds, repeated.thresholds, rtol=1e-3)


def test_a_two_valued_rating_is_binomial_by_default_and_types_back():
    table = likert(0).assign(rating=lambda t: t["rating"] >= 4)
    found = lmmkd.fit(table, factor="kind")
    assert found.label.endswith("--family binomial")
    assert "binomial" in found.decisions["decision"].tolist()
    assert ordinal(found.formula, table, family="binomial").deviance == pytest.approx(
        found.deviance
    )
    assert lmmkd.fit(table, factor="kind", family="gaussian").family == "gaussian"
    separated = table.assign(rating=table["rating"] | (table["kind"] == "c"))
    assert "separation" in " ".join(lmmkd.fit(separated, factor="kind").decisions["reason"])


def test_merge_and_compare_give_the_likelihood_ratio_of_a_pooled_fit(model):
    pooled = ordinal(FORMULA.replace("kind", "pooled"), TABLE.assign(pooled=TABLE["kind"] == "c"))
    rise = pooled.deviance - model.deviance
    assert lmmkd.merge_tests(model, "kind").pairs["chi_square"][0] == pytest.approx(rise, abs=1e-3)
    test = lmmkd.compare(model, pooled).tests.iloc[0]
    assert (test["chi_square"], test["df"]) == pytest.approx((rise, 1))
    fewer = ordinal("y ~ x + kind + (1 | user)")
    assert model.without("item").deviance == pytest.approx(fewer.deviance, abs=1e-4)


@pytest.mark.parametrize("resample", ["parametric", "users"])
def test_the_three_kinds_of_interval_agree_on_plenty_of_data(resample):
    found = ordinal("y ~ x + kind + (1 | user)", spread="kind")
    table = lmmkd.confidence_intervals(found, draws=120, resample=resample)
    width = table.assign(width=table["upper"] - table["lower"])
    width = width.pivot(index="parameter", columns="method", values="width")
    assert table["converged"].all()
    assert {"1|2", "scale|c", "sd_(Intercept)|user"} < set(width.index)
    assert (width["wald"] / width["profile"]).dropna().between(0.95, 1.05).all()
    assert (width["bootstrap"] / width["profile"]).between(0.7, 1.4).all()


def test_a_long_wait_is_announced_or_left_out(model, monkeypatch, caplog):
    monkeypatch.setattr(type(model.likelihood), "refit_seconds", 60.0)
    found = intervals.intervals(model, most_seconds=100)
    assert set(found.table["method"]) == {"wald"}
    assert "--method bootstrap" in found.notes[1]

    def stop(*_):
        raise KeyboardInterrupt

    with caplog.at_level(logging.WARNING), pytest.raises(KeyboardInterrupt):
        lmmkd.confidence_intervals(model, method="bootstrap", progress=stop)
    assert "will take about 1,000 min" in caplog.text


def test_pairs_that_t_tests_decide_go_without_a_costly_chi_square(monkeypatch):
    default = lmmkd.fit(likert(0, users=45, items=6), factor="kind", family="ordinal")
    full = lmmkd.merge_tests(default)
    monkeypatch.setattr("lmmkd.inference.merge.SPARE_REFIT_SECONDS", 0)
    spared = lmmkd.merge_tests(default)
    assert full.pairs["chi_square"].notna().all() and spared.pairs["chi_square"].isna().all()
    assert spared.pairs["p_value"].equals(full.pairs["p_value"]) and "no χ²" in spared.notes[0]


def test_chances_are_those_of_the_reported_estimates(model, tmp_path):
    new = pd.DataFrame({"x": [0.7], "kind": "b"})
    found, (slope, of_b, _) = model.predict(new).iloc[0], model.fixed_effects["estimate"]
    cuts = model.thresholds["estimate"].to_numpy() - 0.7 * slope - of_b
    chances = np.diff(special.expit(cuts), prepend=0, append=1)
    assert found[[f"p_{k}" for k in range(1, 6)]].tolist() == pytest.approx(chances)
    assert found["prediction"] == pytest.approx(chances @ np.arange(1, 6))
    law = stats.norm(0, found["latent_std_error"])
    assert found["averaged_p_1"] == pytest.approx(law.expect(lambda b: special.expit(cuts[0] - b)))
    assert found["latent_std_error"] > np.linalg.norm(model.random_effects["std_dev"])

    model.save(tmp_path / "fit.lmmkd")
    loaded = lmmkd.load(tmp_path / "fit.lmmkd")
    pd.testing.assert_frame_equal(loaded.predict(TABLE.head()), model.predict(TABLE.head()))
    pd.testing.assert_frame_equal(loaded.thresholds, model.thresholds)


def test_averaged_ratings_match_each_levels_mean_and_typical_ones_lie_further_out():
    table = likert(1, users=600, items=30)
    found = expected_ratings(ordinal("rating ~ kind + (1 | user) + (1 | item)", table))
    means = table.groupby("kind")["rating"].mean().to_numpy()
    assert found["averaged"].to_numpy() == pytest.approx(means, abs=0.03)
    assert found["expected"][2] > found["averaged"][2] > 3


def test_diagnostics_tell_proportional_odds_from_a_stretched_scale():
    formula = "rating ~ kind + (1 | user) + (1 | item)"
    fits = [ordinal(formula, likert(seed)) for seed in range(20)]
    assert sum(proportional_odds(fit).p_value < 0.05 for fit in fits) <= 3
    assert abs(diagnose(fits[0]).skewness) < 0.15
    stretched = proportional_odds(ordinal(formula, likert(0, stretch=0.6)))
    assert (stretched.df, stretched.p_value < 1e-3) == (6, True)
    of_c = stretched.departures.query("level == 'c'")["departure"].to_numpy()
    assert of_c[0] < 0 < of_c[-1]


def test_proportional_odds_is_checked_beside_a_level_with_one_rating():
    table = likert(3, users=90, items=10)
    table.loc[table["kind"] == "c", "rating"] = 3
    check = proportional_odds(ordinal("rating ~ kind + (1 | user) + (1 | item)", table))
    assert 0 < check.df <= 6 and set(check.departures["level"]) == {"a", "b"}


def test_an_unused_category_and_a_level_with_one_middle_rating_are_fitted():
    gapped = ordinal(table=TABLE[TABLE["y"] != 3], scale="1..5")
    assert gapped.thresholds["term"].tolist() == ["1|2", "2|4", "4|5"]
    assert any("No rating here is 3" in note for note in gapped.notes)
    alike = TABLE.assign(y=TABLE["y"].where(TABLE["kind"] != "c", 3))
    for spread in (None, "kind"):
        found = ordinal(table=alike, spread=spread)
        assert found.converged
        assert found.fixed_effects["std_error"].max() < 1


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        (TABLE["y"].where(TABLE["kind"] != "a", 5), {}, "always 5 where kind is a"),
        (
            TABLE["y"].where(TABLE["kind"] != "b", 2),
            {"family": "binomial", "like": 4},
            "always under 4",
        ),
        (TABLE["x"] > 0.2, {"family": "binomial"}, "Separation.* by x"),
        (np.where(TABLE["kind"] == "a", 1, 3) + TABLE["liked"], {}, "Separation.* by kind"),
        (TABLE["user"] % 4, {}, "constant within each level of user"),
        (TABLE.index % 100, {}, "100 distinct values"),
        (TABLE["y"], {"family": "binomial"}, "needs two values.*--like"),
        (TABLE["y"], {"family": "binomial", "like": 6}, "all rows alike"),
        (TABLE["y"], {"like": 4}, "cannot go with --family ordinal"),
        (TABLE["y"], {"family": None, "link": "probit"}, "--link needs"),
        (TABLE["y"], {"family": "poisson"}, "ordinal"),
        (TABLE["liked"], {"family": "binomial", "spread": "kind"}, "cannot take --spread"),
    ],
)
def test_what_has_no_fit_is_refused_with_the_cause(y, options, cause):
    with pytest.raises(LmmkdError, match=cause):
        ordinal(table=TABLE.assign(y=y), **options)


def test_groups_that_give_every_rating_away_are_refused():
    user, item = np.indices((6, 5)).reshape(2, -1)
    table = pd.DataFrame({"user": user, "item": item, "y": (user + item) // 2})
    with pytest.raises(LmmkdError, match=r"Separation: the groups \(user, item\)"):
        ordinal("y ~ 1 + (1 | user) + (1 | item)", table)


def test_reml_is_ml_and_families_are_not_compared(model):
    assert ordinal(reml=True).method == model.refit(reml=True).method == "ML"
    assert "Only a Gaussian model has REML" in model.notes[0]
    with pytest.raises(LmmkdError, match="different families"):
        lmmkd.compare(model, lmmkd.fit(FORMULA, TABLE))
    assert lmmkd.compare(model, ordinal(link="probit")).tests.empty

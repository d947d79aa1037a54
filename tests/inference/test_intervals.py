from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import lmmkd
from lmmkd.engine import threads
from lmmkd.engine.gaussian.objective import Goal, evaluate
from lmmkd.engine.optimize import newton
from lmmkd.inference import resampling
from lmmkd.inference.intervals import intervals
from lmmkd.inference.parameters import Parameters
from lmmkd.progress import silent
from tests import oracles, tables

MODEL = "y ~ x + (1 | g)"
RISE = stats.chi2.ppf(0.95, 1)


def limits(model, method, **options):
    return lmmkd.confidence_intervals(model, method=method, **options).set_index("parameter")


def estimates(model):
    return Parameters(model, {}).at(model.fitted.values)[0]


@pytest.mark.parametrize(("seed", "spread"), [(0, 0), (1, 0), (2, 0.3), (3, 1)])
def test_profile_limits_of_a_variance_are_roots_or_labelled_bounds(seed, spread):
    data = tables.one_way(seed, spread=spread)
    model, z = lmmkd.fit(MODEL, data, reml=False), oracles.indicators(data["g"])
    y, x = data["y"].to_numpy(), np.column_stack([np.ones(72), data["x"]])

    def rise(sd):
        def at(sigma):
            return oracles.deviance(y, x, np.eye(72) + (sd / sigma) ** 2 * z @ z.T, False, sigma**2)

        return optimize.minimize_scalar(at, bounds=(0.3, 3)).fun - model.deviance

    found = limits(model, "profile").loc["sd_(Intercept)|g"]
    assert rise(found["upper"]) == pytest.approx(RISE, abs=5e-3)
    if rise(0) < RISE:
        assert (found["lower"], found["boundary"]) == (0, "lower")
    else:
        assert (rise(found["lower"]), found["boundary"]) == (pytest.approx(RISE, abs=5e-3), "")


def test_a_weighted_profile_limit_raises_the_deviance_by_the_quantile():
    data = tables.one_way().assign(w=np.resize([0.5, 1, 4, 9], 72))
    model = lmmkd.fit(MODEL, data, weights="w", reml=False)
    for slope in limits(model, "profile").loc["x", ["lower", "upper"]]:
        held = lmmkd.fit(
            "y ~ 1 + (1 | g)", data.assign(y=data["y"] - slope * data["x"]), weights="w", reml=False
        )
        assert held.deviance - model.deviance == pytest.approx(RISE, abs=1e-3)


def test_a_correlation_is_unbounded_where_its_slope_may_not_vary():
    model = lmmkd.fit("y ~ x + (x | g)", tables.one_way(3))
    found = limits(model, "profile").loc["cor_x.(Intercept)|g"]
    assert tuple(found[["lower", "upper", "boundary"]]) == (-1, 1, "both")


def test_a_profile_that_finds_a_better_optimum_refits_from_it():
    model = lmmkd.fit(MODEL, tables.one_way(), reml=False)
    fit = model.likelihood
    stuck = evaluate(fit.system.surface, 2 * fit.point.root, np.arange(1), Goal(False))[0]
    found = limits(replace(model, likelihood=replace(fit, point=stuck)), "profile")
    assert "better optimum" in found.attrs["notes"][0]
    pd.testing.assert_frame_equal(found, limits(model, "profile"), rtol=1e-4)


def test_wald_uses_z_and_covers_fixed_effects_only():
    model = lmmkd.fit(MODEL, tables.one_way())
    found, fixed = limits(model, "wald", level=0.99), model.fixed_effects
    np.testing.assert_allclose(
        found["upper"], fixed["estimate"] + stats.norm.ppf(0.995) * fixed["std_error"]
    )


def test_intervals_for_a_difference_cover_as_they_claim():
    covered = []
    for seed in range(200):
        model = lmmkd.fit(
            "rating ~ kind + (1 | user)", tables.crossed(seed, rows=300, users=60, items=10**6)
        )
        found = lmmkd.confidence_intervals(
            model, level=0.8, draws=200, seed=seed, contrast="c vs b"
        )
        found = found[found["parameter"] == "c vs b"]
        covered.append((found["lower"] < 0.3) & (found["upper"] > 0.3))
    assert (abs(np.mean(covered, axis=0) - 0.8) < 3 * np.sqrt(0.8 * 0.2 / 200)).all()


@pytest.mark.parametrize(
    ("users", "items", "options"),
    [(15, 10, {"weights": "w"}), (80, 10, {}), (130, 125, {}), (130, 125, {"solver": "sparse"})],
    ids=["all small, weighted", "classes", "series", "series from cells"],
)
def test_the_row_free_bootstrap_agrees_with_simulating_rows(users, items, options):
    data, rng = tables.crossed(rows=12 * users, users=users, items=items), np.random.default_rng(1)
    data["w"] = rng.uniform(0.5, 8, len(data)) if "weights" in options else 1.0
    formula = "rating ~ x + (1 | user) + (1 | item)"
    model = lmmkd.fit(formula, data, **options)
    intercept, slope, user_sd, item_sd, sigma = estimates(model)
    plain = []
    for _ in range(120):
        rating = intercept + slope * data["x"] + rng.normal(0, sigma / np.sqrt(data["w"]))
        rating += (
            rng.normal(0, user_sd, users)[data["user"]]
            + rng.normal(0, item_sd, items)[data["item"]]
        )
        plain.append(estimates(lmmkd.fit(formula, data.assign(rating=rating), **options)))
    ours = Parameters(model, {}).drawn(model.likelihood.simulated(1000, 0, silent))
    assert stats.ks_2samp(ours, np.array(plain)).pvalue.min() > 0.002


def test_singular_refits_are_kept():
    found = limits(lmmkd.fit(MODEL, tables.one_way(1, spread=0)), "bootstrap")
    assert found.attrs["failed_draws"] == 0
    assert tuple(found.loc["sd_(Intercept)|g", ["lower", "boundary"]]) == (0, "lower")


def test_draws_that_stray_beyond_a_series_are_not_lost():
    data = tables.crossed(rows=1500, users=700, items=90, effects=(0.0,) * 5)
    data["band"] = pd.Categorical(data["kind"], ordered=True)
    model = lmmkd.fit("rating ~ band + (1 | user) + (trend(band) | item) + (1 | item:band)", data)
    assert not model.likelihood.system.surface_is_exact
    assert model.likelihood.simulated(60, 0, lambda *_: None).converged.all()


def test_draws_depend_on_the_seed_and_not_on_the_threads(monkeypatch):
    model = lmmkd.fit("rating ~ kind + (1 | user) + (1 | item)", tables.crossed(rows=60_000))
    results = []
    for cores, seed in ((1, 5), (3, 5), (3, 6)):
        monkeypatch.setattr(threads, "_cores", lambda cores=cores: cores)
        results.append(limits(model, "bootstrap", draws=300, seed=seed))
    assert results[0].equals(results[1])
    assert not results[0].equals(results[2])


@pytest.mark.parametrize(
    "right",
    [
        "kind + (1 | site)",
        "kind + (x | user) + (1 | site)",
        "kind + (1 | user) + (1 | user:half)",
        "kind + (1 | user) + (1 | item)",
        "kind + (x | user) + (1 | item)",
    ],
)
def test_a_case_draw_equals_a_fit_to_the_drawn_users_rows(right):
    data = tables.crossed(rows=2500, users=260, items=230).assign(half=lambda rows: rows.index % 2)
    model = lmmkd.fit(f"rating ~ {right}", data)
    ours = Parameters(model, {}).drawn(resampling.resampled_users(model, 1, 7, silent))[0]

    users = np.unique(data["user"])
    drawn = users[np.random.default_rng(7).integers(len(users), size=len(users))]
    rows = pd.concat(
        [data[data["user"] == user].assign(user=copy) for copy, user in enumerate(drawn)]
    )
    np.testing.assert_allclose(ours, estimates(lmmkd.fit(f"rating ~ {right}", rows)), atol=2e-3)


def test_resampling_users_warns_about_the_other_groupings_only():
    def notes(random):
        model = lmmkd.fit(f"rating ~ kind + {random}", tables.crossed(rows=600, users=30, items=20))
        return " ".join(intervals(model, method="bootstrap", resample="users", draws=100).notes)

    assert "its copies agree about item" in notes("(1 | user) + (1 | item)")
    assert "copies agree" not in notes("(1 | user)")


@pytest.mark.parametrize("random", ["(1 | user)", "(1 | user) + (1 | user:half)"])
def test_a_case_draw_that_misses_a_rare_level_estimates_only_the_others(random):
    data = tables.crossed(rows=600, users=30).assign(half=lambda rows: rows.index % 2)
    data.loc[data["user"] == 0, "kind"] = "rare"
    model = lmmkd.fit(f"rating ~ 0 + kind + {random}", data)
    drawn = Parameters(model, {}).drawn(resampling.resampled_users(model, 24, 7, silent))
    missed = (np.random.default_rng(7).integers(30, size=(24, 30)) != 0).all(axis=1)
    assert missed.any()
    np.testing.assert_array_equal(np.isnan(drawn[:, 3]), missed)
    assert np.isfinite(drawn[:, :3]).all()


def test_the_basic_interval_mirrors_the_percentile_one():
    model = lmmkd.fit(MODEL, tables.one_way())
    percentile, basic = (
        limits(model, "bootstrap", resample="users", interval=kind, draws=200)
        for kind in ("percentile", "basic")
    )
    np.testing.assert_allclose(basic["lower"], 2 * percentile["estimate"] - percentile["upper"])


def test_a_level_with_one_user_gets_no_case_bootstrap_interval():
    data = tables.crossed(rows=600, users=60)
    data.loc[data["user"] == 0, "kind"] = "rare"
    model = lmmkd.fit("rating ~ 0 + kind + (1 | user)", data)
    found = intervals(model, method="bootstrap", resample="users", draws=100)
    assert found.table.loc[found.table["lower"].isna(), "parameter"].tolist() == ["kindrare"]


def test_with_no_users_the_outer_of_nested_groupings_is_resampled():
    data = tables.one_way().assign(half=lambda rows: rows.index % 2)
    assert resampling.unit_of(lmmkd.fit("y ~ x + (1 | g/half)", data)) == "g"


def test_a_profile_whose_refits_stop_short_says_so_and_marks_no_boundary(monkeypatch):
    model = lmmkd.fit("y ~ x + (x | g)", tables.slopes(groups=4, size=4), reml=False)
    assert intervals(model, method="profile").table["boundary"].any()
    monkeypatch.setattr(newton, "MAX_STEPS", 0)
    found = intervals(model, method="profile")
    stopped = found.table[~found.table["converged"]]
    assert len(stopped) >= 5
    assert not stopped.query("kind == 'sd'")["boundary"].any()
    assert "did not converge in the profile of (Intercept)" in " ".join(found.notes)

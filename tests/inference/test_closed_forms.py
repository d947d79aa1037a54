"""Summaries and choices, each against an answer that shares no code with it."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import lmmkd
from lmmkd.inference.diagnostics import diagnose
from lmmkd.inference.intervals import intervals
from tests import oracles, tables


def test_the_icc_of_a_balanced_design_is_the_analysis_of_variances():
    data = tables.one_way(groups=20, size=5)
    y = data["y"].to_numpy().reshape(20, 5)
    between, within = 5 * y.mean(axis=1).var(ddof=1), y.var(axis=1, ddof=1).mean()
    expected = (between - within) / (between + 4 * within)
    assert lmmkd.fit("y ~ 1 + (1 | g)", data).icc == pytest.approx(expected, abs=1e-6)


def test_r2_with_slopes_follows_johnsons_formula():
    data = tables.slopes().assign(x=lambda rows: 3 + 2 * rows["x"])
    model = lmmkd.fit("y ~ x + f + (x | g)", data)
    x = np.column_stack([np.ones(len(data)), data["x"], data["f"] == "q", data["f"] == "r"])
    sds, correlation = model.random_effects["std_dev"], model.correlations["correlation"][0]
    covariance = np.outer(sds, sds) * [[1, correlation], [correlation, 1]]
    fixed = (x @ model.fixed_effects["estimate"]).var(ddof=1)
    random = np.trace(x[:, :2] @ covariance @ x[:, :2].T) / len(data)
    total = fixed + random + model.residual_std_dev**2
    assert (model.r2_marginal, model.r2_conditional) == pytest.approx(
        (fixed / total, (fixed + random) / total)
    )
    assert model.icc == pytest.approx(random / (total - fixed))


def test_diagnostics_describe_the_residuals_of_the_dense_formula():
    data = tables.one_way(groups=30, size=5).assign(y=lambda rows: np.exp(rows["y"] / 3))
    model, z = lmmkd.fit("y ~ x + (1 | g)", data), oracles.indicators(data["g"])
    y, x = data["y"].to_numpy(), np.column_stack([np.ones(150), data["x"]])
    ratio = (model.random_effects["std_dev"][0] / model.residual_std_dev) ** 2
    v = np.eye(150) + ratio * z @ z.T
    residuals = np.linalg.solve(v, y - x @ oracles.gls(y, x, v)[0])
    found = diagnose(model)
    assert (found.skewness, found.excess_kurtosis) == pytest.approx(
        (stats.skew(residuals), stats.kurtosis(residuals))
    )
    bins = pd.Series(residuals).groupby(pd.qcut(y - residuals, 6), observed=True)
    np.testing.assert_allclose(found.bins["mean"], bins.mean(), atol=1e-8)
    np.testing.assert_allclose(found.bins["std_dev"], bins.std(ddof=0), atol=1e-8)
    for source, values in (("Residual", residuals), ("g", ratio * z.T @ residuals)):
        own = found.quantiles[found.quantiles["source"] == source]
        np.testing.assert_allclose(own["observed"], np.sort(stats.zscore(values)), atol=1e-8)
        np.testing.assert_allclose(
            stats.norm.cdf(own["normal"]), (np.arange(len(values)) + 0.5) / len(values)
        )


def test_profile_curves_are_the_roots_of_the_dense_deviances_rise():
    data = tables.one_way()
    model, z = lmmkd.fit("y ~ x + (1 | g)", data, reml=False), oracles.indicators(data["g"])
    y, x = data["y"].to_numpy(), np.column_stack([np.ones(72), data["x"]])

    def at(sd, sigma):
        return oracles.deviance(y, x, np.eye(72) + (sd / sigma) ** 2 * z @ z.T, False, sigma**2)

    held = {
        "x": lambda slope: oracles.best_one_way(y - slope * x[:, 1], x[:, :1], data["g"]),
        "sd_(Intercept)|g": lambda sd: (
            optimize.minimize_scalar(lambda s: at(sd, s), bounds=(0.2, 4)).fun
        ),
        "sigma": lambda sigma: optimize.minimize_scalar(lambda s: at(s, sigma), bounds=(0, 4)).fun,
    }
    curves = intervals(model, method="profile", curves=True).curves
    for name, deviance in held.items():
        curve = curves[curves["parameter"] == name]
        rises = np.array([deviance(value) for value in curve["value"]]) - model.deviance
        np.testing.assert_allclose(
            curve["zeta"] * curve["zeta"].abs(), rises * np.sign(np.arange(7) - 3), atol=1e-4
        )


@pytest.mark.parametrize(
    ("reduced", "full", "shares"),
    [
        ("", "+ (1 | user) + (1 | item)", {0: 1 / 4, 1: 1 / 2, 2: 1 / 4}),  # Self and Liang, case 9
        ("+ (1 | user)", "+ (x | user)", {1: 1 / 2, 2: 1 / 2}),  # Stram and Lee, 1994
    ],
)
def test_the_boundary_mixture_has_its_published_shares(reduced, full, shares):
    data = tables.crossed(rows=150, users=15, items=12)
    (test,) = lmmkd.compare(
        *(lmmkd.fit(f"rating ~ x {t}", data) for t in (reduced, full))
    ).tests.itertuples()
    expected = sum(share * stats.chi2.sf(test.chi_square, df) for df, share in shares.items() if df)
    assert test.chi_square > 0.01
    assert test.p_boundary == pytest.approx(expected)


def test_the_boundary_p_of_two_absent_variances_is_uniform_in_its_tail():
    user, item = np.indices((25, 25)).reshape(2, -1)
    found = []
    for seed in range(150):
        data = pd.DataFrame(
            {"y": np.random.default_rng(seed).normal(size=625), "a": user, "b": item}
        )
        full = lmmkd.fit("y ~ 1 + (1 | a) + (1 | b)", data, reml=False)
        found.append(
            lmmkd.compare(full.without("a", "b"), full).tests[["p_boundary", "p_value"]].iloc[0]
        )
    by_mixture, plain = (np.array(found) < 0.3).mean(axis=0)
    assert abs(by_mixture - 0.3) < 3 * np.sqrt(0.3 * 0.7 / 150) < 0.3 - plain


@pytest.mark.parametrize(
    ("rise", "keeps"), [(1.0, False), (3.0, False), (4.5, True), (7.0, True)], ids=str
)
def test_where_aic_and_bic_disagree_the_test_decides(rise, keeps):
    """AIC wants a rise of 2, the test 3.84, and BIC log(200) = 5.3."""
    rng = np.random.default_rng(0)
    x, noise = np.linalg.qr(np.column_stack([np.ones(200), rng.normal(size=(200, 2))])).Q.T[1:]
    data = pd.DataFrame({"x": x, "y": noise + x * np.sqrt(np.expm1(rise / 200))})
    found = lmmkd.compare(lmmkd.fit("y ~ 1", data), lmmkd.fit("y ~ x", data))
    assert found.tests["chi_square"][0] == pytest.approx(rise)
    assert found.best == ("y ~ x" if keeps else "y ~ 1")
    assert ("p = " in found.reason) == (2 < rise < 5.3)


def test_where_they_disagree_and_there_is_no_test_aic_decides():
    rng = np.random.default_rng(0)
    a, b, c, noise = np.linalg.qr(np.column_stack([np.ones(200), rng.normal(size=(200, 4))])).Q.T[
        1:
    ]
    data = pd.DataFrame({"a": a, "b": b, "c": c, "y": noise + 0.2 * a + 0.17 * (b + c)})
    found = lmmkd.compare(lmmkd.fit("y ~ a", data), lmmkd.fit("y ~ b + c", data))
    assert (found.models["bic"].argmin(), found.best, len(found.tests)) == (0, "y ~ b + c", 0)


def test_users_with_a_spread_for_each_kind_look_normal_when_they_are():
    model = lmmkd.fit("rating ~ kind + (0 + kind || user) + (1 | item)", tables.crossed())
    users = diagnose(model).quantiles.query("source == 'user' and abs(normal) < 1.5")
    np.testing.assert_allclose(users["observed"], users["normal"], atol=0.25)

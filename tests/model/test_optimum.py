"""Likelihoods with several optima. The deviances are lme4's."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chi2

import lmmkd
from benchmarks import optimum
from lmmkd.engine.solvers import iterative
from tests import tables

CASES = Path(__file__).parents[1] / "cases"
TWO = "y ~ x + f + (1|g0) + (1|g1)"
FOUR = "y ~ x + f + (1|g0) + (x||g1) + (1|g2) + (1|g3)"


@pytest.mark.parametrize(
    ("name", "formula", "options", "deviance"),
    [
        ("optimum-weighted", TWO, {"weights": "w"}, 231.360),
        ("optimum-small", TWO, {}, 54.122),
        ("optimum-800", TWO, {"weights": "w"}, 2869.041),
        ("iterative-stalls", TWO, {"solver": "iterative"}, 1150.129),
        ("iterative-error", FOUR, {"solver": "iterative", "weights": "w"}, 1498.122),
    ],
)
def test_the_best_optimum_is_found(name, formula, options, deviance):
    model = lmmkd.fit(formula, CASES / f"{name}.csv", reml=False, **options)
    assert model.converged
    assert model.deviance == pytest.approx(
        deviance, abs=1e-3 + 2 * model.log_likelihood_error, rel=0
    )


@pytest.mark.parametrize(
    ("seed", "deviance"),
    [
        (214, 40.8107),
        (391, 36.6984),
        (580, 33.07),
        (846, 515.4191),
        (979, 127.7049),
        (1082, 316.8207),
        (1671, 63.4796),
        (2919, 57.4512),
    ],
)
def test_random_designs_on_which_one_start_is_not_enough(seed, deviance):
    assert optimum.gap(seed, deviance) < 1e-3


@pytest.mark.parametrize("seed", range(4))
def test_the_iterative_error_holds_with_few_probes_and_a_zero_variance(seed, monkeypatch):
    monkeypatch.setattr(iterative, "PROBE_BUDGET", 1)
    data = tables.crossed(seed, rows=1500, users=200, items=130)
    formula = "rating ~ kind + (1 | user) + (x || item)"
    exact, probed = (lmmkd.fit(formula, data, solver=name) for name in ("dense", "iterative"))
    assert probed.converged
    assert abs(probed.log_likelihood - exact.log_likelihood) < 3 * probed.log_likelihood_error < 1


def test_compare_credits_a_larger_model_only_beyond_the_error(monkeypatch):
    monkeypatch.setattr(iterative, "PROBE_BUDGET", 1)
    data = tables.crossed(rows=1500, users=200, items=130)
    fits = [
        lmmkd.fit(f"rating ~ {fixed} + (1 | user) + (1 | item)", data, solver="iterative")
        for fixed in ("kind", "kind + x")
    ]
    (test,) = lmmkd.compare(*fits).tests.itertuples()
    doubt = 4 * np.hypot(*(fit.refit(reml=False).log_likelihood_error for fit in fits))
    assert test.p_value == pytest.approx(chi2.sf(test.chi_square - doubt, 1))
    assert doubt > 0.01


def test_a_balanced_design_is_scouted_only_if_a_covariate_unbalances_it():
    data = tables.one_way(groups=6, size=4).assign(arm=list("ab") * 12)
    planned, adjusted = (lmmkd.fit(f"y ~ {fixed} + (1 | g)", data) for fixed in ("arm", "x"))
    assert planned.likelihood.system.scouted is None
    assert adjusted.likelihood.system.scouted is not None

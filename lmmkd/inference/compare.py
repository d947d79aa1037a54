"""Choosing among models: information criteria for all, likelihood-ratio tests for nested pairs."""

from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.errors import OptionError
from lmmkd.inference.common_rows import on_common_rows
from lmmkd.inference.nesting import is_nested
from lmmkd.model.result import Model
from lmmkd.model.tails import chi_square_p_value

ALPHA = 0.05
_MODEL_COLUMNS = [
    "n_obs",
    "n_params",
    "log_likelihood",
    "aic",
    "bic",
    "singular",
    "log_likelihood_error",
]
_TEST_COLUMNS = ["reduced", "full", "chi_square", "df", "p_value", "p_boundary"]


@dataclass(frozen=True, eq=False)
class Comparison:
    fits: tuple[Model, ...]  # by ML, on the common rows
    models: pd.DataFrame  # formula, and the `Model` members of `_MODEL_COLUMNS`
    tests: pd.DataFrame  # reduced, full, chi_square, df, p_value, p_boundary; nested pairs only
    best_model: Model
    reason: str
    notes: tuple[str, ...]

    @property
    def best(self) -> str:
        return self.best_model.label

    def as_dict(self) -> dict[str, Any]:
        return {
            "best": self.best,
            "reason": self.reason,
            "method": "ML",
            "models": self.models,
            "tests": self.tests,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        tables = [table.to_string(index=False) for table in (self.models, self.tests) if len(table)]
        return "\n\n".join([*tables, f"Best: {self.best}. {self.reason}", *self.notes])


def compare(*models: Model) -> Comparison:
    """Compare fits by maximum likelihood on the rows that they have in common."""
    if len(models) < 2:
        raise OptionError(
            "A comparison needs at least two models. The default ones differ in their random "
            "attributes, so with too few of those, give formulas."
        )
    notes = []
    if any(model.method == "REML" for model in models):
        notes.append("Likelihoods are compared by ML, so the models were refitted.")
    fits, coded, row_notes = on_common_rows([model.refit(reml=False) for model in models])
    notes += row_notes

    tests, unnested = {}, 0
    for pair in combinations(range(len(fits)), 2):
        small, large = sorted(pair, key=lambda index: fits[index].n_params)
        if fits[small].n_params < fits[large].n_params and is_nested(coded[small], coded[large]):
            tests[small, large] = _likelihood_ratio(fits[small], fits[large])
        else:
            unnested += 1
    if unnested:
        notes.append(
            "Where neither model is a special case of the other there is no test: use AIC and BIC."
        )
    notes += [
        f"Did not converge, so it has no test: {fit.label}." for fit in fits if not fit.converged
    ]

    table = pd.DataFrame({name: [getattr(fit, name) for fit in fits] for name in _MODEL_COLUMNS})
    table.insert(0, "formula", [fit.label for fit in fits])
    if table["log_likelihood_error"].any():
        notes.append(
            "These likelihoods have Monte Carlo errors, so a larger model is credited only with "
            "what it gains beyond two of them."
        )
    best, reason = _choose(table, tests)
    tested = pd.DataFrame(tests.values(), columns=_TEST_COLUMNS)
    return Comparison(tuple(fits), table, tested, fits[best], reason, tuple(notes))


def _likelihood_ratio(reduced: Model, full: Model) -> dict[str, Any]:
    """A variance cannot be negative, so with no effect half of its estimates are zero. `p_boundary`
    allows for that with a mixture of chi-squares (Self and Liang, 1987)."""
    statistic, df = max(reduced.deviance - full.deviance, 0), full.n_params - reduced.n_params
    variances = min(max(len(full.random_effects) - len(reduced.random_effects), 0), df)
    sure = max(statistic - _doubt(reduced.log_likelihood_error, full.log_likelihood_error), 0)
    if not (reduced.converged and full.converged):
        sure = np.nan
    shares = np.array([comb(variances, k) for k in range(variances + 1)]) / 2**variances
    beyond_rounding = 0.0 if sure <= 1e-6 else sure
    mixture = shares @ chi_square_p_value(beyond_rounding, df - np.arange(variances + 1))
    return {
        "reduced": reduced.label,
        "full": full.label,
        "chi_square": statistic,
        "df": df,
        "p_value": float(chi_square_p_value(sure, df)),
        "p_boundary": float(mixture) if variances else np.nan,
    }


def _choose(table: pd.DataFrame, tests: dict[tuple[int, int], dict[str, Any]]) -> tuple[int, str]:
    """The paper's rule: AIC and BIC where they agree, or else the test between their picks."""
    by_aic, by_bic = _lowest(table, "aic"), _lowest(table, "bic")
    if by_aic == by_bic:
        return by_aic, "It has the lowest AIC and the lowest BIC."
    if (by_bic, by_aic) not in tests:
        reason = "BIC prefers another model, but the two are not nested"
        return by_aic, f"It has the lowest AIC. {reason}."
    p_value = tests[by_bic, by_aic]["p_value"]
    if p_value < ALPHA:
        best, reason = by_aic, "AIC, and fits better than BIC's simpler choice"
    else:
        best, reason = by_bic, "BIC, and AIC's larger choice is not clearly better"
    return best, f"It has the lowest {reason} (p = {p_value:.2g})."


def _lowest(table: pd.DataFrame, criterion: str) -> int:
    """The simplest model that the lowest is not surely better than."""
    values, errors = table[criterion], table["log_likelihood_error"]
    tied = table[values - values.min() <= _doubt(errors, errors[values.argmin()])]
    return int(tied.sort_values(["n_params", criterion]).index[0])


def _doubt(error: Any, other: float) -> Any:
    """Two standard errors of the gap between two deviances, from their log-likelihoods' errors."""
    return 4 * np.hypot(error, other)

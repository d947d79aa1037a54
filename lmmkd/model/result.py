"""The fitted model that users hold. Its tables are worked out when first asked for."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.arrays import Array
from lmmkd.choices import DegreesOfFreedom
from lmmkd.data import label
from lmmkd.decisions import Decision
from lmmkd.formula import Formula
from lmmkd.model import prediction, responses, tables
from lmmkd.model.estimates import Estimates, Method
from lmmkd.model.hypotheses import find_factor, level_rows
from lmmkd.model.likelihood import GroupEffects, Likelihood, uncertainty_of
from lmmkd.model.rows import Origin, Rows
from lmmkd.model.specification import Specification
from lmmkd.model.tails import t_quantile
from lmmkd.model.uncertainty import Uncertainty

_SUMMARY = (
    "formula",
    "family",
    "link",
    "method",
    "df_method",
    "n_obs",
    "n_params",
    "log_likelihood",
    "log_likelihood_error",
    "deviance",
    "aic",
    "bic",
    "converged",
    "singular",
    "residual_std_dev",
    "spread",
    "spreads",
    "fixed_effects",
    "thresholds",
    "dropped_columns",
    "random_effects",
    "correlations",
    "f_tests",
    "icc",
    "r2_marginal",
    "r2_conditional",
    "solver",
    "decisions",
    "notes",
)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A mixed model at its optimum. `lmmkd.fit` makes one."""

    likelihood: Likelihood
    rows: Rows
    choices: tuple[Decision, ...] = ()
    is_paper: bool = False  # whether it was asked for with `paper`

    @cached_property
    def origin(self) -> Origin:
        return self.rows.origin

    @cached_property
    def specification(self) -> Specification:
        return self.likelihood.coded.specification

    @cached_property
    def fitted(self) -> Estimates:
        return self.likelihood.estimates

    @cached_property
    def effects(self) -> GroupEffects:
        return self.likelihood.effects

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return uncertainty_of(self.likelihood)

    @property
    def family(self) -> str:
        return self.fitted.family

    @property
    def link(self) -> str:
        return self.fitted.link

    @property
    def formula(self) -> str:
        return self.specification.formula.text

    @property
    def terms(self) -> Formula:
        """The formula, parsed."""
        return self.specification.formula

    @property
    def label(self) -> str:
        """The formula, and any option that must go with it to give this model."""
        return str(self.specification.formula)

    @property
    def cautious(self) -> bool:
        """Whether pairs and intervals allow for few replicates, as a default model's do."""
        return self.specification.formula.cautious or self.df_method == "kenward-roger"

    @property
    def df_method(self) -> DegreesOfFreedom:
        """Where tests and intervals get their degrees of freedom."""
        return self.specification.formula.df if self.method == "REML" else "satterthwaite"

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """Every choice that was made for a default model: `column`, `decision` and `reason`."""
        return pd.DataFrame(map(asdict, self.choices), columns=["column", "decision", "reason"])

    @property
    def method(self) -> Method:
        return self.fitted.method

    @property
    def n_obs(self) -> int:
        return self.specification.n_obs

    @property
    def n_params(self) -> int:
        """Estimable fixed effects, variances and correlations, and the family's own parameters."""
        return tables.n_params(self)

    @property
    def deviance(self) -> float:
        """-2 log-likelihood, or the REML criterion."""
        return self.fitted.deviance

    @property
    def log_likelihood(self) -> float:
        return -self.deviance / 2

    @property
    def log_likelihood_error(self) -> float:
        """The iterative solver's Monte Carlo standard error; 0 for an exact fit."""
        return self.fitted.deviance_error / 2

    @property
    def solver(self) -> str:
        return self.fitted.solver

    @property
    def aic(self) -> float:
        return self.deviance + 2 * self.n_params

    @property
    def bic(self) -> float:
        return self.deviance + float(np.log(self.n_obs)) * self.n_params

    @property
    def converged(self) -> bool:
        return self.fitted.converged

    @property
    def singular(self) -> bool:
        """Whether a variance is zero, or effects are perfectly correlated."""
        return not all(map(np.all, self.fitted.directions))

    @property
    def residual_std_dev(self) -> float:
        """Of a row with weight one. With several spreads, the root of the rows' mean variance."""
        spreads = self.specification.spreads
        rows = np.bincount(spreads.of_level, spreads.rows) if spreads else None
        return float(np.sqrt(np.average(self.fitted.noise.variances, weights=rows)))

    @property
    def spread(self) -> str | None:
        """The column whose levels each have a residual variance, if any does."""
        return self.specification.formula.spread

    @cached_property
    def spreads(self) -> pd.DataFrame:
        """Each `level` of that column, with its residual `std_dev` and its number of `rows`."""
        return tables.spreads(self)

    @cached_property
    def fixed_effects(self) -> pd.DataFrame:
        """`term`, `estimate`, `std_error`, `df`, `t_value` and `p_value`."""
        return tables.fixed_effects(self)

    @cached_property
    def thresholds(self) -> pd.DataFrame:
        """`term`, `estimate` and `std_error` of the cuts between an ordinal model's categories."""
        return tables.thresholds(self)

    @property
    def dropped_columns(self) -> list[str]:
        """Fixed effects that cannot be estimated, because they repeat others or have no rows."""
        return tables.dropped_columns(self)

    @cached_property
    def random_effects(self) -> pd.DataFrame:
        """`group`, `term`, `std_dev` and the group's number of `levels`."""
        return tables.standard_deviations(self)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        return tables.correlations(self)

    @cached_property
    def f_tests(self) -> pd.DataFrame:
        """A type III test of each fixed term."""
        return tables.f_tests(self)

    @cached_property
    def variance_shares(self) -> pd.DataFrame:
        """The variance due to the fixed effects, each grouping and the residual."""
        return tables.variance_shares(self)

    @property
    def r2_marginal(self) -> float:
        """The fixed effects' share of the variance (Nakagawa and Schielzeth)."""
        return float(self.variance_shares["share"].iloc[0])

    @property
    def r2_conditional(self) -> float:
        return 1 - float(self.variance_shares["share"].iloc[-1])

    @property
    def icc(self) -> float:
        """The groups' share of the variance that the fixed effects leave."""
        shares = self.variance_shares["share"].to_numpy()
        return float(shares[1:-1].sum() / shares[1:].sum())

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know about this fit: rows and columns left out, zero variances."""
        return tables.notes(self)

    @cached_property
    def group_effects(self) -> pd.DataFrame:
        """Each level's predicted effect: `group`, `level`, `term`, `estimate`, `std_error`."""
        return self.effects_of([grouping.name for grouping in self.specification.groupings])

    def effects_of(self, groups: Collection[str]) -> pd.DataFrame:
        """`group_effects` of some groupings. Leaving out the large ones saves most of the work."""
        return tables.group_effects(self, groups)

    @cached_property
    def residuals(self) -> pd.DataFrame:
        """`observed`, `fitted`, `residual` and `weight` of each row used, by the data's index."""
        return prediction.fitted_rows(self)

    @property
    def fitted_values(self) -> pd.DataFrame:
        return self.residuals[["observed", "fitted"]]

    def predict(self, new: Any, *, level: float = 0.95) -> pd.DataFrame:
        """Predictions for a table's rows, with confidence and prediction intervals.

        A group that is new, blank or not given has effect 0 and widens the interval; `new_groups`
        names it. The intervals take the variance components as known.
        """
        return prediction.predict(self, new, level)

    def marginal_means(self, factor: str | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Each level's estimated marginal mean, with a t interval. NaN where there is none."""
        _, found = find_factor(self.specification, factor)
        table = self.estimates(level_rows(self.specification, found))
        reach = t_quantile(level, table["df"]) * table["std_error"]
        table = table.assign(lower=table["estimate"] - reach, upper=table["estimate"] + reach)
        levels = pd.Index(map(label, found.declared), name="level")
        table = table.drop(columns=["t_value", "p_value"]).set_axis(found.suffixes)
        return table.reindex(levels).reset_index()

    def estimates(self, rows: Array, *, estimable: bool = False) -> pd.DataFrame:
        """t tests of combinations (c, columns) of the fixed effects, dropped columns included."""
        return tables.t_tests(self, rows, estimable)

    def refit(self, *, reml: bool) -> Model:
        """The same model by ML or REML. The rows are not read again."""
        return self if reml == (self.method == "REML") else self._by_other_method

    def simulate(
        self, count: int = 1, *, seed: int = 0, fixed_effects: Mapping[str, float] | None = None
    ) -> pd.DataFrame:
        """New responses for the rows used, one to a column, each with new effects for the groups.

        `fixed_effects` sets some terms to other values than their estimates, as a power study
        does. A response that the formula transforms is drawn as it is after that.
        """
        return responses.simulate(self, count, seed, fixed_effects or {})

    def refit_many(self, table: Any) -> responses.ManyFits:
        """The model fitted to each column of a frame or an array, such as `simulate` gives."""
        return responses.refit_many(self, table)

    def save(self, path: str | Path) -> None:
        """Write the fit without its rows. `lmmkd.load` opens it."""
        from lmmkd.model.saved import SavedFit

        parts = self.specification, self.fitted, self.uncertainty, self.effects.saved()
        SavedFit(self.origin, self.choices, self.is_paper, *parts).write(path)

    def without(self, *groups: str) -> Model:
        """The model on the same rows, less the random terms of these groupings."""
        return replace(self, likelihood=self.likelihood.without(groups)) if groups else self

    def as_dict(self) -> dict[str, Any]:
        """Everything that `lmmkd fit --json` prints."""
        return {name: getattr(self, name) for name in _SUMMARY}

    @cached_property
    def _by_other_method(self) -> Model:
        other = replace(self, likelihood=self.likelihood.refit(reml=self.method != "REML"))
        other.__dict__["_by_other_method"] = self
        return other

    def _summary(self) -> tuple[list[str], dict[str, pd.DataFrame]]:
        lines = [
            self.label,
            f"{self.method} fit to {self.n_obs:,} rows: log-likelihood {self.log_likelihood:.2f}, "
            f"AIC {self.aic:.1f}, BIC {self.bic:.1f}, residual SD {self.residual_std_dev:.5g}",
            *self.notes,
        ]
        parts = {
            "Fixed effects": self.fixed_effects,
            "Thresholds": self.thresholds,
            "Random effects": self.random_effects,
            "Correlations": self.correlations,
            "Residual spreads": self.spreads,
        }
        return lines, {title: table for title, table in parts.items() if len(table)}

    def __repr__(self) -> str:
        lines, parts = self._summary()
        shown = [
            f"\n{title}\n{t.to_string(index=False, float_format=_five)}"
            for title, t in parts.items()
        ]
        return "\n".join([*lines, *shown])

    def _repr_html_(self) -> str:
        (formula, *lines), parts = self._summary()
        shown = [
            f"<b>{title}</b>{t.to_html(index=False, float_format=_five)}"
            for title, t in parts.items()
        ]
        text = "".join(f"<p>{escape(line)}</p>" for line in lines)
        # Jupyter would otherwise read a pair of dollar signs in a label as mathematics.
        body = f"<code>{escape(formula)}</code>{text}{''.join(shown)}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _five(value: float) -> str:
    return f"{value:.5g}"

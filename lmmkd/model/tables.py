"""A model's numbers as tables, in the user's units and words."""

from collections.abc import Collection
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lmmkd.arrays import Array
from lmmkd.errors import listing
from lmmkd.model.components import components
from lmmkd.model.hypotheses import term_rows
from lmmkd.model.tails import f_p_value, t_p_value
from lmmkd.model.variables import Factor

if TYPE_CHECKING:
    from lmmkd.model.result import Model


def t_tests(model: Model, rows: Array, estimable: bool) -> pd.DataFrame:
    in_basis = model.specification.in_basis(rows)
    if not estimable:
        in_basis[~model.specification.estimable(rows)] = np.nan
    estimate = in_basis @ model.fitted.coefficients
    (variance,), (df,) = model.uncertainty.variances(in_basis[None])
    error = np.sqrt(variance)
    t_value = estimate / error
    columns = {"estimate": estimate, "std_error": error, "df": df, "t_value": t_value}
    return pd.DataFrame(columns | {"p_value": t_p_value(t_value, df)})


def fixed_effects(model: Model) -> pd.DataFrame:
    specification, shown = model.specification, model.specification.shown
    table = t_tests(model, np.eye(len(shown))[shown], estimable=True)
    table.insert(0, "term", np.array(specification.fixed.names, object)[shown])
    return (
        table.assign(odds_ratio=np.exp(table["estimate"].clip(upper=700)))
        if model.link == "logit"
        else table
    )


def f_test(model: Model, rows: Array) -> tuple[float, int, float, float]:
    """F, its two degrees of freedom and p, for `rows β = 0`."""
    if not (rows := model.specification.in_basis(rows)).any():
        return np.nan, 0, np.nan, np.nan
    values = rows @ model.fitted.coefficients
    (statistic,), (rank,), (df,) = model.uncertainty.f_test(rows[None], values[None])
    return float(statistic), int(rank), float(df), float(f_p_value(statistic, rank, df))


def f_tests(model: Model) -> pd.DataFrame:
    specification, tests = model.specification, []
    for term in specification.fixed.terms:
        kinds = [
            f"factor, {variable.width} levels" if isinstance(variable, Factor) else "number"
            for variable in map(specification.fixed.variables.get, term)
        ]
        kind = kinds[0] if len(kinds) == 1 else "interaction"
        name = ":".join(map(str, term))
        tests.append((name, kind, *f_test(model, term_rows(specification, term))))
    return pd.DataFrame(tests, columns=["term", "type", "f_value", "num_df", "den_df", "p_value"])


def standard_deviations(model: Model) -> pd.DataFrame:
    found = [each for each in components(model.specification) if each.kind == "sd"]
    rows = [
        (c.grouping.name, *c.effects, c.at(model.fitted.values)[0], c.grouping.levels)
        for c in found
    ]
    return pd.DataFrame(rows, columns=["group", "term", "std_dev", "levels"])


def correlations(model: Model) -> pd.DataFrame:
    found = [each for each in components(model.specification) if each.kind == "correlation"]
    rows = [(c.grouping.name, *c.effects, c.at(model.fitted.values)[0]) for c in found]
    return pd.DataFrame(rows, columns=["group", "a", "b", "correlation"])


def spreads(model: Model) -> pd.DataFrame:
    if not (found := model.specification.spreads):
        return pd.DataFrame(columns=["level", "std_dev", "rows"])
    std_dev = np.sqrt(model.fitted.noise.variances[found.of_level])
    table = pd.DataFrame({"level": found.factor.suffixes, "std_dev": std_dev, "rows": found.rows})
    return table.assign(scale=std_dev / std_dev[0]) if model.family == "ordinal" else table


def thresholds(model: Model) -> pd.DataFrame:
    """As `ordinal::clmm` reports them: P(y ≤ k) = F(threshold − the fixed and random effects)."""
    own, specification = model.fitted.own_parameters, model.specification
    names = [each.name for each in own if each.kind == "threshold"]
    if not names:
        return pd.DataFrame(columns=["term", "estimate", "std_error"])
    joint, rank, intercept = (
        model.uncertainty.joint,
        specification.rank,
        specification.basis.transform[0],
    )
    assert joint is not None
    added = intercept @ (model.uncertainty.covariance[0] - joint[:rank, :rank]) @ intercept
    errors = np.sqrt(joint.diagonal()[rank:][: len(names)] + added)
    estimates = model.fitted.values.own[0, : len(names)]
    return pd.DataFrame({"term": names, "estimate": estimates, "std_error": errors})


def variance_shares(model: Model) -> pd.DataFrame:
    """A slope's variance counts by its mean effect on the rows (Johnson, 2014). The effects'
    columns are orthonormal, so that mean is the trace of their covariance."""
    of_groups = [np.square(root).sum() for root in model.fitted.roots]
    variance = np.array([model.fitted.fixed_variance, *of_groups, model.fitted.residual_variance])
    sources = ["Fixed effects", *(each.name for each in model.specification.groupings), "Residual"]
    return pd.DataFrame(
        {"source": sources, "variance": variance, "share": variance / variance.sum()}
    )


def group_effects(model: Model, groups: Collection[str]) -> pd.DataFrame:
    parts = []
    for grouping in (each for each in model.specification.groupings if each.name in groups):
        back = grouping.transform
        variances = np.einsum("ij,ljk,ik->li", back, model.effects.covariances(grouping), back)
        columns = {
            "group": grouping.name,
            "level": grouping.level_names.astype(object).repeat(grouping.width),
            "term": grouping.effects * grouping.levels,
            "estimate": (model.effects.means(grouping) @ back.T).ravel(),
            "std_error": np.sqrt(np.maximum(variances, 0)).ravel(),
        }
        parts.append(pd.DataFrame(columns))
    names = ["group", "level", "term", "estimate", "std_error"]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=names)


def notes(model: Model) -> tuple[str, ...]:
    specification, fitted, found = (
        model.specification,
        model.fitted,
        [*model.specification.notes, *model.fitted.notes],
    )
    if dropped := dropped_columns(model):
        found.append(
            f"Not estimable, so dropped (constant, repeated or empty): {listing(dropped)}."
        )
    for index, (grouping, varies) in enumerate(
        zip(specification.groupings, fitted.directions, strict=True)
    ):
        if index in fitted.confounded:
            found.append(
                f"The fixed effects already hold {grouping.name}, so its variance is set to zero."
            )
        elif not varies.any():
            found.append(f"Singular fit: the {grouping.name} variance is estimated at zero.")
        elif not varies.all() and max(grouping.blocks) == 1:
            found.append(
                f"Singular fit: the {grouping.name} variance is estimated at zero for "
                f"{np.sum(~varies)} of its {len(varies)} effects."
            )
        elif not varies.all():
            directions = "directions" if varies.sum() > 1 else "direction"
            found.append(
                f"Singular fit: the {len(varies)} effects of {grouping.name} vary in only "
                f"{varies.sum()} independent {directions}."
            )
    if specification.spreads and len(sharing := specification.spreads.sharing) > 1:
        found.append(
            f"Too few rows, or too much alike, for a spread of their own: {listing(sharing[1:])}. "
            f"They share that of {sharing[0]}."
        )
    if not (fitted.confounded or model.uncertainty.identified[0]):
        found.append(
            "The data cannot tell some variance components apart: other values fit as well. "
            "Look for a term that repeats another."
        )
    if fitted.solver == "iterative":
        found.append(
            "Fitted by the iterative solver: the log-likelihood has a Monte Carlo standard error "
            f"of {fitted.deviance_error / 2:.2g}."
        )
    if not fitted.converged:
        found.append(
            "The optimizer did not converge. Do not rely on these estimates; simplify the model."
        )
    return tuple(found)


def dropped_columns(model: Model) -> list[str]:
    return list(compress(model.specification.fixed.names, ~model.specification.basis.kept))


def n_params(model: Model) -> int:
    specification, own = model.specification, model.fitted.own_parameters
    return int(specification.shown.sum()) + specification.n_covariances + len(own)

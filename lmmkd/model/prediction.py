"""Predictions for any rows, with intervals in closed form."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lmmkd.arrays import Array
from lmmkd.data import find_column, open_source
from lmmkd.errors import DataError, did_you_mean
from lmmkd.model.cells import Needs, complete_rows
from lmmkd.model.columns import column_of
from lmmkd.model.group_effects import random_part
from lmmkd.model.grouping import Grouping
from lmmkd.model.specification import Specification
from lmmkd.model.tails import normal_quantile

if TYPE_CHECKING:
    from lmmkd.model.result import Model


def fitted_rows(model: Model) -> pd.DataFrame:
    """`observed`, `fitted`, `residual` and `weight` for the rows that the model used."""
    specification, rows = model.specification, model.rows
    cells, kept = complete_rows(rows.source.frame(rows.needs.columns), rows.needs)
    x, pattern = specification.patterns(cells.columns, len(cells))
    linear = (specification.in_basis(x) @ model.fitted.coefficients)[pattern]
    for grouping in specification.groupings:
        own = model.effects.means(grouping)[grouping.codes(cells.columns)]
        is_plain = grouping.effects == ["(Intercept)"]
        linear += (
            own[:, 0] if is_plain else np.vecdot(own, grouping.values(cells.columns, len(cells)))
        )
    spread = specification.spread_codes(cells.columns, len(cells))
    columns = model.fitted.noise.residuals(
        specification.observed(cells), linear, spread, cells.weight
    )
    index = pd.RangeIndex(len(cells) + cells.left_out) if rows.index is None else rows.index
    return pd.DataFrame(columns, index if kept is None else index[kept], copy=False)


def predict(model: Model, new: Any, level: float) -> pd.DataFrame:
    specification, z = model.specification, normal_quantile(level)
    frame, needs = _new_rows(specification, model.origin.weights, new)
    cells, kept = complete_rows(frame, needs)
    if not len(cells):
        raise DataError(f"No new row has all of {', '.join(needs.columns)}.")
    kept = np.arange(len(frame)) if kept is None else kept

    x, pattern = specification.patterns(cells.columns, len(cells))
    estimable, x = specification.estimable(x)[pattern], specification.in_basis(x)[pattern]
    codes = {grouping: _group_codes(frame, kept, grouping) for grouping in specification.groupings}
    random = random_part(model, cells.columns, codes, len(x))
    linear = x @ model.fitted.coefficients + random.mean
    variance = random.unseen_variance + model.effects.prediction_variances(x, random.touches)
    linear[~estimable] = variance[~estimable] = np.nan
    spread = specification.spread_codes(cells.columns, len(cells))
    columns = model.fitted.noise.predictions(linear, np.sqrt(variance), spread, cells.weight, z)

    new_groups = np.full(len(x), "", object)
    for grouping, own in codes.items():
        new_groups[(own < 0) & (new_groups != "")] += ", "
        new_groups[own < 0] += grouping.name
    result = pd.DataFrame(columns | {"new_groups": new_groups}, kept).reindex(frame.index)
    return result.set_axis(new.index) if isinstance(new, pd.DataFrame) else result


def _new_rows(
    specification: Specification, weights: str | None, new: Any
) -> tuple[pd.DataFrame, Needs]:
    """The new table's columns under the formula's names. Grouping columns may be absent."""
    formula = specification.formula
    if isinstance(new, dict | pd.Series):
        is_one_row = np.ndim(next(iter(dict(new).values()), 0)) == 0
        try:
            new = pd.DataFrame([dict(new)] if is_one_row else new)
        except ValueError as error:
            raise DataError(f"The new rows are not a table: {error}.") from error
    source = open_source(new)
    predictors = (formula.fixed, *(term.effects for term in formula.random))
    used = [name.name for terms in predictors for name in terms.names]
    used += [formula.spread] if formula.spread else []
    optional = [name.name for term in formula.random for name in term.group_columns]
    optional += [weights] if weights else []
    folded = {column.casefold() for column in source.columns}
    if absent := [name for name in used if name.casefold() not in folded]:
        hint = did_you_mean(absent[0], source.columns)
        raise DataError(f"The new rows have no column '{absent[0]}'. {hint}")
    names = list(dict.fromkeys([*used, *(name for name in optional if name.casefold() in folded)]))
    as_labels = [name for name in names if name not in used or name in specification.label_columns]
    weights = weights if weights in names else None
    source = source.with_labels(
        find_column(source.columns, name) for name in as_labels if name != weights
    )
    return source.frame(names), Needs(tuple(dict.fromkeys(used)), None, weights)


def _group_codes(frame: pd.DataFrame, kept: Array, grouping: Grouping) -> Array:
    """Each kept row's level; -1 for a level that is new, blank or not given."""
    codes = np.full(len(frame), -1)
    if all(name in frame for name in grouping.group_columns):
        named = np.flatnonzero(frame[grouping.group_columns].notna().all(axis=1))
        if len(named):
            given = {name: column_of(frame[name])[0][named] for name in grouping.group_columns}
            codes[named] = grouping.codes(given)
    return codes[kept]

"""Many responses on a model's own design: drawing them, and fitting the model to each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lmmkd.arrays import Array
from lmmkd.errors import DataError, LmmkdError, OptionError, did_you_mean
from lmmkd.memory import check_memory
from lmmkd.model.cells import complete_rows
from lmmkd.model.components import components
from lmmkd.model.estimates import Values
from lmmkd.model.grouping import Membership
from lmmkd.model.hypotheses import term_rows
from lmmkd.model.likelihood import Batch, Likelihood, most_df
from lmmkd.model.specification import CodedCells
from lmmkd.model.tails import f_p_value, t_p_value
from lmmkd.model.uncertainty import Uncertainty

if TYPE_CHECKING:
    from lmmkd.model.result import Model


def simulate(
    model: Model, count: int, seed: int, fixed_effects: Mapping[str, float]
) -> pd.DataFrame:
    if not (isinstance(count, int | np.integer) and count > 0):
        raise OptionError(f"The number of responses must be 1 or more, not {count}.")
    check_memory(24.0 * model.n_obs * count, f"{count:,} responses", "Draw fewer at a time.")
    (rows, index), rng = _coded_rows(model), np.random.default_rng(seed)
    mean = rows.patterns @ _coefficients(model, fixed_effects)
    linear = np.repeat(mean[rows.pattern, None], count, axis=1)
    for (grouping, own), root in zip(rows.memberships.items(), model.fitted.roots, strict=True):
        effects = root @ rng.standard_normal((grouping.levels, grouping.width, count))
        for column in range(grouping.width):
            drawn = effects[own.codes, column]
            linear += drawn if own.values is None else own.values[:, column, None] * drawn
    spread = model.specification.spread_codes(rows.cells.columns, len(index))
    drawn = model.fitted.noise.draw(rng, linear, spread, rows.cells.weight)
    return pd.DataFrame(drawn, index, pd.RangeIndex(count, name="response"), copy=False)


@dataclass(frozen=True, eq=False, repr=False)
class ManyFits:
    """One model, fitted to each of many responses. Every table starts with `response`, and has the
    columns of the `Model`'s table of that name. A response that could not be fitted has NaN."""

    model: Model
    names: pd.Index
    batches: Sequence[Batch]

    @cached_property
    def fits(self) -> pd.DataFrame:
        """`deviance`, `converged`, `singular`, and the family's own parameters, such as `sigma`."""
        own = [parameter.name for parameter in self.model.fitted.own_parameters]

        def columns(batch: Batch) -> dict[str, Any]:
            singular = np.any(batch.values.singular, axis=0)
            found = dict(zip(own, batch.values.own.T, strict=True))
            return {"deviance": batch.deviance, "converged": 1, "singular": singular} | found

        table = self._table({}, columns, ["deviance", "converged", "singular", *own])
        return table.assign(converged=table["converged"] == 1, singular=table["singular"] == 1)

    @cached_property
    def fixed_effects(self) -> pd.DataFrame:
        specification = self.model.specification
        rows = specification.in_basis(np.eye(len(specification.shown))[specification.shown])

        def columns(batch: Batch) -> dict[str, Array]:
            estimate = batch.values.coefficients @ rows.T
            variance, df = self._uncertainty(batch).variances(rows[None])
            t_value = estimate / np.sqrt(variance)
            found = estimate, np.sqrt(variance), df, t_value, t_p_value(t_value, df)
            return dict(zip(names, found, strict=True))

        names = ["estimate", "std_error", "df", "t_value", "p_value"]
        terms = np.array(specification.fixed.names, object)[specification.shown]
        return self._table({"term": list(terms)}, columns, names)

    @cached_property
    def f_tests(self) -> pd.DataFrame:
        specification, names = self.model.specification, ["f_value", "num_df", "den_df", "p_value"]
        terms = specification.fixed.terms
        hypotheses = [specification.in_basis(term_rows(specification, term)) for term in terms]

        def columns(batch: Batch) -> dict[str, Array]:
            found = np.full((4, len(batch.deviance), len(terms)), np.nan)
            for at, rows in enumerate(hypotheses):
                if rows.any():
                    estimates = batch.values.coefficients @ rows.T
                    test = self._uncertainty(batch).f_test(rows[None], estimates)
                    found[:, :, at] = *test, f_p_value(*test)
            return dict(zip(names, found, strict=True))

        return self._table({"term": [":".join(map(str, term)) for term in terms]}, columns, names)

    @cached_property
    def random_effects(self) -> pd.DataFrame:
        found = [each for each in components(self.model.specification) if each.kind == "sd"]
        return self._table(
            {"group": [c.grouping.name for c in found], "term": [c.effects[0] for c in found]},
            lambda batch: {"std_dev": np.array([each.at(batch.values) for each in found]).T},
            ["std_dev"],
        )

    def __repr__(self) -> str:
        converged = self.fits["converged"].sum()
        return f"{self.model.label}\nFitted to {converged:,} of {len(self.names):,} responses."

    def _uncertainty(self, batch: Batch) -> Uncertainty:
        if not self.model.terms.cautious:
            return batch.uncertainty
        limits = most_df(self.model.likelihood.coded, batch.values)
        return replace(batch.uncertainty, most_df=limits[:, None])

    def _table(
        self,
        keys: dict[str, list[str]],
        columns: Callable[[Batch], Mapping[str, Any]],
        names: list[str],
    ) -> pd.DataFrame:
        """A row for each response and key, from `columns` (fitted members, keys) of each batch."""
        width, start = len(next(iter(keys.values()), [None])), 0
        values = {name: np.full((len(self.names), width), np.nan) for name in names}
        for batch in self.batches:
            if width and len(members := start + np.flatnonzero(batch.fitted)):
                for name, found in columns(batch).items():
                    values[name][members] = np.reshape(found, (-1, width))
            start += len(batch.fitted)
        labels = {name: own * len(self.names) for name, own in keys.items()}
        flat = {name: own.ravel() for name, own in values.items()}
        return pd.DataFrame({"response": self.names.repeat(width), **labels, **flat})


def refit_many(model: Model, responses: Any) -> ManyFits:
    rows, index = _coded_rows(model)
    names, matrix = _matrix(responses, index, len(index) + rows.cells.left_out)
    if (like := model.terms.distribution.like) is not None and np.isin(matrix, (0, 1)).all():
        matrix = matrix + (like - 1)  # successes, as `simulate` gives them, in place of ratings
    batches = model.likelihood.fitted_together(rows, matrix)
    if batches is None:
        batches = [_alone(model.likelihood, rows, response) for response in matrix.T]
    return ManyFits(model, names, batches)


def _alone(likelihood: Likelihood, rows: CodedCells, response: Array) -> Batch:
    response = np.ascontiguousarray(response)
    try:
        fit = likelihood.on(
            replace(rows, cells=replace(rows.cells, mean=response), response=response)
        )
        found, uncertainty = fit.estimates, fit.uncertainty
    except LmmkdError:
        found, uncertainty = replace(likelihood.estimates, converged=False), likelihood.uncertainty
    # A response may leave a category unused, and so have other thresholds than the model's.
    alike = len(found.own_parameters) == len(likelihood.estimates.own_parameters)
    own = found.values.own if alike else np.nan * likelihood.estimates.values.own
    values = Values(found.values.coefficients, found.values.roots, own)
    return Batch(
        np.array([found.converged]), values, np.array([found.deviance]), lambda: uncertainty
    )


def _coded_rows(model: Model) -> tuple[CodedCells, pd.Index]:
    """The fitted rows one to a cell, in the model's own coding, and their index."""
    specification, rows = model.specification, model.rows
    cells, kept = complete_rows(rows.source.frame(rows.needs.columns), rows.needs)
    x, pattern = specification.patterns(cells.columns, len(cells))
    memberships = {
        grouping: Membership(
            grouping.codes(cells.columns).astype(np.int32),
            None if own.values is None else grouping.values(cells.columns, len(cells)),
        )
        for grouping, own in model.likelihood.coded.memberships.items()
    }
    observed = specification.observed(cells)
    coded = CodedCells(
        specification, cells, specification.in_basis(x), pattern, memberships, observed
    )
    index = pd.RangeIndex(len(cells) + cells.left_out) if rows.index is None else rows.index
    return coded, index if kept is None else index[kept]


def _coefficients(model: Model, changed: Mapping[str, float]) -> Array:
    """In the basis, with some of the user's fixed effects at other values."""
    specification, kept = model.specification, model.specification.basis.kept
    names = list(np.array(specification.fixed.names, object)[kept])
    transform = specification.basis.transform[kept]
    effects = transform @ model.fitted.coefficients
    for term, value in changed.items():
        if term not in names:
            raise OptionError(f"There is no fixed effect '{term}'. {did_you_mean(term, names)}")
        effects[names.index(term)] = value
    return np.linalg.solve(transform, effects) if changed else model.fitted.coefficients


def _matrix(responses: Any, index: pd.Index, all_rows: int) -> tuple[pd.Index, Array]:
    """A frame's rows are matched by its index, and an array's by their order."""
    table = (
        responses if isinstance(responses, pd.DataFrame) else pd.DataFrame(responses, copy=False)
    )
    if isinstance(responses, pd.DataFrame | pd.Series) and not table.index.equals(index):
        if not (table.index.is_unique and index.is_unique and index.isin(table.index).all()):
            raise DataError(
                "The responses' index does not match that of the model's rows. To match them by "
                "their order, give an array."
            )
        table = table.loc[index]
    if len(table) != len(index) or not table.shape[1]:
        left_out = f" ({all_rows - len(index):,} were left out)" * (all_rows > len(index))
        raise DataError(
            f"Give a column for each response, and a row for each of the model's {len(index):,} "
            f"rows{left_out}. These are {len(table):,} by {table.shape[1]:,}."
        )
    try:
        matrix = table.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"The responses must be numbers: {error}.") from error
    if not (finite := np.isfinite(matrix).all(axis=0)).all():
        raise DataError(
            f"Response {table.columns[finite.argmin()]} has a blank or infinite value. All must "
            "have every row of the design, so fit that one by itself."
        )
    return table.columns, matrix

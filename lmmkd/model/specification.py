"""A formula with all that it has learned from the rows: levels, codings and constants."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from lmmkd.arrays import Array
from lmmkd.choices import DegreesOfFreedom, FactorCoding
from lmmkd.errors import OptionError, check_choice, did_you_mean
from lmmkd.formula import Formula, Name
from lmmkd.model import checks
from lmmkd.model.basis import Basis, orthonormal_basis
from lmmkd.model.cells import Cells, left_out_note
from lmmkd.model.coding import Coding, learn_coding
from lmmkd.model.columns import Labels, distinct_rows
from lmmkd.model.grid import Grid, learn_grid
from lmmkd.model.grouping import Grouping, Membership, learn_groupings
from lmmkd.model.spreads import Spreads, learn_spreads
from lmmkd.model.variables import Arithmetic, Columns, Factor
from lmmkd.options import ModelOptions


@dataclass(frozen=True, eq=False)
class Specification:
    """It holds no rows and knows no family, and it can code new rows alone."""

    formula: Formula
    response: Arithmetic
    fixed: Coding
    basis: Basis
    groupings: tuple[Grouping, ...]  # largest first
    spreads: Spreads | None
    grid: Grid
    label_columns: frozenset[str]
    n_obs: int
    notes: tuple[str, ...]  # on the rows that were left out, and on the coding

    @property
    def rank(self) -> int:
        return self.basis.transform.shape[1]

    @property
    def shown(self) -> Array:
        """(columns,) the fixed effects that are reported. An ordinal model's intercept is not,
        since its thresholds hold it."""
        shown = self.basis.kept.copy()
        shown[:1] &= self.formula.distribution.family != "ordinal"
        return shown

    @property
    def n_covariances(self) -> int:
        return sum(size * (size + 1) // 2 for each in self.groupings for size in each.blocks)

    def observed(self, cells: Cells) -> Array:
        """The response of any cells, transformed as the fitted ones were."""
        plain = isinstance(self.formula.response, Name)
        return cells.mean if plain else self.response(self.formula.response, cells.columns)

    def patterns(self, columns: Columns, rows: int) -> tuple[Array, Array]:
        """The distinct rows of X in the user's columns, and each row's place among them."""
        used = {name.name: columns[name.name] for name in self.formula.fixed.names}
        distinct, pattern = distinct_rows(used, rows)
        return self.fixed.matrix(distinct, int(pattern.max()) + 1), pattern

    def spread_codes(self, columns: Columns, rows: int) -> Array:
        return self.spreads.codes(columns) if self.spreads else np.zeros(rows, np.int8)

    def in_basis(self, rows: Array) -> Array:
        """Combinations (c, columns) of the user's fixed effects, as ones of the coefficients."""
        return rows @ self.basis.transform

    def estimable(self, rows: Array) -> Array:
        """Whether the data determine each combination, whichever columns were dropped."""
        aliases = self.basis.aliases
        size = np.abs(rows) @ np.abs(aliases) + 1e-4 * np.abs(rows).max(axis=1, initial=0)[:, None]
        return (np.abs(rows @ aliases) <= 1e-7 * size).all(axis=1)


@dataclass(frozen=True, eq=False)
class CodedCells:
    """The fitted cells as arrays. It is all that a family needs to build its likelihood."""

    specification: Specification
    cells: Cells
    patterns: Array  # (patterns, rank) the distinct rows of X, in the basis
    pattern: Array  # (cells,) each one's row of those
    memberships: dict[Grouping, Membership]
    response: Array  # (cells,) their means

    def fixed_variance(self, coefficients: Array) -> float:
        """The variance of Xβ over the rows."""
        weight, fixed = np.bincount(self.pattern, self.cells.weight), self.patterns @ coefficients
        centred, n_obs = fixed - np.average(fixed, weights=weight), self.specification.n_obs
        return float(np.average(centred**2, weights=weight)) * n_obs / (n_obs - 1)

    def without(self, groups: Collection[str]) -> CodedCells:
        kept = {g: own for g, own in self.memberships.items() if g.name not in groups}
        formula = self.specification.formula
        terms = tuple(term for term in formula.random if term.group_name not in groups)
        narrow = replace(
            self.specification, formula=formula.with_random(terms), groupings=tuple(kept)
        )
        return replace(self, specification=narrow, memberships=kept)


def with_options(formula: Formula, options: ModelOptions) -> Formula:
    """With the choices of coding and of degrees of freedom."""
    check_choice("coding", options.coding, get_args(FactorCoding))
    check_choice("df", options.df, get_args(DegreesOfFreedom))
    if options.df == "kenward-roger" and formula.distribution.has_categories:
        family = formula.distribution.family
        raise OptionError(
            f"Kenward and Roger's method is for Gaussian models, and this is {family}."
        )
    references = []
    for text in options.reference:
        column, _, level = map(str.strip, text.partition("="))
        if not (column and level):
            raise OptionError(f"Write a reference as COLUMN=LEVEL, not '{text}'.")
        references.append((column, level))
    return replace(formula, coding=options.coding, references=tuple(references), df=options.df)


def code(formula: Formula, cells: Cells) -> CodedCells:
    n_obs, arithmetic, response = int(cells.count.sum()), Arithmetic(), cells.mean
    if not isinstance(formula.response, Name):
        response = arithmetic(formula.response, cells.columns, cells.count, cells.left_out_values)
    checks.enough_rows(n_obs, checks.FEWEST_ROWS)
    memberships = learn_groupings(formula, cells, cells.weight)

    used = {name.name: cells.columns[name.name] for name in formula.fixed.names}
    columns, pattern = distinct_rows(used, len(cells))
    count = np.bincount(pattern, cells.count)
    is_ordinal = formula.distribution.family == "ordinal"
    terms = replace(formula.fixed, intercept=True) if is_ordinal else formula.fixed
    fixed = learn_coding(terms, formula, columns, count, cells.left_out_values)
    checks.affordable(fixed, 24.0 * (len(count) + 5 * fixed.width) * fixed.width)
    patterns = fixed.matrix(columns, len(count))
    weight = np.bincount(pattern, cells.weight) if cells.is_weighted else count
    basis = orthonormal_basis(patterns, weight)
    codings = [fixed, *(coding for grouping in memberships for coding in grouping.codings)]
    notes = [left_out_note(cells)] if cells.left_out else []
    specification = Specification(
        formula,
        arithmetic,
        fixed,
        basis,
        tuple(memberships),
        learn_spreads(formula.spread, fixed, cells, response, is_ordinal)
        if formula.spread
        else None,
        learn_grid(fixed, columns, count),
        frozenset(name for name, column in cells.columns.items() if isinstance(column, Labels)),
        n_obs,
        (*notes, *_coding_notes(formula, codings)),
    )
    return CodedCells(
        specification, cells, patterns @ basis.transform, pattern, memberships, response
    )


def _coding_notes(formula: Formula, codings: list[Coding]) -> list[str]:
    """A choice of coding must not pass for one that took effect."""
    factors = [v for each in codings for v in each.variables.values() if isinstance(v, Factor)]
    referenced = {e for each in codings for own in each.referenced.values() for e in own}
    notes = []
    for column, _ in formula.references:
        if not (named := [factor for factor in factors if factor.answers_to(column)]):
            hint = did_you_mean(column, [factor.name for factor in factors]) if factors else ""
            raise OptionError(
                f"'{column}' is not a factor of this model, so it has no reference. {hint}"
            )
        if not any(factor.expression in referenced for factor in named):
            notes.append(f"Each level of {column} has its own mean, so none is a reference.")
    if formula.coding == "sum" and not referenced:
        notes.append("No factor of this model has a reference, so sum coding changes nothing.")
    return notes

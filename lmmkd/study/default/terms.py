"""The terms that the rows' design calls for.

A test of the factor is only as good as its replicates. If each film has its own age gap, then films
are replicates of that gap, and a model without the term counts their ratings instead (Clark, 1973).
So a term goes in wherever the rows could show it, and stays even if its variance ends at zero.
"""

import shlex
from dataclasses import replace

import numpy as np
import pandas as pd

from lmmkd.arrays import Array
from lmmkd.data import is_constant_within, repeats
from lmmkd.decisions import Decision
from lmmkd.errors import DataError, listing
from lmmkd.formula import Call, Distribution, Expression, Formula, Name, RandomTerm, Terms
from lmmkd.model.cells import Cells
from lmmkd.model.checks import FEWEST_ROWS, enough_rows
from lmmkd.model.columns import Labels, alike_rows, as_labels, holds_times
from lmmkd.model.grouping import MAX_EFFECTS
from lmmkd.model.variables import Factor, learn_factor
from lmmkd.study.default import factorial
from lmmkd.study.default.model import FEWEST_REPLICATES, INTERCEPT, DefaultModel
from lmmkd.study.default.pooling import LevelRows, needs_full_slopes, unequal_spreads
from lmmkd.study.default.recipe import Recipe, Unit

MOST_CODES = 30  # numbers that stand for groups; any more are a measurement


def default_model(recipe: Recipe, cells: Cells) -> DefaultModel:
    """Nothing is fitted. The ratings count only in the choices of `pooling.py`."""
    enough_rows(int(cells.count.sum()), FEWEST_ROWS)
    factor = learn_factor(_factor_expression(recipe, cells), cells.columns, cells.count)
    recipe, others = factorial.second_factors(recipe, factor.codes(cells.columns), cells)
    recipes = [recipe, *(recipe.of_second_factor(unit) for unit in others)]
    each = [_of_one_factor(own, cells) for own in recipes]
    return factorial.joined(each, cells) if others else each[0]


def _of_one_factor(recipe: Recipe, cells: Cells) -> DefaultModel:
    expression = _factor_expression(recipe, cells)
    design = _Design(recipe, cells, learn_factor(expression, cells.columns, cells.count))
    attributes = tuple(term for name in recipe.attributes for term in design.of_attribute(name))
    units = {unit: terms for unit in recipe.units if (terms := design.of_unit(unit))}
    spread = None if recipe.spread == "none" else recipe.spread
    if recipe.spread != "none" and design.factor.width <= MAX_EFFECTS:
        spread = design.spread_apart(units)
    random = (*attributes, *(term for terms in units.values() for term in terms))
    if not random:
        why = "Nothing in these rows puts them in groups, so each row counts as one person."
        design.decide(
            recipe.rating,
            "no groups" if recipe.distribution.has_categories else "least squares",
            why,
        )
    # Where the model is the paper's, so are its large-sample methods.
    cautious = not recipe.is_paper and bool(units or spread or not attributes)
    distribution = design.distribution()
    fixed = Terms(distribution.family == "ordinal", ((expression,),))
    formula = Formula(
        Name(recipe.rating), fixed, random, spread, cautious, distribution=distribution
    )
    dropped = {each.column for each in design.decisions if each.decision == "left out"}
    roles = [each for each in recipe.decisions if each.column not in dropped]
    return DefaultModel(formula, attributes, units, (*roles, *design.decisions))


class _Design:
    """How the cells' groups meet the factor's levels, and the decisions made so far."""

    def __init__(self, recipe: Recipe, cells: Cells, factor: Factor) -> None:
        self.recipe, self.cells, self.factor = recipe, cells, factor
        self.level = factor.codes(cells.columns)
        self.decisions: list[Decision] = []
        self.nested: dict[Unit, Array] = {}  # the codes of units that each lie within one level
        self.crossing: list[Array] = []  # and of the others

    def decide(self, column: str, decision: str, reason: str) -> None:
        self.decisions.append(Decision(column, decision, reason))

    def distribution(self) -> Distribution:
        """The recipe's, unless it is only a guess and would leave a level with no estimate."""
        recipe, cells = self.recipe, self.cells
        if not recipe.is_family_guessed:
            return recipe.distribution
        high = np.bincount(self.level, cells.mean > cells.mean.min() + 1e-9)
        alike = (high == 0) | (high == np.bincount(self.level))
        if alike.any():
            why = (
                f"{recipe.rating} has two values, but only one where {recipe.factor} is "
                f"{listing(np.array(self.factor.suffixes)[alike])}. A binomial model has no "
                "estimate for that (separation), so this one is linear."
            )
            self.decide(recipe.rating, "gaussian", why)
            return Distribution()
        why = (
            f"{recipe.rating} has two values, so the model is binomial. For a linear one, give "
            "--family gaussian."
        )
        self.decide(recipe.rating, "binomial", why)
        return recipe.distribution

    def of_attribute(self, name: str) -> list[RandomTerm]:
        labels, factor = as_labels(self.cells.columns[name]), self.recipe.factor
        if len(labels.levels) == 1:
            why = f"{name} has one level in these rows, so its random term is left out."
            self.decide(name, "left out", why)
            return []
        if len(labels.levels) > 2 and is_constant_within(labels.codes, self.level):
            why = (
                f"Each {name} lies within one level of {factor}, so the test asks whether {factor} "
                f"matters beyond {name}. To ask less, choose others with --random."
            )
            self.decide(name, "nested", why)
        return [RandomTerm(INTERCEPT, (self._group(name),))]

    def of_unit(self, unit: Unit) -> tuple[RandomTerm, ...]:
        codes, name, factor = self._codes(unit), unit.name, self.recipe.factor
        if not repeats(np.bincount(codes, self.cells.count)):
            why = f"In these rows {name} has one level, or hardly repeats, so it needs no term."
            self.decide(name, "left out", why)
            return ()
        group, width = tuple(map(self._group, unit.columns)), self.factor.width
        rows = LevelRows.of(codes, self.level, width, self.cells.count)
        if rows.varying < FEWEST_REPLICATES or is_constant_within(codes, self.level):
            if not rows.varying:
                self.nested[unit] = codes
            else:
                self.crossing.append(codes)
                why = (
                    f"{factor} varies within only {rows.varying:,} of the {name} groups, which is "
                    "too few to show an effect of their own. The verdict is about these very "
                    "groups."
                )
                self.decide(name, "no own effect", why)
            return (RandomTerm(INTERCEPT, group),)
        self.crossing.append(codes)
        return self._own_effects(name, group, codes, rows)

    def spread_apart(self, units: dict[Unit, tuple[RandomTerm, ...]]) -> str | None:
        """Give levels their own spread of units, in `units`. Returns the residuals' column."""
        factor, nested = self.recipe.factor, list(self.nested)
        found = unequal_spreads(
            self.cells, self.level, self.factor, list(self.nested.values()), self.crossing
        )
        if found.of_units is not None:
            unit, each_level = nested[found.unit], Terms(False, ((self.factor.expression,),))
            units[unit] = (replace(units[unit][0], effects=each_level, correlated=False),)
            self.decide(
                unit.name, "own spread", self._why_apart(f"The {unit.name} groups", found.of_units)
            )
        if self.recipe.spread or found.of_rows is None:
            return self.recipe.spread
        self.decide(factor, "own spread", self._why_apart("Ratings", found.of_rows))
        return factor

    def _own_effects(
        self, name: str, group: tuple[Name | Call, ...], codes: Array, rows: LevelRows
    ) -> tuple[RandomTerm, ...]:
        factor, expression, terms = self.recipe.factor, self.factor.expression, []
        has_cells = repeats(rows.sizes)
        is_ordered = len(self.factor.rising) >= 3
        if has_cells:
            why = (
                f"{factor} varies within {rows.varying:,} of the {name} groups, with repeats, so "
                "each may have its own gap."
            )
            self.decide(name, "own effect", why)
        if (
            has_cells
            and not is_ordered
            and needs_full_slopes(self.cells, self.level, codes, self.factor.width)
        ):
            why = (
                f"Some gaps between levels of {factor} vary far more than others from one {name} "
                "to the next."
            )
            self.decide(name, "full slopes", why)
            return (RandomTerm(Terms(False, ((expression,),)), group),)
        effects = INTERCEPT
        # With two rows or fewer for each unit, a trend could not be told from the residual.
        if is_ordered and rows.sizes.sum() > 2 * rows.units and rows.spanning >= FEWEST_REPLICATES:
            effects = Terms(True, ((Call("trend", expression),),))
            why = (
                f"The levels of {factor} have an order, so each {name} may have its own trend "
                "along them."
            )
            self.decide(name, "own trend", why)
        terms.append(RandomTerm(effects, group))
        if has_cells:
            column = expression if self.recipe.in_years else Name(factor)
            assert isinstance(column, Name | Call)
            terms.append(RandomTerm(INTERCEPT, (*group, column)))
        return tuple(terms)

    def _why_apart(self, what: str, rate: float) -> str:
        return (
            f"{what} look more spread out in some levels of {self.recipe.factor} than in others. "
            f"If they are, one spread for all would make a test at 5% find a false effect "
            f"{rate:.1%} of the time."
        )

    def _group(self, column: str) -> Name | Call:
        labels = self.cells.columns[column]
        if column not in self.recipe.groups or not isinstance(labels, Labels):
            return Name(column)
        blank = np.flatnonzero(pd.isna(labels.levels))
        if not (len(blank) and (rows := self.cells.count[labels.codes == blank[0]].sum())):
            return Name(column)
        why = (
            f"{rows:,.0f} rows have no {column}. It is only adjusted for, so they stay, as a "
            "group of their own."
        )
        self.decide(column, "blanks kept", why)
        return Call("addNA", Name(column))

    def _codes(self, unit: Unit) -> Array:
        first, *others = (as_labels(self.cells.columns[name]) for name in unit.columns)
        alike = others and alike_rows([first, *others], len(self.cells), always=True)
        return alike[0] if alike else first.codes


def _factor_expression(recipe: Recipe, cells: Cells) -> Expression:
    name, column = Name(recipe.factor), cells.columns[recipe.factor]
    if recipe.in_years:
        return Call("age_band", name)
    if isinstance(column, Labels):
        return (
            Call("factor", name) if holds_times(column) or column.levels.dtype != object else name
        )
    if (count := len(as_labels(column).levels)) > MOST_CODES:
        groups: list[tuple[Name, ...]] = [(Name(each),) for each in recipe.attributes]
        groups += [
            tuple(map(Name, unit.columns))
            for unit in recipe.units
            if repeats(cells.pooled(unit.columns).count)
        ]
        random = tuple(RandomTerm(INTERCEPT, group) for group in groups)
        sloped = Formula(Name(recipe.rating), Terms(True, ((name,),)), random)
        raise DataError(
            f"{recipe.factor} holds {count:,} different numbers, which are too many to be groups. "
            f"Put them in bands, or fit a slope: --formula {shlex.quote(sloped.text)}."
        )
    return Call("factor", name)

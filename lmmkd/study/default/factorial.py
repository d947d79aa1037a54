"""The default model of several factors at once: all their interactions, and each one's replicates.

Each factor's own default model says which units there are. A unit then gets an effect for every
combination of the factors that vary within it, wherever its rows repeat. In a balanced design
those are the error terms of a repeated-measures analysis of variance.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from lmmkd.arrays import Array
from lmmkd.data import SECOND_FACTOR, repeats
from lmmkd.decisions import Decision
from lmmkd.formula import Call, Formula, Name, RandomTerm, Term, Terms, is_call, names_in
from lmmkd.model.cells import Cells
from lmmkd.model.columns import Column, as_labels
from lmmkd.model.variables import group_labels
from lmmkd.study.default.model import FEWEST_REPLICATES, INTERCEPT, DefaultModel
from lmmkd.study.default.recipe import Recipe, Unit

MOST_FACTORS = 4
MOST_COMBINATIONS = 120  # of the levels of factors that are crossed unasked


def second_factors(recipe: Recipe, level: Array, cells: Cells) -> tuple[Recipe, list[Unit]]:
    """The units with few levels that these rows cross in full with the factor, whose `level` each
    cell has. The recipe comes back with the decisions, and without conditions that cannot be."""
    found: list[Unit] = []
    for unit in (unit for unit in recipe.units if unit.is_few):
        name, labels = unit.name, as_labels(cells.columns[unit.name])
        width = len(labels.levels)
        finer, size = level * np.intp(width) + labels.codes, (int(level.max()) + 1) * width
        has_room = size <= MOST_COMBINATIONS and len(found) + 1 < MOST_FACTORS
        if width > 1 and has_room and np.bincount(finer, cells.count, size).min() > 1:
            level = finer
            found.append(unit)
            option = f"--item-column {shlex.quote(name)}" if unit.role == "item" else "a --formula"
            why = (
                f"{name} has {width} levels, too few to stand for others, so it is a second "
                f"factor. The effect of {recipe.factor} may depend on it, and is averaged over "
                f"these very levels. To take them for a sample, give {option}."
            )
            decision = Decision(name, SECOND_FACTOR, why)
        elif unit.role == "condition":
            why = (
                f"In these rows {name} has one level, or its combinations with {recipe.factor} "
                "are too thin or too many for it to be a second factor."
            )
            recipe, decision = recipe.without([name]), Decision(name, "left out", why)
        else:
            continue
        others = (each for each in recipe.decisions if each.column != name)
        recipe = replace(recipe, decisions=(*others, decision))
    return recipe, found


def joined(each: Sequence[DefaultModel], cells: Cells) -> DefaultModel:
    """From each factor's default model, on `cells` that tell all their columns apart."""
    formula, of_cells = with_cells(crossed(each), each, cells)
    factors = {own.factor for own in each}
    units = {
        unit: tuple(t for t in formula.random if t.group[: len(terms[0].group)] == terms[0].group)
        for unit, terms in each[0].units.items()
        if unit.name not in factors
    }
    decisions = (*lasting_decisions(each), *of_cells)
    return DefaultModel(formula, each[0].attributes, units, decisions, tuple(each))


def lasting_decisions(each: Sequence[DefaultModel]) -> list[Decision]:
    """What a model of one factor said of the others, or of the units' cells, no longer holds."""
    factors = {own.factor for own in each}
    once: dict[tuple[str, str], Decision] = {}
    for own in each:
        for decision in own.decisions:
            is_of_another = decision.column in factors - {own.factor}
            is_outdated = is_of_another and decision.decision != SECOND_FACTOR
            if decision.decision != "own effect" and not is_outdated:
                once.setdefault((decision.column, decision.decision), decision)
    return list(once.values())


def crossed(each: Sequence[DefaultModel]) -> Formula:
    """From each factor's default model. It has all the columns, but not yet the units' cells."""
    first, factors = each[0].formula, [own.formula.fixed.variables[0] for own in each]
    taken = {name for factor in factors for name in names_in(factor)}
    by_group: dict[tuple[Name | Call, ...], list[RandomTerm]] = {}
    for own in each:
        for term in (*own.attributes, *(terms[0] for terms in own.units.values())):
            if not taken.issuperset(term.group_columns):
                by_group.setdefault(term.group, []).append(term)
    return replace(
        first,
        fixed=Terms(True, tuple(_subsets(factors))),
        random=tuple(map(_fullest, by_group.values())),
        spread=next(filter(None, (own.formula.spread for own in each)), None),
        cautious=any(own.formula.cautious for own in each),
    )


def with_cells(
    formula: Formula, each: Sequence[DefaultModel], cells: Cells
) -> tuple[Formula, list[Decision]]:
    """`formula` is what `crossed` gave, and `cells` are its rows."""
    parts = {
        factor: factor
        if isinstance(factor, Call) and is_call(factor, "age_band")
        else next(names_in(factor))
        for factor in formula.fixed.variables
    }
    units = {terms[0].group for own in each for terms in own.units.values()}
    random, decisions = list(formula.random), []

    def pooled(group: Sequence[Name | Call]) -> Cells:
        columns: dict[str, Column] = {
            str(part): group_labels(part, cells.columns) for part in group
        }
        return replace(cells, columns=columns).pooled(columns, always=True)

    for term in (term for term in formula.random if term.group in units):
        counts: dict[Term, int] = {(): len(pooled(term.group))}
        for subset in _subsets(list(parts)):
            group = (*term.group, *map(parts.__getitem__, subset))
            counts[subset] = len(own := pooled(group))
            coarser = max(counts[less] for less in combinations(subset, len(subset) - 1))
            has_slopes = term.correlated and subset in term.effects.terms
            if len(own) - coarser >= FEWEST_REPLICATES and repeats(own.count) and not has_slopes:
                random.append(RandomTerm(INTERCEPT, group))
                effect = " × ".join(next(names_in(factor)).name for factor in subset)
                why = f"Each {term.group_name} may have its own effect of {effect}: rows repeat."
                decisions.append(Decision(term.group_name, "own effect", why))
    return formula.with_random(tuple(random)), decisions


def _fullest(terms: list[RandomTerm]) -> RandomTerm:
    """A group's first term under each factor, as one. An effect for each level outdoes trends."""
    if by_level := [term for term in terms if not term.effects.intercept]:
        return by_level[0]
    trends = tuple(trend for term in terms for trend in term.effects.terms)
    return replace(terms[0], effects=Terms(True, trends))


def _subsets[Item](items: Sequence[Item]) -> Iterator[tuple[Item, ...]]:
    for size in range(1, len(items) + 1):
        yield from combinations(items, size)

"""How a gap between levels varies from one item, or one user, to the next."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.arrays import Array
from lmmkd.formula import names_in
from lmmkd.inference.contrasts import Contrast, contrast_row
from lmmkd.model.columns import Column
from lmmkd.model.group_effects import RandomPart, random_part
from lmmkd.model.grouping import Grouping
from lmmkd.model.hypotheses import find_factor
from lmmkd.model.result import Model
from lmmkd.model.tails import normal_quantile

SHOWN = 5  # at each end
NEGLIGIBLE = 0.1  # of the ratings' standard deviation


@dataclass(frozen=True, eq=False)
class Variation:
    group: str
    contrast: str
    levels: int
    average: float
    std_dev: float  # of the groups' true gaps, about the average
    is_negligible: bool  # whether that is too small to matter
    # level, gap, std_error, lower, upper: the largest gaps each way, shrunken; the highest first.
    # It is empty where the groups may be people.
    extremes: pd.DataFrame

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def variations(model: Model, factor: str, contrast: Contrast, level: float) -> list[Variation]:
    """One for each grouping whose levels have their own effect of the factor."""
    specification, coded = model.specification, model.likelihood.coded
    found = find_factor(specification, factor)[1]
    column, codes = next(names_in(found.expression)).name, found.codes(coded.cells.columns)
    row = contrast_row(model, factor, contrast)
    if np.isnan(row).any():
        return []
    weights = contrast.weights(found.suffixes, np.ones(found.width, bool))
    sides = {cell: w for cell, w in zip(_examples(codes), weights, strict=True) if w}
    fixed, each = {name.name for name in specification.formula.fixed.names}, []
    for whole in specification.groupings:
        if not fixed.isdisjoint(whole.group_columns):  # a unit's cells, and no unit
            continue
        wanted = {*whole.group_columns, column}
        family = [
            g for g in specification.groupings if g is whole or set(g.group_columns) == wanted
        ]
        sloped = any(name.name == column for term in whole.terms for name in term.effects.names)
        if (sloped or len(family) > 1) and not coded.memberships[whole].lies_within(codes):
            gaps = _Gaps(model, whole, family, column, sides)
            each.append(gaps.summary(str(contrast), row, level))
    return each


@dataclass(frozen=True, eq=False)
class _Gaps:
    """A level's gap is a weighted sum of predictions: one for each level of the factor."""

    model: Model
    whole: Grouping
    family: list[Grouping]  # with its cells, if it has them
    column: str
    sides: dict[int, float]  # a cell of each of the contrast's levels, and that level's weight

    def summary(self, label: str, row: Array, level: float) -> Variation:
        cells = _examples(self.model.likelihood.coded.memberships[self.whole].codes)
        x = self.model.specification.in_basis(row[None])
        average = float(x[0] @ self.model.fitted.coefficients)
        gaps = average + np.sum([part.mean for part in self._parts(cells)], axis=0)
        order = np.argsort(-gaps, kind="stable")
        chosen = order if len(order) <= 2 * SHOWN else np.r_[order[:SHOWN], order[-SHOWN:]]

        parts = self._parts(cells[chosen])
        touches = [touch for part in parts for touch in part.touches]
        variance = self.model.effects.prediction_variances(x.repeat(len(chosen), axis=0), touches)
        error = np.sqrt(variance + sum(part.unseen_variance for part in parts))
        reach, gaps = normal_quantile(level) * error, gaps[chosen]
        extremes = pd.DataFrame({"level": self.whole.level_names[chosen], "gap": gaps})
        extremes = extremes.assign(std_error=error, lower=gaps - reach, upper=gaps + reach)
        if self.model.rows.source.may_name_people(self.whole.group_columns):
            extremes = extremes[:0]
        std_dev, total = self._std_dev(), self.model.variance_shares["variance"][1:].sum()
        is_negligible = bool(std_dev < NEGLIGIBLE * np.sqrt(total))
        return Variation(
            self.whole.name, label, len(order), average, std_dev, is_negligible, extremes
        )

    def _parts(self, cells: Array) -> list[RandomPart]:
        parts = []
        for side, weight in self.sides.items():
            columns = self._columns(cells, side)
            codes = {grouping: grouping.codes(columns) for grouping in self.family}
            parts.append(random_part(self.model, columns, codes, len(cells), weight))
        return parts

    def _std_dev(self) -> float:
        """A slope is shared by the factor's levels, and each cell is on its own."""
        variance = 0.0
        roots = dict(zip(self.model.specification.groupings, self.model.fitted.roots, strict=True))
        for grouping in self.family:
            rows = [
                w * grouping.values(self._columns(np.arange(1), side), 1)[0]
                for side, w in self.sides.items()
            ]
            spread = np.array(rows) @ roots[grouping]
            variance += np.square(spread.sum(axis=0) if grouping is self.whole else spread).sum()
        return float(np.sqrt(variance))

    def _columns(self, cells: Array, side: int) -> dict[str, Column]:
        """Those cells, as they would be at the factor's level in the cell `side`."""
        columns = self.model.likelihood.coded.cells.columns
        at_side = np.full(len(cells), side)
        return {
            name: own[at_side if name == self.column else cells] for name, own in columns.items()
        }


def _examples(codes: Array) -> Array:
    """One cell of each code."""
    examples = np.empty(int(codes.max()) + 1, np.intp)
    examples[codes] = np.arange(len(codes))
    return examples

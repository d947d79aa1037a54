"""The reference grid, over which means, contrasts and F tests all average (Lenth's, in emmeans).

Each column behind the fixed effects is an *axis*. A factor's axis has its levels, a covariate with
two values has both, and any other covariate has its mean alone. A *cell* fixes some axes, and its
row of X is the average over the others. Levels count equally, except that a nested factor is
averaged over those that it has within each level of the outer ones.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from math import prod

import numpy as np
from scipy import sparse

from lmmkd.arrays import Array
from lmmkd.data import label
from lmmkd.errors import LimitError, listing
from lmmkd.formula import Expression, is_call, names_in
from lmmkd.model.cells import numbers
from lmmkd.model.coding import Coding
from lmmkd.model.variables import Columns, Factor, Trend, Variable

MOST_ENTRIES = 50_000_000  # points of the grid, times the columns of X

type Points = dict[str, Array]  # for some axes, each point's place (points,) on it


@dataclass(frozen=True, eq=False)
class Nest:
    """A factor whose levels each belong to some levels of others, as items belong to brands."""

    inner: str
    outer: tuple[str, ...]
    seen: Array  # (combinations, outer + 1) those that have rows, sorted, with the inner level last


@dataclass(frozen=True, eq=False)
class Grid:
    coding: Coding
    factors: dict[str, Factor]
    covariates: dict[str, Array]  # each one's places: its mean, or its two values
    deviations: dict[str, float]  # each covariate's standard deviation
    nests: tuple[Nest, ...]  # outer ones first

    def levels(self, axis: str) -> list[str]:
        if axis in self.factors:
            return self.factors[axis].suffixes
        values = self.covariates[axis]
        if len(values) > 2:  # probed, so not values that anyone typed
            values = values.round(2 - int(np.floor(np.log10(self.deviations[axis]))))
        return list(map(label, values))

    def size(self, axis: str) -> int:
        return self.factors[axis].width if axis in self.factors else len(self.covariates[axis])

    def probing(self, axes: Sequence[str]) -> Grid:
        """With any of these that has only its mean, at one standard deviation either side too."""
        probed = {
            axis: self.covariates[axis] + self.deviations[axis] * np.arange(-1, 2)
            for axis in axes
            if self.size(axis) == 1
        }
        return replace(self, covariates=self.covariates | probed)

    def rows(self, axes: Sequence[str], held: Mapping[Expression, Array] | None = None) -> Array:
        """(cells, columns) for all combinations of `axes`, the first varying fastest.

        A cell that nesting rules out is NaN. Variables in `held` are at those values (width,).
        """
        held, sizes = held or {}, list(map(self.size, axes))
        free = {e: self._axes_of(v) for e, v in self.coding.variables.items() if e not in held}
        # X is linear in each variable, so one with an axis to itself can be averaged alone.
        users = Counter(axis for own in free.values() for axis in own)
        tied = [a for own in free.values() for a in own if len(own) > 1 or users[a] > 1]
        self._check_size(axes, prod(sizes))
        points, weight = self._points([*axes, *tied])

        values = {e: np.broadcast_to(at, (len(weight), len(at))) for e, at in held.items()}
        for expression, own in free.items():
            variable = self.coding.variables[expression]
            if own and own[0] in points:
                values[expression] = self._values(variable, points)
            else:
                each = self._values(variable, {axis: np.arange(self.size(axis)) for axis in own})
                values[expression] = np.broadcast_to(each.mean(0), (len(weight), variable.width))
        cell = self._cell_of(points, axes[::-1], len(weight))
        totals = np.bincount(cell, weight, prod(sizes))
        shares = weight / totals[cell], (cell, np.arange(len(cell)))
        averaging = sparse.csr_array(shares, (len(totals), len(cell)))
        rows = averaging @ self.coding.combined(values, len(cell))
        rows[totals == 0] = np.nan
        return rows

    def _points(self, axes: Sequence[str]) -> tuple[Points, Array]:
        """All combinations of these axes and the nested ones, and their weights."""
        inner = {nest.inner for nest in self.nests}
        outer = [axis for nest in self.nests for axis in nest.outer]
        crossed = [axis for axis in dict.fromkeys([*axes, *outer]) if axis not in inner]
        sizes = list(map(self.size, crossed))
        self._check_size(crossed, prod(sizes))
        points = dict(zip(crossed, np.indices(sizes).reshape(len(sizes), prod(sizes)), strict=True))
        weight = np.ones(prod(sizes))
        for nest in self.nests:
            of_seen = dict(zip(nest.outer, nest.seen.T, strict=False))
            known = self._cell_of(of_seen, nest.outer, len(nest.seen))
            wanted = self._cell_of(points, nest.outer, len(weight))
            first = np.searchsorted(known, wanted)
            count = np.searchsorted(known, wanted, "right") - first
            self._check_size([*points, nest.inner], int(count.sum()))
            parent = np.arange(len(count)).repeat(count)
            among = np.arange(len(parent)) - (np.cumsum(count) - count)[parent]
            points = {axis: places[parent] for axis, places in points.items()}
            points[nest.inner] = nest.seen[first[parent] + among, -1]
            weight = weight[parent] / count[parent]
        return points, weight

    def _cell_of(self, points: Points, axes: Sequence[str], count: int) -> Array:
        cell = np.zeros(count, np.intp)
        for axis in axes:
            cell = cell * self.size(axis) + points[axis]
        return cell

    def _axes_of(self, variable: Variable) -> list[str]:
        if isinstance(variable, Factor):
            return [variable.name]
        if isinstance(variable, Trend):
            return [variable.factor.name] if variable.factor.name in self.factors else []
        return list(dict.fromkeys(name.name for name in names_in(variable.expression)))

    def _values(self, variable: Variable, points: Points) -> Array:
        """(points, width). A trend with no axis is at its middle."""
        if isinstance(variable, Factor):
            return np.eye(variable.width)[points[variable.name]]
        if isinstance(variable, Trend):
            places = points.get(variable.factor.name)
            return np.zeros((1, 1)) if places is None else variable.steps[places, None]
        columns = {}
        for axis in self._axes_of(variable):
            at = self.covariates[axis]
            columns[axis] = at[points[axis]] if len(at) > 1 else at.repeat(len(points[axis]))
        return variable.values(columns)

    def _check_size(self, axes: Sequence[str], points: int) -> None:
        if points * self.coding.width > MOST_ENTRIES:
            raise LimitError(
                f"{listing(axes)} make {points:,} combinations, which are too many to average. "
                "Name fewer factors."
            )


def learn_grid(coding: Coding, columns: Columns, count: Array) -> Grid:
    """From the distinct rows of the fixed effects' columns, each of which occurs `count` times."""
    factors = {v.name: v for v in coding.variables.values() if isinstance(v, Factor)}
    covariates, deviations = {}, {}
    for expression, variable in coding.variables.items():
        for name in () if isinstance(variable, Factor | Trend) else names_in(expression):
            values = numbers(columns[name.name], name.name)
            mean = values @ count / count.sum()
            covariates[name.name] = _places(values, mean, factors.get(name.name), columns)
            deviations[name.name] = float(np.sqrt((values - mean) ** 2 @ count / (count.sum() - 1)))
    nests = _nests(coding, factors, columns) if len(factors) > 1 else ()
    return Grid(coding, factors, covariates, deviations, nests)


def _places(values: Array, mean: float, factor: Factor | None, columns: Columns) -> Array:
    """A column that is a factor too, as in `factor(dose) + dose:arm`, follows that one's levels."""
    if factor and not is_call(factor.expression, "age_band"):
        places = np.empty(factor.width)
        places[factor.codes(columns)] = values
        return places
    ends = np.array([values.min(), values.max()])
    if not factor and ends[0] < ends[1] and ((values == ends[0]) | (values == ends[1])).all():
        return ends
    return np.array([mean])


def _nests(coding: Coding, factors: dict[str, Factor], columns: Columns) -> tuple[Nest, ...]:
    """A factor is nested in another if the rows say so, since each of its levels has just one of
    the other's; or if the formula does, as `brand / item`, by never naming it without the other."""
    codes = {name: factor.codes(columns) for name, factor in factors.items()}
    terms = {n: {t for t in coding.terms if f.expression in t} for n, f in factors.items()}
    outer: dict[str, list[str]] = {name: [] for name in factors}
    for inner, other in permutations(factors, 2):
        owner = np.empty(factors[inner].width, np.intp)
        owner[codes[inner]] = codes[other]
        by_rows = len(owner) > factors[other].width and (owner[codes[inner]] == codes[other]).all()
        if by_rows or terms[inner] < terms[other]:
            outer[inner].append(other)

    nests, placed = [], set[str]()
    while waiting := [name for name in factors if name not in placed]:
        # The rows and the formula may disagree, and then the fewest links give way.
        inner = min(waiting, key=lambda name: len(set(outer[name]) - placed))
        if own := tuple(name for name in outer[inner] if name in placed):
            seen = np.unique(np.column_stack([codes[name] for name in (*own, inner)]), axis=0)
            nests.append(Nest(inner, own, seen))
        placed.add(inner)
    return tuple(nests)

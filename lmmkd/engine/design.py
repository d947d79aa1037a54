"""A model's rows as arrays: X, Z and y, stored without their repeats and their zeros."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lmmkd.arrays import lies_within
from lmmkd.engine.layout import Layout, Shape, layout_of
from lmmkd.engine.linalg import Array


@dataclass(frozen=True, eq=False)
class RandomColumns:
    """One grouping's columns of Z. A cell has `reach` entries, from column `code · reach` on."""

    shape: Shape
    codes: Array  # (cells,) each cell's level or, where levels have slots, its column
    values: Array | None  # (cells, reach); None for a single one

    @property
    def reach(self) -> int:
        return 1 if self.values is None else self.values.shape[1]

    @property
    def n_codes(self) -> int:
        return self.shape.size // self.reach

    @property
    def level(self) -> Array:
        """Each cell's level."""
        return self.codes // np.int32(self.shape.width) if self.shape.slots else self.codes

    @property
    def indices(self) -> list[Array]:
        """The column of each of the `reach` entries."""
        if self.reach == 1:
            return [self.codes]
        return [self.codes * np.int32(self.reach) + entry for entry in range(self.reach)]

    def weighted(self, weight: Array) -> list[Array]:
        """`weight` times each of the `reach` entries."""
        return [weight] if self.values is None else [weight * column for column in self.values.T]

    def sums(self, weight: Array) -> Array:
        """`Z'weight` as (codes, reach)."""
        return np.array([np.bincount(self.codes, w, self.n_codes) for w in self.weighted(weight)]).T

    def times(self, effects: Array) -> Array:
        """`Z effects` (cells,), for effects (columns,)."""
        if self.values is None:
            return effects[self.codes]
        return np.vecdot(effects.reshape(-1, self.reach)[self.codes], self.values)

    def taking(self, cells: Array | slice) -> RandomColumns:
        values = None if self.values is None else self.values[cells]
        return RandomColumns(self.shape, self.codes[cells], values)

    def lies_within(self, unit: Array) -> bool:
        """Whether all cells of each level have the same label in `unit` (cells,)."""
        return lies_within(self.level, unit)

    def matrix(self) -> sparse.csr_array:
        """Z itself: (cells, columns)."""
        cells, reach = len(self.codes), self.reach
        columns = self.codes[:, None] * np.int32(reach) + np.arange(reach, dtype=np.int32)
        values = np.ones(cells) if self.values is None else self.values.ravel()
        starts = np.arange(0, cells * reach + 1, reach, dtype=np.int32)
        return sparse.csr_array((values, columns.ravel(), starts), (cells, self.shape.size))


@dataclass(frozen=True, eq=False)
class Design:
    """Cells of rows that share their predictors. Weights average one a row."""

    patterns: Array  # (patterns, p) the distinct rows of X
    pattern: Array  # (cells,) each cell's row of `patterns`
    random: tuple[RandomColumns, ...]  # largest first
    response: Array  # (cells,) weighted mean
    weight: Array  # (cells,) summed
    scatter: Array  # (cells,) weighted sum of squares about the mean
    count: Array  # (cells,) rows
    spread: Array | None = None  # (cells,) which residual variance each has; None if all have one
    n_spreads: int = 1

    @property
    def fixed(self) -> RandomColumns:
        """The patterns as if they were a grouping's levels."""
        return RandomColumns(Shape(len(self.patterns), (1,)), self.pattern, None)

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple(columns.shape for columns in self.random)

    def layout(self, n_large: int) -> Layout:
        return layout_of(self.shapes, n_large, self.n_spreads)

    def taking(self, cells: Array) -> Design:
        """Some cells, with all the levels, patterns and spreads of the whole."""
        random = tuple(columns.taking(cells) for columns in self.random)
        sums = (values[cells] for values in (self.response, self.weight, self.scatter, self.count))
        response, weight, scatter, count = sums
        spread = None if self.spread is None else self.spread[cells]
        return Design(
            self.patterns,
            self.pattern[cells],
            random,
            response,
            weight,
            scatter,
            count,
            spread,
            self.n_spreads,
        )

    def by_spread(self) -> list[Design]:
        if self.spread is None:
            return [self]
        return [self.taking(np.flatnonzero(self.spread == each)) for each in range(self.n_spreads)]

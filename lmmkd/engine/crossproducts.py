"""The one pass over the rows: from a design to the cross-products that hold all it has to say."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from lmmkd.engine.layout import Layout, Shape
from lmmkd.engine.linalg import Array, block_diagonal


@dataclass(frozen=True, eq=False)
class RandomColumns:
    """One grouping's columns of Z, without the zeros."""

    shape: Shape
    codes: Array  # (cells,) each cell's level
    values: Array | None  # (cells, width); None for an intercept alone

    def weighted(self, weight: Array) -> list[Array]:
        """`weight` times each of the `width` columns."""
        return [weight] if self.values is None else [weight * column for column in self.values.T]

    def taking(self, cells: Array | slice) -> "RandomColumns":
        values = None if self.values is None else self.values[cells]
        return RandomColumns(self.shape, self.codes[cells], values)

    def lies_within(self, unit: Array) -> bool:
        """Whether all cells of each level have the same label in `unit` (cells,)."""
        owner = np.empty(self.shape.levels, unit.dtype)
        owner[self.codes] = unit
        return np.array_equal(owner[self.codes], unit)

    def matrix(self) -> sparse.csr_array:
        """Z itself: (cells, levels · width)."""
        cells, width = len(self.codes), self.shape.width
        columns = self.codes[:, None] * np.int32(width) + np.arange(width, dtype=np.int32)
        values = np.ones(cells) if self.values is None else self.values.ravel()
        starts = np.arange(0, cells * width + 1, width, dtype=np.int32)
        return sparse.csr_array((values, columns.ravel(), starts), (cells, self.shape.size))


@dataclass(frozen=True, eq=False)
class Design:
    """Cells of rows that share their predictors. Weights average one a row."""

    patterns: Array  # (patterns, p) the distinct rows of X
    pattern: Array  # (cells,) each cell's row of `patterns`
    random: tuple[RandomColumns, ...]  # largest first
    response: Array  # (cells,) weighted mean
    weight: Array  # (cells,) summed
    spread: Array  # (cells,) weighted sum of squares about the mean
    count: Array  # (cells,) rows

    @property
    def fixed(self) -> RandomColumns:
        """The patterns as if they were a grouping's levels."""
        return RandomColumns(Shape(len(self.patterns), (1,)), self.pattern, None)

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple(columns.shape for columns in self.random)


@dataclass(frozen=True, eq=False)
class Responses:
    """The last column of the cross-products, for several responses at once."""

    border: Array  # (large columns, B)
    corner: Array  # (r, B)

    def __getitem__(self, members: Array) -> "Responses":
        return Responses(self.border[:, members], self.corner[:, members])


@dataclass(frozen=True, eq=False)
class CrossProducts:
    """`[Z_large W]'[Z_large W]`, in parts that are each stored as suits them."""

    layout: Layout
    n_rows: int
    blocks: tuple[Array, ...]  # (levels, width, width) for each large grouping with itself
    coupling: sparse.csr_array | None  # the lead against the other large groupings
    rest: sparse.csr_array | None  # those others against themselves
    border: Array  # Z_large'W
    corner: Array  # W'W

    def large_times(self, effects: Array) -> Array:
        """`Z_large'Z_large effects`."""
        split = self.layout.large[0].columns.stop
        lead = block_diagonal(self.blocks[0]) @ effects[:split]
        if self.coupling is None or self.rest is None:
            return lead
        others = self.coupling.T @ effects[:split] + self.rest @ effects[split:]
        return np.concatenate([lead + self.coupling @ effects[split:], others])

    def keeping(self, layout: Layout, columns: Array) -> "CrossProducts":
        """The same with only some columns of W, for a model with fewer small groupings."""
        corner = self.corner[np.ix_(columns, columns)]
        return replace(self, layout=layout, border=self.border[:, columns], corner=corner)


def cross_products(design: Design, layout: Layout) -> CrossProducts:
    """Every product is a weighted count of pairs of codes, so Z and X are never formed."""
    n_large, n_small = len(layout.large), layout.n_small_columns
    large, small = design.random[:n_large], design.random[n_large:]
    fixed = design.fixed
    weighted_response = design.weight * design.response

    def against_w(columns: RandomColumns) -> Array:
        parts = [_crosstab(columns, other, design.weight) for other in small]
        parts = [part.toarray() if sparse.issparse(part) else part for part in parts]  # type: ignore[union-attr]
        parts.append(fixed_products(design, columns))
        parts.append(_level_sums(columns, weighted_response).reshape(-1, 1))
        return np.concatenate(parts, axis=1)

    order = n_small + design.patterns.shape[1] + 1
    corner = np.empty((order, order))
    for grouping, columns in zip(layout.small, small, strict=True):
        corner[grouping.columns] = against_w(columns)
    corner[n_small:, :n_small] = corner[:n_small, n_small:].T
    x = design.patterns
    corner[n_small:-1, n_small:-1] = x.T @ (x * _level_sums(fixed, design.weight))
    corner[-1, n_small:-1] = _level_sums(fixed, weighted_response)[:, 0] @ x
    corner[n_small:-1, -1] = corner[-1, n_small:-1]
    corner[-1, -1] = weighted_response @ design.response + design.spread.sum()

    def against_rest(columns: RandomColumns) -> sparse.csr_array:
        parts = [sparse.csr_array(_crosstab(columns, other, design.weight)) for other in large[1:]]
        return parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr")

    crossed = n_large > 1
    return CrossProducts(
        layout,
        n_rows=int(design.count.sum()),
        blocks=tuple(
            np.stack([_level_sums(columns, w) for w in columns.weighted(design.weight)], axis=1)
            for columns in large
        ),
        coupling=against_rest(large[0]) if crossed else None,
        rest=sparse.vstack([against_rest(c) for c in large[1:]], format="csr") if crossed else None,
        border=np.concatenate([np.empty((0, order)), *map(against_w, large)]),
        corner=corner,
    )


def fixed_products(design: Design, columns: RandomColumns) -> Array:
    """One grouping's `Z'X`."""
    return _crosstab(columns, design.fixed, design.weight) @ design.patterns


def _level_sums(columns: RandomColumns, weight: Array) -> Array:
    """`Z'weight` as (levels, width)."""
    sums = [np.bincount(columns.codes, w, columns.shape.levels) for w in columns.weighted(weight)]
    return np.array(sums).T


def _crosstab(left: RandomColumns, right: RandomColumns, weight: Array) -> Array | sparse.csr_array:
    """`Z_left' diag(weight) Z_right`: dense where that is no larger than the cells, else sparse."""
    a, b = left.shape, right.shape
    if a.levels * b.levels <= max(len(weight), 1 << 14):
        pair = left.codes * np.intp(b.levels) + right.codes
        table = np.empty((a.levels, a.width, b.levels, b.width))
        for i, left_weight in enumerate(left.weighted(weight)):
            for j, both in enumerate(right.weighted(left_weight)):
                summed = np.bincount(pair, both, a.levels * b.levels)
                table[:, i, :, j] = summed.reshape(a.levels, b.levels)
        return table.reshape(a.size, b.size)
    if left is right:
        sums = [_level_sums(left, w) for w in left.weighted(weight)]
        return block_diagonal(np.stack(sums, axis=1))
    parts = [
        sparse.csr_array(
            (both, (left.codes * np.int32(a.width) + i, right.codes * np.int32(b.width) + j)),
            shape=(a.size, b.size),
        )
        for i, left_weight in enumerate(left.weighted(weight))
        for j, both in enumerate(right.weighted(left_weight))
    ]
    return sum(parts[1:], parts[0])

"""The one pass over the rows: from a design to the cross-products that hold all it has to say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from lmmkd.engine.design import Design, RandomColumns
from lmmkd.engine.layout import Layout
from lmmkd.engine.linalg import Array, block_diagonal


@dataclass(frozen=True, eq=False)
class Responses:
    """The last column of each spread's cross-products, for several responses at once."""

    border: Array  # (spreads, large columns, B)
    corner: Array  # (spreads, r, B)

    def __getitem__(self, members: Array) -> Responses:
        return Responses(self.border[..., members], self.corner[..., members])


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
        lead = self._lead @ effects[:split]
        if self.coupling is None or self.rest is None:
            return lead
        others = self.coupling.T @ effects[:split] + self.rest @ effects[split:]
        return np.concatenate([lead + self.coupling @ effects[split:], others])

    def keeping(self, layout: Layout, columns: Array) -> CrossProducts:
        """The same with only some columns of W, for a model with fewer small groupings."""
        corner = self.corner[np.ix_(columns, columns)]
        return replace(self, layout=layout, border=self.border[:, columns], corner=corner)

    @cached_property
    def _lead(self) -> sparse.csr_array:
        return block_diagonal(self.blocks[0])


def cross_products(design: Design, layout: Layout) -> CrossProducts:
    """Every product is a weighted count of pairs of codes, so Z and X are never formed."""
    n_large, n_small = len(layout.large), layout.n_small_columns
    large, small = design.random[:n_large], design.random[n_large:]
    fixed = design.fixed
    weighted_response = design.weight * design.response

    def against_w(columns: RandomColumns) -> Array:
        parts = [dense_crosstab(columns, other, design.weight) for other in small]
        parts.append(fixed_products(design, columns))
        parts.append(columns.sums(weighted_response).reshape(-1, 1))
        return np.concatenate(parts, axis=1)

    order = n_small + design.patterns.shape[1] + 1
    corner = np.empty((order, order))
    for grouping, columns in zip(layout.small, small, strict=True):
        corner[grouping.columns] = against_w(columns)
    corner[n_small:, :n_small] = corner[:n_small, n_small:].T
    x = design.patterns
    corner[n_small:-1, n_small:-1] = x.T @ (x * fixed.sums(design.weight))
    corner[-1, n_small:-1] = fixed.sums(weighted_response)[:, 0] @ x
    corner[n_small:-1, -1] = corner[-1, n_small:-1]
    corner[-1, -1] = weighted_response @ design.response + design.scatter.sum()

    border = np.concatenate([np.empty((0, order)), *map(against_w, large)])
    n_rows = int(design.count.sum())
    return CrossProducts(layout, n_rows, *large_products(large, design.weight), border, corner)


def large_products(
    large: Sequence[RandomColumns], weight: Array
) -> tuple[tuple[Array, ...], sparse.csr_array | None, sparse.csr_array | None]:
    """The `blocks`, `coupling` and `rest` of `CrossProducts`."""
    blocks = tuple(level_blocks(columns, weight) for columns in large)
    if len(large) < 2:
        return blocks, None, None

    def against_rest(index: int) -> sparse.csr_array:
        parts = [
            block_diagonal(blocks[index])
            if other is large[index]
            else sparse.csr_array(crosstab(large[index], other, weight))
            for other in large[1:]
        ]
        return parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr")

    rest = sparse.vstack([against_rest(index) for index in range(1, len(large))], format="csr")
    return blocks, against_rest(0), rest


def pooled(parts: Sequence[CrossProducts], spreads: Array) -> CrossProducts:
    """The cross-products of all rows under `R⁻¹`, from those of each spread and its ρ."""
    if len(parts) == 1:
        return parts[0]

    def total(pieces: Sequence[Any]) -> Any:
        if pieces[0] is None:
            return None
        scaled = [piece / spread for piece, spread in zip(pieces, spreads, strict=True)]
        return sum(scaled[1:], scaled[0])

    return CrossProducts(
        parts[0].layout,
        sum(part.n_rows for part in parts),
        tuple(map(total, zip(*(part.blocks for part in parts), strict=True))),
        total([part.coupling for part in parts]),
        total([part.rest for part in parts]),
        total([part.border for part in parts]),
        total([part.corner for part in parts]),
    )


def fixed_products(design: Design, columns: RandomColumns) -> Array:
    """One grouping's `Z'X`."""
    return crosstab(columns, design.fixed, design.weight) @ design.patterns


def level_blocks(columns: RandomColumns, weight: Array) -> Array:
    """Each level's `Z'Z`: (levels, width, width). No row is in two slots, so theirs is diagonal."""
    blocks = np.stack([columns.sums(w) for w in columns.weighted(weight)], axis=1)
    width = columns.shape.width
    return blocks.reshape(-1, width, 1) * np.eye(width) if columns.shape.slots else blocks


def dense_crosstab(left: RandomColumns, right: RandomColumns, weight: Array) -> Array:
    """`Z_left' diag(weight) Z_right`."""
    pair = left.codes * np.intp(right.n_codes) + right.codes
    tables = [
        np.bincount(pair, both, left.n_codes * right.n_codes).reshape(left.n_codes, -1)
        for left_weight in left.weighted(weight)
        for both in right.weighted(left_weight)
    ]
    if len(tables) == 1:
        return tables[0]
    table = np.reshape(tables, (left.reach, right.reach, left.n_codes, right.n_codes))
    return table.transpose(2, 0, 3, 1).reshape(left.shape.size, right.shape.size)


def crosstab(left: RandomColumns, right: RandomColumns, weight: Array) -> Array | sparse.csr_array:
    """The same, but sparse where a dense table would be larger than the cells."""
    shape, pairs = (left.shape.size, right.shape.size), left.n_codes * right.n_codes
    if pairs <= max(len(weight), 1 << 14):
        return dense_crosstab(left, right, weight)
    rows, columns = left.codes * np.int32(left.reach), right.codes * np.int32(right.reach)
    parts = [
        sparse.csr_array((both, (rows + i, columns + j)), shape=shape)
        for i, left_weight in enumerate(left.weighted(weight))
        for j, both in enumerate(right.weighted(left_weight))
    ]
    return sum(parts[1:], parts[0])

"""M over some groupings, exactly: the large ones first, then a dense border of small ones.

With `B = Λ'Z_large'W Z_small` and `C = M_large⁻¹B`, the small groupings' effects have the
covariance `K = Λ(I + Λ'(Z_small'W Z_small − B'C)Λ)⁻¹Λ'`, and add `C K C'` to `M_large⁻¹`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations, pairwise, product

import numpy as np
from scipy.linalg import lapack

from lmmkd.engine.crossproducts import CrossProducts, dense_crosstab, large_products, level_blocks
from lmmkd.engine.design import RandomColumns
from lmmkd.engine.layout import Layout
from lmmkd.engine.linalg import Array, inverse_roots, level_products
from lmmkd.engine.solvers.factorization import Factorization
from lmmkd.engine.solvers.schur import SolverFactory
from lmmkd.engine.threads import spans


@dataclass(frozen=True, eq=False)
class Term:
    """One grouping at given weights and covariances."""

    columns: RandomColumns
    span: slice  # of u
    roots: Array  # (levels or 1, width, width) blocks of Λ
    weight: Array  # (cells,) W

    @cached_property
    def blocks(self) -> Array:
        """Of `Z'WZ`: (levels, width, width)."""
        return level_blocks(self.columns, self.weight)


@dataclass(frozen=True, eq=False)
class Inverse:
    """What the determinant's gradient needs of M⁻¹."""

    blocks: list[Array]  # (levels, width, width) for each grouping
    leverage: Array  # (cells,) z'ΛM⁻¹Λ'z


def by_blocks(blocks: Array, columns: Array) -> Array:
    """A block-diagonal matrix (levels or 1, width, width) times `columns` (levels · width, n)."""
    width = blocks.shape[1]
    if width == 1:
        return blocks[:, 0] * columns
    return (blocks @ columns.reshape(-1, width, columns.shape[1])).reshape(columns.shape)


def level_inverses(roots: Array, blocks: Array) -> tuple[Array, float]:
    """`(I + Λ'HΛ)⁻¹` for each level's block H, and the sum of the log-determinants."""
    if blocks.shape[1] == 1:
        diagonal = 1 + roots**2 * blocks
        return 1 / diagonal, float(np.log(diagonal).sum())
    halves = inverse_roots(roots.mT @ blocks @ roots + np.eye(blocks.shape[1]))
    return halves.mT @ halves, -2 * float(np.log(np.einsum("lii->li", halves)).sum())


class OneGrouping:
    log_det_error = 0.0

    def __init__(self, term: Term) -> None:
        self.terms = [term]
        self._inverses, self.log_det = level_inverses(term.roots, term.blocks)

    def solve(self, columns: Array) -> Array:
        return by_blocks(self._inverses, columns)

    def inverse_blocks(self) -> list[Array]:
        return [self._inverses]

    def leverage_between(self, left: Array, right: Array) -> float:
        return 0.0


class SeveralGroupings:
    def __init__(self, terms: list[Term], cross: CrossProducts, root: Array, solver: SolverFactory):
        self.terms, self._factorization = terms, Factorization(cross, root, solver)
        self.log_det = self._factorization.log_det
        self.log_det_error = self._factorization.log_det_error

    def solve(self, columns: Array) -> Array:
        return self._factorization.solve(columns, 1e-6)

    def inverse_blocks(self) -> list[Array]:
        return self._factorization.inverse_blocks(rough=True)

    def leverage_between(self, left: Array, right: Array) -> Array:
        """What pairs of groupings add to the leverages, with `left @ right'` added to M⁻¹."""
        start = self._between(left, right) if left.size else 0.0
        return sum(self._factorization.over_off_diagonal(self._between), start)

    def _between(self, left: Array, right: Array) -> Array:
        found = np.zeros(len(self.terms[0].weight))
        for one, other in combinations(self.terms, 2):
            first = np.ascontiguousarray(by_blocks(one.roots, left[one.span]))
            second = np.ascontiguousarray(by_blocks(other.roots, right[other.span]))
            for cells in spans(len(found), 60_000 // left.shape[1]):
                rows = _rows(one.columns, cells, first), _rows(other.columns, cells, second)
                found[cells] += 2 * np.einsum("ij,ij->i", *rows)
        return found


def products_of(terms: Sequence[Term], layout: Layout) -> CrossProducts:
    """`Z'WZ` of the large groupings, as the solvers take it."""
    products = large_products([term.columns for term in terms], terms[0].weight)
    return CrossProducts(layout, len(terms[0].weight), *products, np.empty(0), np.empty(0))


class Bordered:
    def __init__(self, large: OneGrouping | SeveralGroupings, small: Sequence[Term]) -> None:
        self.large, self.small, self.terms = large, small, [*large.terms, *small]
        self.log_det, self.log_det_error = large.log_det, large.log_det_error
        self._large_spans, self._small_spans = _packed(large.terms), _packed(small)
        if not small:
            return
        weight, order = small[0].weight, self._small_spans[-1].stop
        self._border = _joined(
            [
                by_blocks(
                    term.roots.mT,
                    _joined([dense_crosstab(term.columns, s.columns, weight) for s in small], 1),
                )
                for term in large.terms
            ]
        )
        self._solved = large.solve(self._border)
        corner, self._root = np.zeros((2, order, order))
        for term, span in zip(small, self._small_spans, strict=True):
            _diagonal_blocks(corner, span, term)[...] = term.blocks
            _diagonal_blocks(self._root, span, term)[...] = term.roots
        for (one, rows), (other, columns) in combinations(self._placed_small, 2):
            corner[rows, columns] = dense_crosstab(one.columns, other.columns, weight)
            corner[columns, rows] = corner[rows, columns].T
        schur = self._root.T @ (corner - self._border.T @ self._solved) @ self._root + np.eye(order)
        self._factor, failed = lapack.dpotrf(schur, lower=True)
        self.log_det += np.nan if failed else 2 * float(np.log(self._factor.diagonal()).sum())

    def solve(self, columns: Array, into: Array) -> None:
        """Write this part's rows of `M⁻¹ columns`. Both arrays are (all effects, n)."""
        large = self.large.solve(_joined([columns[term.span] for term in self.large.terms]))
        if self.small:
            small = _joined([columns[term.span] for term in self.small])
            small = small - self._root.T @ (self._border.T @ large)
            small = lapack.dpotrs(self._factor, small, lower=True)[0]
            large -= self._solved @ (self._root @ small)
            for term, span in self._placed_small:
                into[term.span] = small[span]
        for term, span in zip(self.large.terms, self._large_spans, strict=True):
            into[term.span] = large[span]

    def inverse(self) -> Inverse:
        blocks, leverage = self.large.inverse_blocks(), np.zeros(len(self.terms[0].weight))
        if not self.small:
            leverage += self.large.leverage_between(np.empty(0), np.empty(0))
        else:
            inverse = lapack.dpotrs(self._factor, np.eye(len(self._factor)), lower=True)[0]
            covariance = self._root @ inverse @ self._root.T
            shared = self._solved @ covariance
            leverage += self.large.leverage_between(shared, self._solved)
            for at, (term, rows) in enumerate(zip(self.terms, self._large_spans, strict=False)):
                shape = (*term.blocks.shape[:2], -1)
                by_level = shared[rows].reshape(shape), self._solved[rows].reshape(shape)
                blocks[at] = blocks[at] + level_products(*by_level)
                table = by_blocks(term.roots, shared[rows])
                for other, columns in self._placed_small:
                    leverage -= 2 * _forms(term.columns, table[:, columns], other.columns)
            blocks += [_diagonal_blocks(inverse, span, term) for term, span in self._placed_small]
            for (one, rows), (other, columns) in combinations(self._placed_small, 2):
                leverage += 2 * _forms(one.columns, covariance[rows, columns], other.columns)
        for term, own in zip(self.terms, blocks, strict=True):
            leverage += _level_forms(term, own)
        return Inverse(blocks, leverage)

    @property
    def _placed_small(self) -> list[tuple[Term, slice]]:
        return list(zip(self.small, self._small_spans, strict=True))


def _packed(terms: Sequence[Term]) -> list[slice]:
    ends = accumulate((term.columns.shape.size for term in terms), initial=0)
    return [slice(*pair) for pair in pairwise(ends)]


def _joined(parts: list[Array], axis: int = 0) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)


def _diagonal_blocks(matrix: Array, span: slice, term: Term) -> Array:
    """A view (levels, width, width)."""
    levels, width = term.columns.shape.levels, term.columns.shape.width
    return np.einsum("lilj->lij", matrix[span, span].reshape(levels, width, levels, width))


def _rows(columns: RandomColumns, cells: slice, table: Array) -> Array:
    """`Z[cells] @ table`."""
    if columns.values is None:
        return table.take(columns.codes[cells], axis=0)
    by_level = table.reshape(-1, columns.reach, table.shape[1]).take(columns.codes[cells], axis=0)
    return np.einsum("ij,ijk->ik", columns.values[cells], by_level)


def _forms(left: RandomColumns, table: Array, right: RandomColumns) -> Array:
    """`z_left' table z_right` for each cell."""
    flat, width = table.ravel(), table.shape[1]
    first: Array = left.codes * np.intp(left.reach * width) + right.codes * np.intp(right.reach)
    found = np.zeros(len(first))
    for i, j in product(range(left.reach), range(right.reach)):
        entries = flat[i * width + j :].take(first)
        if left.values is not None:
            entries *= left.values[:, i]
        found += entries if right.values is None else entries * right.values[:, j]
    return found


def _level_forms(term: Term, blocks: Array) -> Array:
    """`z'Λ block Λ'z` for each cell, with its own level's block."""
    codes, values = term.columns.codes, term.columns.values
    if blocks.shape[1] == 1:
        covariances = term.roots**2 * blocks
    else:
        covariances = term.roots @ blocks @ term.roots.mT
    if values is None:
        return np.einsum("lii->li", covariances).ravel().take(codes)
    return np.einsum("ni,nij,nj->n", values, covariances.take(codes, axis=0), values)

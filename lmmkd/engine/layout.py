"""Where each grouping's effects, parameters and columns sit in the engine's arrays."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import numpy as np

from lmmkd.engine.linalg import Array, eigen


@dataclass(frozen=True)
class Shape:
    """A grouping's levels, and the sizes of its sets of correlated effects.

    `(x | g)` has blocks `(2,)`; `(x || g)` has `(1, 1)`.
    """

    levels: int
    blocks: tuple[int, ...]

    @property
    def width(self) -> int:
        return sum(self.blocks)

    @property
    def size(self) -> int:
        return self.levels * self.width


@dataclass(frozen=True, eq=False)
class Grouping:
    """A grouping in its place. Its columns run level by level, `width` to a level."""

    levels: int
    width: int
    effects: slice  # rows of Ψ
    parameters: slice  # entries of ψ
    columns: slice  # of Z_large if it is large, else of Z_small
    basis: Array  # (parameters, width, width): ∂Ψ/∂ψ

    def own(self, matrix: Array) -> Array:
        """This grouping's diagonal block of Ψ or of a root (..., K, K)."""
        return matrix[..., self.effects, self.effects]

    def by_level(self, rows: Array) -> Array:
        """This grouping's rows of (columns, ...), as (levels, width, ...)."""
        return rows[self.columns].reshape(self.levels, self.width, *rows.shape[1:])


class Layout:
    """All groupings, largest first, of which the first `n_large` are large."""

    def __init__(self, shapes: tuple[Shape, ...], n_large: int) -> None:
        self.shapes = shapes
        sizes = [size for shape in shapes for size in shape.blocks]
        self.blocks = _consecutive(sizes)
        self.n_effects = sum(sizes)
        self.levels = np.repeat([s.levels for s in shapes], [s.width for s in shapes])

        entries = [
            (row, column)
            for block in self.blocks
            for column in range(block.start, block.stop)
            for row in range(column, block.stop)
        ]
        self.n_parameters = len(entries)
        self.row, self.column = np.array(entries).T
        self.basis = np.zeros((len(entries), self.n_effects, self.n_effects))
        self.basis[np.arange(len(entries)), self.row, self.column] = 1
        self.basis[np.arange(len(entries)), self.column, self.row] = 1

        self.groupings = [
            Grouping(s.levels, s.width, effects, own, columns, self.basis[own, effects, effects])
            for s, effects, own, columns in zip(
                shapes,
                _consecutive([s.width for s in shapes]),
                _consecutive([sum(b * (b + 1) // 2 for b in s.blocks) for s in shapes]),
                _consecutive([s.size for s in shapes[:n_large]])
                + _consecutive([s.size for s in shapes[n_large:]]),
                strict=True,
            )
        ]
        self.large, self.small = self.groupings[:n_large], self.groupings[n_large:]
        self.n_large_columns = sum(shape.size for shape in shapes[:n_large])
        self.n_small_columns = sum(shape.size for shape in shapes[n_large:])
        self.n_large_parameters = sum(len(grouping.basis) for grouping in self.large)

    def entries(self, covariance: Array) -> Array:
        """ψ (..., m) from Ψ (..., K, K)."""
        return covariance[..., self.row, self.column]

    def matrix(self, entries: Array) -> Array:
        """Ψ (..., K, K) from ψ (..., m)."""
        flat = entries @ self.basis.reshape(self.n_parameters, -1)
        return flat.reshape(*entries.shape[:-1], self.n_effects, self.n_effects)

    def spectrum(self, covariance: Array) -> tuple[Array, Array]:
        """Eigenvalues (B, K), falling within each block, and eigenvectors (B, K, K) of Ψ."""
        values, vectors = np.empty(covariance.shape[:2]), np.zeros_like(covariance)
        for block in self.blocks:
            rising, directions = eigen(covariance[:, block, block])
            values[:, block], vectors[:, block, block] = rising[:, ::-1], directions[:, :, ::-1]
        return values, vectors

    def root(self, covariance: Array, floor: Array | float = 0.0) -> Array:
        """A root of the nearest Ψ whose eigenvalues are at least `floor`."""
        values, vectors = self.spectrum(covariance)
        return vectors * np.sqrt(np.maximum(values, floor))[:, None]


@lru_cache(maxsize=32)
def layout_of(shapes: tuple[Shape, ...], n_large: int) -> Layout:
    return Layout(shapes, n_large)


def _consecutive(sizes: list[int]) -> list[slice]:
    return [slice(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)]

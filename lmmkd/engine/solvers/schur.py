"""What is left of M once the lead is eliminated, `S = inner - N'N`, and what its solvers offer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from lmmkd.engine.layout import PlacedGrouping
from lmmkd.engine.linalg import Array, block_diagonal
from lmmkd.engine.threads import side_by_side, spans

PART_COLUMNS = 64  # so that dense columns stay in cache while a sparse matrix multiplies them


class Coupling:
    """`N = left · middle · right`: the lead against the other large groupings, whitened.

    `middle` is their cross-product, and the other two are block-diagonal. Multiplied out, a film
    with seven slots would have seven entries for each of its ratings, so they are kept apart.
    Threads share bands of rows. The cut depends on N alone, so any number of cores sums alike.
    """

    def __init__(self, left: Array, middle: sparse.csr_array, right: sparse.csr_array) -> None:
        """`left` is the lead's blocks: (levels, width, width)."""
        self.left, self.middle, self.right = block_diagonal(left), middle, right
        self.left_gram, self.width = block_diagonal(left.mT @ left), left.shape[1]
        count = 1 if middle.nnz < 50_000 else 2 if middle.nnz < 4_000_000 else 8
        shares = np.linspace(0, middle.nnz, count + 1)[1:-1]
        cuts = self.width * np.searchsorted(middle.indptr[:: self.width], shares)
        self.rows = list(map(slice, [0, *cuts], [*cuts, middle.shape[0]], strict=True))
        self.bands = [middle] if count == 1 else [middle[rows] for rows in self.rows]

    def times(self, columns: Array) -> Array:
        scaled = self.right @ columns
        return self.left @ np.concatenate(list(side_by_side(lambda b: b @ scaled, self.bands)))

    def transposed_times(self, columns: Array) -> Array:
        scaled, pairs = self.left.T @ columns, list(zip(self.bands, self.rows, strict=True))
        return self.right.T @ sum(side_by_side(lambda pair: pair[0].T @ scaled[pair[1]], pairs))

    def gram_times(self, columns: Array, *, rough: bool = False) -> Array:
        """`N'N columns`. A `rough` product is in single precision, which halves its time."""
        pairs = self._rough_bands if rough else self._bands_and_grams
        scaled = (self.right @ columns).astype(pairs[0][0].dtype, copy=False)
        products = side_by_side(lambda pair: pair[0].T @ (pair[1] @ (pair[0] @ scaled)), pairs)
        return self.right.T @ sum(products)

    def short_of_left(self, columns: Array) -> Array:
        """`middle · right · columns`, at a cost that leaves out the rows that are all zero."""
        scaled = self.right @ columns
        used = np.flatnonzero(scaled.any(axis=1))
        return (
            self.middle @ scaled
            if len(used) == len(scaled)
            else self._by_column[:, used] @ scaled[used]
        )

    def multiplied_out(self, band: int) -> sparse.csr_array:
        rows = self.rows[band]
        return self.left[rows, rows] @ self.bands[band] @ self.right

    def subtract_gram(self, matrix: sparse.csr_array, level: Array) -> tuple[Array, Array]:
        """`matrix - N'N` as a dense lower triangle, and the order that its columns are in.

        `level` (order,) labels the blocks of `right`. Each stripe of the triangle is one product
        of a sparse matrix with a few dense columns, and needs only the columns before its end. A
        few popular columns hold most entries, so they come last, and few stripes pay for them.
        """
        counts = np.bincount(self.middle.indices, minlength=len(level))
        order = np.argsort(np.bincount(level, counts)[level], kind="stable")
        right = self.right[order][:, order]
        columns, widest = self._by_column[:, order], np.bincount(level).max()
        result = np.zeros(matrix.shape)  # pages are first touched by the threads that fill them

        def subtract(stripe: slice) -> None:
            near = slice(max(stripe.start - widest + 1, 0), stripe.stop + widest - 1)
            dense = (columns[:, near] @ right[near, stripe]).toarray(order="C")
            products = columns[:, : near.stop].T @ (self.left_gram @ dense)
            result[: stripe.stop, stripe] = -right[: near.stop, : stripe.stop].T @ products

        list(side_by_side(subtract, spans(len(order), PART_COLUMNS)))
        entries = sparse.triu(matrix[order][:, order], format="coo")
        result[entries.row, entries.col] += entries.data
        return result.T, order

    @cached_property
    def by_lead_level(self) -> sparse.csr_array:
        """The sizes of `middle`'s entries, with a row for each of the lead's levels."""
        starts = self.middle.indptr[:: self.width]
        entries = np.abs(self.middle.data), self.middle.indices.copy(), starts.copy()
        return sparse.csr_array(entries, (len(starts) - 1, self.middle.shape[1]))

    @cached_property
    def _by_column(self) -> sparse.csc_array:
        return self.middle.tocsc()

    @cached_property
    def _bands_and_grams(self) -> list[tuple[sparse.csr_array, sparse.csr_array]]:
        each = zip(self.bands, self.rows, strict=True)
        return [(band, self.left_gram[rows, rows]) for band, rows in each]

    @cached_property
    def _rough_bands(self) -> list[tuple[sparse.csr_array, sparse.csr_array]]:
        def single(m: sparse.csr_array) -> sparse.csr_array:  # which shares the indices
            return sparse.csr_array((m.data.astype(np.float32), m.indices, m.indptr), m.shape)

        return [(single(band), single(gram)) for band, gram in self._bands_and_grams]


@dataclass(frozen=True, eq=False)
class Schur:
    inner: sparse.csr_array
    coupling: Coupling
    groupings: list[PlacedGrouping]  # with their columns counted from the first of S
    # Directions (order, few) in which S may be nearly singular, worked out if they are asked for.
    flat: Callable[[], Array]

    @property
    def order(self) -> int:
        return self.groupings[-1].columns.stop

    @cached_property
    def level(self) -> Array:
        """Each column's level, counted across the groupings: (order,)."""
        widths = np.concatenate([np.full(each.levels, each.width) for each in self.groupings])
        return np.arange(len(widths)).repeat(widths)

    def times(self, columns: Array, *, rough: bool = False) -> Array:
        return self.inner @ columns - self.coupling.gram_times(columns, rough=rough)

    def level_blocks(self) -> list[Array]:
        """The diagonal blocks of S: (levels, width, width) for each grouping."""

        def diagonals(index: int) -> Array:
            """Of N'N over one band: entry (k, i) is that of columns i and i + k."""
            band, found = self.coupling.multiplied_out(index), np.zeros((widest, self.order))
            found[0] = np.bincount(band.indices, band.data**2, self.order)
            for k in range(1, widest):
                found[k, :-k] = band[:, :-k].multiply(band[:, k:]).sum(axis=0)
            return found

        widest, blocks = max(each.width for each in self.groupings), []
        gram = np.sum(list(side_by_side(diagonals, range(len(self.coupling.bands)))), axis=0)
        for each in self.groupings:
            i, j = np.indices((each.width, each.width))
            blocks.append(
                np.eye(each.width) - each.by_level(gram.T)[:, np.minimum(i, j), abs(i - j)]
            )
        return blocks


# Makes two arrays (order, n) whose `left @ right'` is one term of a sum that gives S⁻¹.
type InversePart = Callable[[], tuple[Array, Array]]


class SchurSolver(Protocol):
    log_det: float
    log_det_error: float  # its Monte Carlo standard error; 0 if exact
    component: Array  # (order,) labels of sets of columns that are independent of each other
    # Where the inverse's parts are random, the inverses of S's `level_blocks`; otherwise None.
    block_inverses: list[Array] | None

    def solve(self, columns: Array, tolerance: float) -> Array:
        """`S⁻¹ columns`. Direct solvers do better than any `tolerance`."""

    def inverse_parts(self, rough: bool) -> list[InversePart]:
        """Terms that add up to S⁻¹ within each component.

        `rough` ones need only be right on average over a grouping's levels.
        """


type SolverFactory = Callable[[Schur], SchurSolver]

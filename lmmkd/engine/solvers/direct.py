"""Exact solvers: dense Cholesky for crossed groupings, sparse LU for nested ones."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from lmmkd.engine.linalg import Array
from lmmkd.engine.solvers.schur import PART_COLUMNS, InversePart, Schur
from lmmkd.engine.threads import blas_threads, side_by_side, spans
from lmmkd.errors import ModelError

MOST_COLOURS = 1024


class DenseSolver:
    """Holds one matrix of S's order: its factor L, which becomes `L⁻¹` if that is asked for."""

    log_det_error = 0.0
    block_inverses: list[Array] | None = None

    def __init__(self, schur: Schur) -> None:
        self.component = np.zeros(schur.order, np.intp)
        matrix, self.order = schur.coupling.subtract_gram(schur.inner, schur.level)
        self.back = np.argsort(self.order)
        with blas_threads(schur.order):
            self._factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        if failed:
            raise ModelError("The groups explain the response to within rounding error.")
        self.log_det = 2 * float(np.log(np.diagonal(self._factor)).sum())
        self._is_inverted = False

    def solve(self, columns: Array, tolerance: float) -> Array:
        rows = columns[self.order].T
        apply = blas.dtrmm if self._is_inverted else blas.dtrsm
        with blas_threads(len(columns)):
            for transposed in (True, False):
                rows = apply(
                    1.0,
                    self._factor,
                    rows,
                    side=1,
                    lower=True,
                    trans_a=transposed,
                    overwrite_b=True,
                )
        return rows.T[self.back]

    def inverse_parts(self, rough: bool) -> list[InversePart]:
        """Rows of L⁻¹. Most are zero in the popular columns, which makes them cheap to multiply."""
        if not self._is_inverted:
            with blas_threads(len(self._factor)):
                self._factor = lapack.dtrtri(self._factor, lower=True, overwrite_c=True)[0]
            self._is_inverted = True

        def part(rows: slice) -> tuple[Array, Array]:
            columns = self._factor[rows].T[self.back]
            return columns, columns

        return [partial(part, rows) for rows in spans(len(self._factor), PART_COLUMNS)]


class SparseSolver:
    log_det_error = 0.0
    block_inverses: list[Array] | None = None

    def __init__(self, schur: Schur) -> None:
        from scipy.sparse.csgraph import connected_components

        bands = map(schur.coupling.multiplied_out, range(len(schur.coupling.bands)))
        grams = side_by_side(lambda band: band.T @ band, list(bands))
        matrix = (schur.inner - sum(grams)).tocsc()
        self.order, self.factors = _ordered_factors(matrix)
        self.back = np.argsort(self.order)
        self.log_det = float(np.log(self.factors.U.diagonal()).sum())
        # Levels are linked through the lead's even where a zero variance has cut the tie in S.
        of_level = sparse.csr_array((np.ones(schur.order), (schur.level, np.arange(schur.order))))
        shared = schur.coupling.by_lead_level @ of_level.T
        links = shared.T @ shared + of_level @ abs(schur.inner) @ of_level.T
        self.component = connected_components(links, directed=False)[1][schur.level]

    def solve(self, columns: Array, tolerance: float) -> Array:
        return self.factors.solve(columns[self.order])[self.back]

    def inverse_parts(self, rough: bool) -> list[InversePart]:
        """One solve serves a column of every component, since components do not interact.

        In a component of over `MOST_COLOURS` columns, some must share a solve. Random signs
        then make their small overlap cancel on average. The log-determinant is exact regardless.
        """
        order = np.argsort(self.component, kind="stable")
        starts = np.searchsorted(self.component[order], self.component[order])
        colour = np.empty_like(order)
        colour[order] = (np.arange(len(order)) - starts) % MOST_COLOURS
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(order))

        def part(span: slice) -> tuple[Array, Array]:
            probes = (colour[:, None] == np.arange(span.start, span.stop)) * signs[:, None]
            return self.solve(probes, 0.0), probes

        return [partial(part, span) for span in spans(colour.max() + 1, PART_COLUMNS)]


def _ordered_factors(matrix: sparse.csc_array) -> tuple[Array, Any]:
    """An order of the columns, and SuperLU's factors of the matrix in that order.

    Minimum degree takes very long over a few dense columns, such as items that everyone rates. They
    would end up last anyway, so it is given only the others.
    """
    from scipy.sparse.linalg import splu

    # With these options SuperLU keeps to the diagonal, so it is Cholesky in effect.
    factor = partial(splu, diag_pivot_thresh=0.0, options={"SymmetricMode": True})
    is_dense = np.diff(matrix.indptr) > 10 * np.sqrt(matrix.shape[0])
    thin, dense = np.flatnonzero(~is_dense), np.flatnonzero(is_dense)
    if not (len(thin) and len(dense)):
        return np.arange(matrix.shape[0]), factor(matrix, "MMD_AT_PLUS_A")
    places = factor(matrix[thin][:, thin], "MMD_AT_PLUS_A").perm_c
    order = np.concatenate([thin[np.argsort(places)], dense])
    return order, factor(matrix[order][:, order], "NATURAL")

"""Exact solvers: dense Cholesky for crossed groupings, sparse LU for nested ones."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from lmmkd.engine.linalg import Array
from lmmkd.engine.schur import Schur
from lmmkd.engine.threads import blas_threads, side_by_side, spans
from lmmkd.errors import ModelError

PART_COLUMNS = 64  # so that a part stays in cache while a sparse matrix multiplies it
DENSE_SPEEDUP = 150  # multiply-adds that BLAS does in the time of one in a sparse product
MOST_COLOURS = 1024


def subtract_gram(matrix: Array, bands: list[sparse.csr_array]) -> Array:
    """`matrix - Σ band'band`, in place and right only in the lower triangle (Fortran order)."""
    order = len(matrix)
    for band in bands:
        pairs = np.square(np.diff(band.indptr), dtype=float).sum()
        if pairs * DENSE_SPEEDUP < band.shape[0] * order**2 / 2:
            matrix -= (band.T @ band).toarray(order="F")
            continue
        for rows in spans(band.shape[0], 4_000_000 // order):
            dense = band[rows].toarray().T
            matrix = blas.dsyrk(-1.0, dense, 1.0, matrix, lower=True, overwrite_c=True)
    return matrix


class DenseSolver:
    """Keeps only `L⁻¹`, in the place where S was formed: one matrix of that order in memory."""

    log_det_error = 0.0

    def __init__(self, schur: Schur) -> None:
        self.component = np.zeros(schur.order, np.intp)
        with blas_threads(schur.order):
            matrix = subtract_gram(schur.inner.toarray(order="F"), schur.coupling.bands)
            factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
            if failed:
                raise ModelError("The groups explain the response to within rounding error.")
            self.log_det = 2 * float(np.log(np.diagonal(factor)).sum())
            self.inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]

    def solve(self, columns: Array, tolerance: float) -> Array:
        with blas_threads(len(columns)):
            rows = blas.dtrmm(1.0, self.inverse, columns.T, side=1, lower=True, trans_a=True)
            return blas.dtrmm(1.0, self.inverse, rows, side=1, lower=True, overwrite_b=True).T

    def inverse_parts(self) -> Iterator[tuple[Array, Array]]:
        for rows in spans(len(self.inverse), PART_COLUMNS):
            part = np.ascontiguousarray(self.inverse[rows].T)
            yield part, part


class SparseSolver:
    log_det_error = 0.0

    def __init__(self, schur: Schur) -> None:
        from scipy.sparse.csgraph import connected_components
        from scipy.sparse.linalg import splu

        grams = side_by_side(lambda band: band.T @ band, schur.coupling.bands)
        matrix = (schur.inner - sum(grams)).tocsc()
        # With these options SuperLU keeps to the diagonal, so it is Cholesky in effect.
        self.factors = splu(
            matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True}
        )
        self.log_det = float(np.log(self.factors.U.diagonal()).sum())
        self.component = connected_components(matrix, directed=False)[1]

    def solve(self, columns: Array, tolerance: float) -> Array:
        return self.factors.solve(columns)

    def inverse_parts(self) -> Iterator[tuple[Array, Array]]:
        """One solve serves a column of every component, since components do not interact.

        In a component of over `MOST_COLOURS` columns, some must share a solve. Random signs
        then make their small overlap cancel on average. The log-determinant is exact regardless.
        """
        order = np.argsort(self.component, kind="stable")
        starts = np.searchsorted(self.component[order], self.component[order])
        colour = np.empty_like(order)
        colour[order] = (np.arange(len(order)) - starts) % MOST_COLOURS
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(order))
        for span in spans(colour.max() + 1, PART_COLUMNS):
            probes = (colour[:, None] == np.arange(span.start, span.stop)) * signs[:, None]
            yield self.factors.solve(probes), probes

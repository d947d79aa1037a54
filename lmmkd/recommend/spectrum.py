"""The leading singular vectors of a sparse (users, items) matrix, by subspace iteration."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

OVERSAMPLING = 10  # Spare vectors, which make the wanted ones converge faster.


class Spectrum(NamedTuple):
    strengths: np.ndarray  # (found,) squared singular values, falling
    axes: np.ndarray  # (items, found) orthonormal columns


def random_start(n_items: int, rank: int, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((n_items, rank + OVERSAMPLING), dtype=np.float32)


def leading_axes(
    matrix: csr_array, damping: np.ndarray, start: np.ndarray, iterations: int
) -> Spectrum:
    """The right singular vectors of  matrix · diag(damping),  refined from the columns of `start`.

    damping (items,), start (items, vectors). An iteration is two sparse products, so time grows
    with ratings × vectors, and no (items, items) matrix is formed.
    """
    scale, basis = damping.astype(np.float32)[:, None], start.astype(np.float32, copy=False)
    for _ in range(iterations):
        basis = np.linalg.qr(scale * (matrix.T @ (matrix @ (scale * basis)))).Q
    scores = (matrix @ (scale * basis)).astype(np.float64)
    strengths, directions = (part[..., ::-1] for part in np.linalg.eigh(scores.T @ scores))
    # Where everyone rates the same items, most directions hold rounding error alone.
    real = strengths > 1e-6 * strengths[0]
    return Spectrum(strengths[real], basis @ directions[:, real])

"""Kenward and Roger's (1997) covariance of the fixed effects, from the derivatives of T.

Var(y) is linear in θ = σ²(1, ψ). With `Φ = σ² C(ψ) = σ² (X'V⁻¹X)⁻¹`, their P and Q are the first
and second derivatives of `Φ⁻¹`, and their adjusted covariance comes to

    Φ_A = Φ - Σ W_ij ∂²Φ/∂θ_i∂θ_j = σ² (C - Σ W_ab ∂²C/∂ψ_a∂ψ_b)

where W inverts REML's expected information. The second form holds because Φ is proportional to θ.
No matrix with a row for each observation is ever formed.
"""

import numpy as np

from lmmkd.engine.gaussian.criterion import Decomposition
from lmmkd.engine.gaussian.objective import Point
from lmmkd.engine.gaussian.satterthwaite import has_full_rank, moves_of
from lmmkd.engine.gaussian.surface import Surface
from lmmkd.engine.linalg import Array

UNINFORMED = 1e-10  # an eigenvalue of the information, once scaled to a unit diagonal


def adjusted_covariance(
    surface: Surface, point: Point, members: Array
) -> tuple[Array, Array, Array, Array]:
    """At REML optima: Φ (B, p, p); how it moves with m + 1 independent errors of unit variance in
    θ (B, m + 1, p, p); whether the variance components can be told apart (B,); and Φ_A."""
    decomposition = Decomposition(surface, point.root, members)
    criterion, (relative, slopes) = decomposition.criterion(reml=True), decomposition.covariance()
    # Twice the information in ψ, less what it shares with log σ², whose own is dof.
    shared = criterion.log_det.gradient / criterion.dof[:, None]
    own = -criterion.log_det.hessian
    errors = _inverse_root(
        (own - shared[:, :, None] * criterion.log_det.gradient[:, None]) / 2, own
    )

    slopes = slopes - shared[..., None, None] * relative[:, None]
    variance = point.variance[:, None, None]
    moves = variance[:, None] * moves_of(relative, slopes, errors, criterion.dof)
    adjusted = relative - decomposition.covariance_curvature(errors)
    return variance * relative, moves, has_full_rank(own), variance * adjusted


def _inverse_root(information: Array, scale_of: Array) -> Array:
    """Rows (B, m, m) whose outer products add up to a pseudo-inverse of the information."""
    diagonal = np.abs(np.einsum("bii->bi", scale_of))
    # A grouping that the fixed effects span has no information but rounding error.
    scale = np.sqrt(np.where(diagonal > UNINFORMED, diagonal, np.inf))
    values, axes = np.linalg.eigh(information / scale[:, None] / scale[..., None])
    deviations = 1 / np.sqrt(np.where(values > UNINFORMED, values, np.inf))
    return (axes * deviations[:, None]).mT / scale[:, None]

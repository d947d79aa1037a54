"""How the fixed effects' covariance moves with the variances, as Satterthwaite needs it."""

import numpy as np

from lmmkd.engine.gaussian.criterion import Decomposition
from lmmkd.engine.gaussian.objective import Goal, Point, point_of
from lmmkd.engine.gaussian.surface import Surface
from lmmkd.engine.linalg import Array, batch_rows
from lmmkd.engine.optimize.newton import coordinates_at
from lmmkd.engine.threads import side_by_side

FLAT = 1e-6  # curvature


def covariance_at(
    surface: Surface, point: Point, members: Array, goal: Goal
) -> tuple[Array, Array, Array]:
    """By the delta method at an optimum. Parameters on the boundary contribute nothing.

    Returns β's covariance (B, p, p); how it moves with m + 1 independent errors of unit variance
    in the variance components (B, m + 1, p, p); and whether those can be told apart (B,).
    """

    def of_chunk(chunk: slice) -> tuple[Array, Array, Array]:
        return _covariance_at(surface, point.root[chunk], members[chunk], goal[chunk])

    chunks = surface.chunks(len(members)) or [slice(0)]
    covariance, moves, identified = zip(*side_by_side(of_chunk, chunks), strict=True)
    return np.concatenate(covariance), np.concatenate(moves), np.concatenate(identified)


def _covariance_at(
    surface: Surface, root: Array, members: Array, goal: Goal
) -> tuple[Array, Array, Array]:
    decomposition = Decomposition(surface, root, members, goal.restriction)
    point, criterion = point_of(decomposition, root, goal)
    relative, slopes = decomposition.covariance()
    # σ² is profiled out, so it moves with ψ as the residual sum of squares does.
    slopes = slopes + criterion.rss.gradient[..., None, None] * relative[:, None]

    moves = moves_of(relative, slopes, errors_of_psi(surface, point, members), criterion.dof)
    variance, identified = point.variance[:, None, None], has_full_rank(-criterion.log_det.hessian)
    return variance * relative, variance[:, None] * moves, identified


def moves_of(relative: Array, slopes: Array, errors: Array, dof: Array) -> Array:
    """How β's covariance over σ² (B, p, p), with these `slopes` in ψ, moves with each of ψ's
    independent `errors`, and then with σ²'s: (B, m + 1, p, p)."""
    from_psi = (errors @ slopes.reshape(*slopes.shape[:2], relative[0].size)).reshape(slopes.shape)
    from_sigma = np.sqrt(2 / dof)[:, None, None] * relative
    return np.concatenate([from_psi, from_sigma[:, None]], axis=1)


def errors_of_psi(surface: Surface, point: Point, members: Array) -> Array:
    """Rows (B, m, m) whose outer products add up to the covariance of ψ's estimate."""
    coordinates = coordinates_at(surface.layout, point.root, batch_rows(surface.n_rows, members))
    curvature, axes = np.linalg.eigh(coordinates.derivatives(surface.layout, point)[1])
    deviations = np.sqrt(2 / np.where(curvature > FLAT, curvature, np.inf))
    return (axes * deviations[:, None]).mT @ coordinates.jacobian


def has_full_rank(information: Array) -> Array:
    scale = np.sqrt(np.abs(np.einsum("bii->bi", information))) + 1e-100
    return (
        np.linalg.eigvalsh(information / scale[:, None] / scale[..., None]).min(axis=1, initial=1)
        > 1e-9
    )

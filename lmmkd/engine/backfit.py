"""A first guess at the large groupings' covariances, close enough to need one factorization."""

import numpy as np

from lmmkd.engine.crossproducts import CrossProducts
from lmmkd.engine.linalg import Array, sweep_inverse

SWEEPS = 12


def backfit(cross: CrossProducts) -> Array:
    """Ψ (K, K) from EM updates that fit each large grouping to what the others leave over."""
    layout, target = cross.layout, cross.border[:, -1]
    covariance = np.eye(layout.n_effects) / 4
    effects = np.zeros_like(target)
    for _ in range(SWEEPS):
        for grouping, blocks in zip(layout.large, cross.blocks, strict=True):
            effects[grouping.columns] = 0
            left_over = grouping.by_level(target - cross.large_times(effects))
            precision = blocks + np.linalg.inv(grouping.own(covariance))
            uncertainty = sweep_inverse(precision.transpose(1, 2, 0)[None])[0][0]
            own = np.einsum("ijl,lj->li", uncertainty, left_over)
            effects[grouping.columns] = own.ravel()
            variance = (cross.corner[-1, -1] - target @ effects) / cross.n_rows
            scatter = own.T @ own / max(variance, 1e-9 * cross.corner[-1, -1] / cross.n_rows)
            grouping.own(covariance)[...] = (scatter + uncertainty.sum(axis=2)) / grouping.levels
        covariance = layout.matrix(layout.entries(covariance))
    return covariance

"""The exact surface of a single large grouping.

Its levels are independent, and levels with the same `Z'Z` block shrink alike. Pooled into such
classes, 30,000 groups of two rows cost as much as one:

    T(ψ) = within-level products + Σ_class Ω_class(ψ) · between-level products of the class
"""

from dataclasses import dataclass, replace

import numpy as np

from lmmkd.engine.crossproducts import CrossProducts, Responses
from lmmkd.engine.layout import Grouping
from lmmkd.engine.linalg import Array, batch_rows, pseudo_roots
from lmmkd.engine.surface import Surface, Weights, shrinkage


@dataclass(frozen=True, eq=False)
class ClassWeighting:
    lead: Grouping
    roots: Array  # (k, k, C)
    counts: Array  # (B, C)

    def at(self, covariance: Array, members: Array) -> Weights:
        counts = batch_rows(self.counts, members)
        shrunk = shrinkage(self.lead.own(covariance), self.roots, counts, self.lead.basis)
        values, gradient = shrunk.values, shrunk.gradient
        return replace(  # the within-level products come last, with weight one
            shrunk,
            values=np.concatenate([values, np.ones((len(values), 1))], axis=-1),
            gradient=np.concatenate([gradient, np.zeros((*gradient.shape[:2], 1))], axis=-1),
            curvature=lambda coefficients: shrunk.curvature(coefficients[..., :-1]),
        )


def classify(blocks: Array) -> tuple[Array, Array]:
    """One level of each class, and each level's class, from `blocks` (levels, k, k)."""
    flat = np.ascontiguousarray(blocks.reshape(len(blocks), -1))
    keys = flat[:, 0] if flat.shape[1] == 1 else flat.view(f"V{flat[0].nbytes}")[:, 0]
    _, examples, classes = np.unique(keys, return_index=True, return_inverse=True)
    return examples, classes


class Classes:
    """The lead's levels sorted into classes, and the surfaces that follow from that."""

    exact, log_det_error = True, 0.0

    def __init__(self, cross: CrossProducts) -> None:
        self.cross, self.lead = cross, cross.layout.large[0]
        examples, classes = classify(cross.blocks[0])
        roots, inverses = pseudo_roots(cross.blocks[0][examples])
        self.roots = np.ascontiguousarray(roots.transpose(1, 2, 0))
        self.inverses = inverses[classes]
        self.members = np.split(np.argsort(classes), np.cumsum(np.bincount(classes))[:-1])
        self.between = self.inverses @ self.lead.by_level(cross.border)  # (levels, k, r)

    def surface(self) -> Surface:
        once = np.ones((1, self.lead.levels))
        return self.resampled(once, self.cross.corner[None], np.array([self.cross.n_rows]))

    def resampled(self, copies: Array, corner: Array, n_rows: Array) -> Surface:
        """With each level present `copies` (B, levels) times, and `corner` (B, r, r) to match."""
        batch, (_, width, order) = len(copies), self.between.shape
        pooled = np.empty((batch, width, width, len(self.members), order, order))
        for index, levels in enumerate(self.members):
            rows = self.between[levels].reshape(len(levels), -1)
            products = (rows.T * copies[:, None, levels]) @ rows
            pooled[:, :, :, index] = products.reshape(batch, width, order, width, order).swapaxes(
                2, 3
            )
        counts = np.stack([copies[:, levels].sum(axis=1) for levels in self.members], axis=1)
        weighting = ClassWeighting(self.lead, self.roots, counts)
        return Surface(self.cross.layout, n_rows, _with_within(pooled, corner), weighting)

    def last_rows(self, responses: Responses) -> Array:
        """Each response's last row of every product: (B, J, r)."""
        between = self.inverses @ self.lead.by_level(responses.border)  # (levels, k, B)
        (_, width, batch), order = between.shape, len(responses.corner)
        pooled = np.empty((batch, width, width, len(self.members), order))
        for index, levels in enumerate(self.members):
            own = between[levels]
            crossed = np.tensordot(own, self.between[levels, :, :-1], axes=(0, 0))
            pooled[:, :, :, index, :-1] = crossed.swapaxes(0, 1)
            pooled[:, :, :, index, -1] = np.einsum("lib,ljb->bij", own, own)
        return _with_within(pooled, responses.corner.T)


def _with_within(pooled: Array, total: Array) -> Array:
    """Between-level products (B, k, k, C, ...) as (B, J, ...), then what `total` has beyond them."""
    within = total - np.einsum("biic...->b...", pooled)
    symmetric = (pooled + pooled.swapaxes(1, 2)) / 2
    return np.concatenate(
        [symmetric.reshape(len(pooled), -1, *total.shape[1:]), within[:, None]], 1
    )

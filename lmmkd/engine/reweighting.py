"""Many problems on one design, which differ only in how often each *unit* of cells counts.

The slices of a scan count one unit each; a case bootstrap counts each user as often as drawn.
"""

import numpy as np
from scipy import sparse

from lmmkd.engine.classes import Classes
from lmmkd.engine.crossproducts import Design, cross_products
from lmmkd.engine.layout import layout_of
from lmmkd.engine.linalg import Array
from lmmkd.engine.surface import Surface
from lmmkd.engine.threads import spans


def can_reweight(design: Design, unit_is_lead: bool = False) -> bool:
    """Whether one member's matrices are small enough for a batch to beat a fit of its own."""
    order = sum(shape.size for shape in design.shapes[unit_is_lead:]) + design.patterns.shape[1]
    lead, classes = design.random[0], 1
    if unit_is_lead:
        sizes = np.bincount(lead.codes, design.weight)
        classes = (
            len(np.unique(sizes)) if lead.values is None else lead.shape.size * lead.shape.width
        )
    return order <= 200 and classes * order**2 <= 1_000_000


class Reweighting:
    def __init__(self, design: Design, unit: Array, *, unit_is_lead: bool = False) -> None:
        """`unit` (cells,) labels the cells. If it is the lead, a level's copies are new levels."""
        self.layout = layout_of(design.shapes, int(unit_is_lead))
        self.classes = Classes(cross_products(design, self.layout)) if unit_is_lead else None
        small = design.random[int(unit_is_lead) :]

        kind = design.pattern.astype(np.int64)
        if any(columns.values is not None for columns in small):
            kind = np.arange(len(unit))
        for columns in small:
            kind = _compact(kind * columns.shape.levels + columns.codes)
        example = np.empty(kind.max() + 1, np.intp)
        example[kind] = np.arange(len(kind))
        z = [columns.taking(example).matrix().toarray() for columns in small]
        self.rows = np.concatenate([*z, design.patterns[design.pattern[example]]], axis=1)

        weighted = design.weight * design.response
        self.weight = sparse.csr_array((design.weight, (unit, kind)))  # (units, kinds of row)
        self.totals = np.column_stack(
            [
                sparse.csr_array((weighted, (unit, kind))) @ self.rows,
                np.bincount(unit, weighted * design.response + design.spread),
            ]
        )
        self.count = np.bincount(unit, design.count)

    @property
    def entries(self) -> int:
        """About how many numbers one member of a batch takes."""
        terms = 1 if self.classes is None else self.classes.roots.size
        return len(self.count) + 4 * terms * self.totals.shape[1] ** 2

    def problems(self, copies: Array | sparse.csr_array) -> tuple[Surface, Array, Array]:
        """For `copies` (B, units): the surface, its restriction, and what each member cannot see.

        A member that lacks a level has fewer fixed effects. The last array (B, p, p) projects on
        the combinations of β that it knows nothing about.
        """
        batch, (kinds, order) = copies.shape[0], self.rows.shape
        corner = np.empty((batch, order + 1, order + 1))
        for members in spans(batch, 1_000_000 // (kinds * order)):
            weight = copies[members] @ self.weight
            weight = weight.toarray() if sparse.issparse(weight) else weight
            corner[members, :-1, :-1] = self.rows.T @ (weight[:, :, None] * self.rows)
        corner[:, -1] = corner[:, :, -1] = copies @ self.totals
        n_rows = copies @ self.count

        q = self.layout.n_small_columns
        seen, unseen = split_span(corner[:, q:-1, q:-1])
        restriction = np.zeros((batch, order - q + 1, order - q + 1))
        restriction[:, :-1, :-1], restriction[:, -1, -1] = seen, 1
        if self.classes is None:
            surface = Surface(self.layout, n_rows, corner[:, None])
        else:
            surface = self.classes.resampled(np.asarray(copies), corner, n_rows)
        return surface, restriction, unseen


def split_span(products: Array) -> tuple[Array, Array]:
    """From X'X (B, p, p): a basis of what X can estimate, padded with columns of zeros, and the
    projector on what it cannot."""
    values, vectors = np.linalg.eigh(products)
    known = (values > 1e-10 * values[:, -1:])[:, None]
    return vectors * known, (vectors * ~known) @ vectors.mT


def _compact(keys: Array) -> Array:
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]

"""What is left of the large groupings: `log det M` and `T` as cheap functions of ψ.

Exact or expanded, T(ψ) is a weighted sum of fixed matrices, `Σ w_j(ψ) products_j`. A new ψ costs
only new weights, and a new response only a new last row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from lmmkd.engine.layout import Layout
from lmmkd.engine.linalg import Array, batch_rows
from lmmkd.engine.threads import spans

CHUNK_ENTRIES = 1 << 20


@dataclass(frozen=True, eq=False)
class Jet:
    """A function's value (B,), gradient (B, m) and Hessian (B, m, m) in ψ."""

    value: Array
    gradient: Array
    hessian: Array

    def __add__(self, other: Jet) -> Jet:
        gradient, hessian = self.gradient + other.gradient, self.hessian + other.hessian
        return Jet(self.value + other.value, gradient, hessian)


@dataclass(frozen=True, eq=False)
class Weights:
    """The weights at a batch of points, with derivatives in the parameters that T has."""

    values: Array  # (B, J)
    gradient: Array  # (B, m, J)
    curvature: Callable[[Array], Array]  # coefficients (B, n, J) to Hessians (B, n, m, m) of sums
    log_det: Jet
    # From the deviance's slope in each weight (B, n, J), how far off the deviance may be (B,).
    error: Callable[[Array], Array] | None = None


class Weighting(Protocol):
    def at(self, entries: Array, members: Array) -> Weights:
        """The weights at the large parameters (B, m), for these members of the batch."""


@dataclass(frozen=True, eq=False)
class Surface:
    """A batch of small problems. Batch axes of length one are shared."""

    layout: Layout
    n_rows: Array  # (B,)
    products: Array  # (B, J, r, r)
    weighting: Weighting | None = None  # None: T is constant, and J = 1
    responses: Array | None = None  # (B, J, r): see `with_responses`

    def with_responses(self, last_rows: Array) -> Surface:
        """The same design with a response for each member: `last_rows` (B, J, r) of products."""
        products = self.products.copy()
        products[..., -1, :] = products[..., :, -1] = 0
        halved = last_rows.copy()
        halved[..., -1] /= 2  # the corner is added twice, once with the row and once the column
        return replace(self, products=products, responses=halved)

    def chunks(self, members: int) -> list[slice]:
        """Parts of a batch whose working arrays stay in cache."""
        terms, order = self.products.shape[1:3]
        entries = (order**2 + 2 * terms) * (2 + self.layout.n_large_parameters)
        return spans(members, CHUNK_ENTRIES // entries)

    def combine(self, weights: Array, members: Array) -> Array:
        """`Σ_j weights[b, n, j] products_j`, as (B, n, r, r)."""
        products = batch_rows(self.products, members)
        flat = _times(weights, products.reshape(*products.shape[:2], -1))
        result = flat.reshape(*weights.shape[:2], *products.shape[2:])
        if self.responses is not None:
            last = weights @ batch_rows(self.responses, members)
            result[..., -1, :] += last
            result[..., :, -1] += last
        return result

    def contract(self, matrices: Array, members: Array) -> Array:
        """The inner product of symmetric `matrices` (B, n, r, r) with each product: (B, n, J)."""
        products = batch_rows(self.products, members)
        flat = matrices.reshape(*matrices.shape[:2], -1)
        result = _times(flat, products.reshape(*products.shape[:2], -1).mT)
        if self.responses is not None:
            result += 2 * matrices[..., -1, :] @ batch_rows(self.responses, members).mT
        return result


def _times(left: Array, right: Array) -> Array:
    """`left @ right`, as one large product where the whole batch shares `right`."""
    if len(right) > 1:
        return left @ right
    return (left.reshape(-1, left.shape[-1]) @ right[0]).reshape(*left.shape[:2], -1)

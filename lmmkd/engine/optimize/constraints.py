"""Holding one standard deviation or correlation fixed, for profile likelihoods.

Write a block of Ψ as `P⁻¹ L L' P⁻ᵀ`, with L lower triangular and the pinned effects as the first
rows of P. A standard deviation is then `σ L₁₁`, and a correlation is the direction of L's second
row, so either pin leaves the search a flat space to move in.
"""

from dataclasses import dataclass, fields
from typing import Literal

import numpy as np

from lmmkd.engine.layout import Layout
from lmmkd.engine.linalg import Array


@dataclass(frozen=True, eq=False)
class Quantity:
    """A number that describes the variance components, in the user's own coordinates."""

    kind: Literal["sd", "correlation", "sigma"]
    block: int = -1
    # (1, size) or (2, size): the effects meant, as combinations of the block's own.
    effects: Array | None = None


@dataclass(frozen=True, eq=False)
class Pins:
    """One pin for each member of a batch, as the optimizer needs it."""

    start: Array  # (B, K, K) a root that obeys the pin
    held: Array  # (B, K) the effects of the pinned block
    left: Array  # (B, m, K) with `right`: the moves `left right'` that the block may make
    right: Array  # (B, m, K)
    variance: Array  # (B,) σ² = variance / (tie · ψ), or itself with no tie; NaN if σ is free
    tie: Array  # (B, m)
    guard: Array  # (B, m): guard · ψ < 0 means that a correlation has changed its sign

    def __getitem__(self, members: Array | slice) -> Pins:
        return Pins(*(getattr(self, field.name)[members] for field in fields(self)))


def pin(
    layout: Layout,
    quantities: list[Quantity],
    values: Array,
    roots: Array,
    variances: Array,
    n_rows: int,
) -> Pins:
    """Pin each quantity to its value, moving its root (B, K, K) as little as that needs."""
    batch, m = len(values), layout.n_parameters
    pins = Pins(
        start=roots.copy(),
        held=np.zeros((batch, layout.n_effects), bool),
        left=np.zeros((batch, m, layout.n_effects)),
        right=np.tile(np.eye(layout.n_effects)[layout.column], (batch, 1, 1)),
        variance=np.full(batch, np.nan),
        tie=np.zeros((batch, m)),
        guard=np.zeros((batch, m)),
    )
    for member, (quantity, value) in enumerate(zip(quantities, values, strict=True)):
        if quantity.effects is None:
            pins.variance[member] = value**2
            continue
        span = layout.blocks[quantity.block]
        noise = layout.levels[span.start] / n_rows
        own = np.flatnonzero((layout.column >= span.start) & (layout.column < span.stop))
        lengths = np.linalg.norm(quantity.effects, axis=1)
        others = np.linalg.svd(quantity.effects)[2][len(lengths) :]
        frame = np.concatenate([quantity.effects / lengths[:, None], others])
        lower = np.linalg.qr((frame @ roots[member, span, span]).T).R.T
        lower *= np.where(np.diag(lower) < 0, -1, 1)
        units = np.sqrt((lower**2).sum(axis=1) + noise)
        free = np.ones(len(own))
        first, last = frame[0], frame[len(lengths) - 1]
        covariance = np.einsum("i,aij,j->a", first, layout.basis[:, span, span], last)

        if quantity.kind == "sd":
            lower[0, 0] = units[0] = value / lengths[0] / np.sqrt(variances[member])
            if value > 0:
                pins.variance[member], pins.tie[member] = (value / lengths[0]) ** 2, covariance
        else:
            direction = np.array([value, np.sqrt(1 - value**2)])
            lower[1, :2] = np.linalg.norm(lower[1]) * direction
            pins.right[member, own[1], span.start : span.start + 2] = direction
            free[len(frame)] = 0  # L₂₂ now moves with L₂₁
            pins.guard[member] = value * covariance
        back = np.linalg.inv(frame)
        pins.start[member, span, span] = back @ lower
        pins.held[member, span] = True
        directions = (back * units).T[layout.row[own] - span.start]
        pins.left[member, own, span] = directions * free[:, None]
    return pins

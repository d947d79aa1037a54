"""Inverses of small matrices that are linear in ψ: the weights of every surface are made of them.

A level with information `R R'` and covariance Σ keeps the share `Ω = (ρ + R'ΣR)⁻¹` of its signal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from lmmkd.engine.gaussian.surface import Jet, Weighting, Weights
from lmmkd.engine.linalg import Array, batch_rows, sweep_inverse


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """`Ω = (base + Σ ψ_a pattern_a)⁻¹` for each of C classes, and `Σ count · log det Ω⁻¹`.

    The J = k·k·C weights are Ω's entries, in that order.
    """

    base: Array  # (k, k, C)
    patterns: Array  # (m, k, k, C)
    counts: Array  # (B, C)

    def at(self, entries: Array, members: Array) -> Weights:
        (batch, m), shape = entries.shape, self.base.shape
        inner = self.base + (entries @ self.patterns.reshape(m, -1)).reshape(batch, *shape)
        kept, log_dets = sweep_inverse(inner)
        moved = _class_by_class(kept[:, None], self.patterns)  # Ω pattern_a
        slopes = _class_by_class(moved, kept[:, None]).reshape(batch, m, -1)  # Ω pattern_a Ω
        counts = batch_rows(self.counts, members)
        counted = moved * counts[:, None, None, None]

        def curvature(coefficients: Array) -> Array:
            matrices = coefficients.reshape(batch, -1, 1, *shape)
            pulled = _class_by_class(matrices + matrices.swapaxes(3, 4), moved[:, None])
            return pulled.reshape(batch, -1, m, slopes.shape[2]) @ slopes.mT[:, None]

        log_det = Jet(
            (log_dets * counts).sum(axis=1),
            np.einsum("baiic->ba", counted),
            -counted.reshape(slopes.shape) @ moved.swapaxes(2, 3).reshape(slopes.shape).mT,
        )
        return Weights(kept.reshape(batch, -1), -slopes, curvature, log_det)


class Constant:
    """A single weight of one."""

    def at(self, entries: Array, members: Array) -> Weights:
        batch, m = entries.shape
        zero = np.zeros((batch, 1, m, m))
        log_det = Jet(zero[:, 0, 0, 0], zero[:, 0, 0], zero[:, 0])
        return Weights(np.ones((batch, 1)), zero[:, 0, :, :1], lambda _: zero, log_det)


@dataclass(frozen=True, eq=False)
class Joined:
    """Several sets of weights, one after another."""

    parts: Sequence[Weighting]

    def at(self, entries: Array, members: Array) -> Weights:
        first, *others = each = [part.at(entries, members) for part in self.parts]
        if not others:
            return first
        cuts = list(pairwise([0, *accumulate(weights.values.shape[1] for weights in each)]))

        def curvature(coefficients: Array) -> Array:
            own = [coefficients[..., start:stop] for start, stop in cuts]
            rest = (weights.curvature(c) for weights, c in zip(others, own[1:], strict=True))
            return sum(rest, first.curvature(own[0]))

        return Weights(
            np.concatenate([weights.values for weights in each], axis=-1),
            np.concatenate([weights.gradient for weights in each], axis=-1),
            curvature,
            sum((weights.log_det for weights in others), first.log_det),
        )


def spread_weighting(counts: Array, n_parameters: int) -> Weighting:
    """The weights `1 / ρ_s` of rows that no large grouping touches: `counts` (B, spreads)."""
    n_spreads = counts.shape[1]
    if n_spreads == 1:
        return Constant()
    patterns = np.eye(n_parameters, n_spreads, 1)[:, None, None]
    return Shrinkage(np.eye(1, n_spreads)[None], patterns, counts)


def _class_by_class(left: Array, right: Array) -> Array:
    """The matrix products of (..., k, k, C) with (..., k, k, C)."""
    width, classes = left.shape[-2:]
    if width == 1:
        return left * right
    if classes >= 4 * width:
        return np.einsum("...ijc,...jkc->...ikc", left, right)
    by_class = (np.ascontiguousarray(np.moveaxis(side, -1, -3)) for side in (left, right))
    return np.moveaxis(np.matmul(*by_class), -3, -1)

"""The exact surface of a single large grouping, or of none.

The grouping's levels are independent, and levels with the same `Z'Z` blocks shrink alike. Pooled
into such *classes*, 30,000 groups of two rows cost as much as one:

    T(ψ) = Σ_class Ω_class(ψ) · between-level products + Σ_spread within-level products / ρ

A level's rows in each spread are first turned so that a few *summaries* carry all that its effects
touch. Their products are the between-level ones, and the other rows give the within-level ones.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from lmmkd.engine.crossproducts import CrossProducts, Responses
from lmmkd.engine.gaussian.shrinkage import Joined, Shrinkage, spread_weighting
from lmmkd.engine.gaussian.surface import Surface
from lmmkd.engine.layout import Layout
from lmmkd.engine.linalg import Array, pseudo_roots

MOST_WEIGHTS, MOST_ENTRIES = 5000, 2_000_000  # past these, a series is cheaper to search


def surface_of_rows(layout: Layout, corners: Array, n_rows: Array) -> Surface:
    """With no large grouping: `corners` (B, spreads, r, r) and `n_rows` (B, spreads)."""
    m = layout.n_large_parameters
    return Surface(layout, n_rows.sum(axis=1), corners, spread_weighting(n_rows, m) if m else None)


class NoLargeGrouping:
    exact, log_det_error = True, 0.0

    def __init__(self, parts: Sequence[CrossProducts]) -> None:
        self.surface = surface_of_rows(parts[0].layout, *_totals(parts))

    def last_rows(self, responses: Responses) -> Array:
        return responses.corner.transpose(2, 0, 1)


class OneLargeGrouping:
    """The lead's levels sorted into classes, and the surfaces that follow from that."""

    exact, log_det_error = True, 0.0

    @staticmethod
    def if_cheap(parts: Sequence[CrossProducts]) -> OneLargeGrouping | None:
        layout, order = parts[0].layout, len(parts[0].corner)
        if len(layout.large) != 1:
            return None
        examples, classes = _classify(parts)
        ranks = sum(np.count_nonzero(np.einsum("lii->li", p.blocks[0]), axis=1) for p in parts)
        weights = len(examples) * int(np.max(ranks)) ** 2
        # With no more weights than T has rows, summing them costs no more than factoring it.
        cheap = weights <= min(MOST_WEIGHTS, max(MOST_ENTRIES / order**2, order))
        return OneLargeGrouping(parts, examples, classes) if cheap else None

    def __init__(self, parts: Sequence[CrossProducts], examples: Array, classes: Array) -> None:
        """`classes` (levels,) labels the levels, and `examples` has one level of each class."""
        self.layout, self.lead = parts[0].layout, parts[0].layout.large[0]
        each = [pseudo_roots(part.blocks[0][examples]) for part in parts]
        roots = np.concatenate([root.mT for root, _ in each], axis=1)  # (C, spreads · width, width)
        present = np.asarray(roots.any(axis=2))
        chosen = np.argsort(~present, axis=1, kind="stable")[:, : present.sum(axis=1).max()]
        roots = np.take_along_axis(roots, chosen[..., None], axis=1)  # (C, k, width)
        inverses = np.concatenate([inverse for _, inverse in each], axis=1)
        # (C, k, spreads): which spread each summary is of. One that pads its class is of none.
        self.spread = (
            (chosen[..., None] // self.lead.width == np.arange(len(parts)))
            * np.take_along_axis(present, chosen, axis=1)[..., None]
            * 1.0
        )
        inverses = np.take_along_axis(inverses, chosen[..., None], axis=1)
        self.inverses = (self.spread.transpose(2, 0, 1)[..., None] * inverses)[:, classes]
        self.base, self.patterns = self._variances(roots, examples)

        self.pooling = sparse.csr_array((np.ones(len(classes)), (classes, np.arange(len(classes)))))
        # Classes of one size are pooled together: (classes, their levels) for each size.
        sizes = np.diff(self.pooling.indptr)
        self.alike = [
            (chosen, self.pooling.indices[self.pooling.indptr[chosen, None] + np.arange(size)])
            for size in np.unique(sizes)
            for chosen in [np.flatnonzero(sizes == size)]
        ]
        self.between = self._summaries([part.border for part in parts])
        self.surface = self.resampled(np.ones((1, self.lead.levels)), *_totals(parts))

    def resampled(self, copies: Array, corners: Array, n_rows: Array) -> Surface:
        """With each level present `copies` (B, levels) times, and `corners` (B, spreads, r, r) and
        `n_rows` (B, spreads) to match."""
        batch, (_, width, order) = len(copies), self.between.shape
        pooled = np.empty((batch, width, width, len(self.spread), order, order))
        for chosen, levels in self.alike:
            rows = self.between[levels].reshape(*levels.shape, -1)
            products = (rows.mT * copies[:, levels][:, :, None]) @ rows
            by_effect = products.reshape(batch, -1, width, order, width, order)
            pooled[:, :, :, chosen] = by_effect.transpose(0, 2, 4, 1, 3, 5)
        counts = copies @ self.pooling.T
        within = spread_weighting(n_rows - counts @ self.spread.sum(axis=1), len(self.patterns))
        weighting = Joined([Shrinkage(self.base, self.patterns, counts), within])
        return Surface(self.layout, n_rows.sum(axis=1), self._stacked(pooled, corners), weighting)

    def last_rows(self, responses: Responses) -> Array:
        """Each response's last row of every product: (B, J, r)."""
        between = self._summaries(responses.border)  # (levels, k, B)
        (_, width, batch), order = between.shape, responses.corner.shape[1]
        pooled = np.empty((batch, width, width, len(self.spread), order))
        for chosen, levels in self.alike:
            own, design = between[levels], self.between[levels, :, :-1]
            crossed = own.reshape(*levels.shape, -1).mT @ design.reshape(*levels.shape, -1)
            by_effect = crossed.reshape(-1, width, batch, width, order - 1)
            pooled[:, :, :, chosen, :-1] = by_effect.transpose(2, 1, 3, 0, 4)
            pooled[..., -1][..., chosen] = np.einsum("clib,cljb->bijc", own, own)
        return self._stacked(pooled, responses.corner.transpose(2, 0, 1))

    def _summaries(self, borders: Sequence[Array] | Array) -> Array:
        """(levels, k, columns), from each spread's `Z'W`."""
        each = [i @ self.lead.by_level(b) for i, b in zip(self.inverses, borders, strict=True)]
        return sum(each[1:], each[0])

    def _variances(self, roots: Array, examples: Array) -> tuple[Array, Array]:
        """The summaries' covariance, as `Shrinkage` takes it."""
        classes, width, _ = roots.shape
        patterns = np.zeros((self.layout.n_large_parameters, classes, width, width))
        others = self.spread[..., 1:].transpose(2, 0, 1)[..., None] * np.eye(width)
        patterns[: len(others)] = others
        first = 0
        for stratum in self.lead.strata:
            own = (examples >= first) & (examples < first + stratum.levels)
            patterns[stratum.parameters, own] = roots[own] @ stratum.basis[:, None] @ roots[own].mT
            first += stratum.levels
        base = np.eye(width) - others.sum(axis=0)
        return base.transpose(1, 2, 0).copy(), patterns.transpose(0, 2, 3, 1).copy()

    def _stacked(self, pooled: Array, totals: Array) -> Array:
        """Between-level products (B, k, k, C, ...) as (B, J, ...), and then what they leave of
        each spread's `totals` (B, spreads, ...)."""
        diagonal = np.einsum("biic...->bci...", pooled).reshape(len(pooled), -1, totals[0, 0].size)
        between = self.spread.reshape(-1, totals.shape[1]).T @ diagonal
        symmetric = (pooled + pooled.swapaxes(1, 2)).reshape(len(pooled), -1, *totals.shape[2:]) / 2
        return np.concatenate([symmetric, totals - between.reshape(totals.shape)], axis=1)


def _totals(parts: Sequence[CrossProducts]) -> tuple[Array, Array]:
    return np.array([[part.corner for part in parts]]), np.array([[part.n_rows for part in parts]])


def _classify(parts: Sequence[CrossProducts]) -> tuple[Array, Array]:
    """One level of each class, and each level's class."""
    lead = parts[0].layout.large[0]
    marks = [part.blocks[0].reshape(lead.levels, -1) for part in parts]
    if len(lead.strata) > 1:
        marks.append(np.arange(len(lead.strata)).repeat([s.levels for s in lead.strata])[:, None])
    flat = np.ascontiguousarray(np.concatenate(marks, axis=1))
    keys = flat[:, 0] if flat.shape[1] == 1 else flat.view(f"V{flat[0].nbytes}")[:, 0]
    _, examples, classes = np.unique(keys, return_index=True, return_inverse=True)
    return examples, classes

"""M at one value of ψ: the lead eliminated level by level, the rest handed to a solver.

Every level is first whitened by the Cholesky factor L of its own block of M. The lead's part of
`L⁻¹ M L⁻ᵀ` is then the identity, and the solver's has an identity for each level down its diagonal.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from lmmkd.engine.crossproducts import CrossProducts
from lmmkd.engine.linalg import Array, block_diagonal, inverse_roots, level_products
from lmmkd.engine.solvers.schur import Coupling, InversePart, Schur, SchurSolver, SolverFactory
from lmmkd.engine.threads import side_by_side, spans

SOLVE_COLUMNS = 128
CACHED_ENTRIES = 6_000_000  # A sparse product with more waits on memory, and takes twice as long.


class Factorization:
    def __init__(self, cross: CrossProducts, root: Array, solver: SolverFactory) -> None:
        """`root` is (K, K)."""
        self.layout, self.split = cross.layout, cross.layout.large[0].columns.stop
        roots = [grouping.roots(root) for grouping in self.layout.large]
        self.inverses = [  # L⁻¹
            inverse_roots(own.mT @ blocks @ own + np.eye(own.shape[1]))
            for own, blocks in zip(roots, cross.blocks, strict=True)
        ]
        self.scale, self.whitener = block_diagonal(*roots), block_diagonal(*self.inverses)
        self.log_det = -2 * sum(float(np.log(np.einsum("lii->li", i)).sum()) for i in self.inverses)
        self.log_det_error = 0.0

        self.rest: tuple[Coupling, SchurSolver] | None = None
        if cross.coupling is not None:
            both = [own @ inverse.mT for own, inverse in zip(roots, self.inverses, strict=True)]
            self.lead_scale, right = both[0].mT, block_diagonal(*both[1:])
            coupling = Coupling(self.lead_scale, cross.coupling, right)
            inner = sparse.eye_array(right.shape[0], format="csr")
            if len(roots) > 2:
                whitener = block_diagonal(*self.inverses[1:])
                inner = right.T @ cross.rest @ right + whitener @ whitener.T
            others = [
                replace(g, columns=slice(g.columns.start - self.split, g.columns.stop - self.split))
                for g in self.layout.large[1:]
            ]
            self.schur = Schur(
                inner.tocsr(), coupling, others, partial(_flat, self.inverses, coupling)
            )
            solved = solver(self.schur)
            self.rest = coupling, solved
            self.log_det += solved.log_det
            self.log_det_error = solved.log_det_error

    def solve(self, columns: Array, tolerance: float = 1e-6) -> Array:
        """`M⁻¹ columns`."""
        result = np.empty(columns.shape)
        most = int(np.clip(CACHED_ENTRIES // len(columns), 8, SOLVE_COLUMNS))
        for span in spans(columns.shape[1], most):
            whitened = self.whitener @ columns[:, span]
            if self.rest is not None:
                (coupling, solver), (lead, rest) = self.rest, np.split(whitened, [self.split])
                rest[:] = solver.solve(rest - coupling.transposed_times(lead), tolerance)
                lead -= coupling.times(rest)
            result[:, span] = self.whitener.T @ whitened
        return result

    def inverse_blocks(self, *, rough: bool = False) -> list[Array]:
        """The diagonal blocks of M⁻¹: (levels, width, width) for each large grouping."""
        groupings = self.layout.large
        blocks = [np.zeros((g.levels, g.width, g.width)) for g in groupings]
        if self.rest is not None:
            coupling, solver = self.rest
            # With D for S's own blocks and F = I - D⁻¹S, those of S⁻¹ are D⁻¹ and those of F S⁻¹
            # F'. Probed so, a level with a tiny variance has an error that is tiny too.
            known = solver.block_inverses and block_diagonal(*solver.block_inverses)
            blocks[1:] = [each.copy() for each in solver.block_inverses or blocks[1:]]

            def level_sums(part: InversePart) -> list[Array]:
                left, right = part()
                lead = coupling.short_of_left(left)  # which is applied once, to the sum
                other = lead if right is left else coupling.short_of_left(right)
                if known is not None:
                    left, right = (x - known @ self.schur.times(x) for x in (left, right))
                sums = [level_products(*map(groupings[0].by_level, (lead, other)))]
                return sums + [
                    level_products(g.by_level(left), g.by_level(right))
                    for g in self.schur.groupings
                ]

            for sums in side_by_side(level_sums, solver.inverse_parts(rough)):
                for block, more in zip(blocks, sums, strict=True):
                    block += more
            blocks[0] = self.lead_scale @ blocks[0] @ self.lead_scale.mT
        blocks[0] += np.eye(groupings[0].width)
        return [i.mT @ (b + b.mT) @ i / 2 for i, b in zip(self.inverses, blocks, strict=True)]

    def leverage(self, parts: list[CrossProducts]) -> Array:
        """`tr(M⁻¹ Λ'Z'ZΛ)` over the rows of each of `parts`."""
        both = self.scale @ self.whitener.T
        lead = both[: self.split, : self.split]
        own = lead @ lead.T
        traces = np.array([(own * block_diagonal(part.blocks[0])).sum() for part in parts])

        def terms(left: Array, right: Array) -> list[float]:
            scaled = both @ left
            other = scaled if right is left else both @ right
            return [np.vdot(scaled, part.large_times(other)) for part in parts]

        return sum(map(np.array, self._over_inverse(terms, rough=True)), traces)

    def inverse_forms(self, rows: sparse.csr_array) -> Array:
        """`z'M⁻¹z` for each row z of `rows` (n, large columns)."""
        whitened = rows @ self.whitener.T
        lead = whitened[:, : self.split]
        forms = np.asarray((lead * lead).sum(axis=1))
        if self.rest is None:
            return forms
        # The solver's parts hold only within a component, so cut each row into its components.
        coupling, solver = self.rest
        of_lead = solver.component[coupling.by_lead_level.argmax(axis=1)].repeat(coupling.width)
        component = np.concatenate([of_lead, solver.component])
        entries = whitened.tocoo()
        keys = entries.row * np.int64(len(component)) + component[entries.col]
        owners, piece = np.unique(keys, return_inverse=True)
        pieces = sparse.csr_array(
            (entries.data, (piece, entries.col)), (len(owners), len(component))
        )

        def terms(left: Array, right: Array) -> Array:
            product = pieces @ left
            return np.vecdot(product, product if right is left else pieces @ right)

        sums = sum(self._over_inverse(terms, rough=False))
        return forms + np.bincount(owners // len(component), sums, len(forms))

    def over_off_diagonal[Result](self, use: Callable[[Array, Array], Result]) -> Iterator[Result]:
        """Apply `use` to pairs (large columns, n) whose `left @ right'` add up to M⁻¹ wherever a
        row links two groupings. An iterative solver's do so on average over the rows."""
        back = self.whitener.T
        return self._over_inverse(lambda left, right: use(back @ left, back @ right), rough=True)

    def _over_inverse[Result](
        self, use: Callable[[Array, Array], Result], rough: bool
    ) -> Iterator[Result]:
        """Apply `use` to the solver's parts of S⁻¹, carried over to the lead's columns too."""
        if self.rest is None:
            return iter(())
        coupling, solver = self.rest

        def lifted(columns: Array) -> Array:
            return np.concatenate([-(coupling.left @ coupling.short_of_left(columns)), columns])

        def used(part: InversePart) -> Result:
            left, right = part()
            whole = lifted(left)
            return use(whole, whole if right is left else lifted(right))

        return side_by_side(used, solver.inverse_parts(rough))


def _flat(inverses: list[Array], coupling: Coupling) -> Array:
    """Raising every user and lowering every film alike changes almost no fitted value. So these
    are the directions in which all levels of a grouping move together, the lead's included."""
    from scipy.linalg import block_diag

    lead, *others = (np.linalg.inv(each).mT.reshape(-1, each.shape[1]) for each in inverses)
    return np.hstack([block_diag(*others), coupling.transposed_times(lead)])

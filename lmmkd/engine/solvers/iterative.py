"""A solver that never forms S: deflated conjugate gradients, and a Lanczos log-determinant.

Scaled to a unit block diagonal, S is close to the identity except in a few directions: raising
every user and lowering every movie by the same amount changes almost nothing. Those directions are
solved exactly. The rest takes a handful of iterations, and adds so little to the log-determinant
that a few seeded probes estimate it (Kündig and Sigrist, 2025).

The probes are columns of one Hadamard matrix, so their error falls to nothing as they come to span
the space. A small problem can afford them all. It needs them too: with few levels the likelihood
is flat, and a little noise in its slope moves the optimum far.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lmmkd.engine.linalg import Array, block_diagonal, inverse_roots, matched_pairs
from lmmkd.engine.solvers.schur import InversePart, Schur
from lmmkd.errors import ModelError

FEWEST_PROBES = 16
FINE_PROBES = 256  # for standard errors of single levels
PROBE_BUDGET = 8_000_000  # probes times the entries that each is multiplied by
MAX_ITERATIONS = 2000
SINGLE_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Run:
    """Where conjugate gradients ended, and each iteration's step sizes and residual ratios."""

    solution: Array
    residual: Array
    steps: Array
    ratios: Array


class IterativeSolver:
    def __init__(self, schur: Schur) -> None:
        self.schur = schur
        self.component = np.zeros(schur.order, np.intp)

        blocks = schur.level_blocks()
        roots = [inverse_roots(each) for each in blocks]
        self.scale = block_diagonal(*roots)  # which makes those blocks the identity
        self.block_inverses: list[Array] | None = [root.mT @ root for root in roots]

        flat = self.scale @ (block_diagonal(*blocks) @ schur.flat())
        flat /= np.linalg.norm(flat, axis=0) + 1e-100
        directions, strengths, _ = np.linalg.svd(flat, full_matrices=False)
        self.coarse = directions[:, strengths > 1e-3]
        self.image = self._times(self.coarse)
        coarse_matrix = self.coarse.T @ self.image
        self.coarse_inverse = np.linalg.inv(coarse_matrix)
        # The error of a single-precision product, once scaling and deflation have magnified it.
        magnified = self.scale.diagonal().max() ** 2 * np.linalg.norm(self.coarse_inverse) ** 0.5
        self.rough_error = SINGLE_ROUNDING * magnified

        rng, available = np.random.default_rng(0), 1 << (schur.order - 1).bit_length()
        self.signs, self.which = rng.choice([-1.0, 1.0], schur.order), rng.permutation(available)
        entries = schur.coupling.middle.nnz + schur.inner.nnz + 10 * schur.order
        count = min(max(PROBE_BUDGET // entries, FEWEST_PROBES), available)
        self.probes = self._probes(slice(count))
        run = self._conjugate_gradients(self.probes, 1e-4)
        self.solved_probes = run.solution
        # log x is nearly x - 1, whose trace is known. Only the difference is left to chance.
        linear = len(coarse_matrix) - np.vdot(self.image @ self.coarse_inverse, self.image)
        remainders = _log_less_linear(run.steps, run.ratios) * (self.probes**2).sum(axis=0)
        exact = (
            -2 * np.log(self.scale.diagonal()).sum() + np.linalg.slogdet(coarse_matrix)[1] + linear
        )
        self.log_det = float(exact + remainders.mean())
        self.log_det_error = float(remainders.std() * np.sqrt(1 / count - 1 / available))

    def solve(self, columns: Array, tolerance: float) -> Array:
        scaled = self.scale @ columns
        coarse = self.coarse_inverse @ (self.coarse.T @ scaled)
        fine = self._conjugate_gradients(_less(scaled, self.image @ coarse), tolerance).solution
        return self.scale.T @ (self.coarse @ coarse + self._conjugate_to_coarse(fine))

    def inverse_parts(self, rough: bool) -> list[InversePart]:
        solved = self.probes.shape[1]
        count = solved if rough else min(max(solved, FINE_PROBES), len(self.which))

        def coarse_part() -> tuple[Array, Array]:
            coarse = self.scale.T @ self.coarse
            return coarse @ self.coarse_inverse, coarse

        def probed_part(start: int) -> tuple[Array, Array]:
            probes, solutions = self.probes, self.solved_probes
            if start:
                probes = self._probes(slice(start, min(start + FEWEST_PROBES, count)))
                solutions = self._conjugate_gradients(probes, 1e-2).solution
            left, right = (self.scale.T @ self._conjugate_to_coarse(x) for x in (solutions, probes))
            return left / count, right

        starts = [0, *range(solved, count, FEWEST_PROBES)]
        return [coarse_part, *(partial(probed_part, start) for start in starts)]

    def _probes(self, span: slice) -> Array:
        odd = np.bitwise_count(np.arange(self.schur.order)[:, None] & self.which[span]) % 2
        signs = self.signs[:, None] * (1.0 - 2 * odd)
        return _less(signs, self.coarse @ (self.coarse.T @ signs))

    def _times(self, columns: Array, rough: bool = False) -> Array:
        return self.scale @ self.schur.times(self.scale.T @ columns, rough=rough)

    def _conjugate_to_coarse(self, columns: Array) -> Array:
        return columns - self.coarse @ (self.coarse_inverse @ (self.image.T @ columns))

    def _conjugate_gradients(self, columns: Array, tolerance: float) -> Run:
        def times(direction: Array) -> Array:
            return self._times(self._conjugate_to_coarse(direction), tolerance > self.rough_error)

        return conjugate_gradients(times, columns, tolerance)


def conjugate_gradients(times: Callable[[Array], Array], columns: Array, tolerance: float) -> Run:
    """Solve for `columns` (order, ...), with the matrix that `times` multiplies by."""
    solution, residual, direction = np.zeros_like(columns), columns.copy(), columns.copy()
    size = matched_pairs(residual, residual)
    enough = tolerance**2 * size
    steps: list[Array] = []
    ratios: list[Array] = []
    while (size > enough).any() or not steps:
        if len(steps) == MAX_ITERATIONS:
            raise ModelError("The iterative solver did not converge. Try --solver dense.")
        image = times(direction)
        going = size > enough
        step = np.divide(size, matched_pairs(direction, image), np.zeros_like(size), where=going)
        solution += step * direction
        residual -= step * image
        previous, size = size, matched_pairs(residual, residual)
        ratio = np.divide(size, previous, np.zeros_like(size), where=going)
        direction *= ratio
        direction += residual
        steps.append(step)
        ratios.append(ratio)
    return Run(solution, residual, np.array(steps), np.array(ratios))


def _log_less_linear(steps: Array, ratios: Array) -> Array:
    """`z'(log S - S + I)z / z'z` for each probe, from the Lanczos matrix that CG implies."""
    taken, at = (steps > 0).T, np.arange(len(steps))  # once done, a probe is padded with ones
    steps, ratios = np.where(taken, steps.T, 1), ratios.T[:, :-1] * taken[:, 1:]
    lanczos = np.zeros((*steps.shape, len(at)))
    lanczos[:, at, at] = 1 / steps
    lanczos[:, at[1:], at[1:]] += ratios / steps[:, :-1]
    lanczos[:, at[1:], at[:-1]] = np.sqrt(ratios) / steps[:, :-1]
    values, vectors = np.linalg.eigh(lanczos)
    return np.vecdot(vectors[:, 0] ** 2, np.log(values) - values + 1)


def _less(columns: Array, part: Array) -> Array:
    """The difference, but zero where it is only rounding error, which CG could not solve for."""
    left = columns - part
    return left * (matched_pairs(left, left) > 1e-20 * matched_pairs(columns, columns))

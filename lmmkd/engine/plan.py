"""Choosing how to solve a model from its estimated time and memory, before allocating either."""

import numpy as np
from scipy import sparse

from lmmkd.choices import Solver
from lmmkd.engine.crossproducts import CrossProducts
from lmmkd.engine.layout import Shape
from lmmkd.engine.solvers.direct import DenseSolver, SparseSolver
from lmmkd.engine.solvers.iterative import IterativeSolver
from lmmkd.engine.solvers.schur import SolverFactory
from lmmkd.memory import check_memory, memory_limit

SOLVERS: dict[str, SolverFactory] = {
    "dense": DenseSolver,
    "sparse": SparseSolver,
    "iterative": IterativeSolver,
}

FLOPS = 1e11  # of dense BLAS on a laptop; only its ratio to the time limit matters
DENSE_SECONDS = 20.0
FACTOR_ONCE_FROM = 4500  # columns of a dense block


def count_large(shapes: tuple[Shape, ...]) -> int:
    """How many of the groupings, which come largest first, to keep out of the dense matrix T."""
    sizes = [shape.size for shape in shapes]
    entries = [_n_variables(shape) for shape in shapes]
    if sum(sizes) <= 40:
        return 0
    count = next(count for count in range(1, len(sizes) + 1) if sum(sizes[count:]) <= 64)
    # The more parameters a series has, the longer it is, and the larger a T is worth having.
    parameters = sum(entries[:count])
    if parameters > 3 and sum(sizes[1:]) <= 110 and entries[0] <= 10:
        return 1
    if parameters <= 6 or sum(sizes) > 1000:
        return count
    # T is exact with one large grouping too, and smaller, but has a slope for each parameter.
    is_cheaper = (entries[0] + 2) * sum(sizes[1:]) ** 3 < 2 * sum(sizes) ** 3
    return int(is_cheaper and shapes[0].width == 1)


def choose_solver(cross: CrossProducts, asked: Solver) -> Solver:
    """The name of the solver for what is left after the lead."""
    if cross.coupling is None:
        return "dense"
    order, matrix_bytes = cross.coupling.shape[1], 8 * cross.coupling.shape[1] ** 2
    if asked == "dense":
        check_memory(2 * matrix_bytes, f"A dense block of order {order:,}", "Use --solver auto.")
    if asked != "auto":
        return asked
    if _sparse_flops(cross) < order**3 / 100:
        return "sparse"
    seconds = (order**3 + 20 * cross.coupling.nnz * order) / FLOPS
    affordable = seconds < DENSE_SECONDS and 2 * matrix_bytes < memory_limit() / 4
    return "dense" if affordable else "iterative"


def factors_once(cross: CrossProducts, solver: Solver) -> bool:
    """Whether to search with the iterative solver, and factor only for the exact value at the end.

    The slope of a determinant needs the factor's inverse, which costs twice what the factor does.
    """
    large = cross.coupling is not None and cross.coupling.shape[1] >= FACTOR_ONCE_FROM
    return large and solver == "dense"


def _sparse_flops(cross: CrossProducts) -> float:
    """A bound on the work of a sparse factorization: that of its envelope, once reordered.

    A level's columns fill each other in, so the pattern is that of the levels.
    """
    assert cross.coupling is not None and cross.rest is not None
    lead, *others = cross.layout.large
    widths = np.concatenate([np.full(grouping.levels, grouping.width) for grouping in others])
    starts = cross.coupling.indptr[:: lead.width]
    if np.square(np.diff(starts), dtype=float).sum() > min(widths.sum() ** 2, 5e7):
        return np.inf
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    level = np.arange(len(widths)).repeat(widths)
    of_level = sparse.csr_array((np.ones(len(level)), level, np.arange(len(level) + 1)))
    links = np.ones(cross.coupling.nnz), level[cross.coupling.indices], starts.copy()
    shared = sparse.csr_array(links, (lead.levels, len(widths)))
    pattern = (shared.T @ shared + of_level.T @ abs(cross.rest) @ of_level).tocoo()
    position = np.argsort(reverse_cuthill_mckee(pattern.tocsr(), symmetric_mode=True))
    first = np.arange(len(position))
    np.minimum.at(first, position[pattern.row], position[pattern.col])
    fronts = np.cumsum(np.bincount(first, minlength=len(first)) - 1)
    return float(np.square(fronts + 1, dtype=float).sum() * widths.max() ** 3)


def working_bytes(shapes: tuple[Shape, ...], cells: int, n_patterns: int, n_fixed: int) -> float:
    """About the most memory that a fit holds at once, the solver's own block aside."""
    n_large = count_large(shapes)
    order = sum(shape.size for shape in shapes[n_large:]) + n_fixed + 1
    entries = sum(map(_n_variables, shapes[:n_large]))
    widths = sum(1 if shape.slots else shape.width for shape in shapes[:n_large])
    columns = sum(shape.size for shape in shapes[:n_large])
    return 8.0 * (
        3 * n_patterns * n_fixed
        + cells * (4 + widths**2)
        + columns * order * (6 + 2 * entries)
        + order**2 * (12 + 3 * (1 + entries) ** 2)
    )


def _n_variables(shape: Shape) -> int:
    """How many a series would need for this grouping."""
    if shape.strata:
        return len(shape.strata)
    shared = len(shape.slots[0]) if shape.slots else shape.width
    return shared * (shared + 1) // 2 + bool(shape.slots)

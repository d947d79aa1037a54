"""Many responses on one design, fitted as a batch.

An exact surface is a weighted sum of products of the design's columns. They are formed once, and
each response adds only its own last row to them.
"""

from functools import partial

import numpy as np

from lmmkd.arrays import Array
from lmmkd.engine import plan
from lmmkd.engine.crossproducts import Responses, cross_products
from lmmkd.engine.design import Design
from lmmkd.engine.gaussian import scouting
from lmmkd.engine.gaussian.objective import Goal
from lmmkd.engine.gaussian.one_grouping import NoLargeGrouping, OneLargeGrouping
from lmmkd.engine.gaussian.system import TEST
from lmmkd.engine.optimize import newton
from lmmkd.engine.threads import blas_threads, side_by_side, spans
from lmmkd.families.gaussian.problem import Problem
from lmmkd.families.gaussian.uncertainty import uncertainty_at
from lmmkd.model.likelihood import Batch
from lmmkd.model.specification import CodedCells

BATCH_ENTRIES, MOST_MEMBERS = 500_000, 500  # so that a batch's working arrays stay in cache
LEAST_START = 0.05  # of a variance, relative to the residual's
MOST_SMALL_COLUMNS = 150  # with more in T, a series of its own is quicker for each response
TOLERANCE = TEST.search / 10


def fitted_together(
    rows: CodedCells, responses: Array, reml: bool, near: Array
) -> list[Batch] | None:
    """For `responses` (rows, B), from the root `near` (K, K). None if the design has no exact
    surface that is cheap."""
    problem = Problem(rows)
    with blas_threads():
        reduction = _exact_reduction(problem.design)
    if reduction is None or problem.confounded:
        return None
    layout, (_, terms, order, _) = reduction.surface.layout, reduction.surface.products.shape
    start = layout.root((near @ near.T)[None], LEAST_START)[0]
    entries = len(responses) + (order**2 + 4 * terms) * (2 + layout.n_large_parameters)
    size = int(np.clip(BATCH_ENTRIES // entries, 1, MOST_MEMBERS))
    batches = [responses[:, span] for span in spans(responses.shape[1], size)]
    with blas_threads():
        return list(side_by_side(partial(_batch, problem, reduction, start, reml), batches))


def _exact_reduction(design: Design) -> OneLargeGrouping | NoLargeGrouping | None:
    """Eliminating the lead pays in a batch, even where a single fit is too small to gain by it."""
    sizes = [shape.size for shape in design.shapes]
    if sizes and sum(sizes[1:]) <= MOST_SMALL_COLUMNS:
        parts = [cross_products(own, design.layout(1)) for own in design.by_spread()]
        if found := OneLargeGrouping.if_cheap(parts):
            return found
    if sum(sizes) <= MOST_SMALL_COLUMNS or not plan.count_large(design.shapes):
        return NoLargeGrouping(
            [cross_products(own, design.layout(0)) for own in design.by_spread()]
        )
    return None


def _batch(
    problem: Problem,
    reduction: OneLargeGrouping | NoLargeGrouping,
    start: Array,
    reml: bool,
    responses: Array,
) -> Batch:
    design, layout = problem.design, reduction.surface.layout
    least_squares, residuals = problem.residuals_of(responses)
    products = _products(design, residuals)
    rows = reduction.last_rows(Responses(*np.split(products, [layout.n_large_columns], axis=1)))
    surface = reduction.surface.with_responses(rows)
    starts = np.broadcast_to(start, (len(rows), *start.shape))
    point = newton.minimise(surface, starts, Goal(reml), tolerance=TOLERANCE, scoring_steps=1)
    if scouting.is_thin(design):
        point = scouting.best_optima(surface, point, Goal(reml), TOLERANCE)
    # Rounding error is all that is left of a response that the model explains exactly.
    has_noise = point.variance > 1e-24 * np.square(responses).mean(axis=0)
    fitted = point.converged & has_noise & ~problem.unbounded(point)
    point.root[~fitted] = layout.plain_start()
    point = problem.settled(point)
    members, df = np.flatnonzero(fitted), problem.coded.specification.formula.df
    return Batch(
        fitted,
        problem.values(point[members], least_squares[members]),
        point.deviance[members] + problem.deviance_offset(reml),
        partial(uncertainty_at, surface, point[members], members, reml, df),
    )


def _products(design: Design, responses: Array) -> Array:
    """`[Z X y]'y` over each spread's rows: (spreads, columns, B)."""
    matrices, found = [columns.matrix().T for columns in (*design.random, design.fixed)], []
    for spread in range(design.n_spreads):
        weight = (
            design.weight if design.spread is None else design.weight * (design.spread == spread)
        )
        weighted = weight[:, None] * responses
        *of_z, of_patterns = (matrix @ weighted for matrix in matrices)
        squares = np.einsum("nb,nb->b", weighted, responses)
        found.append(np.vstack([*of_z, design.patterns.T @ of_patterns, squares]))
    return np.array(found)

"""Searching from many starts, where the likelihood may have several optima.

Each direction in which groups can differ adds a term `log(1 + λψ) + z² / (1 + λψ)` to the deviance,
which has one minimum of its own. With many directions of like information λ these merge into one
valley. With few, or with weights that spread λ over orders of magnitude, a precise direction may
pull a variance to zero while a vague one pulls it far out, and a search finds only the nearer.

Not every lower deviance is a better fit. Where levels have their own spreads, the random effects
can pass through all of a small level's rows. That spread then vanishes, and if two of the rows are
alike the deviance falls without end. Such a spike says nothing of the level, and is passed over.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from lmmkd.engine.crossproducts import cross_products
from lmmkd.engine.design import Design
from lmmkd.engine.gaussian.objective import Goal, Point
from lmmkd.engine.gaussian.one_grouping import NoLargeGrouping
from lmmkd.engine.gaussian.surface import Surface
from lmmkd.engine.layout import Layout
from lmmkd.engine.linalg import Array
from lmmkd.engine.optimize import newton

FEW_ROWS, FEW_ROWS_A_COLUMN = 100, 4
MOST_COLUMNS = 2000  # of Z; with more, so many directions leave one valley
MOST_STARTS, STARTS_IN_A_BATCH = 24, 8
BUDGET = 50_000_000  # starts times the cube of T's order
ROUGH = 1e-4  # the deviance that a scout may leave to gain
COLLAPSED = 1e-6  # the least of the levels' variances over the greatest


def is_thin(design: Design) -> bool:
    columns = sum(shape.size for shape in design.shapes)
    return 0 < columns <= MOST_COLUMNS and bool(has_few_rows(design)) and not _is_balanced(design)


def has_few_rows(design: Design, slice_of: Array | None = None) -> Array:
    """Whether the rows, counted as Kish counts weighted ones, are few for their groups: all of
    them, or those of each slice."""
    total: Callable[[Array], Array] = np.sum if slice_of is None else partial(np.bincount, slice_of)
    enough = max(FEW_ROWS, FEW_ROWS_A_COLUMN * sum(shape.size for shape in design.shapes))
    return total(design.weight) ** 2 < enough * total(design.weight**2 / design.count)


def _is_balanced(design: Design) -> bool:
    """Whether there are only random intercepts, of levels that weigh alike, and least squares is
    the best fit at any variances: `ZZ'X` lies in the span of X, as in a planned experiment."""
    if design.n_spreads > 1 or any(
        shape.n_parameters > 1 + bool(shape.slots) for shape in design.shapes
    ):
        return False
    x, images = design.patterns[design.pattern], []
    for columns in design.random:
        if columns.values is not None or np.ptp(columns.sums(design.weight)) > 1e-9:
            return False
        sums = columns.matrix().T @ (design.weight[:, None] * x)
        of_levels = sums.reshape(columns.shape.levels, columns.shape.width, -1).sum(axis=1)
        images += [sums[columns.codes], of_levels[columns.level]]
    image = np.hstack(images)
    return np.allclose(x @ np.linalg.lstsq(x, image)[0], image)


def dense_surface(design: Design) -> Surface | None:
    """With every grouping in T, so that it holds everywhere; None if that is too slow to scout."""
    order = sum(shape.size for shape in design.shapes) + design.patterns.shape[1]
    if 3 * order**3 > BUDGET:
        return None
    return NoLargeGrouping(
        [cross_products(rows, design.layout(0)) for rows in design.by_spread()]
    ).surface


def better_start(surface: Surface, found: Point, reml: bool) -> Array | None:
    """The root (K, K) of a better optimum than the one `found`, if starts far apart lead to any."""
    terms, order = surface.products.shape[1:3]
    count = min(MOST_STARTS, BUDGET // (order**3 + 20 * terms * order**2))
    if count < 2:
        return None
    starts = np.concatenate([found.root, _far_apart(surface.layout, count)])
    ends = newton.minimise(surface, starts, Goal(reml), tolerance=ROUGH)
    deviance = sound_deviance(surface.layout, ends)
    return ends.root[deviance.argmin()] if deviance.min() < deviance[0] - 2 * ROUGH else None


def best_optima(surface: Surface, found: Point, goal: Goal, tolerance: float) -> Point:
    """For a batch: the optima `found`, or any better ones that starts far apart lead to."""
    layout, roots = surface.layout, found.root.copy()
    least = sound_deviance(layout, found)
    for start in _far_apart(layout, STARTS_IN_A_BATCH):
        ends = newton.minimise(surface, np.broadcast_to(start, roots.shape), goal, tolerance=ROUGH)
        deviance = sound_deviance(layout, ends)
        better = deviance < least - 2 * ROUGH
        roots[better], least[better] = ends.root[better], deviance[better]
    return newton.minimise(surface, roots, goal, tolerance=tolerance)


def sound_deviance(layout: Layout, point: Point) -> Array:
    """The deviance (B,), or infinity where a level's spread has collapsed."""
    return np.where(has_collapsed(layout, point), np.inf, point.deviance)


def has_collapsed(layout: Layout, point: Point) -> Array:
    spreads = layout.spreads(point.root)
    return spreads.min(axis=1) < COLLAPSED * spreads.max(axis=1)


def _far_apart(layout: Layout, count: int) -> Array:
    """Roots (count, K, K) whose effects range from nothing to several times the noise."""
    rng, size = np.random.default_rng(0), layout.n_effects
    scales = rng.permuted(
        np.resize([0.01, 4.0, 0.15, 1.0], (size, count)).reshape(size, count), axis=1
    ).T
    scales[:2], scales[:, : layout.n_spreads - 1] = [[3.0], [0.01]], 1.0
    mixing = rng.normal(size=(count, size, size)) + np.eye(size)
    mixing *= layout.matrix(np.ones(layout.n_parameters))
    return scales[..., None] * mixing / np.linalg.norm(mixing, axis=2, keepdims=True)

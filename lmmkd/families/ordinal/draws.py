"""Bootstrap refits: to simulated ratings, or to resampled users or rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lmmkd.arrays import Array
from lmmkd.engine.design import Design, RandomColumns
from lmmkd.engine.laplace.deviance import Deviance
from lmmkd.engine.laplace.optimum import estimate
from lmmkd.engine.laplace.search import Position
from lmmkd.families.ordinal.problem import Problem
from lmmkd.model.likelihood import Draws
from lmmkd.progress import Progress

if TYPE_CHECKING:
    from lmmkd.families.ordinal.likelihood import OrdinalLikelihood


def simulated(fit: OrdinalLikelihood, draws: int, seed: int, progress: Progress) -> Draws:
    problem, place = fit.problem, fit.optimum.place
    design, noise = problem.design, problem.noise(place.fixed, place.root)
    offset = (design.patterns @ fit.estimates.coefficients)[design.pattern]
    spread = np.zeros(len(offset), int) if design.spread is None else design.spread
    roots = [grouping.roots(place.root) for grouping in design.layout(0).groupings]
    rows = np.maximum(design.weight.round(), 1).astype(np.int64)

    def draw(rng: np.random.Generator) -> Design:
        eta = offset.copy()
        for columns, own in zip(design.random, roots, strict=True):
            eta += columns.times((own @ rng.normal(size=(*own.shape[:2], 1))).ravel())
        counts = rng.multinomial(rows, noise.chances(eta, spread).clip(0, 1))
        cell, category = np.nonzero(counts)
        weight = counts[cell, category] * (design.weight / rows)[cell]
        return replace(design.taking(cell), response=category, weight=weight)

    return _refitted(fit, problem, draw, draws, seed, progress)


def resampled(
    fit: OrdinalLikelihood,
    problem: Problem,
    unit: Array | None,
    draws: int,
    seed: int,
    progress: Progress,
) -> Draws:
    design = problem.design

    def of_rows(rng: np.random.Generator) -> Design:
        counts = rng.multinomial(int(design.count.sum()), design.count / design.count.sum())
        cells = np.flatnonzero(counts)
        return replace(design.taking(cells), weight=(design.weight * counts / design.count)[cells])

    if unit is None:
        return _refitted(fit, problem, of_rows, draws, seed, progress)
    n_units, within = int(unit.max()) + 1, [columns.lies_within(unit) for columns in design.random]

    def of_units(rng: np.random.Generator) -> Design:
        copies = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)[unit]
        cells = np.arange(len(unit)).repeat(copies)
        copy = np.arange(len(cells)) - (np.cumsum(copies) - copies)[cells]
        drawn = design.taking(cells)
        each = zip(drawn.random, within, strict=True)
        return replace(drawn, random=tuple(_told_apart(c, copy) if own else c for c, own in each))

    return _refitted(fit, problem, of_units, draws, seed, progress)


def _told_apart(columns: RandomColumns, copy: Array) -> RandomColumns:
    """With a level for each copy of a level. They keep their order, so strata stay together."""
    most, shape = int(copy.max()) + 1, columns.shape
    keys, level = np.unique(columns.level * np.int64(most) + copy, return_inverse=True)
    sizes = np.diff(np.searchsorted(keys // most, np.cumsum([0, *(n for n, _ in shape.strata)])))
    strata = tuple((int(n), value) for n, (_, value) in zip(sizes, shape.strata, strict=True))
    codes = level * shape.width + columns.codes % shape.width if shape.slots else level
    return RandomColumns(
        replace(shape, levels=len(keys), strata=strata), codes.astype(np.int32), columns.values
    )


def _refitted(
    fit: OrdinalLikelihood,
    problem: Problem,
    draw: Callable[[np.random.Generator], Design],
    draws: int,
    seed: int,
    progress: Progress,
) -> Draws:
    """A draw that lacks a category is fitted without it. The thresholds on its two sides are then
    one, and that next to a missing end is not estimated."""
    start, rank = fit.optimum.place, problem.coded.specification.rank
    fixed, roots = np.tile(start.fixed, (draws, 1)), np.tile(start.root, (draws, 1, 1))
    converged, unseen = np.zeros(draws, bool), np.zeros((draws, rank, rank))
    for at, rng in enumerate(np.random.default_rng(seed).spawn(draws)):
        progress("Bootstrap", at, draws)
        design = draw(rng)
        present = np.bincount(design.response, minlength=problem.n_categories) > 0
        place = np.cumsum(present) - 1
        if place[-1] < 1 or not all(n for s in design.shapes for n, _ in s.strata):
            continue
        thresholds = start.fixed[rank:][np.flatnonzero(present)[:-1]]
        near = np.concatenate([start.fixed[:rank], thresholds - thresholds.mean()])
        deviance = Deviance(
            replace(design, response=place[design.response]), problem.link, fit.solver
        )
        found = estimate(
            deviance, Position(near, start.root, hessian=start.hessian if present.all() else None)
        )
        padded = np.concatenate([[np.nan], found.fixed[rank:], [np.nan]])
        fixed[at] = np.concatenate([found.fixed[:rank], padded[place[:-1] + 1]])
        roots[at], converged[at] = found.root, found.converged
        x = design.patterns[np.bincount(design.pattern, minlength=len(design.patterns)) > 0]
        if len(x) < len(design.patterns):
            values, axes = np.linalg.eigh(x.T @ x)
            flat = axes[:, values < 1e-10 * values[-1]]
            unseen[at] = flat @ flat.T
    progress("Bootstrap", draws, draws)
    return Draws(problem.values(fixed, roots), converged, unseen)

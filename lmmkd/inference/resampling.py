"""The case bootstrap: draw users with replacement, each with all of their rows, and refit.

A user who is drawn twice counts as two users, and so does any group that lies within them.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lmmkd.engine import newton
from lmmkd.engine.crossproducts import Design, RandomColumns
from lmmkd.engine.layout import Shape
from lmmkd.engine.linalg import Array
from lmmkd.engine.objective import Goal, Point
from lmmkd.engine.reweighting import Reweighting, can_reweight, split_span
from lmmkd.engine.system import DRAW, System
from lmmkd.engine.threads import blas_threads, side_by_side, spans
from lmmkd.errors import ModelError
from lmmkd.inference.parameters import Parameters
from lmmkd.model.columns import as_labels
from lmmkd.model.fitting import Solution, settled
from lmmkd.model.problem import state
from lmmkd.model.result import Model
from lmmkd.progress import Progress


def unit_of(model: Model) -> str:
    """The column to resample: the users, or in a table with none the largest grouping."""
    largest = next(iter(model.solution.problem.groupings[0].parts))
    user = model.rows.source.roles.user or largest
    return next((key for key in model.rows.needs.keys if key.casefold() == user.casefold()), user)


def case_draws(
    model: Model, parameters: Parameters, draws: int, seed: int, progress: Progress
) -> Array:
    """Each draw's estimates (draws, parameters); NaN for any that a draw cannot estimate."""
    solution, name = model.solution, unit_of(model)
    if name not in model.rows.needs.keys:
        problem = state(solution.problem.formula, model.rows.also_by(name).tally())
        if problem.n_obs != model.n_obs:
            raise ModelError(f"Some rows have no {name}, so they cannot be resampled by it.")
        solution, parameters = (
            replace(solution, problem=problem),
            replace(parameters, problem=problem),
        )
    design, unit = solution.problem.design, as_labels(solution.problem.cells.columns[name]).codes
    units, rng = int(unit.max()) + 1, np.random.default_rng(seed)

    def copies(count: int) -> Array:
        drawn = rng.integers(units, size=(count, units))
        return np.array([np.bincount(row, minlength=units) for row in drawn])

    within = [columns.lies_within(unit) for columns in design.random]
    unit_is_lead = within[0] and design.shapes[0].levels == units
    refitter: _Reweighted | _Rebuilt = _Rebuilt(solution, unit, within)
    if not any(within[unit_is_lead:]) and can_reweight(design, unit_is_lead):
        refitter = _Reweighted(solution, unit, unit_is_lead)

    estimates, rows = (
        np.empty((draws, len(parameters.names))),
        solution.problem.in_basis(parameters.rows),
    )
    progress("Bootstrap", 0, draws)
    with blas_threads():
        for batch in spans(draws, refitter.batch_size):
            refits, unseen = refitter.refit(copies(batch.stop - batch.start))
            values = parameters.at(solution, settled(solution.problem, refits))
            values[:, : len(rows)][
                np.abs(rows @ unseen).max(axis=2) > 1e-6 * np.abs(rows).max(axis=1)
            ] = np.nan
            values[~refits.converged] = np.nan
            estimates[batch] = values
            progress("Bootstrap", batch.stop, draws)
    return estimates


class _Reweighted:
    """Where a draw only changes how often each user counts, many draws make one batch."""

    def __init__(self, solution: Solution, unit: Array, unit_is_lead: bool) -> None:
        design = solution.problem.design
        self.solution = solution
        self.reweighting = Reweighting(
            design, design.random[0].codes if unit_is_lead else unit, unit_is_lead=unit_is_lead
        )
        self.batch_size = int(np.clip(8_000_000 // self.reweighting.entries, 1, 500))

    def refit(self, copies: Array) -> tuple[Point, Array]:
        surface, restriction, unseen = self.reweighting.problems(copies)
        start, goal = (
            self.solution.point.root.repeat(len(copies), axis=0),
            Goal(self.solution.reml, restriction),
        )
        return newton.minimise(surface, start, goal, tolerance=DRAW.search, scoring_steps=1), unseen


class _Rebuilt:
    """Otherwise each draw is a design of its own."""

    batch_size = 8

    def __init__(self, solution: Solution, unit: Array, within: list[bool]) -> None:
        self.solution, self.unit, self.within = solution, unit, within
        # A draw needs no exact likelihood, only its optimum, so a large dense block would not pay.
        self.solver, coupling = solution.system.solver, solution.system.cross.coupling
        if self.solver == "dense" and coupling is not None and coupling.shape[1] > 500:
            self.solver = "iterative"

    def refit(self, copies: Array) -> tuple[Point, Array]:
        points, unseen = zip(*side_by_side(self._refit_one, list(copies)), strict=True)
        return Point.joined(list(points)), np.array(unseen)

    def _refit_one(self, copies: Array) -> tuple[Point, Array]:
        design = self.solution.problem.design
        cells = np.repeat(np.arange(len(self.unit)), copies[self.unit])
        copy = np.arange(len(cells)) - np.searchsorted(cells, cells)
        random = tuple(self._random(design, cells, copy, copies))
        x, pattern = design.patterns, design.pattern[cells]
        # A draw may miss every user of a rare level, and then has fewer fixed effects.
        (seen,), (unseen,) = split_span((x.T * np.bincount(pattern, minlength=len(x)) @ x)[None])
        seen = seen[:, seen.any(axis=0)]
        sums = (design.response, design.weight, design.spread, design.count)
        drawn = Design(x @ seen, pattern, random, *(values[cells] for values in sums))
        _, point = System.of(drawn, self.solver).fit(self.solution.reml, self.solution.root, DRAW)
        return replace(point, fixed=point.fixed @ seen.T), unseen

    def _random(
        self, design: Design, cells: Array, copy: Array, copies: Array
    ) -> Iterator[RandomColumns]:
        for columns, within in zip(design.random, self.within, strict=True):
            drawn = columns.taking(cells)
            if within:
                of_level = np.zeros(columns.shape.levels, np.intp)
                of_level[columns.codes] = copies[self.unit]
                codes = (np.cumsum(of_level) - of_level)[drawn.codes] + copy
                shape = Shape(int(of_level.sum()), columns.shape.blocks)
                drawn = RandomColumns(shape, codes.astype(np.int32), drawn.values)
            yield drawn

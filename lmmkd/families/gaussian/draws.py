"""Bootstrap refits: to simulated responses, or to resampled users or rows."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lmmkd.arrays import Array
from lmmkd.engine.gaussian.bootstrap.sampling import Sampler
from lmmkd.engine.gaussian.bootstrap.units import Original, refitter_for
from lmmkd.engine.gaussian.objective import Goal, Point
from lmmkd.engine.gaussian.system import DRAW, Reduction
from lmmkd.engine.threads import blas_threads, spans
from lmmkd.families.gaussian.problem import Problem
from lmmkd.model.likelihood import Draws
from lmmkd.progress import Progress

if TYPE_CHECKING:
    from lmmkd.families.gaussian.likelihood import GaussianLikelihood

BATCH_ENTRIES = 4_000_000


def simulated(fit: GaussianLikelihood, draws: int, seed: int, progress: Progress) -> Draws:
    system, point, refits = fit.system, fit.point, []
    expansions: list[Reduction] = []  # the draws that stray do so in the same few directions
    columns = system.layout.n_large_columns + system.surface.products[0, :, 0].size
    batches = spans(draws, int(np.clip(BATCH_ENTRIES // columns, 32, 1000)))
    progress("Bootstrap", 0, draws)
    with blas_threads():
        sampler = Sampler(system, fit.problem.design, point.root[0])
        for batch, rng in zip(
            batches, np.random.default_rng(seed).spawn(len(batches)), strict=True
        ):
            start = point.root.repeat(batch.stop - batch.start, axis=0)
            responses = sampler.draw(rng, len(start))
            found = system.minimise(
                start, Goal(fit.reml), DRAW, responses=responses, expansions=expansions
            )
            refits.append(found.without_derivatives())
            progress("Bootstrap", batch.stop, draws)
    found = Point.joined(refits)
    found.fixed = point.fixed + np.sqrt(point.variance) * found.fixed
    found.variance *= point.variance
    return Draws(fit.problem.values(fit.problem.settled(found)), found.converged)


def resampled(
    fit: GaussianLikelihood,
    problem: Problem,
    unit: Array | None,
    draws: int,
    seed: int,
    progress: Progress,
) -> Draws:
    design, rng = problem.design, np.random.default_rng(seed)
    of_rows = unit is None
    if unit is None:  # a unit is one of a cell's identical rows, and a draw has any number of it
        unit, usual = np.arange(len(design.count)), design.count.astype(np.int64)
        design = replace(design, weight=design.weight / usual, count=np.ones(len(usual)))
    else:
        usual = np.ones(int(unit.max()) + 1, np.int64)
    total, owner = int(usual.sum()), np.arange(len(usual)).repeat(usual)

    def copies(count: int) -> Array:
        if total > 10 * len(usual):
            return rng.multinomial(total, usual / total, count)
        return np.array(
            [
                np.bincount(owner[row], minlength=len(usual))
                for row in rng.integers(total, size=(count, total))
            ]
        )

    refits, unseen = [], []
    progress("Bootstrap", 0, draws)
    with blas_threads():
        original = Original(design, fit.system, fit.point, fit.reml, unit, usual, of_rows)
        refitter = refitter_for(original, draws)
        for batch in spans(draws, refitter.batch_size):
            found, projectors = refitter.refit(copies(batch.stop - batch.start))
            refits.append(found.without_derivatives())
            unseen.append(projectors)
            progress("Bootstrap", batch.stop, draws)
    found = problem.settled(Point.joined(refits))
    return Draws(problem.values(found), found.converged, np.concatenate(unseen), refitter.exact)

"""A design reduced to its cross-products, ready to be minimised again and again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from lmmkd.choices import Solver
from lmmkd.engine import newton, plan
from lmmkd.engine.backfit import backfit
from lmmkd.engine.classes import Classes
from lmmkd.engine.crossproducts import CrossProducts, Design, Responses, cross_products
from lmmkd.engine.expansion import Expansion
from lmmkd.engine.layout import layout_of
from lmmkd.engine.linalg import Array
from lmmkd.engine.objective import Goal, Point
from lmmkd.engine.surface import Surface
from lmmkd.engine.threads import blas_threads

MAX_EXPANSIONS = 200


@dataclass(frozen=True)
class Accuracy:
    """In units of deviance: how much a search may leave to gain, and a series may be off."""

    search: float
    series: float


FIT = Accuracy(search=1e-9, series=1e-4)
TEST = Accuracy(search=1e-6, series=1e-3)
PROFILE = Accuracy(search=1e-6, series=1e-2)  # of a rise of about 4
DRAW = Accuracy(search=1e-5, series=1e-1)  # far below the scatter between draws


class Reduction(Protocol):
    """A way to be rid of the large groupings."""

    exact: bool  # at every ψ; otherwise only near one
    log_det_error: float

    def surface(self) -> Surface: ...

    def last_rows(self, responses: Responses) -> Array: ...


class _NoneLarge:
    exact, log_det_error = True, 0.0

    def __init__(self, cross: CrossProducts) -> None:
        self.cross = cross

    def surface(self) -> Surface:
        return Surface(
            self.cross.layout, np.array([self.cross.n_rows]), self.cross.corner[None, None]
        )

    def last_rows(self, responses: Responses) -> Array:
        return responses.corner.T[:, None]


class _Narrowed:
    """Another model's reduction, for a model that lacks some of its small groupings."""

    def __init__(self, whole: Reduction, cross: CrossProducts, columns: Array) -> None:
        self.whole, self.cross, self.columns = whole, cross, columns
        self.exact, self.log_det_error = whole.exact, whole.log_det_error

    def surface(self) -> Surface:
        whole = self.whole.surface()
        products = whole.products[..., self.columns[:, None], self.columns]
        return replace(whole, layout=self.cross.layout, products=products)

    def last_rows(self, responses: Responses) -> Array:
        padded = np.zeros((self.columns[-1] + 1, responses.corner.shape[1]))
        padded[self.columns] = responses.corner
        return self.whole.last_rows(Responses(responses.border, padded))[..., self.columns]


class System:
    """Cross-products, and the reduction that holds at the latest fit."""

    def __init__(self, cross: CrossProducts, solver: Solver, reduction: Reduction | None = None):
        self.cross, self.layout, self.solver = cross, cross.layout, solver
        if reduction is None and not self.layout.large:
            reduction = _NoneLarge(cross)
        elif reduction is None and plan.has_few_classes(cross):
            reduction = Classes(cross)
        self.reduction = reduction

    @staticmethod
    def of(design: Design, solver: Solver = "auto") -> "System":
        with blas_threads():
            layout = layout_of(design.shapes, plan.count_large(design.shapes))
            cross = cross_products(design, layout)
            return System(cross, plan.choose_solver(cross, solver))

    def keeping(self, groupings: Sequence[int]) -> "System":
        """The system with only these groupings, all large ones among them. It shares the solves."""
        layout, n_large = self.layout, len(self.layout.large)
        kept = [layout.groupings[index].columns for index in groupings[n_large:]]
        columns = np.r_[(*kept, slice(layout.n_small_columns, len(self.cross.corner)))]
        shapes = tuple(layout.shapes[index] for index in groupings)
        cross = self.cross.keeping(layout_of(shapes, n_large), columns)
        assert self.reduction is not None
        return System(cross, self.solver, _Narrowed(self.reduction, cross, columns))

    def fit(
        self, reml: bool, start: Array | None = None, accuracy: Accuracy = FIT
    ) -> tuple["System", Point]:
        """The optimum, as a batch of one, and the system whose reduction holds there."""
        with blas_threads():
            first = self._first_guess() if start is None else start
            reductions = [self.reduction or self._expand(first)]
            scoring_steps = 2 if start is None else 0
            point = self._minimise(
                first[None], Goal(reml), accuracy, reductions, None, scoring_steps
            )
        return System(self.cross, self.solver, reductions[-1]), point

    def minimise(
        self,
        start: Array,
        goal: Goal,
        accuracy: Accuracy,
        *,
        responses: Responses | None = None,
        reductions: list[Reduction] | None = None,
    ) -> Point:
        """Optima from roots `start` (B, K, K), for a system that has been fitted.

        `reductions` gathers the expansions made on the way, for a caller who will come again.
        """
        assert self.reduction is not None
        reductions = [] if reductions is None else reductions
        if not reductions:
            reductions.append(self.reduction)
        with blas_threads():
            return self._minimise(
                start, goal, accuracy, reductions, responses, int(bool(responses))
            )

    @property
    def log_det_error(self) -> float:
        assert self.reduction is not None
        return self.reduction.log_det_error

    @cached_property
    def surface(self) -> Surface:
        assert self.reduction is not None
        return self.reduction.surface()

    def _minimise(
        self,
        start: Array,
        goal: Goal,
        accuracy: Accuracy,
        reductions: list[Reduction],
        responses: Responses | None,
        scoring_steps: int,
    ) -> Point:
        """Search on each reduction in turn, expanding again for members that have left them all."""

        def search(reduction: Reduction, members: Array, roots: Array) -> Point:
            surface = self.surface if reduction is self.reduction else reduction.surface()
            if responses is not None:
                surface = surface.with_responses(reduction.last_rows(responses[members]))
            return newton.minimise(
                surface,
                roots,
                goal[members],
                tolerance=accuracy.search,
                scoring_steps=scoring_steps,
            )

        best = search(reductions[0], np.arange(len(start)), start)
        for attempt in range(1, MAX_EXPANSIONS):
            pending = np.flatnonzero(best.error > accuracy.series)
            if not len(pending) or reductions[0].exact:
                break
            if attempt == len(reductions):
                reductions.append(
                    self._expand(best.root[_most_central(best.root[pending], pending)])
                )
            best[pending] = search(reductions[attempt], pending, best.root[pending])
        best.converged &= best.error <= accuracy.series
        return best

    def _expand(self, root: Array) -> Expansion:
        return Expansion(self.cross, root, plan.SOLVERS[self.solver])

    def _first_guess(self) -> Array:
        if self.reduction is None:
            return self.layout.root(backfit(self.cross)[None])[0]
        return np.eye(self.layout.n_effects) / 2


def _most_central(roots: Array, members: Array) -> int:
    """The member nearest the median, as the centre that is likely to serve the most."""
    sizes = np.linalg.norm(roots, axis=2)
    return int(members[np.abs(sizes - np.median(sizes, axis=0)).sum(axis=1).argmin()])

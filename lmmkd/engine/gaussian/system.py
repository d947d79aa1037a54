"""A design reduced to its cross-products, ready to be minimised again and again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from lmmkd.choices import Solver
from lmmkd.engine import plan
from lmmkd.engine.crossproducts import CrossProducts, Responses, cross_products, pooled
from lmmkd.engine.design import Design
from lmmkd.engine.gaussian import scouting
from lmmkd.engine.gaussian.objective import Goal, Point
from lmmkd.engine.gaussian.one_grouping import NoLargeGrouping, OneLargeGrouping
from lmmkd.engine.gaussian.series.expansion import Expansion
from lmmkd.engine.gaussian.start import backfit
from lmmkd.engine.gaussian.surface import Surface
from lmmkd.engine.layout import Layout, layout_of
from lmmkd.engine.linalg import Array
from lmmkd.engine.optimize import newton
from lmmkd.engine.threads import blas_threads

MAX_EXPANSIONS = 30  # for each member of a batch
AT_THE_EDGE = 0.02  # the most error that a series may keep for that reason
ERROR_A_ROW = 1e-9
FEW_LEVELS = 50
NOISY = 0.05  # an iterative determinant with more error than this would misplace an exact optimum


@dataclass(frozen=True)
class Accuracy:
    """In units of deviance: how much a search may leave to gain, and a series may be off.

    A series states its error with caution, and is usually about five times as close.
    """

    search: float
    series: float
    probes: int = 128  # at most, for the series' curvature
    kept: int = 64  # series that are held for later searches to reuse


FIT = Accuracy(search=1e-9, series=1e-4)
TEST = Accuracy(search=1e-6, series=5e-3)  # for a χ² to two decimals
PROFILE = Accuracy(search=1e-6, series=0.1)  # of a rise of about 4
DRAW = Accuracy(search=1e-5, series=3.0, probes=8, kept=8)


class Reduction(Protocol):
    """A way to be rid of the large groupings."""

    exact: bool  # at every ψ; otherwise only near one
    log_det_error: float
    surface: Surface

    def last_rows(self, responses: Responses) -> Array: ...


class _Narrowed:
    """Another model's reduction, for a model that lacks some of its small groupings."""

    def __init__(self, whole: Reduction, layout: Layout, columns: Array) -> None:
        self.whole, self.columns = whole, columns
        self.exact, self.log_det_error = whole.exact, whole.log_det_error
        products = whole.surface.products[..., columns[:, None], columns]
        self.surface = replace(whole.surface, layout=layout, products=products)

    def last_rows(self, responses: Responses) -> Array:
        spreads, _, batch = responses.corner.shape
        padded = np.zeros((spreads, self.columns[-1] + 1, batch))
        padded[:, self.columns] = responses.corner
        return self.whole.last_rows(Responses(responses.border, padded))[..., self.columns]


@dataclass(frozen=True, eq=False)
class _Job:
    """One batch of searches, to be run on whichever reduction holds for its members."""

    goal: Goal
    accuracy: Accuracy
    responses: Responses | None = None
    scoring_steps: int = 0

    def search(self, reduction: Reduction, members: Array, start: Array) -> Point:
        surface, goal = reduction.surface, self.goal[members]
        if self.responses is not None:
            surface = surface.with_responses(reduction.last_rows(self.responses[members]))
        return newton.minimise(
            surface,
            start,
            goal,
            tolerance=self.accuracy.search,
            scoring_steps=self.scoring_steps,
            # Beyond what is allowed, so that a search which this limit stops gets a new series.
            trusted=max(newton.TRUSTED_ERROR, 1.2 * self.accuracy.series),
        )


@dataclass(frozen=True)
class Search:
    """The solver that expansions are made with, and what it is known to leave out of log det M."""

    solver: Solver
    shortfall: float = 0.0


class System:
    """Each spread's cross-products, and the reduction that holds at the latest fit."""

    def __init__(
        self,
        parts: Sequence[CrossProducts],
        solver: Solver,
        reduction: Reduction | None = None,
        search: Search | None = None,
        scouted: Surface | None = None,
    ) -> None:
        """`scouted` is an exact surface, given where the likelihood may have several optima."""
        self.scouted = scouted
        self.parts, self.layout, self.solver = parts, parts[0].layout, solver
        self.search = search or Search(
            "iterative" if plan.factors_once(parts[0], solver) else solver
        )
        if reduction is None:
            exact = OneLargeGrouping.if_cheap if self.layout.large else NoLargeGrouping
            reduction = exact(parts)
        self.reduction = reduction

    @staticmethod
    def of(design: Design, solver: Solver = "auto") -> System:
        with blas_threads():
            layout = design.layout(plan.count_large(design.shapes))
            parts = [cross_products(rows, layout) for rows in design.by_spread()]
            system = System(parts, plan.choose_solver(pooled(parts, np.ones(len(parts))), solver))
            if scouting.is_thin(design):
                system.scouted = (
                    system.surface if system.reduction else scouting.dense_surface(design)
                )
            return system

    def keeping(self, groupings: Sequence[int]) -> System:
        """The system with only these groupings, all large ones among them. It shares the solves."""
        layout, n_large = self.layout, len(self.layout.large)
        kept = [layout.groupings[index].columns for index in groupings[n_large:]]
        columns = np.r_[(*kept, slice(layout.n_small_columns, len(self.parts[0].corner)))]
        shapes = tuple(layout.shapes[index] for index in groupings)
        narrow = layout_of(shapes, n_large, layout.n_spreads)
        assert self.reduction is not None
        parts = [part.keeping(narrow, columns) for part in self.parts]
        return System(parts, self.solver, _Narrowed(self.reduction, narrow, columns), self.search)

    def fit(
        self, reml: bool, start: Array | None = None, accuracy: Accuracy = FIT
    ) -> tuple[System, Point]:
        """The optimum, as a batch of one, and the system whose reduction holds there."""
        with blas_threads():
            system, point = self._descend(reml, start, accuracy)
            if self.scouted and accuracy is FIT:
                better = scouting.better_start(self.scouted, point, reml)
                return (
                    (system, point) if better is None else system._descend(reml, better, accuracy)
                )
            is_new = system.reduction is not self.reduction
            if is_new and self.search.solver != self.solver and accuracy is FIT:
                return system._made_exact(reml, point)
        return system, point

    def minimise(
        self,
        start: Array,
        goal: Goal,
        accuracy: Accuracy,
        *,
        responses: Responses | None = None,
        expansions: list[Reduction] | None = None,
    ) -> Point:
        """Optima from roots `start` (B, K, K), for a system that has been fitted.

        A caller who will come again can have the `expansions` made on the way kept and reused.
        """
        assert self.reduction is not None
        job = _Job(goal, accuracy, responses, scoring_steps=int(responses is not None))
        with blas_threads():
            best = job.search(self.reduction, np.arange(len(start)), start)
            if goal.restriction is not None and self._may_have_other_optima:
                fresh = np.broadcast_to(self._first_guess(), start.shape)
                again = replace(job, scoring_steps=2)
                other = again.search(self.reduction, np.arange(len(start)), fresh)
                deviance = scouting.sound_deviance(self.layout, other)
                lower = np.flatnonzero(deviance < best.deviance - accuracy.search)
                best[lower] = other[lower]
            for expansion in expansions or ():
                if len(pending := self._pending(job, best, self.reduction)):
                    best[pending] = job.search(expansion, pending, best.root[pending])
            for expansion in self._follow(job, best, self.reduction):
                if expansions is not None and len(expansions) < accuracy.kept:
                    expansions.append(expansion)
        return best

    def deviance_error(self, point: Point) -> float:
        """A cautious standard error of a fit's deviance; 0 if it is exact.

        A few probes of a skewed quantity understate its scatter just when they miss it most. They
        also leave noise in the slope, which moves the optimum a little.
        """
        assert self.reduction is not None
        if self.solver != "iterative":
            return 0.0
        return 1.5 * self.reduction.log_det_error + float(point.error[0]) + 1e-3

    @property
    def surface(self) -> Surface:
        assert self.reduction is not None
        return self.reduction.surface

    @property
    def surface_is_exact(self) -> bool:
        return self.reduction is not None and self.reduction.exact

    @property
    def _may_have_other_optima(self) -> bool:
        """With few groups, a restriction can move the best optimum to another valley."""
        sloped = [grouping.levels for grouping in self.layout.groupings if grouping.width > 1]
        return self.surface_is_exact and (
            self.scouted is not None or min(sloped, default=np.inf) <= FEW_LEVELS
        )

    def _descend(self, reml: bool, start: Array | None, accuracy: Accuracy) -> tuple[System, Point]:
        first = self._first_guess() if start is None else start
        reduction = self.reduction or self._expand(first, accuracy)
        job = _Job(Goal(reml), accuracy, scoring_steps=2 if start is None else 0)
        point = job.search(reduction, np.arange(1), first[None])
        for expansion in self._follow(job, point, reduction):
            reduction = expansion
        return System(self.parts, self.solver, reduction, self.search, self.scouted), point

    def _made_exact(self, reml: bool, point: Point) -> tuple[System, Point]:
        """After an iterative search: put the exact determinant in place of the estimated one."""
        assert isinstance(self.reduction, Expansion)
        if self.reduction.log_det_error > NOISY or not point.converged[0]:
            return System(self.parts, self.solver, None, Search(self.solver)).fit(
                reml, point.root[0]
            )
        gap = self.reduction.log_det_gap(point.root[0])
        self.reduction.raise_log_det(gap)
        search = replace(self.search, shortfall=self.search.shortfall + gap)
        return System(self.parts, self.solver, self.reduction, search), replace(
            point, deviance=point.deviance + gap
        )

    def _follow(self, job: _Job, best: Point, first: Reduction) -> Iterator[Expansion]:
        """Expand again, and search on, wherever members of `best` have left the trusted region."""
        served, closest = len(best.root), np.zeros(len(best.root), bool)

        def pending() -> Array:
            return np.setdiff1d(self._pending(job, best, first), np.flatnonzero(closest))

        for _ in range(0 if first.exact else MAX_EXPANSIONS * len(best.root)):
            if not len(waiting := pending()):
                break
            # Where an expansion serves few members, trying it on all would cost the most.
            near = waiting[_around_the_middle(best.root[waiting])][: 4 * served + 4]
            centre, before = near[0], best.error[near[0]]
            expansion = self._expand(best.root[centre], job.accuracy)
            best[near] = job.search(expansion, near, best.root[near])
            # No series is centred on a zero variance, so there its error stops falling.
            closest[centre] = before / 2 < best.error[centre] < AT_THE_EDGE
            if not np.isfinite(best.deviance[centre]):  # even at the centre, so give it up
                closest[centre], best.converged[centre] = True, False
            served = len(waiting) - len(pending())
            yield expansion
        best.converged[pending()] = False

    def _pending(self, job: _Job, best: Point, reduction: Reduction) -> Array:
        """A series need not be much truer than the determinant that it starts from. A fit that
        states its error may also keep a little for each row, where a new series takes minutes."""
        stated = sum(part.n_rows for part in self.parts) * (self.solver == "iterative")
        allowed = max(job.accuracy.series, reduction.log_det_error / 10, stated * ERROR_A_ROW)
        return np.flatnonzero(best.error > allowed)

    def _expand(self, root: Array, accuracy: Accuracy) -> Expansion:
        expansion = Expansion(self.parts, root, plan.SOLVERS[self.search.solver], accuracy.probes)
        expansion.raise_log_det(self.search.shortfall)
        return expansion

    def _first_guess(self) -> Array:
        return backfit(self.parts) if self.reduction is None else self.layout.plain_start()


def _around_the_middle(roots: Array) -> Array:
    """The member nearest the median, and then the others by their distance from it."""
    places = (roots @ roots.mT).reshape(len(roots), -1)
    places /= places.std(axis=0) + 1e-100
    middle = np.square(places - np.median(places, axis=0)).sum(axis=1).argmin()
    return np.argsort(np.square(places - places[middle]).sum(axis=1), kind="stable")

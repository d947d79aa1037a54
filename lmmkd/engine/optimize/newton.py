"""One optimizer for every job: a batched trust-region Newton method on a root of Ψ.

Searching over a root keeps Ψ semi-definite with no bounds. A zero variance is then always a
stationary point, but a false one has negative curvature, which a trust region follows out.
"""

from dataclasses import dataclass

import numpy as np

from lmmkd.engine.gaussian.criterion import CriterionParts
from lmmkd.engine.gaussian.objective import Goal, Point, evaluate
from lmmkd.engine.gaussian.surface import Surface
from lmmkd.engine.layout import Layout
from lmmkd.engine.linalg import Array, batch_rows, eigen
from lmmkd.engine.optimize.constraints import Pins
from lmmkd.engine.threads import side_by_side

MAX_STEPS = 400
TRUSTED_ERROR = 0.5  # a search stops where an expanded surface may be further off than this


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Coordinates around a root: coordinate `a` moves it by the matrix `left[a] right[a]'`."""

    root: Array  # (B, K, K)
    left: Array  # (B, m, K)
    right: Array  # (B, m, K)
    jacobian: Array  # (B, m, m): each coordinate's effect on ψ

    def derivatives(self, layout: Layout, point: Point) -> tuple[Array, Array]:
        """The point's gradient (B, m) and Hessian (B, m, m) in these coordinates."""
        bending = self.bending(layout, point.gradient)
        gradient = (self.jacobian @ point.gradient[:, :, None])[..., 0]
        return gradient, self.jacobian @ point.hessian @ self.jacobian.mT + bending

    def bending(self, layout: Layout, gradient: Array) -> Array:
        """The curvature that a `gradient` (B, m) in ψ has here, because ψ is a square of these."""
        slope = layout.matrix(gradient * (1 + (layout.row == layout.column)))
        return (self.left @ slope @ self.left.mT) * (self.right @ self.right.mT)

    def moved(self, step: Array) -> Array:
        return self.root + self.left.mT @ (step[:, :, None] * self.right)


def coordinates_at(
    layout: Layout, root: Array, n_rows: Array, pins: Pins | None = None
) -> Coordinates:
    """Triangular coordinates along Ψ's own axes, the longest first.

    A fixed Cholesky factor degenerates when an early pivot vanishes, and traps the search on a
    boundary. Turning to the axes at each step puts any zeros last, where they do no harm. One
    unit is about the standard deviation of a level's mean, so one radius suits every coordinate.
    """
    values, axes = layout.spectrum(root @ root.mT)
    values = np.maximum(values, 0)
    units = np.sqrt(values + layout.levels / n_rows[:, None])
    left = (axes * units[:, None]).mT[:, layout.row]
    turned, right = axes * np.sqrt(values)[:, None], np.eye(layout.n_effects)[None, layout.column]
    if pins is not None:
        turned, right = np.where(pins.held[:, None], root, turned), pins.right
        left = np.where(pins.held[:, layout.row, None], pins.left, left)
    along = right @ turned.mT
    row, column = layout.row, layout.column
    jacobian = left[..., row] * along[..., column] + left[..., column] * along[..., row]
    return Coordinates(turned, left, right, jacobian)


def minimise(
    surface: Surface,
    start: Array,
    goal: Goal,
    *,
    tolerance: float,
    scoring_steps: int = 0,
    trusted: float = TRUSTED_ERROR,
) -> Point:
    """Search from each root of `start` (B, K, K) until under `tolerance` is left to gain."""
    members = np.arange(len(start))

    def search(chunk: slice) -> Point:
        with np.errstate(all="ignore"):  # a trial point may be anywhere; `evaluate` marks bad ones
            search = _Search(
                surface, start[chunk].copy(), members[chunk], goal[chunk], tolerance, trusted
            )
            return search.run(scoring_steps)

    return Point.joined(list(side_by_side(search, surface.chunks(len(start)))))


class _Search:
    """The state of one chunk's search. `active` indexes the members that have not finished."""

    def __init__(
        self,
        surface: Surface,
        start: Array,
        members: Array,
        goal: Goal,
        tolerance: float,
        trusted: float,
    ) -> None:
        self.surface, self.layout, self.members, self.goal = surface, surface.layout, members, goal
        self.tolerance, self.trusted = tolerance, trusted
        self.best, self.first_criterion = evaluate(surface, start, members, goal)
        self.rounding = 1e-13 * self.first_criterion.dof

    def run(self, scoring_steps: int) -> Point:
        everyone, criterion = np.arange(len(self.members)), self.first_criterion
        if not self.layout.n_parameters:
            self.best.converged = np.isfinite(self.best.deviance)
            return self.best
        root = self.best.root.copy()
        for _ in range(scoring_steps):
            root = _scoring_step(self.layout, root, criterion)
            _, criterion = self._try(root, everyone)

        radius = np.full(len(everyone), 0.5)
        active = everyone[self.best.error <= self.trusted]
        for _ in range(MAX_STEPS):
            if not len(active):
                break
            here = self.best if len(active) == len(everyone) else self.best[active]
            n_rows = batch_rows(self.surface.n_rows, self.members[active])
            pins = None if self.goal.pins is None else self.goal.pins[active]
            coordinates = coordinates_at(self.layout, here.root, n_rows, pins)
            step, length, gain, left_to_gain = newton_step(
                *coordinates.derivatives(self.layout, here), radius[active], self.tolerance
            )
            # Once the region has collapsed, what is left is rounding error or out of reach.
            collapsed = radius[active] < 1e-7
            self.best.converged[active] = left_to_gain < np.where(collapsed, 1e-4, self.tolerance)
            going = ~(self.best.converged[active] | collapsed)
            if not going.any():
                break
            active, length, gain = active[going], length[going], gain[going]
            gained, _ = self._try(coordinates.moved(step)[going], active)
            ratio = (gained + self.rounding[active]) / gain
            wider = np.minimum(np.maximum(radius[active], 2 * length * (ratio > 0.75)), 2.0)
            radius[active] = np.where(ratio > 0.1, wider, length / 4)
            active = active[self.best.error[active] <= self.trusted]
        return self.best

    def _try(self, root: Array, active: Array) -> tuple[Array, CriterionParts]:
        """Evaluate at `root`, keep what is better, and return how much was surely gained."""
        trial, criterion = evaluate(self.surface, root, self.members[active], self.goal[active])
        doubt = np.maximum(trial.error - self.trusted, 0)
        gained = self.best.deviance[active] - trial.deviance - doubt
        better = gained > -self.rounding[active]
        if len(active) == len(self.members) and better.all():
            self.best = trial
        else:
            self.best[active[better]] = trial[better]
        return gained, criterion


def newton_step(
    gradient: Array, hessian: Array, radius: Array, tolerance: float
) -> tuple[Array, Array, Array, Array]:
    """Minimise the quadratic model within a box along the Hessian's axes, which is exact.

    Returns the step (B, m), its length, the gain that it promises, and the gain in a unit box.
    """
    curvature, axes = eigen(hessian)
    slope = (gradient[:, None] @ axes)[:, 0]
    steepness = np.abs(slope)
    distance = np.where(curvature > 0, steepness / curvature, np.inf)
    lengths = np.minimum(distance, np.array([radius, np.ones_like(radius)])[:, :, None])
    gains = lengths * (steepness - curvature * lengths / 2)
    worth = gains[1] > 1e-3 * tolerance  # leave flat directions alone
    taken = lengths[0] * worth
    step = (axes @ np.copysign(taken, -slope)[:, :, None])[..., 0]
    return step, taken.max(axis=1), (gains[0] * worth).sum(axis=1), gains[1].sum(axis=1)


def _scoring_step(layout: Layout, root: Array, criterion: CriterionParts) -> Array:
    """Fisher scoring in the variances. From any start it solves a balanced design at once."""
    slope, dof = criterion.log_det.gradient, criterion.dof[:, None]
    information = -criterion.log_det.hessian - slope[:, :, None] * slope[:, None] / dof[..., None]
    diagonal = np.einsum("bii->bi", information)
    # A term may be confounded with another. Were it not, its information would be about this:
    total = np.square(root).sum(axis=2) + layout.levels / dof
    diagonal += 1e-8 * layout.levels[layout.row] / (total[:, layout.row] * total[:, layout.column])
    score = -criterion.rss.gradient - slope / dof
    usable = np.isfinite(information.sum(axis=(1, 2)))
    information[~usable] = np.eye(layout.n_parameters)
    step = np.linalg.solve(information, score[:, :, None])[..., 0]
    residual_share = (1 - (slope * step).sum(axis=1, keepdims=True)) / dof
    change = np.where(usable[:, None] & (residual_share > 0), step / residual_share, 0)
    return layout.root(root @ root.mT + layout.matrix(change))

"""The deviance itself: the criterion's parts put together under what a search must obey."""

from dataclasses import dataclass, fields, replace

import numpy as np

from lmmkd.engine.gaussian.criterion import CriterionParts, Decomposition
from lmmkd.engine.gaussian.surface import Surface
from lmmkd.engine.linalg import Array
from lmmkd.engine.optimize.constraints import Pins


@dataclass(frozen=True, eq=False)
class Goal:
    """What each member of a batch minimises."""

    reml: bool
    restriction: Array | None = None  # see `Decomposition`
    pins: Pins | None = None

    def __getitem__(self, members: Array | slice) -> Goal:
        return Goal(
            self.reml,
            None if self.restriction is None else self.restriction[members],
            None if self.pins is None else self.pins[members],
        )


@dataclass(eq=False)
class Point:
    """A batch of places in the search, and what is known at each."""

    root: Array  # (B, K, K)
    deviance: Array  # (B,) infinite where it cannot be computed
    gradient: Array  # (B, m) in ψ
    hessian: Array  # (B, m, m)
    variance: Array  # (B,) σ²
    fixed: Array  # (B, p) β
    error: Array  # (B,) how far off an expanded surface may be
    converged: Array  # (B,)

    def __getitem__(self, members: Array | slice) -> Point:
        return Point(*(getattr(self, name)[members] for name in _POINT_FIELDS))

    def __setitem__(self, members: Array | slice, other: Point) -> None:
        for name in _POINT_FIELDS:
            getattr(self, name)[members] = getattr(other, name)

    def without_derivatives(self) -> Point:
        """For keeping very many."""
        return replace(
            self, gradient=self.gradient[:, :0].copy(), hessian=self.hessian[:, :0].copy()
        )

    @staticmethod
    def joined(points: list[Point]) -> Point:
        if len(points) == 1:
            return points[0]
        return Point(*(np.concatenate([getattr(p, n) for p in points]) for n in _POINT_FIELDS))


_POINT_FIELDS = [field.name for field in fields(Point)]


def evaluate(
    surface: Surface, root: Array, members: Array, goal: Goal
) -> tuple[Point, CriterionParts]:
    """The deviance at roots (B, K, K), with σ at its best unless a pin says otherwise."""
    return point_of(Decomposition(surface, root, members, goal.restriction), root, goal)


def point_of(decomposition: Decomposition, root: Array, goal: Goal) -> tuple[Point, CriterionParts]:
    criterion = decomposition.criterion(goal.reml)
    log_det, rss, dof = criterion.log_det, criterion.rss, criterion.dof
    variance, slope = rss.value / dof, rss.gradient  # `slope` is the gradient of log σ²
    allowed: Array | bool = True
    if (pins := goal.pins) is not None:
        entries = decomposition.surface.layout.entries(root @ root.mT)
        tied = np.where(pins.tie.any(axis=1), (pins.tie * entries).sum(axis=1), 1)
        free = np.isnan(pins.variance)
        variance = np.where(free, variance, pins.variance / tied)
        slope = np.where(free[:, None], slope, -pins.tie / tied[:, None])
        allowed = (pins.guard * entries).sum(axis=1) > -1e-14

    misfit = rss.value / variance
    deviance = log_det.value + misfit + dof * np.log(2 * np.pi * variance)
    gradient = log_det.gradient + misfit[:, None] * (rss.gradient - slope) + dof[:, None] * slope
    mixed = rss.gradient[:, :, None] * slope[:, None]
    hessian = (
        log_det.hessian
        + misfit[:, None, None] * (rss.hessian - mixed - mixed.mT)
        + dof[:, None, None] * slope[:, :, None] * slope[:, None]
    )
    usable = np.isfinite(deviance + hessian.sum(axis=(1, 2))) & allowed
    point = Point(
        root,
        np.where(usable, deviance, np.inf),
        gradient,
        hessian,
        variance,
        decomposition.coefficients[:, decomposition.q :],
        np.where(usable, criterion.error, np.inf),
        converged=np.zeros(len(root), bool),
    )
    return point, criterion

"""A trust-region search over θ and a root of Ψ.

The Hessian is the information wherever the search has moved far, and follows BFGS from there.
"""

from dataclasses import dataclass, replace

import numpy as np

from lmmkd.arrays import Array
from lmmkd.choices import Solver
from lmmkd.engine.laplace.deviance import Deviance, DevianceAt, Guess
from lmmkd.engine.laplace.information import information_at
from lmmkd.engine.optimize.constraints import Pins
from lmmkd.engine.optimize.newton import Coordinates, coordinates_at, newton_step

MAX_STEPS = 300
FAR = 0.3  # a move, in the coordinates' units, after which the information is worked out afresh


@dataclass(frozen=True, eq=False)
class Objective:
    """A deviance, with one way to take its determinant, and a linear term for what that misses."""

    deviance: Deviance
    solver: Solver | None
    centre: Array | None = None  # of the linear term, in θ and ψ
    slope: Array | None = None

    def at(self, fixed: Array, root: Array, guess: Guess | None, slack: float) -> DevianceAt | None:
        point = self.deviance.at(fixed, root, guess, slack, self.solver)
        if point is None or self.slope is None:
            return point
        rise = float(self.slope @ (self.coordinates(fixed, root) - self.centre))
        return replace(point, deviance=point.deviance + rise, gradient=point.gradient + self.slope)

    def coordinates(self, fixed: Array, root: Array) -> Array:
        return np.concatenate([fixed, self.deviance.layout.entries(root @ root.T)])


@dataclass(frozen=True, eq=False)
class Position:
    """Where a search starts or ends. It holds nothing as long as the cells."""

    fixed: Array
    root: Array
    guess: Guess | None = None
    hessian: Array | None = None  # in θ and ψ
    deviance: float = np.inf
    converged: bool = False

    @property
    def drift(self) -> Array | None:
        return None if self.guess is None else self.guess.drift


@dataclass(frozen=True, eq=False)
class Moves:
    """Coordinates around a place: those along `free` (θ, n), and then the variances'."""

    free: Array
    coordinates: Coordinates
    jacobian: Array  # each coordinate's effect on θ and ψ

    @staticmethod
    def around(deviance: Deviance, root: Array, free: Array, pins: Pins | None = None) -> Moves:
        # A rating tells about as much as a Gaussian one with the link's variance would.
        rows = np.array([deviance.n_rows / deviance.link.variance])
        coordinates = coordinates_at(deviance.layout, root[None], rows, pins)
        jacobian = np.zeros(np.add(free.T.shape, coordinates.jacobian.shape[1:]))
        jacobian[: free.shape[1], : len(free)] = free.T
        jacobian[free.shape[1] :, len(free) :] = coordinates.jacobian[0]
        return Moves(free, coordinates, jacobian)

    def moved(self, fixed: Array, step: Array) -> tuple[Array, Array]:
        n = self.free.shape[1]
        return fixed + self.free @ step[:n], self.coordinates.moved(step[None, n:])[0]

    def bent(self, deviance: Deviance, hessian: Array, gradient: Array) -> Array:
        """`hessian`, in these coordinates, plus what ψ's being a square of them adds."""
        n, of_psi = self.free.shape[1], gradient[None, len(self.free) :]
        hessian[n:, n:] += self.coordinates.bending(deviance.layout, of_psi)[0]
        return hessian


def minimise(
    objective: Objective,
    start: Position,
    free: Array,
    tolerance: float,
    pins: Pins | None = None,
    first: DevianceAt | None = None,
) -> tuple[Position, DevianceAt | None]:
    """Search until under `tolerance` is left to gain, and take that last step on trust.

    Returns the optimum, and the last evaluation. `first` is the one at `start`, if it is known.
    """
    deviance, fixed, root = objective.deviance, start.fixed, start.root
    is_warm = start.hessian is not None
    slack = tolerance if is_warm else max(tolerance, 1e-4 * deviance.n_rows)
    point = first or objective.at(fixed, root, start.guess, slack)
    if point is None:
        return replace(start, deviance=np.inf, converged=False), None
    hessian, drift = start.hessian, start.drift
    radius, travelled = 1.0, 0.0
    for _ in range(MAX_STEPS):
        if hessian is None or travelled > FAR:
            information = information_at(deviance, point)
            hessian, drift, travelled = information.hessian, information.drift, 0.0
        moves = Moves.around(deviance, root, free, pins)
        curved = moves.bent(deviance, moves.jacobian @ hessian @ moves.jacobian.T, point.gradient)
        slopes = (moves.jacobian @ point.gradient)[None]
        with np.errstate(all="ignore"):
            step, length, gain, left = (
                each[0] for each in newton_step(slopes, curved[None], np.array([radius]), tolerance)
            )
        new_fixed, new_root = moves.moved(fixed, step)
        collapsed = radius < 1e-7
        if (left < tolerance or collapsed) and slack <= tolerance:
            value, converged = point.deviance - gain, left < max(tolerance, 1e-3)
            return Position(
                new_fixed, new_root, point.guess(drift), hessian, value, converged
            ), point

        new_slack = max(tolerance, gain / 1000)
        trial = objective.at(new_fixed, new_root, point.guess(drift), new_slack)
        change = objective.coordinates(new_fixed, new_root) - objective.coordinates(fixed, root)
        entries = deviance.layout.entries(new_root @ new_root.T)
        if trial is None or (pins is not None and pins.guard[0] @ entries < -1e-14):
            radius = length / 4
            continue
        if length < FAR:
            hessian = _updated(hessian, change, trial.gradient - point.gradient)
        doubt = 1e-13 * point.deviance + point.error / 10 + (slack if slack > tolerance else 0)
        ratio = (point.deviance - trial.deviance + doubt) / max(gain, 1e-300)
        radius = min(max(radius, 2 * length * (ratio > 0.75)), 2.0) if ratio > 0.1 else length / 4
        if ratio > 0:
            fixed, root, point, slack = new_fixed, new_root, trial, new_slack
            travelled += length
    return Position(fixed, root, point.guess(drift), hessian, point.deviance, False), point


def _updated(hessian: Array, change: Array, in_gradient: Array) -> Array:
    """BFGS. Near a zero variance the deviance may be concave in ψ, which it cannot follow."""
    image = hessian @ change
    found, expected = change @ in_gradient, change @ image
    if not (expected > 0 and found > 0.05 * expected):
        return hessian
    return hessian + np.outer(in_gradient, in_gradient / found) - np.outer(image, image / expected)

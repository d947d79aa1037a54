"""Profile likelihood: hold one parameter at a value, refit the rest, and see the deviance rise.

ζ is the square root of that rise. It is nearly linear in the value, so secant steps find where it
meets the normal quantile in a few rounds, and each round refits all parameters as one batch.
"""

import numpy as np
import pandas as pd

from lmmkd.engine.linalg import Array
from lmmkd.engine.objective import Goal, Point
from lmmkd.engine.pins import pin
from lmmkd.engine.system import PROFILE, Reduction
from lmmkd.inference.parameters import Parameters
from lmmkd.model.result import Model
from lmmkd.model.tails import normal_quantile
from lmmkd.progress import Progress

MAX_ROUNDS = 60
CLOSE = 2e-3  # in ζ; a last secant step then lands far closer
BETTER = 0.02  # a fall in deviance that no error of a series explains


class _BetterOptimum(Exception):
    def __init__(self, root: Array) -> None:
        self.root = root


class Profile:
    """Member `i` explores parameter `i % n`: below its estimate if `i < n`, else above."""

    def __init__(self, model: Model, parameters: Parameters) -> None:
        self.model, self.parameters = model.refit(reml=False), parameters
        self.improved = False
        self._start_over()

    def limits(self, level: float, progress: Progress) -> tuple[Array, Array]:
        """Lower and upper limits (2, parameters), and whether each is the parameter's own bound."""
        while True:
            try:
                distance = self._distances(normal_quantile(level), progress)
            except _BetterOptimum as better:
                self.model = Model(
                    self.model.solution.again(reml=False, start=better.root), self.model.rows
                )
                self.improved = True
                self._start_over()
            else:
                at_bound = distance >= self.room
                limits = np.where(
                    at_bound, self.parameters.bounds.ravel(), self.origin + self.side * distance
                )
                return limits.reshape(2, -1), at_bound.reshape(2, -1)

    def curves(self, limits: Array) -> pd.DataFrame:
        """Signed ζ at a few values of each parameter, out to a little past its limits."""
        n, reach = len(self.estimates), np.abs(limits.ravel() - self.origin)
        members = np.flatnonzero(np.isfinite(reach) & (reach > 0))
        parts = [(np.arange(n), self.estimates, np.zeros(n))]
        for share in (1.25, 0.8, 0.4):
            distance = np.minimum(share * reach, self.room)[members]
            zeta = self._zeta(members, distance, restart=False)
            parts.append(
                (
                    members % n,
                    self.origin[members] + self.side[members] * distance,
                    self.side[members] * zeta,
                )
            )
        index, value, zeta = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((value, index))
        names = np.array(self.parameters.names, object)
        return pd.DataFrame(
            {"parameter": names[index[order]], "value": value[order], "zeta": zeta[order]}
        )

    def _start_over(self) -> None:
        solution = self.model.solution
        self.estimates = self.parameters.at(solution)[0]
        n = len(self.estimates)
        self.origin, self.side = (
            np.tile(np.nan_to_num(self.estimates), 2),
            np.repeat([-1.0, 1.0], n),
        )
        self.room = np.abs(self.parameters.bounds.ravel() - self.origin)
        self.latest: Point = solution.point[np.zeros(2 * n, np.intp)]
        self.expansions: list[Reduction] = []

    def _distances(self, target: float, progress: Progress) -> Array:
        """How far from its estimate each member's ζ reaches the target."""
        is_correlation = np.tile(self.parameters.kinds == "correlation", 2)
        distance = np.minimum(target * np.tile(self._rough_errors(), 2), self.room)
        self._search(np.flatnonzero(~is_correlation), distance, target, progress)
        if is_correlation.any():
            # Where a standard deviation may be zero, its correlations may be anything.
            components, n_linear = self.parameters.components, len(self.parameters.rows)
            reaches_zero = (distance >= self.room)[n_linear : len(self.estimates)]
            vanishing = {
                (c.quantity.block, *c.effects)
                for c, zero in zip(components, reaches_zero, strict=True)
                if zero and c.quantity.kind == "sd"
            }
            anything = [
                any((c.quantity.block, effect) in vanishing for effect in c.effects)
                for c in components
            ]
            unbounded = is_correlation & np.tile([False] * n_linear + anything, 2)
            distance[unbounded] = self.room[unbounded]
            self._search(np.flatnonzero(is_correlation & ~unbounded), distance, target, progress)
        return distance

    def _search(self, members: Array, distance: Array, target: float, progress: Progress) -> None:
        """Safeguarded secant steps, which leave their result in `distance`."""
        inside, outside = np.zeros_like(distance), np.full_like(distance, np.inf)
        last, last_zeta = np.zeros_like(distance), np.zeros_like(distance)
        active = members[self.room[members] > 1e-12]
        for _ in range(MAX_ROUNDS):
            progress("Profiling", len(members) - len(active), len(members))
            if not len(active):
                return
            here, zeta = distance[active], self._zeta(active, distance[active])
            short = zeta < target
            inside[active[short]], outside[active[~short]] = here[short], here[~short]
            low, high = inside[active], outside[active]
            with np.errstate(all="ignore"):
                secant = here + (target - zeta) * (here - last[active]) / (zeta - last_zeta[active])
            bracketed = (secant >= low) & (secant <= high)
            fallback = np.where(np.isfinite(high), (low + high) / 2, 2 * here)
            step = np.where(bracketed, np.minimum(secant, 3 * here), fallback)
            last[active], last_zeta[active] = here, zeta
            distance[active] = np.minimum(step, self.room[active])
            close = np.abs(zeta - target) < CLOSE
            distance[active[close & ~bracketed]] = here[close & ~bracketed]
            active = active[~(close | (low >= self.room[active]) | (high - low < 1e-4 * here))]
        distance[active[np.isinf(outside[active])]] = np.inf

    def _zeta(self, members: Array, distance: Array, *, restart: bool = True) -> Array:
        solution, parameters = self.model.solution, self.parameters
        problem, system, n_linear = solution.problem, solution.system, len(parameters.rows)
        index, values = (
            members % len(self.estimates),
            self.origin[members] + self.side[members] * distance,
        )
        linear, deviance = index < n_linear, np.empty(len(members))
        for chosen in (linear, ~linear):
            if not chosen.any():
                continue
            start = self.latest[members[chosen]]
            if chosen is linear:
                rows = problem.in_basis(parameters.rows[index[chosen]])
                goal, roots = (
                    Goal(False, restriction=problem.restriction(rows, values[chosen])),
                    start.root,
                )
            else:
                held = [parameters.components[i - n_linear] for i in index[chosen]]
                relative = values[chosen] / [component.unit for component in held]
                quantities = [component.quantity for component in held]
                pins = pin(
                    system.layout, quantities, relative, start.root, start.variance, problem.n_obs
                )
                goal, roots = Goal(False, pins=pins), pins.start
            found = system.minimise(roots, goal, PROFILE, expansions=self.expansions)
            deviance[chosen], usable = found.deviance, np.isfinite(found.deviance)
            self.latest[members[chosen][usable]] = found[usable]
        rise = deviance - solution.point.deviance[0]
        if restart and rise.min() < -BETTER:
            raise _BetterOptimum(self.latest.root[members[rise.argmin()]])
        return np.sqrt(np.maximum(rise, 0))

    def _rough_errors(self) -> Array:
        """Standard errors good enough for a first step."""
        rows, n_linear = self.parameters.rows, len(self.parameters.rows)
        errors = list(self.model.estimates(rows, estimable=True)["std_error"])
        variance = self.model.solution.point.variance[0]
        for component, value in zip(
            self.parameters.components, self.origin[n_linear:], strict=False
        ):
            if component.quantity.kind == "correlation":
                errors.append((1.05 - value**2) / np.sqrt(component.levels))
                continue
            effects = component.quantity.effects
            noise = (
                0
                if effects is None
                else variance * np.square(effects).sum() * component.levels / self.model.n_obs
            )
            errors.append(np.sqrt((value**2 + noise) / (2 * component.levels + 4)))
        return np.array(errors)

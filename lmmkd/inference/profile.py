"""Profile likelihood: hold one parameter at a value, refit the rest, and see the deviance rise.

ζ is the square root of that rise. It is nearly linear in the value, so secant steps find where it
meets the normal quantile in a few rounds, and each round refits all parameters as one batch.
"""

from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from lmmkd.arrays import Array
from lmmkd.inference.parameters import Parameters
from lmmkd.model.result import Model
from lmmkd.progress import Progress

MAX_ROUNDS = 60
CLOSE = 2e-3  # in ζ; a last secant step then lands far closer
BETTER = 0.02  # a fall in deviance that no error of a series explains


class _BetterOptimum(Exception):
    def __init__(self, model: Model) -> None:
        self.model = model


class Profile:
    """Member `i` explores parameter `i % n`: below its estimate if `i < n`, else above."""

    def __init__(self, model: Model, contrasts: dict[str, Array]) -> None:
        self.model, self.contrasts = model.refit(reml=False), contrasts
        self.improved = False
        self._start_over()

    def limits(self, targets: Array, progress: Progress) -> tuple[Array, Array, Array]:
        """Where each parameter's ζ reaches its target: the lower and upper limits (2, parameters),
        whether each is the parameter's own bound, and whether the refit there converged."""
        while True:
            try:
                distance = self._distances(np.tile(targets, 2), progress)
            except _BetterOptimum as better:
                self.model, self.improved = better.model, True
                self._start_over()
            else:
                at_bound = distance >= self.room
                reached = self.origin + self.side * distance
                limits = np.where(at_bound, self.parameters.bounds.ravel(), reached).reshape(2, -1)
                converged = self.converged.reshape(2, -1).copy()
                return limits, at_bound.reshape(2, -1) & converged, converged

    def curves(self, limits: Array) -> pd.DataFrame:
        """Signed ζ at a few values of each parameter, out to a little past its limits."""
        n, reach = len(self.estimates), np.abs(limits.ravel() - self.origin)
        members = np.flatnonzero(np.isfinite(reach) & (reach > 0))
        parts = [(np.arange(n), self.estimates, np.zeros(n))]
        for share in (1.05, 0.7, 0.35):
            distance = np.minimum(share * reach, self.room)[members]
            zeta = self._zeta(members, distance, restart=False)
            side = self.side[members]
            parts.append((members % n, self.origin[members] + side * distance, side * zeta))
        index, value, zeta = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((value, index))
        names = np.array(self.parameters.names, object)[index[order]]
        return pd.DataFrame({"parameter": names, "value": value[order], "zeta": zeta[order]})

    def _start_over(self) -> None:
        self.parameters = Parameters(self.model, self.contrasts)
        self.estimates = self.parameters.at(self.model.fitted.values)[0]
        n = len(self.estimates)
        self.origin = np.tile(np.nan_to_num(self.estimates), 2)
        self.side = np.repeat([-1.0, 1.0], n)
        self.room = np.abs(self.parameters.bounds.ravel() - self.origin)
        self.refits = self.model.likelihood.refits(2 * n, for_tests=False)
        self.converged = np.ones(2 * n, bool)  # each member's latest refit

    def _distances(self, target: Array, progress: Progress) -> Array:
        """How far from its estimate each member's ζ reaches its target."""
        is_correlation = np.tile(self.parameters.kinds == "correlation", 2)
        distance = np.minimum(target * np.tile(self._rough_errors(), 2), self.room)
        self._search(np.flatnonzero(~is_correlation), distance, target, progress)
        if is_correlation.any():
            unbounded = is_correlation & np.tile(self._may_vanish(distance >= self.room), 2)
            distance[unbounded] = self.room[unbounded]
            self._search(np.flatnonzero(is_correlation & ~unbounded), distance, target, progress)
        return distance

    def _may_vanish(self, at_bound: Array) -> Array:
        """The parameters of an effect whose standard deviation may be zero. Its correlations may
        then be anything, and a search for their limits would find no slope to follow."""
        components, first = self.parameters.components, len(self.parameters.rows)
        effects = [{(c.index, effect) for effect in c.chosen} for c in components]
        reaches_zero = at_bound[: len(self.estimates)] & (self.parameters.kinds == "sd")
        vanishing, found = (
            set().union(*compress(effects, reaches_zero[first:])),
            np.zeros_like(reaches_zero),
        )
        found[first : first + len(effects)] = [not vanishing.isdisjoint(own) for own in effects]
        return found

    def _search(self, members: Array, distance: Array, target: Array, progress: Progress) -> None:
        """Safeguarded secant steps, which leave their result in `distance`."""
        inside, outside = np.zeros_like(distance), np.full_like(distance, np.inf)
        last, last_zeta = np.zeros_like(distance), np.zeros_like(distance)
        active = members[self.room[members] > 1e-12]
        for _ in range(MAX_ROUNDS):
            progress("Profiling", len(members) - len(active), len(members))
            if not len(active):
                return
            here, zeta = distance[active], self._zeta(active, distance[active])
            goal = target[active]
            short = zeta < goal
            inside[active[short]], outside[active[~short]] = here[short], here[~short]
            low, high = inside[active], outside[active]
            with np.errstate(all="ignore"):
                secant = here + (goal - zeta) * (here - last[active]) / (zeta - last_zeta[active])
            bracketed = (secant >= low) & (secant <= high)
            fallback = np.where(np.isfinite(high), (low + high) / 2, 2 * here)
            step = np.where(bracketed, np.minimum(secant, 3 * here), fallback)
            last[active], last_zeta[active] = here, zeta
            distance[active] = np.minimum(step, self.room[active])
            close = np.abs(zeta - goal) < CLOSE
            distance[active[close & ~bracketed]] = here[close & ~bracketed]
            active = active[~(close | (low >= self.room[active]) | (high - low < 1e-4 * here))]
        distance[active[np.isinf(outside[active])]] = np.inf
        self.converged[active] = False

    def _zeta(self, members: Array, distance: Array, *, restart: bool = True) -> Array:
        held = [self.parameters.held[member % len(self.estimates)] for member in members]
        values = self.origin[members] + self.side[members] * distance
        rise, self.converged[members] = self.refits.rises(members, held, values)
        if restart and rise.min() < -BETTER:
            freed = replace(self.model, likelihood=self.refits.freed(members[rise.argmin()]))
            if freed.deviance < self.model.deviance - BETTER:  # a spike leads to no better fit
                raise _BetterOptimum(freed)
        return np.sqrt(np.maximum(rise, 0))

    def _rough_errors(self) -> Array:
        """Standard errors good enough for a first step."""
        rows, fitted = self.parameters.rows, self.model.fitted
        errors = list(self.model.estimates(rows, estimable=True)["std_error"])
        for component, value in zip(
            self.parameters.components, self.origin[len(rows) :], strict=False
        ):
            levels = component.grouping.levels
            if component.kind == "correlation":
                errors.append((1.05 - value**2) / np.sqrt(levels))
            else:
                noise = (
                    fitted.residual_variance
                    * levels
                    / self.model.n_obs
                    * np.square(component.rows).sum()
                )
                errors.append(np.sqrt((value**2 + noise) / (2 * levels + 4)))
        return np.array(errors + [own.rough_error for own in fitted.own_parameters])

"""Refits with one parameter held at a value, many to a batch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from lmmkd.arrays import Array
from lmmkd.engine.gaussian.objective import Goal, Point
from lmmkd.engine.gaussian.scouting import sound_deviance
from lmmkd.engine.gaussian.system import PROFILE, TEST, Reduction
from lmmkd.engine.optimize.constraints import Quantity, pin
from lmmkd.model.components import Component
from lmmkd.model.estimates import OwnParameter
from lmmkd.model.likelihood import Held

if TYPE_CHECKING:
    from lmmkd.families.gaussian.likelihood import GaussianLikelihood


class GaussianRefits:
    def __init__(self, full: GaussianLikelihood, slots: int, for_tests: bool) -> None:
        self.full, self.accuracy = full, TEST if for_tests else PROFILE
        self.latest = full.point[np.zeros(slots, np.intp)]
        self.expansions: list[Reduction] | None = None if for_tests else []
        self.starts_sound = self._is_sound(full.point)[0]

    def rises(self, slots: Array, held: Sequence[Held], values: Array) -> tuple[Array, Array]:
        deviance, converged = np.empty(len(slots)), np.empty(len(slots), bool)
        is_linear = np.array([isinstance(each, np.ndarray) for each in held])
        for chosen in filter(len, (np.flatnonzero(is_linear), np.flatnonzero(~is_linear))):
            start, goal = self._goal(
                slots[chosen], [held[at] for at in chosen.tolist()], values[chosen]
            )
            found = self.full.system.minimise(
                start, goal, self.accuracy, expansions=self.expansions
            )
            usable = self._is_sound(found) if self.starts_sound else np.isfinite(found.deviance)
            deviance[chosen], converged[chosen] = found.deviance, found.converged & usable
            self.latest[slots[chosen][usable]] = found[usable]
        return deviance - self.full.point.deviance[0], converged

    def freed(self, slot: int) -> GaussianLikelihood:
        found = self.full.refit(reml=False, start=self.latest.root[slot])
        return found if self._is_sound(found.point)[0] else self.full

    def _is_sound(self, point: Point) -> Array:
        """A refit that leaves a sound fit for a collapsed spread has found no optimum."""
        return np.isfinite(sound_deviance(self.full.system.layout, point))

    def _goal(self, slots: Array, held: list[Held], values: Array) -> tuple[Array, Goal]:
        problem, near = self.full.problem, self.latest[slots]
        if isinstance(held[0], np.ndarray):
            return near.root, Goal(False, restriction=problem.restriction(np.array(held), values))
        units = [problem.mean_weight**0.5 if isinstance(each, OwnParameter) else 1 for each in held]
        quantities, layout = list(map(self._quantity, held)), self.full.system.layout
        pins = pin(layout, quantities, values / units, near.root, near.variance, problem.n_obs)
        return pins.start, Goal(False, pins=pins)

    def _quantity(self, held: Held) -> Quantity:
        if isinstance(held, Component):
            place, start = (
                self.full.problem.arrangement.places[held.grouping],
                sum(held.grouping.blocks[: held.block]),
            )
            effects = held.rows[:, start : start + held.grouping.blocks[held.block]]
            return Quantity(held.kind, place.first_block + held.block, effects)
        assert isinstance(held, OwnParameter)
        *others, _ = self.full.estimates.own_parameters
        return (
            Quantity("sd", others.index(held), np.ones((1, 1)))
            if held in others
            else Quantity("sigma")
        )

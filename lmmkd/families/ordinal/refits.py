"""Refits with one parameter held at a value."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from lmmkd.arrays import Array
from lmmkd.engine.laplace.search import Position
from lmmkd.engine.optimize.constraints import Quantity
from lmmkd.model.components import Component
from lmmkd.model.likelihood import Held

if TYPE_CHECKING:
    from lmmkd.families.ordinal.likelihood import OrdinalLikelihood


class OrdinalRefits:
    def __init__(self, full: OrdinalLikelihood, for_tests: bool) -> None:
        self.full, self.for_tests = full, for_tests
        self.latest: dict[int, Position] = {}

    def rises(self, slots: Array, held: Sequence[Held], values: Array) -> tuple[Array, Array]:
        rises, converged = np.empty(len(slots)), np.empty(len(slots), bool)
        for at, (slot, each, value) in enumerate(zip(slots.tolist(), held, values, strict=True)):
            found = self._holding(each, value, self.latest.get(slot))
            rises[at], converged[at] = found.deviance, found.converged
            if np.isfinite(found.deviance) and not self.for_tests:
                self.latest[slot] = found
        return rises, converged

    def freed(self, slot: int) -> OrdinalLikelihood:
        return self.full.starting_from(self.latest[slot])

    def _holding(self, held: Held, value: float, near: Position | None) -> Position:
        problem, optimum = self.full.problem, self.full.optimum
        if isinstance(held, np.ndarray):
            return optimum.holding(np.pad(held, (0, problem.n_categories - 1)), value, near)
        if isinstance(held, Component):
            place, blocks = problem.arrangement.places[held.grouping], held.grouping.blocks
            effects = held.rows[:, sum(blocks[: held.block]) :][:, : blocks[held.block]]
            quantity = Quantity(held.kind, place.first_block + held.block, effects)
            return optimum.pinning(quantity, value, near)
        at = list(self.full.estimates.own_parameters).index(held)
        if held.kind == "threshold":
            return optimum.holding(problem.own_rows[at], value, near)
        scale = Quantity("sd", at - len(problem.own_rows), np.ones((1, 1)))
        return optimum.pinning(scale, value, near)

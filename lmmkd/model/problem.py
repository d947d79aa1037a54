"""A formula on cells, stated in the engine's terms, with the way back to the user's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmmkd.engine.conditioning import Basis, orthonormal_basis
from lmmkd.engine.crossproducts import Design, fixed_products
from lmmkd.engine.linalg import Array
from lmmkd.formula import Formula, Name
from lmmkd.model import checks
from lmmkd.model.cells import Cells, Needs
from lmmkd.model.coding import Coding
from lmmkd.model.columns import alike_rows
from lmmkd.model.grouping import Grouping, learn_groupings
from lmmkd.model.variables import Arithmetic


@dataclass(frozen=True, eq=False)
class Problem:
    formula: Formula
    cells: Cells
    response: Arithmetic
    fixed: Coding
    basis: Basis
    least_squares: Array  # (rank,) taken out of the response, in the basis
    groupings: tuple[Grouping, ...]
    design: Design
    n_obs: int
    mean_weight: float

    @property
    def n_params(self) -> int:
        sizes = [size for shape in self.design.shapes for size in shape.blocks]
        return len(self.least_squares) + sum(size * (size + 1) // 2 for size in sizes) + 1

    @cached_property
    def confounded(self) -> list[int]:
        """The groupings whose effects the fixed effects already span, as in `g + (1 | g)`."""
        design, found = self.design, []
        for index, columns in enumerate(design.random):
            if columns.shape.levels <= len(self.least_squares):
                spanned = np.square(fixed_products(design, columns)).sum() / self.n_obs**2
                if spanned > columns.shape.width * (1 - 1e-9):
                    found.append(index)
        return found

    def deviance_offset(self, reml: bool) -> float:
        """What rescaling the weights and the columns took out of the deviance."""
        weights = self.n_obs * np.log(self.mean_weight) - self.cells.log_weight
        return float(weights + reml * self.basis.log_det)

    def observed(self, cells: Cells) -> Array:
        """The response of other cells, transformed as the fitted ones were."""
        plain = isinstance(self.formula.response, Name)
        return cells.mean if plain else self.response(self.formula.response, cells.columns)

    def in_basis(self, rows: Array) -> Array:
        """Combinations (c, columns) of the user's fixed effects, as ones of the engine's."""
        return rows @ self.basis.transform

    def estimable(self, rows: Array) -> Array:
        """Whether the data determine each combination, whichever columns were dropped."""
        aliases = self.basis.aliases
        size = np.abs(rows) @ np.abs(aliases) + 1e-4 * np.abs(rows).max(axis=1, initial=0)[:, None]
        return (np.abs(rows @ aliases) <= 1e-7 * size).all(axis=1)

    def restriction(self, rows: Array, values: Array) -> Array:
        """The engine's way to impose `rows[b] β = values[b]`, for rows (B, rank) in the basis."""
        batch, rank = rows.shape
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        mirror = rows / lengths  # a reflection that takes the row to the first axis
        mirror[:, 0] += np.where(mirror[:, 0] < 0, -1, 1)
        scaled = mirror / np.abs(mirror[:, :1])
        others = np.eye(rank)[:, 1:] - mirror[..., None] * scaled[:, None, 1:]
        restriction = np.zeros((batch, rank + 1, rank))
        restriction[:, :-1, :-1], restriction[:, -1, -1] = others, 1
        restriction[:, :-1, -1] = (rows @ self.least_squares - values)[:, None] * rows / lengths**2
        return restriction

    def keeping(self, groupings: Sequence[int]) -> "Problem":
        kept = tuple(self.groupings[index] for index in groupings)
        terms = [term for grouping in kept for term in grouping.terms]
        return replace(
            self,
            formula=self.formula.with_random(tuple(t for t in self.formula.random if t in terms)),
            groupings=kept,
            design=replace(self.design, random=tuple(grouping.columns for grouping in kept)),
        )


def needs_of(formula: Formula, weights: str | None) -> Needs:
    """A plain response is summed. One that is transformed has to keep its distinct values."""
    keys = [name.name for name in formula.predictor_names]
    if isinstance(formula.response, Name):
        return Needs(tuple(keys), formula.response.name, weights)
    keys += [name.name for name in formula.response_names]
    return Needs(tuple(dict.fromkeys(keys)), None, weights)


def state(formula: Formula, cells: Cells) -> Problem:
    """Code the cells, rescale them so that cross-products are safe, and check that a fit exists."""
    n_obs, response, mean = int(cells.count.sum()), Arithmetic(), cells.mean
    if not isinstance(formula.response, Name):
        mean = response(formula.response, cells.columns, cells.count)
    weight, spread, mean_weight = cells.weight, cells.spread, 1.0
    if cells.weight is not cells.count:
        mean_weight = float(cells.weight.sum() / n_obs)
        weight, spread = weight / mean_weight, spread / mean_weight
    checks.enough_rows(n_obs, checks.FEWEST_ROWS)
    groupings = learn_groupings(formula.random, cells, weight)

    columns = {name.name: cells.columns[name.name] for name in formula.fixed.names}
    pattern, count = np.arange(len(cells)), cells.count
    if alike := alike_rows(list(columns.values()), len(cells)):
        pattern, example = alike
        columns = {name: column[example] for name, column in columns.items()}
        count = np.bincount(pattern, cells.count)
    fixed = Coding(formula.fixed, columns, count)
    checks.affordable(fixed, len(count), groupings, len(cells))

    patterns = fixed.matrix(columns, len(count))
    pattern_weight = count if weight is cells.count else np.bincount(pattern, weight)
    basis = orthonormal_basis(patterns, pattern_weight)
    patterns = patterns @ basis.transform
    least_squares = np.bincount(pattern, weight * mean) @ patterns / n_obs
    residual = mean - (patterns @ least_squares)[pattern]
    random = tuple(grouping.columns for grouping in groupings)
    design = Design(patterns, pattern, random, residual, weight, spread, cells.count)
    problem = Problem(
        formula,
        cells,
        response,
        fixed,
        basis,
        least_squares,
        tuple(groupings),
        design,
        n_obs,
        mean_weight,
    )
    checks.enough_rows(n_obs, problem.n_params + 1, fixed)
    checks.groups_can_vary(groupings, n_obs)
    checks.response_varies(str(formula.response), mean, design, groupings)
    return problem

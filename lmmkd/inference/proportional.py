"""Whether one set of thresholds suits every level of a factor: the check of proportional odds.

It is a score test of thresholds for each level, so it needs no second fit. People use a scale in
their own ways, so the groups that lie within the levels are its replicates. Their scores' scatter
is too small where a category is rare, and the model's information where people differ, so the
test takes whichever gives the weaker evidence.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from lmmkd.arrays import Array
from lmmkd.model.categories import CategoryNoise
from lmmkd.model.hypotheses import find_factor
from lmmkd.model.likelihood import HasThresholds, ThresholdScores
from lmmkd.model.result import Model
from lmmkd.model.tails import chi_square_p_value

MOST_DEPARTURES = 400
FEWEST_RATINGS = 5  # of a level, on each side of a threshold, for it to be tested there


@dataclass(frozen=True, eq=False)
class ProportionalOdds:
    factor: str
    chi_square: float
    df: int
    p_value: float
    # level, threshold, departure: how far its own threshold lies from the shared one, on the latent
    # scale and beyond the shift that the model gives it
    departures: pd.DataFrame

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def proportional_odds(model: Model, factor: str | None = None) -> ProportionalOdds | None:
    """None if there is nothing to test: the model is not ordinal, or has too few ratings."""
    noise, likelihood = model.fitted.noise, model.likelihood
    if not (isinstance(noise, CategoryNoise) and isinstance(likelihood, HasThresholds)):
        return None
    name, found = find_factor(model.specification, factor)
    shape = found.width, len(noise.thresholds)
    if not 0 < (shape[0] - 1) * (shape[1] - 1) <= MOST_DEPARTURES:
        return None
    coded, scores = likelihood.coded, likelihood.threshold_scores()
    level = found.codes(coded.cells.columns)
    counts = _table(level, scores.category, coded.cells.weight, shape)
    is_tested = np.minimum(counts[:, 1:], counts[:, :-1]).ravel() >= FEWEST_RATINGS

    information = _information(level, scores, shape)
    moves = _departures(information, is_tested, shape)
    if not moves.shape[1]:
        return None
    score = _by_threshold(level, scores, shape).ravel() @ moves
    step = np.linalg.solve(moves.T @ information @ moves, score)
    statistic = float(score @ step)
    if (unit := _replicates(model, level)) is not None:
        each = _scores_of_units(unit, level, scores, moves.reshape(*shape, -1))
        statistic = min(statistic, float(score @ np.linalg.lstsq(each.T @ each, score)[0]))

    cuts = [each.name for each in model.fitted.own_parameters if each.kind == "threshold"]
    index = pd.MultiIndex.from_product([found.suffixes, cuts], names=["level", "threshold"])
    departures = pd.DataFrame({"departure": moves @ step}, index)[is_tested].reset_index()
    p_value = float(chi_square_p_value(statistic, len(score)))
    return ProportionalOdds(name, statistic, len(score), p_value, departures)


def _table(codes: Array, category: Array, values: Array, shape: tuple[int, int]) -> Array:
    """Sums by code and category: (codes, thresholds + 1)."""
    width = shape[1] + 1
    return np.bincount(codes * np.intp(width) + category, values, shape[0] * width).reshape(
        -1, width
    )


def _by_threshold(codes: Array, scores: ThresholdScores, shape: tuple[int, int]) -> Array:
    upper, lower = (_table(codes, scores.category, s, shape) for s in (scores.upper, scores.lower))
    return upper[:, :-1] + lower[:, 1:]


def _information(level: Array, scores: ThresholdScores, shape: tuple[int, int]) -> Array:
    """Of every level's own thresholds: a tridiagonal block for each."""
    bends = scores.upper_upper, scores.upper_lower, scores.lower_lower
    tables = zip(*(_table(level, scores.category, each, shape) for each in bends), strict=True)
    return block_diag(
        *(
            np.diag(upper[:-1] + lower[1:]) + np.diag(mixed[1:-1], 1) + np.diag(mixed[1:-1], -1)
            for upper, mixed, lower in tables
        )
    )


def _departures(information: Array, is_tested: Array, shape: tuple[int, int]) -> Array:
    """The tested moves of the levels' thresholds (all thresholds, df), less what the model can do
    already: shift a level's together, or move one for every level."""
    levels, cuts = map(np.eye, shape)
    known = np.hstack(
        [np.kron(levels, np.ones((shape[1], 1))), np.kron(np.ones((shape[0], 1)), cuts)]
    )
    explained = known @ np.linalg.pinv(known.T @ information @ known, rcond=1e-10, hermitian=True)
    left = (np.eye(len(known)) - explained @ known.T @ information)[:, is_tested]
    axes, sizes, _ = np.linalg.svd(left, full_matrices=False)
    moves = axes[:, sizes > 1e-6]
    # The ratings say nothing of a threshold in a level that never uses the categories beside it.
    informed, turns = np.linalg.eigh(moves.T @ information @ moves)
    return moves @ turns[:, informed > 1e-8 * information.diagonal().max()]


def _replicates(model: Model, level: Array) -> Array | None:
    """The widest grouping that lies within the levels, or else the one with most levels."""
    memberships = model.likelihood.coded.memberships
    many = [g for g in memberships if g.levels > 10 * (level.max() + 1)]
    within = [g for g in many if len(g.parts) == 1 and memberships[g].lies_within(level)]
    chosen = within[-1:] or [g for g in many if len(g.parts) == 1][:1]
    return memberships[chosen[0]].codes if chosen else None


def _scores_of_units(unit: Array, level: Array, scores: ThresholdScores, moves: Array) -> Array:
    """(units, df), for `moves` (levels, thresholds, df)."""
    shape = int(unit.max()) + 1, moves.shape[1]
    total = np.zeros((shape[0], moves.shape[2]))
    for index, own in enumerate(moves):
        cells = np.flatnonzero(level == index)
        part = ThresholdScores(*(each[cells] for each in vars(scores).values()))
        total += _by_threshold(unit[cells], part, shape) @ own
    return total

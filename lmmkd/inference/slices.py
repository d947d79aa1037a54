"""One small model on many slices of the rows, fitted and tested as a single batch."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lmmkd.engine import newton
from lmmkd.engine.linalg import Array
from lmmkd.engine.objective import Goal
from lmmkd.engine.reweighting import Reweighting
from lmmkd.engine.system import TEST
from lmmkd.engine.threads import blas_threads
from lmmkd.engine.uncertainty import uncertainty_at
from lmmkd.inference.contrasts import Contrast
from lmmkd.model.hypotheses import find_factor, level_rows
from lmmkd.model.problem import Problem
from lmmkd.model.tails import f_p_value


@dataclass(frozen=True, eq=False)
class SliceTests:
    slices: Array  # (B,) the ones that were fitted
    means: Array  # (B, levels) NaN where a slice lacks the level
    p_value: Array  # (B,) of the F test that the means are equal
    contrast: Array  # (B,) with its standard error and degrees of freedom
    std_error: Array
    df: Array


def slice_tests(problem: Problem, slice_of: Array, chosen: Array, contrast: Contrast, reml: bool) -> SliceTests:
    """Test the model's one fixed factor in each `chosen` slice; `slice_of` labels the cells.

    Slices on which the model is in any way degenerate are passed over. A fit of their own gives
    each the reason, or a simpler model.
    """
    design, (_, factor) = problem.design, find_factor(problem, None)
    reweighting = Reweighting(design, slice_of)
    n_rows = reweighting.count[chosen]
    regular = n_rows > problem.n_params
    for codes in (design.pattern, *(columns.codes for columns in design.random)):
        width = int(codes.max()) + 1
        counts = np.bincount(slice_of * np.intp(width) + codes, minlength=len(reweighting.count) * width)
        distinct = np.count_nonzero(counts.reshape(-1, width)[chosen], axis=1)
        regular &= (distinct > 1) & (distinct < n_rows)
    chosen = chosen[regular]

    with blas_threads(), np.errstate(all="ignore"):
        surface, restriction, unseen = reweighting.problems(sparse.eye_array(len(reweighting.count), format="csr")[chosen])
        start = np.tile(np.eye(surface.layout.n_effects) / 2, (len(chosen), 1, 1))
        goal = Goal(reml, restriction)
        point = newton.minimise(surface, start, goal, tolerance=TEST.search, scoring_steps=2)
        typical = (design.weight @ design.response**2 + design.spread.sum()) / problem.n_obs
        fitted = np.flatnonzero(point.converged & (point.variance > 1e-6 * typical))
        uncertainty = uncertainty_at(surface.taking(fitted), point[fitted], goal[fitted])

        rows = problem.in_basis(level_rows(problem, factor))
        present = np.abs(rows @ unseen[fitted]).max(axis=2) < 1e-6 * np.abs(rows).max(axis=1)
        means = (point.fixed[fitted] + problem.least_squares) @ rows.T
        from_first = (np.eye(len(rows)) - np.eye(len(rows))[present.argmax(axis=1)][:, None]) * present[..., None]
        statistic, rank, df = uncertainty.f_test(from_first @ rows, (from_first @ means[..., None])[..., 0])
        weights = contrast.weights(factor.suffixes, present)
        variance, contrast_df = uncertainty.variances((weights @ rows)[:, None])
    return SliceTests(
        chosen[fitted],
        np.where(present, means, np.nan),
        f_p_value(statistic, rank, df),
        (weights * means).sum(axis=1),
        np.sqrt(variance[:, 0]),
        contrast_df[:, 0],
    )

"""A factor's test and contrast in slices of the rows: in one fit, or in many as a single batch."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from lmmkd.data.cells import label
from lmmkd.engine import newton
from lmmkd.engine.linalg import Array
from lmmkd.engine.objective import Goal
from lmmkd.engine.reweighting import Reweighting
from lmmkd.engine.system import TEST
from lmmkd.engine.threads import blas_threads
from lmmkd.engine.uncertainty import Uncertainty, uncertainty_at
from lmmkd.errors import ModelError
from lmmkd.inference.contrasts import Contrast
from lmmkd.model.fitting import Solution
from lmmkd.model.hypotheses import find_factor, level_rows
from lmmkd.model.problem import Problem
from lmmkd.model.tails import f_p_value

# Per slice: `p_value` of the F test that the level means are equal, with `contrast`, `std_error`
# and `df`; and the level means, NaN where a slice lacks the level.
SliceTests = tuple[pd.DataFrame, pd.DataFrame]


def solution_tests(solution: Solution, factor: str | None, contrast: Contrast) -> SliceTests:
    problem = solution.problem
    name, found = find_factor(problem, factor)
    rows = level_rows(problem, found)
    present = problem.estimable(rows)
    if present.sum() < 2:
        raise ModelError(f"The means of {name} cannot be estimated: other terms repeat it.")
    coefficients, levels = solution.coefficients[None], list(map(label, found.levels))
    return _tests(
        solution.uncertainty, coefficients, problem.in_basis(rows), present[None], levels, contrast
    )


def batch_tests(
    problem: Problem, slice_of: Array, chosen: Array, contrast: Contrast, reml: bool
) -> SliceTests:
    """For a small model with one fixed factor, indexed by slice; `slice_of` labels the cells.

    Slices on which the model is in any way degenerate are passed over. A fit of their own gives
    each the reason, or a simpler model.
    """
    design, (_, factor) = problem.design, find_factor(problem, None)
    reweighting = Reweighting(design, slice_of)
    n_slices, n_rows = len(reweighting.count), reweighting.count[chosen]
    regular = n_rows > problem.n_params
    for codes in (design.pattern, *(columns.codes for columns in design.random)):
        width = int(codes.max()) + 1
        counts = np.bincount(slice_of * np.intp(width) + codes, minlength=n_slices * width)
        distinct = np.count_nonzero(counts.reshape(-1, width)[chosen], axis=1)
        regular &= (distinct > 1) & (distinct < n_rows)
    chosen = chosen[regular]
    if not len(chosen):
        return pd.DataFrame(), pd.DataFrame()

    with blas_threads(), np.errstate(all="ignore"):
        surface, restriction, unseen = reweighting.problems(
            sparse.eye_array(n_slices, format="csr")[chosen]
        )
        start = np.tile(np.eye(surface.layout.n_effects) / 2, (len(chosen), 1, 1))
        goal = Goal(reml, restriction)
        point = newton.minimise(surface, start, goal, tolerance=TEST.search, scoring_steps=2)
        typical = (design.weight @ design.response**2 + design.spread.sum()) / problem.n_obs
        fitted = np.flatnonzero(point.converged & (point.variance > 1e-6 * typical))
        if not len(fitted):
            return pd.DataFrame(), pd.DataFrame()
        uncertainty = uncertainty_at(surface.taking(fitted), point[fitted], goal[fitted])
        rows = problem.in_basis(level_rows(problem, factor))
        present = np.abs(rows @ unseen[fitted]).max(axis=2) < 1e-6 * np.abs(rows).max(axis=1)
        coefficients = point.fixed[fitted] + problem.least_squares
        tests, means = _tests(uncertainty, coefficients, rows, present, factor.suffixes, contrast)
    return tests.set_axis(chosen[fitted]), means.set_axis(chosen[fitted])


def _tests(
    uncertainty: Uncertainty,
    coefficients: Array,
    rows: Array,
    present: Array,
    levels: Sequence[str],
    contrast: Contrast,
) -> SliceTests:
    """From β (B, p), the means' `rows` (levels, p), and the levels `present` (B, levels)."""
    means, identity = coefficients @ rows.T, np.eye(len(rows))
    from_first = (identity - identity[present.argmax(axis=1)][:, None]) * present[..., None]
    statistic, rank, df = uncertainty.f_test(
        from_first @ rows, (from_first @ means[..., None])[..., 0]
    )
    weights = contrast.weights(levels, present)
    variance, contrast_df = uncertainty.variances((weights @ rows)[:, None])
    tests = {
        "p_value": f_p_value(statistic, rank, df),
        "contrast": (weights * means).sum(axis=1),
        "std_error": np.sqrt(variance[:, 0]),
        "df": contrast_df[:, 0],
    }
    return pd.DataFrame(tests), pd.DataFrame(np.where(present, means, np.nan), columns=list(levels))

"""Which levels of a factor differ: for each pair, the likelihood-ratio test of pooling them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.engine.objective import Goal
from lmmkd.engine.system import TEST
from lmmkd.errors import LimitError, ModelError, check_share, listing
from lmmkd.inference.contrasts import Contrast, ContrastTest, contrast_test
from lmmkd.inference.multiplicity import holm, letter_groups
from lmmkd.model.hypotheses import find_factor, level_rows
from lmmkd.model.result import Model
from lmmkd.model.tails import chi_square_p_value

MAX_LEVELS = 100


@dataclass(frozen=True, eq=False)
class MergeTests:
    formula: str
    factor: str
    alpha: float
    pairs: pd.DataFrame  # a, b, difference (a - b), chi_square, p_value, p_adjusted (Holm), differ
    groups: pd.DataFrame  # level, mean, std_error, letters: levels with a letter in common match
    contrast: ContrastTest
    stepwise_stop: tuple[str, str] | None  # where the paper's rule ends; None if all pairs differ
    stepwise_passed: int  # pairs that it found to differ before that
    notes: tuple[str, ...]

    def as_dict(self) -> dict[str, Any]:
        stop = self.stepwise_stop and dict(zip("ab", self.stepwise_stop, strict=True))
        return {
            "formula": self.formula,
            "method": "ML",
            "factor": self.factor,
            "alpha": self.alpha,
            "pairs": self.pairs,
            "groups": self.groups,
            "contrast": self.contrast.as_dict(),
            "stepwise": {"stops_at": stop, "pairs_before": self.stepwise_passed},
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return f"{self.pairs.to_string(index=False)}\n\n{self.groups.to_string(index=False)}"


def merge_tests(
    model: Model,
    factor: str | None = None,
    *,
    alpha: float = 0.05,
    contrast: str | Contrast | None = None,
) -> MergeTests:
    """Test every pair of a factor's levels for equal marginal means, by maximum likelihood.

    `contrast` reads "a,b vs c,d"; for age it is 45+ against under-35.
    """
    check_share("alpha", alpha)
    name, found = find_factor(model.solution.problem, factor)
    if found.width > MAX_LEVELS:
        raise LimitError(
            f"{name} has {found.width:,} levels; all pairs are tested for up to {MAX_LEVELS}."
        )
    tested = contrast_test(model, name, contrast, level=1 - alpha)
    means = model.marginal_means(name)
    means = means[means["level"].isin(found.suffixes)]
    known = means["estimate"].notna().to_numpy()
    if known.sum() < 2:
        raise ModelError(
            f"The means of {name} cannot be estimated: an interaction has empty cells, or another "
            "term repeats it. Leave that term out."
        )
    notes = (
        ["Likelihoods are compared by ML, so the model was refitted."]
        if model.method == "REML"
        else []
    )
    if not known.all():
        notes.append(f"Not estimable, so not tested: {listing(means['level'][~known])}.")
    levels, estimates = means["level"].to_numpy()[known], means["estimate"].to_numpy()[known]

    full = model.refit(reml=False).solution
    rows = full.problem.in_basis(level_rows(full.problem, found)[known])
    a, b = np.triu_indices(len(rows), 1)
    goal = Goal(
        reml=False, restriction=full.problem.restriction(rows[a] - rows[b], np.zeros(len(a)))
    )
    pooled = full.system.minimise(full.point.root.repeat(len(a), axis=0), goal, TEST)
    chi_square = np.maximum(pooled.deviance - full.point.deviance, 0)
    if not pooled.converged.all():
        notes.append(
            f"{(~pooled.converged).sum()} pooled fits did not converge; their tests may overstate."
        )
    p_value = chi_square_p_value(chi_square, 1)
    adjusted, difference = holm(p_value), estimates[a] - estimates[b]
    differ = adjusted < alpha

    place = np.argsort(np.argsort(-estimates))  # the highest mean gets the letter a
    letters = np.array(
        letter_groups(len(levels), zip(place[a[differ]], place[b[differ]], strict=True))
    )
    groups = means[known][["level", "estimate", "std_error"]].rename(columns={"estimate": "mean"})
    widest_first = np.argsort(-np.abs(difference), kind="stable")
    passed = int(np.cumprod(p_value[widest_first] < alpha).sum())
    stop = (
        None
        if passed == len(a)
        else (levels[a[widest_first[passed]]], levels[b[widest_first[passed]]])
    )
    pairs = {"a": levels[a], "b": levels[b], "difference": difference, "chi_square": chi_square}
    return MergeTests(
        model.formula,
        name,
        alpha,
        pd.DataFrame(pairs | {"p_value": p_value, "p_adjusted": adjusted, "differ": differ}),
        groups.assign(letters=letters[place]).reset_index(drop=True),
        tested,
        stop,
        passed,
        tuple(notes),
    )

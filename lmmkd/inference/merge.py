"""Which levels of a factor differ: for each pair, the likelihood-ratio test of pooling them."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from lmmkd.arrays import Array
from lmmkd.errors import LimitError, ModelError, check_share, listing
from lmmkd.inference.contrasts import (
    Contrast,
    ContrastTest,
    OverallTest,
    contrast_for,
    contrast_test,
    overall_test,
)
from lmmkd.inference.multiplicity import holm, letter_groups
from lmmkd.model.hypotheses import find_factor, level_rows
from lmmkd.model.result import Model
from lmmkd.model.tails import chi_square_p_value

MAX_LEVELS = 100
SPARE_REFIT_SECONDS = 200  # counted as whole fits; a pooled one takes about a tenth as long


@dataclass(frozen=True, eq=False)
class MergeTests:
    formula: str
    spread: str | None
    label: str  # the formula, with the options that go with it
    factor: str
    alpha: float
    test: Literal["likelihood ratio", "t"]  # where the pairs' p-values come from
    # a, b, difference (a - b), chi_square, p_value, p_adjusted (Holm), differ, std_error, df
    pairs: pd.DataFrame
    groups: pd.DataFrame  # level, mean, std_error, letters: levels with a letter in common match
    contrast: ContrastTest | None  # None for three levels or more with no order
    overall: OverallTest
    stepwise_stop: tuple[str, str] | None  # where the paper's rule ends; None if all pairs differ
    stepwise_passed: int  # pairs that it found to differ before that
    notes: tuple[str, ...]

    def as_dict(self) -> dict[str, Any]:
        stop = self.stepwise_stop and dict(zip("ab", self.stepwise_stop, strict=True))
        return {
            "formula": self.formula,
            "spread": self.spread,
            "label": self.label,
            "method": "ML",
            "test": self.test,
            "factor": self.factor,
            "alpha": self.alpha,
            "pairs": self.pairs,
            "groups": self.groups,
            "contrast": self.contrast and self.contrast.as_dict(),
            "overall": asdict(self.overall),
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
    """Test every pair of a factor's levels for equal marginal means.

    The test is the paper's likelihood ratio. Under a default model that goes beyond the paper's it
    is a t test, since the replicates may then be a handful of items.

    `contrast` reads "a,b vs c,d"; for age it is 45+ against under-35.
    """
    check_share("alpha", alpha)
    name, found = find_factor(model.specification, factor)
    if found.width > MAX_LEVELS:
        raise LimitError(
            f"{name} has {found.width:,} levels; all pairs are tested for up to {MAX_LEVELS}."
        )
    chosen = contrast_for(model.specification, name, contrast)
    tested = contrast_test(model, name, chosen, 1 - alpha) if chosen else None
    means = model.marginal_means(name)
    means = means[means["level"].isin(found.suffixes)]
    known = means["estimate"].notna().to_numpy()
    if known.sum() < 2:
        raise ModelError(
            f"The means of {name} cannot be estimated: an interaction has empty cells, or another "
            "term repeats it. Leave that term out."
        )
    notes = []
    if model.method == "REML" and not model.cautious:
        notes.append("Likelihoods are compared by ML, so the model was refitted.")
    if not known.all():
        notes.append(f"Not estimable, so not tested: {listing(means['level'][~known])}.")
    groups = means[known][["level", "estimate", "std_error"]].rename(columns={"estimate": "mean"})
    levels, estimates = groups["level"].to_numpy(), groups["mean"].to_numpy()

    a, b = np.triu_indices(len(levels), 1)
    rows = level_rows(model.specification, found)[known]
    chi_square, unavailable = _likelihood_ratios(model, rows[a] - rows[b])
    notes += unavailable
    pairs = pd.DataFrame({"a": levels[a], "b": levels[b]})
    pairs["difference"] = estimates[a] - estimates[b]
    by_t = model.estimates(rows[a] - rows[b], estimable=True)
    pairs["chi_square"] = chi_square
    by_likelihood = np.where(
        np.isnan(chi_square), by_t["p_value"], chi_square_p_value(chi_square, 1)
    )
    pairs["p_value"] = p_value = by_t["p_value"].to_numpy() if model.cautious else by_likelihood
    pairs["p_adjusted"] = adjusted = holm(p_value)
    pairs["differ"] = differ = adjusted < alpha
    pairs[["std_error", "df"]] = by_t[["std_error", "df"]]

    groups = groups.assign(letters=_letters(estimates, a[differ], b[differ])).reset_index(drop=True)
    stepwise = _stepwise(pairs, alpha)
    test: Literal["likelihood ratio", "t"] = "t" if model.cautious else "likelihood ratio"
    about, overall = (
        (model.formula, model.spread, model.label, name, alpha),
        overall_test(model, rows),
    )
    return MergeTests(*about, test, pairs, groups, tested, overall, *stepwise, tuple(notes))


def _likelihood_ratios(model: Model, differences: Array) -> tuple[Array, list[str]]:
    """The χ² of holding each of `differences` (pairs, p) at zero, and why any is missing."""
    count = len(differences)
    if model.cautious and count * model.likelihood.refit_seconds > SPARE_REFIT_SECONDS:
        return np.full(count, np.nan), [
            "The pairs have no χ², since their t tests decide and the refits would take minutes."
        ]
    refits = model.refit(reml=False).likelihood.refits(count, for_tests=True)
    pooled = list(model.specification.in_basis(differences))
    rises, converged = refits.rises(np.arange(count), pooled, np.zeros(count))
    unfinished = np.count_nonzero(~converged)
    note = f"{unfinished} pooled fits did not converge, so they have no χ², and take a t test."
    return np.where(converged, np.maximum(rises, 0), np.nan), [note] if unfinished else []


def _letters(means: Array, a: Array, b: Array) -> Array:
    """Given the pairs of levels that differ. The highest mean gets the first letter."""
    place = np.argsort(np.argsort(-means))
    return np.array(letter_groups(len(means), zip(place[a], place[b], strict=True)))[place]


def _stepwise(pairs: pd.DataFrame, alpha: float) -> tuple[tuple[str, str] | None, int]:
    """The paper's rule: the first pair, widest first, that does not differ, and its position."""
    widest_first = pairs.sort_values("difference", key=abs, ascending=False, kind="stable")
    for passed, pair in enumerate(widest_first.itertuples()):
        if pair.p_value >= alpha:
            return (pair.a, pair.b), passed
    return None, len(pairs)

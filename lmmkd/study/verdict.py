"""One word for what a study found, by a rule whose chance of a false finding is the stated one."""

from dataclasses import dataclass
from math import isnan
from typing import Literal

import numpy as np

from lmmkd.inference.contrasts import ContrastTest
from lmmkd.inference.merge import MergeTests
from lmmkd.model.hypotheses import find_factor
from lmmkd.model.result import Model
from lmmkd.model.tails import t_quantile

Outcome = Literal[
    "holds", "shrinks", "vanishes", "reverses", "emerges", "found", "no evidence", "too little data"
]

SHRINKS_BELOW = 2 / 3  # of the paper's estimate
TOO_WIDE = 0.6  # of the ratings' SD, on each side: such an interval rules out nothing of interest
CONTRAST_SHARE = 0.8  # of the significance level, where the overall test stands behind it


@dataclass(frozen=True)
class Test:
    """One of the tests that a verdict rests on. Their levels add up to the study's."""

    kind: Literal["contrast", "overall", "interaction", "term"]
    name: str
    p_value: float
    alpha: float

    @property
    def is_clear(self) -> bool:
        return self.p_value < self.alpha


def tests_of(model: Model, merge: MergeTests | None, alpha: float) -> tuple[Test, ...]:
    """The factor's tests, after any interactions; with no factor, a test of each fixed term.

    Any one of them makes a finding, so they share the level (Bonferroni). The factor and each
    interaction get equal parts. A contrast gets most of the factor's part, and the overall test the
    rest, for levels that differ in some other pattern.
    """
    terms = model.f_tests.dropna(subset="p_value")
    if merge is None:
        return tuple(
            Test("term", t.term, t.p_value, alpha / len(terms)) for t in terms.itertuples()
        )
    terms = terms[terms["type"] == "interaction"]
    if model.cautious:  # Nobody asked about the second factors of a default model.
        own = find_factor(model.specification, merge.factor)[1].expression
        of_factor = [":".join(map(str, t)) for t in model.specification.fixed.terms if own in t]
        terms = terms[terms["term"].isin(of_factor)]
    part = alpha / (1 + len(terms))
    tests = [Test("interaction", t.term, t.p_value, part) for t in terms.itertuples()]
    contrast, overall = merge.contrast, merge.overall
    if contrast and not isnan(contrast.estimate):
        share = CONTRAST_SHARE if overall.num_df > 1 else 1.0
        tests.append(Test("contrast", contrast.label, contrast.p_value, part * share))
        part *= 1 - share
    if part:
        tests.append(Test("overall", merge.factor, overall.p_value, part))
    return tuple(tests)


def outcome_of(
    model: Model, merge: MergeTests | None, tests: tuple[Test, ...], paper: ContrastTest | None
) -> Outcome:
    """`paper` is the contrast under the paper's model, if that is another model."""
    clear = {test.kind for test in tests if test.is_clear}
    paper_finds = paper is not None and merge is not None and paper.p_value < merge.alpha
    if not clear:
        if merge and _reach(merge) > TOO_WIDE * np.sqrt(
            model.variance_shares["variance"][1:].sum()
        ):
            return "too little data"
        return "vanishes" if paper_finds else "no evidence"
    if paper is None or merge is None or merge.contrast is None or "contrast" not in clear:
        return "found"
    if not paper_finds:
        return "emerges"
    share = merge.contrast.estimate / paper.estimate
    return "reverses" if share < 0 else "shrinks" if share < SHRINKS_BELOW else "holds"


def _reach(merge: MergeTests) -> float:
    """Half the width of the contrast's interval, or with none that of the best-known pair."""
    if merge.contrast and not isnan(merge.contrast.estimate):
        return merge.contrast.upper - merge.contrast.estimate
    return float((t_quantile(1 - merge.alpha, merge.pairs["df"]) * merge.pairs["std_error"]).min())

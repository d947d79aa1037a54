"""What a study found, in two or three plain sentences that are computed from its numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan
from typing import Literal

import pandas as pd

from lmmkd.data import Source
from lmmkd.errors import listing
from lmmkd.inference.contrasts import Contrast, ContrastTest
from lmmkd.inference.merge import MergeTests
from lmmkd.study.recipe import Recipe

Outcome = Literal[
    "holds", "shrinks", "vanishes", "reverses", "emerges", "found", "no evidence", "too little data"
]

SHRINKS_BELOW = 2 / 3  # of the paper's estimate
TOO_WIDE = 0.5  # residual SDs on each side: such an interval rules out nothing of interest
_SEXES = {"m": "men", "male": "men", "f": "women", "female": "women"}


@dataclass(frozen=True)
class Step:
    """The contrast under one model on the way from the paper's to the default."""

    name: str
    formula: str
    contrast: ContrastTest


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    sentences: tuple[str, ...]


@dataclass(frozen=True)
class Words:
    """How to speak of these data."""

    unit: str  # "stars"
    allowed_for: str  # "who rated and which films they chose"
    sides: tuple[str, str]
    crossed: tuple[str, ...] | None  # what the default model adds; None for a user's own formula


def unit_of(source: Source) -> str:
    return "stars" if source.credit else "points"


def words_for(source: Source, factor: str, contrast: Contrast, recipe: Recipe | None) -> Words:
    reasons = []
    if recipe and recipe.user:
        reasons.append("who rated")
    if recipe and recipe.item:
        reasons.append(f"which {'films' if source.credit else 'items'} they chose")
    reasons += recipe.clusters if recipe else ()
    first, second = (_people(side, factor) for side in contrast.sides)
    crossed = recipe.crossed if recipe else None
    return Words(unit_of(source), " and ".join(reasons), (first, second), crossed)


def outcome_of(
    paper: ContrastTest | None, default: ContrastTest, alpha: float, residual_sd: float
) -> Outcome:
    """`paper` is None where there is only one model."""
    if isnan(default.estimate):
        return "too little data"
    paper_finds = paper is not None and paper.p_value < alpha
    if default.p_value >= alpha:
        if default.upper - default.estimate > TOO_WIDE * residual_sd:
            return "too little data"
        return "vanishes" if paper_finds else "no evidence"
    if paper is None:
        return "found"
    if not paper_finds:
        return "emerges"
    share = default.estimate / paper.estimate
    return "reverses" if share < 0 else "shrinks" if share < SHRINKS_BELOW else "holds"


def finding(steps: Sequence[Step], merge: MergeTests, words: Words, residual_sd: float) -> Finding:
    """`steps` ends with the model to believe; `merge` is that model's."""
    last, paper = steps[-1].contrast, steps[0].contrast if len(steps) > 1 else None
    outcome = outcome_of(paper, last, merge.alpha, residual_sd)
    sentences = [_size(outcome, last, merge.alpha, words), _groups(merge)]
    if paper is not None and not isnan(last.estimate):
        sentences.append(_agreement(outcome, paper, last, words))
    elif words.crossed == ():
        sentences.append("For these rows the paper's model and the default model are the same.")
    if outcome == "no evidence" and merge.pairs["differ"].any():  # just not between these two sides
        outcome, sentences[:2] = "found", sentences[1::-1]
    return Finding(outcome, tuple(sentences))


def finding_of_terms(tests: pd.DataFrame, alpha: float) -> Finding:
    """For a model with no factor to contrast: which of its fixed terms matter, by their F tests."""
    clear, unclear = tests[tests["p_value"] < alpha], tests[tests["p_value"] >= alpha]
    sentences = []
    for evidence, rows in (("evidence", clear), ("no clear evidence", unclear)):
        if len(rows):
            terms = listing(f"{row.term} (p {_p(row.p_value)})" for row in rows.itertuples())
            sentences.append(f"There is {evidence} of an effect of {terms}.")
    outcome: Outcome = "found" if len(clear) else "no evidence"
    return Finding(outcome, tuple(sentences or ["This model has no fixed term to test."]))


def _size(outcome: Outcome, test: ContrastTest, alpha: float, words: Words) -> str:
    first, second = words.sides
    if isnan(test.estimate):
        return (
            f"There is too little data to compare {first} with {second}: one side has no ratings."
        )
    limits = f"{_signed(test.lower, test)} to {_signed(test.upper, test)}"
    interval = f"{100 * (1 - alpha):g}% interval {limits}"
    if test.p_value < alpha:
        size = f"{_signed(test.estimate, test)[1:]} {words.unit}"
        direction = "higher" if test.estimate > 0 else "lower"
        return f"{first[0].upper()}{first[1:]} rate {size} {direction} than {second} ({interval})."
    too_little = outcome == "too little data"
    opening = "too little data to tell whether" if too_little else "no clear evidence that"
    return (
        f"There is {opening} {first} rate differently from {second}: the estimate is "
        f"{_signed(test.estimate, test)} {words.unit}, "
        f"and the data allow any gap in the {interval}."
    )


def _people(side: str, factor: str) -> str:
    """One side of a contrast, as the subject of a sentence."""
    if factor.casefold() in ("gender", "sex") and side.casefold() in _SEXES:
        return _SEXES[side.casefold()]
    return f"people aged {side}" if factor.casefold() == "age" else f"those with {factor} “{side}”"


def _groups(merge: MergeTests) -> str:
    pairs, differing = merge.pairs, merge.pairs[merge.pairs["differ"]]
    if len(pairs) == 1:
        verdict = "finds that they differ" if len(differing) else "does not tell them apart"
        return (
            f"A likelihood-ratio test of pooling the two {merge.factor} groups "
            f"{verdict} (p {_p(pairs['p_value'].iloc[0])})."
        )
    if not len(differing):
        return (
            f"Testing all {len(pairs)} pairs of {merge.factor} groups at once, which asks more "
            "than one planned comparison does, tells none apart."
        )
    widest = differing.sort_values("difference", key=abs, ascending=False, kind="stable").head(3)
    named = [
        f"{a} above {b}" if difference > 0 else f"{b} above {a}"
        for a, b, difference in zip(widest["a"], widest["b"], widest["difference"], strict=True)
    ]
    verb = "differs" if len(differing) == 1 else "differ"
    lead = ", most widely" if len(differing) > len(widest) else ""
    return (
        f"Of the {len(pairs)} pairs of {merge.factor} groups, {len(differing)} {verb}{lead}: "
        f"{'; '.join(named)}."
    )


def _agreement(outcome: Outcome, paper: ContrastTest, default: ContrastTest, words: Words) -> str:
    gives = f"{_signed(paper.estimate, default)} {words.unit}"
    allowing = f"allowing for {words.allowed_for}"
    sentences = {
        "holds": f"The paper's model agrees ({gives}), so the gap holds after {allowing}.",
        "shrinks": f"The paper's model gives {gives}, but the gap shrinks after {allowing}; "
        "believe the smaller figure.",
        "vanishes": f"The paper's model finds a gap of {gives}, "
        f"but the evidence for it vanishes after {allowing}.",
        "reverses": f"The paper's model finds the opposite ({gives}): "
        f"the gap reverses after {allowing}.",
        "emerges": f"The paper's model misses it ({gives}): the gap emerges only after {allowing}.",
        "no evidence": f"The paper's model agrees: it finds no clear gap either ({gives}).",
    }
    return sentences.get(outcome) or (
        f"The paper's model gives {gives}, but without a term for "
        f"{' or '.join(words.crossed or ())} it may overstate its precision."
    )


def _signed(value: float, test: ContrastTest) -> str:
    """To the digit that the standard error makes worth reading."""
    digits = next((d for d in range(9) if test.std_error * 10**d >= 3), 9)
    return f"{value:+,.{digits}f}".replace("-", "−")


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"= {value:.2g}"

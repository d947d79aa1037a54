"""What a study found, in a few plain sentences that are computed from its numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan

from lmmkd.data import Source
from lmmkd.errors import listing
from lmmkd.inference.contrasts import Contrast, ContrastTest
from lmmkd.inference.merge import MergeTests
from lmmkd.inference.variation import Variation
from lmmkd.study.default.recipe import Unit
from lmmkd.study.verdict import Outcome, Test
from lmmkd.study.wording import capitalised, group_name, in_prose, signed, simple_model_name


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    sentences: tuple[str, ...]
    tests: tuple[Test, ...] = ()


@dataclass(frozen=True)
class Words:
    """How to speak of these data."""

    unit: str  # "stars"
    allowed_for: str  # "who rated and which films were rated"
    simple_model: str  # what to call the model that does not
    sides: tuple[str, str]  # "men", "women"; empty with no contrast
    of_people: bool  # whether the factor's levels are kinds of people
    nouns: dict[str, str]  # "film", for the grouping "movie"


def words_for(
    source: Source, factor: str, contrast: Contrast | None, units: Sequence[Unit], of_people: bool
) -> Words:
    item = source.nouns.item
    reasons = {"user": "who rated", "item": f"which {item}s were rated"}
    allowed_for = in_prose([reasons.get(unit.role, unit.name) for unit in units] or ["nothing"])
    nouns = {unit.name: item for unit in units if unit.role == "item" and item != "item"}
    first, second = (
        (group_name(side, factor, of_people) for side in contrast.sides) if contrast else ("", "")
    )
    simple = simple_model_name(source)
    return Words(source.nouns.unit, allowed_for, simple, (first, second), of_people, nouns)


def finding(
    outcome: Outcome,
    tests: tuple[Test, ...],
    merge: MergeTests,
    paper: ContrastTest | None,
    variations: Sequence[Variation],
    words: Words,
    gloss: Sequence[str] = (),
) -> Finding:
    """Whatever decided the outcome comes first. The `gloss` puts the gap in other terms."""
    by_kind = {test.kind: test for test in tests}
    sentences = [_interaction(t) for t in tests if t.kind == "interaction" and t.is_clear]
    own = []
    if merge.contrast:
        own.append(_gap(outcome, merge, by_kind.get("contrast"), words))
        own += gloss
    if overall := by_kind.get("overall"):
        gap_is_clear = "contrast" in by_kind and by_kind["contrast"].is_clear
        leads = overall.is_clear and not gap_is_clear
        own.insert(0 if leads else len(own), _levels(outcome, merge, overall, gap_is_clear))
    if sentences:
        own[0] = f"Averaged over that, {own[0][0].lower()}{own[0][1:]}"
    sentences += own
    if paper and merge.contrast and not isnan(merge.contrast.estimate):
        sentences.append(_agreement(outcome, paper, merge.contrast, words))
    for variation in variations:
        sentences += _variation(variation, merge, words)
    return Finding(outcome, tuple(sentences), tests)


def finding_of_terms(outcome: Outcome, tests: tuple[Test, ...]) -> Finding:
    """For a model with no factor to contrast: which of its fixed terms matter, by their F tests."""
    sentences = []
    for evidence, is_clear in (("evidence", True), ("no clear evidence", False)):
        if terms := [
            f"{t.name} (p {_p(t.p_value)})" for t in tests[::-1] if t.is_clear == is_clear
        ]:
            sentences.append(f"There is {evidence} of an effect of {listing(terms)}.")
    if len(tests) > 1:
        sentences.append(f"As one of {len(tests)} tests, each needs p < {tests[0].alpha:.2g}.")
    return Finding(outcome, tuple(sentences or ["This model has no fixed term to test."]), tests)


def _interaction(test: Test) -> str:
    first, *others = test.name.split(":")
    return (
        f"The effect of {first} depends on {' and '.join(others)} "
        f"(the interaction has p {_p(test.p_value)})."
    )


def _gap(outcome: Outcome, merge: MergeTests, test: Test | None, words: Words) -> str:
    (first, second), gap = words.sides, merge.contrast
    if test is None or gap is None:
        return f"One side has no ratings, so {first} cannot be compared with {second}."
    limits = f"{signed(gap.lower, gap.std_error)} to {signed(gap.upper, gap.std_error)}"
    interval, size = (
        f"{100 * (1 - merge.alpha):g}% interval {limits}",
        signed(gap.estimate, gap.std_error),
    )
    verb = "rate" if words.of_people else "are"
    if test.is_clear:
        direction = "higher" if gap.estimate > 0 else "lower"
        subject = capitalised(first)
        return f"{subject} {verb} {size[1:]} {words.unit} {direction} than {second} ({interval})."
    opening = (
        "too little data to tell whether"
        if outcome == "too little data"
        else "no clear evidence that"
    )
    return (
        f"There is {opening} {first} {'rate differently' if words.of_people else 'differ'} from "
        f"{second}: the estimate is {size} {words.unit}, with a "
        f"{interval}{_near_miss(test, merge)}."
    )


def _levels(outcome: Outcome, merge: MergeTests, test: Test, gap_is_clear: bool) -> str:
    groups, p_value = f"the {len(merge.groups)} {merge.factor} groups", f"p {_p(test.p_value)}"
    if not (test.is_clear or gap_is_clear):
        opening = (
            "too little data to tell whether"
            if outcome == "too little data"
            else "no clear evidence that"
        )
        lead = "Nor is there clear evidence that" if merge.contrast else f"There is {opening}"
        return f"{lead} {groups} differ overall ({p_value}){_near_miss(test, merge)}."
    pairs, differing = merge.pairs, merge.pairs[merge.pairs["differ"]]
    lead = "" if gap_is_clear else f"Ratings differ among {groups} ({p_value}). "
    if not len(differing):
        return f"{lead}Of the {len(pairs)} pairs of {merge.factor} groups, none stands out alone."
    widest = differing.sort_values("difference", key=abs, ascending=False, kind="stable").head(3)
    named = [
        f"{a} above {b}" if difference > 0 else f"{b} above {a}"
        for a, b, difference in zip(widest["a"], widest["b"], widest["difference"], strict=True)
    ]
    verb = "differs" if len(differing) == 1 else "differ"
    most = ", most widely" if len(differing) > len(widest) else ""
    return (
        f"{lead}Of the {len(pairs)} pairs of {merge.factor} groups, {len(differing)} {verb}{most}: "
        f"{'; '.join(named)}."
    )


def _near_miss(test: Test, merge: MergeTests) -> str:
    if test.p_value >= merge.alpha:
        return ""
    return f". That is borderline: as one of several tests, it needs p < {test.alpha:.2g}"


def _variation(variation: Variation, merge: MergeTests, words: Words) -> Iterator[str]:
    noun, extremes = words.nouns.get(variation.group, variation.group), variation.extremes
    gap = "The gap" if merge.contrast else f"The widest gap, {variation.contrast},"
    if not variation.std_dev:
        yield f"{gap} shows no sign of varying from {noun} to {noun}."
        return
    size = f"a standard deviation of {variation.std_dev:.2g} {words.unit}"
    if variation.is_negligible:
        yield f"{gap} seems much the same from {noun} to {noun}, with {size}."
        return
    if extremes.empty:
        yield f"{gap} varies from {noun} to {noun}, with {size}."
        return
    error = extremes["std_error"].median()
    first, last = (
        f"{row.level} ({signed(row.gap, error)}, from {signed(row.lower, error)} to "
        f"{signed(row.upper, error)})"
        for row in extremes.iloc[[0, -1]].itertuples()
    )
    yield (
        f"{gap} varies from {noun} to {noun}, with {size}: it is highest for {first} and "
        f"lowest for {last}."
    )


def _agreement(outcome: Outcome, paper: ContrastTest, default: ContrastTest, words: Words) -> str:
    gives = f"{signed(paper.estimate, default.std_error)} {words.unit}"
    simple = f"{capitalised(words.simple_model)}, which ignores {words.allowed_for},"
    sentences = {
        "holds": f"{simple} agrees ({gives}), so the gap holds.",
        "shrinks": f"{simple} gives {gives}. The gap shrinks once that is allowed for; believe the "
        "smaller figure.",
        "vanishes": f"{simple} finds a gap of {gives}. The evidence for it vanishes once that is "
        "allowed for.",
        "reverses": f"{simple} finds the opposite ({gives}). The gap reverses once that is allowed "
        "for.",
        "emerges": f"{simple} misses it ({gives}). The gap emerges only once that is allowed for.",
        "no evidence": f"{simple} finds no clear gap either ({gives}).",
    }
    return sentences.get(outcome, f"{simple} gives {gives}, and may overstate its precision.")


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"= {value:.2g}"

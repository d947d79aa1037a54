"""The whole study of one selection, in the paper's order: compare, then test and estimate."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.data import Source, label
from lmmkd.decisions import Decision
from lmmkd.errors import TooLittleDataError
from lmmkd.formula import Distribution
from lmmkd.inference.check import Check, check_with_statsmodels
from lmmkd.inference.compare import Comparison
from lmmkd.inference.contrasts import Contrast, ContrastTest, contrast_for, contrast_test
from lmmkd.inference.diagnostics import Diagnostics, diagnose
from lmmkd.inference.intervals import Intervals, intervals
from lmmkd.inference.means import Means
from lmmkd.inference.merge import MergeTests, merge_tests
from lmmkd.inference.proportional import ProportionalOdds, proportional_odds
from lmmkd.inference.variation import Variation, variations
from lmmkd.model.categories import expected_ratings
from lmmkd.model.columns import as_labels
from lmmkd.model.hypotheses import find_factor, fixed_factors
from lmmkd.model.result import Model
from lmmkd.model.tails import normal_quantile
from lmmkd.model.variables import Factor
from lmmkd.options import IntervalOptions, StudyOptions
from lmmkd.progress import Progress
from lmmkd.study.choosing import Choice, choose, ladder, studies_for
from lmmkd.study.findings import Finding, finding, finding_of_terms, words_for
from lmmkd.study.means import means_of, means_of_interactions
from lmmkd.study.ordered import OrdinalVerdict, gap_in_ratings, in_categories
from lmmkd.study.radar import Radar, radar_of
from lmmkd.study.study import Study
from lmmkd.study.verdict import outcome_of, tests_of
from lmmkd.study.wording import describes_people, selected_ratings
from lmmkd.study.workspace import Workspace

MOST_SHOWN_LEVELS = 30  # a grouping with more has its effects summed up, not listed
MOST_SECONDS = 45  # for one kind of interval, unless it is asked for by name


@dataclass(frozen=True, eq=False)
class ModelAnalysis:
    name: str
    comparison: Comparison | None
    model: Model
    radar: Radar | None  # None, like `merge`, where no fixed term is a factor
    merge: MergeTests | None
    cell_means: tuple[Means, ...]  # those that were asked for, and those of each clear interaction
    intervals: Intervals
    effects: pd.DataFrame  # of the groupings that are listed, with `lower` and `upper`
    diagnostics: Diagnostics
    check: Check | None
    predictions: pd.DataFrame | None
    expected: pd.DataFrame | None  # like the next, only for a model of categories
    proportional_odds: ProportionalOdds | None

    @property
    def means(self) -> pd.DataFrame | None:
        return self.radar and self.radar.means.drop(columns="series")

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "compare": self.comparison and self.comparison.as_dict(),
            "fit": self.model.as_dict(),
            "means": self.means,
            "cell_means": [each.as_dict() for each in self.cell_means],
            "merge": self.merge and self.merge.as_dict(),
            "ci": self.intervals.as_dict(),
            "variance_shares": self.model.variance_shares,
            "effects": self.effects,
            "diagnostics": self.diagnostics.as_dict(),
            "check": self.check and self.check.as_dict(),
            "predictions": self.predictions,
            "expected": self.expected,
            "proportional_odds": self.proportional_odds and self.proportional_odds.as_dict(),
        }


@dataclass(frozen=True)
class Step:
    """The contrast under one model on the way from the paper's to the default."""

    name: str
    formula: str
    contrast: ContrastTest


@dataclass(frozen=True, eq=False)
class Analysis:
    """With too little data to fit at all, only the finding and the counts are filled in."""

    name: str
    question: str
    options: StudyOptions
    finding: Finding
    counts: pd.DataFrame  # level, ratings and perhaps users
    notes: tuple[str, ...]
    decisions: tuple[Decision, ...] = ()
    steps: tuple[Step, ...] = ()  # none if the factor has no contrast
    variations: tuple[Variation, ...] = ()
    models: tuple[ModelAnalysis, ...] = ()
    distribution: Distribution = field(
        default_factory=Distribution
    )  # of the model that the finding rests on
    shares: pd.DataFrame | None = None  # level, and then its share of each category
    ordinal: OrdinalVerdict | None = None

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "question": self.question,
            "finding": asdict(self.finding),
            "levels": self.counts,
            "shares": self.shares,
            "ordinal": self.ordinal and self.ordinal.as_dict(),
            "decisions": list(map(asdict, self.decisions)),
            "steps": [asdict(step) for step in self.steps],
            "variation": [variation.as_dict() for variation in self.variations],
            "models": [model.as_dict() for model in self.models],
            "notes": self.notes,
        }


def analyse(workspace: Workspace, options: StudyOptions, seed: int) -> Analysis:
    study, alpha = studies_for(workspace, options)[0], options.significance
    name, notes = options.name or study.source.selection_label or "All ratings", tuple(study.notes)
    try:
        choices = choose(workspace, options)
    except TooLittleDataError as error:
        sentences = ("There is too little data to fit the model.", str(error))
        asked = study.recipe.factor if study.recipe else options.factor
        question, verdict = _question(study, options, asked), Finding("too little data", sentences)
        return Analysis(name, question, options, verdict, _counts(study, asked, None), notes)

    model, specification = choices[0].model, choices[0].model.specification
    merges: Sequence[MergeTests | None] = [None] * len(choices)
    contrast = None
    if options.factor or fixed_factors(specification):
        factor, fitted = find_factor(
            specification, study.recipe.factor if study.recipe else options.factor
        )
        contrast = contrast_for(specification, factor, options.contrast)
        merges = merged = [
            merge_tests(c.model, factor, alpha=alpha, contrast=contrast) for c in choices
        ]
        verdict, steps, varying = _judge(
            study, ladder(workspace, options, model) if contrast else {}, model, merged[0], contrast
        )
        found = Analysis(
            name,
            _question(study, options, factor),
            options,
            verdict,
            _counts(study, factor, fitted),
            notes,
            study.decisions,
            steps,
            varying,
        )
    else:
        tests = tests_of(model, None, alpha)
        verdict = finding_of_terms(outcome_of(model, None, tests, None), tests)
        found = Analysis(
            name, _question(study, options, None), options, verdict, pd.DataFrame(), notes
        )

    shown = list(zip(choices, merges, strict=True))
    models = tuple(
        _analyse_model(choice, merge, contrast, options, seed, workspace.progress)
        for choice, merge in (shown[-1:] if options.paper is True else shown)
    )
    shares, ordinal = in_categories(study, model, merges[0], contrast, alpha)
    found = replace(found, distribution=model.terms.distribution, shares=shares, ordinal=ordinal)
    return replace(found, models=models)


def _judge(
    study: Study,
    rungs: dict[str, Model],
    model: Model,
    merge: MergeTests,
    contrast: Contrast | None,
) -> tuple[Finding, tuple[Step, ...], tuple[Variation, ...]]:
    factor, level = merge.factor, 1 - merge.alpha
    steps = tuple(
        Step(rung, own.formula, contrast_test(own, factor, contrast, level))
        for rung, own in rungs.items()
        if contrast
    )
    paper = steps[0].contrast if len(steps) > 1 else None
    by_mean = merge.groups.sort_values("mean")["level"]
    described = contrast or Contrast((by_mean.iloc[-1],), (by_mean.iloc[0],))
    varying = tuple(
        _titled(each, study.source) for each in variations(model, factor, described, level)
    )
    tests = tests_of(model, merge, merge.alpha)
    units = list(study.default.units) if study.default else []
    of_people = describes_people(study.source, study.cells, factor)
    words = words_for(study.source, factor, contrast, units, of_people)
    gloss = []
    if model.terms.distribution.has_categories:
        gloss = gap_in_ratings(model, merge, contrast, words)
        words = replace(words, unit=model.terms.distribution.unit())
    outcome = outcome_of(model, merge, tests, paper)
    verdict = finding(outcome, tests, merge, paper, varying, words, gloss)
    return verdict, steps, varying


def _titled(variation: Variation, source: Source) -> Variation:
    levels, items = variation.extremes["level"], None
    if variation.group == source.roles.item:
        items = source.items
    names = (
        items["title"].reindex(levels).to_numpy()
        if items is not None and "title" in items
        else levels
    )
    return replace(variation, extremes=variation.extremes.assign(level=list(map(label, names))))


def _question(study: Study, options: StudyOptions, factor: str | None) -> str:
    ratings = selected_ratings(study.source, options)
    if (
        study.recipe is None
        and (response := str(study.formula.response)) != study.source.roles.rating
    ):
        ratings = ratings.replace("ratings", f"values of {response}", 1)
    if factor and " " in factor:  # a survey's question
        factor = f"“{factor}”"
    return f"Do {ratings} differ by {factor}?" if factor else f"What do {ratings} depend on?"


def _analyse_model(
    choice: Choice,
    merge: MergeTests | None,
    contrast: Contrast | None,
    options: StudyOptions,
    seed: int,
    progress: Progress,
) -> ModelAnalysis:
    model, factor = choice.model, merge.factor if merge else None
    asked = IntervalOptions.out_of(options).as_keywords()
    asked["contrast"] = (
        contrast if merge and merge.contrast and not np.isnan(merge.contrast.estimate) else None
    )
    effects = choice.fullest.effects_of(_listed_groupings(choice.fullest))
    reach = normal_quantile(options.level) * effects["std_error"]
    tests = tests_of(model, merge, options.significance)
    found = [
        *means_of_interactions(model, tests, factor, options.level),
        *(means_of(model, each) for each in options.means),
    ]
    cell_means = {(each.factor, each.by): each for each in found}
    return ModelAnalysis(
        choice.name,
        choice.comparison,
        model,
        radar_of({"": model}, factor, options.level) if merge else None,
        merge,
        tuple(cell_means.values()),
        intervals(
            model,
            **asked,
            seed=seed,
            factor=factor,
            curves=True,
            most_seconds=MOST_SECONDS,
            progress=progress,
        ),
        effects.assign(lower=effects["estimate"] - reach, upper=effects["estimate"] + reach),
        diagnose(model),
        check_with_statsmodels(model) if options.check else None,
        None if options.predict is None else model.predict(options.predict, level=options.level),
        expected_ratings(model, factor, options.level)
        if merge and model.family != "gaussian"
        else None,
        proportional_odds(model, factor) if merge else None,
    )


def _listed_groupings(model: Model) -> list[str]:
    """Those with few levels, none of which may be a person."""
    return [
        grouping.name
        for grouping in model.specification.groupings
        if grouping.levels * grouping.width <= MOST_SHOWN_LEVELS
        and len(grouping.parts) == 1
        and not model.rows.source.may_name_people(grouping.group_columns)
    ]


def _counts(study: Study, column: str | None, fitted: Factor | None) -> pd.DataFrame:
    cells = study.cells
    if column is None or column not in cells.columns:
        return pd.DataFrame()
    levels = as_labels(cells.columns[column]) if fitted is None else fitted.labels(cells.columns)
    counts = {
        "level": list(map(label, levels.levels)),
        "ratings": np.bincount(levels.codes, cells.count).astype(int),
    }
    if (user := study.source.roles.user) in cells.columns:
        users = as_labels(cells.columns[str(user)])
        seen = np.zeros((len(levels.levels), len(users.levels)), bool)
        seen[levels.codes, users.codes] = True
        counts["users"] = seen.sum(axis=1)
    return pd.DataFrame(counts)

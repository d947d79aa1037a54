"""The whole study of one selection, in the paper's order: compare, then test and estimate."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.data.cells import label
from lmmkd.errors import TooLittleDataError
from lmmkd.inference.check import Check, check_with_statsmodels
from lmmkd.inference.compare import Comparison, compare
from lmmkd.inference.contrasts import Contrast, contrast_for, contrast_test
from lmmkd.inference.diagnostics import Diagnostics, diagnose
from lmmkd.inference.intervals import Intervals, intervals
from lmmkd.inference.merge import MergeTests, merge_tests
from lmmkd.model.columns import as_labels
from lmmkd.model.hypotheses import find_factor
from lmmkd.model.result import Model
from lmmkd.model.tails import normal_quantile
from lmmkd.study.findings import Finding, Step, Words, finding
from lmmkd.study.options import IntervalOptions, StudyOptions
from lmmkd.study.study import Study, Workspace

MOST_SHOWN_LEVELS = 30  # a grouping with more has its effects summed up, not listed


@dataclass(frozen=True, eq=False)
class ModelAnalysis:
    name: str
    comparison: Comparison | None
    model: Model
    means: pd.DataFrame
    merge: MergeTests
    intervals: Intervals
    effects: pd.DataFrame  # of the groupings with few levels, with `lower` and `upper`
    diagnostics: Diagnostics
    check: Check | None
    predictions: pd.DataFrame | None

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "compare": self.comparison and self.comparison.as_dict(),
            "fit": self.model.as_dict(),
            "means": self.means,
            "merge": self.merge.as_dict(),
            "ci": self.intervals.as_dict(),
            "variance_shares": self.model.variance_shares,
            "effects": self.effects,
            "diagnostics": self.diagnostics.as_dict(),
            "check": self.check and self.check.as_dict(),
            "predictions": self.predictions,
        }


@dataclass(frozen=True, eq=False)
class Analysis:
    """With too little data to fit at all, `steps` and `models` are empty."""

    name: str
    options: StudyOptions
    finding: Finding
    counts: pd.DataFrame  # level, ratings and perhaps users
    steps: tuple[Step, ...]
    models: tuple[ModelAnalysis, ...]
    unit: str
    notes: tuple[str, ...]

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "finding": asdict(self.finding),
            "levels": self.counts,
            "steps": [asdict(step) for step in self.steps],
            "models": [model.as_dict() for model in self.models],
            "notes": self.notes,
        }


def studies_for(workspace: Workspace, options: StudyOptions) -> list[Study]:
    """The study, or one for each formula to compare. A report always holds the default model,
    to set the paper's beside it."""
    if options.compare:
        return [workspace.study(replace(options, formula=formula)) for formula in options.compare]
    return [workspace.study(replace(options, paper=options.paper if options.formula else False))]


def analyse(workspace: Workspace, options: StudyOptions, seed: int) -> Analysis:
    study, *rivals = studies_for(workspace, options)
    name = options.name or study.source.selection_label or "All ratings"
    unit = "stars" if study.source.credit else "points"
    try:
        chosen = _choose_among(study, rivals) if rivals else _choose_candidates(study, options)
        model = next(iter(chosen.values()))[0]
    except TooLittleDataError as error:
        verdict = Finding(
            "too little data", ("There is too little data to fit the model.", str(error))
        )
        counts = pd.DataFrame() if study.asked is None else _counts(study, study.factor)
        return Analysis(name, options, verdict, counts, (), (), unit, tuple(study.notes))

    factor = (
        study.factor if study.recipe else find_factor(model.solution.problem, options.factor)[0]
    )
    contrast = contrast_for(model.solution.problem, factor, options.contrast)
    merges = {
        title: merge_tests(own, factor, alpha=options.significance, contrast=contrast)
        for title, (own, _) in chosen.items()
    }
    steps = _steps(study, model, factor, contrast, 1 - options.significance)
    crossed = study.recipe.crossed if study.recipe else ()
    words = Words(
        unit,
        "films" if study.source.credit else "items",
        " and ".join(crossed) + " terms",
        contrast.sides,
    )
    same_model = study.recipe is not None and not crossed
    verdict = finding(steps, next(iter(merges.values())), words, model.residual_std_dev, same_model)

    shown = list(chosen)[-1:] if options.paper is True else list(chosen)
    models = [
        _analyse_model(title, *chosen[title], merges[title], contrast, options, seed, workspace)
        for title in shown
    ]
    return Analysis(
        name,
        options,
        verdict,
        _counts(study, factor),
        steps,
        tuple(models),
        unit,
        tuple(study.notes),
    )


_Choice = tuple[Model, Comparison | None]  # the model, and why


def _choose_among(study: Study, rivals: Sequence[Study]) -> dict[str, _Choice]:
    comparison = compare(*(each.model(reml=False) for each in (study, *rivals)))
    return {"Chosen model": (comparison.best_model.refit(reml=study.options.reml), comparison)}


def _choose_candidates(study: Study, options: StudyOptions) -> dict[str, _Choice]:
    """The model to believe first, then the paper's if it differs and was asked for."""
    if study.recipe is None:
        return {"Model": (study.model(), None)}
    families = {"Default model": study.recipe.crossed}
    if options.paper and study.recipe.crossed and study.recipe.attributes:
        families["Paper's model"] = ()
    chosen: dict[str, _Choice] = {}
    for title, crossed in families.items():
        candidates = study.candidates(crossed)
        comparison = compare(*candidates.values()) if len(candidates) > 1 else None
        attributes = study.recipe.attributes
        if comparison and options.random is None:
            attributes = list(candidates)[comparison.fits.index(comparison.best_model)]
        chosen[title] = study.model(attributes, crossed), comparison
    return chosen


def _steps(
    study: Study, model: Model, factor: str, contrast: Contrast, level: float
) -> tuple[Step, ...]:
    """The paper's model as printed, then the user term, then the item term."""
    ladder = {"Model": model}
    if study.recipe and (crossed := study.recipe.crossed):
        first = {"Paper's model": study.model(crossed=())} if study.recipe.attributes else {}
        between = (
            {f"With the {crossed[0]} term": study.model(crossed=crossed[:1])}
            if first and len(crossed) > 1
            else {}
        )
        ladder = (
            first
            | between
            | {f"With the {' and '.join(crossed)} term{'s' * (len(crossed) > 1)}": model}
        )
    return tuple(
        Step(name, own.formula, contrast_test(own, factor, contrast, level=level))
        for name, own in ladder.items()
    )


def _analyse_model(
    name: str,
    model: Model,
    comparison: Comparison | None,
    merge: MergeTests,
    contrast: Contrast,
    options: StudyOptions,
    seed: int,
    workspace: Workspace,
) -> ModelAnalysis:
    asked = IntervalOptions.out_of(options).as_keywords()
    asked["contrast"] = None if np.isnan(merge.contrast.estimate) else contrast
    found = intervals(
        model, **asked, seed=seed, factor=merge.factor, curves=True, progress=workspace.progress
    )
    few = [
        g.name
        for g in model.solution.problem.groupings
        if g.columns.shape.levels <= MOST_SHOWN_LEVELS
    ]
    effects = model.effects_of(few)
    reach = normal_quantile(options.level) * effects["std_error"]
    return ModelAnalysis(
        name,
        comparison,
        model,
        model.marginal_means(merge.factor, level=options.level),
        merge,
        found,
        effects.assign(lower=effects["estimate"] - reach, upper=effects["estimate"] + reach),
        diagnose(model),
        check_with_statsmodels(model) if options.check else None,
        None if options.predict is None else model.predict(options.predict, level=options.level),
    )


def _counts(study: Study, factor: str) -> pd.DataFrame:
    cells = study.cells
    if factor not in cells.columns:
        return pd.DataFrame()
    levels = as_labels(cells.columns[factor])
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

"""Scoring the methods on users, or ratings, that they have not seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from numbers import Integral
from typing import Any, get_args

import numpy as np
import pandas as pd

from lmmkd.choices import HierarchicalFit
from lmmkd.data import Source, open_source
from lmmkd.errors import DataError, OptionError, check_choice
from lmmkd.options.learning import RankBy, RevealOrder
from lmmkd.progress import Progress, silent
from lmmkd.recommend.baselines import BASELINES, MOST_EASE_ITEMS
from lmmkd.recommend.history import History
from lmmkd.recommend.holdout import FEWEST_USERS, Case, Split, cold_split, warm_split
from lmmkd.recommend.list_scores import baseline_rows, method_rows
from lmmkd.recommend.methods import (
    METHODS,
    SCORERS,
    check_fit,
    convergence_notes,
    find_method,
    obstacle,
)
from lmmkd.recommend.metrics import Truth
from lmmkd.recommend.picks import Picks
from lmmkd.recommend.prepare import TIME_NAMES, check_likes, prepare, time_column
from lmmkd.recommend.scorer import Prediction, Scorer, ScorerOptions

ALWAYS_SCORED = "item-mean"
Z_95 = 1.96


@dataclass(frozen=True)
class AttributeGain:
    """What knowing a user's attributes is worth, at the first step. All figures are RMSE."""

    sentence: str
    method: str | None = None  # None, as are the figures, where the data have no attributes.
    item_mean: float | None = None
    without_attributes: float | None = None
    with_attributes: float | None = None
    gain: float | None = None  # Without minus with, and its paired standard error.
    std_error: float | None = None

    def __str__(self) -> str:
        return self.sentence


@dataclass(frozen=True, eq=False)
class Evaluation:
    """In both tables `revealed` is a count, or missing if `warm`, where all else is revealed."""

    source: str
    simulated: bool
    warm: bool
    order: RevealOrder
    rank_by: RankBy
    n_users: int  # Scored on.
    n_ratings: int
    # method, revealed; rmse, brier, accuracy, ndcg, coverage, catalogue_ndcg, catalogue_precision,
    # and each of those with "_se"; catalogue_coverage. The baselines have only catalogue scores.
    scores: pd.DataFrame = field(repr=False)
    calibration: pd.DataFrame = field(repr=False)  # method, revealed, predicted, observed, count
    attribute_gain: AttributeGain = field(repr=False)
    skipped: dict[str, str]
    notes: tuple[str, ...]


def evaluate(
    data: Any,
    *,
    methods: Iterable[str] | None = None,
    held_out: int = 1000,
    revealed: Sequence[int] = (0, 2, 5, 10, 15),
    warm: bool = False,
    order: RevealOrder = "random",
    rank_by: RankBy = "relevance",
    fit: HierarchicalFit = "approximate",
    like: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Evaluation:
    """Hold out users, reveal their first ratings in steps, and score every method on the rest.

    With `warm`, hold out a tenth of the ratings instead. With `order="time"`, reveal them as they
    were given. The item mean, and the lists `popular` and `ease`, are always scored.
    """
    names, options = _method_names(methods), ScorerOptions(fit, seed, progress)
    check_fit(fit, names)
    _check_sizes(held_out, revealed)
    check_choice("order", order, get_args(RevealOrder))
    check_choice("rank_by", rank_by, get_args(RankBy))
    source = open_source(data)
    _, history, notes = prepare(source, like)
    steps = sorted({int(step) for step in revealed})
    if (in_time := order == "time") and history.times is None:
        raise _no_times(source)

    def split_of(past: History) -> Split:
        if warm:
            return warm_split(past, seed, in_time)
        return cold_split(past, held_out, steps, seed, in_time)

    split = split_of(history)
    check_likes(split.training)
    notes += split.notes
    skipped = {name: reason for name in names if (reason := obstacle(name, history))}
    names = [name for name in names if name not in skipped]

    truth = Truth(split.cases, split.training)
    scorers, scores, bins = {}, {}, []
    for done, name in enumerate(names, 1):
        scorers[name] = SCORERS[name].train(split.training, options)
        notes += convergence_notes(name, scorers[name])
        predictions = predict_cases(scorers[name], split.cases, split.steps)
        for step, prediction in zip(split.steps, predictions, strict=True):
            setting = {"method": name, "revealed": step}
            scores[name, step] = setting | truth.scores(prediction)
            bins.append(pd.DataFrame(setting | truth.calibration(prediction)))
        progress("Scoring the methods", done, len(names))

    picks = Picks.train(split.training, options) if rank_by == "relevance" else None
    scores |= {
        (name, step): {"method": name, "revealed": step}
        for name in BASELINES
        for step in split.steps
    }
    for name, step, found in chain(
        method_rows(scorers, picks, split, progress), baseline_rows(split, split_of)
    ):
        scores[name, step] |= found
    if np.count_nonzero(history.item_counts) > MOST_EASE_ITEMS:
        notes.append(f"ease ranks the {MOST_EASE_ITEMS:,} most-liked items, and the rest follow.")
    return Evaluation(
        source=source.name,
        simulated=source.simulated,
        warm=warm,
        order=order,
        rank_by=rank_by,
        n_users=len(split.cases),
        n_ratings=len(truth.ratings),
        scores=pd.DataFrame(list(scores.values())).astype({"revealed": "Int64"}),
        calibration=pd.concat(bins, ignore_index=True).astype({"revealed": "Int64"}),
        attribute_gain=_attribute_gain(scorers, split, truth),
        skipped=skipped,
        notes=tuple(notes),
    )


def predict_cases(
    scorer: Scorer, cases: list[Case], steps: Sequence[int | None]
) -> list[Prediction]:
    """For each step, the predictions for all cases' hidden items, end to end."""
    by_case = [
        np.array([scorer.predict(case.revealing(step), case.items) for step in steps])
        for case in cases
    ]
    return [Prediction(*rows) for rows in np.concatenate(by_case, axis=-1)]


def _attribute_gain(scorers: dict[str, Scorer], split: Split, truth: Truth) -> AttributeGain:
    """The same trained method on the same users, with their attributes and without."""
    if len(split.training.n_levels) == 0:
        return AttributeGain("These data have no attributes of the users to add to item means.")
    method = "mixed" if "mixed" in scorers else "group-mean"
    scorer = scorers.get(method) or SCORERS[method].train(split.training, ScorerOptions())
    anonymous = [Case(case.shown.anonymous(), case.items, case.ratings) for case in split.cases]
    step = split.steps[0]
    baseline, without, with_ = (
        truth.rmse(*predict_cases(model, cases, [step]))
        for model, cases in (
            (scorers[ALWAYS_SCORED], split.cases),
            (scorer, anonymous),
            (scorer, split.cases),
        )
    )
    gain = without - with_
    low, high = (gain.value + sign * Z_95 * gain.std_error for sign in (-1, 1))
    share = gain.value / (baseline.value or 1)
    if low > 0:
        verdict = f"add {'little' if share < 0.02 else 'clearly'} to item means"
    else:
        verdict = "make predictions worse" if high < 0 else "add nothing that this test can detect"
    who = "known users" if step is None else f"new users with {step or 'no'} ratings"
    sentence = (
        f"For {who}, attributes {verdict}: {method} has an RMSE of {with_.value:.3f} with them "
        f"and {without.value:.3f} without, against {baseline.value:.3f} for item means. That is a "
        f"gain of {gain.value:.4f}, or {share:.1%} (95% interval {low:.4f} to {high:.4f})."
    )
    figures = baseline.value, without.value, with_.value, gain.value, gain.std_error
    return AttributeGain(sentence, method, *figures)


def _method_names(methods: Iterable[str] | None) -> list[str]:
    if methods is None:
        return list(METHODS)
    asked = [methods] if isinstance(methods, str) else methods
    names = [ALWAYS_SCORED, *(find_method(name, or_baseline=True) for name in asked)]
    return [name for name in dict.fromkeys(names) if name not in BASELINES]


def _no_times(source: Source) -> DataError:
    if column := time_column(source):
        cause = (
            f"'{column}' gives no order. Every cell must be a number or a date such as 2024-12-31, "
            "and they must differ within a user"
        )
    else:
        cause = f"it has no column of times. Name that column '{TIME_NAMES[0]}'"
    return DataError(f"Cannot reveal the ratings of {source.name} in time order: {cause}.")


def _check_sizes(held_out: int, revealed: Sequence[int]) -> None:
    if not isinstance(held_out, Integral) or held_out < FEWEST_USERS:
        raise OptionError(f"Hold out {FEWEST_USERS} or more users, not {held_out}.")
    if len(revealed) == 0 or any(not isinstance(step, Integral) or step < 0 for step in revealed):
        raise OptionError(f"Reveal whole numbers of ratings, 0 or more, not {list(revealed)}.")

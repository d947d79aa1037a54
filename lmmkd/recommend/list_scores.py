"""Scores of top-ten lists drawn from the whole catalogue.

A list may hold any item that has not been revealed. A hit is one that the user rated, and liked.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from lmmkd.errors import DataError
from lmmkd.progress import Progress
from lmmkd.recommend.baselines import EASE_PENALTIES, Ease, Popular
from lmmkd.recommend.history import History
from lmmkd.recommend.holdout import Split
from lmmkd.recommend.metrics import NDCG_DEPTH, figures, ratio
from lmmkd.recommend.picks import Picks
from lmmkd.recommend.ranking import Ranker
from lmmkd.recommend.scorer import Scorer

MOST_VALIDATION_USERS = 500
_DISCOUNTS = 1 / np.log2(np.arange(NDCG_DEPTH) + 2)

type Step = int | None
type Row = tuple[str, Step, dict[str, float]]  # A method, the ratings revealed, and the scores.


def score_lists(lists: Iterable[np.ndarray], split: Split, step: Step) -> dict[str, float]:
    """From a list for each case. NDCG and precision are means over the users who have a like left.

    NDCG has binary gains. Coverage is the share of the catalogue that is in anyone's list.
    """
    listed, ndcg, precision = np.zeros(split.training.n_items, bool), [], []
    for items, case in zip(lists, split.cases, strict=True):
        listed[items] = True
        others, ratings = case.unrevealed(step)
        if len(liked := others[split.training.is_like(ratings)]):
            hits = (items[:, None] == liked).any(axis=1)
            ndcg.append(hits @ _DISCOUNTS[: len(hits)] / _DISCOUNTS[: len(liked)].sum())
            precision.append(hits.sum() / NDCG_DEPTH)
    means = {"catalogue_ndcg": np.array(ndcg), "catalogue_precision": np.array(precision)}
    scores = figures({name: ratio(values) for name, values in means.items()})
    return scores | {"catalogue_coverage": float(listed.mean())}


def method_rows(
    scorers: Mapping[str, Scorer], picks: Picks | None, split: Split, progress: Progress
) -> Iterator[Row]:
    """The lists that `recommend` would give: by relevance, or by rating if `picks` is None."""
    rankers = {name: Ranker(scorer) for name, scorer in scorers.items()}
    everything = np.ones(split.training.n_items, bool)
    done, total = 0, len(split.steps) * len(split.cases)
    for step in split.steps:
        lists: dict[str, list[np.ndarray]] = {name: [] for name in rankers}
        for case in split.cases:
            person = case.revealing(step)
            chances = picks.chances(person) if picks else None
            for name, ranker in rankers.items():
                lists[name].append(ranker.best(person, everything, NDCG_DEPTH, chances).items)
            progress("Scoring the lists", done := done + 1, total)
        yield from ((name, step, score_lists(lists[name], split, step)) for name in rankers)


def baseline_rows(split: Split, split_again: Callable[[History], Split]) -> Iterator[Row]:
    """`split_again` makes, from the training data, the validation split that EASE is tuned on."""
    popular = Popular.train(split.training)
    yield from (("popular", step, _score(popular, split, step)) for step in split.steps)
    chosen = _ease_penalties(split, split_again)
    penalties = sorted(set(chosen.values()))
    for penalty, ease in zip(penalties, Ease.for_penalties(split.training, penalties), strict=True):
        steps = (step for step in split.steps if chosen[step] == penalty)
        yield from (("ease", step, _score(ease, split, step)) for step in steps)


def _ease_penalties(split: Split, split_again: Callable[[History], Split]) -> dict[Step, float]:
    """The best for each step, or the middle one where the data are too few to split twice."""
    chosen = dict.fromkeys(split.steps, EASE_PENALTIES[len(EASE_PENALTIES) // 2])
    try:
        validation = split_again(split.training).with_at_most(MOST_VALIDATION_USERS)
    except DataError:
        return chosen
    steps = [step for step in validation.steps if step in chosen and step != 0]
    if not steps:  # With no rating revealed, every penalty gives the popular list.
        return chosen
    ndcg = [
        [_score(ease, validation, step)["catalogue_ndcg"] for step in steps]
        for ease in Ease.for_penalties(validation.training, list(EASE_PENALTIES))
    ]
    best = np.argmax(ndcg, axis=0)
    return chosen | {step: EASE_PENALTIES[at] for step, at in zip(steps, best, strict=True)}


def _score(baseline: Popular | Ease, split: Split, step: Step) -> dict[str, float]:
    lists = (baseline.best(case.revealing(step), NDCG_DEPTH) for case in split.cases)
    return score_lists(lists, split, step)

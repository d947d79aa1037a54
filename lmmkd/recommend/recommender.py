"""Asking a trained recommender."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from lmmkd.errors import OptionError, check_choice, listing
from lmmkd.options.learning import RankBy
from lmmkd.progress import Progress, silent
from lmmkd.recommend import storage
from lmmkd.recommend.catalog import Catalog
from lmmkd.recommend.history import Person
from lmmkd.recommend.people import Rated, User, many_people, one_person
from lmmkd.recommend.picks import Picks
from lmmkd.recommend.ranking import Ranked, Ranker
from lmmkd.recommend.reasons import Reason, find_reasons, in_words
from lmmkd.recommend.scorer import Prediction, Scorer, ScorerOptions

_RELEARNT = (
    "This model's file does not say who picks what, so that was learnt again from its ratings. "
    "To skip the wait, train it again, or run lmmkd.load(path).save(path) in Python."
)

type Items = Iterable[Hashable] | Hashable  # Titles or ids, or just one.


@dataclass(frozen=True, eq=False)
class Recommender:
    """A trained method. `train` and `load` make one."""

    method: str
    source: str  # The name of the training data.
    simulated: bool
    summary: dict[str, Any] = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    _catalog: Catalog = field(repr=False)
    _scorer: Scorer = field(repr=False)
    _stored_picks: Picks | None = field(repr=False)  # None if the file has none: see `_picks`.

    @property
    def diagnostics(self) -> dict[str, Any] | None:
        """R-hat and effective sample size after an MCMC fit, else None."""
        return self._scorer.diagnostics()

    @property
    def attributes(self) -> dict[str, list[str]]:
        """The values that the model knows for each attribute."""
        return {name: list(levels) for name, levels in self._catalog.levels.items()}

    def recommend(
        self,
        user: User = None,
        rated: Rated = None,
        *,
        top: int = 10,
        genre: str | None = None,
        exclude: Items = (),
        rank_by: RankBy = "relevance",
        why: bool = False,
        level: float = 0.9,
    ) -> pd.DataFrame:
        """The best items that the user has not rated, with `level` intervals for their ratings.

        `user` is a mapping of attributes, any of which may be missing, or a known user's id.
        `rated` maps titles or ids to ratings, and adds to a known user's own. Relevance is the
        chance that the user picks the item and likes it. `why` adds what moved each item most.
        The result's `attrs` hold `notes`, which say why a list is empty.
        """
        _check_request(top, rank_by, level)
        allowed = self._allowed(genre, exclude)
        person = one_person(self._catalog, self._scorer.history, user, rated)
        ranked = self._best(person, allowed, top, rank_by)
        table = self._table([person], [ranked], why, level)
        if table.empty:
            reason = _why_empty(genre, allowed, self._allowed(genre))
            table.attrs["notes"].append(f"Nothing is left to recommend: {reason}.")
        return table

    def recommend_many(
        self,
        users: Any = None,
        ratings: Any = None,
        *,
        known: bool = False,
        top: int = 10,
        genre: str | None = None,
        exclude: Items = (),
        rank_by: RankBy = "relevance",
        why: bool = False,
        level: float = 0.9,
        progress: Progress = silent,
    ) -> pd.DataFrame:
        """`recommend` for many users, with a `user` column in front.

        `users` is a frame or a path: a row for each user, with `ratings` as a second table, or one
        long table with a row for each rating. Ids only label the rows, unless `known` is set. Then
        they are looked up, `users` may be a list of ids, and by default it is every known user.
        The result's `attrs` hold `notes`, and the `skipped_ratings` whose item was not found.
        """
        _check_request(top, rank_by, level)
        allowed = self._allowed(genre, exclude)
        batch = many_people(self._catalog, self._scorer.history, users, ratings, known)
        lists = []
        for person in batch.people:
            lists.append(self._best(person, allowed, top, rank_by))
            progress("Recommending", len(lists), len(batch.people))
        table = self._table(batch.people, lists, why, level, progress)
        lengths = [len(ranked.items) for ranked in lists]
        table.insert(0, "user", pd.Index(batch.ids).repeat(lengths))
        if empty := [user for user, length in zip(batch.ids, lengths, strict=True) if not length]:
            reason = _why_empty(genre, allowed, self._allowed(genre))
            batch.notes.append(f"Nothing is left to recommend to {listing(empty)}: {reason}.")
        table.attrs["notes"] += batch.notes
        table.attrs["skipped_ratings"] = batch.skipped_ratings
        return table

    def predict(
        self, items: Items, user: User = None, rated: Rated = None, level: float = 0.9
    ) -> pd.DataFrame:
        """The predicted rating, its interval and the chance of a like, for the items given."""
        _check_level(level)
        codes = self._item_codes(items)
        person = one_person(self._catalog, self._scorer.history, user, rated)
        return pd.DataFrame(self._describe(codes, self._scorer.predict(person, codes), level))

    def save(self, path: str | Path) -> None:
        """Write one file, atomically. It holds the training ratings, for known users."""
        about = {name: getattr(self, name) for name in storage.ABOUT}
        storage.write(path, about, self._catalog, self._scorer, self._picks)

    @cached_property
    def _picks(self) -> Picks:
        """The migration of a file with none. It waits until a list by relevance needs it."""
        options = ScorerOptions(seed=self.summary["seed"])
        return self._stored_picks or Picks.train(self._scorer.history, options)

    @cached_property
    def _ranker(self) -> Ranker:
        return Ranker(self._scorer)

    def _item_codes(self, items: Items) -> np.ndarray:
        several = isinstance(items, Iterable) and not isinstance(items, str)
        queries: Any = items if several else [items]
        return np.array([self._catalog.item_code(query) for query in queries], np.intp)

    def _allowed(self, genre: str | None, exclude: Items = ()) -> np.ndarray:
        allowed = np.ones(self._scorer.history.n_items, bool)
        allowed[self._item_codes(() if exclude is None else exclude)] = False
        return allowed if genre is None else allowed & self._catalog.in_genre(genre)

    def _best(self, person: Person, allowed: np.ndarray, top: int, rank_by: RankBy) -> Ranked:
        chances = self._picks.chances(person) if rank_by == "relevance" else None
        return self._ranker.best(person, allowed, top, chances)

    def _reasons(self, person: Person, ranked: Ranked) -> list[list[Reason]]:
        def criterion(someone: Person) -> np.ndarray:
            prediction = self._scorer.predict(someone, ranked.items)
            if ranked.pick_chances is None:
                return prediction.rating
            return self._picks.chances(someone, ranked.items) * prediction.like_probability

        return find_reasons(self._catalog, person, criterion)

    def _table(
        self,
        people: list[Person],
        lists: list[Ranked],
        why: bool,
        level: float,
        progress: Progress = silent,
    ) -> pd.DataFrame:
        """The lists, end to end."""
        items, predictions, chances = zip(*lists, strict=True)
        prediction, by_relevance = Prediction.joined(predictions), chances[0] is not None
        columns = {
            "rank": np.concatenate([np.arange(1, len(each) + 1) for each in items]),
            **self._describe(np.concatenate(items), prediction, level),
        }
        if by_relevance:
            columns["pick_probability"] = np.concatenate(chances, dtype=float)
            columns["relevance"] = columns["pick_probability"] * prediction.like_probability
        if why:
            reasons = []
            for done, (person, ranked) in enumerate(zip(people, lists, strict=True), 1):
                reasons += self._reasons(person, ranked)
                progress("Finding reasons", done, len(people))
            columns["why"] = [
                in_words(each, "+.1%" if by_relevance else "+.2f") for each in reasons
            ]
            columns["reasons"] = reasons
        table = pd.DataFrame(columns, copy=False)
        table.attrs["notes"] = [_RELEARNT] if by_relevance and not self._stored_picks else []
        return table

    def _describe(self, items: np.ndarray, prediction: Prediction, level: float) -> dict[str, Any]:
        catalog, codes = self._catalog, items.tolist()
        labels = {"item": catalog.item_ids, "title": catalog.titles, "genres": catalog.genres}
        lower, upper = prediction.interval(level, self._scorer.history.scale)
        return {
            **{name: [names[code] for code in codes] for name, names in labels.items() if names},
            "predicted_rating": prediction.rating,
            "lower": lower,
            "upper": upper,
            "like_probability": prediction.like_probability,
        }


def _check_request(top: int, rank_by: str, level: float) -> None:
    if not isinstance(top, Integral) or top < 1:
        raise OptionError(f"'top' must be a whole number, 1 or more, not {top}.")
    check_choice("rank_by", rank_by, get_args(RankBy))
    _check_level(level)


def _check_level(level: float) -> None:
    if not 0 < level < 1:
        raise OptionError(f"The level must be between 0 and 1, such as 0.9, not {level}.")


def _why_empty(genre: str | None, allowed: np.ndarray, in_genre: np.ndarray) -> str:
    scope = "item" if genre is None else f"item of the genre '{genre}'"
    if not allowed.any():
        return f"every {scope} is excluded"
    return f"every {scope} is already rated{'' if allowed[in_genre].all() else ', or excluded'}"

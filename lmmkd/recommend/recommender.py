"""Training a recommender, asking it, and keeping it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.choices import HierarchicalFit
from lmmkd.data import open_source
from lmmkd.errors import DataError, ModelError, OptionError
from lmmkd.progress import Progress, silent
from lmmkd.recommend import storage
from lmmkd.recommend.catalog import Catalog
from lmmkd.recommend.history import History, Person
from lmmkd.recommend.methods import (
    CAN_SAMPLE,
    SCORERS,
    check_fit,
    convergence_notes,
    find_method,
    obstacle,
)
from lmmkd.recommend.prepare import prepare
from lmmkd.recommend.queries import read_new_users
from lmmkd.recommend.scorer import Options, Prediction, Scorer

# An item with fewer ratings than this is listed after all others. Small data lower the bar.
WELL_KNOWN = 20

User = Mapping[str, Any] | Hashable | None
Rated = Mapping[Any, float] | None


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
        level: float = 0.9,
    ) -> pd.DataFrame:
        """The best items that the user has not rated, with `level` intervals for their ratings.

        `user` is a mapping of attributes, any of which may be missing, or a known user's id.
        `rated` maps titles or ids to ratings, and adds to a known user's own.
        """
        allowed = self._allowed(top, genre)
        person = self._person(user, _pairs(rated))
        return pd.DataFrame(self._best(person, allowed, top, level))

    def recommend_many(
        self,
        users: Any,
        ratings: Any = None,
        *,
        top: int = 10,
        genre: str | None = None,
        level: float = 0.9,
        progress: Progress = silent,
    ) -> pd.DataFrame:
        """`recommend` for many new users, with a `user` column in front.

        `users` is a frame or a path: a row for each user, with `ratings` as a second table, or one
        long table with a row for each rating. Ids only label the rows; nobody is looked up.
        The result's `attrs` hold `notes` on any columns that were not used.
        """
        allowed = self._allowed(top, genre)
        people = []
        listed, notes = read_new_users(self._catalog, users, ratings)
        for name, attributes, rated in listed:
            try:
                people.append((name, self._person(attributes, rated)))
            except DataError as error:
                raise DataError(f"User '{name}': {error}") from error
        if not people:
            raise DataError("Give a table of new users.")
        table: dict[str, list[Any]] = {}
        for done, (name, person) in enumerate(people, 1):
            best = self._best(person, allowed, top, level)
            for column, values in {"user": [name] * len(best["rank"]), **best}.items():
                table.setdefault(column, []).extend(values)
            progress("Recommending", done, len(people))
        result = pd.DataFrame(table)
        result.attrs["notes"] = notes
        return result

    def predict(
        self, items: Iterable[Hashable], user: User = None, rated: Rated = None, level: float = 0.9
    ) -> pd.DataFrame:
        """The columns of `recommend`, but for `rank`, for the titles or ids given."""
        queries = [items] if isinstance(items, str | Integral) else items
        codes = np.array([self._catalog.item_code(query) for query in queries], np.intp)
        prediction = self._scorer.predict(self._person(user, _pairs(rated)), codes)
        return pd.DataFrame(self._describe(codes, prediction, level))

    def save(self, path: str | Path) -> None:
        """Write one file, atomically. It holds the training ratings, for known users."""
        history = self._scorer.history
        header = {
            **{name: getattr(self, name) for name in _ABOUT},
            "like": history.like,
            "catalog": _fields(self._catalog),
        }
        groups = {"history": _fields(history, "like"), "method": _fields(self._scorer, "history")}
        storage.write(path, header, groups)

    def _allowed(self, top: int, genre: str | None) -> np.ndarray:
        if not isinstance(top, Integral) or top < 1:
            raise OptionError(f"'top' must be a whole number, 1 or more, not {top}.")
        if genre is None:
            return np.ones(self._scorer.history.n_items, bool)
        return self._catalog.in_genre(genre)

    def _person(self, user: User, rated: Iterable[tuple[Hashable, Any]]) -> Person:
        catalog, history = self._catalog, self._scorer.history
        ratings: dict[int, float] = {}
        if user is None or isinstance(user, Mapping | pd.Series):
            attributes = catalog.attribute_codes({} if user is None else dict(user))
        else:
            known = history.person(catalog.user_code(user))
            attributes = known.attributes
            ratings.update(zip(known.items.tolist(), known.ratings.tolist(), strict=True))
        for item, rating in rated:
            ratings[catalog.item_code(item)] = _on_scale(item, rating, history.scale)
        items = sorted(ratings)
        values = np.array([ratings[item] for item in items], np.float32)
        return Person(attributes, np.array(items, np.int32), values)

    def _best(self, person: Person, allowed: np.ndarray, top: int, level: float) -> dict[str, Any]:
        unrated = allowed.copy()
        unrated[person.items] = False
        counts = self._scorer.history.item_counts
        # Obscure items are scored only when the list cannot be filled without them.
        if np.count_nonzero(unrated & ~self._obscure) >= top:
            unrated &= ~self._obscure
        items = np.flatnonzero(unrated)
        scores = self._scorer.predict(person, items)
        keys = -counts[items], -scores.like_probability, -scores.rating, self._obscure[items]
        best = np.lexsort(keys)[:top]
        chosen = Prediction(*(values[best] for values in scores))
        return {"rank": np.arange(1, len(best) + 1), **self._describe(items[best], chosen, level)}

    def _describe(self, items: np.ndarray, prediction: Prediction, level: float) -> dict[str, Any]:
        if not 0 < level < 1:
            raise OptionError(f"The level must be between 0 and 1, such as 0.9, not {level}.")
        catalog = self._catalog
        labels = {"item": catalog.item_ids, "title": catalog.titles, "genres": catalog.genres}
        lower, upper = prediction.interval(level, self._scorer.history.scale)
        return {
            **{name: [names[item] for item in items] for name, names in labels.items() if names},
            "predicted_rating": prediction.rating,
            "lower": lower,
            "upper": upper,
            "like_probability": prediction.like_probability,
        }

    @cached_property
    def _obscure(self) -> np.ndarray:
        counts = self._scorer.history.item_counts
        # The median over ratings, not items, so that a long tail cannot drag it down.
        ordered = np.sort(counts)
        typical = ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]
        return counts < min(WELL_KNOWN, typical / 2)


_ABOUT = ("method", "source", "simulated", "summary", "notes")


def train(
    data: Any,
    *,
    method: str = "mixed",
    fit: HierarchicalFit = "approximate",
    like: float = 4.0,
    seed: int = 0,
    progress: Progress = silent,
) -> Recommender:
    """Learn from anything that `open_source` takes. A like is a rating of `like` or more."""
    method, options = find_method(method), Options(fit, seed, progress)
    check_fit(fit, [method])
    source = open_source(data)
    catalog, history, notes = prepare(source, like)
    if reason := obstacle(method, history):
        raise ModelError(f"The method {method} {reason}. Use mixed, which works without.")
    scorer = SCORERS[method].train(history, options)
    summary = {
        "method": method,
        "fit": fit if method in CAN_SAMPLE else None,
        "selection": source.selection_label,
        "users": history.n_users,
        "items": int(np.count_nonzero(history.item_counts)),
        "ratings": len(history.ratings),
        "attributes": list(catalog.levels),
        "item_features": history.features.shape[1],
        "scale": list(history.scale),
        "like": history.like,
        "seed": int(seed),
        "credit": source.credit,
    }
    notes += convergence_notes(method, scorer)
    return Recommender(
        method, source.name, source.simulated, summary, tuple(notes), catalog, scorer
    )


def load(path: str | Path) -> Recommender:
    """Open a saved model. Nothing in the file is run as code."""
    with storage.opened(path) as (header, groups):
        history = History(**groups["history"], like=header["like"])
        scorer = SCORERS[header["method"]](history, **groups.get("method", {}))
        about = {name: header[name] for name in _ABOUT}
        about["notes"] = tuple(about["notes"])
        model = Recommender(**about, _catalog=Catalog(**header["catalog"]), _scorer=scorer)
        model.recommend(top=1)  # Arrays that do not belong together fail here, not later.
    return model


def _fields(instance: Any, *without: str) -> dict[str, Any]:
    names = (each.name for each in fields(instance))
    return {name: getattr(instance, name) for name in names if name not in without}


def _pairs(rated: Rated) -> Iterable[tuple[Hashable, Any]]:
    if rated is None:
        return ()
    if not isinstance(rated, Mapping | pd.Series):
        raise OptionError("'rated' must map titles or ids to ratings, as in {'Heat': 4}.")
    return rated.items()


def _on_scale(item: Hashable, rating: Any, scale: tuple[float, float]) -> float:
    low, high = scale
    try:
        number = float(rating)
    except (TypeError, ValueError):
        number = np.nan
    slack = 1e-6 * max(abs(low), abs(high))  # The scale's ends were rounded to single precision.
    if not low - slack <= number <= high + slack:
        raise DataError(
            f"The rating of '{item}' is {rating}, but the model's ratings run from {low:g} to "
            f"{high:g}. Give a number in that range."
        )
    return number

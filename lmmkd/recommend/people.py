"""From what a caller says about users to what the methods know about them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.errors import DataError, OptionError, listing
from lmmkd.recommend.catalog import Catalog
from lmmkd.recommend.history import UNKNOWN, History, Person
from lmmkd.recommend.queries import ListedUser, read_users

type User = Mapping[str, Any] | Hashable | None
type Rated = Mapping[Any, float] | None


@dataclass
class Batch:
    ids: list[Hashable] = field(default_factory=list)
    people: list[Person] = field(default_factory=list)
    skipped_ratings: list[dict[str, Any]] = field(default_factory=list)  # user, item
    notes: list[str] = field(default_factory=list)


def one_person(catalog: Catalog, history: History, user: User, rated: Rated) -> Person:
    """`user` is a mapping of attributes, or a known user's id."""
    if not (rated is None or isinstance(rated, Mapping | pd.Series)):
        raise OptionError("'rated' must map titles or ids to ratings, as in {'Heat': 4}.")
    ratings = {
        catalog.item_code(item): _on_scale(item, rating, history.scale)
        for item, rating in (() if rated is None else rated.items())
    }
    if user is None or isinstance(user, Mapping | pd.Series):
        return _person(catalog.attribute_codes({} if user is None else dict(user)), ratings)
    return _person(catalog.attribute_codes({}), ratings, history.person(catalog.user_code(user)))


def many_people(catalog: Catalog, history: History, users: Any, ratings: Any, known: bool) -> Batch:
    """The users of one or two tables. A rating of an item that cannot be found is skipped."""
    listed, notes = _listed(catalog, users, ratings, known)
    batch, strangers = Batch(notes=notes), []
    for user in listed:
        try:
            attributes, found = catalog.attribute_codes(user.attributes), {}
            for item, rating in user.rated:
                if (code := catalog.find_item_code(item)) is None:
                    batch.skipped_ratings.append({"user": user.id, "item": item})
                else:
                    found[code] = _on_scale(item, rating, history.scale)
        except DataError as error:
            raise DataError(f"User '{user.id}': {error}") from error
        past = None
        if not catalog.knows_user(user.id):
            strangers.append(user.id)
        elif known:
            past = history.person(catalog.user_code(user.id))
        batch.ids.append(user.id)
        batch.people.append(_person(attributes, found, past))

    if known and strangers:
        notes.append(f"The model does not know these users, so they are new: {listing(strangers)}.")
    if not known and len(strangers) < len(listed):
        notes.append(
            "These users are taken to be new, although the model knows some such ids. "
            "Set 'known' to use what it knows of them."
        )
    if skipped := batch.skipped_ratings:
        names = dict.fromkeys(f"'{each['item']}'" for each in skipped)
        notes.append(
            f"Skipped {len(skipped):,} of the ratings, whose title or id matches no item, or "
            f"several: {listing(names)}."
        )
    return batch


def _listed(
    catalog: Catalog, users: Any, ratings: Any, known: bool
) -> tuple[list[ListedUser], list[str]]:
    if known and users is None and ratings is None:
        users = catalog.user_ids
    if known and isinstance(users, list | tuple | range | np.ndarray | pd.Index | pd.Series):
        users = pd.DataFrame({catalog.columns["user"]: list(users)})
    listed, notes = read_users(catalog, users, ratings, needs_ids=known)
    if not listed:
        raise DataError("Give a table of users.")
    return listed, notes


def _person(
    attributes: np.ndarray, ratings: dict[int, float], past: Person | None = None
) -> Person:
    """What is said now adds to a known user's `past`, and overrides it."""
    if past is not None:
        attributes = np.where(attributes == UNKNOWN, past.attributes, attributes)
        ratings = dict(zip(past.items.tolist(), past.ratings.tolist(), strict=True)) | ratings
    items = sorted(ratings)
    values = np.array([ratings[item] for item in items], np.float32)
    return Person(attributes, np.array(items, np.int32), values)


def _on_scale(item: Hashable, rating: Any, scale: tuple[float, float]) -> float:
    low, high = scale
    try:
        number = float(rating)
    except TypeError, ValueError:
        number = np.nan
    slack = 1e-6 * max(abs(low), abs(high))  # The scale's ends were rounded to single precision.
    if not low - slack <= number <= high + slack:
        raise DataError(
            f"The rating of '{item}' is {rating}, but the model's ratings run from {low:g} to "
            f"{high:g}. Give a number in that range."
        )
    return number

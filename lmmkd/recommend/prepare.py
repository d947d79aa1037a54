"""From a source's rows to the arrays that the methods learn from."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.data import AGE_BANDS, Source, band_codes, label, usual_column
from lmmkd.errors import DataError, LimitError, OptionError, listing
from lmmkd.recommend.catalog import Catalog
from lmmkd.recommend.history import UNKNOWN, History, starts_of
from lmmkd.recommend.likes import default_like

MAX_LEVELS = 100
MAX_GENRES = 500
RARE_GENRE = 20  # Ratings. Small data lower the bar.
TIME_NAMES = ("timestamp", "time", "datetime", "date", "ratedat", "createdat")


def prepare(source: Source, like: float | None) -> tuple[Catalog, History, list[str]]:
    """The names, the arrays, and notes on what was left out."""
    columns = _role_columns(source)
    notes = list(source.notes)
    rows, time = _rows(source, list(columns.values()), notes)
    if not (complete := rows[list(columns.values())].notna().all(axis=1)).all():
        notes.append(f"Left out {(~complete).sum():,} rows that lack a user, an item or a rating.")
        rows = rows[complete]
    ratings = _ratings(rows[columns["rating"]], source.name)
    users, user_ids = _codes(rows[columns["user"]])
    items, item_ids = _codes(rows[columns["item"]], source.items)
    if len(user_ids) < 2 or len(item_ids) < 2:
        raise DataError(f"A recommender needs two or more users and items in {source.name}.")

    order = _last_of_each_pair(users, items, len(item_ids))
    if repeats := len(users) - len(order):
        notes.append(
            f"{repeats:,} ratings were replaced by a later row for the same user and item."
        )
    levels, attributes = _attributes(source, user_ids, notes)
    described = pd.DataFrame() if source.items is None else source.items.reindex(item_ids)
    catalog = Catalog(
        user_ids=_plain(user_ids),
        item_ids=_plain(item_ids),
        titles=_texts(described.get("title"), [label(item) for item in item_ids]),
        genres=_texts(described["genres"], [""] * len(item_ids)) if "genres" in described else None,
        levels=levels,
        columns=columns,
    )
    is_given = like is not None
    if like is None:
        like, said = default_like(ratings[order], source.declared_range)
        notes += said
    history = History(
        starts=starts_of(np.bincount(users[order])),
        items=items[order],
        ratings=ratings[order],
        attributes=attributes,
        n_levels=np.array([len(names) for names in levels.values()], np.int64),
        features=catalog.genre_flags[1],
        like=float(like),
    )
    if time:
        history = _with_times(history, rows[time].iloc[order], notes)
    check_likes(history)
    if is_given and like < np.mean(history.scale):
        low, high = history.scale
        notes.append(
            f"A like is a rating of {like:g} or more, which is low on a scale of {low:g} to "
            f"{high:g}. Set 'like' to change that."
        )
    return catalog, _with_telling_features(history), notes


def time_column(source: Source) -> str | None:
    """The column whose name says that it tells when each rating was given."""
    # A date that belongs to a user or an item, such as a release date, is not the rating's.
    sides = (side.columns for side in (source.users, source.items) if side is not None)
    taken = set(vars(source.roles).values()).union(*sides)
    return usual_column([name for name in source.columns if name not in taken], TIME_NAMES)


def _rows(source: Source, columns: list[str], notes: list[str]) -> tuple[pd.DataFrame, str | None]:
    """With the column of times and its name, if there is one. Training can do without it."""
    if (time := time_column(source)) is None:
        return source.frame(columns), None
    try:
        return source.frame([*columns, time]), time
    except DataError as error:
        notes.append(f"Did not use the order in '{time}'. {error}")
        return source.frame(columns), None


def _with_times(history: History, column: pd.Series, notes: list[str]) -> History:
    """Only if the times put someone's ratings in an order. A placeholder does not."""
    if column.dtype.kind not in "iuf":
        # Only ISO 8601 is read from text, since 03/04 could be March or April.
        moments = pd.to_datetime(column.astype("str"), format="ISO8601", utc=True, errors="coerce")
        column = (moments - moments.min()).dt.total_seconds()
    times = column.to_numpy(np.float64, na_value=np.nan)
    if unread := np.count_nonzero(np.isnan(times)):
        notes.append(
            f"Did not use the order in '{column.name}': {unread:,} of its cells are neither "
            "numbers nor dates such as 2024-12-31."
        )
        return history
    first, last = (edge.reduceat(times, history.starts[:-1]) for edge in (np.minimum, np.maximum))
    return replace(history, times=times) if (first < last).any() else history


def check_likes(history: History) -> None:
    low, high = history.scale
    if low == high:
        raise DataError(f"Every rating is {low:g}, so there is nothing to learn.")
    if history.liked.all() or not history.liked.any():
        raise OptionError(
            f"A like is a rating of {history.like:g} or more, but the ratings to learn from run "
            f"from {low:g} to {high:g}. Set 'like' above {low:g} and at most {high:g}."
        )


def _role_columns(source: Source) -> dict[str, str]:
    roles = vars(source.roles)
    if lacking := [role for role, column in roles.items() if column is None]:
        raise DataError(
            f"Say which column of {source.name} is the {' and which the '.join(lacking)}. "
            f"It has {listing(source.columns)}."
        )
    return dict(roles)


def _ratings(column: pd.Series, name: str) -> np.ndarray:
    if column.dtype.kind not in "iufb":
        raise DataError(f"The ratings in {name} must be numbers, but '{column.name}' holds text.")
    if not (column.abs() < 1e12).all():
        raise DataError(f"'{column.name}' in {name} holds an infinite or huge rating. Remove it.")
    return column.to_numpy(np.float32)


def _codes(column: pd.Series, listed: pd.DataFrame | None = None) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the sorted ids, which include any that are only `listed`."""
    codes, seen = pd.factorize(column)
    seen = pd.Index(seen.tolist())
    ids = (seen if listed is None else seen.union(pd.Index(listed.index.tolist()))).sort_values()
    return ids.get_indexer(seen).astype(np.int32)[codes], ids


def _last_of_each_pair(users: np.ndarray, items: np.ndarray, n_items: int) -> np.ndarray:
    """Row numbers, by user and then by item."""
    pairs = users.astype(np.int64) * n_items + items
    order = np.argsort(pairs, kind="stable")
    pairs = pairs[order]
    return order[np.append(pairs[1:] != pairs[:-1], True)]


def _attributes(
    source: Source, user_ids: pd.Index, notes: list[str]
) -> tuple[dict[str, list[str]], np.ndarray]:
    levels, codes = {}, np.empty((len(user_ids), 0), np.int32)
    if source.users is None:
        return {}, codes
    for name in source.attributes:
        values = source.users[name].reindex(user_ids)
        if source.is_age_in_years(name):
            values = pd.Series(pd.Categorical.from_codes(band_codes(values), AGE_BANDS))
        values = values.astype("category").cat.remove_unused_categories()
        names = [label(level) for level in values.cat.categories]
        if len(names) > MAX_LEVELS:
            notes.append(f"Left out the attribute '{name}': it has over {MAX_LEVELS} values.")
        elif names:
            levels[name] = names
            codes = np.column_stack([codes, np.where(values.isna(), UNKNOWN, values.cat.codes)])
    return levels, codes


def _with_telling_features(history: History) -> History:
    """Without the genres that next to no ratings, or all, belong to: nothing identifies them."""
    total = len(history.ratings)
    counts = np.einsum("i,ij->j", history.item_counts, history.features)
    features = history.features[:, (counts >= min(RARE_GENRE, total / 1000)) & (counts < total)]
    if features.shape[1] > MAX_GENRES:
        raise LimitError(
            f"The items list {features.shape[1]:,} genres, and the limit is {MAX_GENRES}. "
            "Keep the common ones, or leave the column out."
        )
    return replace(history, features=features)


def _plain(ids: pd.Index) -> list[Any]:
    return ids.tolist() if ids.dtype.kind in "iu" else [label(value) for value in ids]


def _texts(column: pd.Series | None, defaults: list[str]) -> list[str]:
    if column is None:
        return defaults
    cells = zip(column.tolist(), column.isna(), defaults, strict=True)
    return [default if blank else str(text) for text, blank, default in cells]

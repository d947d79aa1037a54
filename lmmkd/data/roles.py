"""Which columns are the user, the item and the rating, and which describe the user."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lmmkd.data.ages import is_age_in_years
from lmmkd.data.cells import FEW_LEVELS, StrayWordError
from lmmkd.data.codes import (
    codes_of,
    distinct_pairs,
    is_constant_within,
    is_same,
    level_count,
    repeats,
)
from lmmkd.data.names import (
    ITEM_NAMES,
    RATING_NAMES,
    USER_NAMES,
    find_column,
    names_an_id,
    usual_column,
)
from lmmkd.errors import DataError

ReadColumn = Callable[[str], pd.Series]


@dataclass(frozen=True)
class Roles:
    """Column names."""

    user: str | None = None
    item: str | None = None
    rating: str | None = None


def by_name(given: Roles, columns: Sequence[str]) -> Roles:
    """The roles as given, and the others by their usual names."""
    named = [name and find_column(columns, name) for name in (given.user, given.item, given.rating)]
    if len({*filter(None, named)}) < len([*filter(None, named)]):
        raise DataError("The user, the item and the rating must be three different columns.")
    free = [column for column in columns if column not in named]
    usual = (USER_NAMES, ITEM_NAMES, RATING_NAMES)
    return Roles(
        *(name or usual_column(free, names) for name, names in zip(named, usual, strict=True))
    )


def with_item(roles: Roles, columns: Sequence[str], read: ReadColumn) -> Roles:
    """If no item is named, it is the only id or label that tells each user's rows apart."""
    found = _possible_items(roles, columns, read)
    return replace(roles, item=found[0]) if len(found) == 1 else roles


def clusters(
    roles: Roles, factor: str, attributes: Sequence[str], columns: Sequence[str], read: ReadColumn
) -> tuple[str, ...]:
    """Columns with no role whose rows a model of `factor` must not take to be independent.

    They are groups that each lie within one level of the factor, such as schools; and whatever
    may be the user or the item, where that role is unfilled.
    """
    placed = [name for name in (roles.user, roles.item, factor, *attributes) if name]
    free = [name for name in columns if name not in (*placed, roles.rating)]
    if not (candidates := _ids_and_labels(free, read)):
        return ()
    known = {name: codes_of(values) for name, values in readable_among(placed, read).items()}
    users, levels = known.get(roles.user or ""), known.get(factor)
    items = [] if roles.item else _possible_items(roles, free, read)
    found = []
    for name, values in candidates.items():
        codes = codes_of(values)
        if (codes < 0).mean() > 0.1 or not repeats(np.bincount(codes + 1)[1:]):
            continue
        is_in_a_user = users is not None and is_constant_within(codes, users)
        if is_in_a_user or any(is_same(codes, other) for other in known.values()):
            continue
        is_shared = 5 * level_count(codes) <= len(codes)
        is_name = _is_label(values) and level_count(codes) > FEW_LEVELS and is_shared
        may_fill_a_role = not (roles.user and roles.item) and (names_an_id(name) or is_name)
        if may_fill_a_role or name in items or _gathers(codes, levels, users):
            found.append(name)
            known[name] = codes
    return tuple(found)


def attributes(roles: Roles, columns: Sequence[str], read: ReadColumn) -> tuple[str, ...]:
    """Columns that are constant within each user and group them; with no users, few labels."""
    taken = {roles.user, roles.item, roles.rating}
    if roles.item:
        taken.update(item_descriptions(columns))
    free = [name for name in columns if name not in taken]
    if roles.user is None:
        return tuple(
            name
            for name, values in labels_among(free, read).items()
            if 1 < values.nunique() <= FEW_LEVELS and forms_groups(values, len(values))
        )
    users = codes_of(read(roles.user))
    people = level_count(users)
    # With one row each, every column is constant within users, and numbers may be more ratings.
    among = readable_among if len(users) > people else labels_among
    return tuple(
        name
        for name, values in among(free, read).items()
        if forms_groups(values, people) and is_constant_within(users, codes_of(values))
    )


def forms_groups(values: pd.Series, people: int) -> bool:
    """Whether people share these labels or codes. A name or an address would repeat the user,
    and a field that most leave blank would cost a model most of its rows."""
    if values.isna().mean() > 0.5:
        return False
    count = values.nunique()
    few = count <= min(FEW_LEVELS, people - 1)
    if _is_label(values) or values.dtype.kind == "b":
        return few or count <= people / 2
    is_code = few and count > 1 and _is_whole(values)
    return is_code or is_age_in_years(values)


def item_descriptions(columns: Sequence[str]) -> list[str]:
    return [found for name in ("title", "genres") if (found := usual_column(columns, [name]))]


def readable_among(names: Iterable[str], read: ReadColumn) -> dict[str, pd.Series]:
    """A column with a stray word is left out here, and raises its error when asked for by name."""
    found = {}
    for name in names:
        with suppress(StrayWordError):
            found[name] = read(name)
    return found


def labels_among(names: Iterable[str], read: ReadColumn) -> dict[str, pd.Series]:
    return {name: own for name, own in readable_among(names, read).items() if _is_label(own)}


def _possible_items(roles: Roles, columns: Sequence[str], read: ReadColumn) -> list[str]:
    """An id and its name count as one, and a few ratings may have been given twice."""
    if roles.user is None:
        return []
    users = codes_of(read(roles.user))
    others = [name for name in columns if name not in (roles.user, roles.rating)]
    others.sort(key=names_an_id, reverse=True)
    found: dict[str, np.ndarray] = {}
    for name, values in _ids_and_labels(others, read).items():
        if not (_is_label(values) or names_an_id(name)):
            continue
        codes = codes_of(values)
        pairs, rows = distinct_pairs(users, codes)
        is_shared = level_count(codes) < rows  # A comment also differs from row to row.
        is_new = not any(is_same(codes, other) for other in found.values())
        if pairs >= 0.98 * rows and is_shared and is_new and not is_constant_within(users, codes):
            found[name] = codes
    return list(found)


def _gathers(codes: np.ndarray, levels: np.ndarray | None, users: np.ndarray | None) -> bool:
    """Whether `codes` put rows, or whole users, in groups that each lie within one level."""
    if levels is None or level_count(codes) <= level_count(levels):
        return False
    of_users = users is not None and is_constant_within(users, codes)
    members = level_count(users) if users is not None and of_users else len(codes)
    return 2 * level_count(codes) <= members and is_constant_within(codes, levels)


def _ids_and_labels(names: Iterable[str], read: ReadColumn) -> dict[str, pd.Series]:
    readable = readable_among(names, read)
    return {name: own for name, own in readable.items() if _is_label(own) or _is_whole(own)}


def _is_label(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def _is_whole(values: pd.Series) -> bool:
    return values.dtype.kind in "iu" or (values.dtype.kind == "f" and not (values % 1).any())

"""Which columns are the user, the item and the rating, and which describe the user."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lmmkd.data.ages import is_age_in_years
from lmmkd.data.cells import FEW_LEVELS, StrayWordError
from lmmkd.data.names import ITEM_NAMES, RATING_NAMES, USER_NAMES, find_column, usual_column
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
    """If no item is named, it is the only label that tells each user's rows apart."""
    assert roles.user is not None
    others = labels_among(
        (name for name in columns if name not in (roles.user, roles.rating)), read
    )
    users = _codes(read(roles.user))
    found = []
    for name, values in others.items():
        pairs, rows = _distinct_pairs(users, _codes(values))
        is_shared = values.nunique() < rows  # A comment also differs from row to row.
        if pairs == rows and is_shared and not _is_constant_within(users, values):
            found.append(name)
    return replace(roles, item=found[0]) if len(found) == 1 else roles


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
            if 1 < values.nunique() <= min(FEW_LEVELS, len(values) - 1)
        )
    users = _codes(read(roles.user))
    people = users.max(initial=-1) + 1
    # With one row each, every column is constant within users, and numbers may be more ratings.
    among = readable_among if len(users) > people else labels_among
    return tuple(
        name
        for name, values in among(free, read).items()
        if _is_constant_within(users, values) and forms_groups(values, people)
    )


def forms_groups(values: pd.Series, people: int) -> bool:
    """Whether people share these labels or codes. A name or an address would repeat the user."""
    count = values.nunique()
    few = count <= min(FEW_LEVELS, people - 1)
    if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind == "b":
        return few or count <= people / 2
    is_code = few and count > 1 and values.dtype.kind in "iuf" and not (values % 1).any()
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
    return {
        name: values
        for name, values in readable_among(names, read).items()
        if isinstance(values.dtype, pd.CategoricalDtype)
    }


def _codes(values: pd.Series) -> np.ndarray:
    return pd.factorize(values)[0]


def _distinct_pairs(first: np.ndarray, second: np.ndarray) -> tuple[int, int]:
    """The number of distinct pairs of codes, and of rows that have both."""
    both = (first >= 0) & (second >= 0)
    return len(pd.unique(first[both] * (second.max(initial=0) + 1) + second[both])), int(both.sum())


def _is_constant_within(groups: np.ndarray, values: pd.Series) -> bool:
    codes = values.array.codes if values.dtype == "category" else _codes(values)
    both = (groups >= 0) & (codes >= 0)
    groups, codes = groups[both], codes[both]
    last = np.zeros(groups.max(initial=0) + 1, codes.dtype)
    last[groups] = codes
    return bool((last[groups] == codes).all())

"""Which columns are the user, the item and the rating, and which describe the user."""

import re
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
    share_explained,
)
from lmmkd.data.names import (
    ITEM_NAMES,
    RATING_NAMES,
    USER_NAMES,
    find_column,
    names_a_rating,
    names_an_id,
    usual_column,
)
from lmmkd.errors import DataError

ReadColumn = Callable[[str], pd.Series]

_DATE_OR_AMOUNT = re.compile(r"\d+[-/.]\d+[-/.]\d+|[$€£¥]")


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
    """If no item is named, it is the only id, or else label, that tells each user's rows apart.

    An id and its name count as one, and a few ratings may have been given twice.
    """
    assert roles.user is not None
    users = codes_of(read(roles.user))
    found: dict[str, np.ndarray] = {}
    others = [name for name in columns if name not in (roles.user, roles.rating)]
    for name, values in _ids_and_labels(sorted(others, key=names_an_id)[::-1], read).items():
        if not (names_an_id(name) or _holds_names(values)):
            continue
        codes = codes_of(values)
        pairs, rows = distinct_pairs(users, codes)
        is_shared = level_count(codes) < rows  # A comment also differs from row to row.
        is_new = not any(is_same(codes, other) for other in found.values())
        if pairs >= 0.98 * rows and is_shared and is_new and not is_constant_within(users, codes):
            found[name] = codes
    best = [name for name in found if names_an_id(name)] or list(found)
    return replace(roles, item=best[0]) if len(best) == 1 else roles


def clusters(
    roles: Roles, factor: str, attributes: Sequence[str], columns: Sequence[str], read: ReadColumn
) -> tuple[str, ...]:
    """Columns with no role whose rows a model of `factor` must not take to be independent.

    They are groups that each lie within one level of the factor, such as schools or orders; and
    ids that may be the user or the item, where that role is unfilled. The ratings are not
    consulted: a column that only restates them would hide a real effect.
    """
    placed = [name for name in (roles.user, roles.item, factor, *attributes) if name]
    free = [name for name in columns if name not in (*placed, roles.rating)]
    if not (candidates := _ids_and_labels(free, read)):
        return ()
    known = {name: codes_of(values) for name, values in readable_among(placed, read).items()}
    users, levels = known.get(roles.user or ""), known.get(factor)
    between_users = users is not None and levels is not None and is_constant_within(users, levels)
    found = []
    for name, values in candidates.items():
        codes = codes_of(values)
        if _is_mostly_blank(values) or not repeats(np.bincount(codes + 1)[1:]):
            continue
        if users is not None and is_constant_within(codes, users):
            is_wanted = not between_users and _gathers(codes, levels, None)
        else:
            may_fill_a_role = names_an_id(name) and not (roles.user and roles.item)
            is_wanted = may_fill_a_role or _gathers(codes, levels, users)
        if is_wanted and not any(is_same(codes, other) for other in known.values()):
            found.append(name)
            known[name] = codes
    return tuple(found)


def attributes(roles: Roles, columns: Sequence[str], read: ReadColumn) -> tuple[str, ...]:
    """Columns that are constant within each user and group them; with no users, few labels."""
    taken = {roles.user, roles.item, roles.rating}
    if roles.item:
        taken.update(item_descriptions(columns))
    free = [name for name in columns if name not in taken]
    users = None if roles.user is None else codes_of(read(roles.user))
    if users is not None and (people := level_count(users)) < len(users):
        return tuple(
            name
            for name, values in readable_among(free, read).items()
            if forms_groups(values, people) and is_constant_within(users, codes_of(values))
        )
    # With a row for each person, a column may as well be another answer as a fact about them.
    ratings = readable_among(filter(None, [roles.rating]), read).get(roles.rating or "")
    return tuple(
        name
        for name, values in labels_among(free, read).items()
        if forms_groups(values, len(values))
        and (users is not None or 1 < values.nunique() <= FEW_LEVELS)
        and not _restates(values, ratings)
    )


def forms_groups(values: pd.Series, people: int) -> bool:
    """Whether people share these labels or codes. A name or an address would repeat the user,
    and a field that most leave blank would cost a model most of its rows."""
    if _is_mostly_blank(values) or names_a_rating(str(values.name)):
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


def _restates(values: pd.Series, ratings: pd.Series | None) -> bool:
    """Whether these labels tell more of the ratings than any fact about people does."""
    if ratings is None or ratings.dtype.kind not in "iuf" or names_an_id(str(values.name)):
        return False
    return share_explained(codes_of(values), ratings.to_numpy(float, na_value=np.nan)) > 0.4


def _gathers(codes: np.ndarray, levels: np.ndarray | None, users: np.ndarray | None) -> bool:
    """Whether `codes` put rows, or whole users, in groups that each lie within one level."""
    if levels is None or level_count(codes) <= level_count(levels):
        return False
    of_users = users is not None and is_constant_within(users, codes)
    members = level_count(users) if users is not None and of_users else len(codes)
    return 2 * level_count(codes) <= members and is_constant_within(codes, levels)


def _ids_and_labels(names: Iterable[str], read: ReadColumn) -> dict[str, pd.Series]:
    readable = readable_among(names, read)
    return {
        name: values
        for name, values in readable.items()
        if _is_label(values) or _is_whole(values) or values.dtype.kind == "M"
    }


def _holds_names(values: pd.Series) -> bool:
    if not _is_label(values) or values.cat.categories.empty:
        return False
    return not _DATE_OR_AMOUNT.match(str(values.cat.categories[0]))


def _is_mostly_blank(values: pd.Series) -> bool:
    return bool(values.isna().mean() > 0.5)


def _is_label(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def _is_whole(values: pd.Series) -> bool:
    return values.dtype.kind in "iu" or (values.dtype.kind == "f" and not (values % 1).any())

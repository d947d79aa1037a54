"""Which data to read, and which of their rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from lmmkd.options.base import Options


@dataclass(frozen=True, kw_only=True)
class DataOptions(Options):
    data: Any = None
    """A MovieLens folder or zip, a table, or one of demo, ml-1m and ml-100k."""
    users: Any = None
    """A table of facts about the users, joined on their ids."""
    items: Any = None
    """A table of facts about the items, joined on their ids."""
    user_column: str | None = None
    """The column that says who rated, if its name is not a usual one."""
    item_column: str | None = None
    """The column that says what was rated."""
    rating_column: str | None = None
    """The column that holds the rating."""
    wide: tuple[str, ...] = ()
    """The columns that hold one item's ratings each, as a pattern (Q5_*) or FIRST..LAST."""
    scale: tuple[str, ...] | None = None
    """The ratings' range (1..5), or their words from the lowest to the highest."""
    missing: tuple[str, ...] = ()
    """More spellings of a missing value, such as 99."""
    keep_previews: bool = False
    """Keep the responses that Qualtrics marks as previews, tests or spam."""


@dataclass(frozen=True, kw_only=True)
class SelectionOptions(Options):
    movie: Any = None
    """A movie, by id or title, or a list of them."""
    genre: Any = None
    """Movies that list this genre, or any of a list. A+B means both."""
    where: tuple[str, ...] = ()
    """Conditions on rows, each COLUMN=VALUE, or with !=, <, <=, > or >=."""

    def __post_init__(self) -> None:
        """Options are compared and hashed, so each choice has one form: a text, or a tuple."""
        for name, texts in (("movie", self.movies), ("genre", self.listed_genres)):
            object.__setattr__(self, name, texts[0] if len(texts) == 1 else texts or None)

    @property
    def movies(self) -> tuple[str, ...]:
        return _texts(self.movie)

    @property
    def listed_genres(self) -> tuple[str, ...]:
        return _texts(self.genre)


def _texts(given: Any) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return () if given is None else tuple(map(str, given if several else [given]))

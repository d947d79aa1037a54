"""From --movie, --genre and --where to conditions, checked against the data."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from lmmkd.data.dataset import Dataset
from lmmkd.data.levels.bands import ordered_levels
from lmmkd.data.names import find_column, fold, usual_column
from lmmkd.data.query import Query
from lmmkd.data.readers.kinds import label
from lmmkd.data.selection import conditions
from lmmkd.data.selection.conditions import COMPARISONS, Among, Compared, Condition
from lmmkd.data.selection.titles import find_item, genres_named, split_genres
from lmmkd.errors import DataError, did_you_mean, listing
from lmmkd.options import SelectionOptions

_SIGN = re.compile(r"!=|<=|>=|==|[=<>]")
_TEXT_DATE = re.compile(r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})(.*)")


@dataclass(frozen=True)
class Chooser:
    name: str
    data: Dataset
    query: Query  # With no conditions.

    def chosen(self, options: SelectionOptions) -> Iterator[tuple[Condition, str]]:
        """Each condition, with words for it."""
        if options.movies:
            yield self._movies(options.movies)
        if options.listed_genres:
            yield self._genres(options.listed_genres)
        wanted: dict[tuple[str, str], list[str]] = {}
        for column, sign, value in map(self._parsed, options.where):
            wanted.setdefault((column, sign), []).append(value)
        for (column, sign), values in wanted.items():
            if sign in COMPARISONS:
                yield from (
                    (self._compared(column, sign, v), f"{column} {sign} {v}") for v in values
                )
            else:
                yield self._among(column, values, negated=sign == "!=")

    def genres(self) -> list[str]:
        if (column := self._genres_column) is None:
            return []
        return sorted({genre for each in self._distinct(column) for genre in split_genres(each)})

    @property
    def _genres_column(self) -> str | None:
        return usual_column(self.data.columns, ["genres", "genre"])

    def _distinct(self, column: str) -> pd.Series:
        if lookup := self.query.side(column):
            values = lookup.column(column, as_labels=column in self.query.labels)
        else:
            values = self.data.frame([column], self.query)[column]
        return values.dropna().drop_duplicates().sort_values()

    def _parsed(self, clause: str) -> tuple[str, str, str]:
        """At the first sign that follows a column: names and values may hold signs too."""
        signs = [sign for sign in _SIGN.finditer(clause) if clause[sign.end() :].strip()]
        if not signs:
            raise DataError(
                f"Write a condition as COLUMN=VALUE, or with !=, <, <=, > or >=, not '{clause}'."
            )
        for sign in signs:
            with suppress(DataError):
                column = find_column(self.data.columns, clause[: sign.start()])
                return column, sign[0].replace("==", "="), clause[sign.end() :].strip()
        return find_column(self.data.columns, clause[: signs[0].start()].strip()), "", ""

    def _movies(self, queries: Sequence[str]) -> tuple[Condition, str]:
        if (items := self.data.items) is None:
            raise DataError(
                f"Cannot choose a movie: {self.name} has no item column. Say which column that "
                f"is, or choose rows by COLUMN=VALUE. It has {listing(self.data.columns)}."
            )
        column, ids = items.index.name, list(dict.fromkeys(find_item(items, q) for q in queries))
        titles = " or ".join(map(str, items.loc[ids, "title"] if "title" in items else ids))
        text = titles if "title" in items else f"{column} = {titles}"
        return Among(column, tuple(map(label, ids)), exact=True), text

    def _genres(self, queries: Sequence[str]) -> tuple[Condition, str]:
        if (column := self._genres_column) is None:
            raise DataError(
                f"Cannot choose a genre: {self.name} has no 'genres' column. "
                f"Choose rows by COLUMN=VALUE. It has {listing(self.data.columns)}."
            )
        known = self.genres()
        choices = list(dict.fromkeys(genres_named(known, query) for query in queries))
        text = " or ".join(map(" and ".join, choices))
        return Among(column, tuple(map("|".join, choices)), in_list=True), text

    def _among(self, column: str, values: list[str], negated: bool) -> tuple[Condition, str]:
        """Values are checked and respelt now, unless that would load a table too large to hold."""
        is_held = self.query.side(column) or self.data.ratings.is_at_hand(
            [column], self.query.labels
        )
        spelt, shown = list(values), list(values)
        if is_held or any(map(conditions.moment_of, values)):
            known, spelt, shown = self._distinct(column), [], []
            for value in values:
                same = known[Among(column, (value,), exact=True).holds(known)]
                alike = same if len(same) else known[Among(column, (value,)).holds(known)]
                is_date = conditions.moment_of(value) is not None
                if is_date and (times := _as_times(column, known)) is not None:
                    alike = known[Among(column, (value,)).holds(times)]
                if alike.empty:
                    hint = did_you_mean(value, map(label, known.head(10_000)))
                    raise DataError(f"No row of {self.name} has {column} = '{value}'. {hint}")
                spelt += [value] if known.dtype.kind == "M" else map(label, alike)
                shown += [value] if is_date else map(label, alike)
        texts = dict.fromkeys(shown)
        text = (
            f"{column} != {' nor '.join(texts)}" if negated else f"{column} = {' or '.join(texts)}"
        )
        return Among(column, tuple(dict.fromkeys(spelt)), bool(is_held), negated=negated), text

    def _compared(self, column: str, sign: str, value: str) -> Condition:
        """Labels are compared here, once, so that every chunk keeps the same ones."""
        number, moment = conditions.number_of(value), conditions.moment_of(value)
        if moment is not None and conditions.is_day(value) and sign in ("<=", ">"):
            moment, sign = moment + pd.Timedelta(days=1), {"<=": "<", ">": ">="}[sign]
        sample = self.data.summary(column).values
        if sample.dtype.kind == "M" and moment is not None:
            return Compared(column, sign, moment)
        if sample.dtype.kind in "iuf" and column not in self.query.labels:
            if number is not None:
                return Compared(column, sign, number)
            if moment is not None and (unit := _epoch_unit(sample)):
                return Compared(column, sign, moment.timestamp() * unit)
        known = self._distinct(column)
        levels = [label(level) for level in known]
        rising = list(map(fold, ordered_levels(levels, getattr(known.dtype, "ordered", False))))
        numbers = pd.to_numeric(pd.Series(levels), errors="coerce")
        if number is not None and numbers.notna().all():
            kept = Compared(column, sign, number).holds(numbers)
        elif moment is not None and (times := _as_times(column, known)) is not None:
            kept = Compared(column, sign, moment).holds(times)
        elif fold(value) in rising:
            places = pd.Series(levels).map(fold).map({x: at for at, x in enumerate(rising)})
            kept = Compared(column, sign, rising.index(fold(value))).holds(places)
        else:
            raise DataError(
                f"Cannot compare {column} with '{value}'. Compare numbers with a number, dates "
                "with one such as 2024-01-31, and ordered levels with one of them. It has "
                f"{listing(levels, most=8)}."
            )
        return Among(column, tuple(x for x, keep in zip(levels, kept, strict=True) if keep), True)


def _epoch_unit(numbers: pd.Series) -> int | None:
    """Steps to a second, if these are moments since 1970, as MovieLens' timestamps are."""
    return next((unit for unit in (1, 1000) if 1e8 < numbers.max() / unit < 1e10), None)


def _as_times(column: str, known: pd.Series) -> pd.Series | None:
    """The moments that these distinct values stand for, if they all do."""
    if known.dtype.kind == "M":
        return known
    if known.dtype.kind in "iuf":
        return pd.to_datetime(known / unit, unit="s") if (unit := _epoch_unit(known)) else None
    parts = [found for text in map(label, known) if (found := _TEXT_DATE.fullmatch(text))]
    if len(parts) < len(known):
        return None
    day_first, month_first = (any(12 < int(p[at]) < 32 for p in parts) for at in (1, 3))
    is_plain = all(len(part[1]) == 4 for part in parts)
    if not is_plain and day_first == month_first:
        raise DataError(
            f"Column '{column}' has dates such as '{parts[0][0]}', where either the day or the "
            "month may come first. Save them as 2024-01-31."
        )
    # Zones are dropped: a moment is compared as its own clock showed it.
    texts = pd.Series(
        [
            re.sub(r"(?<=:\d\d)(\.\d+)? ?(Z|GMT.*|[A-Z]{3,4}|[+-][\d:]+)$|(?<=[AP]M) .*", "", p[0])
            for p in parts
        ]
    )
    times = pd.to_datetime(
        texts, errors="coerce", format="mixed", dayfirst=day_first and not is_plain
    )
    return None if times.hasnans else times

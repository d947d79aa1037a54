"""Ratings joined to their users and items, narrowed by a selection, whole or in partitions."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from lmmkd.data import roles as inference
from lmmkd.data.cells import Kind, StrayWordError, convert, label
from lmmkd.data.join import Lookup, take
from lmmkd.data.names import find_column, usual_column
from lmmkd.data.roles import Roles
from lmmkd.data.selection import Condition, Selection, find_genre, find_item, split_genres
from lmmkd.data.table import Chunk, Columns, Table
from lmmkd.errors import DataError, did_you_mean, listing


@dataclass(frozen=True)
class _Query:
    """From the ratings' own columns to joined, selected rows: the same for a chunk as for all."""

    lookups: tuple[Lookup, ...]
    conditions: tuple[Condition, ...]
    labels: frozenset[str]

    def side(self, name: str) -> Lookup | None:
        return next((lookup for lookup in self.lookups if name in lookup.columns), None)

    def needs(self, columns: Iterable[str]) -> list[str]:
        """The ratings' own columns to read. Ids are always read, so none goes unchecked."""
        names = [*columns, *(condition.column for condition in self.conditions)]
        own = [name for name in names if self.side(name) is None]
        return list(dict.fromkeys([*own, *(lookup.key for lookup in self.lookups)]))

    def run(
        self, own: Columns, rows: Mapping[str, np.ndarray], columns: Sequence[str]
    ) -> pd.DataFrame:
        """`rows` holds each rating's position in each lookup, by the lookup's key."""
        kept = None
        for condition in self.conditions:
            if lookup := self.side(condition.column):
                listed = condition.holds(self._fact(lookup, condition.column))
                holds = np.append(listed, False)[rows[lookup.key]]
            else:
                holds = condition.holds(own[condition.column])
            kept = holds if kept is None else kept & holds
        chosen = None if kept is None else np.flatnonzero(kept)
        if chosen is not None:
            rows = {key: positions[chosen] for key, positions in rows.items()}
        ids = {lookup.key: lookup.ids for lookup in self.lookups}
        found = {}
        for name in columns:
            if lookup := self.side(name):
                found[name] = take(self._fact(lookup, name), rows[lookup.key])
            elif name in ids and (ids[name].dtype.kind, own[name].dtype.kind) != ("i", "i"):
                found[name] = take(ids[name], rows[name])  # Spelt as the lookup spells them.
            else:
                found[name] = own[name] if chosen is None else take(own[name], chosen)
        count = len(next(iter(own.values())) if chosen is None else chosen)
        return pd.DataFrame(found, pd.RangeIndex(count), copy=False)

    def run_on_chunk(
        self, chunk: Chunk, kinds: Mapping[str, Kind], columns: Sequence[str]
    ) -> pd.DataFrame:
        cells = chunk.read(kinds)
        own = {name: convert(cells[name], kind) for name, kind in kinds.items()}
        locate = next(iter(cells.values())).locate
        rows = {lookup.key: lookup.positions(own[lookup.key], locate) for lookup in self.lookups}
        return self.run(own, rows, columns)

    def _fact(self, lookup: Lookup, name: str) -> pd.Series:
        return lookup.column(name, as_labels=name in self.labels)


@dataclass(eq=False)
class Dataset:
    """What every selection of one input shares, and works out at most once."""

    ratings: Table
    named_roles: Roles
    user_lookup: Lookup | None = None
    item_lookup: Lookup | None = None
    known_attributes: tuple[str, ...] | None = None
    _positions: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def lookups(self) -> tuple[Lookup, ...]:
        return tuple(lookup for lookup in (self.user_lookup, self.item_lookup) if lookup)

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.ratings.columns, *(name for side in self.lookups for name in side.columns))

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(filter(None, (self.named_roles.user, self.named_roles.item)))

    def frame(self, columns: Sequence[str], query: _Query | None = None) -> pd.DataFrame:
        query = query or _Query(self.lookups, (), self.ids)
        own = self.ratings.load(query.needs(columns) or self.ratings.columns[:1], query.labels)
        for lookup in self.lookups:
            if lookup.key not in self._positions:
                self._positions[lookup.key] = lookup.positions(own[lookup.key], self._locate)
        return query.run(own, self._positions, columns)

    def column(self, name: str) -> pd.Series:
        return self.frame([name])[name]

    @cached_property
    def roles(self) -> Roles:
        named = self.named_roles
        if named.item or not (named.user and named.rating):
            return named
        return inference.with_item(named, self._maybe_labels, self._sample.column)

    @cached_property
    def attributes(self) -> tuple[str, ...]:
        if self.known_attributes is not None:
            return self.known_attributes
        if lookup := self.user_lookup:
            return tuple(inference.labels_among(lookup.columns, lookup.column))
        return inference.attributes(self.roles, self._maybe_labels, self._sample.column)

    @cached_property
    def _sample(self) -> "Dataset":
        """Enough rows to tell the columns' roles, however large the table."""
        sample = self.ratings.sample()
        return self if sample is self.ratings else replace(self, ratings=sample, _positions={})

    @cached_property
    def _maybe_labels(self) -> list[str]:
        """The columns that may hold labels. They are read together, since each is about to be."""
        names = self.ratings.columns_with_words()
        with suppress(StrayWordError):
            self._sample.frame([*names, *self.ids])
        return names

    @cached_property
    def users(self) -> pd.DataFrame | None:
        if self.known_attributes == ():
            return None
        return self._facts(self.roles.user, self.attributes, self.user_lookup)

    @cached_property
    def items(self) -> pd.DataFrame | None:
        if lookup := self.item_lookup:
            names = list(inference.readable_among(lookup.columns, lookup.column))
        else:
            names = inference.item_descriptions(self.columns)
        items = self._facts(self.roles.item, names, self.item_lookup)
        if items is None:
            return None
        usual = {usual_column(names, [name]): name for name in ("title", "genres")}
        return items.rename(columns=usual)

    def _facts(
        self, key: str | None, names: Sequence[str], lookup: Lookup | None
    ) -> pd.DataFrame | None:
        if key is None:
            return None
        if lookup:
            facts = pd.DataFrame({key: lookup.ids, **{name: lookup.column(name) for name in names}})
        else:
            names = [name for name in names if name != key]
            rows = self.frame([key, *names])
            facts = (
                rows.groupby(key, observed=True, as_index=False)[names].first()
                if names
                else rows.dropna().drop_duplicates().sort_values(key)
            )
        return facts.drop(columns=key).set_axis(pd.Index(np.asarray(facts[key]), name=key))

    def _locate(self, row: int) -> str:
        for chunk in self.ratings.chunks:
            (cells,) = chunk.read({self.lookups[0].key: None}).values()
            if row < len(cells.values):
                break
            row -= len(cells.values)
        return cells.locate(row)


@dataclass(frozen=True, eq=False)
class Source:
    """An opened input. Opening reads headers and side tables; ratings are read when asked for."""

    name: str
    _data: Dataset = field(repr=False)
    credit: str = field(default="", repr=False)
    simulated: bool = False
    notes: tuple[str, ...] = field(default=(), repr=False)
    selection_label: str = ""
    _conditions: tuple[Condition, ...] = field(default=(), repr=False)
    _labels: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def roles(self) -> Roles:
        return self._data.roles

    @property
    def columns(self) -> tuple[str, ...]:
        return self._data.columns

    @property
    def attributes(self) -> tuple[str, ...]:
        """Categorical facts about raters."""
        return self._data.attributes

    @property
    def users(self) -> pd.DataFrame | None:
        """Every user's attributes, by id, whatever the selection."""
        return self._data.users

    @property
    def items(self) -> pd.DataFrame | None:
        """Every item, by id, whatever the selection. MovieLens has `title` and `genres`."""
        return self._data.items

    def genres(self) -> list[str]:
        if (column := self._genres_column) is None:
            return []
        lists = self._all_values(column).dropna().unique()
        return sorted({genre for genres in lists for genre in split_genres(genres)})

    def with_labels(self, columns: Iterable[str]) -> "Source":
        """Read these columns as ids are read: a word among their numbers is one more label."""
        names = {find_column(self.columns, name) for name in columns}
        return replace(self, _labels=self._labels | names)

    def select(self, selection: Selection) -> "Source":
        chosen = []
        if selection.movie is not None:
            chosen.append(self._choose_movie(selection.movie))
        if selection.genre is not None:
            chosen.append(self._choose_genre(selection.genre))
        wanted: dict[str, list[str]] = {}
        for clause in selection.where:
            name, equals, value = clause.partition("=")
            if not equals or not value.strip():
                raise DataError(f"Write a condition as COLUMN=VALUE, not '{clause}'.")
            wanted.setdefault(find_column(self.columns, name), []).append(value.strip())
        chosen += [self._choose_values(name, values) for name, values in wanted.items()]
        return replace(
            self,
            selection_label=", ".join(
                filter(None, [self.selection_label, *(text for _, text in chosen)])
            ),
            _conditions=(*self._conditions, *(condition for condition, _ in chosen)),
        )

    def frame(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """The joined, selected rows. Columns come back under the names that were asked for."""
        names = self._spelt(self.columns if columns is None else columns)
        rows = self._data.frame(list(dict.fromkeys(names.values())), self._query)
        if len(rows) == 0:
            raise self.no_rows()
        return _renamed(rows, names)

    def partitions(self, columns: Sequence[str]) -> Sequence[Callable[[], pd.DataFrame]]:
        """Picklable readers of `frame(columns)`, a chunk each. Any of them may be empty."""
        names, query, ratings = self._spelt(columns), self._query, self._data.ratings
        needed = query.needs(names.values())
        if ratings.is_at_hand(needed, query.labels):
            return [partial(pd.DataFrame.copy, self.frame(columns), deep=False)]
        kinds = ratings.kinds(needed, query.labels)
        return [partial(_read_partition, query, chunk, kinds, names) for chunk in ratings.chunks]

    def no_rows(self) -> DataError:
        """The error to raise when the partitions hold no row between them."""
        if not self._conditions:
            return DataError(f"There are no rows in {self.name}.")
        return DataError(
            f"No rows of {self.name} match the selection ({self.selection_label}). Widen it."
        )

    def checksum(self) -> str:
        """SHA-256 of the input; of several tables, the SHA-256 of theirs."""
        tables = [self._data.ratings, *(lookup.table for lookup in self._data.lookups)]
        sums = [table.checksum() for table in tables]
        return sums[0] if len(sums) == 1 else hashlib.sha256("".join(sums).encode()).hexdigest()

    @property
    def _query(self) -> _Query:
        return _Query(self._data.lookups, self._conditions, self._data.ids | self._labels)

    @property
    def _genres_column(self) -> str | None:
        return usual_column(self.columns, ["genres", "genre"])

    def _spelt(self, columns: Iterable[str]) -> dict[str, str]:
        try:
            return {name: find_column(self.columns, name) for name in columns}
        except DataError as error:
            raise DataError(" ".join([str(error), *self.notes])) from None

    def _all_values(self, column: str) -> pd.Series:
        query = replace(self._query, conditions=())
        if lookup := query.side(column):
            return lookup.column(column, as_labels=column in query.labels)
        return self._data.frame([column], query)[column]

    def _choose_movie(self, query: str) -> tuple[Condition, str]:
        items, column = self.items, self.roles.item
        if items is None or column is None:
            raise DataError(
                f"Cannot choose a movie: {self.name} has no item column. Say which column that "
                f"is, or choose rows by COLUMN=VALUE. It has {listing(self.columns)}."
            )
        item = find_item(items, query)
        text = items.at[item, "title"] if "title" in items else f"{column} = {item}"
        return Condition(column, (label(item),), exact=True), str(text)

    def _choose_genre(self, query: str) -> tuple[Condition, str]:
        if (column := self._genres_column) is None:
            raise DataError(
                f"Cannot choose a genre: {self.name} has no 'genres' column. "
                f"Choose rows by COLUMN=VALUE. It has {listing(self.columns)}."
            )
        genre = find_genre(self.genres(), query)
        return Condition(column, (genre,), in_list=True), genre

    def _choose_values(self, column: str, values: list[str]) -> tuple[Condition, str]:
        """Values are checked and respelt now, unless that would load a table too large to hold."""
        exact = False
        if self._query.side(column) or self._data.ratings.is_at_hand([column], self._query.labels):
            known = self._all_values(column).dropna().drop_duplicates().sort_values()
            spelt: list[str] = []
            for value in values:
                same = known[Condition(column, (value,), exact=True).holds(known)]
                alike = same if len(same) else known[Condition(column, (value,)).holds(known)]
                if alike.empty:
                    hint = did_you_mean(value, map(label, known.head(10_000)))
                    raise DataError(f"No row of {self.name} has {column} = '{value}'. {hint}")
                spelt += map(label, alike)
            values, exact = list(dict.fromkeys(spelt)), True
        return Condition(column, tuple(values), exact), f"{column} = {' or '.join(values)}"


def _read_partition(
    query: _Query, chunk: Chunk, kinds: Mapping[str, Kind], names: dict[str, str]
) -> pd.DataFrame:
    return _renamed(query.run_on_chunk(chunk, kinds, list(dict.fromkeys(names.values()))), names)


def _renamed(rows: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    if list(names) == list(rows.columns):
        return rows
    return pd.DataFrame({asked: rows[name] for asked, name in names.items()}, copy=False)

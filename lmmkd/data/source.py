"""Ratings joined to their users and items, narrowed by a selection, whole or in partitions."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from lmmkd.data.dataset import Dataset
from lmmkd.data.levels.ages import names_age
from lmmkd.data.names import find_column, is_number, usual_column
from lmmkd.data.query import ENOUGH_ROWS, Query, assembled
from lmmkd.data.readers.kinds import Kind
from lmmkd.data.readers.table import Chunk
from lmmkd.data.roles.hints import Roles, parts_of
from lmmkd.data.roles.people import may_name_people
from lmmkd.data.scales.scoring import Scale, Scoring
from lmmkd.data.selection.choosing import Chooser
from lmmkd.data.selection.conditions import Condition
from lmmkd.data.surveys.previews import Previews, find_previews
from lmmkd.data.surveys.reshaping import only_battery
from lmmkd.decisions import Decision
from lmmkd.errors import DataError
from lmmkd.options import SelectionOptions

_MOST_CATEGORIES = 21


class Nouns(NamedTuple):
    """Words for sentences about these data. No model depends on them."""

    unit: str  # "stars" or "points"
    item: str  # "film" or "item"


@dataclass(frozen=True, eq=False)
class Source:
    """An opened input. Opening reads headers and side tables; ratings are read when asked for."""

    name: str
    _data: Dataset = field(repr=False)
    credit: str = field(default="", repr=False)
    simulated: bool = False
    selection_label: str = ""
    _conditions: tuple[Condition, ...] = field(default=(), repr=False)
    _labels: frozenset[str] | None = field(default=None, repr=False)
    _factor: str | None = field(default=None, repr=False)
    _response: str | None = field(default=None, repr=False)  # By default, the rating.
    _scores: bool = field(default=True, repr=False)
    _previews: Previews | None = field(default=None, repr=False)  # That are left out.

    @property
    def roles(self) -> Roles:
        return self._data.assignment(self._factor).roles

    @property
    def columns(self) -> tuple[str, ...]:
        return self._data.columns

    @property
    def attributes(self) -> tuple[str, ...]:
        """Categorical facts about raters."""
        return self._data.assignment(self._factor).attributes

    @property
    def users(self) -> pd.DataFrame | None:
        """Every user's attributes, by id, whatever the selection."""
        return self._data.users

    @property
    def items(self) -> pd.DataFrame | None:
        """Every item, by id, whatever the selection. MovieLens has `title` and `genres`."""
        return self._data.items

    def clusters(self, factor: str) -> tuple[str, ...]:
        """Columns with no role that a model of this factor needs a random term for."""
        return self._data.assignment(find_column(self.columns, factor)).clusters

    def second_factors(self, factor: str) -> tuple[str, ...]:
        """Conditions with too few levels to be replicates, which a model crosses with `factor`."""
        return self._data.assignment(find_column(self.columns, factor)).second_factors

    def for_factor(self, factor: str | None) -> Source:
        """This source, with the roles and attributes that suit a study of `factor`."""
        return replace(self, _factor=factor and self._spelt([factor])[factor][0])

    def decisions(self, factor: str | None) -> tuple[Decision, ...]:
        """For every column, the role that it has in a study of `factor`, or why it has none."""
        return self._data.assignment(factor and find_column(self.columns, factor)).decisions

    def may_name_people(self, columns: Iterable[str]) -> bool:
        """Whether the levels of a grouping by these columns may tell who someone is."""
        own = _own(self._spelt(columns))
        return any(may_name_people(self._data, self._factor, name) for name in own)

    def parts(self, column: str) -> tuple[str, ...]:
        """The table's own columns behind a role: two or more for a user such as user:gender."""
        return parts_of(self.columns, column)

    @property
    def nouns(self) -> Nouns:
        named = self._data.named
        is_stars = self.credit or usual_column([named.rating or ""], ["stars"])
        is_film = usual_column([named.item or ""], ["movie", "film"])
        return Nouns("stars" if is_stars else "points", "film" if is_film else "item")

    def is_age_in_years(self, column: str) -> bool:
        """Whatever the selection, so that every slice has the same bands."""
        return names_age(column) and self._data.is_age_in_years(column)

    def genres(self) -> list[str]:
        return self._chooser.genres()

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about how the data were read."""
        notes = (*self._data.notes, *([self._previews.note] if self._previews else []))
        scale = scoring.scale if (scoring := self._scoring) else None
        if scoring and scale and not all(map(is_number, scale.words)):
            return (*notes, f"The words in {scoring.column} are scored {scale}.")
        return notes

    @property
    def has_every_row(self) -> bool:
        return not self._conditions

    @property
    def is_reshaped(self) -> bool:
        """Whether it came from a survey's row for each person. A blank answer then has no row."""
        return bool(self._data.battery)

    @property
    def declared_range(self) -> tuple[float, float] | None:
        """The ends of the rating's scale, if --scale or the rating's words give them."""
        if (scoring := self._scoring) and (scale := scoring.scale):
            return scale.values[0], scale.values[-1]
        return scoring.bounds if scoring else None

    @property
    def scale(self) -> Scale | None:
        """The rating's categories, whatever the selection. A measurement has none."""
        if not (scoring := self._scoring) or scoring.scale:
            return scoring.scale if scoring else None
        values = set(self._data.summary(scoring.column).numbers.tolist())
        if scoring.bounds and scoring.bounds[1] - scoring.bounds[0] < _MOST_CATEGORIES:
            values.update(np.arange(scoring.bounds[0], scoring.bounds[1] + 1e-9).tolist())
        is_scale = 0 < len(values) <= _MOST_CATEGORIES and not any(v % 0.5 for v in values)
        return Scale(tuple(sorted(values))) if is_scale else None

    def for_response(self, column: str | None) -> Source:
        """Score and check this column, and no other, as the rating."""
        return replace(
            self, _response=column and find_column(self.columns, column), _scores=bool(column)
        )

    def weights_note(self, column: str | None) -> str | None:
        """Words of warning, if these weights look like a survey's."""
        if not column or not self.roles.user:
            return None
        weights, user = self._data.summary(find_column(self.columns, column)), self.roles.user
        if weights.count < 2 or not weights.describes(self._data.summary(user)):
            return None
        return (
            f"{column} is constant within each {user}, so it probably holds sampling weights. "
            "--weights does not mean those: it says how precise each rating is, and does not make "
            "the sample stand for a population. Leave it out, and adjust for what the weights "
            "were made from."
        )

    def refuse_copies(self) -> None:
        """Raise if a table too large to load holds every row twice. It reads the whole table."""
        self._data.refuse_copies()

    def with_labels(self, columns: Iterable[str]) -> Source:
        """Read these columns as ids are read: a word among their numbers is one more label.

        From then on no other column is read so just because of its name.
        """
        return replace(
            self, _labels=frozenset([*(self._labels or ()), *_own(self._spelt(columns))])
        )

    def without_previews(self) -> Source:
        """Without the responses that a survey tool marks as previews, tests or spam."""
        if self._previews or not (found := find_previews(self._data)):
            return self
        return replace(self, _previews=found, _conditions=(*self._conditions, found.without))

    def narrowed(self, options: SelectionOptions) -> Source:
        """The ratings that the options choose. With no choice, this very source.

        A survey with no rating column is first reshaped, unless a formula names its response.
        """
        response = (getattr(options, "formula", None) or "rating").partition("~")[0]
        if self._data.by_name.rating is None and re.search(r"(?i)\brating\b", response):
            return self._as_ratings.selected(options)
        return self.selected(options)

    def selected(self, options: SelectionOptions) -> Source:
        """The rows of the table as it stands that the options choose."""
        if not (options.movies or options.listed_genres or options.where):
            return self
        chosen = list(self._chooser.chosen(options))
        labels = filter(None, [self.selection_label, *(text for _, text in chosen)])
        conditions = (*self._conditions, *(condition for condition, _ in chosen))
        return replace(self, selection_label=", ".join(labels), _conditions=conditions)

    def frame(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """The joined, selected rows. Columns come back under the names that were asked for."""
        names = self._spelt(self.columns if columns is None else columns)
        rows = self._data.frame(_own(names), self._query_for(names))
        if len(rows) == 0:
            raise self.no_rows()
        return assembled(rows, names)

    def partitions(self, columns: Sequence[str]) -> Sequence[Callable[[], pd.DataFrame]]:
        """Picklable readers of `frame(columns)`, a chunk each. Any of them may be empty."""
        names, ratings = self._spelt(columns), self._data.ratings
        query = self._query_for(names)
        needed = query.needs(_own(names))
        if ratings.is_at_hand(needed, query.labels):
            return [partial(pd.DataFrame.copy, self.frame(columns), deep=False)]
        if query.scoring and ratings.chunks[0].size < ENOUGH_ROWS:
            self._data.check_together(query.scoring, query)
        kinds = ratings.kinds(needed, query.labels)
        return [partial(_read_partition, query, chunk, kinds, names) for chunk in ratings.chunks]

    def sample(self) -> Source:
        """Itself or, if it is too large to hold, evenly spaced parts of it."""
        return self if self._data.sample is self._data else replace(self, _data=self._data.sample)

    def no_rows(self) -> DataError:
        """The error to raise when the partitions hold no row between them."""
        aside = f" {self._previews.note}" if self._previews else ""
        if not self.selection_label:
            return DataError(f"There are no rows in {self.name}.{aside}")
        return DataError(
            f"No rows of {self.name} match the selection ({self.selection_label}). Widen it.{aside}"
        )

    def checksum(self) -> str:
        """SHA-256 of the input; of several tables, the SHA-256 of theirs."""
        tables = [self._data.ratings, *(lookup.table for lookup in self._data.lookups.values())]
        sums = [table.checksum() for table in tables]
        return sums[0] if len(sums) == 1 else hashlib.sha256("".join(sums).encode()).hexdigest()

    @property
    def _query(self) -> Query:
        labels = self._labels
        if labels is not None and self._conditions:  # Ids are matched as they were chosen.
            labels |= self._data.ids(self._data.named) & {each.column for each in self._conditions}
        return replace(self._data.query(labels), conditions=self._conditions)

    def _query_for(self, names: dict[str, tuple[str, ...]]) -> Query:
        query = self._query
        if self._rating not in _own(names) or self._rating in query.labels:
            return query
        scoring = self._scoring
        as_labels = {scoring.column} if scoring and scoring.as_labels else set()
        return replace(query, scoring=scoring, labels=query.labels | as_labels)

    @property
    def _rating(self) -> str | None:
        return (self._response or self._data.by_name.rating) if self._scores else None

    @property
    def _scoring(self) -> Scoring | None:
        return self._data.scoring(self._rating) if self._rating else None

    @property
    def _chooser(self) -> Chooser:
        return Chooser(
            self.name,
            self._data,
            self._data.query(self._labels and self._labels | self._data.ids(self._data.named)),
        )

    @cached_property
    def _as_ratings(self) -> Source:
        data = only_battery(self._data)
        return self if data is self._data else replace(self, _data=data)

    def _spelt(self, columns: Iterable[str]) -> dict[str, tuple[str, ...]]:
        try:
            return {name: parts_of(self.columns, name) for name in columns}
        except DataError as error:
            raise DataError(" ".join([str(error), *self._data.notes])) from None


def _read_partition(
    query: Query, chunk: Chunk, kinds: Mapping[str, Kind], names: dict[str, tuple[str, ...]]
) -> pd.DataFrame:
    return assembled(query.run_on_chunk(chunk, kinds, _own(names)), names)


def _own(names: dict[str, tuple[str, ...]]) -> list[str]:
    return list(dict.fromkeys(part for parts in names.values() for part in parts))

"""The tables of one input, and what is worked out about them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lmmkd.data import roles as inference
from lmmkd.data.ages import AGE_CODES, is_age_in_years
from lmmkd.data.cells import StrayWordError
from lmmkd.data.join import Lookup
from lmmkd.data.names import usual_column
from lmmkd.data.query import Query
from lmmkd.data.roles import Roles
from lmmkd.data.table import Table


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

    def frame(self, columns: Sequence[str], query: Query | None = None) -> pd.DataFrame:
        query = query or Query(self.lookups, (), self.ids)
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
            facts = inference.readable_among(lookup.columns, lookup.column)
            return tuple(
                name for name, own in facts.items() if inference.forms_groups(own, len(own))
            )
        return inference.attributes(self.roles, self._maybe_labels, self._sample.column)

    def clusters(self, factor: str) -> tuple[str, ...]:
        if self.known_attributes is not None:
            return ()
        columns = [*self._maybe_labels, *(self.user_lookup.columns if self.user_lookup else ())]
        return inference.clusters(self.roles, factor, self.attributes, columns, self._sample.column)

    def is_age_in_years(self, name: str) -> bool:
        """A table may be sorted by age, so it is read until enough ages have been seen."""
        if lookup := Query(self.lookups, (), self.ids).side(name):
            return is_age_in_years(lookup.column(name))
        seen = None
        for ages in self.ratings.stream(name):
            if ages.dtype.kind not in "iuf":
                return False
            seen = pd.concat([seen, ages.drop_duplicates()]).drop_duplicates()
            if is_age_in_years(seen) and len(seen) > len(AGE_CODES):
                return True
        return seen is not None and is_age_in_years(seen)

    @cached_property
    def _sample(self) -> "Dataset":
        """Enough rows to tell the columns' roles, however large the table."""
        sample = self.ratings.sample()
        return self if sample is self.ratings else replace(self, ratings=sample, _positions={})

    @cached_property
    def _maybe_labels(self) -> list[str]:
        """Those that may hold labels or codes. They are read together, as each is about to be."""
        names = self.ratings.columns_of_labels()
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

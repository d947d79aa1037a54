"""The tables of one input, and what is worked out about them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lmmkd.data.join import Lookup
from lmmkd.data.levels.ages import AGE_CODES, is_age_in_years
from lmmkd.data.names import Names, usual_column
from lmmkd.data.query import Query, assembled
from lmmkd.data.readers.copies import may_hold_copies, refuse_copies
from lmmkd.data.readers.kinds import (
    FEW_LEVELS,
    Kind,
    StrayWordError,
    TwoSpellingsError,
    label,
    looks_measured,
)
from lmmkd.data.readers.table import Table
from lmmkd.data.roles.assignment import Assignment, Settled
from lmmkd.data.roles.groupings import Groupings
from lmmkd.data.roles.hints import Roles, by_name, parts_of
from lmmkd.data.roles.summary import Summary
from lmmkd.data.scales.scoring import Scoring, parse_scale, score_words
from lmmkd.decisions import Decision
from lmmkd.errors import DataError


@dataclass(eq=False)
class Dataset:
    """What every selection of one input shares, and works out at most once."""

    ratings: Table
    given: Roles = field(default_factory=Roles)  # By the user, by a join, or by the format.
    lookups: Mapping[str, Lookup] = field(default_factory=dict)  # By role.
    known: tuple[Decision, ...] = ()  # About the columns whose role the format settles.
    scale: tuple[str, ...] | None = None  # As --scale gives it.
    notes: tuple[str, ...] = ()
    battery: str = ""  # A reshaped survey's columns of ratings, as --wide names them.

    def __post_init__(self) -> None:
        self._positions: dict[str, np.ndarray] = {}
        self._summaries: dict[str, Summary] = {}
        self._scorings: dict[str, Scoring] = {}
        self._has_no_copies = False
        self._assignments: dict[str | None, Assignment] = {}

    @cached_property
    def columns(self) -> Names:
        sides = self.lookups.values()
        texts = {
            n: s.table.texts[own]
            for s in sides
            for n, own in s.columns.items()
            if own in s.table.texts
        }
        names = (*self.ratings.columns, *(name for side in sides for name in side.columns))
        return Names(names, texts | dict(self.ratings.texts))

    @cached_property
    def settled(self) -> dict[str, Decision]:
        return {each.column: each for each in self.known if each.column in self.columns}

    @cached_property
    def by_name(self) -> Roles:
        """The given roles, and others by their names alone."""
        return by_name(self.given, self.columns)

    @cached_property
    def named(self) -> Roles:
        """As `by_name`, but a column of measurements is no id."""
        roles = self.by_name
        guessed = {roles.user, roles.item} - {self.given.user, self.given.item}
        start = self.ratings.start([name for name in self.ratings.columns if name in guessed])
        measured = [
            n
            for n, raw in start.items()
            if looks_measured(raw) and raw.values.nunique() > FEW_LEVELS
        ]
        return replace(roles, **{role: None for role, n in vars(roles).items() if n in measured})

    def ids(self, roles: Roles) -> frozenset[str]:
        names = filter(None, (roles.user, roles.item))
        return frozenset(part for name in names for part in parts_of(self.columns, name))

    def query(self, labels: frozenset[str] | None = None) -> Query:
        """Reads the given ids and these `labels` as labels; by default, the named ids."""
        labels = self.ids(self.named) if labels is None else self.ids(self.given) | labels
        numbered = frozenset(name for name, kind in self.ratings.declared.items() if kind.is_id)
        return Query(tuple(self.lookups.values()), (), labels, numbered)

    def assignment(self, factor: str | None) -> Assignment | Settled:
        roles = self.given
        if roles.user and roles.item and {*self.columns} <= {*self.settled, *vars(roles).values()}:
            return Settled(self.columns, roles, self.settled, factor)
        return self._assignments.setdefault(factor, Assignment(Groupings(self, factor)))

    def frame(self, columns: Sequence[str], query: Query | None = None) -> pd.DataFrame:
        query = query or self.query()
        own = self.ratings.load(query.needs(columns) or self.ratings.columns[:1], query.labels)
        for lookup in query.lookups:
            if lookup.key not in self._positions:
                self._positions[lookup.key] = lookup.positions(own[lookup.key], self.ratings.locate)
        is_checked = query.scoring and self.ratings.is_saved and query.scoring.column in own
        if is_checked and may_hold_copies(own.values()):
            self.refuse_copies()
        return query.run(own, self._positions, columns, self.ratings.locate)

    def check_together(self, scoring: Scoring, query: Query) -> None:
        """Small parts show no scale one by one, and no sign of being copies."""
        own = tuple(each for each in query.conditions if each.column == scoring.column)
        self.sample.frame([scoring.column], replace(query, lookups=(), conditions=own))

    def refuse_copies(self) -> None:
        if not self._has_no_copies:
            refuse_copies(self.ratings)
            self._has_no_copies = True

    def scoring(self, name: str) -> Scoring:
        """Words are scored by all that the column has, whatever the selection."""
        if name not in self._scorings:
            asked, bounds = parse_scale(self.scale)
            words, as_labels = None, bool(asked)
            if name in self.ratings.columns:
                try:
                    kind = self.ratings.kinds([name], [name] if as_labels else [])[name]
                except TwoSpellingsError:  # On a scale, "Agree" and "agree" are one word.
                    kind, as_labels = Kind("category"), True
                if as_labels or kind.dtype in ("category", "as is"):
                    words = self._scored_words(name, asked, as_labels)
            self._scorings[name] = Scoring(name, self._title(name), words, bounds, as_labels)
        return self._scorings[name]

    def _scored_words(
        self, name: str, asked: list[str], as_labels: bool
    ) -> dict[str, float] | None:
        found: dict[str, None] = {}
        declared = dict(self.ratings.codes.get(name, {}))
        for values in self.ratings.stream(name, [name] if as_labels else []):
            if values.dtype.kind in "mM" or (values.dtype.kind in "iuf" and not asked):
                return None
            found |= dict.fromkeys(map(label, values.dropna().unique()))
            if getattr(values.dtype, "ordered", False) and name not in self.ratings.codes:
                declared = {label(x): at for at, x in enumerate(values.cat.categories, 1)}
        return score_words(self._title(name), list(found), asked, declared) if found else None

    def _title(self, name: str) -> str:
        """What a message calls the column. A reshaped survey's rating is not in the file."""
        is_made = self.battery and name == self.given.rating
        return f"The battery {self.battery}" if is_made else f"Column '{name}'"

    def summary(self, name: str) -> Summary:
        """A column of enough rows to tell its role, however large the table."""
        if name not in self._summaries:
            try:
                found = Summary(name, self.sample._column(name))
            except StrayWordError:
                found = Summary(name, self.sample._column(name, as_labels=True), True)
            self._summaries[name] = found
        return self._summaries[name]

    def summaries(self) -> dict[str, Summary]:
        """All columns but those that plainly hold measurements."""
        return {name: self.summary(name) for name in self._maybe_labels}

    def listed_fact(self, name: str) -> pd.Series | None:
        """The column as a table of users has it, if it comes from one."""
        if not (lookup := self.lookups.get("user")) or name not in lookup.columns:
            return None
        return lookup.column(name, as_labels=self.summary(name).has_stray_words)

    def is_age_in_years(self, name: str) -> bool:
        """A table may be sorted by age, so it is read until enough ages have been seen."""
        if lookup := self.query(frozenset()).side(name):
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
    def users(self) -> pd.DataFrame | None:
        found = self.assignment(None)
        if isinstance(found, Settled) and not found.attributes:
            return None
        return self._facts(found.roles.user, found.attributes, self.lookups.get("user"))

    @cached_property
    def items(self) -> pd.DataFrame | None:
        described = (usual_column(self.columns, [name]) for name in ("title", "genres"))
        names = list(filter(None, described))
        if lookup := self.lookups.get("item"):
            names = []
            for name in lookup.columns:
                with suppress(StrayWordError):
                    lookup.column(name)
                    names.append(name)
        items = self._facts(self.named.item or self.assignment(None).roles.item, names, lookup)
        if items is None:
            return None
        return items.rename(columns={usual_column(names, [n]): n for n in ("title", "genres")})

    @cached_property
    def sample(self) -> Dataset:
        """Itself, unless it is too large to hold."""
        sample = self.ratings.sample()
        return self if sample is self.ratings else replace(self, ratings=sample)

    @cached_property
    def _maybe_labels(self) -> list[str]:
        """Those that may hold labels or codes. They are read together, as each is about to be."""
        start = self.ratings.start(self.ratings.columns)
        names = [n for n in self.columns if n not in start or not looks_measured(start[n])]
        names = [name for name in names if name not in self.settled]
        with suppress(StrayWordError):
            self.sample.frame([name for name in names if name in self.ratings.columns])
        return names

    def _column(self, name: str, *, as_labels: bool = False) -> pd.Series:
        parts = parts_of(self.columns, name)
        labels = self.ids(self.named) | set(parts if as_labels else ())
        query = self.query(labels)
        if name == self.named.rating and not as_labels:
            with suppress(DataError):  # It is raised when the ratings themselves are asked for.
                scoring = self.scoring(name)
                own = self.query(labels | {name}) if scoring.as_labels else query
                return scoring.scores(self.frame(parts, own)[name])
        rows = self.frame(parts, query)
        return assembled(rows, {name: parts})[name]

    def _facts(
        self, key: str | None, names: Sequence[str], lookup: Lookup | None
    ) -> pd.DataFrame | None:
        if key is None:
            return None
        listed = {name: lookup.column(name) for name in names if lookup and name in lookup.columns}
        own = [name for name in names if name not in (key, *listed)]
        if own or not lookup:
            ids = self._column(key, as_labels=True)
            facts = self.frame(own).groupby(ids, observed=True).first()
            facts = facts.set_axis(pd.Index(np.asarray(facts.index), name=key))
        if not lookup:
            return facts
        table = pd.DataFrame(listed, lookup.ids.index)
        table = table.set_axis(pd.Index(np.asarray(lookup.ids), name=key))
        return table.join(facts)[list(names)] if own else table

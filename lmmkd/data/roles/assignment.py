"""Every column's role in a study of one factor, and the reason for it.

Leaving out a grouping that makes rows dependent gives false findings, while an idle random term
costs little. So whatever groups rows is the user, the item, an attribute or a cluster, unless it
holds measurements, times, comments or other answers.
"""

import shlex
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from lmmkd.data.levels.ages import is_age_in_years
from lmmkd.data.readers.kinds import FEW_LEVELS
from lmmkd.data.roles import codes, evidence
from lmmkd.data.roles.groupings import FEWEST_GROUPS, Groupings
from lmmkd.data.roles.hints import Roles, counts_repeats, hint_of
from lmmkd.data.roles.restarts import doubt
from lmmkd.data.roles.summary import Summary
from lmmkd.data.roles.units import Units
from lmmkd.decisions import Decision

_MANY_GROUPS = 9  # From here, schools or clinics are sampled units, more than facts about users.
_MOST_BLANK = 0.05  # Of a second factor, whose blanks cost their rows.
SECOND_FACTOR = "second factor"
_PURPOSES = {
    "user": "says who rated",
    "item": "says what was rated",
    "rating": "holds the ratings",
    "factor": "is the factor under study",
}


class Assignment:
    """Each part is worked out when asked for: named roles need few columns read."""

    def __init__(self, groupings: Groupings) -> None:
        self._all, self._table, self._units = groupings, groupings.table, Units(groupings)

    @cached_property
    def roles(self) -> Roles:
        user, item = self._units.user_and_item
        name = user.name if user else None
        if self._units.restart and self._units.restart.is_sure:
            name = f"{name}:{self._units.restart.column}"
        return Roles(name, item.name if item else None, self._table.named.rating)

    @cached_property
    def attributes(self) -> tuple[str, ...]:
        return tuple(name for name, found in self._others.items() if found.decision == "attribute")

    @cached_property
    def clusters(self) -> tuple[str, ...]:
        return tuple(name for name, found in self._others.items() if found.decision == "cluster")

    @cached_property
    def second_factors(self) -> tuple[str, ...]:
        """Conditions with too few levels to stand for others. So is an item of two levels, whose
        own gaps could not be allowed for, unless the user or the format said that it is the
        item."""
        item = self._units.user_and_item[1]
        is_guessed = item and not self._table.given.item and item.name != self._all.factor
        return (
            *(
                [item.name]
                if item and is_guessed and item.count == 2 and self._has_few_levels(item)
                else []
            ),
            *(name for name, found in self._others.items() if found.decision == SECOND_FACTOR),
        )

    @cached_property
    def decisions(self) -> tuple[Decision, ...]:
        found = dict(self._others)
        if factor := self._all.factor:
            found[factor] = Decision(factor, "factor", f"{factor} is the factor under study.")
        user, item = self._units.user_and_item
        for role, name in (("user", user and user.name), ("item", item and item.name)):
            if name and name != factor:
                found[name] = Decision(
                    name, role, f"{name} is the {role}: {self._units.reasons[role]}."
                )
        if rating := self.roles.rating:
            why = "that was given" if self._table.given.rating else "its name says so"
            found[rating] = Decision(rating, "rating", f"{rating} is the rating: {why}.")
        if user and (ids := user.name.partition(":")[0]) in self._table.columns:
            found.setdefault(ids, Decision(ids, "user", f"{ids} holds the ids in {user.name}."))
        for name in self._table.columns:
            found.setdefault(name, Decision(name, "left out", f"{name} holds measurements."))
        decisions = [found.pop(name) for name in self._table.columns] + list(found.values())
        studied = self._all.studied
        restart = self._units.restart
        if not restart and user and studied and self._units.varies_within_users(studied):
            restart = doubt(user, studied)
        if restart and user:
            verdict = (
                "same people" if hint_of(restart.column) in ("person", "group") else "within users"
            )
            verdict = "different people" if restart.is_sure else verdict
            decisions.append(Decision(user.name, verdict, restart.reason))
        return tuple(decisions)

    @cached_property
    def _others(self) -> dict[str, Decision]:
        user, item = self._units.user_and_item
        people = self._table.summary(self.roles.user) if self.roles.user else None
        placed = [each for each in (people, item) if each]
        found = {n: own for n, own in self._table.settled.items() if n != self._all.factor}
        for column in self._all.candidates(user, item):
            role, reason = self._judge(column, people, item, placed)
            found[column.name] = Decision(column.name, role, f"{column.name} {reason}.")
            if role == "cluster":
                placed.append(column)
        return found

    def _judge(
        self, column: Summary, user: Summary | None, item: Summary | None, placed: list[Summary]
    ) -> tuple[str, str]:
        if column.count < (2 if self._all.factor or column.is_numbers else 1):
            return "left out", "has only one value" if column.count else "is blank"
        if column.measures:
            return "left out", f"holds {column.measures}"
        is_listed = self._table.listed_fact(column.name) is not None
        twin = next((e for e in placed if codes.is_same(e.codes, column.codes)), None)
        if twin and not is_listed:
            return "left out", f"only names each {twin.name} again"
        if column.count > 1 and not column.repeats and not is_listed:
            return "left out", "has a value of its own in nearly every row"
        is_fact = self._is_fact(column, user, item)
        if is_fact and self._is_another_answer(column, user):
            return "left out", "seems to be another answer, and adjusting for it could hide a gap"
        is_sampled = column.hint in ("group", "id") and column.count >= _MANY_GROUPS
        if (
            not (user and user.repeats)
            and not is_listed
            and column.hint in ("", "item", "occasion")
        ):
            is_sampled = column.count >= FEWEST_GROUPS and not column.has_order
        if is_fact and not (is_sampled and self._all.factor and not column.is_mostly_blank):
            about = f"each {user.name}" if user and user.repeats else "those who rated"
            return "attribute", f"is a fact about {about}, so the model adjusts for it"
        if column.is_mostly_blank:
            return "left out", "is mostly blank"
        if column.has_stray_words and column.hint == "person":
            return "left out", "has words among its numbers. Mend them, or name them with --missing"
        if self._is_a_condition(column, user, item):
            return SECOND_FACTOR, "is a planned condition with few levels"
        return self._judge_grouping(column, user, item)

    def _has_few_levels(self, column: Summary) -> bool:
        is_filled = column.sizes.sum() >= (1 - _MOST_BLANK) * len(column.codes)
        return bool(self._all.studied and 1 < column.count < FEWEST_GROUPS and is_filled)

    def _is_a_condition(self, column: Summary, user: Summary | None, item: Summary | None) -> bool:
        """Only the design can show that. Adjusting for an outcome could hide a gap."""
        studied, unit = self._all.studied, user if user and user.repeats else item
        if not (studied and unit and self._has_few_levels(column)):
            return False
        if column.holds_people or counts_repeats(column.name):
            return False
        if column.describes(item) or column.describes(studied) or studied.describes(column):
            return False
        groups = (unit.codes, codes.paired(unit.codes, studied.codes))
        return any(codes.is_dealt_evenly(each, column.codes) for each in groups)

    def _is_fact(self, column: Summary, user: Summary | None, item: Summary | None) -> bool:
        """Whether it puts people in groups. A name or an address would only repeat the user."""
        if (listed := self._table.listed_fact(column.name)) is not None:
            people, count = listed.count(), listed.nunique()
        elif user and user.count < user.sizes.sum():
            if not codes.is_constant_within(user.codes, column.codes):
                return False
            people, count = len(np.unique(user.codes[column.codes >= 0])), column.count
        else:  # With a row for each person, numbers may be any answer, and labels may be items.
            people, count = column.sizes.sum(), column.count
            is_unit = (
                count >= FEWEST_GROUPS and column.hint != "group" and self._all.is_grouping(column)
            )
            if column.is_numbers or (count > FEW_LEVELS and not user) or (is_unit and not item):
                return False
        if (
            column.is_date
            or column.has_stray_words
            or (item and column.name.lower() in ("title", "genres"))
        ):
            return False
        is_few = count <= min(FEW_LEVELS, people - 1)
        if column.is_numbers:
            return is_few or is_age_in_years(column.values)
        return is_few or 2 * count <= people

    def _is_another_answer(self, column: Summary, user: Summary | None) -> bool:
        if column.hint == "person" or self._table.listed_fact(column.name) is not None:
            return False
        if not (user and user.repeats):
            return column.is_answer or self._all.restates(column)
        if (
            self._all.ratings is None
            or not self._all.is_on_the_scale(column)
            or column.is_named_as_id
        ):
            return False
        own = np.append(column.numbers, np.nan)[codes.one_for_each(user.codes, column.codes)]
        means = pd.Series(evidence.means_by(user.codes, self._all.ratings))
        return bool(user.count >= 20 and means.std() and means.corr(pd.Series(own)) > 0.6)

    def _judge_grouping(
        self, column: Summary, user: Summary | None, item: Summary | None
    ) -> tuple[str, str]:
        studied, cluster = (
            self._all.studied,
            ("cluster", "groups the rows, so it has a random term"),
        )
        if column.is_answer or column.hint == "amount" or column.has_order:
            return "left out", "holds amounts or other answers"
        for unit in filter(None, (user, item)):
            if studied and codes.is_same(column.codes, codes.paired(unit.codes, studied.codes)):
                return "left out", f"only names each {unit.name} at each {studied.name}"
        whole = next(filter(column.describes, (user, item)), None)
        is_nested = bool(studied and studied.count < column.count and studied.describes(column))
        carries_factor = is_nested and studied and not studied.describes(user)
        if user and user.describes(column) and not carries_factor:
            return "left out", f"divides each {user.name}, whose own term covers it"
        if is_nested and 2 * column.count <= (whole.count if whole else len(column.codes)):
            return "cluster", f"groups rows within each {self._all.factor}, so it has a random term"
        if column.is_named_as_id and (column.count > 2 or not whole):
            return cluster
        if whole and (column.hint or column.count < FEWEST_GROUPS):
            return "left out", f"describes each {whole.name}, whose own term covers it"
        if column.count < FEWEST_GROUPS:
            return "left out", (
                "has too few levels for a random term, and is not balanced as a planned condition "
                f"is. If it is one, give `means` --by {shlex.quote(column.name)}"
            )
        if column.hint == "occasion" and not column.is_numbers and not column.is_date:
            return cluster
        if column.is_date or column.hint or (whole and column.is_numbers):
            is_grouping = column.hint not in (
                "person",
                "description",
            ) and self._all.shows_in_ratings(column, user, item)
        else:
            is_grouping = self._all.is_grouping(column)
        if is_grouping:
            return cluster
        if not column.is_numbers and self._all.restates(column):
            return "left out", "seems to put the rating in other words"
        option = (
            ""
            if item
            else f" If it says what was rated, give --item-column {shlex.quote(column.name)}"
        )
        return (
            "left out",
            f"seems to hold amounts, times or answers, and not groups.{option}".rstrip("."),
        )


class Settled(NamedTuple):
    """The roles of a format that fixes them, as MovieLens and a reshaped survey do."""

    columns: tuple[str, ...]
    roles: Roles
    settled: Mapping[str, Decision]
    factor: str | None

    @property
    def attributes(self) -> tuple[str, ...]:
        return tuple(each.column for each in self.decisions if each.decision == "attribute")

    @property
    def clusters(self) -> tuple[str, ...]:
        return tuple(each.column for each in self.decisions if each.decision == "cluster")

    @property
    def second_factors(self) -> tuple[str, ...]:
        return ()

    @property
    def decisions(self) -> tuple[Decision, ...]:
        roles = {name: role for role, name in vars(self.roles).items()} | {self.factor: "factor"}
        return tuple(
            Decision(name, roles[name], f"{name} {_PURPOSES[roles[name]]}.")
            if name in roles
            else self.settled[name]
            for name in self.columns
        )

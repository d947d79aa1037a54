"""A test in plain words, and the command that studies it in full."""

from dataclasses import dataclass, replace
from typing import Any

from lmmkd.data import Source, find_column, fold
from lmmkd.errors import DataError
from lmmkd.options import DataOptions, IntervalOptions, ModelOptions, SelectionOptions
from lmmkd.study.commands import command_for
from lmmkd.study.discovery.panel import Panel
from lmmkd.study.wording import capitalised, group_name, signed

MOST_SPELT = 7  # levels on the other side of a command's contrast


def two_digits(size: float) -> str:
    return signed(size, size / 3)[1:]


@dataclass(frozen=True, eq=False)
class Narrator:
    """Its methods take a row of the search's tests."""

    panel: Panel
    source: Source
    data: DataOptions
    selection: SelectionOptions

    def slice_name(self, test: Any) -> str | None:
        names = {"genre": self.panel.groups.names, "item": self.panel.item_names}
        return names[test.scope][test.place] if test.scope in names else None

    def column(self, test: Any) -> str | None:
        """The one that names a group of items, unless that is a genre."""
        return self.panel.groups.columns[test.place] if test.scope == "genre" else None

    def comparison(self, test: Any) -> str:
        if test.contrast != self.panel.attributes[test.attribute].contrast:
            return f"{test.contrast.sides[0]} vs the rest"
        return str(test.contrast)

    def sentence(self, test: Any) -> str:
        first, second = self._sides(test)
        size = f"{two_digits(abs(test.estimate))} {self.source.nouns.unit}"
        gap = f"{size} {'higher' if test.estimate > 0 else 'lower'} than {second}"
        if test.scope == "all":
            return f"Overall, {first} rate {gap}."
        beyond = f"other {self.source.nouns.item}s"
        if test.scope == "item" and len(self.panel.groups.names):
            beyond = f"similar {self.source.nouns.item}s"
        return (
            f"{capitalised(first)} rate {self._items(test)} {gap} do, beyond their gap on {beyond}."
        )

    def in_brief(self, test: Any) -> str:
        way = "higher" if test.raw_estimate > 0 else "lower"
        return f"{self._sides(test)[0]} rate {self._items(test)} {way}"

    def command(self, test: Any) -> str:
        attribute, contrast = self.panel.attributes[test.attribute], test.contrast
        options = replace(ModelOptions.out_of(self.selection), factor=attribute.name)
        if test.scope == "item":
            options = replace(options, movie=self.panel.item_ids[test.place], genre=None)
        elif column := self.column(test):
            # Two values for one column would mean either of them.
            others = (each for each in options.where if not self._chooses_by(each, column))
            options = replace(options, where=(*others, f"{column}={self.slice_name(test)}"))
        elif test.scope == "genre":
            options = replace(options, genre=self._within_selection(str(self.slice_name(test))))
        # A report sets every pair of levels side by side, so the rest need not be spelt out.
        is_own = contrast != attribute.contrast and len(contrast.second) <= MOST_SPELT
        spelt = f"{','.join(contrast.first)} vs {','.join(contrast.second)}" if is_own else None
        return command_for("report", self.data, options, IntervalOptions(contrast=spelt))

    def _chooses_by(self, clause: str, column: str) -> bool:
        try:
            return find_column(self.source.columns, clause.partition("=")[0]) == column
        except DataError:
            return False

    def _within_selection(self, genre: str) -> tuple[str, ...]:
        """The genre's items among those that the search selected."""
        chosen = self.selection.listed_genres
        if not chosen or fold(genre) in map(fold, chosen):
            return (genre,)
        return tuple(f"{each}+{genre}" for each in chosen)

    def _sides(self, test: Any) -> tuple[str, str]:
        attribute = self.panel.attributes[test.attribute]
        first, second = (group_name(side, attribute.name, True) for side in test.contrast.sides)
        return first, second if test.contrast == attribute.contrast else "others"

    def _items(self, test: Any) -> str:
        name, noun = self.slice_name(test), self.source.nouns.item
        if test.scope == "item":
            is_titled = name != self.panel.item_ids[test.place]
            is_code = len(str(name)) < 3 or str(name).isdigit()
            return str(name) if is_titled else f"{self.source.roles.item} " * is_code + f"“{name}”"
        if column := self.column(test):
            return f"{noun}s with {column} “{name}”"
        return f"{name} {noun}s" if name else "everything"

"""The columns that a default model is made from, before any row is read."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from lmmkd.data import Source, find_column, usual_column
from lmmkd.decisions import Decision
from lmmkd.errors import DataError, OptionError, listing
from lmmkd.formula import Distribution
from lmmkd.model.cells import Needs
from lmmkd.options import ModelOptions
from lmmkd.study.default.distribution import distribution_for


@dataclass(frozen=True)
class Unit:
    """Something that rows share, so that they are not independent: a user, an item, a cluster, or
    a condition."""

    role: str
    columns: tuple[str, ...]  # several where one alone does not tell the units apart
    is_few: bool = False  # too few to be replicates, so it is a second factor where the rows allow

    @property
    def name(self) -> str:
        return ":".join(self.columns)


@dataclass(frozen=True)
class Recipe:
    """The paper's model has the factor and the attributes. The default one adds the units."""

    rating: str
    factor: str
    in_years: bool  # whether the factor is an age that has to be put in bands
    attributes: tuple[str, ...]
    units: tuple[Unit, ...]
    is_paper: bool
    spread: str | None  # as the user gave it, or "none"; None leaves it to the rows
    decisions: tuple[Decision, ...]
    distribution: Distribution
    is_family_guessed: bool

    @property
    def groups(self) -> tuple[str, ...]:
        own = (column for unit in self.units for column in unit.columns)
        return tuple(
            name for name in dict.fromkeys([*self.attributes, *own]) if name != self.factor
        )

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns whose numbers only name groups."""
        return self.groups if self.in_years else (self.factor, *self.groups)

    def needs(self, weights: str | None) -> Needs:
        """A blank in what is only adjusted for costs no row, except under the paper's model."""
        spread = [self.spread] if self.spread not in (None, "none") else []
        ids = {column for unit in self.units if unit.role != "cluster" for column in unit.columns}
        blank = () if self.is_paper else tuple(n for n in self.groups if n not in (*ids, *spread))
        rating = [self.rating] * self.distribution.has_categories
        keys = tuple(dict.fromkeys([self.factor, *self.groups, *map(str, spread), *rating]))
        return Needs(keys, self.rating, weights, may_be_blank=blank)

    def without(self, names: Collection[str | None]) -> Recipe:
        attributes = tuple(name for name in self.attributes if name not in names)
        units = tuple(unit for unit in self.units if unit.name not in names)
        return replace(self, attributes=attributes, units=units)

    def of_second_factor(self, unit: Unit) -> Recipe:
        """The recipe of a study of that unit, on the same rows."""
        first = [] if self.in_years else [Unit("condition", (self.factor,))]
        units = (*(each for each in self.units if each != unit), *first)
        return replace(self, factor=unit.name, in_years=False, units=units, decisions=())


def recipe_for(source: Source, options: ModelOptions) -> Recipe:
    if source.roles.rating is None:
        raise DataError(
            f"Say which column of {source.name} is the rating with --rating-column, or give a "
            f"--formula. It needs a row for each rating, and has {listing(source.columns)}."
        )
    rating, factor, is_paper = (
        source.roles.rating,
        _factor(source, options.factor),
        options.paper is True,
    )
    source = source if is_paper else source.for_factor(factor)
    decisions = {} if is_paper else {(d.column, d.decision): d for d in source.decisions(factor)}
    attributes = [name for name in source.attributes if name not in (factor, options.weights)]
    overridden = {options.weights: ("weights", "You named it with --weights.")}
    if options.random is not None:
        overridden |= dict.fromkeys(attributes, ("left out", "--random does not name it."))
        named = (find_column(source.columns, name) for name in options.random if name != "none")
        attributes = list(dict.fromkeys(named))
        overridden |= dict.fromkeys(attributes, ("attribute", "You named it with --random."))
    elif is_paper:
        overridden |= dict.fromkeys(attributes, ("attribute", "It is a fact about the raters."))
    if factor in attributes or rating in (factor, *attributes):
        raise OptionError(
            "The rating, the factor and the random attributes must be different columns."
        )
    kept = [each for each in decisions.values() if each.column not in overridden]
    kept += [Decision(column, *why) for column, why in overridden.items() if column]

    roles = [("user", source.roles.user), ("item", source.roles.item)]
    roles = [] if is_paper else roles + [("cluster", name) for name in source.clusters(factor)]
    few = () if is_paper else source.second_factors(factor)
    roles += [("condition", name) for name in few if name != source.roles.item]
    taken = (None, factor, options.weights, *attributes)
    units = tuple(
        Unit(role, source.parts(str(name)), name in few)
        for role, name in roles
        if name not in taken
    )
    may_guess = (
        not (is_paper or options.family)
        and options.like is None
        and options.spread in (None, "none")
    )
    scale = source.for_response(rating).scale if may_guess else None
    is_guessed = scale is not None and len(scale.values) == 2
    distribution = distribution_for(options, is_two_valued=is_guessed)
    has_one = is_paper or options.spread or distribution.family == "binomial"
    spread = spread_column(source, options.spread) or ("none" if has_one else None)
    in_years = source.is_age_in_years(factor)
    return Recipe(
        rating,
        factor,
        in_years,
        tuple(attributes),
        units,
        is_paper,
        spread,
        tuple(kept),
        distribution,
        is_guessed,
    )


def spread_column(source: Source, asked: str | None) -> str | None:
    return None if asked in (None, "none") else find_column(source.columns, str(asked))


def _factor(source: Source, asked: str | None) -> str:
    if asked is not None:
        return find_column(source.columns, asked)
    if age := usual_column(source.columns, ["age", "agegroup", "ageband"]):
        return age
    if len(source.attributes) == 1:
        return source.attributes[0]
    if source.attributes:
        raise DataError(
            f"{source.name} has no age column. Say which to study with --factor: "
            f"{listing(source.attributes)}."
        )
    raise DataError(
        f"{source.name} has no age or other facts about its users. Join some with --users, name a "
        f"column with --factor, or give a --formula. It has {listing(source.columns)}."
    )

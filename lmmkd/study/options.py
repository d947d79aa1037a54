"""What a user can ask for. Commands, configs and Python functions all fill in these classes.

The docstring under each field is its description in the config's JSON Schema.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

from lmmkd.choices import BootstrapInterval, HierarchicalFit, IntervalMethod, Resample, Solver


@dataclass(frozen=True, kw_only=True)
class Options:
    __pydantic_config__ = {"extra": "forbid", "use_attribute_docstrings": True}  # noqa: RUF012

    @classmethod
    def out_of(cls, *wider: "Options") -> Self:
        """This class's fields, from options that have them among others."""
        given = {f.name: getattr(each, f.name) for each in wider for f in fields(each)}
        return cls(**{f.name: given[f.name] for f in fields(cls) if f.name in given})

    def as_keywords(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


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


@dataclass(frozen=True, kw_only=True)
class SelectionOptions(Options):
    movie: str | None = None
    """One movie, by id or title."""
    genre: str | None = None
    """Movies that list this genre."""
    where: tuple[str, ...] = ()
    """Conditions on rows, each COLUMN=VALUE."""


@dataclass(frozen=True, kw_only=True)
class ModelOptions(SelectionOptions):
    factor: str | None = None
    """The attribute to study. The default is age."""
    random: tuple[str, ...] | None = None
    """The attributes that are random. The default is all the others."""
    formula: str | None = None
    """Any lme4-style formula, in place of the default model."""
    paper: bool | Literal["both"] = False
    """The paper's model, with no user or movie term. In a report, "both" gives each in full."""
    reml: bool = True
    """REML, or else maximum likelihood."""
    weights: str | None = None
    """A column of precision weights."""
    solver: Solver = "auto"
    """How to solve for large groupings."""


@dataclass(frozen=True, kw_only=True)
class IntervalOptions(Options):
    method: IntervalMethod = "all"
    """Which kinds of interval."""
    level: float = 0.95
    """The confidence level."""
    draws: int = 1000
    """Bootstrap draws."""
    resample: Resample = "parametric"
    """Draw from the fitted model, or resample the users."""
    interval: BootstrapInterval = "percentile"
    """How bootstrap draws become an interval."""
    contrast: str | None = None
    """Two sets of levels to compare, as "a,b vs c,d". For age it is 45+ against under 35."""


@dataclass(frozen=True, kw_only=True)
class StudyOptions(IntervalOptions, ModelOptions):
    name: str | None = None
    """The study's heading. The default names the selection."""
    alpha: float | None = None
    """The significance level. The default is one minus the confidence level."""
    compare: tuple[str, ...] = ()
    """Formulas to choose among, in place of the paper's candidates."""
    check: bool = False
    """Also refit with statsmodels, and show the differences."""
    predict: str | None = None
    """A table of new rows to predict."""

    @property
    def significance(self) -> float:
        return round(1 - self.level, 12) if self.alpha is None else self.alpha


@dataclass(frozen=True, kw_only=True)
class ScanOptions(ModelOptions):
    by: str
    """genre, movie, or any column."""
    name: str | None = None
    """The scan's heading."""
    min_ratings: int = 30
    """Slices with fewer ratings are passed over."""
    contrast: str | None = None
    """Two sets of levels to compare, as "a,b vs c,d"."""
    alpha: float = 0.05
    """The false discovery rate."""


@dataclass(frozen=True, kw_only=True)
class RadarOptions(ModelOptions):
    genres: tuple[str, ...] = ()
    """Genres to overlay."""
    name: str | None = None
    """The chart's heading."""
    level: float = 0.95
    """The confidence level of the bands."""


@dataclass(frozen=True, kw_only=True)
class LearningOptions(SelectionOptions):
    fit: HierarchicalFit = "approximate"
    """How bhm and bhmc are fitted."""
    like: float = 4.0
    """The least rating that counts as a like."""


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions(LearningOptions):
    methods: tuple[str, ...] | None = None
    """The recommenders to score. The default is all of them."""
    warm: bool = False
    """Hold out a tenth of the ratings, not whole users."""
    held_out: int = 1000
    """How many users to hold out."""
    revealed: tuple[int, ...] = (0, 2, 5, 10, 15)
    """The numbers of first ratings at which to score."""


@dataclass(frozen=True, kw_only=True)
class RequestOptions(Options):
    user: str | None = None
    """Attributes such as age=25,gender=F, or a known user's id."""
    rated: tuple[str, ...] = ()
    """First ratings, each TITLE=RATING."""
    top: int = 10
    """How many items to list."""
    genre: str | None = None
    """List only this genre."""


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(LearningOptions):
    method: str = "mixed"
    """Which recommender to train."""


@dataclass(frozen=True, kw_only=True)
class RecommenderOptions(TrainingOptions):
    save: str | None = None
    """Where to write the trained model."""
    recommend: tuple[RequestOptions, ...] = ()
    """People to recommend to."""


@dataclass(frozen=True, kw_only=True)
class RunOptions(DataOptions):
    title: str | None = None
    """The report's heading."""
    output: str | None = None
    """The folder to write the report in."""
    seed: int = 0
    """Seeds every random draw."""
    scheduler: str | None = None
    """A Dask scheduler's address, or local."""
    studies: tuple[StudyOptions, ...] = ()
    """Whole analyses of one selection each."""
    scans: tuple[ScanOptions, ...] = ()
    """The factor's test in every genre, movie or other slice."""
    radars: tuple[RadarOptions, ...] = ()
    """Radar charts that overlay genres."""
    evaluate: EvaluationOptions | None = None
    """Score the recommenders on held-out users."""
    recommender: RecommenderOptions | None = None
    """Train a recommender, and perhaps save and use it."""

    def overridden(self, **given: Any) -> Self:
        return replace(self, **{name: value for name, value in given.items() if value is not None})

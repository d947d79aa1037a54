"""How to train, ask and score the recommenders."""

from dataclasses import dataclass
from typing import Literal

from lmmkd.choices import HierarchicalFit
from lmmkd.options.base import Options
from lmmkd.options.data import SelectionOptions

RankBy = Literal["relevance", "rating"]
RevealOrder = Literal["random", "time"]


@dataclass(frozen=True, kw_only=True)
class LearningOptions(SelectionOptions):
    fit: HierarchicalFit = "approximate"
    """How bhm and bhmc are fitted."""
    like: float | None = None
    """The least rating that counts as a like. The default suits the scale, and is 4 of 5."""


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
    order: RevealOrder = "random"
    """Reveal each user's ratings shuffled, or in the order of their timestamps."""
    rank_by: RankBy = "relevance"
    """How the lists that are scored are ranked."""


@dataclass(frozen=True, kw_only=True)
class RequestOptions(Options):
    user: str | None = None
    """Attributes such as age=25,gender=F, or a known user's id."""
    rated: tuple[str, ...] = ()
    """First ratings, each TITLE=RATING."""
    users: str | None = None
    """A table of many users: a row for each, or for each of their ratings."""
    ratings: str | None = None
    """Those users' first ratings, if in a table of their own."""
    known: bool = False
    """Look up those users' ids in the model. With no table, list for every known user."""
    top: int = 10
    """How many items to list."""
    genre: str | None = None
    """List only this genre."""
    exclude: tuple[str, ...] = ()
    """Titles or ids to leave out."""
    rank_by: RankBy = "relevance"
    """By the chance that the user picks the item and likes it, or by the predicted rating."""
    why: bool = False
    """Name the ratings and attributes that moved each item most."""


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

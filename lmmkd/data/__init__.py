"""Reading ratings: MovieLens, plain tables and simulated data. Nothing here knows of models."""

from lmmkd.data.ages import AGE_BANDS, age_band
from lmmkd.data.names import find_column
from lmmkd.data.opening import open_source, read
from lmmkd.data.roles import Roles
from lmmkd.data.selection import Selection, find_genre, find_item
from lmmkd.data.simulation import DEMO_TRUTH
from lmmkd.data.source import Source
from lmmkd.data.vocabulary import OCCUPATIONS
from lmmkd.data.writing import simulate

__all__ = [
    "AGE_BANDS",
    "DEMO_TRUTH",
    "OCCUPATIONS",
    "Roles",
    "Selection",
    "Source",
    "age_band",
    "find_column",
    "find_genre",
    "find_item",
    "open_source",
    "read",
    "simulate",
]

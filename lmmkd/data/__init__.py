"""Reading ratings: MovieLens, plain tables and simulated data. Nothing here knows of models."""

from lmmkd.data.levels.ages import AGE_BANDS, age_band, band_codes
from lmmkd.data.levels.bands import in_reading_order, ordered_levels
from lmmkd.data.movielens.vocabulary import OCCUPATIONS
from lmmkd.data.names import find_column, fold, usual_column
from lmmkd.data.opening import is_built_in, open_data, open_source, read
from lmmkd.data.readers.files import decode, reading
from lmmkd.data.readers.kinds import label
from lmmkd.data.roles.assignment import SECOND_FACTOR
from lmmkd.data.roles.codes import is_constant_within, repeats
from lmmkd.data.roles.hints import ITEM_NAMES, RATING_NAMES, USER_NAMES, Roles
from lmmkd.data.scales.scoring import Scale
from lmmkd.data.selection.titles import find_genre, find_item, split_genres
from lmmkd.data.simulation.world import DEMO_TRUTH
from lmmkd.data.simulation.writing import simulate
from lmmkd.data.source import Source
from lmmkd.data.surveys.reshaping import OTHER_BATTERY

__all__ = [
    "AGE_BANDS",
    "DEMO_TRUTH",
    "ITEM_NAMES",
    "OCCUPATIONS",
    "OTHER_BATTERY",
    "RATING_NAMES",
    "SECOND_FACTOR",
    "USER_NAMES",
    "Roles",
    "Scale",
    "Source",
    "age_band",
    "band_codes",
    "decode",
    "find_column",
    "find_genre",
    "find_item",
    "fold",
    "in_reading_order",
    "is_built_in",
    "is_constant_within",
    "label",
    "open_data",
    "open_source",
    "ordered_levels",
    "read",
    "reading",
    "repeats",
    "simulate",
    "split_genres",
    "usual_column",
]

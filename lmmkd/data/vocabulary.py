"""The levels that MovieLens 1M codes as numbers."""

from bisect import bisect_right

from lmmkd.errors import DataError

AGE_BANDS = ("Under 18", "18-24", "25-34", "35-44", "45-49", "50-55", "56+")
AGE_CODES = (1, 18, 25, 35, 45, 50, 56)  # Each band's first year.

# By code.
OCCUPATIONS = (
    "other", "academic/educator", "artist", "clerical/admin", "college/grad student",
    "customer service", "doctor/health care", "executive/managerial", "farmer", "homemaker",
    "K-12 student", "lawyer", "programmer", "retired", "sales/marketing", "scientist",
    "self-employed", "technician/engineer", "tradesman/craftsman", "unemployed", "writer",
)  # fmt: skip

# In the order of MovieLens 100K's flags, which has "unknown" before them.
GENRES = (
    "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama",
    "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller",
    "War", "Western",
)  # fmt: skip


def age_band(years: float) -> str:
    if not 0 <= years <= 130:
        raise DataError(f"{years} is not an age in years.")
    return AGE_BANDS[bisect_right(AGE_CODES[1:], years)]

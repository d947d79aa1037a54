"""A seeded world of users, movies and ratings, in which the effects are known.

Genres are of three kinds. In PLANTED ones, age changes the rating of the same film. In CHOICE_ONLY
ones it does not, but older users pick better films. In the rest, age changes neither. A film's
genres all come from one group, so no effect leaks from one genre into another.

On top of that, each film has an age trend, a jitter in each age band and a gender gap of its own.
These average to zero within every genre.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import erf, sqrt
from typing import Any

import numpy as np
import pandas as pd

from lmmkd.data.levels.ages import AGE_BANDS
from lmmkd.data.movielens.vocabulary import GENRES, OCCUPATIONS
from lmmkd.data.readers.kinds import categorical
from lmmkd.errors import OptionError

# Stars added in each age band, before rounding.
PLANTED = {
    "Musical": (-0.36, -0.30, -0.12, 0.06, 0.24, 0.30, 0.42),
    "Horror": (0.36, 0.30, 0.12, -0.06, -0.24, -0.30, -0.42),
    "Western": (-0.30, -0.24, -0.12, 0.06, 0.24, 0.30, 0.36),
}
CHOICE_ONLY = ("Drama", "War", "Film-Noir")
NEITHER = tuple(genre for genre in GENRES if genre not in (*PLANTED, *CHOICE_ONLY))
DEMO_SIZES = {"users": 1500, "movies": 600, "ratings": 120_000, "seed": 0}
DEMO_TRUTH = {"planted": tuple(PLANTED), "choice_only": CHOICE_ONLY, "neither": NEITHER}

_AGE_SHARES = (0.06, 0.18, 0.30, 0.19, 0.10, 0.09, 0.08)
_GENRE_WEIGHTS = {"Comedy": 4.0, "Drama": 4.0, "Action": 2.5, "Thriller": 2.0, "Romance": 2.0}
_GENRE_WEIGHTS |= dict.fromkeys([*PLANTED, "War", "Film-Noir"], 1.5)
_CHOOSINESS = np.array([-0.9, -0.7, -0.3, 0.1, 0.6, 0.8, 1.0])  # Log odds per SD of quality.
_MEAN, _USER_SD, _MOVIE_SD, _NOISE_SD = 3.55, 0.42, 0.48, 0.72
_GENDER_GAP, _OCCUPATION_SD, _TASTE_SD, _TASTES = 0.12, 0.08, 0.55, 4
_FILM_TREND_SD, _FILM_BAND_SD, _FILM_GENDER_SD = 0.06, 0.06, 0.15  # The trend is per band.
_OLDER_LESS_YOUNGER = np.array([-1, -1, -1, 0, 1, 1, 1]) / 3
_BLOCK_RATINGS = 1 << 20
_FIRST_SECOND, _SECONDS = 1_000_000_000, 90_000_000

_ADJECTIVES = (
    "Amber", "Brass", "Clockwork", "Distant", "Eleventh", "Folded", "Glass", "Hollow", "Idle",
    "Jade", "Kindly", "Lopsided", "Marble", "Northern", "Overdue", "Paper", "Quiet", "Rusted",
    "Salted", "Tin", "Unwound", "Velvet", "Wintering", "Yellowed", "Borrowed",
)  # fmt: skip
_NOUNS = (
    "Almanac", "Ballast", "Cartographer", "Drawbridge", "Estuary", "Ferryman", "Gazette",
    "Harbour", "Inkwell", "Junction", "Kestrel", "Lantern", "Meridian", "Nightjar", "Orchard",
    "Pendulum", "Quarry", "Regatta", "Semaphore", "Telegram", "Umbrella", "Viaduct",
    "Weathervane", "Yardarm", "Zeppelin", "Aqueduct", "Belfry", "Compass",
)  # fmt: skip


@dataclass(frozen=True)
class World:
    users: int
    movies: int
    ratings: int
    seed: int

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise OptionError(f"The seed must be 0 or more, not {self.seed}.")
        if not (1 <= self.users <= 10**7 and 1 <= self.movies <= 10**6):
            raise OptionError("Simulate from 1 to 10,000,000 users and 1 to 1,000,000 movies.")
        if not self.users <= self.ratings <= self.users * self.movies:
            raise OptionError(
                f"{self.users:,} users who rate some of {self.movies:,} movies, none twice, give "
                f"from {self.users:,} to {self.users * self.movies:,} ratings, not "
                f"{self.ratings:,}. Change one of the three numbers."
            )

    @cached_property
    def people(self) -> _People:
        return _People(self, self._generator(0))

    @cached_property
    def films(self) -> _Films:
        return _Films(self, self._generator(1))

    @cached_property
    def gaps(self) -> _FilmGaps:
        return _FilmGaps(self.films, self._generator(4))

    def user_frame(self) -> pd.DataFrame:
        people = self.people
        return pd.DataFrame(
            {
                "user": np.arange(1, self.users + 1, dtype=np.int32),
                "age": pd.Categorical.from_codes(people.age, AGE_BANDS, ordered=True),
                "gender": categorical(people.gender, ["F", "M"]),
                "occupation": categorical(people.occupation, list(OCCUPATIONS)),
            }
        )

    def movie_frame(self) -> pd.DataFrame:
        rows = np.arange(self.movies)
        return pd.DataFrame(
            {
                "movie": (rows + 1).astype(np.int32),
                "title": categorical(rows, _titles(self.movies, self._generator(2))),
                "genres": categorical(rows, self.films.genres),
            }
        )

    def rating_blocks(self) -> Iterator[pd.DataFrame]:
        """The ratings of a run of users at a time, by user and then movie."""
        people, films = self.people, self.films
        ends = np.cumsum(people.activity)
        cuts = np.searchsorted(ends, np.arange(_BLOCK_RATINGS, self.ratings, _BLOCK_RATINGS))
        for number, block in enumerate(np.split(np.arange(self.users), np.unique(cuts[cuts > 0]))):
            rng = self._generator(3, number)
            user, movie = np.divmod(self._choose(block, rng), self.movies)
            score = _MEAN + people.effect[user] + films.effect[movie]
            score += films.age_effects[people.age[user], films.group[movie]]
            score += self.gaps.by_band[movie, people.age[user]]
            score += self.gaps.gender[movie] * (people.gender[user] - 0.5)
            score += np.einsum("ij,ij->i", people.tastes[user], films.traits[movie])
            score += _NOISE_SD * rng.standard_normal(len(user), np.float32)
            yield pd.DataFrame(
                {
                    "user": (user + 1).astype(np.int32),
                    "movie": (movie + 1).astype(np.int32),
                    "rating": np.clip(np.rint(score), 1, 5),
                    "timestamp": _FIRST_SECOND + rng.integers(_SECONDS, size=len(user)),
                },
                copy=False,
            )

    def truth(self) -> dict[str, Any]:
        """The planted values in whole stars: rounding to the ends of the scale shrinks them."""
        people, films = self.people, self.films
        user_sd = people.own_effect.std()
        gender_sd = people.gender_effects.std(ddof=1)
        occupation_sd = people.occupation_effects.std(ddof=1)
        own_gaps = self.gaps.by_band.var(axis=0) @ _AGE_SHARES + self.gaps.gender.var() / 4
        within_film = people.effect.var() + own_gaps + _TASTE_SD**2 + _NOISE_SD**2
        spread = sqrt(within_film + films.effect.var())
        centre = _MEAN + people.effect.mean() + np.average(films.effect, weights=films.popularity)
        _, variance, slope = _rounded(centre, spread)
        # A model with a movie term counts each movie once, however popular it is.
        typical = _MEAN + people.own_effect.mean() + films.effect.mean()
        shares = films.chances @ np.eye(films.age_effects.shape[1])[films.group]
        shifts = (shares * films.age_effects).sum(axis=1)
        sds = {
            "user": user_sd,
            "movie": films.effect.std(),
            "gender": gender_sd,
            "occupation": occupation_sd,
        }
        explained = slope**2 * (people.effect.var() + films.effect.var())

        def by_band(values: Any) -> dict[str, float]:
            return {
                band: round(float(value), 4) for band, value in zip(AGE_BANDS, values, strict=True)
            }

        return {
            "generator": "lmmkd",
            "format_version": 1,
            "seed": self.seed,
            "sizes": {"users": self.users, "movies": self.movies, "ratings": self.ratings},
            "genres": {kind: list(genres) for kind, genres in DEMO_TRUTH.items()},
            "age_effects": {
                genre: by_band(slope * np.array(PLANTED.get(genre, [0.0] * len(AGE_BANDS))))
                for genre in GENRES
            },
            "level_means": by_band(_rounded(typical, spread)[0] + slope * shifts),
            "std_devs": {name: round(float(slope * sd), 4) for name, sd in sds.items()}
            | {"residual": round(sqrt(variance - explained), 4)},
            **self._film_truth(slope, sqrt(within_film)),
        }

    def _film_truth(self, slope: float, within_film: float) -> dict[str, Any]:
        """Each film's whole gaps: its own, its genre's, and what tastes add to them."""
        people, films, gaps = self.people, self.films, self.gaps

        def taste_gap(groups: np.ndarray, contrast: np.ndarray) -> np.ndarray:
            sizes = np.maximum(np.bincount(groups, minlength=len(contrast)), 1)
            return films.traits @ ((contrast / sizes)[groups] @ people.tastes)

        age = (gaps.by_band + films.age_effects.T[films.group]) @ _OLDER_LESS_YOUNGER
        age += taste_gap(people.age, _OLDER_LESS_YOUNGER)
        gender = gaps.gender - _GENDER_GAP + taste_gap(people.gender, np.array([-1, 1]))
        # A film near an end of the scale keeps less of a gap.
        grid = np.linspace(0, 7, 71)
        kept = [_rounded(mean, within_film)[2] for mean in grid]
        slopes = np.interp(_MEAN + people.effect.mean() + films.effect, grid, kept)
        sds = {
            "age_trend": slope * gaps.trend.std(),
            "age_band": slope * gaps.jitter.std(),
            "age_gap": (slopes * age).std(),
            "gender_gap": (slopes * gender).std(),
        }
        return {
            "film_std_devs": {name: round(float(sd), 4) for name, sd in sds.items()},
            "film_gaps": {
                "age": np.round(slopes * age, 4).tolist(),
                "gender": np.round(slopes * gender, 4).tolist(),
            },
        }

    def _generator(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    def _choose(self, users: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Sorted keys `user * movies + movie`: for each user, a weighted draw without repeats."""
        people, chances = self.people, self.films.chances
        chosen = []
        for band, weights in enumerate(chances):
            group = users[people.age[users] == band]
            keys = np.empty(0, np.int64)
            lacking = people.activity[group]
            # Drawing, and drawing again for repeats, is cheap while a user has seen few films.
            quick = lacking <= self.movies // 20
            cumulative = np.cumsum(weights[:-1])
            while (wanted := lacking * quick).any():
                drawn = np.searchsorted(cumulative, np.sort(rng.random(wanted.sum())))
                fresh = np.sort(np.repeat(group, wanted) * self.movies + rng.permutation(drawn))
                fresh = fresh[np.append(True, fresh[1:] != fresh[:-1])]
                at = np.searchsorted(keys, fresh)
                is_new = np.append(keys, -1)[at] != fresh
                keys = np.insert(keys, at[is_new], fresh[is_new])
                rows = np.searchsorted(group, fresh[is_new] // self.movies)
                lacking = lacking - np.bincount(rows, minlength=len(group))
            chosen.append(keys)
            # The same law for the others: the first films to arrive in an exponential race.
            for user in group[~quick]:
                times = rng.standard_exponential(self.movies) / weights
                count = people.activity[user]
                chosen.append(user * self.movies + np.argpartition(times, count - 1)[:count])
        return np.sort(np.concatenate(chosen))


class _People:
    """Arrays by user."""

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        count = world.users
        self.age = rng.choice(len(AGE_BANDS), count, p=_AGE_SHARES).astype(np.int8)
        self.gender = (rng.random(count) < 0.6).astype(np.int8)
        self.occupation = rng.integers(len(OCCUPATIONS), size=count, dtype=np.int8)
        self.gender_effects = np.array([0.5, -0.5]) * _GENDER_GAP
        self.occupation_effects = _standard(rng.standard_normal(len(OCCUPATIONS))) * _OCCUPATION_SD
        self.own_effect = _USER_SD * rng.standard_normal(count)
        for band in np.unique(self.age):  # Or chance would plant an age effect in every genre.
            self.own_effect[self.age == band] -= self.own_effect[self.age == band].mean()
        self.effect = (
            self.own_effect
            + self.gender_effects[self.gender]
            + self.occupation_effects[self.occupation]
        )
        # Tastes lean on gender and occupation. Age acts only where it is planted.
        leanings = rng.standard_normal((len(OCCUPATIONS), _TASTES))[self.occupation] * 0.3
        leanings[:, 0] += self.gender - 0.6
        tastes = _standard(leanings + rng.standard_normal((count, _TASTES)))
        self.tastes = (tastes * _TASTE_SD / sqrt(_TASTES)).astype(np.float32)
        self.activity = _activity(world, rng)


class _Films:
    """Arrays by movie. `age_effects` is (bands, groups) and `chances` is (bands, movies)."""

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        count = world.movies
        groups = [*([genre] for genre in PLANTED), CHOICE_ONLY, NEITHER]
        group_of = {genre: number for number, group in enumerate(groups) for genre in group}
        shares = np.cumsum([_GENRE_WEIGHTS.get(genre, 1.0) for genre in GENRES])
        # Genres are dealt evenly down the ranks of popularity, so that none is left unwatched.
        rank = rng.permutation(count)
        main = np.searchsorted(shares / shares[-1], (rank * 0.6180339887 + rng.random()) % 1)
        self.group = np.array([group_of[genre] for genre in GENRES])[main]
        self.genres = []
        for first, group, draw in zip(main, self.group, rng.random(count), strict=True):
            mates = groups[group]
            second = mates[int(2 * draw * len(mates))] if draw < 0.5 else GENRES[first]
            self.genres.append("|".join(sorted({GENRES[first], second})))

        quality = _standard(rng.standard_normal(count))
        self.effect = _MOVIE_SD * quality
        self.traits = _standard(rng.standard_normal((count, _TASTES))).astype(np.float32)
        self.age_effects = np.zeros((len(AGE_BANDS), len(groups)))
        self.age_effects[:, : len(PLANTED)] = np.transpose(list(PLANTED.values()))

        # A flat head and a power-law tail: of many movies, most get only a few ratings.
        self.popularity = (1 + rank / min(0.25 * count, 1000)) ** -2.2
        self.popularity /= self.popularity.sum()
        self.chances = np.tile(self.popularity, (len(AGE_BANDS), 1))
        if (picked := self.group == group_of[CHOICE_ONLY[0]]).any():
            tilted = self.chances[:, picked] * np.exp(np.outer(_CHOOSINESS, quality[picked]))
            share = self.popularity[picked].sum()
            self.chances[:, picked] = share * tilted / tilted.sum(axis=1, keepdims=True)


class _FilmGaps:
    """What is each film's own, before rounding. `by_band` and `jitter` are (movies, bands)."""

    def __init__(self, films: _Films, rng: np.random.Generator) -> None:
        draws = rng.standard_normal((len(films.genres), 2 + len(AGE_BANDS)))
        if len(draws) > 4 * len(GENRES):
            # Or chance would plant a gap in a genre, whether films count alike or by popularity.
            codes, lists = pd.factorize(np.array(films.genres, object))
            has = np.array([[genre in each.split("|") for genre in GENRES] for each in lists])[
                codes
            ]
            basis = np.hstack([has, has * films.popularity[:, None] / films.popularity.max()])
            draws -= basis @ np.linalg.lstsq(basis.T @ basis, basis.T @ draws)[0]
        self.trend, self.gender = _FILM_TREND_SD * draws[:, 0], _FILM_GENDER_SD * draws[:, 1]
        self.jitter = _FILM_BAND_SD * draws[:, 2:]
        self.by_band = np.outer(self.trend, np.arange(len(AGE_BANDS)) - 3) + self.jitter


def demo_frames() -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The ratings, users and movies of the built-in data."""
    world = World(**DEMO_SIZES)
    ratings = pd.concat(world.rating_blocks(), ignore_index=True)
    return ratings, world.user_frame(), world.movie_frame()


def _activity(world: World, rng: np.random.Generator) -> np.ndarray:
    """Ratings per user: a floor and a log-normal tail, summing to exactly `world.ratings`."""
    mean = world.ratings / world.users
    most = min(world.movies, max(int(0.6 * world.movies), int(2 * mean)))
    counts = np.full(world.users, int(min(20, max(1, mean / 4))))
    weights = rng.lognormal(0, 1.2, world.users)
    while left := world.ratings - counts.sum():
        weights[counts == most] = 0
        counts = np.minimum(counts + rng.multinomial(left, weights / weights.sum()), most)
    return counts


def _titles(count: int, rng: np.random.Generator) -> list[str]:
    names = [f"{adjective} {noun}" for adjective in _ADJECTIVES for noun in _NOUNS]
    titles = []
    order, years = rng.permutation(len(names)), rng.integers(1940, 2001, count)
    for number, year in enumerate(years):
        part, at = divmod(number, len(names))
        sequel, article = f" {part + 1}" if part else "", ", The" if at % 4 == 0 else ""
        titles.append(f"{names[order[at]]}{sequel}{article} ({year})")
    return titles


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)


def _rounded(mean: float, sd: float) -> tuple[float, float, float]:
    """The mean and variance of a normal score rounded to 1-5 stars, and d(that mean)/d(mean)."""
    z = (mean - np.array([1.5, 2.5, 3.5, 4.5])) / sd
    above = np.array([0.5 + 0.5 * erf(value / sqrt(2)) for value in z])
    stars = 1 + above.sum()
    second_moment = 1 + above @ np.array([3, 5, 7, 9])
    return stars, second_moment - stars**2, np.exp(-(z**2) / 2).sum() / (sd * sqrt(2 * np.pi))

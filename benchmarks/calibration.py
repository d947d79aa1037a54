"""Whether verdicts and intervals are as sure as they claim, where the truth is known."""

import numpy as np
import pandas as pd

import lmmkd
from benchmarks import ordinal_designs, verdicts
from benchmarks.designs import DESIGNS

RUNS = 1000
FILM_SETS, FILMS, FEWEST_RATINGS = 200, 20, 500
SHUFFLES, SCANS = 400, 30


def measure(settings):
    for design in DESIGNS:
        if settings.wants(design.name):
            coverage, power, true_power = verdicts.with_planted_gap(design, RUNS)
            yield {
                "case": design.name,
                "runs": RUNS,
                "false": verdicts.false_verdicts(design, RUNS),
                "coverage": coverage,
                "power": power,
                "true model's": true_power,
            }
    for design in ordinal_designs.DESIGNS:
        if settings.wants(design.name):
            rates = zip(
                ("false", "coverage", "power", "true model's"),
                design.rates(range(RUNS)),
                strict=True,
            )
            yield {"case": design.name, "runs": RUNS} | dict(rates)
    for design in ordinal_designs.ODDS_DESIGNS:
        if settings.wants(design.name):
            yield {"case": design.name, "runs": RUNS, "false": design.odds_rejections(range(RUNS))}
    for factor in ("gender", "age"):
        if settings.wants(name := f"MovieLens 1M, sets of {FILMS} films, {factor}"):
            coverage = _coverage_of_film_sets(lmmkd.read(settings.data / "ml-1m"), factor)
            yield {"case": name, "runs": FILM_SETS, "coverage": coverage}
    for model, paper in (("default", False), ("paper's", True)):
        if settings.wants(name := f"Musicals with their raters' ages shuffled, the {model} model"):
            musicals = lmmkd.read(settings.data / "ml-1m", genre="Musical")
            yield {"case": name, "runs": SHUFFLES, "false": _found_in_shuffles(musicals, paper)}
    if settings.wants(name := "Scans of little-rated films, with genders shuffled"):
        found = _found_in_small_films(lmmkd.read(settings.data / "ml-1m"))
        yield {"case": name, "runs": SCANS, "false": found}


def _coverage_of_film_sets(ratings, factor):
    """How often a few films' interval holds the gap over all the films they were drawn from."""

    def gap(rows):
        return lmmkd.merge_tests(lmmkd.fit(rows, factor=factor)).contrast

    counts = ratings["movie"].value_counts().sort_index()
    films, rng = counts.index[counts >= FEWEST_RATINGS], np.random.default_rng(0)
    ratings = ratings[ratings["movie"].isin(films)]
    truth = gap(ratings).estimate
    sets = (rng.choice(films, FILMS, replace=False) for _ in range(FILM_SETS))
    gaps = [gap(ratings[ratings["movie"].isin(each)]) for each in sets]
    return np.mean([each.lower < truth < each.upper for each in gaps])


def shuffles(ratings, attribute, count):
    """The table again and again, with this attribute dealt anew among its users."""
    own, rng = ratings.groupby("user")[attribute].first(), np.random.default_rng(0)
    for _ in range(count):
        dealt = pd.Series(own.sample(frac=1, random_state=rng).array, own.index)
        yield ratings.assign(**{attribute: dealt[ratings["user"]].array})


def _found_in_shuffles(ratings, paper):
    fits = (lmmkd.fit(rows, paper=paper) for rows in shuffles(ratings, "age", SHUFFLES))
    return np.mean([fit.f_tests["p_value"][0] < 0.05 for fit in fits])


def _found_in_small_films(ratings):
    small = ratings[ratings.groupby("movie")["rating"].transform("size") < 80]
    tables = shuffles(small, "gender", SCANS)
    scans = (lmmkd.scan(rows, "movie", factor="gender").slices for rows in tables)
    return np.mean([(slices["p_value"] < 0.05).mean() for slices in scans])

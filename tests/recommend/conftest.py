from functools import cache

import numpy as np
import pandas as pd
import pytest

from lmmkd.data import AGE_BANDS, open_source
from lmmkd.recommend import train
from lmmkd.recommend.prepare import prepare

GENRES = ["Comedy", "Drama", "Horror", "Comedy|Drama"]
JOBS = ["academic/educator", "programmer", "K-12 student", "college/grad student", "unemployed"]


def simulate_ratings(users=300, items=60, seed=0):
    """Women rate horror 0.8 lower than men do. Two people rate "Obscure", both with a 5."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "user": np.arange(1, users + 1),
            "age": rng.choice(AGE_BANDS, users),
            "gender": rng.choice(["F", "M"], users),
            "occupation": rng.choice(JOBS, users),
        }
    )
    films = pd.DataFrame(
        {
            "item": np.arange(101, 101 + items),
            "title": [f"Film {number:02}, The (1990)" for number in range(items - 1)] + ["Obscure"],
            "genres": np.resize(GENRES, items),
        }
    )
    stars = (
        3.4
        + rng.normal(0, 0.4, (users, 1))
        + rng.normal(0, 0.4, items)
        + rng.normal(0, 0.6, (users, 2)) @ rng.normal(0, 0.6, (2, items))
        + np.outer(np.where(people.gender == "F", -0.4, 0.4), films.genres == "Horror")
        + rng.normal(0, 0.5, (users, items))
    )
    seen = rng.random((users, items)) < 0.5
    seen[:, -1], stars[:, -1] = np.arange(users) < 2, 5
    rows, columns = np.nonzero(seen)
    sides = [people.iloc[rows].reset_index(drop=True), films.iloc[columns].reset_index(drop=True)]
    return pd.concat(sides, axis=1).assign(rating=stars[seen].round().clip(1, 5))


@pytest.fixture(scope="session")
def simulate():
    return simulate_ratings


@pytest.fixture(scope="session")
def ratings():
    return simulate_ratings()


@pytest.fixture(scope="session")
def history(ratings):
    return prepare(open_source(ratings), 4.0)[1]


@pytest.fixture(scope="session")
def trained(ratings):
    return cache(lambda method="mixed": train(ratings, method=method))

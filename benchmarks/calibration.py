"""Whether tests and intervals are as sure as they claim, where the truth is known."""

import numpy as np
import pandas as pd

import lmmkd

RUNS = 400
OLDER = ["45-49", "50-55", "56+"]
CONTRAST = f"{','.join(OLDER)} vs Under 18,18-24,25-34"


def measure(settings):
    rows = lmmkd.read(settings.data / "ml-1m", genre="Musical")
    rng = np.random.default_rng(0)
    ages = rows.groupby("user")["age"].first()
    found = []
    for _ in range(RUNS):
        by_user = pd.Series(ages.sample(frac=1, random_state=rng).array, ages.index)
        shuffled = rows.assign(age=by_user[rows["user"]].array)
        found.append(
            [
                lmmkd.fit(shuffled, paper=paper).f_tests["p_value"][0] < 0.05
                for paper in (False, True)
            ]
        )
    for model, count in zip(("default", "paper's"), np.sum(found, axis=0), strict=True):
        yield {
            "case": f"Musicals, ages shuffled: the {model} model finds an effect at 5%",
            "count": int(count),
            "of": RUNS,
        }

    spreads, covered = {"user": 0.5, "movie": 0.45, "occupation": 0.05, "gender": 0.1}, []
    for seed in range(RUNS):
        rating = 3.5 + 0.2 * rows["age"].isin(OLDER) + rng.normal(0, 0.9, len(rows))
        for name, spread in spreads.items():
            codes, levels = pd.factorize(rows[name])
            rating += rng.normal(0, spread, len(levels))[codes]
        found = lmmkd.confidence_intervals(
            lmmkd.fit(rows.assign(rating=rating)), contrast=CONTRAST, draws=200, seed=seed
        )
        found = found[found["kind"] == "contrast"].set_index("method")
        covered.append((found["lower"] < 0.2) & (found["upper"] > 0.2))
    for method, count in pd.DataFrame(covered).sum().items():
        yield {
            "case": f"Musicals' design, a planted gap of 0.2: the 95% {method} interval covers it",
            "count": int(count),
            "of": RUNS,
        }

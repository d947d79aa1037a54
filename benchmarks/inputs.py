"""Inputs that nothing was tuned to, written once for the feature timings."""

import shutil

import numpy as np
import pandas as pd

import lmmkd

CONFIG = """data: {data}
studies: [{{genre: Horror}}, {{genre: Drama, factor: gender}}]
scans: [{{by: genre}}]
"""


def write_all(data, folder):
    rng = np.random.default_rng(7)
    ratings = lmmkd.read(data / "ml-1m")
    shutil.make_archive(folder / "zipped", "zip", data, "ml-1m")
    used = ["user", "movie", "rating", "age", "gender", "occupation"]
    shuffled = ratings[used].sample(frac=1, random_state=0)
    as_text = {name: name[0] + shuffled[name].astype(str) for name in ("user", "movie")}
    shuffled.assign(**as_text).to_csv(folder / "text-ids.csv", index=False)
    year = ratings["title"].str[-5:-1].astype(float)
    musical = ratings["genres"].str.contains("Musical").astype(int)
    covariates = ratings.assign(year=year, musical=musical, noise=rng.normal(size=len(year)))
    covariates.to_parquet(folder / "covariates.parquet")
    ratings.sample(100_000, random_state=0).to_parquet(folder / "new.parquet")

    small = _crossed(rng, 10_000, (400, 120, 8))
    small.to_csv(folder / "small.csv", index=False)
    stars = small["rating"].round().clip(1, 5)
    small.assign(rating=stars).to_csv(folder / "stars.csv", index=False)
    _survey(rng, 50_000, 300).to_csv(folder / "survey.csv", index=False)
    small.to_excel(folder / "small.xlsx", index=False)
    unused = pd.DataFrame(rng.normal(size=(len(small), 300)).round(3)).add_prefix("v")
    pd.concat([small, unused], axis=1).to_csv(folder / "wide.csv", index=False)
    _crossed(rng, 500_000, (20_000, 3000, 1500)).to_parquet(folder / "three.parquet")
    _nested(rng, 400_000).to_parquet(folder / "nested.parquet")
    (folder / "ml-100k.yaml").write_text(CONFIG.format(data=data / "ml-100k"))
    (folder / "small.yaml").write_text("data: small.csv\nstudies: [{}]\n")


def _crossed(rng, rows, sizes):
    user, item, site = ((size * rng.random(rows) ** 1.5).astype(int) for size in sizes)
    x = rng.normal(size=rows)
    rating = 3 + 0.2 * x + 0.05 * (user % 5) + rng.normal(size=rows)
    for codes, size in zip((user, item, site), sizes, strict=True):
        rating += rng.normal(0, 0.4, size)[codes] + x * rng.normal(0, 0.2, size)[codes]
    people = {
        "age": np.array(["18-29", "30-39", "40-49", "50-59", "60+"])[user % 5],
        "gender": np.array(list("FM"))[user % 2],
    }
    region = np.array(["N", "E", "S", "W", "C", "NE", "SW"])[user % 7]
    return pd.DataFrame(
        {
            "user": user,
            "item": item,
            "site": site,
            "x": x.round(3),
            "rating": rating.round(2),
            **people,
            "region": region,
        }
    )


def _survey(rng, people, questions):
    score = rng.normal(3, 0.5, (people, 1)) + rng.normal(0, 0.4, questions)
    answers = (score + rng.normal(size=score.shape)).round().clip(1, 5).astype(int)
    table = pd.DataFrame(answers, columns=[f"Q1_{at + 1}" for at in range(questions)])
    return table.assign(age=rng.choice(["18-29", "30-44", "45-59", "60+"], people))


def _nested(rng, rows):
    pupil = rng.integers(100_000, size=rows)
    groups = {
        "pupil": pupil,
        "room": pupil // 20,
        "school": pupil // 200,
        "district": pupil // 1000,
    }
    y = rng.normal(size=rows) + sum(
        rng.normal(0, 0.5, codes.max() + 1)[codes] for codes in groups.values()
    )
    return pd.DataFrame(groups | {"y": y, "x": rng.normal(size=rows)})

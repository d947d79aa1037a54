"""Every command as a whole process, and every Python function, on small and large inputs."""

import shlex
import time
from pathlib import Path

import lmmkd
from benchmarks import inputs, processes

SLOPE = '--formula "rating ~ age + x + (x | user)"'
SLOPES = '--formula "rating ~ age + x + (x | user) + (x | item)"'
YEAR = '--formula "rating ~ age + scale(year) + (scale(year) | user)'
MUSICAL = "gender * musical + (1 + musical | user) + (1 | movie) + (1 | movie:gender)"
EACH_SIZE = [
    "describe {}",
    "fit {} -o fit.lmmkd",
    "means fit.lmmkd",
    "means {}",
    "discover {} -o findings",
    "compare {}",
    "merge {}",
    "ci {}",
    "ci {} --paper --method bootstrap --resample users",
    "radar {}",
    "predict {} --new {new} --csv",
    "scan {} --by {by}",
    "scan {} --by movie --min-ratings 30",
    "report {}",
    "train {} -o model.lmmkd",
    "recommend model.lmmkd --user gender=F",
    "evaluate {}",
    "fit {} --like 4",
]
COMMANDS = [
    *(each.format("small.csv", new="small.csv", by="region") for each in EACH_SIZE),
    "run small.yaml",
    "fit small.xlsx",
    "fit wide.csv",
    "fit survey.csv --factor age",
    "report stars.csv --family ordinal",
    "fit small.csv --paper --check",
    "ci small.csv --method bootstrap --resample users",
    *(
        f"ci small.csv {model} --method {method}"
        for model in (SLOPE, SLOPES)
        for method in ("wald", "profile", "bootstrap")
    ),
    f"ci small.csv {SLOPE} --method bootstrap --resample users",
    "fit ML-100K",
    "report ML-100K",
    "run ml-100k.yaml",
    "evaluate ML-100K",
    "ci ML-100K --genre Western",
    'ci ML-100K --genre "Children\'s"',
    *(each.format("ML-1M", new="new.parquet", by="genre") for each in EACH_SIZE),
    "scan ML-1M --by movie --min-ratings 100",
    "scan ML-1M --by genre --factor occupation",
    "merge ML-1M --factor occupation",
    *(f"{each} ML-1M --family ordinal" for each in ("fit", "merge", "compare", "report")),
    "merge ML-1M --family ordinal --factor occupation",
    "scan ML-1M --family ordinal --by genre",
    "scan ML-1M --family ordinal --by movie",
    "ci ML-1M --genre Drama",
    "ci ML-1M --genre Film-Noir",
    "report ML-1M --movie Casablanca",
    "ci ML-1M --method bootstrap --resample users",
    "run PAPER --data ML-1M -o paper",
    "fit zipped.zip",
    "fit text-ids.csv",
    'fit covariates.parquet --formula "rating ~ age * poly(year, '
    '2) + noise + (1 | user) + (1 | movie)"',
    f'fit covariates.parquet --formula "rating ~ {MUSICAL}"',
    f'ci covariates.parquet {YEAR}"',
    f'ci covariates.parquet {YEAR} + (1 | movie)"',
    'fit three.parquet --formula "rating ~ x + (1 | user) + (1 | item) + (1 | site)"',
    f"fit three.parquet {SLOPES}",
    'ci nested.parquet --formula "y ~ x + (1 | district/school/room/pupil)"',
    "simulate -o simulated",
]


def measure(settings):
    inputs.write_all(settings.data, settings.scratch)
    places = {
        "ML-1M": settings.data / "ml-1m",
        "ML-100K": settings.data / "ml-100k",
        "PAPER": Path(__file__).parents[1] / "configs" / "paper.yaml",
    }
    for command in filter(settings.wants, COMMANDS):
        arguments = [places.get(word, word) for word in shlex.split(command)]
        finished = processes.best_of(
            2, [*processes.LMMKD, *arguments], timeout=300, folder=settings.scratch
        )
        yield {
            "case": f"lmmkd {command}",
            "seconds": finished.seconds,
            "megabytes": finished.megabytes,
            "error": finished.error,
        }
    for name, path in (("small.csv", settings.scratch / "small.csv"), ("ML-1M", places["ML-1M"])):
        if settings.wants(f"Python, {name}"):
            for call, seconds in _python_times(path, settings.scratch):
                yield {"case": f"Python, {name}: {call}", "seconds": seconds}


def _python_times(path, scratch):
    times = []

    def timed(name, function, *arguments, **options):
        start = time.perf_counter()
        result = function(*arguments, **options)
        times.append((name, time.perf_counter() - start))
        return result

    table = timed("read", lmmkd.read, path)
    timed("describe", lmmkd.describe, table)
    timed("discover", lmmkd.discover, table)
    model = timed("fit", lmmkd.fit, table)
    timed("compare", lmmkd.compare, model, model.without("gender"))
    timed("merge_tests", lmmkd.merge_tests, model)
    timed("means", lmmkd.means, model)
    timed("save", model.save, scratch / "python.lmmkd")
    timed("load", lmmkd.load, scratch / "python.lmmkd")
    timed("confidence_intervals", lmmkd.confidence_intervals, model)
    timed("group_effects and residuals", lambda: (model.group_effects, model.residuals))
    timed("predict, 10,000 rows", model.predict, table.head(10_000))
    timed("radar", lmmkd.radar, model, scratch / "radar.png")
    timed("scan", lmmkd.scan, table, "movie")
    timed("write_report", lmmkd.write_report, table, scratch / "report")
    recommender = timed("train", lmmkd.train, table)
    timed("recommend", recommender.recommend, {"gender": "F"})
    timed("evaluate", lmmkd.evaluate, table)
    return times

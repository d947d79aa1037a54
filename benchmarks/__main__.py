"""Run the benchmarks, one thing at a time, and print each suite's rows as a table."""

import argparse
import json
import re
import sys
import tempfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pandas as pd

SUITES = (
    "peers",
    "recommender",
    "features",
    "scale",
    "calibration",
    "discovery",
    "optimum",
    "responses",
)


@dataclass(frozen=True)
class Settings:
    data: Path
    peers_python: Path
    rscript: str
    only: str
    scratch: Path

    def wants(self, name):
        return re.search(self.only, name, re.IGNORECASE) is not None


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with ml-1m/, ml-100k/ and tables/")
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE",
        help=f"any of {', '.join(SUITES)}; the first two by default",
    )
    parser.add_argument("--peers-python", type=Path, default=Path(".venv-peers/bin/python"))
    parser.add_argument(
        "--rscript", default="Rscript", help="an Rscript that has lme4, ordinal and jsonlite"
    )
    parser.add_argument("--only", default="", help="run only cases whose names match this pattern")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("out/benchmarks"),
        help="a folder for each suite's rows, as JSON",
    )
    given = parser.parse_args()
    if unknown := set(given.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()!r}")
    given.output.mkdir(parents=True, exist_ok=True)
    for suite in given.suites or SUITES[:2]:
        rows = []
        with tempfile.TemporaryDirectory() as scratch:
            settings = Settings(
                given.data.resolve(),
                given.peers_python.absolute(),
                given.rscript,
                given.only,
                Path(scratch),
            )
            for row in import_module(f"benchmarks.{suite}").measure(settings):
                print(".", end="", file=sys.stderr, flush=True)
                rows.append(row)
                (given.output / f"{suite}.json").write_text(json.dumps(rows, indent=1))
        table = pd.DataFrame(rows).dropna(axis=1, how="all").fillna(float("nan"))
        print(f"\n{table.to_string(index=False, na_rep='', float_format='{:.4g}'.format)}")


main()

"""What a recommender's file holds. `lmmkd.container` reads and writes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from lmmkd import container
from lmmkd.recommend.catalog import Catalog
from lmmkd.recommend.history import History
from lmmkd.recommend.methods import SCORERS
from lmmkd.recommend.picks import Picks
from lmmkd.recommend.scorer import Scorer

# In format 1 the group of arrays called "picks" is optional.
KIND = container.FileKind("recommender", version=1, remedy="train the model again")
ABOUT = ("method", "source", "simulated", "summary", "notes")

type About = dict[str, Any]  # The fields of a `Recommender` that ABOUT names.


def check_target(path: str | Path) -> None:
    container.check_target(path, KIND)


def write(path: str | Path, about: About, catalog: Catalog, scorer: Scorer, picks: Picks) -> None:
    header = about | {"like": scorer.history.like, "catalog": _fields(catalog)}
    groups = {
        "history": _fields(scorer.history, "like", "times"),
        "method": _fields(scorer, "history"),
        "picks": _fields(picks, "history"),
    }
    container.write(path, KIND, header, groups)


@contextmanager
def opened(path: str | Path) -> Iterator[tuple[About, Catalog, Scorer, Picks | None]]:
    """What `write` was given. If the block finds that the parts do not fit, that is damage."""
    with container.opened(path, KIND) as (header, groups):
        history = History(**groups["history"], like=header["like"])
        yield (
            {name: header[name] for name in ABOUT} | {"notes": tuple(header["notes"])},
            Catalog(**header["catalog"]),
            SCORERS[header["method"]](history, **groups.get("method", {})),
            Picks(history, **groups["picks"]) if "picks" in groups else None,
        )


def _fields(instance: Any, *without: str) -> dict[str, Any]:
    names = (each.name for each in fields(instance))
    return {name: getattr(instance, name) for name in names if name not in without}

"""Several studies, scans and recommenders on one data set, as one set of results."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from lmmkd import __version__
from lmmkd.cluster import connected
from lmmkd.data import Source, open_source
from lmmkd.errors import LmmkdError, OptionError, check_share
from lmmkd.inference.intervals import check_draws
from lmmkd.options import DataOptions, RunOptions, ScanOptions
from lmmkd.progress import Progress, silent
from lmmkd.study import learning
from lmmkd.study.analysis import Analysis, analyse
from lmmkd.study.choosing import studies_for
from lmmkd.study.commands import without_folders
from lmmkd.study.discovery.discovery import Discovery, discover
from lmmkd.study.radar import Radar, radar
from lmmkd.study.scan import Scan, plan_scan, scan
from lmmkd.study.wording import simple_model_name
from lmmkd.study.workspace import Workspace

if TYPE_CHECKING:
    from lmmkd.recommend import Evaluation, Recommender

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Results:
    title: str
    source: Source
    data: DataOptions  # with no folders in its paths
    provenance: dict[str, Any]
    discovery: Discovery | None
    studies: tuple[Analysis, ...]
    scans: tuple[tuple[str, Scan], ...]
    radars: tuple[Radar, ...]
    evaluation: Evaluation | None
    recommender: Recommender | None
    recommendations: tuple[tuple[str, pd.DataFrame], ...]
    unit: str
    page: Path | None = None  # once it is written

    def as_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "title": self.title,
            "provenance": self.provenance,
            "discovery": self.discovery and self.discovery.as_dict(),
            "studies": [study.as_dict() for study in self.studies],
            "scans": [{"name": name} | found.as_dict() for name, found in self.scans],
            "radars": [chart.as_dict() for chart in self.radars],
            "evaluation": self.evaluation and learning.evaluation_dict(self.evaluation),
            "recommendations": [
                {"for": who, "items": items} | items.attrs for who, items in self.recommendations
            ],
        }


def run(options: RunOptions, command: str, progress: Progress = silent) -> Results:
    """Check everything that can be checked, and only then begin. Nothing is written."""
    extras = options.scans or options.radars or options.evaluate or options.recommender
    if not (options.discover or options.studies or extras):
        raise OptionError(
            "There is nothing to do. Add discover, studies, scans, radars, evaluate or recommender."
        )
    if options.data is None:
        raise OptionError("Say which data to use, with 'data' in the config or --data.")
    with connected(options.scheduler) as mapper:
        workspace = Workspace(options, mapper, progress)
        _check(workspace, options)
        data = without_folders(options)
        discovery = discover(workspace, options.discover, data) if options.discover else None
        studies = []
        for done, study in enumerate(options.studies):
            progress("Studies", done, len(options.studies))
            studies.append(analyse(workspace, study, options.seed))
        if studies:
            progress("Studies", len(studies), len(studies))
        studies = _told_apart(studies)
        radars = [radar(workspace, each) for each in options.radars]
        scans = [scan(workspace, each) for each in options.scans]

    evaluation, recommender, recommendations = None, None, []
    if options.evaluate:
        evaluation = learning.evaluate(workspace, options.evaluate, options.seed)
    if options.recommender:
        recommender = learning.train(workspace, options.recommender, options.seed)
        for request in options.recommender.recommend:
            nobody = "Each user" if request.users or request.ratings or request.known else "Anyone"
            who = "; ".join(filter(None, [request.user, *request.rated])) or nobody
            recommendations.append((who, learning.recommend(recommender, request)))
    source = workspace.source
    named_scans = [
        (_scan_name(each, source), replace(found, question=each.name or found.question))
        for each, found in zip(options.scans, scans, strict=True)
    ]
    headings = [study.options.name or study.question for study in studies]
    headings += [found.question for _, found in named_scans]
    headings += [discovery.question] if discovery else []
    is_alone = len(headings) == 1 and not (radars or evaluation or recommender)
    return Results(
        options.title or (headings[0] if is_alone else "Who rates differently?"),
        source,
        data,
        _provenance(source, command, options.seed),
        discovery,
        tuple(studies),
        tuple(named_scans),
        tuple(radars),
        evaluation,
        recommender,
        tuple(recommendations),
        source.nouns.unit,
    )


def _told_apart(studies: list[Analysis]) -> list[Analysis]:
    """Studies of one selection add their factor to its name."""
    names = Counter(study.name for study in studies)
    return [
        replace(study, name=f"{study.name}, by {study.options.factor}")
        if names[study.name] > 1 and study.options.factor
        else study
        for study in studies
    ]


def _check(workspace: Workspace, options: RunOptions) -> None:
    """Selections, columns, formulas and ranges: all that needs no fit."""
    several = len(options.studies) + len(options.scans) + len(options.radars) > 1
    for number, study in enumerate(options.studies, start=1):
        with _located(f"Study {number}" if several else ""):
            check_share("level", study.level)
            check_share("alpha", study.significance)
            check_draws(study.draws, options.seed)
            for each in studies_for(workspace, study):
                each.check_contrast(study.contrast)
            if study.predict:
                open_source(study.predict)
    for number, scanned in enumerate(options.scans, start=1):
        with _located(f"Scan {number}" if several else ""):
            plan_scan(workspace.select(scanned), scanned)
    for number, overlay in enumerate(options.radars, start=1):
        with _located(f"Radar {number}"):
            check_share("level", overlay.level)
            for genre in overlay.genres or [overlay.genre]:
                workspace.study(replace(overlay, genre=genre))
    for name, learner in (("evaluate", options.evaluate), ("recommender", options.recommender)):
        if learner:
            with _located(name):
                learning.check(workspace, learner)


@contextmanager
def _located(place: str) -> Iterator[None]:
    try:
        yield
    except LmmkdError as error:
        if not place:
            raise
        raise OptionError(f"{place}: {error}") from error


def _scan_name(options: ScanOptions, source: Source) -> str:
    selection = ", ".join([*options.listed_genres, *options.movies, *options.where])
    name = f"Scan by {options.by}" + (f" of {selection}" if selection else "")
    return options.name or name + f", {simple_model_name(source)}" * bool(options.paper)


def _provenance(source: Source, command: str, seed: int) -> dict[str, Any]:
    return {
        "command": command,
        "version": __version__,
        "data": source.name,
        "simulated": source.simulated,
        "data_sha256": source.checksum(),
        "seed": seed,
        "credit": source.credit,
    }

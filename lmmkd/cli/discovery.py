"""Commands that look widely: report, scan and run, with simulate and schema to serve them."""

import os.path
import sys
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from lmmkd.cli import groups
from lmmkd.cli.session import about, command_line, emit, progress_shown, workspace_for
from lmmkd.options import RunOptions, ScanOptions, StudyOptions


def report(
    data: groups.Data,
    options: groups.ModelChoice,
    asked: groups.IntervalChoice,
    output: groups.ReportOutput,
    folder: Annotated[
        str, Option("-o", "--output", metavar="DIR", help="Where to write the report.")
    ] = "report",
    alpha: Annotated[
        float | None, Option(help="The significance level. [default: 1 - level]")
    ] = None,
    charts: groups.Charts = None,
    seed: groups.Seed = 0,
    scheduler: groups.Scheduler = None,
) -> None:
    """The whole study of one selection, as a page with a verdict.

    \b
    Examples:
      lmmkd report ml-1m --genre Horror --factor gender -o horror
      lmmkd report survey.csv --factor education
    """
    study = replace(StudyOptions.out_of(options, asked), alpha=alpha)
    whole = replace(
        RunOptions.out_of(data), output=folder, charts=charts, seed=seed, scheduler=scheduler
    )
    _publish(replace(whole, studies=(study,)), output)


def run(
    config: Annotated[str, Argument(metavar="CONFIG.yaml", help="The studies and scans to run.")],
    output: groups.ReportOutput,
    data: Annotated[
        str | None, Option("--data", metavar="DATA", help="Use these data, not the config's.")
    ] = None,
    folder: Annotated[
        str | None, Option("-o", "--output", metavar="DIR", help="Write the report here.")
    ] = None,
    charts: groups.Charts = None,
    scheduler: groups.Scheduler = None,
) -> None:
    """Several studies and scans from a YAML file, in one report.

    \b
    Example:
      lmmkd run configs/paper.yaml --data ml-1m -o paper
    """
    from lmmkd.study.config import read_config

    options = read_config(config)
    _publish(
        options.overridden(data=data, output=folder, charts=charts, scheduler=scheduler), output
    )


def scan(
    data: groups.Data,
    options: groups.ModelChoice,
    output: groups.Output,
    by: Annotated[
        str, Option(metavar="genre|movie|COLUMN", help="How to slice the rows.")
    ] = "genre",
    min_ratings: Annotated[
        int, Option(help="Pass over slices with fewer ratings.", min=1)
    ] = ScanOptions.min_ratings,
    contrast: groups.ContrastText = None,
    alpha: Annotated[float, Option(help="The false discovery rate.")] = 0.05,
    folder: Annotated[
        str | None,
        Option(
            "-o",
            "--output",
            metavar="DIR",
            help="Also write a page with a heat map and a forest plot.",
        ),
    ] = None,
    charts: groups.Charts = None,
    scheduler: groups.Scheduler = None,
) -> None:
    """Test the factor in every genre, movie or other slice.

    \b
    Examples:
      lmmkd scan ml-1m --by genre -o genres
      lmmkd scan ml-1m --by movie --min-ratings 100 --factor gender --csv
    """
    from lmmkd.report.blocks import MOST_SHOWN
    from lmmkd.report.scan_view import scan_view
    from lmmkd.study.scan import scan as scan_slices

    asked = ScanOptions(
        **options.as_keywords(), by=by, min_ratings=min_ratings, contrast=contrast, alpha=alpha
    )
    notes = []
    if folder:
        from lmmkd.api import publish

        whole = replace(RunOptions.out_of(data), output=folder, charts=charts, scheduler=scheduler)
        with progress_shown() as progress:
            results = publish(replace(whole, scans=(asked,)), command_line(), progress)
        found, origin = results.scans[0][1], about(results.source)
        notes.append(f"Wrote {results.page}")
    else:
        with workspace_for(data, scheduler) as workspace:
            found, origin = scan_slices(workspace, asked), about(workspace.select(asked))
    if output.format == "table" and max(len(found.slices), len(found.skipped)) > MOST_SHOWN:
        notes.append("--csv and --json print every slice.")
    if output.format == "csv":
        notes += [f"Not fitted: {row.name}. {row.reason}" for row in found.skipped.itertuples()]
    emit(output, origin, found.as_dict(), scan_view(found), found.slices, notes, found)


def simulate(
    output: groups.JsonOutput,
    folder: Annotated[
        str,
        Option(
            "-o", "--output", metavar="DIR", help="Where to write the files.", show_default=False
        ),
    ],
    users: int = 6040,
    movies: int = 3706,
    ratings: int = 1_000_000,
    seed: groups.Seed = 0,
) -> None:
    """Write MovieLens-1M-format files with known effects.

    \b
    Example:
      lmmkd simulate -o big --users 200000 --movies 84000 --ratings 32000000
    """
    from lmmkd import data
    from lmmkd.report.blocks import Paragraph

    with progress_shown() as progress:
        truth = data.simulate(
            folder, users=users, movies=movies, ratings=ratings, seed=seed, progress=progress
        )
    done = f"Wrote {ratings:,} ratings to {folder}. Its truth.json holds the planted effects."
    origin = {"data": "Simulated ratings", "selection": "", "simulated": True}
    emit(output, origin, truth, [Paragraph(done)])


def schema() -> None:
    """Print the JSON Schema of a config, for editors."""
    from lmmkd.report.export import to_json
    from lmmkd.study.schema import json_schema

    sys.stdout.write(to_json(json_schema()))


def _publish(options: RunOptions, output: groups.Format) -> None:
    from lmmkd.api import publish
    from lmmkd.report.blocks import Paragraph
    from lmmkd.report.summary import summary_view

    options = options.overridden(table=output.table)
    with progress_shown() as progress:
        results = publish(options, command_line(), progress)
    is_one_study = len(results.studies) == 1 and options.title is None
    heading = results.studies[0].name if is_one_study else results.title
    origin = about(results.source) | {"selection": heading}
    blocks = [*summary_view(results), Paragraph(f"Wrote {os.path.normpath(str(results.page))}")]
    blocks += [Paragraph(f"Wrote {os.path.normpath(options.table)}")] if options.table else []
    emit(replace(output, table=None), origin, results.as_dict(), blocks)

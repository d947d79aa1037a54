"""What goes into the document of each kind of result."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lmmkd.errors import OptionError
from lmmkd.inference.compare import Comparison
from lmmkd.inference.intervals import Intervals
from lmmkd.inference.means import Means
from lmmkd.inference.merge import MergeTests
from lmmkd.model.result import Model
from lmmkd.recommend import Evaluation
from lmmkd.report import sentences
from lmmkd.report.blocks import Block, Paragraph, Table
from lmmkd.report.compare_view import compare_view
from lmmkd.report.fit_view import fit_view
from lmmkd.report.intervals_view import intervals_view
from lmmkd.report.labels import with_readable_names
from lmmkd.report.means_view import means_view
from lmmkd.report.merge_view import merge_view
from lmmkd.report.publication import files
from lmmkd.report.recommender_views import evaluation_view
from lmmkd.report.scan_view import slices_view
from lmmkd.study.discovery.discovery import Discovery
from lmmkd.study.run import Results
from lmmkd.study.scan import Scan

if TYPE_CHECKING:
    from lmmkd.report.parts import Part


def write_table(result: Any, path: str | Path) -> None:
    """Write a result's tables and sentences for a paper, as .docx, .tex, .md or .html.

    It takes what `fit`, `means`, `merge_tests`, `compare`, `scan`, `discover`, `evaluate`,
    `write_report` or `run` gave.
    """
    files.write(path, *contents(result))


def contents(result: Any) -> tuple[list[Block], list[str]]:
    match result:
        case [Intervals() as found, Model() as model]:
            blocks = [Paragraph(model.label, "formula"), *intervals_view(found)]
            return with_readable_names(blocks, model), sentences.of_intervals(found, model)
        case [Paragraph() | Table(), *_]:
            return list(result), []
        case Model():
            return with_readable_names(fit_view(result), result), sentences.of_model(result)
        case Means():
            blocks = [Paragraph(result.label, "formula"), *means_view(result)]
            return blocks, sentences.of_means(result)
        case MergeTests():
            return merge_view(result), sentences.of_merge(result)
        case Comparison():
            return compare_view(result), sentences.of_comparison(result)
        case Scan():
            return slices_view(result, most=None), [*result.sentences, result.headline]
        case Discovery():
            from lmmkd.report.discovery_section import findings_table

            blocks = [Paragraph(result.headline), replace(findings_table(result), title="Findings")]
            return blocks, list(result.findings["sentence"])
        case Results():
            return _of_report(result)
        case Evaluation():
            return evaluation_view(result), []
    raise OptionError(f"A {type(result).__name__} is not a result that has tables for a paper.")


def _of_report(results: Results) -> tuple[list[Block], list[str]]:
    """All that the page says, less its pictures."""
    from lmmkd.report.parts import Answer, Fold, Heading, Points
    from lmmkd.report.sections import sections

    def blocks_in(parts: Iterable[Part], title: str) -> Iterator[Block]:
        for part in parts:
            match part:
                case Fold():
                    yield from blocks_in(part.parts, part.title)
                case Table():
                    yield replace(part, title=part.title or title)
                case Paragraph():
                    yield part
                case Heading():
                    yield Paragraph(part.text, "heading")
                case Answer():
                    yield Paragraph(" ".join(part.sentences))
                case Points():
                    yield from (Paragraph(statement) for statement, *_ in part.items)

    blocks: list[Block] = []
    for section in sections(results):
        blocks += [Paragraph(section.heading, "heading"), *blocks_in(section.parts, section.name)]
    models = [study.models[0].model for study in results.studies if study.models]
    return blocks, sentences.of_model(models[0]) if len(models) == 1 else []

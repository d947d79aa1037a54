"""What every command does around its work: open the data, show progress, print the result."""

import os.path
import shlex
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lmmkd.cli.groups import Format
from lmmkd.cluster import connected
from lmmkd.options import DataOptions
from lmmkd.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

    from lmmkd.data import Source
    from lmmkd.model.result import Model
    from lmmkd.model.rows import Origin
    from lmmkd.report.blocks import Block
    from lmmkd.study.workspace import Workspace

QUIET_SECONDS = 0.7  # work that is done by then shows no progress
LOG_SECONDS = 5.0  # between lines, where standard error is not a terminal
_LOCAL_OPTIONS = ("-o", "--output", "--scheduler", "--table")


@contextmanager
def workspace_for(data: DataOptions, scheduler: str | None = None) -> Iterator[Workspace]:
    from lmmkd.study.workspace import Workspace

    with progress_shown() as progress, connected(scheduler) as mapper:
        yield Workspace(data, mapper, progress)


@contextmanager
def progress_shown() -> Iterator[Progress]:
    with ExitStack() as stack:
        yield _Bars(stack) if sys.stderr.isatty() else _Lines()


class _Lines:
    def __init__(self) -> None:
        self.next = time.monotonic() + LOG_SECONDS / 2

    def __call__(self, label: str, done: int, total: int) -> None:
        if time.monotonic() >= self.next:
            self.next = time.monotonic() + LOG_SECONDS
            sys.stderr.write(f"{label}: {done:,} of {total:,}\n")


class _Bars:
    """A bar for each unfinished task. Rich is imported only once there is a wait."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack, self.visible_from = stack, time.monotonic() + QUIET_SECONDS
        self.bars: Any = None
        self.tasks: dict[str, Any] = {}

    def __call__(self, label: str, done: int, total: int) -> None:
        if self.bars is None:
            if time.monotonic() < self.visible_from or done >= total:
                return
            from rich import progress
            from rich.console import Console

            columns = (
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeElapsedColumn(),
            )
            self.bars = progress.Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self.stack.enter_context(self.bars)
        if label not in self.tasks:
            self.tasks[label] = self.bars.add_task(label)
        self.bars.update(self.tasks[label], completed=done, total=total)
        if done >= total:
            self.bars.remove_task(self.tasks.pop(label))


def about(source: Source | Origin) -> dict[str, Any]:
    return {"data": source.name, "selection": source.selection_label, "simulated": source.simulated}


def emit(
    output: Format,
    origin: dict[str, Any],
    result: dict[str, Any],
    blocks: Iterable[Block],
    table: pd.DataFrame | None = None,
    notes: Iterable[str] = (),
    published: Any = None,
) -> None:
    """Print one result in the chosen format. `origin` names the data, as `about` gives it.

    `--table` gets the same blocks, unless a result is `published` that has its own for a paper.
    """
    from lmmkd.formula import spread_option
    from lmmkd.report import blocks as view
    from lmmkd.report.export import to_csv, to_json
    from lmmkd.text import harmless

    notes, blocks = list(notes), list(blocks)
    heading = view.Paragraph(
        ": ".join(filter(None, [origin["data"], origin["selection"]])), "heading"
    )
    if output.table:
        from lmmkd.report.publication import files, results

        own, told = blocks, result.get("sentences", [])
        if published is not None:
            own, told = results.contents(published)
        said = {block.text for block in own if isinstance(block, view.Paragraph)}
        files.write(
            output.table, [heading, *own, *view.notes(n for n in notes if n not in said)], told
        )
        notes.append(f"Wrote {output.table}")
    if output.format == "table":
        from lmmkd.report.terminal import show

        show([heading, *blocks, *view.notes(notes)])
        return
    notes = list(dict.fromkeys([*result.get("notes", ()), *notes]))
    if output.format == "csv" and table is not None:
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
        sys.stdout.write(to_csv(table))
        if result.get("formula"):
            typed = result["formula"] + spread_option(result.get("spread"))
            notes.append(f"Fitted {result.get('label', typed)}")
        if origin["simulated"]:
            notes.append("These ratings are simulated.")
    else:
        sys.stdout.write(to_json(origin | result | {"notes": notes}))
    sys.stderr.writelines(f"Note: {harmless(note)}\n" for note in notes)


def emit_for(
    model: Model,
    output: Format,
    result: dict[str, Any],
    blocks: list[Block],
    table: Any,
    *notes: str,
    published: Any = None,
) -> None:
    """A result, with all that a reader should know of the model behind it."""
    from lmmkd.report.decisions_view import decision_notes

    kind = {"family": model.family, "link": model.link, "label": model.label}
    result = kind | result | {"decisions": model.decisions}
    about_model = [*model.origin.notes, *decision_notes(model.choices), *model.notes]
    emit(output, about(model.origin), result, blocks, table, [*about_model, *notes], published)


def command_line() -> str:
    """The command as typed, less what would tie a report to one machine: folders and addresses."""
    words, arguments = ["lmmkd"], iter(sys.argv[1:])
    for argument in arguments:
        if argument in _LOCAL_OPTIONS:
            next(arguments, None)
        elif not argument.startswith((*_LOCAL_OPTIONS, "--json")):
            words.append(_without_folders(argument))
    return shlex.join(words)


def _without_folders(argument: str) -> str:
    value = argument.partition("=")[2] if argument.startswith("--") else argument
    if value and os.path.lexists(value):
        return argument.removesuffix(value) + Path(value).resolve().name
    return argument

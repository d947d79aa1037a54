"""Blocks in a terminal. Users' text goes in as `Text`, so it is never read as markup."""

import os
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from lmmkd.report.blocks import Block, Paragraph, Table
from lmmkd.text import harmless

_STYLES = {"plain": "", "heading": "bold", "strong": "bold", "formula": "cyan", "note": "dim"}
UNWRAPPED = 10_000


def show(blocks: Iterable[Block]) -> None:
    """Print the blocks. Notes go to standard error, and a pipe gets lines that are not wrapped."""
    out, err = _console(stderr=False), _console(stderr=True)
    after_table = False
    for block in blocks:
        if isinstance(block, Table):
            if len(block.frame):
                _show_table(out, block)
                after_table = True
        elif block.style == "note":
            err.print(Text(f"Note: {harmless(block.text)}", _STYLES["note"]))
        else:
            if after_table:
                out.print()
            _show_paragraph(out, block)
            after_table = False


def _console(stderr: bool) -> Console:
    plain = bool(os.environ.get("NO_COLOR"))  # left to itself, Rich would keep bold and dim
    console = Console(stderr=stderr, highlight=False, color_system=None if plain else "auto")
    if not console.is_terminal:
        console.width = UNWRAPPED
    return console


def _show_paragraph(console: Console, paragraph: Paragraph) -> None:
    console.print(Text(harmless(paragraph.text), _STYLES[paragraph.style]))


def _show_table(console: Console, table: Table) -> None:
    shown = RichTable(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style=""
    )
    rows = table.rows
    for index, (heading, numeric) in enumerate(zip(table.headings, table.numeric, strict=True)):
        # On a narrow screen, labels give way and numbers stay whole.
        widest = max(len(row[index]) for row in rows)
        keep = numeric and not any(" " in row[index] for row in rows)
        shown.add_column(
            Text(harmless(heading)),
            justify="right" if numeric else "left",
            overflow="fold",
            no_wrap=keep,
            min_width=widest if keep else None,
        )
    for row in rows:
        shown.add_row(*(Text(harmless(cell)) for cell in row))
    console.print()
    _show_paragraph(console, Paragraph(table.title, "heading"))
    console.print(shown)
    if table.caption:
        _show_paragraph(console, Paragraph(table.caption, "note"))

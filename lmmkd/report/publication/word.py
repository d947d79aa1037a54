"""A document as a Word file."""

import io
import zipfile
from pathlib import Path
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Emu, Inches, Pt

from lmmkd.report.publication.document import LANDSCAPE, Document, Line, Sheet, Text, page_width

WRITER = "lmmkd"
_LETTER = Pt(5.4)  # about the width of one in a table
SHORT_TABLE = 20  # rows; it is kept on one page


def word(document: Document) -> bytes:
    file = docx.Document()
    file.core_properties.author = file.core_properties.last_modified_by = WRITER
    file.core_properties.comments = ""
    normal, page = file.styles["Normal"], file.sections[0]
    normal.font.name, normal.font.size = "Times New Roman", Pt(11)
    normal.paragraph_format.space_after = Pt(6)
    in_table = file.styles.add_style("Table Text", normal.type)
    in_table.base_style, in_table.font.size = normal, Pt(9)
    in_table.paragraph_format.space_before = in_table.paragraph_format.space_after = Pt(2)
    in_table.paragraph_format.line_spacing = 1
    if (room := page_width(document)) == LANDSCAPE:
        page.orientation = WD_ORIENT.LANDSCAPE
        page.page_width, page.page_height = page.page_height, page.page_width
    page.left_margin = page.right_margin = Inches(0.8)
    for part in document:
        if isinstance(part, Line):
            _write(file.add_paragraph(), part.text, is_heading=part.is_heading)
        else:
            _add_table(file, part, room, in_table.style_id)
    stream = io.BytesIO()
    file.save(stream)
    return stream.getvalue()


def is_ours(path: Path) -> bool:
    """A word processor puts its user's name in our place when it saves the file."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("docProps/core.xml") as properties:
            return f"lastModifiedBy>{WRITER}<".encode() in properties.read(10_000)
    except zipfile.BadZipFile, KeyError:
        return False


def _write(paragraph: Any, text: Text, *, is_heading: bool = False) -> None:
    for letters, italic in text:
        run = paragraph.add_run(letters)
        run.italic, run.bold = italic or None, is_heading or None
    if is_heading:
        paragraph.paragraph_format.keep_with_next = True
        paragraph.paragraph_format.space_before = Pt(14)


def _add_table(file: Any, sheet: Sheet, room: int, style_id: str) -> None:
    _write(file.add_paragraph(), [(f"Table {sheet.number}", False)], is_heading=True)
    title = file.add_paragraph()
    _write(title, [(sheet.title, True)])
    title.paragraph_format.keep_with_next = True

    table = file.add_table(0, len(sheet.numeric))
    table.autofit = False
    for column, width in zip(table.columns, sheet.widths(room), strict=True):
        column.width = Emu(int((width + 0.5) * _LETTER))
    rows = [sheet.headings, *([[(cell, False)] for cell in row] for row in sheet.rows)]
    for at, texts in enumerate(rows):
        row, rules = table.add_row(), ["top"] * (at == 0) + ["bottom"] * (at in (0, len(rows) - 1))
        if not at:  # it is repeated on each page
            row._tr.get_or_add_trPr().append(parse_xml(f"<w:tblHeader {nsdecls('w')}/>"))
        for cell, text, is_number in zip(row.cells, texts, sheet.numeric, strict=True):
            (paragraph,) = cell.paragraphs
            paragraph._p.style = style_id  # by name, each would search all the styles
            paragraph.paragraph_format.keep_with_next = len(rows) <= SHORT_TABLE or None
            _write(paragraph, text)
            if is_number:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            if rules:  # python-docx has no call for borders
                sides = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in rules)
                borders = parse_xml(f"<w:tcBorders {nsdecls('w')}>{sides}</w:tcBorders>")
                cell._tc.get_or_add_tcPr().append(borders)
    note = file.add_paragraph()
    note.paragraph_format.space_before = Pt(4)
    _write(note, sheet.note)

"""What a page is made of, beyond the blocks that a terminal can show too."""

from dataclasses import dataclass

from lmmkd.report.blocks import Block
from lmmkd.report.charts.style import Drawing
from lmmkd.study.findings import Finding


@dataclass(frozen=True)
class Chart:
    name: str  # part of its file's name, and never from a user
    drawing: Drawing
    caption: str
    colours: int = 32  # in its palette


@dataclass(frozen=True)
class Heading:
    text: str
    depth: int


@dataclass(frozen=True)
class Matrix:
    """The merge tests as a triangle: each pair's difference, its p, and whether it differs."""

    caption: str
    levels: list[str]
    cells: dict[tuple[str, str], tuple[str, str, bool]]


Part = Block | Chart | Heading | Matrix


@dataclass(frozen=True)
class Section:
    title: str
    parts: list[Part]
    finding: Finding | None = None

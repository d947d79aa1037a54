"""What a page is made of, beyond the blocks that a terminal can show too."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lmmkd.report.blocks import Block
from lmmkd.report.charts.style import Drawing

FULL_PALETTE = 256  # for charts whose colours blend


@dataclass(frozen=True)
class Chart:
    name: str  # part of its file's name, and never from a user
    drawing: Drawing
    caption: str  # how to read it
    alt: str  # what it shows, for someone who cannot see it
    colours: int = 32  # in its palette


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Answer:
    """The box that opens a section. Its first sentence stands out."""

    sentences: tuple[str, ...]
    verdict: str = ""
    meaning: str = ""  # of the verdict's word


@dataclass(frozen=True)
class Points:
    """A numbered list of statements, each with a line of detail and a command."""

    items: tuple[tuple[str, str, str], ...]


@dataclass(frozen=True, eq=False)
class Fold:
    """Parts that stay closed until the reader opens them, or prints. An empty one is left out."""

    title: str
    parts: list[Part]


type Part = Block | Chart | Heading | Answer | Points | Fold


@dataclass(frozen=True)
class Section:
    name: str  # a few words, for the contents and the pictures' files
    heading: str
    parts: list[Part]


def unfolded(parts: Iterable[Part]) -> Iterator[Part]:
    """Every part in reading order, with those inside folds."""
    for part in parts:
        yield from unfolded(part.parts) if isinstance(part, Fold) else [part]

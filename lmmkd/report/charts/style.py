"""What all charts share: colours, type, and how they are saved."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from PIL import Image

from lmmkd.atomic import replacing

# Okabe and Ito's colours, which people with any common colour blindness can tell apart. Markers
# repeat the distinction for print.
COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#7F7F7F",
    "#8C6D31",
)
MARKERS = "osD^vPX<>"
INK, MUTED, GRID = "#1F2933", "#667085", "#DDE1E6"
GUIDE: dict[str, Any] = {"color": MUTED, "linewidth": 0.9, "linestyle": "--"}  # a reference line
WIDTH = 6.4  # inches
PRINT_DPI = 300

type Drawing = Callable[[], Figure]

# Matplotlib's own font lacks Chinese, Japanese and Korean. These fill in, where installed.
_FALLBACK_FONTS = {"Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS"}
_NO_GLYPH = r"(?s)^(Glyph \d+|Matplotlib currently does not support).*"
_NO_FONT = (
    "Charts show some letters as boxes, for want of a font. For Chinese, Japanese and Korean, "
    "install Noto Sans CJK. The tables have every label whole."
)

STYLE: dict[Any, Any] = {
    "font.family": ["DejaVu Sans", *sorted(_FALLBACK_FONTS.intersection(get_font_names()))],
    "text.parse_math": False,  # a title such as "$1,000,000 Duck" is text
    "text.usetex": False,
    "font.size": 10,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": GRID,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "svg.hashsalt": "lmmkd",
    "pdf.fonttype": 42,
}
_NO_DATES = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


def figure(height: float, width: float = WIDTH) -> Figure:
    return Figure((width, height), layout="constrained")


def wrapped(label: object, width: int, lines: int = 2) -> str:
    """A label that keeps to its space."""
    words = "".join(char if char.isprintable() else " " for char in str(label))
    return textwrap.fill(words, width, max_lines=lines, placeholder="…")


@contextmanager
def _styled() -> Iterator[None]:
    """Matplotlib warns of each letter that it has no font for. Once is enough."""
    with mpl.rc_context(STYLE), warnings.catch_warnings(record=True) as caught:
        yield
    for message in {re.sub(_NO_GLYPH, _NO_FONT, str(warning.message)) for warning in caught}:
        warnings.warn(message, stacklevel=1)


def for_print(drawing: Drawing, kind: str) -> bytes:
    """A "png", "svg" or "pdf"."""
    picture = io.BytesIO()  # Matplotlib's PDF writer cannot recover from a write that fails.
    with _styled():
        drawing().savefig(picture, format=kind, dpi=PRINT_DPI, metadata=_NO_DATES[f".{kind}"])
    return picture.getvalue()


def save(drawing: Drawing, path: str | Path) -> None:
    picture = for_print(drawing, Path(path).suffix.lower()[1:])
    with replacing(path) as scratch:
        scratch.write_bytes(picture)


def small_png(drawing: Drawing, colours: int) -> tuple[bytes, tuple[int, int]]:
    """A PNG and its size in pixels. A palette makes it a third of the size, and looks the same."""
    with _styled():
        chart = drawing()
        chart.set_dpi(128)
        pixels, size = FigureCanvasAgg(chart).print_to_buffer()
    image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
    stream = io.BytesIO()
    indexed = image.quantize(colours, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    indexed.save(stream, "PNG", optimize=True)
    return stream.getvalue(), size

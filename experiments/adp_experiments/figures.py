"""Saves plots as PNG, PDF or SVG files."""

import io
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from adp_core.files import STAMP, FileKind, write_files

PLOT = FileKind("a plot of ADP's", f"Comment\0{STAMP}".encode(), (".png",))
VECTOR_PLOT = FileKind(
    "a plot of ADP's", rf"/Creator \({STAMP}\)|<dc:title>{STAMP}<".encode(), (".pdf", ".svg")
)


def rendered(figure: Figure, suffix: str, dots_per_inch: int | None = None) -> bytes:
    """The content of a file whose name ends in `suffix`."""
    image, metadata = io.BytesIO(), {"Comment" if suffix in PLOT.suffixes else "Creator": STAMP}
    figure.savefig(image, format=suffix[1:], dpi=dots_per_inch, metadata=metadata)
    return image.getvalue()


def write_figures(figures: Mapping[Path, Figure], dots_per_inch: int) -> None:
    """As PNG."""
    write_files({path: rendered(figure, ".png", dots_per_inch) for path, figure in figures.items()})

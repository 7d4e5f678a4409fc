"""Saves plots as PNG files."""

import io
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from adp_core.files import STAMP, FileKind, write_files

PLOT = FileKind("a plot of ADP's", f"Comment\0{STAMP}".encode(), (".png",))


def write_figures(figures: Mapping[Path, Figure], dots_per_inch: int) -> None:
    images = {path: io.BytesIO() for path in figures}
    for path, figure in figures.items():
        figure.savefig(images[path], format="png", dpi=dots_per_inch, metadata={"Comment": STAMP})
    write_files({path: image.getvalue() for path, image in images.items()})

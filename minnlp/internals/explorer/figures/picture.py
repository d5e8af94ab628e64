"""A matplotlib figure that saves itself whole and shows in a notebook, with no pyplot and no display."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minnlp.data.files import atomic_path
from minnlp.errors import UsageError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".pdf", ".svg")
MOST_PIXELS = 12_000  # along a side
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # "$5 or $6" is not a formula
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "font.size": 9,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",  # text stays text
}


@dataclass(frozen=True)
class Picture:
    """A matplotlib `figure` that shows inline in Jupyter."""

    figure: "Figure"

    def save(self, path: str | Path, dpi: int = 200) -> None:
        """Write a PNG, PDF or SVG file, as the name ends."""
        suffix = Path(path).suffix.lower()
        if suffix not in FORMATS:
            raise UsageError(f"{path}: a figure's name must end in one of {', '.join(FORMATS)}")
        with atomic_path(path) as scratch:
            scratch.write_bytes(self._render(suffix[1:], dpi))

    def _repr_png_(self) -> bytes:
        return self._render("png", dpi=100)

    def _render(self, format: str, dpi: int) -> bytes:
        rendered, dpi = io.BytesIO(), min(dpi, int(MOST_PIXELS / max(self.figure.get_size_inches())))
        with styled():
            self.figure.savefig(rendered, format=format, dpi=dpi, bbox_inches="tight")
        return rendered.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    import matplotlib

    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # fonts lack scripts
        yield


@contextmanager
def drawing(width: float, height: float) -> Iterator["Figure"]:
    """A figure whose axes fill these inches. Labels lie outside, and saving makes room for them."""
    from matplotlib.figure import Figure

    with styled():
        figure = Figure((width, height))
        figure.subplots_adjust(left=0, bottom=0, right=1, top=1)
        yield figure

"""`explore`, and the page that it returns."""

import html
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minnlp.data.files import write_text
from minnlp.errors import require
from minnlp.internals.explorer.document import document
from minnlp.internals.explorer.figures import FIGURES
from minnlp.internals.explorer.figures.picture import FORMATS, Picture
from minnlp.internals.explorer.findings import Findings, investigate

if TYPE_CHECKING:
    from minnlp.api import Pipeline
VIEWS = tuple(FIGURES)
PAGE_FORMATS = (".html", ".htm", "")


@dataclass(frozen=True, eq=False, repr=False)
class Page:
    """What `explore` found. It shows inline in Jupyter, and saves as a web page or as figures."""

    prompt: str
    findings: Findings
    views: tuple[str, ...] = VIEWS

    def only(self, *views: str) -> "Page":
        """The same page with just these views."""
        check_views(*views)
        return replace(self, views=tuple(dict.fromkeys(views)))

    def html(self) -> str:
        """The whole page, which needs no other file."""
        return document(self.prompt, self.findings, self.views)

    def save(self, path: str | Path) -> None:
        """Write the page or, if the name ends in .png, .pdf or .svg, a figure of its first view."""
        suffix = Path(path).suffix.lower()
        require({f"{path}: the name must end in .html, .png, .pdf or .svg": suffix in PAGE_FORMATS + FORMATS})
        if suffix in FORMATS:
            self.plot(self.views[0]).save(path)
        else:
            write_text(path, self.html())

    def plot(self, view: str, **options: Any) -> Picture:
        """A view as a figure. The options are those of its function in figures/."""
        check_views(view)
        return FIGURES[view](self.findings, **options)

    def __repr__(self) -> str:
        return f"Page({self.prompt!r} → {self.findings.text!r})"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles, names and keys apart from the notebook's and from other pages'.
        return (
            f'<iframe title="minnlp explorer" sandbox="allow-scripts" allow="fullscreen *" '
            f'style="width: 100%; aspect-ratio: 16 / 9; min-height: 480px; border: 1px solid #cdd5df" '
            f'srcdoc="{html.escape(self.html())}"></iframe>'
        )


def explore(t5: "Pipeline", prompt: str, **settings: Any) -> Page:
    """Generate from the prompt, with the settings of `generate`, and look inside. Edits in force apply."""
    title = f"(edited model) {prompt}" if t5.read_only_model.hook.function else prompt
    return Page(title, investigate(t5, prompt, **settings))


def check_views(*views: str) -> None:
    known = ", ".join(VIEWS)
    require({f"name a view: {known}": bool(views)})
    require({f"there is no view {view!r}; choose from {known}": view in VIEWS for view in views})

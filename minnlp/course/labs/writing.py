"""From the labs' text to Jupyter notebooks."""

from pathlib import Path

import jupytext

from minnlp.course.notebook import KERNEL, numbered
from minnlp.data.files import make_folder, write_text

SOURCES = Path(__file__).parent / "notebooks"


def write_labs(folder: Path) -> dict[Path, bool]:
    """No file is overwritten. Returns each lab's path, and whether it holds this version, untouched."""
    make_folder(folder)
    are_current = {}
    for source in sorted(SOURCES.glob("*.py")):
        notebook = jupytext.reads(source.read_text(encoding="utf-8"), "py:percent")
        notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
        path, text = folder / f"{source.stem}.ipynb", numbered(notebook)
        if not path.exists():
            write_text(path, text)
        are_current[path] = path.read_bytes() == text.encode()
    return are_current

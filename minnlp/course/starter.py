"""A line in a student's files that says which source they were cut from.

Their code calls the rest of that source by name, so another version of it may fail correct work.
"""

import hashlib
import json
import re
from collections.abc import Iterable

from minnlp.course.checker.imports import Sources
from minnlp.course.checker.recording import PACKAGE, Exercise

LINE = "# Starter {}. Keep this line: it tells the grader which version you were given.\n"
STAMP = re.compile(r"# Starter ([0-9a-f]{12})\b")
PACKAGE_FILE = f"{PACKAGE}/__init__.py"


def stamped(solution: Sources, exercises: list[Exercise]) -> Sources:
    """Each exercise's file gets the line too, since it may be handed in alone."""
    library = {path: text for path, text in solution.items() if path.startswith(f"{PACKAGE}/")}
    digest = hashlib.sha256(json.dumps(library, sort_keys=True).encode()).hexdigest()
    paths = [PACKAGE_FILE, *(exercise.path for exercise in exercises)]
    return solution | {path: LINE.format(digest[:12]) + solution[path] for path in paths}


def starters_of(texts: Iterable[str]) -> set[str]:
    """The starters that these files name. Those that minnlp 0.2.0 made name none."""
    return {starter for text in texts for starter in STAMP.findall(text)}

"""Canvas's "Download Submissions", which puts the files of a whole class side by side.

The names follow lib/content_zipper.rb in Canvas's source: STUDENT[_LATE]_USER_FILE_NAME, where USER and FILE
are ids. In anonymous grading, they start with [LATE_]anon_CODE instead.
"""

import re
import shutil
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from minnlp.course.handed_in import is_code
from minnlp.errors import MinnlpWarning

NAME = re.compile(
    r"(?P<student>(?:LATE_)?anon_(?P<code>[A-Za-z0-9]{5})|[^.]*?_(?P<user>\d+))"
    r"_(?:(?P<id>\d+)_(?P<name>.+)|(?P<page>(?:text|link)\.html))"  # a page is a typed answer or a link
)
# Canvas numbers a name that the student has uploaded before, and from the eighth time it adds a UUID.
REPEAT = re.compile(r"-(?:\d+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?=\.\w+$)")


class Upload(NamedTuple):
    id: int  # later uploads have higher ones
    user: str
    student: str  # with LATE and the user's id, as Canvas wrote it
    name: str  # as the student had it
    path: Path


def as_upload(path: Path) -> Upload | None:
    if not (path.is_file() and (found := NAME.fullmatch(path.name))):
        return None
    name = REPEAT.sub("", found["name"] or found["page"]).lstrip(".") or "file"
    return Upload(int(found["id"] or 0), found["code"] or found["user"], found["student"], name, path)


def sort_into_folders(uploads: Iterable[Upload], scratch: Path) -> list[Path]:
    """A folder for each student. Of files with one name, the latest lies at the top, and so is graded."""
    folders: dict[str, Path] = {}
    for upload in sorted(uploads, reverse=True):
        place = top = folders.setdefault(upload.user, scratch / upload.student)
        while (place / upload.name).exists():
            place /= "earlier"
        place.mkdir(parents=True, exist_ok=True)
        if not is_code(upload.path):
            (place / upload.name).touch()  # so that a reason can say what was handed in
            continue
        shutil.copyfile(upload.path, place / upload.name)
        if place != top:
            message = f"{upload.path.name}: counts only for exercises that the later {upload.name} lacks"
            warnings.warn(message, MinnlpWarning, stacklevel=2)
    return sorted(folders.values())

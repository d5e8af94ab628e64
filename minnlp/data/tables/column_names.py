"""What people call their columns."""

import re

from minnlp.data.languages import CODES
from minnlp.data.tables.rows import fold

SOURCE_NAMES = ("source", "input", "src")
TARGET_NAMES = ("target", "output", "tgt", "trg")
TASK_SOURCE_NAMES = ("article", "document", "question", "prompt", "original", "text")
TASK_TARGET_NAMES = ("highlights", "summary", "answer", "completion", "translation")
OTHER_NAMES = "id label labels class category topic sentiment title description sentence content body review"
COMMON_NAMES = {*SOURCE_NAMES, *TARGET_NAMES, *TASK_SOURCE_NAMES, *TASK_TARGET_NAMES, *OTHER_NAMES.split()}
REGION = re.compile(r"(?<=[a-z]{2})[-_][A-Z]{2}$")


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", fold(name))


def language_of(name: str) -> str | None:
    """The code "ro" for "ro", "ro_RO", "translation.ro" or "Romanian text"; None for other names."""
    words = words_of(name)
    if len(words) > 1 and words[-2] in CODES:
        words = words_of(REGION.sub("", name))
    codes = {CODES.get(word) for word in words if word not in COMMON_NAMES}
    return codes.pop() if len(codes) == 1 else None


def is_common_name(name: str) -> bool:
    words = words_of(name)
    return bool(words) and (COMMON_NAMES.issuperset(words) or language_of(name) is not None)

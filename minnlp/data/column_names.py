"""What people call their columns."""

import re

from minnlp.data.rows import fold

SOURCE_NAMES = ("source", "input", "src")
TARGET_NAMES = ("target", "output", "tgt", "trg")
TASK_SOURCE_NAMES = ("article", "document", "question", "prompt", "original", "text")
TASK_TARGET_NAMES = ("highlights", "summary", "answer", "completion", "translation")
OTHER_NAMES = "id label labels class category topic sentiment title description sentence content body review"
COMMON_NAMES = {*SOURCE_NAMES, *TARGET_NAMES, *TASK_SOURCE_NAMES, *TASK_TARGET_NAMES, *OTHER_NAMES.split()}

# Indonesian and Norwegian go by three letters here: a column "id" or "no" holds row numbers.
LANGUAGES = """
    ar:arabic bg:bulgarian bn:bengali ca:catalan cs:czech cy:welsh da:danish de:german el:greek en:english
    es:spanish et:estonian eu:basque fa:persian fi:finnish fr:french ga:irish gu:gujarati he:hebrew
    hi:hindi hr:croatian hu:hungarian ind:indonesian is:icelandic it:italian ja:japanese kk:kazakh
    ko:korean la:latin lt:lithuanian lv:latvian mt:maltese nl:dutch nor:norwegian pl:polish pt:portuguese
    ro:romanian ru:russian sk:slovak sl:slovenian sq:albanian sr:serbian sv:swedish sw:swahili ta:tamil
    th:thai tr:turkish uk:ukrainian ur:urdu vi:vietnamese zh:chinese
"""
CODES = {word: code for code, name in re.findall(r"(\w+):(\w+)", LANGUAGES) for word in (code, name)}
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

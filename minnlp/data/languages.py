"""Languages' codes and English names."""

import re

# Indonesian and Norwegian go by three letters here: a column "id" or "no" holds row numbers.
_LISTED = """
    ar:arabic bg:bulgarian bn:bengali ca:catalan cs:czech cy:welsh da:danish de:german el:greek en:english
    es:spanish et:estonian eu:basque fa:persian fi:finnish fr:french ga:irish gu:gujarati he:hebrew
    hi:hindi hr:croatian hu:hungarian ind:indonesian is:icelandic it:italian ja:japanese kk:kazakh
    ko:korean la:latin lt:lithuanian lv:latvian mt:maltese nl:dutch nor:norwegian pl:polish pt:portuguese
    ro:romanian ru:russian sk:slovak sl:slovenian sq:albanian sr:serbian sv:swedish sw:swahili ta:tamil
    th:thai tr:turkish uk:ukrainian ur:urdu vi:vietnamese zh:chinese
"""
NAMES: dict[str, str] = dict(re.findall(r"(\w+):(\w+)", _LISTED))
CODES = {word: code for code, name in NAMES.items() for word in (code, name)}

"""gettext catalogues and templates, read by Babel. Only empty msgstrs and the header are written."""

import gettext
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from babel import UnknownLocaleError
from babel.messages import Catalog, Message
from babel.messages.plurals import get_plural
from babel.messages.pofile import PoFileError, PoFileParser, normalize

from minnlp.errors import MinnlpError
from minnlp.translation.formats import text
from minnlp.translation.formats.access_keys import with_mark_of, without_mark
from minnlp.translation.formats.format_strings import with_placeholders_of
from minnlp.translation.formats.lines import Line, lines_of
from minnlp.translation.prose import Part, Passage

MARK = "# Machine translation"  # and not "fuzzy", since programs ignore fuzzy messages
UTF_8 = {
    "MIME-Version": "1.0",
    "Content-Type": "text/plain; charset=UTF-8",
    "Content-Transfer-Encoding": "8bit",
}
MAX_PLURAL_FORMS = 6
LINE = re.compile(r'\s*(?:#.*|(?:msg(?:ctxt|id|id_plural|str(?:\[\d\])?) +)?"(?:[^"\\]|\\.)*+"\s*)?')
ENTRY_GOES_ON = re.compile(r'\s*(?:"|msgid_plural|msgstr)')
ABOVE_MSGID = re.compile(r"\s*(?:#(?!~)|msgctxt)")
RARE_ESCAPE = re.compile(r'(?<!\\)(?:\\\\)*\\[^\\"ntr]')  # such as \033, which Babel does not decode
PLURAL_FORMS = re.compile(r"nplurals\s*=\s*([1-6])\s*;\s*plural\s*=([^;]+)")


class Entry(NamedTuple):
    message: Message
    above: list[Line]  # its comments and context
    msgid: list[Line]
    msgstr: list[Line]


class Messages(Catalog):
    """Collects every message as it is written, where a Catalog would merge them and rewrite the header."""

    num_plurals = MAX_PLURAL_FORMS

    def __init__(self) -> None:
        super().__init__()
        self.in_order: list[Message] = []

    def __setitem__(self, id: Any, message: Message) -> None:
        self.in_order.append(message)


def split(document: str, language: str | None = None) -> list[Part]:
    lines = lines_of(document)
    entries = list(entries_of(lines))
    if not entries:
        return [document]
    line_end = lines[0].end or "\n"
    header = next((entry for entry in entries if not entry.message.id and not entry.message.context), None)
    fields = fields_of(header)
    completed = complete(fields, language, entries) if language else fields
    parts: list[Part] = [line.text + line.end for line in lines]

    def put(old: list[Line], new: Part) -> None:
        parts[old[0].number - 1 : old[-1].number] = [new, *[""] * (len(old) - 1)]

    for entry in entries:
        if needs_filling(entry):
            put([*entry.above, *entry.msgid, *entry.msgstr], filled(entry, completed, line_end))
    if completed != fields:
        msgstr = statement(
            "msgstr", "".join(f"{name}: {value}\n" for name, value in completed.items()), line_end
        )
        if header:
            put(header.msgstr, msgstr + header.msgstr[-1].end)
        else:
            parts.insert(0, f'msgid ""{line_end}{msgstr}{line_end}{line_end}')
    return parts


def entries_of(lines: list[Line]) -> Iterator[Entry]:
    if wrong := next((line for line in lines if not LINE.fullmatch(line.text)), None):
        raise MinnlpError(f"line {wrong.number}: not a comment or a whole quoted string; correct this line")
    messages = Messages()
    try:
        PoFileParser(messages, ignore_obsolete=True, abort_invalid=True).parse(line.text for line in lines)
    except PoFileError as error:
        reason = str(error).rpartition(" on ")[0][:80]
        raise MinnlpError(f"line {error.lineno + 1}: {reason}; correct this line") from error
    for message in messages.in_order:
        if message.lineno and lines[message.lineno - 1].text.lstrip().startswith("msgid"):
            yield entry_at(message, message.lineno - 1, lines)


def entry_at(message: Message, msgid: int, lines: list[Line]) -> Entry:
    first, end = msgid, msgid + 1
    while message.context and first and not lines[first].text.lstrip().startswith("msgctxt"):
        first -= 1
    while first and ABOVE_MSGID.match(lines[first - 1].text):
        first -= 1
    msgstr = None
    for index in range(end, len(lines)):
        if ENTRY_GOES_ON.match(lines[index].text):
            end = index + 1
            msgstr = msgstr or (index if lines[index].text.lstrip().startswith("msgstr") else None)
        elif lines[index].text.strip():
            break
    return Entry(message, lines[first:msgid], lines[msgid:msgstr], lines[msgstr:end])


def fields_of(header: Entry | None) -> dict[str, str]:
    lines = str(header.message.string).split("\n") if header else []
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines if line)}


def complete(fields: dict[str, str], language: str, entries: list[Entry]) -> dict[str, str]:
    """The header with what gettext needs to use the file: its language, encoding and plural forms."""
    written = fields.get("Language", "")
    is_same = re.split("[-_@]", written.lower())[0] == re.split("[-_@]", language.lower())[0]
    if written and not is_same and any(entry.message.id and any(strings_of(entry)) for entry in entries):
        raise MinnlpError(
            f"holds translations into {written!r}, not {language!r}; start from the .pot template"
        )
    needed = {} if is_same else {"Language": language}
    if "charset=utf-8" not in fields.get("Content-Type", "").lower():
        needed |= UTF_8
    if (written and not is_same) or not PLURAL_FORMS.match(fields.get("Plural-Forms", "")):
        has_plurals = any(entry.message.pluralizable for entry in entries)
        if has_plurals or "Plural-Forms" in fields:
            needed["Plural-Forms"] = plural_forms_of(language)
    return fields | needed


def plural_forms_of(language: str) -> str:
    try:
        return get_plural(language.replace("-", "_")).plural_forms
    except (UnknownLocaleError, ValueError) as error:
        raise MinnlpError(
            f"the plural forms of {language!r} are unknown; add a Plural-Forms header"
        ) from error


def strings_of(entry: Entry) -> list[str]:
    strings = entry.message.string or ""
    return [strings] if isinstance(strings, str) else list(strings)


def needs_filling(entry: Entry) -> bool:
    written = sum(line.text.lstrip().startswith("msgstr") for line in entry.msgstr)
    if entry.message.id in ("", "translator-credits") or all(strings_of(entry)[:written]):
        return False
    return not any(RARE_ESCAPE.search(line.text) for line in [*entry.msgid, *entry.msgstr])


def filled(entry: Entry, header: dict[str, str], line_end: str) -> Passage:
    ids = [entry.message.id] if isinstance(entry.message.id, str) else list(entry.message.id)
    flags = " ".join(line.text for line in entry.above if line.text.lstrip().startswith("#,"))
    rule = PLURAL_FORMS.match(header.get("Plural-Forms", "")) or PLURAL_FORMS.match("nplurals=2; plural=n!=1")
    assert rule
    forms = forms_of(ids, int(rule[1]), rule[2])

    def write(translated: list[str]) -> str:
        translations = [
            with_placeholders_of(id, with_newlines_of(id, with_mark_of(id, string)), flags)
            for id, string in zip(ids, translated, strict=True)
        ]
        unchanged = "".join(line.text + line.end for line in [*entry.above, *entry.msgid])
        if translations == ids:  # gettext shows the msgid anyway, and people see that work is left
            return unchanged + "".join(line.text + line.end for line in entry.msgstr)
        statements = [
            statement(f"msgstr[{index}]" if len(ids) > 1 else "msgstr", old or translations[form], line_end)
            for index, (old, form) in enumerate(zip(strings_of(entry), forms, strict=False))
        ]
        return MARK + line_end + unchanged + line_end.join(statements) + entry.msgstr[-1].end

    return text.embedded([without_mark(id) for id in ids], entry.msgid[0].number, write)


def forms_of(ids: list[str], count: int, expression: str) -> list[int]:
    """For each msgstr, 0 if it translates the msgid and 1 if the msgid_plural."""
    if len(ids) == 1:
        return [0]
    form_of = plural_rule(expression)
    # A form that also serves 21, as in Russian, must show the number, which "One file" does not.
    has_singular = form_of(1) != form_of(2) and (
        form_of(1) != form_of(21) or ids[0].count("%") == ids[1].count("%")
    )
    return [0 if has_singular and form == form_of(1) else 1 for form in range(count)]


@cache
def plural_rule(expression: str) -> Callable[[int], int]:
    try:
        return gettext.c2py(expression.strip())
    except ValueError as error:
        raise MinnlpError(f"the header's Plural-Forms is wrong ({error}); correct or remove it") from error


def with_newlines_of(message: str, translation: str) -> str:
    """msgfmt refuses a translation that does not start and end with a newline just where its msgid does."""
    before, _, after = message.partition(message.strip("\n") or "\0")
    return before + translation.strip("\n") + after


def statement(keyword: str, string: str, line_end: str) -> str:
    return f"{keyword} {normalize(string)}".replace("\n", line_end)

"""What markup, code and placeholders look like in plain text."""

import regex

from minnlp.data.sentences import OPENERS

DEEPEST = 50  # tags that are open at once


def nested_braces(depth: int) -> str:
    inside = rf"(?:[^{{}}]++|{nested_braces(depth - 1)})" if depth > 1 else "[^{}]"
    return rf"\{{{inside}*+\}}"


BRACES = regex.compile(nested_braces(8))  # {name}, {{ customer.name }}, {price:.2f}, and ICU messages
ENTITY = regex.compile(r"&(?:[A-Za-z]\w{1,30}|#\d{1,7}|#[xX][\da-fA-F]{1,6});")
SYMBOLS = regex.compile(r"(?:(?=[\p{So}\p{Extended_Pictographic}]|[\d#*]\ufe0f)(?![°®])\X)+")
CONVERSION = (
    r"[-+#0']*(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?))?(?:<\w+>|(?:hh|ll|[hlLqjzt])?[A-Za-z@])"
)
URL_END = r"""(?:\([^\s()<>]*\)|[^\s()<>"“”`])*(?:\([^\s()<>]*\)|[^\s()<>"“”`.,;:!?'’*\]])"""

COMMON = "|".join(sorted(OPENERS)).lower()  # "home.then" only lacks a space

KINDS = {
    "code": r"(?<![`\w])(?P<ticks>`+)(?!`)(?:[^`]|(?!(?P=ticks))`){1,2000}+(?P=ticks)(?!')",
    "comment": r"<!--.{0,2000}?-->|<(?:https?|mailto):[^\s<>]+>|<[\w.+-]+@[\w.-]+>",
    "tag": r"""</?(?P<name>[A-Za-z][\w:.-]*+)(?:\s(?:"[^"<]*+"|'[^'<]*+'|[^<>"'])*+)?/?>""",
    "bracket": r"!?\[|\](?:\((?:[^\s()]|\([^\s()]*+\))*+(?: \"[^\"]*+\")?\))",  # the two ends of a link
    "url": rf"\b(?:[a-z][a-z+]{{1,15}}://|mailto:|www\.){URL_END}",
    "address": r"(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+|(?<![\w&])[@#][^\W\d]\w+",
    "braces": rf"[$%#]?{BRACES.pattern}",
    "printf": rf"%%|(?<![\d%])%(?:\(\w+\)|\d+\$)?{CONVERSION}(?:[A-Za-z]{{1,2}}\b)?|(?<!\d)%\d\b",
    "variable": r"\$[A-Za-z_]\w*|\$\(\w+\)",
    "escape": r"(?:\\[nrt])+",
    "entity": ENTITY.pattern,
    "path": r"(?<![\w/.\\~])(?:(?:~|\.\.?)?/(?=[.\p{L}])|\\\\)[\w./\\~+-]*[\w/\\]",
    "windows_path": r"\b[A-Za-z]:\\(?:[\w.-]++(?: [\w.()-]++){0,2}\\)*(?:[\w.~+-]*\w)?",
    "relative_path": r"(?<![\w/.-])(?:[\w.-]++/)++(?:[\w.-]+\.[a-z]\w*|(?=[\s,;)]|$))",
    "file": rf"(?<![\w/.-])[\w-]{{2,}}+(?:\.[\w-]++)*?\.(?!(?:{COMMON})\b)[a-z][a-z\d]{{1,10}}\b"
    r"(?:/[\w./?=&%#+~-]*[\w/])?(?:\(\))?",  # or a domain, or a dotted name
    "option": r"(?<![\w-])(?:--[a-z][\w-]*(?:=[^\s,;]*\w)?|-[A-Za-z]\b(?!-))",
    "identifier": r"\b[^\W_]++(?:_++[^\W_]++)++(?:\(\))?|\b\w++\(\)",
    "emphasis": r"\*{1,3}|(?<!\w)_{1,2}|_{1,2}(?!\w)|~~",
    "symbols": rf"{SYMBOLS.pattern}|(?P<mark>[-+=#!?~])(?P=mark){{5,}}",  # T5 cannot count so many
}
MARKUP = regex.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in KINDS.items()))
MAY_HOLD_MARKUP = regex.compile(r"""[^\p{L}\d\s.,;:!?'"’“”)-]|\.\p{Ll}|(?<!\w)-\S""")  # most prose holds none

POSITIONAL = regex.compile(rf"^%(?!\d+\$){CONVERSION}|^\{{(?:[:!][^{{}}]*)?\}}")
NUMERIC = regex.compile(
    r"#|%(?:\(\w+\)|\d+\$)?[-+#0'\d.*hlLqjzt]*(?:[diuf]|<PRI[diu]\w+>)|\{[^{}]*:[^{}]*[df]\}"
    r"|\{+\s*(?:n|num\w*|\w*(?:count|Count|total|amount))\s*\}+"
)
BARE_TAG = regex.compile(r"</?[\w:. -]+>")
BLOCK_TAG = regex.compile(r"(?i)</?(?:p|div|li|[uod]l|d[td]|t[dhr]|h[1-6r]|table|title|option|button)\b")
LINE_BREAK = regex.compile(r"(?i)^<br\b|\n|^\\[nrt]")
ICU_CHOICE = regex.compile(r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,")
ICU_NUMBER = regex.compile(rf"{BRACES.pattern}(*SKIP)(*FAIL)|(#)")  # one inside braces is another's

ENCLOSED = regex.compile(r"\[[^][]*\]|\([^()]*\)")
# What opens a heading, a quotation, an item of a list or a speaker's turn.
LEADING_MARK = regex.compile(
    r"(?:(?:#{1,6}|[-–—*+•·>]+|\[[ xX]\])\s+|-(?=\p{Lu})"
    r"|(?:\d{1,3}(?:\.\d{1,3})*[.)]|\(?[a-z]\)|[a-z]\.|[IVX]{1,4}\.|\([ivx]+\))\s+|\(\d{1,3}\)\s*)+"
)


def role_of(match: regex.Match[str]) -> tuple[str, bool, bool]:
    """The name that a match shares with its partner, whether it may open a pair, and whether close one."""
    text = match[0]
    if match["tag"]:
        is_closing = text.startswith("</")
        return match["name"].lower(), not is_closing and not text.endswith("/>"), is_closing
    if match["bracket"]:
        return "[", text.endswith("["), text.startswith("]")
    if match["emphasis"]:
        before, after = (
            match.string[match.start() - 1 : match.start()],
            match.string[match.end() : match.end() + 1],
        )
        return text, bool(after.strip()) and not before.isalnum(), bool(before.strip())
    return "", False, False

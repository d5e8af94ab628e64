"""A translated message is given to printf or `str.format`, where one stray `%` or `{` can crash a program."""

import re
from collections import Counter

WIDTH = r"(?:\d+|\*(?:\d+\$)?)?"
PRINTF = rf"%(?:\d+\$|\([^()]*\))?[-+#0' ]*+{WIDTH}(?:\.{WIDTH})?[hlLqjzt]*(?:<\w+>|[A-Za-z%@])"
BRACES = r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*\})*\}"
# For each family of gettext's flags: its placeholders, and its special characters with their safe spellings.
SYNTAXES = {
    r"(?:python-brace|csharp|rust)-format": (BRACES, {"{": "{{", "}": "}}"}),
    r"(?:perl-brace|java)-format": (BRACES, {"{": "(", "}": ")"}),
    r"(?:qt|qt-plural|kde|boost)-format": (r"%L?(?:\d+|n)%?", {"%": "％"}),
    r"sh-format": (r"\$\w+|\$\{\w+\}", {"$": "＄"}),
    r"(?:c|objc|python|php|perl|ruby|javascript|java-printf|awk|lua|tcl|go)-format": (PRINTF, {"%": "%%"}),
}
UNNAMED = re.compile(r"%(?!\d+\$|\(|%|L?\d+%?$)|\{[:!}]")


def with_placeholders_of(message: str, translation: str, flags: str) -> str:
    """The translation with its stray marks escaped, or the message itself if their placeholders differ."""
    for flag, (placeholder, escapes) in SYNTAXES.items():
        if re.search(rf"[ ,]{flag}", flags) and translation != message:
            pattern = re.compile(f"{placeholder}|[{''.join(escapes)}]")
            expected = pattern.findall(message)
            translation = escape_strays(translation, pattern, Counter(expected), escapes)
            if arguments(pattern.findall(translation), escapes) != arguments(expected, escapes):
                return message
    return translation


def escape_strays(
    text: str, pattern: re.Pattern[str], expected: Counter[str], escapes: dict[str, str]
) -> str:
    def escape(found: re.Match[str]) -> str:
        expected[found[0]] -= 1
        is_safe = expected[found[0]] >= 0 or found[0] in escapes.values()
        return found[0] if is_safe else found[0].translate(str.maketrans(escapes))

    return pattern.sub(escape, text)


def arguments(placeholders: list[str], escapes: dict[str, str]) -> list[str]:
    """Those with neither a name nor a number take their arguments in order. The others may move."""
    real = [placeholder for placeholder in placeholders if placeholder not in escapes.values()]
    return sorted(real, key=lambda placeholder: "" if UNNAMED.match(placeholder) else placeholder)

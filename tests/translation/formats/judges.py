"""The structure of a document, as seen by other parsers than the ones that the formats use."""

import csv
import io
import re
from collections import Counter

import lxml.html
from babel.messages.pofile import read_po
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin
from mdit_py_plugins.tasklists import tasklists_plugin

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKDOWN.use(front_matter_plugin).use(tasklists_plugin)
MARKDOWN.use(footnote_plugin, inline=False, move_to_end=False)
TRANSLATED_ATTRIBUTES = {"alt", "title", "placeholder", "aria-label", "content", "value", "label"}
KEPT = {"script", "style", "pre", "code", "kbd", "textarea"}
INLINE = {"a", "b", "i", "em", "strong", "del", "span", "code", "kbd", "img", "br", "input", "sup"}


def html_structure(text):
    """The blocks in order with their depths, and the inline elements, which may move, in any order."""
    blocks, inline = [], Counter()
    for element in lxml.html.document_fromstring(f"<html><body>{text}".replace("<s>", "<del>")).iter():
        name = element.tag if isinstance(element.tag, str) else "comment"
        attributes = [
            (key, "" if key in TRANSLATED_ATTRIBUTES else value) for key, value in element.attrib.items()
        ]
        is_kept = name in KEPT or element.get("translate") == "no"
        described = name, tuple(attributes), element.text_content() if is_kept else ""
        if name in INLINE or name == "comment":
            inline[described] += 1
        else:
            blocks.append((described, sum(parent.tag not in INLINE for parent in element.iterancestors())))
    return blocks, inline


def markdown_structure(text):
    return html_structure(MARKDOWN.render(text).replace("</s>", "</del>"))


def subtitle_structure(text):
    """Each cue's number, times and tags. An empty line or an arrow inside a cue would make another."""
    blocks = re.split(r"\n\n+", text.replace("\r\n", "\n").strip())
    tags = [sorted(re.findall(r"</?\w[^<>]*>", block)) for block in blocks]
    return [block.split("\n")[:2] for block in blocks], tags, text.count("-->")


def catalogue_structure(text):
    messages = read_po(io.StringIO(text.lstrip("\ufeff")), abort_invalid=True)
    return [(message.id, message.context, message.string == "Schon da") for message in messages]


def table_structure(text):
    """All but the second column, and whether that holds a formula."""
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=re.search("[,;\t]", text)[0], strict=True)
    return [(first, second.lstrip().startswith(tuple("=+-@")), rest) for first, second, *rest in rows]


def line_ends(text):
    return re.findall(r"\r?\n", text)


JUDGES = {
    "lines": line_ends,
    "text": line_ends,
    "markdown": markdown_structure,
    "html": html_structure,
    "srt": subtitle_structure,
    "vtt": subtitle_structure,
    "po": catalogue_structure,
    "table": table_structure,
}

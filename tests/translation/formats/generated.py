"""Random documents of each format."""

import csv
import io
import textwrap

WORDS = "the a small house garden opens today and we sell old bread on Monday".split()  # noqa: SIM905
MARKDOWN_INLINE = """*{}*|**{}**|_{}_|~~{}~~|***{}***|[{}](/u)|[{}](/u "a title")|[{}][ref]|[ref]|[ref][]
    |`co*de`|$x_1$|![{}](p.png)|[![{}](b.svg)](/ci)|<b>{}</b>|<kbd>Ctrl</kbd>|<http://a.b>|https://a.b/c_d
    |&amp;|caf&eacute;|\\*|note[^1]|<img alt="{}">|snake_case|ß🍕"""
HTML_INLINE = """<b>{}</b>|<a href="/u" title="a title">{}</a>|<i><b>{}</b> too</i>|<code>x <b>y</b></code>
    |<br>|&lt;|<img src=p.png alt=Green>|<span translate="no">{}</span>|<!-- note -->|&nbsp;|caf&eacute;
    |<input placeholder='{}'>"""


def sentence(rng, inline="{}"):
    patterns = [pattern.strip() for pattern in inline.split("|")]
    words = [rng.choice(patterns if rng.random() < 0.3 else ["{}"]) for _ in range(rng.randint(1, 14))]
    return "The " + " ".join(word.format(" ".join(rng.sample(WORDS, 2))) for word in words) + "."


def wrapped(rng, inline, margin=""):
    return f"\n{margin}".join(sentence(rng, inline)[:-1] for _ in range(rng.randint(1, 3))) + "."


def text(rng):
    paragraphs = [textwrap.fill(f"{sentence(rng)} {sentence(rng)}", 72) for _ in range(4)]
    return rng.choice(["\n", "\n\n"]).join(paragraphs) + rng.choice(["", "\n"])


def markdown(rng):
    def line():
        return sentence(rng, MARKDOWN_INLINE)

    def lines(margin=""):
        return wrapped(rng, MARKDOWN_INLINE, margin)

    blocks = [
        lines(),
        f"## {line()}",
        f"{line()}\n===",
        f"{line()}  \n{line()}\\\n{line()}",
        f"> {lines('> ')}\n>\n> - {lines('>   ')}",
        f"> [!NOTE]\n> {lines('> ')}",
        f"- [ ] {lines('  ')}\n- {line()}\n  1. {lines('     ')}",
        f"| {line()} | b |\n|---|:-:|\n| {line()} | `x` |",
        f"> <div>\n> {wrapped(rng, HTML_INLINE, '> ')}\n> </div>",
        "```sh\nmake all\n```",
    ]
    body = "\n\n".join(rng.sample(blocks, 4))
    return f'---\ntitle: A page\n---\n\n{body}\n\n[ref]: /r "a title"\n\n[^1]: {sentence(rng)}\n'


def html(rng):
    def lines():
        return wrapped(rng, HTML_INLINE, "    ")

    blocks = [
        f"<p>{lines()}</p>",
        f"<div><p>{lines()}<p>{lines()}</div>",
        f"<ul>\n  <li>{lines()}\n  <li>{lines()}\n</ul>",
        f"<table><tr><td>{lines()}<td translate=no>as it is<td>{lines()}</table>",
        "<script>if (a < b) say('<p>hello there</p>')</script>",
        "<pre>make all</pre>",
    ]
    return "\n".join(rng.sample(blocks, 3))


def cues(rng, point):
    def cue(number):
        text = wrapped(rng, "<i>{}</i>|<b>{}</b>|&amp;", rng.choice(["", "- "]))
        return f"{number}\n00:00:0{number}{point}000 --> 00:00:0{number}{point}900\n{text}\n"

    return "\n".join(map(cue, range(1, 5)))


def srt(rng):
    return cues(rng, ",")


def vtt(rng):
    return f"WEBVTT\n\nNOTE as it is\n\n{cues(rng, '.')}"


def po(rng):
    kinds = [
        '#, c-format\nmsgid "{} %s of %d%%\\n"\nmsgstr ""',
        '#, c-format\nmsgid "{}"\nmsgstr ""',
        '#, python-format\nmsgid "%(name)s: {}"\nmsgstr ""',
        '#, python-brace-format\nmsgid "{} {{name}}"\nmsgstr ""',
        'msgctxt "menu"\nmsgid ""\n"\\n{}\\n"\n"A \\"second\\" line"\nmsgstr ""',
        '#, c-format\nmsgid "{0} file"\nmsgid_plural "{0} %d files"\nmsgstr[0] ""\nmsgstr[1] ""',
        '# A note\nmsgid "{}"\nmsgstr "Schon da"',
    ]
    return "\n\n".join(rng.choice(kinds).format(f"{sentence(rng)} {number}") for number in range(8)) + "\n"


def table(rng):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=rng.choice(",;\t"), lineterminator="\n")
    writer.writerow(["id", "text", "note"])
    writer.writerows([n, wrapped(rng, '"{}"|{}|{}|{},'), 'as "it" is'] for n in range(4))
    return file.getvalue()


GENERATORS = {
    "lines": text,
    "text": text,
    "markdown": markdown,
    "html": html,
    "srt": srt,
    "vtt": vtt,
    "po": po,
    "table": table,
}
